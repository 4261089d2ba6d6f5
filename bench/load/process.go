package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// offline keeps the Python programs from reporting their use or asking a model hub.
var offline = []string{"HF_HUB_OFFLINE=1", "DO_NOT_TRACK=1", "VLLM_NO_USAGE_STATS=1", "VLLM_HOST_IP=127.0.0.1", "GLOO_SOCKET_IFNAME=lo"}

// A process is a child and its descendants. Its output may be read once it has ended.
type process struct {
	cmd            *exec.Cmd
	stdout, stderr bytes.Buffer
	ended          chan struct{}
	err            error
	interrupt      context.CancelFunc
}

func (r *rig) start(ctx context.Context, argv ...string) (*process, error) {
	ctx, cancel := context.WithCancel(ctx)
	p := &process{cmd: exec.CommandContext(ctx, argv[0], argv[1:]...), ended: make(chan struct{}), interrupt: cancel}
	p.cmd.Env = append(os.Environ(), offline...)
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p.cmd.Cancel = func() error { return syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) }
	p.cmd.WaitDelay = 10 * time.Second
	if err := p.cmd.Start(); err != nil {
		cancel()
		return nil, err
	}
	go func() {
		p.err = p.cmd.Wait()
		close(p.ended)
	}()
	return p, nil
}

func (p *process) wait() error {
	if <-p.ended; p.err == nil {
		return nil
	}
	output := p.stdout.String() + p.stderr.String()
	return fmt.Errorf("%s: %w\n%s", p.cmd.Path, p.err, output[max(0, len(output)-3000):])
}

func (p *process) stop() {
	p.interrupt()
	<-p.ended
}

// until asks done ten times a second, and gives up if the process ends first.
func (p *process) until(what string, done func() bool) error {
	for !done() {
		select {
		case <-p.ended:
			if err := p.wait(); err != nil {
				return err
			}
			return fmt.Errorf("%s ended before %s", p.cmd.Path, what)
		case <-time.After(100 * time.Millisecond):
		}
	}
	return nil
}

// peakMiB is the most memory that the ended process held.
func (p *process) peakMiB() float64 {
	return float64(p.cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
}
