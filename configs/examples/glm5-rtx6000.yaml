# yaml-language-server: $schema=../campaign.schema.json
# GLM-5 in NVFP4 on SGLang, on 8 RTX PRO 6000 GPUs joined only by PCIe, for the most tokens a second.
# The GPUs of such a host wait on each other, so the search covers NCCL as well as the server.
version: 1
name: glm5-rtx6000
hosts: [gpu-box.example.com]

server:
  engine: sglang
  model: /models/GLM-5-NVFP4
  command: [/opt/venv/bin/python, -m, sglang.launch_server]
  flags:                          # what you run today: the baseline
    tp-size: 8
    quantization: modelopt_fp4
    max-running-requests: 512
    disable-radix-cache: true
  env: {NCCL_P2P_LEVEL: SYS}
  secrets: [HF_TOKEN]             # passed on from your environment, never written down
  startup_timeout: 25m

search:
  flags:
    moe-runner-backend: [unset, cutlass, flashinfer_cutlass]
    max-running-requests: [256, 512, 1024]
    mem-fraction-static: {min: 0.84, max: 0.94, step: 0.01}
    chunked-prefill-size: {min: 2048, max: 32768, log: true, step: 1024}
    cuda-graph-backend-decode: [unset, disabled]
    cuda-graph-max-bs-decode: {values: [64, 256, 512], when: "cuda_graph_backend_decode == unset"}
  env:
    # Tree alone would crash in AllGather, so plan prunes it. The last choice is its legal form.
    NCCL_ALGO: [unset, Ring, Tree, "ring;allreduce:tree"]
  bundles:                        # settings that only work together
    transport:
      p2p: {}
      host-memory: {env: {NCCL_P2P_DISABLE: 1, NCCL_MIN_NCHANNELS: 16, NCCL_BUFFSIZE: 32MiB}}
  require: ["cuda_graph_max_bs_decode <= max_running_requests"]

workloads:
  batch: {input_tokens: 256, output_tokens: {min: 128, max: 384}, concurrency: [256, 512]}

budget: {trials: 50, until: "07:45"}   # whichever comes first
