package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ringtune/ringtune/internal/host"
	"github.com/ringtune/ringtune/internal/supervise"
	"github.com/ringtune/ringtune/internal/wire"
)

// checkTimeout is for a command that does nothing, on a cold file server or in an image's first container.
const checkTimeout = 5 * time.Minute

// examineSetup tries the directory and the setup of a bare command, and finds the model as they leave things.
func (a *agent) examineSetup(ctx context.Context, r wire.FactsRequest, facts *host.Facts) error {
	home, _ := os.UserHomeDir()
	spec := a.spec(r.Process)
	env, err := afterSetup(ctx, spec)
	if err != nil {
		return errors.New(newRedactor(r.Secrets).Replace(err.Error()))
	}
	if spec.Wrapper != nil {
		facts.Dir, _ = variable(env, "PWD")
	}
	path := host.AtHome(r.Model, home)
	if path != "" && !filepath.IsAbs(path) {
		path = filepath.Join(facts.Dir, path)
	}
	facts.Model = modelDigest(r.Model, path, hubCache(env))

	before, _ := variable(spec.Env, "CUDA_VISIBLE_DEVICES")
	if after, _ := variable(env, "CUDA_VISIBLE_DEVICES"); after != before {
		return fmt.Errorf("server.setup changes CUDA_VISIBLE_DEVICES to %q, so ringtune would watch other GPUs than the server uses; choose them in hosts or server.env", after)
	}
	return nil
}

// afterSetup returns the environment that a command's wrapper hands on.
func afterSetup(ctx context.Context, spec supervise.Spec) ([]string, error) {
	if spec.Wrapper == nil {
		return spec.Env, nil
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	const mark = "\x00ringtune\x00"
	spec.Owner, spec.Argv = "", []string{"/bin/sh", "-c", `printf '\0ringtune\0'; exec /usr/bin/env -0`}
	reply, err := run(ctx, spec)
	printed, env, reached := strings.Cut(reply.Output, mark)
	switch {
	case err != nil:
		return nil, fmt.Errorf("server.setup did not finish (%w); its lines run before every launch, so keep them short", err)
	case reached:
		return strings.Split(env, "\x00"), nil
	case reply.Code == 0:
		return nil, errors.New("server.setup ends its shell, so no server would start; remove its exit or exec")
	}
	return nil, fmt.Errorf("%s; correct server.setup or server.workdir, trying them in a non-interactive bash on the host", supervise.Gist(printed))
}
