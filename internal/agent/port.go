package agent

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"runtime"
	"strconv"
	"syscall"

	"github.com/ringtune/ringtune/internal/host"
)

// freePort avoids the ephemeral range, from which the engine's own connections could take the
// port during the minutes before it listens. No other agent chooses it until release is called.
func freePort(ctx context.Context) (port string, release func(), err error) {
	for range 100 {
		port = strconv.Itoa(20000 + rand.IntN(9000))
		if release, err = reservePort(ctx, port); err == nil {
			return port, release, nil
		}
	}
	return "", nil, fmt.Errorf("find a free port: %w", err)
}

// reservePort holds a name in the abstract namespace, which has the same reach as the
// port, is shared by all users, and is freed by the kernel if the agent is killed.
func reservePort(ctx context.Context, port string) (release func(), err error) {
	// With no reuse options, a server that holds the port with them, as vLLM does, is noticed.
	plain := net.ListenConfig{Control: func(_, _ string, c syscall.RawConn) error {
		return c.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 0) })
	}}
	release = func() {}
	if runtime.GOOS == "linux" {
		name, err := plain.ListenPacket(ctx, "unixgram", "@ringtune-port-"+port)
		if errors.Is(err, syscall.EADDRINUSE) {
			return nil, err
		} else if err == nil { // a sandbox may forbid such sockets
			release = func() { _ = name.Close() }
		}
	}
	l, err := plain.Listen(ctx, "tcp", net.JoinHostPort(host.Loopback, port))
	if err == nil {
		err = l.Close()
	}
	if err != nil {
		release()
	}
	return release, err
}
