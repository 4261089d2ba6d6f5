package tuner

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/ringtune/ringtune/internal/goal"
	"github.com/ringtune/ringtune/internal/record"
	"github.com/ringtune/ringtune/internal/search"
	"github.com/ringtune/ringtune/space"
)

// schedule decides the next trial from the record and the time, and from nothing else.
type schedule struct {
	*Plan
	record   *record.Record
	earlier  int // trials from before this start or resume
	deadline time.Time
}

// next returns a trial for a slot, or else why there is none.
func (s schedule) next(slot string, now time.Time) (t *record.Trial, why string, err error) {
	baseline := &record.Trial{Phase: record.Baseline, Config: s.Baseline.Config, Point: s.Campaign.Space.Locate(s.Baseline)}
	suspect := s.record.Baseline(slot) != nil && s.suspect(slot)
	switch limit := s.record.Budget.Trials; {
	case limit > 0 && s.committed() >= limit && !suspect: // a check is free, and settles what a resume will believe
		return nil, fmt.Sprintf("its budget of %d trials is spent", limit), nil
	case !s.deadline.IsZero() && now.Add(s.typicalTrial()).After(s.deadline):
		return nil, "its time allows no further trial", nil
	case s.record.Baseline(slot) == nil:
		return baseline, "", nil
	case suspect:
		baseline.Check = true
		return baseline, "", nil
	}

	c, err := s.candidate()
	if errors.Is(err, search.ErrExhausted) {
		return nil, err.Error(), nil
	} else if err != nil {
		return nil, "", err
	}
	return &record.Trial{Phase: record.Search, Point: c.Point, Config: c.Config, Cautions: s.judge.Cautions(c)}, "", nil
}

// committed counts the trials that have used up budget or may yet.
func (s schedule) committed() int {
	n, aside := 0, map[string]bool{}
	for _, t := range s.record.Trials {
		if t.Settled() || t.State == record.Running && !t.Check {
			n++
		} else if s.setAside(t) {
			aside[s.key(t.Config)] = true // or such faults could use up launches without end
		}
	}
	return n + len(aside)
}

func (s schedule) typicalTrial() time.Duration {
	var durations []time.Duration
	for _, t := range s.record.Trials {
		if t.State == record.OK {
			durations = append(durations, t.Ended.Sub(t.Started))
		}
	}
	if len(durations) == 0 {
		return 0
	}
	slices.Sort(durations)
	return durations[len(durations)/2]
}

func (s schedule) key(c space.Config) string { return s.Campaign.Space.Key(c) }

// candidate repeats what was cut short, and otherwise asks the sampler.
func (s schedule) candidate() (*space.Candidate, error) {
	taken := map[string]bool{s.key(s.Baseline.Config): true}
	var seen []search.Observation
	var pending []space.Point
	for _, t := range s.record.Trials {
		switch {
		case t.State == record.Running:
			pending = append(pending, t.Point)
		case t.Settled():
			seen = append(seen, s.observe(t))
		case !s.setAside(t):
			continue
		}
		taken[s.key(t.Config)] = true
	}
	allowed := func(p space.Point) bool {
		c := s.judge.Allow(p)
		return c != nil && !taken[s.key(c.Config)]
	}

	for _, t := range s.record.Trials {
		if t.Phase == record.Search && !taken[s.key(t.Config)] {
			if point, ok := s.complete(t.Point); ok && allowed(point) && s.key(s.judge.Allow(point).Config) == s.key(t.Config) {
				return s.judge.Allow(point), nil
			}
		}
	}
	// Counting only what was learnt makes a resumed run propose what an unbroken one would have.
	rng := rand.New(rand.NewPCG(s.Campaign.Seed, uint64(len(seen)+len(pending))))
	point, err := search.Samplers[s.Campaign.Sampler].Next(search.Problem{Space: s.Campaign.Space, Allowed: allowed}, seen, pending, rng)
	if err != nil {
		return nil, err
	}
	return s.judge.Allow(point), nil
}

// complete gives a recorded point's inactive parameters a value. It fails if the space has lost one of the others.
func (s schedule) complete(recorded space.Point) (space.Point, bool) {
	point := space.Point{}
	for _, p := range s.Campaign.Space.Params {
		v, active := recorded[p.Name]
		if !active {
			v = p.At(0)
		} else if _, offered := p.Position(v); !offered {
			return nil, false
		}
		point[p.Name] = v
	}
	return point, true
}

func (s schedule) observe(t record.Trial) search.Observation {
	switch {
	case t.State != record.OK:
		return search.Observation{Point: t.Point, Status: search.Crashed}
	case t.Objective == nil:
		return search.Observation{Point: t.Point, Status: search.MissedLimit}
	case s.record.Goal.Minimize:
		return search.Observation{Point: t.Point, Value: -*t.Objective}
	}
	return search.Observation{Point: t.Point, Value: *t.Objective}
}

// attempt counts the launches of a trial's configuration that told us nothing, and the one to come.
func (s schedule) attempt(next *record.Trial) int {
	n, key := 1, s.key(next.Config)
	for _, t := range s.record.Trials {
		if !t.Settled() && !t.Check && !next.Check && t.State != record.Running && s.key(t.Config) == key {
			n++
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
