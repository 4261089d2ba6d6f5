package engine

import (
	_ "embed"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ringtune/ringtune/internal/host"
)

//go:embed versions.py
var listPackages string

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

var (
	ncclPackage = regexp.MustCompile(`(?m)^package nvidia[-_]nccl[-_]cu\d+ (\d+\.\d+\.\d+)\S*\r?\n`)
	ncclLibrary = regexp.MustCompile(`(?m)^nccl (\w+) (\d+) (.+?)\r?\n`)
)

// ReadVersions puts what a probe printed into facts, and reports whether the engine was there.
// If not, it was some other Python, whose NCCL says nothing of the engine's.
func (e *Engine) ReadVersions(output string, facts *host.Facts) bool {
	if facts.EngineVersion = e.version(output); facts.EngineVersion == "" {
		return false
	}
	readNCCL(output, facts, e)
	return true
}

// PythonProbe returns a command that asks any Python what it has.
func PythonProbe(python string) []string { return []string{python, "-c", listPackages} }

// ReadPython puts what a PythonProbe printed into facts. Engines go by name and version.
func ReadPython(output string, facts *host.Facts) {
	var found []*Engine
	var versions []string
	for _, e := range engines {
		if version := e.version(output); version != "" {
			found, versions = append(found, e), append(versions, e.Name+" "+version)
		}
	}
	facts.EngineVersion = strings.Join(versions, ", ")
	readNCCL(output, facts, found...)
}

func (e *Engine) version(output string) string {
	own := regexp.MustCompile(`(?m)^(?:package ` + e.Name + `(?:[-_]cpu)? |` + e.Name + ` version: )?(\d+\.\d+\S*)\r?$`)
	if m := own.FindStringSubmatch(output); m != nil {
		return m[1]
	}
	return ""
}

// readNCCL takes the library that an engine's variable names, or else torch's, or else a package's word.
func readNCCL(output string, facts *host.Facts, users ...*Engine) {
	for _, m := range ncclLibrary.FindAllStringSubmatch(output, -1) {
		user, version, file := m[1], ncclVersion(m[2]), m[3]
		if user != "torch" && !slices.ContainsFunc(users, func(e *Engine) bool { return user == strings.ToUpper(e.Name)+"_NCCL_SO_PATH" }) {
			continue
		}
		if version == "" {
			facts.Notes = append(facts.Notes, fmt.Sprintf("%s, which %s names, does not load as NCCL; correct the path", file, user))
			continue
		}
		if facts.NCCLVersion != "" && facts.NCCLVersion != version {
			facts.Notes = append(facts.Notes, fmt.Sprintf("%s gives the engine NCCL %s, and torch.distributed still loads %s; put %s in LD_PRELOAD too", user, version, facts.NCCLVersion, file))
		}
		facts.NCCLVersion, facts.NCCLLibrary = version, file
	}
	// Two builds of NCCL overwrite each other's files, so then their metadata says nothing.
	if all := ncclPackage.FindAllStringSubmatch(output, -1); facts.NCCLVersion == "" && len(all) == 1 {
		facts.NCCLVersion = all[0][1]
	}
}

// ncclVersion spells what ncclGetVersion gives: 22707, or up to 2.8, 2804.
func ncclVersion(code string) string {
	switch n, _ := strconv.Atoi(code); {
	case n >= 20900:
		return fmt.Sprintf("%d.%d.%d", n/10000, n/100%100, n%100)
	case n >= 2000 && n < 2900:
		return fmt.Sprintf("2.%d.%d", n/100%10, n%100)
	}
	return ""
}
