package sandbox

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/progress"
	"github.com/sparkpack/sparkpack/internal/runtime/image"
	"github.com/sparkpack/sparkpack/internal/store/cache"
)

// runtimes is the order in which they are tried. Podman needs the same namespaces as builtin, which
// is quicker and can prove that it works before any image is fetched.
var runtimes = []string{"docker", "builtin", "podman"}

// unavailableError says why a runtime does not work on this machine.
type unavailableError struct{ reason string }

func (e unavailableError) Error() string { return e.reason }

// New makes the image ready for the named runtime, or for the first that works if name is empty.
func New(ctx context.Context, name string, img *image.Image, store *cache.Cache, stage progress.Stage) (Sandbox, error) {
	candidates := runtimes
	if name != "" {
		candidates = []string{name}
	}
	var reasons []string
	for _, candidate := range candidates {
		var box Sandbox
		var err error
		switch candidate {
		case "builtin":
			box, err = newBuiltin(ctx, img, store, stage)
		case "docker", "podman":
			box, err = newEngine(ctx, candidate, img, store, stage)
		default:
			return nil, fault.Input("there is no runtime %q", name).WithFix("Choose one of %s.", strings.Join(runtimes, ", "))
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if _, unavailable := errors.AsType[unavailableError](err); !unavailable {
			return box, err
		}
		reasons = append(reasons, candidate+": "+err.Error())
	}
	return nil, fault.Outside("nothing here can run the image %s (%s)", img.Ref, strings.Join(reasons, "; ")).
		WithFix("Start Docker or Podman, or allow user namespaces for the builtin runtime. A job that already runs in the executors' image can use the image \"host\".")
}

const mountRoot = "/sparkpack"

func mountPath(mount Mount) string { return path.Join(mountRoot, mount.Name) }

// hostname resolves in every container, with or without a network.
const hostname = "localhost"

// explainStart turns the reason why an image's bash did not start into advice.
func explainStart(img *image.Image, reason string) error {
	text := strings.ToLower(reason)
	switch {
	case strings.Contains(text, "exec format error") && img.Platform != "linux/"+runtime.GOARCH:
		return fault.Input("the image is for %s, and this %s machine has no emulator registered for it", img.Platform, runtime.GOARCH).
			WithFix("Build on a %s machine. Or register QEMU: install qemu-user-static, or add docker/setup-qemu-action to the workflow.", img.Platform)
	case strings.Contains(text, "executable file") && strings.Contains(text, "not found"):
		return fault.Input("the image %s has no bash, which Spark needs to start and to unpack archives", img.Ref).
			WithFix("Name the image that your executors run. It needs bash, tar, gzip and glibc, so Alpine and distroless images cannot serve.")
	}
	return fault.Outside("cannot start a container of %s: %s", img.Ref, reason)
}

// identity is a user and a group.
type identity struct{ UID, GID int }

func (id identity) String() string { return fmt.Sprintf("%d:%d", id.UID, id.GID) }

// passwdEntry names a user that has no name, without which Hadoop does not start.
func (id identity) passwdEntry() string {
	return "sparkpack:x:" + id.String() + "::/nonexistent:/bin/sh\n"
}

// absolute resolves the mounts' sources, and fails for one that is not a folder.
func absolute(mounts []Mount) ([]Mount, error) {
	resolved := make([]Mount, len(mounts))
	for i, mount := range mounts {
		source, err := filepath.Abs(mount.Source)
		if err == nil {
			source, err = filepath.EvalSymlinks(source + "/.")
		}
		if err == nil && !filepath.IsLocal(mount.Name) {
			err = errors.New("its name is not a folder's")
		}
		if err != nil {
			return nil, fmt.Errorf("mounting %s as %q: %w", mount.Source, mount.Name, err)
		}
		mount.Source = source
		resolved[i] = mount
	}
	return resolved, nil
}
