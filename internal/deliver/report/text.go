package report

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/charmbracelet/x/ansi"

	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
)

const (
	maxFailures     = 10 // the log and report.md have the rest
	maxCauseLines   = 12
	maxFilesOfRole  = 3
	maxBuildChanges = 8
)

// Text writes a command's closing words: what was built, what was proved and what to run next, or what failed.
func Text(w io.Writer, o *Outcome) {
	switch {
	case o.Green() && o.Command == "snippet" && o.Snippet != nil: // alone, so that it can be piped
		fmt.Fprintln(w, strings.TrimRight(o.Snippet.Text, "\n"))
		return
	case o.Green() && o.Cache != nil:
		fmt.Fprint(w, Plain(o.Cache.text()))
		return
	}
	s := screen{w, paintFor(w)}
	s.verdict(o)
	if m := o.Manifest; m != nil && o.Command != "diff" {
		if o.Green() {
			s.built(o)
			s.proved(o)
			s.section("Notes", m.Notes)
		}
		s.cuda(m)
		s.warnings(m)
	}
	s.changes(o)
	if o.Green() {
		s.section("Next", nextCommands(o))
	} else {
		s.failures(o)
	}
}

type screen struct {
	w     io.Writer
	paint paint
}

func (s screen) verdict(o *Outcome) {
	mark := s.paint.on(green, "✓")
	if !o.Green() {
		mark = s.paint.on(red, "✗")
	}
	fmt.Fprintf(s.w, "\n%s %s\n", mark, s.paint.on(bold, oneLine(o.Verdict())))
	for _, sentence := range o.proof() {
		fmt.Fprintln(s.w, "  "+oneLine(sentence))
	}
}

// section writes nothing when there are no lines.
func (s screen) section(title string, lines []string) {
	if len(lines) > 0 {
		fmt.Fprintln(s.w, "\n"+s.paint.on(bold, title))
	}
	for _, line := range lines {
		fmt.Fprintln(s.w, "  "+strings.ReplaceAll(Plain(line), "\n", "\n  "))
	}
}

var foldedRoles = map[manifest.Role]string{manifest.RoleJar: "jar", manifest.RoleApp: "script"}

func (s screen) built(o *Outcome) {
	m := o.Manifest
	if len(m.Files) == 0 {
		return
	}
	var lines, folded []string
	for _, role := range []manifest.Role{manifest.RoleEnvironment, manifest.RoleWheel, manifest.RolePyFiles, manifest.RoleJar, manifest.RoleApp} {
		files := m.FilesWith(role)
		if noun, folds := foldedRoles[role]; folds && len(files) > maxFilesOfRole {
			folded = append(folded, count(len(files), noun)+" ("+size((&manifest.Manifest{Files: files}).Size())+")")
			continue
		}
		for _, file := range files {
			lines = append(lines, cmp.Or(file.URL, filepath.Join(o.Out, file.Name))+" ("+size(file.Size)+")")
		}
	}
	if len(folded) > 0 {
		lines = append(lines, strings.Join(folded, " and "))
	}
	facts := "format " + string(m.Format)
	if m.Python != "" {
		facts += ", Python " + m.Python
	}
	if facts += ", " + count(len(m.Packages), "package"); m.Source != "" {
		facts += " from " + m.Source
	}
	if cold := m.ColdStart; cold != (manifest.ColdStart{}) {
		facts += "; unpacks in " + seconds(cold.UnpackSeconds) + ", imports in " + seconds(cold.ImportSeconds)
	}
	lines = append(lines, facts)
	if o.Release != "" {
		lines = append(lines, "published at "+o.Release)
	}
	s.section("Files", lines)
}

var statusMarks = map[manifest.Status]string{manifest.Passed: "✓", manifest.Failed: "✗", manifest.Skipped: "-"}

// mainChecks are those about the user's own packages, job and tests.
var mainChecks = []string{"imports", "job", "test"}

// proved lists the checks. Only `verify` has room to say what each found: report.md does that for a build.
func (s screen) proved(o *Outcome) {
	var rows [][]string
	var others []string
	for _, check := range o.Manifest.Checks {
		switch {
		case check.Status == manifest.Skipped:
			rows = append(rows, []string{statusMarks[check.Status] + " " + check.Name, "skipped: " + check.Detail})
		case check.Status == manifest.Failed || o.Command == "verify" || slices.Contains(mainChecks, check.Name):
			rows = append(rows, []string{statusMarks[check.Status] + " " + check.Name, check.Detail})
		case !slices.Contains(others, check.Name):
			others = append(others, check.Name)
		}
	}
	lines := strings.FieldsFunc(columns("", rows), func(r rune) bool { return r == '\n' })
	if len(others) > 0 {
		lines = slices.Insert(lines, 0, statusMarks[manifest.Passed]+" "+strings.Join(others, ", "))
	}
	s.section("Checks", lines)
}

func (s screen) cuda(m *manifest.Manifest) {
	if summary, ways := cudaAdvice(m.Packages); summary != "" {
		fmt.Fprintln(s.w, "\n"+strings.Join(append([]string{summary}, ways...), "\n  "))
	}
}

func (s screen) warnings(m *manifest.Manifest) {
	if len(m.Warnings) > 0 {
		fmt.Fprintln(s.w)
	}
	for _, warning := range m.Warnings {
		fmt.Fprintln(s.w, s.paint.on(yellow, "warning:"), oneLine(remark(warning)))
	}
}

var changeMarks = map[string]string{"added": "+", "removed": "-", "changed": "~"}

func changeRows(changes []Change) [][]string {
	var rows [][]string
	for _, c := range changes {
		versions := shortHash(c.Old) + shortHash(c.New)
		if c.verb() == "changed" {
			versions = shortHash(c.Old) + " → " + shortHash(c.New)
		}
		rows = append(rows, []string{changeMarks[c.verb()] + " " + c.Name, versions, growth(c.Growth)})
	}
	return rows
}

func (s screen) changes(o *Outcome) {
	if findings := o.driftFindings(); len(findings) > 0 {
		s.section("Since the lock was written", findings)
		fmt.Fprint(s.w, columns("  ", changeRows(o.Drift.Updates)))
	}
	if o.Diff != nil {
		rows := changeRows(slices.Concat(o.Diff.Facts, o.Diff.Packages))
		if o.Command != "diff" {
			s.section(oneLine(o.Diff.title()), []string{o.Diff.summary()})
		}
		if more := len(rows) - maxBuildChanges; more > 1 && o.Command == "build" {
			rows = append(rows[:maxBuildChanges], []string{fmt.Sprintf("… and %d more", more), "in " + manifest.ReportName})
		}
		fmt.Fprint(s.w, columns("  ", rows))
		s.section("On the new cluster", o.Diff.Breaks)
	}
}

func (s screen) failures(o *Outcome) {
	for _, e := range o.Errors[:min(len(o.Errors), maxFailures)] {
		s.failure(e)
	}
	if more := len(o.Errors) - maxFailures; more > 0 {
		fmt.Fprintf(s.w, "\n… and %d more\n", more)
	}
	if o.Log != "" {
		fmt.Fprintln(s.w, "\nThe full log is", oneLine(o.Log))
	}
}

func (s screen) failure(e *fault.Error) {
	field := func(colour, label, text string) {
		lines := strings.Split(strings.TrimSpace(Plain(text)), "\n")
		if len(lines) > maxCauseLines {
			lines = append(lines[:maxCauseLines], "…")
		}
		if lines[0] != "" {
			fmt.Fprintln(s.w, s.paint.on(colour, label), strings.Join(lines, "\n       "))
		}
	}
	fmt.Fprintln(s.w)
	field(red, "error:", e.Cause)
	field(bold, "where:", strings.ReplaceAll(Culprit(e), "`", ""))
	field(bold, "  fix:", e.Fix)
}

// nextCommands are ready to paste, but for a word in capitals.
func nextCommands(o *Outcome) []string {
	m := o.Manifest
	out := shellescape.Quote(o.Out)
	switch {
	case o.Command == "lock":
		return []string{"git add " + shellescape.Quote(o.Lock)}
	case o.Command == "drift" && o.Drift != nil && (len(o.Drift.Updates) > 0 || o.Drift.MovedTo != ""):
		return []string{"sparkpack lock --upgrade all"}
	case m == nil || o.Command != "build" && o.Command != "pack" && o.Command != "publish":
		return nil
	case o.Command == "pack":
		return []string{"sparkpack verify " + out + " --image IMAGE"}
	case o.Release != "" && o.Snippet != nil:
		return []string{strings.TrimRight(o.Snippet.Text, "\n")}
	case m.Format.Transport().Preinstalled():
		return []string{"sparkpack publish " + out + " --to oci://REGISTRY/REPOSITORY"}
	}
	app := "APP.py"
	if apps := m.FilesWith(manifest.RoleApp); len(apps) > 0 {
		app = shellescape.Quote(filepath.Join(o.Out, apps[0].Name))
	}
	submit := strings.TrimSuffix(o.Out, "/") + "/" + manifest.SubmitName // with a slash even in ".", or the shell searches PATH
	commands := []string{shellescape.Quote(submit) + " --master 'local[2]' " + app}
	if m.Target != "" && m.Target != "local" {
		commands = append(commands, "sparkpack snippet "+out+" --target "+shellescape.Quote(m.Target))
	}
	return commands
}

func (c *Cache) text() string {
	var rows [][]string
	var total int64
	for _, use := range c.Kinds {
		rows = append(rows, []string{use.Kind, fmt.Sprintf("%6s", size(use.Size)), count(use.Entries, "item")})
		total += use.Size
	}
	text := c.Dir + " holds " + size(total) + "\n" + columns("  ", rows)
	if c.Freed > 0 {
		text += "Pruning freed " + size(c.Freed) + "\n"
	}
	return text
}

// columns aligns rows of plain text, a line each.
func columns(indent string, rows [][]string) string {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			row[i] = strings.ReplaceAll(Plain(cell), "\n", " ")
			widths[i] = max(widths[i], ansi.StringWidth(row[i]))
		}
	}
	var out strings.Builder
	for _, row := range rows {
		line := indent
		for i, cell := range row {
			line += cell + strings.Repeat(" ", widths[i]-ansi.StringWidth(cell)+2)
		}
		out.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return out.String()
}
