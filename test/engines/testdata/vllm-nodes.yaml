hosts: [{nodes: [gpu-box, local]}]
server:
  engine: vllm
  model: ENGINES/model
  command: [ENGINES/vllm/bin/vllm, serve]
  flags: {data-parallel-size: 2, dtype: float32, enforce-eager: true, max-model-len: 1024, kv-cache-memory-bytes: 200000000}
  env: {VLLM_NO_USAGE_STATS: 1, DO_NOT_TRACK: 1, HF_HUB_OFFLINE: 1, OMP_NUM_THREADS: 1, VLLM_CPU_OMP_THREADS_BIND: nobind}
  startup_timeout: 10m
search: {flags: {max-num-seqs: [4]}}
workloads:
  batch: {input_tokens: 32, output_tokens: 16, concurrency: 4}
measure: {warmup: 5s, window: 15s}
budget: {trials: 1}
confirm: false
