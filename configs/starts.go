package configs

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ringtune/ringtune/internal/analysis"
	"github.com/ringtune/ringtune/internal/record"
	"github.com/ringtune/ringtune/space"
)

// Start is a configuration to try before the sampler's.
type Start struct {
	Name    string
	Changes space.Point // the other parameters keep the baseline's values
	Written bool        // by the user, and not taken from a run
}

var startKeys = []string{"name", "flags", "env", "bundles", "run", "top"}

// parseStarts takes a list of entries, or a map from names to them.
func (p *parser) parseStarts(n node) {
	entries := n.each()
	named := n.kind == mapping && !slices.ContainsFunc(startKeys, n.has)
	if named {
		entries = n.items
	}
	for i, entry := range entries {
		name := fmt.Sprintf("entry %d", i+1)
		if named {
			name = entry.key
		}
		if entry.kind != mapping {
			p.startFromRun(entry, 1)
			continue
		}
		switch entry = p.fields(entry, startKeys...); {
		case !entry.has("run") && entry.has("top"):
			p.errorf(entry.get("top"), "top counts the trials to take from a run; name that run's directory under run")
		case !entry.has("run"):
			p.startFromSettings(entry, p.text(entry.get("name"), name))
		case entry.has("flags") || entry.has("env") || entry.has("bundles"):
			p.errorf(entry, "an entry is a run or a configuration; make it two entries")
		default:
			p.startFromRun(entry.get("run"), p.integer(entry.get("top"), 1, 1, 100))
		}
	}
}

func (p *parser) startFromSettings(entry node, name string) {
	s, before := p.campaign.Space, len(p.errors)
	start := Start{Name: name, Changes: space.Point{}, Written: true}
	for _, setting := range append(p.settingsOf(entry.get("flags"), space.Flag), p.settingsOf(entry.get("env"), space.Env)...) {
		v, ok := p.value(setting, setting.at)
		fixed := cmp.Or(s.Baseline.Flags[setting.name], s.Baseline.Env[setting.name])
		switch {
		case !ok:
		case v.Kind == space.Derived:
			p.errorf(setting.at, "a configuration to start from takes plain values; write the expression's result")
		case slices.ContainsFunc(s.Params, func(param space.Param) bool { return param.Name == setting.name && param.Scope == setting.scope }),
			setting.scope == space.Env && v.Kind != space.Secret && p.leftToAuto(setting.name):
			start.Changes[setting.name] = v
		case !s.Same(setting.name, v, fixed):
			p.errorf(setting.at, "%s is not searched by itself, so nothing could be learned of it; list it under search, choose its bundle under bundles, or set it under server", setting.name)
		}
	}
	for _, choice := range p.entries(entry.get("bundles")) {
		i := slices.IndexFunc(s.Params, func(param space.Param) bool { return param.Name == choice.key && param.Scope == space.Bundle })
		if i < 0 {
			p.errorf(choice, "there is no such bundle; name one of those under search.bundles")
			continue
		}
		if option := p.oneOf(choice, "", slices.Sorted(maps.Keys(s.Params[i].Options))...); option != "" {
			start.Changes[choice.key] = space.Value{Kind: space.Text, Text: option}
		}
	}
	if len(start.Changes) == 0 && len(p.errors) == before {
		p.errorf(entry, "this sets nothing that is searched; give flags, env or bundles, or an earlier run's directory under run")
	}
	p.campaign.Starts = append(p.campaign.Starts, start)
}

func (p *parser) startFromRun(n node, top int) {
	name := p.text(n, "")
	if name == "" || p.bound != "" && strings.HasPrefix(name, p.bound+":") {
		return // that host reads its own runs
	}
	r, err := record.Read(p.locateRun(name))
	if err != nil {
		p.errorf(n, "%v", err)
		return
	}
	if r.Engine != p.campaign.Server.Name {
		p.errorf(n, "that run tuned %s, whose settings mean nothing to %s; name a run of the same engine", r.Engine, p.campaign.Server.Name)
		return
	}
	trials := analysis.Best(r, top)
	if len(trials) == 0 {
		p.warnf(n, "no trial of that run met its goal, so it gives nothing to start from")
	}
	for _, t := range trials {
		start := Start{Name: fmt.Sprintf("trial %d of %s", t.Number, name), Changes: p.inherit(n, r, t)}
		p.campaign.Starts = append(p.campaign.Starts, start)
	}
}

func (p *parser) locateRun(name string) string {
	if journal, ok := p.inputs[name]; ok {
		return filepath.Dir(journal)
	}
	dir := p.locate(name)
	if there, ok := strings.CutPrefix(name, p.arrived+":"); ok && p.arrived != "" {
		if dir = there; strings.HasPrefix(there, "~/") {
			dir = p.locate(there)
		}
	} else if !record.Exists(dir) && record.Exists(name) {
		dir = name // runs are made where the command was given
	}
	p.inputs[name] = record.Path(dir)
	return dir
}

// inherit takes what this campaign's search offers of an earlier trial, and warns of the rest.
func (p *parser) inherit(n node, r *record.Record, t record.Trial) space.Point {
	s := p.campaign.Space
	earlier := s.Adopt(t.Config)
	changes := s.Locate(earlier)
	for _, param := range s.Params {
		v, placed := changes[param.Name]
		if u, offered := param.Position(v); offered || !placed {
			if offered && param.Range != nil && param.Range.Step > 0 {
				changes[param.Name] = param.At(u)
			}
			continue
		}
		if changes[param.Name] = nearest(param, v); changes[param.Name].Kind == space.Unset {
			delete(changes, param.Name)
		}
	}
	for _, param := range r.Params {
		for _, name := range param.Settings() {
			if v := earlier.Value(name); p.leftToAuto(name) && v.Kind != space.Secret && !v.Equal(s.Baseline.Env[name]) {
				changes[name] = v
			}
		}
	}
	now, err := s.Merge(changes, nil)
	if err != nil {
		return changes
	}
	var lost []string
	for _, param := range r.Params {
		if _, changed := analysis.Changes(r, t.Point)[param.Name]; !changed {
			continue
		}
		for _, name := range param.Settings() {
			if was := earlier.Value(name); !s.Same(name, was, now.Value(name)) && !p.leftToAuto(name) {
				lost = append(lost, fmt.Sprintf("%s=%s in place of %s", name, now.Value(name), was))
			}
		}
	}
	if lost != nil {
		p.warnf(n, "the search does not offer all of trial %d, which is tried with %s", t.Number, strings.Join(lost, ", "))
	}
	return changes
}

// nearest returns the closest number that a parameter offers, or the zero value.
func nearest(param space.Param, v space.Value) (closest space.Value) {
	x, number := v.Float()
	offers := param.Choices
	if param.Range != nil {
		offers = []space.Value{param.At(0), param.At(1)}
	}
	for _, offer := range offers {
		y, ok := offer.Float()
		if best, found := closest.Float(); number && ok && (!found || (y-x)*(y-x) < (best-x)*(best-x)) {
			closest = offer
		}
	}
	return closest
}
