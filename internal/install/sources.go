package install

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/runtime/sandbox"
	"github.com/sparkpack/sparkpack/internal/source/sweep"
)

// sources are the copies of the user's folders that a build works on.
type sources struct {
	root    string // the folder that holds the project and all its local paths
	project string
	copy    Place
	cloned  []string
}

// stageSources copies the local paths in their own layout, so that relative references still hold.
// Build backends write into source folders, and a checkout's .git holds the workflow's token.
func (e *Environment) stageSources() error {
	project, err := filepath.Abs(e.plan.Project.Dir)
	if err != nil {
		return err
	}
	e.sources = sources{root: project, project: project, copy: e.Work.Join("src")}
	paths := e.plan.Project.LocalPaths
	for _, path := range paths {
		for !within(e.sources.root, path) {
			e.sources.root = filepath.Dir(e.sources.root)
		}
	}
	for _, path := range paths {
		if slices.ContainsFunc(paths, func(other string) bool { return other != path && within(other, path) && filepath.Ext(path) == ".toml" }) {
			continue
		}
		if err := errors.Join(sweep.Copy(path, e.staged(path).Host), describeVersion(path, e.staged(path))); err != nil {
			return err
		}
	}
	return os.MkdirAll(e.staged(project).Host, 0o755)
}

func within(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

// staged is where the copy of a local path lies.
func (e *Environment) staged(path string) Place {
	path, _ = filepath.Abs(path)
	rel, _ := filepath.Rel(e.sources.root, path)
	return e.sources.copy.Join(rel)
}

func (e *Environment) stagedInside(path string) string { return e.staged(path).Inside }

// describeVersion stands in for .git where a package takes its version from git tags, as `git archive` would.
func describeVersion(dir string, staged Place) error {
	config, _ := os.ReadFile(filepath.Join(dir, "pyproject.toml"))
	if !slices.ContainsFunc([]string{"setuptools_scm", "setuptools-scm", "hatch-vcs"}, func(name string) bool { return strings.Contains(string(config), name) }) {
		return nil
	}
	described, err := exec.Command("git", "-C", dir, "log", "-1", "--format=node: %H%nnode-date: %cI%ndescribe-name: %(describe:tags=true,match=*[0-9]*)").Output()
	if err != nil {
		return nil //nolint:nilerr // not a checkout: the backend will say what it needs
	}
	return staged.Join(".git_archival.txt").Write(string(described))
}

func fileURL(path string) string { return (&url.URL{Scheme: "file", Path: path}).String() }

// provideGit clones repositories with this machine's git, whose keys and credential helpers stay outside
// the container, and has the container's git read the clones instead.
func (e *Environment) provideGit(ctx context.Context, repositories []string) error {
	if len(repositories) == 0 {
		return nil
	}
	for _, repository := range repositories {
		if !slices.Contains(e.sources.cloned, repository) {
			if err := e.clone(ctx, repository, e.cloneOf(len(e.sources.cloned))); err != nil {
				return err
			}
			e.sources.cloned = append(e.sources.cloned, repository)
		}
	}
	config := "[safe]\ndirectory = *\n"
	for i, repository := range e.sources.cloned {
		config += fmt.Sprintf("[url %q]\ninsteadOf = %q\n", fileURL(e.cloneOf(i).Inside), repository)
	}
	if err := e.Home.Join(".gitconfig").Write(config); err != nil {
		return err
	}
	return e.ensureGit(ctx)
}

func (e *Environment) cloneOf(i int) Place { return e.Prefix.Join("..", "git", fmt.Sprint(i)) }

func (e *Environment) clone(ctx context.Context, repository string, dest Place) error {
	e.Stage.Status("cloning %s", repository)
	if err := os.RemoveAll(dest.Host); err != nil {
		return err
	}
	var output strings.Builder
	git := exec.CommandContext(ctx, "git", "clone", "--quiet", "--bare", "--", repository, dest.Host)
	git.Env, git.Stderr, git.WaitDelay = append(os.Environ(), "GIT_TERMINAL_PROMPT=0"), &output, time.Second
	if login, ok := e.Settings.For("git+" + repository); ok {
		git.Env = append(git.Env, "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=http."+repository+".extraHeader",
			"GIT_CONFIG_VALUE_0=Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte(login.User+":"+login.Password)))
	}
	if err := git.Run(); err != nil {
		fmt.Fprint(e.Stage, output.String())
		first, _, _ := strings.Cut(output.String(), "\n")
		return fault.Outside("cloning %s: %s (%w)", repository, first, err).WithFix("check that `git clone %s` works on this machine", repository)
	}
	return nil
}

// ensureGit supplies git, which uv runs, to an image that has none.
func (s *Session) ensureGit(ctx context.Context) error {
	if _, err := s.Run(ctx, "", sandbox.Command{Args: []string{"bash", "-c", "command -v git"}}); err == nil {
		return nil
	}
	prefix, err := s.CondaTool(ctx, "git")
	if err != nil {
		return err
	}
	bin := s.Work.Join("tools", "git-bin") // only git itself goes on PATH, not the prefix's perl or openssl
	err = os.MkdirAll(bin.Host, 0o755)
	for _, name := range []string{"git", "git-upload-pack"} {
		err = errors.Join(err, os.Symlink(prefix.Join("bin", name).Inside, bin.Join(name).Host))
	}
	return err
}
