package sim

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

var (
	ncclFunctions  = []string{"broadcast", "reduce", "allgather", "reducescatter", "allreduce"}
	ncclAlgorithms = []string{"tree", "ring", "collnetdirect", "collnetchain", "nvls", "nvlstree", "pat"}
	ncclProtocols  = []string{"ll", "ll128", "simple"}
)

// protocolCosts trade the share of the link that carries data against seconds a hop.
var protocolCosts = map[string]struct{ payload, hop float64 }{
	"ll":     {0.5, 1.0e-6},
	"ll128":  {0.94, 1.5e-6},
	"simple": {1, 2.5e-6},
}

// ncclSettings are NCCL's variables, as far as they matter on this host.
type ncclSettings struct {
	linkGBs, channels, bufferMiB float64

	algo, proto           string              // as given
	algorithms, protocols map[string][]string // what each function may use
	syntaxError           error
}

func readNCCL(getenv func(string) string) ncclSettings {
	number := func(name string, unset float64) float64 {
		if n, err := strconv.Atoi(getenv(name)); err == nil && n > 0 {
			return float64(n)
		}
		return unset
	}
	n := ncclSettings{
		linkGBs:   14, // by default, traffic between the two sockets goes through host memory
		channels:  min(max(4, number("NCCL_MIN_NCHANNELS", 1)), number("NCCL_MAX_NCHANNELS", 64), 64),
		bufferMiB: number("NCCL_BUFFSIZE", 4<<20) / (1 << 20),
		algo:      getenv("NCCL_ALGO"),
		proto:     getenv("NCCL_PROTO"),
	}
	switch level := strings.ToUpper(getenv("NCCL_P2P_LEVEL")); {
	case getenv("NCCL_P2P_DISABLE") == "1", level == "LOC", level == "NVL":
		n.linkGBs = 13
	case level == "SYS":
		n.linkGBs = 24.5
	case level == "PHB":
		n.linkGBs = 18
	}
	if n.algorithms, n.syntaxError = parseFilter(n.algo, ncclAlgorithms, ncclAlgorithms); n.syntaxError == nil {
		n.protocols, n.syntaxError = parseFilter(n.proto, ncclProtocols, []string{"ll", "simple"}) // LL128 wants NVLink
	}
	return n
}

// parseFilter reads entries of the form [function:][^]name[,name], joined by semicolons.
func parseFilter(value string, names, defaults []string) (map[string][]string, error) {
	allowed := map[string][]string{}
	for _, f := range ncclFunctions {
		allowed[f] = defaults
	}
	for i, entry := range strings.FieldsFunc(strings.ToLower(value), func(r rune) bool { return r == ';' }) {
		functions := ncclFunctions
		if function, rest, ok := strings.Cut(entry, ":"); ok {
			if !slices.Contains(ncclFunctions, function) {
				return nil, fmt.Errorf("prefix token %q when parsing %q", function, value)
			}
			functions, entry = []string{function}, rest
		} else if i > 0 {
			return nil, fmt.Errorf("prefix token %q when parsing %q", "", value)
		}
		list, inverted := strings.CutPrefix(entry, "^")
		listed := strings.Split(list, ",")
		for _, name := range listed {
			if !slices.Contains(names, name) {
				return nil, fmt.Errorf("element token %q when parsing %q", name, value)
			}
		}
		for _, f := range functions {
			allowed[f] = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(listed, name) == inverted })
		}
	}
	return allowed, nil
}

// refusal is NCCL's warning for settings that it cannot run, or "".
// Over PCIe there is only Ring, and for AllReduce also Tree.
func (n ncclSettings) refusal() string {
	if n.syntaxError != nil {
		return "Unrecognized " + n.syntaxError.Error()
	}
	for _, name := range []string{"AllReduce", "AllGather", "Broadcast"} {
		f := strings.ToLower(name)
		usable := slices.Contains(n.algorithms[f], "ring") || f == "allreduce" && slices.Contains(n.algorithms[f], "tree")
		if usable && len(n.protocols[f]) > 0 {
			continue
		}
		warning := "Error : no algorithm/protocol available for function " + name + " with datatype ncclInt8."
		if n.algo != "" {
			warning += " NCCL_ALGO was set to " + n.algo + "."
		}
		if n.proto != "" {
			warning += " NCCL_PROTO was set to " + n.proto + "."
		}
		return warning
	}
	return ""
}

// allReduceSeconds is the time to sum that many bytes over all GPUs, by the best protocol allowed.
func (n ncclSettings) allReduceSeconds(bytes float64) float64 {
	// More channels and deeper buffers keep the link fuller, but each channel must be started.
	bandwidth := n.linkGBs * 1e9 * n.channels / (n.channels + 1) * n.bufferMiB / (n.bufferMiB + 0.3)
	start := n.channels * 0.4e-6
	hops := 2.0 * (gpuCount - 1)
	if !slices.Contains(n.algorithms["allreduce"], "ring") {
		hops, bandwidth = 2*math.Log2(gpuCount), bandwidth*0.85 // a tree is shallower, and loads links unevenly
	}
	best := math.Inf(1)
	for _, name := range n.protocols["allreduce"] {
		p := protocolCosts[name]
		best = min(best, start+hops*p.hop+bytes*ringTraffic/(bandwidth*p.payload))
	}
	return best
}
