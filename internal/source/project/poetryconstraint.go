package project

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var poetryClause = regexp.MustCompile(`(\^|~=?|[<>=!]=?)?\s*([\w.*+!-]+)`)

// poetrySpecifier translates a Poetry constraint into PEP 440. That has no "or", so alternatives become the range that spans them.
func poetrySpecifier(constraint string) string {
	alternatives := strings.FieldsFunc(constraint, func(r rune) bool { return r == '|' })
	var clauses []string
	for i, alternative := range alternatives {
		for _, clause := range poetryClauses(alternative) {
			switch exact, isExact := strings.CutPrefix(clause, "=="); {
			case len(alternatives) == 1, i == 0 && clause[0] == '>', i == len(alternatives)-1 && clause[0] == '<':
				clauses = append(clauses, clause)
			case i == 0 && isExact:
				clauses = append(clauses, ">="+strings.TrimSuffix(exact, ".*"))
			case i == len(alternatives)-1 && isExact:
				exact = strings.TrimSuffix(exact, ".*")
				clauses = append(clauses, "<"+bump(exact, strings.Count(exact, ".")))
			}
		}
	}
	return strings.Join(clauses, ",")
}

func poetryClauses(constraint string) (clauses []string) {
	for _, parts := range poetryClause.FindAllStringSubmatch(constraint, -1) {
		operator, version := parts[1], parts[2]
		switch {
		case version == "*":
		case operator == "^":
			numbers := strings.Split(version, ".")
			first := slices.IndexFunc(numbers, func(n string) bool { return n != "0" })
			if first < 0 {
				first = len(numbers) - 1
			}
			clauses = append(clauses, ">="+version, "<"+bump(version, first))
		case operator == "~":
			clauses = append(clauses, ">="+version, "<"+bump(version, min(1, strings.Count(version, "."))))
		case operator == "" || operator == "=":
			clauses = append(clauses, "=="+version)
		default:
			clauses = append(clauses, operator+version)
		}
	}
	return clauses
}

// bump raises the number at position by one, and drops what follows it.
func bump(version string, position int) string {
	numbers := strings.Split(version, ".")[:position+1]
	n, _ := strconv.Atoi(regexp.MustCompile(`^\d*`).FindString(numbers[position]))
	numbers[position] = strconv.Itoa(n + 1)
	return strings.Join(numbers, ".")
}

func pythonMarker(constraint string) string {
	var tests []string
	for _, parts := range poetryClause.FindAllStringSubmatch(poetrySpecifier(constraint), -1) {
		variable := "python_version"
		if strings.Count(parts[2], ".") > 1 {
			variable = "python_full_version"
		}
		tests = append(tests, fmt.Sprintf("%s %s %q", variable, parts[1], parts[2]))
	}
	return strings.Join(tests, " and ")
}
