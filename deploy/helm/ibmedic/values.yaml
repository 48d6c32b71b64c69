image:
  # Build it with `scripts/package image`, and push it to a registry of yours.
  repository: ibmedic
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# ibmedic's own config. Quote versions, and words such as "off" or "0644" in a command. The chart
# sets the keys of `cluster` that follow from `report` and `healing`, and refuses other settings of them.
config: {}
extraArgs: []
port: 10315
# The name of a Secret with web.yml and the files that it names. With `https`, the kubelet's probes
# only check that the port is open.
webConfigSecret: ""
https: false

# What ibmedic reports on the node's Kubernetes object. Each adds only the RBAC rules that it needs.
report:
  condition: false
  events: false
  taint: false

# Makes the pod privileged, to open /dev/infiniband for MADs and verbs. A device plugin's resource
# under `resources` does that too.
fabricAccess: false

# Lets the pod see which pods and jobs hold each card. It gets hostPID, and the folder
# /var/log/pods, whose entries name the pods. A pod that heals sees them anyway.
workloads: false

# An unprivileged pod sees only the paths of its node that ibmedic reads, and the kubelet creates
# the folders that are missing. This adds a folder, or drops one that cannot be created:
# {/mnt/waagent: true, /boot/efi: false}
hostPaths: {}

healing:
  # Makes the pod privileged, and lets it run hooks on the node. Set config.healing.mode too.
  enabled: false
  # How many nodes may be draining or under repair at once.
  slots: 1

# Lets each pod write only about its own node. It needs Kubernetes 1.30.
admissionPolicy: true

# Has `helm uninstall` run a Job that takes ibmedic's taints, conditions and cordons off all nodes.
# A node whose repair has failed, or has not been verified, stays cordoned.
unmarkOnUninstall: false

# Node Feature Discovery's labels for a Mellanox InfiniBand or Ethernet function. Any one will do;
# with none, every node gets a pod.
cardLabels:
  - feature.node.kubernetes.io/pci-15b3.present
  - feature.node.kubernetes.io/pci-0207_15b3.present
  - feature.node.kubernetes.io/pci-0200_15b3.present
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
priorityClassName: ""
resources:
  requests: {cpu: 5m, memory: 32Mi}
  limits: {memory: 128Mi}
# Where SELinux enforces, an unprivileged pod needs {type: spc_t} to read its node's files.
seLinuxOptions: {}

podMonitor:
  enabled: false
  interval: 30s
  labels: {}
  # The node's label that becomes `pool`.
  poolLabel: node.kubernetes.io/instance-type
  # Added to the endpoint, such as tlsConfig or basicAuth. Relabelings follow the chart's own.
  endpoint: {}
prometheusRule:
  enabled: false
  labels: {}
dashboards:
  enabled: false
  labels: {grafana_dashboard: "1"}
