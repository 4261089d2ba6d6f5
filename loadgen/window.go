package loadgen

import (
	"context"
	"time"
)

const (
	tick = 10 * time.Millisecond

	warmupCap = 2 // windows
	windowCap = 5

	steadyWithin = 0.03
)

// await is the one loop that watches the load. It returns when done, or with the reason to give up.
func (r *run) await(ctx context.Context, done func() bool) error {
	for !done() {
		due := time.Now().Add(tick)
		if !sleep(ctx, tick) {
			return ctx.Err()
		}
		r.reading = r.meter.tick(time.Since(due), r.level.Rate > 0)
		if err := r.meter.check(r.options.StallTimeout); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) awaitTime(ctx context.Context, t time.Time) error {
	return r.await(ctx, func() bool { return !time.Now().Before(t) })
}

func (r *run) awaitEdge(ctx context.Context, next phase) error {
	r.meter.requestEdge()
	return r.await(ctx, func() bool { return r.reading.phase == next })
}

// warmUp returns with the window open.
func (r *run) warmUp(ctx context.Context) (err error) {
	r.reading = r.meter.tick(0, false)
	switch r.options.Warmup {
	case 0:
		return nil
	case AutoWarmup:
		err = r.awaitSteady(ctx)
	default:
		err = r.awaitTime(ctx, time.Now().Add(max(r.options.Warmup, r.source.startup())))
	}
	if err != nil {
		return err
	}
	return r.awaitEdge(ctx, measuring)
}

func (r *run) awaitSteady(ctx context.Context) error {
	limit := time.Now().Add(warmupCap * r.options.Window)
	var marks []progress
	for time.Now().Before(limit) {
		if err := r.awaitTime(ctx, time.Now().Add(r.options.Window/10)); err != nil {
			return err
		}
		marks = append(marks, r.reading.progress)
		// Twice running, since noise can hide a trend once.
		if random := r.level.Rate > 0; steady(marks, random) && steady(marks[:len(marks)-1], random) {
			return nil
		}
	}
	r.unsettled = true
	return nil
}

// steady compares the last two spans between marks with the two before. Random arrivals never hold
// still, so with them it is enough that the rate has stopped rising.
func steady(marks []progress, random bool) bool {
	if len(marks) < 5 {
		return false
	}
	marks = marks[len(marks)-5:]
	earlier, later := marks[2].rateSince(marks[0]), marks[4].rateSince(marks[2])
	return earlier > 0 && later <= earlier*(1+steadyWithin) && (random || later >= earlier*(1-steadyWithin))
}

// measure returns with the window closed.
func (r *run) measure(ctx context.Context) error {
	start, window, cpu := r.reading.start, r.options.Window, cpuTime()
	for half := range r.halves {
		before := r.reading.progress
		if err := r.awaitTime(ctx, start.Add(window*time.Duration(half+1)/2)); err != nil {
			return err
		}
		r.halves[half] = r.reading.progress.rateSince(before)
	}
	err := r.await(ctx, func() bool {
		return r.meter.hasEnough(r.options.Need) || time.Since(start) >= windowCap*window
	})
	if err == nil {
		err = r.awaitEdge(ctx, closed)
	}
	r.cpu = cpuTime() - cpu
	return err
}
