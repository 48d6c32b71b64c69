# Faults that come and go: promtool test rules tests/alerts/incidents.test.yml
# Each value is a scrape, 20 s after the last.
rule_files: [../../alerts/ibmedic.rules.yml]
evaluation_interval: 20s
tests:
  - name: A link that is down and up for 20 s, seven times, alerts once while it flaps
    interval: 20s
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="port_down", severity="critical", subject="mlx5_3:1"}', values: 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale}
      - {series: 'ibmedic_finding{instance="n1", check="link_flapping", severity="critical", subject="mlx5_3:1"}', values: stale stale stale stale stale 1 stale 1 stale 1 stale 1 stale 1 1 1 1 1 1 1 1 1 1 1 stale}
      - {series: 'ibmedic_finding_recurring{instance="n1", check="link_flapping", severity="critical", subject="mlx5_3:1"}', values: stale stale 1 1 1 1 1 1 1 1 1 1 1 1 1 1 stale}
    alert_rule_test:
      - {alertname: IBLinkFaulty, eval_time: 2m20s, exp_alerts: []}
      - alertname: IBLinkFaulty
        eval_time: 2m40s
        exp_alerts:
          - exp_labels: {instance: "n1", check: "link_flapping", severity: "critical", subject: "mlx5_3:1"}
            exp_annotations:
              summary: A link flaps, counts errors, is slow, or can no longer count
              description: 'n1 mlx5_3:1: link_flapping'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#iblinkfaulty
              page_url: http://n1/
      - alertname: IBLinkFaulty
        eval_time: 4m
        exp_alerts:
          - exp_labels: {instance: "n1", check: "link_flapping", severity: "critical", subject: "mlx5_3:1"}
            exp_annotations:
              summary: A link flaps, counts errors, is slow, or can no longer count
              description: 'n1 mlx5_3:1: link_flapping'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#iblinkfaulty
              page_url: http://n1/
      - alertname: IBLinkFaulty
        eval_time: 7m
        exp_alerts:
          - exp_labels: {instance: "n1", check: "link_flapping", severity: "critical", subject: "mlx5_3:1"}
            exp_annotations:
              summary: A link flaps, counts errors, is slow, or can no longer count
              description: 'n1 mlx5_3:1: link_flapping'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#iblinkfaulty
              page_url: http://n1/
      - {alertname: IBLinkFaulty, eval_time: 8m, exp_alerts: []}
      - {alertname: IBLinkDown, eval_time: 2m, exp_alerts: []}
      - {alertname: IBLinkDown, eval_time: 4m, exp_alerts: []}

  - name: So it does with an exporter that has no incidents, counted from the first link_flapping
    interval: 20s
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="port_down", severity="critical", subject="mlx5_3:1"}', values: 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale}
      - {series: 'ibmedic_finding{instance="n1", check="link_flapping", severity="critical", subject="mlx5_3:1"}', values: stale stale stale stale stale 1 stale 1 stale 1 stale 1 stale 1 1 1 1 1 1 1 1 1 1 1 stale}
    alert_rule_test:
      - {alertname: IBLinkFaulty, eval_time: 3m20s, exp_alerts: []}
      - alertname: IBLinkFaulty
        eval_time: 3m40s
        exp_alerts:
          - exp_labels: {instance: "n1", check: "link_flapping", severity: "critical", subject: "mlx5_3:1"}
            exp_annotations:
              summary: A link flaps, counts errors, is slow, or can no longer count
              description: 'n1 mlx5_3:1: link_flapping'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#iblinkfaulty
              page_url: http://n1/
      - alertname: IBLinkFaulty
        eval_time: 4m
        exp_alerts:
          - exp_labels: {instance: "n1", check: "link_flapping", severity: "critical", subject: "mlx5_3:1"}
            exp_annotations:
              summary: A link flaps, counts errors, is slow, or can no longer count
              description: 'n1 mlx5_3:1: link_flapping'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#iblinkfaulty
              page_url: http://n1/
      - {alertname: IBLinkFaulty, eval_time: 8m, exp_alerts: []}
      - {alertname: IBLinkDown, eval_time: 4m, exp_alerts: []}

  - name: A flapping link that is down at every scrape is not told as down too
    interval: 20s
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="port_down", severity="critical", subject="mlx5_3:1"}', values: 1 1 1 1 1 1 1 1 1 1 1 1 1 1 stale}
      - {series: 'ibmedic_finding_recurring{instance="n1", check="link_flapping", severity="critical", subject="mlx5_3:1"}', values: stale stale 1 1 1 1 1 1 1 1 1 1 1 1 1 1 stale}
    alert_rule_test:
      - {alertname: IBLinkDown, eval_time: 2m, exp_alerts: []}
      - {alertname: IBLinkDown, eval_time: 4m, exp_alerts: []}
      - alertname: IBLinkFaulty
        eval_time: 2m40s
        exp_alerts:
          - exp_labels: {instance: "n1", check: "link_flapping", severity: "critical", subject: "mlx5_3:1"}
            exp_annotations:
              summary: A link flaps, counts errors, is slow, or can no longer count
              description: 'n1 mlx5_3:1: link_flapping'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#iblinkfaulty
              page_url: http://n1/

  - name: A link that flaps and then stays down is never without an alert
    interval: 20s
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="port_down", severity="critical", subject="mlx5_3:1"}', values: 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1}
      - {series: 'ibmedic_finding{instance="n1", check="link_flapping", severity="critical", subject="mlx5_3:1"}', values: stale stale stale stale stale 1 stale 1 stale 1 stale 1 stale}
      - {series: 'ibmedic_finding_recurring{instance="n1", check="link_flapping", severity="critical", subject="mlx5_3:1"}', values: stale stale 1 1 1 1 1 1 1 1 1 1 1 1 1 stale}
    alert_rule_test:
      - alertname: IBLinkFaulty
        eval_time: 6m40s
        exp_alerts:
          - exp_labels: {instance: "n1", check: "link_flapping", severity: "critical", subject: "mlx5_3:1"}
            exp_annotations:
              summary: A link flaps, counts errors, is slow, or can no longer count
              description: 'n1 mlx5_3:1: link_flapping'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#iblinkfaulty
              page_url: http://n1/
      - {alertname: IBLinkDown, eval_time: 6m40s, exp_alerts: []}
      - alertname: IBLinkDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {instance: "n1", check: "port_down", severity: "critical", subject: "mlx5_3:1"}
            exp_annotations:
              summary: An InfiniBand link is down
              description: 'n1 mlx5_3:1: port_down'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#iblinkdown
              page_url: http://n1/
      - {alertname: IBLinkFaulty, eval_time: 9m, exp_alerts: []}
      - alertname: IBLinkDown
        eval_time: 9m
        exp_alerts:
          - exp_labels: {instance: "n1", check: "port_down", severity: "critical", subject: "mlx5_3:1"}
            exp_annotations:
              summary: An InfiniBand link is down
              description: 'n1 mlx5_3:1: port_down'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#iblinkdown
              page_url: http://n1/

  - name: A far end that is unknown after each fall does not start the alert afresh
    interval: 20s
    input_series:
      - {series: 'ib_port_peer_info{instance="n1", device="mlx5_3", port="1", peer_name="leaf1", peer_guid="0x1", peer_port="7"}', values: 1 1 1 stale 1 stale 1 stale 1 stale 1 stale}
      - {series: 'ibmedic_finding_recurring{instance="n1", check="link_flapping", severity="critical", subject="mlx5_3:1"}', values: stale stale 1 1 1 1 1 1 1 1 1 1 1 1 1 1 stale}
    alert_rule_test:
      - alertname: IBLinkFaulty
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: "n1", check: "link_flapping", severity: "critical", subject: "mlx5_3:1", peer_name: "leaf1", peer_guid: "0x1", peer_port: "7"}
            exp_annotations:
              summary: A link flaps, counts errors, is slow, or can no longer count
              description: 'n1 mlx5_3:1 to leaf1 port 7: link_flapping'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#iblinkfaulty
              page_url: http://n1/
    promql_expr_test:
      - {expr: 'subject:ib_port_peer:info', eval_time: 5m40s, exp_samples: []}

  - name: Two short drops raise nothing
    interval: 20s
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="port_down", severity="critical", subject="mlx5_3:1"}', values: 1 stale 1 stale}
      - {series: 'ibmedic_finding_recurring{instance="n1", check="link_flapping", severity="critical", subject="mlx5_3:1"}', values: stale stale 1 1 1 1 stale}
    alert_rule_test:
      - {alertname: IBLinkFaulty, eval_time: 2m, exp_alerts: []}
      - {alertname: IBLinkFaulty, eval_time: 2m40s, exp_alerts: []}
      - {alertname: IBLinkDown, eval_time: 2m, exp_alerts: []}

  - name: A port that keeps falling back to INIT alerts after the usual hold
    interval: 20s
    input_series:
      - {series: 'ibmedic_finding{instance="n1", check="no_subnet_manager", severity="critical", subject="mlx5_3:1"}', values: 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale}
      - {series: 'ibmedic_finding_recurring{instance="n1", check="no_subnet_manager", severity="critical", subject="mlx5_3:1"}', values: stale stale 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 stale}
    alert_rule_test:
      - {alertname: IBNoSubnetManager, eval_time: 5m20s, exp_alerts: []}
      - alertname: IBNoSubnetManager
        eval_time: 5m40s
        exp_alerts:
          - exp_labels: {instance: "n1", check: "no_subnet_manager", severity: "critical", subject: "mlx5_3:1"}
            exp_annotations:
              summary: A port has no subnet manager
              description: 'n1 mlx5_3:1: no_subnet_manager'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibnosubnetmanager
              page_url: http://n1/
      - {alertname: IBNoSubnetManager, eval_time: 7m20s, exp_alerts: []}
      - {alertname: IBLinkFaulty, eval_time: 5m, exp_alerts: []}

  - name: A scrape that fails ends no alert and raises none, and an exporter that stays away ends it
    interval: 20s
    input_series:
      - {series: 'ibmedic_finding{job="ibmedic", instance="n1", check="port_down", severity="critical", subject="mlx5_3:1"}', values: 1x7 stale 1 stale}
      - {series: 'ib_port_peer_info{job="ibmedic", instance="n1", device="mlx5_3", port="1", peer_guid="7"}', values: 1x7 stale 1 stale}
      - {series: 'up{job="ibmedic", instance="n1"}', values: 1x7 0 1 0x9}
      - {series: 'ibmedic_finding{job="ibmedic", instance="shuts-down", check="port_down", severity="critical", subject="mlx5_3:1"}', values: 1x4 stale}
      - {series: 'up{job="ibmedic", instance="shuts-down"}', values: 1x4 0x9}
    promql_expr_test:
      - {expr: &down 'group by (instance, peer_guid) (ALERTS{alertname="IBLinkDown", alertstate="firing"})', eval_time: 2m40s, exp_samples: &n1 [{labels: '{instance="n1", peer_guid="7"}', value: 1}]}
      - {expr: *down, eval_time: 3m, exp_samples: *n1}
      - {expr: *down, eval_time: 4m, exp_samples: *n1}
      - {expr: *down, eval_time: 4m40s, exp_samples: []}
