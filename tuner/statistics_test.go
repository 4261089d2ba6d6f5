package tuner

import (
	"flag"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/ringtune/ringtune/internal/analysis"
	"github.com/ringtune/ringtune/internal/record"
)

var campaigns = flag.Int("campaigns", 6, "simulated campaigns of each kind")

// tally sums up many campaigns.
type tally struct {
	winners, intervals, covered, simplify, idle, lost float64
}

// simulate runs whole campaigns whose launches vary by 3%, and in which one value of one setting gives a gain.
func simulate(t *testing.T, gain float64) tally {
	const sections = `
server: {engine: custom, command: [serve], flags: {batch: 64}}
measure: {}
budget: {trials: 15}
confirm: true
search:
  flags: {mode: [unset, fast], batch: [32, 64, 128, 256], policy: [unset, a, b], share: [0.8, 0.85, 0.9], eager: [unset, true]}
  seed: `
	truth := func(l launch) float64 {
		if l.text("mode") == "fast" {
			return 1 + gain
		}
		return 1
	}
	var sum tally
	for seed := range *campaigns {
		synctest.Test(t, func(t *testing.T) {
			slot := &fakeSlot{name: "a", speed: truth, noise: rand.New(rand.NewPCG(uint64(seed), math.Float64bits(gain)))}
			n := night{dir: t.TempDir(), sections: sections + strconv.Itoa(seed)}
			defer os.RemoveAll(n.dir)
			r := n.must(t, slot)
			v := analysis.Conclude(r)
			if sum.simplify += float64(count(r, record.Simplify)); v.Result == nil {
				return
			}
			actual := truth(launch{Config: v.Result.Finalist.Config}) - 1
			if sum.intervals++; v.Result.Gain.Low <= actual && actual <= v.Result.Gain.High {
				sum.covered++
			}
			if actual < gain/2 {
				sum.lost++
			}
			if v.Kind == analysis.Confirmed {
				sum.winners++
				sum.idle += float64(len(strings.Fields(strings.Replace(recommended(r), "mode=fast", "", 1))))
			}
		})
	}
	return sum
}

// With -campaigns 2000 this gives the figures in the manual. With few, the bounds allow for chance.
func TestVerdictsOverManyCampaigns(t *testing.T) {
	n := float64(*campaigns)
	slack := func(share float64) float64 {
		if n >= 2000 {
			return 0
		}
		return 2 * math.Sqrt(share*(1-share)/n)
	}
	for _, c := range []struct{ gain, least, most float64 }{{0, 0, 0.05}, {0.08, 0.85, 1}} {
		t.Run(strconv.FormatFloat(c.gain, 'f', -1, 64), func(t *testing.T) {
			t.Parallel()
			s := simulate(t, c.gain)
			t.Logf("true gain %.0f%%: %.1f%% claim a winner; %.1f%% of %.0f intervals cover the truth; %.1f%% of finalists lack the gain; %.1f launches simplify, and leave %.2f idle settings in a winner",
				100*c.gain, 100*s.winners/n, 100*s.covered/s.intervals, s.intervals, 100*s.lost/s.intervals, s.simplify/n, s.idle/max(1, s.winners))
			if share := s.winners / n; share < c.least-slack(c.least) || share > c.most+slack(c.most) || s.covered/s.intervals < 0.9-slack(0.9) {
				t.Fail()
			}
		})
	}
}
