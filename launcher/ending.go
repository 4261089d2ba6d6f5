package launcher

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ringtune/ringtune/internal/diagnose"
	"github.com/ringtune/ringtune/internal/record"
	"github.com/ringtune/ringtune/internal/wire"
)

// symptom is a way in which a server failed, as seen from outside. Its log may know better.
type symptom diagnose.Finding

func (s *symptom) Error() string { return s.Evidence }

var died = &symptom{Class: diagnose.Unknown, Evidence: "the server died", Advice: "read the end of its log"}

func notStarted(reason string) error {
	return &symptom{Class: diagnose.Environment, Evidence: reason, Advice: "correct server.command"}
}

func neverReady(timeout time.Duration, lastSeen string) error {
	return &symptom{
		Class: diagnose.Hang, Evidence: fmt.Sprintf("not serving after %v: %s", timeout, lastSeen),
		Advice: "if the log shows that it was still loading, raise server.startup_timeout; a custom server must listen on {port}",
	}
}

func refused(answer string) error {
	return &symptom{
		Class: diagnose.RequestErrors, Evidence: answer,
		Advice: "check server.ready_path, and give any key that the server wants as its api-key flag",
	}
}

func stalled(evidence string) error {
	return &symptom{Class: diagnose.Hang, Evidence: evidence, Advice: "if the server was merely slow, raise measure.stall_timeout"}
}

func requestsFailed(evidence string) error {
	return &symptom{Class: diagnose.RequestErrors, Evidence: evidence, Advice: "check that the workload suits the model's length and the server's limits"}
}

func wrongOutput(evidence string) error {
	return &symptom{Class: diagnose.WrongOutput, Evidence: evidence, Advice: "one of its settings corrupts the model's output; look first at the KV cache's type and the backends"}
}

// conclude names how a trial ended. What was measured in full counts, even if ctx ended during the stop.
func (t *trial) conclude(ctx context.Context, ending error, stops []wire.StopReply) (record.Outcome, error) {
	for _, stop := range stops {
		if stop.Orphaned && ending != nil {
			ending = errors.New(stop.Unclean)
		} else if stop.Unclean != "" {
			t.outcome.Warnings = append(t.outcome.Warnings, stop.Unclean)
		}
	}
	seen, ill := errors.AsType[*symptom](ending)
	switch {
	case ending == nil:
		t.outcome.State = record.OK
	case ill:
		cause := rootCause(seen, stops)
		t.outcome.State = record.Failed
		t.outcome.Failure = &record.Failure{
			Class: cause.Class, Blame: blame(cause.Class), Evidence: cause.Evidence, Line: cause.Line, Advice: cause.Advice, During: t.stage,
		}
	case ctx.Err() != nil:
		t.outcome.State = record.Interrupted
	default:
		return record.Outcome{}, ending
	}
	return t.outcome, nil
}

// rootCause prefers the log of a server that died. One that still lives may have printed
// harmless tracebacks, so then only a cause that could explain its state counts.
func rootCause(seen *symptom, stops []wire.StopReply) diagnose.Finding {
	cause := diagnose.Finding(*seen)
	for _, stop := range stops {
		dead := seen == died || stop.Exit != ""
		switch {
		case seen.Class == diagnose.WrongOutput:
		case stop.Cause != nil && stop.Cause.Class != diagnose.Unknown && (dead || stop.Cause.Class != diagnose.Environment):
			return *stop.Cause
		case stop.Cause != nil && dead:
			cause = *stop.Cause
		case stop.Exit != "" && cause.Line == 0:
			cause = diagnose.Finding(*died)
			cause.Evidence = "the server " + stop.Exit
			if stop.LastLine != "" {
				cause.Evidence += " after printing: " + stop.LastLine
			}
		}
	}
	return cause
}

func blame(class diagnose.Class) record.Blame {
	switch class {
	case diagnose.PortInUse, diagnose.GPUBusy, diagnose.Hardware:
		return record.BlameHost
	}
	return record.BlameConfig
}
