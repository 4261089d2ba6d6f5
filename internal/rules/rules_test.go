package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ringtune/ringtune/internal/engine"
	"github.com/ringtune/ringtune/space"
)

func newJudge(name string, facts map[string]any, params ...space.Param) Judge {
	e := engine.Find(name)
	return Judge{
		Space:  &space.Space{Params: params, Dialect: e.Dialect},
		Server: engine.Server{Engine: e, AppendArgs: true}, Rules: Builtin(), Facts: facts,
	}
}

func value(text string) space.Value {
	if text == "true" || text == "false" {
		return space.Value{Kind: space.Switch, Text: text}
	}
	return space.Scalar(text)
}

func TestBuiltinRules(t *testing.T) {
	nccl := func(version string) map[string]any { return map[string]any{"nccl.version": version} }
	sm := func(n int) map[string]any { return map[string]any{"gpu.sm": n, "gpu.count": 8, "nodes": 1} }
	fired := map[string]bool{}
	for _, c := range []struct {
		engine, settings string
		facts            map[string]any
		want             string
	}{
		{"sglang", "tp-size=8 NCCL_ALGO=Tree", nil, "nccl-algo-allgather"},
		{"sglang", "tp-size=8 NCCL_ALGO=tree", nccl("2.24.3"), "nccl-algo-allgather"},
		{"sglang", "tp-size=8 NCCL_ALGO=Tree dtype=bfloat16", nccl("2.100.1"), "nccl-algo-allgather"},
		{"sglang", "tp-size=8 NCCL_ALGO=Tree,NVLSTree;", nil, "nccl-algo-allgather"},
		{"sglang", "pp-size=2 NCCL_ALGO=ring;allgather:tree", nil, "nccl-algo-allgather"},
		{"vllm", "data-parallel-size=2 NCCL_ALGO=Tree", nil, "nccl-algo-allgather"},
		{"custom", "tp=2 NCCL_ALGO=Tree", nil, "nccl-algo-allgather"},
		{"custom", "NCCL_ALGO=Tree", sm(90), "nccl-algo-allgather"},
		{"custom", "NCCL_ALGO=Tree", map[string]any{"nodes": 1}, ""},
		{"sglang", "NCCL_ALGO=Tree", sm(90), ""},
		{"sglang", "tp-size=8 NCCL_ALGO=Tree", nccl("2.23.4"), ""},
		{"sglang", "tp-size=8 NCCL_ALGO=Tree", nccl("2.9.6"), ""},
		{"sglang", "tp-size=8 NCCL_ALGO=Tree,Ring", nil, ""},
		{"sglang", "tp-size=8 NCCL_ALGO=^Tree", nil, ""},
		{"sglang", "tp-size=8 NCCL_ALGO=allreduce:tree", nil, ""},
		{"sglang", "tp-size=8 NCCL_ALGO=ring;allreduce:tree", nil, ""},
		{"sglang", "tp-size=8 NCCL_ALGO=", nil, ""},
		{"sglang", "tp-size=8 NCCL_ALGO=^Ring", nil, "nccl-algo-uncovered"},
		{"sglang", "tp-size=8 NCCL_ALGO=allreduce:pat", nil, "nccl-algo-uncovered"},
		{"sglang", "tp-size=8 NCCL_ALGO=allreduce:tree;ring", nil, "nccl-algo-syntax"},
		{"sglang", "tp-size=8 NCCL_ALGO=Auto", nccl("2.21.5"), ""},
		{"sglang", "tp-size=8 enable-flashinfer-allreduce-fusion=true", sm(120), "allreduce-fusion-sm120"},
		{"sglang", "tp-size=8 flashinfer-allreduce-fusion-backend=auto", sm(120), "allreduce-fusion-sm120"},
		{"vllm", `tensor-parallel-size=2 compilation-config={"pass_config":{"fuse_allreduce_rms":true}}`, sm(120), "allreduce-fusion-sm120"},
		{"vllm", "tensor-parallel-size=2 compilation-config.pass_config.fuse_allreduce_rms=false", sm(120), ""},
		{"sglang", "tp-size=8 enable-flashinfer-allreduce-fusion=false", sm(120), ""},
		{"sglang", "tp-size=8 enable-flashinfer-allreduce-fusion=true", sm(100), ""},
		{"sglang", "tp-size=8 enable-flashinfer-allreduce-fusion=true", nil, ""},
	} {
		j := newJudge(c.engine, c.facts)
		j.Space.Baseline = space.Config{Flags: map[string]space.Value{}, Env: map[string]space.Value{}}
		for setting := range strings.FieldsSeq(c.settings) {
			if name, text, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "NCCL_") {
				j.Space.Baseline.Env[name] = value(text)
			} else {
				j.Space.Baseline.Flags[name] = value(text)
			}
		}
		merged, err := j.Space.Merge(nil, c.facts)
		if err != nil {
			t.Fatal(err)
		}
		var ids []string
		for _, r := range j.Broken(merged) {
			ids, fired[r.ID] = append(ids, r.ID), true
		}
		if got := strings.Join(ids, " "); got != c.want {
			t.Errorf("%s %s with %v breaks %q, want %q", c.engine, c.settings, c.facts, got, c.want)
		}
	}
	if len(fired) != len(Builtin()) {
		t.Errorf("only %v have a test", slices.Collect(maps.Keys(fired)))
	}
}

func TestSurveyNamesWhatIsPruned(t *testing.T) {
	j := newJudge("sglang", map[string]any{"gpu.memory_gib": 80.0},
		space.Param{Name: "tp-size", Scope: space.Flag, Choices: []space.Value{value("1"), value("8")}},
		space.Param{Name: "chunk", Scope: space.Flag, Range: &space.Range{Min: 1, Max: 10, Step: 1}},
		space.Param{Name: "link", Scope: space.Bundle, Choices: []space.Value{value("plain"), value("tree")}, Options: map[string]space.Config{
			"tree": {Env: map[string]space.Value{"NCCL_ALGO": value("Tree")}},
		}},
	)
	j.Rules = append(j.Rules, Rule{ID: "big", When: "gpu.memory_gib < 90 && chunk > 4"}, Require("chunk != 2 || tp > 1"))
	s := j.Survey()
	var got []string
	for _, p := range s.Pruned {
		got = append(got, fmt.Sprintf("%s: %s=%s [%s]", p.Rule, p.Setting, p.Value, p.With))
	}
	want := []string{"nccl-algo-allgather: NCCL_ALGO=Tree [ranks=8]", "require: chunk=2 [tp-size=1]", "big: chunk=5 to 10 []"}
	if diff := cmp.Diff(want, got); diff != "" || !s.Exact || s.Judged != 40 || s.Allowed != 10 {
		t.Errorf("%d of %d allowed\n%s", s.Allowed, s.Judged, diff)
	}
	if reason := s.Pruned[0].Reason; !strings.Contains(reason, "AllGather") || !strings.Contains(reason, "ring;allreduce:tree") {
		t.Errorf("reason %q", reason)
	}
}
