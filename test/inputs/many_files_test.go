//go:build slow

package inputs_test

import (
	"fmt"
	"testing"

	"github.com/sparkpack/sparkpack/internal/testenv"
)

// A zip of more than 65,535 files needs ZIP64, which Python's zipimport cannot read before 3.13.
func TestOwnCodeWithMoreFilesThanAPlainZipHoldsRuns(t *testing.T) {
	files := map[string]string{
		"app.py":            testenv.Job("import rules.group_65.rule_999 as last", "last.NUMBER"),
		"rules/__init__.py": "",
	}
	for i := range 66_000 {
		files[fmt.Sprintf("rules/group_%d/__init__.py", i/1000)] = ""
		files[fmt.Sprintf("rules/group_%d/rule_%d.py", i/1000, i%1000)] = fmt.Sprintf("NUMBER = %d\n", i)
	}
	run := testenv.Build(t, testenv.Files(t, files), "spark4", "--app", "app.py").MustBeGreen()
	run.MustSubmit(testenv.Image(t, "spark4"), testenv.LocalCluster, "result: 65999")
}
