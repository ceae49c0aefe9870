# docs/kubernetes.md explains these.

# Build it from the Dockerfile, with the drivers that your nodes need.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# dra needs Kubernetes 1.34 or later. device-plugin serves `resources.limits`.
mode: dra

# The slices of each device. A type or an id, such as `cpu: 2`, overrides the default.
slices:
  default: 4

# Folders of the host, as HOST or HOST:CONTAINER, for the daemon and for every pod that has slices.
mounts: []

daemon:
  # With false, the plugin uses a daemon that the host runs, and `config` is ignored.
  enabled: true
  # The daemon's settings, as in docs/configuration.md.
  config:
    # The devices that belong to Kubernetes: gpu, accelerator, cpu, or ids.
    kubernetes: [gpu, accelerator]
    log:
      format: json
  # Devices to serve in place of the real ones, as in docs/simulation.md.
  simulate: []
  # Lets it open the cards. Under NVIDIA's runtime, or for the CPU alone, it need not be.
  privileged: true
  env:
    NVIDIA_VISIBLE_DEVICES: all
    NVIDIA_DRIVER_CAPABILITIES: compute,utility
  resources:
    requests: {cpu: 100m, memory: 128Mi}

plugin:
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 256Mi}

# Runs NVIDIA's MPS in a DaemonSet of its own, and turns it on for every GPU.
mps:
  enabled: false

# Such as "nvidia", for the daemon and MPS.
runtimeClassName: ""
kubeletDir: /var/lib/kubelet
cdiDir: /var/run/cdi
priorityClassName: system-node-critical
nodeSelector: {}
tolerations: []
