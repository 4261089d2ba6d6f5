# yaml-language-server: $schema=../campaign.schema.json
# The least energy for each token, at a known load and with replies still fast enough.
version: 1
hosts: [{ssh: gpu-box.example.com, gpus: [0, 1, 2, 3]}]

server:
  engine: sglang
  model: Qwen/Qwen3-32B
  flags:
    tp-size: 4
    context-length: 8192

search:
  flags:
    tp-size: [1, 2, 4]            # power counts only the GPUs in use, so fewer may win
    max-running-requests: [64, 128, 256]
    chunked-prefill-size: [2048, 4096, 8192]
    mem-fraction-static: [0.85, 0.9]

rules:
  add:                            # what you know already costs no launch
    - id: one-gpu-is-full
      when: tp-size == 1 && max-running-requests > 64
      reason: the weights leave one GPU too little cache for more requests

workloads:
  # A rate, not a concurrency: every candidate is given the same work.
  chat: {input_tokens: 1024, output_tokens: 256, rate: 4}

measure: {window: 2m}             # time for the GPUs to reach their working temperature

goal:
  maximize: tokens_per_joule
  subject_to: ["ttft.p95 < 2s", "tpot.p95 < 50ms", "power_w <= 2kW"]

budget: {trials: 30}
