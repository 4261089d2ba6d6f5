package reports

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ringtune/ringtune/internal/analysis"
	"github.com/ringtune/ringtune/internal/goal"
	"github.com/ringtune/ringtune/internal/record"
)

var comparedMetrics = []string{
	"output_tok_s", "total_tok_s", "goodput_tok_s", "requests_s",
	"ttft.p50", "ttft.p95", "tpot.p50", "tpot.p95", "itl.p95", "e2e.p50",
	"error_rate", "power_w", "tokens_per_joule",
}

func (p *page) comparison(r *record.Record, v analysis.Verdict) {
	var baselines []record.Result
	results, title := v.Best.Results, fmt.Sprintf("Trial %d", v.Best.Number)
	switch baseline := r.Baseline(v.Best.Slot); {
	case v.Kind == analysis.Confirmed:
		results, baselines = typical(v.Result.Launches), typical(v.Result.Baselines)
		p.block("## Best against baseline")
		p.block("Each metric is the geometric mean of the confirming launches.")
	case v.Kind == analysis.Unconfirmed && baseline != nil:
		baselines = baseline.Results
		p.block("## Best against baseline")
	default:
		p.block("## Measurements")
	}
	metrics := slices.Clone(comparedMetrics)
	for _, ref := range r.Goal.Refs() {
		if !slices.Contains(metrics, ref.Metric) {
			metrics = append(metrics, ref.Metric)
		}
	}
	for _, result := range results {
		before := resultAt(baselines, result.Name())
		var rows [][]string
		for _, metric := range metrics {
			row := []string{code(metric), before.Figure(metric), result.Figure(metric), ""}
			if row[1] != "" && row[2] != "" {
				row[3] = change(before.Metrics[metric], result.Metrics[metric])
			}
			if row[1]+row[2] != "" {
				rows = append(rows, row)
			}
		}
		if len(result.GPUs) > 0 {
			rows = append(rows, []string{"each GPU", perGPU(before), perGPU(result), ""})
		}
		for _, name := range record.EngineFigures {
			if row := []string{code("engine." + name), before.EngineFigure(name), result.EngineFigure(name), ""}; row[1]+row[2] != "" {
				rows = append(rows, row)
			}
		}
		p.block("### %s", prose(levelTitle(result.Measurement)))
		if result.Cut {
			p.block("This window was ended early, since it could not give the trial's objective.")
		}
		p.table([]string{"Metric", "Baseline", title, "Change"}, rows)
	}
}

func levelTitle(m goal.Measurement) string {
	if m.Rate > 0 {
		return fmt.Sprintf("%s at %v requests a second", m.Workload, m.Rate)
	}
	return fmt.Sprintf("%s at a concurrency of %d", m.Workload, m.Concurrency)
}

// perGPU gives the mean draw against the limit, with the rest of the readings.
func perGPU(result record.Result) string {
	var parts []string
	for _, part := range []struct {
		format string
		figure func(i int) *float64
	}{
		{"%s W", func(i int) *float64 { return result.GPUs[i].PowerW }},
		{"of %s W,", func(i int) *float64 { return result.GPUs[i].PowerLimitW }},
		{"%s%% busy,", func(i int) *float64 { return result.GPUs[i].UtilizationPct }},
		{"%s MiB,", func(i int) *float64 { return result.GPUs[i].MemoryMiB }},
		{"%s MHz,", func(i int) *float64 { return result.GPUs[i].ClockMHz }},
		{"%s °C", func(i int) *float64 { return result.GPUs[i].TemperatureC }},
	} {
		sum, n := 0.0, 0.0
		for i := range result.GPUs {
			if x := part.figure(i); x != nil {
				sum, n = sum+*x, n+1
			}
		}
		if n > 0 {
			parts = append(parts, fmt.Sprintf(part.format, goal.Number(sum/n)))
		}
	}
	return strings.TrimSuffix(strings.Join(parts, " "), ",")
}
