package reports

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ringtune/ringtune/internal/analysis"
	"github.com/ringtune/ringtune/internal/diagnose"
	"github.com/ringtune/ringtune/internal/goal"
	"github.com/ringtune/ringtune/internal/record"
)

// maxRows is more than a night's trials, and keeps the report of a longer run readable.
const maxRows = 100

func (p *page) ranking(r *record.Record) {
	ranked := slices.DeleteFunc(slices.Clone(r.Trials), func(t record.Trial) bool { return !t.Measured() || t.Check || t.Phase == record.Confirm })
	if len(ranked) == 0 {
		return
	}
	slices.SortStableFunc(ranked, func(a, b record.Trial) int {
		return cmp.Or(cmp.Compare(tier(a), tier(b)), r.Goal.Order(analysis.Value(r, a)/r.Edge(a.Slot), analysis.Value(r, b)/r.Edge(b.Slot)))
	})
	// The objective gets a column of its own only if no other shows it.
	shown := slices.Contains([]string{"output_tok_s", "total_tok_s", "power_w", "ttft.p50", "tpot.p50"}, r.Goal.Metric) && !r.Goal.Geomean

	finals := analysis.Finals(r)
	var rows [][]string
	for i, t := range ranked {
		result, place, objective, level, slot := headline(r, t), "", "", "", ""
		if t.Objective != nil {
			place = strconv.Itoa(i + 1)
			if !shown {
				objective = goal.Format(r.Goal.Metric, *t.Objective)
			}
		}
		if len(t.Results) > 1 {
			level = prose(result.Name())
		}
		if len(r.Hosts()) > 1 {
			slot = code(t.Slot)
		}
		rows = append(rows, []string{
			place, trialLink(t, ""), slot, objective, gain(r, t), level,
			result.Figure("output_tok_s"), result.Figure("total_tok_s"), result.Figure("power_w"),
			result.Figure("ttft.p50"), result.Figure("tpot.p50"), prose(remark(t, finals)), settings(r, t),
		})
	}
	p.block("## Trials")
	if len(r.Hosts()) > 1 {
		p.block("Each is ranked against the baseline of its own host.")
	}
	p.cappedTable([]string{
		"Rank", "Trial", "Host", code(r.Goal.Metric), "Against baseline", "Level",
		"Output", "Total", "Power", "TTFT p50", "TPOT p50", "Note", "Changes",
	}, rows)
}

// tier puts the trials that were stopped after those with an objective, and those that missed a limit last.
func tier(t record.Trial) int {
	switch {
	case t.Objective != nil:
		return 0
	case t.State == record.Stopped:
		return 1
	}
	return 2
}

func remark(t record.Trial, finals []analysis.Final) string {
	remarks := slices.Clone(t.Missed)
	if slices.ContainsFunc(finals, func(f analysis.Final) bool { return f.Fell != nil && f.Finalist.Number == t.Number }) {
		remarks = append(remarks, "did not hold up when launched again")
	}
	switch {
	case t.State == record.Stopped:
		remarks = append(remarks, "stopped early: "+t.Shortened)
	case t.Phase == record.Simplify:
		remarks = append(remarks, fmt.Sprintf("simplifies trial %d", t.Leader))
	}
	if t.Origin != "" {
		remarks = append(remarks, "from "+t.Origin)
	}
	return strings.Join(remarks, "; ")
}

func (p *page) failures(r *record.Record) {
	var rows [][]string
	var advice []string
	for _, t := range r.Trials {
		f := t.Failure
		if f == nil {
			continue
		}
		link := strconv.Itoa(t.Number)
		if t.Port != "" || t.Rejected() { // something was started, so it has a log
			link = trialLink(t, f.Log())
		}
		rows = append(rows, []string{link, code(string(f.Class)), string(f.Blame), prose(during(f)), code(f.Evidence), prose(f.GPUs), settings(r, t)})
		if line := fmt.Sprintf("%s: %s", code(string(f.Class)), prose(f.Advice)); f.Advice != "" && !slices.Contains(advice, line) {
			advice = append(advice, line)
		}
	}
	if rows == nil {
		return
	}
	p.block("## Failures")
	p.cappedTable([]string{"Trial", "Class", "Blame", "During", "Cause", "GPUs", "Changes"}, rows)
	p.list(advice)
}

func during(f *record.Failure) string {
	text := f.During
	if f.Phase == diagnose.GraphCapture {
		text = "graph capture"
	}
	if f.Node != "" {
		text += fmt.Sprintf(", first on node %d (%s)", f.NodeRank, f.Node)
	}
	if f.Rank != nil {
		text += fmt.Sprintf(", rank %d", *f.Rank)
	}
	return text
}

func settings(r *record.Record, t record.Trial) string {
	if analysis.IsBaseline(r, t) {
		return "baseline"
	}
	return codes(Changes(r, t))
}

func trialLink(t record.Trial, file string) string {
	return fmt.Sprintf("[%d](%s/%s)", t.Number, filepath.ToSlash(t.Dir()), file)
}

func (p *page) cappedTable(header []string, rows [][]string) {
	p.table(header, rows[:min(len(rows), maxRows)])
	if len(rows) > maxRows {
		p.block("The other %d are in `ringtune report --format json`.", len(rows)-maxRows)
	}
}
