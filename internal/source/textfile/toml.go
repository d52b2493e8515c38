package textfile

import (
	"errors"
	"regexp"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/sparkpack/sparkpack/internal/record/fault"
)

// DecodeTOML parses text, which came from path, and names the line of a mistake.
func DecodeTOML(path, text string, into any) error {
	_, err := toml.Decode(text, into)
	if parse, ok := errors.AsType[toml.ParseError](err); ok {
		return fault.Input("this is not valid TOML: %s", parse.Message).At(fault.Location{File: path, Line: parse.Position.Line})
	} else if err != nil {
		return fault.Input("%w", err).At(fault.Location{File: path})
	}
	return nil
}

// KeyLine is the number of the first line that sets the TOML key, or 0.
func KeyLine(text, key string) int {
	if at := regexp.MustCompile(`(?m)^[ \t]*["']?` + regexp.QuoteMeta(key) + `["']?[ \t]*=`).FindStringIndex(text); at != nil {
		return 1 + strings.Count(text[:at[0]], "\n")
	}
	return 0
}

// Line is the text of the numbered line, counting from 1.
func Line(text string, number int) string {
	if lines := strings.Split(text, "\n"); number >= 1 && number <= len(lines) {
		return lines[number-1]
	}
	return ""
}

// ReadTOML decodes the file at path, and also gives its text, in which to look for lines.
func ReadTOML(path string, into any) (string, error) {
	text, err := Read(path)
	if err != nil {
		return "", err
	}
	return text, DecodeTOML(path, text, into)
}

// Strings gives a decoded value that may be one text or a list of them.
func Strings(value any) []string { return oneOrMany[string](value) }

// Tables gives a decoded value that may be one table or a list of them.
func Tables(value any) []map[string]any { return oneOrMany[map[string]any](value) }

func oneOrMany[T any](value any) []T {
	switch value := value.(type) {
	case []T:
		return value
	case []any:
		var items []T
		for _, item := range value {
			items = append(items, oneOrMany[T](item)...)
		}
		return items
	case T:
		return []T{value}
	}
	return nil
}
