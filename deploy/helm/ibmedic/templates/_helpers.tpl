{{/* The names are fixed: a namespace has one fleet, and the program looks its objects up by them. */}}
{{- define "ibmedic.labels" -}}
app.kubernetes.io/name: ibmedic
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "ibmedic.usesApi" -}}
{{- if or .Values.report.condition .Values.report.events .Values.report.taint .Values.healing.enabled }}true{{ end }}
{{- end }}

{{- define "ibmedic.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/*
Sets a key of the config that follows from a value of the chart, since the RBAC rules and the
Leases follow from that value too. A config that says otherwise is refused, and not overruled.
*/}}
{{- define "ibmedic.derive" -}}
{{- $key := splitList "." .path | last }}
{{- if hasKey .section $key }}
{{- $given := get .section $key | toString | trim | lower }}
{{- if kindIs "bool" .wanted }}
{{- $given = regexMatch "^(true|yes|on|y|1|enabled?)$" $given | toString }}
{{- end }}
{{- if ne $given (toString .wanted) }}
{{- fail (printf "config.%s is %s, but the chart sets it to %v from %s; change that value, and leave this key out" .path $given .wanted .value) }}
{{- end }}
{{- end }}
{{- $_ := set .section $key .wanted }}
{{- end }}

{{- define "ibmedic.config" -}}
{{- $config := deepCopy (.Values.config | default dict) }}
{{- $cluster := deepCopy ($config.cluster | default dict) }}
{{- $kubernetes := $cluster.kubernetes | default dict }}
{{- $report := .Values.report }}
{{- $usesApi := include "ibmedic.usesApi" . }}
{{- $scheduler := $cluster.scheduler | default "none" | lower | trim }}
{{- $saysKubernetes := has $scheduler (list "kubernetes" "k8s" "kube") }}
{{- if or $usesApi (has $scheduler (list "none" "off" "false")) }}
{{- include "ibmedic.derive" (dict "section" $cluster "path" "cluster.keep_jobs_off" "wanted" (not (not $report.taint)) "value" "report.taint") }}
{{- include "ibmedic.derive" (dict "section" $cluster "path" "cluster.max_repairs" "wanted" (int .Values.healing.slots) "value" "healing.slots") }}
{{- include "ibmedic.derive" (dict "section" $kubernetes "path" "cluster.kubernetes.condition" "wanted" (not (not $report.condition)) "value" "report.condition") }}
{{- include "ibmedic.derive" (dict "section" $kubernetes "path" "cluster.kubernetes.events" "wanted" (not (not $report.events)) "value" "report.events") }}
{{- else if and $saysKubernetes (not $kubernetes.credentials) }}
{{- fail "config.cluster.scheduler needs a token, which the pod gets with one of report.* or with healing.enabled" }}
{{- end }}
{{- if $usesApi }}
{{- if $saysKubernetes }}{{ $_ := unset $cluster "scheduler" }}{{ end }}
{{- include "ibmedic.derive" (dict "section" $cluster "path" "cluster.scheduler" "wanted" "kubernetes" "value" "report.* and healing.enabled") }}
{{- $_ := set $cluster "kubernetes" $kubernetes }}
{{- $_ = set $config "cluster" $cluster }}
{{- end }}
{{- $version := (($config.expect).driver).version }}
{{- if not (has (kindOf $version) (list "string" "invalid")) }}
{{- fail "quote config.expect.driver.version: Helm would turn 24.10 into 24.1" }}
{{- end }}
{{- $healing := $config.healing | default dict }}
{{- if and $healing.remedies (not .Values.healing.enabled) }}
{{- fail "config.healing.remedies needs healing.enabled, also for a dry run" }}
{{- end }}
{{- /* Helm reads a bare `off` as false. */}}
{{- if kindIs "bool" $healing.mode }}{{ $_ := set $healing "mode" "off" }}{{ end }}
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
{{- if $wanted }}
{{- $_ := set $paths $path (get $paths $path | default "DirectoryOrCreate") }}
{{- else if hasKey $paths $path }}
{{- $_ := unset $paths $path }}
{{- else if ne $path "/var/log/pods" }}
{{- fail (printf "hostPaths cannot drop %s, which is none of %s" $path (keys $paths | sortAlpha | join ", ")) }}
{{- end }}
{{- end }}
{{- toYaml $paths }}
{{- end }}

{{- define "ibmedic.volumeName" -}}
host{{ regexReplaceAll "[^a-z0-9]+" (lower .) "-" | trunc 59 | trimSuffix "-" }}
{{- end }}
