import * as units from '@grafana/grafana-foundation-sdk/units';

import { board, farEnd, figure, finding, graph, list, row, statuses, timeline, variable } from './parts.js';
import type { Words } from './parts.js';

const own = 'instance="$node"';
const at = '{{device}}:{{port}}';
const rate = (counter: string): string => `rate(${counter}{${own}}[$__rate_interval])`;
const upDown: Words = { 0: ['down', 'red'], 1: ['up', 'green'] };
const portStates: Words = { 1: ['DOWN', 'red'], 2: ['INIT', 'orange'], 3: ['ARMED', 'yellow'], 4: ['ACTIVE', 'green'], 5: ['ACTIVE', 'green'] };

// A port without errors keeps one line at zero, so that no line means no reading.
const errors = (counter: string): string => `${rate(counter)} > 0 or on (device, port) sum by (device, port) (${rate(counter)})`;

export const node = board('ibmedic-node', 'InfiniBand / Node', "One node's ports, cards and driver.", own)
  .withVariable(variable('node', 'Node', 'label_values(ibmedic_node_status, instance)', false))
  .withPanel(figure('Verdict', "The node's worst finding.", `ibmedic_node_status{${own}}`, statuses).height(6))
  .withPanel(figure('Active ports', 'Of any link layer.', `sum(ib_port_state_id{${own}} >= bool 4)`, 'text').height(6))
  .withPanel(
    list('Findings', "What is wrong now. The node's own page has the advice.", `subject:ibmedic_finding:located{${own}}`, finding)
      .span(16)
      .height(6),
  )
  .withRow(row('Links'))
  .withPanel(timeline('Port state', 'A gap is a port that could not be read.', portStates, [`ib_port_state_id{${own}}`, at]))
  .withPanel(timeline('Subnet manager', 'Whether the master answers. Empty where it cannot be asked.', upDown, [`ib_subnet_manager_up{${own}}`, at]));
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
      .interval('5m'),
  )
  .withPanel(graph('Congestion', 'Ticks spent waiting for each word sent.', units.Short, [`port:ib_port_transmit_wait:per_word{${own}}`, at]))
  .withPanel(list('Cables', 'Where each port leads.', `ib_port_peer_info{${own}}`, { device: 'Device', port: 'Port', ...farEnd, peer_guid: 'Switch GUID' }))
  .withRow(row('Cards'))
  .withPanel(
    graph('PCIe link', "Speed times width, as a share of the card's best. The slot may allow less.", units.PercentUnit, [
      `ib_pcie_speed_transfers_per_second{${own}} * ib_pcie_width_lanes{${own}} / (ib_pcie_max_speed_transfers_per_second{${own}} * ib_pcie_max_width_lanes{${own}})`,
      '{{device}}',
    ]).span(8),
  )
  .withPanel(graph('PCIe errors', 'From AER.', units.CountsPerSecond, [`sum by (device) (${rate('ib_pcie_errors_total')})`, '{{device}}']).span(8))
  .withPanel(graph('Temperature', "Of each chip and each cable's module.", units.Celsius, [`ib_temperature_celsius{${own}}`, '{{device}} {{sensor}}']).span(8))
  .withPanel(
    list('Cards', 'Identity and firmware.', `ib_device_info{${own}}`, { device: 'Device', hca_type: 'Type', board_id: 'Board', firmware_version: 'Firmware', pci_address: 'PCI' }),
  )
  .withPanel(list('Driver', 'What is loaded.', `ib_driver_info{${own}}`, { flavor: 'Flavor', version: 'Version', kernel: 'Kernel' }))
  .withRow(row('IPoIB and Azure'))
  .withPanel(timeline('IPoIB state', 'Up means on, and with a carrier.', upDown, [`ib_ipoib_up{${own}}`, '{{interface}}']).span(8))
  .withPanel(
    graph('IPoIB traffic', 'IP alone; RDMA is not counted here.', units.BitsPerSecondSI,
      [`${rate('ib_ipoib_transmit_bytes_total')} * 8`, '{{interface}} sent'],
      [`${rate('ib_ipoib_receive_bytes_total')} * 8`, '{{interface}} received'],
    ).span(8),
  )
  .withPanel(
    list('Extension', "The status that Azure's driver extension last reported.",
      `(ib_extension_status{${own}} == 1) * on (job, extension) group_left (version) ib_extension_info{${own}}`,
      { extension: 'Extension', version: 'Version', status: 'Status' },
    ).span(8),
  );
