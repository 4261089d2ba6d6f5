// Command ringtune finds the fastest way to serve a model on the hardware you have.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/ringtune/ringtune/configs"
	"github.com/ringtune/ringtune/internal/agent"
	"github.com/ringtune/ringtune/internal/sim"
)

const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

func main() {
	os.Exit(execute(os.Args[1:]))
}

func execute(args []string) int {
	// The program's hidden roles parse their own arguments and handle their own signals.
	if len(args) > 0 {
		switch args[0] {
		case "agent":
			return agent.Main(args[1:])
		case "sim":
			return sim.Main(args[1:])
		case remoteRole:
			return answer()
		case detachedRole:
			return carryOut()
		}
	}
	ctx, stop := interruptible(true)
	defer stop()
	return runCommandLine(ctx, args)
}

func runCommandLine(ctx context.Context, args []string) int {
	root, parsed := newRootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !*parsed {
		err = usageError{err}
	}
	return conclude(ctx, err, cmd.CommandPath())
}

// conclude prints a command's error, and returns its exit status.
func conclude(ctx context.Context, err error, command string) int {
	prefix := "ringtune:"
	if host := visitedAs(ctx); host != "" {
		prefix += " " + host + ":"
	}
	status, passedOn := errors.AsType[exitStatus](err)
	_, inCampaign := errors.AsType[configs.Errors](err)
	_, inUsage := errors.AsType[usageError](err)
	switch {
	case err == nil:
		return 0
	case passedOn:
		return int(status)
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	case ctx.Err() != nil:
		fmt.Fprintln(os.Stderr, prefix, err)
		return exitInterrupted
	case inCampaign:
		fmt.Fprintln(os.Stderr, err)
		return exitUsage
	case inUsage:
		fmt.Fprintf(os.Stderr, "%s %v\nSee '%s --help'.\n", prefix, err, command)
		return exitUsage
	}
	fmt.Fprintln(os.Stderr, prefix, err)
	return exitFailed
}

// exitStatus is that of another ringtune, which has already said why.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// usageError is a mistake on the command line that cobra does not catch.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// newRootCommand also returns whether the command line got past cobra, which tells bad usage from a failure.
func newRootCommand() (root *cobra.Command, parsed *bool) {
	parsed = new(bool)
	root = &cobra.Command{
		Use:              "ringtune",
		Short:            "Find the fastest way to serve a model on the hardware you have",
		Example:          "  ringtune demo\n  ringtune plan campaign.yaml\n  ringtune run campaign.yaml",
		Version:          version(),
		SilenceErrors:    true,
		SilenceUsage:     true,
		PersistentPreRun: func(*cobra.Command, []string) { *parsed = true },
	}
	root.AddCommand(newDemoCommand(), newInitCommand(), newPlanCommand(), newRunCommand(), newReportCommand(), newBenchCommand(), newDiagnoseCommand(), newRulesCommand())
	root.AddCommand(newStatusCommand(), newStopCommand(), newExportCommand(), newDoctorCommand(), newSchemaCommand())
	root.AddCommand(newVersionCommand(), newCompletionCommand())
	root.SetVersionTemplate("ringtune {{.Version}}\n")
	root.InitDefaultHelpCmd()
	addExamples(root)
	addCompletions(root)
	return root, parsed
}

func oneArgument(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("%s takes one argument, %s, and got %d", cmd.Name(), what, len(args))
		}
		return nil
	}
}

// interruptible returns a context that the first signal ends. A second one exits at once,
// which is safe: an agent stops its server when the controller is gone.
func interruptible(attended bool) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !attended {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP) // ignoring it would be passed on to the servers
	} else if !signal.Ignored(syscall.SIGHUP) { // under nohup, a closed terminal must not end the night
		signal.Notify(signals, syscall.SIGHUP)
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // nor must a closed pipe cost the report
	go func() {
		<-signals
		if cancel(); attended {
			fmt.Fprintln(os.Stderr, "Stopping. Interrupt again to leave at once.")
		}
		// Wrappers such as timeout send one signal both to the process and to its group.
		for first := time.Now(); time.Since(first) < 200*time.Millisecond; {
			<-signals
		}
		os.Exit(exitInterrupted)
	}()
	return ctx, cancel
}
