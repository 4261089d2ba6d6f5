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

	machine "github.com/ringtune/ringtune/internal/host"
)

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
		program := machine.Command{Argv: []string{executable, "sim", name}, Env: map[string]string{dirEnv: dir}}
		if err := replaceFile(filepath.Join(dir, name), program.Script("A simulated "+name+"."), 0o755); err != nil {
			return "", "", fmt.Errorf("install the simulator: %w", err)
		}
	}
	return filepath.Join(dir, "sglang"), filepath.Join(dir, "nvidia-smi"), nil
}

//go:embed demo.yaml
var demo string

// Campaign gives the demo's campaign file, for the sglang that Install wrote.
func Campaign(sglang string) []byte {
	return []byte(strings.NewReplacer("SGLANG", strconv.Quote(sglang), "FOLDER", strconv.Quote(filepath.Dir(sglang))).Replace(demo))
}
