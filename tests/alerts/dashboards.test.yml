# The recording rules that only the dashboards read.
rule_files: [../../alerts/ibmedic.rules.yml]
tests:
  - name: a node keeps its name while it does not answer, and loses it when it leaves the targets
    interval: 1m
    input_series:
      - {series: 'up{job="ibmedic", instance="a"}', values: 0 1x3 0x20 stale}
      - {series: 'ibmedic_node_info{job="ibmedic", instance="a", nodename="gpu1"}', values: _ 1x3 stale}
    promql_expr_test:
      - expr: count by (nodename) (node:ibmedic_name:info)
        eval_time: 0m
        exp_samples: [{labels: '{nodename="a"}', value: 1}]
      - expr: count by (nodename) (node:ibmedic_name:info)
        eval_time: 20m
        exp_samples: [{labels: '{nodename="gpu1"}', value: 1}]
      - expr: node:ibmedic_name:info
        eval_time: 27m
        exp_samples: []

  - name: an exporter without a name goes by its node label or its address, under any job
    interval: 1m
    input_series:
      - {series: 'ibmedic_node_status{job="ib", instance="a", node="worker"}', values: 0x5}
      - {series: 'ibmedic_node_status{job="ib", instance="b"}', values: 0x5}
      - {series: 'up{job="other", instance="c"}', values: 1x5}
    promql_expr_test:
      - expr: count by (nodename) (node:ibmedic_name:info)
        eval_time: 2m
        exp_samples: [{labels: '{nodename="worker"}', value: 1}, {labels: '{nodename="b"}', value: 1}]

  - name: a port has the rank of its worst finding, and an info or a card's finding gives none
    interval: 1m
    input_series:
      - {series: 'ibmedic_finding{instance="a", subject="mlx5_0:1", check="port_down", severity="warning"}', values: 1x5}
      - {series: 'ibmedic_finding{instance="a", subject="mlx5_1:1", check="link_errors", severity="warning"}', values: 1x5}
      - {series: 'ibmedic_finding{instance="a", subject="mlx5_1:1", check="link_degraded", severity="critical"}', values: 1x5}
      - {series: 'ibmedic_finding{instance="a", subject="mlx5_2:2", check="link_errors", severity="warning"}', values: 1x5}
      - {series: 'ibmedic_finding{instance="a", subject="mlx5_3:1", check="port_down", severity="info"}', values: 1x5}
      - {series: 'ibmedic_finding{instance="a", subject="0000:3b:00.0", check="pcie_errors", severity="critical"}', values: 1x5}
    promql_expr_test:
      - expr: max by (device, port) (port:ibmedic_finding:rank)
        eval_time: 3m
        exp_samples:
          - {labels: '{device="mlx5_0", port="1"}', value: 3}
          - {labels: '{device="mlx5_1", port="1"}', value: 2}
          - {labels: '{device="mlx5_2", port="2"}', value: 1}
