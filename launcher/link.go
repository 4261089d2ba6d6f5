package launcher

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ringtune/ringtune/internal/host"
	"github.com/ringtune/ringtune/internal/wire"
)

// link is a connection to one agent.
type link struct {
	name      string
	transport *transport
	conn      *wire.Conn
	silent    atomic.Bool
	lost      chan struct{}
	err       error // why, once lost is closed

	mu      sync.Mutex
	lastID  int
	pending map[int]chan wire.Message
	log     io.Writer
	pulse   func(wire.PulseBody) // may be nil
}

// logins holds a place for each in progress. By default an sshd drops those beyond ten, and all may pass one jump host.
var logins = make(chan struct{}, 8)

// loginTurn bounds how long a host that does not answer holds up the others.
const loginTurn = 10 * time.Second

// Connect logs in to the slot's nodes now, which its other methods would do when they need to.
// Only a first login can ask the user for anything.
func (s *Slot) Connect(ctx context.Context) error { return s.connect(ctx) }

func dial(ctx context.Context, e host.Endpoint, options Options, attended bool) (*link, error) {
	if e.SSH != "" {
		select {
		case logins <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		leave := sync.OnceFunc(func() { <-logins })
		time.AfterFunc(loginTurn, leave)
		defer leave()
	}
	cmd, err := transportCommand(e, options, attended)
	if err != nil {
		return nil, err
	}
	t, err := startTransport(cmd)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", e.Machine(), err)
	}
	conn, err := t.handshake(ctx, e.SSH != "" || e.Via != nil)
	if err == nil {
		err = conn.Send(wire.Message{Op: wire.Hello}, options.Patience)
	}
	if err != nil {
		t.close()
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case e.SSH != "" && errors.Is(err, errHungUp):
			return nil, fmt.Errorf("%s: %w; check that this works in your shell: ssh %s true", e.SSH, t.explain(err), e.SSH)
		}
		return nil, fmt.Errorf("%s: %w", e.Machine(), t.explain(err))
	}
	l := &link{name: e.Machine(), transport: t, conn: conn, lost: make(chan struct{}), pending: map[int]chan wire.Message{}, log: io.Discard}
	go conn.Guard(options.Patience, l.lost, func() {
		l.silent.Store(true)
		t.kill()
	})
	go l.receive()
	return l, nil
}

func (l *link) receive() {
	for m, err := l.conn.Receive(); err == nil; m, err = l.conn.Receive() {
		l.deliver(m)
	}
	l.transport.close()
	l.err = fmt.Errorf("%s: %w", l.name, l.transport.explain(errHungUp))
	if l.silent.Load() {
		l.err = fmt.Errorf("%s: the connection went silent", l.name)
	}
	close(l.lost)
}

func (l *link) deliver(m wire.Message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch m.Op {
	case wire.Log:
		var printed []byte
		if json.Unmarshal(m.Body, &printed) == nil {
			_, _ = l.log.Write(printed) // the writer remembers its own errors
		}
	case wire.Pulse:
		var body wire.PulseBody
		if l.pulse != nil && json.Unmarshal(m.Body, &body) == nil {
			l.pulse(body)
		}
	case wire.Reply:
		if reply, ok := l.pending[m.ID]; ok {
			delete(l.pending, m.ID)
			reply <- m
		}
	}
}

// logTo sets where the server's output goes.
func (l *link) logTo(w io.Writer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.log = w
}

func (l *link) pulsesTo(f func(wire.PulseBody)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pulse = f
}

func (l *link) alive() bool {
	select {
	case <-l.lost:
		return false
	default:
		return true
	}
}

func (l *link) close() {
	l.transport.close()
	<-l.lost
}

// call makes a call and waits for its answer. When ctx ends it asks the agent
// to give up, and still waits, so that the next call finds the agent idle.
func call[Reply any](ctx context.Context, l *link, op wire.Op, request any) (reply Reply, err error) {
	answer := make(chan wire.Message, 1)
	l.mu.Lock()
	l.lastID++
	id := l.lastID
	l.pending[id] = answer
	l.mu.Unlock()

	if l.conn.Send(wire.Message{Op: op, ID: id}, request) != nil {
		l.close()
		return reply, l.err
	}
	defer context.AfterFunc(ctx, func() { _ = l.conn.Send(wire.Message{Op: wire.Cancel, ID: id}, nil) })()
	select {
	case <-l.lost:
		return reply, l.err
	case m := <-answer:
		switch {
		case m.Error != "" && ctx.Err() != nil:
			return reply, context.Cause(ctx)
		case m.Error != "":
			return reply, fmt.Errorf("%s: %s", l.name, m.Error)
		case m.Body != nil:
			err = json.Unmarshal(m.Body, &reply)
		}
		return reply, err
	}
}
