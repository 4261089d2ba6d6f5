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

	swept, err := sweep(ctx, "")
	if err != nil {
		facts.Problems = append(facts.Problems, err.Error()+"; look for it with nvidia-smi, and reboot the host if it stays")
	}
	facts.Notes = swept

	if source, err := a.gpus.open(); err != nil {
		facts.GPUError = err.Error()
	} else {
		facts.GPUs, facts.GPUSource, facts.Driver = a.gpus.visible(env), source.Name(), source.Driver()
	}
	a.gpus.survey(ctx, &facts)

	if r.Command.Container != nil {
		err = a.examineContainer(ctx, r, &facts)
	} else {
		facts.Notes = append(facts.Notes, staleLocks(env)...)
		err = a.examineSetup(ctx, r, &facts)
	}
	if err != nil {
		facts.Problems = append(facts.Problems, err.Error())
	}
	return facts, ctx.Err()
}

// sweep says what it cleared away, if anything.
func sweep(ctx context.Context, owner string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, stopGrace+supervise.KillTimeout)
	defer cancel()
	swept, err := supervise.Sweep(ctx, owner)
	notes := sweptContainers(swept.Containers)
	if swept.Processes+swept.Segments > 0 {
		notes = append(notes, fmt.Sprintf("cleared away %d processes and %d files of shared memory that a killed ringtune had left", swept.Processes, swept.Segments))
	}
	return notes, err
}

var modelFiles = []string{".safetensors", ".bin", ".pt", ".gguf", ".json", ".model"}

// hubCache returns where Hugging Face's libraries keep models.
func hubCache(env []string) string {
	hub, _ := variable(env, "HF_HUB_CACHE")
	return cmp.Or(hub, filepath.Join(cacheDir(env, "HF_HOME", "huggingface"), "hub"))
}

// modelDigest identifies a model's files at path, or else its revision in the cache hub. It gives "" if it finds neither.
// Hashing hundreds of gigabytes would cost a launch, so it takes each file's name, size and two ends.
func modelDigest(name, path, hub string) string {
	info, err := os.Stat(path)
	if err != nil {
		revision, _ := os.ReadFile(filepath.Join(hub, "models--"+strings.ReplaceAll(name, "/", "--"), "refs", "main"))
		return string(revision[:min(len(revision), 12)])
	}

	paths := []string{path}
	if entries, _ := os.ReadDir(path); info.IsDir() {
		paths = nil
		for _, entry := range entries {
			if slices.Contains(modelFiles, filepath.Ext(entry.Name())) {
				paths = append(paths, filepath.Join(path, entry.Name()))
			}
		}
	}
	hash := sha256.New()
	for _, file := range paths {
		hashEnds(hash, file)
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
