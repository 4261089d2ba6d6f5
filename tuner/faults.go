package tuner

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/ringtune/ringtune/internal/record"
)

const (
	firstRetry = time.Second
	lastRetry  = time.Minute
	// awayLimit ends the wait for a host in a run that has no deadline.
	awayLimit = time.Hour
)

// assignBlame draws the conclusions from a finished baseline. A host's fault is retried once.
// If it comes again the baseline decides: where that passes, the configuration was at fault
// after all, and where it fails, the host leaves the run.
func (r *run) assignBlame(t record.Trial) error {
	switch {
	case t.Phase != record.Baseline || t.State == record.Interrupted:
	case t.State == record.OK && t.Check:
		faults := r.hostFaults(t.Slot, t.Number-1)
		if len(faults) >= 2 && faults[0].Config.Key() == faults[1].Config.Key() {
			r.observe(Event{Kind: Noted, Text: fmt.Sprintf("the baseline still works on %s, so the settings of trial %d are to blame", t.Slot, faults[0].Number)})
			return r.journal.Reblame(faults[0].Number)
		}
	case t.State == record.OK:
	case !t.HostFault() || len(r.hostFaults(t.Slot, t.Number)) >= 2:
		f := t.Failure
		reason := fmt.Sprintf("the baseline failed on %s (%s): %s", t.Slot, f.Class, f.Evidence)
		if f.Advice != "" {
			reason += "; " + f.Advice
		}
		if t.Port != "" {
			reason += fmt.Sprintf(" (log: %s)", filepath.Join(r.dir, t.Dir(), "server.log"))
		}
		r.leave(t.Slot, errors.New(reason))
	}
	return nil
}

func (r *run) leave(slot string, why error) {
	if r.left[slot] = why; len(r.left) < len(r.slots) {
		r.observe(Event{Kind: Noted, Text: fmt.Sprintf("%s leaves the run: %v", slot, why)})
	}
}

// checkMeasurable keeps a night from being spent on a goal that the baseline shows to be out of reach of measurement.
func (r *run) checkMeasurable(slot string) error {
	baseline := r.record.Baseline(slot)
	if baseline == nil {
		return nil
	}
	for _, ref := range r.record.Goal.Refs() {
		if !slices.ContainsFunc(baseline.Results, func(result record.Result) bool {
			_, measured := result.Metrics[ref.Metric]
			return measured && ref.Covers(result.Measurement)
		}) {
			return r.Campaign.Mistake("goal", fmt.Sprintf("the baseline gave no figure for %s on %s; choose another metric, or if no request finished, lengthen measure.window in a new run", ref, slot))
		}
	}
	return nil
}

// awaitHost keeps a slot busy until its host answers again, so that an outage uses up no trials. It runs beside the loop.
func (r *run) awaitHost(ctx context.Context, slot Slot) {
	_, err := slot.Facts(ctx, r.Baseline.Config)
	if err != nil && ctx.Err() == nil {
		text := fmt.Sprintf("waiting for %s to answer again: %v", slot.Name(), err)
		r.inbox <- func() { r.observe(Event{Kind: Noted, Text: text}) }
	}
	since := time.Now()
	for wait := firstRetry; err != nil && ctx.Err() == nil; wait = min(2*wait, lastRetry) {
		if r.deadline.IsZero() && time.Since(since) > awayLimit {
			break
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
			_, err = slot.Facts(ctx, r.Baseline.Config)
		}
	}
	r.inbox <- func() {
		if delete(r.busy, slot.Name()); err != nil && ctx.Err() == nil {
			r.leave(slot.Name(), fmt.Errorf("no answer for %v: %w", awayLimit, err))
		}
	}
}
