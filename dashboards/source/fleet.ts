// Its panels read recording rules, or series that only a sick node has.
import * as units from '@grafana/grafana-foundation-sdk/units';

import { descending, farEnd, figure, finding, fleetBoard, graph, inPools, list, port, row, statuses } from './parts.js';

const nodes = `pool:ibmedic_nodes:count{${inPools}}`;
const withStatus = (status: string): string => `sum(pool:ibmedic_nodes:count{${inPools}, status="${status}"})`;

function worst(series: string): string {
  const top = `topk(20, ${series}{${inPools}})`;
  return `${top} * on (job, instance, device, port) group_left (peer_name, peer_port) ib_port_peer_info or on (job, instance, device, port) ${top}`;
}

export const fleet = fleetBoard('ibmedic-fleet', 'InfiniBand / Fleet', 'Which nodes and links are sick, and what differs.');
for (const [status, [word, colour]] of Object.entries(statuses)) {
  fleet.withPanel(
    figure(`Nodes: ${word}`, `Nodes whose own verdict is ${word}.`, `${withStatus(status)} or 0 * sum(${nodes})`, colour),
  );
}
fleet
  .withPanel(figure('Not answering', 'Targets that cannot be scraped.', `sum(1 - up{job=~".*ibmedic.*", ${inPools}})`, 'purple'))
  .withPanel(figure('In repair', 'Repairs that are under way.', `sum(ibmedic_healing_running{${inPools}}) or 0 * sum(${nodes})`, 'blue'))
  .withRow(row('Findings'))
  .withPanel(
    list('Findings', 'What is wrong now. A node links to its own dashboard.', `topk(500, subject:ibmedic_finding:located{${inPools}, severity!="info"})`, { instance: 'Node', ...finding })
      .span(24),
  )
  .withPanel(
    graph('Nodes that are not ok', 'By their verdict.', units.Short, [withStatus('1'), 'warning'], [withStatus('2'), 'critical'], [withStatus('3'), 'unknown']),
  )
  .withPanel(
    graph('Findings by check', 'Many at once have one cause.', units.Short, [`sum by (check) (pool:ibmedic_findings:count{${inPools}})`, '{{check}}']),
  )
  .withRow(row('Worst links'))
  .withPanel(
    list("Errors at the node's end", 'Symbol and receive errors, retrains and downs, over 10 minutes.', worst('port:ib_port_link_errors:rate10m'), { ...port, ...farEnd, Value: 'Errors' })
      .unit(units.CountsPerSecond)
      .sortBy(descending('Errors')),
  )
  .withPanel(
    list("Errors at the switch's end", 'The same, as the far end counts them.', worst('port:ib_port_peer_link_errors:rate10m'), { ...port, ...farEnd, Value: 'Errors' })
      .unit(units.CountsPerSecond)
      .sortBy(descending('Errors')),
  )
  .withPanel(
    list('Congestion', 'Ticks spent waiting for each word sent. Above 1 for long is congested.', worst('port:ib_port_transmit_wait:per_word'), { ...port, ...farEnd, Value: 'Ticks a word' })
      .decimals(2)
      .sortBy(descending('Ticks a word')),
  )
  .withPanel(
    graph('Traffic', 'All that the nodes send.', units.BitsPerSecondSI, [`sum by (pool) (pool:ib_port_transmit_bytes:rate5m{${inPools}}) * 8`, '{{pool}}']),
  )
  .withRow(row('Versions'))
  .withPanel(
    list('Drivers', 'Nodes by loaded driver.', `sum by (pool, flavor, version) (pool:ib_driver:count{${inPools}})`, { pool: 'Pool', flavor: 'Flavor', version: 'Version', Value: 'Nodes' })
      .sortBy(descending('Nodes')),
  )
  .withPanel(
    list('Firmware', 'Cards by board and firmware.', `sum by (board_id, firmware_version) (pool:ib_firmware:count{${inPools}})`, { board_id: 'Board', firmware_version: 'Firmware', Value: 'Cards' })
      .sortBy(descending('Cards')),
  );
