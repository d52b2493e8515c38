package image_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/progress"
	"github.com/sparkpack/sparkpack/internal/runtime/image"
	"github.com/sparkpack/sparkpack/internal/store/cache"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func expectFault(t *testing.T, err error, kind fault.Kind, words string) {
	t.Helper()
	if all := fault.All(err); len(all) != 1 || all[0].Kind != kind || !strings.Contains(all[0].Cause+" "+all[0].Fix, words) || all[0].Fix == "" {
		t.Errorf("want status %d with %q and a fix, got %#v", kind, words, all)
	}
}

func request(t *testing.T, ref string) image.Request {
	store := must(cache.Open(t.TempDir()))
	t.Cleanup(func() { check(t, store.Close()) })
	return image.Request{Ref: ref, Cache: store}
}

func unpack(t *testing.T, req image.Request) (string, error) {
	dir := t.TempDir()
	img, err := image.Find(t.Context(), req)
	if err != nil {
		return "", err
	}
	_, err = img.Unpack(t.Context(), dir, progress.Silent{})
	return dir, err
}

// tree gives the files under dir the way testenv.FilesLayer takes them.
func tree(dir string) map[string]string {
	files := map[string]string{}
	_ = filepath.Walk(dir, func(path string, info os.FileInfo, _ error) error {
		if target, err := os.Readlink(path); err == nil {
			files[path[len(dir)+1:]] = "-> " + target
		} else if !info.IsDir() {
			files[path[len(dir)+1:]] = string(must(os.ReadFile(path)))
		}
		return nil
	})
	return files
}

func compressed(t *testing.T, layer testenv.Layer, mediaType types.MediaType) testenv.Layer {
	var packed bytes.Buffer
	var out io.WriteCloser = gzip.NewWriter(&packed)
	if mediaType == types.OCILayerZStd {
		out = must(zstd.NewWriter(&packed))
	}
	must(out.Write(must(os.ReadFile(layer.Path))))
	check(t, out.Close(), os.WriteFile(layer.Path+".z", packed.Bytes(), 0o644))
	result := testenv.PlainLayer(t, layer.Path+".z")
	result.Blob.MediaType, result.DiffID = mediaType, layer.DiffID
	return result
}

// sample has a layer in each compression, and comes to sampleFiles.
func sample(t *testing.T) testenv.Recipe {
	return testenv.Recipe{
		Config: v1.Config{User: "185", Entrypoint: []string{"/entry"}, Env: []string{"PATH=/bin", "KEPT=yes"}},
		Layers: []testenv.Layer{
			compressed(t, testenv.FilesLayer(t, map[string]string{
				"usr/bin/a": "shared", "usr/bin/b": "=> usr/bin/a", "usr/bin/c": "=> usr/bin/a", "bin": "-> /usr/bin",
				"gone": "x", "opaque/old": "x", "was-folder/file": "x",
			}), types.OCILayer),
			compressed(t, testenv.FilesLayer(t, map[string]string{
				".wh.gone": "", "opaque/.wh..wh..opq": "", "opaque/new": "new", "was-folder": "file", "usr/bin/.wh.a": "", "usr/bin/c": "replaced",
			}), types.OCILayerZStd),
			testenv.FilesLayer(t, map[string]string{"bin/through-link": "inside"}),
		},
	}
}

var sampleFiles = map[string]string{
	"bin": "-> /usr/bin", "usr/bin/b": "shared", "usr/bin/c": "replaced", "usr/bin/through-link": "inside",
	"opaque/new": "new", "was-folder": "file",
}

func expectFiles(t *testing.T, req image.Request, want map[string]string) {
	t.Helper()
	dir, err := unpack(t, req)
	check(t, err)
	if diff := cmp.Diff(want, tree(dir)); diff != "" {
		t.Error(diff)
	}
}

func content(ref string) v1.Image {
	index := must(layout.ImageIndexFromPath(strings.TrimPrefix(ref, "oci:")))
	return must(index.Image(must(index.IndexManifest()).Manifests[0].Digest))
}

func TestEverySourceGivesTheSameFiles(t *testing.T) {
	ref := sample(t).Write(t, t.TempDir())
	expectFiles(t, request(t, ref), sampleFiles)

	// Docker reads what Export writes, and we read what Docker saves.
	testenv.Docker(t)
	img := must(image.Find(t.Context(), request(t, ref)))
	const tag = "sparkpack-tests/sample:1"
	var exported bytes.Buffer
	check(t, img.Export(t.Context(), &exported, tag, 0, progress.Silent{}))
	saved := filepath.Join(t.TempDir(), "saved.tar")
	docker := exec.CommandContext(t.Context(), "sh", "-ec", `docker load; docker save -o "$2" "$1"; gzip -k "$2"`, "-", tag, saved)
	docker.Stdin = &exported
	if output, err := docker.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for _, ref := range []string{"docker-daemon:" + tag, "docker-archive:" + saved, "docker-archive:" + saved + ".gz", "docker-archive:" + saved + ":" + tag} {
		expectFiles(t, request(t, ref), sampleFiles)
	}
	_, err := unpack(t, request(t, "docker-daemon:sparkpack-tests/absent"))
	expectFault(t, err, fault.KindInput, "has no image")
}

func TestThePlatformIsTheOnlyOneOrElseAmd64(t *testing.T) {
	for _, c := range []struct{ offered, asked, want string }{
		{"linux/arm64", "", "linux/arm64"},
		{"linux/arm64 linux/amd64 unknown/unknown", "", "linux/amd64"},
		{"linux/amd64 linux/arm64", "linux/arm64", "linux/arm64"},
		{"linux/amd64", "linux/arm64", "made for linux/amd64, not for linux/arm64"},
		{"linux/s390x", "", "made for linux/s390x"},
		{"windows/amd64", "", "Windows"},
	} {
		dir := t.TempDir()
		for platform := range strings.FieldsSeq(c.offered) {
			testenv.Recipe{Platform: platform}.Write(t, dir)
		}
		server := newRegistry(t)
		for _, ref := range []string{"oci:" + dir, server.pushIndex(t, dir)} {
			req := request(t, ref)
			req.Platform = c.asked
			if img, err := image.Find(t.Context(), req); !strings.HasPrefix(c.want, "linux/") {
				expectFault(t, err, fault.KindInput, c.want)
			} else if err != nil || img.Platform != c.want {
				t.Errorf("%s, %+v: %+v, %v", ref, c, img, err)
			}
		}
	}
}

func TestBadReferencesAreExplained(t *testing.T) {
	junk := testenv.Files(t, map[string]string{"file": "not an archive"})
	for ref, words := range map[string]string{
		"oci:" + junk:                       "not a readable OCI layout",
		"docker-archive:" + junk + "/file":  "not a readable Docker archive",
		"docker-archive:" + junk + "/none":  "no such file",
		"./image":                           "oci:./image",
		"127.0.0.1:1/Upper Case":            "not an image reference",
		"https://127.0.0.1:1/spark:python3": "without https://",
	} {
		_, err := image.Find(t.Context(), request(t, ref))
		expectFault(t, err, fault.KindInput, words)
	}
	moved := request(t, sample(t).Write(t, t.TempDir()))
	moved.Digest = "sha256:" + strings.Repeat("0", 64)
	_, err := image.Find(t.Context(), moved)
	expectFault(t, err, fault.KindInput, "lock --upgrade all")
}

func TestDamagedAndEscapingLayersAreRefused(t *testing.T) {
	layer := testenv.FilesLayer(t, map[string]string{"file": "right"})
	check(t, os.WriteFile(layer.Path, bytes.Replace(must(os.ReadFile(layer.Path)), []byte("right"), []byte("wrong"), 1), 0o644))
	_, err := unpack(t, request(t, testenv.Recipe{Layers: []testenv.Layer{layer}}.Write(t, t.TempDir())))
	expectFault(t, err, fault.KindInput, "do not match the digest")

	outside := t.TempDir()
	for _, files := range []map[string]string{{"../" + filepath.Base(outside) + "/file": "x"}, {"link": "-> " + outside, "link/file": "x"}} {
		_, _ = unpack(t, request(t, testenv.Recipe{Layers: []testenv.Layer{testenv.FilesLayer(t, files)}}.Write(t, t.TempDir())))
		if written := tree(outside); len(written) > 0 {
			t.Fatalf("%v wrote outside", files)
		}
	}
}

func TestUnpackingOverABaseNeverChangesIt(t *testing.T) {
	base := testenv.Recipe{Layers: []testenv.Layer{testenv.FilesLayer(t, map[string]string{"kept": "kept", "replaced": "old"})}}
	lower := must(unpack(t, request(t, base.Write(t, t.TempDir()))))
	for link, shared := range map[string]bool{"=> a": true, "=> kept": false} {
		dir, top := t.TempDir(), testenv.FilesLayer(t, map[string]string{"a": "kept", "link": link, "replaced": "new"})
		img := must(image.Find(t.Context(), request(t, testenv.Recipe{Layers: []testenv.Layer{base.Layers[0], top}}.Write(t, t.TempDir()))))
		must(img.UnpackOver(t.Context(), lower, dir, progress.Silent{}))
		kept := must(os.Stat(lower + "/kept"))
		if files := tree(dir); files["link"] != "kept" || files["replaced"] != "new" || os.SameFile(kept, must(os.Stat(dir+"/kept"))) != shared {
			t.Errorf("%s: %v", link, files)
		}
		if kept.Mode() != 0o644 || tree(lower)["replaced"] != "old" {
			t.Errorf("%s changed the base", link)
		}
	}
}

func TestALargeLayerIsStreamed(t *testing.T) {
	const size = 256 << 20
	path := filepath.Join(t.TempDir(), "layer")
	file := must(os.Create(path))
	check(t, tar.NewWriter(file).WriteHeader(&tar.Header{Name: "zeros", Mode: 0o644, Size: size}), file.Truncate(512+size+1024), file.Close())
	req := request(t, testenv.Recipe{Layers: []testenv.Layer{testenv.PlainLayer(t, path)}}.Write(t, t.TempDir()))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	dir := must(unpack(t, req))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > size/8 || must(os.Stat(dir+"/zeros")).Size() != size {
		t.Fatalf("allocated %d bytes", allocated)
	}
}

func TestExtendIsReproducibleAndKeepsTheBase(t *testing.T) {
	recipe := sample(t)
	recipe.Layers[1] = compressed(t, testenv.FilesLayer(t, map[string]string{".wh.gone": ""}), types.OCILayer)
	recipe.Layers[2] = recipe.Layers[1]
	ref := recipe.Write(t, t.TempDir())
	saved := filepath.Join(t.TempDir(), "saved.tar")
	check(t, tarball.WriteToFile(saved, name.MustParseReference("sample"), content(ref)))
	added := compressed(t, testenv.FilesLayer(t, map[string]string{"opt/environment/file": "added"}), types.OCILayer)

	for _, ref := range []string{ref, "docker-archive:" + saved} {
		var dirs []string
		for range 2 {
			dir := filepath.Join(t.TempDir(), "built")
			img := must(image.Find(t.Context(), request(t, ref)))
			digest, _, err := img.Extend(t.Context(), added.Path, []string{"PATH=/new", "ADDED=yes"}, dir, progress.Silent{})
			if check(t, err); must(content("oci:"+dir).Digest()) != digest {
				t.Error("the digest is not the manifest's")
			}
			dirs = append(dirs, dir)
		}
		if !cmp.Equal(tree(dirs[0]), tree(dirs[1])) {
			t.Error("two builds differ")
		}
		built := content("oci:" + dirs[0])
		check(t, validate.Image(built))
		want := v1.Config{User: "185", Entrypoint: []string{"/entry"}, Env: []string{"PATH=/new", "KEPT=yes", "ADDED=yes"}}
		if diff := cmp.Diff(want, must(built.ConfigFile()).Config); diff != "" {
			t.Error(diff)
		}
		if files := tree(must(unpack(t, request(t, "oci:"+dirs[0])))); files["opt/environment/file"] != "added" || files["usr/bin/b"] != "shared" {
			t.Error(files)
		}
	}
}
