package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sparkpack/sparkpack/internal/record/manifest"
)

// checks run in this order. Each adds its verdict to the report, and fails only if the image cannot be asked.
var checks = []func(*Scanner, context.Context, Site, *Report) error{
	(*Scanner).judgeCPUs,
	(*Scanner).judgeLinks,
	(*Scanner).judgeLibraries,
	(*Scanner).judgeJars,
	(*Scanner).judgeCredentials,
	(*Scanner).judgeLeftovers,
}

// Judge gives the verdict, once every shipped file has been seen.
func (s *Scanner) Judge(ctx context.Context, site Site) (Report, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	slices.SortFunc(s.binaries, func(a, b *binary) int { return compareMembers(a.member, b.member) })
	var report Report
	var err error
	for _, check := range checks {
		err = errors.Join(err, check(s, ctx, site, &report))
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
