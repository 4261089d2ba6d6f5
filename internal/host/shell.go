package host

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// homeMark stands for the home directory anywhere in a word. No real word can hold it.
const homeMark = "\x00"

const needBash = `[ -n "$BASH_VERSION" ] || exec bash "$0" "$@"` + "\n"

// Script returns a shell script that runs the command, under the given comment lines.
// It takes secrets from its own environment, and passes its own arguments on.
func (c Command) Script(comments ...string) []byte {
	c = c.outermost()
	script, mode := []byte("#!/bin/sh\n"), "set -eu\n"
	if len(c.Setup) > 0 { // what it sources is seldom written for set -eu
		script, mode = []byte("#!/usr/bin/env bash\n"), needBash
	}
	for _, comment := range comments {
		script = fmt.Appendf(script, "# %s\n", strings.Join(strings.Fields(comment), " "))
	}
	script = append(script, mode+`ulimit -n "$(ulimit -Hn)" 2>/dev/null || true # a file for each stream`+"\n"...)
	for _, name := range c.Secrets {
		script = fmt.Appendf(script, ": \"${%s:?export this secret first}\"\n", name)
	}
	return fmt.Appendf(script, "%s%sexec %s \"$@\"\n", c.shellEnv(), c.prelude(), c.shellArgv())
}

// Shell returns the command as lines to paste into a shell.
func (c Command) Shell() string {
	c = c.outermost()
	var lines []string
	if c.Dir != "" {
		lines = append(lines, "cd "+c.shellWord(c.Dir))
	}
	return strings.Join(slices.Concat(lines, c.Setup, []string{c.shellEnv() + c.shellArgv()}), "\n")
}

// outermost returns what a person would type: for a container, the runtime's command.
func (c Command) outermost() Command {
	if c.Container == nil {
		return c
	}
	client, inside := c.Contain(homeMark)
	client.Argv = slices.Concat(client.Argv, []string{"--entrypoint", inside[0], c.Container.Image}, inside[1:])
	return client
}

func (c Command) shellUnset() string {
	if len(c.Unset) == 0 {
		return ""
	}
	return "unset " + strings.Join(c.Unset, " ") + "\n"
}

func (c Command) shellEnv() string {
	var b strings.Builder
	b.WriteString(c.shellUnset())
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		fmt.Fprintf(&b, "export %s=%s\n", name, c.shellWord(c.Env[name]))
	}
	return b.String()
}

// shellArgv starts a line at each long flag.
func (c Command) shellArgv() string {
	var b strings.Builder
	for i, arg := range c.Argv {
		switch {
		case i == 0:
		case strings.HasPrefix(arg, "--"):
			b.WriteString(" \\\n  ")
		default:
			b.WriteString(" ")
		}
		b.WriteString(c.shellWord(arg))
	}
	return b.String()
}

var (
	plainWord     = regexp.MustCompile(`^[\w@%+=:,./-]*$`)
	secretPattern = regexp.MustCompile(`\{secret:(\w+)\}`)
)

// shellWord quotes a word, leaving the home directory and secrets for the shell to fill in.
func (c Command) shellWord(word string) string {
	pieces := strings.Split(AtHome(word, homeMark), homeMark)
	for i, piece := range pieces {
		if piece != "" || len(pieces) == 1 {
			pieces[i] = c.quoteAroundSecrets(piece)
		}
	}
	return strings.Join(pieces, `"$HOME"`)
}

func (c Command) quoteAroundSecrets(word string) string {
	if word == "" {
		return "''"
	}
	var b strings.Builder
	done := 0
	for _, m := range secretPattern.FindAllStringSubmatchIndex(word, -1) {
		if name := word[m[2]:m[3]]; slices.Contains(c.Secrets, name) {
			b.WriteString(quote(word[done:m[0]]) + `"$` + name + `"`)
			done = m[1]
		}
	}
	return b.String() + quote(word[done:])
}

func quote(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
