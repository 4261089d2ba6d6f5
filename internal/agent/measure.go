package agent

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/ringtune/ringtune/internal/measure"
	"github.com/ringtune/ringtune/internal/wire"
	"github.com/ringtune/ringtune/loadgen"
)

const (
	readyPeriod     = 100 * time.Millisecond
	healthTimeout   = 30 * time.Second // SGLang's /health takes up to 20 s
	completeTimeout = 5 * time.Minute  // a first request may compile kernels
	refusalPatience = 15 * time.Second
)

// statusError is an HTTP answer other than 200, from the health check or from loadgen.
type statusError interface {
	error
	HTTPStatus() int
}

// ready waits until the server completes a request. It gives up early on a server that
// keeps calling our requests wrong, since no amount of waiting mends a path or a key.
func (s *server) ready(ctx context.Context, r wire.ReadyRequest) (wire.ReadyReply, error) {
	limited, cancel := context.WithTimeout(ctx, time.Duration(r.TimeoutS*float64(time.Second)))
	defer cancel()
	reply := wire.ReadyReply{LastSeen: "no answer"}
	for began, accepted := time.Now(), time.Now(); ; {
		err := s.probe(limited, r)
		if err == nil {
			s.log.serving()
			s.gpus.inUse(ctx)
			return wire.ReadyReply{}, nil
		}
		if limited.Err() == nil {
			reply.LastSeen = s.log.redact.Replace(err.Error())
		}
		if status, ok := errors.AsType[statusError](err); !ok || status.HTTPStatus()/100 != 4 {
			accepted = time.Now()
		}
		reply.Refused = time.Since(accepted) > refusalPatience
		// Slowing down keeps the probes from filling the log of a long start-up.
		if reply.Refused || pause(limited, min(readyPeriod+time.Since(began)/100, time.Second)) != nil {
			return reply, ctx.Err()
		}
	}
}

func (s *server) probe(ctx context.Context, r wire.ReadyRequest) (err error) {
	if err := measure.Get(ctx, s.target, r.Path, healthTimeout, func(io.Reader) error { return nil }); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, completeTimeout)
	defer cancel()
	if s.target.Model, err = loadgen.Model(ctx, s.target); err != nil {
		s.target.Model = r.Model
	}
	_, err = loadgen.Complete(ctx, s.target, "Hello", 2)
	return err
}

func (s *server) load(ctx context.Context, r wire.LoadRequest) (wire.LoadReply, error) {
	reply, err := measure.Level(ctx, s.target, r, s.gpus.measured(ctx))
	if err == nil && reply.Failure == "" && len(reply.Result.Errors) == 0 && s.tree.Exit() == nil {
		s.log.serving()
	}
	// All of these may quote the server.
	quotes := []*string{&reply.Failure, &reply.Result.FirstError}
	for i := range reply.Result.Warnings {
		quotes = append(quotes, &reply.Result.Warnings[i])
	}
	for i := range reply.Answers {
		quotes = append(quotes, &reply.Answers[i].Text)
	}
	for _, quote := range quotes {
		*quote = s.log.redact.Replace(*quote)
	}
	return reply, err
}
