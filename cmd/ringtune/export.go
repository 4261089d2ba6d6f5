package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/ringtune/ringtune/internal/analysis"
	"github.com/ringtune/ringtune/internal/record"
	"github.com/ringtune/ringtune/reports"
)

func newExportCommand() *cobra.Command {
	var format string
	var number int
	cmd := &cobra.Command{
		Use:     "export [HOST:]DIR",
		Short:   "Print a script that starts the recommended configuration, or any trial's",
		Example: "  ringtune export runs/night > serve.sh\n  ringtune export gpu-box:runs/night --trial 7",
	}
	cmd.Flags().StringVar(&format, "format", "sh", "sh is the only one")
	cmd.Flags().IntVar(&number, "trial", 0, "export trial `N` (default the recommended one)")
	return onRun(cmd, func(_ context.Context, dir string) error {
		if format != "sh" {
			return usagef("there is no format %q; use sh", format)
		}
		r, err := record.Read(dir)
		if err != nil {
			return err
		}
		t := analysis.Conclude(r).Best
		switch {
		case !cmd.Flags().Changed("trial") && t == nil:
			return fmt.Errorf("%s has nothing to recommend, since no trial has met the goal's limits; choose one with --trial", dir)
		case !cmd.Flags().Changed("trial"):
		case number < 1 || number > len(r.Trials):
			return usagef("%s has no trial %d; it has %d, which ringtune report lists", dir, number, len(r.Trials))
		default:
			if t = &r.Trials[number-1]; t.Objective == nil {
				fmt.Fprintf(os.Stderr, "warning: trial %d has not met the goal: %s\n", number, reports.Outcome(r, *t))
			}
		}
		_, err = os.Stdout.Write(reports.Script(r, t))
		return err
	})
}
