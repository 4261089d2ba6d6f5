package engine

// helpFacts is how to ask an engine for its help, and what that help leaves out.
type helpFacts struct {
	modules []string // what may follow python -m
	flags   []string // what asks for the full help, newest first
	hidden  []string // flags that parse but are not listed
	anyCase []string // flags whose choices match in any case, and with - for _

	// beforePlugins marks a help that was printed before plugins could add flags and choices.
	beforePlugins string

	// retired is consulted only for a flag that the help lacks, so it needs no releases.
	retired map[string]successor
}

// successor is what took a flag's place. With no flag, nothing did.
type successor struct {
	flag   string
	advice string // empty if only the name changed
}

var helpOf = map[*Engine]helpFacts{
	sglang: {
		modules: []string{"sglang.launch_server"},
		flags:   []string{"--help"},
		hidden: []string{
			"forward-pass-metrics-worker-id", "forward-pass-metrics-ipc-name",
			"model-type",                                    // sglang serve takes it before parsing
			"servicer-impl", "metrics-host", "metrics-port", // from the gRPC plugin
		},
		beforePlugins: "--- Help for ",
		retired: map[string]successor{
			"cuda-graph-max-bs":                  {flag: "cuda-graph-max-bs-decode"},
			"cuda-graph-bs":                      {flag: "cuda-graph-bs-decode"},
			"disable-piecewise-cuda-graph":       {flag: "disable-prefill-cuda-graph"},
			"max-loaded-loras":                   {flag: "max-host-loras"},
			"max-loras-per-batch":                {flag: "max-device-loras"},
			"lora-eviction-policy":               {flag: "device-lora-eviction-policy"},
			"kda-dwdp-size":                      {flag: "dense-dwdp-size"},
			"disable-cuda-graph":                 {"disable-decode-cuda-graph", "use disable-decode-cuda-graph and disable-prefill-cuda-graph"},
			"enable-dp-attention":                {"attn-dp-size", "give the number of groups as attn-dp-size, in place of dp-size"},
			"enable-flashinfer-allreduce-fusion": {"flashinfer-allreduce-fusion-backend", "write flashinfer-allreduce-fusion-backend: auto"},
			"disable-fast-image-processor":       {"image-processor-backend", "write image-processor-backend: pil"},
			"monokernel-backend":                 {"enable-amd-monokernel", "use enable-amd-monokernel or enable-nvidia-megakernel"},
			"disable-outlines-disk-cache":        {},
			"show-time-cost":                     {},
			"triton-attention-reduce-in-fp32":    {},
		},
	},
	vllm: {
		modules: []string{"vllm.entrypoints.openai.api_server", "vllm.entrypoints.cli.main serve"},
		flags:   []string{"--help=all", "--help"},
		hidden:  []string{"headless-client-handshake-address"},
		anyCase: []string{"moe-backend", "linear-backend", "sparse-indexer-topk-backend"},
		retired: map[string]successor{
			"cuda-graph-sizes":         {flag: "cudagraph-capture-sizes"},
			"max-seq-len-to-capture":   {"max-cudagraph-capture-size", "limit graphs by tokens a step, with max-cudagraph-capture-size"},
			"disable-log-requests":     {"enable-log-requests", "remove it, since requests are logged only with enable-log-requests"},
			"num-scheduler-steps":      {"async-scheduling", "remove it, and see async-scheduling"},
			"speculative-model":        {"speculative-config", "write speculative-config.model"},
			"num-speculative-tokens":   {"speculative-config", "write speculative-config.num_speculative_tokens"},
			"task":                     {"runner", "use runner and convert"},
			"log-config-file":          {"logging-config", "write logging-config.pylogging_config_file"},
			"disable-cascade-attn":     {},
			"mamba-cache-mode":         {},
			"max-num-partial-prefills": {},
			"preemption-mode":          {},
			"swap-space":               {},
		},
	},
}
