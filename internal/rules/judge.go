package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ringtune/ringtune/internal/engine"
	"github.com/ringtune/ringtune/internal/expression"
	"github.com/ringtune/ringtune/internal/nccl"
	"github.com/ringtune/ringtune/space"
)

// Judge holds the rules of a campaign and the facts of the place where it runs.
type Judge struct {
	Space  *space.Space
	Server engine.Server
	Rules  []Rule
	Facts  map[string]any
}

// Allow merges a point, and returns nil if that fails or a rule prunes it.
// Whoever calls it often should call Narrow first.
func (j Judge) Allow(p space.Point) *space.Candidate {
	c, err := j.Space.Merge(p, j.Facts)
	if err != nil || len(j.Broken(c)) > 0 {
		return nil
	}
	return c
}

// Broken returns the rules that prune a candidate.
func (j Judge) Broken(c *space.Candidate) []Rule { return j.holding(c, Prune) }

// holding returns the rules with one action that hold for a candidate. A user's rule
// that cannot be evaluated is among them, since nothing then shows that all is well.
func (j Judge) holding(c *space.Candidate, action Action) []Rule {
	var held []Rule
	lookup := j.Lookup(c)
	for _, r := range j.Rules {
		if j.action(r, c) != action {
			continue
		}
		if holds, err := r.holds(c, lookup); err != nil {
			r.Reason = fmt.Sprintf("%s cannot be evaluated: %v", r.When, err)
			held = append(held, r)
		} else if holds {
			held = append(held, r)
		}
	}
	return held
}

// holds applies one rule. What depends on an unknown fact does not hold.
func (r Rule) holds(c *space.Candidate, lookup expression.Lookup) (bool, error) {
	if r.required && slices.ContainsFunc(r.settings(), c.Inactive) {
		return false, nil
	}
	if r.builtin {
		return r.memo.recall(lookup, func() bool {
			holds, _ := expression.Holds(r.When, lookup, false) // the engine may well read a value that we cannot, such as 8k
			return holds
		}), nil
	}
	holds, err := expression.Holds(r.When, lookup, r.required)
	return holds != r.required, err
}

// Lookup adds what follows from a whole configuration to its settings and the facts.
func (j Judge) Lookup(c *space.Candidate) expression.Lookup {
	return func(name string) any {
		collective, counted := strings.CutPrefix(name, "nccl.algorithms.")
		switch {
		case name == "ranks":
			return j.ranks(c)
		case name == "nnodes" && j.Facts["nodes"] != nil && j.Facts["nodes"] != 1: // the launcher fills it in
			return j.Facts["nodes"]
		case name == "server.gpus":
			return j.Server.GPUs(c.Config)
		case name == "baseline.gpus":
			return j.Server.GPUs(j.Space.Baseline)
		case name == "nccl.algo_parses" || counted:
			usable, err := nccl.Algorithms(c.Config.Env["NCCL_ALGO"].Text)
			if !counted {
				return err == nil
			}
			if err != nil {
				return nil
			}
			return len(usable[collective])
		}
		return c.Lookup(name)
	}
}

// ranks assumes that a server whose flags do not tell uses every GPU.
func (j Judge) ranks(c *space.Candidate) any {
	if n := j.Server.Ranks(c.Config); n > 0 {
		return n
	}
	if count, ok := j.Facts["gpu.count"]; ok {
		return count
	}
	if _, hostKnown := j.Facts["nodes"]; hostKnown {
		return 1
	}
	return nil
}
