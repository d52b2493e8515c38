package manifest

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"

	"github.com/sparkpack/sparkpack/internal/bundle/formats"
	"github.com/sparkpack/sparkpack/internal/record/fault"
)

// The fixed names in an output folder.
const (
	FileName    = "manifest.json"
	SubmitName  = "submit.sh"
	SnippetsDir = "snippets"
	ReportName  = "report.md"
	LockName    = "sparkpack.lock"
	SBOMName    = "sbom.cdx.json"
	SumsName    = "SHA256SUMS"
)

// Read loads an output folder's manifest.
func Read(dir string) (*Manifest, error) {
	path := filepath.Join(dir, FileName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Input("%s has no %s: %w", dir, FileName, fs.ErrNotExist).WithFix("name a folder that `sparkpack build` wrote")
	} else if err != nil {
		return nil, fault.Input("%w", err)
	}
	m, err := Parse(path, data)
	// A job with no code and no packages ships nothing, and only the folder tells that from a list that was lost.
	shipped, _ := fs.Glob(os.DirFS(dir), "*-"+strings.Repeat("[0-9a-f]", 12)+".*")
	if err == nil && len(m.Files) == 0 && len(shipped) > 0 {
		return nil, unlisted(path, m.Format)
	}
	return m, err
}

// Parse decodes a manifest that came from origin.
func Parse(origin string, data []byte) (*Manifest, error) {
	var m Manifest
	if err := json.Unmarshal(data, &m); err != nil {
		return nil, fault.Input("%s is not a sparkpack manifest: %w", origin, err)
	}
	if m.Schema > Schema {
		return nil, fault.Input("%s has schema %d, and this sparkpack reads up to %d", origin, m.Schema, Schema).WithFix("upgrade sparkpack")
	}
	if m.Schema < 1 || m.Format.Traits().Format == "" {
		return nil, fault.Input("%s is not a sparkpack manifest: it lacks a schema or a known format", origin)
	}
	for _, file := range m.Files {
		if !filepath.IsLocal(file.Name) || filepath.Base(file.Name) != file.Name || len(file.SHA256) != 2*sha256.Size {
			return nil, fault.Input("%s lists %q, which is not a plain file name with a sha256", origin, file.Name)
		}
	}
	if m.Format.Transport().HasEnvironment() && len(m.FilesWith(RoleEnvironment)) != 1 || len(m.Files) == 0 && len(m.Packages) > 0 {
		return nil, unlisted(origin, m.Format)
	}
	return &m, nil
}

func unlisted(origin string, format formats.Format) error {
	return fault.Input("%s does not list the file that its format, %s, ships", origin, format).
		WithFix("download the output folder again, or delete it and build again")
}

// Encode gives the bytes of manifest.json.
func (m *Manifest) Encode() ([]byte, error) {
	whole := *m // programs may rely on these three being lists, never null
	whole.Files = append([]File{}, m.Files...)
	whole.Packages = append([]Package{}, m.Packages...)
	whole.Checks = append([]Check{}, m.Checks...)
	data, err := json.MarshalIndent(whole, "", "  ")
	return append(data, '\n'), err
}

// Describe hashes the file at path.
func Describe(role Role, path string) (File, error) {
	f, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	defer f.Close()
	hash := sha256.New()
	size, err := io.Copy(hash, f)
	return File{Role: role, Name: filepath.Base(path), SHA256: hex.EncodeToString(hash.Sum(nil)), Size: size}, err
}

// IsImage reports whether file is the OCI layout of a built image.
func (m *Manifest) IsImage(file File) bool {
	return m.Format.Transport().Preinstalled() && file.Role == RoleEnvironment
}

// OpenImage opens the image that file names in the output folder dir.
func OpenImage(dir string, file File) (v1.Image, error) {
	return layout.Path(filepath.Join(dir, file.Name)).Image(v1.Hash{Algorithm: "sha256", Hex: file.SHA256})
}

// CheckFiles fails unless every shipped file in dir has the recorded bytes.
func (m *Manifest) CheckFiles(dir string) error {
	for _, file := range m.Files {
		if err := m.checkFile(dir, file); err != nil {
			return fault.Environment("%s is not the file that was built: %w", filepath.Join(dir, file.Name), err).
				WithFix("download the output folder again, or rebuild it")
		}
	}
	return nil
}

func (m *Manifest) checkFile(dir string, file File) error {
	if m.IsImage(file) {
		return checkImage(dir, file)
	}
	return checkHash(filepath.Join(dir, file.Name), file.SHA256)
}

// checkImage hashes the image's manifest, and each blob that it names.
func checkImage(dir string, file File) error {
	image, err := OpenImage(dir, file)
	if err != nil {
		return err
	}
	listed, err := image.Manifest()
	if err != nil {
		return err
	}
	for _, blob := range append([]v1.Descriptor{{Digest: v1.Hash{Hex: file.SHA256}}, listed.Config}, listed.Layers...) {
		if err := checkHash(filepath.Join(dir, file.Name, "blobs", "sha256", blob.Digest.Hex), blob.Digest.Hex); err != nil {
			return err
		}
	}
	return nil
}

func checkHash(path, sha256 string) error {
	found, err := Describe("", path)
	if err == nil && found.SHA256 != sha256 {
		return fmt.Errorf("its sha256 is %s, and the manifest has %s", found.SHA256, sha256)
	}
	return err
}
