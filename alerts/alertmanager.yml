# Routes and inhibitions for ibmedic's alerts. Give the three receivers your own integrations, or
# merge this into the config that you have.
route:
  receiver: ticket
  # Never by node: one cause on 2,000 nodes is one notification.
  group_by: [alertname, cluster]
  group_wait: 1m
  group_interval: 30m
  repeat_interval: 24h
  routes:
    - matchers: [severity = none]
      receiver: nobody
    - matchers: [severity = info]
      receiver: digest
      group_interval: 24h
      repeat_interval: 168h
    - matchers: [severity = critical]
      receiver: page
      group_wait: 30s
      group_interval: 5m
      repeat_interval: 4h

inhibit_rules:
  - source_matchers: [alertname = IBSubnetManagerDown]
    target_matchers: ['alertname =~ "IBNoSubnetManager|IBPartitionMissing|IBInterfaceProblem|IBSubnetManagersDisagree"']
    equal: [cluster]
  - source_matchers: [alertname = IBSwitchLinksDown]
    target_matchers: ['alertname =~ "IBLinkDown|IBLinkFaulty|IBNoSubnetManager"']
    equal: [cluster, peer_guid]
  # Either one reaches the cap on taints, and breaks the connections of nodes whose own links are sound.
  - source_matchers: ['alertname =~ "IBSubnetManagerDown|IBSwitchLinksDown"']
    target_matchers: [alertname = IBClusterOutOfStep]
    equal: [cluster]
  - source_matchers: ['alertname =~ "IBSubnetManagerDown|IBSwitchLinksDown"']
    target_matchers: [check = transport_errors]
    equal: [cluster]
  - source_matchers: [alertname = IBSubnetManagerDown]
    target_matchers: [alertname = IBFabricFault, 'check =~ "no_subnet_manager|subnet_managers"']
    equal: [cluster]
  - source_matchers: [alertname = IBSwitchLinksDown]
    target_matchers: [alertname = IBFabricFault, 'check =~ "link_missing|node_unresponsive"']
    equal: [cluster]
  # A failing cable trips several checks. The one that says most speaks for those that are only tickets.
  - source_matchers: ['check =~ "port_down|link_flapping"']
    target_matchers: ['check =~ "cable_fault|link_quality|link_errors|link_degraded"', severity = warning]
    equal: [cluster, instance, subject]
  - source_matchers: [check = cable_fault]
    target_matchers: ['check =~ "link_quality|link_errors|link_degraded"', severity = warning]
    equal: [cluster, instance, subject]
  - source_matchers: [check = link_quality]
    target_matchers: [check = link_errors, severity = warning]
    equal: [cluster, instance, subject]
  - source_matchers: [alertname = IBRepairRunning]
    target_matchers: ['alertname =~ "IB.*"', 'alertname !~ "IBRepair.*"']
    equal: [cluster, instance]
  - source_matchers: [alertname = IBRepairExhausted]
    target_matchers: ['alertname =~ "IBRepairFailed|IBRepairBlocked"']
    equal: [cluster, instance]
  - source_matchers: [alertname = IBCardFault, severity = critical]
    target_matchers: [alertname = IBExporterBlind]
    equal: [cluster, instance]
  - source_matchers: [alertname = IBCardFault, drained = true]
    target_matchers: [alertname = IBExporterBlind]
    equal: [cluster, instance]
  - source_matchers: [alertname = IBExportersAbsent]
    target_matchers: [alertname = IBExporterDown]
    equal: [cluster]
  - source_matchers: [alertname = IBExportersAbsent, cluster = ""]
    target_matchers: [alertname = IBExporterDown]

receivers:
  - name: page
  - name: ticket
  - name: digest
  - name: nobody
