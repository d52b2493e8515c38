package action

import (
	"bytes"
	"crypto/rand"
	"io"
	"strings"
	"sync"

	"github.com/sethvargo/go-githubactions"

	"github.com/sparkpack/sparkpack/internal/deliver/report"
	"github.com/sparkpack/sparkpack/internal/record/progress"
)

// maxGroup is how much of the end of a stage's output the job's log shows.
const maxGroup = 256 << 10

// jobLog shows stages in the job's log. Groups cannot overlap as stages do, so each stage's output
// is held back until it ends.
type jobLog struct {
	runner *githubactions.Action
	stdout io.Writer
	lines  *report.Terminal
	mu     sync.Mutex
}

func newJobLog(runner *githubactions.Action, stdout io.Writer) *jobLog {
	l := &jobLog{runner: runner, stdout: stdout}
	l.lines = report.NewTerminal(l)
	return l
}

// Write takes the stages' own lines. They begin with a mark, so only the runner's older syntax,
// which counts anywhere in a line, could make a command of one.
func (l *jobLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, err := l.stdout.Write(bytes.ReplaceAll(p, []byte("##["), []byte("## [")))
	return len(p), err
}

// untrusted prints text while the runner obeys no commands. With a title, it goes in a folded group.
func (l *jobLog) untrusted(title, text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if title != "" {
		l.runner.Group(title)
		defer l.runner.EndGroup()
	}
	token := rand.Text()
	l.runner.IssueCommand(&githubactions.Command{Name: "stop-commands", Message: token})
	l.runner.Infof("%s", strings.TrimRight(report.Plain(lineEnds.Replace(text)), "\n"))
	l.runner.IssueCommand(&githubactions.Command{Name: token})
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Start implements progress.Reporter.
func (l *jobLog) Start(name string) progress.Stage {
	return &loggedStage{Stage: l.lines.Start(name), log: l, name: name}
}

type loggedStage struct {
	progress.Stage
	log  *jobLog
	name string

	mu     sync.Mutex
	output bytes.Buffer
	cut    bool
}

func (s *loggedStage) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.output.Write(p)
	if extra := s.output.Len() - maxGroup; extra > 0 {
		s.output.Next(extra)
		s.cut = true
	}
	return len(p), nil
}

func (s *loggedStage) End(summary string, err error) {
	s.Stage.End(summary, err)
	s.mu.Lock()
	defer s.mu.Unlock()
	text := s.output.String()
	if s.cut { // at a line's end: half of a secret would not be masked
		_, text, _ = strings.Cut(text, "\n")
		text = "(earlier output is left out)\n" + text
	}
	if strings.TrimSpace(text) != "" {
		s.log.untrusted("Output of "+s.name, text)
	}
	s.output.Reset()
	s.cut = false
}
