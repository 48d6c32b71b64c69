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

{{/* What an unprivileged pod sees of its node, with the type of each hostPath volume. */}}
{{- define "ibmedic.hostPaths" -}}
{{- $paths := dict "/proc/modules" "File" "/proc/uptime" "File" }}
{{- range list "/etc" "/lib" "/proc/1/net" "/proc/sys/kernel" "/sys" "/usr" }}
{{- $_ := set $paths . "Directory" }}
{{- end }}
{{- /* /boot/efi is not read, but would be writable below /boot without a mount of its own. */}}
{{- range list "/boot" "/boot/efi" "/run/mellanox" "/var/lib/dkms" "/var/lib/hyperv" "/var/lib/waagent" }}
{{- $_ := set $paths . "DirectoryOrCreate" }}
{{- end }}
{{- if .Values.workloads }}{{ $_ := set $paths "/var/log/pods" "DirectoryOrCreate" }}{{ end }}
{{- range $path, $wanted := .Values.hostPaths }}
{{- $_ := unset $paths $path }}
{{- if $wanted }}{{ $_ = set $paths $path "DirectoryOrCreate" }}{{ end }}
{{- end }}
{{- toYaml $paths }}
{{- end }}

{{- define "ibmedic.volumeName" -}}
host{{ regexReplaceAll "[^a-z0-9]+" (lower .) "-" | trunc 59 | trimSuffix "-" }}
{{- end }}
