package search

import (
	"maps"
	"math"
	"testing"

	"github.com/ringtune/ringtune/space"
)

func TestCompareReadsNegatedLatencies(t *testing.T) {
	t.Parallel()
	var seen []Observation
	for range 4 {
		seen = append(seen, Observation{Point: at("mode=slow"), Value: -60}, Observation{Point: at("mode=fast"), Value: -40})
	}
	mean, sd := Fit(over("", choices("mode", "slow fast")), seen).Compare(at("mode=fast"), at("mode=slow"))
	if want := math.Log(60.0 / 40); math.Abs(mean-want) > 0.02 || sd > 0.03 {
		t.Errorf("got %.3f ± %.3f, want %.3f", mean, sd, want)
	}
}

func TestCompareTellsIdleSettingsFromLuck(t *testing.T) {
	t.Parallel()
	const gain = 0.08
	p := over("real=off a=x b=x c=4 d=0.5",
		choices("real", "off on"), choices("a", "x y"), choices("b", "x y z"), choices("c", "1 2 4 8"), span("d", space.Range{Max: 1}))
	n := float64(seeds(24))
	var dropped, kept, covered float64
	for seed := range int(n) {
		rng := seeded(seed, -1)
		seen := night(t, p, seed, 15, func(p space.Point) Observation {
			if p["real"].Text == "on" {
				return Observation{Value: math.Exp(gain) * jitter(rng)}
			}
			return Observation{Value: jitter(rng)}
		})
		m := Fit(p, seen)
		plain := maps.Clone(p.Baseline)
		luckiest := m.rank(seen)[0].Point
		plain["real"] = luckiest["real"]
		if loss, _ := m.Compare(luckiest, plain); loss < 0.02 {
			dropped += 1 / n
		}
		plain["real"] = space.Scalar("on")
		mean, sd := m.Compare(plain, p.Baseline)
		if mean > 0.02 {
			kept += 1 / n
		}
		if math.Abs(mean-gain) < 2*sd {
			covered += 1 / n
		}
	}
	if dropped < 0.6 || kept < 0.7 || covered < 0.7 {
		t.Errorf("idle settings dropped in %.2f of nights, the real one kept in %.2f and within two s.d. in %.2f", dropped, kept, covered)
	}
}
