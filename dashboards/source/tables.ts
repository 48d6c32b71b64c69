// Tables, and the columns that several of them have.
import * as common from '@grafana/grafana-foundation-sdk/common';
import type * as dashboard from '@grafana/grafana-foundation-sdk/dashboard';
import * as prometheus from '@grafana/grafana-foundation-sdk/prometheus';
import * as table from '@grafana/grafana-foundation-sdk/table';
import * as units from '@grafana/grafana-foundation-sdk/units';

import { blankGaps, datasource, mapping, query, refId, statuses, thresholds } from './panels.js';
import type { Scale, Words } from './panels.js';
import { asLinks, byNode, byPort, load, trouble, waiting, worstLinks } from './queries.js';

// A column shows a `label` of the rows, or the result of its own query `value`, or else the rows' value.
export interface Column {
  heading: string;
  label?: string;
  value?: string;
  unit?: string;
  decimals?: number;
  words?: Words;
  scale?: Scale;
  // The colour fills the cell, and not only its text.
  isFilled?: boolean;
  width?: number;
  link?: { title: string; url: string };
}

export interface Contents {
  rows: string;
  // The labels that tell rows apart. Those that no column shows are there for the links.
  key: string;
  // Adds the labels that the columns need and the rows lack.
  describe?: (rows: string) => string;
  columns: Column[];
  // Headings, the most important first. One with a minus is sorted downwards.
  order: string[];
  // What an empty table means.
  empty: string;
}

function looks(column: Column): dashboard.DynamicConfigValue[] {
  const { unit, decimals, words, scale, isFilled, width, link } = column;
  const { ColorBackground, ColorText } = common.TableCellDisplayMode;
  const properties = {
    unit,
    decimals,
    mappings: words && mapping(words),
    thresholds: scale && thresholds(scale).build(),
    links: link && [link],
    'custom.width': width,
    'custom.cellOptions': (words ?? scale) && (isFilled ? { type: ColorBackground, mode: 'basic' } : { type: ColorText }),
  };
  return Object.entries(properties).flatMap(([id, value]) => (value === undefined ? [] : [{ id, value }]));
}

// Recent Grafana reads the first, and older Grafana the second.
const hide = ['custom.hideFrom.viz', 'custom.hidden'].map((id) => ({ id, value: true }));

export function list(title: string, description: string, contents: Contents): table.PanelBuilder {
  const { rows, key, describe = (same) => same, columns, order, empty } = contents;
  const shown = columns.flatMap(({ label }) => label ?? []);
  const hidden = key.split(', ').filter((label) => !shown.includes(label));
  const values = columns.filter(({ value }) => value);
  const queries = [
    `max by (${[...shown, ...hidden].join(', ')}) (${describe(rows)})`,
    ...values.map(({ value }) => `max by (${key}) (${value}) and on (${key}) (${rows})`),
  ];
  // Grafana calls the value "Value #A" when several queries answer, and "Value" when only the first does.
  const fields = columns.flatMap((column) => {
    const own = column.value ? [`Value #${refId(values.indexOf(column) + 1)}`] : ['Value', 'Value #A'];
    return (column.label ? [column.label] : own).map((name) => [name, column.heading]);
  });
  const names = [...fields.map(([name]) => name), ...hidden];

  const panel = new table.PanelBuilder()
    .title(title)
    .description(description)
    .datasource(datasource)
    .targets(queries.map((each, index) => query(each, index).instant().format(prometheus.PromQueryFormat.Table)))
    .transformations([
      { id: 'merge', options: {} },
      { id: 'filterFieldsByName', options: { include: { names } } },
      {
        id: 'organize',
        options: { indexByName: Object.fromEntries(names.map((name, index) => [name, index])), renameByName: Object.fromEntries(fields) },
      },
      // Each step sorts by one column and keeps the order of ties, so the most important comes last.
      ...[...order].reverse().map((heading) => ({ id: 'sortBy', options: { sort: [{ field: heading.replace('-', ''), desc: heading.startsWith('-') }] } })),
    ])
    .thresholds(thresholds(['text']))
    .noValue(empty)
    .overrideByRegexp('/./', blankGaps)
    .minWidth(80)
    .align(common.FieldTextAlignment.Left)
    .filterable(true)
    .span(12)
    .height(8);
  for (const column of columns) {
    if (looks(column).length) panel.overrideByName(column.heading, looks(column));
  }
  return hidden.length ? panel.overrideByRegexp(`/^(${hidden.join('|')})$/`, hide) : panel;
}

export const text = (heading: string, label: string, width?: number): Column => ({ heading, label, width });

const goTo = (title: string, uid: string, variable: string, field: string): Column['link'] => ({
  title,
  url: [
    `/d/${uid}?var-${variable}=\${__data.fields.${field}:percentencode}`,
    'var-cluster=${__data.fields.cluster:percentencode}',
    '${datasource:queryparam}',
    '${__url_time_range}',
  ].join('&'),
});

export const nodeColumn: Column = { heading: 'Node', label: 'nodename', link: goTo('This node', 'ibmedic-node', 'node', 'instance') };
export const toSwitch = goTo('The links of this switch', 'ibmedic-fabric', 'switch', 'GUID');
export const toJob = goTo('This job', 'ibmedic-job', 'workload', 'Name');
export const farEndColumns = [text('Switch', 'peer_name'), text('Switch port', 'peer_port', 120)];
export const linkColumns = [nodeColumn, text('Port', 'subject'), ...farEndColumns];

const conditions: Words = { ...statuses, 3: ['down', 'red'] };

export const byFinding = `${byNode}, subject, check`;
export const severityColumn: Column = { heading: 'Severity', words: { 0: ['info', 'blue'], 1: statuses[1], 2: statuses[2] }, width: 110 };
export const findingColumns = (scope: string): Column[] => [
  severityColumn,
  text('Check', 'check'),
  text('Subject', 'subject'),
  ...farEndColumns,
  { heading: 'For', value: `subject:ibmedic_finding:alerting{${scope}} > 0`, unit: units.DurationSeconds, decimals: 0, width: 120 },
];

// A fall scores 100, a retraining 10, and errors their logarithm.
export const troubleColumn: Column = { heading: 'Trouble', decimals: 1, scale: ['text', [1, 'yellow'], [9, 'orange'], [90, 'red']] };
export const loadColumn: Column = { heading: 'Load', unit: units.PercentUnit, decimals: 0 };
export const waitColumn: Column = { heading: 'Congestion', scale: ['text', [1, 'orange']] };

export const linkTable = (title: string, description: string, links: string, scope: string, empty: string): table.PanelBuilder =>
  list(title, `${description} At most 200 are shown, the worst first.`, {
    rows: worstLinks(200, links, scope),
    key: byPort,
    describe: (rows) => asLinks(rows, scope),
    columns: [
      ...linkColumns,
      { heading: 'Condition', words: conditions },
      { ...troubleColumn, value: `${trouble(scope)} or on (${byPort}) 0 * ib_port_errors_total{${scope}, counter="link_downed"}` },
      { ...loadColumn, value: load(scope) },
      { ...waitColumn, value: waiting(scope) },
    ],
    order: ['-Condition', '-Trouble', 'Node', 'Port'],
    empty,
  }).span(24);
