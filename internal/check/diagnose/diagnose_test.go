package diagnose

import (
	"os"
	"strings"
	"testing"

	"github.com/sparkpack/sparkpack/internal/record/fault"
)

// The files in testdata/ are what the tools printed, with paths and hosts shortened.
func TestInstallerFailures(t *testing.T) {
	for name, want := range map[string]struct {
		kind      fault.Kind
		pkg, says string
	}{
		"uv-401":              {outside, "", "at http://127.0.0.1:18761: the server refused the credentials"},
		"uv-403":              {outside, "", "refused the credentials"},
		"uv-429":              {outside, "", "HTTP 429"},
		"uv-503":              {outside, "", "HTTP 503"},
		"uv-refused":          {outside, "", "cannot be reached"},
		"uv-slow":             {outside, "", "did not answer in time"},
		"uv-tls":              {outside, "", "SSL_CERT_FILE"},
		"uv-offline":          {outside, "", "not in the cache"},
		"uv-cc":               {environment, "needs-c", "no compiler (gcc)"},
		"uv-header":           {environment, "needs-c", "header libpq-nope.h"},
		"uv-conflict":         {environment, "requests", "you require urllib3<1.20"},
		"uv-hash":             {environment, "six", "pinned hash"},
		"uv-nowheel":          {environment, "pywin32", "matching platform tag"},
		"uv-python":           {environment, "numpy", "numpy==2.1.0 needs Python>=3.10"},
		"uv-spec":             {input, "", "no such comparison operator"},
		"uv-unknown":          {input, "pandsa", "no package named pandsa"},
		"uv-version":          {input, "six", "no release matches six==99"},
		"pip-refused":         {outside, "", "cannot be reached"},
		"pip-tls":             {outside, "", "not trusted"},
		"pip-unknown":         {input, "pandsa", "no release of pandsa"},
		"pip-hash":            {environment, "six", "pinned hash"},
		"micromamba-401":      {outside, "", "refused the credentials"},
		"micromamba-503":      {outside, "", "HTTP 503"},
		"micromamba-404":      {input, "", "no conda channel at http://127.0.0.1:18761/404"},
		"micromamba-tls":      {outside, "", "not trusted"},
		"micromamba-unknown":  {input, "pandsa", "no conda package named pandsa"},
		"micromamba-version":  {input, "zlib", "no conda package matches zlib =99"},
		"micromamba-conflict": {environment, "numpy", "python =3.9 * is not installable"},
	} {
		output, err := os.ReadFile("testdata/" + name + ".txt")
		if err != nil {
			t.Fatal(err)
		}
		tool, _, _ := strings.Cut(name, "-")
		got := Installer(tool, string(output))
		if got.Kind != want.kind || got.Package != want.pkg || !strings.Contains(got.Cause+got.Fix, want.says) || got.Fix == "" || strings.Count(got.Cause, "\n") >= maxLines {
			t.Errorf("%s: status %d for %q: %s\nfix: %s", name, got.Kind, got.Package, got.Cause, got.Fix)
		}
	}
}

func TestAnUnknownFailureIsShortAndHoldsNoPassword(t *testing.T) {
	got := Installer("uv", strings.Repeat("noise\n", 500)+"error: odd https://me:hunter2@index.example/x\n"+strings.Repeat("more\n", 500))
	if !strings.Contains(got.Cause, "odd https://index.example/x") || strings.Count(got.Cause, "\n") >= maxLines {
		t.Error(got.Cause)
	}
	if got := Installer("pex", ""); got.Cause != "pex failed: it printed nothing" {
		t.Error(got.Cause)
	}
}

func TestAFullDiskComesBeforeWhatItCaused(t *testing.T) {
	got := Installer("uv", "error: Failed to download `six==1.16.0`\n  cause: No space left on device (os error 28)\n")
	if got.Kind != outside || !strings.Contains(got.Cause, "disk is full") {
		t.Error(got.Cause)
	}
}

func TestSparkFailuresLoseTheirJavaStack(t *testing.T) {
	got := Spark("WARN x\nException in thread \"main\" java.lang.IllegalStateException: odd\n" + strings.Repeat("\tat org.apache.spark.A.b(A.scala:1)\n", 80))
	if got.Cause != `Exception in thread "main" java.lang.IllegalStateException: odd` {
		t.Error(got.Cause)
	}
}

func TestAUserUnknownToTheMachineIsNamed(t *testing.T) {
	got := Spark(`Exception in thread "main" java.lang.IllegalArgumentException: basedir must be absolute: ?/.ivy2.5.2/local`)
	if !strings.Contains(got.Cause, "/etc/passwd") {
		t.Error(got.Cause)
	}
}
