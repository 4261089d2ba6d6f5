package engine

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Reported beside the flags.
const (
	kvTokens        = "kv-cache-tokens"
	runningPerGroup = "max-running-requests-per-dp"
)

var (
	plainValue = regexp.MustCompile(`^[\w.+-]{1,40}$`)
	label      = regexp.MustCompile(`(\w+)="([^"]*)"`)
)

// SettingLines returns the lines of a log that Settings reads.
func SettingLines(log []byte) []byte {
	var kept []byte
	for line := range bytes.Lines(log) {
		if slices.ContainsFunc(logMarks, func(mark string) bool { return bytes.Contains(line, []byte(mark)) }) {
			kept = append(kept, line...)
		}
	}
	return kept
}

// Settings returns, by flag, what a running server says of the settings that bear on its speed, and the
// engine whose flags those are: a custom server may answer as either. get returns a page, or nil.
func (e *Engine) Settings(log []byte, get func(path string) []byte) (*Engine, map[string]string) {
	for _, known := range []*Engine{sglang, vllm} {
		if e != known && !e.IsCustom() {
			continue
		}
		if reported := settingsOf[known].read(SettingLines(log), get); len(reported) > 0 {
			return known, reported
		}
	}
	return e, nil
}

func (f settingsFacts) read(log []byte, get func(path string) []byte) map[string]string {
	reported := map[string]string{}
	note := func(flag, value string) bool {
		value = strings.TrimPrefix(value, "torch.")
		if value == "True" || value == "False" {
			value = strings.ToLower(value)
		}
		ok := value != "None" && plainValue.MatchString(value)
		if ok {
			reported[flag] = value
		}
		return ok
	}
	for flag, pattern := range f.logged {
		if m := pattern.FindSubmatch(log); m != nil {
			note(flag, strings.ReplaceAll(string(m[1]), ",", ""))
		}
	}
	values := f.fetch(get)
	for _, field := range f.fields {
		for _, path := range field.paths {
			if note(field.flag, values[f.root+path]) {
				break
			}
		}
	}
	if f.adjust != nil {
		f.adjust(reported)
	}
	return reported
}

// fetch returns every scalar that the server's pages hold, by path.
func (f settingsFacts) fetch(get func(path string) []byte) map[string]string {
	first := func(paths ...string) []byte {
		for _, path := range paths {
			if page := get(path); page != nil {
				return page
			}
		}
		return nil
	}
	values := map[string]string{}
	if f.series != "" {
		_, rest, _ := strings.Cut("\n"+string(first("/metrics", "/metrics/")), "\n"+f.series+"{")
		line, _, _ := strings.Cut(rest, "\n")
		for _, m := range label.FindAllStringSubmatch(line, -1) {
			values[f.root+f.seriesPath+m[1]] = m[2]
		}
	}
	var info any
	if json.Unmarshal(first(f.pages...), &info) == nil {
		flatten(info, "", values)
	}
	return values
}

func flatten(node any, path string, into map[string]string) {
	name := strings.TrimSuffix(path, ".")
	switch node := node.(type) {
	case map[string]any:
		for key, child := range node {
			flatten(child, path+key+".", into)
		}
	case []any:
		if len(node) > 0 {
			flatten(node[0], path+"0.", into)
		}
	case string:
		into[name] = node
	case bool:
		into[name] = strconv.FormatBool(node)
	case float64:
		into[name] = strconv.FormatFloat(node, 'g', 15, 64) // which makes 0.8 × 0.85 come to 0.68
	}
}

// capRunningRequests puts in what SGLang's schedulers allow, since its arguments do not show a cap by the KV cache.
func capRunningRequests(reported map[string]string) {
	number := func(flag string) int {
		n, _ := strconv.Atoi(reported[flag])
		return n
	}
	groups, each := max(number("attn-dp-size"), 1), number(runningPerGroup)
	if groups == 1 && reported["enable-dp-attention"] == "true" {
		groups = max(number("dp-size"), 1)
	}
	if asked := number("max-running-requests"); each > 0 && (asked == 0 || each < asked/groups) {
		reported["max-running-requests"] = strconv.Itoa(each * groups)
	}
	delete(reported, runningPerGroup)
}
