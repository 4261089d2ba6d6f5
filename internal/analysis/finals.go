package analysis

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ringtune/ringtune/internal/record"
)

// safeMargin on a limit is about twice the usual noise between launches.
const safeMargin = 0.06

// Final is the confirmation of one finalist on one slot.
type Final struct {
	Finalist record.Trial // whose settings are launched again
	Leader   int          // the search trial that it is, or simplifies
	Slot     string
	Began    int // the number of its first launch

	Launches  []record.Trial // that passed
	Baselines []record.Trial // measured in turn with them

	Fell *record.Trial // the launch that ruled the finalist out
	Why  string
}

// Pairs counts the launches that can be compared.
func (f Final) Pairs() int { return len(f.Baselines) }

// Soak returns the finalist's long load, or nil.
func (f Final) Soak() *record.Result {
	for _, t := range f.Launches {
		if t.Soak != nil {
			return t.Soak
		}
	}
	return nil
}

// Finals sorts the confirming launches by finalist, in the order in which they began.
func Finals(r *record.Record) []Final {
	var finals []Final
	for _, t := range r.Trials {
		if t.Phase != record.Confirm {
			continue
		}
		if IsBaseline(r, t) {
			for i, f := range finals {
				if t.State == record.OK && f.Slot == t.Slot && f.Fell == nil && f.Pairs() < len(f.Launches) {
					finals[i].Baselines = append(finals[i].Baselines, t)
				}
			}
			continue
		}
		i := slices.IndexFunc(finals, func(f Final) bool { return f.Finalist.Number == t.Repeats && f.Slot == t.Slot })
		if i < 0 {
			i, finals = len(finals), append(finals, Final{Finalist: r.Trials[t.Repeats-1], Leader: t.Leader, Slot: t.Slot, Began: t.Number})
		}
		if why := downfall(r, t); why != "" && finals[i].Fell == nil {
			finals[i].Fell, finals[i].Why = &t, why
		} else if why == "" && t.State == record.OK {
			finals[i].Launches = append(finals[i].Launches, t)
		}
	}
	// What fell on one host does not stand on another.
	all := slices.Clone(finals)
	return slices.DeleteFunc(finals, func(f Final) bool {
		return f.Fell == nil && slices.ContainsFunc(all, func(other Final) bool { return other.Fell != nil && other.Finalist.Number == f.Finalist.Number })
	})
}

// IsBaseline reports whether a trial launches the baseline, for whatever reason.
func IsBaseline(r *record.Record, t record.Trial) bool {
	return t.Phase == record.Baseline || t.Repeats > 0 && r.Trials[t.Repeats-1].Phase == record.Baseline
}

// downfall says how a launch rules its finalist out, or returns "".
func downfall(r *record.Record, t record.Trial) string {
	switch {
	case !t.Settled():
		return ""
	case t.Failure != nil:
		return fmt.Sprintf("it failed (%s): %s", t.Failure.Class, t.Failure.Evidence)
	case t.Objective == nil:
		return "it missed a limit: " + strings.Join(t.Missed, ", ")
	}
	for _, l := range r.Goal.Limits {
		if t.Soak != nil && l.Missed(t.Soak.Measurement) && (r.Goal.BindsTrial(l) || t.Level == t.Soak.Name()) {
			return fmt.Sprintf("it missed a limit in the soak: %s is %s", l.Ref, t.Soak.Figure(l.Metric))
		}
	}
	return ""
}

// Contenders returns the search trials that beat their baseline and have not fallen, best first, allowing for their hosts.
// The doubtful ones would probably fall as an earlier finalist did.
func Contenders(r *record.Record, finals []Final) (sound, doubtful []record.Trial) {
	var all []record.Trial
	values := map[int]float64{}
	for _, t := range r.Trials {
		if t.Phase != record.Search || !t.Measured() || slices.ContainsFunc(finals, func(f Final) bool {
			return f.Fell != nil && (f.Leader == t.Number || f.Finalist.Number == t.Number)
		}) {
			continue
		}
		// A trial that was stopped for trailing the leader comes into its own if the leader falls.
		s, baseline := standing(r, t), r.Baseline(t.Slot)
		if t.State == record.OK && t.Objective == nil || s.Margin() < 0 || math.IsNaN(s.Value) {
			continue
		}
		if baseline == nil || baseline.Objective == nil || r.Goal.Better(s.Value, *baseline.Objective) {
			all, values[t.Number] = append(all, t), s.Value/r.Edge(t.Slot)
		}
	}
	slices.SortStableFunc(all, func(a, b record.Trial) int { return r.Goal.Order(values[a.Number], values[b.Number]) })
	for _, t := range all {
		if slices.ContainsFunc(finals, func(f Final) bool { return f.castsDoubtOn(r, t) }) {
			doubtful = append(doubtful, t)
		} else {
			sound = append(sound, t)
		}
	}
	return sound, doubtful
}

func (f Final) castsDoubtOn(r *record.Record, t record.Trial) bool {
	if f.Fell == nil {
		return false
	}
	return Includes(Point(r, t), Changes(r, Point(r, f.Finalist))) || f.Fell.Failure == nil && standing(r, t).Margin() < safeMargin
}
