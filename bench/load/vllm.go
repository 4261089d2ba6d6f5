package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const vllmStreams = 8

// againstVLLM compares both clients' tok/s with the counter of a real vLLM, run on the CPU.
func againstVLLM(ctx context.Context, r *rig) error {
	model, errModel := installed("model")
	vllm, errVLLM := installed("vllm/bin/vllm")
	address, err := freeAddress()
	if err := errors.Join(errModel, errVLLM, err); err != nil {
		return err
	}
	_, port, _ := net.SplitHostPort(address)
	argv := command("env", "VLLM_ENABLE_V1_MULTIPROCESSING=0 VLLM_CPU_OMP_THREADS_BIND=nobind OMP_NUM_THREADS=1", vllm, "serve", model)
	argv = append(argv, strings.Fields(`--host 127.0.0.1 --port `+port+` --served-model-name smol --dtype float32
		--enforce-eager --max-model-len 1024 --kv-cache-memory-bytes 500000000`)...)
	server, err := r.startServer(ctx, address, argv...)
	if err != nil {
		return err
	}
	defer server.stop()

	header("Client", "Span", "Its tok/s", "Engine's counter", "Error", "Counter while all streams run", "Share of the span")
	if err := r.ringtuneOnVLLM(ctx, server); err != nil {
		return err
	}
	return r.peerOnVLLM(ctx, server, vllm, model)
}

func (r *rig) ringtuneOnVLLM(ctx context.Context, server *endpoint) error {
	stopWatching := watch(server)
	result, _, err := r.bench(ctx, server.url, fmt.Sprintf("--concurrency %d --input-tokens 32 --output-tokens 32-96 --warmup 10s --window 40s", vllmStreams))
	ended, readings := time.Now(), stopWatching()
	if err != nil {
		return err
	}
	got := result.Metrics["output_tok_s"]
	window := readings.between(ended.Add(-time.Duration(result.WindowS*float64(time.Second))), ended)
	vllmRow("ringtune", result.WindowS, got, window)
	r.require(math.Abs(got/window.rate()-1) <= 0.03, "tok/s is over 3%% from the engine's counter")
	r.require(math.Abs(got/result.Engine["output_tok_s"]-1) <= 0.03, "tok/s is over 3%% from ringtune's own reading of the counter")
	r.require(len(result.Errors) == 0, "requests failed: %s", result.FirstError)
	row("ringtune, with its own reading", fmt.Sprintf("%.1f s", result.WindowS), fmt.Sprintf("%.1f", got),
		fmt.Sprintf("%.1f", result.Engine["output_tok_s"]), percent(got/result.Engine["output_tok_s"]-1), "", "")
	return nil
}

func (r *rig) peerOnVLLM(ctx context.Context, server *endpoint, vllm, model string) error {
	path := filepath.Join(r.dir, "result.json")
	p, err := r.start(ctx, command(vllm, fmt.Sprintf(`bench serve --base-url %s --model smol --max-concurrency %d --num-prompts %d
		--dataset-name random --random-input-len 32 --random-output-len 64 --random-range-ratio {"input":0,"output":0.5}
		--temperature 0 --disable-tqdm --save-result`, server.url, vllmStreams, 4*vllmStreams), "--tokenizer", model, "--result-filename", path)...)
	if err != nil {
		return err
	}
	stopWatching := watch(server)
	err = p.wait()
	readings := stopWatching()
	if err != nil {
		return err
	}
	var result struct {
		Seconds float64 `json:"duration"`
		Rate    float64 `json:"output_throughput"`
	}
	text, err := os.ReadFile(path)
	if err := errors.Join(err, json.Unmarshal(text, &result)); err != nil {
		return err
	}
	ended := readings.lastToken()
	vllmRow("vllm bench serve", result.Seconds, result.Rate, readings.between(ended.Add(-time.Duration(result.Seconds*float64(time.Second))), ended))
	return nil
}

func vllmRow(name string, seconds, got float64, span trace) {
	rate, share := span.whileRunning(vllmStreams)
	row(name, fmt.Sprintf("%.1f s", seconds), fmt.Sprintf("%.1f", got), fmt.Sprintf("%.1f", span.rate()),
		percent(got/span.rate()-1), fmt.Sprintf("%.1f", rate), fmt.Sprintf("%.0f%%", 100*share))
}
