// Package diagnose turns what installers, the loader, Python and Spark print into a short cause and a fix.
package diagnose

import (
	"regexp"
	"strings"

	"github.com/sparkpack/sparkpack/internal/record/fault"
)

// signature is one known failure. Its texts may use the pattern's named groups, as ${name}.
type signature struct {
	pattern *regexp.Regexp
	kind    fault.Kind
	cause   string
	fix     string
}

func sign(kind fault.Kind, pattern, cause, fix string) signature {
	return signature{regexp.MustCompile(pattern), kind, cause, fix}
}

// match gives the first signature's reading of text, or nil. The group named "pkg" is the package behind it.
func match(signatures []signature, text string) *fault.Error {
	for _, s := range signatures {
		groups := s.pattern.FindStringSubmatchIndex(text)
		if groups == nil {
			continue
		}
		expand := func(template string) string { return string(s.pattern.ExpandString(nil, template, text, groups)) }
		return &fault.Error{Kind: s.kind, Cause: expand(s.cause), Fix: expand(s.fix), Package: expand("${pkg}")}
	}
	return nil
}

const (
	maxLines      = 8
	maxLineLength = 400
	maxOutput     = 256 << 10 // the reason for a failure is at the end of what a tool prints
)

var (
	colours     = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)
	credentials = regexp.MustCompile(`(://)[^/\s@]+@|(/t/)[\w-]{8,}`)
)

// clean readies a tool's output for matching, and for being quoted in a report.
func clean(output string) string {
	output = output[max(0, len(output)-maxOutput):]
	output = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(colours.ReplaceAllString(output, ""))
	return credentials.ReplaceAllString(strings.ToValidUTF8(output, "?"), "$1$2")
}

// Brief keeps the start and the end of a text that is longer than a few lines.
func Brief(text string) string {
	var lines []string
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		if runes := []rune(line); len(runes) > maxLineLength {
			line = string(runes[:maxLineLength]) + "…"
		}
		lines = append(lines, line)
	}
	if len(lines) > maxLines {
		lines = append(append(lines[:maxLines/2:maxLines/2], "…"), lines[len(lines)-maxLines/2+1:]...)
	}
	return strings.Join(lines, "\n")
}

var errorLine = regexp.MustCompile(`(?m)^\s*(?:error\b|ERROR\b|critical\b|×|[\w.]*(?:Error|Exception)\b|Exception in thread)`)

// lastWords is what a failed program said from its first error on or, if it named none, at its end.
func lastWords(output string) string {
	if at := errorLine.FindStringIndex(output); at != nil {
		return Brief(stackFrames.ReplaceAllString(output[at[0]:], ""))
	}
	lines := strings.Split(strings.TrimSpace(output), "\n")
	if words := Brief(strings.Join(lines[max(0, len(lines)-4):], "\n")); words != "" {
		return words
	}
	return "it printed nothing"
}

var stackFrames = regexp.MustCompile(`(?m)^\s+(?:at [\w$./<>]+\(.*|\.\.\. \d+ more)$`)
