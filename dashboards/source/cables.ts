// Each row and each line is one end of a cable, since each end has a module and a receiver of its own.
import * as common from '@grafana/grafana-foundation-sdk/common';
import * as units from '@grafana/grafana-foundation-sdk/units';

import { addresses, fleetBoard } from './boards.js';
import { dBm, figure, graph, row } from './panels.js';
import type { Series } from './panels.js';
import { asLinks, byEnd, byNode, byPort, decibels, inPools, joined, named, orZero, withEndInWords } from './queries.js';
import { linkColumns, list, text } from './tables.js';
import type { Column, Contents } from './tables.js';

// A series of `scope`. `when` moves each of its selectors in time.
type Reading = (scope: string, when?: (selector: string) => string) => string;

const now = (selector: string): string => selector;
const atEnd = (selector: string): string => `${selector} @ end()`;
const atStart = (selector: string): string => `last_over_time(${selector}[5m] offset $__range)`;

const ratio = (stage: string): Reading => (scope, when = now) => when(`ib_phy_bit_error_ratio{${scope}, stage="${stage}"}`);
const lanes: Reading = (scope, when = now) => when(`ib_cable_receive_power_watts{${scope}}`);
const light: Reading = (scope, when) => decibels(`min by (${byEnd}) (${lanes(scope, when)})`);
const heat = `ib_cable_temperature_celsius{${inPools}}`;

// Modules differ, so each is ranked by how far it is from its own alarm.
function lightMargin(scope: string, when = now): string {
  const limit = when(`ib_cable_receive_power_limit_watts{${scope}, limit="low"}`);
  return `${decibels(`bottomk by (${byEnd}) (1, ${lanes(scope, when)})`)} - on (${byEnd}) group_left () ${decibels(limit)}`;
}
const heatMargin = `ib_cable_temperature_limit_celsius{${inPools}, limit="high"} - on (${byEnd}) ${heat}`;

const noisiest = (count: number): Reading => (scope, when) =>
  `topk(${count}, ${ratio('symbol')(scope, when)} > 0) or on (${byEnd}) topk(${count}, ${ratio('raw')(scope, when)})`;
const dimmest = (count: number): Reading => (scope, when) => `bottomk(${count}, ${lightMargin(scope, when)})`;

// The lines are those of the ends that are worst at the end of the time shown.
function trend(reading: Reading, worst: Reading, variable: string): Series {
  const scope = `${inPools}, instance=~"$${variable}"`;
  const lines = `${reading(scope)} and on (${byEnd}) (${worst(scope, atEnd)})`;
  return [withEndInWords(named(lines, scope)), "{{nodename}} {{device}}:{{port}}, {{end}}'s end"];
}

const ends = (rows: string, columns: Column[], order: string[]): Contents => ({
  rows,
  key: byEnd,
  describe: (each) => asLinks(joined(each, byEnd, 'serial_number, part_number', `ib_cable_info{${inPools}}`), inPools),
  columns: [
    ...linkColumns,
    { ...text('End', 'end', 90), words: { local: ['node', 'text'], peer: ['switch', 'text'] } },
    text('Serial number', 'serial_number', 160),
    text('Part', 'part_number', 160),
    ...columns,
  ],
  order,
  empty: 'No cable reports this. The series ib_phy_unknown says why',
});

const errorRatio = { unit: units.ScientificNotation, decimals: 1, words: { 0: ['0', 'text'] } } satisfies Partial<Column>;
const power = { unit: dBm, decimals: 1, words: { '-40': ['no light', 'red'] } } satisfies Partial<Column>;
const withFinding = (check: string): string =>
  orZero(`count(group by (${byNode}, subject) (ibmedic_finding{${inPools}, check="${check}", severity!="info"}))`);

export const cables = fleetBoard('ibmedic-cables', 'Cables', 'Which cables and modules to clean or replace.')
  .withVariable(addresses('noisy', noisiest(5)(inPools)))
  .withVariable(addresses('dim', dimmest(5)(inPools)))
  .withPanel(figure('Cables read', 'Links of which at least one end is read.', orZero(`count(group by (${byPort}) (ib_phy_read_timestamp_seconds{${inPools}}))`)).span(6))
  .withPanel(figure('Too many bit errors', 'Links with the finding link_quality.', withFinding('link_quality'), 'orange').span(6))
  .withPanel(figure('Faulty modules', 'Links with the finding cable_fault.', withFinding('cable_fault'), 'orange').span(6))
  .withPanel(figure('Ends not read', 'The series ib_phy_unknown has the reason for each.', orZero(`count(ib_phy_unknown{${inPools}})`), 'purple').span(6))
  .withRow(row('Bit errors'))
  .withPanel(
    list('Worst error ratios', 'Symbol errors are lost data, so they come first. Raw errors are corrected, but warn of a link that decays. "Raw before" is from the start of the time shown.',
      ends(noisiest(20)(inPools), [
        { ...errorRatio, heading: 'Symbol', value: ratio('symbol')(inPools), scale: ['text', [1e-15, 'red']] },
        { ...errorRatio, heading: 'Raw', value: ratio('raw')(inPools), scale: ['text', [1e-7, 'yellow'], [1e-5, 'orange']] },
        { ...errorRatio, heading: 'Raw before', value: ratio('raw')(inPools, atStart) },
      ], ['-Symbol', '-Raw']),
    ).span(24),
  )
  .withPanel(
    graph('Raw error ratio of the worst', 'A line that climbs is a link that decays.', units.ScientificNotation, trend((scope) => `${ratio('raw')(scope)} > 0`, noisiest(5), 'noisy'))
      .scaleDistribution(new common.ScaleDistributionConfigBuilder().type(common.ScaleDistribution.Log).log(10))
      .decimals(1)
      .fillOpacity(0)
      .span(24),
  )
  .withRow(row('Optics'))
  .withPanel(
    list('Weakest light', 'The weakest lane that each end receives. The margin is to the module\'s own alarm, and "Before" is from the start of the time shown.',
      ends(dimmest(20)(inPools), [
        text('Lane', 'lane', 80),
        { heading: 'Margin', unit: units.Decibel, decimals: 1, scale: ['red', [0, 'orange'], [3, 'text']] },
        { ...power, heading: 'Received', value: light(inPools) },
        { ...power, heading: 'Before', value: light(inPools, atStart) },
      ], ['Margin']),
    ).span(24),
  )
  .withPanel(
    graph('Light of the weakest', 'Each line is the weakest lane of its end. No light is drawn as -40 dBm.', dBm, trend(light, dimmest(5), 'dim'))
      .fillOpacity(0)
      .span(24),
  )
  .withPanel(
    list('Hottest modules', "The margin is to the module's own alarm.",
      ends(`bottomk(20, ${heatMargin})`, [
        { heading: 'Margin', unit: units.Celsius, decimals: 0, scale: ['red', [0, 'orange'], [5, 'text']] },
        { heading: 'Temperature', value: heat, unit: units.Celsius, decimals: 0 },
      ], ['Margin']),
    ).span(24),
  );
