package reports

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/ringtune/ringtune/internal/analysis"
	"github.com/ringtune/ringtune/internal/goal"
	"github.com/ringtune/ringtune/internal/record"
	"github.com/ringtune/ringtune/space"
)

// Outcome says in a line how a trial ended.
func Outcome(r *record.Record, t record.Trial) string {
	switch {
	case t.Failure != nil && t.HostFault():
		return Plain(fmt.Sprintf("failed through its host (%s)%s: %s", t.Failure.Class, culprit(t.Failure), t.Failure.Evidence))
	case t.Rejected():
		return Plain(fmt.Sprintf("rejected by the probe, with no launch (%s): %s", t.Failure.Class, t.Failure.Evidence))
	case t.Failure != nil:
		return Plain(fmt.Sprintf("failed (%s)%s: %s", t.Failure.Class, culprit(t.Failure), t.Failure.Evidence))
	case t.State == record.Stopped && !math.IsNaN(analysis.Value(r, t)):
		return fmt.Sprintf("stopped at about %s, because %s", goal.Format(r.Goal.Metric, analysis.Value(r, t)), t.Shortened)
	case t.State != record.OK && t.Shortened != "":
		return fmt.Sprintf("%s, because %s", t.State, t.Shortened)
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

func culprit(f *record.Failure) string {
	switch {
	case f.Node == "":
		return ""
	case f.Rank != nil:
		return fmt.Sprintf(", first on node %d (%s), rank %d", f.NodeRank, f.Node, *f.Rank)
	}
	return fmt.Sprintf(", first on node %d (%s)", f.NodeRank, f.Node)
}

// gain compares a trial with the baseline of its own slot, since hosts differ a little.
func gain(r *record.Record, t record.Trial) string {
	baseline := r.Baseline(t.Slot)
	if t.Phase == record.Baseline || t.Phase == record.Confirm || t.Objective == nil || baseline == nil || baseline.Objective == nil {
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
	return percent(to/from - 1)
}

// headline returns the result that gave a trial's objective, or came nearest to giving one.
func headline(r *record.Record, t record.Trial) record.Result {
	var last record.Result
	for _, result := range t.Results {
		if result.Name() == t.Level {
			return result
		}
		if x, ok := result.Metrics[r.Goal.Metric]; ok && t.Level == "" && r.Goal.Covers(result.Measurement) && x == analysis.Value(r, t) {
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
		changes = append(changes, Plain(d.setting+"="+d.to))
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
	if from.Image != to.Image {
		all = append(all, difference{"image", cmp.Or(from.Image, "none"), to.Image})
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
