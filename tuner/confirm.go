package tuner

import (
	"slices"
	"time"

	"github.com/ringtune/ringtune/internal/analysis"
	"github.com/ringtune/ringtune/internal/record"
)

const (
	maxFallen     = 5  // finalists; then the baseline stands
	maxConsidered = 20 // leaders, of which many may simplify to one finalist
)

// conclude simplifies the search's leaders, then launches them and the baseline in turn, all on one slot.
func (s schedule) conclude(slot string, now time.Time) step {
	if s.Campaign.Confirm.Top == 0 {
		return step{done: true}
	}
	finals := analysis.Finals(s.record)
	sound, doubtful := analysis.Contenders(s.record, finals)
	leaders := slices.Concat(sound, doubtful)
	switch {
	case slices.ContainsFunc(s.record.Trials, func(t record.Trial) bool { return t.State == record.Running }):
		return step{}
	case len(leaders) == 0:
		return step{done: true}
	}
	venue := s.venue(leaders[0], slot, now)
	next := s.nextFinal(venue, finals, leaders, now)
	if next.trial != nil && venue != slot {
		return step{}
	}
	return next
}

// venue keeps to the slot where confirmation began, unless waiting for it has cost more than starting again would.
func (s schedule) venue(leader record.Trial, asking string, now time.Time) string {
	venue, invested := leader.Slot, time.Duration(0)
	for _, t := range s.record.Trials[leader.Number:] {
		if t.Searching() {
			continue
		}
		if t.Slot != venue {
			venue, invested = t.Slot, 0
		}
		if t.Phase == record.Confirm && t.State == record.OK {
			invested += t.Ended.Sub(t.Started)
		}
	}
	if s.away(venue, now) > invested {
		return asking
	}
	return venue
}

func (s schedule) nextFinal(slot string, finals []analysis.Final, leaders []record.Trial, now time.Time) step {
	plan := s.finale(now)
	var active []analysis.Final
	excluded, fallen := map[string]bool{}, 0
	for _, f := range finals {
		if f.Fell != nil {
			if excluded[s.key(f.Finalist.Config)] = true; f.Began > s.lastSearch() {
				fallen++
			}
		}
	}
	for _, leader := range leaders[:min(len(leaders), maxConsidered)] {
		if len(active) == plan.finalists || fallen >= maxFallen {
			break
		}
		f, begun := s.standingFinal(finals, leader, slot)
		if !begun {
			finalist, t := leader, (*record.Trial)(nil)
			if !slices.ContainsFunc(finals, func(f analysis.Final) bool { return f.Leader == leader.Number }) { // else its plainer form has fallen
				finalist, t = s.simplify(leader, excluded)
			}
			plan.simplify, plan.rounds = 1, max(plan.rounds, min(analysis.MinPairs, s.Campaign.Confirm.Launches))
			if t != nil && s.fits(now, plan.length()) {
				return step{trial: t, by: s.lastCall(now)}
			}
			f = analysis.Final{Finalist: finalist, Leader: leader.Number, Slot: slot}
			if i := slices.IndexFunc(finals, func(old analysis.Final) bool { return old.Finalist.Number == finalist.Number && old.Slot == slot }); i >= 0 {
				f = finals[i]
			}
		}
		if key := s.key(f.Finalist.Config); !excluded[key] && !s.givenUp(record.Confirm, f.Finalist.Config) {
			active, excluded[key] = append(active, f), true
		}
	}
	return s.relaunch(slot, active, plan.soak, now)
}

func (s schedule) lastSearch() int {
	for _, t := range slices.Backward(s.record.Trials) {
		if t.Phase == record.Search {
			return t.Number
		}
	}
	return 0
}

// standingFinal returns a leader's confirmation on a slot. One that is unfinished on another is started afresh, with the same finalist.
func (s schedule) standingFinal(finals []analysis.Final, leader record.Trial, slot string) (final analysis.Final, begun bool) {
	for _, f := range finals {
		switch {
		case f.Leader != leader.Number || f.Fell != nil:
		case f.Slot == slot, f.Pairs() >= s.Campaign.Confirm.Launches:
			return f, true
		default:
			final, begun = analysis.Final{Finalist: f.Finalist, Leader: f.Leader, Slot: slot}, true
		}
	}
	return final, begun
}

// relaunch gives each finalist a launch, then the baseline one, for as many rounds as are wanted and fit.
func (s schedule) relaunch(slot string, active []analysis.Final, soak time.Duration, now time.Time) step {
	baseline := s.record.Baseline(slot)
	if baseline == nil {
		baseline = &record.Trial{}
	}
	if s.baselineUnusable(slot) {
		return step{done: true}
	}
	for _, f := range active {
		if len(f.Launches) > f.Pairs() || f.Pairs() >= s.Campaign.Confirm.Launches {
			continue
		}
		next := step{trial: s.repeat(f.Finalist)}
		if next.trial.Leader = f.Leader; f.Soak() == nil {
			next.soak = soak
		}
		pair := s.relaunchTime(f.Finalist) + s.relaunchTime(*baseline)
		if !s.fits(now, next.soak+pair*analysis.MinPairs) {
			next.soak = min(next.soak, pair/8)
		}
		if s.fits(now, next.soak+pair) {
			return next
		}
	}
	if slices.ContainsFunc(active, func(f analysis.Final) bool { return len(f.Launches) > f.Pairs() }) && s.fits(now, s.relaunchTime(*baseline)) {
		return step{trial: s.repeat(*baseline)}
	}
	return step{done: true}
}

// repeat leaves out what a finalist sets to the engine's default.
func (s schedule) repeat(of record.Trial) *record.Trial {
	t := &record.Trial{Phase: record.Confirm, Repeats: of.Number, Point: of.Point, Config: of.Config, Cautions: of.Cautions}
	if _, c := s.essentials(of); c != nil && of.Phase != record.Baseline {
		t.Config = c.Config
	}
	return t
}

// baselineUnusable keeps a baseline that has begun to fail from being launched without end.
func (s schedule) baselineUnusable(slot string) bool {
	failures := 0
	for _, t := range s.record.Trials[s.earlier:] {
		if t.Phase == record.Confirm && t.Slot == slot && t.Failure != nil && analysis.IsBaseline(s.record, t) {
			failures++
		}
	}
	return failures >= max(maxAttempts, s.Campaign.Confirm.Launches)
}
