package rules

import (
	"maps"
	"slices"
	"strings"

	"github.com/ringtune/ringtune/internal/nccl"
	"github.com/ringtune/ringtune/space"
)

// Narrow returns a judge that gives the same verdicts sooner. It drops the rules
// about other engines and releases, and those that the fixed settings rule out.
// Its space and facts must not change afterwards.
func (j Judge) Narrow() Judge {
	baseline, err := j.Space.Merge(nil, j.Facts)
	if err != nil {
		return j
	}
	moving, lookup := j.moving(), j.Lookup(baseline)
	j.baseline = j.view(baseline)
	j.baseline.found() // now, so that later it is only read
	varied := slices.ContainsFunc(moving, nccl.Concerns)
	modelled := varied || slices.ContainsFunc(slices.Collect(maps.Keys(j.baseline.given(baseline.Config))), nccl.Concerns)
	j.Rules = slices.DeleteFunc(slices.Clone(j.Rules), func(r Rule) bool {
		if !j.concerns(r) || j.action(r, baseline) == "" && !j.comparesBuilds() {
			return true
		}
		if r.Finding != "" && (!modelled || r.Action == Collapse && !varied) || r.Ignores != nil && j.ignored(r) == nil && (r.Overwrites == nil || !modelled) {
			return true
		}
		// An evaluation that reads nothing that moves goes the same way for every candidate.
		settled := true
		r.memo = nil // it would read every name
		holds, err := r.holds(baseline, func(name string) any {
			settled = settled && !j.moves(name, moving)
			return lookup(name)
		})
		return settled && !holds && err == nil
	})
	for i, r := range j.Rules {
		j.Rules[i].memo = newMemo(slices.DeleteFunc(r.names(), func(name string) bool { return !j.moves(name, moving) }))
	}
	return j
}

func (j Judge) comparesBuilds() bool {
	for _, p := range j.Space.Params {
		for _, option := range p.Options {
			if !sameBuild(option, space.Config{}) {
				return true
			}
		}
	}
	return false
}

// searched lists the parameters, and what the options of bundles set.
func (j Judge) searched() []string {
	var names []string
	for _, p := range j.Space.Params {
		names = append(append(names, p.Name), p.Settings()...)
		for _, option := range p.Options {
			if option.Model != "" {
				names = append(names, "model")
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// moving lists the settings that may differ between candidates.
func (j Judge) moving() []string {
	names := j.searched()
	for _, settings := range []map[string]space.Value{j.Space.Baseline.Flags, j.Space.Baseline.Env} {
		for name, v := range settings {
			if v.Kind == space.Derived {
				names = append(names, name)
			}
		}
	}
	return names
}

// moves reports whether what Lookup gives for a name depends on any of the moving settings.
func (j Judge) moves(name string, moving []string) bool {
	switch {
	case name == "nccl.version":
		return j.comparesBuilds() || slices.ContainsFunc(libraryVariables, func(other string) bool { return j.moves(other, moving) })
	case name == "server.nodes":
		return j.moves("server.gpus", moving) || j.moves("nnodes", moving)
	case slices.Contains(linkFacts, name):
		return j.moves("server.nodes", moving) || slices.ContainsFunc(seatSettings, func(other string) bool { return j.moves(other, moving) })
	case slices.Contains(Facts, name), name == "nccl.searched":
		return false
	case name == "ranks":
		return slices.ContainsFunc(moving, j.Server.SetsParallelism)
	case name == "server.gpus":
		return j.moves("ranks", moving) || j.moves("enable-dp-attention", moving)
	}
	return slices.ContainsFunc(moving, func(other string) bool { return j.overlap(name, other) })
}

// overlap reports whether two names are one setting, or one may be a key in the other's JSON.
func (j Judge) overlap(a, b string) bool {
	a, b = j.Space.Identifier(a)+"_", j.Space.Identifier(b)+"_"
	return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
}
