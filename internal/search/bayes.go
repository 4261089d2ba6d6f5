package search

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/ringtune/ringtune/internal/search/gp"
	"github.com/ringtune/ringtune/internal/search/unit"
	"github.com/ringtune/ringtune/space"
)

const (
	leaders = 3 // trials around which candidates are drawn

	// A crash wastes a launch that the next one could have used, so its chance counts several times.
	crashAversion = 4.0
	// Another crash like one already seen must also be worth a gain of this much,
	// or the search would go on probing an edge for ever smaller gains.
	crashCost = 0.02
	leastGain = 0.001 // smaller hopes count as this against that cost

	// A point that may repeat a crash of an earlier campaign is a last resort.
	relapseChance  = 0.01
	relapsePenalty = 1e3
)

// gpSampler proposes the point with the greatest expected improvement,
// weighed by its chances of running and of meeting the limits.
type gpSampler struct{}

func (gpSampler) Next(p Problem, seen []Observation, pending []space.Point, rng *rand.Rand) (space.Point, error) {
	allowed, err := randomSampler{}.Next(p, seen, pending, rng)
	if err != nil || len(p.Space.Params) == 0 {
		return allowed, err
	}
	m := fit(p, seen, gp.Curious, rng)
	ranked := m.rank(seen)
	menu := newMenu(m.layout, rng)
	var good []pick
	for _, o := range ranked[:min(leaders, len(ranked))] {
		good = append(good, menu.locate(o.Point, rng))
	}
	if len(good) == 0 {
		good = append(good, menu.locate(p.Baseline, rng))
	}
	c := climber{menu: menu, score: m.acquisition(seen, pending), rng: rng}
	if best := menu.point(c.climb(good, menu.locate(allowed, rng))); p.Allowed(best) {
		return best, nil
	}
	return allowed, nil // the menu may spell a number in another way
}

// rank returns the trials that ran, best first.
func (m *Model) rank(seen []Observation) []Observation {
	ran := slices.DeleteFunc(slices.Clone(seen), func(o Observation) bool { return o.Status == Crashed })
	slices.SortStableFunc(ran, func(a, b Observation) int {
		return cmp.Or(cmp.Compare(a.Status, b.Status), cmp.Compare(shortfall(a), shortfall(b)), cmp.Compare(b.Value, a.Value))
	})
	return ran
}

// shortfall is how far a trial fell short of its limits.
func shortfall(o Observation) float64 {
	sum := 0.0
	for _, margin := range o.Margins {
		if margin < 0 {
			sum -= margin
		}
	}
	return sum
}

// acquisition returns the function that scores candidates, on a log scale.
func (m *Model) acquisition(seen []Observation, pending []space.Point) func(unit.Point) float64 {
	var measured, spent []unit.Point
	for _, o := range seen {
		switch o.Status {
		case Measured:
			measured = append(measured, m.encode(o.Point))
		case Crashed:
			spent = append(spent, m.encode(o.Point))
		}
	}
	var running []unit.Point
	for _, point := range pending {
		running = append(running, m.encode(m.active(point)))
	}
	// Crashed and running points would otherwise keep their uncertainty, and with it their appeal.
	objective := m.objective.Assume(append(spent, running...))
	best := objective.Best(measured)
	predict, logWithinLimits, gauge := objective.Predictor(), m.logWithinLimits(), m.crashes.Gauge()
	return func(x unit.Point) float64 {
		score := logWithinLimits(x)
		if len(measured) > 0 || len(m.limits) == 0 {
			score += gp.LogImprovement(predict(x), best)
		}
		risk := gauge.Risk(x)
		score += crashCost / (math.Exp(score) + leastGain) * math.Log1p(-risk.Repeat)
		score += crashAversion * math.Log1p(-risk.Crash)
		if risk.Relapse > relapseChance {
			score -= relapsePenalty * (1 + risk.Relapse)
		}
		return score
	}
}
