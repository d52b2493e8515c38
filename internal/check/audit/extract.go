package audit

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"github.com/klauspost/compress/zip"

	"github.com/sparkpack/sparkpack/internal/record/manifest"
)

// ExtractLibraries copies this platform's binaries out of the jars, zips and PEX in dir, since the loader reads only files.
func (f Findings) ExtractLibraries(dir string, m *manifest.Manifest, into string) error {
	if err := os.MkdirAll(into, 0o755); err != nil {
		return err
	}
	wanted := map[string]map[string]bool{}
	for _, b := range f.Binaries {
		if b.Platform == m.Platform {
			if wanted[b.File] == nil {
				wanted[b.File] = map[string]bool{}
			}
			wanted[b.File][b.Name] = true
		}
	}
	for _, file := range m.Files {
		key := file.Name
		if file.Role == manifest.RoleEnvironment {
			if key = ""; !m.Format.Transport().Executable() {
				continue
			}
		}
		if len(wanted[key]) == 0 {
			continue
		}
		if err := extractMembers(filepath.Join(dir, file.Name), wanted[key], filepath.Join(into, key)); err != nil {
			return fmt.Errorf("reading the libraries in %s: %w", file.Name, err)
		}
	}
	return nil
}

func extractMembers(source string, names map[string]bool, into string) error {
	reader, err := zip.OpenReader(source)
	if err != nil {
		return err
	}
	defer reader.Close()
	for _, file := range reader.File {
		if !names[path.Clean(file.Name)] || !filepath.IsLocal(file.Name) {
			continue
		}
		if err := extractMember(file, filepath.Join(into, file.Name)); err != nil {
			return err
		}
	}
	return nil
}

func extractMember(file *zip.File, target string) error {
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	content, err := file.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	out, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, content)
	return errors.Join(err, out.Close())
}
