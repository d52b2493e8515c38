package smoke

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	spark "github.com/sparkpack/sparkpack/internal/cluster"
	"github.com/sparkpack/sparkpack/internal/source/sweep"
	"github.com/sparkpack/sparkpack/internal/store/cache"
)

const (
	// HeadStartKind is the kind of cache entry that one smoke test leaves for the next.
	HeadStartKind = "head-starts"
	classDataName = "spark.jsa"
	// firstRecordingJava is the first Java that can write the classes that it loaded as it exits.
	firstRecordingJava = 13
)

// Recording says when to record the JVM's classes, which costs about what it saves in five tests.
type Recording int

// The occasions.
const (
	RecordIfCacheLasts Recording = iota // once an earlier test is found to have used this cache
	RecordNow
	RecordNever
)

// headStart is Spark's own code, ready to run. It holds nothing of the job's, and only saves time: each
// part is ignored unless it matches its source, and a smoke test goes on without one that cannot be had.
type headStart struct {
	cache *cache.Cache
	// modules is pyspark's bytecode, and classes the JVM's archive of parsed classes.
	modules, classes keepsake
}

// keepsake is a folder that one run records for later ones. With neither use nor record, this run does without.
type keepsake struct {
	key string
	// use is the folder that an earlier run left. Without one, this run may fill record, which is recorded on this machine.
	use, record, recorded string
}

func openHeadStart(t *trial, exchange string) *headStart {
	if t.CacheDir == "" {
		return &headStart{}
	}
	kept, err := cache.Open(t.CacheDir)
	if err != nil {
		return &headStart{}
	}
	facts := t.Executor.Facts
	find := func(name string, dependsOn ...any) keepsake {
		// A run with a query loads twice the code of one without.
		sum := sha256.Sum256(fmt.Appendln(nil, t.Manifest.Image.Digest, facts.Platform, facts.SparkHome, facts.SparkVersion, t.usesArrow(), dependsOn))
		k := keepsake{key: fmt.Sprintf("%s-%x", name, sum[:12])}
		if dir, ok := kept.Lookup(HeadStartKind, k.key); ok {
			k.use = t.mount(name, dir, false)
		} else {
			k.record, k.recorded = t.exchange+"/"+name, filepath.Join(exchange, name)
		}
		return k
	}
	h := &headStart{cache: kept, modules: find("modules", spark.MinorOf(t.Manifest.Python))}
	if java, _ := strconv.Atoi(facts.JavaVersion); java >= firstRecordingJava {
		// The configuration's folder is on the class path.
		h.classes = find("classes", t.Executor.Sandbox.Runtime(), facts.JavaHome, facts.JavaVersion, t.probe, confDir)
	}
	if t.Recording == RecordNever || t.Recording == RecordIfCacheLasts && h.modules.use == "" {
		h.classes.record, h.classes.recorded = "", ""
	}
	return h
}

func (h *headStart) jvmOptions(mayRecord bool) []string {
	switch {
	case h.classes.use != "":
		return []string{"-Xlog:cds*=off", quote("-XX:SharedArchiveFile=" + h.classes.use + "/" + classDataName)}
	case h.classes.record != "" && mayRecord:
		return []string{"-Xlog:cds*=off", quote("-XX:ArchiveClassesAtExit=" + h.classes.record + "/" + classDataName)}
	}
	return nil
}

// keep copies what this run recorded into the cache. The job's code could write there, so links are not followed.
func (h *headStart) keep(ctx context.Context) {
	for _, k := range []keepsake{h.modules, h.classes} {
		if info, err := os.Lstat(k.recorded); err != nil || !info.IsDir() {
			continue
		}
		_, _ = h.cache.Folder(ctx, HeadStartKind, k.key, func(dir string) error {
			entries, err := os.ReadDir(k.recorded)
			for _, entry := range entries {
				if entry.Type().IsRegular() {
					err = errors.Join(err, sweep.CopyFile(filepath.Join(k.recorded, entry.Name()), filepath.Join(dir, entry.Name())))
				}
			}
			return err
		})
	}
}

func (h *headStart) close() {
	if h.cache != nil {
		_ = h.cache.Close()
	}
}
