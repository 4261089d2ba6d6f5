//go:build !linux

package supervise

import (
	"os"
	"syscall"
)

// Without a subreaper only the process group can be followed, which is enough for the demo.

func self() (string, error) { return os.Executable() }

func becomeSubreaper() error { return nil }

func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func signalTree(main int, sig syscall.Signal) { _ = syscall.Kill(-main, sig) }
