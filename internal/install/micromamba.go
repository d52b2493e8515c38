package install

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"go.yaml.in/yaml/v3"

	"github.com/sparkpack/sparkpack/internal/check/diagnose"
	"github.com/sparkpack/sparkpack/internal/runtime/mirrors"
	"github.com/sparkpack/sparkpack/internal/runtime/sandbox"
)

// askMicromamba decodes a command's JSON answer. With --json, micromamba's errors are in that answer too.
func (s *Session) askMicromamba(ctx context.Context, channels, pinned []string, into any, args ...string) error {
	var answer bytes.Buffer
	err := s.micromamba(ctx, channels, pinned, sandbox.Command{Args: append(args, "--json"), Stdout: &answer})
	if failure, ok := errors.AsType[*Failure](err); ok {
		var log struct {
			History []struct{ Level, Message string } `json:"log_history"`
		}
		_ = json.Unmarshal(answer.Bytes(), &log) // a crash leaves no answer, and then the plain output is all there is
		for _, entry := range log.History {
			line := fmt.Sprintf("%s libmamba %s\n", entry.Level, entry.Message)
			failure.Output += line
			fmt.Fprint(s.Stage, line)
		}
		failure.Diagnosis = diagnose.Installer("micromamba", failure.Output)
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(answer.Bytes(), into)
}

func (s *Session) micromamba(ctx context.Context, channels, pinned []string, command sandbox.Command) error {
	program, err := s.tool(ctx, "micromamba", s.Tools().Micromamba)
	if err != nil {
		return err
	}
	settings := map[string]any{"add_pip_as_python_dependency": false, "show_anaconda_channel_warnings": false, "pinned_packages": pinned}
	if len(s.Settings.CABundle) > 0 {
		settings["ssl_verify"] = s.Home.Join("ca.pem").Inside
	}
	maps.Copy(settings, s.Settings.Conda.RC)
	var reachable []any
	for _, channel := range channels {
		inside, _ := s.Reach(channel)
		reachable = append(reachable, inside)
	}
	settings["channels"] = reachable
	text, err := yaml.Marshal(mirrors.MapStrings(settings, s.Settings.WithToken))
	rc, netrc := s.Home.Join("mambarc.yaml"), s.Home.Join("conda.netrc")
	if err := errors.Join(err, rc.Write(string(text)), netrc.Write(s.Settings.CondaNetrc())); err != nil {
		return err
	}
	command.Env = []string{"NETRC=" + netrc.Inside}
	command.Args = slices.Concat([]string{program}, command.Args, []string{"--rc-file", rc.Inside})
	return s.withCondaLock(ctx, func() error {
		_, err := s.Run(ctx, "micromamba", command)
		return err
	})
}

// withCondaLock keeps other builds out of conda's cache, since micromamba's own locks do not cover a package that two extract at once.
func (s *Session) withCondaLock(ctx context.Context, do func() error) error {
	lock := flock.New(s.store.Join("conda.lock").Host)
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	return do()
}
