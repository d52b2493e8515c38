package install

import (
	"context"
	"os"

	spark "github.com/sparkpack/sparkpack/internal/cluster"
	"github.com/sparkpack/sparkpack/internal/runtime/sandbox"
)

// BuildPEX has pex turn the environment, and any loose code in the folder sources, into one file.
func (e *Environment) BuildPEX(ctx context.Context, sources Place) (string, error) {
	library, err := e.Tools().PEX(ctx, spark.MinorOf(e.Executor.PythonVersion))
	if err != nil {
		return "", err
	}
	tool, file := e.Work.Join("tools", "pex"), e.Work.Join("environment.pex")
	if err := os.CopyFS(tool.Host, os.DirFS(library)); err != nil {
		return "", err
	}
	args := []string{
		e.Executor.Python, "-m", "pex", "--venv-repository", e.Prefix.Inside, "--output-file", file.Inside,
		"--python-shebang", e.Executor.Python,
		"--no-compress",           // archive.CompressPEX does that several times as fast
		"--inherit-path=fallback", // or the PEX would hide the cluster's pyspark
		// The environment is already resolved, and holds no pyspark for pex to find.
		"--exclude", "pyspark", "--exclude", "py4j", "--intransitive", "--ignore-errors",
	}
	for _, pkg := range e.Inventory.Packages {
		args = append(args, pkg.Dist)
	}
	if _, err := os.Stat(sources.Host); err == nil {
		args = append(args, "--sources-directory", sources.Inside)
	}
	env := []string{"PYTHONPATH=" + tool.Inside, "PEX_ROOT=" + e.Work.Join("pex-root").Inside, "PYTHONDONTWRITEBYTECODE="}
	_, err = e.Run(ctx, "pex", sandbox.Command{Args: args, Env: env})
	return file.Host, err
}
