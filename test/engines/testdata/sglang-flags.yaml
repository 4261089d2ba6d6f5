server:
  engine: sglang
  model: /models/GLM-5-NVFP4
  flags:
    tp: 8
    --expert_parallel_size: 8
    quantization: modelopt_fp4
    moe-runner-backend: flashinfer_cutlass
    chunked-prefill-size: -1
    disable-radix-cache: true
    enable-mixed-chunk: false
    cuda-graph-bs-decode: [1, 8, 64]
    speculative-algorithm: EAGLE
    speculative-num-steps: 3
    speculative-num-draft-tokens: {expr: "speculative_num_steps + 1"}
    json-model-override-args: {rope_scaling: {type: yarn}}
    json-model-override-args.rope_scaling.factor: 4.0
search:
  flags: {max-running-requests: [512, 1024]}
workloads:
  batch: {input_tokens: 256, output_tokens: 256, concurrency: 512}
