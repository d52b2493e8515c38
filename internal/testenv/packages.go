package testenv

import (
	"archive/zip"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// Conda is a kept prefix with the conda-forge packages. Tests must not change it.
func Conda(t testing.TB, specs ...string) string {
	t.Helper()
	return filepath.Join(Part(t, partName("conda", specs), func(dir string) error {
		return run(micromambaArgs(filepath.Join(dir, "env"), specs...)...)
	}), "env")
}

func micromambaArgs(prefix string, args ...string) []string {
	return append([]string{"micromamba", "create", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}, args...)
}

// Pip is a kept venv with the packages. Tests must not change it.
func Pip(t testing.TB, specs ...string) string {
	t.Helper()
	return Part(t, partName("pip", specs), func(dir string) error {
		if err := run("python3", "-m", "venv", dir); err != nil || len(specs) == 0 {
			return err
		}
		return run(append([]string{filepath.Join(dir, "bin", "pip"), "install"}, specs...)...)
	})
}

func partName(kind string, specs []string) string {
	joined := strings.Join(specs, " ")
	sum := sha256.Sum256([]byte(joined))
	return fmt.Sprintf("%s-%.24s-%x", kind, joined, sum[:4])
}

// SparkHome is a Spark of the full version, such as 4.1.2: the folder of the pyspark package.
func SparkHome(t testing.TB, version string) string {
	t.Helper()
	return filepath.Join(Part(t, "pyspark-"+version, func(dir string) error {
		// conda-forge's package installs several times faster, but not every release has one.
		prefix := filepath.Join(dir, "env")
		if run(micromambaArgs(prefix, "--no-deps", "pyspark=="+version)...) == nil {
			if os.Rename(filepath.Join(prefix, "pyspark"), filepath.Join(dir, "pyspark")) == nil {
				return os.RemoveAll(prefix)
			}
		}
		return run("python3", "-m", "pip", "install", "--no-deps", "--no-compile", "--no-cache-dir", "--ignore-requires-python", "--target", dir, "pyspark=="+version)
	}), "pyspark")
}

var nameSeparators = regexp.MustCompile(`[-_.]+`)

// Wheel writes a pure-Python wheel of the files into dir, and returns its path.
func Wheel(t testing.TB, dir, name, version string, files map[string]string, requires ...string) string {
	t.Helper()
	stem := strings.ToLower(nameSeparators.ReplaceAllString(name, "_")) + "-" + version
	info := stem + ".dist-info/"
	all := map[string]string{
		info + "METADATA": fmt.Sprintf("Metadata-Version: 2.1\nName: %s\nVersion: %s\n", name, version),
		info + "WHEEL":    "Wheel-Version: 1.0\nGenerator: testenv\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
	}
	for _, requirement := range requires {
		all[info+"METADATA"] += "Requires-Dist: " + requirement + "\n"
	}
	maps.Copy(all, files)
	var record strings.Builder
	for _, path := range slices.Sorted(maps.Keys(all)) {
		sum := sha256.Sum256([]byte(all[path]))
		fmt.Fprintf(&record, "%s,sha256=%s,%d\n", path, base64.RawURLEncoding.EncodeToString(sum[:]), len(all[path]))
	}
	all[info+"RECORD"] = record.String() + info + "RECORD,,\n"

	var wheel strings.Builder
	archive := zip.NewWriter(&wheel)
	for _, path := range slices.Sorted(maps.Keys(all)) {
		header := &zip.FileHeader{Name: path, Method: zip.Deflate, Modified: time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)}
		header.SetMode(0o644)
		entry, err := archive.CreateHeader(header)
		must(t, err)
		_, err = entry.Write([]byte(all[path]))
		must(t, err)
	}
	must(t, archive.Close())
	file := stem + "-py3-none-any.whl"
	Write(t, dir, map[string]string{file: wheel.String()})
	return filepath.Join(dir, file)
}
