package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/ringtune/ringtune/internal/record"
	"github.com/ringtune/ringtune/reports"
)

var reportFormats = map[string]func(*record.Record) ([]byte, error){
	"md":   func(r *record.Record) ([]byte, error) { return reports.Markdown(r), nil },
	"json": reports.JSON,
	"csv":  reports.CSV,
	"html": reports.HTML,
}

func newReportCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:   "report [HOST:]DIR",
		Short: "Print the report of a run, finished or not",
		Example: "  ringtune report runs/demo\n" +
			"  ringtune report runs/demo --format html > report.html\n" +
			"  ringtune report gpu-box:runs/night --format csv > trials.csv",
	}
	cmd.Flags().StringVar(&format, "format", "md", "md, json, csv (a row for each trial and level) or html (one file, with its charts)")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions([]string{"md", "json", "csv", "html"}, cobra.ShellCompDirectiveNoFileComp))
	return onRun(cmd, func(_ context.Context, dir string) error {
		render, known := reportFormats[format]
		if !known {
			return usagef("there is no format %q; use md, json, csv or html", format)
		}
		r, err := record.Read(dir)
		if err != nil {
			return err
		}
		report, err := render(r)
		if err != nil {
			return err
		}
		_, err = os.Stdout.Write(report)
		return err
	})
}
