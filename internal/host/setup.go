package host

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Wrapper returns the words to put before a bare command so that it starts in Dir and after Setup, or nil.
func (c Command) Wrapper(home string) []string {
	if c.Dir == "" && len(c.Setup) == 0 {
		return nil
	}
	shell := "/bin/sh"
	if len(c.Setup) > 0 {
		shell = "bash"
	}
	dir := c.ShellWord(AtHome(c.Dir, home), func(name string) string { return name })
	return []string{shell, "-c", c.prelude(dir) + `exec "$@"`, shell}
}

var usesModules = regexp.MustCompile(`\b(module|ml) `)

// loadModules does what only a login shell would have done.
const loadModules = `for f in /etc/profile.d/*{modules,lmod}.sh; do type module &>/dev/null || [[ ! -r $f ]] || source "$f"; done` + "\n"

// prelude changes the directory and runs the lines of Setup, in a shell that already has the command's variables.
func (c Command) prelude(quotedDir string) string {
	var b strings.Builder
	if c.Dir != "" {
		fmt.Fprintf(&b, "cd -- %s || { echo 'server.workdir: cannot enter the directory' >&2; exit 1; }\n", quotedDir)
	}
	if len(c.Setup) == 0 {
		return b.String()
	}
	// A sourced file would take the server's arguments for its own.
	b.WriteString(`ringtune_args=("$@"); set --` + "\n")
	if len(c.Env) > 0 {
		fmt.Fprintf(&b, "ringtune_variables=$(declare -p %s)\n", strings.Join(slices.Sorted(maps.Keys(c.Env)), " "))
	}
	b.WriteString(`ringtune_failed() { echo "server.setup: status $? from: $1" >&2; exit 1; }` + "\n")
	if slices.ContainsFunc(c.Setup, usesModules.MatchString) {
		b.WriteString(loadModules)
	}
	for _, line := range c.Setup {
		fmt.Fprintf(&b, "eval %s || ringtune_failed %[1]s\n", quote(line))
	}
	if len(c.Env) > 0 {
		b.WriteString(`eval "$ringtune_variables"` + "\n")
	}
	return b.String() + c.shellUnset() + `set -- "${ringtune_args[@]}"` + "\n"
}
