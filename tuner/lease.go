package tuner

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ringtune/ringtune/internal/record"
	"github.com/ringtune/ringtune/launcher"
)

// leasePatience lets the agent of a run that was killed a moment ago stop its server.
const leasePatience = 7 * time.Second

// lease takes every slot's GPUs before the first launch. Any other obstacle is left for the trials to meet and wait out.
func (p *Plan) lease(ctx context.Context, setup record.Setup, dir string) error {
	job := launcher.Job{Config: p.Baseline.Config}
	job.Run, job.Title = identify(setup.ID, setup.Name, dir)
	var group errgroup.Group
	for _, slot := range p.slots {
		group.Go(func() error {
			for began := time.Now(); ; time.Sleep(leasePatience / 14) {
				if err := slot.Clear(ctx, job); !errors.Is(err, launcher.ErrLeased) {
					return ctx.Err()
				} else if time.Since(began) > leasePatience {
					return err
				}
			}
		})
	}
	return group.Wait()
}

// identify tells a run from a copy of its directory, which has the same ID.
func identify(id, name, dir string) (run, title string) {
	place, _ := filepath.Abs(dir)
	return id + place, "the run " + name + " in " + place
}
