package pack

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sparkpack/sparkpack/internal/bundle/bytecode"
	"github.com/sparkpack/sparkpack/internal/bundle/relocate"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/store/archive"
)

// file is one file, folder or link of the prefix.
type file struct {
	name     string
	path     string // set if its bytes lie outside the prefix
	mode     fs.FileMode
	size     int64
	modified time.Time
	link     string
}

// tree is what will be shipped of a prefix.
type tree struct {
	ordered []*file
	files   map[string]*file
	size    int64
	modules int           // that ought to have bytecode
	large   map[int64]int // how many large files have each size
	special []string
}

// lister walks a prefix.
type lister struct {
	*tree
	prefix  string
	env     *relocate.Environment
	rules   *rules
	budget  archive.Budget
	dropped map[string]bool
}

func listTree(ctx context.Context, prefix string, env *relocate.Environment, rules *rules) (*tree, error) {
	l := &lister{
		tree:   &tree{files: map[string]*file{}, large: map[int64]int{}},
		prefix: prefix, env: env, rules: rules, dropped: map[string]bool{},
	}
	if err := l.walk(ctx, ".", false); err != nil {
		return nil, err
	}
	l.ordered = slices.DeleteFunc(l.ordered, func(f *file) bool {
		if !l.leadsToDropped(f) {
			return false
		}
		delete(l.files, f.name)
		return true
	})
	l.overlay(nil)
	return l.tree, nil
}

// walk lists a folder. One that is excluded is walked all the same, to count what it held.
func (l *lister) walk(ctx context.Context, folder string, excluded bool) error {
	entries, err := os.ReadDir(filepath.Join(l.prefix, folder))
	if err != nil {
		return unreadable(err)
	}
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		if l.env.Omits(name) {
			continue
		}
		info, err := entry.Info()
		if err != nil {
			return unreadable(err)
		}
		f := &file{name: name, mode: info.Mode(), modified: info.ModTime()}
		if f.mode.IsRegular() {
			f.size = info.Size()
		}
		excluded := l.rules.excludes(name) || excluded
		if l.rules.drops(f, excluded) {
			l.dropped[name] = true
		} else if err := l.keep(f); err != nil {
			return err
		}
		if entry.IsDir() {
			if err := l.walk(ctx, name, excluded); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (l *lister) keep(f *file) error {
	switch {
	case f.mode.IsDir() && path.Base(f.name) == "__pycache__":
		return nil // the archive gets the folder with its first file, and an empty one is no part of the environment
	case isLink(f.mode):
		target, err := os.Readlink(filepath.Join(l.prefix, f.name))
		if err != nil {
			return unreadable(err)
		}
		f.link = l.env.Link(f.name, target)
	case !f.mode.IsDir() && !f.mode.IsRegular():
		l.special = append(l.special, f.name)
		return nil
	case bytecode.Wanted(f.name, l.rules.slim):
		l.modules++
	}
	if f.size > maxHeld {
		l.large[f.size]++
	}
	l.size += f.size
	l.ordered, l.files[f.name] = append(l.ordered, f), f
	return l.budget.Spend(l.prefix, f.size)
}

// leadsToDropped says whether f is a link that slimming would leave dangling.
func (l *lister) leadsToDropped(f *file) bool {
	const maxHops = 40
	for hop, at := 0, f; hop < maxHops && at != nil && isLink(at.mode) && !path.IsAbs(at.link); hop++ {
		target := path.Join(path.Dir(at.name), at.link)
		if l.dropped[target] {
			l.dropped[f.name] = true
			return true
		}
		at = l.files[target]
	}
	return false
}

// overlay adds files, in place of any of the same names, and puts all in order.
func (t *tree) overlay(files []*file) {
	for _, f := range files {
		if old := t.files[f.name]; old != nil {
			t.size -= old.size
			*old = *f
		} else {
			t.ordered, t.files[f.name] = append(t.ordered, f), f
		}
		t.size += f.size
	}
	slices.SortFunc(t.ordered, func(a, b *file) int { return strings.Compare(a.name, b.name) })
}

// batches cuts the files into runs of about equal work.
func (t *tree) batches(yield func([]*file) bool) {
	start, size := 0, int64(0)
	for i, f := range t.ordered {
		if size += f.size; size >= batchBytes || i+1-start == batchFiles || i+1 == len(t.ordered) {
			if !yield(t.ordered[start : i+1]) {
				return
			}
			start, size = i+1, 0
		}
	}
}

func unreadable(err error) error {
	return fault.Input("cannot read the environment: %w", err).WithFix("pack it as a user who can read all of it, while nothing changes it")
}
