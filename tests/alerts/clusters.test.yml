# Several clusters under one ruler, and causes that many nodes share: promtool test rules tests/alerts/clusters.test.yml
rule_files: [../../alerts/ibmedic.rules.yml]
evaluation_interval: 1m
tests:
  - name: One address in two clusters
    interval: 1m
    input_series:
      - {series: 'ibmedic_finding{cluster="a", instance="n1", check="port_down", severity="critical", subject="mlx5_0:1"}', values: 1x3}
      - {series: 'ib_port_peer_info{cluster="a", instance="n1", device="mlx5_0", port="1", peer_name="leaf-a", peer_guid="a", peer_port="1"}', values: 1x3}
      - {series: 'ibmedic_node_info{cluster="a", instance="n1", nodename="gpu-a"}', values: 1x3}
      - {series: 'ib_device_workload_info{cluster="a", instance="n1", device="mlx5_0", kind="slurm", workload="1"}', values: 1x3}
      - {series: 'ibmedic_incident_start_timestamp_seconds{cluster="a", instance="n1", subject="mlx5_0:1"}', values: 0x3}
      - {series: 'ibmedic_finding{cluster="b", instance="n1", check="port_down", severity="critical", subject="mlx5_0:1"}', values: 1x3}
      - {series: 'ib_port_peer_info{cluster="b", instance="n1", device="mlx5_0", port="1", peer_name="leaf-b", peer_guid="b", peer_port="2"}', values: 1x3}
      - {series: 'ibmedic_node_info{cluster="b", instance="n1", nodename="gpu-b"}', values: 1x3}
      - {series: 'ibmedic_node_drained{cluster="b", instance="n1"}', values: 1x3}
    alert_rule_test:
      - alertname: IBLinkDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {cluster: "a", instance: "n1", check: "port_down", severity: "critical", subject: "mlx5_0:1", peer_name: "leaf-a", peer_guid: "a", peer_port: "1"}
            exp_annotations:
              summary: An InfiniBand link is down
              description: 'gpu-a mlx5_0:1 to leaf-a port 1: port_down; began 2m 0s ago; jobs: slurm 1'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#iblinkdown
              page_url: http://n1/
          - exp_labels: {cluster: "b", instance: "n1", check: "port_down", severity: "warning", drained: "true", subject: "mlx5_0:1", peer_name: "leaf-b", peer_guid: "b", peer_port: "2"}
            exp_annotations:
              summary: An InfiniBand link is down
              description: 'gpu-b mlx5_0:1 to leaf-b port 2: port_down; drained by ibmedic'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#iblinkdown
              page_url: http://n1/

  - name: Each has its own card and driver
    interval: 1m
    input_series:
      - {series: 'ib_device_info{cluster="a", instance="n1", device="mlx5_0", board_id="MT_1"}', values: 1}
      - {series: 'ib_driver_info{cluster="a", instance="n1", flavor="vendor", version="24.10"}', values: 1}
      - {series: 'ib_port_rate_bytes_per_second{cluster="a", instance="n1", device="mlx5_0", port="1"}', values: 50e9}
      - {series: 'ib_port_state_id{cluster="a", instance="n1", device="mlx5_0", port="1"}', values: 4}
      - {series: 'ib_device_info{cluster="b", instance="n1", device="mlx5_0", board_id="MT_2"}', values: 1}
      - {series: 'ib_driver_info{cluster="b", instance="n1", flavor="vendor", version="23.10"}', values: 1}
      - {series: 'ib_port_rate_bytes_per_second{cluster="b", instance="n1", device="mlx5_0", port="1"}', values: 50e9}
      - {series: 'ib_port_state_id{cluster="b", instance="n1", device="mlx5_0", port="1"}', values: 4}
    promql_expr_test:
      - expr: group by (cluster, board_id, version) (node_board:ib_driver:info)
        eval_time: 0m
        exp_samples:
          - {labels: '{cluster="a", board_id="MT_1", version="24.10"}', value: 1}
          - {labels: '{cluster="b", board_id="MT_2", version="23.10"}', value: 1}
      - expr: group by (cluster, board_id) (port:ib_port_rate_bytes_per_second:active)
        eval_time: 0m
        exp_samples:
          - {labels: '{cluster="a", board_id="MT_1"}', value: 1}
          - {labels: '{cluster="b", board_id="MT_2"}', value: 1}

  - name: A port with two far ends silences nothing
    interval: 1m
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="port_down", severity="critical", subject="mlx5_0:1"}', values: 1x3}
      - {series: 'ib_port_peer_info{instance="n1", device="mlx5_0", port="1", peer_name="old", peer_guid="1", peer_port="1"}', values: 1x3}
      - {series: 'ib_port_peer_info{instance="n1", device="mlx5_0", port="1", peer_name="new", peer_guid="2", peer_port="1"}', values: 1x3}
      - {series: 'ibmedic_finding{instance="n2", check="port_down", severity="critical", subject="mlx5_0:1"}', values: 1x3}
    promql_expr_test:
      - expr: group by (alertname, instance) (ALERTS{instance="n2", alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="IBLinkDown", instance="n2"}', value: 1}
      - expr: count(ALERTS{instance="n1"})
        eval_time: 2m
        exp_samples:
          - {labels: '{}', value: 1}

  - name: Two nodes have no manager, and more say that it is up
    interval: 1m
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="no_subnet_manager", severity="critical", subject="mlx5_0:1"}', values: 1x6}
      - {series: 'ibmedic_finding{instance="n2", check="no_subnet_manager", severity="critical", subject="mlx5_0:1"}', values: 1x6}
      - {series: 'ib_subnet_manager_up{instance="n3", device="mlx5_0", port="1"}', values: 1x6}
      - {series: 'ib_subnet_manager_up{instance="n4", device="mlx5_0", port="1"}', values: 1x6}
      - {series: 'ib_subnet_manager_up{instance="n5", device="mlx5_0", port="1"}', values: 1x6}
    promql_expr_test:
      - expr: group by (alertname, instance) (ALERTS{alertname!="IBExportersAbsent", alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="IBNoSubnetManager", instance="n1"}', value: 1}
          - {labels: '{alertname="IBNoSubnetManager", instance="n2"}', value: 1}

  - name: One rail's manager is down, whatever the other rail and another cluster say
    interval: 1m
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="no_subnet_manager", severity="critical", subject="mlx5_0:1"}', values: 1x2}
      - {series: 'ibmedic_finding{instance="n2", check="no_subnet_manager", severity="critical", subject="mlx5_0:1"}', values: 1x2}
      - {series: 'ib_subnet_manager_up{instance="n1", device="mlx5_0", port="1"}', values: 0x2}
      - {series: 'ib_subnet_manager_up{instance="n2", device="mlx5_0", port="1"}', values: 0x2}
      - {series: 'ib_subnet_manager_up{instance="n1", device="mlx5_1", port="1"}', values: 1x2}
      - {series: 'ib_subnet_manager_up{instance="n2", device="mlx5_1", port="1"}', values: 1x2}
      - {series: 'ib_subnet_manager_up{instance="n3", device="mlx5_1", port="1"}', values: 1x2}
      - {series: 'ib_subnet_manager_up{cluster="b", instance="n4"}', values: 1x2}
      - {series: 'ib_subnet_manager_up{cluster="b", instance="n5"}', values: 1x2}
    promql_expr_test:
      - expr: group(ALERTS{alertname="IBSubnetManagerDown", alertstate="firing", severity="critical"})
        eval_time: 1m
        exp_samples:
          - {labels: '{}', value: 1}

  - name: The manager returns, and one node that stays without it is told by itself
    interval: 1m
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="no_subnet_manager", severity="critical", subject="mlx5_0:1"}', values: 1x20}
      - {series: 'ibmedic_finding{instance="n2", check="no_subnet_manager", severity="critical", subject="mlx5_0:1"}', values: 1x2 stale}
      - {series: 'ibmedic_finding{instance="n3", check="no_subnet_manager", severity="critical", subject="mlx5_0:1"}', values: 1x2 stale}
      - {series: 'ib_subnet_manager_up{instance="n2", device="mlx5_0", port="1"}', values: 0x2 1x17}
      - {series: 'ib_subnet_manager_up{instance="n3", device="mlx5_0", port="1"}', values: 0x2 1x17}
    promql_expr_test:
      - expr: group(ALERTS{alertname="IBSubnetManagerDown", alertstate="firing", severity="critical"})
        eval_time: 16m
        exp_samples:
          - {labels: '{}', value: 1}
      - expr: group by (alertname, instance) (ALERTS{alertname!="IBExportersAbsent", alertstate="firing"})
        eval_time: 19m
        exp_samples:
          - {labels: '{alertname="IBNoSubnetManager", instance="n1"}', value: 1}

  - name: So is one link that stays down when its switch returns
    interval: 1m
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="port_down", severity="critical", subject="mlx5_0:1"}', values: 1x20}
      - {series: 'ib_port_peer_info{instance="n1", device="mlx5_0", port="1", peer_name="leaf07", peer_guid="7", peer_port="1"}', values: 1x20}
      - {series: 'ibmedic_finding{instance="n2", check="port_down", severity="critical", subject="mlx5_0:1"}', values: 1x2 stale}
      - {series: 'ib_port_peer_info{instance="n2", device="mlx5_0", port="1", peer_name="leaf07", peer_guid="7", peer_port="2"}', values: 1x20}
      - {series: 'ibmedic_finding{instance="n3", check="port_down", severity="critical", subject="mlx5_0:1"}', values: 1x2 stale}
      - {series: 'ib_port_peer_info{instance="n3", device="mlx5_0", port="1", peer_name="leaf07", peer_guid="7", peer_port="3"}', values: 1x20}
    promql_expr_test:
      - expr: group(ALERTS{alertname="IBSwitchLinksDown", alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - {labels: '{}', value: 1}
      - expr: group by (alertname, instance) (ALERTS{alertname!="IBExportersAbsent", alertstate="firing"})
        eval_time: 19m
        exp_samples:
          - {labels: '{alertname="IBLinkDown", instance="n1"}', value: 1}
