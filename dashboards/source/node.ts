import * as units from '@grafana/grafana-foundation-sdk/units';

import { annotations, board, variable } from './boards.js';
import { dBm, figure, graph, mapping, row, statuses, timeline } from './panels.js';
import type { Words } from './panels.js';
import { byNode, decibels, findings, inCluster, joined, names, withEndInWords, withSubject } from './queries.js';
import { farEndColumns, findingColumns, list, text, toJob, toSwitch } from './tables.js';
import type { Column, Contents } from './tables.js';

const own = `${inCluster}, instance="$node"`;
const at = '{{device}}:{{port}}';
const rate = (counter: string): string => `rate(${counter}{${own}}[$__rate_interval])`;
const upDown: Words = { 0: ['down', 'red'], 1: ['up', 'green'] };
const portStates: Words = { 1: ['DOWN', 'red'], 2: ['INIT', 'orange'], 3: ['ARMED', 'yellow'], 4: ['ACTIVE', 'green'], 5: ['ACTIVE', 'green'] };

// A port without errors keeps one line at zero, so that no line means no reading.
const errors = (counter: string): string => `${rate(counter)} > 0 or on (device, port) sum by (device, port) (${rate(counter)})`;

// A table of the labels of one series.
const facts = (rows: string, empty: string, ...columns: Column[]): Contents => ({
  rows,
  key: 'cluster',
  columns,
  order: [columns[0].heading],
  empty,
});

const noMads = 'Not reported. For this, ibmedic needs /dev/infiniband';
const noCard = 'No card reports this';
const noIpoib = 'The node reports no IPoIB interface';
// A link that is down has no module, and that is when its serial number is wanted.
const ownModule = `ib_cable_info{${own}, end="local"}`;
const modules = `${ownModule} or on (cluster, device, port) last_over_time(${ownModule}[$__range])`;
const everyNode = `${names(inCluster)} or on (${byNode}) last_over_time(${names(inCluster)}[$__range])`;

export const node = board('ibmedic-node', 'Node', "One node's ports, cards and driver.")
  // The list shows names. Its values are addresses, which every series has.
  .withVariable(variable('node', 'Node', `query_result(${everyNode})`).regex('/instance="(?<value>[^"]+)".*nodename="(?<text>[^"]+)"/'))
  .annotations(annotations(own))
  .withPanel(figure('Verdict', "The node's worst finding.", `ibmedic_node_status{${own}}`).mappings(mapping(statuses)).height(6))
  .withPanel(figure('Active ports', 'Of any link layer.', `sum(ib_port_state_id{${own}} >= bool 4)`).height(6))
  .withPanel(
    list('Findings', "What is wrong now. The node's own page has the advice.", {
      rows: findings(own, true),
      key: 'cluster, subject, check',
      columns: findingColumns(own),
      order: ['-Severity', 'Subject', 'Check'],
      empty: 'The node reports no finding',
    }).span(16).height(6),
  )
  .withRow(row('Links'))
  .withPanel(timeline('Port state', 'A gap is a port that could not be read.', portStates, [`ib_port_state_id{${own}}`, at]))
  .withPanel(timeline('Subnet manager', 'Whether the master answers.', upDown, [`ib_subnet_manager_up{${own}}`, at]).noValue(noMads));
for (const [title, way] of [['Sent', 'transmit'], ['Received', 'receive']]) {
  node.withPanel(
    graph(title, 'Against the fastest active link.', units.BitsPerSecondSI,
      [`${rate(`ib_port_${way}_bytes_total`)} * 8`, at],
      [`max(ib_port_rate_bytes_per_second{${own}} and ib_port_state_id{${own}} == 4) * 8`, 'line rate'],
    ).overrideByName('line rate', [
      { id: 'custom.lineStyle', value: { fill: 'dash', dash: [10, 10] } },
      { id: 'custom.fillOpacity', value: 0 },
    ]),
  );
}
node
  .withPanel(graph('Errors at this end', 'A counter at its maximum stays flat: see the findings.', units.CountsPerSecond, [errors('ib_port_errors_total'), `${at} {{counter}}`]))
  .withPanel(
    graph('Errors at the far end', "The switch port's counters, read every few minutes.", units.CountsPerSecond, [errors('ib_port_peer_errors_total'), `${at} {{counter}}`])
      .interval('5m')
      .noValue(noMads),
  )
  .withPanel(graph('Congestion', 'Ticks spent waiting for each word sent.', units.Short, [`port:ib_port_transmit_wait:per_word{${own}}`, at]))
  .withPanel(
    graph('Light received', 'The weakest lane at each end of the cable. No light is drawn as -40 dBm.', dBm, [
      withEndInWords(decibels(`min by (device, port, end) (ib_cable_receive_power_watts{${own}})`)),
      `${at}, {{end}}'s end`,
    ]).fillOpacity(0).noValue('No optical module is read'),
  )
  .withPanel(
    list('Cables', "Where each port leads, and the module at the node's end, or the last one that was read.",
      facts(withSubject(joined(`ib_port_peer_info{${own}}`, 'cluster, device, port', 'serial_number', modules)), noMads,
        text('Port', 'subject'), { ...farEndColumns[0], link: toSwitch }, farEndColumns[1], text('GUID', 'peer_guid'), text('Serial number', 'serial_number'),
      ),
    ).span(16),
  )
  .withPanel(
    list('Jobs', 'What holds each card now.',
      facts(`ib_device_workload_info{${own}}`, 'No job is seen on a card', text('Device', 'device'), text('Kind', 'kind'), { ...text('Name', 'workload'), link: toJob }),
    ).span(8),
  )
  .withRow(row('Cards'))
  .withPanel(
    graph('PCIe link', "Speed times width, as a share of the card's best. The slot may allow less.", units.PercentUnit, [
      `ib_pcie_speed_transfers_per_second{${own}} * ib_pcie_width_lanes{${own}} / (ib_pcie_max_speed_transfers_per_second{${own}} * ib_pcie_max_width_lanes{${own}})`,
      '{{device}}',
    ]).max(1).noValue(noCard).span(8),
  )
  .withPanel(graph('PCIe errors', 'From AER.', units.CountsPerSecond, [`sum by (device) (${rate('ib_pcie_errors_total')})`, '{{device}}']).noValue(noCard).span(8))
  .withPanel(graph('Temperature', "Of each chip and each cable's module.", units.Celsius, [`ib_temperature_celsius{${own}}`, '{{device}} {{sensor}}']).noValue(noCard).span(8))
  .withPanel(
    list('Cards', 'Identity and firmware.',
      facts(`ib_device_info{${own}}`, 'The node reports no card',
        text('Device', 'device'), text('Type', 'hca_type'), text('Board', 'board_id'), text('Firmware', 'firmware_version'), text('PCI', 'pci_address'),
      ),
    ),
  )
  .withPanel(
    list('Driver', 'What is loaded.', facts(`ib_driver_info{${own}}`, 'The node reports no driver', text('Flavor', 'flavor'), text('Version', 'version'), text('Kernel', 'kernel'))),
  )
  .withRow(row('IPoIB and Azure'))
  .withPanel(timeline('IPoIB state', 'Up means on, and with a carrier.', upDown, [`ib_ipoib_up{${own}}`, '{{interface}}']).noValue(noIpoib).span(8))
  .withPanel(
    graph('IPoIB traffic', 'IP alone; RDMA is not counted here.', units.BitsPerSecondSI,
      [`${rate('ib_ipoib_transmit_bytes_total')} * 8`, '{{interface}} sent'],
      [`${rate('ib_ipoib_receive_bytes_total')} * 8`, '{{interface}} received'],
    ).noValue(noIpoib).span(8),
  )
  .withPanel(
    list('Extension', "The status that Azure's driver extension last reported.",
      facts(`(ib_extension_status{${own}} == 1) * on (${byNode}, extension) group_left (version) ib_extension_info{${own}}`, 'The node reports no Azure extension',
        text('Extension', 'extension', 220), text('Version', 'version'), text('Status', 'status'),
      ),
    ).span(8),
  );
