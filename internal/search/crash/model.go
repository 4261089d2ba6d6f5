// Package crash learns which points crash. It holds that a few rules are to blame, each a
// conjunction of up to three tests, and that no launch which passed can match one.
// Several numbers may also overdraw a budget together. It knows nothing of settings or logs.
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

	hazardsPerAxis = 0.36 // such rules that are true, since each setting brings its own ways to fail
	firmness       = 3.0  // of that belief, as a count of rules met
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
	budgets  [][]budget // by batch of crashes
	hazards  []Rule
	hazard   float64 // the expected number of true rules that each of the hazards stands for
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
			c := newCatalogue(axes, some, m.passes)
			m.accuse(c, rng)
			m.budgets = append(m.budgets, drawBudgets(axes, c, m.passes, rng))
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
// How much riskier depends on the rules found so far, against the number that the passes might have met.
func (m *Model) drawHazards(rng *rand.Rand) {
	literals := make([][]weighted, len(m.axes))
	for j, a := range m.axes {
		literals[j] = literalsOf(j, a, nil)
	}
	tested, each := 0.0, hazardsPerAxis*float64(len(m.axes))/hazardDraws
	for size := 1; size <= min(len(expected), len(m.axes)); size++ {
		for range int(hazardDraws * expected[size-1] / expectedInAll()) {
			var rule Rule
			for _, j := range rng.Perm(len(m.axes))[:size] {
				rule = append(rule, drawLiteral(literals[j], rng))
			}
			if !m.passed(rule) {
				m.hazards = append(m.hazards, rule)
			} else if !rule.Matches(m.passes[0].X) { // the first pass was chosen because it runs
				tested += each
			}
		}
	}
	found := 0.0
	for _, s := range m.suspects {
		found += s.worlds.share()
	}
	m.hazard = each * (firmness + found) / (firmness + tested)
}

// passed reports whether any pass, however brief, matches a rule.
func (m *Model) passed(rule Rule) bool {
	return slices.ContainsFunc(m.passes, func(l Launch) bool { return rule.Matches(l.X) })
}

func expectedInAll() float64 { return expected[0] + expected[1] + expected[2] }

func drawLiteral(literals []weighted, rng *rand.Rand) Literal {
	sum := 0.0
	for _, l := range literals {
		sum += l.prior
	}
	sum *= rng.Float64()
	for _, l := range literals[1:] {
		if sum -= l.prior; sum < 0 {
			return l.Literal
		}
	}
	return literals[0].Literal
}
