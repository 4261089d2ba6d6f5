package engine

import (
	"strings"

	"github.com/ringtune/ringtune/internal/host"
	"github.com/ringtune/ringtune/space"
)

// Defaults are listed only where they depend on neither the hardware, the model nor the release.

var sglang = &Engine{
	Name:      "sglang",
	Command:   []string{"python3", "-m", "sglang.launch_server"},
	ModelFlag: "model-path",
	ReadyPath: "/health", // /v1/models answers before warm-up has ended
	Address:   host.Address{Host: host.Loopback, Port: "30000"},
	Dialect: space.Dialect{
		Aliases: aliases(
			"model-path model",
			"tp-size tp tensor-parallel-size",
			"pp-size pp pipeline-parallel-size",
			"dp-size dp data-parallel-size",
			"ep-size ep expert-parallel-size",
			"attn-dp-size attention-data-parallel-size",
			"attn-cp-size attention-context-parallel-size",
			"dcp-size decode-context-parallel-size",
			"moe-dp-size moe-data-parallel-size",
			"enable-hierarchical-cache enable-hicache",
			"dist-init-addr nccl-init-addr",
			"speculative-draft-model-path speculative-draft-model",
			// Only prefixes to argparse, but so usual that rules must see through them.
			"speculative-algorithm speculative-algo",
			"mem-fraction-static mem-fraction mem-frac",
			"context-length context-len",
			"disable-radix-cache disable-radix",
			"disable-overlap-schedule disable-overlap",
		),
		Defaults: defaults(
			"speculative-algorithm=unset",
			"tp-size=1 pp-size=1 dp-size=1 ep-size=1 attn-dp-size=1 nnodes=1",
			"schedule-policy=fcfs schedule-conservativeness=1.0",
			"kv-cache-dtype=auto dtype=auto moe-runner-backend=auto moe-a2a-backend=none",
			"stream-interval=1 scheduler-recv-interval=1 tokenizer-worker-num=1 torch-compile-max-bs=32",
			"disable-cuda-graph=false disable-cuda-graph-padding=false disable-radix-cache=false",
			"disable-decode-cuda-graph=false disable-prefill-cuda-graph=false",
			"disable-overlap-schedule=false disable-custom-all-reduce=false",
			"enable-dp-attention=false enable-mixed-chunk=false enable-torch-compile=false",
			"enable-two-batch-overlap=false enable-nccl-nvls=false enable-symm-mem=false",
			"enable-flashinfer-allreduce-fusion=false enforce-disable-flashinfer-allreduce-fusion=false",
		),
	},
	world:       []string{"tp-size", "pp-size"},
	replicas:    "dp-size",
	unless:      "enable-dp-attention",
	versionArgs: []string{"version"},
}

var vllm = &Engine{
	Name:      "vllm",
	Command:   []string{"vllm", "serve"},
	ModelFlag: "model",
	ReadyPath: "/health",
	Address:   host.Address{Host: "0.0.0.0", Port: "8000"},
	Dialect: space.Dialect{
		Aliases: aliases(
			"tensor-parallel-size tp tp-size",
			"pipeline-parallel-size pp pp-size",
			"data-parallel-size dp dp-size",
			"enable-expert-parallel ep",
			"decode-context-parallel-size dcp",
			"prefill-context-parallel-size pcp",
			"data-parallel-size-local dpl",
			"data-parallel-rank dpn",
			"data-parallel-start-rank dpr",
			"data-parallel-address dpa",
			"data-parallel-rpc-port dpp",
			"data-parallel-backend dpb",
			"data-parallel-hybrid-lb dph",
			"data-parallel-external-lb dpe",
			"nnodes n",
			"node-rank r",
			"api-server-count asc",
			"gpu-memory-utilization device-memory-utilization",
			"attention-config ac",
			"speculative-config sc",
			"compilation-config cc",
			"optimization-level O",
			"quantization q",
		),
		Defaults: defaults(
			"tensor-parallel-size=1 pipeline-parallel-size=1 data-parallel-size=1 nnodes=1",
			"kv-cache-dtype=auto dtype=auto moe-backend=auto optimization-level=2 performance-mode=balanced",
			"long-prefill-token-threshold=0 scheduling-policy=fcfs stream-interval=1",
			"enforce-eager=false enable-expert-parallel=false enable-dbo=false disable-custom-all-reduce=false",
		),
		Negates: true,
	},
	world:       []string{"tensor-parallel-size", "pipeline-parallel-size", "data-parallel-size", "prefill-context-parallel-size"},
	versionArgs: []string{"--version"},
}

var custom = &Engine{
	Name:      "custom",
	ReadyPath: "/v1/models",
	Address:   host.Address{Host: host.Loopback, Port: "8000"},
	world:     []string{"tp", "tp-size", "tensor-parallel-size", "pp", "pp-size", "pipeline-parallel-size", "dp", "dp-size", "data-parallel-size"},
}

// Exports returns what the engine puts in variables that its environment lacks.
func (e *Engine) Exports() map[string]string {
	if e == sglang {
		return map[string]string{"NCCL_NVLS_ENABLE": "0", "NCCL_CUMEM_ENABLE": "0"}
	}
	return nil
}

// aliases reads rows of a flag's name followed by its other spellings.
func aliases(rows ...string) map[string]string {
	table := map[string]string{}
	for _, row := range rows {
		names := strings.Fields(row)
		for _, alias := range names[1:] {
			table[alias] = names[0]
		}
	}
	return table
}

// defaults reads rows of name=value.
func defaults(rows ...string) map[string]space.Value {
	table := map[string]space.Value{}
	for entry := range strings.FieldsSeq(strings.Join(rows, " ")) {
		name, text, _ := strings.Cut(entry, "=")
		table[name] = space.Scalar(text)
		switch text {
		case "false":
			table[name] = space.Value{Kind: space.Switch, Text: text}
		case "unset":
			table[name] = space.Value{}
		}
	}
	return table
}
