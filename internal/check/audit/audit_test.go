package audit_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sparkpack/sparkpack/internal/bundle/formats"
	"github.com/sparkpack/sparkpack/internal/check/audit"
	"github.com/sparkpack/sparkpack/internal/check/audit/audittest"
	"github.com/sparkpack/sparkpack/internal/install/inventory"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/runtime/sandbox"
	"github.com/sparkpack/sparkpack/internal/store/archive"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	site   = "lib/python3.11/site-packages/"
	secret = "s3cr3t/of+the=build"
)

var privateKey = "-----BEGIN " + "PRIVATE KEY-----\n" + strings.Repeat("A", 64) + "\n"

// shipment is an environment and jars. A file whose text starts with "-> " is a link.
type shipment struct {
	files map[string]string
	jars  map[string]map[string]string
}

// wheel adds a package with the platform tag.
func (s shipment) wheel(name, platform string, files map[string]string) {
	info, record := site+name+"-1.dist-info/", ""
	for file, text := range files {
		s.files[site+file] = text
		record += file + ",,\n"
	}
	s.files[info+"METADATA"], s.files[info+"WHEEL"], s.files[info+"RECORD"] = "Name: "+name+"\n", "Tag: py3-none-"+platform+"\n", record
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// judge audits the shipment with this machine's loader, and gives the failures and warnings as lines.
func (s shipment) judge(t *testing.T) string {
	host, root, dir := testenv.Executor(t, "host", ""), t.TempDir(), t.TempDir()
	var entries []archive.Entry
	for name, text := range s.files {
		check(t, os.MkdirAll(filepath.Join(root, filepath.Dir(name)), 0o755))
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			check(t, os.Symlink(target, filepath.Join(root, name)))
			entries = append(entries, archive.Entry{Name: name, Mode: fs.ModeSymlink, Link: target})
		} else {
			check(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o755))
			entries = append(entries, archive.Entry{Name: name, Size: int64(len(text)), Content: strings.NewReader(text)})
		}
	}
	inv, err := inventory.Read(root)
	check(t, err)
	facts := host.Facts
	facts.JavaVersion, facts.ScalaVersion = "11", "2.12"
	scanner := audit.NewScanner(audit.Findings{Inventory: inv, BuildPaths: []string{"/build/here"}}, []string{secret, "word"})
	for _, entry := range entries {
		check(t, scanner.Visitor(manifest.RoleEnvironment, "")(entry))
	}
	m := &manifest.Manifest{Format: formats.UV, Platform: facts.Platform}
	for name, files := range s.jars {
		audittest.Zip(t, filepath.Join(dir, name), files)
		m.Files = append(m.Files, manifest.File{Role: manifest.RoleJar, Name: name})
		check(t, scanner.Scan(t.Context(), dir, m.Files[len(m.Files)-1]))
	}
	extracted := t.TempDir()
	check(t, scanner.Findings().ExtractLibraries(dir, m, extracted))
	container, err := host.Sandbox.Start(t.Context(), sandbox.Spec{})
	check(t, err)
	defer container.Close()
	report, err := scanner.Findings().Judge(t.Context(), audit.Site{Container: container, Facts: facts, Environment: root, Extracted: extracted})
	check(t, err)
	var said bytes.Buffer
	for _, c := range report.Checks {
		if c.Status == manifest.Failed {
			fmt.Fprintf(&said, "%s fails: %s\n", c.Name, c.Detail)
		}
	}
	for _, w := range report.Warnings {
		fmt.Fprintf(&said, "warning: %s\n", w.Text)
	}
	return strings.ReplaceAll(said.String(), site, "")
}

func class(java int, constants ...string) string {
	text := "\xca\xfe\xba\xbe\x00\x00\x00" + string(rune(java+44))
	for _, constant := range constants {
		text += "\x01\x00" + string(rune(len(constant))) + constant
	}
	return text
}

func TestEveryFaultIsFoundInOneAudit(t *testing.T) {
	tooNew, needsGone := audittest.Library(t, "libm.so.6", "GLIBC_2.99"), audittest.Library(t, "libgone.so.1", "")
	s := shipment{
		files: map[string]string{
			"bin/python":        "-> /nowhere/bin/python3",
			"bin/tool":          "#!/build/here/bin/python\n",
			"etc/pip.conf":      "index-url = https://me:pass@index.example/simple\n",
			"share/stray":       "-> ../../outside",
			site + "deploy.pem": privateKey,
			// The secret lies across two of the reader's chunks.
			"share/big.bin": strings.Repeat("\x00", 256<<10-5) + secret + "\x00",
		},
		jars: map[string]map[string]string{
			"native.jar":     {"linux/libfast.so": tooNew},
			"modern.jar":     {"a/A.class": class(17)},
			"lib_2.13-1.jar": {"a/A.class": class(8)},
			"assembly.jar":   {"a/A.class": class(8, "scala/collection/IterableOnce")},
		},
	}
	s.wheel("fresh", "manylinux_2_28_x86_64", map[string]string{"fresh/_c.abi3.so": tooNew})
	s.wheel("compiled", "linux_x86_64", map[string]string{"compiled/_c.abi3.so": needsGone})
	s.wheel("partial", "manylinux_2_28_x86_64", map[string]string{"partial/_extra.abi3.so": needsGone})
	s.wheel("apple", "any", map[string]string{"apple/_c.cpython-311-darwin.so": audittest.MachO})
	s.wheel("other", "any", map[string]string{"other/libother.so": audittest.ForOtherCPU(needsGone)})

	said := s.judge(t)
	wanted := []string{
		"cpu fails: apple: apple/_c.cpython-311-darwin.so is built for macOS",
		"cpu fails: other: other/libother.so is built for linux/",
		"links fails: bin/python is a link to /nowhere/bin/python3, which is outside the archive",
		"links fails: share/stray is a link to ../../outside",
		"libraries fails: fresh: fresh/_c.abi3.so needs GLIBC_2.99 of libm.so.6, and the image's has only GLIBC_2.",
		"libraries fails: linux/libfast.so in native.jar needs GLIBC_2.99",
		"libraries fails: compiled: compiled/_c.abi3.so needs libgone.so.1",
		"warning: partial: partial/_extra.abi3.so needs libgone.so.1",
		"jar versions fails: modern.jar is compiled for Java 17, and the image has Java 11",
		"jar versions fails: lib_2.13-1.jar is built for Scala 2.13",
		"jar versions fails: assembly.jar is built for Scala 2.13",
		"credentials fails: etc/pip.conf holds an address with a password",
		"credentials fails: deploy.pem holds a private key",
		"credentials fails: share/big.bin holds a credential that the build was given",
		"warning: bin/tool names a folder that existed only during the build",
	}
	for _, want := range wanted {
		if !strings.Contains(said, want) {
			t.Errorf("the audit does not say %q", want)
		}
	}
	if t.Failed() || strings.Count(said, "\n") != len(wanted) || strings.Contains(said, secret) {
		t.Fatalf("it says:\n%s", said)
	}
}

func TestWhatIsNormalIsNotReported(t *testing.T) {
	plain := audittest.Library(t, "libm.so.6", "")
	foreign, tooNew := audittest.ForOtherCPU(plain), audittest.Library(t, "libm.so.6", "GLIBC_2.99")
	s := shipment{
		files: map[string]string{"bin/python": "-> /bin/sh", "lib64": "-> lib", "share/doc.txt": "a word, and AKIA" + "IOSFODNN7EXAMPLE"},
		jars: map[string]map[string]string{"fat_2.12-1.jar": {
			"native/linux/libx.so": plain, "native/linux/ppc64/libx.so": foreign, "native/osx/libx.dylib": audittest.MachO, "native/alpine/libx.so": tooNew,
			"a/A.class": class(8, "shaded/scala/collection/IterableOnce"), "a/B.class": class(8), "a/For21.class": class(21),
			"META-INF/versions/21/a/A.class": class(21), "module-info.class": class(17),
		}},
	}
	s.wheel("normal", "manylinux_2_17_x86_64", map[string]string{
		"normal/_c.abi3.so":               plain,
		"normal/_c.cpython-311-darwin.so": audittest.MachO,
		"normal/_gpu.abi3.so":             audittest.Library(t, "libcuda.so.1", ""),
		"normal/_late.abi3.so":            audittest.Library(t, "libpreloaded.so", ""),
		"normal/lib/libpreloaded.so":      plain,
		"normal/attach_linux_x86.so":      foreign,
		"normal/tests/data/libsample.so":  foreign,
		"normal/dummy_server.key":         privateKey,
	})
	if said := s.judge(t); said != "" {
		t.Fatal(said)
	}
}
