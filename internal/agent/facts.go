package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/ringtune/ringtune/internal/host"
	"github.com/ringtune/ringtune/internal/supervise"
	"github.com/ringtune/ringtune/internal/wire"
)

func (a *agent) facts(ctx context.Context, r wire.FactsRequest) (host.Facts, error) {
	facts := host.Facts{Platform: runtime.GOOS + "/" + runtime.GOARCH, CPUs: runtime.NumCPU(), OpenFiles: supervise.OpenFileLimit()}
	facts.Hostname, _ = os.Hostname()
	facts.Dir, _ = os.Getwd()
	env := a.spec(r.Process).Env
	facts.Model = modelDigest(r.Model, env)

	swept, err := sweep(ctx, "")
	if err != nil {
		facts.Problems = append(facts.Problems, err.Error()+"; look for it with nvidia-smi, and reboot the host if it stays")
	}
	facts.Notes = slices.Concat(swept, staleLocks(env))

	if source, err := a.gpus.open(); err != nil {
		facts.GPUError = err.Error()
	} else {
		facts.GPUs, facts.GPUSource, facts.Driver = a.gpus.visible(env), source.Name(), source.Driver()
	}
	return facts, nil
}

// sweep says what it cleared away, if anything.
func sweep(ctx context.Context, owner string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, stopGrace+supervise.KillTimeout)
	defer cancel()
	swept, err := supervise.Sweep(ctx, owner)
	if swept == (supervise.Swept{}) {
		return nil, err
	}
	return []string{fmt.Sprintf("cleared away %d processes and %d files of shared memory that a killed ringtune had left", swept.Processes, swept.Segments)}, err
}

var modelFiles = []string{".safetensors", ".bin", ".pt", ".gguf", ".json", ".model"}

// modelDigest identifies a model's files, or its revision in the Hugging Face cache. It gives "" if it finds neither.
// Hashing hundreds of gigabytes would cost a launch, so it takes each file's name, size and two ends.
func modelDigest(model string, env []string) string {
	home, _ := variable(env, "HOME")
	if rest, ok := strings.CutPrefix(model, "~/"); ok {
		model = filepath.Join(home, rest)
	}
	info, err := os.Stat(model)
	if err != nil {
		hub, _ := variable(env, "HF_HUB_CACHE")
		hub = cmp.Or(hub, filepath.Join(cacheDir(env, "HF_HOME", "huggingface"), "hub"))
		revision, _ := os.ReadFile(filepath.Join(hub, "models--"+strings.ReplaceAll(model, "/", "--"), "refs", "main"))
		return string(revision[:min(len(revision), 12)])
	}

	paths := []string{model}
	if entries, _ := os.ReadDir(model); info.IsDir() {
		paths = nil
		for _, entry := range entries {
			if slices.Contains(modelFiles, filepath.Ext(entry.Name())) {
				paths = append(paths, filepath.Join(model, entry.Name()))
			}
		}
	}
	hash := sha256.New()
	for _, path := range paths {
		hashEnds(hash, path)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:6])
}

func hashEnds(hash io.Writer, path string) {
	const end = 16 << 10
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return
	}
	fmt.Fprintln(hash, filepath.Base(path), info.Size())
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		_, _ = io.Copy(hash, io.MultiReader(io.NewSectionReader(file, 0, end), io.NewSectionReader(file, max(0, info.Size()-end), end)))
	}
}
