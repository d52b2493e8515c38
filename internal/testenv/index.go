package testenv

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// Index is a Python package index on loopback. Under /files/ it serves its folder as it is, so that it
// can be a conda channel or a Maven repository too.
type Index struct {
	*httptest.Server
	Dir        string
	mu         sync.Mutex
	attributes map[string]string // of each file's link
	requests   []string
	intercept  func(http.ResponseWriter, *http.Request) bool
}

// NewIndex starts an empty index, over TLS with a certificate from CompanyCA if asked.
func NewIndex(t testing.TB, secure bool) *Index {
	t.Helper()
	index := &Index{Dir: t.TempDir(), attributes: map[string]string{}}
	if index.Server = httptest.NewUnstartedServer(index); secure {
		index.TLS = &tls.Config{Certificates: []tls.Certificate{companyCertificate()}}
		index.StartTLS()
	} else {
		index.Start()
	}
	t.Cleanup(index.Close)
	return index
}

// Simple is the index's address for installers.
func (x *Index) Simple() string { return x.URL + "/simple" }

// Add publishes a wheel whose one module has a VERSION, and gives the wheel's path.
func (x *Index) Add(t testing.TB, name, version string, requires ...string) string {
	t.Helper()
	module := strings.ReplaceAll(name, "-", "_") + "/__init__.py"
	return Wheel(t, x.Dir, name, version, map[string]string{module: fmt.Sprintf("VERSION = %q\n", version)}, requires...)
}

// Yank marks a file as withdrawn.
func (x *Index) Yank(path string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.attributes[filepath.Base(path)] = ` data-yanked="broken"`
}

// Intercept has answer see each request first. It says whether it has dealt with it.
func (x *Index) Intercept(answer func(http.ResponseWriter, *http.Request) bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.intercept = answer
}

// RequirePassword refuses every request without this one.
func (x *Index) RequirePassword(password string) {
	x.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if _, given, _ := r.BasicAuth(); given == password {
			return false
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="packages"`)
		w.WriteHeader(http.StatusUnauthorized)
		return true
	})
}

// Requests lists the paths that were asked for since the last call.
func (x *Index) Requests() []string {
	x.mu.Lock()
	defer x.mu.Unlock()
	asked := x.requests
	x.requests = nil
	return asked
}

func (x *Index) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x.mu.Lock()
	x.requests = append(x.requests, r.URL.Path)
	intercept, attributes := x.intercept, maps.Clone(x.attributes)
	x.mu.Unlock()
	if intercept != nil && intercept(w, r) {
		return
	}
	name, isPage := strings.CutPrefix(strings.TrimSuffix(r.URL.Path, "/"), "/simple/")
	if !isPage {
		http.StripPrefix("/files/", http.FileServer(http.Dir(x.Dir))).ServeHTTP(w, r)
		return
	}
	files, _ := filepath.Glob(filepath.Join(x.Dir, strings.ReplaceAll(name, "-", "_")+"-[0-9]*"))
	if len(files) == 0 {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/html")
	for _, file := range files {
		data, _ := os.ReadFile(file)
		name := filepath.Base(file)
		fmt.Fprintf(w, "<a href=\"/files/%s#sha256=%x\"%s>%[1]s</a>\n", name, sha256.Sum256(data), attributes[name])
	}
}

// AddConda publishes a noarch Python package with one module in the channel /files/CHANNEL, and gives its path.
func (x *Index) AddConda(t testing.TB, channel, name, version string, depends ...string) string {
	t.Helper()
	record := map[string]any{
		"name": name, "version": version, "build": "0", "build_number": 0, "subdir": "noarch", "noarch": "python", "depends": append(depends, "python"),
	}
	module := "site-packages/" + strings.ReplaceAll(name, "-", "_") + ".py"
	source := fmt.Sprintf("VERSION = %q\n", version)
	encode := func(value any) string { text, _ := json.Marshal(value); return string(text) }
	files := map[string]string{
		module: source, "info/index.json": encode(record), "info/files": module + "\n",
		"info/link.json": encode(map[string]any{"noarch": map[string]string{"type": "python"}, "package_metadata_version": 1}),
		"info/paths.json": encode(map[string]any{"paths_version": 1, "paths": []map[string]any{
			{"_path": module, "path_type": "hardlink", "sha256": fmt.Sprintf("%x", sha256.Sum256([]byte(source))), "size_in_bytes": len(source)},
		}}),
	}
	const bzip2 = "import bz2, sys; sys.stdout.buffer.write(bz2.compress(open(sys.argv[1], 'rb').read()))"
	data := []byte(Exec(t, "", "python3", "-c", bzip2, FilesLayer(t, files).Path))
	record["sha256"], record["size"] = fmt.Sprintf("%x", sha256.Sum256(data)), len(data)
	fileName := fmt.Sprintf("%s-%s-0.tar.bz2", name, version)
	for _, subdir := range []string{"linux-64", "noarch"} {
		listing := filepath.Join(x.Dir, channel, subdir, "repodata.json")
		repodata := map[string]map[string]any{"info": {"subdir": subdir}, "packages": {}}
		if earlier, err := os.ReadFile(listing); err == nil {
			must(t, json.Unmarshal(earlier, &repodata))
		}
		if subdir == "noarch" {
			repodata["packages"][fileName] = record
		}
		Write(t, filepath.Dir(listing), map[string]string{"repodata.json": encode(repodata)})
	}
	path := filepath.Join(x.Dir, channel, "noarch", fileName)
	must(t, os.WriteFile(path, data, 0o644))
	return path
}
