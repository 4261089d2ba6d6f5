package gp

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
)

// Typical standard deviations, in log units.
const (
	effectSD     = 0.07 // of an axis, in a space of usualAxes
	usualAxes    = 12
	crowding     = 0.7 // the power by which it shrinks with more axes: who lists few lists those that matter
	fewAxes      = 4   // fewer count as this many
	slopeShare   = 1.2 // of effectSD
	rippleShare  = 0.3
	idleShare    = 0.005
	ceilingRatio = 1.3 // to that of all the effects together
	noiseSD      = 0.025
)

// How far each factor spreads the logarithm of a standard deviation.
const (
	commonSpread = 0.7
	axisSpread   = 1.0 // wide, because a few settings matter and most do not
	formSpread   = 0.3
	termSpread   = 0.5
	ceilSpread   = 0.6
	noiseSpread  = 0.45
)

// A sparse prior reckons as if it had already seen this many idle axes, and this many others.
const idleVotes, wakeVotes = 3.0, 1.0

// factor is an unknown that scales the standard deviations of some terms by exp(spread × z).
type factor struct {
	z      float64 // standard normal, before any sample
	spread float64
	terms  []int
}

// prior builds a kernel from factors. Terms share them, so what one shows carries over to the others.
type prior struct {
	common, ceiling, noise *factor
	axes                   []*factor
	idle                   []bool    // by axis
	factors                []*factor // all but the common one
}

func newPrior(axes int, terms []term) *prior {
	p := &prior{common: &factor{spread: commonSpread}, ceiling: &factor{spread: ceilSpread}, noise: &factor{spread: noiseSpread}}
	for range axes {
		p.axes = append(p.axes, &factor{spread: axisSpread})
	}
	p.factors = append(append(p.factors, p.axes...), p.ceiling, p.noise)
	p.idle = make([]bool, axes)
	var byForm [forms]*factor
	for i, t := range terms {
		if byForm[t.form] == nil {
			byForm[t.form] = &factor{spread: formSpread}
			p.factors = append(p.factors, byForm[t.form])
		}
		for _, f := range []*factor{p.common, p.axes[t.axis], byForm[t.form]} {
			f.terms = append(f.terms, i)
		}
		if t.form == slope || t.form == bend {
			p.factors = append(p.factors, &factor{spread: termSpread, terms: []int{i}})
		}
	}
	return p
}

// typicalWeight is a term's weight while every factor is at zero.
func (p *prior) typicalWeight(t term) float64 {
	shares := [forms]float64{word: 1, slope: slopeShare, bend: 1, ripple: rippleShare}
	sd := effectSD * shares[t.form] * math.Pow(float64(max(len(p.axes), fewAxes))/usualAxes, -crowding)
	return sd * sd
}

// idleOdds are the odds that an axis is idle, given which of the others are.
func (p *prior) idleOdds(axis int) float64 {
	idle, awake := idleVotes, wakeVotes
	for j, is := range p.idle {
		switch {
		case j == axis:
		case is:
			idle++
		default:
			awake++
		}
	}
	return idle / awake
}

// complete gives a kernel the noise and the ceiling that go with its weights.
func (p *prior) complete(k *kernel) {
	k.noise = p.noise.variance(noiseSD)
	k.ceiling = k.noise + floats.Sum(k.weights)*p.ceiling.variance(ceilingRatio)
}

func (f *factor) variance(typicalSD float64) float64 {
	return typicalSD * typicalSD * math.Exp(2*f.spread*f.z)
}

// recentre trades between the common factor and the axes' own, which leaves the kernel as it is.
// Steps of one factor at a time would take very long to do so.
func (p *prior) recentre(rng *rand.Rand) {
	rate := commonSpread / axisSpread
	pull, precision := -p.common.z, 1.0
	for _, f := range p.axes {
		pull, precision = pull+rate*f.z, precision+rate*rate
	}
	shift := pull/precision + rng.NormFloat64()/math.Sqrt(precision)
	p.common.z += shift
	for _, f := range p.axes {
		f.z -= rate * shift
	}
}
