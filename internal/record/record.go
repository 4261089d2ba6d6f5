// Package record keeps the history of a run. The journal is the truth: a live run,
// a resumed run and a report all see the Record that its replay gives.
package record

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/ringtune/ringtune/internal/diagnose"
	"github.com/ringtune/ringtune/internal/goal"
	"github.com/ringtune/ringtune/internal/host"
	"github.com/ringtune/ringtune/space"
)

// Setup is what a run knew when it last started or resumed.
type Setup struct {
	ID        string            `json:"id,omitempty"` // the same for the whole run, and for no other
	Name      string            `json:"name"`
	Simulated bool              `json:"simulated,omitempty"`
	Source    string            `json:"source"`             // the campaign file
	Datasets  map[string]string `json:"datasets,omitempty"` // workload → SHA-256 of its prompts
	Engine    string            `json:"engine"`
	Listen    host.Address      `json:"listen"` // where exported commands listen
	Sampler   string            `json:"sampler"`
	Seed      uint64            `json:"seed"`
	Goal      goal.Goal         `json:"goal"`
	Budget    Budget            `json:"budget"`
	Confirm   Confirmation      `json:"confirm,omitzero"`
	Params    []space.Param     `json:"params,omitempty"`
	Origin    space.Point       `json:"origin,omitempty"` // where the baseline lies among them
	Slots     []Slot            `json:"slots"`
	Pruned    []Pruned          `json:"pruned"`
	Inert     []Pruned          `json:"inert,omitempty"` // values that make no difference, and so cost no launch
	Auto      *Auto             `json:"nccl_auto,omitempty"`
	Warnings  []string          `json:"warnings,omitempty"`
}

// Auto is what search.nccl: auto adds to a campaign. A resume takes it from here, whatever the hosts say by then.
type Auto struct {
	Suits string   `json:"suits"` // the hardware, in a few words
	Knobs []Knob   `json:"variables"`
	Bets  []Bet    `json:"first,omitempty"`
	Notes []string `json:"notes,omitempty"`
}

// Knob is a variable that is searched unasked.
type Knob struct {
	Name   string   `json:"name"`
	Values []string `json:"values"` // the baseline's first; "unset" leaves it out
	Why    string   `json:"why"`
}

// Bet is a likely winner, which is tried before the sampler's proposals.
type Bet struct {
	Name string            `json:"name"`
	Env  map[string]string `json:"env"`
}

// Budget holds the limits of a run. A zero limit does not apply.
type Budget struct {
	Trials    int       `json:"trials,omitempty"`
	TimeS     float64   `json:"time_s,omitempty"`
	Until     string    `json:"until,omitempty"` // as the campaign wrote it
	UntilDate time.Time `json:"until_date,omitzero"`
}

// Confirmation says how the best trials are launched again. The zero value is not at all.
type Confirmation struct {
	Top      int     `json:"top"`
	Launches int     `json:"launches"` // of each finalist, and of the baseline
	SoakS    float64 `json:"soak_s"`
}

// Lesson is a set of settings that explains some failures.
type Lesson struct {
	ID       string         `json:"id"`
	When     string         `json:"when"`
	Rule     bool           `json:"rule"` // it prunes; otherwise it is a suspicion, and only steers the search
	Class    diagnose.Class `json:"class"`
	Evidence string         `json:"evidence"`
	Trials   []int          `json:"trials,omitempty"`  // of this run
	Earlier  int            `json:"earlier,omitempty"` // crashes in other runs

	WithdrawnBy int `json:"withdrawn_by,omitempty"` // the trial that passed in spite of the rule
}

// Slot is a place where one trial runs at a time.
type Slot struct {
	Name  string       `json:"name"`
	Nodes []host.Facts `json:"nodes"`
}

// Pruned is a value that a rule keeps from being launched.
type Pruned struct {
	Setting string `json:"setting"`
	Value   string `json:"value"`
	With    string `json:"with,omitempty"` // set if the value is pruned only together with these
	Rule    string `json:"rule"`
	Reason  string `json:"reason"`
}

// Record is a run's history so far.
type Record struct {
	Setup
	Trials  []Trial // trial n is at n-1
	Lessons []Lesson
	Ending  string        // why the run last stopped; empty while it goes on
	Elapsed time.Duration // spent running, up to the last event

	first, last time.Time
	former      []Slot // those of earlier starts
}

// Started returns when the run first began, or the zero time.
func (r *Record) Started() time.Time { return r.first }

// Hosts returns the run's slots, then those that ran trials before a resume and are gone.
func (r *Record) Hosts() []Slot {
	hosts := slices.Clone(r.Slots)
	for _, slot := range r.former {
		if !slices.ContainsFunc(r.Slots, func(s Slot) bool { return s.Name == slot.Name }) && slices.ContainsFunc(r.Trials, func(t Trial) bool { return t.Slot == slot.Name }) {
			hosts = append(hosts, slot)
		}
	}
	return hosts
}

// Settled counts the trials that used up budget.
func (r *Record) Settled() int {
	n := 0
	for _, t := range r.Trials {
		if t.Settled() && t.Searching() {
			n++
		}
	}
	return n - r.FreeRejections()
}

// Leader returns the baseline or search trial with the best objective for its host, or nil. The earlier trial wins a tie.
func (r *Record) Leader() *Trial {
	var best *Trial
	for i, t := range r.Trials {
		if t.Searching() && t.Objective != nil && (best == nil || r.Goal.Better(*t.Objective/r.Edge(t.Slot), *best.Objective/r.Edge(best.Slot))) {
			best = &r.Trials[i]
		}
	}
	return best
}

// Baseline returns the baseline trial that was measured on a slot, or with "" the first on any, or nil.
func (r *Record) Baseline(slot string) *Trial {
	for i := range r.Trials {
		if t := &r.Trials[i]; t.Phase == Baseline && (t.Slot == slot || slot == "") && t.Settled() {
			return t
		}
	}
	return nil
}

// Edge is the factor by which the baseline's figure for the goal's metric is higher on a slot than on the first.
// A trial's figure divided by it compares with those of other hosts.
func (r *Record) Edge(slot string) float64 {
	first, own := r.Baseline(""), r.Baseline(slot)
	if own == nil || own == first {
		return 1
	}
	// Level by level, since a limit may let a different one give each host's objective.
	sum, levels := 0.0, 0.0
	for i, result := range own.Results[:min(len(own.Results), len(first.Results))] {
		if x, y := result.Metrics[r.Goal.Metric], first.Results[i].Metrics[r.Goal.Metric]; x > 0 && y > 0 && r.Goal.Covers(result.Measurement) {
			sum, levels = sum+math.Log(x/y), levels+1
		}
	}
	return math.Exp(sum / max(1, levels))
}

// event is one line of the journal. Besides the time, it holds one thing.
type event struct {
	Version int       `json:"version,omitempty"` // with each Begin, for the lines from there on
	Time    time.Time `json:"time"`
	Begin   *Setup    `json:"begin,omitempty"`
	Start   *Trial    `json:"start,omitempty"`
	Finish  *finish   `json:"finish,omitempty"`
	Reblame *reblame  `json:"reblame,omitempty"`
	Lessons *[]Lesson `json:"lessons,omitempty"` // all that stand now
	Rejudge *rejudge  `json:"rejudge,omitempty"`
	End     string    `json:"end,omitempty"`
}

type rejudge struct {
	Pruned []Pruned `json:"pruned"`
	Inert  []Pruned `json:"inert,omitempty"`
}

// Rejudge replaces what the run holds to be pruned and inert, once a trial has corrected the facts.
func (j *Journal) Rejudge(pruned, inert []Pruned) error {
	return j.append(event{Rejudge: &rejudge{pruned, inert}})
}

type reblame struct {
	Number int   `json:"number"`
	Blame  Blame `json:"blame"`
}

type finish struct {
	Number int `json:"number"`
	Outcome
}

func (r *Record) apply(e event) error {
	if err := r.check(e); err != nil {
		return err
	}
	switch {
	case e.Begin != nil:
		r.abandon()
		r.former = r.Hosts()
		r.Setup, r.Ending, r.last = *e.Begin, "", e.Time
		if r.first.IsZero() {
			r.first = e.Time
		}
		for i := range r.Trials {
			r.Trials[i].score(r.Goal)
		}
	case e.Start != nil:
		t := *e.Start
		t.Started, t.Outcome, t.ranUnder = e.Time, Outcome{State: Running}, r.Goal
		r.Trials = append(r.Trials, t)
	case e.Finish != nil:
		t := &r.Trials[e.Finish.Number-1]
		t.Ended, t.Outcome, t.endedAs = e.Time, e.Finish.Outcome, e.Finish.State
		t.score(r.Goal)
	case e.Reblame != nil:
		r.Trials[e.Reblame.Number-1].Failure.Blame = e.Reblame.Blame
	case e.Lessons != nil:
		r.Lessons = *e.Lessons
	case e.Rejudge != nil:
		r.Pruned, r.Inert = e.Rejudge.Pruned, e.Rejudge.Inert
	default:
		r.Ending = e.End
	}
	r.Elapsed += max(0, e.Time.Sub(r.last))
	r.last = e.Time
	return nil
}

func (r *Record) check(e event) error {
	switch {
	case e.Begin != nil:
		return nil
	case r.first.IsZero():
		return errors.New("it does not begin a run")
	case e.Start != nil && (e.Start.Number != len(r.Trials)+1 || len(e.Start.Commands) == 0):
		return fmt.Errorf("it is not the start of trial %d", len(r.Trials)+1)
	case e.Start != nil && (min(e.Start.Leader, e.Start.Repeats) < 0 || max(e.Start.Leader, e.Start.Repeats) > len(r.Trials) || e.Start.Phase == Confirm && e.Start.Repeats == 0):
		return errors.New("it refers to no earlier trial")
	case e.Finish != nil:
		n := e.Finish.Number
		if n < 1 || n > len(r.Trials) || r.Trials[n-1].State != Running {
			return fmt.Errorf("trial %d is not running", n)
		}
		if (e.Finish.State == Failed) != (e.Finish.Failure != nil) {
			return fmt.Errorf("the state of trial %d contradicts its failure", n)
		}
	case e.Reblame != nil:
		if n := e.Reblame.Number; n < 1 || n > len(r.Trials) || r.Trials[n-1].Failure == nil {
			return fmt.Errorf("trial %d has not failed", n)
		}
	case e.Start == nil && e.Lessons == nil && e.Rejudge == nil && e.End == "":
		return errors.New("it holds no event")
	}
	return nil
}

// abandon marks the trials that a killed run left unfinished.
func (r *Record) abandon() {
	for i := range r.Trials {
		if t := &r.Trials[i]; t.State == Running {
			t.State, t.Ended = Interrupted, r.last
		}
	}
}
