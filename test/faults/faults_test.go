//go:build slow

package faults_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

// tiny is a project with one small package from its own index, and the arguments that build it.
func tiny(t *testing.T) (index *testenv.Index, dir string, args []string) {
	t.Helper()
	index = testenv.NewIndex(t, false)
	index.Add(t, "tiny", "1.0")
	dir = testenv.Files(t, map[string]string{"requirements.txt": "--index-url " + index.Simple() + "\ntiny\n"})
	return index, dir, []string{"--image", testenv.Image(t, "spark4"), "--runtime", "builtin", "--format", "venv"}
}

func mustBeWhole(t *testing.T, out string) {
	t.Helper()
	m, err := manifest.Read(out)
	must(t, err)
	must(t, m.CheckFiles(out))
	if testenv.Exec(t, out, "sha256sum", "--check", "--quiet", manifest.SumsName); !m.Verified() {
		t.Fatal("the output is not verified")
	}
}

func TestAFaultyIndexEndsInTheRightResultOrAClearError(t *testing.T) {
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	cut := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "900")
		_, _ = w.Write([]byte("PK\x03\x04"))
	}
	slow := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	for words, fault := range map[string]http.HandlerFunc{"HTTP 429": status(429), "HTTP 503": status(503), "cut short": cut, "in time": slow} {
		t.Run(words, func(t *testing.T) {
			t.Parallel()
			index, dir, args := tiny(t)
			var faults atomic.Int32
			index.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
				strikes := r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, ".whl") && faults.Add(-1) >= 0
				if strikes {
					fault(w, r)
				}
				return strikes
			})
			lock := func() testenv.Run {
				return testenv.Command(t, dir, []string{"UV_HTTP_TIMEOUT=3", "UV_HTTP_RETRIES=1"}, append([]string{"lock"}, args...)...)
			}
			faults.Store(1000)
			lock().MustBeRed(3, words)
			faults.Store(0)
			lock().MustBeGreen().MustShip(map[string]string{"tiny": "1.0"})
		})
	}
	t.Run("wrong bytes", func(t *testing.T) {
		index, dir, args := tiny(t)
		other := testenv.Wheel(t, t.TempDir(), "tiny", "1.0", map[string]string{"tiny.py": "wrong"})
		index.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			if strings.HasSuffix(r.URL.Path, ".whl") {
				http.ServeFile(w, r, other)
			}
			return strings.HasSuffix(r.URL.Path, ".whl")
		})
		testenv.Command(t, dir, nil, append([]string{"lock"}, args...)...).MustBeRed(1, "tiny", "hash")
		index.Intercept(nil)
		testenv.Command(t, dir, nil, append([]string{"lock"}, args...)...).MustBeGreen()
	})
}

func TestWithOnlyAPythonIndexTheDefaultFormatNamesVenv(t *testing.T) {
	index, dir, args := tiny(t)
	index.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if strings.HasPrefix(r.URL.Path, "/conda") {
			w.WriteHeader(http.StatusForbidden)
		}
		return strings.HasPrefix(r.URL.Path, "/conda")
	})
	blocked := []string{"CONDA_CHANNEL_ALIAS=" + index.URL + "/conda"}
	testenv.Command(t, dir, blocked, append([]string{"lock"}, args[:4]...)...).MustBeRed(3, "format: venv")
	testenv.Command(t, dir, blocked, append([]string{"lock"}, args...)...).MustBeGreen()
}

// uncached are options that change no byte, and yet give the environment and the verdict new keys.
func uncached(round int) []string {
	return []string{"--exclude", fmt.Sprint("nothing-", round), "--timeout", fmt.Sprintf("%ds", 400+round)}
}

func TestADamagedDownloadCacheNeverReachesTheArchive(t *testing.T) {
	index, dir, args := tiny(t)
	marker := fmt.Sprintf("MARK = %d\n", rand.Int64())
	testenv.Wheel(t, index.Dir, "tiny", "1.0", map[string]string{"tiny/__init__.py": "", "tiny/seldom_imported.py": marker})
	first := testenv.Command(t, dir, nil, append([]string{"build"}, args...)...).MustBeGreen()
	damaged := 0
	for path := range strings.Lines(testenv.Exec(t, testenv.Cache(t), "find", filepath.Join(testenv.Cache(t), "stores"), "-name", "seldom_imported.py", "-ignore_readdir_race")) {
		if path = strings.TrimSpace(path); testenv.ReadFile(t, path) == marker {
			must(t, os.WriteFile(path, bytes.Repeat([]byte("#"), len(marker)), 0o644))
			damaged++
		}
	}
	again := testenv.Command(t, dir, nil, slices.Concat([]string{"build"}, args, uncached(1))...).MustBeGreen()
	if damaged == 0 || !strings.Contains(again.Stderr, "✓ install") || again.Manifest.Files[0] != first.Manifest.Files[0] {
		t.Errorf("%d files were damaged, and the archive went from %v to %v", damaged, first.Manifest.Files[0], again.Manifest.Files[0])
	}
}

func TestAFullDiskLeavesTheLastBuildWhole(t *testing.T) {
	index, dir, args := tiny(t)
	disk := t.TempDir()
	must(t, syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=1m"))
	t.Cleanup(func() { must(t, syscall.Unmount(disk, 0)) })
	args = append([]string{"build", "--out", filepath.Join(disk, "out")}, args...)
	testenv.Command(t, dir, nil, args...).MustBeGreen()
	noise := make([]byte, 2<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	testenv.Wheel(t, index.Dir, "tiny", "2.0", map[string]string{"tiny/__init__.py": "", "tiny/noise.bin": string(noise)})
	testenv.Command(t, dir, nil, args...).MustBeRed(3, "no space left")
	mustBeWhole(t, filepath.Join(disk, "out"))
	must(t, syscall.Mount("tmpfs", disk, "tmpfs", syscall.MS_REMOUNT, "size=16m"))
	testenv.Command(t, dir, nil, args...).MustBeGreen().MustShip(map[string]string{"tiny": "2.0"})
}

func TestEightBuildsShareOneCache(t *testing.T) {
	_, dir, args := tiny(t)
	runs := make([]testenv.Run, 8)
	var all sync.WaitGroup
	for i := range runs {
		all.Go(func() {
			runs[i] = testenv.Command(t, dir, nil, append([]string{"build", "--out", fmt.Sprint("out-", i%4)}, args...)...)
		})
	}
	all.Wait()
	for _, run := range runs {
		if mustBeWhole(t, run.MustBeGreen().OutDir()); run.Manifest.Files[0] != runs[0].Manifest.Files[0] {
			t.Errorf("%v differs from %v", run.Manifest.Files[0], runs[0].Manifest.Files[0])
		}
	}
}

// Each moment is a share of the time that a whole build took, weighted towards its two ends: the
// middle is the Spark job, which writes nothing that lasts.
func TestSignalsAtRandomMomentsLeaveNoBadOutputAndNothingRunning(t *testing.T) {
	_, dir, args := tiny(t)
	args = append([]string{"build"}, args...)
	start := time.Now()
	out := testenv.Command(t, dir, nil, slices.Concat(args, uncached(-1))...).MustBeGreen().OutDir()
	whole := time.Since(start)
	random, watched := rand.New(rand.NewPCG(1, 2)), 0
	for round := range 56 {
		signal, share := syscall.SIGKILL, random.Float64()*0.2
		if round%5 == 0 {
			share = 0.2 + random.Float64()*0.85
		}
		if round >= 50 {
			signal, share = []syscall.Signal{syscall.SIGINT, syscall.SIGTERM}[round%2], random.Float64()*0.6
		}
		cmd := testenv.SparkpackCommand(t, dir, nil, slices.Concat(args, uncached(round))...)
		must(t, cmd.Start())
		time.Sleep(time.Duration(share * float64(whole)))
		family := descendants(cmd.Process.Pid)
		watched += len(family)
		_ = cmd.Process.Signal(signal)
		sent := time.Now()
		_ = cmd.Wait()
		for _, pid := range family {
			for alive(pid) && time.Since(sent) < 5*time.Second {
				time.Sleep(10 * time.Millisecond)
			}
		}
		if took := time.Since(sent); took >= 5*time.Second {
			t.Errorf("round %d: something still ran %v after %v", round, took, signal)
		}
		mustBeWhole(t, out)
	}
	if watched == 0 {
		t.Error("no child process was ever seen")
	}
	mustBeWhole(t, testenv.Command(t, dir, nil, args...).MustBeGreen().OutDir())
	if left := testenv.Exec(t, dir, "ls", "-A"); left != "requirements.txt\nsparkpack-out\n" || strings.Contains(testenv.ReadFile(t, "/proc/mounts"), testenv.Cache(t)) {
		t.Errorf("a mount is left, or these files:\n%s", left)
	}
}

func descendants(pid int) (pids []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for word := range strings.FieldsSeq(string(text)) {
			var child int
			_, _ = fmt.Sscan(word, &child)
			pids = append(append(pids, child), descendants(child)...)
		}
	}
	return pids
}

func alive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !bytes.Contains(stat, []byte(") Z "))
}
