# Prometheus alert rules for `devbrokerd --metrics`. They expect a scrape job named "devbroker".
groups:
  - name: devbroker
    rules:
      - alert: DevbrokerDown
        expr: up{job="devbroker"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "devbrokerd on {{ $labels.instance }} does not answer"
          description: "Running programs carry on, but nothing is granted. Run `devbroker doctor` there."

      - alert: DevbrokerDiskFailing
        expr: devbroker_state_writable == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "devbrokerd on {{ $labels.instance }} can't write its state"
          description: "New leases are refused. Make room on the disk of its state folder."

      - alert: DevbrokerDeviceQuarantined
        expr: devbroker_device_state{state="quarantined"} == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} is quarantined"
          description: "It keeps failing its probes. `devbroker devices -v` gives the last fault."

      - alert: DevbrokerDeviceGone
        expr: devbroker_device_units offset 15m unless devbroker_device_units and on (instance, job) up == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} is no longer listed"
          description: "Unless the allow-list now hides it, run `devbroker doctor` there."

      - alert: DevbrokerDriverFailed
        expr: devbroker_driver_state{state="failed"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The {{ $labels.driver }} driver on {{ $labels.instance }} can't list its devices"
          description: "Run `devbroker doctor` there."

      - alert: DevbrokerDriverFaults
        expr: increase(devbroker_driver_faults_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "The driver of {{ $labels.device }} on {{ $labels.instance }} has crashed or hung"
          description: "Buffers on the device were lost. The daemon's log has the cause."

      - alert: DevbrokerMpsFailed
        expr: devbroker_device_mps{state="failed"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "MPS has failed for {{ $labels.device }} on {{ $labels.instance }}"
          description: "New shares of it are only advisory. Run `devbroker doctor` there."

      - alert: DevbrokerLeaseStuck
        expr: devbroker_longest_ending_seconds > 600
        labels:
          severity: warning
        annotations:
          summary: "A lease on {{ $labels.instance }} has kept its units for ten minutes past its end"
          description: "Its program or its driver has not stopped. `devbroker doctor` names it."

      - alert: DevbrokerLongWait
        expr: devbroker_longest_wait_seconds > 3600
        labels:
          severity: info
        annotations:
          summary: "A request on {{ $labels.instance }} has waited for over an hour"
          description: "`devbroker top` shows what it waits for, and who holds that."
