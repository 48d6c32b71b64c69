expect:
  vm_size: Lab_2x200
  ports: 4
  rate_gbps: 100
  link_layers: [InfiniBand, Ethernet]
  pkeys: [0x8001]
  driver:
    flavor: vendor
    version: "24.10-1.1.4.0"
    accept: ["23.10-2.1.3.1"]
    owner: host
  firmware:
    "*": ">= 20.39"
    MT_0000000838: "28.41.1000"
  modules: [ib_umad]
  ipoib:
    interfaces: 2
    mode: connected
    mtu: 65520
    address: true
  extension: InfiniBandDriverLinux
  dapl_provider: ofa-v2-ib0
  opensm_service: OpenSM
vm_sizes:
  Lab_2x200:
    ports: 2
    rate_gbps: 200
    network_direct: true
boot_grace: 4m
checks:
  driver_unsupported_card:
    enabled: false
    severity: warning
  driver_kernel_mismatch:
    enabled: false
    severity: warning
  driver_missing:
    enabled: false
    severity: warning
  driver_drift:
    enabled: false
    severity: info
  driver_stale:
    enabled: false
    severity: info
  driver_next_boot:
    enabled: false
    severity: info
  module_missing:
    enabled: false
    severity: info
  kvp_daemon_missing:
    enabled: false
    severity: info
  nd_driver_mismatch:
    enabled: false
    severity: warning
  nd_provider:
    enabled: false
    severity: warning
  kernel_fault:
    enabled: false
    severity: warning
    window: 2d
    warning_window: 2h
  device_unresponsive:
    enabled: false
    severity: warning
    after: 3s
  device_unbound:
    enabled: false
    severity: warning
  device_missing:
    enabled: false
    severity: warning
  pcie_degraded:
    enabled: false
    severity: info
  pcie_errors:
    enabled: false
    severity: info
    window: 2h
    correctable: 101
  overheating:
    enabled: false
    severity: info
    margin: 6
    celsius: 101
  firmware_drift:
    enabled: false
    severity: info
  firmware_mixed:
    enabled: false
    severity: info
  wrong_link_layer:
    enabled: false
    severity: warning
  opensm_stopped:
    enabled: false
    severity: info
  port_down:
    enabled: false
    severity: warning
  no_subnet_manager:
    enabled: false
    severity: warning
  pkey_missing:
    enabled: false
    severity: warning
  link_flapping:
    enabled: false
    severity: warning
    flaps: 4
    window: 2h
    clear_after: 16m
  link_degraded:
    enabled: false
    severity: info
  link_errors:
    enabled: false
    severity: info
    window: 11m
    bit_error_rate: 2e-12
    limits:
      link_error_recovery: 4
      port_rcv_errors: 101
      local_link_integrity_errors: 2
      excessive_buffer_overrun_errors: 2
      port_xmit_discards: 60001
      local_ack_timeout_err: 601
      packet_seq_err: 601
      implied_nak_seq_err: 601
      req_transport_retries_exceeded: 101
      rx_icrc_encapsulated: 101
  counter_saturated:
    enabled: false
    severity: info
  agent_rdma_disabled:
    enabled: false
    severity: info
  agent_outdated:
    enabled: false
    severity: warning
  ipoib_down:
    enabled: false
    severity: info
  ipoib_config:
    enabled: false
    severity: info
  nd_interface:
    enabled: false
    severity: warning
  dapl_provider:
    enabled: false
    severity: info
  extension_failed:
    enabled: false
    severity: info
  extension_stuck:
    enabled: false
    severity: info
    after: 2h
  extension_missing:
    enabled: false
    severity: info
  extension_deprecated:
    enabled: false
    severity: warning
  reboot_required:
    enabled: false
    severity: info
collectors:
  infiniband:
    counters: mad
  mad:
    interval: 3m
    timeout: 600ms
    tries: 4
  verbs:
    interval: 20m
  driver:
    module: mlx5_core
  extension:
    names: [Example.Driver]
  azure:
    metadata:
      enabled: true
      address: "127.0.0.1:9"
  dapl:
    file: /etc/rdma/dat.conf
  windows:
    ipoib_adapters: [Fabric 1]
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
  gates:
    - [/opt/site/may-repair, now]
  step_timeout: 12m
  verify_timeout: 7m
  reboot_sentinel: /run/reboot-needed
  hooks_directory: /opt/ibmedic/hooks
  remedies:
    - name: doca
      use: install-packages
      command: []
      args: [doca-ofed, "--may-remove=ucx"]
      checks: [driver_drift, driver_missing, driver_kernel_mismatch]
      timeout: 45m
      disruptive: true
      gates: []
      before: []
      rollback: []
      after: []
      probe: false
    - name: own
      command: [/opt/site/repair, "--all"]
      args: []
      checks: [driver_drift, port_down]
      timeout: 50m
      disruptive: true
      gates:
        - [/opt/site/is-idle]
      before:
        - [/usr/bin/umount, /scratch]
      rollback:
        - [/opt/site/repair, "--undo"]
      after:
        - [/usr/bin/mount, /scratch]
      probe: true
    - name: quiet
      command: [/opt/site/load]
      args: []
      checks: [module_missing]
      timeout: 45m
      disruptive: false
      gates: []
      before: []
      rollback: []
      after: []
      probe: false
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
    api_server: https://127.0.0.1:6443
    credentials: /etc/ibmedic/kubernetes
  slurm:
    scontrol: /opt/slurm/bin/scontrol
    config: /opt/slurm/etc/slurm.conf
