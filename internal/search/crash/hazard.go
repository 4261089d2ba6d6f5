package crash

import (
	"math"
	"math/rand/v2"
	"slices"
)

// Hazards are rules that no launch has met yet. Those that no pass refutes make the untried riskier than the proven.
const (
	drawsPerRule = 120 // for each rule that the prior expects

	kinDraws   = 400
	kinPerEdge = 1.5 // further rules expected for each threshold that a crash has shown
	kinReach   = 0.2 // how much milder their thresholds are, on an axis of length 1
)

func (m *Model) addHazards(rng *rand.Rand) {
	literals := make([][]weighted, len(m.axes))
	var thresholds []weighted
	for j, a := range m.axes {
		literals[j] = literalsOf(j, a, nil)
		thresholds = append(thresholds, literals[j]...)
	}
	m.addKin(slices.DeleteFunc(thresholds, func(l weighted) bool { return l.Operator == Equal }), rng)
	for size := 1; size <= min(len(expected), len(m.axes)); size++ {
		for range int(drawsPerRule * expected[size-1]) {
			var rule Rule
			for _, j := range rng.Perm(len(m.axes))[:size] {
				rule = append(rule, drawLiteral(literals[j], rng))
			}
			m.addHazard(rule, 1.0/drawsPerRule)
		}
	}
}

// addKin expects more crashes near the thresholds that have caused some. Memory is shared by several
// settings, so its boundary slants, and a search would otherwise find each step of it by crashing.
func (m *Model) addKin(thresholds []weighted, rng *rand.Rand) {
	var edges []weighted
	total := 0.0
	for _, s := range m.suspects {
		for _, l := range s.rule {
			if l.Operator != Equal {
				edges, total = append(edges, weighted{l, s.worlds.share()}), total+s.worlds.share()
			}
		}
	}
	if len(edges) == 0 {
		return
	}
	for range kinDraws {
		rule := Rule{drawLiteral(edges, rng).milder(rng), drawLiteral(thresholds, rng)}
		if rng.IntN(2) == 0 {
			rule[1] = drawLiteral(edges, rng).milder(rng)
		}
		m.addHazard(rule, kinPerEdge*total/kinDraws)
	}
}

func (m *Model) addHazard(rule Rule, prior float64) {
	if !slices.ContainsFunc(m.passes, rule.Matches) {
		m.suspects = append(m.suspects, &suspect{rule: rule, hazard: prior})
	}
}

func (l Literal) milder(rng *rand.Rand) Literal {
	step := kinReach * math.Abs(rng.NormFloat64())
	if l.Operator == AtLeast {
		step = -step
	}
	l.Value.At += step
	return l
}

func drawLiteral(literals []weighted, rng *rand.Rand) Literal {
	left := 0.0
	for _, l := range literals {
		left += l.prior
	}
	left *= rng.Float64()
	for _, l := range literals {
		if left -= l.prior; left < 0 {
			return l.Literal
		}
	}
	return literals[0].Literal
}
