package launcher

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/ringtune/ringtune/internal/host"
	"github.com/ringtune/ringtune/internal/wire"
)

const (
	loginTimeout  = 2 * time.Minute // time for a person to answer ssh's questions
	uploadTimeout = 15 * time.Minute
	closeTimeout  = 10 * time.Second
)

var errHungUp = errors.New("the connection closed")

// transport is the local process at whose far end an agent runs.
type transport struct {
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *os.File
	stderr lastLines
	exited chan struct{}

	wrapper bool // it leads a process group of its own
}

// transportCommand returns the process that gives a shell on the node, or on this machine the agent itself.
// Ctrl-C must not reach it, or the stop of the server could not be seen through.
func transportCommand(e host.Endpoint, options Options, attended bool) (*exec.Cmd, error) {
	var cmd *exec.Cmd
	switch {
	case e.SSH != "":
		return sshCommand(e.SSH, options, attended), nil
	case e.Via != nil:
		cmd = exec.Command(e.Via[0], slices.Concat(e.Via[1:], []string{"sh"})...)
	default:
		self, err := os.Executable()
		if err != nil {
			return nil, fmt.Errorf("find this program: %w", err)
		}
		cmd = exec.Command(self, "agent")
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd, nil
}

func sshCommand(destination string, options Options, attended bool, extra ...string) *exec.Cmd {
	args := []string{
		"-T", // a terminal would echo our input, secrets included
		"-o", "RemoteCommand=none", "-o", "ClearAllForwardings=yes",
		"-o", "ServerAliveInterval=15", "-o", fmt.Sprintf("ServerAliveCountMax=%.0f", 1+options.Patience.Seconds()/15),
	}
	if options.SSHConfig != "" {
		args = append(args, "-F", options.SSHConfig)
	}
	if !attended || !sshCanAsk() {
		args = append(args, "-o", "BatchMode=yes")
	}
	// Ignoring signals, unlike leaving the terminal's process group, lets ssh ask for a password.
	shield := []string{"-c", `trap '' INT TERM HUP; exec ssh "$@"`, "sh"}
	return exec.Command("/bin/sh", slices.Concat(shield, args, extra, []string{"--", destination, "sh"})...)
}

// sshCanAsk is false in a detached run, where ssh would try empty passwords until the host locks the account.
func sshCanAsk() bool {
	if os.Getenv("SSH_ASKPASS_REQUIRE") != "never" {
		return true
	}
	terminal, err := os.Open("/dev/tty")
	return err == nil && terminal.Close() == nil
}

func startTransport(cmd *exec.Cmd) (*transport, error) {
	t := &transport{cmd: cmd, exited: make(chan struct{}), wrapper: cmd.SysProcAttr != nil && cmd.SysProcAttr.Setpgid}
	// Wait would close a pipe of its own making before we had read the last of it.
	stdout, sink, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer sink.Close()
	t.stdout, cmd.Stdout, cmd.Stderr = stdout, sink, &t.stderr
	cmd.WaitDelay = 200 * time.Millisecond // a persistent ssh master keeps stderr open
	if t.stdin, err = cmd.StdinPipe(); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		_ = stdout.Close()
		return nil, err
	}
	go func() {
		defer close(t.exited)
		_ = cmd.Wait() // ssh's status does not tell a refused connection from a killed agent
		_ = stdout.SetReadDeadline(time.Now().Add(time.Second))
	}()
	return t, nil
}

// enter installs ringtune at the far end and starts it in a role, unless that is "". It returns what comes from there.
// Until settled is called, the end of ctx or a long silence kills the transport.
func (t *transport) enter(ctx context.Context, role string) (in *bufio.Reader, settled func(), err error) {
	spare := context.AfterFunc(ctx, t.kill)
	patience := time.AfterFunc(loginTimeout, func() {
		_, _ = io.WriteString(&t.stderr, "\nno answer in time\n")
		t.kill()
	})
	in, settled = bufio.NewReader(t.stdout), func() {
		spare()
		patience.Stop()
	}
	if role == "" {
		return in, settled, nil
	}
	b, goos, goarch, err := greet(in, t.stdin, role)
	if err == nil {
		patience.Reset(uploadTimeout)
		err = b.install(goos, goarch)
	}
	return in, settled, err
}

// handshake brings up the agent. It is installed first unless the transport is the agent.
func (t *transport) handshake(ctx context.Context, install bool) (*wire.Conn, error) {
	role := ""
	if install {
		role = "agent"
	}
	in, settled, err := t.enter(ctx, role)
	defer settled()
	if err != nil {
		return nil, err
	}
	conn := wire.NewConn(in, t.stdin)
	hello, err := conn.Receive()
	if err != nil {
		return nil, errHungUp
	}
	var version int
	if json.Unmarshal(hello.Body, &version) != nil || version != wire.Version {
		return nil, errors.New("the agent is from another release; rebuild the ringtune-linux-* file that lies beside this program")
	}
	return conn, nil
}

// close hangs up, which makes the agent stop its server and exit.
func (t *transport) close() {
	_ = t.stdin.Close()
	select {
	case <-t.exited:
	case <-time.After(closeTimeout):
		t.kill()
		<-t.exited
	}
	_ = t.stdout.Close()
}

// kill also ends what a via command has started. Its group is ours for as long as its leader has not been waited for.
func (t *transport) kill() {
	if t.wrapper && t.cmd.Process.Signal(syscall.Signal(0)) == nil {
		_ = syscall.Kill(-t.cmd.Process.Pid, syscall.SIGKILL)
	}
	_ = t.cmd.Process.Kill()
}

// explain adds what the closed transport last said to a hang-up.
func (t *transport) explain(err error) error {
	if said := t.stderr.String(); errors.Is(err, errHungUp) && said != "" {
		return fmt.Errorf("%w: %s", err, said)
	}
	return err
}

// lastLines keeps the end of a stream.
type lastLines struct {
	mu   sync.Mutex
	kept []byte
	rest io.Writer // takes the stream over, once set
}

func (l *lastLines) divert(w io.Writer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rest = w
}

func (l *lastLines) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.rest != nil {
		return l.rest.Write(p)
	}
	l.kept = append(l.kept, p...)
	l.kept = l.kept[max(0, len(l.kept)-4096):]
	return len(p), nil
}

func (l *lastLines) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	lines := strings.FieldsFunc(string(l.kept), func(r rune) bool { return r == '\n' || r == '\r' })
	return strings.Join(lines[max(0, len(lines)-2):], " ")
}
