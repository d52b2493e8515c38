// Package sweep lists the files of a source folder that may leave it: never version control, local
// environments, earlier outputs, .env files or keys.
package sweep

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
)

// The limits for one source folder.
const (
	MaxFiles = 100_000
	MaxBytes = 4 << 30
)

var (
	neverNames = []string{
		".git", ".hg", ".svn", ".tox", ".nox", ".venv", ".cache", ".*_cache", ".ipynb_checkpoints", ".idea", ".vscode", ".DS_Store", "._*",
		"__pycache__", "*.pyc", "*.egg-info", "node_modules", "sparkpack-out*", ".*.sparkpack-tmp", manifest.LockName,
		".env", ".env.*", "*.env", ".envrc", ".netrc", ".pypirc", ".git-credentials", ".ssh", ".aws", ".azure", ".docker", ".kube", ".gnupg",
		"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "*.p12", "*.pfx", "*.keytab", "gha-creds-*.json",
	}
	// PrivateKey matches a key's header only before key material, and so not in code that merely mentions it.
	PrivateKey = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----(\\n|\s)+(Proc-Type|[A-Za-z0-9+/]{40})`)
)

// Result is what a folder holds, as slash-separated paths below it, in order.
type Result struct {
	Files []string
	// Keys are files that were left out because they hold a private key.
	Keys  []string
	bytes int64
}

// Folder lists dir. Links are followed, since their targets will not be there on an executor.
func Folder(dir string) (Result, error) {
	var result Result
	root, err := os.Stat(dir)
	if err != nil {
		return result, fault.Input("%w", err)
	}
	err = result.walk(dir, "", []fs.FileInfo{root})
	return result, err
}

func (r *Result) walk(root, rel string, parents []fs.FileInfo) error {
	entries, err := os.ReadDir(filepath.Join(root, rel))
	if err != nil {
		return fault.Input("%w", err)
	}
	for _, entry := range entries {
		name := path.Join(rel, entry.Name())
		if slices.ContainsFunc(neverNames, func(pattern string) bool { ok, _ := path.Match(pattern, entry.Name()); return ok }) {
			continue
		}
		full := filepath.Join(root, name)
		info, err := os.Stat(full)
		switch {
		case errors.Is(err, fs.ErrNotExist): // a dangling link, such as an editor's lock
		case err != nil:
			return fault.Input("%w", err)
		case info.IsDir():
			if isGenerated(full) || slices.ContainsFunc(parents, func(parent fs.FileInfo) bool { return os.SameFile(parent, info) }) {
				continue
			}
			if err := r.walk(root, name, append(parents, info)); err != nil {
				return err
			}
		case !info.Mode().IsRegular():
		case holdsKey(full, info.Size()):
			r.Keys = append(r.Keys, name)
		default:
			r.Files = append(r.Files, name)
			if r.bytes += info.Size(); len(r.Files) > MaxFiles || r.bytes > MaxBytes {
				return fault.Input("%s holds more than %d files or %d GiB", root, MaxFiles, MaxBytes>>30).
					WithFix("keep data outside the folders that hold code")
			}
		}
	}
	return nil
}

// isGenerated reports whether dir is an environment, a cache or an output folder, whatever its name.
func isGenerated(dir string) bool {
	has := func(name string) bool { _, err := os.Lstat(filepath.Join(dir, name)); return err == nil }
	return has("pyvenv.cfg") || has("conda-meta") || has("CACHEDIR.TAG") || has("locks") && has("stores") ||
		has(manifest.FileName) && has(manifest.SubmitName)
}

// holdsKey looks only at small files that are not source code: keys are a few kilobytes.
func holdsKey(file string, size int64) bool {
	if size > 64<<10 || filepath.Ext(file) == ".py" {
		return false
	}
	data, err := os.ReadFile(file)
	return err == nil && bytes.Contains(data, []byte("PRIVATE KEY")) && PrivateKey.Match(data)
}
