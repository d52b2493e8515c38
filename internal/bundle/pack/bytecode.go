package pack

import (
	"bytes"
	"context"
	"io"
	"path"
	"slices"

	"github.com/sparkpack/sparkpack/internal/bundle/bytecode"
	"github.com/sparkpack/sparkpack/internal/bundle/relocate"
	"github.com/sparkpack/sparkpack/internal/store/archive"
)

// bytecode gives a .pyc as it is shipped, or nil for one that Python would not use.
func (p *packer) bytecode(f *file, sourceName string) (archive.Content, error) {
	source, found, err := p.source(sourceName)
	if !found || err != nil {
		return nil, err
	}
	pyc, err := p.read(f)
	if err != nil {
		return nil, err
	}
	if pyc = bytecode.Portable(pyc, source, p.env.Prefixes()); pyc == nil {
		return nil, nil
	}
	return bytes.NewReader(pyc), nil
}

func (p *packer) source(name string) (source bytecode.Source, found bool, err error) {
	source.Name = name
	if slices.Contains(p.hooks(), name) {
		source.Shipped = []byte(relocate.HookSource)
		return source, true, nil
	}
	f := p.tree.files[name]
	if f == nil || !f.mode.IsRegular() {
		return source, false, nil
	}
	if source.Installed, err = p.read(f); err != nil {
		return source, true, err
	}
	installed := bytes.NewReader(source.Installed)
	shipped, err := p.env.File(name, f.size, installed)
	if source.Modified, source.Shipped = f.modified, source.Installed; err == nil && shipped != archive.Content(installed) {
		source.Shipped, err = archive.ReadAll(shipped)
	}
	return source, true, err
}

func (p *packer) hooks() (names []string) {
	for _, site := range p.env.SitePackages() {
		names = append(names, path.Join(site, relocate.HookFile))
	}
	return names
}

// compileMissing adds bytecode for the modules that the user's installer left without.
// If the environment's Python does not run on this machine, the result warns of them instead.
func (p *packer) compileMissing(ctx context.Context, scratch string) {
	current := map[string]bool{}
	for _, f := range p.tree.ordered {
		if name, plain, _ := bytecode.SourceOf(f.name); plain && p.isCurrent(f, p.tree.files[name]) {
			current[name] = true
		}
	}
	missing := p.hooks()
	for _, f := range p.tree.ordered {
		if f.mode.IsRegular() && bytecode.Wanted(f.name, p.rules.slim) && (!current[f.name] || p.env.Rewritten(f.name)) {
			missing = append(missing, f.name)
		}
	}
	compiled, err := bytecode.Aside{
		Prefix: p.Prefix, Modules: missing, Scratch: scratch, Memo: p.Bytecode, Stage: p.Stage,
		Source: func(name string) ([]byte, error) {
			source, _, err := p.source(name)
			return source.Shipped, err
		},
	}.Compile(ctx)
	if err != nil {
		_, _ = io.WriteString(p.Stage, "compiling: "+err.Error()+"\n")
		return
	}
	var added []*file
	for _, pyc := range compiled {
		if pyc.Size > 0 {
			added = append(added, &file{name: pyc.Name, path: pyc.File, mode: 0o644, size: pyc.Size})
		} else {
			p.tree.modules--
		}
	}
	p.tree.overlay(added)
}

func (p *packer) isCurrent(pyc, source *file) bool {
	if source == nil || !pyc.mode.IsRegular() {
		return false
	}
	start := *pyc
	start.size = min(start.size, bytecode.HeaderSize)
	header, err := p.read(&start)
	return err == nil && bytecode.MayBeCurrent(header, source.modified, source.size)
}
