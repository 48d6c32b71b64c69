import * as units from '@grafana/grafana-foundation-sdk/units';

import { descending, figure, fleetBoard, graph, inPools, list, row } from './parts.js';

const drift = `${inPools}, check=~"driver_.*|firmware_.*|module_missing|nd_driver_mismatch|extension_failed|reboot_required"`;
const wanted = `ibmedic_healing_wanted{${inPools}}`;
const inMode = (mode: string): string => `ibmedic_healing_mode{${inPools}, mode="${mode}"}`;
const during = (counter: string, time: string): string => `round(increase(${counter}{${inPools}}[${time}]))`;
const orZero = (expression: string): string => `${expression} or 0 * sum(pool:ibmedic_nodes:count{${inPools}})`;
const remedy = { instance: 'Node', remedy: 'Remedy' };

export const healing = fleetBoard('ibmedic-healing', 'InfiniBand / Drift and healing', 'What has drifted, and what is done about it.')
  .withPanel(figure('Drifted', 'Nodes with a finding about their driver or firmware.', orZero(`count(count by (instance) (ibmedic_finding{${drift}}))`), 'orange'))
  .withPanel(figure('Enforcing', 'Nodes on which healing may run a hook.', `sum(${inMode('enforce')})`, 'text'))
  .withPanel(figure('In repair', 'Repairs that are under way.', orZero(`sum(ibmedic_healing_running{${inPools}})`), 'blue'))
  .withPanel(figure('Attempts', 'In the time shown.', orZero(`sum(${during('ibmedic_healing_attempts_total', '$__range')})`), 'text'))
  .withPanel(figure('Failures', 'In the time shown.', orZero(`sum(${during('ibmedic_healing_failures_total', '$__range')})`), 'red'))
  .withPanel(figure('Need a person', 'Nodes on which a remedy has used its attempts.', orZero(`count(count by (instance) (ibmedic_healing_blocked{${inPools}, reason="max_attempts"}))`), 'red'))
  .withRow(row('Drift'))
  .withPanel(
    list('What has drifted', 'With the driver that is loaded.',
      `ibmedic_finding{${drift}} * on (job, instance) group_left (version) ib_driver_info or ignoring (version) ibmedic_finding{${drift}}`,
      { instance: 'Node', check: 'Check', severity: 'Severity', subject: 'Subject', version: 'Driver' },
    ),
  )
  .withPanel(
    graph('Driver versions', 'A rollout shows as two lines that cross.', units.Short, [`sum by (flavor, version) (pool:ib_driver:count{${inPools}})`, '{{flavor}} {{version}}']),
  )
  .withRow(row('Healing'))
  .withPanel(list('What would run', 'Remedies that are wanted on nodes in a dry run.', `${wanted} == 1 and on (job, instance) ${inMode('dry-run')} == 1`, remedy))
  .withPanel(list('Closed gates', 'Why a remedy that is wanted does not start.', `ibmedic_healing_blocked{${inPools}}`, { ...remedy, reason: 'Gate' }))
  .withPanel(
    graph('Attempts and failures', 'In the hour before.', units.Short,
      [`sum by (remedy) (${during('ibmedic_healing_attempts_total', '1h')})`, '{{remedy}} started'],
      [`sum by (remedy) (${during('ibmedic_healing_failures_total', '1h')})`, '{{remedy}} failed'],
    ),
  )
  .withPanel(
    list('Nodes that were repaired', 'Attempts in the time shown. `ibmedic heal history` on the node has the rest.', `${during('ibmedic_healing_attempts_total', '$__range')} > 0`, { ...remedy, Value: 'Attempts' })
      .sortBy(descending('Attempts')),
  );
