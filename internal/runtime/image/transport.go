package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"syscall"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// stallLimit is how long a registry may stay silent. A slow download has no limit while it moves.
var stallLimit = 45 * time.Second

// maxResumes bounds the attempts in a row that bring no new byte.
const maxResumes = 3

var errStalled = fmt.Errorf("the registry stopped answering: %w", os.ErrDeadlineExceeded)

func worthRetrying(err error) bool {
	if refusal, ok := errors.AsType[*transport.Error](err); ok {
		return refusal.Temporary() || refusal.StatusCode == http.StatusTooManyRequests
	}
	return errors.Is(err, errStalled) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
}

// resumingTransport gives up on a silent server, and resumes a download that is cut.
type resumingTransport struct{}

func (resumingTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	response, err := watch(req)
	if err == nil && req.Method == http.MethodGet && response.StatusCode == http.StatusOK {
		response.Body = &resumingBody{ReadCloser: response.Body, request: req, size: response.ContentLength}
	}
	return response, err
}

func watch(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	alarm := time.AfterFunc(stallLimit, func() { cancel(errStalled) })
	response, err := remote.DefaultTransport.RoundTrip(req.WithContext(ctx))
	alarm.Stop()
	if err != nil {
		cancel(err)
		return nil, context.Cause(ctx)
	}
	response.Body = &watchedBody{response.Body, alarm, cancel}
	return response, nil
}

type watchedBody struct {
	body   io.ReadCloser
	alarm  *time.Timer
	cancel context.CancelCauseFunc
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.alarm.Reset(stallLimit)
	defer b.alarm.Stop()
	return b.body.Read(p)
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.body.Close()
}

type resumingBody struct {
	io.ReadCloser
	request *http.Request
	offset  int64
	size    int64 // negative if unknown
}

func (b *resumingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	for attempt := 0; n == 0 && err != nil && !errors.Is(err, io.EOF) && attempt < maxResumes; attempt++ {
		select {
		case <-b.request.Context().Done():
			return 0, b.request.Context().Err()
		case <-time.After(time.Duration(attempt) * time.Second):
		}
		if err = b.resume(); err == nil {
			n, err = b.ReadCloser.Read(p)
		}
	}
	b.offset += int64(n)
	if n > 0 && !errors.Is(err, io.EOF) {
		err = nil // the next Read meets it again
	}
	return n, err
}

func (b *resumingBody) resume() error {
	_ = b.Close() // it has already failed
	request := b.request.Clone(b.request.Context())
	if b.size > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", b.offset, b.size-1))
	}
	response, err := watch(request)
	if err != nil {
		return err
	}
	switch response.StatusCode {
	case http.StatusPartialContent:
	case http.StatusOK: // it starts again from the first byte
		if _, err := io.CopyN(io.Discard, response.Body, b.offset); err != nil {
			return errors.Join(io.ErrUnexpectedEOF, response.Body.Close())
		}
	default:
		return errors.Join(fmt.Errorf("the download was cut, and resuming it got %s", response.Status), response.Body.Close())
	}
	b.ReadCloser = response.Body
	return nil
}
