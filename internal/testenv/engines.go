package testenv

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

//go:embed scripts/dockerd.sh
var dockerdScript string

// Docker gives this process and its children a working Docker: the machine's own if it answers,
// else a private daemon, which needs root and which test processes share.
func Docker(t testing.TB) {
	t.Helper()
	must(t, startDocker())
}

// daemonUser is locked, shared, until this process ends.
var daemonUser *flock.Flock

var startDocker = sync.OnceValue(func() error {
	if run("docker", "version") == nil {
		return nil
	}
	dir := filepath.Join(Dir(), "docker")
	unlock, err := lockFile(filepath.Join(dir, "start.lock"))
	if err != nil {
		return err
	}
	defer unlock()
	daemonUser = flock.New(filepath.Join(dir, "users.lock"))
	if err := daemonUser.RLock(); err != nil {
		return err
	}
	host := "unix://" + filepath.Join(dir, "docker.sock")
	answers := func() error { return run("docker", "--host", host, "version") }
	if answers() != nil {
		keeper := exec.Command("bash", "-c", dockerdScript, "dockerd.sh", dir) //nolint:noctx // it outlives this process
		keeper.Env, keeper.SysProcAttr = startEnv, &syscall.SysProcAttr{Setsid: true}
		if err := keeper.Start(); err != nil {
			return err
		}
	}
	for deadline := time.Now().Add(2 * time.Minute); answers() != nil; time.Sleep(250 * time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("dockerd did not start: see %s", filepath.Join(dir, "dockerd.log"))
		}
	}
	return os.Setenv("DOCKER_HOST", host)
})

// Podman gives this process and its children a Podman with storage of its own.
func Podman(t testing.TB) {
	t.Helper()
	dir := Part(t, "podman", func(dir string) error {
		// These work on machines with no systemd and with limits that root cannot raise.
		const engine = `[containers]
default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
`
		storage := fmt.Sprintf("[storage]\ndriver = \"overlay\"\ngraphroot = %q\nrunroot = \"/run/sparkpack-tests\"\n", filepath.Join(dir, "storage"))
		Write(t, dir, map[string]string{"containers.conf": engine, "storage.conf": storage})
		return nil
	})
	must(t, os.Setenv("CONTAINERS_CONF", filepath.Join(dir, "containers.conf")))
	must(t, os.Setenv("CONTAINERS_STORAGE_CONF", filepath.Join(dir, "storage.conf")))
	Exec(t, "", "podman", "info")
}
