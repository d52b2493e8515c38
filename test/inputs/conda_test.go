//go:build slow

package inputs_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

func TestPipReplacesACondaPackageAndLeavesTheRestToConda(t *testing.T) {
	index := testenv.NewIndex(t, false)
	index.Add(t, "needs-both", "1.0", "idna", "six")
	dir := testenv.Files(t, map[string]string{"environment.yml": "\ufeffname: café\r\nchannels:\r\n  - conda-forge\r\n" +
		"dependencies:\r\n  - Python=3.10\r\n  - six=1.16\r\n  - idna=3.7\r\n  - pip:\r\n    - --extra-index-url " + index.Simple() + "\r\n    - six==1.17.0\r\n    - needs-both\r\n"})
	run := testenv.Build(t, dir, "spark4").MustBeGreen().MustShip(map[string]string{"six": "1.17.0", "idna": "3.7", "needs-both": "1.0"})
	if run.Package("six").Source != manifest.SourcePyPI || run.Package("idna").Source != manifest.SourceConda || !strings.HasPrefix(run.Manifest.Python, "3.10.") {
		t.Errorf("Python %s, %+v, %+v", run.Manifest.Python, run.Package("six"), run.Package("idna"))
	}
}

func TestAnExportFromAMac(t *testing.T) {
	export := "name: job\nchannels:\n  - conda-forge\ndependencies:\n  - appnope=0.1.4=pyhd8ed1ab_1\n  - libcxx=18.1.8=h3ed4263_7\n" +
		"  - python=3.11.9=h932a869_0_cpython\n  - pyyaml=6.0.2=py311h460d6c5_1\n%sprefix: /Users/someone/miniforge3/envs/job\n"
	dir := testenv.Files(t, map[string]string{"environment.yml": fmt.Sprintf(export, "")})
	testenv.Build(t, dir, "spark4").MustBeGreen().MustShip(map[string]string{"python": "3.11.9", "pyyaml": "6.0.2", "libcxx": ""}).MustRemark("exported on another platform")

	testenv.Write(t, dir, map[string]string{"environment.yml": fmt.Sprintf(export, "  - pyobjc-core=10.3.1=py311h09e6bbd_1\n  - pyobjc-framework-cocoa=10.3.1=py311h09e6bbd_1\n")})
	testenv.Build(t, dir, "spark4").MustBeRed(2, "pyobjc-core, pyobjc-framework-cocoa", "--from-history")
}

func TestCondaLocksAreObeyed(t *testing.T) {
	prefix := testenv.Conda(t, "python=3.11", "humanize")
	records, _ := filepath.Glob(filepath.Join(prefix, "conda-meta", "*.json"))
	index := testenv.NewIndex(t, false)
	wheel := index.Add(t, "gamma", "1.0")
	explicit, unified, versions := "# platform: linux-64\n@EXPLICIT\n", "version: 1\npackage:\n", map[string]string{}
	entry := "- {name: %q, manager: %s, platform: %s, url: %q, hash: {sha256: %q}, category: %s}\n"
	for _, path := range records {
		var record struct{ Name, Version, URL, MD5, SHA256 string }
		if err := json.Unmarshal([]byte(testenv.ReadFile(t, path)), &record); err != nil {
			t.Fatal(err)
		}
		versions[record.Name] = record.Version
		explicit += record.URL + "#" + record.MD5 + "\n"
		unified += fmt.Sprintf(entry, record.Name, "conda", "linux-64", record.URL, record.SHA256, "main")
	}
	absent := index.URL + "/files/gone/noarch/"
	explicit += absent + "pyspark-3.5.0-0.conda\n"
	unified += fmt.Sprintf(entry, "pytest", "conda", "linux-64", absent+"pytest-1-0.conda", "00", "dev") +
		fmt.Sprintf(entry, "appnope", "conda", "osx-arm64", absent+"appnope-1-0.conda", "00", "main") +
		fmt.Sprintf(entry, "gamma", "pip", "linux-64", index.URL+"/files/"+filepath.Base(wheel), strings.TrimPrefix(hashOf(t, wheel), "sha256:"), "main")

	t.Run("explicit", func(t *testing.T) {
		testenv.Build(t, testenv.Files(t, map[string]string{"spec-file.txt": explicit}), "spark4").MustBeGreen().MustShip(versions)
	})
	t.Run("conda-lock", func(t *testing.T) {
		dir := testenv.Files(t, map[string]string{"conda-lock.yml": unified, "environment.yml": "dependencies: [python, humanize, {pip: [gamma]}]\n"})
		testenv.Build(t, dir, "spark4").MustBeGreen().MustShip(versions).MustShip(map[string]string{"gamma": "1.0", "pytest": ""})
	})
}

func TestACondaPackageThatNeedsPysparkGetsTheClusters(t *testing.T) {
	index := testenv.NewIndex(t, false)
	index.AddConda(t, "team", "pyspark", "4.1.2")
	index.AddConda(t, "team", "pyspark", "4.2.0")
	index.AddConda(t, "team", "spark-plugin", "1.0", "pyspark >=4.1")
	index.AddConda(t, "team", "spark-plugin", "2.0", "pyspark >=4.2")
	dir := testenv.Files(t, map[string]string{"environment.yml": "channels: [" + index.URL + "/files/team, conda-forge]\ndependencies: [spark-plugin]\n"})
	testenv.Command(t, dir, nil, "lock", "--image", testenv.Image(t, "spark4"), "--runtime", "builtin").MustBeGreen().
		MustShip(map[string]string{"spark-plugin": "1.0", "pyspark": ""})
	if asked := strings.Join(index.Requests(), " "); strings.Contains(asked, "pyspark-") {
		t.Errorf("pyspark was downloaded: %s", asked)
	}
}
