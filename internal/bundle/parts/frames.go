package parts

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/store/archive"
)

const (
	// frameSize is the unit of parallel work. The bytes depend on it, and not on the number of cores.
	frameSize = 8 << 20
	// maxEncoders bounds the memory on a machine with many cores.
	maxEncoders = 6
	// gcPercent holds while frames do. They are most of the heap, and Go would allow as much again for garbage.
	gcPercent = 40
)

var levels = map[archive.Compression]zstd.EncoderLevel{archive.Balanced: zstd.SpeedDefault, archive.Smaller: zstd.SpeedBetterCompression}

// frames cuts a stream into zstd frames, compresses them side by side, and hands them on in order.
type frames struct {
	encoder *zstd.Encoder
	group   fault.Group
	failed  context.Context
	// free has the frames that nobody is filling or compressing, and queue the others, in order.
	free, queue chan *frame
	usualGC     int

	filling *frame
	part    string
	count   int   // of the part's frames
	inPart  int64 // bytes
}

type frame struct {
	name              string
	plain, compressed []byte
	done              chan struct{}
}

func newFrames(level archive.Compression, save func(name string, frame archive.Content) error) *frames {
	encoders := min(runtime.GOMAXPROCS(0), maxEncoders)
	f := &frames{free: make(chan *frame, encoders+2), queue: make(chan *frame, encoders+2), usualGC: debug.SetGCPercent(gcPercent)}
	// It fails only for values out of range.
	f.encoder, _ = zstd.NewWriter(nil,
		zstd.WithEncoderLevel(levels[level]), zstd.WithEncoderConcurrency(encoders), zstd.WithWindowSize(frameSize), zstd.WithLowerEncoderMem(true))
	for range cap(f.free) {
		f.free <- &frame{}
	}
	f.group, f.failed = fault.NewGroup(context.Background())
	f.group.Go(func() error {
		for next := range f.queue {
			<-next.done
			if err := save(next.name, bytes.NewReader(next.compressed)); err != nil {
				return err
			}
			f.free <- next
		}
		return nil
	})
	return f
}

func (f *frames) startPart(name string) error {
	f.send()
	f.part, f.count, f.inPart = name, 0, 0
	return context.Cause(f.failed)
}

func (f *frames) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		if f.filling == nil {
			select {
			case f.filling = <-f.free:
				f.filling.plain = slices.Grow(f.filling.plain[:0], frameSize)
			case <-f.failed.Done():
				return 0, context.Cause(f.failed)
			}
		}
		n := min(len(rest), frameSize-len(f.filling.plain))
		f.filling.plain, rest = append(f.filling.plain, rest[:n]...), rest[n:]
		if len(f.filling.plain) == frameSize {
			f.send()
		}
	}
	f.inPart += int64(len(data))
	return len(data), nil
}

func (f *frames) send() {
	full := f.filling
	if f.filling = nil; full == nil {
		return
	}
	f.count++
	full.name, full.done = fmt.Sprintf("%s/%05d.zst", f.part, f.count), make(chan struct{})
	f.queue <- full
	f.group.Go(func() error {
		defer close(full.done)
		full.compressed = f.encoder.EncodeAll(full.plain, full.compressed[:0])
		return nil
	})
}

func (f *frames) Close() error {
	defer debug.SetGCPercent(f.usualGC)
	f.send()
	close(f.queue)
	return f.group.Wait()
}
