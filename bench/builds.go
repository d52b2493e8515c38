package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/store/cache"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

const (
	buildTarget  = 2
	repeatTarget = 0.05 // of a build after a change to the job
)

// wholeBuild is what the cache must lack for a command to install, pack and test again.
var wholeBuild = []string{"environments", "verdicts"}

func peerScript(name string) string { return filepath.Join(testenv.Root(), "bench/peer", name) }

// peerBuild times the script that does a build's work with the peers, from the file of dependencies.
func (s *subject) peerBuild(k kind, file string) ([]peer, error) {
	script := command(slices.Concat([]string{"bash", peerScript("build.sh"), k.name, file, s.path("by-peers")}, s.imports)...).with(
		"PACK="+k.packer, "UV="+s.pipTools+"/bin/uv", "PYTHON="+s.condaTools+"/bin/python", "SPARK_HOME="+s.sparkHome, "SPARK_LOCAL_IP=127.0.0.1")
	defer func() { _ = cache.RemoveAll(s.path("by-peers")) }()
	c, err := s.timed(script, "by-peers")
	return []peer{{k.installer + ", " + peerName(k.packer, k.best()) + ", spark-submit", c.seconds}}, err
}

// unlocked writes a dependency file that has no lock beside it.
func (s *subject) unlocked(k kind) (file, lock string) {
	dir := testenv.Files(s.parts, map[string]string{filepath.Base(k.file): k.list})
	return filepath.Join(dir, filepath.Base(k.file)), filepath.Join(dir, manifest.LockName)
}

func (s *subject) measureBuild() error {
	k, job := s.kinds[0], filepath.Join(s.parts.TempDir(), "job.py")
	unchanged := s.build(k.file, k.name, "built", "--app", job)
	changed := unchanged
	changed.before = func() error {
		return os.WriteFile(job, fmt.Appendf(nil, "%s\n\nREVISION = %d\n", s.importLine(), time.Now().UnixNano()), 0o644)
	}
	for range 2 { // the second build in an image records Spark's start-up
		if _, err := s.run(changed); err != nil {
			return err
		}
	}
	s.made["built"] = true
	theirs, err := s.peerBuild(k, k.pins)
	if err != nil {
		return err
	}
	var costs []cost
	for _, c := range []struct {
		measure string
		without []string
		target  float64
	}{
		{"`build` after a change to the job alone, " + k.name, nil, buildTarget},
		{"The same, without `spark-startup`", []string{"spark-startup"}, 0},
		{"`build` that packs the environment again, " + k.name, []string{"environments"}, buildTarget},
		{"The same, without `stores/bytecode`", []string{"environments", "stores/bytecode"}, 0},
	} {
		if c.target == 0 && !s.thorough() {
			continue
		}
		ours, err := s.timedWithout(c.without, changed, "built")
		if err != nil {
			return err
		}
		costs = append(costs, ours)
		s.add(row{Measure: c.measure, Unit: seconds, Ours: ours.seconds, Peers: theirs, Target: c.target})
	}
	repeat, err := s.timed(unchanged, "built")
	if err != nil {
		return err
	}
	limit := costs[0].seconds * repeatTarget
	s.add(row{Measure: "`build` with nothing changed", Unit: seconds, Ours: repeat.seconds, Peers: theirs, Limit: limit})
	peak := slices.MaxFunc(costs, func(a, b cost) int { return cmp.Compare(a.memory, b.memory) })
	s.add(row{Measure: "Peak memory of `build`", Unit: megabytes, Ours: float64(peak.memory), Limit: memoryTarget})
	if !s.everyRow() {
		return nil
	}
	file, lock := s.unlocked(k)
	solved, err := s.timedWithout(wholeBuild, s.build(file, k.name, "solved"), "solved", lock)
	if err != nil {
		return err
	}
	if theirs, err = s.peerBuild(k, file); err != nil {
		return err
	}
	s.add(row{Measure: "`build` without a lock, " + k.name, Unit: seconds, Ours: solved.seconds, Peers: theirs})
	return nil
}

func (s *subject) measureCommands() error {
	if s.ownModules == 0 {
		return nil
	}
	k, wheels := s.kinds[0], s.kinds[len(s.kinds)-1]
	if _, _, err := s.shipped(s.build(k.file, k.name, "built"), "built"); err != nil {
		return err
	}
	file, lock := s.unlocked(wheels)
	code := s.ownCode()
	var failures []error
	for _, c := range []struct {
		measure string
		program program
	}{
		{"`verify`", s.inImage("verify", s.path("built"))},
		{"`lock`, of wheels", s.inImage("lock", file, "--format", "venv")},
		{"`build`, format `pex`, without a lock", s.build(file, "pex", "result")},
		{"`build`, format `image`, without a lock", s.build(file, "image", "result")},
		{fmt.Sprintf("`build`, format `py-files`, %d modules", s.ownModules), s.build(code, "py-files", "result", "--py-files", code+"/own")},
	} {
		cost, err := s.timedWithout(wholeBuild, c.program, "result", lock)
		if failures = append(failures, err); err == nil {
			s.add(row{Measure: c.measure, Unit: seconds, Ours: cost.seconds})
		}
	}
	return errors.Join(failures...)
}

func (s *subject) ownCode() (project string) {
	files := map[string]string{"own/__init__.py": ""}
	for i := range s.ownModules {
		step := fmt.Sprintf("def step_%d(rows):\n    return [row + %[1]d for row in rows]\n\n\n", i)
		files[fmt.Sprintf("own/module_%d.py", i)] = strings.Repeat(step, 50)
	}
	return testenv.Files(s.parts, files)
}
