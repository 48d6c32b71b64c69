# ibmedic's recording rules and alerts. docs/monitoring.md says how to install them, and
# docs/runbook.md what each alert means. An alert without a severity has its finding's.
#
# A node is its cluster, job and instance, since two clusters can use one address. Names, figures and
# jobs are looked up in the annotations. That costs nothing while all is well, and a look-up that
# fails or changes can neither silence an alert nor start it afresh. Prometheus parses each text
# again for every alert, so a text holds only the figures of its own checks. A fault may have ended
# its job, so the jobs are those of the last 15 minutes.
groups:
  - name: ibmedic-node
    rules:
      # The far ends of the nodes that have a finding. A flapping link keeps its own between surveys, since a change of
      # labels would start its alert afresh.
      - record: subject:ib_port_peer:info
        expr: |-
          max by (cluster, job, instance, subject, peer_name, peer_guid, peer_port) (
            label_join(
              ib_port_peer_info and on (cluster, job, instance) (ibmedic_finding or ibmedic_finding_recurring),
              "subject", ":", "device", "port"
            )
          )
          or on (cluster, job, instance, subject) (
            subject:ib_port_peer:info and on (cluster, job, instance, subject) (
              ibmedic_finding_recurring
              or ibmedic_incident_start_timestamp_seconds unless on (cluster, job, instance, subject) ibmedic_finding
            )
          )
      # A fault that comes and goes is one unbroken series here, so that `for` runs on. A link that flaps is told as
      # that alone, though it is down or in INIT half of the time. The last term does so for exporters without incidents too.
      - record: subject:ibmedic_finding:lasting
        expr: |-
          ibmedic_finding unless (
            ibmedic_finding{check=~"port_down|no_subnet_manager|link_flapping"}
            and on (cluster, job, instance, subject) ibmedic_finding_recurring{check="link_flapping"}
          )
          or ignoring (severity) ibmedic_finding_recurring
          or ignoring (severity) (
            max_over_time(ibmedic_finding{check="link_flapping", severity!="info"}[5m])
            and on (cluster, job, instance, subject) ibmedic_finding{check=~"port_down|no_subnet_manager", severity!="info"}
          )
      # Each finding, with the far end of its link where that is known. Without topk, one port with two would fail the rule.
      # One that fires outlasts a scrape that fails, or it would be resolved and then sent again.
      - record: subject:ibmedic_finding:located
        expr: |-
          subject:ibmedic_finding:lasting * on (cluster, job, instance, subject) group_left (peer_name, peer_guid, peer_port)
            topk by (cluster, job, instance, subject) (1, subject:ib_port_peer:info)
          or ignoring (peer_name, peer_guid, peer_port) subject:ibmedic_finding:lasting
          or on (cluster, job, instance, subject, check) (
            subject:ibmedic_finding:located
            and on (cluster, job, instance, subject, check) ALERTS{alertstate="firing", check!=""}
            and on (cluster, job, instance) (up{job=~".*ibmedic.*"} == 0 and max_over_time(up{job=~".*ibmedic.*"}[90s]) == 1)
          )
      # The exporter leaves the series out while it changes its marks.
      - record: node:ibmedic_drained:info
        expr: last_over_time(ibmedic_node_drained[5m]) == 1
      # Our own drain turns a page into a ticket. Each is an alert of its own with its own wait, so the one that
      # fires stays until the other does: here the ticket, and in the next rule the page.
      - record: subject:ibmedic_finding:drained
        expr: |-
          label_replace(label_replace(
            subject:ibmedic_finding:located{severity="critical"} and on (cluster, job, instance) node:ibmedic_drained:info,
          "severity", "warning", "", ""), "drained", "true", "", "")
          or on (cluster, job, instance, subject, check) (
            subject:ibmedic_finding:drained
            and on (cluster, job, instance, subject, check) subject:ibmedic_finding:located{severity="critical"}
            unless on (cluster, job, instance, subject, check) ALERTS{alertstate="firing", severity="critical", check!=""}
          )
      # What the alerts fire on. The value is the age of the subject's incident, or 0 if the exporter gives none.
      - record: subject:ibmedic_finding:alerting
        expr: |-
          (
            subject:ibmedic_finding:drained
            or subject:ibmedic_finding:located unless (
              subject:ibmedic_finding:located{severity="critical"} and on (cluster, job, instance) node:ibmedic_drained:info
              unless on (cluster, job, instance, subject, check) (
                ALERTS{alertstate="firing", severity="critical", check!=""}
                unless on (cluster, job, instance, subject, check) ALERTS{alertstate="firing", drained="true"}
              )
            )
          )
          * on (cluster, job, instance, subject) group_left () (
            max by (cluster, job, instance, subject) (round(time() - ibmedic_incident_start_timestamp_seconds))
            or 0 * group by (cluster, job, instance, subject) (subject:ibmedic_finding:located)
          )
      - record: cluster:ib_nodes_without_manager:count
        expr: |-
          count by (cluster) (count by (cluster, instance) (subject:ibmedic_finding:located{check="no_subnet_manager", severity!="info"}))
      # Each rail may have a manager of its own, so a node that lacks one does not speak for the others.
      - record: cluster:ib_nodes_with_manager:count
        expr: |-
          count by (cluster) (
            max by (cluster, instance) (ib_subnet_manager_up) == 1
            unless on (cluster, instance) subject:ibmedic_finding:located{check="no_subnet_manager", severity!="info"}
          )
          or 0 * cluster:ib_nodes_without_manager:count
      - record: switch:ib_nodes_with_link_down:count
        expr: |-
          count by (cluster, peer_name, peer_guid) (
            count by (cluster, instance, peer_name, peer_guid) (subject:ibmedic_finding:located{check="port_down", severity!="info", peer_guid!=""})
          )

      - alert: IBLinkDown
        expr: subject:ibmedic_finding:alerting{check=~"wrong_link_layer|port_down", severity!="info"}
        for: 2m
        annotations:
          summary: An InfiniBand link is down
          description: &port |-
            {{- $node := printf "cluster=%q, job=%q, instance=%q" $labels.cluster $labels.job $labels.instance }}
            {{- $device := reReplaceAll ":[0-9]+$" "" $labels.subject | printf "%s, device=%q" $node }}
            {{- range printf "topk(1, ibmedic_node_info{%s})" $node | query }}{{ .Labels.nodename }}{{ else }}{{ or $labels.node $labels.instance }}{{ end }}
            {{- " " }}{{ $labels.subject }}{{ with $labels.peer_port }} to {{ or $labels.peer_name $labels.peer_guid }} port {{ . }}{{ end }}: {{ $labels.check }}
            {{- if gt $value 0.0 }}; began {{ humanizeDuration $value }} ago{{ end }}
            {{- range $i, $job := printf "topk(5, group by (kind, workload) (last_over_time(ib_device_workload_info{%s}[15m])))" $device | query | sortByLabel "workload" }}
              {{- if $i }},{{ else }}; jobs:{{ end }} {{ $job.Labels.kind }} {{ $job.Labels.workload }}
            {{- end }}
            {{- if $labels.drained }}; drained by ibmedic{{ end }}
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#iblinkdown'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBLinkFaulty
        expr: |-
          subject:ibmedic_finding:alerting{check=~"link_flapping|link_degraded|link_errors|link_quality|cable_fault|counter_saturated|transport_errors", severity!="info"}
        for: 2m
        annotations:
          summary: A link flaps, counts errors, is slow, or can no longer count
          description: |-
            {{- $node := printf "cluster=%q, job=%q, instance=%q" $labels.cluster $labels.job $labels.instance }}
            {{- $device := reReplaceAll ":[0-9]+$" "" $labels.subject | printf "%s, device=%q" $node }}
            {{- $port := reReplaceAll ".*:" "" $labels.subject | printf "%s, port=%q" $device }}
            {{- range printf "topk(1, ibmedic_node_info{%s})" $node | query }}{{ .Labels.nodename }}{{ else }}{{ or $labels.node $labels.instance }}{{ end }}
            {{- " " }}{{ $labels.subject }}{{ with $labels.peer_port }} to {{ or $labels.peer_name $labels.peer_guid }} port {{ . }}{{ end }}: {{ $labels.check }}
            {{- if eq $labels.check "link_flapping" }}
              {{- range printf "round(increase(ib_port_errors_total{%s, counter='link_downed'}[1h])) > 0" $port | query }}; falls in the last hour: {{ .Value }}{{ end }}
            {{- else if eq $labels.check "link_errors" }}
              {{- $worst := "topk(1, round(increase(%s{%s, counter!='link_downed'}[10m])) > 0)" }}
              {{- range printf $worst "ib_port_errors_total" $port | query }}; {{ printf "%.0f" .Value }} {{ .Labels.counter }} in 10 minutes{{ end }}
              {{- range printf $worst "ib_port_peer_errors_total" $port | query }}; {{ printf "%.0f" .Value }} {{ .Labels.counter }} at the far end in 10 minutes{{ end }}
            {{- else if eq $labels.check "link_degraded" }}
              {{- range printf "ib_port_rate_bytes_per_second{%s} * 8 / 1e9" $port | query }}; {{ .Value }} Gb/s{{ end }}
            {{- else if eq $labels.check "link_quality" }}
              {{- range printf "topk by (stage) (1, ib_phy_bit_error_ratio{%s, stage!='effective'} > 0)" $port | query | sortByLabel "stage" }}; {{ .Labels.stage }} error ratio {{ printf "%.2g" .Value }} at the {{ .Labels.end }} end{{ end }}
            {{- else if eq $labels.check "cable_fault" }}
              {{- range printf "bottomk(1, ib_cable_receive_power_watts{%s}) * 1000" $port | query }}; least light {{ printf "%.2g" .Value }} mW, on lane {{ .Labels.lane }} at the {{ .Labels.end }} end{{ end }}
              {{- range printf "max(ib_cable_temperature_celsius{%s})" $port | query }}; up to {{ printf "%.0f" .Value }} C{{ end }}
            {{- else if eq $labels.check "counter_saturated" }}
              {{- range printf "ib_port_errors_total{%[1]s} and ib_port_errors_saturated{%[1]s}" $port | query | sortByLabel "counter" }}; {{ .Labels.counter }} stands at {{ .Value }}{{ end }}
            {{- end }}
            {{- if gt $value 0.0 }}; began {{ humanizeDuration $value }} ago{{ end }}
            {{- range $i, $job := printf "topk(5, group by (kind, workload) (last_over_time(ib_device_workload_info{%s}[15m])))" $device | query | sortByLabel "workload" }}
              {{- if $i }},{{ else }}; jobs:{{ end }} {{ $job.Labels.kind }} {{ $job.Labels.workload }}
            {{- end }}
            {{- if $labels.drained }}; drained by ibmedic{{ end }}
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#iblinkfaulty'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBNoSubnetManager
        expr: subject:ibmedic_finding:alerting{check=~"opensm_stopped|no_subnet_manager", severity!="info"}
        for: 5m
        annotations:
          summary: A port has no subnet manager
          description: *port
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibnosubnetmanager'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBPartitionMissing
        expr: subject:ibmedic_finding:alerting{check=~"pkey_missing", severity!="info"}
        for: 5m
        annotations:
          summary: A port is not in its partition
          description: *port
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibpartitionmissing'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBCardFault
        expr: |-
          subject:ibmedic_finding:alerting{check=~"kernel_fault|device_unresponsive|device_unbound|device_missing|pcie_degraded|pcie_errors|overheating", severity!="info"}
        for: 3m
        annotations:
          summary: A card is missing, faulty or hot
          description: |-
            {{- $node := printf "cluster=%q, job=%q, instance=%q" $labels.cluster $labels.job $labels.instance }}
            {{- $device := reReplaceAll ":[0-9]+$" "" $labels.subject | printf "%s, device=%q" $node }}
            {{- range printf "topk(1, ibmedic_node_info{%s})" $node | query }}{{ .Labels.nodename }}{{ else }}{{ or $labels.node $labels.instance }}{{ end }}
            {{- " " }}{{ $labels.subject }}{{ with $labels.peer_port }} to {{ or $labels.peer_name $labels.peer_guid }} port {{ . }}{{ end }}: {{ $labels.check }}
            {{- if eq $labels.check "overheating" }}
              {{- range printf "max(ib_temperature_celsius{%s})" $device | query }}; {{ printf "%.0f" .Value }} C{{ end }}
            {{- else if eq $labels.check "pcie_degraded" }}
              {{- range printf "ib_pcie_width_lanes{%s}" $device | query }}; the card has x{{ .Value }}{{ end }}
              {{- range printf "ib_pcie_speed_transfers_per_second{%s} / 1e9" $device | query }} at {{ .Value }} GT/s{{ end }}
            {{- else if eq $labels.check "pcie_errors" }}
              {{- range printf "round(increase(ib_pcie_errors_total{%s}[1h])) > 0" $device | query | sortByLabel "severity" }}; {{ printf "%.0f" .Value }} {{ .Labels.severity }} in the last hour{{ end }}
            {{- else if eq $labels.check "device_missing" }}
              {{- range printf "ib_devices{%s}" $node | query }}; devices left: {{ .Value }}{{ end }}
            {{- end }}
            {{- if gt $value 0.0 }}; began {{ humanizeDuration $value }} ago{{ end }}
            {{- range $i, $job := printf "topk(5, group by (kind, workload) (last_over_time(ib_device_workload_info{%s}[15m])))" $node | query | sortByLabel "workload" }}
              {{- if $i }},{{ else }}; jobs:{{ end }} {{ $job.Labels.kind }} {{ $job.Labels.workload }}
            {{- end }}
            {{- if $labels.drained }}; drained by ibmedic{{ end }}
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibcardfault'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBDriverProblem
        expr: |-
          subject:ibmedic_finding:alerting{check=~"driver_unsupported_card|driver_kernel_mismatch|driver_missing|driver_drift|driver_stale|driver_next_boot|module_missing|nd_driver_mismatch|nd_provider", severity!="info"}
        for: 15m
        annotations:
          summary: The driver is missing, has drifted, or will not survive a reboot
          description: |-
            {{- $node := printf "cluster=%q, job=%q, instance=%q" $labels.cluster $labels.job $labels.instance }}
            {{- range printf "topk(1, ibmedic_node_info{%s})" $node | query }}{{ .Labels.nodename }}{{ else }}{{ or $labels.node $labels.instance }}{{ end }}
            {{- " " }}{{ $labels.subject }}: {{ $labels.check }}
            {{- range printf "ib_driver_info{%s}" $node | query }}; {{ .Labels.flavor }}{{ with .Labels.version }} {{ . }}{{ end }} is loaded{{ end }}
            {{- if gt $value 0.0 }}; began {{ humanizeDuration $value }} ago{{ end }}
            {{- range $i, $job := printf "topk(5, group by (kind, workload) (last_over_time(ib_device_workload_info{%s}[15m])))" $node | query | sortByLabel "workload" }}
              {{- if $i }},{{ else }}; jobs:{{ end }} {{ $job.Labels.kind }} {{ $job.Labels.workload }}
            {{- end }}
            {{- if $labels.drained }}; drained by ibmedic{{ end }}
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibdriverproblem'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBFirmwareDrift
        expr: subject:ibmedic_finding:alerting{check=~"firmware_drift|firmware_mixed", severity!="info"}
        for: 15m
        annotations:
          summary: A card has other firmware than it should
          description: |-
            {{- $node := printf "cluster=%q, job=%q, instance=%q" $labels.cluster $labels.job $labels.instance }}
            {{- range printf "topk(1, ibmedic_node_info{%s})" $node | query }}{{ .Labels.nodename }}{{ else }}{{ or $labels.node $labels.instance }}{{ end }}
            {{- " " }}{{ $labels.subject }}: {{ $labels.check }}
            {{- range printf "ib_device_info{%s, device=%q}" $node $labels.subject | query }}; it has {{ .Labels.firmware_version }}{{ end }}
            {{- if gt $value 0.0 }}; began {{ humanizeDuration $value }} ago{{ end }}
            {{- range $i, $job := printf "topk(5, group by (kind, workload) (last_over_time(ib_device_workload_info{%s}[15m])))" $node | query | sortByLabel "workload" }}
              {{- if $i }},{{ else }}; jobs:{{ end }} {{ $job.Labels.kind }} {{ $job.Labels.workload }}
            {{- end }}
            {{- if $labels.drained }}; drained by ibmedic{{ end }}
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibfirmwaredrift'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBInterfaceProblem
        expr: |-
          subject:ibmedic_finding:alerting{check=~"ipoib_down|ipoib_config|nd_interface|dapl_provider", severity!="info"}
        for: 10m
        annotations:
          summary: IPoIB or another way to the fabric is not set up
          description: &node |-
            {{- $node := printf "cluster=%q, job=%q, instance=%q" $labels.cluster $labels.job $labels.instance }}
            {{- range printf "topk(1, ibmedic_node_info{%s})" $node | query }}{{ .Labels.nodename }}{{ else }}{{ or $labels.node $labels.instance }}{{ end }}
            {{- " " }}{{ $labels.subject }}{{ with $labels.peer_port }} to {{ or $labels.peer_name $labels.peer_guid }} port {{ . }}{{ end }}: {{ $labels.check }}
            {{- if gt $value 0.0 }}; began {{ humanizeDuration $value }} ago{{ end }}
            {{- range $i, $job := printf "topk(5, group by (kind, workload) (last_over_time(ib_device_workload_info{%s}[15m])))" $node | query | sortByLabel "workload" }}
              {{- if $i }},{{ else }}; jobs:{{ end }} {{ $job.Labels.kind }} {{ $job.Labels.workload }}
            {{- end }}
            {{- if $labels.drained }}; drained by ibmedic{{ end }}
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibinterfaceproblem'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBNotReadyForJobs
        expr: |-
          subject:ibmedic_finding:alerting{check=~"verbs_unavailable|gpudirect_unavailable|gpudirect_redirected|memlock_low|roce_config", severity!="info"}
        for: 10m
        annotations:
          summary: Jobs cannot use the fabric, or only slowly
          description: *node
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibnotreadyforjobs'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBAzureSetupProblem
        expr: |-
          subject:ibmedic_finding:alerting{check=~"kvp_daemon_missing|agent_rdma_disabled|extension_failed|extension_stuck|extension_missing", severity!="info"}
        for: 15m
        annotations:
          summary: Azure's extension or agent has not set RDMA up
          description: *node
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibazuresetupproblem'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBRebootRequired
        expr: subject:ibmedic_finding:alerting{check=~"reboot_required", severity!="info"}
        for: 1h
        annotations:
          summary: A driver install waits for a reboot
          description: *node
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibrebootrequired'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBAzureOutdated
        expr: subject:ibmedic_finding:alerting{check=~"agent_outdated|extension_deprecated"}
        for: 1h
        annotations:
          summary: Azure's extension or agent is out of date
          description: *node
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibazureoutdated'
          page_url: 'http://{{ $labels.instance }}/'

      # It names no node, so it is one alert however many join. Once it fires, it waits 15 minutes for the last to recover.
      - alert: IBSubnetManagerDown
        expr: |-
          cluster:ib_nodes_without_manager:count >= 2
            and cluster:ib_nodes_without_manager:count >= cluster:ib_nodes_with_manager:count
          or cluster:ib_nodes_without_manager:count
            and on (cluster) ALERTS{alertname="IBSubnetManagerDown", alertstate="firing"}
            and max_over_time(cluster:ib_nodes_without_manager:count[15m]) >= min_over_time(cluster:ib_nodes_with_manager:count[15m])
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: The subnet manager is down
          description: 'Nodes without a subnet manager: {{ $value }}.'
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibsubnetmanagerdown'

      - alert: IBSwitchLinksDown
        expr: |-
          switch:ib_nodes_with_link_down:count >= 3
          or switch:ib_nodes_with_link_down:count
            and on (cluster, peer_guid) ALERTS{alertname="IBSwitchLinksDown", alertstate="firing"}
            and max_over_time(switch:ib_nodes_with_link_down:count[15m]) >= 3
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: Many links to one switch are down
          description: |-
            {{- $down := printf "subject:ibmedic_finding:located{cluster=%q, peer_guid=%q, check='port_down'}" $labels.cluster $labels.peer_guid -}}
            Nodes with a link down to {{ $labels.peer_name }} ({{ $labels.peer_guid }}): {{ $value }}
            {{- range $i, $node := printf "group by (nodename) (ibmedic_node_info and on (cluster, job, instance) %s)" $down | query | sortByLabel "nodename" }}
              {{- if eq $i 0 }}; among them {{ else if lt $i 5 }}, {{ end }}{{ if lt $i 5 }}{{ $node.Labels.nodename }}{{ end }}
            {{- end }}
            {{- range $i, $job := printf "topk(5, group by (kind, workload) (last_over_time(ib_device_workload_info{cluster=%q}[15m]) and on (job, instance) %s))" $labels.cluster $down | query | sortByLabel "workload" }}
              {{- if $i }},{{ else }}; jobs:{{ end }} {{ $job.Labels.kind }} {{ $job.Labels.workload }}
            {{- end }}.
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibswitchlinksdown'

  - name: ibmedic-fleet
    rules:
      - record: node_board:ib_driver:info
        expr: |-
          max without (kernel) (ib_driver_info)
          * on (cluster, job, instance) group_right (flavor, version)
          group without (device, firmware_version, hca_type, node_guid, pci_address, driver) (ib_device_info)
      - record: pool:ib_driver:count
        expr: count by (cluster, pool, flavor, version) (ib_driver_info)
      - record: pool:ib_driver:share
        expr: |-
          count by (cluster, pool, board_id, flavor, version) (node_board:ib_driver:info)
          / ignoring (flavor, version) group_left () count by (cluster, pool, board_id) (node_board:ib_driver:info)
      - record: pool:ib_firmware:count
        expr: count by (cluster, pool, board_id, firmware_version) (ib_device_info{firmware_version!=""})
      - record: pool:ib_firmware:share
        expr: |-
          pool:ib_firmware:count / ignoring (firmware_version) group_left () sum without (firmware_version) (pool:ib_firmware:count)
      - record: port:ib_port_rate_bytes_per_second:active
        expr: |-
          (ib_port_rate_bytes_per_second and ib_port_state_id == 4)
          * on (cluster, job, instance, device) group_left (board_id) ib_device_info
      - record: pool:ibmedic_findings:count
        expr: count by (cluster, pool, check, severity) (ibmedic_finding)
      # What the dashboards call a node. One that stops answering keeps its name, and one that has never
      # given a name goes by its `node` label or its address.
      - record: node:ibmedic_name:info
        expr: |-
          group by (cluster, pool, job, instance, nodename) (
            ibmedic_node_info
            or on (cluster, job, instance) (node:ibmedic_name:info and on (cluster, job, instance) up == 0)
            or on (cluster, job, instance) label_replace(label_replace(
              up{job=~".*ibmedic.*"} or on (cluster, job, instance) ibmedic_node_status,
            "nodename", "$1", "instance", "(.+)"), "nodename", "$1", "node", "(.+)")
          )
      # The worst finding of each port that has one: 3 if it is down, 2 for another critical one, 1 for a warning.
      - record: port:ibmedic_finding:rank
        expr: |-
          max by (cluster, pool, job, instance, device, port) (label_replace(label_replace(
            3 * subject:ibmedic_finding:located{check="port_down", severity!="info"}
            or 2 * subject:ibmedic_finding:located{subject=~".+:[0-9]+", severity="critical"}
            or subject:ibmedic_finding:located{subject=~".+:[0-9]+", severity="warning"},
          "device", "$1", "subject", "(.+):.+"), "port", "$1", "subject", ".+:(.+)"))

      # Each rail may be a subnet of its own, so only ports of one name are compared.
      - alert: IBSubnetManagersDisagree
        expr: |-
          count by (cluster, pool, device, port) (count by (cluster, pool, device, port, sm_guid) (ib_subnet_manager_info)) > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Ports that should share a subnet have different masters
          description: 'The ports {{ $labels.device }}:{{ $labels.port }} see {{ $value }} master subnet managers.'
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibsubnetmanagersdisagree'

      # A pool is the nodes with one kind of card and, if you set it, one `pool` label. An expectation overrules it.
      - alert: IBDriverDiffersFromPool
        expr: |-
          max without (board_id) (
            node_board:ib_driver:info
            and on (cluster, pool, board_id, flavor, version) pool:ib_driver:share <= 0.2
            and on (cluster, pool, board_id) pool:ib_driver:share >= 0.7
          )
          unless on (cluster, job, instance) ibmedic_check_status{check="driver_drift"}
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: A node's driver differs from its pool's
          description: |-
            {{- $node := printf "cluster=%q, job=%q, instance=%q" $labels.cluster $labels.job $labels.instance }}
            {{- range printf "topk(1, ibmedic_node_info{%s})" $node | query }}{{ .Labels.nodename }}{{ else }}{{ or $labels.node $labels.instance }}{{ end }}
            {{- " " }}runs {{ $labels.flavor }} {{ $labels.version }}, unlike most nodes with its cards.
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibdriverdiffersfrompool'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBFirmwareDiffersFromPool
        expr: |-
          max without (hca_type, node_guid, pci_address, driver) (
            ib_device_info
            and on (cluster, pool, board_id, firmware_version) pool:ib_firmware:share <= 0.2
            and on (cluster, pool, board_id) pool:ib_firmware:share >= 0.7
          )
          unless on (cluster, job, instance) ibmedic_check_status{check="firmware_drift"}
          unless on (cluster, job, instance) ibmedic_finding{check="firmware_mixed"}
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: A card's firmware differs from its pool's
          description: |-
            {{- $node := printf "cluster=%q, job=%q, instance=%q" $labels.cluster $labels.job $labels.instance }}
            {{- range printf "topk(1, ibmedic_node_info{%s})" $node | query }}{{ .Labels.nodename }}{{ else }}{{ or $labels.node $labels.instance }}{{ end }}
            {{- " " }}{{ $labels.device }} has {{ $labels.firmware_version }}, unlike most cards of its kind.
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibfirmwarediffersfrompool'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBRateDiffersFromPool
        expr: |-
          (
            port:ib_port_rate_bytes_per_second:active
            < on (cluster, pool, board_id, device, port) group_left ()
            quantile by (cluster, pool, board_id, device, port) (0.3, port:ib_port_rate_bytes_per_second:active)
            and on (cluster, pool, board_id, device, port)
            count by (cluster, pool, board_id, device, port) (port:ib_port_rate_bytes_per_second:active) >= 5
          ) * 8 / 1e9
          unless on (cluster, job, instance) ibmedic_finding{check="link_degraded"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A link is slower than those of its pool
          description: |-
            {{- $node := printf "cluster=%q, job=%q, instance=%q" $labels.cluster $labels.job $labels.instance }}
            {{- range printf "topk(1, ibmedic_node_info{%s})" $node | query }}{{ .Labels.nodename }}{{ else }}{{ or $labels.node $labels.instance }}{{ end }}
            {{- $device := printf "%s, device=%q" $node $labels.device }} {{ $labels.device }}:{{ $labels.port }}
            {{- range printf "topk(1, ib_port_peer_info{%s, port=%q})" $device $labels.port | query }} to {{ or .Labels.peer_name .Labels.peer_guid }} port {{ .Labels.peer_port }}{{ end }}
            {{- " " }}runs at {{ $value }} Gb/s, slower than most like it
            {{- range $i, $job := printf "topk(5, group by (kind, workload) (last_over_time(ib_device_workload_info{%s}[15m])))" $device | query | sortByLabel "workload" }}
              {{- if $i }},{{ else }}; jobs:{{ end }} {{ $job.Labels.kind }} {{ $job.Labels.workload }}
            {{- end }}.
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibratediffersfrompool'
          page_url: 'http://{{ $labels.instance }}/'

  # Groups run side by side, so the rules that read every port are spread over three.
  - name: ibmedic-traffic
    rules:
      - record: port:ib_port_transmit:utilisation
        expr: rate(ib_port_transmit_bytes_total[5m]) / (ib_port_rate_bytes_per_second > 0)
      # A tick's length is the card's secret, so waiting is set against the four-byte words that were sent.
      # A counter that has stopped at its maximum would pass for a port that never waits, so it is left out.
      - record: port:ib_port_transmit_wait:per_word
        expr: |-
          rate(ib_port_transmit_wait_total[5m]) / (rate(ib_port_transmit_bytes_total[5m]) / 4 > 0)
          unless ignoring (counter) max_over_time(ib_port_errors_saturated{counter=~"port_xmit_wait|port_xmit_data"}[5m])
      - record: rail:ib_port_transmit_bytes:rate5m
        expr: sum by (cluster, pool, device, port) (rate(ib_port_transmit_bytes_total[5m]))
      - record: pool:ib_port_transmit_bytes:rate5m
        expr: sum by (cluster, pool) (rail:ib_port_transmit_bytes:rate5m)

      # Congestion spreads to every port, and an alert for each would cost more than all the other rules. So a cluster
      # has at most 50. A port that has one is ranked a million higher, so that it keeps its place while it is congested.
      - alert: IBCongestion
        expr: |-
          topk by (cluster) (50,
            sum without (alertname, severity) (
              port:ib_port_transmit_wait:per_word > 1 and port:ib_port_transmit:utilisation > 0.01
              or 1e6 * group without (alertstate) (ALERTS{alertname="IBCongestion"})
            ) != 1e6
          ) % 1e6
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: A port spends long waiting to send
          description: |-
            {{- $node := printf "cluster=%q, job=%q, instance=%q" $labels.cluster $labels.job $labels.instance }}
            {{- range printf "topk(1, ibmedic_node_info{%s})" $node | query }}{{ .Labels.nodename }}{{ else }}{{ or $labels.node $labels.instance }}{{ end }}
            {{- $device := printf "%s, device=%q" $node $labels.device }} {{ $labels.device }}:{{ $labels.port }}
            {{- range printf "topk(1, ib_port_peer_info{%s, port=%q})" $device $labels.port | query }} to {{ or .Labels.peer_name .Labels.peer_guid }} port {{ .Labels.peer_port }}{{ end }}
            {{- " " }}waits {{ printf "%.1f" $value }} ticks for each word that it sends
            {{- range $i, $job := printf "topk(5, group by (kind, workload) (last_over_time(ib_device_workload_info{%s}[15m])))" $device | query | sortByLabel "workload" }}
              {{- if $i }},{{ else }}; jobs:{{ end }} {{ $job.Labels.kind }} {{ $job.Labels.workload }}
            {{- end }}.
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibcongestion'
          page_url: 'http://{{ $labels.instance }}/'

  - name: ibmedic-errors
    rules:
      # Only the counters that rise have a series, so the rules after this one cost next to nothing.
      - record: counter:ib_port_link_errors:rate10m
        expr: |-
          label_replace(
            rate(ib_port_errors_total{counter=~"symbol_error|port_rcv_errors|link_error_recovery|link_downed"}[10m]) > 0,
          "end", "local", "", "")
          or label_replace(
            rate(ib_port_peer_errors_total{counter=~"symbol_error|port_rcv_errors|link_error_recovery|link_downed"}[10m]) > 0,
          "end", "peer", "", "")
      - record: port:ib_port_link_errors:rate10m
        expr: sum without (counter, end) (counter:ib_port_link_errors:rate10m{end="local"})
      - record: port:ib_port_peer_link_errors:rate10m
        expr: sum without (counter, end) (counter:ib_port_link_errors:rate10m{end="peer"})
      # In the last 10 minutes, a fall scores 100 and a retraining 10. Errors score their logarithm, since
      # they come in bursts and cost only a retransmission. Both ends count the same falls, so the worse one counts.
      - record: port:ib_port_link_trouble:score
        expr: |-
          max without (end) (sum without (counter) (
            100 * 600 * counter:ib_port_link_errors:rate10m{counter="link_downed"}
            or 10 * 600 * counter:ib_port_link_errors:rate10m{counter="link_error_recovery"}
            or log10(1 + 600 * counter:ib_port_link_errors:rate10m)
          ))

  - name: ibmedic-exporter
    rules:
      - record: cluster:ibmedic_exporters:count
        expr: count by (cluster) (ibmedic_build_info)

      # A node that leaves the targets has no `up`, and raises nothing.
      - alert: IBExporterDown
        expr: up{job=~".*ibmedic.*"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: ibmedic does not answer
          description: |-
            {{- $node := printf "cluster=%q, job=%q, instance=%q" $labels.cluster $labels.job $labels.instance }}
            {{- range printf "topk(1, last_over_time(ibmedic_node_info{%s}[24h]))" $node | query }}{{ .Labels.nodename }}{{ else }}{{ or $labels.node $labels.instance }}{{ end }}
            {{- " " }}cannot be scraped, so nothing is known of its InfiniBand.
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibexporterdown'
          page_url: 'http://{{ $labels.instance }}/'

      # A cluster is missed for a day after its last exporter was seen.
      - alert: IBExportersAbsent
        expr: |-
          max_over_time(cluster:ibmedic_exporters:count[24h]) unless cluster:ibmedic_exporters:count
          or absent(max_over_time(cluster:ibmedic_exporters:count[24h]))
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: No ibmedic is scraped at all
          description: 'Prometheus has no series of any ibmedic{{ with $labels.cluster }} in {{ . }}{{ end }}.'
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibexportersabsent'

      - alert: IBExporterBlind
        expr: |-
          max without (collector) (ibmedic_scrape_collector_success == 0)
          or ibmedic_node_status == 3
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: ibmedic cannot see all of its node
          description: |-
            {{- $node := printf "cluster=%q, job=%q, instance=%q" $labels.cluster $labels.job $labels.instance }}
            {{- range printf "topk(1, ibmedic_node_info{%s})" $node | query }}{{ .Labels.nodename }}{{ else }}{{ or $labels.node $labels.instance }}{{ end }}
            {{- " " }}cannot read something that its verdict needs
            {{- range printf "ibmedic_scrape_collector_success{%s} == 0" $node | query | sortByLabel "collector" }}; the collector {{ .Labels.collector }} fails{{ end }}.
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibexporterblind'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBConfigRefused
        expr: ibmedic_config_last_reload_successful == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: ibmedic has refused its new config
          description: |-
            {{- $node := printf "cluster=%q, job=%q, instance=%q" $labels.cluster $labels.job $labels.instance }}
            {{- range printf "topk(1, ibmedic_node_info{%s})" $node | query }}{{ .Labels.nodename }}{{ else }}{{ or $labels.node $labels.instance }}{{ end }}
            {{- " " }}still runs on its old config.
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibconfigrefused'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBLogLinesLost
        expr: increase(ibmedic_log_lines_lost_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: ibmedic's log is not read, or cannot be written
          description: |-
            {{- $node := printf "cluster=%q, job=%q, instance=%q" $labels.cluster $labels.job $labels.instance }}
            {{- range printf "topk(1, ibmedic_node_info{%s})" $node | query }}{{ .Labels.nodename }}{{ else }}{{ or $labels.node $labels.instance }}{{ end }}
            {{- " " }}has lost {{ printf "%.0f" $value }} lines of its log in 15 minutes.
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibloglineslost'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBClusterOutOfStep
        expr: ibmedic_cluster_in_step == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Kubernetes does not show a node's state, so jobs may land on a faulty node
          description: |-
            {{- $node := printf "cluster=%q, job=%q, instance=%q" $labels.cluster $labels.job $labels.instance }}
            {{- range printf "topk(1, ibmedic_node_info{%s})" $node | query }}{{ .Labels.nodename }}{{ else }}{{ or $labels.node $labels.instance }}{{ end }}
            {{- " " }}cannot reach Kubernetes, or cluster.max_excluded keeps it from being tainted
            {{- range printf "count(ibmedic_finding{%s, severity='critical'})" $node | query }}; critical findings: {{ .Value }}{{ end }}.
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibclusteroutofstep'
          page_url: 'http://{{ $labels.instance }}/'

  - name: ibmedic-healing
    rules:
      - record: pool:ibmedic_nodes:count
        expr: count_values by (cluster, pool) ("status", ibmedic_node_status)
      - record: cluster:ibmedic_nodes_repaired:count30m
        expr: count by (cluster) (count by (cluster, instance) (increase(ibmedic_healing_attempts_total[30m]) > 0))

      # It reaches nobody, and is there to inhibit what the repair causes.
      - alert: IBRepairRunning
        expr: max without (remedy) (max_over_time(ibmedic_healing_running[3m])) == 1
        labels:
          severity: none
        annotations:
          summary: A repair is under way
          description: |-
            {{- $node := printf "cluster=%q, job=%q, instance=%q" $labels.cluster $labels.job $labels.instance }}
            {{- range printf "topk(1, ibmedic_node_info{%s})" $node | query }}{{ .Labels.nodename }}{{ else }}{{ or $labels.node $labels.instance }}{{ end }}
            {{- " " }}is being repaired.
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibrepairrunning'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBRepairFailed
        expr: increase(ibmedic_healing_failures_total[1h]) > 0
        labels:
          severity: warning
        annotations:
          summary: A repair has failed
          description: |-
            {{- $node := printf "cluster=%q, job=%q, instance=%q" $labels.cluster $labels.job $labels.instance }}
            {{- range printf "topk(1, ibmedic_node_info{%s})" $node | query }}{{ .Labels.nodename }}{{ else }}{{ or $labels.node $labels.instance }}{{ end }}
            {{- ": " }}{{ $labels.remedy }} has failed
            {{- range printf "ibmedic_healing_attempts_left{%s, remedy=%q}" $node $labels.remedy | query }}; attempts left: {{ .Value }}{{ end }}.
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibrepairfailed'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBRepairExhausted
        expr: ibmedic_healing_blocked{reason="max_attempts"} unless on (cluster, job, instance) ibmedic_node_drained == 1
        for: 5m
        labels:
          severity: critical
        annotations: &exhausted
          summary: Healing has given up, and a person is needed
          description: |-
            {{- $node := printf "cluster=%q, job=%q, instance=%q" $labels.cluster $labels.job $labels.instance }}
            {{- range printf "topk(1, ibmedic_node_info{%s})" $node | query }}{{ .Labels.nodename }}{{ else }}{{ or $labels.node $labels.instance }}{{ end }}
            {{- ": " }}{{ $labels.remedy }} has used its attempts{{ if $labels.drained }}; drained by ibmedic{{ end }}.
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibrepairexhausted'
          page_url: 'http://{{ $labels.instance }}/'

      # The ticket for a drained node. It waits by `offset`, which a drain does not start afresh, and lasts until the page fires.
      - alert: IBRepairExhausted
        expr: |-
          label_replace(
            ibmedic_healing_blocked{reason="max_attempts"} and ibmedic_healing_blocked{reason="max_attempts"} offset 5m
            and on (cluster, job, instance) max_over_time(ibmedic_node_drained[6m]) == 1,
          "drained", "true", "", "")
        labels:
          severity: warning
        annotations: *exhausted

      - alert: IBRepairBlocked
        expr: |-
          max without (reason) (ibmedic_healing_blocked{reason!~"max_attempts|running"})
          and on (cluster, job, instance) ibmedic_healing_mode{mode="enforce"} == 1
        for: 24h
        labels:
          severity: warning
        annotations:
          summary: A repair has been blocked for a day
          description: |-
            {{- $node := printf "cluster=%q, job=%q, instance=%q" $labels.cluster $labels.job $labels.instance }}
            {{- range printf "topk(1, ibmedic_node_info{%s})" $node | query }}{{ .Labels.nodename }}{{ else }}{{ or $labels.node $labels.instance }}{{ end }}
            {{- ": " }}{{ $labels.remedy }} cannot start
            {{- range printf "ibmedic_healing_blocked{%s, remedy=%q}" $node $labels.remedy | query | sortByLabel "reason" }}; the gate {{ .Labels.reason }} is closed{{ end }}.
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibrepairblocked'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBRepairsOnManyNodes
        expr: |-
          cluster:ibmedic_nodes_repaired:count30m >= 5
          and cluster:ibmedic_nodes_repaired:count30m > 0.02 * sum by (cluster) (pool:ibmedic_nodes:count)
        labels:
          severity: critical
        annotations:
          summary: Repairs run on many nodes
          description: '{{ $value }} nodes have started a repair within half an hour.'
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibrepairsonmanynodes'

  # These series come from the textfile of `ibmedic sweep`, which is written every 5 minutes.
  - name: ibmedic-sweep
    rules:
      # It names neither the node nor the port that swept, so the sweep can move.
      - alert: IBFabricFault
        expr: max by (cluster, check, severity, subject) (ibmedic_sweep_finding{severity!="info"})
        for: 6m
        annotations:
          summary: Two sweeps of the fabric have found a fault
          description: '{{ $labels.subject }}: {{ $labels.check }}'
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibfabricfault'

      - alert: IBSweepBlind
        expr: |-
          time() - ibmedic_sweep_timestamp_seconds > 900
          or ibmedic_sweep_complete == 0
          or ibmedic_sweep_status == 3
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The sweep has stopped, or cannot see the whole fabric
          description: |-
            {{- or $labels.node $labels.instance }}{{ with $labels.via }} {{ . }}{{ end }}
            {{- if gt $value 900.0 }} last swept {{ humanizeDuration $value }} ago{{ else }} cannot finish or judge its sweep{{ end }}.
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibsweepblind'
