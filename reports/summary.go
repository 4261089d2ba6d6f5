package reports

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ringtune/ringtune/internal/goal"
	"github.com/ringtune/ringtune/internal/record"
	"github.com/ringtune/ringtune/space"
)

// Verdict says in a sentence how the best trial compares with the baseline.
func Verdict(r *record.Record) string {
	if r.Simulated {
		return "Simulated: " + verdict(r)
	}
	return verdict(r)
}

func verdict(r *record.Record) string {
	best := r.Best()
	switch {
	case best == nil && r.Settled() == 0:
		return "Nothing has been measured."
	case best == nil:
		return "No trial has met the goal's limits."
	}
	figure := fmt.Sprintf("%s of %s", r.Goal.Ref, goal.Format(r.Goal.Metric, *best.Objective))
	baseline := r.Baseline(best.Slot)
	switch {
	case best.Phase == record.Baseline:
		return fmt.Sprintf("No trial has beaten the baseline's %s.", figure)
	case baseline == nil || baseline.Objective == nil:
		return fmt.Sprintf("Trial %d is best, with %s. The baseline does not meet the goal's limits.", best.Number, figure)
	}
	return fmt.Sprintf("Trial %d is best, with %s against the baseline's %s (%s).",
		best.Number, figure, goal.Format(r.Goal.Metric, *baseline.Objective), change(*baseline.Objective, *best.Objective))
}

// Outcome says in a line how a trial ended.
func Outcome(r *record.Record, t record.Trial) string {
	switch {
	case t.Failure != nil && t.HostFault():
		return plain(fmt.Sprintf("failed through its host (%s): %s", t.Failure.Class, t.Failure.Evidence))
	case t.Failure != nil:
		return plain(fmt.Sprintf("failed (%s): %s", t.Failure.Class, t.Failure.Evidence))
	case t.State != record.OK || t.Check:
		return string(t.State)
	case t.Objective == nil:
		return "missed a limit: " + strings.Join(t.Missed, ", ")
	}
	line := goal.Format(r.Goal.Metric, *t.Objective)
	if gain := gain(r, t); gain != "" {
		line += " (" + gain + ")"
	}
	if watts, ok := headline(r, t).Metrics["power_w"]; ok && r.Goal.Metric != "power_w" {
		line += " at " + goal.Format("power_w", watts)
	}
	return line
}

// gain compares a trial with the baseline of its own slot, since hosts differ a little.
func gain(r *record.Record, t record.Trial) string {
	baseline := r.Baseline(t.Slot)
	if t.Phase == record.Baseline || t.Objective == nil || baseline == nil || baseline.Objective == nil {
		return ""
	}
	return change(*baseline.Objective, *t.Objective)
}

func change(from, to float64) string {
	switch from {
	case to:
		return "same"
	case 0:
		return "up from 0"
	}
	return fmt.Sprintf("%+.1f%%", (to/from-1)*100)
}

// headline returns the result that gave a trial's objective, or else the last that could have.
func headline(r *record.Record, t record.Trial) record.Result {
	var last record.Result
	for _, result := range t.Results {
		if result.Name() == t.Level {
			return result
		}
		if r.Goal.Covers(result.Measurement) {
			last = result
		}
	}
	return last
}

type difference struct{ setting, from, to string }

// Changes lists, as name=value, where a trial departs from the baseline.
func Changes(r *record.Record, t record.Trial) []string {
	var changes []string
	for _, d := range differences(r, t) {
		changes = append(changes, plain(d.setting+"="+d.to))
	}
	return changes
}

func differences(r *record.Record, t record.Trial) []difference {
	baseline := r.Baseline(t.Slot)
	if baseline == nil || t.Phase == record.Baseline {
		return nil
	}
	from, to := baseline.Config, t.Config
	var all []difference
	if from.Model != to.Model {
		all = append(all, difference{"model", from.Model, to.Model})
	}
	if !slices.Equal(from.Command, to.Command) {
		all = append(all, difference{"command", strings.Join(from.Command, " "), strings.Join(to.Command, " ")})
	}
	for _, pair := range [][2]map[string]space.Value{{from.Flags, to.Flags}, {from.Env, to.Env}} {
		names := slices.AppendSeq(slices.Collect(maps.Keys(pair[0])), maps.Keys(pair[1]))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			if was, is := pair[0][name], pair[1][name]; !was.Equal(is) {
				all = append(all, difference{name, visible(was), visible(is)})
			}
		}
	}
	return all
}

func visible(v space.Value) string {
	if v.String() == "" {
		return `""`
	}
	return v.String()
}
