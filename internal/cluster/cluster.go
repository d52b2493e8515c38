// Package cluster describes the executors that a build is for, and knows what each Spark release needs.
package cluster

import (
	"cmp"
	"slices"

	"github.com/sparkpack/sparkpack/internal/record/fault"
)

// Cluster is what the executors have. No stage asks how that was found out.
type Cluster struct {
	Spark
	// Image is the executors' image as the user wrote it. Digest is empty for this machine.
	Image, Digest string
	Platform      string // linux/amd64 or linux/arm64
	OS, Glibc     string
	// Interpreter is the path of the nodes' own Python, and Python its full version. Both are empty if they have none.
	Interpreter, Python string
	// Vendor suggests where jobs are submitted.
	Vendor string
}

// Package is a Python package that the cluster supplies, and that is therefore never downloaded or shipped.
type Package struct {
	Name string
	// Version is empty when what others ask of it does not matter.
	Version string
	// Extras are the packages behind each of its extras. They are shipped although it is not.
	Extras map[string][]string
	// CondaNeeds are the packages that conda's build of it brings along.
	CondaNeeds []string
}

var arrow = []string{"pandas", "pyarrow", "numpy"}

// Provided lists the packages that the cluster supplies.
func (c Cluster) Provided() []Package {
	return []Package{
		{Name: "py4j"},
		{Name: "pyspark", Version: c.Version, CondaNeeds: arrow, Extras: map[string][]string{
			"sql":             arrow,
			"pandas-on-spark": arrow,
			"ml":              {"numpy"},
			"mllib":           {"numpy"},
			"connect":         slices.Concat(arrow, []string{"grpcio", "grpcio-status", "googleapis-common-protos", "zstandard"}),
		}},
	}
}

// Package finds a supplied package by its normalised name.
func (c Cluster) Package(name string) (Package, bool) {
	for _, pkg := range c.Provided() {
		if pkg.Name == name {
			return pkg, true
		}
	}
	return Package{}, false
}

// Provides reports whether the cluster supplies the package.
func (c Cluster) Provides(name string) bool {
	_, ok := c.Package(name)
	return ok
}

// AlwaysProvides reports whether every cluster supplies the package, for what is decided before the cluster is known.
func AlwaysProvides(name string) bool { return Cluster{}.Provides(name) }

// ChooseSpark settles the cluster's Spark from the version that was found in the image and the one that was asked for.
// With no image, the Spark that was found is only this machine's, and gives way.
func ChooseSpark(image, found, asked string) (Spark, error) {
	if asked == "" {
		if found == "" && image != "" {
			return Spark{}, fault.Input("%s has no Spark, so the cluster's version is not known", image).
				WithFix("set `spark`, for example --spark %s", DefaultVersion)
		}
		return Find(cmp.Or(found, DefaultVersion))
	}
	spark, err := Find(asked)
	switch {
	case err != nil:
		return spark, err
	case found == spark.Version || MinorOf(found) == asked:
		return Find(found)
	case found != "" && image != "":
		return spark, fault.Input("spark is set to %s, and %s has Spark %s", asked, image, found).
			WithFix("remove the option, or name the image that the executors run")
	}
	return spark, nil
}
