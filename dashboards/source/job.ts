// One job's nodes and links. A job that has ended can be chosen while it is in the time shown.
import * as units from '@grafana/grafana-foundation-sdk/units';

import { addresses, annotations, board, variable } from './boards.js';
import { byEvent, events, kinds } from './events.js';
import { figure, graph, row } from './panels.js';
import { byCard, byNode, byPort, inCluster, links, named, sickLinks, waiting } from './queries.js';
import { linkTable, list, nodeColumn, text } from './tables.js';

const holders = `ib_device_workload_info{${inCluster}, workload=~"$workload"}`;
const cards = `group by (${byCard}) (last_over_time(${holders}[$__range]))`;
const own = `${inCluster}, instance=~"$nodes"`;
const ofItsCards = (series: string): string => `(${series}) and on (${byCard}) ${cards}`;
const whileHeld = (series: string): string => `(${series}) and on (${byCard}) last_over_time(${holders}[$__rate_interval])`;
const orZero = (count: string): string => `${count} or 0 * count(${cards})`;
const link = '{{nodename}} {{device}}:{{port}}';

// The fault that ends a job can be noticed after its last process has gone.
const itsEvents = `${events(kinds.flatMap(({ queries }) => queries(own)))} and on (${byNode}) last_over_time(${holders}[5m])`;
const sent = whileHeld(`rate(ib_port_transmit_bytes_total{${own}}[$__rate_interval]) * 8`);

export const job = board('ibmedic-job', 'Job', 'What happened to the links of a Slurm job, a pod or a process.')
  .withVariable(variable('workload', 'Job or pod', `label_values(ib_device_workload_info{${inCluster}}, workload)`).multi(true))
  .withVariable(addresses('nodes', cards))
  .annotations(annotations(own))
  .withPanel(figure('Nodes', 'Those on which it held a card in the time shown.', `count(group by (${byNode}) (${cards}))`))
  .withPanel(figure('Cards', 'Those that it held in the time shown.', `count(${cards})`))
  .withPanel(figure('Cards held now', 'It is 0 once the job has ended.', orZero(`count(group by (${byCard}) (${holders}))`)))
  .withPanel(
    figure('Cards shared now', "A shared card's traffic and errors are those of all its users.",
      orZero(`count(ib_device_workloads{${own}} > 1 and on (${byCard}) ${holders})`), 'blue'),
  )
  .withPanel(figure('Sick links now', 'Links of its cards that are down or faulty.', orZero(`count(${ofItsCards(sickLinks(own))})`), 'red'))
  .withPanel(
    figure('Not answering', 'Its nodes that cannot be scraped now. Their links are missing below.',
      orZero(`count(group by (${byNode}) (${cards}) unless on (${byNode}) ibmedic_node_status{${own}})`), 'purple'),
  )
  .withPanel(
    list('Events', 'On its nodes, while it ran and for five minutes after. The oldest comes first, since it is the likeliest cause. `ibmedic events --workload` on a node has the exact times.', {
      rows: `min_over_time(((${itsEvents}) * time() * 1000)[$__range:$__interval])`,
      key: byEvent,
      describe: (rows) => named(rows, own, '$__range'),
      columns: [{ heading: 'First seen', unit: units.DatetimeISO, width: 200 }, nodeColumn, text('Subject', 'subject'), text('Event', 'event')],
      order: ['First seen', 'Node', 'Subject', 'Event'],
      empty: 'No event was seen on its nodes',
    }).span(24),
  )
  .withPanel(linkTable('Links', 'The links of its cards, as they are now.', ofItsCards(links(own)), own, 'Choose a job or a pod above'))
  .withRow(row('While it held the cards'))
  .withPanel(
    graph('Sent by one link', 'A link that sends far less than the others belongs to the slow rank.', units.BitsPerSecondSI,
      [`max(${sent})`, 'most', 'blue'],
      [`avg(${sent})`, 'mean', 'text'],
      [`min(${sent})`, 'least', 'purple'],
    ).fillOpacity(0).span(8),
  )
  .withPanel(
    graph('Errors', "All of a port's error counters, at the node's end.", units.CountsPerSecond, [
      named(whileHeld(`sum by (${byPort}) (rate(ib_port_errors_total{${own}}[$__rate_interval])) > 0`), own),
      link,
    ]).noValue('None was counted').span(8),
  )
  .withPanel(
    graph('Congestion', 'Ticks spent waiting for each word sent, on the five links that waited most.', units.Short, [
      named(`${whileHeld(waiting(own))} and on (${byPort}) topk(5, max_over_time(${waiting(own)}[$__range] @ end()) and on (${byCard}) last_over_time(${holders}[$__range] @ end()))`, own),
      link,
    ]).span(8),
  );
