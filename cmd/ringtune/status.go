package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ringtune/ringtune/internal/record"
	"github.com/ringtune/ringtune/reports"
)

func newStatusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "status [HOST:]DIR",
		Short:   "Show whether a run is live, what its hosts are doing, and the best so far",
		Example: "  ringtune status runs/night\n  ringtune status gpu-box:runs/night --json",
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return onRun(cmd, func(_ context.Context, dir string) error { return printStatus(dir, asJSON) })
}

func printStatus(dir string, asJSON bool) error {
	run, err := record.Inspect(dir)
	if err != nil {
		return err
	}
	status := reports.NewStatus(run, time.Now())
	if asJSON {
		return printJSON(status)
	}
	_, err = fmt.Println(status)
	return err
}
