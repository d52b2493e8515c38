package fault

import "runtime/debug"

// Bug reports a failure that is sparkpack's own. The format may use %w.
func Bug(format string, args ...any) *Error {
	return newError(KindBug, "this is a bug in sparkpack, not in your project: "+format, args...).
		WithFix("please report it at https://github.com/sparkpack/sparkpack/issues, with the command and its log")
}

// Recover, when deferred, turns a panic of that goroutine into a Bug in *err.
func Recover(err *error) {
	if value := recover(); value != nil {
		bug := Bug("%v", value)
		bug.Stack = string(debug.Stack())
		*err = bug
	}
}
