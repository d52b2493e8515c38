// Package progress is how a running command tells its user what it is doing.
package progress

import "io"

// Reporter shows stages. The terminal and the action each have one. Stages may overlap.
type Reporter interface {
	Start(name string) Stage
}

// Stage is one running stage. Its methods may be called from several goroutines.
type Stage interface {
	// Writer takes the raw output of child programs, for the log. It is not trusted.
	io.Writer
	// Status replaces the short text that says how far the stage has got.
	Status(format string, args ...any)
	// End closes the stage with a short summary, or with the error that stopped it.
	End(summary string, err error)
}

// Silent is a Reporter and a Stage that shows nothing.
type Silent struct{}

// Start implements Reporter.
func (Silent) Start(string) Stage { return Silent{} }

// Write implements Stage.
func (Silent) Write(p []byte) (int, error) { return len(p), nil }

// Status implements Stage.
func (Silent) Status(string, ...any) {}

// End implements Stage.
func (Silent) End(string, error) {}
