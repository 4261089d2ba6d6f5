// Package rules decides, before a launch, that a configuration cannot work.
// Rules are data, judged on the merged configuration and the host's facts.
package rules

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/ringtune/ringtune/internal/engine"
	"github.com/ringtune/ringtune/internal/expression"
	"github.com/ringtune/ringtune/internal/nccl"
	"github.com/ringtune/ringtune/space"
)

// Rule prunes the candidates for which When holds.
type Rule struct {
	ID       string
	When     string
	Reason   string
	Settings []string // what it is about; by default, the names in When

	required bool // When must hold instead
}

//go:embed builtin.yaml
var builtinYAML []byte

// Builtin returns the rules that every campaign starts with.
func Builtin() []Rule {
	var rules []Rule
	if err := yaml.Unmarshal(builtinYAML, &rules); err != nil {
		panic(err) // the file is part of the program
	}
	return rules
}

// Require returns a rule that prunes the candidates for which a condition fails.
func Require(condition string) Rule {
	return Rule{ID: "require", When: condition, Reason: "the campaign requires " + condition, required: true}
}

// Facts lists what expressions can see besides settings.
var Facts = []string{
	"gpu.count", "gpu.name", "gpu.sm", "gpu.memory_gib", "nodes",
	"engine.name", "engine.version", "nccl.version", "driver.version",
}

// Judge holds the rules of a campaign and the facts of the place where it runs.
type Judge struct {
	Space  *space.Space
	Server engine.Server
	Rules  []Rule
	Facts  map[string]any
}

// Allow merges a point, and returns nil if that fails or a rule prunes it.
func (j Judge) Allow(p space.Point) *space.Candidate {
	c, err := j.Space.Merge(p, j.Facts)
	if err != nil || len(j.Broken(c)) > 0 {
		return nil
	}
	return c
}

// Broken returns the rules that prune a candidate. A rule that cannot be
// evaluated prunes it too, since nothing then shows that it is allowed.
func (j Judge) Broken(c *space.Candidate) []Rule {
	var broken []Rule
	for _, r := range j.Rules {
		if prunes, err := j.prunes(r, c); err != nil {
			r.Reason = fmt.Sprintf("%s cannot be evaluated: %v", r.When, err)
			broken = append(broken, r)
		} else if prunes {
			broken = append(broken, r)
		}
	}
	return broken
}

// prunes applies one rule. What depends on an unknown fact prunes nothing.
func (j Judge) prunes(r Rule, c *space.Candidate) (bool, error) {
	if r.required && slices.ContainsFunc(r.settings(), c.Inactive) {
		return false, nil
	}
	holds, err := expression.Holds(r.When, j.Lookup(c), r.required)
	return holds != r.required, err
}

func (r Rule) settings() []string {
	if r.Settings != nil {
		return r.Settings
	}
	var names []string
	if e, err := expression.Compile(r.When); err == nil {
		for _, ref := range e.Refs {
			if !slices.Contains(names, ref.Name) {
				names = append(names, ref.Name)
			}
		}
	}
	return names
}

// Lookup adds what follows from a whole configuration to its settings and the facts.
func (j Judge) Lookup(c *space.Candidate) expression.Lookup {
	return func(name string) any {
		collective, counted := strings.CutPrefix(name, "nccl.algorithms.")
		switch {
		case name == "ranks":
			return j.ranks(c)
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
