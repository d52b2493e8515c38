package bytecode

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/sparkpack/sparkpack/internal/record/progress"
	"github.com/sparkpack/sparkpack/internal/runtime/sandbox"
	"github.com/sparkpack/sparkpack/internal/store/cache"
)

// Compiled is a module's bytecode, outside its environment.
type Compiled struct {
	Name string // in the environment
	File string // on this machine
	Size int64  // zero if the module does not compile
}

// Aside names modules of an environment on this machine, which is to be left as it is.
type Aside struct {
	Prefix  string
	Modules []string
	Source  func(module string) ([]byte, error)
	Scratch string     // an empty folder
	Memo    cache.Memo // gets the files; Scratch if empty
	Stage   progress.Stage
}

// Compile compiles the modules with the environment's own Python.
func (a Aside) Compile(ctx context.Context) (compiled []Compiled, err error) {
	work, err := os.OpenRoot(a.Scratch)
	if err != nil {
		return nil, err
	}
	defer work.Close()
	p := &python{program: filepath.Join(a.Prefix, "bin/python"), start: startHere, stage: a.Stage, memo: cmp.Or(a.Memo, cache.Memo(filepath.Join(a.Scratch, "memo")))}
	if err := p.identify(ctx); err != nil {
		return nil, err
	}
	var mu sync.Mutex
	err = p.provide(ctx, work, a.Scratch, a.Modules, a.Source, func(name string, pyc []byte, file string) error {
		mu.Lock()
		defer mu.Unlock()
		compiled = append(compiled, Compiled{p.cacheName(name), file, int64(len(pyc))})
		return nil
	})
	return compiled, err
}

func startHere(ctx context.Context, command sandbox.Command) error {
	process := exec.CommandContext(ctx, command.Args[0], command.Args[1:]...)
	process.Env, process.Stdout, process.Stderr = append(os.Environ(), command.Env...), command.Stdout, command.Stderr
	process.Dir = command.Dir
	return process.Run()
}
