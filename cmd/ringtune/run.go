package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/ringtune/ringtune/configs"
	"github.com/ringtune/ringtune/internal/analysis"
	"github.com/ringtune/ringtune/internal/durable"
	"github.com/ringtune/ringtune/internal/learned"
	"github.com/ringtune/ringtune/internal/record"
	"github.com/ringtune/ringtune/reports"
	"github.com/ringtune/ringtune/tuner"
)

func newRunCommand() *cobra.Command {
	var out, sshConfig string
	cmd := &cobra.Command{
		Use:     "run FILE",
		Short:   "Run a campaign, or resume it",
		Example: "  ringtune run campaign.yaml\n  ringtune run campaign.yaml --out runs/second-night",
		Args:    oneArgument("the campaign file"),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := configs.Load(args[0], os.LookupEnv)
			if err != nil {
				return err
			}
			return runCampaign(cmd.Context(), c, cmp.Or(out, filepath.Join("runs", c.Name)), sshConfig)
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "the run's `DIR` (default runs/NAME)")
	addSSHConfigFlag(cmd, &sshConfig)
	return cmd
}

func runCampaign(ctx context.Context, c *configs.Campaign, dir, sshConfig string) error {
	if err := checkNothingIsLost(dir, c.Source); err != nil {
		return err
	}
	journal, err := record.Open(dir)
	if err != nil {
		return err
	}
	defer journal.Close()
	if err := tuner.CheckResume(c, &journal.Record); err != nil {
		return err
	}

	display := &progress{out: os.Stderr, record: &journal.Record}
	slots, closeSlots, err := newSlots(ctx, c, sshConfig, display.printf)
	if err != nil {
		return err
	}
	defer closeSlots()
	display.printf("checking %s", slotNames(slots))
	plan, err := tuner.NewPlan(ctx, c, slots, learned.Dir())
	if err != nil {
		return err
	}

	began := false
	err = tuner.Run(ctx, plan, journal, dir, func(e tuner.Event) {
		var err error
		if e.Kind == tuner.Began {
			began, err = true, durable.WriteFile(filepath.Join(dir, "campaign.yaml"), c.Source, 0o644)
		}
		if e.Kind == tuner.Began || e.Kind == tuner.Finished {
			err = errors.Join(err, reports.Write(dir, &journal.Record))
		}
		if display.show(e); err != nil {
			display.printf("warning: %v", err)
		}
	})
	if !began {
		return err
	}
	if failed := reports.Write(dir, &journal.Record); failed != nil {
		return errors.Join(failed, err)
	}
	printResult(display, dir, err)
	return err
}

// checkNothingIsLost keeps a new run from overwriting files that no run wrote.
func checkNothingIsLost(dir string, source []byte) error {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return usagef("%s is a file; give --out a directory", dir)
	}
	if record.Exists(dir) {
		return nil
	}
	for _, name := range []string{"campaign.yaml", "report.md", "best.sh", "trials"} {
		content, err := os.ReadFile(filepath.Join(dir, name))
		if !os.IsNotExist(err) && !bytes.Equal(content, source) {
			return usagef("%s holds no run, but has its own %s, which a run would overwrite; give --out another directory", dir, name)
		}
	}
	return nil
}

func printResult(display *progress, dir string, err error) {
	r := display.record
	switch {
	case errors.Is(err, context.Canceled):
		display.printf("interrupted; the same command continues the run")
	case err == nil:
		display.printf("the run ended because %s", r.Ending)
	}
	fmt.Println(reports.Verdict(r))
	fmt.Println("Report:", filepath.Join(dir, "report.md"))
	if analysis.Conclude(r).Best != nil {
		fmt.Println("Best command:", filepath.Join(dir, "best.sh"))
	}
}
