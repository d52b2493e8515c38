package audit

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sparkpack/sparkpack/internal/runtime/executor"
	"github.com/sparkpack/sparkpack/internal/runtime/sandbox"
)

//go:embed ask.sh
var askScript string

// pathsPerCommand keeps a command line far below the kernel's limit.
const pathsPerCommand = 2000

// Site is a container of the executors' image that has the shipped files.
type Site struct {
	Container sandbox.Container
	Facts     executor.Facts
	// Environment is the unpacked archive. It is empty for a format that has none.
	Environment string
	// Extracted is the folder that ExtractLibraries filled.
	Extracted string
}

func (site Site) root(m Member) string {
	if m.File == "" && site.Environment != "" {
		return site.Environment
	}
	return path.Join(site.Extracted, m.File)
}

func (site Site) path(m Member) string { return path.Join(site.root(m), m.Name) }

// ask gives the image's answers, by the index of their path.
func (site Site) ask(ctx context.Context, question, paths []string) (map[int]string, error) {
	answers := map[int]string{}
	for start := 0; start < len(paths); start += pathsPerCommand {
		var stdout, stderr bytes.Buffer
		args := slices.Concat([]string{"bash", "-c", askScript, "ask.sh"}, question, paths[start:min(len(paths), start+pathsPerCommand)])
		if err := site.Container.Run(ctx, sandbox.Command{Args: args, Env: []string{"LC_ALL=C"}, Stdout: &stdout, Stderr: &stderr}); err != nil {
			return nil, fmt.Errorf("asking the image about the shipped files: %w: %s", err, bytes.TrimSpace(stderr.Bytes()))
		}
		current := -1
		for line := range strings.Lines(stdout.String()) {
			if number, err := strconv.Atoi(strings.TrimSpace(strings.TrimPrefix(line, "@@"))); err == nil && line[0] == '@' {
				current = start + number
				answers[current] = ""
			} else if current >= 0 {
				answers[current] += line
			}
		}
	}
	return answers, nil
}
