package sandbox

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/sparkpack/sparkpack/internal/runtime/image"
)

// mask is a mount that keeps a path from the executors' user as the image's owners and modes
// would. Those cannot do it themselves, since a builtin container's one user owns every file.
type mask struct {
	Path string
	Kind maskKind
}

type maskKind int

const (
	closedFolder maskKind = iota
	unlistedFolder
	closedFile
	unrunnableFile
)

// findMasks lists the masks that the tree needs for user, parents first.
func findMasks(tree string, restrictions image.Restrictions, user account) ([]mask, error) {
	const read, enter = 0o4, 0o1
	var masks []mask
	err := filepath.Walk(tree, func(path string, info fs.FileInfo, err error) error {
		name := path[len(tree):]
		restriction, restricted := restrictions[name]
		// An image that runs as root may keep its Python or Spark in root's home.
		if err != nil || !restricted || user.forRoot && name == "/root" {
			return err
		}
		switch denied := restriction.Denied(info.Mode(), user.UID, user.groups); {
		case denied == 0:
		case info.IsDir() && denied&enter != 0:
			masks = append(masks, mask{name, closedFolder})
			return fs.SkipDir
		case info.IsDir():
			masks = append(masks, mask{name, unlistedFolder})
		case denied == read && info.Mode()&0o111 != 0 && isBinaryProgram(path):
			// The kernel runs a binary that its user cannot read.
		case denied&read != 0:
			masks = append(masks, mask{name, closedFile})
		case startsWith(path, "#!") || isBinaryProgram(path):
			masks = append(masks, mask{name, unrunnableFile})
		}
		return nil
	})
	return masks, err
}

// libraryName matches what the loader maps, which takes the right to read and no other.
var libraryName = regexp.MustCompile(`\.so(\.\d[^/]*)?$`)

func isBinaryProgram(path string) bool {
	return !libraryName.MatchString(path) && startsWith(path, "\x7fELF")
}

func startsWith(path, magic string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, int64(len(magic))))
	return string(head) == magic
}

// applyMasks covers paths of the mounted image. The covers are read-only, so that their owner cannot open them up.
func (m *mounter) applyMasks(tree string) {
	var masks []mask
	m.do("reading the image's permissions", readNote(tree, masksNote, &masks))
	m.mkdir("masks", 0o755)
	m.tmpfs("masks", "mode=755")
	m.mkdir("masks/folder", 0)
	m.write("masks/file", nil)
	m.do("closing a file", os.Chmod("masks/file", 0))
	for i, each := range masks {
		if m.err != nil {
			return
		}
		switch target := "root" + each.Path; each.Kind {
		case closedFolder:
			m.bind("masks/folder", target, false)
		case closedFile:
			m.bind("masks/file", target, false)
		case unrunnableFile:
			m.bind(target, target, false)
			m.seal(target, unix.MS_NOEXEC)
		case unlistedFolder:
			m.hideListing(target, "masks/"+strconv.Itoa(i))
		}
	}
}

// hideListing covers target with a new folder that has the same entries, and can only be searched.
func (m *mounter) hideListing(target, cover string) {
	entries, err := os.ReadDir(target)
	m.do("listing "+target, err)
	m.mkdir(cover, 0o111)
	for _, entry := range entries {
		from, to := filepath.Join(target, entry.Name()), filepath.Join(cover, entry.Name())
		if link, err := os.Readlink(from); err == nil {
			m.do("linking "+to, os.Symlink(link, to))
			continue
		}
		if entry.IsDir() {
			m.mkdir(to, 0o755)
		} else {
			m.write(to, nil)
		}
		m.bind(from, to, false)
	}
	m.bind(cover, target, false)
}
