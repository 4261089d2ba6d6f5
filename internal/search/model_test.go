package search

import (
	"maps"
	"math"
	"testing"

	"github.com/ringtune/ringtune/space"
)

func with(base space.Point, changes string) space.Point {
	p := maps.Clone(base)
	maps.Copy(p, point(changes))
	return p
}

// survey measures random points with 2% of noise.
func survey(s *space.Space, n int, try func(space.Point) Observation) []Observation {
	var seen []Observation
	for rng := fixedRand(); len(seen) < n; {
		x := s.Random(rng)
		o := try(x)
		o.Point, o.Value = x, o.Value*math.Exp(0.02*rng.NormFloat64())
		seen = append(seen, o)
	}
	return seen
}

func TestCompareTellsWhatMatters(t *testing.T) {
	t.Parallel()
	s := spaceOf(choices("kernel", "a b"), choices("idle", "a b c"), choices("batch", "1 2 4 8"), choices("mode", "a b c d broken"))
	base := point("kernel=a idle=a batch=2 mode=a")
	for name, objective := range map[string]func(float64) float64{
		"throughput": func(speed float64) float64 { return 900 * speed },
		"latency":    func(speed float64) float64 { return -0.04 / speed },
	} {
		seen := survey(s, 40, func(x space.Point) Observation {
			logs := map[string]float64{"b": 0.2}[x["kernel"].Text] + map[string]float64{"broken": -2.3}[x["mode"].Text]
			return Observation{Value: objective(math.Exp(logs) * math.Pow(number(x, "batch"), 0.1))}
		})
		m := Fit(Problem{Space: s, Baseline: base}, seen)
		for change, want := range map[string]float64{"kernel=b": 0.2, "idle=c": 0, "batch=8": 0.139, "mode=broken": -2.3} {
			mean, sd := m.Compare(with(base, change), base)
			if slack := 0.04 + 0.15*math.Abs(want); math.Abs(mean-want) > slack || sd <= 0 || sd > slack {
				t.Errorf("%s, %s: %.3f ± %.3f, want %.3f", name, change, mean, sd, want)
			}
			if back, _ := Fit(Problem{Space: s, Baseline: base}, seen).Compare(base, with(base, change)); math.Abs(back+mean) > 1e-12 {
				t.Errorf("%s, %s: %v one way and %v the other", name, change, mean, back)
			}
		}
		if mean, sd := m.Compare(base, base); mean != 0 || sd > 1e-6 {
			t.Errorf("%s: a point differs from itself by %v ± %v", name, mean, sd)
		}
	}
}

func TestCompareDoubtsWhatWasNeverTried(t *testing.T) {
	t.Parallel()
	p := Problem{Space: server, Baseline: serverBaseline}
	for _, seen := range [][]Observation{nil, {speed(serverBaseline)}} {
		if mean, sd := Fit(p, seen).Compare(with(serverBaseline, "backend=b"), serverBaseline); sd < 0.04 || math.Abs(mean) > sd/2 {
			t.Errorf("after %d trials: %v ± %v", len(seen), mean, sd)
		}
	}
}

func TestZeroIsWorseThanAnyThroughputAndBetterThanAnyLatency(t *testing.T) {
	t.Parallel()
	logs := logValues([]Observation{{Value: -50}, {Value: -0.001}, {Value: 0}, {Value: 0.002}, {Value: 70}})
	for i := 1; i < len(logs); i++ {
		if !(logs[i] > logs[i-1]) {
			t.Errorf("%v is out of order", logs)
		}
	}
}

func TestListsOfNumbersAreOrdered(t *testing.T) {
	t.Parallel()
	batch := choices("batch", "64 auto 1 512 8 128 2 32 256 4 16")
	batch.Choices = append(batch.Choices, space.Value{})
	var seen []Observation
	for _, n := range []string{"1", "4", "32", "128", "512", "3000"} {
		x := point("batch=" + n)
		seen = append(seen, Observation{Point: x, Value: math.Pow(number(x, "batch"), 0.1)})
	}
	m := Fit(Problem{Space: spaceOf(batch)}, seen)
	mean, sd := m.Compare(point("batch=256"), point("batch=2"))
	if math.Abs(mean-0.485) > 0.1 || sd > 0.1 {
		t.Errorf("between two untried numbers: %.3f ± %.3f, want 0.485", mean, sd)
	}
	if _, doubt := m.Compare(point("batch=auto"), point("batch=2")); doubt < 1.5*sd {
		t.Errorf("an untried word is known to ± %.3f, and an untried number to ± %.3f", doubt, sd)
	}
}

func TestFeasibleKnowsLimitsAndCrashes(t *testing.T) {
	t.Parallel()
	seen := survey(server, 50, func(x space.Point) Observation {
		o := speed(x)
		o.Margins = []float64{math.Log(500 / number(x, "batch"))}
		if o.Status == Measured && (o.Margins[0] < 0 || x["algo"].Text == "Tree") { // Tree misses with no figure to show for it
			o.Status = MissedLimit
		}
		return o
	})
	m := Fit(Problem{Space: server, Baseline: serverBaseline}, seen)
	for change, want := range map[string]float64{"idle=4": 1, "batch=1600": 0, "backend=d": 0, "fraction=0.95": 0, "algo=Tree": 0} {
		if got := m.Feasible(with(serverBaseline, change)); math.Abs(got-want) > 0.15 {
			t.Errorf("%s: %.2f, want %v", change, got, want)
		}
	}
}
