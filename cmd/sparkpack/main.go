// Command sparkpack builds, proves and publishes the Python environment of a PySpark job.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/sparkpack/sparkpack/internal/cli"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/runtime/sandbox"
)

func main() { os.Exit(run()) }

func run() int {
	defer fault.ExitOnPanic()
	sandbox.Init()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	return cli.Main(ctx, os.Args[1:], os.Stdout, os.Stderr)
}
