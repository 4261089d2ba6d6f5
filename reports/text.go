package reports

import (
	"fmt"
	"strings"
	"unicode"
)

// Text from logs and campaigns passes through these, so that it stays text.

// Plain makes one line that cannot steer a terminal.
func Plain(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, s)
}

// prose escapes Markdown. An underscore between letters means nothing there, and is common here.
func prose(s string) string {
	runes := []rune(Plain(s))
	inWord := func(i int) bool {
		return i >= 0 && i < len(runes) && (unicode.IsLetter(runes[i]) || unicode.IsDigit(runes[i]))
	}
	var b strings.Builder
	for i, r := range runes {
		if strings.ContainsRune("\\`*[]<>&~$", r) || r == '_' && (!inWord(i-1) || !inWord(i+1)) {
			b.WriteByte('\\')
		}
		b.WriteRune(r)
	}
	return b.String()
}

func code(s string) string {
	s = Plain(s)
	if s == "" {
		return ""
	}
	ticks := fence(s, 1)
	if len(ticks) > 1 {
		s = " " + s + " "
	}
	return ticks + s + ticks
}

func codes(items []string) string {
	var spans []string
	for _, item := range items {
		spans = append(spans, code(item))
	}
	return strings.Join(spans, " ")
}

// fence returns more backticks than s has in a row.
func fence(s string, least int) string {
	ticks := strings.Repeat("`", least)
	for strings.Contains(s, ticks) {
		ticks += "`"
	}
	return ticks
}

// page builds a Markdown document block by block.
type page struct{ strings.Builder }

func (p *page) block(format string, args ...any) {
	fmt.Fprintf(p, format+"\n\n", args...)
}

func (p *page) list(items []string) {
	if len(items) > 0 {
		p.block("- %s", strings.Join(items, "\n- "))
	}
}

// table leaves out the columns in which every cell is empty.
func (p *page) table(header []string, rows [][]string) {
	rule := make([]string, len(header))
	for _, row := range rows {
		for i, cell := range row {
			if cell != "" {
				rule[i] = "---"
			}
		}
	}
	for _, row := range append([][]string{header, rule}, rows...) {
		for i, cell := range row {
			if rule[i] != "" {
				p.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
			}
		}
		p.WriteString("|\n")
	}
	p.WriteString("\n")
}
