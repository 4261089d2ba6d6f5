// Package reports presents a run's record. It reads nothing else,
// so a report is the same during the run, after it, and on another machine.
package reports

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ringtune/ringtune/internal/analysis"
	"github.com/ringtune/ringtune/internal/durable"
	"github.com/ringtune/ringtune/internal/host"
	"github.com/ringtune/ringtune/internal/record"
)

// Write replaces report.md and best.sh in dir. There is a best.sh only while some trial meets the goal's limits.
func Write(dir string, r *record.Record) error {
	err := durable.WriteFile(filepath.Join(dir, "report.md"), Markdown(r), 0o644)
	path := filepath.Join(dir, "best.sh")
	if best := analysis.Conclude(r).Best; best != nil {
		err = errors.Join(err, durable.WriteFile(path, Script(r, best), 0o755))
	} else if removal := os.Remove(path); !errors.Is(removal, fs.ErrNotExist) {
		err = errors.Join(err, removal)
	}
	if err != nil {
		return fmt.Errorf("write the report: %w", err)
	}
	return nil
}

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
