package reports

import (
	"fmt"
	"math"
	"slices"

	"github.com/ringtune/ringtune/internal/analysis"
	"github.com/ringtune/ringtune/internal/goal"
	"github.com/ringtune/ringtune/internal/record"
)

// Verdict says in a sentence or two what the run recommends, and on what grounds.
func Verdict(r *record.Record) string {
	text := verdict(r, analysis.Conclude(r))
	if r.Simulated {
		return "Simulated: " + text
	}
	return text
}

func verdict(r *record.Record, v analysis.Verdict) string {
	fell := slices.ContainsFunc(v.Finals, func(f analysis.Final) bool { return f.Fell != nil })
	switch {
	case v.Kind == analysis.Confirmed:
		return confirmed(r, v)
	case v.Kind == analysis.Unconfirmed:
		return unconfirmed(r, v.Best)
	case v.Result != nil:
		return undecided(v.Result)
	case v.Kind == analysis.NoWinner && fell:
		return "No clear winner: keep the baseline. No finalist has held up when launched again."
	case v.Kind == analysis.NoWinner:
		return fmt.Sprintf("No clear winner: keep the baseline. No trial has beaten its %s.", figure(r, *v.Best.Objective))
	case r.Settled() == 0:
		return "Nothing has been measured."
	case fell:
		return "The baseline does not meet the goal's limits, and no finalist has held up when launched again."
	}
	return "No trial has met the goal's limits."
}

func figure(r *record.Record, x float64) string {
	return fmt.Sprintf("%s of %s", r.Goal.Ref, goal.Format(r.Goal.Metric, x))
}

func confirmed(r *record.Record, v analysis.Verdict) string {
	result := v.Result
	text := fmt.Sprintf("Trial %d is best, with %s", v.Best.Number, figure(r, result.Value))
	if !math.IsNaN(result.Baseline) {
		text += " against the baseline's " + goal.Format(r.Goal.Metric, result.Baseline)
	}
	if g := result.Gain; g != nil && g.Clear() {
		text += fmt.Sprintf(" (%s, %s)", percent(g.Change), interval(g))
	}
	text += fmt.Sprintf(", confirmed by %d launches of each.", result.Pairs())
	if result.BaselineFails {
		text += fmt.Sprintf(" The baseline missed the goal's limits in %d of them.", result.BaselineMisses)
	}
	return text
}

func unconfirmed(r *record.Record, best *record.Trial) string {
	baseline := analysis.Benchmark(r, best.Slot)
	if baseline == nil {
		return fmt.Sprintf("Trial %d is best, with %s, unconfirmed. The baseline does not meet the goal's limits.", best.Number, figure(r, *best.Objective))
	}
	return fmt.Sprintf("Trial %d is best, with %s against the baseline's %s (%s, unconfirmed).",
		best.Number, figure(r, *best.Objective), goal.Format(r.Goal.Metric, *baseline.Objective), change(*baseline.Objective, *best.Objective))
}

// undecided gives no single percentage for a change that may be none.
func undecided(result *analysis.Result) string {
	text := fmt.Sprintf("No clear winner: keep the baseline. In %d launches of each, trial %d", result.Pairs(), result.Finalist.Number)
	switch g := result.Gain; {
	case g == nil:
		return text + " was not clearly better."
	case g.Clear():
		return fmt.Sprintf("%s was worse (%s).", text, interval(g))
	default:
		return fmt.Sprintf("%s could not be told from it (%s); a gain of %.1f%% would have been detected.", text, interval(g), 100*g.Detectable)
	}
}

func percent(fraction float64) string { return fmt.Sprintf("%+.1f%%", 100*fraction) }

func interval(e *analysis.Estimate) string {
	return fmt.Sprintf("95%% interval %s to %s", percent(e.Low), percent(e.High))
}
