// The nodes' links, grouped by the switch that they lead to and by rail.
import * as units from '@grafana/grafana-foundation-sdk/units';

import { filter, fleetBoard, variable } from './boards.js';
import { counts, figure, graph, row } from './panels.js';
import { byPort, inPools, links, load, orZero, sickLinks, silentNodes, trouble, waiting, withSubject } from './queries.js';
import { linkTable, list, loadColumn, text, toSwitch, troubleColumn, waitColumn } from './tables.js';
import type { Column, Contents } from './tables.js';

const farEnds = `ib_port_peer_info{${inPools}}`;
const down = `${sickLinks(inPools)} == 3`;
const faulty = `${sickLinks(inPools)} < 3`;
const toSwitches = (series: string, ends = farEnds): string => `(${series}) * on (${byPort}) group_right () ${ends}`;

// `regroup` gives a series of ports the labels of `key`.
function groups(key: string, regroup: (ports: string) => string, names: Column[], empty: string): Contents {
  const each = (operator: string, ports: string): string => `${operator} by (${key}) (${regroup(ports)})`;
  const rows = each('count', links(inPools));
  const orNone = (series: string): string => `${series} or 0 * ${rows}`;
  return {
    rows,
    key,
    columns: [
      ...names,
      { heading: 'Links' },
      { heading: 'Down', value: orNone(each('count', down)), scale: ['transparent', [1, 'red']], isFilled: true },
      { heading: 'Faulty', value: orNone(each('count', faulty)), scale: ['transparent', [1, 'orange']], isFilled: true },
      { ...troubleColumn, value: orNone(each('sum', trouble(inPools))) },
      { ...loadColumn, value: each('avg', load(inPools)) },
      { ...waitColumn, value: each('max', waiting(inPools)) },
      text('Cluster', 'cluster'),
    ],
    order: ['-Down', '-Faulty', '-Trouble', names[0].heading],
    empty,
  };
}

// A graph looks up only the far ends of the ports that it draws, and only once.
const pastFarEnds = (series: string): string =>
  `topk by (${byPort}) (1, ${farEnds} @ end() and on (${byPort}) last_over_time(${series}[$__range] @ end()))`;
const bySwitch = 'cluster, peer_name, peer_guid';
const meanings = 'Faulty links have a finding and are not down. Trouble is summed, load is the mean, and congestion is the worst.';
const noFarEnds = 'No node reports a far end. For that, ibmedic needs /dev/infiniband';

export const fabric = fleetBoard('ibmedic-fabric', 'Fabric', 'Which switch or rail the sick links have in common.')
  // Unmanaged switches share one name, so a switch goes by its GUID.
  .withVariable(
    filter(variable('switch', 'Switch', `query_result(label_join(group by (peer_name, peer_guid) (${farEnds}), "title", " ", "peer_name", "peer_guid"))`))
      .regex('/peer_guid="(?<value>[^"]+)".*title="(?<text>[^"]+)"/'),
  )
  .withPanel(figure('Leaf switches', 'Those that a node is cabled to.', `count(group by (cluster, peer_guid) (${farEnds}))`))
  .withPanel(figure('Links: ok', 'Active links without a finding.', orZero(`count((${links(inPools)}) == 0)`), 'green'))
  .withPanel(figure('Links: faulty', 'Links that have a finding and are not down.', orZero(`count(${faulty})`), 'orange'))
  .withPanel(figure('Links: down', 'Links that should be up.', orZero(`count(${down})`), 'red'))
  .withPanel(
    figure('Links: far end unknown', 'These are in their rail, but in no switch.', orZero(`count((${links(inPools)}) unless on (${byPort}) ${farEnds})`), 'purple'),
  )
  .withPanel(figure('Not answering', 'Nodes that cannot be scraped. Their links are not counted here.', `sum(${silentNodes})`, 'purple'))
  .withRow(row('By switch'))
  .withPanel(
    list('Switches', `The worst first. ${meanings}`,
      groups(bySwitch, toSwitches, [{ ...text('Switch', 'peer_name'), link: toSwitch }, text('GUID', 'peer_guid', 190)], noFarEnds),
    ).span(24),
  )
  .withPanel(
    counts('Sick links by switch', 'Links that are down or faulty. A step of many at once is the switch, and not its cables.', [
      `count by (${bySwitch}) (${toSwitches(sickLinks(inPools), pastFarEnds(sickLinks(inPools)))})`,
      '{{peer_name}}',
    ]).noValue('No link to a known switch has had a finding'),
  )
  .withPanel(
    graph('Trouble by switch', 'The sum of its links. In 10 minutes a fall scores 100, a retraining 10, and errors their logarithm.', units.Short, [
      `sum by (${bySwitch}) (${toSwitches(trouble(inPools), pastFarEnds(trouble(inPools)))})`,
      '{{peer_name}}',
    ]).noValue('No link to a known switch has counted an error'),
  )
  .withPanel(
    linkTable('Links of the switch', 'Choose the switch above, or click its name.',
      `(${links(inPools)}) and on (${byPort}) ib_port_peer_info{${inPools}, peer_guid=~"$switch"}`, inPools, noFarEnds,
    ).height(9),
  )
  .withRow(row('By rail'))
  .withPanel(
    list('Rails', `A rail is the port of one name in every node. ${meanings}`,
      groups('cluster, subject', withSubject, [text('Rail', 'subject')], 'No node reports a link'),
    ).span(14),
  )
  .withPanel(
    graph('Traffic by rail', 'A rail that sends less than the others holds back the jobs that use them all.', units.BitsPerSecondSI, [
      `sum by (device, port) (rail:ib_port_transmit_bytes:rate5m{${inPools}}) * 8`,
      '{{device}}:{{port}}',
    ]).span(10),
  );
