package agent

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"syscall"

	"github.com/ringtune/ringtune/internal/host"
	"github.com/ringtune/ringtune/internal/supervise"
	"github.com/ringtune/ringtune/internal/wire"
	"github.com/ringtune/ringtune/loadgen"
)

// server is the engine of the trial in progress.
type server struct {
	tree   *supervise.Tree
	log    *serverLog
	gpus   *claim
	target loadgen.Target // complete once the server is ready
}

func (a *agent) current() (*server, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.server == nil {
		return nil, errors.New("no server is running")
	}
	return a.server, nil
}

func (a *agent) setCurrent(s *server) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.server = s
}

func (a *agent) start(ctx context.Context, r wire.StartRequest) (wire.StartReply, error) {
	if _, err := a.current(); err == nil {
		return wire.StartReply{}, errors.New("the last server has not been stopped")
	}
	if err := a.gpus.awaitRelease(ctx); err != nil {
		return wire.StartReply{}, err
	}
	port, err := freePort(ctx)
	if err != nil {
		return wire.StartReply{}, err
	}
	r.Command = r.Command.At(host.Address{Host: host.Loopback, Port: port})
	launch := spec(r.Process)
	s := &server{
		log:    newServerLog(r.Secrets, func(p []byte) { _ = a.conn.Send(wire.Message{Op: wire.Log}, p) }),
		gpus:   a.gpus.claim(ctx, launch.Env, r.GPUs),
		target: loadgen.Target{URL: "http://" + net.JoinHostPort(host.Loopback, port), APIKey: r.APIKey},
	}
	if s.tree, err = supervise.Start(launch, s.log); err != nil {
		s.log.close()
		if _, ok := errors.AsType[*supervise.NotStartedError](err); ok {
			return wire.StartReply{Port: port, NotStarted: s.log.redact.Replace(err.Error())}, nil
		}
		return wire.StartReply{}, err
	}
	a.setCurrent(s)
	return wire.StartReply{Port: port}, nil
}

// freePort avoids the ephemeral range, from which the engine's own connections could take the
// port during the minutes before it listens. It binds with no reuse options, so that a server
// that holds the port with them, as vLLM does, is noticed.
func freePort(ctx context.Context) (port string, err error) {
	plain := net.ListenConfig{Control: func(_, _ string, c syscall.RawConn) error {
		return c.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 0) })
	}}
	for range 100 {
		port = strconv.Itoa(20000 + rand.IntN(9000))
		var l net.Listener
		if l, err = plain.Listen(ctx, "tcp", net.JoinHostPort(host.Loopback, port)); err == nil {
			return port, l.Close()
		}
	}
	return "", fmt.Errorf("find a free port: %w", err)
}

// watch returns when the server has exited, or has logged that it is dying.
func (s *server) watch(ctx context.Context) error {
	select {
	case <-s.tree.Exited():
	case <-s.log.fatal:
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

func (s *server) end(ctx context.Context, crashed bool) error {
	ctx, cancel := context.WithTimeout(ctx, stopGrace+killTimeout)
	defer cancel()
	return s.tree.Stop(ctx, crashed)
}

func (a *agent) stop(ctx context.Context, r wire.StopRequest) (wire.StopReply, error) {
	s, err := a.current()
	if err != nil {
		return wire.StopReply{}, nil //nolint:nilerr // it never started
	}
	// What a live server prints once we signal it is no evidence, so read its log first.
	var reply wire.StopReply
	exit := s.tree.Exit()
	reply.Cause, reply.LastLine = s.log.verdict()
	s.gpus.hold(ctx)

	err = s.end(ctx, r.Crashed)
	s.log.close()
	if exit != nil {
		reply.Exit = exit.String()
		reply.Cause, reply.LastLine = s.log.verdict()
	}
	if err != nil {
		reply.Unclean, reply.Orphaned = err.Error(), errors.Is(err, supervise.ErrOrphaned)
	}
	if err == nil || reply.Orphaned {
		a.setCurrent(nil) // otherwise it stays, and no other server starts beside it
	}
	return reply, nil
}
