package main

import (
	"encoding/json"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/ringtune/ringtune/internal/search"
)

func TestProtocolKeepsTypesAndConditions(t *testing.T) {
	const trials = 9 // more than the space holds
	in := `{"space": [
		{"name": "tp size", "type": "cat", "choices": ["4", "1"], "when": null},
		{"name": "on", "type": "cat", "choices": ["true", "false"], "when": ["tp size", "4"]},
		{"name": "n", "type": "int", "low": 0, "high": 2, "log": false, "when": ["on", "true"]},
		{"name": "fixed", "type": "float", "low": 0.5, "high": 0.5, "log": true, "when": null}],
		"default": {"tp size": "1", "fixed": 0.5}, "slo": 2, "seed": 3, "trials": 9}` +
		strings.Repeat(`{"crashed": false, "value": 5, "latency": 0} {"crashed": true} {"value": 0, "latency": 3}`, trials/3)
	for sampler := range search.Samplers {
		var out strings.Builder
		if err := run([]string{"-stdio", "-sampler", sampler}, strings.NewReader(in), &out); err != nil {
			t.Fatalf("%s: %v", sampler, err)
		}
		if !strings.HasPrefix(out.String(), `{"fixed":0.5,"tp size":"1"}`) || strings.Count(out.String(), "\n") != trials {
			t.Errorf("%s did not make %d trials, the default first:\n%s", sampler, trials, &out)
		}
		for _, want := range []string{`"n":0,"on":"true"`, `"n":1,"on":"true"`, `"n":2,"on":"true"`, `0.5,"on":"false"`} {
			if strings.Count(out.String(), want+`,"tp size":"4"}`) != 1 {
				t.Errorf("%s did not try %s once:\n%s", sampler, want, &out)
			}
		}
	}
}

func TestBadInputIsNamed(t *testing.T) {
	for _, c := range []struct{ args, in, want string }{
		{"-stdio -sampler best", "", `no sampler is named "best"; use one of gp, grid, random, tpe`},
		{"-families moon", "", `no family is named "moon"`},
		{"-seeds 4", "", "give two or more"},
		{"-trials 2", "", "at least 3 trials"},
		{"-stdio", "", "read the header"},
		{"-stdio", `{"space": [{"name": "x", "type": "int", "low": 2, "high": 1}]}`, "x: give"},
		{"-stdio", `{"space": [{"name": "x", "type": "int", "high": 1, "when": ["y", 1]}]}`, "x: when"},
	} {
		if err := run(strings.Fields(c.args), strings.NewReader(c.in), io.Discard); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %s: got %v, want %q", c.args, c.in, err, c.want)
		}
	}
}

func TestScoresArePaired(t *testing.T) {
	var out strings.Builder
	if err := run(strings.Fields("-sampler random -against random -seeds 0:2 -families lists"), nil, &out); err != nil {
		t.Fatal(err)
	}
	if strings.Count(out.String(), "+0.00 ± 0.00") != len(outcome{}) {
		t.Errorf("a sampler differs from itself:\n%s", &out)
	}
}

func TestPeerScoresAsItWouldInProcess(t *testing.T) {
	random := campaign(search.Samplers["random"])
	piped := func(h header, try func(config) (result, error)) error {
		results, toPeer := io.Pipe()
		fromPeer, configs := io.Pipe()
		go func() { configs.CloseWithError(serve(random, results, configs)) }()
		return pose(h, try, fromPeer, toPeer)
	}
	for family := range families {
		p := newProblem(family, 1, 90)
		want, _ := p.attempt(random)
		if got, err := p.attempt(piped); err != nil || got != want || math.IsNaN(got[0]) || got[3] == 0 {
			problem, _ := json.Marshal(p.header)
			t.Errorf("got %v, %v; want %v and some crashes, on %s", got, err, want, problem)
		}
	}
}
