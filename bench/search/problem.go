package main

import (
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"slices"
)

const (
	leastGain = 1.1  // of the optimum over the default; a problem with less is drawn again
	leeway    = 1.03 // by which a true latency may pass the limit and still score
)

// families draw problems. Their formulas are made up, and fitted to no real server.
var families = map[string]func(*rand.Rand) landscape{"server": server, "lists": lists, "narrow": narrow}

// landscape is a problem as its family states it.
type landscape struct {
	space []parameter
	start setting
	truth func(setting) result // without noise
	slack float64              // the limit on latency over the default's latency; 0 for no limit
	noise float64              // the standard deviation of a figure's logarithm
}

// setting holds a number for each parameter, or the index of a choice. The truth ignores inactive ones.
type setting []float64

type problem struct {
	landscape
	header  header
	optimum float64
}

func newProblem(family string, seed, trials int) problem {
	name := fnv.New64a()
	name.Write([]byte(family))
	rng := rand.New(rand.NewPCG(name.Sum64(), uint64(seed)))
	for {
		p := problem{landscape: families[family](rng)}
		p.header = header{Space: p.space, Default: p.config(p.start), Seed: int64(seed), Trials: trials}
		start := p.truth(p.start)
		if start.Crashed {
			continue
		}
		if limit := start.Latency * p.slack; limit > 0 {
			p.header.SLO = &limit
		}
		if p.optimum = p.anneal(rng); p.optimum > leastGain*start.Value {
			return p
		}
	}
}

// attempt scores the trial that looked best at each mark by what it is truly worth.
func (p problem) attempt(solve solver) (outcome, error) {
	var o outcome
	trial, best, score := 0, math.Inf(-1), 0.0
	err := solve(p.header, func(c config) (result, error) {
		s, err := p.setting(c)
		if err != nil {
			return result{}, err
		}
		trial++
		truth := p.truth(s)
		r, noise := truth, rand.New(rand.NewPCG(math.Float64bits(p.optimum), uint64(trial)))
		r.Value *= math.Exp(p.noise * noise.NormFloat64())
		r.Latency *= math.Exp(p.noise * noise.NormFloat64())
		if r.Crashed {
			o[len(o)-1]++
		} else if p.header.met(r) && r.Value > best {
			best, score = r.Value, p.score(truth)
		}
		for k, mark := range marks(p.header.Trials) {
			if trial == mark {
				o[k] = score
			}
		}
		return r, nil
	})
	return o, err
}

// score is the share of the attainable gain that a true result has.
func (p problem) score(r result) float64 {
	if r.Latency /= leeway; !p.header.met(r) {
		return 0
	}
	start := p.truth(p.start).Value
	return min(1, (r.Value-start)/(p.optimum-start))
}

// anneal returns the best value that it finds within the limit, which is a lower bound on the optimum.
func (p problem) anneal(rng *rand.Rand) float64 {
	const restarts, steps, hottest, cooling = 12, 4000, 0.15, 0.002
	best := 0.0
	for range restarts {
		s, value := p.start, p.truth(p.start).Value
		for step := range steps {
			next := slices.Clone(s)
			for range 1 + rng.IntN(3) {
				j := rng.IntN(len(next))
				next[j] = p.space[j].move(next[j], rng)
			}
			heat := hottest * math.Pow(cooling, float64(step)/steps)
			if r := p.truth(next); p.header.met(r) && r.Value >= value*math.Exp(-heat*rng.ExpFloat64()) {
				s, value, best = next, r.Value, max(best, r.Value)
			}
		}
	}
	return best
}

// move draws another value, by a stride that may be anything from the whole range to a hundredth of it.
func (p parameter) move(x float64, rng *rand.Rand) float64 {
	if p.Type == "cat" {
		return float64(rng.IntN(len(p.Choices)))
	}
	stride := rng.NormFloat64() * between(rng, 0.01, 1)
	if p.Log {
		x *= math.Pow(p.High/p.Low, stride)
	} else {
		x += stride * (p.High - p.Low)
	}
	if p.Type == "int" {
		x = math.Round(x)
	}
	return max(p.Low, min(x, p.High))
}

func (l landscape) config(s setting) config {
	c := config{}
	for j, p := range l.space {
		switch {
		case !p.active(c):
		case p.Type == "cat":
			c[p.Name] = p.Choices[int(s[j])]
		default:
			c[p.Name] = s[j]
		}
	}
	return c
}

func (l landscape) setting(c config) (setting, error) {
	s := slices.Clone(l.start)
	for j, p := range l.space {
		if !p.active(c) {
			continue
		}
		x, ok := c[p.Name].(float64)
		if ok = ok && p.Low <= x && x <= p.High; p.Type == "cat" {
			i := slices.Index(p.Choices, c[p.Name])
			x, ok = float64(i), i >= 0
		}
		if s[j] = x; !ok {
			return nil, fmt.Errorf("%s is %v, which the space does not offer", p.Name, c[p.Name])
		}
	}
	return s, nil
}

func (p parameter) active(c config) bool {
	return len(p.When) == 0 || c[p.When[0].(string)] == p.When[1]
}
