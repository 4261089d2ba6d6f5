package gp

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
)

// Stance is what a fit is for.
type Stance struct {
	sparse        bool // an axis may have no effect at all
	burnIn, draws int  // sweeps of the chain
}

var (
	// Curious expects every axis to matter a little, which keeps a search trying them.
	Curious = Stance{burnIn: 4, draws: 10}
	// Sceptical expects most axes to be idle, and takes longer, for conclusions that do not rest on luck.
	Sceptical = Stance{sparse: true, burnIn: 12, draws: 28}
)

const (
	openingSteps = 6
	stride       = 1.3 // of a step, in standard deviations of the prior
	commonStride = 0.5 // shorter, since every sample bears on the common factor
)

// chain draws kernels from their posterior by Metropolis steps.
type chain struct {
	*prior
	samples []Sample
	gaps    [][]float64 // by term, between each sample and those before it
	rng     *rand.Rand

	now, next state
	solver    solver
}

type state struct {
	kernel   kernel
	distance []float64 // the weighted sum of the gaps
	logLik   float64
}

func drawKernels(axes int, terms []term, samples []Sample, stance Stance, rng *rand.Rand) []kernel {
	c := &chain{prior: newPrior(axes, terms), samples: samples, rng: rng}
	c.now.distance = make([]float64, len(samples)*(len(samples)-1)/2)
	for i, t := range terms {
		c.gaps = append(c.gaps, t.gaps(samples))
		c.now.kernel.weights = append(c.now.kernel.weights, c.typicalWeight(t))
		floats.AddScaled(c.now.distance, c.now.kernel.weights[i], c.gaps[i])
	}
	c.judge(&c.now)
	// The overall scale is found first, or whichever axis moved first would take the credit for it.
	for range openingSteps {
		c.step(c.common, commonStride)
	}
	var kernels []kernel
	for sweep := range stance.burnIn + stance.draws {
		c.step(c.common, commonStride)
		for _, f := range c.factors {
			c.step(f, stride)
		}
		if stance.sparse {
			for j := range axes {
				c.toggle(j)
			}
		}
		c.recentre(rng)
		if sweep >= stance.burnIn {
			kernels = append(kernels, c.now.kernel.clone())
		}
	}
	return kernels
}

func (t term) gaps(samples []Sample) []float64 {
	gaps := make([]float64, 0, len(samples)*len(samples)/2)
	for i, a := range samples {
		for _, b := range samples[:i] {
			gaps = append(gaps, t.distance(a.X[t.axis], b.X[t.axis]))
		}
	}
	return gaps
}

// step tries a random move of one factor.
func (c *chain) step(f *factor, stride float64) {
	old := f.z
	f.z += stride * c.rng.NormFloat64()
	if !c.try(f.terms, math.Exp(f.spread*(f.z-old)), (old*old-f.z*f.z)/2) {
		f.z = old
	}
}

// toggle tries to make an axis idle, or to wake it.
func (c *chain) toggle(j int) {
	scale, logOdds := idleShare, math.Log(c.idleOdds(j))
	if c.idle[j] {
		scale, logOdds = 1/scale, -logOdds
	}
	if c.try(c.axes[j].terms, scale, logOdds) {
		c.idle[j] = !c.idle[j]
	}
}

// try scales the standard deviations of some terms, if the samples and the prior's odds for the move allow it.
func (c *chain) try(terms []int, scale, logOdds float64) bool {
	weights := append(c.next.kernel.weights[:0], c.now.kernel.weights...)
	c.next.kernel.weights, c.next.distance = weights, append(c.next.distance[:0], c.now.distance...)
	for _, t := range terms {
		floats.AddScaled(c.next.distance, weights[t]*(scale*scale-1), c.gaps[t])
		weights[t] *= scale * scale
	}
	if c.judge(&c.next); c.next.logLik+logOdds < c.now.logLik-c.rng.ExpFloat64() {
		return false
	}
	c.now, c.next = c.next, c.now
	return true
}

// judge completes a state whose weights are set.
func (c *chain) judge(s *state) {
	c.complete(&s.kernel)
	s.logLik = c.solver.factor(&s.kernel, s.distance, c.samples)
}
