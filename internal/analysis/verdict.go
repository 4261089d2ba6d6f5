package analysis

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/combin"

	"github.com/ringtune/ringtune/internal/record"
)

// Kind says how far a run's result can be trusted.
type Kind string

// The kinds of verdict.
const (
	Nothing     Kind = "none"            // no trial has met the limits
	Unconfirmed Kind = "unconfirmed"     // the best trial rests on one launch
	Confirmed   Kind = "confirmed"       // a finalist beat the baseline when both were launched again
	NoWinner    Kind = "no_clear_winner" // the baseline is recommended
)

// MinPairs is the fewest launches of each side that give an interval.
const MinPairs = 2

// Verdict is what a run recommends.
type Verdict struct {
	Kind   Kind
	Best   *record.Trial // nil with Nothing
	Result *Result       // the confirmation that the verdict rests on, if any
	Finals []Final
	Newer  *record.Trial // leads the search, and has not been confirmed
}

// Result is what came of a confirmation.
type Result struct {
	Final
	Value, Baseline float64   // typical figures of the goal's metric; the baseline's is NaN if it gave none
	Gain            *Estimate // nil where a figure is zero or missing
	Drift           *Estimate // of the baseline, from its first launch to these
	BaselineMisses  int       // its launches that missed a limit
	Rivals          int       // other finalists, for which the interval is widened

	BaselineFails bool // it missed them in most of its launches, the first included, and so cannot be recommended

	wins bool
}

// Compare estimates the change in any metric at one level. It returns nil where a figure is zero or missing.
func (r *Result) Compare(level, metric string) *Estimate {
	return compare(Readings(r.Launches, level, metric), Readings(r.Baselines, level, metric), 1)
}

// Readings returns a metric at one level, from each trial that measured it.
func Readings(trials []record.Trial, level, metric string) []float64 {
	var values []float64
	for _, t := range trials {
		for _, result := range t.Results {
			if x, ok := result.Metrics[metric]; ok && result.Name() == level {
				values = append(values, x)
			}
		}
	}
	return values
}

// Conclude judges a gain by confirming launches alone, because the best of many noisy trials reads high.
func Conclude(r *record.Record) Verdict {
	v := Verdict{Finals: Finals(r)}
	done := concluded(r, v.Finals)
	for _, f := range done {
		result := judge(r, f, rivals(r, f, done))
		if v.Result == nil || result.wins && !v.Result.wins || result.wins == v.Result.wins && ahead(r, result, v.Result) {
			v.Result = result
		}
	}
	var leader *record.Trial
	sound, _ := Contenders(r, v.Finals)
	judged := func(t record.Trial) bool {
		return slices.ContainsFunc(done, func(f Final) bool { return f.Leader == t.Number || f.Finalist.Number == t.Number })
	}
	if i := slices.IndexFunc(sound, func(t record.Trial) bool { return t.Objective != nil }); i >= 0 {
		if leader = &sound[i]; !slices.ContainsFunc(sound[:i+1], judged) {
			v.Newer = leader
		}
	}

	switch {
	case v.Result != nil && v.Result.wins:
		v.Kind, v.Best = Confirmed, &v.Result.Finalist
		// A launch leaves out what is set to its default, and the script is to be what was confirmed.
		if first := &v.Result.Launches[0]; v.Best.Objective == nil || !maps.Equal(first.Config.Flags, v.Best.Config.Flags) || !maps.Equal(first.Config.Env, v.Best.Config.Env) {
			v.Best = first
		}
	case v.Result != nil && v.Newer == nil:
		// It met the limits in most of these launches, if not in its first.
		v.Kind, v.Best = NoWinner, r.Baseline(v.Result.Slot)
		if v.Best == nil || v.Best.Objective == nil {
			v.Best = &v.Result.Baselines[slices.IndexFunc(v.Result.Baselines, func(t record.Trial) bool { return t.Objective != nil })]
		}
	case leader != nil:
		v.Kind, v.Best, v.Result, v.Newer = Unconfirmed, leader, nil, nil
	default:
		if v.Kind, v.Best, v.Result, v.Newer = NoWinner, Benchmark(r, ""), nil, nil; v.Best == nil {
			v.Kind = Nothing
		}
	}
	return v
}

func ahead(r *record.Record, a, b *Result) bool {
	if a.Gain != nil && b.Gain != nil {
		return r.Goal.Better(a.Gain.Change, b.Gain.Change)
	}
	return r.Goal.Better(a.Value, b.Value)
}

// concluded leaves out a confirmation that is still going on: to look after every launch would find gains that are not there.
func concluded(r *record.Record, finals []Final) []Final {
	var done []Final
	for _, f := range finals {
		over := f.Pairs() >= r.Confirm.Launches || r.Ending != "" ||
			slices.ContainsFunc(r.Trials[f.Began:], func(t record.Trial) bool { return t.Phase == record.Search })
		if f.Fell != nil || f.Pairs() < MinPairs || !over {
			continue
		}
		if i := slices.IndexFunc(done, func(other Final) bool { return other.Finalist.Number == f.Finalist.Number }); i < 0 {
			done = append(done, f)
		} else if f.Pairs() > done[i].Pairs() {
			done[i] = f
		}
	}
	return done
}

// rivals counts the finalists that had been tried when the search last went on after one. Later ones cannot take its gain away.
func rivals(r *record.Record, f Final, done []Final) int {
	end := len(r.Trials)
	if i := slices.IndexFunc(r.Trials[f.Began:], func(t record.Trial) bool { return t.Phase == record.Search }); i >= 0 {
		end = f.Began + i
	}
	return len(slices.DeleteFunc(slices.Clone(done), func(other Final) bool { return other.Began > end }))
}

func judge(r *record.Record, f Final, finalists int) *Result {
	values, baselines := figures(r, f.Launches[:f.Pairs()]), figures(r, f.Baselines)
	result := &Result{Final: f, Value: Typical(values), Baseline: Typical(baselines), Gain: compare(values, baselines, finalists), Rivals: finalists - 1}
	for _, t := range f.Baselines {
		if t.Objective == nil {
			result.BaselineMisses++
		}
	}
	misses := result.BaselineMisses
	if first := r.Baseline(f.Slot); first != nil {
		if result.Drift = compare(baselines, figures(r, []record.Trial{*first}), 1); first.Objective == nil {
			misses++
		}
	}
	result.BaselineFails = 2*misses > f.Pairs()+1
	switch {
	case result.BaselineFails:
		result.wins = true
	case result.Gain != nil:
		result.wins = result.Gain.Clear() && r.Goal.Better(result.Gain.Change, 0)
	default:
		result.wins = apart(r, values, baselines, finalists)
	}
	return result
}

// apart stands in where a zero allows no ratio: every launch beat every baseline, and chance would rarely sort them so.
func apart(r *record.Record, values, baselines []float64, finalists int) bool {
	orders := combin.GeneralizedBinomial(float64(len(values)+len(baselines)), float64(len(values)))
	return len(baselines) > 0 && orders*alpha/2 >= float64(finalists) &&
		r.Goal.Better(slices.MaxFunc(values, r.Goal.Order), slices.MinFunc(baselines, r.Goal.Order))
}

func figures(r *record.Record, trials []record.Trial) []float64 {
	var values []float64
	for _, t := range trials {
		if x := Value(r, t); !math.IsNaN(x) {
			values = append(values, x)
		}
	}
	return values
}

// Best returns up to n trials that are worth trying elsewhere: a confirmed winner, the search's leaders, then the baseline.
func Best(r *record.Record, n int) []record.Trial {
	v := Conclude(r)
	trials, _ := Contenders(r, v.Finals)
	switch v.Kind {
	case Confirmed:
		trials = slices.DeleteFunc(trials, func(t record.Trial) bool { return t.Number == v.Result.Leader || t.Number == v.Result.Finalist.Number })
		trials = slices.Insert(trials, 0, *v.Best)
	case NoWinner:
		trials = append(trials, *v.Best)
	}
	return trials[:min(n, len(trials))]
}
