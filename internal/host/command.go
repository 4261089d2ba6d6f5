package host

import (
	"maps"
	"slices"
	"strings"
)

// Command is a process to start on a host. The same Command serves launches and exported scripts.
//
// Its arguments and variables may hold what only the last moment can fill in:
// {host}, {port}, {secret:NAME} for a name in Secrets, and a leading ~ for the home directory.
type Command struct {
	Argv    []string          `json:"argv"`
	Env     map[string]string `json:"env,omitempty"`
	Unset   []string          `json:"unset,omitempty"`   // variables removed from the host's environment
	Secrets []string          `json:"secrets,omitempty"` // names only
}

// Loopback is the only address on which a trial's server listens.
const Loopback = "127.0.0.1"

// Address is where a server listens.
type Address struct {
	Host string `json:"host"`
	Port string `json:"port"`
}

// Fill replaces {host} and {port} in text.
func (a Address) Fill(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "{host}", a.Host), "{port}", a.Port)
}

// At returns the command with its address filled in.
func (c Command) At(a Address) Command { return c.rewrite(a.Fill) }

// Resolve returns the arguments and the whole environment of the process, given the host's environment.
func (c Command) Resolve(environ []string, home string, secrets map[string]string) (argv, env []string) {
	var pairs []string
	for _, name := range c.Secrets {
		pairs = append(pairs, secretMark(name), secrets[name])
	}
	reveal := strings.NewReplacer(pairs...)
	c = c.rewrite(func(word string) string {
		if rest, ok := cutHome(word); ok {
			word = home + rest
		}
		return reveal.Replace(word)
	})

	for _, entry := range environ {
		name, _, _ := strings.Cut(entry, "=")
		if _, replaced := c.Env[name]; !replaced && !slices.Contains(c.Unset, name) {
			env = append(env, entry)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		env = append(env, name+"="+c.Env[name])
	}
	return c.Argv, env
}

func (c Command) rewrite(f func(string) string) Command {
	c.Argv, c.Env = slices.Clone(c.Argv), maps.Clone(c.Env)
	for i, arg := range c.Argv {
		c.Argv[i] = f(arg)
	}
	for name, value := range c.Env {
		c.Env[name] = f(value)
	}
	return c
}

func secretMark(name string) string { return "{secret:" + name + "}" }

func cutHome(word string) (rest string, ok bool) {
	if word == "~" || strings.HasPrefix(word, "~/") {
		return word[1:], true
	}
	return word, false
}
