package tuner

import (
	"time"

	"github.com/ringtune/ringtune/internal/record"
)

// update tells what every slot is doing.
func (r *run) update() {
	a := record.Activity{End: r.end, Fixed: !r.end.IsZero() && r.end.Equal(r.deadline)}
	for _, slot := range r.slots {
		name := slot.Name()
		doing := record.Doing{Slot: name, Stage: record.Idle}
		if f, busy := r.busy[name]; busy {
			doing = f.Doing
		} else if since, waiting := r.waiting[name]; waiting {
			doing.Stage, doing.Since = record.Away, since
		} else if r.left[name] != nil {
			doing.Stage = record.Left
		}
		a.Slots = append(a.Slots, doing)
	}
	r.observe(Event{Kind: Updated, Activity: a})
}

// progress runs beside the loop.
func (r *run) progress(f *flight, stage string) {
	r.inbox <- func() {
		f.Stage, f.Since, f.Gauges = stage, time.Now(), record.Gauges{}
		r.tell(Progressed, f.Trial, stage)
	}
}

// gauge runs beside the loop, and drops the figures if that is busy: the next come in a second.
func (r *run) gauge(f *flight, g record.Gauges) {
	select {
	case r.inbox <- func() { f.Gauges = g }:
	default:
	}
}
