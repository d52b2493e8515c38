package audit

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"
)

var loaders = map[string]string{"linux/amd64": "/lib64/ld-linux-x86-64.so.2", "linux/arm64": "/lib/ld-linux-aarch64.so.1"}

// need is one thing that a binary asks of the loader. Binaries with the same need get the same answer.
type need struct {
	library, version string
	// found is where the binary's own search path has the library among the shipped files; "" leaves it to the image.
	found Member
}

// needs leaves out what is plain without asking: a shipped library on the search path, with no version.
func (j *judge) needs(b *Binary) []need {
	var needs []need
	for _, library := range b.Needed {
		n := need{library: library}
		for _, folder := range b.Search {
			folder = strings.NewReplacer("${ORIGIN}", path.Dir(b.Name), "$ORIGIN", path.Dir(b.Name)).Replace(folder)
			if candidate := (Member{b.Role, b.File, path.Join(folder, library)}); j.libraries[candidate] {
				n.found = candidate
				break
			} else if path.IsAbs(folder) {
				n.found.Name += folder + ":" // the image may have this folder
			}
		}
		if !j.libraries[n.found] {
			needs = append(needs, n)
		}
		for _, n.version = range b.Versions[library] {
			needs = append(needs, n)
		}
	}
	return needs
}

// trace is the loader's answer for one binary.
type trace struct {
	missing map[string]bool
	tooOld  map[[2]string]string // by library and version: the file that lacks it
}

var (
	missingLine = regexp.MustCompile(`(?m)^\s*(\S+) => not found`)
	versionLine = regexp.MustCompile("(?m): (\\S+): version `(\\S+)' not found")
)

func parseTrace(answer string) trace {
	t := trace{map[string]bool{}, map[[2]string]string{}}
	for _, match := range missingLine.FindAllStringSubmatch(answer, -1) {
		t.missing[match[1]] = true
	}
	for _, match := range versionLine.FindAllStringSubmatch(answer, -1) {
		t.tooOld[[2]string{path.Base(match[1]), match[2]}] = match[1]
	}
	return t
}

// traceNeeds asks the loader about as few binaries as cover every distinct need.
func (j *judge) traceNeeds(ctx context.Context, site Site, binaries []*Binary, needs map[*Binary][]need) (map[need]trace, error) {
	binaries = slices.Clone(binaries)
	slices.SortStableFunc(binaries, func(a, b *Binary) int { return len(needs[b]) - len(needs[a]) })
	var paths []string
	askedOf := map[need]int{}
	for _, b := range binaries {
		before := len(askedOf)
		for _, n := range needs[b] {
			if _, asked := askedOf[n]; !asked {
				askedOf[n] = len(paths)
			}
		}
		if len(askedOf) > before {
			paths = append(paths, site.path(b.Member))
		}
	}
	libraries := ""
	if site.Environment != "" && binaries[0].File == "" {
		libraries = site.Environment + "/lib" // a shipped interpreter's search path serves every module that it loads
	}
	answers, err := site.ask(ctx, []string{"load", loaders[j.facts.Platform], libraries}, paths)
	traces := make([]trace, len(paths))
	for i := range traces {
		traces[i] = parseTrace(answers[i])
	}
	byNeed := map[need]trace{}
	for n, i := range askedOf {
		byNeed[n] = traces[i]
	}
	return byNeed, err
}
