import { fleetBoard } from './boards.js';
import { counts, figure, row } from './panels.js';
import { byNode, findings, inPools, joined, named, orZero } from './queries.js';
import { byFinding, list, nodeColumn, severityColumn, text } from './tables.js';
import type { Column, Contents } from './tables.js';

const drift = `${inPools}, check=~"driver_.*|firmware_.*|module_missing|nd_driver_mismatch|extension_failed|reboot_required"`;
const inMode = (mode: string): string => `ibmedic_healing_mode{${inPools}, mode="${mode}"}`;
const during = (counter: string, time: string): string => `round(increase(ibmedic_healing_${counter}_total{${inPools}}[${time}]))`;
const nodes = (series: string): string => orZero(`count(group by (${byNode}) (${series}))`);

const remedies = (rows: string, columns: Column[], order: string[], empty: string): Contents => ({
  rows,
  key: `${byNode}, remedy`,
  describe: (each) => named(each, inPools, '$__range'),
  columns: [nodeColumn, text('Remedy', 'remedy'), ...columns],
  order: [...order, 'Node', 'Remedy'],
  empty,
});

export const healing = fleetBoard('ibmedic-healing', 'Drift and healing', 'What has drifted, and what is done about it.')
  .withPanel(figure('Drifted', 'Nodes with a finding about their driver or firmware.', nodes(`ibmedic_finding{${drift}}`), 'orange'))
  .withPanel(figure('Enforcing', 'Nodes on which healing may run a hook.', `sum(${inMode('enforce')})`))
  .withPanel(figure('In repair', 'Repairs that are under way.', orZero(`sum(ibmedic_healing_running{${inPools}})`), 'blue'))
  .withPanel(figure('Attempts', 'In the time shown.', orZero(`sum(${during('attempts', '$__range')})`)))
  .withPanel(figure('Failures', 'In the time shown.', orZero(`sum(${during('failures', '$__range')})`), 'red'))
  .withPanel(figure('Need a person', 'Nodes on which a remedy has used its attempts.', nodes(`ibmedic_healing_blocked{${inPools}, reason="max_attempts"}`), 'red'))
  .withRow(row('Drift'))
  .withPanel(
    list('What has drifted', 'With the driver that is loaded.', {
      rows: findings(drift, true),
      key: byFinding,
      describe: (rows) => named(joined(rows, byNode, 'version', `ib_driver_info{${inPools}}`), inPools),
      columns: [nodeColumn, severityColumn, text('Check', 'check'), text('Subject', 'subject'), text('Driver', 'version')],
      order: ['-Severity', 'Node', 'Check'],
      empty: 'No node reports a drift',
    }),
  )
  .withPanel(
    counts('Driver versions', 'A rollout shows as two lines that cross.', [`sum by (flavor, version) (pool:ib_driver:count{${inPools}})`, '{{flavor}} {{version}}']),
  )
  .withRow(row('Healing'))
  .withPanel(
    list('What would run', 'Remedies that are wanted on nodes in a dry run.',
      remedies(`ibmedic_healing_wanted{${inPools}} == 1 and on (${byNode}) ${inMode('dry-run')} == 1`, [], [], 'No dry run wants a remedy'),
    ),
  )
  .withPanel(
    list('Closed gates', 'Why a remedy that is wanted does not start. `ibmedic heal explain` on the node says more.',
      remedies(`ibmedic_healing_blocked{${inPools}}`, [text('Gate', 'reason')], [], 'No remedy is held back'),
    ),
  )
  .withPanel(
    counts('Attempts and failures', 'In the hour before.',
      [`sum(${during('attempts', '1h')})`, 'started', 'blue'],
      [`sum(${during('failures', '1h')})`, 'failed', 'red'],
    ),
  )
  .withPanel(
    list('Nodes that were repaired', 'Attempts in the time shown. `ibmedic heal history` on the node has the rest.',
      remedies(`${during('attempts', '$__range')} > 0`,
        [{ heading: 'Attempts' }, { heading: 'Failures', value: during('failures', '$__range'), scale: ['text', [1, 'red']] }],
        ['-Failures', '-Attempts'], 'No repair was attempted',
      ),
    ),
  );
