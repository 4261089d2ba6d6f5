// Package wire is the protocol between the controller and an agent: JSON lines on the
// agent's stdin and stdout. Arguments and secrets travel here, never through a shell.
package wire

import (
	"bufio"
	"encoding/json"
	"io"
	"sync"
	"time"
)

// Version changes with any message. A Linux build beside the controller may be older than it.
const Version = 1

const (
	// PingPeriod is how often each side shows that it is alive.
	PingPeriod = 5 * time.Second
	// Patience is how long a silence lasts before each side gives the other up.
	Patience = 2 * time.Minute
)

// Op names a kind of message.
type Op string

// Calls, which the agent answers with a Reply of the same ID.
const (
	Facts Op = "facts" // FactsRequest → host.Facts
	Exec  Op = "exec"  // Process → ExecReply
	Start Op = "start" // StartRequest → StartReply
	Watch Op = "watch" // answered when the server exits or logs that it is dying
	Ready Op = "ready" // ReadyRequest → ReadyReply
	Load  Op = "load"  // LoadRequest → LoadReply
	Stop  Op = "stop"  // StopRequest → StopReply
)

// Messages that get no answer.
const (
	Hello  Op = "hello" // the agent's first message, with its Version
	Reply  Op = "reply"
	Cancel Op = "cancel" // ends the call of the same ID
	Log    Op = "log"    // bytes that the server printed
	Ping   Op = "ping"
)

// Message is one line.
type Message struct {
	Op    Op              `json:"op"`
	ID    int             `json:"id,omitempty"`
	Body  json.RawMessage `json:"body,omitempty"`
	Error string          `json:"error,omitempty"` // in a Reply: the agent could not do it
}

// Conn is one end of a connection. Any goroutine may send, and one may receive.
type Conn struct {
	in  *bufio.Reader
	mu  sync.Mutex
	out io.Writer
}

// NewConn returns a connection over a pair of streams.
func NewConn(in io.Reader, out io.Writer) *Conn {
	return &Conn{in: bufio.NewReader(in), out: out}
}

// Send writes a message with body as its JSON.
func (c *Conn) Send(m Message, body any) (err error) {
	if body != nil {
		if m.Body, err = json.Marshal(body); err != nil {
			return err
		}
	}
	line, err := json.Marshal(m)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// The first newline ends whatever a background job of the login shell has printed.
	_, err = c.out.Write(append(append([]byte{'\n'}, line...), '\n'))
	return err
}

// Receive returns the next message, passing over lines that are not ours.
func (c *Conn) Receive() (Message, error) {
	for {
		line, err := c.in.ReadBytes('\n')
		if err != nil {
			return Message{}, err
		}
		var m Message
		if json.Unmarshal(line, &m) == nil && m.Op != "" {
			return m, nil
		}
	}
}

// KeepAlive pings until done is closed or the connection fails.
func (c *Conn) KeepAlive(done <-chan struct{}) {
	ticker := time.NewTicker(PingPeriod)
	defer ticker.Stop()
	for {
		select {
		case <-done:
			return
		case <-ticker.C:
			if c.Send(Message{Op: Ping}, nil) != nil {
				return
			}
		}
	}
}
