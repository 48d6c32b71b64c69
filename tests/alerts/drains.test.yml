# Our own drain turns a page into a ticket, and never into silence: promtool test rules tests/alerts/drains.test.yml
rule_files: [../../alerts/ibmedic.rules.yml]
evaluation_interval: 1m
tests:
  - name: A node that is drained in time never pages
    interval: 1m
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="port_down", severity="critical", subject="mlx5_0:1"}', values: 1x20}
      - {series: 'ibmedic_node_drained{instance="n1"}', values: 0 1x19}
    promql_expr_test:
      - {expr: &firing 'group by (severity) (ALERTS{instance="n1", alertstate="firing"})', eval_time: 2m, exp_samples: []}
      - {expr: *firing, eval_time: 3m, exp_samples: &ticket [{labels: '{severity="warning"}', value: 1}]}
      - {expr: *firing, eval_time: 20m, exp_samples: *ticket}

  - name: A page lasts until its ticket fires
    interval: 1m
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="port_down", severity="critical", subject="mlx5_0:1"}', values: 1x20}
      - {series: 'ibmedic_node_drained{instance="n1"}', values: 0x4 1x15}
    promql_expr_test:
      - {expr: *firing, eval_time: 2m, exp_samples: &page [{labels: '{severity="critical"}', value: 1}]}
      - {expr: *firing, eval_time: 5m, exp_samples: *page}
      - {expr: *firing, eval_time: 6m, exp_samples: *page}
      - {expr: *firing, eval_time: 7m, exp_samples: &both [{labels: '{severity="critical"}', value: 1}, {labels: '{severity="warning"}', value: 1}]}
      - {expr: *firing, eval_time: 8m, exp_samples: *ticket}
      - {expr: *firing, eval_time: 20m, exp_samples: *ticket}

  - name: A ticket lasts until its page fires, when the node is given back with its fault
    interval: 1m
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="port_down", severity="critical", subject="mlx5_0:1"}', values: 1x20}
      - {series: 'ibmedic_node_drained{instance="n1"}', values: 1x4 0x15}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: *ticket}
      - {expr: *firing, eval_time: 6m, exp_samples: *ticket}
      - {expr: *firing, eval_time: 7m, exp_samples: *both}
      - {expr: *firing, eval_time: 8m, exp_samples: *page}
      - {expr: *firing, eval_time: 20m, exp_samples: *page}

  - name: A drain that comes and goes faster than the alert waits
    interval: 1m
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="port_down", severity="critical", subject="mlx5_0:1"}', values: 1x20}
      - {series: 'ibmedic_node_drained{instance="n1"}', values: 1 0 1 0 1 0 1 0 1}
    promql_expr_test:
      - {expr: *firing, eval_time: 2m, exp_samples: *ticket}
      - {expr: *firing, eval_time: 3m, exp_samples: *ticket}
      - {expr: *firing, eval_time: 8m, exp_samples: *ticket}

  - name: A short gap in the series changes nothing, and a long one pages
    interval: 1m
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="port_down", severity="critical", subject="mlx5_0:1"}', values: 1x20}
      - {series: 'ibmedic_node_drained{instance="n1"}', values: 1x2 stale stale 1 stale}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: *ticket}
      - {expr: *firing, eval_time: 9m, exp_samples: *ticket}
      - {expr: *firing, eval_time: 14m, exp_samples: *page}

  - name: The ticket ends with the fault
    interval: 1m
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="port_down", severity="critical", subject="mlx5_0:1"}', values: 1x3 stale}
      - {series: 'ibmedic_node_drained{instance="n1"}', values: 1x9}
    promql_expr_test:
      - {expr: *firing, eval_time: 3m, exp_samples: *ticket}
      - {expr: *firing, eval_time: 4m, exp_samples: []}

  - name: Healing gives up on a node, which is drained and later given back
    interval: 1m
    input_series:
      - {series: 'ibmedic_healing_blocked{instance="n1", remedy="reinstall", reason="max_attempts"}', values: 1x20}
      - {series: 'ibmedic_node_drained{instance="n1"}', values: 0x5 1x2 0x12}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - {expr: *firing, eval_time: 5m, exp_samples: *page}
      - {expr: *firing, eval_time: 6m, exp_samples: *ticket}
      - {expr: *firing, eval_time: 13m, exp_samples: *ticket}
      - {expr: *firing, eval_time: 14m, exp_samples: *both}
      - {expr: *firing, eval_time: 16m, exp_samples: *page}

  - name: A switch and the subnet manager page though their nodes are drained
    interval: 1m
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="port_down", severity="critical", subject="mlx5_0:1"}', values: 1x6}
      - {series: 'ib_port_peer_info{instance="n1", device="mlx5_0", port="1", peer_name="leaf07", peer_guid="7", peer_port="1"}', values: 1x6}
      - {series: 'ibmedic_finding{instance="n1", check="no_subnet_manager", severity="critical", subject="mlx5_1:1"}', values: 1x6}
      - {series: 'ibmedic_node_drained{instance="n1"}', values: 1x6}
      - {series: 'ibmedic_finding{instance="n2", check="port_down", severity="critical", subject="mlx5_0:1"}', values: 1x6}
      - {series: 'ib_port_peer_info{instance="n2", device="mlx5_0", port="1", peer_name="leaf07", peer_guid="7", peer_port="2"}', values: 1x6}
      - {series: 'ibmedic_finding{instance="n2", check="no_subnet_manager", severity="critical", subject="mlx5_1:1"}', values: 1x6}
      - {series: 'ibmedic_node_drained{instance="n2"}', values: 1x6}
      - {series: 'ibmedic_finding{instance="n3", check="port_down", severity="critical", subject="mlx5_0:1"}', values: 1x6}
      - {series: 'ib_port_peer_info{instance="n3", device="mlx5_0", port="1", peer_name="leaf07", peer_guid="7", peer_port="3"}', values: 1x6}
      - {series: 'ibmedic_finding{instance="n3", check="no_subnet_manager", severity="critical", subject="mlx5_1:1"}', values: 1x6}
      - {series: 'ibmedic_node_drained{instance="n3"}', values: 1x6}
    promql_expr_test:
      - expr: group by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="IBSwitchLinksDown", severity="critical"}', value: 1}
          - {labels: '{alertname="IBSubnetManagerDown", severity="critical"}', value: 1}
          - {labels: '{alertname="IBLinkDown", severity="warning"}', value: 1}
          - {labels: '{alertname="IBNoSubnetManager", severity="warning"}', value: 1}
