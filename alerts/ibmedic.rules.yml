# ibmedic's recording rules and alerts. docs/monitoring.md says how to install them, and
# docs/runbook.md what each alert means. An alert without a severity has its finding's.
groups:
  - name: ibmedic-node
    rules:
      # A flapping link keeps its far end between surveys, since a change of labels would start its alert afresh.
      - record: subject:ib_port_peer:info
        expr: |-
          max by (job, instance, subject, peer_name, peer_guid, peer_port) (
            label_join(ib_port_peer_info, "subject", ":", "device", "port")
          )
          or on (job, instance, subject) (
            subject:ib_port_peer:info and on (job, instance, subject) ibmedic_finding_recurring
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
      # Each finding, with the far end of its link where that is known.
      - record: subject:ibmedic_finding:located
        expr: |-
          subject:ibmedic_finding:lasting * on (job, instance, subject) group_left (peer_name, peer_guid, peer_port) subject:ib_port_peer:info
          or ignoring (peer_name, peer_guid, peer_port) subject:ibmedic_finding:lasting
      - record: cluster:ib_nodes_without_manager:count
        expr: |-
          count by (cluster) (count by (cluster, instance) (ibmedic_finding{check="no_subnet_manager", severity!="info"}))
      - record: switch:ib_nodes_with_link_down:count
        expr: |-
          count by (cluster, peer_name, peer_guid) (
            count by (cluster, instance, peer_name, peer_guid) (subject:ibmedic_finding:located{check="port_down", severity!="info", peer_guid!=""})
          )

      - alert: IBLinkDown
        expr: subject:ibmedic_finding:located{check=~"wrong_link_layer|port_down", severity!="info"}
        for: 2m
        annotations:
          summary: An InfiniBand link is down
          description: '{{ $labels.instance }} {{ $labels.subject }}{{ with $labels.peer_port }} to {{ or $labels.peer_name $labels.peer_guid }} port {{ . }}{{ end }}: {{ $labels.check }}'
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#iblinkdown'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBLinkFaulty
        expr: |-
          subject:ibmedic_finding:located{check=~"link_flapping|link_degraded|link_errors|link_quality|cable_fault|counter_saturated|transport_errors", severity!="info"}
        for: 2m
        annotations:
          summary: A link flaps, counts errors, is slow, or can no longer count
          description: '{{ $labels.instance }} {{ $labels.subject }}{{ with $labels.peer_port }} to {{ or $labels.peer_name $labels.peer_guid }} port {{ . }}{{ end }}: {{ $labels.check }}'
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#iblinkfaulty'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBNoSubnetManager
        expr: subject:ibmedic_finding:located{check=~"opensm_stopped|no_subnet_manager", severity!="info"}
        for: 5m
        annotations:
          summary: A port has no subnet manager
          description: '{{ $labels.instance }} {{ $labels.subject }}{{ with $labels.peer_port }} to {{ or $labels.peer_name $labels.peer_guid }} port {{ . }}{{ end }}: {{ $labels.check }}'
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibnosubnetmanager'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBPartitionMissing
        expr: subject:ibmedic_finding:located{check=~"pkey_missing", severity!="info"}
        for: 5m
        annotations:
          summary: A port is not in its partition
          description: '{{ $labels.instance }} {{ $labels.subject }}{{ with $labels.peer_port }} to {{ or $labels.peer_name $labels.peer_guid }} port {{ . }}{{ end }}: {{ $labels.check }}'
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibpartitionmissing'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBCardFault
        expr: |-
          subject:ibmedic_finding:located{check=~"kernel_fault|device_unresponsive|device_unbound|device_missing|pcie_degraded|pcie_errors|overheating", severity!="info"}
        for: 3m
        annotations:
          summary: A card is missing, faulty or hot
          description: '{{ $labels.instance }} {{ $labels.subject }}{{ with $labels.peer_port }} to {{ or $labels.peer_name $labels.peer_guid }} port {{ . }}{{ end }}: {{ $labels.check }}'
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibcardfault'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBDriverProblem
        expr: |-
          subject:ibmedic_finding:located{check=~"driver_unsupported_card|driver_kernel_mismatch|driver_missing|driver_drift|driver_stale|driver_next_boot|module_missing|nd_driver_mismatch|nd_provider", severity!="info"}
        for: 15m
        annotations:
          summary: The driver is missing, has drifted, or will not survive a reboot
          description: '{{ $labels.instance }} {{ $labels.subject }}{{ with $labels.peer_port }} to {{ or $labels.peer_name $labels.peer_guid }} port {{ . }}{{ end }}: {{ $labels.check }}'
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibdriverproblem'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBFirmwareDrift
        expr: subject:ibmedic_finding:located{check=~"firmware_drift|firmware_mixed", severity!="info"}
        for: 15m
        annotations:
          summary: A card has other firmware than it should
          description: '{{ $labels.instance }} {{ $labels.subject }}{{ with $labels.peer_port }} to {{ or $labels.peer_name $labels.peer_guid }} port {{ . }}{{ end }}: {{ $labels.check }}'
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibfirmwaredrift'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBInterfaceProblem
        expr: |-
          subject:ibmedic_finding:located{check=~"ipoib_down|ipoib_config|nd_interface|dapl_provider", severity!="info"}
        for: 10m
        annotations:
          summary: IPoIB or another way to the fabric is not set up
          description: '{{ $labels.instance }} {{ $labels.subject }}{{ with $labels.peer_port }} to {{ or $labels.peer_name $labels.peer_guid }} port {{ . }}{{ end }}: {{ $labels.check }}'
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibinterfaceproblem'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBNotReadyForJobs
        expr: |-
          subject:ibmedic_finding:located{check=~"verbs_unavailable|gpudirect_unavailable|gpudirect_redirected|memlock_low|roce_config", severity!="info"}
        for: 10m
        annotations:
          summary: Jobs cannot use the fabric, or only slowly
          description: '{{ $labels.instance }} {{ $labels.subject }}{{ with $labels.peer_port }} to {{ or $labels.peer_name $labels.peer_guid }} port {{ . }}{{ end }}: {{ $labels.check }}'
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibnotreadyforjobs'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBAzureSetupProblem
        expr: |-
          subject:ibmedic_finding:located{check=~"kvp_daemon_missing|agent_rdma_disabled|extension_failed|extension_stuck|extension_missing", severity!="info"}
        for: 15m
        annotations:
          summary: Azure's extension or agent has not set RDMA up
          description: '{{ $labels.instance }} {{ $labels.subject }}{{ with $labels.peer_port }} to {{ or $labels.peer_name $labels.peer_guid }} port {{ . }}{{ end }}: {{ $labels.check }}'
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibazuresetupproblem'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBRebootRequired
        expr: subject:ibmedic_finding:located{check=~"reboot_required", severity!="info"}
        for: 1h
        annotations:
          summary: A driver install waits for a reboot
          description: '{{ $labels.instance }} {{ $labels.subject }}{{ with $labels.peer_port }} to {{ or $labels.peer_name $labels.peer_guid }} port {{ . }}{{ end }}: {{ $labels.check }}'
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibrebootrequired'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBAzureOutdated
        expr: subject:ibmedic_finding:located{check=~"agent_outdated|extension_deprecated"}
        for: 1h
        annotations:
          summary: Azure's extension or agent is out of date
          description: '{{ $labels.instance }} {{ $labels.subject }}{{ with $labels.peer_port }} to {{ or $labels.peer_name $labels.peer_guid }} port {{ . }}{{ end }}: {{ $labels.check }}'
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibazureoutdated'
          page_url: 'http://{{ $labels.instance }}/'

      # It names no node, so it is one alert however many join, and it lasts until the last has recovered.
      - alert: IBSubnetManagerDown
        expr: |-
          cluster:ib_nodes_without_manager:count >= 2
          or cluster:ib_nodes_without_manager:count and on (cluster) ALERTS{alertname="IBSubnetManagerDown", alertstate="firing"}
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
          or switch:ib_nodes_with_link_down:count and on (cluster, peer_guid) ALERTS{alertname="IBSwitchLinksDown", alertstate="firing"}
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: Many links to one switch are down
          description: 'Nodes with a link down to {{ $labels.peer_name }} ({{ $labels.peer_guid }}): {{ $value }}.'
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibswitchlinksdown'

  - name: ibmedic-fleet
    rules:
      - record: node_board:ib_driver:info
        expr: |-
          max without (kernel) (ib_driver_info)
          * on (job, instance) group_right (flavor, version)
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
          * on (job, instance, device) group_left (board_id) ib_device_info
      - record: port:ib_port_transmit:utilisation
        expr: rate(ib_port_transmit_bytes_total[5m]) / (ib_port_rate_bytes_per_second > 0)
      # A tick's length is the card's secret, so waiting is set against the four-byte words that were sent.
      # A counter that has stopped at its maximum would pass for a port that never waits, so it is left out.
      - record: port:ib_port_transmit_wait:per_word
        expr: |-
          rate(ib_port_transmit_wait_total[5m]) / (rate(ib_port_transmit_bytes_total[5m]) / 4 > 0)
          unless ignoring (counter) max_over_time(ib_port_errors_saturated{counter=~"port_xmit_wait|port_xmit_data"}[5m])
      # Only the ports that count errors have a series.
      - record: port:ib_port_link_errors:rate10m
        expr: |-
          sum without (counter) (rate(ib_port_errors_total{counter=~"symbol_error|port_rcv_errors|link_error_recovery|link_downed"}[10m])) > 0
      - record: port:ib_port_peer_link_errors:rate10m
        expr: |-
          sum without (counter) (rate(ib_port_peer_errors_total{counter=~"symbol_error|port_rcv_errors|link_error_recovery|link_downed"}[10m])) > 0
      - record: pool:ib_port_transmit_bytes:rate5m
        expr: sum by (cluster, pool) (rate(ib_port_transmit_bytes_total[5m]))
      - record: pool:ibmedic_findings:count
        expr: count by (cluster, pool, check, severity) (ibmedic_finding)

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
          unless on (job, instance) ibmedic_check_status{check="driver_drift"}
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: A node's driver differs from its pool's
          description: '{{ $labels.instance }} runs {{ $labels.flavor }} {{ $labels.version }}, unlike most nodes with its cards.'
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibdriverdiffersfrompool'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBFirmwareDiffersFromPool
        expr: |-
          max without (hca_type, node_guid, pci_address, driver) (
            ib_device_info
            and on (cluster, pool, board_id, firmware_version) pool:ib_firmware:share <= 0.2
            and on (cluster, pool, board_id) pool:ib_firmware:share >= 0.7
          )
          unless on (job, instance) ibmedic_check_status{check="firmware_drift"}
          unless on (job, instance) ibmedic_finding{check="firmware_mixed"}
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: A card's firmware differs from its pool's
          description: '{{ $labels.instance }} {{ $labels.device }} has {{ $labels.firmware_version }}, unlike most cards of its kind.'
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
          unless on (job, instance) ibmedic_finding{check="link_degraded"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A link is slower than those of its pool
          description: '{{ $labels.instance }} {{ $labels.device }}:{{ $labels.port }} runs at {{ $value }} Gb/s, slower than most like it.'
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibratediffersfrompool'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBCongestion
        expr: |-
          port:ib_port_transmit_wait:per_word > 1
          and port:ib_port_transmit:utilisation > 0.01
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: A port spends long waiting to send
          description: '{{ $labels.instance }} {{ $labels.device }}:{{ $labels.port }} waits more ticks than it sends words.'
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibcongestion'
          page_url: 'http://{{ $labels.instance }}/'

  - name: ibmedic-exporter
    rules:
      # A node that leaves the targets has no `up`, and raises nothing.
      - alert: IBExporterDown
        expr: up{job=~".*ibmedic.*"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: ibmedic does not answer
          description: '{{ $labels.instance }} cannot be scraped, so nothing is known of its InfiniBand.'
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibexporterdown'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBExportersAbsent
        expr: absent(ibmedic_build_info)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: No ibmedic is scraped at all
          description: 'Prometheus has no series of any ibmedic.'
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
          description: '{{ $labels.instance }} cannot read something that its verdict needs.'
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibexporterblind'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBConfigRefused
        expr: ibmedic_config_last_reload_successful == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: ibmedic has refused its new config
          description: '{{ $labels.instance }} still runs on its old config.'
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibconfigrefused'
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
          description: '{{ $labels.instance }} is being repaired.'
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibrepairrunning'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBRepairFailed
        expr: increase(ibmedic_healing_failures_total[1h]) > 0
        labels:
          severity: warning
        annotations:
          summary: A repair has failed
          description: '{{ $labels.remedy }} has failed on {{ $labels.instance }}.'
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibrepairfailed'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBRepairExhausted
        expr: ibmedic_healing_blocked{reason="max_attempts"}
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Healing has given up, and a person is needed
          description: '{{ $labels.remedy }} has used its attempts on {{ $labels.instance }}.'
          runbook_url: '{{ or $externalLabels.runbook "file:///usr/share/doc/ibmedic/runbook.md" }}#ibrepairexhausted'
          page_url: 'http://{{ $labels.instance }}/'

      - alert: IBRepairBlocked
        expr: |-
          max without (reason) (ibmedic_healing_blocked{reason!~"max_attempts|running"})
          and on (job, instance) ibmedic_healing_mode{mode="enforce"} == 1
        for: 24h
        labels:
          severity: warning
        annotations:
          summary: A repair has been blocked for a day
          description: '{{ $labels.remedy }} cannot start on {{ $labels.instance }}.'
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
