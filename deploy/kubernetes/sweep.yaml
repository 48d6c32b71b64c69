# Sweeps the subnet every 5 minutes, and leaves the metrics for node_exporter's textfile collector.
# Give one node the label: kubectl label node NAME ibmedic/sweep=true
apiVersion: batch/v1
kind: CronJob
metadata:
  name: ibmedic-sweep
  namespace: ibmedic
  labels:
    app.kubernetes.io/name: ibmedic-sweep
spec:
  schedule: "*/5 * * * *"
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 1
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 280
      template:
        metadata:
          labels:
            app.kubernetes.io/name: ibmedic-sweep
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          hostNetwork: true
          nodeSelector:
            ibmedic/sweep: "true"
          tolerations:
            - operator: Exists
          containers:
            - name: sweep
              image: ibmedic:0.2.0
              # Exit codes 1 and 2 tell of a fault in the subnet, and not of one in the job.
              command: [/bin/busybox, sh, -c, '"$@"; [ $? -le 2 ]', sh]
              args:
                - /opt/ibmedic/bin/ibmedic
                - sweep
                - --format=metrics
                - --output=/textfile/ibmedic-sweep.prom
              resources:
                requests: {cpu: 100m, memory: 128Mi}
                limits: {memory: 1Gi}
              securityContext:
                # It opens /dev/infiniband. A device plugin's resource can take the place of this.
                privileged: true
                runAsUser: 0
                readOnlyRootFilesystem: true
              volumeMounts:
                - {name: textfile, mountPath: /textfile}
                # The lock here keeps a sweep and a repair of the driver apart.
                - {name: state, mountPath: /var/lib/ibmedic}
          volumes:
            - {name: textfile, hostPath: {path: /var/lib/node_exporter, type: DirectoryOrCreate}}
            - {name: state, hostPath: {path: /var/lib/ibmedic, type: DirectoryOrCreate}}
