package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/ringtune/ringtune/internal/search"
)

const posed = `{"space": [
	{"name": "max batch", "type": "int", "low": 1, "high": 64, "log": true, "when": ["tp", "2"]},
	{"name": "tp", "type": "cat", "choices": ["4", "2"], "when": null},
	{"name": "graph", "type": "cat", "choices": ["true", "a b"], "when": null},
	{"name": "share", "type": "float", "low": 0.5, "high": 0.9, "log": false, "when": ["graph", "true"]}],
	"default": {"tp": "4", "graph": "true", "share": 0.8}, "slo": 40, "seed": 3, "trials": 12}
`

func TestEverySamplerSpeaksTheProtocol(t *testing.T) {
	results := strings.Repeat(`{"crashed": false, "value": 9, "latency": 50} {"crashed": true} {"value": 5, "latency": 30}`, 4)
	for sampler := range search.Samplers {
		var out strings.Builder
		if err := serve(sampler, strings.NewReader(posed+results), &out); err != nil {
			t.Fatal(sampler, err)
		}
		lines := strings.Split(strings.TrimSpace(out.String()), "\n")
		if len(lines) != 12 || lines[0] != `{"graph":"true","share":0.8,"tp":"4"}` {
			t.Fatalf("%s wrote %s", sampler, out.String())
		}
		written := map[string]bool{}
		for _, line := range lines {
			var c config
			err := json.Unmarshal([]byte(line), &c)
			if err != nil || written[line] || (c["max batch"] != nil) != (c["tp"] == "2") || (c["share"] != nil) != (c["graph"] == "true") {
				t.Errorf("%s wrote %s, %v", sampler, line, err)
			}
			written[line] = true
		}
	}
}

func TestBadHeadersAreRefused(t *testing.T) {
	for _, param := range []string{
		`{"name": "a", "type": "cat"}`,
		`{"name": "a", "type": "int", "low": 0, "high": 4, "log": true}`,
		`{"name": "a", "type": "int", "low": 0, "high": 4, "when": ["b", "on"]}`,
	} {
		err := serve("gp", strings.NewReader(`{"trials": 2, "space": [`+param+`]}`), &strings.Builder{})
		if err == nil || !strings.HasPrefix(err.Error(), "a: ") {
			t.Errorf("%s gave %v", param, err)
		}
	}
}

func TestASamplerTiesWithItself(t *testing.T) {
	var out strings.Builder
	if err := compare(&out, []string{"random", "random"}, 0, 2); err != nil {
		t.Fatal(err)
	}
	tie := strings.Repeat(" 0.00 ± 0.00 |", 4)
	if !strings.Contains(out.String(), "| all | random − random |"+tie) || strings.Contains(out.String(), "| all | random |"+tie) {
		t.Error(out.String())
	}
}
