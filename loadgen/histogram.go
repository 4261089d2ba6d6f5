package loadgen

import "math"

// Each bucket is 0.5% wider than the last, from a microsecond to more than a day.
const (
	smallest = 1e-6
	growth   = 1.005
	buckets  = 5120
)

var logGrowth = math.Log(growth)

// A histogram holds weighted durations, in seconds, in constant memory.
type histogram struct {
	weights     [buckets]float64
	n, sum      float64
	least, most float64
}

func (h *histogram) add(seconds, weight float64) {
	i := int(math.Log(max(seconds, smallest)/smallest) / logGrowth)
	h.weights[min(i, buckets-1)] += weight
	if h.n == 0 || seconds < h.least {
		h.least = seconds
	}
	h.most = max(h.most, seconds)
	h.n += weight
	h.sum += seconds * weight
}

// addSplit adds each sample of from as that many equal parts.
func (h *histogram) addSplit(from *histogram, parts float64) {
	for i, weight := range from.weights {
		if weight > 0 {
			h.add(from.middle(i)/parts, weight*parts)
		}
	}
}

func (h *histogram) middle(bucket int) float64 {
	return min(max(smallest*math.Pow(growth, float64(bucket)+0.5), h.least), h.most)
}

// quantile is by nearest rank, and 0 for an empty histogram.
func (h *histogram) quantile(q float64) float64 {
	below := 0.0
	for i, weight := range h.weights {
		below += weight
		if weight > 0 && below >= q*h.n {
			return h.middle(i)
		}
	}
	return h.most
}

// quantileRange bounds a quantile of which the histogram holds n independent samples.
func (h *histogram) quantileRange(q, n float64) (low, high float64) {
	from, to := shareRange(q, n)
	low, high = 0, math.Inf(1)
	if from > 0 {
		low = h.quantile(from)
	}
	if to < 1 {
		high = h.quantile(to)
	}
	return low, high
}
