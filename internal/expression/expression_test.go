package expression

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func lookup(name string) any {
	return map[string]any{
		"batch": 512, "fraction": 0.9, "backend": "fa3", "eager": false, "FLAG": 1,
		"gpu.count": 8, "nccl.version": "2.27.7", "engine.version": "0.5.15.post1",
		"LEFT_OUT": Absent{},
	}[name]
}

func TestEval(t *testing.T) {
	for source, want := range map[string]any{
		`batch + 1`:                        513,
		`min(batch, 256)`:                  256,
		`!eager && batch > 256`:            true,
		`batch / gpu.count`:                64.0,
		`fraction <= 0.90`:                 true,
		`fraction > 0.85`:                  true,
		`FLAG == "1"`:                      true,
		`backend in ["fa3", "triton"]`:     true,
		`backend not in ["fa3", "triton"]`: false,
		`batch in 1..100`:                  false,
		`1 < batch < 600`:                  true,
		`nccl.version >= "2.24"`:           true,
		`nccl.version >= 2.4`:              true,
		`nccl.version >= 2.30`:             false,
		`nccl.version <= "2.27"`:           true,
		`nccl.version < 3`:                 true,
		`engine.version > "0.5.9"`:         true,
		`(missing ?? 4) * 2`:               8,
		`missing == nil`:                   true,
		`LEFT_OUT == "Tree"`:               false,
		`LEFT_OUT == unset`:                true,
		`LEFT_OUT != "unset"`:              false,
		`LEFT_OUT > 3 || batch == 512`:     true,
		`eager && missing > 1`:             false,
	} {
		if got, err := Eval(source, lookup); err != nil || got != want {
			t.Errorf("%s = %#v, %v; want %#v", source, got, err, want)
		}
	}
}

func TestUnknownValuesDecideNothing(t *testing.T) {
	for _, source := range []string{`missing > 1`, `gpu.sm != 120`, `!missing`, `LEFT_OUT + 1 > 0`} {
		if _, err := Eval(source, lookup); !errors.Is(err, ErrUnknown) {
			t.Errorf("%s: error %v, want ErrUnknown", source, err)
		}
		for _, fallback := range []bool{true, false} {
			if got, err := Holds(source, lookup, fallback); err != nil || got != fallback {
				t.Errorf("Holds(%s, %v) = %v, %v", source, fallback, got, err)
			}
		}
	}
}

func TestMistakes(t *testing.T) {
	for source, want := range map[string]string{
		`batch >`:     "unexpected token",
		`backend > 3`: "cannot tell whether fa3 > 3",
		`batch + 1`:   "gives 513, not true or false",
		`size(batch)`: "there is no function size",
		`1 in batch`:  "in needs a list",
	} {
		_, err := Holds(source, lookup, false)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: error %v, want one line with %q", source, err, want)
		}
	}
}

func TestRefs(t *testing.T) {
	e, err := Compile(`(a ?? 1) + b > gpu.count && c == "x" && d != nil`)
	if err != nil {
		t.Fatal(err)
	}
	want := []Ref{{"a", Guarded}, {"b", Needed}, {"gpu.count", Ordered}, {"c", Equated}, {"d", Guarded}}
	if diff := cmp.Diff(want, e.Refs); diff != "" {
		t.Error(diff)
	}
}
