# The demo. Its server and its 8 GPUs are simulated, and so is every figure.
version: 1
name: demo

server:
  engine: sglang
  model: simulated/GLM-5-NVFP4
  command: [SGLANG, serve]
  flags:                          # the baseline
    tp-size: 8
    quantization: modelopt_fp4
    mem-fraction-static: 0.85
    max-running-requests: 64
    enable-mixed-chunk: true
    enable-metrics: true
  startup_timeout: 30s

search:
  seed: 1
  flags:
    moe-runner-backend: [unset, triton_kernel, marlin, cutlass, flashinfer_cutlass, flashinfer_trtllm]
    max-running-requests: [64, 128, 256, 512]
    mem-fraction-static: {min: 0.80, max: 0.94, step: 0.01}
    disable-cuda-graph: [true, false]
    cuda-graph-max-bs-decode: {values: [64, 256, 512], when: "!disable_cuda_graph"}
    enable-flashinfer-allreduce-fusion: [false, true]     # true is pruned on these GPUs
  env:
    NCCL_ALGO: [unset, Tree, "ring;allreduce:tree"]       # Tree is pruned
  bundles:                        # settings that only work together
    transport:
      default: {}
      p2p: {env: {NCCL_P2P_LEVEL: SYS, NCCL_MIN_NCHANNELS: 16, NCCL_BUFFSIZE: 8MiB}}
      host-memory: {env: {NCCL_P2P_DISABLE: 1, NCCL_MIN_NCHANNELS: 16, NCCL_BUFFSIZE: 32MiB}}
  start_from:                     # hunches to try first
    - {name: a forum, flags: {moe-runner-backend: flashinfer_trtllm}}
    - {name: old notes, flags: {disable-cuda-graph: true}}
  require: ["cuda_graph_max_bs_decode <= max_running_requests"]

# Requests and windows are this short only so that the demo takes a minute.
workloads:
  batch: {input_tokens: 4, output_tokens: {min: 8, max: 24}, concurrency: 256}

measure: {warmup: 600ms, window: 1200ms, output_check: false, screen: {nccl_tests: FOLDER}}

goal:
  maximize: output_tok_s

budget: {trials: 15}
confirm: {launches: 3, soak: 2s}
