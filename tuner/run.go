package tuner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ringtune/ringtune/internal/diagnose"
	"github.com/ringtune/ringtune/internal/record"
	"github.com/ringtune/ringtune/launcher"
)

// EventKind says what has happened.
type EventKind int

// The kinds of event. The journal holds a trial's start and finish before they are told.
const (
	Began      EventKind = iota // the run has started or resumed
	Started                     // Trial is being launched
	Progressed                  // Trial has turned to the stage in Text
	Finished                    // Trial has ended
	Noted                       // Text is news of a host
)

// Event is a step of a run.
type Event struct {
	Kind  EventKind
	Trial record.Trial
	Text  string
}

var (
	errOutOfTime = errors.New("its time is up")
	errDone      = errors.New("there is nothing left to try") // ends the wait for hosts that are away
)

// run is one start or resume. Only the loop's goroutine touches it; workers hand it functions to call.
type run struct {
	schedule
	journal *record.Journal
	dir     string
	observe func(Event)

	inbox   chan func()
	busy    map[string]bool  // slots that run a trial
	waiting map[string]bool  // slots whose host is away
	left    map[string]error // why a slot has left the run
	ending  string           // why a slot last got no trial
	abort   context.CancelCauseFunc
}

// Run carries out a plan until its budget or its space is used up, adding to the journal of
// the run in dir. It calls observe from its own goroutine, so observe may read the journal.
// When ctx ends it stops the servers, and returns the context's error.
func Run(ctx context.Context, p *Plan, journal *record.Journal, dir string, observe func(Event)) error {
	if len(p.slots) == 0 {
		return errors.New("an offline plan cannot run")
	}
	if err := cmp.Or(p.Err, CheckResume(p.Campaign, &journal.Record), p.checkSameHosts(&journal.Record)); err != nil {
		return err
	}
	if err := journal.Begin(p.setup(&journal.Record)); err != nil {
		return err
	}
	r := &run{
		schedule: schedule{p, &journal.Record, len(journal.Trials), deadline(&journal.Record, time.Now())},
		journal:  journal, dir: dir, observe: observe,
		inbox: make(chan func()), busy: map[string]bool{}, waiting: map[string]bool{}, left: map[string]error{},
	}
	observe(Event{Kind: Began})

	err := r.loop(ctx)
	ending := r.ending
	switch {
	case ctx.Err() != nil:
		ending, err = "it was interrupted", ctx.Err()
	case errors.Is(err, errOutOfTime):
		ending, err = err.Error(), nil
	case err != nil:
		ending = err.Error()
	}
	if err == nil && journal.Settled() == 0 {
		err = fmt.Errorf("the run ended before the baseline was measured, because %s; give it a larger budget", ending)
	}
	return cmp.Or(journal.End(ending), err)
}

func (r *run) loop(ctx context.Context) error {
	ctx, r.abort = context.WithCancelCause(ctx)
	defer r.abort(nil)
	// A timer would stand still while a laptop sleeps, so compare wall clocks.
	clock := time.NewTicker(250 * time.Millisecond)
	defer clock.Stop()

	for r.fill(ctx); len(r.busy)+len(r.waiting) > 0; {
		select {
		case now := <-clock.C:
			if !r.deadline.IsZero() && now.Round(0).After(r.deadline) {
				r.abort(errOutOfTime)
			}
		case f := <-r.inbox:
			before := [2]int{len(r.busy), len(r.waiting)}
			if f(); before != [2]int{len(r.busy), len(r.waiting)} {
				r.fill(ctx)
			}
		}
	}
	if len(r.left) == len(r.slots) && ctx.Err() == nil {
		return r.left[r.slots[0].Name()]
	}
	if errors.Is(context.Cause(ctx), errDone) {
		return nil
	}
	return context.Cause(ctx)
}

// check ends the run after an error that it cannot go on from, such as a journal that cannot be written.
func (r *run) check(err error) bool {
	if err != nil {
		r.abort(err)
	}
	return err == nil
}

// fill gives every idle slot a trial.
func (r *run) fill(ctx context.Context) {
	finished := false
	for _, slot := range r.slots {
		name := slot.Name()
		if ctx.Err() != nil || r.busy[name] || r.left[name] != nil || !r.check(r.checkMeasurable(name)) {
			continue
		}
		t, why, err := r.next(name, time.Now())
		r.ending, finished = cmp.Or(why, r.ending), finished || why != ""
		if !r.check(err) || t == nil || r.waiting[name] {
			continue
		}
		t.Number, t.Slot, t.Attempt, t.Commands = len(r.record.Trials)+1, name, r.attempt(t), slot.Commands(t.Config)
		if r.check(r.journal.Start(*t)) {
			r.tell(Started, t.Number, "")
			r.busy[name] = true
			go r.launch(ctx, slot, *t, r.job(*t))
		}
	}
	if finished && len(r.busy) == 0 {
		r.abort(errDone)
	}
}

func (r *run) tell(kind EventKind, number int, text string) {
	r.observe(Event{Kind: kind, Trial: r.record.Trials[number-1], Text: text})
}

// launch runs beside the loop.
func (r *run) launch(ctx context.Context, slot Slot, t record.Trial, job launcher.Job) {
	job.Progress = func(stage string) { r.inbox <- func() { r.tell(Progressed, t.Number, stage) } }
	outcome, err := slot.Run(ctx, job)
	if errors.Is(err, launcher.ErrFiles) {
		outcome.State = record.Interrupted
		r.abort(err)
	} else if err != nil {
		lost := record.Failure{Class: diagnose.Environment, Blame: record.BlameHost, External: true, Evidence: err.Error()}
		outcome = record.Outcome{State: record.Failed, Failure: &lost}
	}
	r.inbox <- func() {
		hostFault := outcome.HostFault()
		if r.check(r.journal.Finish(t.Number, outcome)) {
			r.check(r.assignBlame(r.record.Trials[t.Number-1]))
			r.tell(Finished, t.Number, "")
		}
		if delete(r.busy, t.Slot); hostFault && r.left[t.Slot] == nil {
			r.waiting[t.Slot] = true
			go r.awaitHost(ctx, slot, job, r.rest(t.Slot))
		}
	}
}
