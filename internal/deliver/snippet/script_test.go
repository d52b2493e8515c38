package snippet

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sparkpack/sparkpack/internal/bundle/formats"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
)

// machine is an output folder and a Spark whose launchers only print what they get. These tests pin down
// the wiring for every way to give a setting; test/cluster runs that wiring on real Spark.
type machine struct {
	t         *testing.T
	root, out string
	env       []string
}

const launcher = `#!/bin/sh
printf '%s\0' "$@" --env "$PYSPARK_DRIVER_PYTHON"
`

// python passes for the minor version that submit.sh asks about, if that is the one given.
func python(minor string) string { return "#!/bin/sh\n[ \"$3\" = " + minor + " ]\n" }

func newMachine(t *testing.T, m *manifest.Manifest, folder string) *machine {
	root := t.TempDir()
	h := &machine{t: t, root: root, out: filepath.Join(root, folder), env: []string{
		"PATH=" + root + "/bin:/usr/bin:/bin", "SPARK_HOME=" + root + "/spark", "HOME=" + root + "/home", "TMPDIR=" + root, "BASH_COMPAT=3.2",
		"PYSPARK_PYTHON=/stray/python", "PYSPARK_DRIVER_PYTHON=/stray/jupyter",
	}}
	h.write("spark/bin/spark-submit", launcher)
	h.write("spark/bin/pyspark", launcher)
	h.write("environment/bin/python", python("3.11"))
	must(t, Write(h.out, m))
	for _, file := range m.Files {
		path := filepath.Join(h.out, file.Name)
		must(t, os.WriteFile(path, []byte(python("3.11")), 0o644)) // a download has no exec bits
		if strings.HasSuffix(path, ".tar.gz") {
			must(t, os.WriteFile(path, []byte(output(t, "", "tar", "-czf", "-", "-C", root+"/environment", "bin")), 0o644))
		}
	}
	return h
}

func (h *machine) write(name, content string) string {
	path := filepath.Join(h.root, name)
	must(h.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(h.t, os.WriteFile(path, []byte(content), 0o755))
	return path
}

type submission struct {
	status         int
	stdout, stderr string
	arguments      []string
	values         map[string]string // the last value of each flag and setting, as Spark takes it
}

func (h *machine) submit(args ...string) submission {
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(h.t.Context(), "bash", append([]string{filepath.Join(h.out, manifest.SubmitName)}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = h.root, h.env, &stdout, &stderr
	_ = cmd.Run() // the status tells
	s := submission{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String(), strings.Split(stdout.String(), "\x00"), map[string]string{}}
	for i, argument := range s.arguments[:len(s.arguments)-1] {
		if key, value, _ := strings.Cut(s.arguments[i+1], "="); argument == "--conf" {
			s.values[key] = value
		} else if strings.HasPrefix(argument, "--") {
			s.values[argument] = s.arguments[i+1]
		}
	}
	return s
}

// expect compares values, in which OUT, ROOT and UNPACKED stand for this machine's folders.
func (h *machine) expect(s submission, want map[string]string) {
	h.t.Helper()
	unpacked, _ := filepath.Glob(h.root + "/home/.cache/sparkpack-environments/*")
	folders := strings.NewReplacer("OUT", "file://"+h.out, "ROOT", h.root, "UNPACKED", cmp.Or(unpacked...))
	for key, value := range want {
		if value = folders.Replace(value); s.status != 0 || s.values[key] != value {
			h.t.Errorf("%s is %q, want %q (status %d)\n%s", key, s.values[key], value, s.status, s.stderr)
		}
	}
}

const (
	workerKey = "spark.pyspark.python"
	driverKey = "spark.pyspark.driver.python"
)

func TestEveryFormatIsWiredForEveryMode(t *testing.T) {
	const relative = "./environment/bin/python"
	const imagePython = formats.ImagePrefix + "/bin/python"
	const kubernetes = "--master k8s://host --deploy-mode cluster -c spark.kubernetes.file.upload.path=s3a://b"
	for i, c := range []struct {
		format    formats.Format
		url, mode string
		want      map[string]string
	}{
		{"uv", "", "--master local[2]", map[string]string{"--archives": "", workerKey: "UNPACKED/bin/python", driverKey: "UNPACKED/bin/python",
			"--py-files": "OUT/code.zip", "--jars": "OUT/lib.jar"}},
		{"uv", "", "--shell --master local-cluster[1,1,1024]", map[string]string{"--archives": "OUT/env.tar.gz#environment", workerKey: relative,
			driverKey: "UNPACKED/bin/python", "--env": "UNPACKED/bin/python"}},
		{"uv", "hdfs://ha", "--master yarn --deploy-mode cluster", map[string]string{"--archives": "hdfs://ha/env.tar.gz#environment",
			workerKey: relative, driverKey: relative, "--env": "", "--py-files": "hdfs://ha/code.zip"}},
		{"uv", "hdfs://ha", "--master local", map[string]string{"--py-files": "OUT/code.zip"}},
		{"uv", "", kubernetes, map[string]string{"spark.kubernetes.container.image": "apache/spark:4.1.2", driverKey: relative}},
		{"uv", "", "--master k8s://host -c spark.kubernetes.container.image=mine", map[string]string{"spark.kubernetes.container.image": ""}},
		{"pex", "", "--master local[*]", map[string]string{"--files": "", workerKey: "UNPACKED/environment.pex"}},
		{"pex", "", "--master spark://host:7077", map[string]string{"--files": "OUT/env.pex", workerKey: "./env.pex",
			driverKey: "UNPACKED/environment.pex", "spark.executorEnv.PEX_ROOT": "./pex-root"}},
		{"pex", "", "--master yarn --deploy-mode cluster", map[string]string{driverKey: "./env.pex", "spark.yarn.appMasterEnv.PEX_ROOT": "./pex-root"}},
		{"pex", "", kubernetes, map[string]string{workerKey: "./env.pex", driverKey: "./sparkpack-launcher/python"}},
		{"py-files", "", "--master yarn", map[string]string{workerKey: "/image/python", driverKey: "ROOT/bin/python3.11", "--py-files": "OUT/code.zip"}},
		{"py-files", "", "--master yarn --deploy-mode cluster --conf spark.pyspark.python=mine", map[string]string{workerKey: "mine", driverKey: "mine"}},
		{"image", "s3a://b", kubernetes, map[string]string{workerKey: imagePython, driverKey: imagePython, "--archives": "",
			"spark.kubernetes.container.image": build("image", "s3a://b").Files[0].URL}},
	} {
		t.Run(fmt.Sprint(c.format, "-", i), func(t *testing.T) {
			m := build(c.format, c.url)
			m.Interpreter, m.Spark = "/image/python", "3.5.5" // whose workers are started by no script
			h := newMachine(t, m, "out")
			h.write("bin/python3.11", python("3.11"))
			h.expect(h.submit(append(strings.Fields(c.mode), "job.py")...), c.want)
		})
	}
}

func TestModeIsFoundWhereverSparkWouldFindIt(t *testing.T) {
	const cluster = "# spark.master local \\\n  spark.master   ya\\\r\n   rn  \r\nspark.submit.deployMode : cluster"
	for name, c := range map[string]struct{ args, defaults, sparkEnv, env string }{
		"joined flags":     {args: "--master=yarn --deploy-mode=cluster", defaults: "spark.master local"},
		"conf":             {args: "--verbose -c spark.master=yarn --conf=spark.submit.deployMode=cluster", defaults: "spark.master=local"},
		"flag before conf": {args: "--master yarn --conf spark.master=local --deploy-mode cluster"},
		"properties":       {args: "--properties-file cluster.conf", defaults: "spark.master local"},
		"defaults":         {defaults: cluster, env: "MASTER=local"},
		"defaults too":     {args: "--properties-file empty.conf --load-spark-defaults", defaults: cluster},
		"conf folder":      {defaults: "spark.master local", env: "SPARK_CONF_DIR=site"},
		"variables":        {env: "MASTER=yarn DEPLOY_MODE=cluster"},
		"spark-env.sh":     {sparkEnv: "echo noise\nexport MASTER=yarn\nDEPLOY_MODE=cluster"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newMachine(t, build(formats.UV, ""), "out")
			for file, text := range map[string]string{"cluster.conf": cluster, "empty.conf": "", "site/spark-defaults.conf": cluster,
				"spark/conf/spark-defaults.conf": c.defaults, "spark/conf/spark-env.sh": c.sparkEnv} {
				h.write(file, text)
			}
			h.env = append(h.env, strings.Fields(c.env)...)
			h.expect(h.submit(append(strings.Fields(c.args), "job.py")...),
				map[string]string{driverKey: "./environment/bin/python", "--archives": "OUT/env.tar.gz#environment"})
		})
	}
}

func TestOwnListsAndArgumentsAreKept(t *testing.T) {
	h := newMachine(t, build(formats.UV, ""), "out")
	h.write("spark/conf/spark-defaults.conf", `spark.jars hdfs\://ha/site.jar`+"\nspark.archives replaced.zip\n")
	application := []string{"my job.py", "--master", "local", "", "--py-files=x"}
	s := h.submit(slices.Concat([]string{"--master", "yarn", "--archives=data.zip#data", "--conf", "spark.submit.pyFiles=a.py,b.py", "--name", "-x y"}, application)...)
	h.expect(s, map[string]string{"--archives": "data.zip#data,OUT/env.tar.gz#environment", "--py-files": "a.py,b.py,OUT/code.zip",
		"--jars": "hdfs://ha/site.jar,OUT/lib.jar", "--name": "-x y"})
	if !strings.Contains(s.stdout, "\x00"+strings.Join(application, "\x00")+"\x00--env") {
		t.Errorf("%q", s.arguments)
	}
}

func TestSparkIsFoundOnPath(t *testing.T) {
	h := newMachine(t, build(formats.UV, ""), "out")
	h.env = append(h.env, "SPARK_HOME=")
	h.write("spark/conf/spark-defaults.conf", "spark.master yarn")
	h.write("bin/spark-submit", launcher)
	h.write("bin/find_spark_home.py", "#!/bin/sh\necho "+h.root+"/spark") // as pip installs it
	h.expect(h.submit("job.py"), map[string]string{"--archives": "OUT/env.tar.gz#environment"})

	must(t, os.RemoveAll(h.root+"/bin"))
	h.write("spark/jars/spark-core.jar", "")
	must(t, os.Mkdir(h.root+"/bin", 0o755))
	must(t, os.Symlink("../spark/bin/spark-submit", h.root+"/bin/spark-submit"))
	h.expect(h.submit("job.py"), map[string]string{"--archives": "OUT/env.tar.gz#environment"})
}

func TestRefusalsNameTheCauseAndTheFix(t *testing.T) {
	for name, c := range map[string]struct {
		format           formats.Format
		args, file, text string
		cause, fix       string
	}{
		"a Mac":         {"uv", "--master yarn", "bin/uname", "#!/bin/sh\necho Darwin arm64", "this is Darwin arm64", "--deploy-mode cluster"},
		"a cut archive": {"uv", "--master local", "out/env.tar.gz", "\x1f\x8b\x08", "cannot unpack", "whole .tar.gz"},
		"another minor": {"pex", "--master local", "out/env.pex", python("3.9"), "does not start as Python 3.11", "SPARKPACK_DRIVER_PYTHON"},
		"outside image": {"image", "--master local", "x", "", "only in the built image", "--deploy-mode cluster"},
		"no registry":   {"image", "--master k8s://host --deploy-mode cluster", "x", "", "in no registry", "oci://"},
		"no file to copy": {"uv", "--master k8s://host --deploy-mode cluster", "bin/kubectl", "",
			"job.py is not a file", "file.upload.path"},
		"Spark 3.3":       {"pex", "--master k8s://host --deploy-mode cluster", "x", "", "does not get the PEX", "format uv"},
		"the same alias":  {"uv", "--master yarn --archives old.tar.gz#environment", "x", "", "named #environment", "rename"},
		"a remote server": {"uv", "--remote sc://host", "x", "", "Spark Connect", "connect.py"},
	} {
		t.Run(name, func(t *testing.T) {
			m := build(c.format, "")
			m.Platform = map[bool]string{true: "linux/amd64"}[name == "a Mac"]
			m.Spark = "3.3.4"
			h := newMachine(t, m, "out")
			h.write(c.file, c.text)
			s := h.submit(append(strings.Fields(c.args), "job.py")...)
			left, _ := filepath.Glob(h.root + "/home/.cache/*/partial*")
			if s.status != 1 || s.stdout != "" || !strings.Contains(s.stderr, c.cause) || !strings.Contains(s.stderr, c.fix) || len(left) > 0 {
				t.Errorf("%+v, leaving %v", s, left)
			}
		})
	}
}

func TestAMacCanBringItsOwnDriver(t *testing.T) {
	m := build(formats.UV, "")
	m.Platform = "linux/amd64"
	h := newMachine(t, m, "out")
	h.write("bin/uname", "#!/bin/sh\necho Darwin arm64")
	h.env = append(h.env, "SPARKPACK_DRIVER_PYTHON="+h.write("own/python", python("3.11")))
	h.expect(h.submit("--master", "yarn", "job.py"), map[string]string{driverKey: "ROOT/own/python", "--archives": "OUT/env.tar.gz#environment"})
}

func TestOnSpark4TheWorkersPythonAlsoStartsOnTheDriver(t *testing.T) {
	h := newMachine(t, build(formats.UV, ""), "out")
	h.env = append(h.env, "SPARKPACK_DRIVER_PYTHON="+h.write("my $own/python", "#!/bin/sh\necho driver $1"))
	h.write("executor/environment/bin/python", "#!/bin/sh\necho executor $1")
	h.write("spark/bin/spark-submit", `#!/bin/sh
"$PYSPARK_PYTHON" -m
for word; do case $word in mine.txt,file:*) cp "${word#*://}" executor/ ;; esac; done
cd executor && "$PYSPARK_PYTHON" -m`)
	if s := h.submit("--master", "yarn", "--files", "mine.txt", "job.py"); s.stdout != "driver -m\nexecutor -m\n" {
		t.Errorf("%+v", s)
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		here, _ := filepath.Glob(h.root + "/.sparkpack-*")
		shipped, _ := filepath.Glob(h.root + "/sparkpack-*/launcher*")
		if len(here)+len(shipped) == 0 {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("left behind: %v %v", here, shipped)
		}
	}
}

func TestSubmitsAtOnceShareOneUnpackedCopy(t *testing.T) {
	m := build(formats.UV, "")
	h := newMachine(t, m, "out")
	h.env = append(h.env, "HOME=/dev/null")
	folder := fmt.Sprintf("%s/sparkpack-%d", h.root, os.Geteuid())
	want := folder + "/" + m.Files[0].SHA256[:12] + "/bin/python\n"
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			if s := h.submit("--print-python"); s.stdout != want {
				t.Errorf("%+v", s)
			}
		})
	}
	group.Wait()
	must(t, os.Remove(filepath.Join(h.out, m.Files[0].Name)))
	left, _ := filepath.Glob(folder + "/*/*")
	if s := h.submit("--print-python"); s.stdout != want || len(left) != 1 {
		t.Errorf("%+v, leaving %v", s, left)
	}
}

func TestAPlantedTemporaryFolderIsNotUsed(t *testing.T) {
	h := newMachine(t, build(formats.UV, ""), "out")
	h.env = append(h.env, "HOME=")
	must(t, os.Symlink(t.TempDir(), fmt.Sprintf("%s/sparkpack-%d", h.root, os.Geteuid())))
	if s := h.submit("--print-python"); s.status != 1 || !strings.Contains(s.stderr, "not a folder of your own") {
		t.Errorf("%+v", s)
	}
}

func TestAZstdArchiveIsRefusedWhereTheSiteTurnsTheDaemonOff(t *testing.T) {
	for compression, status := range map[string]int{"zstd": 1, "": 0} {
		m := build("uv", "")
		m.Files[0].Compression = compression
		h := newMachine(t, m, "out")
		h.write("site.conf", "spark.python.use.daemon false\n")
		s := h.submit("--master", "yarn", "--properties-file", h.root+"/site.conf", "job.py")
		if s.status != status || strings.Contains(s.stderr, "build with gzip") != (status == 1) {
			t.Errorf("%q: %+v", compression, s)
		}
	}
}
