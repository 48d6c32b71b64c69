---
# Source: ibmedic/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata: {name: ibmedic, namespace: ibmedic}
---
# Source: ibmedic/templates/daemonset.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: ibmedic
  namespace: ibmedic
  labels:
    app.kubernetes.io/name: ibmedic
    app.kubernetes.io/instance: ibmedic
data:
  config.yaml: |
    cluster:
      keep_jobs_off: true
      kubernetes:
        condition: true
        events: true
      max_repairs: 2
      scheduler: kubernetes
---
# Source: ibmedic/templates/fleet.yaml
apiVersion: v1
kind: ConfigMap
metadata: {name: ibmedic-taints, namespace: ibmedic}
---
# Source: ibmedic/templates/fleet.yaml
apiVersion: v1
kind: ConfigMap
metadata: {name: ibmedic-fleet, namespace: ibmedic}
---
# Source: ibmedic/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: ibmedic-ibmedic}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
---
# Source: ibmedic/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: ibmedic-ibmedic}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ibmedic-ibmedic}
subjects: [{kind: ServiceAccount, name: ibmedic, namespace: ibmedic}]
---
# Source: ibmedic/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: ibmedic-ibmedic-events, namespace: default}
rules: [{apiGroups: [""], resources: [events], verbs: [create]}]
---
# Source: ibmedic/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: ibmedic, namespace: ibmedic}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [ibmedic-taints], verbs: [get, patch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [ibmedic-fleet], verbs: [get, patch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, patch]}
---
# Source: ibmedic/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: ibmedic-ibmedic-events, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ibmedic-ibmedic-events}
subjects: [{kind: ServiceAccount, name: ibmedic, namespace: ibmedic}]
---
# Source: ibmedic/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: ibmedic, namespace: ibmedic}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ibmedic}
subjects: [{kind: ServiceAccount, name: ibmedic, namespace: ibmedic}]

---
# Source: ibmedic/templates/daemonset.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ibmedic
  namespace: ibmedic
  labels:
    app.kubernetes.io/name: ibmedic
    app.kubernetes.io/instance: ibmedic
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: ibmedic
      app.kubernetes.io/instance: ibmedic
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ibmedic
        app.kubernetes.io/instance: ibmedic
      annotations:
        checksum/config: fcb05175421767abec9c050693503624be44e9d55d17b8ec35a3c9b6c9856455
    spec:
      serviceAccountName: ibmedic
      # The kernel shows counters/ only in the host's network namespace.
      hostNetwork: true
      hostPID: true
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: "feature.node.kubernetes.io/pci-15b3.present", operator: Exists}]
              - matchExpressions: [{key: "feature.node.kubernetes.io/pci-0207_15b3.present", operator: Exists}]
              - matchExpressions: [{key: "feature.node.kubernetes.io/pci-0200_15b3.present", operator: Exists}]
      # Hooks run on the node, so this copies them and the program there. tar makes new files and
      # does not overwrite in place, so a hook that is running keeps its old copy.
      initContainers:
        - name: install
          image: ibmedic:0.2.0
          imagePullPolicy: IfNotPresent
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
          resources:
            limits:
              memory: 128Mi
            requests:
              cpu: 5m
              memory: 32Mi
          volumeMounts:
            - {name: program, mountPath: /node}
            - {name: config, mountPath: /etc/ibmedic, readOnly: true}
      containers:
        - name: ibmedic
          image: ibmedic:0.2.0
          imagePullPolicy: IfNotPresent
          args:
            - --path.rootfs=/host
            - --web.listen-address=:10315
            - --config.file=/opt/ibmedic/config.yaml
            - --healing.on-node
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          ports:
            - {name: metrics, containerPort: 10315}
          livenessProbe:
            httpGet: {path: /-/healthy, port: metrics}
            periodSeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /-/ready, port: metrics}
            periodSeconds: 30
            timeoutSeconds: 10
          startupProbe:
            httpGet: {path: /-/ready, port: metrics}
            # Without it the first probe comes too early, and each step of a rollout waits for the next.
            periodSeconds: 2
            failureThreshold: 150
            timeoutSeconds: 10
          resources:
            limits:
              memory: 128Mi
            requests:
              cpu: 5m
              memory: 32Mi
          securityContext:
            # root owns Azure's files and the state directory, so it needs no capability for them.
            runAsUser: 0
            readOnlyRootFilesystem: true
            privileged: true
          volumeMounts:
            - {name: root, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            - {name: state, mountPath: /var/lib/ibmedic}
            - {name: program, mountPath: /opt/ibmedic, readOnly: true}
            - {name: run, mountPath: /host/run}
            # The container's own /dev would lack the device files that a driver reload creates.
            - {name: devices, mountPath: /dev}
      volumes:
        - {name: root, hostPath: {path: /}}
        - {name: state, hostPath: {path: /var/lib/ibmedic, type: DirectoryOrCreate}}
        - {name: config, configMap: {name: ibmedic}}
        - {name: program, hostPath: {path: /opt/ibmedic, type: DirectoryOrCreate}}
        - {name: run, hostPath: {path: /run}}
        - {name: devices, hostPath: {path: /dev}}

---
# Source: ibmedic/templates/fleet.yaml
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: ibmedic-slot-000
  namespace: ibmedic
  labels: {ibmedic/slot: "true"}
---
# Source: ibmedic/templates/fleet.yaml
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: ibmedic-slot-001
  namespace: ibmedic
  labels: {ibmedic/slot: "true"}

---
# Source: ibmedic/templates/policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: ibmedic-ibmedic}
spec:
  failurePolicy: Fail
  matchConstraints:
    # This spares the API server the Lease that every kubelet renews. Nodes are in no namespace, so
    # they always match.
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: ["ibmedic","default"]}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes, nodes/status, configmaps]}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [events]}
      - {apiGroups: [coordination.k8s.io], apiVersions: [v1], operations: [UPDATE], resources: [leases]}
  matchConditions:
    - name: ibmedic
      expression: request.userInfo.username == 'system:serviceaccount:ibmedic:ibmedic'
  variables:
    - {name: node, expression: "request.userInfo.extra[?'authentication.kubernetes.io/node-name'].orValue([''])[0]"}
    - {name: kind, expression: request.kind.kind}
    - {name: now, expression: dyn(object)}
    - {name: was, expression: dyn(oldObject)}
  validations:
    - message: an ibmedic pod may write only about its own node
      reason: Forbidden
      expression: >-
        variables.node != '' &&
        (variables.kind != 'Node' || variables.now.metadata.name == variables.node) &&
        (variables.kind != 'Event' || variables.now.involvedObject.name == variables.node) &&
        (variables.kind != 'Lease' || variables.now.?spec.?holderIdentity.orValue(variables.was.?spec.?holderIdentity.orValue('')) == variables.node)
    - message: an ibmedic pod may change neither labels nor the taints and conditions of others
      reason: Forbidden
      expression: >-
        variables.kind != 'Node' || (
          variables.now.metadata.?labels.orValue({}) == variables.was.metadata.?labels.orValue({}) &&
          variables.now.spec.?taints.orValue([]).filter(each, each.key != 'ibmedic/unhealthy') ==
            variables.was.spec.?taints.orValue([]).filter(each, each.key != 'ibmedic/unhealthy') &&
          variables.now.status.?conditions.orValue([]).filter(each, each.type != 'InfiniBandHealthy') ==
            variables.was.status.?conditions.orValue([]).filter(each, each.type != 'InfiniBandHealthy'))
    - message: only an operator may pause the fleet, or end a pause
      reason: Forbidden
      expression: >-
        variables.kind != 'ConfigMap' || variables.now.?data.?paused.orValue('') == variables.was.?data.?paused.orValue('')
---
# Source: ibmedic/templates/policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: ibmedic-ibmedic}
spec: {policyName: ibmedic-ibmedic, validationActions: [Deny]}
