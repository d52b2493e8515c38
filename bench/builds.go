package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sparkpack/sparkpack/internal/source/sweep"
	"github.com/sparkpack/sparkpack/internal/store/cache"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

const (
	buildTarget  = 2
	repeatTarget = 0.05 // of the first build
)

func peerScript(name string) string { return filepath.Join(testenv.Root(), "bench/peer", name) }

// peerBuild times the script that does a build's work with the peers, from the file of dependencies.
func (s *subject) peerBuild(k kind, file string) ([]peer, error) {
	script := command(slices.Concat([]string{"bash", peerScript("build.sh"), k.name, file, s.path("by-peers")}, s.imports)...).with(
		"PACK="+k.packer, "UV="+s.pipTools+"/bin/uv", "PYTHON="+s.condaTools+"/bin/python", "SPARK_HOME="+s.sparkHome, "SPARK_LOCAL_IP=127.0.0.1")
	defer func() { _ = cache.RemoveAll(s.path("by-peers")) }()
	c, err := s.timed(script.again, "by-peers")
	return []peer{{map[string]string{"conda": "micromamba, ", "venv": "uv, "}[k.name] + peerName(k.packer, k.best()) + ", spark-submit", c.seconds}}, err
}

// unlocked copies a dependency file away from its lock.
func (s *subject) unlocked(k kind) (string, error) {
	file := filepath.Join(s.path("unlocked-"+k.name), filepath.Base(k.file))
	_ = os.RemoveAll(filepath.Dir(file)) // if it stays, Mkdir says so
	return file, errors.Join(os.Mkdir(filepath.Dir(file), 0o755), sweep.CopyFile(k.file, file))
}

// withNoHeadStart times a build in an image that the cache has not yet recorded.
func (s *subject) withNoHeadStart(k kind) (cost, error) {
	starts, aside := filepath.Join(testenv.Cache(s.parts), "head-starts"), s.path("head-starts")
	if err := os.Rename(starts, aside); err != nil {
		return cost{}, err
	}
	c, err := s.timed(func() program {
		_ = os.RemoveAll(starts) // the rename below fails if it stays
		return s.build(k.file, k.name, "built")
	}, "built")
	return c, errors.Join(err, os.RemoveAll(starts), os.Rename(aside, starts))
}

func (s *subject) measureBuild() error {
	k := s.kinds[0]
	var last program
	next := func() program { last = s.build(k.file, k.name, "built"); return last }
	if !s.large { // which has the head start of tiny
		if _, err := s.run(next()); err != nil {
			return err
		}
	}
	first, err := s.timed(next, "built")
	if err != nil {
		return err
	}
	s.made["built"] = true
	repeat, err := s.timed(last.again, "built")
	if err != nil {
		return err
	}
	theirs, err := s.peerBuild(k, k.pins)
	if err != nil {
		return err
	}
	s.add(row{Measure: "Verified `build` from a lock, " + k.name, Unit: seconds, Ours: first.seconds, Peers: theirs, Target: buildTarget})
	if s.thorough() {
		bare, err := s.withNoHeadStart(k)
		if err != nil {
			return err
		}
		s.add(row{Measure: "The same, with no head start", Unit: seconds, Ours: bare.seconds, Peers: theirs})
	}
	s.add(row{Measure: "Repeat `build`", Unit: seconds, Ours: repeat.seconds, Limit: first.seconds * repeatTarget})
	s.add(row{Measure: "Peak memory of `build`", Unit: megabytes, Ours: float64(first.memory), Limit: memoryTarget})
	if !s.everyRow() {
		return nil
	}
	file, err := s.unlocked(k)
	if err != nil {
		return err
	}
	solved, err := s.timed(func() program { return s.build(file, k.name, "solved") }, "solved", "unlocked-"+k.name+"/sparkpack.lock")
	if err != nil {
		return err
	}
	if theirs, err = s.peerBuild(k, file); err != nil {
		return err
	}
	s.add(row{Measure: "Verified `build` without a lock, " + k.name, Unit: seconds, Ours: solved.seconds, Peers: theirs})
	return nil
}

func (s *subject) measureCommands() error {
	if s.ownModules == 0 {
		return nil
	}
	k, wheels := s.kinds[0], s.kinds[len(s.kinds)-1]
	_, _, err := s.shipped(s.build(k.file, k.name, "built"), "built")
	_, _, packErr := s.shipped(s.ourPack(wheels, "safe"))
	file, fileErr := s.unlocked(wheels)
	code, codeErr := s.ownCode()
	if err := errors.Join(err, packErr, fileErr, codeErr); err != nil {
		return err
	}
	built := s.path("built")
	fresh := func(path, format string, more ...string) func() program {
		return func() program { return s.build(path, format, "result", more...) }
	}
	var failures []error
	for _, c := range []struct {
		measure string
		next    func() program
	}{
		{"`verify`", s.inImage("verify", built).again},
		{"`lock`, of wheels", s.inImage("lock", file, "--format", "venv").again},
		{"`diff`", s.sparkpack("diff", built, s.path("venv-safe")).again},
		{"`publish` to a folder", s.sparkpack("publish", built, "--to", "file://"+s.path("result")).again},
		{"`build`, format `pex`, without a lock", fresh(file, "pex")},
		{"`build`, format `image`, without a lock", fresh(file, "image")},
		{fmt.Sprintf("`build`, format `py-files`, %d modules", s.ownModules), fresh(code, "py-files", "--py-files", filepath.Join(code, "own"))},
	} {
		cost, err := s.timed(c.next, "result", "unlocked-"+wheels.name+"/sparkpack.lock")
		if failures = append(failures, err); err == nil {
			s.add(row{Measure: c.measure, Unit: seconds, Ours: cost.seconds})
		}
	}
	return errors.Join(append(failures, s.measureAction(k))...)
}

func (s *subject) ownCode() (string, error) {
	project := s.path("code")
	err := os.MkdirAll(filepath.Join(project, "own"), 0o755)
	for i := range s.ownModules {
		text := strings.Repeat(fmt.Sprintf("def step_%d(rows):\n    return [row + %[1]d for row in rows]\n\n\n", i), 50)
		err = errors.Join(err, os.WriteFile(filepath.Join(project, "own", fmt.Sprintf("module_%d.py", i)), []byte(text), 0o644))
	}
	return project, errors.Join(err, os.WriteFile(filepath.Join(project, "own/__init__.py"), nil, 0o644))
}

// measureAction times the action's two steps on a build that is reused, which leaves little but their own work.
func (s *subject) measureAction(k kind) error {
	inputs, err := json.Marshal(map[string]string{
		"path": k.file, "image": s.image, "out": s.path("by-action"), "cache-dir": testenv.Cache(s.parts), "cache-size": "200GB",
	})
	if err != nil {
		return err
	}
	steps := command("bash", "-c", `"$0" plan && "$0" run`, testenv.Binary(s.parts, "./cmd/action")).with(
		"SPARKPACK_INPUTS="+string(inputs), "GITHUB_ACTIONS=true", "GITHUB_WORKSPACE="+s.dir, "RUNNER_TEMP="+s.dir,
		"GITHUB_OUTPUT="+s.path("outputs"), "GITHUB_STEP_SUMMARY="+s.path("summary"))
	if _, err := s.run(steps); err != nil {
		return err
	}
	c, err := s.timed(steps.again, "by-action")
	if err == nil {
		s.add(row{Measure: "The action's binary, with a repeat `build`", Unit: seconds, Ours: c.seconds})
	}
	return err
}
