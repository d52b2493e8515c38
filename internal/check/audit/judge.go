package audit

import (
	"context"
	"errors"
	"fmt"

	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/runtime/executor"
)

// checks run in this order. Each adds its verdict to the report, and fails only if the image cannot be asked.
var checks = []func(*judge, context.Context, Site, *Report) error{
	(*judge).judgeCPUs,
	(*judge).judgeLinks,
	(*judge).judgeLibraries,
	(*judge).judgeJars,
	(*judge).judgeCredentials,
	(*judge).judgeLeftovers,
}

// judge holds the findings against one image.
type judge struct {
	Findings
	facts     executor.Facts
	libraries map[Member]bool
}

// Judge gives the verdict on the findings, for the image of the site.
func (f Findings) Judge(ctx context.Context, site Site) (Report, error) {
	j := &judge{Findings: f, facts: site.Facts, libraries: map[Member]bool{}}
	for _, library := range f.Libraries {
		j.libraries[library] = true
	}
	var report Report
	var err error
	for _, check := range checks {
		err = errors.Join(err, check(j, ctx, site, &report))
	}
	return report, err
}

// Report is the audit's verdict. A failed check names its package where that is known.
type Report struct {
	Checks   []manifest.Check
	Warnings []Warning
}

// Warning is a finding that does not fail the build.
type Warning struct {
	Text    string
	Package string
}

// conclude adds the failures under the check's name or, when there are none, says what passed.
func (r *Report) conclude(name string, failures []manifest.Check, format string, args ...any) {
	if len(failures) == 0 {
		r.Checks = append(r.Checks, manifest.Check{Name: name, Status: manifest.Passed, Detail: fmt.Sprintf(format, args...)})
	}
	for _, failure := range failures {
		failure.Name, failure.Status = name, manifest.Failed
		r.Checks = append(r.Checks, failure)
	}
}

func (r *Report) warn(pkg, format string, args ...any) {
	r.Warnings = append(r.Warnings, Warning{fmt.Sprintf(format, args...), pkg})
}

// rank lets a sort go by a condition.
func rank(later bool) int {
	if later {
		return 1
	}
	return 0
}
