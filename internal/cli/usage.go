package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sparkpack/sparkpack/internal/deliver/report"
	"github.com/sparkpack/sparkpack/internal/record/fault"
)

// refuseUnknownShells keeps cobra from printing its help, with status 0, into a file that a shell will run.
func refuseUnknownShells(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.RunE = func(*cobra.Command, []string) error { return errors.New("name a shell") }
}

// mistake reports a command line that cannot be parsed.
func mistake(called *cobra.Command, err error) *report.Outcome {
	fix := "see `" + called.CommandPath() + " --help`"
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		typed := unknown.GetSpecifiedName()
		if letters := unknown.GetSpecifiedShortnames(); letters != "" { // -image
			typed = letters
		}
		if takers := commandsWith(called.Root(), typed); len(takers) > 0 && called.Flag(typed) == nil {
			fix = "--" + typed + " belongs to " + strings.Join(takers, ", ") + "; " + fix
		} else if similar := flagsLike(called, typed); len(similar) > 0 {
			fix = "try --" + strings.Join(similar, " or --") + "; " + fix
		}
	}
	cause, similar, _ := strings.Cut(err.Error(), "\n\nDid you mean this?")
	if similar != "" {
		fix = "try " + strings.Join(strings.Fields(similar), " or ") + "; " + fix
	}
	outcome := &report.Outcome{Errors: []*fault.Error{fault.Input("%s", cause).WithFix("%s", fix)}}
	if called.HasParent() {
		outcome.Command = called.Name()
	}
	return outcome
}

func commandsWith(root *cobra.Command, flag string) (names []string) {
	for _, command := range root.Commands() {
		if command.Flag(flag) != nil {
			names = append(names, command.Name())
		}
	}
	return names
}

// flagsLike has cobra, which suggests only commands, take the flags for some.
func flagsLike(command *cobra.Command, typed string) []string {
	flags := &cobra.Command{SuggestionsMinimumDistance: 2}
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		flags.AddCommand(&cobra.Command{Use: flag.Name, Run: func(*cobra.Command, []string) {}})
	})
	similar := flags.SuggestionsFor(typed)
	if slices.Contains(similar, typed) {
		return []string{typed}
	}
	return similar
}
