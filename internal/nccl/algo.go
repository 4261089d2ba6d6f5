// Package nccl holds what we know of NCCL's settings.
package nccl

import (
	"fmt"
	"slices"
	"strings"
)

var algorithms = []string{"Tree", "Ring", "CollNetDirect", "CollNetChain", "NVLS", "NVLSTree", "PAT"}

// implementations lists the algorithms that can run each collective on the best-equipped hardware.
var implementations = map[string][]string{
	"Broadcast":     {"Ring"},
	"Reduce":        {"Ring"},
	"AllGather":     {"Ring", "CollNetDirect", "NVLS", "PAT"},
	"ReduceScatter": {"Ring", "CollNetDirect", "NVLS", "PAT"},
	"AllReduce":     {"Tree", "Ring", "CollNetDirect", "CollNetChain", "NVLS", "NVLSTree"},
}

// Algorithms reads a value of NCCL_ALGO as NCCL 2.24 and later do, and returns
// for each collective the algorithms that are both allowed and able to run it.
//
// A value is entries joined by ";", each [collective:][^]name[,name...].
func Algorithms(value string) (map[string][]string, error) {
	usable := map[string][]string{}
	for collective, able := range implementations {
		usable[collective] = able
	}
	for i, entry := range split(value, ';') {
		prefix, list := "", entry
		switch parts := split(entry, ':'); {
		case len(parts) > 1:
			prefix, list = parts[0], parts[1]
		case i > 0:
			return nil, fmt.Errorf("only the first entry may lack a collective, and %q does", entry)
		}
		allowed, err := parseList(list)
		if err != nil {
			return nil, err
		}
		matched := false
		for collective, able := range implementations {
			if prefix == "" || strings.EqualFold(prefix, collective) {
				usable[collective] = slices.DeleteFunc(slices.Clone(able), func(a string) bool { return !allowed[a] })
				matched = true
			}
		}
		if !matched {
			return nil, fmt.Errorf("%q is not a collective", prefix)
		}
	}
	return usable, nil
}

func parseList(list string) (map[string]bool, error) {
	list, exclude := strings.CutPrefix(list, "^")
	allowed := map[string]bool{}
	for _, a := range algorithms {
		allowed[a] = exclude
	}
	for _, name := range split(list, ',') {
		i := slices.IndexFunc(algorithms, func(a string) bool { return strings.EqualFold(a, name) })
		if i < 0 {
			return nil, fmt.Errorf("%q is not an algorithm", name)
		}
		allowed[algorithms[i]] = !exclude
	}
	return allowed, nil
}

// split skips empty fields and keeps spaces, as NCCL's strtok does.
func split(s string, separator rune) []string {
	return strings.FieldsFunc(s, func(r rune) bool { return r == separator })
}
