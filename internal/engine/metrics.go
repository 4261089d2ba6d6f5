package engine

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// figures maps the series of /metrics to our names for them. A mode is the value of that label.
var figures = []struct{ series, mode, name string }{
	{series: "vllm:num_requests_running", name: "running"},
	{series: "vllm:num_requests_waiting", name: "queued"},
	{series: "vllm:kv_cache_usage_perc", name: "kv_usage"},
	{series: "vllm:gpu_cache_usage_perc", name: "kv_usage"}, // its name before 0.10
	{series: "vllm:num_preemptions_total", name: "preemptions"},
	{series: "vllm:prefix_cache_hits_total", name: "cached"},
	{series: "vllm:prefix_cache_queries_total", name: "prompt"},
	{series: "vllm:generation_tokens_total", name: "output"},
	{series: "vllm:spec_decode_num_drafts_total", name: "drafts"},
	{series: "vllm:spec_decode_num_accepted_tokens_total", name: "accepted"},

	{series: "sglang:num_running_reqs", name: "running"},
	{series: "sglang:num_queue_reqs", name: "queued"},
	{series: "sglang:token_usage", name: "kv_usage"},
	{series: "sglang:num_retracted_requests_total", name: "preemptions"},
	{series: "sglang:realtime_tokens_total", mode: "prefill_cache", name: "cached"},
	{series: "sglang:realtime_tokens_total", mode: "prefill_cache", name: "prompt"},
	{series: "sglang:realtime_tokens_total", mode: "prefill_compute", name: "prompt"},
	{series: "sglang:spec_accept_length", name: "acceptance_length"},

	{series: "llamacpp:requests_processing", name: "running"},
	{series: "llamacpp:requests_deferred", name: "queued"},
}

// Snapshot is one reading of an engine's /metrics.
type Snapshot map[string]float64

// ParseMetrics reads the Prometheus text format. It keeps only the series that it knows,
// so that a server's thousands of histogram buckets cost nothing and cannot spoil the rest.
func ParseMetrics(r io.Reader) (Snapshot, error) {
	known := map[string]bool{}
	for _, f := range figures {
		known[f.series] = true
	}
	var wanted bytes.Buffer
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		if end := bytes.IndexAny(lines.Bytes(), "{ "); end > 0 && known[string(lines.Bytes()[:end])] {
			wanted.WriteString(lines.Text() + "\n")
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("read /metrics: %w", err)
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(&wanted)
	if err != nil {
		return nil, fmt.Errorf("read /metrics: %w", err)
	}

	s := Snapshot{}
	for _, f := range figures {
		for _, x := range replicas(families[f.series], f.mode) {
			if f.name == "kv_usage" || f.name == "acceptance_length" {
				s[f.name] = max(s[f.name], x)
			} else {
				s[f.name] += x
			}
		}
	}
	return s, nil
}

// replicas returns a value for each independent scheduler. The ranks of one all report the same requests.
func replicas(family *dto.MetricFamily, mode string) map[string]float64 {
	values := map[string]float64{}
	for _, m := range family.GetMetric() {
		labels := map[string]string{}
		var replica []string
		for _, l := range m.GetLabel() {
			if labels[l.GetName()] = l.GetValue(); !slices.Contains([]string{"tp_rank", "pp_rank", "moe_ep_rank"}, l.GetName()) {
				replica = append(replica, l.GetValue())
			}
		}
		// A series with a priority is part of the one without.
		if x := m.GetUntyped().GetValue(); labels["mode"] == mode && labels["priority"] == "" && x >= 0 && !math.IsInf(x, 0) {
			key := strings.Join(replica, "\x00")
			values[key] = max(values[key], x)
		}
	}
	return values
}

// State sums up the snapshots of a window, the first and last of which lie some seconds apart.
// It leaves out what the engine does not report.
func State(snapshots []Snapshot, seconds float64) map[string]float64 {
	state := map[string]float64{}
	for _, name := range []string{"running", "queued", "kv_usage", "acceptance_length"} {
		sum, n, peak := 0.0, 0.0, 0.0
		for _, s := range snapshots {
			// SGLang's acceptance length is 0 when it does not speculate.
			if x, ok := s[name]; ok && (x > 0 || name != "acceptance_length") {
				sum, n, peak = sum+x, n+1, max(peak, x)
			}
		}
		if n > 0 && name == "kv_usage" {
			state[name] = peak
		} else if n > 0 {
			state[name] = sum / n
		}
	}
	if len(snapshots) < 2 {
		return state
	}

	// A counter that has not risen yet may be missing, which reads as 0.
	first, last := snapshots[0], snapshots[len(snapshots)-1]
	rise := func(name string) float64 { return last[name] - first[name] }
	if _, ok := last["preemptions"]; ok && rise("preemptions") >= 0 {
		state["preemptions"] = rise("preemptions")
	}
	if rise("prompt") > 0 {
		state["cache_hit_rate"] = rise("cached") / rise("prompt")
	}
	if rise("drafts") > 0 {
		state["acceptance_length"] = 1 + rise("accepted")/rise("drafts") // each step also gives a token of the model's own
	}
	if rise("output") > 0 && seconds > 0 {
		state["output_tok_s"] = rise("output") / seconds
	}
	return state
}
