package diagnose

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
)

// A pattern is a regular expression behind a quick test for the words that it needs.
// Running every signature's expression on every line could not keep up with a noisy log.
type pattern struct {
	expression *regexp.Regexp
	needles    []string // every match holds one of them
}

func anyOf(expressions ...string) pattern {
	re := regexp.MustCompile(strings.Join(expressions, `|`))
	tree, _ := syntax.Parse(re.String(), syntax.Perl) // it has just compiled
	return pattern{re, needles(tree)}
}

func startsWith(expressions ...string) *regexp.Regexp {
	return regexp.MustCompile(`^(?:` + strings.Join(expressions, `|`) + `)`)
}

func (p pattern) matches(text string) bool {
	return slices.ContainsFunc(p.needles, func(n string) bool { return strings.Contains(text, n) }) &&
		p.expression.MatchString(text)
}

// needles falls back on the empty string, which every text holds.
func needles(re *syntax.Regexp) []string {
	best := []string{""}
	switch re.Op {
	case syntax.OpLiteral:
		if re.Flags&syntax.FoldCase == 0 {
			best = []string{string(re.Rune)}
		}
	case syntax.OpAlternate:
		best = nil
		for _, sub := range re.Sub {
			best = append(best, needles(sub)...)
		}
	case syntax.OpConcat, syntax.OpCapture:
		for _, sub := range re.Sub {
			if n := needles(sub); shortest(n) > shortest(best) {
				best = n
			}
		}
	default:
	}
	return best
}

func shortest(texts []string) int {
	return len(slices.MinFunc(texts, func(a, b string) int { return len(a) - len(b) }))
}
