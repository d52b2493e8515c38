package output

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"

	"github.com/sparkpack/sparkpack/internal/record/manifest"
)

var notPlain = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// Name is a shipped file's content-addressed name. It is plain ASCII, because Spark splits its lists at
// commas and "#", and reads names as URIs.
func Name(stem, sha256, extension string) string {
	stem, _, _ = transform.String(transform.Chain(norm.NFD, runes.Remove(runes.In(unicode.Mn))), stem)
	stem = strings.Trim(notPlain.ReplaceAllString(stem, "-"), "-.")
	return cmp.Or(stem[max(0, len(stem)-150):], "job") + "-" + sha256[:12] + extension
}

// Ship stores what write gives as a file in dir, hashed while it is written.
func Ship(dir string, role manifest.Role, stem, extension string, write func(io.Writer) error) (manifest.File, error) {
	f, err := os.CreateTemp(dir, ".writing-")
	if err != nil {
		return manifest.File{}, err
	}
	hash := sha256.New()
	err = write(io.MultiWriter(f, hash))
	file := manifest.File{Role: role, SHA256: fmt.Sprintf("%x", hash.Sum(nil))}
	file.Name = Name(stem, file.SHA256, extension)
	file.Size, _ = f.Seek(0, io.SeekCurrent)
	mode := fs.FileMode(0o644)
	if extension == ".pex" {
		mode = 0o755
	}
	if err := errors.Join(err, f.Chmod(mode), f.Close()); err != nil {
		return file, err
	}
	return file, os.Rename(f.Name(), filepath.Join(dir, file.Name))
}

// ShipCopy ships the file at path.
func ShipCopy(dir string, role manifest.Role, stem, extension, path string) (manifest.File, error) {
	return Ship(dir, role, stem, extension, func(w io.Writer) error {
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		_, err = io.Copy(w, f)
		return err
	})
}

func list(dir string) (files []string, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && entry.Name() != ".DS_Store" { // Finder leaves one in any folder that it shows
			files = append(files, path)
		}
		return err
	})
	return files, err
}

// WriteSums lists every file of dir in SHA256SUMS, which is also the record of what sparkpack wrote there.
func WriteSums(dir string, m *manifest.Manifest) error {
	files, err := list(dir)
	if err != nil {
		return err
	}
	var sums strings.Builder
	for _, name := range slices.DeleteFunc(files, func(name string) bool { return name == manifest.SumsName }) {
		var file manifest.File
		if i := slices.IndexFunc(m.Files, func(known manifest.File) bool { return known.Name == name }); i >= 0 {
			file = m.Files[i]
		} else if file, err = manifest.Describe("", filepath.Join(dir, name)); err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%s  %s\n", file.SHA256, name)
	}
	return os.WriteFile(filepath.Join(dir, manifest.SumsName), []byte(sums.String()), 0o644)
}

func summedNames(dir string) []string {
	names := []string{manifest.SumsName}
	sums, _ := os.ReadFile(filepath.Join(dir, manifest.SumsName))
	for line := range strings.Lines(string(sums)) {
		_, name, _ := strings.Cut(strings.TrimSpace(line), "  ")
		names = append(names, name)
	}
	return names
}

// WriteFile replaces one file in a single step, making its folder.
func WriteFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".*.sparkpack-tmp")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(data)
	if err := errors.Join(err, f.Chmod(0o644), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
