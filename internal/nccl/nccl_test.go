package nccl

import (
	"strings"
	"testing"
)

func TestAlgorithms(t *testing.T) {
	const everyGather, everyReduce = "Ring CollNetDirect NVLS PAT", "Tree Ring CollNetDirect CollNetChain NVLS NVLSTree"
	for _, c := range []struct{ value, allReduce, allGather, broadcast string }{
		{"", everyReduce, everyGather, "Ring"},
		{"Tree", "Tree", "", ""},
		{"tREE,nvlstree", "Tree NVLSTree", "", ""},
		{"Tree,Ring", "Tree Ring", "Ring", "Ring"},
		{"allreduce:tree", "Tree", everyGather, "Ring"},
		{"ring;allreduce:tree", "Tree", "Ring", "Ring"},
		{"tree;allgather:ring", "Tree", "Ring", ""},
		{"ring;allgather:tree", "Ring", "", "Ring"},
		{"ALLREDUCE:^tree", "Ring CollNetDirect CollNetChain NVLS NVLSTree", everyGather, "Ring"},
		{"^Ring", "Tree CollNetDirect CollNetChain NVLS NVLSTree", "CollNetDirect NVLS PAT", ""},
		{"ring;", "Ring", "Ring", "Ring"},
	} {
		got, err := Algorithms(c.value)
		if err != nil {
			t.Errorf("%q: %v", c.value, err)
			continue
		}
		for collective, want := range map[string]string{"AllReduce": c.allReduce, "AllGather": c.allGather, "Broadcast": c.broadcast} {
			if have := strings.Join(got[collective], " "); have != want {
				t.Errorf("%q leaves %s %q, want %q", c.value, collective, have, want)
			}
		}
	}
}

func TestAlgorithmsRefusesWhatNCCLRefuses(t *testing.T) {
	for value, want := range map[string]string{
		"allreduce:tree;ring":      "only the first entry",
		"Ring, Tree":               "not an algorithm",
		"Ring,^Tree":               "not an algorithm",
		"Auto":                     "not an algorithm",
		"CollNet":                  "not an algorithm",
		"allreduce:":               "not an algorithm",
		"all_reduce:tree":          "not a collective",
		"allreduce,allgather:ring": "not a collective",
	} {
		if _, err := Algorithms(value); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: error %v, want %q", value, err, want)
		}
	}
}

func TestBytes(t *testing.T) {
	for size, want := range map[string]string{
		"32MiB": "33554432", "8M": "8388608", "512 kb": "524288", "0.5GiB": "536870912", "64B": "64",
		"4194304": "4194304", "0x100": "0x100", "-2": "-2",
		"big": "", "1.5": "", "0.3K": "", "1_000": "",
	} {
		if got, err := Bytes(size); got != want || (err != nil) != (want == "") {
			t.Errorf("Bytes(%q) = %q, %v; want %q", size, got, err, want)
		}
	}
}
