package search

import (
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
		point[name] = space.Scalar(v)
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
