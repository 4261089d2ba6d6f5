package crash

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/ringtune/ringtune/internal/search/unit"
)

// The prior of a budget.
const (
	budgetChance   = 0.5 // that one lies behind a kind of crash
	resourceChance = 0.9 // if something ran out
	spenders       = 4.0 // axes that draw on it
	namedChance    = 0.8 // that an axis draws on it, if the failure names it
	risingChance   = 0.8 // that it is an axis's high values that cost
	rateSpread     = 0.8 // of the logarithm of an axis's rate
	headroom       = 0.4 // at the first pass, on average, as a share of what the dearest point costs

	budgetDraws  = 48
	budgetBurnIn = 16 // sweeps
	budgetThin   = 2  // sweeps for each draw
)

// budget says that several numbers draw on one resource, and that a point crashes if together they draw too much.
// Rules could trace such a slanted edge only one step, and one crash, at a time.
type budget struct {
	rates []float64 // by axis; negative where low values cost
	limit float64
}

func (b budget) exceeded(x unit.Point) bool {
	sum := 0.0
	for j, rate := range b.rates {
		sum += cost(rate, x[j])
	}
	return sum > b.limit
}

// cost grows ever faster, as a size does along a list of powers of two.
func cost(rate float64, c unit.Coord) float64 {
	if c.Word != unit.Number || rate == 0 {
		return 0
	}
	u := max(0, c.At)
	if rate < 0 {
		u, rate = max(0, 1-c.At), -rate
	}
	return rate * u * u
}

// ledger draws budgets from their posterior, by Metropolis steps on the rates.
type ledger struct {
	xs       []unit.Point // the crashes, then the passes
	alibis   []float64    // for each crash, the prior of its having another cause
	chance   float64      // that there is a budget
	spending []float64    // by axis, the chance that it draws on the budget

	rates []float64
	costs []float64 // of xs
	order []int     // of the crashes, dearest first
	spans []span
}

// span is a range of limits that the same crashes exceed, with the running sum of the spans' posteriors.
type span struct{ low, high, upTo float64 }

// drawBudgets returns those of budgetDraws draws that account for any of a catalogue's crashes.
func drawBudgets(axes []unit.Axis, c *catalogue, passes []Launch, rng *rand.Rand) []budget {
	l := newLedger(axes, c, passes)
	var budgets []budget
	evidence := l.weigh()
	for sweep := range budgetBurnIn + budgetDraws*budgetThin {
		for j, chance := range l.spending {
			if chance == 0 {
				continue
			}
			old := l.rates[j]
			if l.set(j, l.propose(j, rng)); l.rates[j] == old {
				continue
			}
			if e := l.weigh(); e >= evidence*rng.Float64() {
				evidence = e
			} else {
				l.set(j, old)
			}
		}
		if sweep < budgetBurnIn || sweep%budgetThin != 0 {
			continue
		}
		pick := l.weigh() * rng.Float64()
		if i := slices.IndexFunc(l.spans, func(s span) bool { return pick < s.upTo }); i > 0 {
			s := l.spans[i]
			budgets = append(budgets, budget{slices.Clone(l.rates), s.low + (s.high-s.low)*rng.Float64()})
		}
	}
	return budgets
}

func newLedger(axes []unit.Axis, c *catalogue, passes []Launch) *ledger {
	l := &ledger{chance: budgetChance, rates: make([]float64, len(axes)), spending: make([]float64, len(axes))}
	if c.resource != 0 {
		l.chance = resourceChance
	}
	numeric := 0.0
	for _, a := range axes {
		numeric += float64(min(a.Numbers, 1))
	}
	_, cheapest := c.prices()
	for i, crash := range c.crashes {
		l.xs, l.alibis, l.order = append(l.xs, crash.X), append(l.alibis, math.Exp(cheapest[i])), append(l.order, i)
	}
	for j, a := range axes {
		switch {
		case a.Numbers == 0:
		case slices.ContainsFunc(c.crashes, func(crash Launch) bool { return slices.Contains(crash.Named, j) }):
			l.spending[j] = namedChance
		default:
			l.spending[j] = min(spenders/numeric, namedChance)
		}
	}
	for _, pass := range passes {
		if !pass.Brief || c.late == 0 {
			l.xs = append(l.xs, pass.X)
		}
	}
	l.costs = make([]float64, len(l.xs))
	return l
}

// propose draws a rate in a way that leaves the prior as it is, so that only the evidence decides.
func (l *ledger) propose(j int, rng *rand.Rand) float64 {
	const stride = 0.4
	old, fresh := l.rates[j], rateSpread*rng.NormFloat64()
	switch {
	case rng.IntN(2) == 0:
		if old == 0 {
			return 0
		}
		return math.Copysign(math.Exp(math.Sqrt(1-stride*stride)*math.Log(math.Abs(old))+stride*fresh), old)
	case rng.Float64() > l.spending[j]:
		return 0
	case rng.Float64() < risingChance:
		return math.Exp(fresh)
	}
	return -math.Exp(fresh)
}

func (l *ledger) set(j int, rate float64) {
	for i, x := range l.xs {
		l.costs[i] += cost(rate, x[j]) - cost(l.rates[j], x[j])
	}
	l.rates[j] = rate
}

// weigh returns the chance of the launches at the present rates, summed over every limit.
// The first span that it leaves is that of the limits which no crash exceeds.
func (l *ledger) weigh() float64 {
	const margin = 1e-9 // of rounding
	total, first, dearest := margin, 0.0, 0.0
	for _, rate := range l.rates {
		total += math.Abs(rate)
	}
	if passes := l.costs[len(l.alibis):]; len(passes) > 0 {
		first, dearest = passes[0], slices.Max(passes)
	}
	above := func(limit float64) float64 { return l.chance * math.Exp((first-limit)/(headroom*total)) }
	slices.SortFunc(l.order, func(a, b int) int { return cmp.Compare(l.costs[b], l.costs[a]) })
	// Each crash that a limit accounts for needs no alibi, which raises the odds.
	sum, odds := 1-l.chance+above(max(dearest, l.costs[l.order[0]])), 1.0
	l.spans = append(l.spans[:0], span{upTo: sum})
	for n, i := range l.order {
		low, high := dearest, l.costs[i]
		if high <= low+margin {
			break
		}
		if n+1 < len(l.order) {
			low = max(low, l.costs[l.order[n+1]])
		}
		odds /= l.alibis[i]
		sum += odds * (above(low) - above(high))
		l.spans = append(l.spans, span{low, high, sum})
	}
	return sum
}
