package crash

import (
	"math"
	"math/bits"

	"github.com/ringtune/ringtune/internal/search/unit"
)

const surest = 0.999

// Risk holds chances, all below 1.
type Risk struct {
	Crash   float64 // for any reason
	Repeat  float64 // by the same rule or budget as a crash that was seen
	Known   float64 // by the same rule as a crash that was seen
	Relapse float64 // by the same rule as a crash of another campaign
}

// Gauge says how likely points are to crash. They share most of their values,
// so it keeps the rules that each value escapes. It is not safe for concurrent use.
type Gauge struct {
	model   *Model
	rules   int      // the suspects, and then the hazards
	tests   [][]test // by axis
	escapes []map[unit.Coord][]uint64
}

type test struct {
	Literal
	rule int
}

// Gauge returns a new gauge.
func (m *Model) Gauge() *Gauge {
	g := &Gauge{model: m, tests: make([][]test, len(m.axes))}
	for range m.axes {
		g.escapes = append(g.escapes, map[unit.Coord][]uint64{})
	}
	for _, s := range m.suspects {
		g.add(s.rule)
	}
	for _, rule := range m.hazards {
		g.add(rule)
	}
	return g
}

func (g *Gauge) add(rule Rule) {
	for _, l := range rule {
		g.tests[l.Axis] = append(g.tests[l.Axis], test{l, g.rules})
	}
	g.rules++
}

// Risk says how likely a point is to crash.
func (g *Gauge) Risk(x unit.Point) Risk {
	var known, earlier worldSet
	hazard := 0.0
	for i, escaped := range g.escaped(x) {
		for met := ^escaped; met != 0; met &= met - 1 {
			switch n := 64*i + bits.TrailingZeros64(met); {
			case n < len(g.model.suspects):
				s := g.model.suspects[n]
				if known.add(&s.worlds); s.earlier {
					earlier.add(&s.worlds)
				}
			case n < g.rules:
				hazard += g.model.hazard
			}
		}
	}
	r := Risk{Known: surest * known.share(), Relapse: surest * earlier.share()}
	r.Repeat = max(r.Known, g.model.overdrawn(x)) // they are rival accounts of the same crashes
	r.Crash = 1 - (1-r.Repeat)*math.Exp(-hazard)
	return r
}

// overdrawn is the chance that a point exceeds a budget.
func (m *Model) overdrawn(x unit.Point) float64 {
	worst := 0
	for _, budgets := range m.budgets {
		n := 0
		for _, b := range budgets {
			if b.exceeded(x) {
				n++
			}
		}
		worst = max(worst, n)
	}
	return surest * float64(worst) / budgetDraws
}

// escaped returns the set of rules that a point does not match.
func (g *Gauge) escaped(x unit.Point) []uint64 {
	all := make([]uint64, (g.rules+63)/64)
	for j, c := range x {
		set, ok := g.escapes[j][c]
		if !ok {
			set = make([]uint64, len(all))
			for _, t := range g.tests[j] {
				if !t.matches(x) {
					set[t.rule/64] |= 1 << (t.rule % 64)
				}
			}
			g.escapes[j][c] = set
		}
		for i, word := range set {
			all[i] |= word
		}
	}
	return all
}
