package configs

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/ringtune/ringtune/internal/nccl"
	"github.com/ringtune/ringtune/space"
)

var (
	variableName      = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	flagName          = regexp.MustCompile(`^-?\w[\w-]*(\.[\w-]+)*$`)
	optimizationLevel = regexp.MustCompile(`^O(\d)$`) // vLLM's -O3
	looksSecret       = regexp.MustCompile(`(?i)(^|[-_])(api[-_]key|hf[-_]token|hub[-_]token|password|secret[-_]access[-_]key)$`)
)

// setting is a flag or a variable, as one place in the file names it.
type setting struct {
	at      node
	scope   space.Scope
	name    string
	negated bool                        // written as vLLM's no-NAME
	applies func(*space.Candidate) bool // whether a candidate takes its value from this place
}

// settingsOf names the entries of a flags or env mapping.
func (p *parser) settingsOf(n node, scope space.Scope) []setting {
	var settings []setting
	seen := map[string]node{}
	for _, entry := range p.entries(n) {
		s := setting{at: entry, scope: scope, name: entry.key, applies: func(*space.Candidate) bool { return true }}
		if !p.given(entry) || !p.checkName(&s) {
			continue
		}
		if first, ok := seen[s.name]; ok {
			p.errorf(entry, "this is the same flag as %s on line %d; keep one of the two", first.key, first.line)
			continue
		}
		seen[s.name] = entry
		if first, ok := p.named[p.id(s.name)]; !ok {
			p.named[p.id(s.name)], p.settings[p.id(s.name)] = s, entry
		} else if first.name != s.name || first.scope != s.scope {
			p.errorf(entry, "expressions and merging cannot tell this from %s on line %d; spell the two alike, or move one into server.command", first.at.key, first.at.line)
			continue
		}
		settings = append(settings, s)
	}
	return settings
}

func (p *parser) id(name string) string { return p.campaign.Space.Identifier(name) }

func (p *parser) checkName(s *setting) bool {
	if s.scope == space.Env {
		if !variableName.MatchString(s.name) {
			p.errorf(s.at, "this cannot be a variable's name; use letters, digits and _, and write its value after a colon")
			return false
		}
		return true
	}
	server := p.campaign.Server
	s.name = server.FlagName(s.name)
	if level := optimizationLevel.FindStringSubmatch(s.name); level != nil && server.Name == "vllm" && s.at.text == "true" {
		s.name, s.at.text, s.at.tag = "optimization-level", level[1], "!!int"
	}
	if server.Dialect.Negates {
		s.name, s.negated = strings.CutPrefix(s.name, "no-")
	}
	switch {
	case !flagName.MatchString(s.name):
		p.errorf(s.at, "this cannot be a flag's name; write the name alone, and its value after a colon")
	case s.name == "config" && !server.IsCustom():
		p.errorf(s.at, "a config file hides settings from the rules and the report; copy its settings into server.flags")
	default:
		return true
	}
	return false
}

// value reads one value of a setting.
func (p *parser) value(s setting, n node) (space.Value, bool) {
	before := len(p.errors)
	var v space.Value
	dotted := s.scope == space.Flag && strings.Contains(s.name, ".")
	switch {
	case !p.given(n):
		return v, false
	case n.kind == scalar || n.bracedWord():
		v = p.scalarValue(s, n)
	case isSpecial(n):
		v = p.specialValue(s, n)
		if dotted && v.Kind == space.Secret {
			p.errorf(n, "a secret cannot stand inside JSON; make the flag's whole value the secret")
		}
	case s.scope == space.Env:
		p.errorf(n, `a variable holds text, and this is %s; put the value in quotes, as in "0,1"`, n.describe())
	case n.kind == mapping || dotted:
		v = space.Value{Kind: space.JSON, Text: p.json(n)}
	default:
		v = p.listValue(n)
	}
	if s.negated {
		v = p.negate(n, v)
	}
	return v, len(p.errors) == before
}

func (p *parser) scalarValue(s setting, n node) space.Value {
	text, ok := p.single(n)
	if looksSecret.MatchString(s.name) && text != "" && text != "unset" && n.tag != "!!bool" {
		p.warnf(n, "this value will be written to the run's directory; to keep it out, write {secret: NAME} and export NAME")
	}
	switch {
	case !ok || text == "unset" && !n.forced:
		return space.Value{}
	case n.tag == "!!bool" && s.scope == space.Flag:
		return space.Value{Kind: space.Switch, Text: strings.ToLower(text)}
	case s.scope == space.Env && nccl.IsSize(s.name) && text != "":
		bytes, err := nccl.Bytes(text)
		if err != nil {
			p.errorf(n, "%v; write bytes, or a size such as 32MiB", err)
		}
		return space.Scalar(bytes)
	case n.tag == "!!int" || n.tag == "!!float":
		return space.Scalar(text)
	}
	return space.Value{Kind: space.Text, Text: text}
}

func isSpecial(n node) bool {
	return n.kind == mapping && len(n.items) == 1 && (n.has("expr") || n.has("secret"))
}

func (p *parser) specialValue(s setting, n node) space.Value {
	if n.has("secret") {
		return space.Value{Kind: space.Secret, Text: p.secret(n.get("secret"))}
	}
	source := p.expression(expressionUse{at: n.get("expr"), owner: s.name, applies: s.applies})
	if source == "" {
		return space.Value{}
	}
	return space.Value{Kind: space.Derived, Text: source}
}

func (p *parser) secret(n node) string {
	name := p.text(n, "")
	if _, seen := p.secrets[name]; seen || name == "" {
		return name
	}
	if variableName.MatchString(name) {
		p.secrets[name] = n
	} else {
		p.errorf(n, "this is not a variable's name; name the variable that holds the secret, as in HF_TOKEN")
	}
	return name
}

func (p *parser) negate(n node, v space.Value) space.Value {
	switch {
	case v == space.Value{Kind: space.Switch, Text: "true"}:
		return space.Value{Kind: space.Switch, Text: "false"}
	case v.Kind != space.Switch && v.Kind != space.Unset:
		p.errorf(n, "a no- flag is a switch; write true or false, or use the name without no-")
	}
	return space.Value{}
}

func (p *parser) listValue(n node) space.Value {
	if len(n.items) == 0 {
		p.errorf(n, "the list is empty; write true for a flag with no value, or unset to leave it out")
	}
	var args []string
	for _, item := range n.items {
		if item.kind == mapping && !item.bracedWord() {
			args = append(args, p.json(item))
		} else {
			arg, _ := p.single(item)
			args = append(args, arg)
		}
	}
	text, _ := json.Marshal(args)
	return space.Value{Kind: space.List, Text: string(text)}
}

// json writes a value as JSON, keeping the order of keys and the spelling of numbers.
func (p *parser) json(n node) string {
	var parts []string
	switch {
	case n.tag == "!!null" && n.text != "":
		return "null"
	case isSpecial(n):
		p.errorf(n, "{%s: ...} cannot stand inside a map or a list; give a derived key its own dotted name, as in flag.key, and a secret its own flag", n.items[0].key)
	case n.kind == mapping && !n.bracedWord():
		for _, entry := range n.items {
			parts = append(parts, jsonString(entry.key)+":"+p.json(entry))
		}
		return "{" + strings.Join(parts, ",") + "}"
	case n.kind == list:
		for _, item := range n.items {
			parts = append(parts, p.json(item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case n.tag == "!!bool":
		return strings.ToLower(n.text)
	case n.tag == "!!int" || n.tag == "!!float":
		if space.Scalar(n.text).Kind == space.Number {
			return n.text
		}
		if x, ok := parseNumber(n.text); ok {
			return strconv.FormatFloat(x, 'f', -1, 64)
		}
		return jsonString(n.text)
	default:
		text, _ := p.single(n)
		return jsonString(text)
	}
	return "null"
}

func jsonString(s string) string {
	var b strings.Builder
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	_ = e.Encode(s) // every string has an encoding
	return strings.TrimSuffix(b.String(), "\n")
}
