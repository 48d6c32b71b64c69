{{/* The names are fixed: a namespace has one fleet, and the program looks its objects up by them. */}}
{{- define "ibmedic.labels" -}}
app.kubernetes.io/name: ibmedic
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "ibmedic.usesApi" -}}
{{- if or .Values.report.condition .Values.report.events .Values.report.taint .Values.healing.enabled }}true{{ end }}
{{- end }}

{{- define "ibmedic.config" -}}
{{- $config := deepCopy .Values.config }}
{{- if include "ibmedic.usesApi" . }}
{{- $cluster := $config.cluster | default dict }}
{{- $kubernetes := $cluster.kubernetes | default dict }}
{{- $_ := set $kubernetes "condition" .Values.report.condition }}
{{- $_ = set $kubernetes "events" .Values.report.events }}
{{- $_ = set $cluster "kubernetes" $kubernetes }}
{{- $_ = set $cluster "scheduler" "kubernetes" }}
{{- $_ = set $cluster "keep_jobs_off" .Values.report.taint }}
{{- $_ = set $cluster "max_repairs" (int .Values.healing.slots) }}
{{- $_ = set $config "cluster" $cluster }}
{{- end }}
{{- $version := dig "expect" "driver" "version" "" $config }}
{{- if not (kindIs "string" $version) }}
{{- fail "quote config.expect.driver.version: Helm would turn 24.10 into 24.1" }}
{{- end }}
{{- if and (dig "healing" "remedies" list $config) (not .Values.healing.enabled) }}
{{- fail "config.healing.remedies needs healing.enabled, also for a dry run" }}
{{- end }}
{{- toYaml $config }}
{{- end }}
