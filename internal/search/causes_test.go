package search

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/ringtune/ringtune/space"
)

// at reads a point from "name=value" pairs.
func at(settings string) space.Point {
	point := space.Point{}
	for setting := range strings.FieldsSeq(settings) {
		name, v, _ := strings.Cut(setting, "=")
		point[name] = scalar(v)
	}
	return point
}

func TestRoughPassDoesNotClearALateCrash(t *testing.T) {
	p := Problem{Space: &space.Space{Params: []space.Param{choices("backend", "a b c"), choices("page", "w x y z")}}}
	for _, c := range []struct{ late, rough, blamed bool }{{true, true, true}, {true, false, false}, {false, true, false}} {
		seen := []Observation{{Point: at("backend=b page=w"), Value: 1, Rough: c.rough}}
		for _, page := range []string{"x", "y"} {
			seen = append(seen,
				Observation{Point: at("backend=a page=" + page), Value: 1},
				Observation{Point: at("backend=b page=" + page), Status: Crashed, Crash: Crash{Late: c.late}})
		}
		seen = append(seen, Observation{Point: at("backend=a page=z"), Value: 1})
		untried := at("backend=b page=z")
		blamed := slices.ContainsFunc(Causes(p, seen), func(c Cause) bool { return c.Matches(untried) })
		if feasible := Fit(p, seen).Feasible(untried); blamed != c.blamed || feasible < 0.3 != c.blamed {
			t.Errorf("%+v: blamed is %v, and the chance of running %.2f", c, blamed, feasible)
		}
	}
}

var engine = over("backend=a dtype=a algo=a eager=a memory=0.8 chunk=2048",
	choices("backend", "a b c d"), choices("dtype", "a b c"), choices("algo", "a b c"), choices("eager", "a b"),
	choices("memory", "0.7 0.8 0.85 0.9 0.95"), choices("chunk", "1024 2048 4096 8192 16384"))

func brokenPair(p space.Point) bool { return p["backend"].Text == "b" && p["dtype"].Text == "c" }

func brokenWord(p space.Point) bool { return p["algo"].Text == "c" }

func outOfMemory(p space.Point) bool { return number(p, "memory") >= 0.9 && number(p, "chunk") >= 8192 }

// tempting makes what crashes look as if it would be the best.
func tempting(crashes func(space.Point) bool) func(space.Point) Observation {
	return func(p space.Point) Observation {
		if crashes(p) {
			return Observation{Status: Crashed}
		}
		worth := map[string]float64{"b": 0.15, "c": 0.05}[p["backend"].Text] + map[string]float64{"b": 0.03, "c": 0.1}[p["dtype"].Text]
		return Observation{Value: math.Exp(worth + number(p, "memory")/2 + math.Log2(number(p, "chunk"))/40)}
	}
}

func randomTrials(seed, trials int, crashes func(space.Point) bool) []Observation {
	var seen []Observation
	for i := range trials {
		point := engine.Space.Random(seeded(seed, i))
		o := tempting(crashes)(point)
		o.Point = point
		seen = append(seen, o)
	}
	return seen
}

func spell(c Cause) string {
	var words []string
	for _, condition := range c.Conditions {
		words = append(words, condition.Param+condition.Operator+condition.Value.Text)
	}
	return strings.Join(words, " ")
}

func TestCauseIsFoundAndWithdrawn(t *testing.T) {
	t.Parallel()
	for want, crashes := range map[string]func(space.Point) bool{
		"algo==c": brokenWord, "backend==b dtype==c": brokenPair, "memory>=0.9 chunk>=8192": outOfMemory,
	} {
		seen := randomTrials(1, 80, crashes)
		p := engine
		p.Earlier = seen[:30]
		causes := Causes(p, seen[30:])
		if len(causes) == 0 || spell(causes[0]) != want || causes[0].Chance < 0.9 || float64(len(causes[0].Crashes)) != count(seen, Crashed) {
			t.Fatalf("got %v, want %s", causes, want)
		}
		crashed := seen[causes[0].Crashes[0]]
		if crashed.Status != Crashed {
			t.Errorf("%s explains a pass", want)
		}
		for _, c := range Causes(p, append(seen[30:], Observation{Point: crashed.Point, Value: 1})) {
			if c.Matches(crashed.Point) {
				t.Errorf("%s stands after %v passed", spell(c), crashed.Point)
			}
		}
	}
}

func TestFailuresWordsPickTheCause(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"backend", "algo"} {
		seen := []Observation{
			{Point: engine.Baseline, Value: 1},
			{Point: at("backend=b dtype=a algo=b eager=a memory=0.8 chunk=2048"), Status: Crashed, Crash: Crash{Named: []string{name}}},
		}
		if causes := Causes(engine, seen); len(causes) == 0 || spell(causes[0]) != name+"==b" {
			t.Errorf("the failure named %s, and the causes are %v", name, causes)
		}
	}
}

// A sure cause becomes a rule that prunes, so what it matches must nearly always crash.
func TestSureCausesAreSeldomFalse(t *testing.T) {
	t.Parallel()
	crashes := func(p space.Point) bool { return brokenPair(p) || brokenWord(p) || outOfMemory(p) }
	everything := slices.Collect(engine.Space.All())
	var sure, wrong float64
	for seed := range seeds(12) {
		for _, seen := range [][]Observation{night(t, engine, seed, 20, tempting(crashes)), randomTrials(seed, 20, crashes)} {
			judged := map[string]bool{}
			for n := range seen {
				for _, c := range Causes(engine, seen[:n+1]) {
					if c.Chance < 0.9 || len(c.Crashes) < 2 || judged[spell(c)] {
						continue
					}
					judged[spell(c)] = true
					matched := slices.DeleteFunc(slices.Clone(everything), func(p space.Point) bool { return !c.Matches(p) })
					all := float64(len(matched))
					sure, wrong = sure+1, wrong+float64(len(slices.DeleteFunc(matched, crashes)))/all
				}
			}
		}
	}
	if sure < float64(seeds(12))/3 || wrong > 0.1*sure {
		t.Errorf("of the points that %v sure causes match, %.2f run", sure, wrong/sure)
	}
}

func TestBrokenSettingsCostFewLaunchesAndThenNone(t *testing.T) {
	t.Parallel()
	for name, crashes := range map[string]func(space.Point) bool{"word": brokenWord, "pair": brokenPair} {
		n, mean := seeds(6), 0.0
		for seed := range n {
			p := engine
			p.Earlier = night(t, p, seed, 20, tempting(crashes))
			first := count(p.Earlier, Crashed)
			mean += first / float64(n)
			if second := count(night(t, p, seed+n, 15, tempting(crashes)), Crashed); first > 0 && second > 0 {
				t.Errorf("%s, seed %d: %v crashes on the second night", name, seed, second)
			}
		}
		if mean > 3 || mean < 0.5 {
			t.Errorf("%s: %.1f crashes on the first night, want some and at most 3", name, mean)
		}
	}
}

func TestSharedResourceHasASlantedEdge(t *testing.T) {
	t.Parallel()
	p := over("", span("x", space.Range{Max: 1}), span("y", space.Range{Max: 1}))
	var seen []Observation
	for _, x := range []float64{0.1, 0.3, 0.7, 0.9} {
		seen = append(seen,
			Observation{Point: at(fmt.Sprint("x=", x, " y=", 0.9-x)), Value: 1},
			Observation{Point: at(fmt.Sprint("x=", x, " y=", 1.1-x)), Status: Crashed, Crash: Crash{Resource: true}})
	}
	m := Fit(p, seen)
	if in, out := m.Feasible(at("x=0.4 y=0.4")), m.Feasible(at("x=0.62 y=0.62")); in < 0.7 || out > 0.4 {
		t.Errorf("the chance of running is %.2f inside the edge and %.2f outside", in, out)
	}
}
