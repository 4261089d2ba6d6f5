# A rule prunes the candidates for which `when` holds. `settings` names what a user would change, the culprit first.
# NCCL 2.24 stands in for an unknown version: every later one behaves as it does here.
# An unknown number of ranks counts as several, since NCCL's variables do nothing for one.

- id: nccl-algo-allgather
  settings: [NCCL_ALGO, ranks]
  when: >-
    (ranks ?? 2) > 1 && (nccl.version ?? "2.24") >= "2.24" && nccl.algorithms.AllGather == 0
  reason: >-
    NCCL_ALGO leaves AllGather without an algorithm (Tree runs only AllReduce), so NCCL 2.24 and later fail
    at the first AllGather, whatever the data type. To try Tree, use "ring;allreduce:tree"

- id: nccl-algo-uncovered
  settings: [NCCL_ALGO, ranks]
  when: >-
    (ranks ?? 2) > 1 && (nccl.version ?? "2.24") >= "2.24" && nccl.algorithms.AllGather > 0 &&
    (nccl.algorithms.AllReduce == 0 || nccl.algorithms.Broadcast == 0)
  reason: >-
    NCCL_ALGO leaves AllReduce or Broadcast without an algorithm (only Ring runs Broadcast), so NCCL 2.24
    and later fail at the first such call. Keep Ring for the rest, as in "ring;allreduce:nvls"

- id: nccl-algo-syntax
  settings: [NCCL_ALGO, ranks]
  when: >-
    (ranks ?? 2) > 1 && (nccl.version ?? "2.24") >= "2.24" && !nccl.algo_parses
  reason: >-
    NCCL 2.24 and later cannot parse this NCCL_ALGO, and fail to start. Write entries of
    [collective:][^]algorithm[,algorithm] with no spaces, joined by ";", as in "ring;allreduce:tree"

- id: allreduce-fusion-sm120
  settings: [enable-flashinfer-allreduce-fusion, flashinfer-allreduce-fusion-backend, compilation-config.pass_config.fuse_allreduce_rms, ranks]
  when: >-
    gpu.sm in [120, 121] && (ranks ?? 2) > 1 && !(enforce_disable_flashinfer_allreduce_fusion ?? false) &&
    ((enable_flashinfer_allreduce_fusion ?? false) || flashinfer_allreduce_fusion_backend != nil ||
    (compilation_config.pass_config.fuse_allreduce_rms ?? false))
  reason: >-
    FlashInfer's all-reduce fusion has kernels for SM90 and SM100 only. On SM120 it fails during
    graph capture, or runs several times slower. Leave it off
