package search

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/ringtune/ringtune/space"
)

// night runs the gp sampler from a problem's baseline, and fails the test if it proposes what is not allowed.
func night(t *testing.T, p Problem, seed, trials int, launch func(space.Point) Observation) []Observation {
	t.Helper()
	l, rule, tried := newLayout(p), p.Allowed, map[string]bool{}
	p.Allowed = func(point space.Point) bool {
		return (rule == nil || rule(point)) && !tried[fmt.Sprint(l.active(point))]
	}
	var seen []Observation
	for point := p.Baseline; ; {
		point = l.active(point)
		o := launch(point)
		o.Point, tried[fmt.Sprint(point)] = point, true
		if seen = append(seen, o); len(seen) == trials {
			return seen
		}
		point = next(t, p, seen, nil, seed)
	}
}

func next(t *testing.T, p Problem, seen []Observation, pending []space.Point, seed int) space.Point {
	t.Helper()
	point, err := Samplers["gp"].Next(p, seen, pending, seeded(seed, len(seen)+len(pending)))
	if err != nil || !p.Allowed(point) {
		t.Fatalf("proposed %v, %v", point, err)
	}
	for _, param := range p.Space.Params {
		v, given := point[param.Name]
		if _, offered := param.Position(v); !given || !offered {
			t.Fatalf("%s = %v is outside the space", param.Name, v)
		}
	}
	return point
}

func over(baseline string, params ...space.Param) Problem {
	return Problem{Space: &space.Space{Params: params}, Baseline: at(baseline), Allowed: anything}
}

// seeds returns how many seeds a test of averages runs. Its bounds hold for both counts.
func seeds(n int) int {
	if testing.Short() {
		return (n + 3) / 4
	}
	return n
}

func top(seen []Observation) float64 {
	best := 0.0
	for _, o := range seen {
		if o.Status == Measured {
			best = max(best, o.Value)
		}
	}
	return best
}

func count(seen []Observation, status Status) float64 {
	return float64(len(slices.DeleteFunc(slices.Clone(seen), func(o Observation) bool { return o.Status != status })))
}

func TestGPBeatsTPEAndTPEBeatsRandom(t *testing.T) {
	t.Parallel()
	n := seeds(12)
	best, crashes := map[string]float64{}, map[string]float64{}
	for _, sampler := range []string{"gp", "tpe", "random"} {
		for seed := range uint64(n) {
			seen := campaign(t, sampler, server, seed, 20, noTree)
			best[sampler] += top(seen) / float64(n)
			crashes[sampler] += count(seen, Crashed) / float64(n)
		}
	}
	if best["gp"] < max(best["tpe"], best["random"])+0.08 || crashes["gp"] > 0.75*crashes["random"] ||
		best["tpe"] < best["random"] || crashes["tpe"] > crashes["random"] {
		t.Errorf("mean best %v, mean crashes %v", best, crashes)
	}
}

func TestRulesThatLeaveAHundredthOfTheSpace(t *testing.T) {
	t.Parallel()
	unit := space.Range{Max: 1}
	p := over("x=0.1 y=0.1 z=0.1", span("x", unit), span("y", unit), span("z", unit))
	p.Allowed = func(p space.Point) bool {
		return math.Abs(number(p, "x")-number(p, "y")) < 0.05 && math.Abs(number(p, "y")-number(p, "z")) < 0.05
	}
	for seed := range seeds(4) {
		seen := night(t, p, seed, 10, func(p space.Point) Observation {
			return Observation{Value: 1 - math.Pow(number(p, "x")-0.7, 2)}
		})
		if top(seen) < 0.99 {
			t.Errorf("seed %d reached %.3f of 1", seed, top(seen))
		}
	}
}

func TestConditionalParameterIsTunedOnlyWhereItActs(t *testing.T) {
	t.Parallel()
	tokens := choices("tokens", "1 2 3 4 5 6 7 8")
	tokens.When = `draft == "eagle"`
	p := over("draft=off idle=0.5", choices("draft", "off ngram eagle"), tokens, span("idle", space.Range{Max: 1}))
	for seed := range seeds(4) {
		seen := night(t, p, seed, 14, func(p space.Point) Observation {
			if _, active := p["tokens"]; active {
				return Observation{Value: 1.5 - 0.02*math.Pow(number(p, "tokens")-5, 2)}
			}
			return Observation{Value: 1}
		})
		if top(seen) < 1.47 {
			t.Errorf("seed %d reached %.2f of 1.5", seed, top(seen))
		}
		if mean, sd := Fit(p, seen).Compare(at("draft=off tokens=1 idle=0"), at("draft=off tokens=5 idle=0")); mean != 0 || sd > 1e-4 {
			t.Errorf("an inactive parameter is worth %g ± %g", mean, sd)
		}
	}
}

func TestListOfNumbersIsOrderedHoweverItIsWritten(t *testing.T) {
	t.Parallel()
	for _, written := range []string{"1 2 4 8 16 32 64 128", "64 2 unset 128 8 1 32 4 16"} {
		p := over("", choices("n", written))
		var seen []Observation
		for _, n := range []float64{1, 4, 16, 128} {
			seen = append(seen, Observation{Point: at(fmt.Sprint("n=", n)), Value: 10 + math.Log2(n)})
		}
		if strings.Contains(written, "unset") {
			seen = append(seen, Observation{Point: at("n=unset"), Value: 14})
		}
		m := Fit(p, seen)
		for _, pair := range [][2]string{{"n=8", "n=2"}, {"n=64", "n=8"}} { // none of them was tried
			if mean, sd := m.Compare(at(pair[0]), at(pair[1])); mean < 0.08 {
				t.Errorf("%s: %s beats %s by %.2f ± %.2f", written, pair[0], pair[1], mean, sd)
			}
		}
	}
}

func TestPendingPointsSpreadOut(t *testing.T) {
	t.Parallel()
	p := over("", span("x", space.Range{Max: 1}), span("y", space.Range{Max: 1}))
	seen := []Observation{{Point: at("x=0.5 y=0.5"), Value: 1.2}, {Point: at("x=0.2 y=0.4"), Value: 1}, {Point: at("x=0.6 y=0.8"), Value: 1.1}}
	for seed := range seeds(8) {
		var pending []space.Point
		for range 4 {
			a := next(t, p, seen, pending, seed)
			for _, b := range pending {
				if math.Hypot(number(a, "x")-number(b, "x"), number(a, "y")-number(b, "y")) < 0.08 {
					t.Errorf("seed %d proposed %v while %v ran", seed, a, b)
				}
			}
			pending = append(pending, a)
		}
	}
}

func TestLimitIsApproachedAndKept(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]string{"met": "x=0.1 y=0.1", "missed": "x=0.9 y=0.9"} {
		p := over(start, span("x", space.Range{Max: 1}), span("y", space.Range{Max: 1}))
		for seed := range seeds(4) {
			seen := night(t, p, seed, 14, func(p space.Point) Observation {
				o := Observation{Value: 1 + number(p, "x") + number(p, "y"), Margins: []float64{0.4 - number(p, "x")}}
				if o.Margins[0] < 0 {
					o.Status = MissedLimit
				}
				return o
			})
			m := Fit(p, seen)
			if in, out := m.Feasible(at("x=0.25 y=1")), m.Feasible(at("x=0.6 y=1")); top(seen) < 2.3 || in < 0.8 || out > 0.2 {
				t.Errorf("%s at first, seed %d: reached %.2f of 2.4; chances %.2f within the limit and %.2f beyond", name, seed, top(seen), in, out)
			}
		}
	}
}

func TestOddHistories(t *testing.T) {
	t.Parallel()
	inf, nan := math.Inf(1), math.NaN()
	outside := at("backend=gone batch=99999 fraction=-1 idle=many other=1")
	histories := map[string]func(i int, x space.Point) Observation{
		"all crashed": func(_ int, x space.Point) Observation { return Observation{Point: x, Status: Crashed} },
		"constant":    func(_ int, x space.Point) Observation { return Observation{Point: x, Value: 7} },
		"zeros":       func(i int, x space.Point) Observation { return Observation{Point: x, Value: float64(i / 6)} },
		"any size": func(i int, x space.Point) Observation {
			return Observation{Point: x, Value: []float64{-1e300, 1e-300, inf, 1e300}[i%4]}
		},
		"no figures": func(i int, x space.Point) Observation {
			return Observation{Point: x, Status: MissedLimit, Value: nan, Margins: []float64{nan, -inf, inf}[:i%4]}
		},
		"duplicates": func(i int, _ space.Point) Observation {
			return Observation{Point: at("backend=a batch=16"), Status: Status(i % 3), Value: float64(1 + i)}
		},
		"outside": func(i int, x space.Point) Observation {
			return Observation{Point: []space.Point{outside, nil, x}[i%3], Status: Status(i % 2 * 2), Value: float64(i)}
		},
	}
	for shape, p := range map[string]Problem{
		"server":        {Space: server, Baseline: outside, Allowed: anything},
		"one parameter": over("", server.Params[3]),
		"one choice":    over("", choices("backend", "a"), choices("batch", "16")),
		"no parameter":  over(""),
	} {
		for name, observe := range histories {
			t.Run(shape+"/"+name, func(t *testing.T) {
				var seen []Observation
				for i := range 8 {
					seen = append(seen, observe(i, p.Space.Random(seeded(1, i))))
				}
				point, m := next(t, p, seen, []space.Point{outside}, 1), Fit(p, seen)
				mean, sd := m.Compare(point, seen[0].Point)
				if chance := m.Feasible(point); math.IsNaN(mean-mean+sd-sd) || !(chance >= 0 && chance <= 1) {
					t.Errorf("a gain of %v ± %v, with a chance of %v", mean, sd, chance)
				}
				for _, c := range Causes(p, seen) {
					if !c.Matches(seen[c.Crashes[0]].Point) {
						t.Errorf("%v does not match its crash", c)
					}
				}
			})
		}
	}
}
