package loadgen

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestQuantilesAreWithinHalfAPercent(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var whole, split histogram
	values := make([]float64, 10000)
	for i := range values {
		values[i] = math.Exp(rng.Float64()*18 - 10) // 45 µs to 50 minutes
		whole.add(values[i], 1)
	}
	split.addSplit(&whole, 4)
	slices.Sort(values)
	for _, q := range []float64{0.01, 0.5, 0.9, 0.95, 0.99} {
		want := values[int(math.Ceil(q*10000))-1]
		if got, part := whole.quantile(q), split.quantile(q); math.Abs(got/want-1) > 0.003 || math.Abs(4*part/want-1) > 0.005 {
			t.Errorf("quantile %v is %v, and %v in quarters; want %v", q, got, part, want)
		}
	}
}
