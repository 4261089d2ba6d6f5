hosts: [gpu-box]
server:
  engine: custom
  model: ENGINES/model.gguf
  command: [ENGINES/llama/bin/llama-server, -m, "{model}"]
  flags: {host: 127.0.0.1, port: 8080, offline: true, metrics: true, ctx-size: 4096, parallel: 1, threads: 1, flash-attn: "off", cache-type-v: f16}
search:
  sampler: grid
  flags:
    cache-type-v: [f16, q8_0]   # the second needs flash attention
    parallel: [1, 4]
    threads: [1, 2]
workloads:
  batch: {input_tokens: 32, output_tokens: 32, concurrency: 4}
measure: {warmup: 3s, window: 10s}
confirm: {launches: 3, soak: 20s}
