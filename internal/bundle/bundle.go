package bundle

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sparkpack/sparkpack/internal/check/audit"
	"github.com/sparkpack/sparkpack/internal/deliver/output"
	"github.com/sparkpack/sparkpack/internal/install/inventory"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/source"
	"github.com/sparkpack/sparkpack/internal/source/checkout"
	"github.com/sparkpack/sparkpack/internal/source/owncode"
	"github.com/sparkpack/sparkpack/internal/store/archive"
)

// Bundle is a folder of shipped files, ready to be checked.
type Bundle struct {
	Dir   string
	Files []manifest.File
	// Modules are those of the job's own that must import.
	Modules []string
	// Sources gives the user's file behind each copied one.
	Sources  map[string]string
	Findings audit.Findings
	manifest.Remarks
}

// Parts is what goes into a bundle.
type Parts struct {
	Snapshot *source.Snapshot
	Platform string
	// Environment's files are moved out of EnvironmentDir.
	Environment    Environment
	EnvironmentDir string
	// Code travels as py-files.
	Code owncode.Code
	// Jars are the paths of those that were resolved from Maven.
	Jars    []string
	Secrets []string
}

// writer fills a bundle's folder, and shows each new file to the audit.
type writer struct {
	Bundle
	audit *audit.Scanner
}

func newWriter(dir string, earlier audit.Findings, secrets []string) *writer {
	return &writer{Bundle: Bundle{Dir: dir, Sources: map[string]string{}}, audit: audit.NewScanner(earlier, secrets)}
}

func (w *writer) finish() Bundle {
	w.Findings = w.audit.Findings()
	return w.Bundle
}

// Assemble puts the parts in the empty folder dir.
func Assemble(ctx context.Context, parts Parts, dir string) (Bundle, error) {
	w := newWriter(dir, parts.Environment.Findings, parts.Secrets)
	s, env := parts.Snapshot, parts.Environment
	own := unshadowed(parts.Code, env.FromPaths, env.Findings.Inventory)
	code, codeStem := own, s.Name+"-code"
	if transport := s.Format.Transport(); transport.HasEnvironment() {
		file := env.File
		file.Name = output.Name(stem(s.Name, parts.Platform), file.SHA256, transport.Extension)
		if err := os.Rename(filepath.Join(parts.EnvironmentDir, env.File.Name), filepath.Join(dir, file.Name)); err != nil {
			return Bundle{}, err
		}
		w.Files = append(w.Files, file)
	} else {
		dependencies, err := owncode.Installed(parts.EnvironmentDir)
		if err != nil {
			return Bundle{}, err
		}
		if code, err = own.Beside(dependencies); err != nil {
			return Bundle{}, err
		}
		if w.Remarks, err = checkZippable(code, own, env.Findings.Inventory, s.Project); err != nil {
			return Bundle{}, err
		}
		codeStem = stem(s.Name, parts.Platform)
	}
	if err := w.addCode(ctx, code, codeStem); err != nil {
		return Bundle{}, err
	}
	jars := slices.Clone(s.Jars)
	for _, jar := range parts.Jars {
		jars = append(jars, checkout.File{Path: filepath.Base(jar), Copy: jar})
	}
	if err := w.addCopies(ctx, manifest.RoleJar, ".jar", jars...); err != nil {
		return Bundle{}, err
	}
	err := w.addCopies(ctx, manifest.RoleApp, ".py", s.Apps...)
	return w.finish(), err
}

// stem starts the name of the file that stands for the build.
func stem(name, platform string) string { return name + "-" + path.Base(platform) }

func unshadowed(code owncode.Code, fromPaths []string, installed *inventory.Inventory) owncode.Code {
	return code.Unshadowed(fromPaths, installed.HasModule)
}

func (w *writer) addCode(ctx context.Context, code owncode.Code, stem string) error {
	if len(code.Files) > 0 {
		file, err := output.Ship(w.Dir, manifest.RolePyFiles, stem, ".zip", func(zip io.Writer) error {
			return archive.WriteZip(ctx, zip, code.Copies())
		})
		if err != nil {
			return fmt.Errorf("zipping the job's code: %w", err)
		}
		if err := w.add(ctx, file); err != nil {
			return err
		}
	}
	for _, ready := range code.Bundles {
		extension := ".zip" // Spark ignores a wheel under its own name
		if strings.EqualFold(filepath.Ext(ready.Path), ".egg") {
			extension = ".egg"
		}
		if err := w.addCopies(ctx, manifest.RolePyFiles, extension, ready); err != nil {
			return err
		}
	}
	w.Modules = code.Modules
	if own := code.OwnTops(); len(own) > 0 {
		w.Note("own code travels as py-files: %s", strings.Join(own, ", "))
	}
	return nil
}

func (w *writer) addCopies(ctx context.Context, role manifest.Role, extension string, files ...checkout.File) error {
	for _, source := range files {
		stem := strings.TrimSuffix(filepath.Base(source.Path), filepath.Ext(source.Path))
		file, err := output.ShipCopy(w.Dir, role, stem, extension, source.Copy)
		if err != nil {
			return fmt.Errorf("copying %s: %w", source.Path, err)
		}
		w.Sources[file.Name] = source.Path
		if err := w.add(ctx, file); err != nil {
			return err
		}
	}
	return nil
}

// add records a file that was just written, once.
func (w *writer) add(ctx context.Context, file manifest.File) error {
	if slices.Contains(w.Files, file) {
		return nil
	}
	w.Files = append(w.Files, file)
	return w.audit.Scan(ctx, w.Dir, file)
}
