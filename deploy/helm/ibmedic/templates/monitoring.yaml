{{- with .Values.podMonitor }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: ibmedic
  namespace: {{ $.Release.Namespace }}
  labels: {{- merge dict .labels (include "ibmedic.labels" $ | fromYaml) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "ibmedic.labels" $ | nindent 6 }}
  attachMetadata: {node: true}
  podMetricsEndpoints:
    {{- $endpoint := .endpoint | default dict }}
    - port: {{ $endpoint.port | default "metrics" }}
      interval: {{ $endpoint.interval | default .interval }}
      scheme: {{ $endpoint.scheme | default (ternary "https" "http" $.Values.https) }}
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
        - {sourceLabels: [__meta_kubernetes_node_label_{{ regexReplaceAll "[^a-zA-Z0-9]" .poolLabel "_" }}], targetLabel: pool}
        # With the pod's name as a label, each replaced pod would start new series.
        - {action: labeldrop, regex: pod}
        {{- with $endpoint.relabelings }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with omit $endpoint "port" "interval" "scheme" "relabelings" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
{{- end }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: ibmedic
  namespace: {{ .Release.Namespace }}
  labels: {{- merge dict .Values.prometheusRule.labels (include "ibmedic.labels" . | fromYaml) | toYaml | nindent 4 }}
spec: {{- .Files.Get "files/ibmedic.rules.yml" | nindent 2 }}
{{- end }}
{{- if .Values.dashboards.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ibmedic-dashboards
  namespace: {{ .Release.Namespace }}
  labels: {{- toYaml .Values.dashboards.labels | nindent 4 }}
data:
  {{- /* Without their indentation they fit the 256 KiB that `kubectl apply` can record. */}}
  {{- range $path, $_ := .Files.Glob "files/*.json" }}
  ibmedic-{{ base $path }}: {{ $.Files.Get $path | mustFromJson | toRawJson | quote }}
  {{- end }}
{{- end }}
