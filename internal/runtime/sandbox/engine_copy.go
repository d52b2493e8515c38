package sandbox

import (
	"archive/tar"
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

	moby "github.com/moby/go-archive"

	"github.com/sparkpack/sparkpack/internal/runtime/image"
	"github.com/sparkpack/sparkpack/internal/store/archive"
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
		receive := func(r io.Reader) error { return c.asRoot(ctx, r, nil, bash(copyScript, "receive", m.target)...) }
		if err := archive.Pipe(write, receive); err != nil {
			return err
		}
	}
	m.near = now
	if !m.writable || len(changed)+len(removed) == 0 {
		return nil
	}
	far, err := m.listFar(ctx, c)
	m.far.record(far, slices.Concat(changed, removed))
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
	m.far = now
	m.near.record(near, slices.Concat(changed, removed))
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

// record notes the state of what was just copied, so that it is not sent back as a change.
func (known listing) record(now listing, copied []string) {
	for _, name := range copied {
		if known[name] = now[name]; now[name] == "" {
			delete(known, name)
		}
	}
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
	send := func(w io.Writer) error {
		return c.asRoot(ctx, nulEnded(names), w, bash(copyScript, "send", m.target)...)
	}
	return archive.Pipe(send, func(sent io.Reader) error {
		return image.AsOwnFiles(sent, func(files io.Reader) error {
			return moby.UntarUncompressed(files, m.source, &moby.TarOptions{NoLchown: true})
		})
	})
}

// writeTar gives writable files to the container's user, and leaves the others root's.
func (m *copiedMount) writeTar(w io.Writer, names []string, user identity) error {
	out := tar.NewWriter(w)
	for _, name := range names {
		if err := ignoreMissing(m.writeEntry(out, name, user)); err != nil {
			return err
		}
	}
	return out.Close()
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
