package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/ringtune/ringtune/configs"
	"github.com/ringtune/ringtune/internal/analysis"
	"github.com/ringtune/ringtune/internal/detach"
	"github.com/ringtune/ringtune/internal/durable"
	"github.com/ringtune/ringtune/internal/host"
	"github.com/ringtune/ringtune/internal/learned"
	"github.com/ringtune/ringtune/internal/record"
	"github.com/ringtune/ringtune/reports"
	"github.com/ringtune/ringtune/tuner"
)

const queuePatience = 15 * time.Second // of a detached run's starter, with hosts that have to be waited for

func newRunCommand() *cobra.Command {
	var o runOptions
	var detached bool
	cmd := &cobra.Command{
		Use:   "run FILE",
		Short: "Run a campaign, or resume it",
		Example: "  ringtune run campaign.yaml\n  ringtune run campaign.yaml --out runs/second-night --detach\n" +
			"  ringtune run campaign.yaml --on gpu-box",
		Args: oneArgument("the campaign file"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("on") && o.at.Host == "" {
				return usagef("--on is empty; name an ssh destination")
			}
			if detached || o.at.Host != "" {
				return runUnattended(cmd.Context(), args[0], o)
			}
			c, err := configs.Load(args[0], os.LookupEnv)
			if err != nil {
				return err
			}
			o.at.Dir = cmp.Or(o.at.Dir, defaultDir(c.Name))
			return runCampaign(cmd.Context(), c, o)
		},
	}
	cmd.Flags().StringVar(&o.at.Dir, "out", "", "the run's `DIR` (default runs/NAME)")
	cmd.Flags().BoolVar(&detached, "detach", false, "return once the run has begun, and let it outlive the terminal")
	cmd.Flags().StringVar(&o.at.Host, "on", "", "send the campaign to `HOST` over ssh and run it there, detached")
	cmd.Flags().BoolVar(&o.ncclDebug, "nccl-debug", false, "have NCCL log its NET, COLL and GRAPH subsystems too, which can cost throughput")
	addSSHConfigFlag(cmd, &o.sshConfig)
	return cmd
}

func defaultDir(name string) string { return filepath.Join("runs", name) }

type runOptions struct {
	at        place // on this machine, by whatever name the user knows it
	sshConfig string
	ncclDebug bool
	report    func(detach.Stage) // to the starter of a detached run; otherwise nil
}

// session is one start or resume of a run, from taking its directory to giving it back.
type session struct {
	runOptions
	campaign *configs.Campaign
	journal  *record.Journal
	display  *progress
	herald   herald
	live     *live
	began    bool
}

func runCampaign(ctx context.Context, c *configs.Campaign, options runOptions) error {
	if err := checkNothingIsLost(options.at.path(), c.Source); err != nil {
		return err
	}
	journal, err := record.Open(options.at.path())
	if err != nil {
		return err
	}
	defer journal.Close()
	if err := tuner.CheckResume(c, &journal.Record); err != nil {
		return err
	}

	board := newBoard(os.Stderr)
	defer board.Close()
	context.AfterFunc(ctx, board.Close) // a second signal exits at once, with no time to clear it
	s := &session{runOptions: options, campaign: c, journal: journal, display: &progress{out: board, routine: board.routine(), record: &journal.Record}}
	if s.report == nil {
		s.report = func(detach.Stage) {}
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s.live = newLive(board, c.Name, journal.Hold(ctx, func() {
		s.display.printf("stopping, as ringtune stop has asked")
		stop()
	}))
	s.herald = newHerald(c, s.at, s.display)

	err = s.run(ctx)
	board.Close()
	s.live.stop()
	if !s.began && ctx.Err() != nil {
		err = ctx.Err() // whatever the checks made of being cut off
	} else if !s.began {
		journal.GiveUp(err)
	}
	if s.herald.ended(&journal.Record, err); err != nil {
		return printable{err}
	}
	return nil
}

// printable is an error that may quote a log or a host.
type printable struct{ error }

func (e printable) Unwrap() error { return e.error }

func (e printable) Error() string { return plainLines(e.error.Error()) }

// plainLines keeps text from steering the terminal.
func plainLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = reports.Plain(line)
	}
	return strings.Join(lines, "\n")
}

func (s *session) run(ctx context.Context) error {
	// Hosts that are at hand are checked all the same, but a queue is not worth waiting in.
	if slices.ContainsFunc(slices.Concat(s.campaign.Hosts...), func(e host.Endpoint) bool { return e.Slurm != nil }) && tuner.Over(s.campaign, &s.journal.Record) {
		s.began = true
		printResult(s.display, s.at, nil)
		return nil
	}
	queued := time.AfterFunc(queuePatience, func() { s.report(detach.Waiting) })
	slots, closeSlots, err := newSlots(ctx, s.campaign, s.sshConfig, s.announce)
	if queued.Stop(); err != nil {
		return err
	}
	defer closeSlots()
	s.announce("checking %s", slotNames(slots))
	s.live.checking(slots)
	if err := logIn(ctx, slots); err != nil {
		return err
	}
	s.live.board.show()
	plan, err := tuner.NewPlan(ctx, s.campaign, slots, learned.Dir())
	if err != nil {
		return err
	}

	if plan.NCCLDebug = s.ncclDebug; s.ncclDebug {
		plan.Warnings = append(plan.Warnings, "with --nccl-debug NCCL logs every call, so throughput may read low; leave it off for figures that you will quote")
	}

	dir := s.at.path()
	err = tuner.Run(ctx, plan, s.journal, dir, s.observe)
	if s.live.board.Close(); !s.began {
		return err
	}
	if failed := reports.Write(dir, &s.journal.Record); failed != nil {
		return errors.Join(failed, err)
	}
	printResult(s.display, s.at, err)
	return err
}

// logIn gets ssh's questions over with, before the display takes the terminal.
func logIn(ctx context.Context, slots []tuner.Slot) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, slot := range slots {
		if remote, ok := slot.(interface{ Connect(context.Context) error }); ok {
			group.Go(func() error { return remote.Connect(ctx) })
		}
	}
	return group.Wait()
}

// announce prints news from before the run begins, which is not in the journal for status to find.
func (s *session) announce(format string, args ...any) {
	s.display.printf(format, args...)
	s.live.note(fmt.Sprintf(format, args...))
}

func (s *session) observe(e tuner.Event) {
	var err error
	dir := s.at.path()
	s.live.observe(&s.journal.Record, e)
	if e.Kind == tuner.Began {
		s.began, err = true, durable.WriteFile(filepath.Join(dir, "campaign.yaml"), s.campaign.Source, 0o644)
	}
	if e.Kind == tuner.Began || e.Kind == tuner.Finished {
		err = errors.Join(err, reports.Write(dir, &s.journal.Record))
	}
	if s.display.show(e); err != nil {
		s.display.printf("warning: %v", err)
	}
	switch e.Kind {
	case tuner.Started: // a run with nothing left to launch ends before its starter's eyes
		s.report(detach.UnderWay)
	case tuner.Alarmed:
		s.herald.alarm(e.Text)
	}
}

// checkNothingIsLost keeps a new run from overwriting files that no run wrote.
func checkNothingIsLost(dir string, source []byte, more ...string) error {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return usagef("%s is a file; give --out a directory", dir)
	}
	if record.Exists(dir) {
		return nil
	}
	for _, name := range append([]string{"campaign.yaml", "report.md", "charts", "best.sh", "trials"}, more...) {
		content, err := os.ReadFile(filepath.Join(dir, name))
		if !os.IsNotExist(err) && !bytes.Equal(content, source) {
			return usagef("%s holds no run, but has its own %s, which a run would overwrite; give --out another directory", dir, name)
		}
	}
	return nil
}

func printResult(display *progress, at place, err error) {
	r := display.record
	switch {
	case errors.Is(err, context.Canceled):
		display.printf("interrupted; the same command continues the run")
	case err == nil:
		display.printf("the run ended because %s", r.Ending)
	}
	fmt.Println(reports.Verdict(r))
	fmt.Println("Report:", at.join("report.md"))
	if analysis.Conclude(r).Best != nil {
		fmt.Println("Best command:", at.join("best.sh"))
	}
}
