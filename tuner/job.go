package tuner

import (
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/ringtune/ringtune/internal/measure"
	"github.com/ringtune/ringtune/internal/outputcheck"
	"github.com/ringtune/ringtune/internal/record"
	"github.com/ringtune/ringtune/internal/wire"
	"github.com/ringtune/ringtune/launcher"
	"github.com/ringtune/ringtune/loadgen"
)

// resumeSlackMiB allows for a desktop session or a monitor that has appeared on a GPU since the run last stopped.
const resumeSlackMiB = 2048

func (r *run) job(t record.Trial) launcher.Job {
	c := r.Campaign
	job := launcher.Job{
		Config: t.Config, ReadyPath: c.ReadyPath, StartupTimeout: c.StartupTimeout, StallTimeout: c.Measure.StallTimeout,
		MaxErrorRate: c.Measure.MaxErrorRate, Dir: filepath.Join(r.dir, t.Dir()),
	}
	job.Run, job.Title = identify(r.record.ID, c.Name, r.dir)
	if r.NCCLDebug {
		job.NCCLSubsystems = []string{"NET", "COLL", "GRAPH"}
	} else if t.Trace {
		job.NCCLSubsystems = []string{"COLL"}
	}
	if baseline := r.record.Baseline(t.Slot); baseline != nil {
		job.IdleMiB = maps.Clone(baseline.IdleMiB)
		for gpu := range job.IdleMiB {
			if baseline.Number <= r.earlier {
				job.IdleMiB[gpu] += resumeSlackMiB
			}
		}
	}
	for _, w := range c.Workloads {
		// The seed of the requests is not the search's, so every trial of every run gets the same ones.
		options := loadgen.Options{Warmup: c.Measure.Warmup, Window: c.Measure.Window, StallTimeout: c.Measure.StallTimeout}
		for _, ref := range c.Goal.Refs() {
			if ref.Workload == w.Name {
				options.Need = append(options.Need, ref.Metric)
			}
		}
		for _, level := range w.Levels {
			load := wire.LoadRequest{Workload: w.Workload, Level: level, Options: options}
			load.Probes, load.Reference = r.probes(t, len(job.Loads))
			job.Loads = append(job.Loads, load)
		}
	}
	return job
}

// probes returns what a trial is asked at its nth level, and the baseline's answers there.
func (r *run) probes(t record.Trial, n int) (probes []outputcheck.Probe, reference []outputcheck.Answer) {
	baseline := r.record.Baseline(t.Slot)
	if baseline == nil {
		return r.Campaign.Measure.Probes, nil
	}
	if n < len(baseline.Results) {
		reference = outputcheck.Reference(baseline.Results[n].Answers)
	}
	for _, a := range reference {
		probes = append(probes, a.Probe)
	}
	return probes, reference
}

// soak repeats the level that gave a finalist its objective, with other prompts, since the server has seen the first.
func (r *run) soak(t record.Trial, loads []wire.LoadRequest, length time.Duration) *wire.LoadRequest {
	finalist := r.record.Trials[t.Repeats-1]
	load := loads[slices.IndexFunc(loads, func(l wire.LoadRequest) bool { return r.record.Goal.Covers(measure.Subject(l)) })]
	for _, l := range loads {
		if measure.Name(l) == finalist.Level {
			load = l
		}
	}
	if load.Options.Warmup == loadgen.AutoWarmup {
		load.Options.Warmup = min(load.Options.Window, length) / 2 // the automatic one would grow with the window
	}
	load.Options.Window, load.Options.Need = length, nil
	load.Options.Seed++
	return &load
}
