package project

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	pep440 "github.com/aquasecurity/go-pep440-version"
)

var (
	poetryClause = regexp.MustCompile(`(\^|~=?|[<>=!]=?)?\s*([\w*][\w.*+!-]*)`)
	leadingZeros = regexp.MustCompile(`^(0\.){0,2}`)
	release      = regexp.MustCompile(`\d+(\.\d+)*`)
)

// poetryConstraint translates a Poetry constraint into PEP 440. That has no "or", so the specifier is the range that
// spans the alternatives, and the resolver chooses among them if it lands in a gap.
func poetryConstraint(constraint string) Requirement {
	var alternatives []string
	for alternative := range strings.FieldsFuncSeq(constraint, func(r rune) bool { return r == '|' }) {
		alternatives = append(alternatives, strings.Join(poetryClauses(alternative), ","))
	}
	if len(alternatives) < 2 {
		return Requirement{Specifier: strings.Join(alternatives, "")}
	}
	sortedBy := func(side byte) []string {
		return slices.SortedStableFunc(slices.Values(alternatives), func(a, b string) int {
			return compareBounds(bound(b, side), bound(a, side), side)
		})
	}
	newestFirst := sortedBy('>')
	span := bound(newestFirst[len(newestFirst)-1], '>') + "," + bound(sortedBy('<')[0], '<')
	return Requirement{Specifier: strings.Trim(span, ","), Alternatives: newestFirst}
}

// bound gives a clause that limits a specifier from below (side '>') or from above ('<'), if anything does.
func bound(specifier string, side byte) string {
	for _, parts := range poetryClause.FindAllStringSubmatch(specifier, -1) {
		operator := parts[1]
		version, isPrefix := strings.CutSuffix(parts[2], ".*")
		switch {
		case strings.HasPrefix(operator, string(side)):
			return parts[0]
		case operator != "==" && operator != "~=":
		case side == '<' && operator == "~=":
			return "<" + bump(version, max(0, releaseDots(version)-1))
		case side == '<' && isPrefix:
			return "<" + bump(version, releaseDots(version))
		default:
			return string(side) + "=" + strings.Split(version, "+")[0]
		}
	}
	return ""
}

// compareBounds orders two bounds of one side from low to high. An empty one lies furthest out.
func compareBounds(a, b string, side byte) int {
	outward := 1
	if side == '>' {
		outward = -1
	}
	x, errA := pep440.Parse(strings.TrimLeft(a, "<>="))
	y, errB := pep440.Parse(strings.TrimLeft(b, "<>="))
	if errA != nil || errB != nil {
		return outward * cmp.Compare(len(b), len(a))
	}
	return cmp.Or(x.Compare(y), outward*cmp.Compare(strings.Count(a, "="), strings.Count(b, "=")))
}

// hasGaps reports whether the specifier allows a release that no alternative does. A gap starts at or just after a bound.
func (r Requirement) hasGaps() bool {
	for _, alternative := range r.Alternatives {
		for _, parts := range poetryClause.FindAllStringSubmatch(alternative+","+bound(alternative, '<'), -1) {
			edge := release.FindString(parts[2])
			for _, version := range []string{edge, edge + ".0.0.0.1"} {
				if Allows(r.Specifier, version) && !r.Allows(version) {
					return true
				}
			}
		}
	}
	return false
}

// pythonSpecifier closes the gaps between alternatives by naming each Python in them that Spark could run on.
func pythonSpecifier(constraint string) string {
	const oldestMinor, minors, patches = 7, 20, 40
	req := poetryConstraint(constraint)
	if !req.hasGaps() {
		return req.Specifier
	}
	clauses := []string{req.Specifier}
	for minor := oldestMinor; minor < minors; minor++ {
		var excluded []string
		for patch := range patches {
			if version := fmt.Sprintf("3.%d.%d", minor, patch); Allows(req.Specifier, version) && !req.Allows(version) {
				excluded = append(excluded, "!="+version)
			}
		}
		if len(excluded) == patches {
			excluded = []string{fmt.Sprintf("!=3.%d.*", minor)}
		}
		clauses = append(clauses, excluded...)
	}
	return strings.Trim(strings.Join(clauses, ","), ",")
}

func isMalformed(specifier string) bool { return !specifierPattern.MatchString(specifier) }

func poetryClauses(constraint string) (clauses []string) {
	for _, parts := range poetryClause.FindAllStringSubmatch(constraint, -1) {
		operator, version := parts[1], parts[2]
		switch {
		case version == "*":
		case operator == "^":
			zeros := strings.Count(leadingZeros.FindString(release.FindString(version)), ".")
			clauses = append(clauses, ">="+version, "<"+bump(version, zeros))
		case operator == "~":
			clauses = append(clauses, ">="+version, "<"+bump(version, min(1, releaseDots(version))))
		case operator == "" || operator == "=":
			clauses = append(clauses, "=="+version)
		default:
			clauses = append(clauses, operator+version)
		}
	}
	return clauses
}

func releaseDots(version string) int { return strings.Count(release.FindString(version), ".") }

// bump raises the number at position by one, and drops what follows it.
func bump(version string, position int) string {
	numbers := strings.Split(release.FindString(version), ".")[:position+1]
	n, _ := strconv.Atoi(numbers[position])
	numbers[position] = strconv.Itoa(n + 1)
	return strings.Join(numbers, ".")
}

func pythonMarker(constraint string) string {
	req := poetryConstraint(constraint)
	var tests []string
	if req.hasGaps() {
		for _, alternative := range req.Alternatives {
			tests = append(tests, pythonMarker(alternative))
		}
		return strings.Join(tests, " or ")
	}
	for _, parts := range poetryClause.FindAllStringSubmatch(req.Specifier, -1) {
		variable := "python_version"
		if strings.Count(parts[2], ".") > 1 {
			variable = "python_full_version"
		}
		tests = append(tests, fmt.Sprintf("%s %s %q", variable, parts[1], parts[2]))
	}
	return strings.Join(tests, " and ")
}
