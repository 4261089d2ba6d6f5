package configs

import (
	"slices"
	"strings"

	"github.com/ringtune/ringtune/internal/engine"
	"github.com/ringtune/ringtune/internal/host"
	"github.com/ringtune/ringtune/space"
)

// parseGroup returns the nodes of one server.
func (p *parser) parseGroup(n node) []node {
	if len(n.each()) < 2 {
		p.errorf(n, "a server across nodes needs at least two; list them, as in nodes: [node-a, node-b], or name the one host by itself")
		return n.each()
	}
	p.checkSpread(n, p.errorf)
	return n.items
}

// checkSpread objects to a server that could not be started across nodes.
func (p *parser) checkSpread(n node, doubt func(node, string, ...any)) {
	c := p.campaign
	for _, flag := range c.Server.NodeFlags() {
		if c.Searches(flag) {
			p.errorf(n, "%s is filled in for each node, so it cannot be searched; remove it from search", flag)
		}
	}
	ownSettings := slices.ContainsFunc(n.items, func(item node) bool { return item.has("env") || item.has("flags") })
	if (c.Server.IsCustom() || !c.Server.AppendArgs) && p.engineKnown && !ownSettings && !engine.Mentions(c.Space.Baseline, "{node_rank}") {
		doubt(n, `nothing tells the server which node it is on; put "{node_rank}", "{nodes}", "{head}" and "{head_port}" in its command, flags or variables`)
	}
}

// nodeSettings reads what one node adds to every configuration.
func (p *parser) nodeSettings(n node, scope space.Scope) map[string]host.Setting {
	var settings map[string]host.Setting
	for _, s := range p.settingsOf(n, scope) {
		v, ok := p.value(s, s.at)
		switch {
		case !ok:
		case v.Kind == space.Derived || strings.Contains(s.name, "."):
			p.errorf(s.at, "a node takes plain settings; write the whole value, or move this to server")
		case p.campaign.Searches(s.name):
			p.errorf(s.at, "%s is searched, and this node would not follow; keep it in one of the two places", s.name)
		case scope == space.Flag && (s.name == "host" || s.name == "port" || slices.Contains(p.campaign.Server.NodeFlags(), s.name)):
			p.errorf(s.at, "this is filled in for each node; remove it")
		default:
			if settings == nil {
				settings = map[string]host.Setting{}
			}
			settings[s.name] = host.Setting{Kind: string(v.Kind), Text: v.Text}
		}
	}
	return settings
}
