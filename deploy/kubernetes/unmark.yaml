---
# Source: ibmedic/templates/unmark.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ibmedic-unmark
  namespace: ibmedic
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
---
# Source: ibmedic/templates/unmark.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ibmedic-ibmedic-unmark
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
---
# Source: ibmedic/templates/unmark.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ibmedic-ibmedic-unmark
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ibmedic-ibmedic-unmark}
subjects: [{kind: ServiceAccount, name: ibmedic-unmark, namespace: ibmedic}]
---
# Source: ibmedic/templates/unmark.yaml
apiVersion: batch/v1
kind: Job
metadata:
  name: ibmedic-unmark
  namespace: ibmedic
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-weight: "1"
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  backoffLimit: 3
  # Its log names the nodes that stay cordoned, so it is kept for a day.
  ttlSecondsAfterFinished: 86400
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: ibmedic-unmark
      # It reaches the API server as the DaemonSet's pods did, whatever the network policies are.
      hostNetwork: true
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations: [{operator: Exists}]
      containers:
        - name: unmark
          image: ibmedic:0.2.0
          imagePullPolicy: IfNotPresent
          args: [unmark]
          resources:
            requests: {cpu: 5m, memory: 32Mi}
            limits: {memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}


