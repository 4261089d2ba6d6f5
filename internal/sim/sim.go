// Package sim is a simulated SGLang on a simulated host of 8 GPUs, by default
// RTX PRO 6000 joined by PCIe. Its NCCL follows NCCL's source, and shares no code
// with the packages that read it. The server is a real process that streams over HTTP, prints
// logs and can crash. Its speed follows from a small model of batching, memory
// and communication, fitted to one real deployment: it predicts nothing about
// any other. No other package needs to know that it is simulated.
package sim

import (
	_ "embed"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// dirEnv names the folder where the server and nvidia-smi share the GPUs' state.
const dirEnv = "RINGTUNE_SIM_DIR"

const version = "0.5.15"

// Main runs "sglang serve FLAGS", "sglang version", "nvidia-smi QUERY" or a program of nccl-tests,
// and returns the exit status. A server that crashes kills its process, as SGLang does.
func Main(args []string) int {
	h, err := readHost(os.Getenv)
	if err != nil {
		fmt.Fprintln(os.Stderr, "simulator:", err)
		return 2
	}
	command := strings.Join(args[:min(len(args), 2)], " ")
	switch {
	case command == "sglang serve":
		return serve(args[2:])
	case command == "sglang version":
		fmt.Println("sglang version: " + version + "\ngit revision: simulated")
		return 0
	case len(args) > 0 && perfFunctions[args[0]] != "":
		return perf(h, args[0], args[1:])
	case len(args) > 0 && args[0] == "nvidia-smi":
		dir := os.Getenv(dirEnv)
		table, err := h.smi(args[1:], readGPUs(dir))
		if err == nil && dir != "" && command == "nvidia-smi topo" {
			err = h.writeSysfs(dir)
		}
		if err != nil {
			fmt.Println(err)
			return 2
		}
		fmt.Print(table)
		return 0
	}
	fmt.Fprintln(os.Stderr, "usage: sglang serve FLAGS | sglang version | nvidia-smi QUERY | all_reduce_perf FLAGS")
	return 2
}

// Install writes the programs sglang and nvidia-smi into dir, and returns their paths.
// Those of nccl-tests go beside them. All run "executable sim ...", and keep the simulated GPUs' state in dir.
func Install(dir, executable string) (sglang, nvidiaSMI string, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return "", "", err
	}
	if executable, err = filepath.Abs(executable); err != nil {
		return "", "", err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", "", fmt.Errorf("install the simulator: %w", err)
	}
	for _, name := range slices.AppendSeq([]string{"sglang", "nvidia-smi"}, maps.Keys(perfFunctions)) {
		script := fmt.Sprintf("#!/bin/sh\n# A simulated %s.\nexport %s=%s\nexec %s sim %[1]s \"$@\"\n",
			name, dirEnv, shellQuote(dir), shellQuote(executable))
		if err := replaceFile(filepath.Join(dir, name), []byte(script), 0o755); err != nil {
			return "", "", fmt.Errorf("install the simulator: %w", err)
		}
	}
	return filepath.Join(dir, "sglang"), filepath.Join(dir, "nvidia-smi"), nil
}

func shellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

// replaceFile never lets a reader see half of the data.
func replaceFile(path string, data []byte, mode os.FileMode) error {
	temporary := fmt.Sprintf("%s.%d", path, os.Getpid())
	if err := os.WriteFile(temporary, data, mode); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

//go:embed demo.yaml
var demo string

// Campaign gives the demo's campaign file, for the sglang that Install wrote.
func Campaign(sglang string) []byte {
	return []byte(strings.NewReplacer("SGLANG", strconv.Quote(sglang), "FOLDER", strconv.Quote(filepath.Dir(sglang))).Replace(demo))
}
