package reports

import (
	"fmt"

	"github.com/ringtune/ringtune/internal/analysis"
	"github.com/ringtune/ringtune/internal/record"
)

// scriptHeading says what a trial's script starts, so that no other passes for the best.
func scriptHeading(r *record.Record, t *record.Trial) []string {
	if best := analysis.Conclude(r).Best; best != nil && best.Number == t.Number {
		return []string{fmt.Sprintf("The best configuration that ringtune found for %s.", r.Name), Verdict(r)}
	}
	return []string{fmt.Sprintf("Trial %d of %s: %s", t.Number, r.Name, Outcome(r, *t)), Verdict(r)}
}
