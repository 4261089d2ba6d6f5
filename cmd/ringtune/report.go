package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/ringtune/ringtune/internal/record"
	"github.com/ringtune/ringtune/reports"
)

func newReportCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:     "report [HOST:]DIR",
		Short:   "Print the report of a run, finished or not",
		Example: "  ringtune report runs/demo\n  ringtune report gpu-box:runs/night --format json",
	}
	cmd.Flags().StringVar(&format, "format", "md", "md or json")
	return onRun(cmd, func(_ context.Context, dir string) error {
		if format != "md" && format != "json" {
			return usagef("there is no format %q; use md or json", format)
		}
		r, err := record.Read(dir)
		if err != nil {
			return err
		}
		var report []byte
		if format == "md" {
			report = reports.Markdown(r)
		} else if report, err = reports.JSON(r); err != nil {
			return err
		}
		_, err = os.Stdout.Write(report)
		return err
	})
}
