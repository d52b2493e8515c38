package lockfile

import (
	"reflect"
	"strings"
	"testing"
)

// schema1 is a lock as the first format writes it. Every later release must still read it whole.
const schema1 = `# Written by sparkpack. Commit it beside the dependency file; ` + "`sparkpack lock`" + ` refreshes it.
schema = 1

[[build]]
image = "spark:4"
platform = "linux/amd64"
format = "conda"
source = "environment.yml"
digest = "sha256:11"
inputs = "sha256:22"
python = "3.11.9"
spark = "4.1.2"
[build.tools]
uv = "0.14.0"

[[build.conda]]
channel = "conda-forge"
file = "linux-64/python-3.11.9-h1_0.conda"
hash = "md5:33333333333333333333333333333333"
size = 3

[[build.wheel]]
name = "lib"
version = "1.0"
url = "git+https://git.invalid/lib@44"
revision = "main"

[[build.wheel]]
name = "six"
version = "1.17.0"
hashes = ["sha256:55555555555555555555555555555555"]

[[build.jar]]
name = "org.example:jar"
version = "1"
file = "org.example_jar-1.jar"
hash = "sha256:66"
`

func TestALockSurvivesReadingAndWriting(t *testing.T) {
	file, err := Parse("lock", schema1)
	if err != nil {
		t.Fatal(err)
	}
	if text, err := file.With(file.Builds[0]).Encode(); err != nil || string(text) != schema1 {
		t.Errorf("%v\n%s", err, text)
	}
	var names []string
	for _, pkg := range file.Manifests()[0].Packages {
		names = append(names, pkg.Name+" "+pkg.Version)
	}
	if want := []string{"python 3.11.9", "lib 1.0", "six 1.17.0", "org.example:jar 1"}; !reflect.DeepEqual(names, want) {
		t.Error(names)
	}
}

func TestWhatIsNotALockIsRefused(t *testing.T) {
	for want, text := range map[string]string{
		"reads up to 1":     "schema = 2\nbuild = 'another shape'",
		"not a sparkpack":   "version = 1",
		"not valid TOML":    "<<<<<<< HEAD\nschema = 1",
		`malformed pin for`: strings.Replace(schema1, `"1.17.0"`, `"1\n--index-url x"`, 1),
	} {
		if _, err := Parse("lock", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("expected %s, got %v", want, err)
		}
	}
}
