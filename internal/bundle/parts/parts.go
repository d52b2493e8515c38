// Package parts writes and reads the archive of `compression: zstd`.
//
// Spark unpacks only gzip, and on one thread. So this is a .tar.gz that gzip merely stores, and it holds:
//
//	bin/python               a script that unpacks the parts on all cores at its first start
//	.sparkpack/bin, lib      the zstd program that it does that with
//	.sparkpack/parts/N/M     frame M of part N. A part's frames make a tar, and so do all frames in order
//	.sparkpack/parts/last/M  the hard links
package parts

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/store/archive"
)

// Compression is the value of the option that asks for this archive.
const Compression = "zstd"

// UseDaemon is the Spark setting without which workers have a time limit on their start.
const UseDaemon = "spark.python.use.daemon"

// Refuse gives the reason why a job with this Spark setting cannot use such an archive, or nil.
func Refuse(key, value string) *fault.Error {
	if key != UseDaemon || !strings.EqualFold(value, "false") {
		return nil
	}
	return fault.Input("with %s=false, Spark gives a worker 10 seconds to start, and a zstd archive is unpacked in that time", key).
		WithFix("remove that setting, or use `compression: gzip`")
}

const (
	payload  = ".sparkpack"
	lastPart = "last"
	// launcher takes the name of the environment's own bin/python, which becomes realPython.
	launcher, realPython = "bin/python", "bin/python.real"
	// partSize is about what one core unpacks at a time. Each part costs the start of two programs.
	partSize = 2 * frameSize
)

//go:embed python.sh
var launcherScript string

// Writer writes the archive. Its bytes depend only on the entries and the decoder.
type Writer struct {
	outer   *archive.TarGz
	frames  *frames
	decoder string
	id      hash.Hash

	tar   *archive.Tar
	parts int
	size  int64 // of all entries
	links []archive.Entry
}

// NewWriter starts an archive, which the caller must Close, also after an error. decoder is the folder of a zstd program.
func NewWriter(w io.Writer, level archive.Compression, decoder string) *Writer {
	p := &Writer{outer: archive.NewTarGz(w, archive.Stored), decoder: decoder, id: sha256.New()}
	p.frames = newFrames(level, func(name string, frame archive.Content) error {
		// A frame ends with a checksum of its content.
		if _, err := io.Copy(p.id, io.NewSectionReader(frame, frame.Size()-4, 4)); err != nil {
			return err
		}
		return p.outer.Add(archive.Entry{Name: payload + "/parts/" + name, Size: frame.Size(), Content: frame})
	})
	return p
}

// Add writes an entry.
func (p *Writer) Add(entry archive.Entry) error {
	if entry.Name == launcher {
		entry.Name = realPython
	}
	if entry.Mode.IsRegular() && entry.Link != "" {
		if entry.Link == launcher {
			entry.Link = realPython
		}
		p.links = append(p.links, archive.Entry{Name: entry.Name, Mode: entry.Mode, Link: entry.Link})
		return nil
	}
	if p.tar == nil || p.frames.inPart+entry.Size > partSize {
		p.parts++
		if err := p.startPart(fmt.Sprintf("%05d", p.parts)); err != nil {
			return err
		}
	}
	p.size += entry.Size
	return p.tar.Add(entry)
}

func (p *Writer) startPart(name string) error {
	if p.tar != nil {
		if err := p.tar.Flush(); err != nil {
			return err
		}
	}
	p.tar = archive.NewTar(p.frames)
	return p.frames.startPart(name)
}

// Close finishes the archive. Nothing is written after it returns.
func (p *Writer) Close() error {
	err := p.addLinks()
	if closing := p.frames.Close(); err == nil {
		err = closing
	}
	if err == nil {
		err = p.addLauncher()
	}
	return errors.Join(err, p.outer.Close())
}

func (p *Writer) addLinks() error {
	if err := p.startPart(lastPart); err != nil {
		return err
	}
	for _, link := range p.links {
		if err := p.tar.Add(link); err != nil {
			return err
		}
	}
	return p.tar.Close()
}

func (p *Writer) addLauncher() error {
	if err := archive.WalkFolder(context.Background(), p.decoder, func(entry archive.Entry) error {
		entry.Name = payload + "/" + entry.Name
		return p.outer.Add(entry)
	}); err != nil {
		return err
	}
	for _, file := range []struct {
		name, text string
		mode       fs.FileMode
	}{
		{payload + "/id", fmt.Sprintf("%.8x\n", p.id.Sum(nil)), 0o644},
		{payload + "/size", humanize.Bytes(uint64(p.size)) + "\n", 0o644},
		{launcher, launcherScript, 0o755},
	} {
		entry := archive.Entry{Name: file.name, Mode: file.mode, Size: int64(len(file.text)), Content: strings.NewReader(file.text)}
		if err := p.outer.Add(entry); err != nil {
			return err
		}
	}
	return nil
}
