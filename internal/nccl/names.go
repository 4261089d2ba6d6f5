package nccl

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"
)

// foreign lists, less the prefix, what plugins, PyTorch, the engines and images call their own. A name may end in *.
var foreign = strings.Fields(`
	VERSION HOME ROOT ROOT_DIR DIR PATH LIB LIB_DIR LIBRARY LIBRARY_DIR LIBRARY_PATH INCLUDE_DIR INCLUDE_PATH SO_PATH TESTS_*
	ASYNC_ERROR_HANDLING BLOCKING_WAIT DESYNC_DEBUG ENABLE_TIMING AVOID_RECORD_STREAMS TIMEOUT P2P_NET_DISABLE
	OFI_* UCX_* SHARP_* IBEXT_* PLUGIN_* FASTRAK_* GPUDIRECTTCPX_* TCPX_* SHIMNET_* USE_SNAP USE_LLCM DYNAMIC_CHUNK_SIZE GIB_*
	TUNER_CONFIG_* INSPECTOR_* PROFILE_* PROFILER_* CHECKPOINT_* EP_* MSCCL_* CTRAN_* IB_PLUGIN_*`)

// among matches a name against patterns that lack the prefix and may end in *.
func among(patterns []string, name string) bool {
	name, ours := strings.CutPrefix(name, Prefix)
	return ours && slices.ContainsFunc(patterns, func(pattern string) bool {
		stem, open := strings.CutSuffix(pattern, "*")
		return name == pattern || open && strings.HasPrefix(name, stem)
	})
}

// Concerns reports whether a variable is NCCL's, or looks as if it were meant to be.
func Concerns(name string) bool { return strings.HasPrefix(name, Prefix) || meant(name) != "" }

// spelledOut undoes the ways in which people write NCCL's abbreviations in full.
var spelledOut = strings.NewReplacer("ALGORITHMS", "ALGO", "ALGORITHM", "ALGO", "PROTOCOLS", "PROTO", "PROTOCOL", "PROTO",
	"BUFFER", "BUFF", "NUM_", "N", "INTERFACE", "IFNAME", "DISABLED", "DISABLE", "ENABLED", "ENABLE")

var guesses sync.Map // since a search asks about the same few names many thousand times

// meant returns the variable of NCCL's that a name is a slip for, or "".
func meant(name string) string {
	if Reads(name) || among(foreign, name) {
		return ""
	}
	guess, ok := guesses.Load(name)
	if !ok {
		guess = nearest(name)
		guesses.Store(name, guess)
	}
	return guess.(string)
}

// nearest is stricter than package suggest, because an unknown name may well be a plugin's.
func nearest(name string) string {
	head, rest, _ := strings.Cut(strings.ToUpper(name), "_")
	if head+"_" != Prefix {
		// RCCL, HCCL, NCCLX and their like are other libraries with the same variables.
		slip := head != "NCCLX" && !strings.HasSuffix(head, "CCL") && (levenshtein.ComputeDistance(head, "NCCL") == 1 || sorted(head, "") == "CCLN")
		if slip && Reads(Prefix+rest) {
			return Prefix + rest
		}
		return ""
	}
	rest = spelledOut.Replace(rest)
	best, limit := "", 2
	if len(rest) >= 8 {
		limit = 3
	}
	for _, known := range slices.Sorted(maps.Keys(variables())) {
		other := strings.TrimPrefix(known, Prefix)
		d := levenshtein.ComputeDistance(rest, other)
		if d == 2 && sorted(rest, "") == sorted(other, "") || d > 0 && sorted(rest, "_") == sorted(other, "_") {
			d = 1 // letters or words in the wrong order
		}
		if d < limit && variables()[known].until == 0 {
			best, limit = known, d
		}
	}
	return best
}

func sorted(s, separator string) string {
	return strings.Join(slices.Sorted(strings.SplitSeq(s, separator)), separator)
}
