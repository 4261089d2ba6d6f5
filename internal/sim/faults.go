package sim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	narrowLink   = "narrow-link"
	slowGPU      = "slow-gpu"
	throttle     = "throttle"
	foreign      = "foreign"
	stallRank    = "stall-rank"
	brokenP2P    = "broken-p2p"
	brokenP2PSys = "broken-p2p-sys"
	noP2P        = "no-p2p"
	noIB         = "no-ib"
	noGDR        = "no-gdr"
)

// faults map each fault of a host to the GPUs or ranks that it names.
type faults map[string][]int

func parseFaults(list string) (faults, error) {
	numbered := []string{narrowLink, slowGPU, throttle, foreign, stallRank}
	plain := []string{brokenP2P, brokenP2PSys, noP2P, noIB, noGDR}
	f := faults{}
	for _, entry := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' }) {
		name, number, _ := strings.Cut(entry, ":")
		n, err := strconv.Atoi(number)
		limit := gpuCount
		if name == stallRank {
			limit = maxRanks
		}
		switch {
		case slices.Contains(plain, entry):
		case !slices.Contains(numbered, name):
			return nil, fmt.Errorf("%s: unknown fault %q; use %s:N, %s", faultsEnv, entry, strings.Join(numbered, ":N, "), strings.Join(plain, ", "))
		case err != nil || n < 0 || n >= limit:
			return nil, fmt.Errorf("%s: %q needs a number from 0 to %d, as in %s:3", faultsEnv, entry, limit-1, name)
		}
		f[name] = append(f[name], n)
	}
	return f, nil
}

func (f faults) has(name string) bool { return len(f[name]) > 0 }

func (f faults) on(name string, n int) bool { return slices.Contains(f[name], n) }
