{{- if include "ibmedic.usesApi" . }}
{{- $healing := .Values.healing.enabled }}
{{- $report := .Values.report }}
{{- $name := printf "ibmedic-%s" .Release.Namespace }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: ibmedic, namespace: {{ .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ $name }}}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get{{ if or $report.taint $healing }}, patch{{ end }}]}
  {{- if $report.condition }}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  {{- end }}
  {{- if $healing }}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ $name }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: ibmedic, namespace: {{ .Release.Namespace }}}]
{{- if $report.events }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ $name }}-events, namespace: default}
rules: [{apiGroups: [""], resources: [events], verbs: [create]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ $name }}-events, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-events}
subjects: [{kind: ServiceAccount, name: ibmedic, namespace: {{ .Release.Namespace }}}]
{{- end }}
{{- if or $report.taint $healing }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: ibmedic, namespace: {{ .Release.Namespace }}}
rules:
  {{- if $report.taint }}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [ibmedic-taints], verbs: [get, patch]}
  {{- end }}
  {{- if $healing }}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [ibmedic-fleet], verbs: [get, patch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, patch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: ibmedic, namespace: {{ .Release.Namespace }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ibmedic}
subjects: [{kind: ServiceAccount, name: ibmedic, namespace: {{ .Release.Namespace }}}]
{{- end }}
{{- end }}
