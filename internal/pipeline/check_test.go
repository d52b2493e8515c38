package pipeline

import (
	"strings"
	"testing"

	"github.com/sparkpack/sparkpack/internal/check/smoke"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
)

func TestAFailureWhereTheTagHasMovedIsRed(t *testing.T) {
	green := smoke.Verdict{Checks: []manifest.Check{{Name: manifest.SparkCheck, Status: manifest.Passed}}}
	if got := withMovedTag(green, green, "it moved", "lock again"); !got.Green() || len(got.Warnings) != 1 {
		t.Errorf("%+v", got)
	}
	red := smoke.Verdict{Checks: []manifest.Check{green.Checks[0], {Name: "imports", Status: manifest.Failed, Detail: "no numpy", Package: "numpy"}}}
	got := withMovedTag(green, red, "it moved", "lock again")
	want := manifest.Check{Name: "moved tag", Status: manifest.Failed, Detail: "it moved, and there: no numpy", Fix: "lock again", Package: "numpy"}
	if got.Green() || len(got.Checks) != 2 || got.Checks[1] != want {
		t.Errorf("%+v", got)
	}
}

func TestTheSizeBudget(t *testing.T) {
	if checks := checkBudget(5000, 0); checks != nil {
		t.Errorf("with no budget: %v", checks)
	}
	if checks := checkBudget(5000, 5000); checks[0].Status != manifest.Passed {
		t.Errorf("at the budget: %v", checks)
	}
	if checks := checkBudget(7000, 5000); checks[0].Status != manifest.Failed || !strings.Contains(checks[0].Detail, "2.0 kB over") {
		t.Errorf("over the budget: %v", checks)
	}
}
