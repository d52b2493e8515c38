//go:build slow

package checks

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sparkpack/sparkpack/internal/deliver/report"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/runtime/sandbox"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

// node is a container on this machine's loopback, at an address of its own.
type node struct {
	t *testing.T
	sandbox.Container
	address string
}

func startNode(t *testing.T, image, address string, mounts ...sandbox.Mount) node {
	container, err := testenv.Executor(t, image, "builtin").Sandbox.Start(t.Context(), sandbox.Spec{Network: true, AsExecutor: true, Mounts: mounts})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = container.Close() })
	return node{t, container, address}
}

func (n node) command(args ...string) sandbox.Command {
	return sandbox.Command{Args: args, Env: []string{
		"SPARK_LOCAL_IP=" + n.address, "SPARK_LOCAL_HOSTNAME=" + n.address, "SPARK_SCALA_VERSION=2.13", "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1",
	}}
}

// daemon starts one of Spark's servers, and waits until it says that it is ready.
func (n node) daemon(ready, class string, args ...string) {
	log, err := os.Create(filepath.Join(n.t.TempDir(), "log"))
	if err != nil {
		n.t.Fatal(err)
	}
	command := n.command(append([]string{"/opt/spark/bin/spark-class", "org.apache.spark.deploy." + class, "--host", n.address, "--webui-port", "0"}, args...)...)
	command.Stdout, command.Stderr = log, log
	go func() {
		defer log.Close()
		_ = n.Run(n.t.Context(), command)
	}()
	for deadline := time.Now().Add(5 * time.Minute); !strings.Contains(testenv.ReadFile(n.t, log.Name()), ready); time.Sleep(time.Second) {
		if time.Now().After(deadline) {
			n.t.Fatalf("%s did not start:\n%s", class, testenv.ReadFile(n.t, log.Name()))
		}
	}
}

func TestEachHostOfAClusterIsReported(t *testing.T) {
	p := newProject(t, nil)
	p.wheel("tiny", map[string]string{"tiny.py": ""})
	mounts := []sandbox.Mount{{Name: "bin", Source: filepath.Dir(testenv.Binary(t, "./cmd/sparkpack"))}}
	for _, format := range []string{"uv", "venv"} {
		mounts = append(mounts, sandbox.Mount{Name: format, Source: testenv.Build(t, p.dir, "spark4", "--format", format, "--out", "out-"+format).MustBeGreen().OutDir()})
	}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	port := fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
	_ = listener.Close()
	master, withPython := "spark://127.0.0.1:"+port, testenv.Image(t, "spark4")
	withoutPython := variant(t, "no-python", map[string]string{"usr/bin/.wh.python3": "", "usr/bin/.wh.python3.11": ""})
	edge := startNode(t, withPython, "127.0.0.1", mounts...)
	properties := "spark.master.rest.enabled false\n"
	if err := edge.Run(t.Context(), edge.command("bash", "-c", `printf %s "$0" >/tmp/master.conf`, properties)); err != nil {
		t.Fatal(err)
	}
	edge.daemon("ALIVE", "master.Master", "--port", port, "--properties-file", "/tmp/master.conf")
	for address, image := range map[string]string{"127.0.0.2": withPython, "127.0.0.3": withoutPython} {
		startNode(t, image, address).daemon("Successfully registered", "worker.Worker", "--cores", "1", "--memory", "1g", "--work-dir", "/tmp/work", master)
	}

	// verifyOnCluster gives the status of the Spark check for each host.
	verifyOnCluster := func(format string) (map[string]manifest.Status, report.Outcome) {
		var stdout strings.Builder
		command := edge.command("/sparkpack/bin/sparkpack", "verify", "/sparkpack/"+format, "--master", master, "--cache-dir", "/tmp/cache", "--json")
		command.Stdout = &stdout
		runErr := edge.Run(t.Context(), command)
		var outcome report.Outcome
		if err := json.Unmarshal([]byte(stdout.String()), &outcome); err != nil || outcome.Manifest == nil || outcome.Green() != (runErr == nil) {
			t.Fatalf("%v, %v\n%s", runErr, err, &stdout)
		}
		hosts := map[string]manifest.Status{}
		for _, check := range outcome.Manifest.Checks {
			if check.Name == manifest.SparkCheck {
				hosts[strings.Fields(check.Detail)[1]] = check.Status
			}
		}
		return hosts, outcome
	}
	hosts, outcome := verifyOnCluster("uv")
	if !outcome.Green() || !maps.Equal(hosts, map[string]manifest.Status{"127.0.0.2": manifest.Passed, "127.0.0.3": manifest.Passed}) {
		t.Errorf("an environment with its own Python must pass on both: %v", outcome.Manifest.Checks)
	}
	hosts, outcome = verifyOnCluster("venv")
	if !maps.Equal(hosts, map[string]manifest.Status{"127.0.0.2": manifest.Passed, "127.0.0.3": manifest.Failed}) ||
		len(outcome.Errors) != 1 || !strings.Contains(outcome.Errors[0].Cause, "./environment/bin/python does not start") {
		t.Errorf("a venv must fail only on the host with no Python: %v", outcome.Manifest.Checks)
	}
}
