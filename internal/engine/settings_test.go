package engine

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ringtune/ringtune/space"
)

// The fixtures are excerpts of what the engines gave on a CPU, when launched with these flags.
const (
	sglangFlags = "attention-backend=torch_native dtype=float32 context-length=1k max-total-tokens=8k max-running-requests=4000 " +
		"mem-fraction-static=0.50 chunked-prefill-size=512 disable-overlap-schedule api-key=literal-key-1234 kv-cache-dtype=auto disable-cuda-graph " +
		"cuda-graph-max-bs-decode=8 enable-dp-attention schedule-conservativeness=1 enable-mixed-chunk tp=1"
	vllmFlags = "dtype=float enforce-eager max-model-len=1K max-num-seqs=2 max-num-batched-tokens=2k kv-cache-memory-bytes=500M no-enable-prefix-caching " +
		"api-key=literal-key-1234 hf-token=literal-token-5678 async-scheduling block-size=32 gpu-memory-utilization=0.50 no-disable-custom-all-reduce " +
		"kv-cache-dtype=auto scheduling-policy=priority distributed-executor-backend=uni"
)

func flagsOf(line string) map[string]space.Value {
	flags := map[string]space.Value{}
	for word := range strings.FieldsSeq(line) {
		name, text, valued := strings.Cut(word, "=")
		if flags[name] = space.Scalar(text); !valued {
			flags[name] = space.Value{Kind: space.Switch, Text: "true"}
		}
	}
	return flags
}

func TestSettingsOfRealEngines(t *testing.T) {
	fixture := func(name string) []byte {
		text, _ := os.ReadFile("testdata/" + name)
		return text
	}
	const vllmLog, vllmMetrics = "vllm-0.32.0-start.log", "vllm-0.32.0-metrics.txt"
	for name, c := range map[string]struct {
		engine                *Engine
		log                   string
		pages                 map[string]string
		flags, some, override string
	}{
		"sglang": {
			engine: sglang, pages: map[string]string{"/server_info": "sglang-0.5.23-info.json"}, flags: sglangFlags,
			some:     "mem-fraction-static=0.5 context-length=1000 page-size=1 kv-cache-tokens=8000 cuda-graph-backend-decode=disabled",
			override: "[{enable-dp-attention true false}]",
		},
		"an older sglang behind a script": {
			engine: custom, pages: map[string]string{"/get_server_info": "sglang-0.5.23-info.json"}, flags: "tensor_parallel_size=2",
			override: "[{tp-size 2 1}]",
		},
		"vllm": {
			engine: vllm, log: vllmLog, pages: map[string]string{"/metrics/": vllmMetrics}, flags: vllmFlags,
			some:     "dtype=float32 max-model-len=1024 max-num-batched-tokens=2000 block-size=32 enable-prefix-caching=false moe-backend=auto",
			override: "[{disable-custom-all-reduce false true}]",
		},
		"vllm's log alone": {
			engine: vllm, log: vllmLog, flags: `cc={"cudagraph_mode":"FULL"}`, some: "kv-cache-tokens=11360 kv-cache-dtype=auto",
			override: "[{compilation-config.cudagraph_mode FULL NONE}]",
		},
		"vllm in development mode": {
			engine: vllm, pages: map[string]string{"/server_info?config_format=json": "vllm-0.32.0-info.json"}, flags: vllmFlags,
			some:     "dtype=float32 max-num-seqs=2 scheduling-policy=priority kv-cache-memory-bytes=524288000 optimization-level=2",
			override: "[{async-scheduling true false} {disable-custom-all-reduce false true} {distributed-executor-backend uni mp}]",
		},
		"another server": {engine: custom, pages: map[string]string{"/server_info": vllmLog}, flags: vllmFlags, override: "[]"},
	} {
		e, reported := c.engine.Settings(fixture(c.log), func(path string) []byte {
			if file, ok := c.pages[path]; ok {
				return fixture(file)
			}
			return nil
		})
		for flag, want := range flagsOf(c.some) {
			if reported[flag] != want.Text {
				t.Errorf("%s: %s is %q, want %s", name, flag, reported[flag], want)
			}
		}
		if all := fmt.Sprint(reported); strings.Contains(all, "literal") || strings.Contains(all, "None") || len(all) > 2500 {
			t.Errorf("%s: reported %s", name, all)
		}
		if got := fmt.Sprint(e.Overrides(flagsOf(c.flags), reported)); got != c.override {
			t.Errorf("%s: overrides %s, want %s", name, got, c.override)
		}
	}
}

func TestOverridesGoByMeaning(t *testing.T) {
	const perGroup = `"internal_states":[{"effective_max_running_requests_per_dp":12}]`
	for _, c := range []struct{ flags, info, want string }{
		{"mem-fraction-static=0.90 max-total-tokens=1M context-length=8Ki", `"mem_fraction_static":0.9,"max_total_tokens":1000000,"context_length":8192`, ""},
		{"dtype=half kv-cache-dtype=bf16 speculative-algorithm=nextn", `"dtype":"float16","kv_cache_dtype":"bfloat16","speculative_algorithm":"EAGLE"`, ""},
		{"moe-runner-backend=auto context-length=-1 quantization=awq", `"moe_runner_backend":"triton","context_length":4096,"quantization":"awq_marlin"`, ""},
		{"host=0.0.0.0 port=1 page-size={node_rank}", `"host":"127.0.0.1","port":2,"page_size":1`, ""},
		{"attention-backend=fa3 enable-mixed-chunk", `"attention_backend":"triton","enable_mixed_chunk":false`, "{attention-backend fa3 triton} {enable-mixed-chunk true false}"},
		{"mem-fraction-static=0.8", `"mem_fraction_static":0.6799999999999999`, "{mem-fraction-static 0.8 0.68}"},
		{"max-running-requests=100", `"max_running_requests":100,` + perGroup, "{max-running-requests 100 12}"},
		{"max-running-requests=100 dp-size=8", `"max_running_requests":100,"dp_size":8,"enable_dp_attention":true,` + perGroup, ""},
		{
			"dp-size=8 enable-dp-attention chunked-prefill-size=8k max-running-requests=96",
			`"dp_size":1,"attn_dp_size":8,"enable_dp_attention":true,"chunked_prefill_size":1000,"max_running_requests":96,` + perGroup,
			"{chunked-prefill-size 8k 1000}",
		},
	} {
		_, reported := sglang.Settings(nil, func(string) []byte { return []byte("{" + c.info + "}") })
		if got := fmt.Sprint(sglang.Overrides(flagsOf(c.flags), reported)); got != "["+c.want+"]" {
			t.Errorf("%s: got %s, want %s", c.flags, got, c.want)
		}
	}
}
