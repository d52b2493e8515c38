package project_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sparkpack/sparkpack/internal/source/project"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

// poetryAllows asks poetry-core about each constraint and each version.
func poetryAllows(t *testing.T, constraints, versions []string) (allowed [][]bool) {
	t.Helper()
	question, err := json.Marshal(map[string][]string{"constraints": constraints, "versions": versions})
	if err != nil {
		t.Fatal(err)
	}
	python := exec.Command(filepath.Join(testenv.Pip(t, "poetry-core==2.5.0"), "bin", "python"), "testdata/poetry_allows.py")
	python.Stdin, python.Stderr = bytes.NewReader(question), os.Stderr
	answer, err := python.Output()
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(answer, &allowed); err != nil {
		t.Fatal(err)
	}
	return allowed
}

func oneOf(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }

// randomConstraints have up to three alternatives each, in every spelling that Poetry documents.
func randomConstraints(random *rand.Rand, count int, version func() string) (constraints []string) {
	alternative := func() string {
		switch random.IntN(8) {
		case 0:
			return oneOf(random, "", "==", "!=") + version() + ".*"
		case 1:
			return oneOf(random, ">=", ">", ">= ") + version() + oneOf(random, ",", ", ", " ") + oneOf(random, "<", "<=", "!=") + version()
		case 2:
			return "~=" + version() + ".1"
		case 3:
			return oneOf(random, "", "==", "<", "<=", ">", ">=", "!=") + version()
		}
		return oneOf(random, "^", "~") + version()
	}
	for range count {
		constraint := alternative()
		for range random.IntN(3) {
			constraint += oneOf(random, " || ", "||", " | ") + alternative()
		}
		constraints = append(constraints, constraint)
	}
	return constraints
}

func TestAConstraintAllowsWhatPoetryAllows(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	version := func() string {
		text := fmt.Sprint(random.IntN(4))
		for range random.IntN(4) {
			text += "." + oneOf(random, "0", "0", "1", "2", "10")
		}
		return text
	}
	versions := []string{"1.200", "0.0.300", "9", "1.1.1.post1", "2.5rc1", "4.0rc1", "1.3.dev1", "1.0+cpu"}
	for range 40 {
		versions = append(versions, version())
	}
	constraints := append(randomConstraints(random, 400, version), "^2 || ^1", "^1 || ^3", "* || ^1", "^1.0rc1 || ^v0.2", "~1.2 || ^2")
	for i, answers := range poetryAllows(t, constraints, versions) {
		req := project.PoetryConstraint(constraints[i])
		hasGaps := project.HasGaps(req)
		for k, want := range answers {
			inSpan := project.Allows(req.Specifier, versions[k])
			if got := inSpan && req.Allows(versions[k]); got != want {
				t.Errorf("%q became %q of %q: for %s it gives %v", constraints[i], req.Specifier, req.Alternatives, versions[k], got)
			}
			if inSpan && !want && !hasGaps { // the lock's hash would then miss a change
				t.Errorf("%q has a gap at %s that was not found", constraints[i], versions[k])
			}
		}
	}
}

func TestAPythonConstraintAllowsWhatPoetryAllows(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	version := func() string { return fmt.Sprintf("3.%d%s", 7+random.IntN(8), oneOf(random, "", "", ".0", ".2")) }
	var versions []string
	for minor := 7; minor < 16; minor++ {
		for _, patch := range []int{0, 1, 2, 19} {
			versions = append(versions, fmt.Sprintf("3.%d.%d", minor, patch))
		}
	}
	constraints := append(randomConstraints(random, 40, version), "~2.7 || ^3.6", "~3.12 || ~3.10")
	for i, answers := range poetryAllows(t, constraints, versions) {
		specifier := project.PythonSpecifier(constraints[i])
		if strings.Contains(specifier, "|") {
			t.Errorf("%q became %q, which is not PEP 440", constraints[i], specifier)
		}
		for k, want := range answers {
			if got := project.Allows(specifier, versions[k]); got != want {
				t.Errorf("%q became %q: for %s it gives %v", constraints[i], specifier, versions[k], got)
			}
		}
	}
}
