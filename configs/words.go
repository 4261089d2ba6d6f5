package configs

import (
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// joinedWords matches an option with its value, or a program with its options, in one item of a list.
var joinedWords = regexp.MustCompile(`^--?\w[\w-]* \S|^[\w./~-]+ --?\w`)

// words reads an argument vector: a list, or a text to split.
func (p *parser) words(n node) []string {
	if n.kind == scalar && strings.ContainsAny(n.text, " \t\n") {
		return p.splitWords(n)
	}
	if n.kind == list && len(n.items) == 0 {
		p.errorf(n, "the list is empty; name a program")
	}
	var words []string
	for i, item := range n.each() {
		word, _ := p.single(item)
		if i == 0 {
			word = p.text(item, "?")
		}
		if item.plain && (joinedWords.MatchString(word) || i == 0 && strings.Contains(word, " ") && !strings.Contains(word, "/")) {
			p.warnf(item, "an item with a space in it is one argument; put commas between arguments, or quote the item if it is one")
		}
		words = append(words, word)
	}
	return words
}

// splitWords follows a shell's quoting, and refuses whatever would need a shell to run.
func (p *parser) splitWords(n node) []string {
	file, err := syntax.NewParser().Parse(strings.NewReader(p.text(n, "?")), "")
	if err != nil {
		p.errorf(n, "this does not split into words; close its quotes, or write a list of arguments, as in [python3, -m, server]")
		return []string{"?"}
	}
	var words []string
	problem := ""
	syntax.Walk(file, func(part syntax.Node) bool {
		if problem != "" {
			return false
		}
		switch part := part.(type) {
		case nil, *syntax.File, *syntax.CallExpr, *syntax.DblQuoted, *syntax.SglQuoted, *syntax.Lit:
		case *syntax.Stmt:
			if len(file.Stmts) > 1 || part.Background || part.Negated {
				problem = `this is not one plain command; remove any & or ;, and end each continued line with \`
			}
		case *syntax.Word:
			words = append(words, unquote(part.Parts, bareEscape))
			if bare, ok := part.Parts[0].(*syntax.Lit); ok && strings.HasPrefix(bare.Value, `\ `) {
				problem = `YAML has joined these lines; remove the \ at the end of each`
			} else if ok {
				problem, _ = findSlip(plainSlips, bare.Value)
			}
		case *syntax.Assign:
			problem = "a variable cannot be set here; move it to env"
		default:
			problem = "no shell runs this text, so it cannot hold $, |, && or >; write plain words, and put lines for a shell in server.setup or a script"
		}
		return true
	})
	if problem == "" && (len(words) == 0 || words[0] == "") {
		problem = "this names no program; write one"
	}
	if problem != "" {
		p.errorf(n, "%s", problem)
		return []string{"?"}
	}
	return words
}

var (
	bareEscape   = regexp.MustCompile(`\\(.)`)
	quotedEscape = regexp.MustCompile("\\\\([\"\\\\$`])")
)

// unquote expands nothing, so that ~ and {port} are left for the host.
func unquote(parts []syntax.WordPart, escape *regexp.Regexp) string {
	var word strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			word.WriteString(escape.ReplaceAllString(part.Value, "$1"))
		case *syntax.SglQuoted:
			word.WriteString(part.Value)
		case *syntax.DblQuoted:
			word.WriteString(unquote(part.Parts, quotedEscape))
		}
	}
	return word.String()
}
