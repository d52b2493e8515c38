package report

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// page is a Markdown document whose lists and texts are cut to a budget.
type page struct {
	strings.Builder
	rows  int // in one list or table
	chars int // in one text
}

// add appends a block that is already Markdown.
func (p *page) add(markdown string) { p.WriteString(markdown + "\n\n") }

func (p *page) clip(text string) string { return ansi.Truncate(Plain(text), p.chars, "…") }

func (p *page) prose(text string) string { return prose(p.clip(text)) }

func (p *page) code(text string) string { return code(p.clip(text)) }

// list appends texts as a list, each after the mark.
func (p *page) list(mark string, texts []string) {
	var lines []string
	for _, text := range texts[:min(len(texts), p.rows)] {
		lines = append(lines, "- "+mark+p.prose(text))
	}
	if len(lines) > 0 {
		p.add(strings.Join(lines, "\n"))
	}
	p.leftOut(len(texts))
}

// table appends rows of Markdown cells. A heading that ends in ">" aligns its column to the right.
func (p *page) table(headings []string, rows [][]string) {
	var titles, rules []string
	for _, heading := range headings {
		title, right := strings.CutSuffix(heading, ">")
		rule := ":--"
		if right {
			rule = "--:"
		}
		titles, rules = append(titles, title), append(rules, rule)
	}
	for _, row := range append([][]string{titles, rules}, rows[:min(len(rows), p.rows)]...) {
		for _, cell := range row {
			p.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
		}
		p.WriteString("|\n")
	}
	p.WriteString("\n")
	p.leftOut(len(rows))
}

func (p *page) leftOut(total int) {
	if total > p.rows {
		p.add(fmt.Sprintf("… and %d more.", total-p.rows))
	}
}

// folded appends a section that the reader opens. The title is sparkpack's own text.
func (p *page) folded(title string, body func()) {
	p.add("<details><summary>" + title + "</summary>")
	body()
	p.add("</details>")
}
