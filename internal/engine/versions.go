package engine

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// Package metadata answers at once, where importing an engine takes many seconds.
const listPackages = `import importlib.metadata as m; [print("package", d.name, d.version) for d in m.distributions()]`

// withPythonOf runs the code $2 in the interpreter that the script $1 names, or else in the one beside it.
const withPythonOf = `p=$(command -v "$1") && read -r line < "$p" || exit
case $line in '#!'*python*) exec ${line#??} -c "$2";; esac
exec "${p%/*}/python" -c "$2"`

// VersionProbes returns commands whose output may hold versions, cheapest first.
// A wrapper script gets none, because running it could start a server.
func (e *Engine) VersionProbes(command []string) [][]string {
	switch i, python := e.program(command); {
	case i < 0:
		return nil
	case python:
		return [][]string{slices.Concat(command[:i+1], []string{"-c", listPackages})}
	default:
		return [][]string{
			slices.Concat(command[:i], []string{"sh", "-c", withPythonOf, "sh", command[i], listPackages}),
			slices.Concat(command[:i+1], e.versionArgs),
		}
	}
}

// program returns where a command names Python with a module, or the engine's own serve command, or else -1.
func (e *Engine) program(command []string) (at int, python bool) {
	for i, arg := range command {
		switch program, rest := path.Base(arg), command[i+1:]; {
		case e.IsCustom(), i > 0 && !passesOn(command[0]):
			return -1, false
		case strings.HasPrefix(program, "python") && slices.Contains(rest, "-m"):
			return i, true
		case program == e.Name && len(rest) > 0 && rest[0] == "serve":
			return i, false
		}
	}
	return -1, false
}

// StartedBy reports whether a command is known to start the engine itself.
func (e *Engine) StartedBy(command []string) bool {
	at, _ := e.program(command)
	return at >= 0
}

// passesOn reports whether a program is known to run the rest of its arguments and nothing else.
func passesOn(program string) bool {
	return slices.Contains([]string{"env", "nice", "numactl", "taskset", "uv", "conda", "mamba", "micromamba", "nvidia_entrypoint.sh"}, path.Base(program))
}

var ncclPackage = regexp.MustCompile(`(?m)^package nvidia[-_]nccl[-_]cu\d+ (\d\S*)`)

// ParseVersions reads the output of a probe. What it does not find is empty.
func (e *Engine) ParseVersions(output string) (engine, nccl string) {
	own := regexp.MustCompile(`(?m)^(?:package ` + e.Name + `(?:[-_]cpu)? |` + e.Name + ` version: )?(\d+\.\d+\S*)\r?$`)
	m := own.FindStringSubmatch(output)
	if m == nil {
		return "", "" // some other Python, whose NCCL says nothing of the engine's
	}
	// Two builds of NCCL overwrite each other's files, so then the version is unknown.
	if all := ncclPackage.FindAllStringSubmatch(output, -1); len(all) == 1 {
		nccl = all[0][1]
	}
	return m[1], nccl
}
