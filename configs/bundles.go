package configs

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/ringtune/ringtune/space"
)

var plainName = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)

func (p *parser) parseBundle(n node) {
	bundle := space.Param{Name: n.key, Scope: space.Bundle, Options: map[string]space.Config{}}
	if n.kind == mapping && len(n.items) == 0 {
		p.errorf(n, "the bundle has no options; give each a name and its settings, as in {plain: {}, tuned: {env: {NAME: 1}}}")
	}
	for _, option := range p.entries(n) {
		choice := space.Value{Kind: space.Text, Text: option.key}
		if option.tag == "!!null" {
			p.errorf(option, "the option has no value; write {} for one that changes nothing")
			continue
		}
		option = p.fields(option, "flags", "env", "model", "command", "image")
		layer := p.parseLayer(option, func(c *space.Candidate) bool { return c.Point[bundle.Name] == choice })
		layer.Image = p.image(option.get("image"))
		p.checkOverlap(option, layer)
		bundle.Choices, bundle.Options[option.key] = append(bundle.Choices, choice), layer
	}

	first, taken := p.settings[p.id(n.key)]
	switch {
	case !plainName.MatchString(n.key):
		p.errorf(n, "expressions could not name this bundle; begin with a letter, and use only letters, digits, _ and -")
	case taken:
		p.errorf(n, "%s on line %d has the same name; call the bundle something else", first.key, first.line)
	case len(bundle.Choices) > 0:
		p.campaign.Space.Params = append(p.campaign.Space.Params, bundle)
	}
	if !taken {
		p.settings[p.id(n.key)] = n
	}
}

// checkOverlap objects where an option sets what another parameter does, since one of them would silently lose.
func (p *parser) checkOverlap(option node, layer space.Config) {
	for _, other := range p.campaign.Space.Params {
		theirs, owner := []string{other.Name}, "is also searched by itself"
		if other.Scope == space.Bundle {
			theirs, owner = nil, "is also set by the bundle "+other.Name
			for _, o := range other.Options {
				theirs = append(theirs, namesIn(o)...)
			}
		}
		for _, name := range namesIn(layer) {
			if slices.ContainsFunc(theirs, func(their string) bool {
				// A searched key may refine the JSON that a bundle gives its flag.
				return name == their || strings.HasPrefix(name, their+".") || other.Scope == space.Bundle && strings.HasPrefix(their, name+".")
			}) {
				p.errorf(p.placeIn(option, name), "%s %s; keep it in one of the two places", name, owner)
			}
		}
	}
}

func namesIn(layer space.Config) []string {
	names := append(slices.Sorted(maps.Keys(layer.Flags)), slices.Sorted(maps.Keys(layer.Env))...)
	if layer.Model != "" {
		names = append(names, "the model")
	}
	if layer.Image != "" {
		names = append(names, "the image")
	}
	if layer.Command != nil {
		names = append(names, "the command")
	}
	return names
}

func (p *parser) placeIn(option node, name string) node {
	for _, entry := range slices.Concat(option.get("flags").items, option.get("env").items) {
		if p.id(entry.key) == p.id(name) {
			return entry
		}
	}
	return option
}
