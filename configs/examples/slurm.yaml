# yaml-language-server: $schema=../campaign.schema.json
# Run this on a login node. It takes a whole node from Slurm, and gives it back when the run ends.
version: 1
hosts:
  - slurm:
      partition: gpu
      account: my-project
      gpus_per_node: h100:8
      exclusive: true             # a neighbour would be noise
      memory: 0                   # all of the node's
      # ssh: login.example.com    # to run ringtune somewhere else

server:
  engine: vllm
  model: /shared/models/Qwen3-235B-A22B-FP8
  workdir: ~/serving
  setup:                          # runs in bash before each launch
    - module load cuda/12.8
    - source venv/bin/activate
  flags:
    tensor-parallel-size: 8
    enable-expert-parallel: true
    max-model-len: 16384

search:
  nccl: auto
  flags:
    disable-custom-all-reduce: [false, true]   # true hands the all-reduces of decoding to NCCL
    max-num-seqs: [128, 256, 512]
    max-num-batched-tokens: [4096, 8192, 16384]

workloads:
  batch: {input_tokens: 2048, output_tokens: 512, concurrency: [128, 256]}

budget: {time: 8h}                # also sets the job's time limit

notify:
  webhook: {secret: WEBHOOK_URL}  # told when the run ends or needs you
