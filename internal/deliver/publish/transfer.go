package publish

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/record/progress"
)

const (
	parallelFiles = 4
	attempts      = 5
	// stallLimit is long because an SDK reads tens of megabytes ahead, and is then silent while it sends them.
	stallLimit = 10 * time.Minute
)

// retry repeats a whole operation, on top of what the SDKs do for single requests.
func retry(ctx context.Context, operation func() error) error {
	for attempt := 1; ; attempt++ {
		err := operation()
		_, explained := errors.AsType[*fault.Error](err)
		if err == nil || attempt == attempts || explained || errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(100 * time.Millisecond << attempt):
		}
	}
}

// meter shows how far a transfer has got, and ends one that has stopped moving.
type meter struct {
	stage    progress.Stage
	total    int64
	watchdog *time.Timer
	cancel   context.CancelCauseFunc

	mutex sync.Mutex
	done  map[share]int64 // by file, so that a retry starts its share again
	sums  map[string]int64
	shown time.Time
}

// share is one file's part in what is being done: "sent", "checked" or "received".
type share struct{ verb, file string }

func newMeter(ctx context.Context, stage progress.Stage, total int64) (context.Context, *meter) {
	ctx, cancel := context.WithCancelCause(ctx)
	watchdog := time.AfterFunc(stallLimit, func() { cancel(fmt.Errorf("nothing moved for %v", stallLimit)) })
	return ctx, &meter{stage: stage, total: total, watchdog: watchdog, cancel: cancel, done: map[share]int64{}, sums: map[string]int64{}}
}

func (m *meter) stop() {
	m.watchdog.Stop()
	m.cancel(nil)
}

func (m *meter) set(part share, done int64) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.sums[part.verb] += done - m.done[part]
	m.done[part] = done
	if time.Since(m.shown) > 100*time.Millisecond || m.sums[part.verb] == m.total {
		m.shown = time.Now()
		m.watchdog.Reset(stallLimit)
		m.stage.Status("%s %s of %s", part.verb, humanize.Bytes(uint64(m.sums[part.verb])), humanize.Bytes(uint64(m.total)))
	}
}

var errWrongBytes = errors.New("its bytes are not those that the manifest records")

// verifying counts a file's bytes, and gives an error in place of the end of one that is wrong, so that
// no store ever commits it.
func (m *meter) verifying(verb string, source io.Reader, file manifest.File) io.Reader {
	return &verifier{verb: verb, source: source, file: file, meter: m, hash: sha256.New()}
}

type verifier struct {
	verb   string
	source io.Reader
	file   manifest.File
	meter  *meter
	hash   hash.Hash
	read   int64
}

func (v *verifier) Read(p []byte) (int, error) {
	n, err := v.source.Read(p)
	v.hash.Write(p[:n])
	v.read += int64(n)
	v.meter.set(share{v.verb, v.file.Name}, v.read)
	if v.read > v.file.Size || errors.Is(err, io.EOF) && hex.EncodeToString(v.hash.Sum(nil)) != v.file.SHA256 {
		return 0, fmt.Errorf("%s: %w", v.file.Name, errWrongBytes)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return n, fmt.Errorf("%s was cut off", v.file.Name) // SDKs take that very error for a short last part
	}
	return n, err
}
