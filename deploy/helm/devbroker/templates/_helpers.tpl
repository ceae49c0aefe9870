{{- define "devbroker.labels" -}}
app.kubernetes.io/name: devbroker
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "devbroker.image" -}}
image: {{ required "set `image` to one that was built from the Dockerfile" .Values.image | quote }}
imagePullPolicy: {{ .Values.imagePullPolicy }}
{{- end }}

{{/* Root, since the host's folders are root's, but with none of its powers unless privileged. */}}
{{- define "devbroker.security" -}}
securityContext:
  runAsUser: 0
  runAsGroup: 0
  readOnlyRootFilesystem: true
  {{- if . }}
  privileged: true
  {{- else }}
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
  {{- end }}
{{- end }}

{{/* What the pods of both DaemonSets have. */}}
{{- define "devbroker.pod" -}}
automountServiceAccountToken: false
priorityClassName: {{ .Values.priorityClassName | quote }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
{{- with .Values.runtimeClassName }}
runtimeClassName: {{ quote . }}
{{- end }}
{{- end }}

{{/* The next three are for the containers that use the vendors' libraries. */}}
{{- define "devbroker.vendorEnv" -}}
- {name: XDG_CACHE_HOME, value: /tmp}
{{- range $name, $value := .Values.daemon.env }}
- {name: {{ quote $name }}, value: {{ quote $value }}}
{{- end }}
{{- end }}

{{- define "devbroker.vendorMounts" -}}
- {name: run, mountPath: /run/devbroker}
- {name: tmp, mountPath: /tmp}
{{- range $i, $mount := .Values.mounts }}
- {name: mount-{{ $i }}, mountPath: {{ splitList ":" $mount | last | quote }}, readOnly: true}
{{- end }}
{{- end }}

{{- define "devbroker.vendorVolumes" -}}
- {name: run, hostPath: {path: /run/devbroker, type: DirectoryOrCreate}}
- {name: tmp, emptyDir: {}}
{{- range $i, $mount := .Values.mounts }}
- {name: mount-{{ $i }}, hostPath: {path: {{ splitList ":" $mount | first | quote }}, type: Directory}}
{{- end }}
{{- end }}
