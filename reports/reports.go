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
