package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sparkpack/sparkpack/internal/testenv"
)

func TestEachRunLacksTheCacheKindWhichIsThenPutBack(t *testing.T) {
	s := &subject{bench: &bench{ctx: t.Context(), settings: settings{repeats: 3}}, dir: t.TempDir()}
	s.cache = testenv.Files(t, map[string]string{"stores/bytecode/kept": ""})
	dir := filepath.Join(s.cache, "stores/bytecode")
	runs := 0
	fill := command("mkdir", dir) // fails if the folder is there
	fill.before = func() error { runs++; return nil }
	if _, err := s.timedWithout([]string{"stores/bytecode"}, fill); err != nil || runs != 3 {
		t.Fatalf("%d runs: %v", runs, err)
	}
	if _, err := s.timedWithout([]string{"stores/bytecode", "misspelt"}, command("true")); err == nil {
		t.Error("a kind that the cache does not have was accepted")
	}
	if _, err := os.Stat(filepath.Join(dir, "kept")); err != nil {
		t.Error(err)
	}
}
