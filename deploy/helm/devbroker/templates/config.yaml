{{- if .Values.daemon.enabled }}
{{- $config := deepCopy .Values.daemon.config }}
{{- if .Values.mps.enabled }}
  {{- $config = merge $config (dict "mps" "all" "mps_external" true) }}
{{- else if has (toString (default "none" $config.mps)) (list "none" "[]") | not }}
  {{- fail "set mps.enabled too, or MPS would end with the daemon's container" }}
{{- end }}
{{- if .Values.daemon.simulate }}
  {{- $config = set $config "simulate" "/etc/devbroker/machine.yaml" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "devbroker.labels" . | nindent 4 }}
data:
  devbrokerd.yaml: | {{- toYaml $config | nindent 4 }}
  machine.yaml: | {{- dict "devices" .Values.daemon.simulate | toYaml | nindent 4 }}
{{- end }}
