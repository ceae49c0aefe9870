# devbrokerd's settings. After a change: systemctl reload devbrokerd
# All of them are in /usr/share/doc/devbroker/docs/configuration.md.

log:
  level: info

# Has NVIDIA's MPS hold programs to their shares. Read mps.md there first.
# mps: all

# Root is an admin already. Users see only their own leases, unless those are public.
# access:
#   admins: ["group:sudo"]
#   public_leases: true

# Serves Prometheus metrics. This one needs a restart.
# metrics: 127.0.0.1:9420
