package engine

import (
	"slices"
	"strings"
)

// Without an engine's help, these tell a flag's values from a model that stands after them.
var (
	switchPrefixes = []string{"enable-", "disable-", "no-", "enforce-", "skip-", "trust-", "allow-", "use-", "exclude-", "is-", "return-"}
	switches       = strings.Fields(`async-scheduling headless calculate-kv-scales fully-sharded-loras kv-sharing-fast-prefill ray-workers-use-nsight
		data-parallel-hybrid-lb data-parallel-external-lb aggregate-engine-logging log-error-stack tokens-only language-model-only
		interleave-mm-strings cudagraph-metrics kv-cache-metrics log-requests sleep-on-idle grpc numa-bind mm-encoder-only
		fail-on-environ-validation data-parallel-multi-port-external-lb specialize-active-lora scheduler-reserve-full-isl`)
	lists = strings.Fields(`served-model-name api-key lora-modules lora-paths lora-target-modules cudagraph-capture-sizes cuda-graph-sizes
		cuda-graph-bs cuda-graph-bs-decode cuda-graph-bs-prefill allowed-media-domains ignore-patterns logits-processors collect-detailed-traces
		numa-bind-cpus numa-bind-nodes kv-cache-dtype-skip-layers cpu-offload-params offload-params`)
	valued = strings.Fields("disable-access-log-for-endpoints")

	// These of vLLM's switches have no --no- form.
	onlyOn = strings.Fields("headless grpc data-parallel-multi-port-external-lb disable-log-stats disable-log-requests aggregate-engine-logging")
)

// Takes returns how many values a flag most likely takes, or -1 for any number.
func (e *Engine) Takes(flag string) int {
	switch {
	case slices.Contains(lists, flag):
		return -1
	case slices.Contains(valued, flag), strings.Contains(flag, "."):
		return 1
	case slices.Contains(switches, flag), slices.ContainsFunc(switchPrefixes, func(prefix string) bool { return strings.HasPrefix(flag, prefix) }):
		return 0
	}
	return 1
}

// Gathers reports whether a flag that is repeated keeps all its values, and not just the last.
func (e *Engine) Gathers(flag string) bool { return e == vllm && flag == "middleware" }

// HasNegative reports whether a switch can be turned off with --no-.
func (e *Engine) HasNegative(flag string) bool {
	return e.Dialect.Negates && !slices.Contains(onlyOn, flag)
}
