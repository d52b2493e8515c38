// Command action is sparkpack as action.yml runs it.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/sparkpack/sparkpack/internal/action"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/runtime/sandbox"
)

func main() { os.Exit(run()) }

func run() int {
	defer fault.ExitOnPanic()
	sandbox.Init()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return action.Main(ctx, os.Args[1:], os.Stdout)
}
