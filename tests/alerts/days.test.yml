# What takes a day, in long steps: promtool test rules tests/alerts/days.test.yml
rule_files: [../../alerts/ibmedic.rules.yml]
evaluation_interval: 4m
tests:
  - name: Blocked for a day, whatever the reasons; not in a dry run
    interval: 4m
    input_series:
      - {series: 'ibmedic_healing_blocked{instance="n1", remedy="reinstall", reason="busy"}', values: 1x200}
      - {series: 'ibmedic_healing_blocked{instance="n1", remedy="reinstall", reason="window"}', values: _x200 1x200}
      - {series: 'ibmedic_healing_mode{instance="n1", mode="enforce"}', values: 1x400}
      - {series: 'ibmedic_healing_blocked{instance="n2", remedy="reinstall", reason="busy"}', values: 1x400}
      - {series: 'ibmedic_healing_mode{instance="n2", mode="enforce"}', values: 0x400}
    alert_rule_test:
      - {alertname: IBRepairBlocked, eval_time: 23h, exp_alerts: []}
      - alertname: IBRepairBlocked
        eval_time: 25h
        exp_alerts:
          - exp_labels: {instance: "n1", remedy: "reinstall", severity: "warning"}
            exp_annotations:
              summary: A repair has been blocked for a day
              description: 'n1: reinstall cannot start; the gate window is closed.'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibrepairblocked
              page_url: http://n1/

  - name: A cluster that has gone is missed for a day
    interval: 4m
    input_series:
      - {series: 'ibmedic_build_info{cluster="a", instance="n1"}', values: 1x370}
      - {series: 'ibmedic_build_info{cluster="b", instance="n1"}', values: 1 stale}
    alert_rule_test:
      - alertname: IBExportersAbsent
        eval_time: 23h
        exp_alerts:
          - exp_labels: {cluster: "b", severity: "warning"}
            exp_annotations:
              summary: No ibmedic is scraped at all
              description: 'Prometheus has no series of any ibmedic in b.'
              runbook_url: file:///usr/share/doc/ibmedic/runbook.md#ibexportersabsent
      - {alertname: IBExportersAbsent, eval_time: 24h8m, exp_alerts: []}
