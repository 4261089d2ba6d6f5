package agent

import (
	"bytes"
	"context"
	"errors"
	"os"
	"runtime"
	"time"

	"github.com/ringtune/ringtune/internal/host"
	"github.com/ringtune/ringtune/internal/supervise"
	"github.com/ringtune/ringtune/internal/wire"
)

const (
	stopGrace   = 5 * time.Second // vLLM ends in about 3 s, and SGLang looks for SIGTERM every 5 s
	killTimeout = time.Minute     // freeing pinned memory can take a killed process many seconds
	execLimit   = 1 << 20         // bytes of a short command's output
)

func (a *agent) facts(_ context.Context, p wire.FactsRequest) (host.Facts, error) {
	facts := host.Facts{Platform: runtime.GOOS + "/" + runtime.GOARCH, CPUs: runtime.NumCPU(), OpenFiles: supervise.OpenFileLimit()}
	facts.Hostname, _ = os.Hostname()
	facts.Dir, _ = os.Getwd()
	source, err := a.gpus.open()
	if err != nil {
		facts.GPUError = err.Error()
		return facts, nil //nolint:nilerr // a campaign runs without GPUs
	}
	facts.GPUs, facts.GPUSource, facts.Driver = a.gpus.visible(spec(p).Env), source.Name(), source.Driver()
	return facts, nil
}

// execute runs a short command to its end.
func execute(ctx context.Context, p wire.Process) (wire.ExecReply, error) {
	var output cappedBuffer
	tree, err := supervise.Start(spec(p), &output)
	if _, ok := errors.AsType[*supervise.NotStartedError](err); ok {
		return wire.ExecReply{Code: 127, Output: err.Error()}, nil
	} else if err != nil {
		return wire.ExecReply{}, err
	}
	select {
	case <-tree.Exited():
	case <-ctx.Done():
	}
	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), killTimeout)
	defer cancel()
	if err := errors.Join(tree.Stop(stopping, true), ctx.Err()); err != nil {
		return wire.ExecReply{}, err
	}
	return wire.ExecReply{Code: tree.Exit().Code, Output: newRedactor(p.Secrets).Replace(output.kept.String())}, nil
}

func spec(p wire.Process) supervise.Spec {
	home, _ := os.UserHomeDir()
	argv, env := p.Command.Resolve(os.Environ(), home, p.Secrets)
	return supervise.Spec{Argv: argv, Env: env, Grace: stopGrace, Timeout: wire.Patience}
}

type cappedBuffer struct{ kept bytes.Buffer }

func (b *cappedBuffer) Write(p []byte) (int, error) {
	b.kept.Write(p[:min(len(p), execLimit-b.kept.Len())])
	return len(p), nil
}
