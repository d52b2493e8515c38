package install

import (
	"strings"
	"testing"

	"github.com/sparkpack/sparkpack/internal/install/inventory"
	"github.com/sparkpack/sparkpack/internal/record/lockfile"
	"github.com/sparkpack/sparkpack/internal/runtime/mirrors"
	"github.com/sparkpack/sparkpack/internal/source/project"
)

func TestUnmetRequirementsFollowWhatTheResolverFollowed(t *testing.T) {
	type installed map[string][]string // each at version 1, with its Requires-Dist
	for name, c := range map[string]struct {
		asked         project.Requirement
		wheels, conda installed
		overrides     []project.Requirement
		want          string
	}{
		"all there":       {wheels: installed{"top": {"Deep_One (>=1)", "pyspark>=9", "py4j"}, "deep-one": {"top"}}},
		"a direct one":    {want: "top"},
		"an indirect":     {wheels: installed{"top": {"Deep_One>=1"}}, want: "deep-one"},
		"a URL":           {wheels: installed{"top": {`deep @ https://files.invalid/a;b ; os_name == "nt"`}}, want: `deep (os_name == "nt")`},
		"an unused extra": {wheels: installed{"top": {`deep; extra == "more"`}}},
		"a used extra": {
			asked: project.Requirement{Extras: []string{"more-speed"}}, wheels: installed{"top": {`deep; 'More_Speed' == extra`}},
			want: "deep (" + alwaysTrue + ")",
		},
		"an extra behind a marker": {
			wheels: installed{"top": {`mid[a]; os_name == "nt"`}, "mid": {`mid[a,b]; extra == "a"`, `deep; extra == "b"`}},
			want:   `deep (os_name == "nt") and (` + alwaysTrue + ")",
		},
		"an override's marker": {
			wheels: installed{"top": {"deep"}}, overrides: []project.Requirement{{Name: "deep", Marker: `os_name == "never"`}},
			want: `deep (os_name == "never")`,
		},
		"conda's sloppy metadata": {conda: installed{"top": {"never-packaged"}}},
		"an extra of conda's": {
			asked: project.Requirement{Extras: []string{"a"}}, conda: installed{"top": {`deep; extra == "a"`}},
			want: "deep (" + alwaysTrue + ")",
		},
		"a wheel over conda's": {asked: project.Requirement{Specifier: ">=2"}, conda: installed{"top": nil}, want: "top"},
	} {
		c.asked.Name = "top"
		e := &builder{
			Session:   &Session{Config: Config{Settings: &mirrors.Settings{}}},
			Inventory: &inventory.Inventory{Distributions: map[string]inventory.Package{}},
			plan:      Plan{Project: &project.Project{Requirements: []project.Requirement{c.asked}, Overrides: c.overrides}},
		}
		for _, layer := range []installed{c.conda, c.wheels} {
			for name, requires := range layer {
				dist := inventory.Package{Dist: name, RequiresDist: requires}
				dist.Version = "1"
				e.Inventory.Distributions[name] = dist
			}
		}
		for name := range c.wheels {
			e.Pins.Wheels = append(e.Pins.Wheels, lockfile.Wheel{Name: name})
		}
		got := map[string]bool{}
		for _, req := range e.unmetRequirements() {
			got[strings.TrimSpace(req.Name+" "+req.Marker)] = true
		}
		if len(got) != min(1, len(c.want)) || c.want != "" && !got[c.want] {
			t.Errorf("%s: got %v, expected %q", name, got, c.want)
		}
	}
}

func TestOnlyRealCondaPackagesCanBeLacking(t *testing.T) {
	pins := []lockfile.Conda{{File: "linux-64/_openmp_mutex-4.5-2_gnu.conda"}, {File: "noarch/python-dateutil-2.9-0.conda"}}
	for spec, want := range map[string]bool{
		"_openmp_mutex >=4.5": false, "team::Python-Dateutil=2.9": false, "__glibc >=2.17": false, "py4j 0.10.*": false,
		"python >=3.9": true, "team/label/old::zlib[build=a]": true,
	} {
		if name, lacks := new(builder).lacksConda(pins, spec); lacks != want {
			t.Errorf("%s: %s is lacking: %v", spec, name, lacks)
		}
	}
}
