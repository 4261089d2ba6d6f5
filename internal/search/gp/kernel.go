// Package gp is a Gaussian process over numbers and words, for figures on a log scale and few samples.
// It averages over its own settings, where a best fit to so little data would be overconfident.
package gp

import (
	"math"
	"slices"

	"github.com/ringtune/ringtune/internal/search/unit"
)

const (
	bendLength   = 0.45 // over which a smooth effect changes, on an axis of length 1
	rippleLength = 0.25
	slopeScale   = 2.0 // makes a slope's distance comparable to the others'
	levelVar     = 1.0 // of the unknown constant
)

// form is a way in which an axis can matter.
type form int

const (
	word   form = iota // a free effect for each value
	slope              // a straight line
	bend               // a smooth curve
	ripple             // a curve so rough that neighbours in a list have little in common
	forms
)

// term is one form of one axis.
type term struct {
	axis int
	form form
}

func termsOf(axes []unit.Axis) []term {
	var terms []term
	for j, a := range axes {
		switch {
		case a.Numbers == unit.Many:
			terms = append(terms, term{j, slope}, term{j, bend})
		case a.Numbers > 2:
			terms = append(terms, term{j, slope}, term{j, bend}, term{j, ripple})
		default:
			terms = append(terms, term{j, word})
		}
	}
	return terms
}

// distance is half the variance of the term's change from a to b, at weight 1.
func (t term) distance(a, b unit.Coord) float64 {
	switch {
	case a == b:
		return 0
	case t.form == slope:
		d := place(a) - place(b)
		return slopeScale * d * d
	case a.Word != b.Word:
		return 1
	case t.form == ripple:
		return min(1, math.Abs(a.At-b.At)/rippleLength)
	}
	r := math.Sqrt(5) * math.Abs(a.At-b.At) / bendLength
	return 1 - (1+r+r*r/3)*math.Exp(-r) // Matérn 5/2
}

// place puts what is not a number in the middle of a slope.
func place(c unit.Coord) float64 {
	if c.Word != unit.Number {
		return 0.5
	}
	return c.At
}

// kernel turns the weighted sum of the terms' distances into a covariance. Near a point it falls
// in step with that sum, so effects add; they interact as the sum nears the ceiling.
type kernel struct {
	weights []float64 // by term
	ceiling float64   // the variance of the function
	noise   float64   // the variance of a measurement
}

func (k kernel) clone() kernel {
	k.weights = slices.Clone(k.weights)
	return k
}

func (k *kernel) covariance(distance float64) float64 {
	return levelVar + k.ceiling*k.ceiling/(k.ceiling+distance)
}
