package tuner

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/ringtune/ringtune/space"
)

// These checks need no host. None is sure, so they only warn.

// setting is a value that the campaign gives a flag or a variable, and where.
type setting struct {
	key   string
	scope space.Scope
	name  string
	value space.Value
}

// settings lists the baseline's, then the search's. A range stands for its least value.
func (p *Plan) settings() (all []setting) {
	add := func(prefix string, c space.Config) {
		for _, name := range slices.Sorted(maps.Keys(c.Flags)) {
			all = append(all, setting{prefix + ".flags." + name, space.Flag, name, c.Flags[name]})
		}
		for _, name := range slices.Sorted(maps.Keys(c.Env)) {
			all = append(all, setting{prefix + ".env." + name, space.Env, name, c.Env[name]})
		}
	}
	add("server", p.written.Space.Baseline)
	for _, param := range p.written.Space.Params {
		values := param.Choices
		if param.Range != nil {
			values = []space.Value{param.At(0)}
		}
		for _, v := range values {
			if param.Scope == space.Bundle {
				add("search.bundles."+param.Name+"."+v.Text, param.Options[v.Text])
			} else {
				all = append(all, setting{keyOf(param), param.Scope, param.Name, v})
			}
		}
	}
	return all
}

// commonVariables are read by what the engines stand on, which says nothing of a misspelt one. NCCL's own are a matter for rules.
var commonVariables = strings.Fields(`
	CUDA_VISIBLE_DEVICES CUDA_DEVICE_ORDER CUDA_DEVICE_MAX_CONNECTIONS CUDA_LAUNCH_BLOCKING CUDA_MODULE_LOADING
	PYTORCH_CUDA_ALLOC_CONF PYTORCH_ALLOC_CONF TORCH_CUDA_ARCH_LIST OMP_NUM_THREADS GLOO_SOCKET_IFNAME LD_LIBRARY_PATH
	HF_HUB_OFFLINE HF_HUB_CACHE TOKENIZERS_PARALLELISM SAFETENSORS_FAST_GPU`)

// letterForDigit matches 5l2 and 8o.
var letterForDigit = regexp.MustCompile(`^\d[\d.]*[oOlI][\d.oOlI]*$`)

var meansUnset = regexp.MustCompile(`^(?i:none|nil|default)$`)

// A setting that reaches countsFrom more likely counts something than scales it.
const countsFrom = 16

func isWhole(x float64) bool { return x == math.Trunc(x) }

func keyOf(param space.Param) string {
	return map[space.Scope]string{space.Flag: "search.flags.", space.Env: "search.env."}[param.Scope] + param.Name
}

func (p *Plan) checkSpelling() {
	for _, s := range p.settings() {
		if s.value.Kind != space.Secret && letterForDigit.MatchString(s.value.Text) {
			p.doubt(s.key, "%s has a letter among its digits; did you mean %s?", s.value.Text, strings.NewReplacer("o", "0", "O", "0", "l", "1", "I", "1").Replace(s.value.Text))
		}
		// Tree is one letter from true, and case alone is no slip.
		word := strings.ToLower(s.value.Text)
		if meant := slipFor(word, []string{"true", "false"}); meant != "" && word != "tree" && s.value.Kind == space.Text {
			p.doubt(s.key, "the server gets the word %s; did you mean %s?", s.value.Text, meant)
		}
		if meant := slipFor(s.name, commonVariables); s.scope == space.Env && meant != "" {
			p.doubt(s.key, "a misspelt variable is silently ignored; did you mean %s?", meant)
		}
	}
	for _, param := range p.written.Space.Params {
		p.checkChoices(param)
		if r := param.Range; r != nil && r.Step == 0 && r.Max >= countsFrom && isWhole(r.Min) && isWhole(r.Max) {
			p.doubt(keyOf(param), "a bound with a point makes the server get fractions; for whole numbers leave the point out, or give a step")
		}
	}
	command := p.Baseline.Config.Command
	if usual := p.Campaign.Server.Command; len(usual) > 0 && len(command) > 1 && !p.Campaign.Server.IsCustom() {
		last := command[len(command)-1]
		if meant := slipFor(last, []string{"serve", usual[len(usual)-1]}); meant != "" {
			p.doubt("server.command", "it ends in %s; did you mean %s?", last, meant)
		}
	}
}

// checkChoices looks for one that is not of a kind with the rest.
func (p *Plan) checkChoices(param space.Param) {
	var fractions []string
	numeric, counts := false, false
	for _, v := range param.Choices {
		if x, ok := v.Float(); ok && v.Kind == space.Number {
			numeric, counts = true, counts || isWhole(x) && x >= countsFrom
			if x > 1 && !isWhole(x) {
				fractions = append(fractions, v.Text)
			}
		}
	}
	if counts && len(fractions) == 1 {
		p.doubt(keyOf(param), "%s is the one fraction among whole numbers; if the point is a slip, remove it or make it a comma", fractions[0])
	}
	for _, v := range param.Choices {
		if v.Kind == space.Text && (v.Text != "unset" && strings.EqualFold(v.Text, "unset") || numeric && meansUnset.MatchString(v.Text)) {
			p.doubt(keyOf(param), "the server gets the word %s; to leave the setting out, write unset", v.Text)
		}
	}
}

// guessAtFlags stands in for the engine's help, with the flags that presets and built-in rules name.
func (p *Plan) guessAtFlags() {
	c := p.Campaign
	if c.Server.IsCustom() {
		return
	}
	dialect := c.Server.Dialect
	known := slices.Concat(slices.Collect(maps.Keys(dialect.Aliases)), slices.Collect(maps.Values(dialect.Aliases)), slices.Collect(maps.Keys(dialect.Defaults)))
	for _, r := range c.Rules {
		if r.Builtin() {
			known = slices.Concat(known, r.Settings, r.Ignores)
		}
	}
	for _, s := range p.settings() {
		// Short flags are too much alike: tp-size, dp-size, cp-size.
		name, _, _ := strings.Cut(s.name, ".")
		if meant := slipFor(name, known); s.scope == space.Flag && meant != "" && len(name) >= 10 {
			p.doubt(s.key, "this is unchecked, and close to a flag of %s; did you mean %s?", c.Server.Name, meant)
		}
	}
}

// slipFor returns the option that a word misses by one letter, by two that are swapped, or by case. It is "" if there is none, or the word is one.
func slipFor(word string, options []string) string {
	if slices.Contains(options, word) {
		return ""
	}
	letters := func(s string) string { return string(slices.Sorted(slices.Values([]rune(s)))) }
	for _, option := range slices.Sorted(slices.Values(options)) {
		a, b := strings.ToLower(word), strings.ToLower(option)
		if d := levenshtein.ComputeDistance(a, b); d <= 1 || d == 2 && letters(a) == letters(b) {
			return option
		}
	}
	return ""
}

func (p *Plan) doubt(key, format string, args ...any) {
	p.warnOnce(p.Campaign.Mistake(key, fmt.Sprintf(format, args...)).Error())
}

func (p *Plan) warnOnce(warning string) {
	if !slices.Contains(p.Warnings, warning) {
		p.Warnings = append(p.Warnings, warning)
	}
}
