package reports

import (
	"testing"
	"time"

	"github.com/ringtune/ringtune/internal/record"
	"github.com/ringtune/ringtune/internal/testkit"
)

func TestStatusTellsOfEachHost(t *testing.T) {
	run := &record.Status{Record: *night(t), Live: true, Holder: record.Holder{Host: "login", PID: 7}}
	now := run.Started().Add(24 * time.Hour)
	run.Ending, run.Slots = "", append(run.Slots, record.Slot{Name: "busy"}, record.Slot{Name: "lost"}, record.Slot{Name: "new"})
	lost := &record.Failure{Class: "environment", Blame: record.BlameHost, Evidence: "gone\x1b[2J"}
	run.Trials = append(run.Trials,
		record.Trial{Number: 21, Slot: "busy", Phase: record.Search, Started: now.Add(-90 * time.Second), Outcome: record.Outcome{State: record.Running}},
		record.Trial{Number: 22, Slot: "lost", Phase: record.Search, Ended: now.Add(-time.Hour), Outcome: record.Outcome{State: record.Failed, Failure: lost}})
	testkit.Contains(t, NewStatus(run, now).String(), "is running, as process 7 on login", "time 24h0m0s", "Trial 3 is best",
		"busy: running trial 21 (search) for 1m30s", "lost: away for 1h0m0s, after trial 22: failed through its host (environment): gone [2J", "new: idle")
}
