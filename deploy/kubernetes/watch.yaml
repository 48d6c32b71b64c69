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
    {}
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
        checksum/config: 44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a
    spec:
      automountServiceAccountToken: false
      # The kernel shows counters/ only in the host's network namespace.
      hostNetwork: true
      hostPID: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: feature.node.kubernetes.io/pci-15b3.present, operator: Exists}]
              - matchExpressions: [{key: feature.node.kubernetes.io/pci-0207_15b3.present, operator: Exists}]
              - matchExpressions: [{key: feature.node.kubernetes.io/pci-0200_15b3.present, operator: Exists}]
      containers:
        - name: ibmedic
          image: ibmedic:0.1.0
          imagePullPolicy: IfNotPresent
          args:
            - --path.rootfs=/host
            - --web.listen-address=:10315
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
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: root, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            - {name: state, mountPath: /var/lib/ibmedic}
            - {name: config, mountPath: /etc/ibmedic, readOnly: true}
      volumes:
        - {name: root, hostPath: {path: /}}
        - {name: state, hostPath: {path: /var/lib/ibmedic, type: DirectoryOrCreate}}
        - {name: config, configMap: {name: ibmedic}}
