# yaml-language-server: $schema=../campaign.schema.json
# The most tokens that vLLM can serve on two H100s while people still get a prompt, fluent reply.
version: 1
hosts:                            # four pairs of one host's GPUs, so four trials run at once
  - {ssh: h100.example.com, gpus: [0, 1]}
  - {ssh: h100.example.com, gpus: [2, 3]}
  - {ssh: h100.example.com, gpus: [4, 5]}
  - {ssh: h100.example.com, gpus: [6, 7]}

server:
  engine: vllm
  model: Qwen/Qwen3-32B
  flags:
    tensor-parallel-size: 2
    max-model-len: 8192
    api-key: {secret: SERVER_KEY} # taken from your environment; the load generator uses it too

# NCCL is left alone: over NVLink, vLLM's own all-reduce carries most of this traffic.
search:
  flags:
    max-num-seqs: [64, 128, 256, 512]
    # A small budget keeps replies fluent, and a large one starts them sooner.
    max-num-batched-tokens: {min: 512, max: 16384, log: true, step: 512}
    gpu-memory-utilization: {min: 0.88, max: 0.95, step: 0.01}
    compilation-config.cudagraph_mode: [unset, PIECEWISE, FULL_DECODE_ONLY]   # one key of that flag's JSON
    async-scheduling: [true, false]

workloads:
  chat:
    input_tokens: {min: 512, max: 2048}
    output_tokens: 256
    shared_prefix: 25%            # a system prompt
    concurrency: [32, 64, 128]    # a trial scores its best level that meets the limits

goal:
  maximize: output_tok_s
  subject_to: ["ttft.p95 < 2s", "tpot.p95 < 60ms"]

budget: {time: 4h}
