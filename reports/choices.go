package reports

import (
	"slices"
	"strings"

	"github.com/ringtune/ringtune/internal/analysis"
	"github.com/ringtune/ringtune/internal/goal"
	"github.com/ringtune/ringtune/internal/record"
)

const maxFront = 8 // rows

// purpose names what one of the front's metrics stands for.
func purpose(metric string) string {
	switch {
	case goal.IsLatency(metric):
		return "latency"
	case metric == "tokens_per_joule":
		return "energy"
	}
	return "throughput"
}

func (p *page) choices() {
	front := p.front
	if len(front.All) < 2 || len(front.Metrics) < 2 {
		return
	}
	var rows [][]string
	var purposes []string
	for _, metric := range front.Metrics {
		rows = append(rows, append([]string{"**" + purpose(metric) + "**"}, p.choiceRow(p.bestFor(metric))...))
		if metric != "output_tok_s" {
			purposes = append(purposes, purpose(metric))
		}
	}
	header := slices.Concat([]string{"Trial:", "Host", "Level"}, each(front.Metrics, func(m string) string { return code(m) + ":" }), []string{"Note", "Changes"})
	p.block("## Best for %s", strings.Join(purposes, " and for "))
	p.table(append([]string{"Best for"}, header...), rows)
	p.block("These are for the workload %s, and each rests on one launch. For its command, use `ringtune export DIR --trial N`.", code(p.r.Goal.Workload))
	p.chart(latencyChart, p.drawLatency)
	p.chart(powerChart, p.drawPower)
	if len(front.Points) < 2 {
		return
	}
	p.fold("Trade-offs in between", func() {
		var rows [][]string
		for _, c := range front.Thinned(maxFront) {
			rows = append(rows, p.choiceRow(c))
		}
		p.block("No other trial beats these on every figure at once.")
		p.table(header, rows)
		p.leftOut(len(front.Points) - len(rows))
	})
}

// bestFor lets no lucky launch stand against the verdict on the goal's own metric.
func (f findings) bestFor(metric string) analysis.Choice {
	if g := f.r.Goal; metric == g.Metric && !g.Geomean {
		if i := slices.IndexFunc(f.front.All, func(c analysis.Choice) bool { return f.recommended(c.Trial) && c.Result.Name() == c.Trial.Level }); i >= 0 {
			return f.front.All[i]
		}
	}
	return f.front.Best(f.r.Goal, metric)
}

func (p *page) choiceRow(c analysis.Choice) []string {
	levels := slices.ContainsFunc(p.r.Trials, func(t record.Trial) bool { return len(t.Results) > 1 })
	row := []string{trialLink(c.Trial, ""), only(len(p.r.Hosts()) > 1, code(c.Trial.Slot)), only(levels, code(c.Result.Name()))}
	row = append(row, each(p.front.Metrics, c.Result.Figure)...)
	caveats := []string{only(c.Misses(p.r.Goal), "misses a limit"), only(c.Result.Cut, "short window, output unchecked"), only(gaveWay(c.Trial, p.v.Finals), didNotHold)}
	changes := changed(p.r, c.Trial)
	if p.won() && p.recommended(c.Trial) {
		changes = "as recommended"
	}
	return append(row, strings.Join(slices.DeleteFunc(caveats, func(s string) bool { return s == "" }), "; "), changes)
}

// recommended reports whether a trial launched the settings that the verdict recommends.
func (f findings) recommended(t record.Trial) bool {
	switch {
	case f.v.Best == nil:
		return false
	case !f.won():
		return analysis.IsBaseline(f.r, t)
	}
	chosen := f.v.Best.Number
	if f.v.Kind == analysis.Confirmed {
		chosen = f.v.Result.Finalist.Number
	}
	return t.Number == chosen || t.Repeats == chosen
}
