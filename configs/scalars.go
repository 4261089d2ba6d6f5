package configs

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ringtune/ringtune/internal/suggest"
)

// The readers here report what is wrong with a value and return the fallback,
// which is also what an absent value gives, so that parsing always goes on.

// given reports whether there is a value to read, and objects to a key that has none.
func (p *parser) given(n node) bool {
	if n.tag != "!!null" {
		return n.kind != absent
	}
	if n.text == "" {
		p.errorf(n, `the key has no value; give it one, or if it is part of the value before it, quote that whole value, as in "0,1"`)
	} else {
		p.errorf(n, `YAML reads %s as no value; quote it as "%s", or write unset to leave a setting out`, n.text, n.text)
	}
	return false
}

func (p *parser) entries(n node) []node {
	if !p.given(n) {
		return nil
	}
	if n.kind != mapping {
		p.errorf(n, "this is %s; write it as key: value pairs", n.describe())
		return nil
	}
	return n.items
}

// fields checks a mapping's keys. It reads a misspelt key as the one meant, so that its value is checked as well.
func (p *parser) fields(n node, keys ...string) node {
	known := node{key: n.key, path: n.path, line: n.line}
	for _, entry := range p.entries(n) {
		if !slices.Contains(keys, entry.key) {
			p.errorf(entry, "unknown key; %s", suggest.Fix(entry.key, keys))
			meant, ok := suggest.Nearest(entry.key, keys)
			if !ok || n.has(meant) {
				continue
			}
			entry.key = meant
		}
		known.items = append(known.items, entry)
	}
	if n.kind == mapping {
		known.kind = mapping
	}
	return known
}

// require objects if a mapping lacks a key.
func (p *parser) require(parent node, key, fix string) node {
	if parent.kind == mapping && !parent.has(key) {
		p.errorf(parent.get(key), "missing; %s", fix)
	}
	return parent.get(key)
}

func (n node) describe() string {
	switch n.kind {
	case list:
		return "a list"
	case mapping:
		return "a map"
	}
	return strconv.Quote(n.text)
}

// bracedWord reports whether a mapping is really an unquoted placeholder, such as {port}.
func (n node) bracedWord() bool {
	return n.kind == mapping && len(n.items) == 1 && n.items[0].tag == "!!null" && n.items[0].text == ""
}

func (p *parser) single(n node) (string, bool) {
	switch {
	case !p.given(n):
	case n.bracedWord():
		p.errorf(n, `YAML reads {%s} as a map; put it in quotes, as in "{%s}"`, n.items[0].key, n.items[0].key)
	case n.kind != scalar:
		p.errorf(n, "this is %s; write a single value, in quotes if it holds any of , : { [", n.describe())
	case strings.ContainsRune(n.text, 0):
		p.errorf(n, "the value holds a NUL character, which no argument or variable can; remove it")
	default:
		return n.text, true
	}
	return "", false
}

func (p *parser) text(n node, fallback string) string {
	text, ok := p.single(n)
	if ok && strings.TrimSpace(text) == "" {
		p.errorf(n, "the value is empty; fill it in, or remove it")
	} else if ok {
		return text
	}
	return fallback
}

func (p *parser) oneOf(n node, fallback string, options ...string) string {
	text := p.text(n, fallback)
	if text != fallback && !slices.Contains(options, text) {
		p.errorf(n, "unknown value %q; %s", text, suggest.Fix(text, options))
		return fallback
	}
	return text
}

func (p *parser) boolean(n node, fallback bool) bool {
	text, ok := p.single(n)
	if ok && n.tag != "!!bool" {
		p.errorf(n, "%q is not a switch; write true or false, with no quotes", text)
	} else if ok {
		return strings.EqualFold(text, "true")
	}
	return fallback
}

func (p *parser) integer(n node, fallback, lo, hi int) int {
	text, ok := p.single(n)
	if !ok {
		return fallback
	}
	i, err := strconv.Atoi(strings.ReplaceAll(text, "_", ""))
	switch {
	case err != nil:
		p.errorf(n, "%q is not a whole number; write one from %d to %d", text, lo, hi)
	case i < lo || i > hi:
		p.errorf(n, "%d is out of range; write a number from %d to %d", i, lo, hi)
	default:
		return i
	}
	return fallback
}

func (p *parser) number(n node, fallback, lo, hi float64) float64 {
	text, ok := p.single(n)
	if !ok {
		return fallback
	}
	if x, ok := parseNumber(text); ok && x >= lo && x <= hi {
		return x
	}
	p.errorf(n, "%q is not a number from %v to %v; write one, with a point for decimals", text, lo, hi)
	return fallback
}

func parseNumber(text string) (float64, bool) {
	x, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	return x, err == nil && !math.IsNaN(x) && !math.IsInf(x, 0)
}

// share reads 0.25 or 25%.
func (p *parser) share(n node, fallback float64) float64 {
	text, ok := p.single(n)
	if !ok {
		return fallback
	}
	digits, percent := strings.CutSuffix(text, "%")
	x, ok := parseNumber(strings.TrimSpace(digits))
	if percent {
		x /= 100
	}
	if !ok || x < 0 || x > 1 {
		p.errorf(n, "%q is not a share; write 0%% to 100%%, or a fraction from 0 to 1", text)
		return fallback
	}
	return x
}

func (p *parser) duration(n node, fallback, least time.Duration) time.Duration {
	text, ok := p.single(n)
	if !ok {
		return fallback
	}
	d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	switch {
	case err != nil:
		p.errorf(n, "%q is not a duration; write a number with a unit, as in 500ms, 45s, 25m or 8h", text)
	case d < least:
		p.errorf(n, "%s is too short; write at least %v", text, least)
	default:
		return d
	}
	return fallback
}

// words reads an argument vector.
func (p *parser) words(n node) []string {
	if n.kind == scalar && strings.ContainsAny(n.text, " \t\n") {
		p.errorf(n, "no shell splits this text; write a list of arguments, as in [python3, -m, server]")
	}
	if n.kind == list && len(n.items) == 0 {
		p.errorf(n, "the list is empty; name a program")
	}
	var words []string
	for i, item := range n.each() {
		if i == 0 {
			words = append(words, p.text(item, "?"))
		} else {
			word, _ := p.single(item)
			words = append(words, word)
		}
	}
	return words
}
