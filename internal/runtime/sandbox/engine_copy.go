package sandbox

import (
	"archive/tar"
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/moby/go-archive"

	"github.com/sparkpack/sparkpack/internal/runtime/image"
)

//go:embed scripts/copy.sh
var copyScript string

// listing maps each path of a tree, such as ./bin/python, to a text that changes when it does.
type listing map[string]string

// copiedMount keeps a folder of this machine and a container's volume alike, by sending what has
// changed on either side since it last looked.
type copiedMount struct {
	source, target string
	writable       bool

	mutex     sync.Mutex
	near, far listing
}

func (m *copiedMount) push(ctx context.Context, c *engineContainer) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	now, err := m.listNear()
	if err != nil {
		return err
	}
	changed, removed := compare(m.near, now)
	if len(removed) > 0 {
		if err := c.asRoot(ctx, nulEnded(removed), nil, bash(copyScript, "remove", m.target)...); err != nil {
			return err
		}
	}
	if len(changed) > 0 {
		write := func(w io.Writer) error { return m.writeTar(w, changed, c.user) }
		if err := c.engine.feed(ctx, write, c.execArgs(identity{}, bash(copyScript, "receive", m.target)...)...); err != nil {
			return err
		}
	}
	m.near = now
	if !m.writable || len(changed)+len(removed) == 0 {
		return nil
	}
	far, err := m.listFar(ctx, c)
	m.far = settle(m.far, far, slices.Concat(changed, removed))
	return err
}

func (m *copiedMount) pull(ctx context.Context, c *engineContainer) error {
	if !m.writable {
		return nil
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	now, err := m.listFar(ctx, c)
	if err != nil {
		return err
	}
	changed, removed := compare(m.far, now)
	if len(changed)+len(removed) == 0 {
		return nil
	}
	if err := m.removeNear(removed); err != nil {
		return err
	}
	if err := m.fetch(ctx, c, changed); err != nil {
		return err
	}
	near, err := m.listNear()
	m.far, m.near = now, settle(m.near, near, slices.Concat(changed, removed))
	return err
}

// compare lists what is new or changed, parents first, and what is gone. The top folder is left out.
func compare(before, now listing) (changed, removed []string) {
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if name != "." && before[name] != now[name] {
			changed = append(changed, name)
		}
	}
	for name := range before {
		if name != "." && now[name] == "" {
			removed = append(removed, name)
		}
	}
	return changed, removed
}

// settle records the state of what was just copied, so that it is not sent back as a change.
func settle(known, now listing, copied []string) listing {
	if known == nil {
		known = listing{}
	}
	for _, name := range copied {
		if known[name] = now[name]; now[name] == "" {
			delete(known, name)
		}
	}
	return known
}

func (m *copiedMount) listNear() (listing, error) {
	found := listing{}
	return found, walk(m.source, func(name string, info fs.FileInfo) error {
		found[name] = fmt.Sprint(info.Mode(), info.Size(), info.ModTime().UnixNano())
		return nil
	})
}

func (m *copiedMount) listFar(ctx context.Context, c *engineContainer) (listing, error) {
	var output strings.Builder
	if err := c.asRoot(ctx, nil, &output, bash(copyScript, "list", m.target)...); err != nil {
		return nil, err
	}
	found := listing{}
	for line := range strings.SplitSeq(output.String(), "\x00") {
		if fields := strings.SplitN(line, "\t", 3); len(fields) == 3 {
			found[fields[2]] = fields[0] + " " + fields[1]
		}
	}
	if found["."] == "" {
		return nil, errors.New("the image's du cannot list files")
	}
	return found, nil
}

func (m *copiedMount) removeNear(names []string) error {
	root, err := os.OpenRoot(m.source)
	if err != nil {
		return err
	}
	defer root.Close()
	// Children go first: a folder may have become a file or a link, which must not be followed.
	for _, name := range slices.Backward(slices.Sorted(slices.Values(names))) {
		if err := root.RemoveAll(name); err != nil {
			return err
		}
	}
	return nil
}

func (m *copiedMount) fetch(ctx context.Context, c *engineContainer, names []string) error {
	if len(names) == 0 {
		return nil
	}
	reader, writer := io.Pipe()
	sent := make(chan error, 1)
	go func() {
		err := c.asRoot(ctx, nulEnded(names), writer, bash(copyScript, "send", m.target)...)
		writer.CloseWithError(err)
		sent <- err
	}()
	err := image.AsOwnFiles(bufio.NewReader(reader), func(files io.Reader) error {
		return archive.UntarUncompressed(files, m.source, &archive.TarOptions{NoLchown: true})
	})
	if err == nil {
		_, err = io.Copy(io.Discard, reader)
	}
	_ = reader.Close()
	<-sent // its error has reached err through the pipe
	return err
}

// writeTar gives writable files to the container's user, and leaves the others root's.
func (m *copiedMount) writeTar(w io.Writer, names []string, user identity) error {
	buffered := bufio.NewWriterSize(w, 1<<20)
	out := tar.NewWriter(buffered)
	for _, name := range names {
		if err := ignoreMissing(m.writeEntry(out, name, user)); err != nil {
			return err
		}
	}
	return errors.Join(out.Close(), buffered.Flush())
}

func (m *copiedMount) writeEntry(out *tar.Writer, name string, user identity) error {
	path := filepath.Join(m.source, name)
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	header := tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(), Uid: user.UID, Gid: user.GID, Format: tar.FormatPAX}
	if !m.writable {
		header.Mode, header.Uid, header.Gid = int64(readableByAll(info.Mode().Perm())&^0o022), 0, 0
	}
	switch info.Mode().Type() {
	case fs.ModeDir:
		header.Typeflag = tar.TypeDir
		return out.WriteHeader(&header)
	case fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = os.Readlink(path); err != nil {
			return err
		}
		return out.WriteHeader(&header)
	case 0:
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
		if err := out.WriteHeader(&header); err != nil {
			return err
		}
		_, err = io.CopyN(out, file, header.Size)
		return err
	default:
		return nil // a socket or a device means nothing on another machine
	}
}

func nulEnded(names []string) io.Reader {
	return strings.NewReader(strings.Join(names, "\x00") + "\x00")
}
