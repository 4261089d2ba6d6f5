# Both engines take this kernel from FlashInfer, and so may a custom server.

- id: allreduce-fusion-sm120
  settings: [enable-flashinfer-allreduce-fusion, flashinfer-allreduce-fusion-backend, compilation-config.pass_config.fuse_allreduce_rms, ranks]
  when: >-
    gpu.sm in [120, 121] && (ranks ?? 2) > 1 && !(enforce_disable_flashinfer_allreduce_fusion ?? false) &&
    ((enable_flashinfer_allreduce_fusion ?? false) || flashinfer_allreduce_fusion_backend != nil ||
    (compilation_config.pass_config.fuse_allreduce_rms ?? false))
  reason: >-
    FlashInfer's all-reduce fusion has kernels for SM90 and SM100 only. On SM120 it fails during
    graph capture, or runs several times slower. Leave it off
  source: srt/layers/flashinfer_comm_fusion.py in SGLang 0.5.23, and https://github.com/sgl-project/sglang/issues/15650
