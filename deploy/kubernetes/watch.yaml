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
              - matchExpressions: [{key: "feature.node.kubernetes.io/pci-15b3.present", operator: Exists}]
              - matchExpressions: [{key: "feature.node.kubernetes.io/pci-0207_15b3.present", operator: Exists}]
              - matchExpressions: [{key: "feature.node.kubernetes.io/pci-0200_15b3.present", operator: Exists}]
      containers:
        - name: ibmedic
          image: ibmedic:0.2.0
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
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            # The node's whole root would bring its sockets, and readOnly does not cover the mounts
            # below a path. So the pod gets only what it reads.
            - {name: host-boot, mountPath: "/host/boot", readOnly: true, recursiveReadOnly: IfPossible}
            - {name: host-boot-efi, mountPath: "/host/boot/efi", readOnly: true, recursiveReadOnly: IfPossible}
            - {name: host-etc, mountPath: "/host/etc", readOnly: true, recursiveReadOnly: IfPossible}
            - {name: host-lib, mountPath: "/host/lib", readOnly: true, recursiveReadOnly: IfPossible}
            - {name: host-proc-1-net, mountPath: "/host/proc/1/net", readOnly: true, recursiveReadOnly: IfPossible}
            - {name: host-proc-modules, mountPath: "/host/proc/modules", readOnly: true, recursiveReadOnly: IfPossible}
            - {name: host-proc-sys-kernel, mountPath: "/host/proc/sys/kernel", readOnly: true, recursiveReadOnly: IfPossible}
            - {name: host-proc-uptime, mountPath: "/host/proc/uptime", readOnly: true, recursiveReadOnly: IfPossible}
            - {name: host-run-mellanox, mountPath: "/host/run/mellanox", readOnly: true, recursiveReadOnly: IfPossible}
            - {name: host-sys, mountPath: "/host/sys", readOnly: true, recursiveReadOnly: IfPossible}
            - {name: host-usr, mountPath: "/host/usr", readOnly: true, recursiveReadOnly: IfPossible}
            - {name: host-var-lib-dkms, mountPath: "/host/var/lib/dkms", readOnly: true, recursiveReadOnly: IfPossible}
            - {name: host-var-lib-hyperv, mountPath: "/host/var/lib/hyperv", readOnly: true, recursiveReadOnly: IfPossible}
            - {name: host-var-lib-waagent, mountPath: "/host/var/lib/waagent", readOnly: true, recursiveReadOnly: IfPossible}
            # These hide cgroupfs, debugfs, efivarfs and the like, where readOnly is not recursive.
            - {name: empty, mountPath: /host/sys/firmware, readOnly: true}
            - {name: empty, mountPath: /host/sys/fs, readOnly: true}
            - {name: empty, mountPath: /host/sys/kernel, readOnly: true}
            - {name: state, mountPath: /var/lib/ibmedic}
            - {name: config, mountPath: /etc/ibmedic, readOnly: true}
      volumes:
        - {name: host-boot, hostPath: {path: "/boot", type: DirectoryOrCreate}}
        - {name: host-boot-efi, hostPath: {path: "/boot/efi", type: DirectoryOrCreate}}
        - {name: host-etc, hostPath: {path: "/etc", type: Directory}}
        - {name: host-lib, hostPath: {path: "/lib", type: Directory}}
        - {name: host-proc-1-net, hostPath: {path: "/proc/1/net", type: Directory}}
        - {name: host-proc-modules, hostPath: {path: "/proc/modules", type: File}}
        - {name: host-proc-sys-kernel, hostPath: {path: "/proc/sys/kernel", type: Directory}}
        - {name: host-proc-uptime, hostPath: {path: "/proc/uptime", type: File}}
        - {name: host-run-mellanox, hostPath: {path: "/run/mellanox", type: DirectoryOrCreate}}
        - {name: host-sys, hostPath: {path: "/sys", type: Directory}}
        - {name: host-usr, hostPath: {path: "/usr", type: Directory}}
        - {name: host-var-lib-dkms, hostPath: {path: "/var/lib/dkms", type: DirectoryOrCreate}}
        - {name: host-var-lib-hyperv, hostPath: {path: "/var/lib/hyperv", type: DirectoryOrCreate}}
        - {name: host-var-lib-waagent, hostPath: {path: "/var/lib/waagent", type: DirectoryOrCreate}}
        - {name: empty, emptyDir: {}}
        - {name: state, hostPath: {path: /var/lib/ibmedic, type: DirectoryOrCreate}}
        - {name: config, configMap: {name: ibmedic}}
