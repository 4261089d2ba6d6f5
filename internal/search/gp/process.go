package gp

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/ringtune/ringtune/internal/search/unit"
)

// The cost grows with the cube of the samples, so a long history is thinned.
const (
	maxToLearn   = 100 // samples that decide the kernels
	maxToPredict = 300
	maxAssumed   = 100
)

// Sample is one measurement.
type Sample struct {
	X     unit.Point
	Y     float64
	Rough bool // noisier than the rest
}

// Process is a mixture of Gaussian processes, one for each kernel drawn. It never changes.
type Process struct {
	terms   []term
	xs      []unit.Point
	level   float64 // taken off the values
	kernels []kernel
	solvers []solver
}

// Fit learns from samples, of which those that matter most come first. There may be none.
func Fit(axes []unit.Axis, samples []Sample, stance Stance, rng *rand.Rand) *Process {
	p := &Process{terms: termsOf(axes)}
	samples = thin(samples, maxToPredict)
	for _, s := range samples {
		p.xs = append(p.xs, s.X)
		p.level += s.Y / float64(len(samples))
	}
	for i := range samples {
		samples[i].Y -= p.level
	}
	p.kernels = drawKernels(len(axes), p.terms, thin(samples, maxToLearn), stance, rng)
	p.solvers = make([]solver, len(p.kernels))
	distances := make([][]float64, len(p.kernels))
	r := p.newRuler()
	for i, x := range p.xs {
		for m, row := range r.measure(x) {
			distances[m] = append(distances[m], row[:i]...)
		}
	}
	for m := range p.kernels {
		p.solvers[m].factor(&p.kernels[m], distances[m], samples)
	}
	return p
}

// thin returns a copy with at most n samples: half from the front, and half spread over the rest.
func thin(samples []Sample, n int) []Sample {
	if len(samples) <= n {
		return slices.Clone(samples)
	}
	kept, rest := slices.Clone(samples[:n/2]), samples[n/2:]
	for i := range n / 2 {
		kept = append(kept, rest[i*len(rest)/(n/2)])
	}
	return kept
}

// Assume returns the process as it would be if the points had come out as it expects.
// Its means stay, and its doubts there shrink. Of very many points it takes the last.
func (p *Process) Assume(xs []unit.Point) *Process {
	xs = xs[max(0, len(xs)-maxAssumed):]
	q := *p
	q.xs, q.solvers = slices.Concat(p.xs, xs), nil
	for _, s := range p.solvers {
		q.solvers = append(q.solvers, solver{slices.Clone(s.lower), slices.Clone(s.inverse), slices.Clone(s.whitened)})
	}
	r := q.newRuler()
	for i, x := range xs {
		for m, row := range r.measure(x) {
			q.solvers[m].assume(&q.kernels[m], row[:len(p.xs)+i])
		}
	}
	return &q
}

// Predictor returns a function that gives each kernel's belief about a point's value without noise.
// The function gets faster with use, and is not safe for concurrent use.
func (p *Process) Predictor() func(unit.Point) []Normal {
	r := p.newRuler()
	return func(x unit.Point) []Normal {
		beliefs := make([]Normal, len(p.kernels))
		for m, row := range r.measure(x) {
			beliefs[m] = p.solvers[m].solve(&p.kernels[m], row)
			beliefs[m].Mean += p.level
		}
		return beliefs
	}
}

// Best returns each kernel's highest mean among some points, or for none the mean of the samples.
func (p *Process) Best(xs []unit.Point) []float64 {
	best := slices.Repeat([]float64{p.level}, len(p.kernels))
	predict := p.Predictor()
	for i, x := range xs {
		for m, b := range predict(x) {
			if i == 0 || b.Mean > best[m] {
				best[m] = b.Mean
			}
		}
	}
	return best
}

// Difference returns the belief about the value at a less the value at b.
func (p *Process) Difference(a, b unit.Point) Normal {
	rowsA, rowsB := p.newRuler().measure(a), p.newRuler().measure(b)
	var mean, square float64
	for m := range p.kernels {
		k, apart := &p.kernels[m], 0.0
		for i, t := range p.terms {
			apart += k.weights[i] * t.distance(a[t.axis], b[t.axis])
		}
		gap := p.solvers[m].solve(k, rowsA[m]).Mean - p.solvers[m].solve(k, rowsB[m]).Mean
		known := floats.Distance(rowsA[m], rowsB[m], 2)
		mean += gap
		square += gap*gap + 2*(k.covariance(0)-k.covariance(apart)) - known*known
	}
	n := float64(len(p.kernels))
	return Normal{mean / n, math.Sqrt(max(0, square/n-mean*mean/(n*n)))}
}

// ruler measures from points to the samples. Candidates share most of their values, so it keeps each value's part.
type ruler struct {
	*Process
	parts map[axisValue][]float64
	sum   []float64
	rows  [][]float64 // sum, cut up by kernel
}

type axisValue struct {
	axis  int
	value unit.Coord
}

func (p *Process) newRuler() *ruler {
	n := len(p.xs)
	r := &ruler{Process: p, parts: map[axisValue][]float64{}, sum: make([]float64, n*len(p.kernels))}
	for m := range p.kernels {
		r.rows = append(r.rows, r.sum[m*n:(m+1)*n])
	}
	return r
}

// measure returns the distances by kernel and sample. The next call overwrites them.
func (r *ruler) measure(x unit.Point) [][]float64 {
	clear(r.sum)
	for j, c := range x {
		floats.Add(r.sum, r.part(axisValue{j, c}))
	}
	return r.rows
}

func (r *ruler) part(v axisValue) []float64 {
	if part, ok := r.parts[v]; ok {
		return part
	}
	part := make([]float64, len(r.sum))
	for i, t := range r.terms {
		if t.axis != v.axis {
			continue
		}
		for s, x := range r.xs {
			d := t.distance(v.value, x[t.axis])
			for m := range r.kernels {
				part[m*len(r.xs)+s] += r.kernels[m].weights[i] * d
			}
		}
	}
	r.parts[v] = part
	return part
}
