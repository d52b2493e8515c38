package e2e_test

import (
	"strings"
	"testing"

	"github.com/sparkpack/sparkpack/internal/bundle/formats"
	"github.com/sparkpack/sparkpack/internal/deliver/publish/publishtest"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

// pyFilesOnHost is an output folder whose one zip is the same for every Spark.
func pyFilesOnHost(t *testing.T, spark string) string {
	t.Helper()
	return publishtest.Folder(t, 1, 100, func(_ string, m *manifest.Manifest) {
		m.Format, m.Spark, m.Image = formats.PyFiles, spark, manifest.Image{Ref: manifest.HostImage}
		m.Files[0].Role = manifest.RolePyFiles
	})
}

func TestTheSamePyFilesForTwoSparksAreTwoReleases(t *testing.T) {
	store := t.TempDir()
	for _, spark := range []string{"3.5.7", "4.1.2"} {
		run := testenv.Command(t, store, nil, "publish", pyFilesOnHost(t, spark), "--to", store).MustBeGreen()
		folder := strings.TrimSuffix(strings.TrimPrefix(run.Release, "file://"), manifest.FileName)
		if script := testenv.ReadFile(t, folder, manifest.SubmitName); run.Manifest.Spark != spark || !strings.Contains(script, spark[:3]) {
			t.Errorf("Spark %s got the release for %s:\n%s", spark, run.Manifest.Spark, script)
		}
	}
	if releases := names(t, store+"/releases"); len(releases) != 2 {
		t.Errorf("the releases are %v", releases)
	}
}

// withFiles is an output folder whose manifest lists only its jar, under each of the roles.
func withFiles(t *testing.T, format formats.Format, roles ...manifest.Role) string {
	t.Helper()
	return publishtest.Folder(t, 1, 100, func(_ string, m *manifest.Manifest) {
		file := m.Files[1]
		m.Format, m.Files = format, nil
		for _, file.Role = range roles {
			m.Files = append(m.Files, file)
		}
	})
}

func TestAManifestThatLacksItsFormatsFileIsRefused(t *testing.T) {
	for _, traits := range formats.All {
		folders := []string{withFiles(t, traits.Format)}
		if traits.Transport.HasEnvironment() {
			folders = append(folders, withFiles(t, traits.Format, manifest.RoleJar))
		}
		for _, dir := range folders {
			for _, args := range [][]string{{"verify", dir}, {"snippet", dir}, {"publish", dir, "--to", t.TempDir()}} {
				testenv.Command(t, t.TempDir(), nil, args...).MustBeRed(2, "does not list the file", string(traits.Format), "build again")
			}
		}
	}
}

func TestABuildOfAJarAnAppOrNothingIsSound(t *testing.T) {
	nothing := testenv.Build(t, testenv.Files(t, map[string]string{"requirements.txt": "pyspark\n"}), "spark4", "--format", "py-files")
	testenv.Command(t, nothing.Dir, nil, "verify", nothing.MustBeGreen().OutDir(), "--runtime", "builtin").MustBeGreen()
	for _, dir := range []string{
		nothing.OutDir(), withFiles(t, formats.PyFiles, manifest.RoleJar), withFiles(t, formats.PyFiles, manifest.RoleApp),
	} {
		testenv.Command(t, dir, nil, "snippet", dir).MustBeGreen()
		testenv.Command(t, dir, nil, "publish", dir, "--to", t.TempDir()).MustBeGreen()
	}
}
