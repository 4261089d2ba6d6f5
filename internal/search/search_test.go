package search

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ringtune/ringtune/space"
)

func choices(name, values string) space.Param {
	p := space.Param{Name: name, Scope: space.Flag}
	for v := range strings.FieldsSeq(values) {
		p.Choices = append(p.Choices, space.Scalar(v))
	}
	return p
}

func span(name string, r space.Range) space.Param {
	return space.Param{Name: name, Scope: space.Flag, Range: &r}
}

var server = &space.Space{Params: []space.Param{
	choices("backend", "a b c d"),
	choices("algo", "unset Ring Tree"),
	choices("eager", "true false"),
	span("batch", space.Range{Min: 16, Max: 2048, Step: 16, Log: true}),
	span("fraction", space.Range{Min: 0.7, Max: 0.95}),
	span("idle", space.Range{Min: 1, Max: 9, Step: 1}),
}}

func speed(p space.Point) Observation {
	batch, _ := strconv.ParseFloat(p["batch"].Text, 64)
	fraction, _ := strconv.ParseFloat(p["fraction"].Text, 64)
	if p["backend"].Text == "d" || fraction > 0.92 {
		return Observation{Point: p, Status: Crashed}
	}
	factors := map[string]float64{"a": 0.6, "b": 1, "c": 0.7, "true": 0.7, "false": 1, "unset": 0.85, "Ring": 1}
	value := factors[p["backend"].Text] * factors[p["eager"].Text] * factors[p["algo"].Text] *
		math.Exp(-math.Pow(math.Log(batch/400), 2)/3) * fraction / 0.92
	return Observation{Point: p, Value: value}
}

// campaign runs a sampler as the tuner does, and fails the test if it proposes what is not allowed.
func campaign(t *testing.T, sampler string, s *space.Space, seed uint64, trials int, rule func(space.Point) bool) []Observation {
	t.Helper()
	var seen []Observation
	tried := map[string]bool{}
	p := Problem{Space: s, Allowed: func(p space.Point) bool { return rule(p) && !tried[fmt.Sprint(p)] }}
	for i := range trials {
		point, err := Samplers[sampler].Next(p, seen, nil, rand.New(rand.NewPCG(seed, uint64(i))))
		if errors.Is(err, ErrExhausted) {
			break
		}
		if err != nil || !p.Allowed(point) || len(point) != len(s.Params) {
			t.Fatalf("%s proposed %v, %v", sampler, point, err)
		}
		tried[fmt.Sprint(point)] = true
		seen = append(seen, speed(point))
	}
	return seen
}

func noTree(p space.Point) bool { return p["algo"].Text != "Tree" }

func TestTPEBeatsRandomAndCrashesLess(t *testing.T) {
	const seeds = 30
	best, crashes := map[string]float64{}, map[string]float64{}
	for _, sampler := range []string{"tpe", "random"} {
		for seed := range uint64(seeds) {
			top := 0.0
			for _, o := range campaign(t, sampler, server, seed, 30, noTree) {
				top = max(top, o.Value)
				if o.Status == Crashed {
					crashes[sampler] += 1.0 / seeds
				}
			}
			best[sampler] += top / seeds
		}
	}
	t.Log(best, crashes)
	if best["tpe"] < best["random"]+0.08 || crashes["tpe"] > 0.75*crashes["random"] {
		t.Errorf("mean best %v, mean crashes %v", best, crashes)
	}
}

func TestSeedDecidesTheProposals(t *testing.T) {
	for _, sampler := range []string{"gp", "tpe", "random"} {
		first := campaign(t, sampler, server, 7, 20, noTree)
		if diff := cmp.Diff(first, campaign(t, sampler, server, 7, 20, noTree)); diff != "" {
			t.Errorf("%s with one seed: %s", sampler, diff)
		}
		if cmp.Equal(first, campaign(t, sampler, server, 8, 20, noTree)) {
			t.Errorf("%s ignores the seed", sampler)
		}
	}
}

func TestSmallSpaceIsUsedUp(t *testing.T) {
	small := &space.Space{Params: []space.Param{
		choices("algo", "unset Ring Tree"),
		span("batch", space.Range{Min: 128, Max: 1024, Step: 128, Log: true}),
	}}
	for sampler := range Samplers {
		if got := len(campaign(t, sampler, small, 1, 100, noTree)); got != 2*8 {
			t.Errorf("%s made %d trials, want all 16, bounds included", sampler, got)
		}
	}
}

func TestTheLastAllowedPointIsFound(t *testing.T) {
	wide := &space.Space{Params: []space.Param{span("batch", space.Range{Min: 1, Max: 20_000, Step: 1, Log: true})}}
	for sampler := range Samplers {
		seen := campaign(t, sampler, wide, 1, 5, func(p space.Point) bool { return p["batch"].Text == "20000" })
		if len(seen) != 1 {
			t.Errorf("%s made %d trials, want 1", sampler, len(seen))
		}
	}
}

func TestTPEToleratesOddHistories(t *testing.T) {
	outside := space.Point{"backend": space.Scalar("gone"), "batch": space.Scalar("9999")}
	var seen []Observation
	for range 2 * startupTrials {
		seen = append(seen, Observation{Point: outside, Status: Crashed})
	}
	point, err := Samplers["tpe"].Next(Problem{Space: server, Allowed: noTree}, seen, []space.Point{outside}, rand.New(rand.NewPCG(1, 1)))
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range server.Params {
		if _, ok := p.Position(point[p.Name]); !ok {
			t.Errorf("%s = %v is outside the space", p.Name, point[p.Name])
		}
	}
}
