package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/ringtune/ringtune/internal/record"
)

const stopPatience = 5 * time.Minute

func newStopCommand() *cobra.Command {
	return onRun(&cobra.Command{
		Use:     "stop [HOST:]DIR",
		Short:   "End a run cleanly, and wait for it; running it again resumes it",
		Example: "  ringtune stop runs/night\n  ringtune stop gpu-box:runs/night",
	}, stopRun)
}

func stopRun(ctx context.Context, dir string) error {
	run, err := record.Inspect(dir)
	if err != nil {
		return err
	}
	if run.Live {
		fmt.Fprintln(os.Stderr, "Waiting for the run to stop its servers and write its report.")
	}
	ctx, cancel := context.WithTimeout(ctx, stopPatience)
	defer cancel()
	if err := record.Stop(ctx, dir); errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the run in %s has not ended in %v; see whether process %d on %s is suspended, or kill it, which also stops its servers",
			dir, stopPatience, run.Holder.PID, run.Holder.Host)
	} else if err != nil {
		return err
	}
	return printStatus(dir, false)
}
