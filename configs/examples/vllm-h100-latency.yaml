# The most tokens that vLLM can serve on two GPUs while users wait under 2 seconds for the first.
version: 1
hosts: [{ssh: gpu-box.example.com, gpus: [0, 1]}]

server:
  engine: vllm
  model: Qwen/Qwen3-32B
  flags:
    tensor-parallel-size: 2
    max-model-len: 8192
    api-key: {secret: SERVER_KEY}

search:
  flags:
    max-num-seqs: [64, 128, 256, 512]
    max-num-batched-tokens: {min: 1024, max: 16384, log: true, step: 512}
    gpu-memory-utilization: {min: 0.88, max: 0.95, step: 0.01}
    compilation-config.cudagraph_mode: [unset, PIECEWISE, FULL_DECODE_ONLY]
    async-scheduling: [true, false]

workloads:
  chat: {input_tokens: {min: 512, max: 2048}, output_tokens: 256, concurrency: [32, 64, 128]}

goal:
  maximize: output_tok_s
  subject_to: ["ttft.p95 < 2s", "tpot.p95 < 60ms"]

budget: {time: 8h}
