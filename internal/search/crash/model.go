// Package crash learns which points crash. It holds that a few rules are to blame, each a
// conjunction of up to three tests, and that no launch which passed can match one.
// It knows nothing of settings or logs.
package crash

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/ringtune/ringtune/internal/search/unit"
)

const (
	worlds      = 512 // sets of rules drawn from the posterior
	hazardDraws = 600 // rules drawn from the prior, to stand for those that no launch has met
	surest      = 0.999
)

// Launch is a point that passed or crashed.
type Launch struct {
	X       unit.Point
	Crashed bool
	Earlier bool // from another campaign
	Brief   bool // it passed, but ended before a late crash could come

	Kind     string // crashes of different kinds have different causes
	Resource bool   // something ran out
	Late     bool   // it came after the start
	Named    []int  // the axes that the failure points at
}

// Model is a sample of the sets of rules that fit the launches. It never changes.
type Model struct {
	axes     []unit.Axis
	launches []Launch
	passes   []Launch
	suspects []*suspect
	hazards  []Rule
}

// suspect is a rule that accounts for crashes in some of the worlds.
type suspect struct {
	rule    Rule
	kind    string
	worlds  worldSet
	earlier bool // it accounts for a crash of another campaign
}

type worldSet [worlds / 64]uint64

func (s *worldSet) add(t *worldSet) {
	for i, word := range t {
		s[i] |= word
	}
}

func (s *worldSet) share() float64 {
	n := 0
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return float64(n) / worlds
}

// Fit learns from launches, of which there may be none.
func Fit(axes []unit.Axis, launches []Launch, rng *rand.Rand) *Model {
	m := &Model{axes: axes, launches: launches}
	var kinds []string
	crashes := map[string][]Launch{}
	for _, l := range launches {
		if !l.Crashed {
			m.passes = append(m.passes, l)
			continue
		}
		if crashes[l.Kind] == nil {
			kinds = append(kinds, l.Kind)
		}
		crashes[l.Kind] = append(crashes[l.Kind], l)
	}
	for _, kind := range kinds {
		for some := range slices.Chunk(crashes[kind], batch) {
			m.accuse(newCatalogue(axes, some, m.passes), rng)
		}
	}
	m.drawHazards(rng)
	return m
}

// accuse gives each world a story, and a rule from each of its groups.
func (m *Model) accuse(c *catalogue, rng *rand.Rand) {
	stories := c.explain()
	upTo, sum := make([]float64, len(stories)), 0.0
	for i, s := range stories {
		sum += math.Exp(s.logPrior - stories[0].logPrior)
		upTo[i] = sum
	}
	known := map[[3]int32]*suspect{}
	for w := range worlds {
		for s := stories[sort.SearchFloat64s(upTo, rng.Float64()*sum)]; s.last != nil; s = s.before {
			drawn := s.last.draw(rng)
			if drawn[0] < 0 {
				continue
			}
			if known[drawn] == nil {
				known[drawn] = &suspect{rule: c.rule(drawn), kind: c.crashes[0].Kind}
				for i := range s.last.covers.each {
					known[drawn].earlier = known[drawn].earlier || c.crashes[i].Earlier
				}
				m.suspects = append(m.suspects, known[drawn])
			}
			known[drawn].worlds[w/64] |= 1 << (w % 64)
		}
	}
}

// drawHazards keeps the rules of the prior that no pass refutes. They make the untried riskier than the proven.
func (m *Model) drawHazards(rng *rand.Rand) {
	literals := make([][]weighted, len(m.axes))
	for j, a := range m.axes {
		literals[j] = literalsOf(j, a, nil)
	}
	for size := 1; size <= min(len(expected), len(m.axes)); size++ {
		for range int(hazardDraws * expected[size-1] / expectedInAll()) {
			var rule Rule
			for _, j := range rng.Perm(len(m.axes))[:size] {
				rule = append(rule, drawLiteral(literals[j], rng))
			}
			if !m.passed(rule) {
				m.hazards = append(m.hazards, rule)
			}
		}
	}
}

// passed reports whether any pass, however brief, matches a rule.
func (m *Model) passed(rule Rule) bool {
	return slices.ContainsFunc(m.passes, func(l Launch) bool { return rule.Matches(l.X) })
}

func expectedInAll() float64 { return expected[0] + expected[1] + expected[2] }

func drawLiteral(literals []weighted, rng *rand.Rand) Literal {
	var drawn Literal
	sum := 0.0
	for _, l := range literals {
		if sum += l.prior; rng.Float64()*sum < l.prior {
			drawn = l.Literal
		}
	}
	return drawn
}

// Risk holds chances, all below 1.
type Risk struct {
	Crash   float64 // for any reason
	Known   float64 // for the same reason as a crash that was seen
	Relapse float64 // for the same reason as a crash of another campaign
}

// Risk says how likely a point is to crash.
func (m *Model) Risk(x unit.Point) Risk {
	var known, earlier worldSet
	for _, s := range m.suspects {
		if s.rule.Matches(x) {
			known.add(&s.worlds)
			if s.earlier {
				earlier.add(&s.worlds)
			}
		}
	}
	hazard := 0.0
	for _, rule := range m.hazards {
		if rule.Matches(x) {
			hazard += expectedInAll() / hazardDraws
		}
	}
	r := Risk{Known: surest * known.share(), Relapse: surest * earlier.share()}
	r.Crash = 1 - (1-r.Known)*math.Exp(-hazard)
	return r
}
