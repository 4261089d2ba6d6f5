package reports

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ringtune/ringtune/internal/analysis"
	"github.com/ringtune/ringtune/internal/goal"
	"github.com/ringtune/ringtune/internal/record"
)

const maxFront = 8 // rows

func effectsOf(r *record.Record, v analysis.Verdict) []analysis.Effect {
	if v.Best == nil {
		return nil
	}
	return analysis.Effects(r, *v.Best)
}

func (p *page) effects(r *record.Record, v analysis.Verdict) {
	effects := effectsOf(r, v)
	if len(effects) == 0 {
		return
	}
	p.block("## What mattered")
	p.block("These are a model's estimates from all trials, for one setting at a time with the others as recommended. They were not confirmed.")
	var rows [][]string
	var notes []string
	others := map[analysis.Bearing][]string{}
	for _, e := range effects {
		if e.Bearing != analysis.Matters {
			others[e.Bearing] = append(others[e.Bearing], code(e.Setting))
			continue
		}
		direction := map[string]string{"higher": "higher is better", "lower": "lower is better", "between": "best in between"}[e.Direction]
		rows = append(rows, []string{code(e.Setting), code(e.Best), code(e.Worst), fmt.Sprintf("about %.0f%%", 100*e.Spread), direction})
		if e.Edge != "" {
			notes = append(notes, fmt.Sprintf("%s is at the %s edge of its range; widen the range, since more may lie beyond.", code(e.Setting+"="+v.Best.Point[e.Setting].String()), e.Edge))
		}
	}
	if rows != nil {
		p.table([]string{"Setting", "Best", "Worst measured", "Best over worst", "Direction"}, rows)
	}
	for _, group := range []struct {
		bearing analysis.Bearing
		label   string
	}{{analysis.Inert, "Made no difference"}, {analysis.Unclear, "Too few trials to tell"}, {analysis.Unvaried, "Measured at only one value"}} {
		if names := others[group.bearing]; names != nil {
			notes = append(notes, group.label+": "+strings.Join(names, ", ")+".")
		}
	}
	p.list(notes)
}

func (p *page) tradeOffs(r *record.Record) {
	front := analysis.TradeOffs(r)
	if len(front.Points) < 2 {
		return
	}
	header, levels := []string{"Trial", "Level"}, false
	for _, metric := range front.Metrics {
		header = append(header, code(metric))
	}
	for _, t := range r.Trials {
		levels = levels || len(t.Results) > 1
	}
	var rows [][]string
	for _, c := range front.Thinned(maxFront) {
		row := []string{trialLink(c.Trial, ""), ""}
		if levels {
			row[1] = prose(c.Result.Name())
		}
		for _, metric := range front.Metrics {
			row = append(row, c.Result.Figure(metric))
		}
		rows = append(rows, append(row, caveat(r, c), settings(r, c.Trial)))
	}
	p.block("## Trade-offs")
	p.block("No other trial beats these on every figure at once. Each rests on one launch.")
	p.table(append(header, "Note", "Changes"), rows)
	if len(rows) < len(front.Points) {
		p.block("The other %d are in `ringtune report --format json`.", len(front.Points)-len(rows))
	}
}

func caveat(r *record.Record, c analysis.Choice) string {
	var caveats []string
	if slices.ContainsFunc(r.Goal.Limits, func(l goal.Limit) bool { return l.Missed(c.Result.Measurement) }) {
		caveats = append(caveats, "misses a limit")
	}
	if c.Result.Cut {
		caveats = append(caveats, "short window, output unchecked")
	}
	return strings.Join(caveats, "; ")
}

func (p *page) lessons(r *record.Record) {
	if len(r.Lessons) == 0 {
		return
	}
	var rows [][]string
	for _, l := range r.Lessons {
		status := "suspected"
		if l.WithdrawnBy > 0 {
			status = fmt.Sprintf("withdrawn, since trial %d passed", l.WithdrawnBy)
		} else if l.Rule {
			status = "pruned"
		}
		var support []string
		for _, number := range l.Trials {
			support = append(support, trialLink(record.Trial{Number: number}, ""))
		}
		if l.Earlier > 0 {
			support = append(support, fmt.Sprintf("%d in earlier runs", l.Earlier))
		}
		rows = append(rows, []string{code(l.When), code(string(l.Class)), status, strings.Join(support, ", "), code(l.ID)})
	}
	p.block("## Learned from crashes")
	p.block("Later campaigns on this set-up start with these. A suspicion only steers the search. `ringtune rules` explains and forgets them.")
	p.cappedTable([]string{"Settings", "Class", "Status", "Crashes", "Rule"}, rows)
}
