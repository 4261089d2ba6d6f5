# yaml-language-server: $schema=../campaign.schema.json
# vLLM in Docker on four PCIe GPUs: is the next image faster, and with which settings?
version: 1
hosts: [{ssh: gpu-box.example.com, gpus: [0, 1, 2, 3]}]   # choose GPUs here, not with --gpus

server:
  engine: vllm
  model: meta-llama/Llama-3.3-70B-Instruct   # found in the host's Hugging Face cache
  container:                      # ringtune adds the GPUs, the host's network and shared memory
    image: vllm/vllm-openai:v0.11.0
    volumes: ["~/.cache/vllm:/root/.cache/vllm"]   # keeps compiled kernels between launches
  flags:
    tensor-parallel-size: 4
    max-model-len: 8192
  secrets: [HF_TOKEN]             # the model is gated

search:
  nccl: auto                      # without NVLink, all of the traffic between four GPUs goes through NCCL
  flags:
    max-num-seqs: [128, 256, 512, 1024]
    max-num-batched-tokens: [512, 2048, 8192]   # plan prunes a budget below max-num-seqs
  bundles:
    build:
      current: {}
      next: {image: "vllm/vllm-openai:v0.11.2"}

workloads:
  batch: {input_tokens: 512, output_tokens: 256, concurrency: [128, 256]}

budget: {trials: 40}
