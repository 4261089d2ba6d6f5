package search

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/ringtune/ringtune/space"
)

// longNight returns random trials over 20 parameters, with a limit, of which about a fifth crashed.
func longNight(trials int) (Problem, []Observation) {
	s := &space.Space{}
	for i := range 5 {
		s.Params = append(s.Params,
			choices(fmt.Sprint("word", i), "a b c d"),
			choices(fmt.Sprint("list", i), "unset 1 2 4 8"),
			span(fmt.Sprint("count", i), space.Range{Min: 8, Max: 2048, Step: 1, Log: true}),
			span(fmt.Sprint("share", i), space.Range{Min: 0, Max: 1}))
	}
	s.Params[3].When = `word0 != "a"`
	p, rng := Problem{Space: s, Allowed: anything}, seeded(1, 0)
	var seen []Observation
	for range trials {
		x := newLayout(p).active(s.Random(rng))
		o := Observation{Point: x, Value: math.Log(number(x, "count0")) * jitter(rng), Margins: []float64{1.05 - number(x, "share1")}}
		if x["word1"].Text == "b" && x["word2"].Text == "c" || number(x, "share2")+number(x, "share3") > 1.5 || rng.Float64() < 0.02 {
			o = Observation{Point: x, Status: Crashed}
		}
		seen = append(seen, o)
	}
	return p, seen
}

func BenchmarkAfterATrial(b *testing.B) {
	for _, trials := range []int{30, 100, 1000} {
		p, seen := longNight(trials)
		b.Run(fmt.Sprint("Next/", trials), func(b *testing.B) {
			for b.Loop() {
				if _, err := Samplers["gp"].Next(p, seen, nil, seeded(1, 0)); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(fmt.Sprint("Fit/", trials), func(b *testing.B) {
			for b.Loop() {
				Fit(p, seen)
			}
		})
		b.Run(fmt.Sprint("Causes/", trials), func(b *testing.B) {
			for b.Loop() {
				Causes(p, seen)
			}
		})
	}
}

func anything(space.Point) bool { return true }

func seeded(seed, trial int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), uint64(trial))) }

func number(p space.Point, name string) float64 {
	x, _ := p[name].Float()
	return x
}

// jitter is the factor by which one launch differs from another.
func jitter(rng *rand.Rand) float64 { return math.Exp(0.03 * rng.NormFloat64()) }
