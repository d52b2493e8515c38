package install

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/sparkpack/sparkpack/internal/bundle/formats"
	"github.com/sparkpack/sparkpack/internal/cluster"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/lockfile"
	"github.com/sparkpack/sparkpack/internal/runtime/mirrors"
	"github.com/sparkpack/sparkpack/internal/source/project"
)

func clusterOf(spark, python string) cluster.Cluster {
	found, _ := cluster.Find(spark)
	c := cluster.Cluster{Spark: found, Image: "image", Platform: "linux/amd64", Python: python}
	if python != "" {
		c.Interpreter = "/usr/bin/python3"
	}
	return c
}

func TestChoosingPython(t *testing.T) {
	for name, test := range map[string]struct {
		nodes, requires string
		choice          PythonChoice
		want            string
		warns           bool
	}{
		"the nodes' own":               {nodes: "3.9.2", want: "3.9"},
		"the newest, with none":        {want: "3.11"},
		"the project's range":          {nodes: "3.9.2", requires: ">=3.10.4,<3.11", want: "3.10"},
		"the option":                   {nodes: "3.9.2", choice: PythonChoice{Asked: "3.10"}, want: "3.10"},
		"the lock's":                   {nodes: "3.9.2", choice: PythonChoice{Locked: "3.10.14"}, want: "3.10"},
		"not a laptop's newer one":     {nodes: "3.13.1", want: "3.11"},
		"the one that runs this Spark": {nodes: "3.12.3", choice: PythonChoice{SparkInImage: true}, want: "3.12", warns: true},
		"beyond Spark, if insisted on": {nodes: "3.9.2", requires: ">=3.13", want: "3.13", warns: true},
		"an option that is ruled out":  {requires: ">=3.11", choice: PythonChoice{Asked: "3.9"}, want: "rules out 3.9"},
		"YAML's 3.10":                  {choice: PythonChoice{Asked: "3.1"}, want: "in quotes"},
		"a patch version":              {choice: PythonChoice{Asked: "3.11.2"}, want: "expected a minor version"},
		"a venv":                       {nodes: "3.9.2", choice: PythonChoice{Format: formats.Venv}, want: "3.9.2"},
		"a venv of too old a Python":   {nodes: "3.9.2", requires: ">=3.10", choice: PythonChoice{Format: formats.Venv}, want: "project needs >=3.10"},
		"a venv of no Python":          {choice: PythonChoice{Format: formats.Venv}, want: "image has none"},
	} {
		c := test.choice
		c.Cluster, c.Project = clusterOf("3.5", test.nodes), &project.Project{RequiresPython: project.Requirement{Specifier: test.requires}}
		if c.Format == "" {
			c.Format = formats.UV
		}
		got, remarks, err := c.Choose()
		if err != nil && strings.Contains(test.want, " ") && strings.Contains(err.Error()+fault.All(err)[0].Fix, test.want) {
			continue
		}
		if err != nil || got != test.want || len(remarks.Warnings) > 0 != test.warns {
			t.Errorf("%s: %q, %v, %v", name, got, remarks.Warnings, err)
		}
	}
}

func TestTheClustersPackagesGiveWayToTheirExtras(t *testing.T) {
	plan := Plan{Cluster: clusterOf("4.1", ""), Project: &project.Project{Requirements: []project.Requirement{
		{Name: "py4j"}, {Name: "six"}, {Name: "pyspark", Extras: []string{"ml"}, Marker: "os_name == 'posix'"},
	}}}
	got := plan.requirements()
	if len(got) != 2 || got[0].Name != "six" || got[1].Name != "numpy" || got[1].Marker != "os_name == 'posix'" {
		t.Errorf("%+v", got)
	}
}

func TestTheProjectsOwnLockComesBeforeOurs(t *testing.T) {
	pins := lockfile.Pins{Conda: make([]lockfile.Conda, 1), Wheels: make([]lockfile.Wheel, 1), Jars: make([]lockfile.Jar, 1)}
	for want, p := range map[string]*project.Project{
		"1 1": {},
		"1 0": {Lock: &project.Lock{}},
		"0 0": {Conda: &project.Conda{Explicit: map[string][]string{}}},
	} {
		got := Obey(Plan{Project: p, Python: "3.11"}, pins)
		if fmt.Sprint(len(got.Pins.Conda), len(got.Pins.Wheels)) != want || got.Pins.Jars != nil || !got.Obeyed {
			t.Errorf("want %s conda and wheel pins: %+v", want, got)
		}
	}
}

func TestOnlyTheLimitsThatConflictAreGivenUp(t *testing.T) {
	conflict := &Failure{Diagnosis: fault.Environment("no solution")}
	limits := map[string]string{"numpy": "<2", "pandas": "<3", "pyarrow": "<26"}
	got, held, err := solveWithin(limits, func(limits map[string]string) (int, error) {
		if limits["pandas"] != "" {
			return 0, conflict
		}
		return len(limits), nil
	})
	if err != nil || got != 2 || !slices.Equal(slices.Sorted(maps.Keys(held)), []string{"numpy", "pyarrow"}) {
		t.Errorf("%d, %v, %v", got, held, err)
	}
	tries := 0
	if _, _, err := solveWithin(limits, func(map[string]string) (int, error) {
		tries++
		return 0, &Failure{Diagnosis: fault.Outside("no network")}
	}); err == nil || tries != 1 {
		t.Errorf("a network's failure was tried %d times: %v", tries, err)
	}
}

func TestAPinKeepsTheHashOfTheWheelThatWasInstalled(t *testing.T) {
	names := wheelNames([]candidate{{Wheels: []download{
		{URL: "https://files.invalid/a-1%2Bcpu-cp311-cp311-manylinux2014_x86_64.manylinux_2_17_x86_64.whl", Hashes: map[string]string{"sha256": "old"}},
		{Name: "a-1-cp311-cp311-manylinux_2_28_x86_64.whl", Hashes: map[string]string{"sha256": "new", "md5": "weak"}},
	}}})
	installed := []string{"cp311-cp311-manylinux_2_17_x86_64"}
	if len(names) != 2 || !hasTag(names["sha256:old"], installed) || hasTag(names["sha256:new"], installed) || hasTag(names["sha256:sdist"], installed) {
		t.Errorf("%v", names)
	}
}

func TestANewTokenOrProxyDoesNotChangeThePlan(t *testing.T) {
	got := BuildSettingsOf(&mirrors.Settings{Env: []string{
		"https_proxy=http://proxy.invalid", "UV_INDEX_TEAM_PASSWORD=new", "UV_INDEX_TEAM_USERNAME=ci", "SETUPTOOLS_SCM_PRETEND_VERSION=2",
	}})
	if !slices.Equal(got.Variables, []string{"SETUPTOOLS_SCM_PRETEND_VERSION=2"}) {
		t.Error(got.Variables)
	}
}
