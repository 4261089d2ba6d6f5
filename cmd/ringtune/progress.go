package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/ringtune/ringtune/internal/analysis"
	"github.com/ringtune/ringtune/internal/record"
	"github.com/ringtune/ringtune/launcher"
	"github.com/ringtune/ringtune/reports"
	"github.com/ringtune/ringtune/tuner"
)

// progress prints a line for each event of a run.
type progress struct {
	out    io.Writer
	record *record.Record
}

func (p *progress) printf(format string, args ...any) {
	fmt.Fprintln(p.out, time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}

func (p *progress) show(e tuner.Event) {
	t := e.Trial
	switch e.Kind {
	case tuner.Began:
		p.began()
	case tuner.Started:
		p.printf("trial %d on %s: %s", t.Number, t.Slot, p.purpose(t))
	case tuner.Progressed:
		switch e.Text {
		case launcher.StartUp:
		case record.Screening:
			p.printf("trial %d: probing its NCCL settings", t.Number)
		case launcher.Soak:
			p.printf("trial %d: soaking", t.Number)
		default:
			p.printf("trial %d: measuring %s", t.Number, e.Text)
		}
	case tuner.Finished:
		line := reports.Outcome(p.record, t)
		if p.record.Simulated && t.Measured() {
			line += ", simulated"
		}
		if best := p.record.Leader(); best != nil && best.Number == t.Number && t.Phase != record.Baseline {
			line += ", the best so far"
		}
		p.printf("trial %d: %s", t.Number, line)
		p.warnings(t)
	case tuner.Noted, tuner.Alarmed:
		p.printf("%s", e.Text)
	}
}

// warnings shows the baseline's in full, while someone may still be watching.
func (p *progress) warnings(t record.Trial) {
	for _, warning := range t.Warnings {
		p.printf("warning: %s", warning)
	}
	if t.Phase != record.Confirm {
		for _, warning := range reports.Surprises(p.record, t) {
			p.printf("warning: %s", warning)
		}
	}
	for _, result := range t.Results {
		for _, warning := range result.Warnings {
			if t.Phase == record.Baseline {
				p.printf("warning at %s: %s", result.Name(), warning)
			}
		}
	}
}

func (p *progress) began() {
	r := p.record
	for _, slot := range r.Slots {
		p.printf("%s", describeSlot(r.Engine, slot))
	}
	for _, entry := range r.Pruned {
		p.printf("pruned: %s (%s)", describePruned(entry), entry.Rule)
	}
	for _, warning := range r.Warnings {
		p.printf("warning: %s", warning)
	}
	if len(r.Trials) > 0 {
		p.printf("resuming after trial %d", len(r.Trials))
	}
}

func (p *progress) purpose(t record.Trial) string {
	switch {
	case t.Trace:
		return "the baseline again, to log its collectives"
	case t.Check:
		return "the baseline again, to test the host"
	case t.Phase == record.Baseline:
		return "the baseline"
	case analysis.IsBaseline(p.record, t):
		return "the baseline again, to confirm"
	}
	changes := strings.Join(reports.Changes(p.record, t), " ")
	switch {
	case t.Phase == record.Confirm:
		return fmt.Sprintf("trial %d again, to confirm", t.Repeats)
	case t.Phase == record.Simplify:
		return fmt.Sprintf("trial %d simplified to %s", t.Leader, changes)
	case t.Origin != "":
		return fmt.Sprintf("%s (from %s)", changes, t.Origin)
	}
	return changes
}

func slotNames(slots []tuner.Slot) string {
	var names []string
	for _, slot := range slots {
		names = append(names, slot.Name())
	}
	return strings.Join(names, ", ")
}

func describeSlot(engine string, slot record.Slot) string {
	head := slot.Nodes[0]
	line := slot.Name + ": " + head.Hardware()
	if head.EngineVersion != "" {
		line += ", " + engine + " " + head.EngineVersion
	}
	if head.NCCLVersion != "" {
		line += ", NCCL " + head.NCCLVersion
	}
	return line
}

func describePruned(entry record.Pruned) string {
	if entry.With != "" {
		return fmt.Sprintf("%s=%s with %s", entry.Setting, entry.Value, entry.With)
	}
	return entry.Setting + "=" + entry.Value
}
