{{- /* These are empty here, so that an upgrade leaves what the pods have written in them. */}}
{{- if .Values.report.taint }}
apiVersion: v1
kind: ConfigMap
metadata: {name: ibmedic-taints, namespace: {{ .Release.Namespace }}}
{{- end }}
{{- if .Values.healing.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: ibmedic-fleet, namespace: {{ .Release.Namespace }}}
{{- range until (int .Values.healing.slots) }}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: ibmedic-slot-{{ printf "%03d" . }}
  namespace: {{ $.Release.Namespace }}
  labels: {ibmedic/slot: "true"}
{{- end }}
{{- end }}
