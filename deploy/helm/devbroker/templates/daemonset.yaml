{{- $dra := eq .Values.mode "dra" }}
{{- $kubeletFolders := ternary (list "plugins/devbroker" "plugins_registry") (list "device-plugins" "pod-resources") $dra }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "devbroker.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "devbroker.labels" . | nindent 6 }}
      app.kubernetes.io/component: node
  # Only one daemon can have a node's state. Leases and running pods outlast the gap.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    metadata:
      labels:
        {{- include "devbroker.labels" . | nindent 8 }}
        app.kubernetes.io/component: node
      annotations:
        checksum/config: {{ include (print .Template.BasePath "/config.yaml") . | sha256sum }}
    spec:
      {{- include "devbroker.pod" . | nindent 6 }}
      serviceAccountName: {{ .Release.Name }}
      # The daemon names the processes on the GPUs, and shares memory with MPS.
      hostPID: {{ .Values.daemon.enabled }}
      hostIPC: {{ and .Values.daemon.enabled .Values.mps.enabled }}
      containers:
        {{- if .Values.daemon.enabled }}
        - name: daemon
          {{- include "devbroker.image" . | nindent 10 }}
          {{- include "devbroker.security" .Values.daemon.privileged | nindent 10 }}
          command: [devbrokerd, --config, /etc/devbroker/devbrokerd.yaml]
          env: {{- include "devbroker.vendorEnv" . | nindent 12 }}
          resources: {{ toJson .Values.daemon.resources }}
          startupProbe:
            exec: {command: [devbroker, whoami]}
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 90
          livenessProbe:
            exec: {command: [devbroker, whoami]}
            periodSeconds: 20
            timeoutSeconds: 10
          volumeMounts:
            {{- include "devbroker.vendorMounts" . | nindent 12 }}
            - {name: state, mountPath: /var/lib/devbroker}
            - {name: config, mountPath: /etc/devbroker, readOnly: true}
        {{- end }}
        - name: plugin
          {{- include "devbroker.image" . | nindent 10 }}
          {{- include "devbroker.security" false | nindent 10 }}
          command:
            - devbroker-kube
            - --mode={{ .Values.mode }}
            - --node=$(NODE)
            - --pod={{ .Release.Namespace }}/$(POD)
            - --status-dir=/status
            - {{ print "--kubelet-dir=" .Values.kubeletDir | quote }}
            {{- range $key, $count := .Values.slices }}
            - {{ print "--slices=" (ternary "" (print $key "=") (eq $key "default")) $count | quote }}
            {{- end }}
            {{- range .Values.mounts }}
            - {{ print "--mount=" . | quote }}
            {{- end }}
          env:
            - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          resources: {{ toJson .Values.plugin.resources }}
          readinessProbe:
            exec: {command: [test, -e, /status/ready]}
            periodSeconds: 3
            timeoutSeconds: 5
          livenessProbe:
            exec: {command: [sh, -c, "find /status/alive -mmin -5 | grep -q ."]}
            initialDelaySeconds: 30
            periodSeconds: 30
            timeoutSeconds: 5
          volumeMounts:
            - {name: run, mountPath: /run/devbroker, readOnly: true}
            - {name: status, mountPath: /status}
            {{- range $i, $folder := $kubeletFolders }}
            - {name: kubelet-{{ $i }}, mountPath: {{ print $.Values.kubeletDir "/" $folder | quote }}}
            {{- end }}
            {{- if $dra }}
            - {name: cdi, mountPath: /var/run/cdi}
            - {name: account, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            {{- end }}
      volumes:
        {{- include "devbroker.vendorVolumes" . | nindent 8 }}
        - {name: status, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
        {{- if .Values.daemon.enabled }}
        - {name: state, hostPath: {path: /var/lib/devbroker, type: DirectoryOrCreate}}
        - {name: config, configMap: {name: {{ .Release.Name }}}}
        {{- end }}
        {{- range $i, $folder := $kubeletFolders }}
        - name: kubelet-{{ $i }}
          hostPath: {path: {{ print $.Values.kubeletDir "/" $folder | quote }}, type: DirectoryOrCreate}
        {{- end }}
        {{- if $dra }}
        - {name: cdi, hostPath: {path: {{ quote .Values.cdiDir }}, type: DirectoryOrCreate}}
        # For the plugin alone.
        - name: account
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt}
        {{- end }}
