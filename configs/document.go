package configs

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// Limits that keep a file of nested aliases from taking all memory.
const (
	maxFileSize = 1 << 20
	maxNodes    = 100_000
	maxDepth    = 32
)

type kind int

const (
	absent kind = iota // not written, or already reported
	scalar
	list
	mapping
)

// node is a YAML value with its aliases and merges expanded. Scalars keep their
// spelling, which decoding would lose: 010 would become 8, and 12.10 become 12.1.
type node struct {
	kind    kind
	key     string // in its parent mapping
	path    string
	line    int // of its key, where it has one
	text    string
	tag     string // as YAML resolves it, such as !!bool
	forced  bool   // the tag was written out
	aliased bool
	items   []node
}

// get returns the entry of a mapping. One that is absent takes the mapping's line.
func (n node) get(key string) node {
	if i := slices.IndexFunc(n.items, func(item node) bool { return item.key == key }); i >= 0 && n.kind == mapping {
		return n.items[i]
	}
	return node{path: join(n.path, key), line: n.line}
}

// has reports whether a key was written, even with a value that is a mistake.
func (n node) has(key string) bool { return n.get(key).key != "" }

func join(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

var syntaxError = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)$`)

// document reads the one YAML document of a file.
func (p *parser) document(source []byte) node {
	var doc, next yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(source))
	err := decoder.Decode(&doc)
	if errors.Is(err, io.EOF) {
		p.errorf(node{line: 1}, "the file is empty; a campaign needs server, search and workloads")
		return node{}
	}
	if err == nil {
		if err = decoder.Decode(&next); err == nil && next.Content[0].Tag != "!!null" {
			p.errorf(node{line: next.Line}, "a second YAML document begins here; keep one campaign in a file")
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		m := syntaxError.FindStringSubmatch("yaml: " + strings.TrimPrefix(err.Error(), "yaml: "))
		line, _ := strconv.Atoi(m[1])
		p.errorf(node{line: max(1, line)}, "this is not valid YAML (%s); from this line on, check that brackets close, that indentation is even and made of spaces, and that text with any of : # { [ ! & * is quoted", m[2])
		return node{}
	}
	root := p.expand(doc.Content[0], node{line: doc.Content[0].Line}, 0)
	if p.nodes > maxNodes {
		return node{}
	}
	return root
}

// expand fills in n, which comes with its place.
func (p *parser) expand(y *yaml.Node, n node, depth int) node {
	if p.nodes++; p.nodes > maxNodes || depth > maxDepth {
		if p.nodes <= maxNodes+1 {
			p.errorf(node{line: n.line}, "the file expands to over %d values or %d levels; look for an alias that holds itself or many others", maxNodes, maxDepth)
		}
		p.nodes = maxNodes + 1
		return n
	}
	if strings.HasPrefix(y.Tag, "!") && !strings.HasPrefix(y.Tag, "!!") {
		p.errorf(n, `YAML reads %s as a tag; put the whole value in quotes, as in "%s"`, y.Tag, strings.TrimSpace(y.Tag+" "+y.Value))
		return n
	}
	switch y.Kind {
	case yaml.AliasNode:
		n.aliased = true
		return p.expand(y.Alias, n, depth+1)
	case yaml.SequenceNode:
		n.kind = list
		for _, item := range y.Content {
			n.items = append(n.items, p.expand(item, node{path: n.path, line: item.Line, aliased: n.aliased}, depth+1))
		}
	case yaml.MappingNode:
		n.kind = mapping
		p.expandEntries(y, &n, depth+1)
	default:
		n.kind, n.text, n.tag, n.forced = scalar, y.Value, y.ShortTag(), y.Style&yaml.TaggedStyle != 0
	}
	return n
}

func (p *parser) expandEntries(y *yaml.Node, n *node, depth int) {
	lines := map[string]int{}
	var merged []node
	for pair := range slices.Chunk(y.Content, 2) {
		key, value := pair[0], pair[1]
		entry := node{key: key.Value, path: join(n.path, key.Value), line: key.Line, aliased: n.aliased}
		switch first, repeated := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode || key.Value == "":
			p.errorf(node{path: n.path, line: key.Line}, "this key is not a name; if the braces are meant as text, put the value in quotes")
		case key.Tag == "!!merge":
			source := p.expand(value, node{path: n.path, line: key.Line}, depth)
			merged = append(merged, source.each()...)
		case repeated:
			p.errorf(entry, "the key is already on line %d; keep one of the two", first)
		default:
			lines[key.Value] = key.Line
			n.items = append(n.items, p.expand(value, entry, depth))
		}
	}
	for _, source := range merged {
		for _, entry := range p.entries(source) {
			if _, overridden := lines[entry.key]; !overridden {
				lines[entry.key] = entry.line
				n.items = append(n.items, entry)
			}
		}
	}
}

// each returns the items of a list, or else the value alone.
func (n node) each() []node {
	switch n.kind {
	case absent:
		return nil
	case list:
		return n.items
	}
	return []node{n}
}
