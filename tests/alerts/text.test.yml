# What an alert says: promtool test rules tests/alerts/text.test.yml
rule_files: [../../alerts/ibmedic.rules.yml]
evaluation_interval: 1m
tests:
  - name: The node, the port, the switch port, a figure, and the job that died of it
    interval: 1m
    input_series:
      - {series: 'ibmedic_node_info{instance="10.0.0.17:10315", nodename="gpu-017"}', values: 1x40}
      - {series: 'ibmedic_finding{instance="10.0.0.17:10315", check="link_flapping", severity="critical", subject="mlx5_2:1"}', values: _x3 1x5}
      - {series: 'ib_port_peer_info{instance="10.0.0.17:10315", device="mlx5_2", port="1", peer_name="leaf07", peer_guid="7", peer_port="12"}', values: 1x8}
      - {series: 'ibmedic_incident_start_timestamp_seconds{instance="10.0.0.17:10315", subject="mlx5_2:1"}', values: _ 60x7}
      - {series: 'ib_port_errors_total{instance="10.0.0.17:10315", device="mlx5_2", port="1", counter="link_downed"}', values: 40 41 42 43x5}
      - {series: 'ib_port_errors_total{instance="10.0.0.17:10315", device="mlx5_3", port="1", counter="link_downed"}', values: 0+9x8}
      - {series: 'ib_device_workload_info{instance="10.0.0.17:10315", device="mlx5_2", kind="slurm", workload="4711"}', values: 1 1 stale}
      - {series: 'ib_device_workload_info{instance="10.0.0.17:10315", device="mlx5_3", kind="slurm", workload="4712"}', values: 1x8}
    alert_rule_test:
      - alertname: IBLinkFaulty
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: "10.0.0.17:10315", check: "link_flapping", severity: "critical", subject: "mlx5_2:1", peer_name: "leaf07", peer_guid: "7", peer_port: "12"}
            exp_annotations:
              summary: A link flaps, counts errors, is slow, or can no longer count
              description: 'gpu-017 mlx5_2:1 to leaf07 port 12: link_flapping; falls in the last hour: 3; began 4m 0s ago; jobs: slurm 4711'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#iblinkfaulty
              page_url: http://10.0.0.17:10315/

  - name: The figures of a link
    interval: 1m
    input_series:
      - {series: 'ibmedic_node_info{instance="10.0.0.17:10315", nodename="gpu-017"}', values: 1x40}
      - {series: 'ibmedic_finding{instance="10.0.0.17:10315", check="link_errors", severity="warning", subject="mlx5_0:1"}', values: 1x2}
      - {series: 'ibmedic_finding{instance="10.0.0.17:10315", check="link_degraded", severity="warning", subject="mlx5_1:1"}', values: 1x2}
      - {series: 'ibmedic_finding{instance="10.0.0.17:10315", check="link_quality", severity="warning", subject="mlx5_2:1"}', values: 1x2}
      - {series: 'ibmedic_finding{instance="10.0.0.17:10315", check="cable_fault", severity="warning", subject="mlx5_3:1"}', values: 1x2}
      - {series: 'ibmedic_finding{instance="10.0.0.17:10315", check="counter_saturated", severity="warning", subject="mlx5_4:1"}', values: 1x2}
      - {series: 'ib_port_errors_total{instance="10.0.0.17:10315", device="mlx5_0", port="1", counter="symbol_error"}', values: 0 4e6 4e6}
      - {series: 'ib_port_errors_total{instance="10.0.0.17:10315", device="mlx5_0", port="1", counter="port_rcv_errors"}', values: 0 7 7}
      - {series: 'ib_port_peer_errors_total{instance="10.0.0.17:10315", device="mlx5_0", port="1", counter="port_rcv_errors"}', values: 0 120 120}
      - {series: 'ib_port_rate_bytes_per_second{instance="10.0.0.17:10315", device="mlx5_1", port="1"}', values: 25e9}
      - {series: 'ib_phy_bit_error_ratio{instance="10.0.0.17:10315", device="mlx5_2", port="1", end="local", stage="raw"}', values: 3e-5}
      - {series: 'ib_phy_bit_error_ratio{instance="10.0.0.17:10315", device="mlx5_2", port="1", end="peer", stage="raw"}', values: 1e-9}
      - {series: 'ib_phy_bit_error_ratio{instance="10.0.0.17:10315", device="mlx5_2", port="1", end="local", stage="symbol"}', values: 0}
      - {series: 'ib_phy_bit_error_ratio{instance="10.0.0.17:10315", device="mlx5_2", port="1", end="peer", stage="symbol"}', values: 2.5e-13}
      - {series: 'ib_cable_receive_power_watts{instance="10.0.0.17:10315", device="mlx5_3", port="1", end="local", lane="1"}', values: 2e-3}
      - {series: 'ib_cable_receive_power_watts{instance="10.0.0.17:10315", device="mlx5_3", port="1", end="local", lane="2"}', values: 1.2e-5}
      - {series: 'ib_cable_temperature_celsius{instance="10.0.0.17:10315", device="mlx5_3", port="1", end="peer"}', values: 71.2}
      - {series: 'ib_port_errors_total{instance="10.0.0.17:10315", device="mlx5_4", port="1", counter="symbol_error"}', values: 65535}
      - {series: 'ib_port_errors_total{instance="10.0.0.17:10315", device="mlx5_4", port="1", counter="link_downed"}', values: 2}
      - {series: 'ib_port_errors_saturated{instance="10.0.0.17:10315", device="mlx5_4", port="1", counter="symbol_error"}', values: 1}
    alert_rule_test:
      - alertname: IBLinkFaulty
        eval_time: 2m
        exp_alerts:
          - exp_labels: {instance: "10.0.0.17:10315", check: "link_errors", severity: "warning", subject: "mlx5_0:1"}
            exp_annotations:
              summary: A link flaps, counts errors, is slow, or can no longer count
              description: 'gpu-017 mlx5_0:1: link_errors; 4000000 symbol_error in 10 minutes; 120 port_rcv_errors at the far end in 10 minutes'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#iblinkfaulty
              page_url: http://10.0.0.17:10315/
          - exp_labels: {instance: "10.0.0.17:10315", check: "link_degraded", severity: "warning", subject: "mlx5_1:1"}
            exp_annotations:
              summary: A link flaps, counts errors, is slow, or can no longer count
              description: 'gpu-017 mlx5_1:1: link_degraded; 200 Gb/s'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#iblinkfaulty
              page_url: http://10.0.0.17:10315/
          - exp_labels: {instance: "10.0.0.17:10315", check: "link_quality", severity: "warning", subject: "mlx5_2:1"}
            exp_annotations:
              summary: A link flaps, counts errors, is slow, or can no longer count
              description: 'gpu-017 mlx5_2:1: link_quality; raw error ratio 3e-05 at the local end; symbol error ratio 2.5e-13 at the peer end'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#iblinkfaulty
              page_url: http://10.0.0.17:10315/
          - exp_labels: {instance: "10.0.0.17:10315", check: "cable_fault", severity: "warning", subject: "mlx5_3:1"}
            exp_annotations:
              summary: A link flaps, counts errors, is slow, or can no longer count
              description: 'gpu-017 mlx5_3:1: cable_fault; least light 0.012 mW, on lane 2 at the local end; up to 71 C'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#iblinkfaulty
              page_url: http://10.0.0.17:10315/
          - exp_labels: {instance: "10.0.0.17:10315", check: "counter_saturated", severity: "warning", subject: "mlx5_4:1"}
            exp_annotations:
              summary: A link flaps, counts errors, is slow, or can no longer count
              description: 'gpu-017 mlx5_4:1: counter_saturated; symbol_error stands at 65535'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#iblinkfaulty
              page_url: http://10.0.0.17:10315/

  - name: The figures of a card and its software
    interval: 1m
    input_series:
      - {series: 'ibmedic_node_info{instance="10.0.0.17:10315", nodename="gpu-017"}', values: 1x40}
      - {series: 'ibmedic_finding{instance="10.0.0.17:10315", check="overheating", severity="warning", subject="mlx5_0"}', values: 1x15}
      - {series: 'ibmedic_finding{instance="10.0.0.17:10315", check="pcie_degraded", severity="warning", subject="mlx5_0"}', values: 1x15}
      - {series: 'ibmedic_finding{instance="10.0.0.17:10315", check="pcie_errors", severity="warning", subject="mlx5_0"}', values: 1x15}
      - {series: 'ibmedic_finding{instance="10.0.0.17:10315", check="device_missing", severity="warning", subject="node"}', values: 1x15}
      - {series: 'ibmedic_finding{instance="10.0.0.17:10315", check="firmware_drift", severity="warning", subject="mlx5_0"}', values: 1x15}
      - {series: 'ibmedic_finding{instance="10.0.0.17:10315", check="driver_drift", severity="warning", subject="driver"}', values: 1x15}
      - {series: 'ib_temperature_celsius{instance="10.0.0.17:10315", device="mlx5_0", sensor="asic"}', values: 103}
      - {series: 'ib_pcie_width_lanes{instance="10.0.0.17:10315", device="mlx5_0"}', values: 8}
      - {series: 'ib_pcie_speed_transfers_per_second{instance="10.0.0.17:10315", device="mlx5_0"}', values: 16e9}
      - {series: 'ib_pcie_errors_total{instance="10.0.0.17:10315", device="mlx5_0", severity="correctable"}', values: 0 150x2}
      - {series: 'ib_pcie_errors_total{instance="10.0.0.17:10315", device="mlx5_0", severity="fatal"}', values: 0x3}
      - {series: 'ib_devices{instance="10.0.0.17:10315"}', values: 7}
      - {series: 'ib_device_info{instance="10.0.0.17:10315", device="mlx5_0", firmware_version="28.39.1002"}', values: 1x15}
      - {series: 'ib_driver_info{instance="10.0.0.17:10315", flavor="vendor", version="23.10-2.1.3"}', values: 1x15}
    alert_rule_test:
      - alertname: IBCardFault
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: "10.0.0.17:10315", check: "overheating", severity: "warning", subject: "mlx5_0"}
            exp_annotations:
              summary: A card is missing, faulty or hot
              description: 'gpu-017 mlx5_0: overheating; 103 C'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibcardfault
              page_url: http://10.0.0.17:10315/
          - exp_labels: {instance: "10.0.0.17:10315", check: "pcie_degraded", severity: "warning", subject: "mlx5_0"}
            exp_annotations:
              summary: A card is missing, faulty or hot
              description: 'gpu-017 mlx5_0: pcie_degraded; the card has x8 at 16 GT/s'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibcardfault
              page_url: http://10.0.0.17:10315/
          - exp_labels: {instance: "10.0.0.17:10315", check: "pcie_errors", severity: "warning", subject: "mlx5_0"}
            exp_annotations:
              summary: A card is missing, faulty or hot
              description: 'gpu-017 mlx5_0: pcie_errors; 150 correctable in the last hour'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibcardfault
              page_url: http://10.0.0.17:10315/
          - exp_labels: {instance: "10.0.0.17:10315", check: "device_missing", severity: "warning", subject: "node"}
            exp_annotations:
              summary: A card is missing, faulty or hot
              description: 'gpu-017 node: device_missing; devices left: 7'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibcardfault
              page_url: http://10.0.0.17:10315/
      - alertname: IBFirmwareDrift
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: "10.0.0.17:10315", check: "firmware_drift", severity: "warning", subject: "mlx5_0"}
            exp_annotations:
              summary: A card has other firmware than it should
              description: 'gpu-017 mlx5_0: firmware_drift; it has 28.39.1002'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibfirmwaredrift
              page_url: http://10.0.0.17:10315/
      - alertname: IBDriverProblem
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: "10.0.0.17:10315", check: "driver_drift", severity: "warning", subject: "driver"}
            exp_annotations:
              summary: The driver is missing, has drifted, or will not survive a reboot
              description: 'gpu-017 driver: driver_drift; vendor 23.10-2.1.3 is loaded'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibdriverproblem
              page_url: http://10.0.0.17:10315/

  - name: An older exporter has the name that the chart gives it, and odd text stays text
    interval: 1m
    input_series:
      - {series: 'ibmedic_finding{instance="10.0.0.17:10315", node="aks-3", check="kernel_fault", severity="critical", subject="a\"}\\%s"}', values: 1x3}
      - {series: 'ib_device_workload_info{instance="10.0.0.17:10315", device="mlx5_0", kind="pod", workload="ml/train-0"}', values: 1x3}
      - {series: 'ib_device_workload_info{instance="10.0.0.17:10315", device="mlx5_1", kind="pod", workload="ml/train-1"}', values: 1x3}
      - {series: 'ib_device_workload_info{instance="10.0.0.17:10315", device="mlx5_0", kind="pod", workload="ml/train-2"}', values: 1x3}
      - {series: 'ib_device_workload_info{instance="10.0.0.17:10315", device="mlx5_1", kind="pod", workload="ml/train-3"}', values: 1x3}
      - {series: 'ib_device_workload_info{instance="10.0.0.17:10315", device="mlx5_0", kind="pod", workload="ml/train-4"}', values: 1x3}
    alert_rule_test:
      - alertname: IBCardFault
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: "10.0.0.17:10315", node: "aks-3", check: "kernel_fault", severity: "critical", subject: 'a"}\%s'}
            exp_annotations:
              summary: A card is missing, faulty or hot
              description: 'aks-3 a"}\%s: kernel_fault; jobs: pod ml/train-0, pod ml/train-1, pod ml/train-2, pod ml/train-3, pod ml/train-4'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibcardfault
              page_url: http://10.0.0.17:10315/

  - name: A switch names its nodes and their jobs
    interval: 1m
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="port_down", severity="critical", subject="mlx5_0:1"}', values: 1x2}
      - {series: 'ib_port_peer_info{instance="n1", device="mlx5_0", port="1", peer_name="leaf07", peer_guid="7", peer_port="1"}', values: 1x2}
      - {series: 'ibmedic_node_info{instance="n1", nodename="gpu-1"}', values: 1x2}
      - {series: 'ibmedic_finding{instance="n2", check="port_down", severity="critical", subject="mlx5_0:1"}', values: 1x2}
      - {series: 'ib_port_peer_info{instance="n2", device="mlx5_0", port="1", peer_name="leaf07", peer_guid="7", peer_port="2"}', values: 1x2}
      - {series: 'ibmedic_node_info{instance="n2", nodename="gpu-2"}', values: 1x2}
      - {series: 'ibmedic_finding{instance="n3", check="port_down", severity="critical", subject="mlx5_0:1"}', values: 1x2}
      - {series: 'ib_port_peer_info{instance="n3", device="mlx5_0", port="1", peer_name="leaf07", peer_guid="7", peer_port="3"}', values: 1x2}
      - {series: 'ibmedic_node_info{instance="n3", nodename="gpu-3"}', values: 1x2}
      - {series: 'ib_device_workload_info{instance="n1", device="mlx5_0", kind="slurm", workload="4711"}', values: 1 stale}
      - {series: 'ib_device_workload_info{instance="n2", device="mlx5_0", kind="slurm", workload="4711"}', values: 1 stale}
      - {series: 'ib_device_workload_info{instance="n4", device="mlx5_0", kind="slurm", workload="9"}', values: 1x2}
      - {series: 'ibmedic_node_info{instance="n4", nodename="gpu-4"}', values: 1x2}
    alert_rule_test:
      - alertname: IBSwitchLinksDown
        eval_time: 1m
        exp_alerts:
          - exp_labels: {peer_name: "leaf07", peer_guid: "7", severity: "critical"}
            exp_annotations:
              summary: Many links to one switch are down
              description: 'Nodes with a link down to leaf07 (7): 3; among them gpu-1, gpu-2, gpu-3; jobs: slurm 4711.'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibswitchlinksdown

  - name: A congested port, and a node that no longer answers
    interval: 1m
    input_series:
      - {series: 'ibmedic_node_info{instance="10.0.0.17:10315", nodename="gpu-017"}', values: 1x40}
      - {series: 'ib_port_transmit_bytes_total{instance="10.0.0.17:10315", device="mlx5_0", port="1"}', values: 0+1e12x40}
      - {series: 'ib_port_transmit_wait_total{instance="10.0.0.17:10315", device="mlx5_0", port="1"}', values: 0+5e11x40}
      - {series: 'ib_port_rate_bytes_per_second{instance="10.0.0.17:10315", device="mlx5_0", port="1"}', values: 50e9+0x40}
      - {series: 'ib_port_peer_info{instance="10.0.0.17:10315", device="mlx5_0", port="1", peer_name="leaf07", peer_guid="7", peer_port="12"}', values: 1x40}
      - {series: 'ib_device_workload_info{instance="10.0.0.17:10315", device="mlx5_0", kind="slurm", workload="4711"}', values: 1x40}
      - {series: 'ibmedic_node_info{job="ibmedic", instance="n2", nodename="gpu-018"}', values: 1 stale}
      - {series: 'up{job="ibmedic", instance="n2"}', values: 1 0x40}
    alert_rule_test:
      - alertname: IBCongestion
        eval_time: 32m
        exp_alerts:
          - exp_labels: {instance: "10.0.0.17:10315", device: "mlx5_0", port: "1", severity: "warning"}
            exp_annotations:
              summary: A port spends long waiting to send
              description: 'gpu-017 mlx5_0:1 to leaf07 port 12 waits 2.0 ticks for each word that it sends; jobs: slurm 4711.'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibcongestion
              page_url: http://10.0.0.17:10315/
      - alertname: IBExporterDown
        eval_time: 32m
        exp_alerts:
          - exp_labels: {job: "ibmedic", instance: "n2", severity: "warning"}
            exp_annotations:
              summary: ibmedic does not answer
              description: 'gpu-018 cannot be scraped, so nothing is known of its InfiniBand.'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibexporterdown
              page_url: http://n2/
