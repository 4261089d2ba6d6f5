package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
)

var crash = result{Crashed: true}

// server has wide ranges, conditions, idle settings and a limit on latency.
// Several numbers share the memory, and one pair of choices crashes.
func server(rng *rand.Rand) landscape {
	const batch, memory, chunk, backend, dtype, graphs, graphBatch, drafts, draftTokens = 0, 1, 2, 3, 4, 5, 6, 7, 8
	kernels, brokenBackend, brokenDtype := factors(rng, 4*3, 0.25), float64(1+rng.IntN(3)), float64(1+rng.IntN(2))
	weights, perRequest, perChunk := between(rng, 0.2, 0.5), between(rng, 8e-4, 4e-3), between(rng, 0.06, 0.2)
	bestChunk, launch, accepted := between(rng, 1000, 20000), between(rng, 4, 14), between(rng, 0.35, 0.85)
	return landscape{
		space: []parameter{
			integer("batch", 8, 2048), {Name: "memory", Type: "float", Low: 0.6, High: 0.96}, integer("chunk", 512, 32768),
			choice("backend", "a b c d"), choice("dtype", "wide narrow narrower"),
			choice("graphs", "on off"), integer("graph_batch", 8, 2048).when("graphs", "on"),
			choice("drafts", "off on"), integer("draft_tokens", 1, 8).when("drafts", "on"),
			choice("policy", "a b c"), integer("interval", 1, 16), integer("timeout", 60, 900),
		},
		start: setting{128, 0.8, 4096, 0, 0, 0, 160, 0, 3, 0, 1, 300},
		slack: between(rng, 1.1, 2), noise: between(rng, 0.01, 0.03),
		truth: func(s setting) result {
			captured, drafted := (1-s[graphs])*s[graphBatch], s[drafts]*s[draftTokens]
			used := s[memory] + perChunk*math.Sqrt(s[chunk]/16384) + captured/8000 + s[batch]/30000
			if used > 1 || s[backend] == brokenBackend && s[dtype] == brokenDtype {
				return crash
			}
			room := (s[memory] - weights) / perRequest * (1 + 0.6*min(s[dtype], 1))
			running := min(s[batch], room)
			step := 10 + running*(0.05*kernels[int(3*s[backend]+s[dtype])]+0.01*drafted) + launch*running/(running+captured)
			latency := step * (1 + 0.15*drafted) * (1 - accepted) / (1 - math.Pow(accepted, drafted+1)) * math.Pow(s[batch]/running, 0.1)
			prefill := 0.75 + 0.25*bump(math.Log(s[chunk]/bestChunk))
			return result{Value: 1000 * running / latency * prefill, Latency: latency * (1 + s[chunk]/32768)}
		},
	}
}

// lists has short lists only. Pairs of them interact as strongly as any acts alone,
// two have a cliff just past their best value, and two pairs of values crash.
func lists(rng *rand.Rand) landscape {
	const ordered, active, all, length = 4, 7, 10, 4
	l := landscape{start: make(setting, all), noise: between(rng, 0.01, 0.03)}
	var alone [][]float64
	for j := range all {
		l.space = append(l.space, choice(fmt.Sprint("list", j), "a b c d"))
		if alone = append(alone, factors(rng, length, 0.06)); j < ordered {
			l.space[j], l.start[j] = choice(fmt.Sprint("list", j), "16 32 64 128"), 1
		}
	}
	pair := func() (int, int) { axes := rng.Perm(active); return axes[0], axes[1] }
	var effects []func(setting) float64
	for range 4 {
		a, b := pair()
		table := factors(rng, length*length, 0.08)
		effects = append(effects, func(s setting) float64 { return table[int(length*s[a]+s[b])] })
	}
	for j := range 2 {
		edge := float64(1 + rng.IntN(2))
		effects = append(effects, func(s setting) float64 { return (1 + 0.12*s[j]) * unless(s[j] > edge, 0.5) })
		a, b := pair()
		x, y := float64(rng.IntN(length)), float64(rng.IntN(length))
		effects = append(effects, func(s setting) float64 { return unless(s[a] == x && s[b] == y, 0) })
	}
	l.truth = func(s setting) result {
		value := 1000.0
		for j := range active {
			value *= alone[j][int(s[j])]
		}
		for _, effect := range effects {
			value *= effect(s)
		}
		return result{Crashed: value == 0, Value: value, Latency: 1}
	}
	return l
}

// narrow has few feasible points. Two numbers crash unless they move together,
// and the limit on latency is tight and opposes the gains of three others.
func narrow(rng *rand.Rand) landscape {
	const numbers = 8
	l := landscape{slack: between(rng, 1.05, 1.15), noise: between(rng, 0.01, 0.02)}
	for j := range numbers {
		l.space = append(l.space, parameter{Name: fmt.Sprint("x", j), Type: "float", High: 1})
		l.start = append(l.start, between(rng, 0.2, 0.4))
	}
	l.space, l.start = append(l.space, choice("mode", "a b c")), append(l.start, 0)
	width, peak, modes := between(rng, 0.15, 0.25), between(rng, 0.6, 0.9), factors(rng, 3, 0.08)
	gains, delays := factors(rng, 3, 0.5), factors(rng, 3, 0.5)
	l.truth = func(s setting) result {
		if math.Abs(s[0]-s[1]) > width {
			return crash
		}
		gain, delay := 0.3*bump(2*(s[0]+s[1]-2*peak)), 0.5*(s[5]-peak)*(s[5]-peak)
		for k := range gains {
			gain, delay = gain+0.25*gains[k]*s[2+k], delay+0.6*delays[k]*s[2+k]*s[2+k]
		}
		return result{Value: 1000 * math.Exp(gain) * modes[int(s[numbers])], Latency: 20 * math.Exp(delay)}
	}
	return l
}

func choice(name, choices string) parameter {
	p := parameter{Name: name, Type: "cat"}
	for c := range strings.FieldsSeq(choices) {
		p.Choices = append(p.Choices, c)
	}
	return p
}

func integer(name string, low, high float64) parameter {
	return parameter{Name: name, Type: "int", Low: low, High: high, Log: true}
}

func (p parameter) when(parent, value string) parameter {
	p.When = []any{parent, value}
	return p
}

// between draws evenly on a log scale.
func between(rng *rand.Rand, low, high float64) float64 {
	return low * math.Pow(high/low, rng.Float64())
}

// factors draws n numbers around 1.
func factors(rng *rand.Rand, n int, spread float64) []float64 {
	drawn := make([]float64, n)
	for i := range drawn {
		drawn[i] = math.Exp(spread * rng.NormFloat64())
	}
	return drawn
}

func bump(x float64) float64 { return math.Exp(-x * x / 2) }

// unless is 1 unless something holds.
func unless(holds bool, factor float64) float64 {
	if holds {
		return factor
	}
	return 1
}
