{{- if .Values.mps.enabled }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}-mps
  labels: {{- include "devbroker.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "devbroker.labels" . | nindent 6 }}
      app.kubernetes.io/component: mps
  # A restart of MPS ends its clients' work, so an upgrade leaves it alone.
  updateStrategy: {type: OnDelete}
  template:
    metadata:
      labels:
        {{- include "devbroker.labels" . | nindent 8 }}
        app.kubernetes.io/component: mps
    spec:
      {{- include "devbroker.pod" . | nindent 6 }}
      hostPID: true
      hostIPC: true
      containers:
        - name: mps
          {{- include "devbroker.image" . | nindent 10 }}
          {{- include "devbroker.security" .Values.daemon.privileged | nindent 10 }}
          command:
            - sh
            - -c
            - mkdir -p "$CUDA_MPS_PIPE_DIRECTORY" && exec nvidia-cuda-mps-control -f -multiuser-server
          env:
            {{- include "devbroker.vendorEnv" . | nindent 12 }}
            - {name: CUDA_MPS_PIPE_DIRECTORY, value: /run/devbroker/devbroker-mps/pipe}
            - {name: CUDA_MPS_LOG_DIRECTORY, value: /tmp}
          volumeMounts: {{- include "devbroker.vendorMounts" . | nindent 12 }}
      volumes: {{- include "devbroker.vendorVolumes" . | nindent 8 }}
{{- end }}
