// Package fault describes failures the way users read them: a cause, the package or line behind it, and a fix.
package fault

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

// Kind says whose problem a failure is. Its value is the process's exit status.
type Kind int

// The kinds of failure.
const (
	KindEnvironment Kind = 1 // the environment cannot be built, or failed a check
	KindInput       Kind = 2 // a file or an option is wrong
	KindOutside     Kind = 3 // something outside failed, and a retry may help
	KindBug         Kind = 4 // sparkpack itself is wrong
)

// Location is a line of one of the user's files. Line is 0 for the file as a whole.
type Location struct {
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
}

func (l Location) String() string {
	if l.Line == 0 {
		return l.File
	}
	return fmt.Sprintf("%s:%d", l.File, l.Line)
}

// Error is one failure.
type Error struct {
	Kind    Kind     `json:"status"`
	Cause   string   `json:"cause"`
	Fix     string   `json:"fix,omitempty"`
	Package string   `json:"package,omitempty"`
	Where   Location `json:"where,omitzero"`
	// Stack is where a panic happened, for the log.
	Stack   string `json:"-"`
	wrapped error
}

// Environment reports an environment that cannot be built or does not work. The format may use %w.
func Environment(format string, args ...any) *Error {
	return newError(KindEnvironment, format, args...)
}

// Input reports a wrong file or option. The format may use %w.
func Input(format string, args ...any) *Error { return newError(KindInput, format, args...) }

// Outside reports a failed network, engine or disk. The format may use %w.
func Outside(format string, args ...any) *Error { return newError(KindOutside, format, args...) }

func newError(kind Kind, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	cause := err.Error()
	if failed, ok := errors.AsType[*fs.PathError](err); ok && kind == KindInput { // "stat" and "open" tell a user nothing
		cause = strings.Replace(cause, failed.Op+" "+failed.Path, failed.Path, 1)
	}
	return &Error{Kind: kind, Cause: cause, wrapped: errors.Unwrap(err)}
}

// WithFix says what the user should do.
func (e *Error) WithFix(format string, args ...any) *Error {
	e.Fix = fmt.Sprintf(format, args...)
	return e
}

// At names the line behind the failure.
func (e *Error) At(where Location) *Error {
	e.Where = where
	return e
}

// For names the package behind the failure.
func (e *Error) For(pkg string) *Error {
	e.Package = pkg
	return e
}

func (e *Error) Error() string {
	if e.Where.File == "" {
		return e.Cause
	}
	return e.Where.String() + ": " + e.Cause
}

func (e *Error) Unwrap() error { return e.wrapped }

// All lists the failures in err, which may come from errors.Join. A plain error is an outside
// failure if it is of a kind that comes from there, and otherwise a bug.
func All(err error) []*Error {
	if err == nil {
		return nil
	}
	for inner := err; inner != nil; inner = errors.Unwrap(inner) {
		switch found := inner.(type) { //nolint:errorlint // walks the chain itself, to see joins in order
		case *Error:
			return []*Error{found}
		case interface{ Unwrap() []error }:
			var all []*Error
			for _, each := range found.Unwrap() {
				all = append(all, All(each)...)
			}
			return all
		}
	}
	if isOutside(err) {
		return []*Error{Outside("%w", err)}
	}
	return []*Error{Bug("%w", err)}
}

// ExitStatus is the process's exit status for err. Of several failures, the first decides.
func ExitStatus(err error) int {
	if all := All(err); len(all) > 0 {
		return int(all[0].Kind)
	}
	return 0
}
