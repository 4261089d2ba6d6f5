package engine

import (
	"regexp"
	"slices"
	"strings"
)

// settingsFacts is where an engine tells the settings that it runs with. Only those listed are ever read,
// since the same places hold keys and tokens.
type settingsFacts struct {
	pages []string // that may serve them as JSON, newest first
	root  string   // of every path in that

	series, seriesPath string // of /metrics, whose labels are the fields at that path

	fields []field
	logged map[string]*regexp.Regexp // by flag, for lines that hold one of logMarks; a field wins over these
	adjust func(reported map[string]string)

	// unjudged flags come back in another form, whether or not the engine did as it was told.
	unjudged []string
	// movedTo gives the flag that takes over a value in newer releases.
	movedTo map[string]string
}

// field is a flag, and the paths at which its value may be, the best first.
type field struct {
	flag  string
	paths []string
}

var settingsOf = map[*Engine]settingsFacts{
	sglang: {
		pages: []string{"/server_info", "/get_server_info"},
		fields: append(fieldsUnder("",
			"tp-size pp-size dp-size ep-size attn-dp-size attn-cp-size dcp-size moe-dp-size moe-dense-tp-size",
			"enable-dp-attention enable-dp-lm-head enable-two-batch-overlap enable-single-batch-overlap",
			"dtype quantization kv-cache-dtype context-length page-size mem-fraction-static max-total-tokens",
			"max-running-requests chunked-prefill-size max-prefill-tokens schedule-policy schedule-conservativeness",
			"disable-radix-cache enable-hierarchical-cache disable-overlap-schedule enable-mixed-chunk",
			"stream-interval scheduler-recv-interval tokenizer-worker-num",
			"attention-backend prefill-attention-backend decode-attention-backend sampling-backend",
			"moe-runner-backend moe-a2a-backend deepep-mode disable-shared-experts-fusion",
			"disable-cuda-graph disable-cuda-graph-padding cuda-graph-max-bs enable-torch-compile torch-compile-max-bs",
			"disable-custom-all-reduce enable-nccl-nvls enable-symm-mem enable-torch-symm-mem flashinfer-allreduce-fusion-backend",
			"speculative-algorithm speculative-num-steps speculative-eagle-topk speculative-num-draft-tokens",
		), fieldsAt(
			"cuda-graph-max-bs-decode cuda_graph_max_bs_decode cuda_graph_config.decode.max_bs",
			"cuda-graph-backend-decode cuda_graph_config.decode.backend",
			"cuda-graph-backend-prefill cuda_graph_config.prefill.backend",
			kvTokens+" max_total_num_tokens",
			runningPerGroup+" internal_states.0.effective_max_running_requests_per_dp",
		)...),
		adjust:   capRunningRequests,
		unjudged: []string{"quantization"},
		movedTo:  map[string]string{"dp-size": "attn-dp-size"},
	},
	vllm: {
		pages: []string{"/server_info?config_format=json"}, root: "vllm_config.", // only with VLLM_SERVER_DEV_MODE=1
		series: "vllm:cache_config_info", seriesPath: "cache_config.",
		fields: slices.Concat(
			fieldsUnder("", "optimization-level performance-mode"),
			fieldsUnder("model_config.", "dtype quantization max-model-len enforce-eager"),
			fieldsUnder("cache_config.", "block-size gpu-memory-utilization kv-cache-memory-bytes enable-prefix-caching"),
			fieldsUnder("scheduler_config.",
				"max-num-seqs max-num-batched-tokens long-prefill-token-threshold enable-chunked-prefill async-scheduling stream-interval"),
			fieldsUnder("parallel_config.",
				"tensor-parallel-size pipeline-parallel-size data-parallel-size decode-context-parallel-size",
				"enable-expert-parallel all2all-backend enable-dbo disable-custom-all-reduce distributed-executor-backend"),
			fieldsUnder("compilation_config.", "max-cudagraph-capture-size"),
			fieldsUnder("kernel_config.", "moe-backend"),
			fieldsAt(
				"kv-cache-dtype cache_config.cache_dtype",
				"scheduling-policy scheduler_config.policy",
				"speculative-config.num_speculative_tokens speculative_config.num_speculative_tokens",
				kvTokens+" cache_config.kv_cache_size_tokens",
			),
		),
		// The log's data_parallel_size is left out, since each replica of a dense model calls itself the only one.
		logged: map[string]*regexp.Regexp{
			"dtype":                             printed("dtype"),
			"quantization":                      printed("quantization"),
			"max-model-len":                     printed("max_seq_len"),
			"enforce-eager":                     printed("enforce_eager"),
			"kv-cache-dtype":                    printed("kv_cache_dtype"),
			"enable-prefix-caching":             printed("enable_prefix_caching"),
			"enable-chunked-prefill":            printed("enable_chunked_prefill"),
			"max-num-batched-tokens":            printed("max_num_batched_tokens"),
			"tensor-parallel-size":              printed("tensor_parallel_size"),
			"pipeline-parallel-size":            printed("pipeline_parallel_size"),
			"decode-context-parallel-size":      printed("decode_context_parallel_size"),
			"disable-custom-all-reduce":         printed("disable_custom_all_reduce"),
			"max-cudagraph-capture-size":        printed("max_cudagraph_capture_size"),
			"moe-backend":                       printed("moe_backend"),
			"compilation-config.cudagraph_mode": printed("cudagraph_mode"),
			"attention-backend":                 regexp.MustCompile(`Using (?:AttentionBackendEnum\.)?([A-Z0-9_]+) (?:attention backend out of|backend\.)`),
			kvTokens:                            regexp.MustCompile(`KV cache size: ([\d,]+) tokens`),
		},
		unjudged: []string{"quantization"},
	},
}

// logMarks pick the lines of a start-up that tell settings.
var logMarks = []string{
	"LLM engine (v", "Chunked prefill is enabled with", "KV cache size: ", "attention backend out of", "Using AttentionBackendEnum.",
}

// synonyms are values that mean the same, in lower case and with _ for -.
var synonyms = aliases(
	"float32 float fp32", "float16 half fp16", "bfloat16 bf16", "fp8_e4m3 fp8 fp8_ds_mla",
	"dsa nsa", "dsv4 compressed", "cutedsl_mla tokenspeed_mla", "eagle nextn frozen_kv_mtp",
)

// fieldsUnder reads rows of flags whose fields have their own names.
func fieldsUnder(path string, rows ...string) []field {
	var fields []field
	for flag := range strings.FieldsSeq(strings.Join(rows, " ")) {
		fields = append(fields, field{flag, []string{path + strings.ReplaceAll(flag, "-", "_")}})
	}
	return fields
}

// fieldsAt reads rows of a flag followed by its paths.
func fieldsAt(rows ...string) []field {
	var fields []field
	for _, row := range rows {
		words := strings.Fields(row)
		fields = append(fields, field{words[0], words[1:]})
	}
	return fields
}

// printed matches name=value and 'name': value as Python writes them, less the class in torch.float16 or <Mode.FULL: 2>.
func printed(name string) *regexp.Regexp {
	return regexp.MustCompile(`[ ('"]` + name + `(?:=|['"]: ?)['"<]?(?:[A-Za-z]+\.)?(\w+)`)
}
