package action

import (
	"testing"

	"github.com/sparkpack/sparkpack/internal/check/smoke"
)

func TestOnAHostedRunnerOnlyABuildThatSharesItsCacheRecordsClasses(t *testing.T) {
	pull := map[string]any{"pull_request": map[string]any{"number": 1.0}}
	for _, c := range []struct {
		runner, event string
		payload       map[string]any
		cache         bool
		want          smoke.Recording
	}{
		{"github-hosted", "push", nil, true, smoke.RecordNow},
		{"github-hosted", "push", nil, false, smoke.RecordNever},
		{"github-hosted", "pull_request", pull, true, smoke.RecordNever},
		{"github-hosted", "workflow_run", nil, true, smoke.RecordNever},
		{"self-hosted", "pull_request", pull, true, smoke.RecordIfCacheLasts},
	} {
		t.Setenv("RUNNER_ENVIRONMENT", c.runner)
		s, _ := testStep(t)
		s.options.Cache, s.github.EventName, s.github.Event = c.cache, c.event, c.payload
		if got := s.recording(); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
