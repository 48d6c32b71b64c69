# shellcheck shell=bash
# Bash completion for ibmedic. It is made by tests/cli/manual.cpp.
_ibmedic() {
  local current=${COMP_WORDS[COMP_CWORD]} flag=${COMP_WORDS[COMP_CWORD - 1]}
  local command='' words='' word how
  local checks='driver_unsupported_card driver_kernel_mismatch driver_missing driver_drift driver_stale driver_next_boot module_missing kvp_daemon_missing nd_driver_mismatch nd_provider kernel_fault device_unresponsive device_unbound device_missing pcie_degraded pcie_errors overheating firmware_drift firmware_mixed wrong_link_layer opensm_stopped port_down no_subnet_manager pkey_missing link_flapping link_degraded link_errors link_quality cable_fault counter_saturated transport_errors verbs_unavailable gpudirect_unavailable gpudirect_redirected memlock_low roce_config agent_rdma_disabled agent_outdated ipoib_down ipoib_config nd_interface dapl_provider extension_failed extension_stuck extension_missing extension_deprecated reboot_required'
  local flags='--help --version --config.file --state.dir --path.rootfs --path.sysfs --path.procfs --replay --healing.mode --healing.on-node --log.level --log.format --collect.timeout --collector.system --collector.infiniband --collector.pci --collector.kernel_log --collector.driver --collector.ipoib --collector.extension --collector.azure --collector.dapl --collector.mad --collector.phy --collector.verbs --collector.rdma_netlink --collector.workloads --collector.readiness --collector.gpu --collector.pause --collector.services --collector.disable-defaults --collector.infiniband.device-include --collector.infiniband.device-exclude --compat.node-exporter --collect.max-age --collect.interval --web.listen-address --web.config.file --web.telemetry-path --web.max-requests --process.cpus --process.low-priority --web.disable-exporter-metrics --web.enable-lifecycle --no-collector.system --no-collector.infiniband --no-collector.pci --no-collector.kernel_log --no-collector.driver --no-collector.ipoib --no-collector.extension --no-collector.azure --no-collector.dapl --no-collector.mad --no-collector.phy --no-collector.verbs --no-collector.rdma_netlink --no-collector.workloads --no-collector.readiness --no-collector.gpu --no-collector.pause --no-collector.services'
  [[ $flag != = ]] || flag=${COMP_WORDS[COMP_CWORD - 2]}
  [[ $current != = ]] || current=''
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    word=${command:+$command }$word
    case $word in 'serve' | 'metrics' | 'status' | 'check' | 'events' | 'ticket' | 'fleet' | 'baseline' | 'capture' | 'ack' | 'probe' | 'sweep' | 'report' | 'unmark' | 'heal' | 'heal explain' | 'heal history' | 'heal pause' | 'heal resume' | 'heal reset' | 'config' | 'config schema' | 'service' | 'service install' | 'service uninstall') command=$word ;; esac
  done
  case $command in
    '') words='serve metrics status check events ticket fleet baseline capture ack probe sweep report unmark heal config service' ;;
    'check') words='--format --json --fail-on --ignore --wait --acceptance --allow-unseen --from --deadline --tls.ca-file --tls.cert-file --tls.key-file --tls.server-name --user --password-file' ;;
    'config') words='schema --format --json' ;;
    'events') words='--since --until --subject --workload --format --json' ;;
    'fleet') words='--port --deadline --since --until --workload --strict --all --list --format --json --tls.ca-file --tls.cert-file --tls.key-file --tls.server-name --user --password-file' ;;
    'heal') words='explain history pause resume reset --check --dry-run' ;;
    'heal explain') words='--format --json' ;;
    'heal history') words='--format --json' ;;
    'metrics') words='--output' ;;
    'probe') words='--device --min-gbps --max-latency-us --force --listen --peer --hosts --tolerance --wait --format --json' ;;
    'report') words='--prolog' ;;
    'service') words='install uninstall' ;;
    'status') words='--format --json --watch' ;;
    'sweep') words='--expect --node-name-map --baseline --bit-errors --device --deadline --in-flight --format --json --nodes --output' ;;
    'ticket') words='--format --json' ;;
  esac
  how=(-W "$words")
  [[ $command != capture ]] || how=(-f)
  [[ $current != -* ]] || how=(-W "$words $flags")
  case $command:$flag in
    *:--config.file) how=(-f) ;;
    *:--state.dir) how=(-d) ;;
    *:--path.rootfs) how=(-d) ;;
    *:--path.sysfs) how=(-d) ;;
    *:--path.procfs) how=(-d) ;;
    *:--replay) how=(-f) ;;
    *:--healing.mode) how=(-W 'off dry-run enforce') ;;
    *:--log.level) how=(-W 'debug info warn error') ;;
    *:--log.format) how=(-W 'logfmt json') ;;
    *:--collect.timeout) how=(-W '') ;;
    *:--collector.infiniband.device-include) how=(-W '') ;;
    *:--collector.infiniband.device-exclude) how=(-W '') ;;
    *:--collect.max-age) how=(-W '') ;;
    *:--collect.interval) how=(-W '') ;;
    *:--web.listen-address) how=(-W '') ;;
    *:--web.config.file) how=(-f) ;;
    *:--web.telemetry-path) how=(-W '') ;;
    *:--web.max-requests) how=(-W '') ;;
    *:--process.cpus) how=(-W '') ;;
    'metrics':--output) how=(-f) ;;
    'status':--format) how=(-W 'text json') ;;
    'check':--format) how=(-W 'text json npd') ;;
    'check':--fail-on) how=(-W "$checks") ;;
    'check':--ignore) how=(-W "$checks") ;;
    'check':--allow-unseen) how=(-W "$checks") ;;
    'check':--from) how=(-W '') ;;
    'check':--deadline) how=(-W '') ;;
    'check':--tls.ca-file) how=(-f) ;;
    'check':--tls.cert-file) how=(-f) ;;
    'check':--tls.key-file) how=(-f) ;;
    'check':--tls.server-name) how=(-W '') ;;
    'check':--user) how=(-W '') ;;
    'check':--password-file) how=(-f) ;;
    'events':--since) how=(-W '') ;;
    'events':--until) how=(-W '') ;;
    'events':--subject) how=(-W '') ;;
    'events':--workload) how=(-W '') ;;
    'events':--format) how=(-W 'text json') ;;
    'ticket':--format) how=(-W 'text json') ;;
    'fleet':--port) how=(-W '') ;;
    'fleet':--deadline) how=(-W '') ;;
    'fleet':--since) how=(-W '') ;;
    'fleet':--until) how=(-W '') ;;
    'fleet':--workload) how=(-W '') ;;
    'fleet':--format) how=(-W 'text json') ;;
    'fleet':--tls.ca-file) how=(-f) ;;
    'fleet':--tls.cert-file) how=(-f) ;;
    'fleet':--tls.key-file) how=(-f) ;;
    'fleet':--tls.server-name) how=(-W '') ;;
    'fleet':--user) how=(-W '') ;;
    'fleet':--password-file) how=(-f) ;;
    'probe':--device) how=(-W '') ;;
    'probe':--min-gbps) how=(-W '') ;;
    'probe':--max-latency-us) how=(-W '') ;;
    'probe':--peer) how=(-W '') ;;
    'probe':--hosts) how=(-W '') ;;
    'probe':--tolerance) how=(-W '') ;;
    'probe':--wait) how=(-W '') ;;
    'probe':--format) how=(-W 'text json') ;;
    'sweep':--expect) how=(-f) ;;
    'sweep':--node-name-map) how=(-f) ;;
    'sweep':--baseline) how=(-f) ;;
    'sweep':--device) how=(-W '') ;;
    'sweep':--deadline) how=(-W '') ;;
    'sweep':--in-flight) how=(-W '') ;;
    'sweep':--format) how=(-W 'text json metrics slurm') ;;
    'sweep':--nodes) how=(-W '') ;;
    'sweep':--output) how=(-f) ;;
    'heal':--check) how=(-W "$checks") ;;
    'heal explain':--format) how=(-W 'text json') ;;
    'heal history':--format) how=(-W 'text json') ;;
    'config':--format) how=(-W 'yaml json') ;;
  esac
  mapfile -t COMPREPLY < <(compgen "${how[@]}" -- "$current")
}
complete -o filenames -F _ibmedic ibmedic
