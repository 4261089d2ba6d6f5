// Command load checks the figures of docs/benchmarks.md. It drives the built ringtune as a user would,
// prints a Markdown table, and fails if a target is missed. It needs Linux.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

const usage = `usage: go run ./bench/load accuracy|vllm|cost|scale

vllm and cost need $RINGTUNE_ENGINES: a folder filled by
test/engines/setup.sh DIR vllm, and for cost also by bench/load/setup.sh DIR.`

var benchmarks = map[string]func(context.Context, *rig) error{
	"accuracy": accuracy,
	"vllm":     againstVLLM,
	"cost":     cost,
	"scale":    scale,
}

func main() {
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 2 && args[0] == "serve":
		err = serve(args[1])
	case len(args) == 1 && benchmarks[args[0]] != nil:
		err = run(benchmarks[args[0]])
	default:
		fmt.Fprintln(os.Stderr, usage)
		os.Exit(2)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "load:", err)
		os.Exit(1)
	}
}

func run(benchmark func(context.Context, *rig) error) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "ringtune-load-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	r := &rig{dir: dir}
	if err := r.build(ctx); err != nil {
		return err
	}
	before := loadAverage()
	err = benchmark(ctx, r)
	fmt.Printf("\nLoad average: %s before, %s after.\n", before, loadAverage())
	return errors.Join(append(r.misses, err)...)
}
