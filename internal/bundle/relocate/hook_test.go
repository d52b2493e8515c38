package relocate_test

import (
	"testing"

	"github.com/sparkpack/sparkpack/internal/bundle/relocate"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

func TestEachZippedModuleIsCompiledOnce(t *testing.T) {
	dir := t.TempDir()
	testenv.Write(t, dir, map[string]string{
		"hook.py": relocate.HookSource, "src/outer.py": "import inner\nVALUE = inner.VALUE + 1\n", "src/inner.py": "VALUE = 1\n",
	})
	testenv.Exec(t, dir+"/src", "python3", "-m", "zipfile", "-c", "../code.zip", "outer.py", "inner.py")
	testenv.Exec(t, dir, "/usr/bin/python3", "-c", `
import sys, hook
hook.compile_zipped_once()
compiled = []
sys.addaudithook(lambda event, args: event == "compile" and compiled.append(args[1]))
sys.path.insert(0, "code.zip")
import outer
assert (outer.VALUE, compiled) == (2, ["code.zip/outer.py", "code.zip/inner.py"]), compiled
`)
}
