package report

import (
	"strings"

	"github.com/sparkpack/sparkpack/internal/bundle/formats"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
)

func pypi(name, version string, size int64) manifest.Package {
	return manifest.Package{Name: name, Version: version, Source: manifest.SourcePyPI, Size: size}
}

func sampleManifest() *manifest.Manifest {
	return &manifest.Manifest{
		Name: "orders", Format: formats.UV, Platform: "linux/arm64", Python: "3.11.9", Spark: "4.1.2", Source: "requirements.txt",
		Image: manifest.Image{Ref: "apache/spark:4.1.2", Digest: "sha256:" + strings.Repeat("c", 64)},
		Files: []manifest.File{
			{Role: manifest.RoleEnvironment, Name: "orders-arm64-aaaaaaaaaaaa.tar.gz", SHA256: strings.Repeat("a", 64), Size: 90e6},
			{Role: manifest.RoleApp, Name: "job-bbbbbbbbbbbb.py", SHA256: strings.Repeat("b", 64), Size: 700},
		},
		Packages: []manifest.Package{pypi("pandas", "2.3.0", 60e6), pypi("pyarrow", "20.0.0", 120e6), pypi("PyYAML", "6.0", 3e6)},
		Checks: []manifest.Check{
			{Name: manifest.SparkCheck, Status: manifest.Passed, Detail: "two tasks ran"},
			{Name: "jars", Status: manifest.Skipped, Detail: "there are none"},
		},
		Warnings:  []manifest.Remark{{Text: "pandas is newer than Spark supports", Where: fault.Location{File: "requirements.txt", Line: 1}}},
		Notes:     []string{"Python follows the image"},
		ColdStart: manifest.ColdStart{UnpackSeconds: 2.04, ImportSeconds: 0.71},
	}
}

func greenOutcome() *Outcome {
	before := sampleManifest()
	before.Files[0].SHA256, before.Files[0].Size = strings.Repeat("d", 64), 80e6
	before.Packages = []manifest.Package{pypi("pandas", "2.2.0", 55e6), pypi("pyyaml", "6.0", 3e6), pypi("six", "1.16.0", 40e3)}
	m := sampleManifest()
	return &Outcome{
		Command: "build", Manifest: m, Out: "my out", Diff: Compare(before, m),
		Snippet: &Snippet{Target: "yarn", Language: "sh", Text: "spark-submit --archives 'a.tar.gz#environment' \\\n  job.py\n"},
	}
}

func redOutcome() *Outcome {
	o := greenOutcome()
	o.Manifest.Checks = append(o.Manifest.Checks, manifest.Check{
		Name: "imports", Status: manifest.Failed, Detail: "import cv2 failed\nImportError: libGL.so.1", Fix: "use `opencv-python-headless`",
		Package: "opencv-python", Where: fault.Location{File: "requirements.txt", Line: 3},
	})
	o.Errors, o.Out, o.Log = fault.All(o.Manifest.Failures()[0]), "", "out.failed/build.log"
	return o
}
