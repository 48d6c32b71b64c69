# The textfile of `ibmedic sweep`: promtool test rules tests/alerts/sweep.test.yml
rule_files: [../../alerts/ibmedic.rules.yml]
evaluation_interval: 1m
tests:
  - name: One sweep's finding is no alert, and that of two is, whichever node made them
    interval: 1m
    input_series:
      - {series: 'ibmedic_sweep_finding{cluster="a", instance="n1", check="link_degraded", severity="warning", subject="leaf1:8"}', values: 1x4 stale}
      - {series: 'ibmedic_sweep_finding{cluster="a", instance="n2", check="link_degraded", severity="warning", subject="leaf1:8"}', values: _x5 1x4}
      - {series: 'ibmedic_sweep_finding{cluster="b", instance="n1", check="link_degraded", severity="warning", subject="leaf1:8"}', values: 1x4 stale}
    alert_rule_test:
      - {alertname: IBFabricFault, eval_time: 5m, exp_alerts: []}
      - alertname: IBFabricFault
        eval_time: 6m
        exp_alerts:
          - exp_labels: {cluster: "a", check: "link_degraded", severity: "warning", subject: "leaf1:8"}
            exp_annotations:
              summary: Two sweeps of the fabric have found a fault
              description: 'leaf1:8: link_degraded'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibfabricfault

  - name: A sweep that runs, one that has stopped, and one that cannot finish
    interval: 5m
    input_series:
      - {series: 'ibmedic_sweep_timestamp_seconds{instance="n1", via="mlx5_0:1"}', values: 0+300x8}
      - {series: 'ibmedic_sweep_complete{instance="n1", via="mlx5_0:1"}', values: 1 0 1x6}
      - {series: 'ibmedic_sweep_timestamp_seconds{instance="n2", via="mlx5_0:1"}', values: 0x8}
      - {series: 'ibmedic_sweep_complete{instance="n3", via="mlx5_0:1"}', values: 1 1 1 0x5}
    alert_rule_test:
      - {alertname: IBSweepBlind, eval_time: 29m, exp_alerts: []}
      - alertname: IBSweepBlind
        eval_time: 31m
        exp_alerts:
          - exp_labels: {instance: "n2", via: "mlx5_0:1", severity: "warning"}
            exp_annotations:
              summary: The sweep has stopped, or cannot see the whole fabric
              description: 'n2 mlx5_0:1 last swept 31m 0s ago.'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibsweepblind
          - exp_labels: {instance: "n3", via: "mlx5_0:1", severity: "warning"}
            exp_annotations:
              summary: The sweep has stopped, or cannot see the whole fabric
              description: 'n3 mlx5_0:1 cannot finish or judge its sweep.'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibsweepblind
