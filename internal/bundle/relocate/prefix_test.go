package relocate

import (
	"bytes"
	"strings"
	"testing"

	"github.com/sparkpack/sparkpack/internal/store/archive"
)

func replaced(t *testing.T, text, prefix string) (string, bool) {
	t.Helper()
	result, err := replacePrefix("file", strings.NewReader(text), prefix)
	if err != nil {
		t.Fatal(err)
	}
	data, err := archive.ReadAll(result.content)
	if err != nil {
		t.Fatal(err)
	}
	return string(data), result.stuck
}

func TestOnlyWholePathsAreReplacedInText(t *testing.T) {
	for text, want := range map[string]string{
		"/env":                         "@",
		"-L/env/lib -isystem/x":        "-L@/lib -isystem/x",
		"file:///env/etc:/env":         "file://@/etc:@",
		"${HERE:-/env}, made in /env.": "${HERE:-@}, made in @.",
		"ca=/env/ssl/cacert.pem":       "ca=" + Roots,
		"/env/ssl/cert.pem.old":        "@/ssl/cert.pem.old",
		"#!/usr/bin/env sh":            "#!/usr/bin/env sh",
		"/env2 /env.old /a/env":        "/env2 /env.old /a/env",
	} {
		if got, _ := replaced(t, text, "/env"); got != strings.ReplaceAll(want, "@", Anchor) {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestAMentionIsFoundOnceWhereverABlockEnds(t *testing.T) {
	const path = "/some/env/ssl/cacert.pem"
	for offset := scanBlock - len(path) - 4; offset < scanBlock+4; offset++ {
		space := strings.Repeat(" ", offset)
		if got, _ := replaced(t, space+path+" /some/env", "/some/env"); got != space+Roots+" "+Anchor {
			t.Fatalf("at %d: %q", offset, strings.TrimSpace(got))
		}
	}
}

// installed is a binary file as conda installs it at prefix.
func installed(prefix, text string) string {
	padding := strings.Count(text, "@") * (placeholderLength - len(prefix))
	return "head\x00" + strings.ReplaceAll(text, "@", prefix) + strings.Repeat("\x00", padding) + "\x00tail"
}

func TestACondaBinaryBecomesWhatCondaWouldInstallAtTheAnchor(t *testing.T) {
	for _, length := range []int{2, len(Anchor), 100, placeholderLength} {
		prefix := "/" + strings.Repeat("p", length-1)
		for _, text := range []string{"@", "OPENSSLDIR: \"@/ssl\"", "-I@/include -L@/lib"} {
			if got, stuck := replaced(t, installed(prefix, text), prefix); got != installed(Anchor, text) || stuck {
				t.Errorf("%q at a prefix of %d became %q", text, length, got)
			}
		}
	}
}

func TestAProgramCompiledInPlaceKeepsEveryOffset(t *testing.T) {
	const prefix = "/home/me/project/.venv"
	if got, stuck := replaced(t, "\x7fELF\x00"+prefix+"/lib\x00next", prefix); got != "\x7fELF\x00"+Anchor+"///////lib\x00next" || stuck {
		t.Errorf("became %q", got)
	}
	if got, stuck := replaced(t, "\x7fELF\x00/env/lib\x00next", "/env"); got != "\x7fELF\x00/env/lib\x00next" || !stuck {
		t.Errorf("with no room, became %q", got)
	}
}

func FuzzABinaryKeepsItsLength(f *testing.F) {
	f.Add([]byte(installed("/env", "@/a:@/ssl/cert.pem")), "/env")
	f.Add([]byte("\x7fELF\x00/a/long/enough/prefix/ssl/cert.pem"), "/a/long/enough/prefix")
	f.Fuzz(func(t *testing.T, data []byte, prefix string) {
		got, _ := replaced(t, string(data), "/"+strings.TrimPrefix(prefix, "/"))
		if bytes.IndexByte(data, 0) >= 0 && len(got) != len(data) {
			t.Errorf("%q became %q", data, got)
		}
	})
}
