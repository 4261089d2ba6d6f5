package configs

import (
	"regexp"
	"strings"
)

// dashedName matches a text in quotes, which stays as it is, or a name with any ?? after it.
var dashedName = regexp.MustCompile(`"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|` + "`[^`]*`" + `|(--)?\b([A-Za-z_]\w*(?:[-.][A-Za-z_]\w*)*)(\s*\?\?)?`)

// noteNames collects the flags and bundles of the whole file, since an expression may come before what it names.
func (p *parser) noteNames(n node) {
	for _, item := range n.items {
		if n.key == "flags" || n.key == "bundles" {
			flag, _, _ := strings.Cut(item.key, ".")
			p.written[p.id(item.key)], p.written[p.id(flag)] = true, true
		}
		p.noteNames(item)
	}
}

// withIdentifiers lets an expression spell a flag as a command line does. Where no flag is called a-b, it stays a subtraction.
func (p *parser) withIdentifiers(source string) string {
	known := func(name string) bool {
		_, hasDefault := p.campaign.Space.Dialect.Defaults[p.campaign.Server.FlagName(name)]
		return hasDefault || p.written[p.id(name)]
	}
	return dashedName.ReplaceAllStringFunc(source, func(match string) string {
		m := dashedName.FindStringSubmatch(match)
		dashes, name, guard := m[1], m[2], m[3]
		flag, _, _ := strings.Cut(name, ".")
		switch {
		case name == "":
		case dashes != "" || guard != "" || known(name):
			return strings.ReplaceAll(name, "-", "_") + guard
		case known(flag):
			return strings.ReplaceAll(flag, "-", "_") + name[len(flag):]
		}
		return match
	})
}
