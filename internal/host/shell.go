package host

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Script returns a POSIX shell script that runs the command, under the given comment lines.
// It takes secrets from its own environment, and passes its own arguments on.
func (c Command) Script(comments ...string) []byte {
	script := []byte("#!/bin/sh\n")
	for _, comment := range comments {
		script = fmt.Appendf(script, "# %s\n", strings.Join(strings.Fields(comment), " "))
	}
	script = append(script, "set -eu\n"+`ulimit -n "$(ulimit -Hn)" 2>/dev/null || true # a file for each stream`+"\n"...)
	for _, name := range c.Secrets {
		script = fmt.Appendf(script, ": \"${%s:?export this secret first}\"\n", name)
	}
	return fmt.Appendf(script, "%sexec %s \"$@\"\n", c.shellEnv(), c.shellArgv())
}

// Shell returns the command as lines to paste into a POSIX shell.
func (c Command) Shell() string { return c.shellEnv() + c.shellArgv() }

func (c Command) shellEnv() string {
	var b strings.Builder
	if len(c.Unset) > 0 {
		fmt.Fprintf(&b, "unset %s\n", strings.Join(c.Unset, " "))
	}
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
	if word == "" {
		return "''"
	}
	var b strings.Builder
	word, atHome := cutHome(word)
	if atHome {
		b.WriteString(`"$HOME"`)
	}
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
