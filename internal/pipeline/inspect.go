package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	spark "github.com/sparkpack/sparkpack/internal/cluster"
	"github.com/sparkpack/sparkpack/internal/deliver/snippet"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/lockfile"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/record/progress"
	"github.com/sparkpack/sparkpack/internal/runtime/executor"
	"github.com/sparkpack/sparkpack/internal/runtime/tools"
	"github.com/sparkpack/sparkpack/internal/source/project"
)

// inspect opens the executors' image, at the locked digest if there is one, and settles Spark and Python.
func (j *job) inspect(ctx context.Context) error {
	return j.stage("inspect", func(stage progress.Stage) (string, error) {
		request, err := j.imageRequest(stage)
		if err != nil {
			return "", err
		}
		if err := j.openLocked(ctx, request); err != nil {
			return "", err
		}
		m := j.manifest
		if j.cluster, err = j.describeExecutor(j.executor, m); err != nil {
			return "", err
		}
		if m.Python, err = j.choosePython(); err != nil {
			return "", err
		}
		if m.Target, err = snippet.Choose(j.Target, j.executor.Vendor, m.Format); err != nil {
			return "", err
		}
		if err := j.startSection(); err != nil {
			return "", err
		}
		return fmt.Sprintf("%s, glibc %s, Spark %s, Python %s", m.Platform, m.Glibc, m.Spark, m.Python), nil
	})
}

func (r *run) imageRequest(stage progress.Stage) (executor.Request, error) {
	c, err := r.cache()
	return executor.Request{Ref: cmp.Or(r.Image, manifest.HostImage), Platform: r.Platform, Runtime: r.Runtime, Cache: c, Stage: stage}, err
}

// openLocked finds the lock's section, opens its image, and sees whether the tag has moved since.
func (j *job) openLocked(ctx context.Context, request executor.Request) (err error) {
	key := lockfile.Key{Image: request.Ref, Platform: cmp.Or(j.Platform, "linux/amd64"), Format: j.manifest.Format, Source: j.manifest.Source}
	if j.lockFile.Find(key) == nil && j.Platform == "" && len(j.lockFile.Builds) > 0 && request.Ref != manifest.HostImage {
		if _, key.Platform, err = executor.Resolve(ctx, request); err != nil { // the image may have only another platform
			return err
		}
	}
	pinned := request
	if locked := j.lockFile.Find(key); locked != nil && !j.upgrading("image") {
		pinned.Digest, pinned.Platform = locked.Digest, locked.Platform
	}
	if j.executor, err = executor.Open(ctx, pinned); err != nil {
		if failure := fault.All(err)[0]; pinned.Digest != "" && failure.Kind == fault.KindInput {
			failure.Fix = strings.TrimPrefix(failure.Fix+"; ", "; ") + "if the locked image is gone, run `" + j.lockCommand() + " --upgrade image`"
		}
		return err
	}
	key.Platform = j.executor.Platform
	j.section.Key, j.locked = key, j.lockFile.Find(key)
	if pinned.Digest == "" || j.solveAgain {
		return nil
	}
	return j.findTag(ctx, request)
}

// tagWait is how long a locked build waits for a registry that it can do without.
const tagWait = 20 * time.Second

func (j *job) findTag(ctx context.Context, request executor.Request) error {
	request.Platform = j.executor.Platform
	if j.store == "" {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, tagWait)
		defer cancel()
	}
	digest, _, err := executor.Resolve(ctx, request)
	switch {
	case err != nil && (j.store != "" || fault.All(err)[0].Kind != fault.KindOutside):
		return err
	case err != nil:
		j.warn("%s could not be reached, so only the locked digest was tested, and the tag may have moved", request.Ref)
	case digest != j.executor.Digest:
		j.movedTo = digest
	}
	return nil
}

// describeExecutor records an executor's facts, and says which Spark the cluster runs.
func (r *run) describeExecutor(e *executor.Executor, m *manifest.Manifest) (spark.Cluster, error) {
	r.outcome.Runtime = e.Sandbox.Runtime()
	m.Platform, m.Glibc = e.Platform, e.Glibc
	m.Image = manifest.Image{Ref: e.Ref, Digest: e.Digest, Defaulted: r.Image == ""}
	cluster, err := r.findCluster(e)
	if err != nil {
		return cluster, err
	}
	m.Spark, m.Scala = cluster.Version, cluster.Scala
	if cluster.Version == e.SparkVersion {
		m.Scala = cmp.Or(e.ScalaVersion, m.Scala)
	}
	if cluster.Untried {
		m.Notes = append(m.Notes, fmt.Sprintf("Spark %s is newer than this sparkpack, which applies the limits of %s", cluster.Version, cluster.Minor))
	}
	return cluster, nil
}

func (r *run) findCluster(e *executor.Executor) (spark.Cluster, error) {
	onHost := e.Ref == manifest.HostImage
	if r.Spark == "" {
		if e.SparkVersion == "" && !onHost {
			return spark.Cluster{}, fault.Input("%s has no Spark, so the cluster's version is not known", e.Ref).
				WithFix("set `spark`, for example --spark %s", spark.DefaultVersion)
		}
		return spark.Find(cmp.Or(e.SparkVersion, spark.DefaultVersion))
	}
	asked, err := spark.Find(r.Spark)
	switch {
	case err != nil:
		return asked, err
	case e.SparkVersion == asked.Version || spark.MinorOf(e.SparkVersion) == r.Spark:
		return spark.Find(e.SparkVersion)
	case e.SparkVersion != "" && !onHost:
		return asked, fault.Input("spark is set to %s, and %s has Spark %s", r.Spark, e.Ref, e.SparkVersion).
			WithFix("remove the option, or name the image that the executors run")
	}
	return asked, nil
}

// choosePython gives a minor version for a format that carries Python, and else the image's full version.
func (j *job) choosePython() (string, error) {
	wanted, asked, ofImage := j.project.RequiresPython, spark.MinorOf(j.Python), spark.MinorOf(j.executor.PythonVersion)
	supported := j.cluster.Pythons()
	if j.Python != "" && asked != j.Python {
		return "", fault.Input("python cannot be %q: expected a minor version", j.Python).WithFix("write it like %s", supported[0])
	}
	if asked == "3.1" {
		return "", fault.Input("python is 3.1, which is how YAML reads an unquoted 3.10").WithFix("write \"3.10\", in quotes")
	}
	if !j.manifest.Format.Traits().OwnPython {
		return j.executor.PythonVersion, j.checkImagePython(asked)
	}
	if locked := j.project.LockedPython(tools.Platforms[j.executor.Platform].Conda); locked != "" {
		wanted.Specifier = "==" + locked
	}
	choices := slices.Clone(supported)
	if j.executor.SparkVersion == j.cluster.Version || slices.Contains(supported, ofImage) {
		choices = slices.Insert(choices, 0, ofImage)
	}
	if j.locked != nil && !j.upgrading("python") && j.locked.Digest == "" { // this machine's Python may change, and the lock's should not
		choices = slices.Insert(choices, 0, spark.MinorOf(j.locked.Python))
	}
	for minor := 7; minor < 20; minor++ { // what the project insists on, although this Spark does not support it
		choices = append(choices, fmt.Sprintf("3.%d", minor))
	}
	if asked != "" {
		choices = []string{asked}
	}
	i := slices.IndexFunc(choices, func(minor string) bool { return minor != "" && allowsMinor(wanted.Specifier, minor) })
	if i < 0 {
		return "", fault.Input("the project needs Python %s, which rules out %s", wanted.Specifier, cmp.Or(asked, "every Python that Spark runs on")).
			At(wanted.Where).WithFix("Spark %s supports Python %s to %s", j.cluster.Minor, supported[len(supported)-1], supported[0])
	}
	if !slices.Contains(supported, choices[i]) {
		j.manifest.Warnings = append(j.manifest.Warnings, manifest.Remark{Where: wanted.Where, Text: fmt.Sprintf(
			"Spark %s supports Python %s to %s, not %s; your choice is kept", j.cluster.Minor, supported[len(supported)-1], supported[0], choices[i])})
	}
	return choices[i], nil
}

func allowsMinor(specifier, minor string) bool {
	for patch := range 40 {
		if project.Allows(specifier, fmt.Sprintf("%s.%d", minor, patch)) {
			return true
		}
	}
	return false
}

func (j *job) checkImagePython(asked string) error {
	e, wanted := j.executor, j.project.RequiresPython
	const fix = "use format uv, which carries its own Python"
	j.manifest.Interpreter = e.Python
	switch {
	case e.Python == "":
		return fault.Input("format %s runs on the image's Python, and %s has none", j.manifest.Format, e.Ref).WithFix(fix)
	case asked != "" && asked != spark.MinorOf(e.PythonVersion):
		return fault.Input("format %s runs on the image's Python %s, and python is set to %s", j.manifest.Format, e.PythonVersion, asked).WithFix(fix)
	case !project.Allows(wanted.Specifier, e.PythonVersion):
		return fault.Input("format %s runs on the image's Python %s, and the project needs %s", j.manifest.Format, e.PythonVersion, wanted.Specifier).
			At(wanted.Where).WithFix(fix)
	}
	return nil
}
