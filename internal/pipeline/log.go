package pipeline

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/progress"
)

const (
	// maxLog bounds memory when a child prints without end. The newest output is kept.
	maxLog = 16 << 20
	// maxLine is how much is held back while waiting for the end of a line.
	maxLine = 1 << 20
)

// log is a Reporter that hides secrets from another one, and keeps all output for a red run's log file.
type log struct {
	reporter progress.Reporter
	redact   func(string) string
	mu       sync.Mutex
	text     []byte
}

func (l *log) Start(name string) progress.Stage {
	stage := &loggedStage{log: l, shown: progress.Silent{}, name: name}
	if l.reporter != nil {
		stage.shown = l.reporter.Start(name)
	}
	return stage
}

// Bytes is the log so far.
func (l *log) Bytes() []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	return bytes.Clone(l.text)
}

func (l *log) keep(stage, line string) {
	if l.text = fmt.Appendf(l.text, "[%s] %s\n", stage, line); len(l.text) > maxLog {
		l.text = append([]byte("[earlier output was cut]\n"), l.text[maxLog/2:]...)
	}
}

type loggedStage struct {
	*log
	shown   progress.Stage
	name    string
	partial []byte
}

// Write passes on whole lines only, so that a secret is never split between two writes.
func (s *loggedStage) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.partial = append(s.partial, p...)
	end := bytes.LastIndexByte(s.partial, '\n') + 1
	if len(s.partial) > maxLine {
		end = len(s.partial)
	}
	s.flush(end)
	return len(p), nil
}

func (s *loggedStage) flush(end int) {
	if end == 0 {
		return
	}
	text := bytes.TrimSuffix([]byte(s.redact(string(s.partial[:end]))), []byte("\n"))
	s.partial = s.partial[end:]
	for line := range bytes.SplitSeq(text, []byte("\n")) {
		s.keep(s.name, string(line))
	}
	_, _ = s.shown.Write(append(text, '\n'))
}

func (s *loggedStage) Status(format string, args ...any) {
	s.shown.Status("%s", s.redact(fmt.Sprintf(format, args...)))
}

func (s *loggedStage) End(summary string, err error) {
	s.mu.Lock()
	s.flush(len(s.partial))
	if err != nil {
		for _, failure := range fault.All(err) {
			s.keep(s.name, "failed: "+s.redact(failure.Error()))
		}
		if !errors.Is(err, context.Canceled) {
			err = errors.New(s.redact(err.Error()))
		}
	}
	s.mu.Unlock()
	s.shown.End(s.redact(summary), err)
}
