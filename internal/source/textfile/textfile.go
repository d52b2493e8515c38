// Package textfile reads the text files that users write, however their editor saved them.
package textfile

import (
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sparkpack/sparkpack/internal/record/fault"
)

// MaxSize is far above the largest real lock file.
const MaxSize = 64 << 20

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Read gives the file as UTF-8 with no byte-order mark and with "\n" line ends.
func Read(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", fault.Input("%w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(unicode.UTF8.NewDecoder())), MaxSize+1))
	if err != nil {
		return "", fault.Input("%w", err)
	}
	if len(data) > MaxSize {
		return "", TooLarge(path)
	}
	return lineEnds.Replace(string(data)), nil
}

// TooLarge is the refusal of a file past MaxSize.
func TooLarge(path string) error {
	return fault.Input("%s is larger than the limit of %d MiB", path, MaxSize>>20)
}
