{{- if eq .Values.mode "dra" }}
{{- range list "gpu" "accelerator" "cpu" }}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: devbroker-{{ . }}
  labels: {{- include "devbroker.labels" $ | nindent 4 }}
spec:
  selectors:
    - cel:
        expression: device.driver == "devbroker" && device.attributes["devbroker"].type == "{{ . }}"
{{- end }}
{{- end }}
