package report

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// Plain makes text safe to show: no escape sequences, no control characters but line ends, no change of direction.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n':
			return r
		case r == '\t':
			return ' '
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			return -1
		}
		return r
	}, ansi.Strip(strings.ToValidUTF8(text, "\uFFFD")))
}

// oneLine is Plain on a single line.
func oneLine(text string) string { return strings.Join(strings.Fields(Plain(text)), " ") }

var (
	proseToken = regexp.MustCompile("`[^`]+`|[^ `]+://[^ `]*[^ `:,;.]|[^ `]+|.") // a URL ends before the sentence's punctuation
	// GitHub makes mentions, references, links, emoji and maths of these after Markdown's escapes are gone. Only code is spared.
	gitHubActive = regexp.MustCompile(`(?i)[@$]|#\d|gh-\d|://|www\.|:[\w+-]+:`)
	markup       = regexp.MustCompile("[\\\\`*_\\[\\]<>&~#]")
	listMarker   = regexp.MustCompile(`^()([-+=])|^(\d+)([.)](?: |$))`)
	backticks    = regexp.MustCompile("`+")
)

// prose writes one line of text as Markdown in which nothing but `code` has a meaning.
func prose(text string) string {
	var out strings.Builder
	afterCode := false
	for _, token := range proseToken.FindAllString(oneLine(text), -1) {
		isCode := len(token) > 1 && token[0] == '`' || gitHubActive.MatchString(token)
		switch {
		case isCode && afterCode: // two spans that touch would run together
			out.WriteString(" " + code(strings.Trim(token, "`")))
		case isCode:
			out.WriteString(code(strings.Trim(token, "`")))
		default:
			out.WriteString(markup.ReplaceAllString(token, `\$0`))
		}
		afterCode = isCode
	}
	return listMarker.ReplaceAllString(out.String(), `$1$3\$2$4`)
}

// code writes text as a code span.
func code(text string) string {
	if text = oneLine(text); text == "" {
		return ""
	}
	fence := fenceFor(text, 1)
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}

// block writes text as a fenced code block.
func block(language, text string) string {
	text = strings.Trim(Plain(text), "\n")
	fence := fenceFor(text, 3)
	return fence + language + "\n" + text + "\n" + fence
}

// fenceFor gives a run of backticks that text cannot close.
func fenceFor(text string, least int) string {
	for _, run := range backticks.FindAllString(text, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}
