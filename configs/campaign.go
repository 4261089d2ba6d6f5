// Package configs turns a campaign file into a checked, typed value. It needs no host,
// and reports every mistake at once, each with its line, cause and fix.
package configs

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ringtune/ringtune/internal/engine"
	"github.com/ringtune/ringtune/internal/goal"
	"github.com/ringtune/ringtune/internal/host"
	"github.com/ringtune/ringtune/internal/rules"
	"github.com/ringtune/ringtune/space"
)

// Campaign is a campaign file with its defaults filled in.
type Campaign struct {
	File   string
	Source []byte
	Name   string
	Hosts  [][]host.Endpoint // the nodes of each slot

	Server         engine.Server
	Secrets        map[string]string // by name; nil if they were not looked up
	ReadyPath      string
	StartupTimeout time.Duration

	Space    *space.Space
	AutoNCCL bool // the plan adds NCCL's variables that suit the hosts
	Sampler  string
	Seed     uint64
	Starts   []Start
	Rules    []rules.Rule // built-in, the user's and require

	Unlearned []string // the learned rules that are switched off

	Workloads []Workload
	Measure   Measure
	Goal      goal.Goal
	Budget    Budget
	Confirm   Confirm
	Notify    Notify

	Warnings []string

	root      node
	mentioned []string // the names in its expressions
}

// parser gathers a campaign and its mistakes.
type parser struct {
	file     string
	campaign *Campaign
	errors   Errors
	nodes    int // values so far, and their bytes, with aliases expanded
	size     int

	engineKnown bool
	entrypoint  []string           // of the container, which goes before every command
	settings    map[string]node    // identifier → where the setting is first named
	named       map[string]setting // the same for flags and variables
	written     map[string]bool    // the identifiers of all flags and bundles, also of those not yet read
	secrets     map[string]node
	expressions []expressionUse

	bound, arrived string            // the host that a Parcel is being packed for, or opened on
	inputs         map[string]string // what it reads: a path as written → the file on this machine
}

// Load reads a campaign file. It takes secrets from lookupEnv; with nil, none needs to be set.
// Its error is of type Errors.
func Load(path string, lookupEnv func(string) (string, bool)) (*Campaign, error) {
	source, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return newParser(path, source).load(lookupEnv)
}

func (p *parser) load(lookupEnv func(string) (string, bool)) (*Campaign, error) {
	if root := p.document(p.campaign.Source); root.kind != absent {
		p.parse(root)
		p.lookUpSecrets(lookupEnv)
		p.resolveWebhook(root.get("notify").get("webhook"))
	}
	if err := p.err(); err != nil {
		return nil, err
	}
	return p.campaign, nil
}

func newParser(path string, source []byte) *parser {
	return &parser{
		file:     path,
		campaign: &Campaign{File: path, Source: source, Space: &space.Space{}},
		settings: map[string]node{}, named: map[string]setting{}, secrets: map[string]node{},
		written: map[string]bool{}, inputs: map[string]string{},
	}
}

func (p *parser) parse(root node) {
	// Keys that begin with x- are there to hold anchors, and $schema is for editors.
	root.items = slices.DeleteFunc(root.items, func(n node) bool { return strings.HasPrefix(n.key, "x-") || n.key == "$schema" })
	root = p.fields(root, "version", "name", "hosts", "server", "search", "rules", "workloads", "measure", "goal", "budget", "confirm", "notify")
	p.campaign.root = root
	if version := root.get("version"); p.text(version, "1") != "1" {
		p.errorf(version, "this ringtune reads version 1, not %s; write version: 1, or upgrade ringtune", version.text)
	}
	p.parseName(root.get("name"))
	p.parseServer(p.require(root, "server", "say how you start the server today, as in server: {engine: vllm, model: MODEL}"))
	p.parseSearch(p.require(root, "search", "list what to try, as in search: {flags: {max-num-seqs: [64, 256]}}"))
	p.parseHosts(root.get("hosts"))
	p.parseRules(root.get("rules"))
	p.parseWorkloads(p.require(root, "workloads", "describe the load, as in workloads: {batch: {input_tokens: 256, output_tokens: 256, concurrency: 64}}"))
	p.parseMeasure(root.get("measure"))
	p.parseGoal(root.get("goal"))
	p.parseBudget(root.get("budget"))
	p.parseConfirm(root.get("confirm"))
	p.parseNotify(root.get("notify"))
	p.checkCandidates(root.get("server"))
	p.parseStarts(root.get("search").get("start_from"))
}

// locate finds a path on this machine, relative to the campaign file.
func (p *parser) locate(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, _ := os.UserHomeDir()
		return filepath.Join(home, rest)
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(p.file), path)
}

var unsafeInName = regexp.MustCompile(`[^\pL\pN_.+-]|^[.-]`)

func (p *parser) parseName(n node) {
	base := strings.TrimSuffix(filepath.Base(p.file), filepath.Ext(p.file))
	p.campaign.Name = p.text(n, unsafeInName.ReplaceAllString(base, "_"))
	if unsafeInName.MatchString(p.campaign.Name) {
		p.errorf(n, "%q cannot name the run's directory; begin with a letter or digit, and use only those and . _ + -", p.campaign.Name)
	}
	if p.campaign.Name == "" {
		p.campaign.Name = "campaign"
	}
}

func (p *parser) lookUpSecrets(lookupEnv func(string) (string, bool)) {
	if lookupEnv == nil {
		return
	}
	p.campaign.Secrets = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(p.secrets)) {
		value, _ := lookupEnv(name)
		if value == "" {
			p.errorf(p.secrets[name], "the secret %s is not set in this environment; export %s first", name, name)
		}
		p.campaign.Secrets[name] = value
	}
}
