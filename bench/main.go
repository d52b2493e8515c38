// Command bench runs sparkpack beside its peers on the same packages, and writes the table in docs/performance.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/sparkpack/sparkpack/internal/store/cache"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

// environment is one set of packages to measure with.
type environment struct {
	name    string
	conda   []string // none for an environment that is measured as wheels only
	wheels  []string
	imports []string
	// large leaves out, unless -all is given, the measures that take minutes.
	large bool
	// ownModules is the size of the code for format py-files. Only where it is set are the other
	// commands timed and, unless -all is given, pex and the builds without a lock.
	ownModules int
}

var environments = []environment{
	{name: "tiny", conda: []string{"six"}, wheels: []string{"six"}, imports: []string{"six"}, ownModules: 10},
	{name: "pandas", conda: []string{"pandas<3", "pyarrow"}, wheels: []string{"pandas<3", "pyarrow"}, imports: []string{"pandas", "pyarrow"}, ownModules: 5000},
	{
		name: "ml", conda: []string{"scikit-learn", "xgboost", "lightgbm"}, wheels: []string{"scikit-learn", "xgboost-cpu", "lightgbm"},
		imports: []string{"sklearn", "xgboost", "lightgbm"},
	},
	{name: "torch", wheels: []string{"torch"}, imports: []string{"torch"}, large: true},
}

// group is measures that share their work.
type group struct {
	name    string
	measure func(*subject) error
}

var groups = []group{
	{"pack", (*subject).measurePack},
	{"size", (*subject).measureSize},
	{"start", (*subject).measureStart},
	{"build", (*subject).measureBuild},
	{"commands", (*subject).measureCommands},
}

type settings struct {
	environments, rows, page string
	repeats                  int
	all, prepare             bool
}

func main() {
	var s settings
	flag.StringVar(&s.environments, "environments", "tiny,pandas,ml,torch", "which to measure")
	flag.StringVar(&s.rows, "rows", "pack,size,start,build,commands", "which groups of rows to measure")
	flag.StringVar(&s.page, "page", filepath.Join(testenv.Root(), "docs/performance.md"), "the page that gets the table")
	flag.IntVar(&s.repeats, "repeats", 3, "the most runs of one command")
	flag.BoolVar(&s.all, "all", false, "run pex and unlocked builds on ml and torch too, and every other row on torch")
	flag.BoolVar(&s.prepare, "prepare", false, "only install and warm the caches, which needs no idle machine")
	flag.Parse()
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := benchmark(ctx, s)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func benchmark(ctx context.Context, s settings) error {
	chosen, err := choose(environments, s.environments, func(e environment) string { return e.name })
	rows, rowsErr := choose(groups, s.rows, func(g group) string { return g.name })
	if err := errors.Join(err, rowsErr); err != nil {
		return err
	}
	b, err := newBench(ctx, s)
	if err != nil {
		return err
	}
	defer func() { _ = cache.RemoveAll(b.scratch) }()
	var failures []error
	for _, env := range chosen {
		failures = append(failures, b.measure(env, rows))
	}
	return errors.Join(failures...)
}

// measure goes on after a failure, and saves after each group, so that a long run is never lost.
func (b *bench) measure(env environment, rows []group) error {
	if b.ctx.Err() != nil {
		return b.ctx.Err()
	}
	log.Printf("%s: preparing", env.name)
	s, err := b.newSubject(env)
	if err != nil {
		return fmt.Errorf("%s: %w", env.name, err)
	}
	defer func() { _ = cache.RemoveAll(s.dir) }()
	if b.prepare {
		return nil
	}
	var failures []error
	for _, g := range rows {
		s.rows = nil
		if err := g.measure(s); err != nil {
			if b.ctx.Err() != nil {
				return b.ctx.Err()
			}
			log.Printf("%s: %s failed: %v", env.name, g.name, err)
			failures = append(failures, fmt.Errorf("%s: the %s rows failed", env.name, g.name))
		}
		b.results[env.name+" "+g.name] = s.rows
		failures = append(failures, b.save())
	}
	return errors.Join(failures...)
}

func choose[T any](all []T, list string, name func(T) string) (chosen []T, err error) {
	for wanted := range strings.SplitSeq(list, ",") {
		i := slices.IndexFunc(all, func(each T) bool { return name(each) == wanted })
		if i < 0 {
			return nil, fmt.Errorf("%q is not an environment or a group of rows; see -help", wanted)
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}
