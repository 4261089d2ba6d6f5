package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// A client is a load generator's command.
type client struct {
	name string
	argv []string
}

// peers gives the other load generators, each with the load of the cost benchmark and the cheapest
// settings that still time every request: no display, no telemetry, and token counts from the server.
func (r *rig) peers(url string) ([]client, error) {
	model, errModel := installed("model")
	vllm, errVLLM := installed("vllm/bin/vllm")
	aiperf, errAIPerf := installed("aiperf/bin/aiperf")
	guidellm, errGuideLLM := installed("guidellm/bin/guidellm")
	hub := filepath.Join(r.dir, "hub")
	load := func(flags string) string {
		return fmt.Sprintf(flags, url, costStreams, costRounds*costStreams, costInput, costOutput)
	}
	return []client{
		{"vllm bench serve", command(vllm, load(`bench serve --base-url %s --model known --max-concurrency %d --num-prompts %d
			--dataset-name random --random-input-len %d --random-output-len %d --disable-tqdm`), "--tokenizer", model)},
		{"AIPerf", append([]string{"env", "HF_HUB_CACHE=" + hub}, command(aiperf, load(`profile --url %s --model known --endpoint-type completions --streaming
			--concurrency %d --request-count %d --isl %d --osl %d --use-server-token-count --export-level summary
			--ui none --no-gpu-telemetry --no-server-metrics --tokenizer local/model`), "--artifact-dir", filepath.Join(r.dir, "aiperf"))...)},
		{"GuideLLM", command(guidellm, load(`run --disable-console
			--backend kind=openai_http,target=%s,model=known,request_format=/v1/completions,timeout_connect=120
			--profile kind=concurrent,streams=%d
			--constraint kind=max_requests,count=%d --data kind=synthetic_text,prompt_tokens=%d,output_tokens=%d
			--metrics kind=generative,sample_size=0`),
			"--tokenizer", "kind=huggingface_auto,model="+model, "--output", "kind=json,path="+filepath.Join(r.dir, "guidellm.json"))},
	}, errors.Join(errModel, errVLLM, errAIPerf, errGuideLLM, cacheModel(hub, model))
}

// cacheModel files a model as local/model in a hub cache, the only place where AIPerf looks when offline.
func cacheModel(hub, model string) error {
	repo := filepath.Join(hub, "models--local--model")
	return errors.Join(
		os.MkdirAll(filepath.Join(repo, "refs"), 0o700),
		os.MkdirAll(filepath.Join(repo, "snapshots"), 0o700),
		os.WriteFile(filepath.Join(repo, "refs", "main"), []byte("only"), 0o600),
		os.Symlink(model, filepath.Join(repo, "snapshots", "only")),
	)
}
