package reports

import (
	"fmt"

	"github.com/ringtune/ringtune/internal/analysis"
	"github.com/ringtune/ringtune/internal/deploy"
	"github.com/ringtune/ringtune/internal/host"
	"github.com/ringtune/ringtune/internal/record"
)

// Script returns a shell script that starts a trial's server on the user's own address.
func Script(r *record.Record, t *record.Trial) []byte {
	return Export(r, t, deploy.Request{Format: deploy.Shell}).Text
}

// Export returns a file that starts a trial's server, under a heading that says how the trial fared.
func Export(r *record.Record, t *record.Trial, request deploy.Request) deploy.File {
	return deploy.Export(r, t, request, scriptHeading(r, t)...)
}

// exported returns a trial's commands, one for each node, on the user's own address.
func exported(r *record.Record, t *record.Trial) []host.Command { return deploy.Commands(r, t) }

// scriptHeading says what a trial's file starts, so that no other passes for the best.
func scriptHeading(r *record.Record, t *record.Trial) []string {
	if best := analysis.Conclude(r).Best; best != nil && best.Number == t.Number {
		return []string{fmt.Sprintf("The best configuration that ringtune found for %s.", r.Name), Verdict(r)}
	}
	return []string{fmt.Sprintf("Trial %d of %s: %s", t.Number, r.Name, Outcome(r, *t)), Verdict(r)}
}
