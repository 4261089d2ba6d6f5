# yaml-language-server: $schema=../campaign.schema.json
# DeepSeek-V3 on SGLang as one server across two nodes of 8 GPUs, joined by InfiniBand.
version: 1
hosts:
  - nodes:                        # ringtune fills in nnodes, node-rank and dist-init-addr
      - node-a.example.com        # the first takes the requests
      - {ssh: node-b.example.com, env: {NCCL_SOCKET_IFNAME: eno2}}   # its interface has another name

server:
  engine: sglang
  model: /models/DeepSeek-V3      # the same files on both nodes
  flags:
    tp-size: 16                   # the GPUs of both nodes
    trust-remote-code: true
  env: {NCCL_SOCKET_IFNAME: eno1}
  startup_timeout: 40m

search:
  nccl: auto                      # the variables that suit these GPUs and this network
  flags:
    max-running-requests: [256, 512, 1024]
    mem-fraction-static: {min: 0.80, max: 0.90, step: 0.02}
  bundles:
    layout:                       # how the model is spread decides how much crosses the network
      tensor: {}
      pipeline: {flags: {tp-size: 8, pp-size: 2}}
      attention-dp: {flags: {enable-dp-attention: true, dp-size: 16}}

workloads:
  batch: {input_tokens: 1024, output_tokens: 512, concurrency: [128, 512]}

budget: {until: "08:00"}
confirm: {launches: 3}            # a launch is slow here, so confirm with fewer than the usual 5
