package reports

import (
	"fmt"

	"github.com/ringtune/ringtune/internal/analysis"
	"github.com/ringtune/ringtune/internal/host"
	"github.com/ringtune/ringtune/internal/record"
)

// Script returns a shell script that starts a trial's server on the user's own address.
func Script(r *record.Record, best *record.Trial) []byte {
	comments := scriptHeading(r, best)
	var hostnames []string
	for _, slot := range r.Hosts() {
		if slot.Name == best.Slot {
			comments = append(comments, fmt.Sprintf("It was measured on %s, started in %s.", slot.Name, slot.Nodes[0].Dir))
			for _, node := range slot.Nodes {
				hostnames = append(hostnames, node.Hostname)
			}
		}
	}
	return host.GroupScript(exported(r, best), hostnames, comments...)
}

// exported returns a trial's commands, one for each node, on the user's own address.
func exported(r *record.Record, t *record.Trial) []host.Command {
	var commands []host.Command
	for _, c := range t.Commands {
		commands = append(commands, c.Meeting(host.ExportedHeadPort).At(r.Listen))
	}
	return commands
}

// scriptHeading says what a trial's script starts, so that no other passes for the best.
func scriptHeading(r *record.Record, t *record.Trial) []string {
	if best := analysis.Conclude(r).Best; best != nil && best.Number == t.Number {
		return []string{fmt.Sprintf("The best configuration that ringtune found for %s.", r.Name), Verdict(r)}
	}
	return []string{fmt.Sprintf("Trial %d of %s: %s", t.Number, r.Name, Outcome(r, *t)), Verdict(r)}
}
