# Alerts fire and stay quiet on the series of the first release: promtool test rules tests/alerts/rules.test.yml
rule_files: [../../alerts/ibmedic.rules.yml]
evaluation_interval: 1m
tests:
  - name: IBLinkDown waits, fires and ends
    interval: 1m
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="port_down", severity="critical", subject="mlx5_3:1"}', values: 1x3 stale}
      - {series: 'ib_port_peer_info{instance="n1", device="mlx5_3", port="1", peer_name="leaf07", peer_guid="7", peer_port="12"}', values: 1x5}
      - {series: 'ibmedic_finding{instance="just-booted", check="port_down", severity="info", subject="mlx5_3:1"}', values: 1x5}
    alert_rule_test:
      - {alertname: IBLinkDown, eval_time: 1m, exp_alerts: []}
      - alertname: IBLinkDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {instance: "n1", check: "port_down", severity: "critical", subject: "mlx5_3:1", peer_name: "leaf07", peer_guid: "7", peer_port: "12"}
            exp_annotations:
              summary: An InfiniBand link is down
              description: 'n1 mlx5_3:1 to leaf07 port 12: port_down'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#iblinkdown
              page_url: http://n1/
      - {alertname: IBLinkDown, eval_time: 4m, exp_alerts: []}

  - name: IBLinkFaulty waits, fires and ends
    interval: 1m
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="link_flapping", severity="critical", subject="mlx5_3:1"}', values: 1x3 stale}
      - {series: 'ib_port_peer_info{instance="n1", device="mlx5_3", port="1", peer_name="leaf07", peer_guid="7", peer_port="12"}', values: 1x5}
      - {series: 'ibmedic_finding{instance="just-booted", check="link_flapping", severity="info", subject="mlx5_3:1"}', values: 1x5}
    alert_rule_test:
      - {alertname: IBLinkFaulty, eval_time: 1m, exp_alerts: []}
      - alertname: IBLinkFaulty
        eval_time: 2m
        exp_alerts:
          - exp_labels: {instance: "n1", check: "link_flapping", severity: "critical", subject: "mlx5_3:1", peer_name: "leaf07", peer_guid: "7", peer_port: "12"}
            exp_annotations:
              summary: A link flaps, counts errors, is slow, or can no longer count
              description: 'n1 mlx5_3:1 to leaf07 port 12: link_flapping'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#iblinkfaulty
              page_url: http://n1/
      - {alertname: IBLinkFaulty, eval_time: 4m, exp_alerts: []}

  - name: IBNoSubnetManager waits, fires and ends
    interval: 1m
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="no_subnet_manager", severity="critical", subject="mlx5_3:1"}', values: 1x6 stale}
      - {series: 'ib_port_peer_info{instance="n1", device="mlx5_3", port="1", peer_name="leaf07", peer_guid="7", peer_port="12"}', values: 1x8}
      - {series: 'ibmedic_finding{instance="just-booted", check="no_subnet_manager", severity="info", subject="mlx5_3:1"}', values: 1x8}
    alert_rule_test:
      - {alertname: IBNoSubnetManager, eval_time: 4m, exp_alerts: []}
      - alertname: IBNoSubnetManager
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: "n1", check: "no_subnet_manager", severity: "critical", subject: "mlx5_3:1", peer_name: "leaf07", peer_guid: "7", peer_port: "12"}
            exp_annotations:
              summary: A port has no subnet manager
              description: 'n1 mlx5_3:1 to leaf07 port 12: no_subnet_manager'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibnosubnetmanager
              page_url: http://n1/
      - {alertname: IBNoSubnetManager, eval_time: 7m, exp_alerts: []}

  - name: IBPartitionMissing waits, fires and ends
    interval: 1m
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="pkey_missing", severity="critical", subject="mlx5_3:1"}', values: 1x6 stale}
      - {series: 'ib_port_peer_info{instance="n1", device="mlx5_3", port="1", peer_name="leaf07", peer_guid="7", peer_port="12"}', values: 1x8}
      - {series: 'ibmedic_finding{instance="just-booted", check="pkey_missing", severity="info", subject="mlx5_3:1"}', values: 1x8}
    alert_rule_test:
      - {alertname: IBPartitionMissing, eval_time: 4m, exp_alerts: []}
      - alertname: IBPartitionMissing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: "n1", check: "pkey_missing", severity: "critical", subject: "mlx5_3:1", peer_name: "leaf07", peer_guid: "7", peer_port: "12"}
            exp_annotations:
              summary: A port is not in its partition
              description: 'n1 mlx5_3:1 to leaf07 port 12: pkey_missing'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibpartitionmissing
              page_url: http://n1/
      - {alertname: IBPartitionMissing, eval_time: 7m, exp_alerts: []}

  - name: IBCardFault waits, fires and ends
    interval: 1m
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="device_missing", severity="critical", subject="node"}', values: 1x4 stale}
      - {series: 'ib_port_peer_info{instance="n1", device="mlx5_3", port="1", peer_name="leaf07", peer_guid="7", peer_port="12"}', values: 1x6}
      - {series: 'ibmedic_finding{instance="just-booted", check="device_missing", severity="info", subject="node"}', values: 1x6}
    alert_rule_test:
      - {alertname: IBCardFault, eval_time: 2m, exp_alerts: []}
      - alertname: IBCardFault
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: "n1", check: "device_missing", severity: "critical", subject: "node"}
            exp_annotations:
              summary: A card is missing, faulty or hot
              description: 'n1 node: device_missing'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibcardfault
              page_url: http://n1/
      - {alertname: IBCardFault, eval_time: 5m, exp_alerts: []}

  - name: IBDriverProblem waits, fires and ends
    interval: 1m
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="driver_missing", severity="critical", subject="driver"}', values: 1x16 stale}
      - {series: 'ib_port_peer_info{instance="n1", device="mlx5_3", port="1", peer_name="leaf07", peer_guid="7", peer_port="12"}', values: 1x18}
      - {series: 'ibmedic_finding{instance="just-booted", check="driver_missing", severity="info", subject="driver"}', values: 1x18}
    alert_rule_test:
      - {alertname: IBDriverProblem, eval_time: 14m, exp_alerts: []}
      - alertname: IBDriverProblem
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: "n1", check: "driver_missing", severity: "critical", subject: "driver"}
            exp_annotations:
              summary: The driver is missing, has drifted, or will not survive a reboot
              description: 'n1 driver: driver_missing'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibdriverproblem
              page_url: http://n1/
      - {alertname: IBDriverProblem, eval_time: 17m, exp_alerts: []}

  - name: IBFirmwareDrift waits, fires and ends
    interval: 1m
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="firmware_drift", severity="warning", subject="mlx5_3"}', values: 1x16 stale}
      - {series: 'ib_port_peer_info{instance="n1", device="mlx5_3", port="1", peer_name="leaf07", peer_guid="7", peer_port="12"}', values: 1x18}
      - {series: 'ibmedic_finding{instance="just-booted", check="firmware_drift", severity="info", subject="mlx5_3"}', values: 1x18}
    alert_rule_test:
      - {alertname: IBFirmwareDrift, eval_time: 14m, exp_alerts: []}
      - alertname: IBFirmwareDrift
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: "n1", check: "firmware_drift", severity: "warning", subject: "mlx5_3"}
            exp_annotations:
              summary: A card has other firmware than it should
              description: 'n1 mlx5_3: firmware_drift'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibfirmwaredrift
              page_url: http://n1/
      - {alertname: IBFirmwareDrift, eval_time: 17m, exp_alerts: []}

  - name: IBInterfaceProblem waits, fires and ends
    interval: 1m
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="ipoib_down", severity="warning", subject="ib3"}', values: 1x11 stale}
      - {series: 'ib_port_peer_info{instance="n1", device="mlx5_3", port="1", peer_name="leaf07", peer_guid="7", peer_port="12"}', values: 1x13}
      - {series: 'ibmedic_finding{instance="just-booted", check="ipoib_down", severity="info", subject="ib3"}', values: 1x13}
    alert_rule_test:
      - {alertname: IBInterfaceProblem, eval_time: 9m, exp_alerts: []}
      - alertname: IBInterfaceProblem
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: "n1", check: "ipoib_down", severity: "warning", subject: "ib3"}
            exp_annotations:
              summary: IPoIB or another way to the fabric is not set up
              description: 'n1 ib3: ipoib_down'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibinterfaceproblem
              page_url: http://n1/
      - {alertname: IBInterfaceProblem, eval_time: 12m, exp_alerts: []}

  - name: IBNotReadyForJobs waits, fires and ends
    interval: 1m
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="memlock_low", severity="warning", subject="slurmd"}', values: 1x11 stale}
      - {series: 'ib_port_peer_info{instance="n1", device="mlx5_3", port="1", peer_name="leaf07", peer_guid="7", peer_port="12"}', values: 1x13}
      - {series: 'ibmedic_finding{instance="just-booted", check="memlock_low", severity="info", subject="slurmd"}', values: 1x13}
    alert_rule_test:
      - {alertname: IBNotReadyForJobs, eval_time: 9m, exp_alerts: []}
      - alertname: IBNotReadyForJobs
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: "n1", check: "memlock_low", severity: "warning", subject: "slurmd"}
            exp_annotations:
              summary: Jobs cannot use the fabric, or only slowly
              description: 'n1 slurmd: memlock_low'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibnotreadyforjobs
              page_url: http://n1/
      - {alertname: IBNotReadyForJobs, eval_time: 12m, exp_alerts: []}

  - name: IBAzureSetupProblem waits, fires and ends
    interval: 1m
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="extension_failed", severity="warning", subject="HpcVmDrivers"}', values: 1x16 stale}
      - {series: 'ib_port_peer_info{instance="n1", device="mlx5_3", port="1", peer_name="leaf07", peer_guid="7", peer_port="12"}', values: 1x18}
      - {series: 'ibmedic_finding{instance="just-booted", check="extension_failed", severity="info", subject="HpcVmDrivers"}', values: 1x18}
    alert_rule_test:
      - {alertname: IBAzureSetupProblem, eval_time: 14m, exp_alerts: []}
      - alertname: IBAzureSetupProblem
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: "n1", check: "extension_failed", severity: "warning", subject: "HpcVmDrivers"}
            exp_annotations:
              summary: Azure's extension or agent has not set RDMA up
              description: 'n1 HpcVmDrivers: extension_failed'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibazuresetupproblem
              page_url: http://n1/
      - {alertname: IBAzureSetupProblem, eval_time: 17m, exp_alerts: []}

  - name: IBRebootRequired waits, fires and ends
    interval: 1m
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="reboot_required", severity="warning", subject="node"}', values: 1x61 stale}
      - {series: 'ib_port_peer_info{instance="n1", device="mlx5_3", port="1", peer_name="leaf07", peer_guid="7", peer_port="12"}', values: 1x63}
      - {series: 'ibmedic_finding{instance="just-booted", check="reboot_required", severity="info", subject="node"}', values: 1x63}
    alert_rule_test:
      - {alertname: IBRebootRequired, eval_time: 59m, exp_alerts: []}
      - alertname: IBRebootRequired
        eval_time: 60m
        exp_alerts:
          - exp_labels: {instance: "n1", check: "reboot_required", severity: "warning", subject: "node"}
            exp_annotations:
              summary: A driver install waits for a reboot
              description: 'n1 node: reboot_required'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibrebootrequired
              page_url: http://n1/
      - {alertname: IBRebootRequired, eval_time: 62m, exp_alerts: []}

  - name: IBAzureOutdated waits, fires and ends
    interval: 1m
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="extension_deprecated", severity="info", subject="HpcVmDrivers"}', values: 1x61 stale}
      - {series: 'ib_port_peer_info{instance="n1", device="mlx5_3", port="1", peer_name="leaf07", peer_guid="7", peer_port="12"}', values: 1x63}
    alert_rule_test:
      - {alertname: IBAzureOutdated, eval_time: 59m, exp_alerts: []}
      - alertname: IBAzureOutdated
        eval_time: 60m
        exp_alerts:
          - exp_labels: {instance: "n1", check: "extension_deprecated", severity: "info", subject: "HpcVmDrivers"}
            exp_annotations:
              summary: Azure's extension or agent is out of date
              description: 'n1 HpcVmDrivers: extension_deprecated'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibazureoutdated
              page_url: http://n1/
      - {alertname: IBAzureOutdated, eval_time: 62m, exp_alerts: []}

  - name: One node is no lost manager; two are, until the last has recovered
    interval: 1m
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="no_subnet_manager", severity="critical", subject="mlx5_0:1"}', values: 1x9 stale}
      - {series: 'ibmedic_finding{instance="n1", check="no_subnet_manager", severity="critical", subject="mlx5_1:1"}', values: 1x9 stale}
      - {series: 'ibmedic_finding{instance="n2", check="no_subnet_manager", severity="critical", subject="mlx5_0:1"}', values: _x4 1x2 stale}
    alert_rule_test:
      - {alertname: IBSubnetManagerDown, eval_time: 3m, exp_alerts: []}
      - alertname: IBSubnetManagerDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: "critical"}
            exp_annotations:
              summary: The subnet manager is down
              description: 'Nodes without a subnet manager: 2.'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibsubnetmanagerdown
      - alertname: IBSubnetManagerDown
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: "critical"}
            exp_annotations:
              summary: The subnet manager is down
              description: 'Nodes without a subnet manager: 1.'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibsubnetmanagerdown
      - {alertname: IBSubnetManagerDown, eval_time: 11m, exp_alerts: []}

  - name: Three nodes with a link down to one switch
    interval: 1m
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="port_down", severity="critical", subject="mlx5_0:1"}', values: 1x9}
      - {series: 'ib_port_peer_info{instance="n1", device="mlx5_0", port="1", peer_name="leaf07", peer_guid="7", peer_port="1"}', values: 1x9}
      - {series: 'ibmedic_finding{instance="n2", check="port_down", severity="critical", subject="mlx5_0:1"}', values: 1x9}
      - {series: 'ib_port_peer_info{instance="n2", device="mlx5_0", port="1", peer_name="leaf07", peer_guid="7", peer_port="2"}', values: 1x9}
      - {series: 'ibmedic_finding{instance="n3", check="port_down", severity="critical", subject="mlx5_0:1"}', values: _x4 1x5}
      - {series: 'ib_port_peer_info{instance="n3", device="mlx5_0", port="1", peer_name="leaf07", peer_guid="7", peer_port="3"}', values: 1x9}
      - {series: 'ibmedic_finding{instance="far-end-unknown", check="port_down", severity="critical", subject="mlx5_0:1"}', values: 1x9}
    alert_rule_test:
      - {alertname: IBSwitchLinksDown, eval_time: 3m, exp_alerts: []}
      - alertname: IBSwitchLinksDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {peer_name: "leaf07", peer_guid: "7", severity: "critical"}
            exp_annotations:
              summary: Many links to one switch are down
              description: 'Nodes with a link down to leaf07 (7): 3.'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibswitchlinksdown

  - name: Rails may have a master each, and one rail may not have two
    interval: 1m
    input_series:
      - {series: 'ib_subnet_manager_info{instance="n1", device="mlx5_0", port="1", sm_guid="a"}', values: 1x30}
      - {series: 'ib_subnet_manager_info{instance="n1", device="mlx5_1", port="1", sm_guid="b"}', values: 1x30}
      - {series: 'ib_subnet_manager_info{instance="n2", device="mlx5_0", port="1", sm_guid="c"}', values: _x15 1x15}
    alert_rule_test:
      - {alertname: IBSubnetManagersDisagree, eval_time: 14m, exp_alerts: []}
      - alertname: IBSubnetManagersDisagree
        eval_time: 26m
        exp_alerts:
          - exp_labels: {device: "mlx5_0", port: "1", severity: "warning"}
            exp_annotations:
              summary: Ports that should share a subnet have different masters
              description: 'The ports mlx5_0:1 see 2 master subnet managers.'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibsubnetmanagersdisagree

  - name: n5 differs from its pool until its own checks speak; n6 has other cards
    interval: 1m
    input_series:
      - {series: 'ib_device_info{instance="n1", device="mlx5_0", board_id="MT_1", firmware_version="28.41"}', values: 1x99}
      - {series: 'ib_driver_info{instance="n1", flavor="vendor", version="24.10", kernel="5.1"}', values: 1x99}
      - {series: 'ib_port_rate_bytes_per_second{instance="n1", device="mlx5_0", port="1"}', values: 50e9+0x99}
      - {series: 'ib_port_state_id{instance="n1", device="mlx5_0", port="1"}', values: 4+0x99}
      - {series: 'ib_device_info{instance="n2", device="mlx5_0", board_id="MT_1", firmware_version="28.41"}', values: 1x99}
      - {series: 'ib_driver_info{instance="n2", flavor="vendor", version="24.10", kernel="5.2"}', values: 1x99}
      - {series: 'ib_port_rate_bytes_per_second{instance="n2", device="mlx5_0", port="1"}', values: 50e9+0x99}
      - {series: 'ib_port_state_id{instance="n2", device="mlx5_0", port="1"}', values: 4+0x99}
      - {series: 'ib_device_info{instance="n3", device="mlx5_0", board_id="MT_1", firmware_version="28.41"}', values: 1x99}
      - {series: 'ib_driver_info{instance="n3", flavor="vendor", version="24.10", kernel="5.3"}', values: 1x99}
      - {series: 'ib_port_rate_bytes_per_second{instance="n3", device="mlx5_0", port="1"}', values: 50e9+0x99}
      - {series: 'ib_port_state_id{instance="n3", device="mlx5_0", port="1"}', values: 4+0x99}
      - {series: 'ib_device_info{instance="n4", device="mlx5_0", board_id="MT_1", firmware_version="28.41"}', values: 1x99}
      - {series: 'ib_driver_info{instance="n4", flavor="vendor", version="24.10", kernel="5.4"}', values: 1x99}
      - {series: 'ib_port_rate_bytes_per_second{instance="n4", device="mlx5_0", port="1"}', values: 50e9+0x99}
      - {series: 'ib_port_state_id{instance="n4", device="mlx5_0", port="1"}', values: 4+0x99}
      - {series: 'ib_device_info{instance="n5", device="mlx5_0", board_id="MT_1", firmware_version="28.39"}', values: 1x99}
      - {series: 'ib_driver_info{instance="n5", flavor="vendor", version="23.10", kernel="5.5"}', values: 1x99}
      - {series: 'ib_port_rate_bytes_per_second{instance="n5", device="mlx5_0", port="1"}', values: 25e9+0x99}
      - {series: 'ib_port_state_id{instance="n5", device="mlx5_0", port="1"}', values: 4+0x99}
      - {series: 'ib_device_info{instance="n6", device="mlx5_0", board_id="MT_2", firmware_version="28.39"}', values: 1x99}
      - {series: 'ib_driver_info{instance="n6", flavor="vendor", version="23.10", kernel="5.6"}', values: 1x99}
      - {series: 'ib_port_rate_bytes_per_second{instance="n6", device="mlx5_0", port="1"}', values: 25e9+0x99}
      - {series: 'ib_port_state_id{instance="n6", device="mlx5_0", port="1"}', values: 4+0x99}
      - {series: 'ibmedic_check_status{instance="n5", check="driver_drift"}', values: _x70 0x29}
      - {series: 'ibmedic_check_status{instance="n5", check="firmware_drift"}', values: _x70 0x29}
      - {series: 'ibmedic_finding{instance="n5", check="link_degraded", severity="critical", subject="mlx5_0:1"}', values: _x70 1x29}
    alert_rule_test:
      - alertname: IBDriverDiffersFromPool
        eval_time: 61m
        exp_alerts:
          - exp_labels: {instance: "n5", flavor: "vendor", version: "23.10", severity: "warning"}
            exp_annotations:
              summary: A node's driver differs from its pool's
              description: 'n5 runs vendor 23.10, unlike most nodes with its cards.'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibdriverdiffersfrompool
              page_url: http://n5/
      - {alertname: IBDriverDiffersFromPool, eval_time: 72m, exp_alerts: []}
      - alertname: IBFirmwareDiffersFromPool
        eval_time: 61m
        exp_alerts:
          - exp_labels: {instance: "n5", device: "mlx5_0", board_id: "MT_1", firmware_version: "28.39", severity: "warning"}
            exp_annotations:
              summary: A card's firmware differs from its pool's
              description: 'n5 mlx5_0 has 28.39, unlike most cards of its kind.'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibfirmwarediffersfrompool
              page_url: http://n5/
      - {alertname: IBFirmwareDiffersFromPool, eval_time: 72m, exp_alerts: []}
      - alertname: IBRateDiffersFromPool
        eval_time: 16m
        exp_alerts:
          - exp_labels: {instance: "n5", device: "mlx5_0", port: "1", board_id: "MT_1", severity: "warning"}
            exp_annotations:
              summary: A link is slower than those of its pool
              description: 'n5 mlx5_0:1 runs at 200 Gb/s, slower than most like it.'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibratediffersfrompool
              page_url: http://n5/
      - {alertname: IBRateDiffersFromPool, eval_time: 72m, exp_alerts: []}

  - name: Congestion needs traffic, and must last
    interval: 1m
    input_series:
      - {series: 'ib_port_transmit_bytes_total{instance="n1", device="mlx5_0", port="1"}', values: 0+1e12x40}
      - {series: 'ib_port_transmit_wait_total{instance="n1", device="mlx5_0", port="1"}', values: 0+5e11x40}
      - {series: 'ib_port_rate_bytes_per_second{instance="n1", device="mlx5_0", port="1"}', values: 50e9+0x40}
      - {series: 'ib_port_transmit_bytes_total{instance="flows", device="mlx5_0", port="1"}', values: 0+1e12x40}
      - {series: 'ib_port_transmit_wait_total{instance="flows", device="mlx5_0", port="1"}', values: 0+1e10x40}
      - {series: 'ib_port_rate_bytes_per_second{instance="flows", device="mlx5_0", port="1"}', values: 50e9+0x40}
      - {series: 'ib_port_transmit_bytes_total{instance="idle", device="mlx5_0", port="1"}', values: 0+1e6x40}
      - {series: 'ib_port_transmit_wait_total{instance="idle", device="mlx5_0", port="1"}', values: 0+1e9x40}
      - {series: 'ib_port_rate_bytes_per_second{instance="idle", device="mlx5_0", port="1"}', values: 50e9+0x40}
    alert_rule_test:
      - {alertname: IBCongestion, eval_time: 20m, exp_alerts: []}
      - alertname: IBCongestion
        eval_time: 35m
        exp_alerts:
          - exp_labels: {instance: "n1", device: "mlx5_0", port: "1", severity: "warning"}
            exp_annotations:
              summary: A port spends long waiting to send
              description: 'n1 mlx5_0:1 waits 2.0 ticks for each word that it sends.'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibcongestion
              page_url: http://n1/

  - name: A wait counter that has stopped says nothing of congestion
    interval: 1m
    input_series:
      - {series: 'ib_port_transmit_bytes_total{instance="stopped"}', values: 0+240x10}
      - {series: 'ib_port_transmit_wait_total{instance="stopped"}', values: 4294967295+0x10}
      - {series: 'ib_port_errors_saturated{instance="stopped", counter="port_xmit_wait"}', values: 1+0x10}
      - {series: 'ib_port_transmit_bytes_total{instance="counts"}', values: 0+240x10}
      - {series: 'ib_port_transmit_wait_total{instance="counts"}', values: 0+120x10}
      - {series: 'ib_port_errors_saturated{instance="counts", counter="symbol_error"}', values: 1+0x10}
    promql_expr_test:
      - expr: port:ib_port_transmit_wait:per_word
        eval_time: 10m
        exp_samples:
          - {labels: 'port:ib_port_transmit_wait:per_word{instance="counts"}', value: 2}

  - name: An exporter that is down, and one that has left
    interval: 1m
    input_series:
      - {series: 'up{job="ibmedic", instance="n1"}', values: 1x4 0x10}
      - {series: 'up{job="ibmedic", instance="left"}', values: 1 0 0 stale}
      - {series: 'up{job="node", instance="other"}', values: 0x15}
    alert_rule_test:
      - {alertname: IBExporterDown, eval_time: 8m, exp_alerts: []}
      - alertname: IBExporterDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: "ibmedic", instance: "n1", severity: "warning"}
            exp_annotations:
              summary: ibmedic does not answer
              description: 'n1 cannot be scraped, so nothing is known of its InfiniBand.'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibexporterdown
              page_url: http://n1/

  - name: No exporter at all
    interval: 1m
    input_series:
      - {series: 'ibmedic_build_info{instance="n1"}', values: 1x20 stale}
    alert_rule_test:
      - {alertname: IBExportersAbsent, eval_time: 20m, exp_alerts: []}
      - alertname: IBExportersAbsent
        eval_time: 37m
        exp_alerts:
          - exp_labels: {severity: "warning"}
            exp_annotations:
              summary: No ibmedic is scraped at all
              description: 'Prometheus has no series of any ibmedic.'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibexportersabsent

  - name: Blind by a collector, and by its verdict
    interval: 1m
    input_series:
      - {series: 'ibmedic_scrape_collector_success{instance="n1", collector="pci"}', values: 0x16 1x40}
      - {series: 'ibmedic_node_status{instance="n2"}', values: 0x20 3+0x30}
    alert_rule_test:
      - alertname: IBExporterBlind
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: "n1", severity: "warning"}
            exp_annotations:
              summary: ibmedic cannot see all of its node
              description: 'n1 cannot read something that its verdict needs; the collector pci fails.'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibexporterblind
              page_url: http://n1/
      - {alertname: IBExporterBlind, eval_time: 19m, exp_alerts: []}
      - alertname: IBExporterBlind
        eval_time: 37m
        exp_alerts:
          - exp_labels: {instance: "n2", severity: "warning"}
            exp_annotations:
              summary: ibmedic cannot see all of its node
              description: 'n2 cannot read something that its verdict needs.'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibexporterblind
              page_url: http://n2/

  - name: A refused config
    interval: 1m
    input_series:
      - {series: 'ibmedic_config_last_reload_successful{instance="n1"}', values: 1x20 0x20}
    alert_rule_test:
      - {alertname: IBConfigRefused, eval_time: 20m, exp_alerts: []}
      - alertname: IBConfigRefused
        eval_time: 37m
        exp_alerts:
          - exp_labels: {instance: "n1", severity: "warning"}
            exp_annotations:
              summary: ibmedic has refused its new config
              description: 'n1 still runs on its old config.'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibconfigrefused
              page_url: http://n1/

  - name: A repair runs, fails, and is the last
    interval: 1m
    input_series:
      - {series: 'ibmedic_healing_running{instance="n1", remedy="reinstall"}', values: 0x4 1x4 0x80}
      - {series: 'ibmedic_healing_failures_total{instance="n1", remedy="reinstall"}', values: 2+0x9 3+0x80}
      - {series: 'ibmedic_healing_blocked{instance="n1", remedy="reinstall", reason="max_attempts"}', values: _x10 1x80}
    alert_rule_test:
      - {alertname: IBRepairRunning, eval_time: 4m, exp_alerts: []}
      - alertname: IBRepairRunning
        eval_time: 11m
        exp_alerts:
          - exp_labels: {instance: "n1", severity: "none"}
            exp_annotations:
              summary: A repair is under way
              description: 'n1 is being repaired.'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibrepairrunning
              page_url: http://n1/
      - {alertname: IBRepairRunning, eval_time: 14m, exp_alerts: []}
      - {alertname: IBRepairFailed, eval_time: 9m, exp_alerts: []}
      - alertname: IBRepairFailed
        eval_time: 11m
        exp_alerts:
          - exp_labels: {instance: "n1", remedy: "reinstall", severity: "warning"}
            exp_annotations:
              summary: A repair has failed
              description: 'n1: reinstall has failed.'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibrepairfailed
              page_url: http://n1/
      - {alertname: IBRepairFailed, eval_time: 75m, exp_alerts: []}
      - {alertname: IBRepairExhausted, eval_time: 12m, exp_alerts: []}
      - alertname: IBRepairExhausted
        eval_time: 16m
        exp_alerts:
          - exp_labels: {instance: "n1", remedy: "reinstall", reason: "max_attempts", severity: "critical"}
            exp_annotations:
              summary: Healing has given up, and a person is needed
              description: 'n1: reinstall has used its attempts.'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibrepairexhausted
              page_url: http://n1/

  - name: The fifth repair in half an hour
    interval: 1m
    input_series:
      - {series: 'ibmedic_healing_attempts_total{instance="n1", remedy="reinstall"}', values: 0x2 1x30}
      - {series: 'ibmedic_healing_attempts_total{instance="n2", remedy="reinstall"}', values: 0x4 1x30}
      - {series: 'ibmedic_healing_attempts_total{instance="n3", remedy="reinstall"}', values: 0x6 1x30}
      - {series: 'ibmedic_healing_attempts_total{instance="n4", remedy="reinstall"}', values: 0x8 1x30}
      - {series: 'ibmedic_healing_attempts_total{instance="n5", remedy="reinstall"}', values: 0x10 1x30}
      - {series: 'ibmedic_node_status{instance="n1"}', values: 0x30}
    alert_rule_test:
      - {alertname: IBRepairsOnManyNodes, eval_time: 10m, exp_alerts: []}
      - alertname: IBRepairsOnManyNodes
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: "critical"}
            exp_annotations:
              summary: Repairs run on many nodes
              description: '5 nodes have started a repair within half an hour.'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibrepairsonmanynodes

  - name: Kubernetes is out of step for a moment, and then for long
    interval: 1m
    input_series:
      - {series: 'ibmedic_cluster_in_step{instance="n1"}', values: 0x3 1 0x6}
      - {series: 'ibmedic_cluster_in_step{instance="n2"}', values: 1x11}
      - {series: 'ibmedic_finding{instance="n1", check="port_down", severity="critical", subject="mlx5_0:1"}', values: 1x11}
    alert_rule_test:
      - {alertname: IBClusterOutOfStep, eval_time: 9m, exp_alerts: []}
      - alertname: IBClusterOutOfStep
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: "n1", severity: "critical"}
            exp_annotations:
              summary: Kubernetes does not show a node's state, so jobs may land on a faulty node
              description: 'n1 cannot reach Kubernetes, or cluster.max_excluded keeps it from being tainted; critical findings: 1.'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibclusteroutofstep
              page_url: http://n1/

  - name: Three falls are worse than many retrainings, and those than a burst of errors
    interval: 1m
    input_series:
      - {series: 'ib_port_errors_total{instance="flaps", counter="link_downed"}', values: 0x4 1 2 3x4}
      - {series: 'ib_port_peer_errors_total{instance="flaps", counter="link_downed"}', values: 0x4 1 2 3x4}
      - {series: 'ib_port_peer_errors_total{instance="retrains", counter="link_error_recovery"}', values: 0x4 6x6}
      - {series: 'ib_port_errors_total{instance="burst", counter="symbol_error"}', values: 0x4 14400x6}
      - {series: 'ib_port_errors_total{instance="trickle", counter="port_rcv_errors"}', values: 0x4 9x6}
      - {series: 'ib_port_errors_total{instance="old", counter="link_downed"}', values: 200x11}
    promql_expr_test:
      - expr: round(port:ib_port_link_trouble:score)
        eval_time: 11m
        exp_samples:
          - {labels: '{instance="flaps"}', value: 300}
          - {labels: '{instance="retrains"}', value: 60}
          - {labels: '{instance="burst"}', value: 4}
          - {labels: '{instance="trickle"}', value: 1}
      - expr: round(600 * port:ib_port_link_errors:rate10m)
        eval_time: 11m
        exp_samples:
          - {labels: '{instance="flaps"}', value: 3}
          - {labels: '{instance="burst"}', value: 14400}
          - {labels: '{instance="trickle"}', value: 9}
      - expr: round(600 * port:ib_port_peer_link_errors:rate10m)
        eval_time: 11m
        exp_samples:
          - {labels: '{instance="flaps"}', value: 3}
          - {labels: '{instance="retrains"}', value: 6}

  - name: Lines of the log that were lost long ago, and just now
    interval: 1m
    input_series:
      - {series: 'ibmedic_log_lines_lost_total{instance="n1"}', values: 7x15 47x5}
    alert_rule_test:
      - {alertname: IBLogLinesLost, eval_time: 15m, exp_alerts: []}
      - alertname: IBLogLinesLost
        eval_time: 17m
        exp_alerts:
          - exp_labels: {instance: "n1", severity: "warning"}
            exp_annotations:
              summary: ibmedic's log is not read, or cannot be written
              description: 'n1 has lost 40 lines of its log in 15 minutes.'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibloglineslost
              page_url: http://n1/
