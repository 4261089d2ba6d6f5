package diagnose

import (
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
)

// A pattern is regular expressions, any of which may match.
// Every match of each must hold some fixed text of gramSize bytes or more.
type pattern []string

const (
	gramSize = 4
	hashBits = 15
)

// An index finds the first row of a table that matches a line, in one pass over the line.
// It runs an expression only on a line that holds text which the expression needs.
type index[Row any] struct {
	rows    []Row
	slots   [1 << hashBits]uint16 // by the hash of a needle's start: its bucket, or 0
	buckets [][]needle
}

type needle struct {
	text       string
	row        int
	expression *expression
}

// lazyIndex puts off the work, since most runs of the program read no log.
func lazyIndex[Row any](rows []Row, patternOf func(*Row) pattern) func() *index[Row] {
	return sync.OnceValue(func() *index[Row] {
		x := &index[Row]{rows: rows, buckets: make([][]needle, 1)}
		for row := range rows {
			for _, source := range patternOf(&rows[row]) {
				x.add(source, row)
			}
		}
		return x
	})
}

func (x *index[Row]) add(source string, row int) {
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		panic(err)
	}
	e := newExpression(source, tree)
	for _, text := range needles(tree) {
		if len(text) < gramSize {
			panic("diagnose: too little fixed text in " + source)
		}
		slot := &x.slots[gramHash(text)]
		if *slot == 0 {
			*slot = uint16(len(x.buckets))
			x.buckets = append(x.buckets, nil)
		}
		x.buckets[*slot] = append(x.buckets[*slot], needle{text, row, e})
	}
}

// find gives the first row that matches, or nil, and an offset within the match.
func (x *index[Row]) find(text string) (row *Row, offset int) {
	best := len(x.rows)
	failed := make([]*expression, 0, 32) // or a line that repeats a needle would take quadratic time
	for rest := text; len(rest) >= gramSize; rest = rest[1:] {
		bucket := x.slots[gramHash(rest)]
		if bucket == 0 {
			continue
		}
		for _, n := range x.buckets[bucket] {
			if n.row >= best || !strings.HasPrefix(rest, n.text) || slices.Contains(failed, n.expression) {
				continue
			}
			if n.expression.matches(text) {
				best, row, offset = n.row, &x.rows[n.row], len(text)-len(rest)
			} else {
				failed = append(failed, n.expression)
			}
		}
	}
	return row, offset
}

func gramHash(s string) uint32 {
	return (uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24) * 2654435761 >> (32 - hashBits)
}
