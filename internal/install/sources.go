package install

import (
	"context"
	"crypto/sha256"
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
	"github.com/sparkpack/sparkpack/internal/source/checkout"
	"github.com/sparkpack/sparkpack/internal/store/cache"
)

// sources are the copies of the user's folders that a build works on.
type sources struct {
	root    string // the folder that holds the project and all its local paths
	project string
	copy    Place
}

// stageSources copies the plan's local files, and the own package's if any, in their own layout, so that relative references
// still hold. Build backends write into source folders.
func (b *builder) stageSources(own []checkout.File) error {
	project, err := filepath.Abs(b.plan.Project.Dir)
	if err != nil {
		return err
	}
	b.sources = sources{root: project, project: project, copy: b.Work.Join("src")}
	if len(own) > 0 { // apart, so that no step sees a file that it was not given
		b.sources.copy = b.Work.Join("src-own")
	}
	for _, path := range b.plan.Project.LocalPaths {
		for !checkout.Within(b.sources.root, path) {
			b.sources.root = filepath.Dir(b.sources.root)
		}
	}
	if _, err := os.Stat(b.sources.copy.Host); err == nil {
		return nil
	}
	for _, file := range slices.Concat(b.plan.Local, own) {
		if err := cache.CopyFile(file.Copy, b.staged(file.Path).Host); err != nil {
			return err
		}
	}
	return os.MkdirAll(b.staged(project).Host, 0o755)
}

// staged is where the copy of a local path lies.
func (b *builder) staged(path string) Place {
	path, _ = filepath.Abs(path)
	rel, _ := filepath.Rel(b.sources.root, path)
	return b.sources.copy.Join(rel)
}

func (b *builder) stagedInside(path string) string { return b.staged(path).Inside }

func fileURL(path string) string { return (&url.URL{Scheme: "file", Path: path}).String() }

// provideGit clones repositories with this machine's git, whose keys and credential helpers stay outside
// the container, and has the container's git read the clones instead.
func (b *builder) provideGit(ctx context.Context, repositories []string) error {
	if len(repositories) == 0 {
		return nil
	}
	gitconfig := b.Home.Join(".gitconfig")
	config, _ := os.ReadFile(gitconfig.Host) // an earlier step's
	for _, repository := range repositories {
		clone := b.Work.Join("git", fmt.Sprintf("%.8x", sha256.Sum256([]byte(repository))))
		if _, err := os.Stat(clone.Host); err == nil {
			continue
		}
		if err := b.clone(ctx, repository, clone); err != nil {
			return err
		}
		config = fmt.Appendf(config, "[safe]\ndirectory = *\n[url %q]\ninsteadOf = %q\n", fileURL(clone.Inside), repository)
	}
	if err := gitconfig.Write(string(config)); err != nil {
		return err
	}
	return b.ensureGit(ctx)
}

func (b *builder) clone(ctx context.Context, repository string, dest Place) error {
	b.Stage.Status("cloning %s", repository)
	var output strings.Builder
	git := exec.CommandContext(ctx, "git", "clone", "--quiet", "--bare", "--", repository, dest.Host)
	git.Env, git.Stderr, git.WaitDelay = append(os.Environ(), "GIT_TERMINAL_PROMPT=0"), &output, time.Second
	if login, ok := b.Settings.For("git+" + repository); ok {
		git.Env = append(git.Env, "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=http."+repository+".extraHeader",
			"GIT_CONFIG_VALUE_0=Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte(login.User+":"+login.Password)))
	}
	if err := git.Run(); err != nil {
		fmt.Fprint(b.Stage, output.String())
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
