package archive

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/zeebo/xxh3"

	"github.com/sparkpack/sparkpack/internal/store/memo"
)

const (
	// blockSize is the largest unit of parallel work. The bytes depend on it, and not on the number of cores.
	blockSize = 1 << 20
	// historySize is how much of the block before it a block may refer to.
	historySize = 16 << 10
	// maxBlocks bounds the blocks in flight, and so the memory, on a machine with many cores.
	maxBlocks = 16

	gzipHeader = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff" // no name, time or system
	lastBlock  = "\x01\x00\x00\xff\xff"                     // stored, and empty
)

// compressor names the library's release, because another may give other bytes.
var compressor = sync.OnceValue(func() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if module.Path == "github.com/klauspost/compress" {
				return module.Version
			}
		}
	}
	return ""
})

// gzipBlocks writes one gzip member, since some readers stop after the first, from blocks that are deflated
// on all cores. Unlike pgzip, it lets the caller end a block, and takes a block that it has seen before from a memo.
type gzipBlocks struct {
	out   *sink
	level Compression
	memo  memo.Folder // may be empty

	pending   []byte // history, then the block so far
	history   int
	crc, size uint32

	deflated chan chan []byte // in order
	written  sync.WaitGroup
	buffers  sync.Pool
	writers  sync.Pool
}

func newGzipBlocks(w io.Writer, level Compression, remembered memo.Folder) *gzipBlocks {
	g := &gzipBlocks{
		out: &sink{w: w}, level: level, memo: remembered,
		deflated: make(chan chan []byte, min(4*runtime.GOMAXPROCS(0), maxBlocks)),
	}
	g.buffers.New = func() any { return new([historySize + blockSize]byte) }
	g.writers.New = func() any {
		writer, _ := flate.NewWriter(nil, int(level)) // fails only for an unknown level
		return writer
	}
	g.pending = g.newBuffer()
	_, _ = io.WriteString(g.out, gzipHeader)
	g.written.Go(func() {
		for block := range g.deflated {
			_, _ = g.out.Write(<-block)
		}
	})
	return g
}

func (g *gzipBlocks) newBuffer() []byte { return g.buffers.Get().(*[historySize + blockSize]byte)[:0] }

func (g *gzipBlocks) Write(p []byte) (int, error) {
	g.crc, g.size = crc32.Update(g.crc, crc32.IEEETable, p), g.size+uint32(len(p))
	for rest := p; len(rest) > 0; {
		room := min(len(rest), g.history+blockSize-len(g.pending))
		if g.pending, rest = append(g.pending, rest[:room]...), rest[room:]; len(g.pending) == g.history+blockSize {
			g.endBlock()
		}
	}
	return len(p), g.out.failure()
}

func (g *gzipBlocks) endBlock() {
	input, history := g.pending, g.history
	if len(input) == history {
		return
	}
	g.pending = append(g.newBuffer(), input[max(0, len(input)-historySize):]...)
	g.history = len(g.pending)
	result := make(chan []byte, 1)
	g.deflated <- result
	go func() {
		result <- g.block(input, history)
		g.buffers.Put((*[historySize + blockSize]byte)(input[:cap(input)]))
	}()
}

func (g *gzipBlocks) block(input []byte, history int) []byte {
	if g.memo == "" {
		return g.deflate(input, history)
	}
	key := fmt.Sprintf("%x", xxh3.Hash128Seed(input, xxh3.HashString(fmt.Sprintln(compressor(), g.level, history))).Bytes())
	block, _, known := g.memo.Get(key)
	if !known {
		block = g.deflate(input, history)
		_, _ = g.memo.Put(key, block) // a cache that cannot take it costs only time
	}
	return block
}

// deflate gives a run of deflate blocks that ends on a byte, so that runs can be joined.
func (g *gzipBlocks) deflate(input []byte, history int) []byte {
	block := bytes.NewBuffer(make([]byte, 0, len(input)/2))
	writer := g.writers.Get().(*flate.Writer)
	defer g.writers.Put(writer)
	writer.ResetDict(block, input[:history])
	_, _ = writer.Write(input[history:]) // a buffer takes all
	_ = writer.Flush()
	return block.Bytes()
}

func (g *gzipBlocks) Close() error {
	g.endBlock()
	close(g.deflated)
	g.written.Wait()
	_, _ = g.out.Write(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32([]byte(lastBlock), g.crc), g.size))
	return g.out.failure()
}
