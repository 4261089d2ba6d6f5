// Package engine holds what we know of SGLang, vLLM and custom servers:
// how their flags are spelt and how a configuration becomes a command.
package engine

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ringtune/ringtune/internal/host"
	"github.com/ringtune/ringtune/space"
)

// Engine is one kind of server.
type Engine struct {
	Name      string
	Command   []string // what comes before the model and flags; none for a custom server
	ModelFlag string
	ReadyPath string
	Address   host.Address // where it listens when told nothing
	Dialect   space.Dialect

	world       []string // flags whose product is the number of ranks that talk to each other
	replicas    string   // the flag that multiplies those into independent copies
	unless      string   // the switch that keeps the copies inside one world
	versionArgs []string
}

var engines = []*Engine{sglang, vllm, custom}

// Names lists the engines.
func Names() []string {
	var names []string
	for _, e := range engines {
		names = append(names, e.Name)
	}
	return names
}

// Find returns the engine of that name, or nil.
func Find(name string) *Engine {
	if i := slices.Index(Names(), name); i >= 0 {
		return engines[i]
	}
	return nil
}

// IsCustom reports whether we know nothing of the engine's flags.
func (e *Engine) IsCustom() bool { return e == custom }

// FlagName returns the one name of a flag, however it is spelt. A custom server's flags
// keep their underscores, and a single dash in front, since only it knows what it accepts.
func (e *Engine) FlagName(written string) string {
	if e.IsCustom() {
		return strings.TrimPrefix(written, "--")
	}
	flag, path, dotted := strings.Cut(strings.TrimLeft(written, "-"), ".")
	flag = strings.ReplaceAll(flag, "_", "-")
	if name, ok := e.Dialect.Aliases[flag]; ok {
		flag = name
	}
	if dotted {
		return flag + "." + path
	}
	return flag
}

// SetsParallelism reports whether a flag changes the number of GPUs in use.
func (e *Engine) SetsParallelism(flag string) bool {
	return flag == e.replicas || slices.Contains(e.world, flag)
}

// product multiplies the given flags, and reports whether the configuration sets any of them.
func product(c space.Config, flags ...string) (n int, anySet bool) {
	n = 1
	for _, flag := range flags {
		if size, err := strconv.Atoi(c.Flags[flag].Text); err == nil && size > 0 {
			n, anySet = n*size, true
		}
	}
	return n, anySet
}
