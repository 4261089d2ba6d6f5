# NCCL 2.24 stands in for an unknown version: every later one behaves as it does here.
# An unknown number of ranks counts as several, since NCCL's variables do nothing for one.

- id: nccl-algo-allgather
  settings: [NCCL_ALGO, ranks]
  when: >-
    (ranks ?? 2) > 1 && (nccl.version ?? "2.24") >= "2.24" && nccl.algorithms.AllGather == 0
  reason: >-
    NCCL_ALGO leaves AllGather without an algorithm (Tree runs only AllReduce), so NCCL 2.24 and later fail
    at the first AllGather, whatever the data type. To try Tree, use "ring;allreduce:tree"
  source: src/graph/tuning.cc in NCCL 2.30.7

- id: nccl-algo-uncovered
  settings: [NCCL_ALGO, ranks]
  when: >-
    (ranks ?? 2) > 1 && (nccl.version ?? "2.24") >= "2.24" && nccl.algorithms.AllGather > 0 &&
    (nccl.algorithms.AllReduce == 0 || nccl.algorithms.Broadcast == 0)
  reason: >-
    NCCL_ALGO leaves AllReduce or Broadcast without an algorithm (only Ring runs Broadcast), so NCCL 2.24
    and later fail at the first such call. Keep Ring for the rest, as in "ring;allreduce:nvls"
  source: src/graph/tuning.cc in NCCL 2.30.7

- id: nccl-algo-syntax
  settings: [NCCL_ALGO, ranks]
  when: >-
    (ranks ?? 2) > 1 && (nccl.version ?? "2.24") >= "2.24" && !nccl.algo_parses
  reason: >-
    NCCL 2.24 and later cannot parse this NCCL_ALGO, and fail to start. Write entries of
    [collective:][^]algorithm[,algorithm] with no spaces, joined by ";", as in "ring;allreduce:tree"
  source: src/graph/tuning.cc in NCCL 2.30.7

- id: nccl-algo-unnamed
  action: warn
  settings: [NCCL_ALGO, ranks]
  when: >-
    nccl.version >= "2.31" && (ranks ?? 2) > 1 &&
    NCCL_ALGO matches "^[^;]*:" && !(lower(NCCL_ALGO) contains "allgather:")
  reason: >-
    NCCL 2.31 is reported to leave the collectives that NCCL_ALGO does not name without an algorithm.
    Begin with an entry for all of them, as in "ring;allreduce:tree"
  source: https://github.com/vllm-project/vllm/pull/58179

- id: nccl-switch-word
  action: warn
  when: >-
    NCCL_P2P_DISABLE == true || NCCL_SHM_DISABLE == true || NCCL_IB_DISABLE == true ||
    NCCL_NVLS_ENABLE == true || NCCL_CUMEM_ENABLE == true
  reason: NCCL reads its switches as numbers, so true does not turn one on. Write 1
  source: src/misc/param.cc in NCCL 2.30.7

- id: nccl-level-word
  action: warn
  when: >-
    NCCL_P2P_LEVEL != nil && !(string(NCCL_P2P_LEVEL) matches "^(LOC|NVL|C2C|PIX|PXB|P2C|PXN|PHB|SYS|[0-9]*)$")
  reason: NCCL silently ignores a level that it does not know, and case counts. Write LOC, NVL, PIX, PXB, PHB or SYS
  source: docs/userguide/source/env.rst in NCCL 2.30.7

- id: nccl-p2p-off
  action: warn
  ignores: [NCCL_P2P_LEVEL]
  when: NCCL_P2P_DISABLE == 1
  reason: NCCL_P2P_DISABLE=1 overrides the level. Unset that, or stop searching the level
  source: docs/userguide/source/env.rst in NCCL 2.30.7

# For a custom server the number of ranks is only a guess.
- id: nccl-one-rank
  engines: [sglang, vllm]
  action: warn
  ignores: [NCCL_*]
  when: ranks == 1
  reason: A server with one rank sends nothing through NCCL. Raise the parallelism, or stop searching NCCL's variables
  source: docs/userguide/source/env.rst in NCCL 2.30.7
