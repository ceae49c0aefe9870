# A server with two sockets and eight GPUs, four on each NUMA node.
#
#   devbrokerd --simulate deploy/examples/eight-gpus.yaml

devices:
  - &gpu
    id: gpu0
    backend: cuda
    type: gpu
    name: Example GPU 80GB
    vendor: NVIDIA
    platform: CUDA
    units: 64
    memory: 80GiB
    numa_node: 0
    aspects: [fp16, fp64, atomic64, usm_device_allocations, usm_host_allocations]
  - {<<: *gpu, id: gpu1}
  - {<<: *gpu, id: gpu2}
  - {<<: *gpu, id: gpu3}
  - {<<: *gpu, id: gpu4, numa_node: 1}
  - {<<: *gpu, id: gpu5, numa_node: 1}
  - {<<: *gpu, id: gpu6, numa_node: 1}
  - {<<: *gpu, id: gpu7, numa_node: 1}

  # Each socket is a NUMA node of 32 cores, in which every 8 cores share an L3 cache.
  - id: host
    backend: native_cpu
    type: cpu
    name: Example CPU, 2 sockets
    vendor: AMD
    platform: Native CPU
    units: 64
    memory: 1TiB
    aspects: [fp64, atomic64, usm_system_allocations]
    affinity_domains: {numa: 2, L3_cache: 8}
