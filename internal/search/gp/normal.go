package gp

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// Normal is a belief about a value.
type Normal struct{ Mean, SD float64 }

// Mean returns the mean of a mixture of beliefs.
func Mean(beliefs []Normal) float64 {
	sum := 0.0
	for _, b := range beliefs {
		sum += b.Mean
	}
	return sum / float64(len(beliefs))
}

// LogImprovement returns the log of the expected amount by which a value exceeds each belief's best.
func LogImprovement(beliefs []Normal, best []float64) float64 {
	sum := 0.0
	for m, b := range beliefs {
		z := (b.Mean - best[m]) / b.SD
		if z < farTail {
			sum += b.SD * tail(z)
		} else {
			sum += b.SD * (distuv.UnitNormal.Prob(z) + z*distuv.UnitNormal.CDF(z))
		}
	}
	return math.Log(sum / float64(len(beliefs)))
}

// LogPositive returns the log of the chance that a value is above zero.
func LogPositive(beliefs []Normal) float64 {
	sum := 0.0
	for _, b := range beliefs {
		if z := b.Mean / b.SD; z < farTail {
			sum += tail(z)
		} else {
			sum += distuv.UnitNormal.CDF(z)
		}
	}
	return math.Log(sum / float64(len(beliefs)))
}

// Below farTail the normal's tail gives way to one that cannot underflow, so hopeless points keep their order.
const farTail = -6

func tail(z float64) float64 { return 1e-10 * math.Pow(farTail/z, 8) }
