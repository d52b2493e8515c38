package smoke

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/sparkpack/sparkpack/internal/record/progress"
	"github.com/sparkpack/sparkpack/internal/runtime/executor"
	"github.com/sparkpack/sparkpack/internal/runtime/sandbox"
	"github.com/sparkpack/sparkpack/internal/store/cache"
)

const (
	// StartupKind is the kind of cache entry that holds pyspark's bytecode and the JVM's class cache.
	StartupKind  = "spark-startup"
	startupMount = "startup"
	modulesDir   = "modules"
	classesName  = "spark.jsa"
	// firstRecordingJava is the first Java that can write the classes that it loaded as it exits.
	firstRecordingJava = 13
	recordingTimeout   = 3 * time.Minute
)

// Recording says when to record Spark's start-up, which costs about what it saves in five tests.
type Recording int

// The occasions.
const (
	RecordIfCacheLasts Recording = iota // once an earlier test is found to have used this cache
	RecordNow
	RecordNever
)

// CachedStartup gives a folder that lets Spark start sooner in the image, or "". It is recorded in a container that
// has none of the job's files, and tests can only read it. Each part is ignored unless it matches its source.
func CachedStartup(ctx context.Context, c *cache.Cache, e *executor.Executor, when Recording, stage progress.Stage) string {
	key, err := cache.InputKey([]any{e.Digest, e.Facts, e.Sandbox.Runtime(), recordScript()})
	if err != nil || e.Python == "" || e.Platform != "linux/"+runtime.GOARCH { // an emulator would take minutes
		return ""
	}
	if dir, ok := c.Lookup(StartupKind, "recorded-"+key); ok {
		return dir
	}
	if _, lasts := c.Lookup(StartupKind, "used-"+key); when == RecordNever || when == RecordIfCacheLasts && !lasts {
		_, _ = c.Folder(ctx, StartupKind, "used-"+key, func(string) error { return nil })
		return ""
	}
	stage.Status("recording Spark's start-up, for later tests")
	// A test goes on without what cannot be had.
	dir, _ := c.Folder(ctx, StartupKind, "recorded-"+key, func(dir string) error {
		scratch, err := c.Scratch(ctx)
		if err != nil {
			return err
		}
		return record(ctx, Request{Executor: e, Scratch: scratch, Stage: stage}, dir)
	})
	return dir
}

const recordName = "sparkpack_record.py"

func recordScript() []byte {
	script, _ := probeFiles.ReadFile("probe/" + recordName)
	return script
}

// record fails only if it is cut short. A Spark that cannot be recorded leaves an entry that saves nothing, and is not tried again.
func record(ctx context.Context, req Request, dir string) (err error) {
	t, err := newTrial(req)
	if err != nil {
		return err
	}
	if err := os.Mkdir(filepath.Join(dir, confDir), 0o755); err != nil {
		return err
	}
	t.startup = t.mount(startupMount, dir, true)
	if err := t.start(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, ctx.Err(), t.close()) }()
	var jvm []string
	if java, _ := strconv.Atoi(t.Executor.JavaVersion); java >= firstRecordingJava {
		jvm = []string{"-Xlog:cds*=off", quote("-XX:ArchiveClassesAtExit=" + t.startup + "/" + classesName)}
	}
	start := []string{"bash", t.probe + "/start.sh", "", t.Executor.SparkHome + "/bin/spark-submit", "--master", "local[2]"}
	conf := confArgs(localConf, probeConf, []string{"spark.pyspark.python=" + t.Executor.Python})
	limited, cancel := context.WithTimeout(ctx, recordingTimeout)
	defer cancel()
	if t.container.Run(limited, sandbox.Command{
		Args:   slices.Concat(start, conf, []string{t.probe + "/" + recordName}),
		Env:    append(t.variables(jvm...), "SPARKPACK_COMPILED="+t.startup+"/"+modulesDir),
		Stdout: t.Stage, Stderr: t.Stage,
	}) != nil {
		return os.RemoveAll(filepath.Join(dir, classesName)) // it may be half-written
	}
	return nil
}

// classOptions have the JVM use the recorded classes, if there are any.
func (t *trial) classOptions() []string {
	if _, err := os.Stat(filepath.Join(t.Startup, classesName)); t.Startup == "" || err != nil {
		return nil
	}
	return []string{"-Xlog:cds*=off", quote("-XX:SharedArchiveFile=" + t.startup + "/" + classesName)}
}
