package sandbox

import (
	"context"
	"errors"
	"os"

	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/store/cache"
)

// hostVariables locate this machine's programs and libraries.
var hostVariables = []string{
	"PATH", "LD_LIBRARY_PATH", "JAVA_HOME", "SPARK_HOME", "SPARK_DIST_CLASSPATH", "HADOOP_HOME",
	"PYENV_ROOT", "PYENV_VERSION", "LANG", "LC_ALL", "LC_CTYPE",
}

// Host runs commands on this machine. It isolates nothing but their variables and temporary folder.
func Host(store *cache.Cache) Sandbox { return &host{scratch: scratch{cache: store}} }

type host struct{ scratch scratch }

func (*host) Runtime() string { return "host" }

func (*host) Path(mount Mount) string { return mount.Source }

func (h *host) Start(ctx context.Context, spec Spec) (Container, error) {
	temp, err := h.scratch.make(ctx)
	if err != nil {
		return nil, err
	}
	c := &hostContainer{runner: newRunner(spec, temp), env: []string{}}
	if spec.AsExecutor {
		c.home = "/dev/null/nonexistent" // which not even root can make
	}
	for _, name := range hostVariables {
		if value, set := os.LookupEnv(name); set {
			c.env = append(c.env, name+"="+value)
		}
	}
	if c.env, err = nameUser(ctx, c.env, temp); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

type hostContainer struct {
	*runner
	env []string
}

func (c *hostContainer) Run(ctx context.Context, cmd Command) error {
	if cmd.AsRoot {
		return fault.Input("set-up commands need an image: sparkpack does not change this machine").
			WithFix("Name the executors' image with the image option, or run the commands yourself.")
	}
	return c.run(ctx, cmd, launchProcess(c.env, bash(commandScript)))
}

func (c *hostContainer) Close() error {
	c.stop()
	return cache.RemoveAll(c.temp)
}
