// Command fetch-tools puts sparkpack's pinned tools for this machine's CPU in the default cache.
// The Dockerfile runs it, so that a job in the image starts without those downloads. It prints
// micromamba's path, which the tests' set-up needs on a machine that has none.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"runtime"

	"github.com/sparkpack/sparkpack/internal/record/progress"
	"github.com/sparkpack/sparkpack/internal/runtime/mirrors"
	"github.com/sparkpack/sparkpack/internal/runtime/tools"
	"github.com/sparkpack/sparkpack/internal/store/cache"
)

func main() {
	if err := fetch(context.Background(), "linux/"+runtime.GOARCH); err != nil {
		log.Fatal(err)
	}
}

func fetch(ctx context.Context, platform string) error {
	settings, err := mirrors.Load(mirrors.NewLogins(), mirrors.Python{})
	if err != nil {
		return err
	}
	store, err := cache.Open("")
	if err != nil {
		return err
	}
	fetcher := tools.Fetcher{Cache: store, Settings: settings, Stage: progress.Silent{}}
	_, uvErr := fetcher.UV(ctx, platform)
	micromamba, micromambaErr := fetcher.Micromamba(ctx, platform)
	fmt.Println(micromamba)
	return errors.Join(uvErr, micromambaErr, store.Close())
}
