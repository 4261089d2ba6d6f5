package loadgen

import (
	"fmt"
	"testing"
	"time"
)

func TestFiguresMatchAKnownServer(t *testing.T) {
	for _, perChunk := range []int{1, 4} {
		for _, finalOnly := range []bool{false, true} {
			for _, o := range []Options{window(200*ms, 500*ms), window(time.Second, 3*time.Second)} {
				t.Run(fmt.Sprintf("%d a chunk, final usage %v, %v", perChunk, finalOnly, o.Window), func(t *testing.T) {
					f := &fake{ttft: 40 * ms, tpot: 10 * ms, perChunk: perChunk, finalOnly: finalOnly}
					out := mustSimulate(t, f, fixed(96, 32), streams(32), o)
					e2e := 0.040 + 0.010*float64(32-perChunk)
					out.near(t, "output_tok_s", 32*32/e2e, 0.01)
					out.near(t, "total_tok_s", 32*128/e2e, 0.01)
					out.near(t, "requests_s", 32/e2e, 0.05)
					out.near(t, "ttft.p50", 0.040, 0.01)
					out.near(t, "tpot.p50", 0.010, 0.01)
					out.near(t, "itl.p99", 0.010, 0.01)
					out.near(t, "e2e.mean", e2e, 0.01)
					out.near(t, "error_rate", 0, 0)
					out.lacks(t, "goodput_tok_s")
					if extra := out.took - o.Warmup - o.Window; extra > 150*ms {
						t.Errorf("took %v beyond the warm-up and the window", extra)
					}
				})
			}
		}
	}
}
