//go:build slow

// Package stores publishes to real servers and emulators, on good days and bad ones.
package stores

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/sparkpack/sparkpack/internal/deliver/publish"
	"github.com/sparkpack/sparkpack/internal/deliver/publish/publishtest"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/progress"
	"github.com/sparkpack/sparkpack/internal/testenv"
	"github.com/sparkpack/sparkpack/test/stores/servers"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var must = publishtest.Must

// large is past the size at which every SDK sends a file in parts.
const large = 20 << 20

var releaseID = regexp.MustCompile(`releases/([0-9a-f]{16})/`)

// releaseURL is where dir's release will be under root, found by publishing it to a folder.
func releaseURL(t *testing.T, dir, root string) string {
	store := t.TempDir()
	release, err := publish.Upload(t.Context(), dir, store, progress.Silent{})
	must(t, err)
	must(t, os.RemoveAll(store))
	id := releaseID.FindStringSubmatch(release.URL)[1]
	if strings.HasPrefix(root, "oci://") {
		return root + ":release-" + id
	}
	return root + "/releases/" + id + "/manifest.json"
}

// roundTripAndRace is what every store must pass. sparkRoot is how Spark names root.
func roundTripAndRace(t *testing.T, root, sparkRoot string) {
	t.Run("round trip", func(t *testing.T) {
		release := publishtest.RoundTrip(t, publishtest.Folder(t, 1, large), root)
		if file := release.Manifest.Files[0]; sparkRoot != "" && file.URL != sparkRoot+"/files/"+file.Name {
			t.Errorf("the archive is at %s", file.URL)
		}
	})
	t.Run("race", func(t *testing.T) {
		releases := publishtest.Race(t, root, large)
		for _, release := range releases {
			// A registry cannot refuse to move a tag, so there either of two whole manifests may stay.
			if sparkRoot != "" && release.Manifest.ColdStart != releases[0].Manifest.ColdStart {
				t.Errorf("publishers saw different manifests: %v and %v", release.Manifest.ColdStart, releases[0].Manifest.ColdStart)
			}
		}
	})
}

func badNetwork(t *testing.T, network *proxy, root string) {
	t.Run("bytes are sent once", func(t *testing.T) {
		dir := publishtest.Folder(t, 1, large)
		publishtest.RoundTrip(t, dir, root)
		network.reset(nil)
		publishtest.RoundTrip(t, dir, root)
		if writes, sent := network.reset(nil); writes > 0 {
			t.Errorf("%d writes sent %d bytes", writes, sent)
		}
	})
	t.Run("retries", func(t *testing.T) {
		mishaps := map[int]mishap{1: busy, 3: cutOff, 5: lostReply, 9: cutOff, 10: lostReply, 12: busy, 17: lostReply, 25: cutOff, 33: lostReply}
		network.reset(func(write, _ int) mishap { return mishaps[write] })
		publishtest.RoundTrip(t, publishtest.Folder(t, 2, large), root)
		if writes, _ := network.reset(nil); writes < 33 {
			t.Errorf("only %d writes were made", writes)
		}
	})
	t.Run("a flipped bit", func(t *testing.T) {
		dir, hit := publishtest.Folder(t, 3, large), false
		network.reset(func(_, size int) mishap {
			if size < 1<<19 || hit {
				return none
			}
			hit = true
			return flipped
		})
		_, err := publish.Upload(t.Context(), dir, root, progress.Silent{})
		network.reset(nil)
		if exists := publishtest.WholeOrAbsent(t, releaseURL(t, dir, root)); !hit || exists != (err == nil) {
			t.Errorf("hit %v, exists %v: %v", hit, exists, err)
		}
	})
	t.Run("cut off at every write", func(t *testing.T) {
		for last := 1; ; last++ {
			dir := publishtest.Folder(t, byte(10+last), 100_000)
			ctx, stop := context.WithCancel(t.Context())
			network.reset(func(write, _ int) mishap {
				if write < last {
					return none
				}
				stop()
				return []mishap{cutOff, lostReply}[last%2]
			})
			_, err := publish.Upload(ctx, dir, root, progress.Silent{})
			stop()
			network.reset(nil)
			exists := publishtest.WholeOrAbsent(t, releaseURL(t, dir, root))
			if err == nil {
				if !exists || last < 5 {
					t.Errorf("after %d writes the release exists: %v", last, exists)
				}
				return
			}
			if fault.ExitStatus(err) != 3 {
				t.Errorf("cut off at write %d: %v", last, err)
			}
			publishtest.RoundTrip(t, dir, root)
		}
	})
}

// killed ends real publishers with SIGKILL, which lets them clean up nothing.
func killed(t *testing.T, root string) {
	t.Run("killed", func(t *testing.T) {
		testenv.Binary(t, "./cmd/sparkpack")
		began := time.Now()
		if result := testenv.Sparkpack(t, "", nil, "publish", publishtest.Folder(t, 100, large), "--to", root); result.Status != 0 {
			t.Fatal(result)
		}
		whole, random, cut := time.Since(began), rand.New(rand.NewPCG(1, 1)), 0
		for i := range 10 {
			dir := publishtest.Folder(t, byte(101+i), large)
			cmd := testenv.SparkpackCommand(t, "", nil, "publish", dir, "--to", root)
			must(t, cmd.Start())
			timer := time.AfterFunc(time.Duration(random.Int64N(int64(whole))), func() { _ = cmd.Process.Kill() })
			_ = cmd.Wait() // killed, or lucky
			timer.Stop()
			if !publishtest.WholeOrAbsent(t, releaseURL(t, dir, root)) {
				cut++
			}
			publishtest.RoundTrip(t, dir, root)
			must(t, os.RemoveAll(dir))
		}
		if cut == 0 {
			t.Error("no kill came before the manifest")
		}
		t.Logf("%d of 10 kills came before the manifest", cut)
	})
}

func TestFolder(t *testing.T) {
	root := "file://" + t.TempDir()
	roundTripAndRace(t, root, root)
	killed(t, root)
}

func TestS3(t *testing.T) {
	network := startProxy(t, func(string) string { return servers.S3(t) })
	t.Setenv("AWS_ENDPOINT_URL", "http://"+network.address)
	const root = "s3://" + servers.Bucket + "/team/job"
	roundTripAndRace(t, root, "s3a://"+servers.Bucket+"/team/job")
	badNetwork(t, network, root)
	killed(t, root)

	t.Run("an object of someone else's", func(t *testing.T) {
		dir := publishtest.Folder(t, 4, 10)
		archive, err := filepath.Glob(dir + "/*.tar.gz")
		must(t, err)
		_, err = servers.S3Client(network.address).PutObject(t.Context(), &s3.PutObjectInput{
			Bucket: aws.String(servers.Bucket), Key: aws.String("team/job/files/" + filepath.Base(archive[0])), Body: strings.NewReader("0123456789"),
		})
		must(t, err)
		refused(t, dir, root, 2, "exists with other content")
	})
	t.Run("refusals", func(t *testing.T) {
		dir := publishtest.Folder(t, 5, 10)
		refused(t, dir, "s3://no-such-bucket", 2, "NoSuchBucket")
		t.Setenv("AWS_SECRET_ACCESS_KEY", "SECRET")
		refused(t, dir, root, 2, "SignatureDoesNotMatch")
	})
}

func refused(t *testing.T, dir, root string, status int, cause string) {
	t.Helper()
	_, err := publish.Upload(t.Context(), dir, root, progress.Silent{})
	if text := fmt.Sprint(err); fault.ExitStatus(err) != status || !strings.Contains(text, cause) || strings.Contains(text, "SECRET") {
		t.Errorf("want status %d and %q, got %d: %v", status, cause, fault.ExitStatus(err), err)
	}
}

func TestGCS(t *testing.T) {
	network := startProxy(t, func(public string) string { return servers.GCS(t, public) })
	t.Setenv("STORAGE_EMULATOR_HOST", network.address)
	t.Setenv("GCE_METADATA_HOST", servers.Address(t))
	const root = "gs://" + servers.Bucket + "/team/job"
	roundTripAndRace(t, root, root)
	badNetwork(t, network, root)
}

func TestAzure(t *testing.T) {
	network := startProxy(t, func(string) string { return servers.Azure(t) })
	servers.AzureThrough(t, network.address)
	const root = "azblob://" + servers.Bucket + "/team/job"
	roundTripAndRace(t, root, "abfss://"+servers.Bucket+"@account.dfs.core.windows.net/team/job")
	badNetwork(t, network, root)

	t.Run("a token stays out of errors", func(t *testing.T) {
		for name, value := range map[string]string{"AZURE_STORAGE_CONNECTION_STRING": "", "AZURE_STORAGE_ACCOUNT": "account", "AZURE_STORAGE_SAS_TOKEN": "sig=SECRET",
			"AZURE_STORAGE_DOMAIN": network.address, "AZURE_STORAGE_PROTOCOL": "http", "AZURE_STORAGE_IS_LOCAL_EMULATOR": "true"} {
			t.Setenv(name, value)
		}
		dir := publishtest.Folder(t, 5, 10)
		refused(t, dir, root, 2, "403")
		t.Setenv("AZURE_STORAGE_DOMAIN", servers.Address(t))
		refused(t, dir, root, 3, "connection refused")
	})
}

func TestRegistry(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	network := startProxy(t, func(string) string {
		lenient := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
		// This registry would store the start of a manifest that was cut off. A real one refuses it.
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			if err != nil {
				w.WriteHeader(http.StatusBadRequest)
				return
			}
			r.Body = io.NopCloser(bytes.NewReader(body))
			lenient.ServeHTTP(w, r)
		}))
		t.Cleanup(server.Close)
		return server.Listener.Addr().String()
	})
	root := "oci://" + network.address + "/team/job"
	roundTripAndRace(t, root, "")
	badNetwork(t, network, root)
}

func TestHDFSWithKerberosAndAStandby(t *testing.T) {
	servers.Hadoop(t, "kerberos")
	roundTripAndRace(t, "hdfs:///team/job", "hdfs://ha/team/job")
	killed(t, "hdfs://ha/team/job")
	t.Setenv("KRB5CCNAME", filepath.Join(t.TempDir(), "none"))
	refused(t, publishtest.Folder(t, 5, 10), "hdfs://ha/team/job", 2, "no usable ticket")
}
