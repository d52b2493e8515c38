package publish_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/random"

	"github.com/sparkpack/sparkpack/internal/bundle/formats"
	"github.com/sparkpack/sparkpack/internal/deliver/publish"
	"github.com/sparkpack/sparkpack/internal/deliver/publish/publishtest"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/record/progress"
)

var must = publishtest.Must

func startRegistry(t *testing.T) string {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func pathOf(t *testing.T, address string) string {
	parsed, err := url.Parse(address)
	must(t, err)
	return parsed.Path
}

func TestAReleaseHoldsSnippetsWithItsURLs(t *testing.T) {
	dir, store := publishtest.Folder(t, 1, 1000), filepath.Join(t.TempDir(), "my store")
	before := publishtest.Contents(t, dir)
	release := publishtest.RoundTrip(t, dir, store)
	if !maps.Equal(before, publishtest.Contents(t, dir)) {
		t.Error("the output folder changed")
	}
	published := publishtest.Contents(t, filepath.Dir(pathOf(t, release.URL)))
	check := exec.CommandContext(t.Context(), "sha256sum", "--check", manifest.SumsName)
	check.Dir = filepath.Dir(pathOf(t, release.URL))
	must(t, check.Run())
	for _, file := range release.Manifest.Files {
		found, err := manifest.Describe(file.Role, pathOf(t, file.URL))
		if err != nil || found.SHA256 != file.SHA256 || !strings.Contains(file.URL, file.SHA256[:12]) {
			t.Errorf("%s: %v", file.URL, err)
		}
		for _, name := range []string{"submit.sh", "snippets/yarn-cluster.sh"} {
			if !strings.Contains(published[name], file.URL) {
				t.Errorf("%s lacks %s", name, file.URL)
			}
		}
	}
}

func TestNothingIsOverwrittenAndTheFirstManifestStays(t *testing.T) {
	store := t.TempDir()
	first := publishtest.RoundTrip(t, publishtest.Folder(t, 1, 1000), "file://"+store)
	archive := pathOf(t, first.Manifest.Files[0].URL)
	before, err := os.Stat(archive)
	must(t, err)

	slower := publishtest.Folder(t, 1, 1000, func(_ string, m *manifest.Manifest) { m.ColdStart.ImportSeconds = 9 })
	again, err := publish.Upload(t.Context(), slower, store, progress.Silent{})
	must(t, err)
	moved := publishtest.RoundTrip(t, publishtest.Folder(t, 1, 1000, func(_ string, m *manifest.Manifest) { m.Image.Digest = "sha256:5678" }), store)
	after, err := os.Stat(archive)
	must(t, err)
	if again.URL != first.URL || again.Manifest.ColdStart.ImportSeconds != 0 || moved.URL == first.URL || !os.SameFile(before, after) {
		t.Errorf("%+v\n%+v\n%+v", first, again, moved)
	}
}

func TestRacingPublishersAgreeOnOneManifest(t *testing.T) {
	store := t.TempDir()
	releases := publishtest.Race(t, store, 1<<20)
	for _, release := range releases {
		if release.Manifest.ColdStart != releases[0].Manifest.ColdStart {
			t.Errorf("%v and %v", release.Manifest.ColdStart, releases[0].Manifest.ColdStart)
		}
	}
	for name := range publishtest.Contents(t, store) {
		if strings.Contains(name, ".partial") {
			t.Errorf("%s is left", name)
		}
	}
}

func TestWrongBytesInTheStoreAreNeitherReleasedNorDownloaded(t *testing.T) {
	dir, store := publishtest.Folder(t, 1, 1000), t.TempDir()
	release := publishtest.RoundTrip(t, dir, store)
	must(t, os.WriteFile(pathOf(t, release.Manifest.Files[0].URL), make([]byte, 1000), 0o644))
	back := t.TempDir()
	err := publish.Download(t.Context(), release.URL, back, progress.Silent{})
	if _, missing := manifest.Read(back); err == nil || !strings.Contains(err.Error(), "not those that the manifest records") || missing == nil {
		t.Errorf("downloading gave %v", err)
	}
	must(t, os.RemoveAll(filepath.Join(store, "releases")))
	_, err = publish.Upload(t.Context(), dir, store, progress.Silent{})
	if err == nil || !strings.Contains(err.Error(), "exists with other content") || publishtest.WholeOrAbsent(t, release.URL) {
		t.Errorf("publishing gave %v", err)
	}
}

// tamperer changes a file at the first sign of progress, which is after the output folder was checked.
type tamperer struct {
	progress.Silent
	path string
}

func (s tamperer) Status(string, ...any) { _ = os.Truncate(s.path, 1<<20) }

func TestAFileThatChangesWhileItIsSentIsNotCommitted(t *testing.T) {
	var stage tamperer
	store := t.TempDir()
	dir := publishtest.Folder(t, 1, 2<<20, func(dir string, m *manifest.Manifest) {
		m.Files, stage.path = m.Files[:1], filepath.Join(dir, m.Files[0].Name)
	})
	if _, err := publish.Upload(t.Context(), dir, store, stage); err == nil || len(publishtest.Contents(t, store)) > 0 {
		t.Errorf("got %v, and %d files", err, len(publishtest.Contents(t, store)))
	}
}

func TestOnlyAVerifiedUnalteredFolderIsPublished(t *testing.T) {
	for want, edit := range map[string]func(string, *manifest.Manifest){
		"has not passed the Spark test": func(_ string, m *manifest.Manifest) { m.Checks = nil },
		"no image was named":            func(_ string, m *manifest.Manifest) { m.Image.Defaulted = true },
		"pull images from a registry":   func(_ string, m *manifest.Manifest) { m.Format = formats.Image },
		"not the file that was built":   func(dir string, m *manifest.Manifest) { must(t, os.Truncate(filepath.Join(dir, m.Files[0].Name), 1)) },
	} {
		store := t.TempDir()
		_, err := publish.Upload(t.Context(), publishtest.Folder(t, 1, 10, edit), store, progress.Silent{})
		if err == nil || !strings.Contains(err.Error(), want) || len(publishtest.Contents(t, store)) > 0 {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	edited := publishtest.Folder(t, 1, 10, func(_ string, m *manifest.Manifest) { m.Checks[0].Status = manifest.Failed })
	record := strings.Replace(publishtest.Contents(t, edited)[manifest.FileName], "failed", "passed", 1)
	must(t, os.WriteFile(filepath.Join(edited, manifest.FileName), []byte(record), 0o644))
	if _, err := publish.Upload(t.Context(), edited, t.TempDir(), progress.Silent{}); fault.ExitStatus(err) != 1 {
		t.Errorf("an edited manifest: %v", err)
	}
	dir := publishtest.Folder(t, 1, 10)
	if _, err := publish.Upload(t.Context(), dir, dir+"/store", progress.Silent{}); fault.ExitStatus(err) != 2 {
		t.Errorf("into the output folder: %v", err)
	}
}

func TestAnArtifactIsPromotedFromARegistryToAStore(t *testing.T) {
	repository := "oci://" + startRegistry(t) + "/team/job"
	dir := publishtest.Folder(t, 1, 1000)
	release := publishtest.RoundTrip(t, dir, repository+":candidate")
	promoted := t.TempDir()
	must(t, publish.Download(t.Context(), repository+":candidate", promoted, progress.Silent{}))
	stored := publishtest.RoundTrip(t, promoted, t.TempDir())
	if id := filepath.Base(filepath.Dir(stored.URL)); release.URL != repository+":release-"+id {
		t.Errorf("%s became %s", release.URL, stored.URL)
	}
	for _, absent := range []string{repository, repository + ":other", t.TempDir()} {
		if _, err := publish.ReadManifest(t.Context(), absent); !errors.Is(err, fs.ErrNotExist) || fault.ExitStatus(err) != 2 {
			t.Errorf("%s: %v", absent, err)
		}
	}
}

func TestAnImageIsPublishedAsItself(t *testing.T) {
	image, err := random.Image(1000, 2)
	must(t, err)
	digest, err := image.Digest()
	must(t, err)
	dir := publishtest.Folder(t, 1, 0, func(dir string, m *manifest.Manifest) {
		must(t, os.Remove(filepath.Join(dir, m.Files[0].Name)))
		m.Format, m.Files[0].Name, m.Files[0].SHA256 = formats.Image, "image", digest.Hex
		folder, err := layout.Write(filepath.Join(dir, "image"), empty.Index)
		must(t, errors.Join(err, folder.AppendImage(image)))
	})
	repository := startRegistry(t) + "/job"
	release := publishtest.RoundTrip(t, dir, "oci://"+repository+":v1")
	for _, ref := range []string{release.Manifest.Files[0].URL, repository + ":v1"} {
		if found, err := crane.Digest(ref); found != digest.String() {
			t.Errorf("%s is %s: %v", ref, found, err)
		}
	}
}

func TestURLsAreCheckedWithoutRepeatingSecrets(t *testing.T) {
	for _, good := range []string{"file:///srv/a b", "./releases", "s3://bucket", "s3a://bucket/a/?region=eu-west-1", "gs://bucket/a",
		"azblob://c/a?storage_account=me", "hdfs:///apps", "hdfs://host:8020/apps", "oci://registry.example:5000/team/job:v1"} {
		if err := publish.Check(good); err != nil {
			t.Errorf("%s: %v", good, err)
		}
	}
	for _, bad := range []string{"", "bucket/SECRET", "ftp://me:SECRET@host", "s3://", "s3://KEY:SECRET@bucket", "s3://KEY:SECRET/x@bucket",
		"s3://KEY:12/SECRET@bucket", "s3://b?X-Amz-Signature=SECRET", "s3://b?endpoint=https://me:SECRET@host", "azblob://c?sig=SECRET",
		"azblob://c?SECRET", "oci://me:SECRET@host/job", "oci://host.example", "oci://host.example/Job", "file://relative/path", "gs://b/a,b", "hdfs:///a*"} {
		err := publish.Check(bad)
		if fault.ExitStatus(err) != 2 || strings.Contains(fmt.Sprint(err, fault.All(err)[0].Fix), "SECRET") {
			t.Errorf("%s: %v", bad, err)
		}
	}
}

func TestAManifestIsReadFromASignedWebAddress(t *testing.T) {
	server := httptest.NewServer(http.FileServer(http.Dir(publishtest.Folder(t, 1, 10))))
	address := "http://me:SECRET@" + server.Listener.Addr().String()
	if m, err := publish.ReadManifest(t.Context(), address+"/manifest.json?sig=SECRET"); err != nil || m.Name != "demo" {
		t.Fatal(m, err)
	}
	_, missing := publish.ReadManifest(t.Context(), address+"/other.json?sig=SECRET")
	_, garbled := publish.ReadManifest(t.Context(), address+"/report.md?sig=SECRET")
	server.Close()
	_, down := publish.ReadManifest(t.Context(), address+"/manifest.json?sig=SECRET")
	for err, status := range map[error]int{missing: 2, garbled: 2, down: 3} {
		if fault.ExitStatus(err) != status || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("want status %d: %v", status, err)
		}
	}
}
