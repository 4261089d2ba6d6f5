hosts: [gpu-box]
server:
  engine: vllm
  model: ENGINES/model
  command: [ENGINES/vllm/bin/vllm, serve]
  flags:
    host: 127.0.0.1
    dtype: float32
    enforce-eager: true
    max-model-len: 1024
    max-num-seqs: 2
    kv-cache-memory-bytes: 500000000
    enable-prefix-caching: false
    override-generation-config: {top_p: 1.0}
    override-generation-config.max_new_tokens: {expr: "max_model_len / 2"}
    api-key: {secret: ENGINE_KEY}
  env:
    VLLM_HOST_IP: 127.0.0.1
    VLLM_NO_USAGE_STATS: 1
    DO_NOT_TRACK: 1
    HF_HUB_OFFLINE: 1
    GLOO_SOCKET_IFNAME: lo
    OMP_NUM_THREADS: 1
    VLLM_CPU_OMP_THREADS_BIND: nobind
  startup_timeout: 10m
search:
  flags:
    max-num-seqs: [2, 4, 8]
    kv-cache-memory-bytes: [500000000, 10000000]   # the second is too small for one request
  start_from: {small: {flags: {kv-cache-memory-bytes: 10000000}}}
workloads:
  batch: {input_tokens: 32, output_tokens: 32, concurrency: 8}
measure: {warmup: 5s, window: 20s}
budget: {trials: 4}
confirm: {launches: 2, soak: 20s}
