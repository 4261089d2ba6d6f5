package reports

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/ringtune/ringtune/internal/analysis"
	"github.com/ringtune/ringtune/internal/goal"
	"github.com/ringtune/ringtune/internal/record"
)

// fadeLimit is the loss over a soak that deserves a warning.
const fadeLimit = 0.10

func whyUnconfirmed(r *record.Record, v analysis.Verdict) string {
	switch {
	case r.Confirm.Launches == 0:
		return "The campaign asks for no confirmation."
	case r.Ending == "" && len(v.Finals) > 0:
		return "Confirmation is under way."
	case r.Ending == "":
		return "Confirmation follows the search."
	case r.Confirm.Launches < analysis.MinPairs:
		return "Raise `confirm.launches` for an interval."
	}
	return "The run ended before it could be confirmed; the same command, with more time if need be, goes on to do so."
}

func (p *page) confirmation(r *record.Record, v analysis.Verdict) {
	if len(v.Finals) == 0 {
		return
	}
	p.block("## Confirmation")
	p.block("Finalists and the baseline were launched in turn. Only these launches count toward the gain, because the best of many noisy trials reads high.")
	var rows [][]string
	var notes []string
	for _, f := range v.Finals {
		name := "Trial " + trialLink(f.Finalist, "")
		if len(r.Hosts()) > 1 {
			name += " on " + code(f.Slot)
		}
		for i, side := range [][]record.Trial{f.Launches, f.Baselines} {
			if len(side) > 0 {
				rows = append(rows, []string{[]string{name, "Baseline"}[i], launchFigures(r, side)})
			}
		}
		if f.Fell != nil {
			notes = append(notes, fmt.Sprintf("%s gave way at trial %s, where %s", name, trialLink(*f.Fell, ""), prose(f.Why)))
		}
	}
	if rows != nil {
		p.table([]string{"Configuration", code(r.Goal.String()) + " at each launch"}, rows)
	}
	if v.Result != nil {
		notes = append(notes, trust(r, v.Result)...)
	}
	p.list(notes)
}

func launchFigures(r *record.Record, launches []record.Trial) (text string) {
	for i, t := range launches {
		cell := "none"
		if x := analysis.Value(r, t); !math.IsNaN(x) {
			cell = goal.Format(r.Goal.Metric, x)
		}
		if i > 0 {
			text += "; "
		}
		text += fmt.Sprintf("[%s](%s/)", cell, t.Dir())
	}
	return text
}

// trust says how far a confirmation can be relied on.
func trust(r *record.Record, result *analysis.Result) []string {
	var notes []string
	if result.Pairs() < r.Confirm.Launches {
		notes = append(notes, fmt.Sprintf("The run ended after only %d of the %d launches each that were asked for, so the interval is wider. The same command adds the rest, if the budget has time for them.", result.Pairs(), r.Confirm.Launches))
	}
	if g := result.Gain; g != nil {
		notes = append(notes, fmt.Sprintf("Launch-to-launch noise is %.1f%%. The smallest gain that these launches would detect, four times in five, is %.1f%%.", 100*g.Noise, 100*g.Detectable))
	} else {
		notes = append(notes, "A figure was zero or missing, so there is no ratio and no interval.")
	}
	if result.Rivals > 0 {
		notes = append(notes, fmt.Sprintf("The interval is widened, because the best of %d finalists was taken.", result.Rivals+1))
	}
	if d := result.Drift; d != nil && d.Clear() {
		notes = append(notes, fmt.Sprintf("The baseline drifted by %s over the night (%s), so search trials compare less well with one another. Launching in turn keeps that out of the gain.", percent(d.Change), interval(d)))
	} else if d != nil {
		notes = append(notes, fmt.Sprintf("The baseline shows no drift over the night beyond that noise (%s).", interval(d)))
	}
	if result.BaselineMisses > 0 && !result.BaselineFails {
		notes = append(notes, fmt.Sprintf("The baseline missed a limit in %d of its launches.", result.BaselineMisses))
	}
	return append(notes, soaked(r, result))
}

func soaked(r *record.Record, result *analysis.Result) string {
	soak := result.Soak()
	if soak == nil {
		return "The finalist was not soaked."
	}
	seconds := func(s float64) time.Duration { return time.Duration(s * float64(time.Second)).Round(time.Second) }
	text := fmt.Sprintf("The finalist withstood a soak of %v at %s", seconds(soak.WindowS), prose(soak.Name()))
	if soak.WindowS < 0.9*r.Confirm.SoakS {
		text += fmt.Sprintf(", shortened from %v for lack of time", seconds(r.Confirm.SoakS))
	}
	results := typical(result.Launches)
	i := slices.IndexFunc(results, func(level record.Result) bool { return level.Name() == soak.Name() })
	if rate, ok := soak.Metrics["output_tok_s"]; ok && i >= 0 && rate < (1-fadeLimit)*results[i].Metrics["output_tok_s"] {
		return fmt.Sprintf("%s, but fell to %s from %s; watch it under long loads.", text, soak.Figure("output_tok_s"), results[i].Figure("output_tok_s"))
	}
	return text + "."
}

// typical averages each metric over some launches of one configuration. The rest of a result is the last launch's.
func typical(launches []record.Trial) []record.Result {
	results := slices.Clone(launches[len(launches)-1].Results)
	for i, result := range results {
		results[i].Metrics = map[string]float64{}
		for metric := range result.Metrics {
			var values []float64
			for _, t := range launches {
				if x, ok := resultAt(t.Results, result.Name()).Metrics[metric]; ok {
					values = append(values, x)
				}
			}
			results[i].Metrics[metric] = analysis.Typical(values)
		}
	}
	return results
}

func resultAt(results []record.Result, level string) record.Result {
	if i := slices.IndexFunc(results, func(r record.Result) bool { return r.Name() == level }); i >= 0 {
		return results[i]
	}
	return record.Result{}
}
