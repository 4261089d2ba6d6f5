package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/ringtune/ringtune/internal/record"
	"github.com/ringtune/ringtune/reports"
)

func newReportCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:     "report DIR",
		Short:   "Print the report of a run, finished or not",
		Example: "  ringtune report runs/demo\n  ringtune report runs/demo --format json",
		Args:    oneArgument("the run's directory"),
		RunE: func(_ *cobra.Command, args []string) error {
			if format != "md" && format != "json" {
				return usagef("there is no format %q; use md or json", format)
			}
			r, err := record.Read(args[0])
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
		},
	}
	cmd.Flags().StringVar(&format, "format", "md", "md or json")
	return cmd
}
