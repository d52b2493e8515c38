package project

import (
	"regexp"
	"strings"

	"github.com/sparkpack/sparkpack/internal/source/textfile"
)

var (
	inlineMetadata = regexp.MustCompile(`(?m)^# /// script[ \t]*\n((?:#.*\n)*?)# ///[ \t]*$`)
	commentPrefix  = regexp.MustCompile(`(?m)^# ?`)
)

func hasInlineMetadata(text ReadText, path string) bool {
	source, err := text(path)
	return err == nil && inlineMetadata.MatchString(source)
}

// readScript reads a PEP 723 script. One without inline metadata is a job with no dependencies.
func (r *reader) readScript(path string) error {
	source, err := r.text(path)
	if err != nil {
		return err
	}
	r.Script = path
	at := inlineMetadata.FindStringSubmatchIndex(source)
	if at == nil {
		return nil
	}
	// Blank lines in front keep the script's own line numbers.
	file := &pyproject{path: path}
	file.text = strings.Repeat("\n", strings.Count(source[:at[2]], "\n")) + commentPrefix.ReplaceAllString(source[at[2]:at[3]], "")
	if err := textfile.DecodeTOML(path, file.text, file); err != nil {
		return err
	}
	if err := textfile.DecodeTOML(path, file.text, &file.Project); err != nil {
		return err
	}
	r.own = file
	return r.readDeclared(file)
}
