//go:build slow

package checks

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sparkpack/sparkpack/internal/check/audit/audittest"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

const unpack = "mkdir env && tar -xzf /sparkpack/in/env.tar.gz -C env\n"

func peer(t *testing.T, name string) string {
	return filepath.Join(testenv.Pip(t, "conda-pack", "venv-pack", "pex", "setuptools<81"), "bin", name)
}

func TestACondaPackArchiveHasNoCARoots(t *testing.T) {
	dir := t.TempDir()
	testenv.Exec(t, dir, peer(t, "conda-pack"), "--prefix", testenv.Conda(t, "python=3.11"), "--output", "env.tar.gz", "--compress-level", "1")

	run := verify(t, filepath.Join(dir, "env.tar.gz"), "spark4").MustBeRed(1)
	blames(t, run, "", "Python finds no CA roots")
	really(t, testenv.Image(t, "spark4"), dir, unpack+`env/bin/python -c 'import ssl; print(ssl.create_default_context().cert_store_stats())'`, "'x509_ca': 0")
}

func TestVenvsOfAPythonThatTheImageLacks(t *testing.T) {
	python := filepath.Join(testenv.Conda(t, "python=3.13"), "bin", "python")
	image := testenv.Image(t, "spark4")

	linked := t.TempDir()
	testenv.Exec(t, linked, python, "-m", "venv", "--without-pip", "venv")
	testenv.Exec(t, linked, peer(t, "venv-pack"), "--prefix", "venv", "--output", "env.tar.gz")
	blames(t, verify(t, filepath.Join(linked, "env.tar.gz"), "spark4").MustBeRed(1), "", "bin/python", "is a link to "+python, "not in the image")
	really(t, image, linked, unpack+"env/bin/python -c pass || echo 'does not start'", "does not start")

	copied := t.TempDir()
	testenv.Exec(t, copied, python, "-m", "venv", "--without-pip", "--copies", "venv")
	testenv.Exec(t, copied, "tar", "-czf", "env.tar.gz", "-C", "venv", ".")
	blames(t, verify(t, filepath.Join(copied, "env.tar.gz"), "spark4").MustBeRed(1), "", "Python does not start")
	really(t, image, copied, unpack+"env/bin/python -c pass || echo 'does not start'", "does not start")
}

const unpackedBySpark = `import os
from pyspark import SparkContext, SparkFiles

SparkContext()
for name in "zip", "tar", "zst", "tgz":
    print(name, "starts" if os.system(SparkFiles.get(name) + "/bin/python -c pass") == 0 else "fails")
`

func TestArchiveFormsThatSparkBreaks(t *testing.T) {
	dir := testenv.Files(t, map[string]string{
		"venv/pyvenv.cfg": "home = /usr/bin\n", "venv/lib/python3.9/site-packages/module.py": "", "show.py": unpackedBySpark,
		"venv/bin/python": testenv.RunIn(t, testenv.Image(t, "spark35"), nil, "cat /usr/bin/python3").Stdout,
	})
	zstd := filepath.Join(testenv.Conda(t, "python=3.11"), "bin", "zstd")
	testenv.Exec(t, dir, "bash", "-ec", `cd venv; chmod +x bin/python
		tar -cf ../env.tar *; gzip -1 <../env.tar >../env.tgz; "$0" -q ../env.tar; python3 -m zipfile -c ../env.zip *`, zstd)

	for name, says := range map[string]string{"env.zip": "execute bits", "env.tar": "execute bits", "env.tar.zst": "never unpacked"} {
		run := verify(t, filepath.Join(dir, name), "spark35").MustBeRed(1)
		if blames(t, run, "", name, says, ".tar.gz"); len(run.Errors) != 1 {
			t.Errorf("%s is sound but for its form:\n%s", name, run.Stderr)
		}
	}
	verify(t, filepath.Join(dir, "env.tgz"), "spark35").MustBeGreen()
	really(t, testenv.Image(t, "spark35"), dir, "cd /sparkpack/in\n"+plainSubmit+" --archives env.zip#zip,env.tar#tar,env.tar.zst#zst,env.tgz#tgz show.py",
		"zip fails", "tar fails", "zst fails", "tgz starts")
}

func TestAPEXAndAZipOfOtherTools(t *testing.T) {
	dir := testenv.Files(t, map[string]string{"app.py": "import tiny\nimport absent\n"})
	wheel := testenv.Wheel(t, dir, "tiny", "1.0", map[string]string{"tiny/__init__.py": ""})
	pex := []string{peer(t, "pex"), wheel, "--no-index", "--python-shebang", "/usr/bin/env python3"}
	testenv.Exec(t, dir, append(pex, "--inherit-path=fallback", "--output-file", "sound.pex")...)
	testenv.Exec(t, dir, append(pex, "--output-file", "hides-spark.pex")...)
	audittest.Zip(t, filepath.Join(dir, "code.zip"), map[string]string{"tiny/__init__.py": "", "main.py": "raise SystemExit('a script')"})

	if run := verify(t, filepath.Join(dir, "sound.pex"), "spark4").MustBeGreen(); !run.Package("tiny").Direct {
		t.Errorf("tiny was not imported:\n%s", run.Stderr)
	}
	blames(t, verify(t, filepath.Join(dir, "hides-spark.pex"), "spark4").MustBeRed(1), "", "pyspark", "--inherit-path=fallback")
	run := verify(t, filepath.Join(dir, "code.zip"), "spark4", "--app", filepath.Join(dir, "app.py")).MustBeRed(1)
	if blames(t, run, "app.py:2", "import absent"); len(run.Errors) != 1 {
		t.Errorf("expected one error:\n%s", run.Stderr)
	}
}

func TestAnOutputFolderIsTestedInItsOwnImageAndLeftAlone(t *testing.T) {
	for _, format := range []string{"pex", "image"} {
		p := newProject(t, nil)
		p.wheel("tiny", map[string]string{"tiny.py": ""})
		out := testenv.Build(t, p.dir, "spark4", "--format", format).MustBeGreen().OutDir()
		run := testenv.Command(t, t.TempDir(), nil, "verify", out, "--runtime", "builtin").MustBeGreen()
		if run.Runtime != "builtin" || !run.Manifest.Verified() {
			t.Errorf("%s ran on %s:\n%s", format, run.Runtime, run.Stderr)
		}
		testenv.Exec(t, out, "sha256sum", "--check", "SHA256SUMS")
	}
}

func TestWhatCannotBeVerifiedIsRefused(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "planted.py")
	dir := testenv.Files(t, map[string]string{"notes.txt": "plain text"})
	audittest.Zip(t, filepath.Join(dir, "escapes.zip"), map[string]string{"../../../../../../../../.." + outside: ""})
	testenv.Exec(t, dir, "tar", "-czf", "data.tar.gz", "notes.txt")
	for name, says := range map[string]string{
		"absent": "no such file", ".": "manifest.json", "notes.txt": "not a tar or zip", "data.tar.gz": "not an environment", "escapes.zip": "escapes.zip",
	} {
		verify(t, filepath.Join(dir, name), "spark4").MustBeRed(2, says)
	}
	if _, err := os.Stat(outside); err == nil {
		t.Error("an archive wrote outside the scratch folder")
	}
}
