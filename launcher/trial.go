package launcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/ringtune/ringtune/internal/diagnose"
	"github.com/ringtune/ringtune/internal/goal"
	"github.com/ringtune/ringtune/internal/measure"
	"github.com/ringtune/ringtune/internal/outputcheck"
	"github.com/ringtune/ringtune/internal/record"
	"github.com/ringtune/ringtune/internal/wire"
	"github.com/ringtune/ringtune/space"
)

// deathWait is how long a server that looks ill gets to finish its traceback and exit.
const deathWait = 700 * time.Millisecond

// StartUp is the stage of a trial until its server serves.
const StartUp = "start-up"

// Job is one launch and what to measure on it.
type Job struct {
	Run            string // names the run, so that a server which it lost touch with can be ended; may be empty
	Config         space.Config
	IdleMiB        map[int]float64 // what the first node's GPUs hold when they are free, if that is known
	ReadyPath      string
	StartupTimeout time.Duration
	StallTimeout   time.Duration // for a start-up that makes no progress
	Loads          []wire.LoadRequest
	MaxErrorRate   float64
	Dir            string // for the trial's files

	// Progress, if set, is told what the trial turns to: StartUp, then each workload@level.
	Progress func(stage string)
}

// trial is a Job in progress.
type trial struct {
	*Slot
	job     Job
	files   *trialFiles
	stage   string
	outcome record.Outcome
}

// Run launches a job, measures it and stops it. A crash is an Outcome, and so is the end
// of ctx. An error means that the harness or the host broke, which says nothing of the job.
func (s *Slot) Run(ctx context.Context, job Job) (record.Outcome, error) {
	t := &trial{Slot: s, job: job}
	err := s.connect(ctx)
	if err == nil {
		t.files, err = createTrialFiles(job.Dir, len(s.links))
	}
	if err != nil {
		return t.conclude(ctx, err, nil)
	}
	for i, l := range s.links {
		l.logTo(t.files.logs[i])
	}
	defer s.hurryWhenDone(ctx)()

	ending := t.drive(ctx)
	seen, ill := errors.AsType[*symptom](ending)
	stops, err := t.stop(context.WithoutCancel(ctx), wire.StopRequest{Failed: ill, Hung: ill && seen.Class == diagnose.Hang, Hurry: ctx.Err() != nil})
	t.outcome.IdleMiB = stops[0].Idle
	for node, stop := range stops {
		t.files.writeStacks(node, stop.Stacks)
	}
	for _, l := range s.links {
		l.logTo(io.Discard)
	}
	if err := t.files.close(); err != nil {
		t.outcome.Warnings = append(t.outcome.Warnings, "the trial's files are incomplete: "+err.Error())
	}
	switch {
	case err != nil && ending == nil:
		t.outcome.Warnings = append(t.outcome.Warnings, "the stop was not seen through: "+err.Error())
	case err != nil:
		ending = err
	}
	return t.conclude(ctx, ending, stops)
}

// drive takes the server as far as it goes, while a watch on every node stands ready to cut that short.
func (t *trial) drive(parent context.Context) error {
	t.enter(StartUp)
	launched, err := t.start(parent)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(parent)
	var watches sync.WaitGroup
	defer watches.Wait()
	defer cancel(nil)
	for _, l := range t.links {
		watches.Go(func() {
			if _, err := call[struct{}](ctx, l, wire.Watch, nil); err != nil {
				cancel(err)
			}
			cancel(died)
		})
	}

	err = t.awaitReady(ctx)
	if err == nil {
		t.outcome.StartupS = time.Since(launched).Seconds()
	}
	for i := 0; err == nil && i < len(t.job.Loads); i++ {
		err = t.measure(ctx, t.job.Loads[i])
	}
	if _, ill := errors.AsType[*symptom](err); ill {
		select {
		case <-parent.Done():
		case <-time.After(deathWait):
		}
	}
	if ctx.Err() != nil && (err != nil || errors.Is(context.Cause(ctx), died)) {
		return context.Cause(ctx)
	}
	return err
}

func (t *trial) enter(stage string) {
	t.stage = stage
	if t.job.Progress != nil {
		t.job.Progress(stage)
	}
}

func (t *trial) start(ctx context.Context) (launched time.Time, err error) {
	for i, request := range t.startRequests(t.job) {
		reply, err := call[wire.StartReply](ctx, t.links[i], wire.Start, request)
		t.outcome.Warnings = append(t.outcome.Warnings, reply.Notes...)
		switch {
		case err != nil:
			return launched, err
		case reply.Obstacle != wire.Obstacle{}:
			return launched, obstructed(reply.Obstacle)
		case i == 0:
			launched, t.outcome.Port = time.Now(), reply.Port
		}
		t.files.writeLaunch(i, request.Command, reply.Port)
		if reply.NotStarted != "" {
			return launched, notStarted(reply.NotStarted)
		}
	}
	return launched, nil
}

func (t *trial) awaitReady(ctx context.Context) error {
	job := t.job
	request := wire.ReadyRequest{Path: job.ReadyPath, Model: job.Config.Model, Timeout: job.StartupTimeout, StallTimeout: job.StallTimeout}
	reply, err := call[wire.ReadyReply](ctx, t.links[0], wire.Ready, request)
	switch reply.Unready {
	case wire.Refused:
		return refused(reply.LastSeen)
	case wire.Usurped:
		return usurped(t.outcome.Port)
	case wire.Idle:
		return stalled(fmt.Sprintf("the start-up made no progress for %v: %s", job.StallTimeout, reply.LastSeen))
	case wire.TimedOut:
		return neverReady(job.StartupTimeout, reply.LastSeen)
	}
	return err
}

func (t *trial) measure(ctx context.Context, load wire.LoadRequest) error {
	t.enter(measure.Name(load))
	reply, err := call[wire.LoadReply](ctx, t.links[0], wire.Load, load)
	switch {
	case err != nil:
		return err
	case reply.Usurped:
		return usurped(t.outcome.Port)
	case reply.Stalled:
		return stalled(reply.Failure)
	case reply.Failure != "":
		return requestsFailed(reply.Failure)
	}
	if len(t.links) > 1 {
		reply.GPUs = nil // one node's power is not the server's
	}
	t.files.writeSamples(t.stage, reply)
	t.outcome.Results = append(t.outcome.Results, measure.Result(load, reply))
	return t.judge(load, &t.outcome.Results[len(t.outcome.Results)-1])
}

// judge fails a measurement whose speed came from errors or from nonsense.
func (t *trial) judge(load wire.LoadRequest, r *record.Result) error {
	if rate := r.Metrics["error_rate"]; rate > t.job.MaxErrorRate {
		return requestsFailed(fmt.Sprintf("%s of requests failed, over the limit of %s: %s",
			goal.Format("error_rate", rate), goal.Format("error_rate", t.job.MaxErrorRate), r.FirstError))
	}
	if load.Reference == nil {
		r.Warnings = append(r.Warnings, outputcheck.BaselineWarnings(r.Answers)...)
		return nil
	}
	misses, fails := outputcheck.Compare(load.Reference, r.Answers)
	if len(misses) == 0 {
		return nil
	}
	evidence := fmt.Sprintf("it twice failed %d of %d probes that the baseline passed: %s", len(misses), len(r.Answers), misses[0])
	switch {
	case !fails:
		r.Warnings = append(r.Warnings, evidence+"; check its output before you rely on it")
		return nil
	case misses[0].Verdict == outputcheck.Unanswered:
		return requestsFailed(evidence)
	}
	return wrongOutput(evidence)
}

// stop ends the server on every node at once.
func (t *trial) stop(ctx context.Context, request wire.StopRequest) ([]wire.StopReply, error) {
	replies, errs := make([]wire.StopReply, len(t.links)), make([]error, len(t.links))
	var stops sync.WaitGroup
	for i, l := range t.links {
		stops.Go(func() {
			replies[i], errs[i] = call[wire.StopReply](ctx, l, wire.Stop, request)
		})
	}
	stops.Wait()
	return replies, errors.Join(errs...)
}
