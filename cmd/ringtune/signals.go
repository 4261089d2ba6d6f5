package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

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
