package reports

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ringtune/ringtune/internal/goal"
	"github.com/ringtune/ringtune/internal/record"
)

// Markdown returns the report for people.
func Markdown(r *record.Record) []byte {
	var p page
	p.block("# %s", prose(r.Name))
	if r.Simulated {
		p.block("> **Simulated.** The server and its GPUs are a model. No figure here comes from real hardware.")
	}
	p.block("**%s**", prose(verdict(r)))
	best := r.Best()
	if best != nil && best.Phase != record.Baseline {
		p.block("The gain is unconfirmed: each figure comes from one launch, and the best of many noisy launches reads high.")
	}
	p.progress(r)
	if best != nil {
		p.configuration(r, best)
		p.comparison(r, best)
	}
	p.ranking(r)
	p.failures(r)
	p.pruned(r)
	p.warnings(r, best)
	p.setup(r)
	return []byte(strings.TrimSuffix(p.String(), "\n"))
}

func (p *page) progress(r *record.Record) {
	counts := map[record.State]int{}
	for _, t := range r.Trials {
		counts[t.State]++
	}
	tally := []string{fmt.Sprintf("%d measured", counts[record.OK])}
	for _, state := range []record.State{record.Failed, record.Interrupted, record.Running} {
		if counts[state] > 0 {
			tally = append(tally, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	state := "The run is in progress."
	if r.Ending != "" {
		state = fmt.Sprintf("The run ended because %s.", prose(r.Ending))
	}
	p.block("Trials: %s, in %v. %s", strings.Join(tally, ", "), r.Elapsed.Round(time.Second), state)
}

func (p *page) configuration(r *record.Record, best *record.Trial) {
	p.block("## Best configuration")
	command := best.Commands[0].At(r.Listen).Shell()
	p.block("[best.sh](best.sh) runs this:")
	p.block("%[1]ssh\n%[2]s\n%[1]s", fence(command, 3), command)
	var rows [][]string
	for _, d := range differences(r, *best) {
		rows = append(rows, []string{code(d.setting), code(d.from), code(d.to)})
	}
	if rows != nil {
		p.table([]string{"Setting", "Baseline", fmt.Sprintf("Trial %d", best.Number)}, rows)
	}
}

var comparedMetrics = []string{
	"output_tok_s", "total_tok_s", "goodput_tok_s", "requests_s",
	"ttft.p50", "ttft.p95", "tpot.p50", "tpot.p95", "itl.p95", "e2e.p50",
	"error_rate", "power_w", "tokens_per_joule",
}

func (p *page) comparison(r *record.Record, best *record.Trial) {
	baseline := r.Baseline(best.Slot)
	if baseline == nil || best.Phase == record.Baseline {
		p.block("## Measurements")
		baseline = &record.Trial{}
	} else {
		p.block("## Best against baseline")
	}
	metrics := slices.Clone(comparedMetrics)
	for _, ref := range r.Goal.Refs() {
		if !slices.Contains(metrics, ref.Metric) {
			metrics = append(metrics, ref.Metric)
		}
	}
	for i, result := range best.Results {
		var before record.Result
		if i < len(baseline.Results) {
			before = baseline.Results[i]
		}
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
		p.table([]string{"Metric", "Baseline", fmt.Sprintf("Trial %d", best.Number), "Change"}, rows)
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

func (p *page) pruned(r *record.Record) {
	if len(r.Pruned) == 0 {
		return
	}
	p.block("## Pruned")
	p.block("These were never launched, and cost no budget.")
	var rows [][]string
	for i, entry := range r.Pruned {
		reason := prose(entry.Reason)
		if i > 0 && entry.Reason == r.Pruned[i-1].Reason {
			reason = "as above"
		}
		rows = append(rows, []string{code(entry.Setting + "=" + entry.Value), code(entry.With), code(entry.Rule), reason})
	}
	p.table([]string{"Setting", "Only with", "Rule", "Why"}, rows)
}

// warnings keeps to the trials that the verdict rests on, and to what any trial left behind.
func (p *page) warnings(r *record.Record, best *record.Trial) {
	warnings := slices.Clone(r.Warnings)
	for _, t := range r.Trials {
		for _, w := range t.Warnings {
			if !slices.ContainsFunc(warnings, func(said string) bool { return strings.HasSuffix(said, w) }) {
				warnings = append(warnings, fmt.Sprintf("Trial %d: %s", t.Number, w))
			}
		}
		if t.Phase != record.Baseline && (best == nil || t.Number != best.Number) || t.Check {
			continue
		}
		for _, w := range t.Cautions {
			warnings = append(warnings, fmt.Sprintf("Trial %d: %s", t.Number, w))
		}
		for _, result := range t.Results {
			for _, w := range result.Warnings {
				warnings = append(warnings, fmt.Sprintf("Trial %d, %s: %s", t.Number, result.Name(), w))
			}
		}
	}
	if len(warnings) == 0 {
		return
	}
	p.block("## Warnings")
	for _, w := range warnings {
		p.WriteString("- " + prose(w) + "\n")
	}
	p.WriteString("\n")
}

func (p *page) setup(r *record.Record) {
	p.block("## Set-up")
	objective := r.Goal.Direction() + " " + code(r.Goal.String())
	if r.Goal.Geomean {
		objective += ", as a geometric mean over its levels"
	}
	for _, limit := range r.Goal.Limits {
		objective += ", with " + code(limit.String())
	}
	p.block("Goal: %s. Sampler: %s, seed %d. Started: %s. Campaign: [campaign.yaml](campaign.yaml).",
		objective, prose(r.Sampler), r.Seed, r.Started().UTC().Format("2006-01-02 15:04 MST"))

	var rows [][]string
	for _, slot := range r.Slots {
		for _, node := range slot.Nodes {
			rows = append(rows, []string{
				code(slot.Name), prose(node.Hardware()), prose(node.Driver), prose(node.GPUSource), strconv.Itoa(node.CPUs),
				prose(r.Engine + " " + cmp.Or(node.EngineVersion, "(version unknown)")), prose(node.NCCLVersion),
			})
		}
	}
	p.table([]string{"Host", "GPUs", "Driver", "Read through", "CPUs", "Engine", "NCCL"}, rows)
}
