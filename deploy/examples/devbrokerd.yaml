# Settings for a shared machine. None is needed; docs/configuration.md lists them all.
#
#   devbrokerd --config deploy/examples/devbrokerd.yaml
#
# SIGHUP reloads access, allow, kubernetes, mps, log.level, log.trace, leases, quotas and health.

# listen: unix:/run/devbroker/devbroker.sock
# state_dir: /var/lib/devbroker

# To serve other machines too, as docs/access.md explains:
# listen: [unix:/run/devbroker/devbroker.sock, "0.0.0.0:7420"]
# tls: {certificate: /etc/devbroker/server.pem, key: /etc/devbroker/server.key}

access:
  # Besides root and the daemon's own user. "group:NAME" names a group.
  admins: [olga]
  # The highest priority that each may ask for. For the others it is 0.
  priorities:
    ci.runner: 10
  # Lets users see who else has what.
  public_leases: true

# Keeps the first CUDA device back. A list that starts with ! or * needs quotes.
# allow: "!cuda:0"

# Has NVIDIA's MPS hold programs to their shares: all, or ids from `devbroker devices`.
# Read docs/mps.md first, since the programs on one GPU then share their faults.
# mps: all

# Serves Prometheus metrics at http://127.0.0.1:9420/metrics.
# metrics: 127.0.0.1:9420

log:
  format: json
  level: info
  trace: chosen

leases:
  # Ends a lease at this age, however often it is renewed.
  max_lifetime: 7d
  # Ends a lease that no job, upload or download has used for this long.
  idle_timeout: 2h
  # What a preemptible lease's holder gets between the notice and the end.
  preemption_grace: 1m

# What one owner's leases may have together. What is left out has no limit.
quotas:
  default:
    leases: 16
    gpu:
      units: 128
      memory: 160GiB
    cpu:
      units: 32
  # Each of these replaces the default whole.
  owners:
    # Has no limit.
    root: {}
    ci.runner:
      leases: 64
      memory: 512GiB
    # Every TCP caller, under --insecure.
    anonymous:
      leases: 2
      gpu:
        units: 0

health:
  # What a call to a driver may take, besides an allowance for its size.
  call_deadline: 30s
  # Three faults within ten minutes quarantine a device, until a probe job passes.
  faults_to_quarantine: 3
  fault_window: 10m
  probe_interval: 10s
  # An unused driver then ends, and so gives up its GPU context.
  idle_release: 5m
