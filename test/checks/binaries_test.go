//go:build slow

package checks

import (
	"path/filepath"
	"testing"

	"github.com/sparkpack/sparkpack/internal/check/audit/audittest"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

// None of these packages loads its binary on import, so only the audit can see the fault.
func TestBinariesThatTheImageCannotLoad(t *testing.T) {
	tooNew, needsGone := audittest.Library(t, "libm.so.6", "GLIBC_2.99"), audittest.Library(t, "libbuildonly.so.1", "")
	p := newProject(t, nil)
	p.wheel("fresh", map[string]string{"fresh/__init__.py": "", "fresh/_c.abi3.so": tooNew})
	p.wheel("compiled", map[string]string{
		"compiled/__init__.py": "", "compiled/_c.abi3.so": needsGone,
		"compiled-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: cp39-abi3-linux_x86_64\n",
	})
	p.wheel("apple", map[string]string{"apple/__init__.py": "", "apple/_c.abi3.so": audittest.MachO})
	p.wheel("other", map[string]string{"other/__init__.py": "", "other/_c.abi3.so": audittest.ForOtherCPU(needsGone)})
	p.wheel("eager", map[string]string{"eager/__init__.py": "from . import _c\n", "eager/_c.abi3.so": needsGone})
	audittest.Zip(t, filepath.Join(p.dir, "native.jar"), map[string]string{"linux/libfast.so": tooNew})

	run := testenv.Build(t, p.dir, "spark4", "--format", "venv", "--jars", "native.jar").MustBeRed(1)
	blames(t, run, "requirements.txt:1", "fresh", "needs GLIBC_2.99", "has only GLIBC_2.")
	blames(t, run, "requirements.txt:2", "compiled", "libbuildonly.so.1", "only the build had")
	blames(t, run, "requirements.txt:3", "apple", "macOS")
	blames(t, run, "requirements.txt:4", "other", "linux/arm64")
	blames(t, run, "requirements.txt:5", "import eager", "it needs libbuildonly.so.1")
	blames(t, run, "", "linux/libfast.so in native", "GLIBC_2.99")
	really(t, testenv.Image(t, "spark4"), p.dir, install+`
		for name in fresh compiled apple other; do python3 -c "import $name._c"; done
		python3 -m zipfile -e /sparkpack/in/native.jar jar && python3 -c "import ctypes; ctypes.CDLL('jar/linux/libfast.so')"`,
		"GLIBC_2.99' not found (required by /tmp/site/fresh", "libbuildonly.so.1: cannot open", "apple/_c.abi3.so: invalid ELF header",
		"other/_c.abi3.so: cannot open", "GLIBC_2.99' not found (required by jar/linux")
}

func TestASourcePackageThatNeedsACompiler(t *testing.T) {
	p := newProject(t, map[string]string{
		"native/setup.py": "from setuptools import Extension, setup\nsetup(name='native', version='1', ext_modules=[Extension('native', ['native.c'])])\n",
		"native/native.c": "int x;\n",
	})
	p.require("./native")
	blames(t, testenv.Build(t, p.dir, "spark4").MustBeRed(1), "", "native", "no compiler", "setup option")
	really(t, testenv.Image(t, "spark4"), p.dir, "gcc -c /sparkpack/in/native/native.c", "gcc: command not found")
}

const loadClasses = `from pyspark import SparkContext

SparkContext._ensure_initialized()
jvm = SparkContext._jvm
for name in "Modern", "scala.collection.parallel.SeqSplitter$RemainsIteratorAppended":
    try:
        jvm.org.apache.spark.util.Utils.getContextOrSparkClassLoader().loadClass(name).getMethods()
    except Exception as error:
        print(error.java_exception.toString())
`

func TestJarsForAnotherScalaOrANewerJava(t *testing.T) {
	found, _ := filepath.Glob(filepath.Join(testenv.SparkHome(t, "4.1.2"), "jars", "scala-parallel-collections_2.13-*.jar"))
	if len(found) != 1 {
		t.Fatalf("Spark 4 has these jars of parallel collections: %v", found)
	}
	dir := testenv.Files(t, map[string]string{
		"Modern.java": "public class Modern {}", "load.py": loadClasses, "app.py": testenv.Job("", "1"),
		"assembly.jar": testenv.ReadFile(t, found[0]), // its name says nothing of its Scala
	})
	testenv.Exec(t, dir, filepath.Join(testenv.Conda(t, "openjdk=17"), "bin", "javac"), "Modern.java")
	audittest.Zip(t, filepath.Join(dir, "modern.jar"), map[string]string{"Modern.class": testenv.ReadFile(t, dir, "Modern.class")})
	args := []string{"--app", "app.py", "--jars", "modern.jar,assembly.jar"}

	run := testenv.Build(t, dir, "spark35", args...).MustBeRed(1)
	blames(t, run, "", "modern", "Java 17", "has Java 11")
	blames(t, run, "", "assembly", "Scala 2.13", "has Scala 2.12")
	really(t, testenv.Image(t, "spark35"), dir, plainSubmit+" --jars /sparkpack/in/modern.jar,/sparkpack/in/assembly.jar /sparkpack/in/load.py",
		"UnsupportedClassVersionError", "NoClassDefFoundError: scala/")
	testenv.Build(t, dir, "spark4", args...).MustBeGreen()
}
