package sim

import (
	"fmt"
	"net/http"
)

// writeMetrics gives the scheduler's gauges in Prometheus's text format.
func writeMetrics(w http.ResponseWriter, model string, p progress) {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	for _, gauge := range []struct {
		name, help string
		value      float64
	}{
		{"num_running_reqs", "The number of running requests.", float64(p.Running)},
		{"num_queue_reqs", "The number of requests in the waiting queue.", float64(p.Queued)},
		{"token_usage", "The token usage.", p.TokenUsage},
	} {
		fmt.Fprintf(w, "# HELP sglang:%[1]s %[2]s\n# TYPE sglang:%[1]s gauge\nsglang:%[1]s{model_name=%[3]q,pp_rank=\"0\",tp_rank=\"0\"} %[4]g\n",
			gauge.name, gauge.help, model, gauge.value)
	}
}
