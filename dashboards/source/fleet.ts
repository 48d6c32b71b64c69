import * as common from '@grafana/grafana-foundation-sdk/common';
import * as units from '@grafana/grafana-foundation-sdk/units';

import { fleetBoard } from './boards.js';
import { counts, figure, graph, row, statuses } from './panels.js';
import type { Series } from './panels.js';
import { asLinks, byNode, byPort, findings, inPools, named, orZero, silentNodes, trouble, waiting } from './queries.js';
import { byFinding, findingColumns, linkColumns, list, nodeColumn, text, troubleColumn, waitColumn } from './tables.js';
import type { Column } from './tables.js';

const withStatus = (status: string): string => orZero(`sum(pool:ibmedic_nodes:count{${inPools}, status="${status}"})`);
const hasStatus = (status: number): string => `(ibmedic_node_status{${inPools}} == ${status}) / ${status}`;
const errorRates = (matchers: string): string => `counter:ib_port_link_errors:rate10m{${inPools}, ${matchers}}`;

// Both ends count the same falls, and the table takes the greater figure.
const inTenMinutes = (heading: string, counters: string): Column => ({
  heading,
  value: `600 * sum without (counter) (${errorRates(`counter=~"${counters}"`)}) or on (${byPort}) 0 * ${trouble(inPools)}`,
  decimals: 0,
});

export const fleet = fleetBoard('ibmedic-fleet', 'Fleet', 'Which nodes and links are sick, and what differs.');
for (const [status, [word, colour]] of Object.entries(statuses)) {
  fleet.withPanel(figure(`Nodes: ${word}`, `Nodes whose own verdict is ${word}.`, withStatus(status), colour));
}
fleet
  .withPanel(figure('Not answering', 'Targets that cannot be scraped.', `sum(${silentNodes})`, 'purple'))
  .withPanel(figure('In repair', 'Repairs that are under way.', orZero(`sum(ibmedic_healing_running{${inPools}})`), 'blue'))
  .withRow(row('Findings'))
  .withPanel(
    list('Nodes to look at', 'The worst first. A node that ibmedic has drained takes no new jobs.', {
      rows: `topk(500, max by (${byNode}) (4 * ${hasStatus(2)} or 3 * (${silentNodes} > 0) or 2 * ${hasStatus(3)} or ${hasStatus(1)}))`,
      key: byNode,
      describe: (rows) => named(rows, inPools),
      columns: [
        nodeColumn,
        { heading: 'Verdict', words: { 1: statuses[1], 2: statuses[3], 3: ['not answering', 'purple'], 4: statuses[2] } },
        { heading: 'Drained', value: `ibmedic_node_drained{${inPools}}`, words: { 0: ['no', 'text'], 1: ['yes', 'blue'] } },
      ],
      order: ['-Verdict', 'Node'],
      empty: 'No node reports a fault',
    }).span(7).height(11),
  )
  .withPanel(
    list('Findings', 'What is wrong now, the worst first. A node links to its own dashboard.', {
      rows: `topk(500, ${findings(inPools)})`,
      key: byFinding,
      describe: (rows) => named(rows, inPools),
      columns: [nodeColumn, ...findingColumns(inPools)],
      order: ['-Severity', 'Node', 'Subject', 'Check'],
      empty: 'No node reports a finding',
    }).span(17).height(11),
  )
  .withPanel(
    counts('Nodes that are not ok', 'By their verdict.',
      ...['1', '2', '3'].map((status): Series => [withStatus(status), ...statuses[status]]),
    ),
  )
  .withPanel(
    counts('Findings by check', 'They are stacked. Many at once have one cause.', [`sum by (check) (pool:ibmedic_findings:count{${inPools}})`, '{{check}}'])
      .stacking(new common.StackingConfigBuilder().mode(common.StackingMode.Normal))
      .fillOpacity(40)
      .noValue('No node has reported a finding'),
  )
  .withRow(row('Links'))
  .withPanel(
    list('Worst links', 'In the last 10 minutes, at either end. A fall scores 100, a retraining 10, and errors their logarithm.', {
      rows: `topk(20, ${trouble(inPools)})`,
      key: byPort,
      describe: (rows) => asLinks(rows, inPools),
      columns: [
        ...linkColumns,
        troubleColumn,
        inTenMinutes('Falls', 'link_downed'),
        inTenMinutes('Retrainings', 'link_error_recovery'),
        inTenMinutes('Errors', 'symbol_error|port_rcv_errors'),
      ],
      order: ['-Trouble'],
      empty: 'No link has counted an error in 10 minutes',
    }).span(24),
  );
for (const [owner, end] of [['node', 'local'], ['switch', 'peer']]) {
  fleet.withPanel(
    list(`Errors at the ${owner}'s end`, 'Symbol and receive errors over the last 10 minutes.', {
      rows: `topk(20, sum without (counter) (${errorRates(`end="${end}", counter=~"symbol_error|port_rcv_errors"`)}))`,
      key: byPort,
      describe: (rows) => asLinks(rows, inPools),
      columns: [...linkColumns, { heading: 'Errors', unit: units.CountsPerSecond }],
      order: ['-Errors'],
      empty: 'None was counted in 10 minutes',
    }).height(6),
  );
}
fleet
  .withPanel(
    list('Congestion', 'Ticks spent waiting for each word sent. Above 1 for long is congested.', {
      rows: `topk(20, ${waiting(inPools)})`,
      key: byPort,
      describe: (rows) => asLinks(rows, inPools),
      columns: [...linkColumns, { ...waitColumn, heading: 'Ticks a word' }],
      order: ['-Ticks a word'],
      empty: 'No port sends',
    }),
  )
  .withPanel(
    graph('Traffic', 'All that the nodes send.', units.BitsPerSecondSI, [`sum by (pool) (pool:ib_port_transmit_bytes:rate5m{${inPools}}) * 8`, 'sent {{pool}}']),
  )
  .withRow(row('Versions'))
  .withPanel(
    list('Drivers', 'Nodes by loaded driver.', {
      rows: `sum by (pool, flavor, version) (pool:ib_driver:count{${inPools}})`,
      key: 'pool, flavor, version',
      columns: [text('Pool', 'pool'), text('Flavor', 'flavor'), text('Version', 'version'), { heading: 'Nodes' }],
      order: ['-Nodes'],
      empty: 'No node reports a driver',
    }).height(6),
  )
  .withPanel(
    list('Firmware', 'Cards by board and firmware.', {
      rows: `sum by (board_id, firmware_version) (pool:ib_firmware:count{${inPools}})`,
      key: 'board_id, firmware_version',
      columns: [text('Board', 'board_id'), text('Firmware', 'firmware_version'), { heading: 'Cards' }],
      order: ['-Cards'],
      empty: 'No node reports a card',
    }).height(6),
  );
