package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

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

type healthError struct {
	path   string
	status int
}

func (e healthError) Error() string   { return fmt.Sprintf("GET %s gave status %d", e.path, e.status) }
func (e healthError) HTTPStatus() int { return e.status }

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
	if err := s.health(ctx, r.Path); err != nil {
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

func (s *server) health(ctx context.Context, path string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.target.URL+path, nil)
	if err != nil {
		return err
	}
	if s.target.APIKey != "" {
		request.Header.Set("Authorization", "Bearer "+s.target.APIKey)
	}
	client := http.Client{Timeout: healthTimeout, Transport: &http.Transport{DisableKeepAlives: true}} // no proxy
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return healthError{path, response.StatusCode}
	}
	return nil
}

// load runs the workload and reads the GPUs on one clock, so both describe the same window.
func (s *server) load(ctx context.Context, r wire.LoadRequest) (wire.LoadReply, error) {
	during := s.gpus.record(ctx)
	result, err := loadgen.Run(ctx, s.target, r.Workload, r.Level, r.Options)
	usage, samples := during(result.Start, result.End)
	switch {
	case ctx.Err() != nil:
		return wire.LoadReply{}, ctx.Err()
	case err != nil:
		return wire.LoadReply{Failure: s.log.redact.Replace(err.Error()), Stalled: errors.Is(err, loadgen.ErrStalled)}, nil
	}
	if len(result.Errors) == 0 && s.tree.Exit() == nil {
		s.log.serving()
	}
	result.FirstError = s.log.redact.Replace(result.FirstError)
	for i, warning := range result.Warnings {
		result.Warnings[i] = s.log.redact.Replace(warning)
	}
	return wire.LoadReply{Result: result, WindowS: result.End.Sub(result.Start).Seconds(), GPUs: usage, Samples: samples}, nil
}
