{{- $healing := .Values.healing.enabled }}
{{- $privileged := or $healing .Values.fabricAccess }}
{{- $hostPaths := include "ibmedic.hostPaths" . | fromYaml }}
{{- $image := include "ibmedic.image" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: ibmedic
  namespace: {{ .Release.Namespace }}
  labels: {{- include "ibmedic.labels" . | nindent 4 }}
data:
  config.yaml: | {{- include "ibmedic.config" . | nindent 4 }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ibmedic
  namespace: {{ .Release.Namespace }}
  labels: {{- include "ibmedic.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "ibmedic.labels" . | nindent 6 }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels: {{- include "ibmedic.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ include "ibmedic.config" . | sha256sum }}
    spec:
      {{- if include "ibmedic.usesApi" . }}
      serviceAccountName: ibmedic
      {{- else }}
      automountServiceAccountToken: false
      {{- end }}
      # The kernel shows counters/ only in the host's network namespace.
      hostNetwork: true
      hostPID: {{ or $healing .Values.workloads }}
      enableServiceLinks: false
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.seLinuxOptions }}
      securityContext:
        seLinuxOptions: {{- toYaml . | nindent 10 }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      {{- with .Values.cardLabels }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              {{- range . }}
              - matchExpressions: [{key: {{ quote . }}, operator: Exists}]
              {{- end }}
      {{- end }}
      {{- if $healing }}
      # Hooks run on the node, so this copies them and the program there. tar makes new files and
      # does not overwrite in place, so a hook that is running keeps its old copy.
      initContainers:
        - name: install
          image: {{ $image }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/bin/busybox, sh, -ec]
          args:
            - |
              busybox tar -C /opt/ibmedic -c bin lib libexec | busybox tar -C /node -x
              busybox cp -L /etc/ibmedic/config.yaml /node/config.yaml
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: program, mountPath: /node}
            - {name: config, mountPath: /etc/ibmedic, readOnly: true}
      {{- end }}
      containers:
        - name: ibmedic
          image: {{ $image }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --path.rootfs=/host
            {{- if and .Values.workloads (not $privileged) }}
            - --path.procfs=/proc
            {{- end }}
            - --web.listen-address=:{{ .Values.port }}
            {{- if $healing }}
            - --config.file=/opt/ibmedic/config.yaml
            - --healing.on-node
            {{- end }}
            {{- if .Values.webConfigSecret }}
            - --web.config.file=/etc/ibmedic-web/web.yml
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          ports:
            - {name: metrics, containerPort: {{ .Values.port }}}
          {{- range $probe, $path := dict "startupProbe" "/-/ready" "livenessProbe" "/-/healthy" "readinessProbe" "/-/ready" }}
          {{ $probe }}:
            {{- if $.Values.https }}
            tcpSocket: {port: metrics}
            {{- else }}
            httpGet: {path: {{ $path }}, port: metrics}
            {{- end }}
            {{- if eq $probe "startupProbe" }}
            # Without it the first probe comes too early, and each step of a rollout waits for the next.
            periodSeconds: 2
            failureThreshold: 150
            {{- else }}
            periodSeconds: 30
            {{- end }}
            timeoutSeconds: 10
          {{- end }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            # root owns Azure's files and the state directory, so it needs no capability for them.
            runAsUser: 0
            readOnlyRootFilesystem: true
            {{- if $privileged }}
            privileged: true
            {{- else }}
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
            {{- end }}
          volumeMounts:
            {{- if $privileged }}
            - {name: root, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            {{- else }}
            # The node's whole root would bring its sockets, and readOnly does not cover the mounts
            # below a path. So the pod gets only what it reads.
            {{- $recursive := ternary ", recursiveReadOnly: IfPossible" "" (semverCompare ">=1.31-0" .Capabilities.KubeVersion.Version) }}
            {{- range $path, $_ := $hostPaths }}
            - {name: {{ include "ibmedic.volumeName" $path }}, mountPath: {{ print "/host" $path | quote }}, readOnly: true{{ $recursive }}}
            {{- end }}
            # These hide cgroupfs, debugfs, efivarfs and the like, where readOnly is not recursive.
            {{- range list "firmware" "fs" "kernel" }}
            - {name: empty, mountPath: /host/sys/{{ . }}, readOnly: true}
            {{- end }}
            {{- end }}
            - {name: state, mountPath: /var/lib/ibmedic}
            {{- if $healing }}
            - {name: program, mountPath: /opt/ibmedic, readOnly: true}
            - {name: run, mountPath: /host/run}
            {{- else }}
            - {name: config, mountPath: /etc/ibmedic, readOnly: true}
            {{- end }}
            {{- if $privileged }}
            # The container's own /dev would lack the device files that a driver reload creates.
            - {name: devices, mountPath: /dev}
            {{- end }}
            {{- if .Values.webConfigSecret }}
            - {name: web, mountPath: /etc/ibmedic-web, readOnly: true}
            {{- end }}
      volumes:
        {{- if $privileged }}
        - {name: root, hostPath: {path: /}}
        {{- else }}
        {{- range $path, $type := $hostPaths }}
        - {name: {{ include "ibmedic.volumeName" $path }}, hostPath: {path: {{ quote $path }}, type: {{ $type }}}}
        {{- end }}
        - {name: empty, emptyDir: {}}
        {{- end }}
        - {name: state, hostPath: {path: /var/lib/ibmedic, type: DirectoryOrCreate}}
        - {name: config, configMap: {name: ibmedic}}
        {{- if $healing }}
        - {name: program, hostPath: {path: /opt/ibmedic, type: DirectoryOrCreate}}
        - {name: run, hostPath: {path: /run}}
        {{- end }}
        {{- if $privileged }}
        - {name: devices, hostPath: {path: /dev}}
        {{- end }}
        {{- with .Values.webConfigSecret }}
        - {name: web, secret: {secretName: {{ quote . }}}}
        {{- end }}
