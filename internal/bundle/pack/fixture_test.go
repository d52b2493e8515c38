package pack_test

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sparkpack/sparkpack/internal/bundle/pack"
)

const site = "lib/python3.11/site-packages/"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// write makes files below dir. A text that starts with "-> " makes a link, and one with "#!" a program.
func write(t testing.TB, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		file := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(file), 0o755))
		switch target, link := strings.CutPrefix(text, "-> "); {
		case link:
			must(t, os.Symlink(target, file))
		case strings.HasPrefix(text, "#!"):
			must(t, os.WriteFile(file, []byte(text), 0o755))
		default:
			must(t, os.WriteFile(file, []byte(text), 0o644))
		}
	}
}

// skeleton makes the least that counts as a venv, with files added, for tests that run no Python.
func skeleton(t testing.TB, files map[string]string) string {
	all := map[string]string{"pyvenv.cfg": "home = /usr/bin\n", "bin/python": "-> /usr/bin/no-such-python", site + "empty.txt": ""}
	maps.Copy(all, files)
	dir := t.TempDir()
	write(t, dir, all)
	return dir
}

func packed(t testing.TB, req pack.Request) ([]byte, pack.Result) {
	t.Helper()
	var data bytes.Buffer
	result, err := pack.Environment(t.Context(), req, &data)
	must(t, err)
	return data.Bytes(), result
}

// unpacked unpacks an archive the way Spark does.
func unpacked(t testing.TB, data []byte) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "moved here")
	must(t, os.Mkdir(dir, 0o755))
	tar := exec.Command("bash", "-o", "pipefail", "-c", "gzip -dc | tar -xf -")
	tar.Dir, tar.Stdin, tar.Env = dir, bytes.NewReader(data), []string{"PATH=/usr/bin:/bin"}
	if out, err := tar.CombinedOutput(); err != nil || len(out) > 0 {
		t.Fatalf("%v: %s", err, out)
	}
	return dir
}

func moved(t testing.TB, req pack.Request) (string, pack.Result) {
	t.Helper()
	data, result := packed(t, req)
	return unpacked(t, data), result
}

// snapshot describes everything below dir.
func snapshot(t testing.TB, dir string) map[string]string {
	t.Helper()
	all := map[string]string{}
	must(t, filepath.Walk(dir, func(file string, info fs.FileInfo, err error) error {
		name := strings.TrimPrefix(file, dir+"/")
		switch {
		case err != nil || file == dir:
		case info.IsDir():
			all[name] = "folder"
		case info.Mode().IsRegular():
			var text []byte
			text, err = os.ReadFile(file)
			all[name] = map[bool]string{true: "program "}[info.Mode()&0o100 != 0] + string(text)
		default:
			all[name], err = os.Readlink(file)
			all[name] = "-> " + all[name]
		}
		return err
	}))
	return all
}

// run gives what a program prints, under only the given variables.
func run(t testing.TB, env []string, args ...string) string {
	t.Helper()
	command := exec.Command(args[0], args[1:]...)
	command.Dir, command.Env = "/", append([]string{"PYTHONDONTWRITEBYTECODE=1"}, env...)
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", args, err, out)
	}
	return strings.TrimSuffix(string(out), "\n")
}

func mentions(remarks []string, text string) bool {
	return strings.Contains(strings.Join(remarks, "\n"), text)
}
