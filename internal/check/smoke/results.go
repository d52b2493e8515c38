package smoke

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/sparkpack/sparkpack/internal/runtime/sandbox"
)

// run is how one submit ended and, for the probe, what it found.
type run struct {
	results
	status   int
	timedOut bool
	noPython bool // it ended before Spark: the environment's Python could not be unpacked or started
	output   string
}

// results is the file that sparkpack_driver.py writes. A step that it did not reach is nil.
type results struct {
	Job *struct {
		Imports int
		Errors  []struct {
			File, Error string
			Line        int
			// Sure is false for a file that the job may never import.
			Sure bool
		}
		// Lazy are the imports that may never be made, and Unknown the lines that choose a module as the job runs.
		Lazy, Unknown []target
		// Settings are the Spark settings that its code spells out.
		Settings []setting
	}
	Noise struct {
		Output string
		Files  []string
	}
	Alone     []outcome
	Spark     string
	Executors []executorReport
	OnDriver  []outcome `json:"on_driver"`
	Jars      jarResults
	Arrow     *arrowResults
	PandasAPI *struct{ Error string } `json:"pandas_api"`
	Error     string
	Finished  bool
}

// executorReport is what one task found. With Error, the task itself failed.
type executorReport struct {
	Host, ID, Error    string
	Python, Executable string
	PythonShipped      bool `json:"python_shipped"`
	Imports, Alone     []outcome
	TLS, Zones         struct {
		Count int
		Error string
	}
}

// outcome is how one import went.
type outcome struct {
	target
	Status       string // ok, assumed, error, crash or hang
	Origin       string // shipped, python, spark, pythonpath or image
	Path, Error  string
	Files        []string // of the traceback
	Unset        []string // the variables that it reads, and that are not set
	Seconds      float64
	WantsSession bool `json:"wants_session"`
}

func (o outcome) ok() bool { return o.Status == "ok" || o.Status == "assumed" }

// ended sorts a command's error: a program that fails or overruns is a finding, and anything else is ours to report.
func ended(err error, output *tail) (run, error) {
	r := run{output: output.String(), timedOut: errors.Is(err, context.DeadlineExceeded)}
	if exit, ok := errors.AsType[*sandbox.ExitError](err); ok {
		r.status = exit.Status
	} else if err != nil && !r.timedOut {
		return r, err
	}
	return r, nil
}

func (r *run) read(path string) error {
	// The job's code can write to that folder, so what is there may be anything.
	if info, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return nil
	}
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &r.results)
	}
	if err != nil {
		return fmt.Errorf("reading the smoke test's results: %w", err)
	}
	return nil
}

func (r run) ranTasks() bool {
	return slices.ContainsFunc(r.Executors, func(e executorReport) bool { return e.Error == "" })
}

// importSeconds is at least the slowest import in a new process, because a worker has loaded some modules already.
func (r run) importSeconds() (total float64) {
	if len(r.Executors) > 0 {
		for _, o := range r.Executors[0].Imports {
			total += o.Seconds
		}
	}
	for _, o := range r.Alone {
		total = max(total, o.Seconds)
	}
	return total
}

// tail keeps the end of a program's output.
type tail struct {
	mu   sync.Mutex
	data []byte
}

const tailSize = 128 << 10

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.data = append(t.data, p...); len(t.data) > 2*tailSize {
		t.data = slices.Clone(t.data[len(t.data)-tailSize:])
	}
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.data)
}

// uses reports whether the job may make such an import.
func (r run) uses(wanted func(target) bool) bool {
	return slices.ContainsFunc(r.Job.Lazy, wanted) ||
		slices.ContainsFunc(r.Executors[0].Imports, func(o outcome) bool { return wanted(o.target) })
}
