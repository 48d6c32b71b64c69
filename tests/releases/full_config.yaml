# Every key but those under `checks`, each with a value other than its default. The recorder adds those.
expect:
  vm_size: Lab_2x200
  ports: 4
  rate_gbps: 100
  link_layers: [InfiniBand, Ethernet]
  pkeys: [0x8001]
  port_groups:
    - name: storage
      match: {device: "^mlx5_[89]$", pci_address: "0000:5e:00.1", board_id: MT_0000000223, port: 1}
      ports: 2
      rate_gbps: 200
      pkeys: [0x8002]
      link_layer: InfiniBand
      severity: warning
      ignore: true
  driver: {flavor: vendor, version: 24.10-1.1.4.0, accept: [23.10-2.1.3.1], owner: host}
  firmware: {MT_0000000838: 28.41.1000, "*": ">= 20.39"}
  modules: [ib_umad]
  ipoib: {interfaces: 2, mode: connected, mtu: 65520, address: true}
  extension: InfiniBandDriverLinux
  dapl_provider: ofa-v2-ib0
  opensm_service: OpenSM
vm_sizes:
  Lab_2x200: {ports: 2, rate_gbps: 200, network_direct: true}
boot_grace: 4m
collectors:
  infiniband: {counters: mad}
  mad: {interval: 3m, timeout: 600ms, tries: 4}
  phy: {interval: 6m}
  verbs: {interval: 20m}
  driver: {module: mlx5_core}
  extension: {names: [Example.Driver]}
  azure:
    metadata: {enabled: true, address: "127.0.0.1:9"}
  dapl: {file: /etc/rdma/dat.conf}
  windows: {ipoib_adapters: [Fabric 1]}
healing:
  mode: enforce
  hold: 6m
  cooldown: 40m
  standalone: true
  max_attempts: 4
  rearm_after: 8d
  boot_grace: 11m
  maintenance_windows: ["Sat,Sun 02:00-06:00"]
  ignore_processes: [nv-fabricmanager]
  allow: [default_route, network_mount, volatile_state, extension_over_working_driver]
  gates: [[/opt/site/may-repair, now]]
  step_timeout: 12m
  verify_timeout: 7m
  reboot_sentinel: /run/reboot-needed
  hooks_directory: /opt/ibmedic/hooks
  remedies:
    - name: doca
      use: install-packages
      args: [doca-ofed, --may-remove=ucx]
    - name: own
      command: [/opt/site/repair, --all]
      checks: [driver_drift, port_down]
      timeout: 50m
      disruptive: true
      gates: [[/opt/site/is-idle]]
      before: [[/usr/bin/umount, /scratch]]
      rollback: [[/opt/site/repair, --undo]]
      after: [[/usr/bin/mount, /scratch]]
      probe: true
    - name: quiet
      command: [/opt/site/load]
      checks: [module_missing]
      disruptive: false
cluster:
  scheduler: slurm
  node_name: gpu-001
  keep_jobs_off: true
  hold: 2m
  max_excluded: 21
  relapses: 4
  max_repairs: 2
  max_failures: 5
  repair_budget: 22
  drain_timeout: 13h
  reboot_timeout: 5h
  kubernetes:
    condition: false
    events: false
    ignore_namespaces: [monitoring]
    ignore_pods: [ingress/proxy-*]
    ignore_pod_labels: ["app=proxy,tier!=batch"]
    api_server: https://127.0.0.1:6443
    credentials: /etc/ibmedic/kubernetes
  slurm: {scontrol: /opt/slurm/bin/scontrol, config: /opt/slurm/etc/slurm.conf}
