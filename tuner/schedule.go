package tuner

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ringtune/ringtune/internal/goal"
	"github.com/ringtune/ringtune/internal/learned"
	"github.com/ringtune/ringtune/internal/record"
	"github.com/ringtune/ringtune/internal/search"
	"github.com/ringtune/ringtune/space"
)

// Why a search ends.
const (
	outOfTime = "its time allows no further trial"
	budgetOf  = "its budget of "
)

// schedule decides the next trial from the record, the time and which hosts are there, and from nothing else.
type schedule struct {
	*Plan
	record    *record.Record
	knowledge *learned.Knowledge // follows from the record
	earlier   int                // trials from before this start or resume
	deadline  time.Time

	// away says how long a slot has been out of use.
	away func(slot string, now time.Time) time.Duration
}

// step is what a slot is to do. With neither a trial nor done, it waits for the others.
type step struct {
	trial *record.Trial
	soak  time.Duration
	by    time.Time // when the trial must make way for confirmation, if ever

	done bool   // no slot has anything left to do
	why  string // the search is over
}

func (s schedule) next(slot string, now time.Time) (step, error) {
	baseline := &record.Trial{Phase: record.Baseline, Config: s.Baseline.Config, Point: s.origin}
	measured, why := s.record.Baseline(slot) != nil, s.spent(now)
	switch {
	case measured && s.suspect(slot) && s.fits(now, s.launchTime()): // a check is free, and settles what a resume will believe
		baseline.Check = true
		return step{trial: baseline}, nil
	case why == "" && !measured:
		return step{trial: baseline}, nil
	case why == "" && s.needsTrace():
		baseline.Check, baseline.Trace = true, true
		return step{trial: baseline}, nil
	case why == "":
		t, err := s.propose()
		switch {
		case errors.Is(err, search.ErrExhausted):
			if why = err.Error(); slices.ContainsFunc(s.record.Lessons, func(l record.Lesson) bool { return l.Rule && l.WithdrawnBy == 0 }) {
				why += ", or is pruned by a learned rule"
			}
		case err != nil:
			return step{}, err
		case s.concluding():
			why = outOfTime
		default:
			return step{trial: t, by: s.lastCall(now)}, nil
		}
	}
	next := s.conclude(slot, now)
	if next.why = why; next.trial != nil && !measured {
		next.trial, next.soak = baseline, 0 // its answers are needed to check the finalist's
	}
	return next, nil
}

// spent says why the budget allows no more search, or returns "".
func (s schedule) spent(now time.Time) string {
	if limit := s.record.Budget.Trials; limit > 0 && s.committed() >= limit {
		return fmt.Sprint(budgetOf, limit, " trials is spent")
	}
	if !s.fits(now, s.launchTime()+s.finale(now).length()) {
		return outOfTime
	}
	return ""
}

// concluding reports whether this start or resume has gone on from searching, which it must not go back to.
func (s schedule) concluding() bool {
	return slices.ContainsFunc(s.record.Trials[s.earlier:], func(t record.Trial) bool { return !t.Searching() })
}

// committed counts the trials that have used up budget or may yet.
func (s schedule) committed() int {
	n, aside := 0, map[string]bool{}
	for _, t := range s.record.Trials {
		switch {
		case !t.Searching():
		case t.Settled() || t.State == record.Running && !t.Check:
			n++
		case s.setAside(t):
			aside[s.key(t.Config)] = true // or such faults could use up launches without end
		}
	}
	return n + len(aside) - s.record.FreeRejections()
}

func (s schedule) key(c space.Config) string { return s.Campaign.Space.Key(c) }

// attempt counts the launches of a trial's configuration that have told us nothing since the last that did, and the one to come.
func (s schedule) attempt(next *record.Trial) int {
	n, key := 1, s.key(next.Config)
	for _, t := range s.record.Trials {
		switch {
		case t.Check || next.Check || t.State == record.Running || t.Phase != next.Phase || s.key(t.Config) != key:
		case !t.Settled():
			n++
		case t.Phase == record.Confirm:
			n = 1
		}
	}
	return n
}

// checkMeasurable keeps a night from being spent on a goal that the baseline shows to be out of reach of measurement.
func (s schedule) checkMeasurable(slot string) error {
	baseline := s.record.Baseline(slot)
	if baseline == nil {
		return nil
	}
	for _, ref := range s.record.Goal.Refs() {
		// A baseline too slow to give a latency has missed that limit, and a candidate may yet meet it.
		if goal.IsLatency(ref.Metric) && ref != s.record.Goal.Ref {
			continue
		}
		if !slices.ContainsFunc(baseline.Results, func(result record.Result) bool {
			_, measured := result.Metrics[ref.Metric]
			return measured && ref.Covers(result.Measurement)
		}) {
			return s.Campaign.Mistake("goal", fmt.Sprintf("the baseline gave no figure for %s on %s; choose another metric, or if no request finished, lengthen measure.window in a new run", ref, slot))
		}
	}
	return nil
}
