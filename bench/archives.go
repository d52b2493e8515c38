package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/store/cache"
)

// The targets, by kind and then by slim.
var (
	packTargets  = map[string]float64{"conda": 3, "venv": 5}
	sizeTargets  = map[string]map[string]float64{"conda": {"safe": 0.75, "max": 0.55}, "venv": {"safe": 0.90, "max": 0.70}}
	startTargets = map[string]map[string]float64{"conda": {"safe": 1.25, "max": 1.7}}
)

const (
	pexStartTarget = 2
	memoryTarget   = 300e6
)

func (s *subject) slims() []string {
	if s.thorough() {
		return []string{"safe", "max"}
	}
	return []string{"safe"}
}

// packCache is the cache of `pack`, apart from that of the builds so that it can be emptied.
const packCache = "pack-cache"

func (s *subject) ourPack(k kind, slim string) (p program, out string) {
	out = k.name + "-" + slim
	return s.sparkpack("pack", k.prefix, "--slim", slim, "--out", s.path(out), "--cache-dir", s.path(packCache)), out
}

func (s *subject) peerPack(k kind, settings []string) (p program, out string) {
	out = k.name + "-peer.tar.gz"
	return command(slices.Concat([]string{k.packer, "--quiet", "--prefix", k.prefix, "--output", s.path(out)}, settings)...), out
}

func peerName(program string, settings []string) string {
	return strings.Join(append([]string{filepath.Base(program)}, settings...), " ")
}

// shipped gives the archive that p writes to out, and runs p only if no earlier row has.
func (s *subject) shipped(p program, out string) (file string, size float64, err error) {
	if !s.made[out] {
		if _, err := s.run(p); err != nil {
			return "", 0, err
		}
		s.made[out] = true
	}
	file = s.path(out)
	if m, err := manifest.Read(file); err == nil {
		main, _ := m.Main()
		file = filepath.Join(file, main.Name)
	}
	info, err := os.Stat(file)
	if err != nil {
		return "", 0, err
	}
	return file, float64(info.Size()), nil
}

func (s *subject) timedPack(p program, out string) (cost, error) {
	c, err := s.timed(p, out, packCache)
	s.made[out] = err == nil
	return c, err
}

func (s *subject) measurePack() error {
	for _, k := range s.kinds {
		ours, err := s.timedPack(s.ourPack(k, "safe"))
		if err != nil {
			return err
		}
		r := row{Measure: "`pack`, " + k.name, Unit: seconds, Ours: ours.seconds, Target: packTargets[k.name]}
		for _, settings := range k.settings {
			theirs, err := s.timedPack(s.peerPack(k, settings))
			if err != nil {
				return err
			}
			r.Peers = append(r.Peers, peer{peerName(k.packer, settings), theirs.seconds})
		}
		s.add(r)
		s.add(row{Measure: "Peak memory of `pack`, " + k.name, Unit: megabytes, Ours: float64(ours.memory), Limit: memoryTarget})
	}
	return nil
}

func (s *subject) measureSize() error {
	for _, k := range s.kinds {
		_, theirs, err := s.shipped(s.peerPack(k, k.best()))
		if err != nil {
			return err
		}
		for _, slim := range s.slims() {
			p, out := s.ourPack(k, slim)
			how := "`pack`, " + k.name
			if k.name == "venv" && s.thorough() { // a built venv has no pip, which is part of the gain
				out, how = "built-"+slim, "format `venv`"
				p = s.build(k.file, k.name, out, "--slim", slim)
			}
			_, ours, err := s.shipped(p, out)
			if err != nil {
				return err
			}
			s.add(row{
				Measure: "Size, " + how + ", slim " + slim, Unit: megabytes, Ours: ours,
				Peers: []peer{{peerName(k.packer, nil), theirs}}, Target: sizeTargets[k.name][slim],
			})
		}
	}
	return nil
}

func (s *subject) importLine() string { return "import " + strings.Join(s.imports, ", ") }

// coldStart times an executor's start on the archive that p writes, and leaves it unpacked in "node".
func (s *subject) coldStart(p program, out string) (float64, error) {
	archive, _, err := s.shipped(p, out)
	if err != nil {
		return 0, err
	}
	c, err := s.timed(command("bash", peerScript("start.sh"), archive, s.path("node"), s.importLine()), "node")
	return c.seconds, err
}

func (s *subject) measureStart() error {
	defer func() { _ = cache.RemoveAll(s.path("node")) }()
	for _, k := range s.kinds {
		theirs, err := s.coldStart(s.peerPack(k, k.best()))
		if err != nil {
			return err
		}
		pex, err := s.pexStarts(k)
		if err != nil {
			return err
		}
		for _, slim := range s.slims() {
			ours, err := s.coldStart(s.ourPack(k, slim))
			if err != nil {
				return err
			}
			r := row{
				Measure: "Cold start, " + k.name + ", slim " + slim, Unit: seconds, Ours: ours,
				Peers: []peer{{peerName(k.packer, nil), theirs}}, Target: startTargets[k.name][slim],
			}
			s.add(r)
			if pex != nil && slim == "safe" {
				r.Peers, r.Target = pex, pexStartTarget
				s.add(r)
			}
		}
	}
	return nil
}

func (s *subject) pexStarts(k kind) (starts []peer, err error) {
	if k.name != "venv" || !s.everyRow() {
		return nil, nil
	}
	python := s.condaTools + "/bin/python"
	for _, settings := range [][]string{nil, {"--no-compress"}} {
		build := []string{s.pipTools + "/bin/pex", "--venv-repository", k.prefix, "--inherit-path=fallback", "-r", k.pins, "-o", s.path("peer.pex")}
		if _, err := s.run(command(append(build, settings...)...).with("PEX_ROOT=" + s.path("pex-build"))); err != nil {
			return nil, err
		}
		c, err := s.timed(command(python, s.path("peer.pex"), "-c", s.importLine()).with("PEX_ROOT="+s.path("node")), "node")
		if err != nil {
			return nil, err
		}
		starts = append(starts, peer{peerName("pex", settings), c.seconds})
	}
	return starts, nil
}
