package report

import (
	"io"
	"os"

	"golang.org/x/term"
)

// The styles, as parameters of the SGR escape sequence.
const (
	bold   = "1"
	faint  = "2"
	red    = "1;31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

// paint is true where colours are wanted.
type paint bool

func paintFor(w io.Writer) paint {
	return paint(terminalWidth(w) > 0 && os.Getenv("NO_COLOR") == "")
}

func (p paint) on(style, text string) string {
	if !p {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

// terminalWidth is 0 unless w is a terminal that can move its cursor.
func terminalWidth(w io.Writer) int {
	file, ok := w.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0
	}
	width, _, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return 0
	}
	return width
}
