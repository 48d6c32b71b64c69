// What the three dashboards share.
import * as common from '@grafana/grafana-foundation-sdk/common';
import * as dashboard from '@grafana/grafana-foundation-sdk/dashboard';
import * as prometheus from '@grafana/grafana-foundation-sdk/prometheus';
import * as stat from '@grafana/grafana-foundation-sdk/stat';
import * as statetimeline from '@grafana/grafana-foundation-sdk/statetimeline';
import * as table from '@grafana/grafana-foundation-sdk/table';
import * as timeseries from '@grafana/grafana-foundation-sdk/timeseries';

export type Series = [expression: string, legend: string];
export type Words = Record<string, [text: string, colour: string]>;

const datasource = { type: 'prometheus', uid: '${datasource}' };

export const statuses: Words = {
  0: ['ok', 'green'],
  1: ['warning', 'orange'],
  2: ['critical', 'red'],
  3: ['unknown', 'purple'],
};

const query = (expression: string, index = 0): prometheus.DataqueryBuilder =>
  new prometheus.DataqueryBuilder().expr(expression).refId(String.fromCharCode(65 + index));

const ranges = (series: Series[]): prometheus.DataqueryBuilder[] =>
  series.map(([expression, legend], index) => query(expression, index).range().legendFormat(legend));

const mapping = (words: Words): dashboard.ValueMapping[] => [
  {
    type: dashboard.MappingType.ValueToText,
    options: Object.fromEntries(Object.entries(words).map(([value, [text, color]]) => [value, { text, color }])),
  },
];

const fixed = (colour: string): dashboard.FieldColorBuilder =>
  new dashboard.FieldColorBuilder().mode(dashboard.FieldColorModeId.Fixed).fixedColor(colour);

export function variable(name: string, label: string, definition: string, many: boolean): dashboard.QueryVariableBuilder {
  const builder = new dashboard.QueryVariableBuilder(name)
    .label(label)
    .datasource(datasource)
    .query(definition)
    .refresh(dashboard.VariableRefresh.OnTimeRangeChanged)
    .sort(dashboard.VariableSort.AlphabeticalAsc);
  // "All" must match where the label is not set at all.
  return many ? builder.multi(true).includeAll(true).allValue('.*').current({ text: 'All', value: '$__all' }) : builder;
}

// `nodes` selects those whose repairs are marked on the graphs.
export function board(uid: string, title: string, description: string, nodes: string): dashboard.DashboardBuilder {
  return new dashboard.DashboardBuilder(title)
    .uid(uid)
    .description(description)
    .tags(['ibmedic'])
    .refresh('1m')
    .time({ from: 'now-6h', to: 'now' })
    .tooltip(dashboard.DashboardCursorSync.Crosshair)
    .withVariable(new dashboard.DatasourceVariableBuilder('datasource').label('Data source').type('prometheus'))
    .link(
      new dashboard.DashboardLinkBuilder('InfiniBand')
        .type(dashboard.DashboardLinkType.Dashboards)
        .tags(['ibmedic'])
        .includeVars(true)
        .keepTime(true),
    )
    .annotation(
      new dashboard.AnnotationQueryBuilder()
        .name('Repairs')
        .datasource(datasource)
        .enable(true)
        .iconColor('blue')
        .expr(`increase(ibmedic_healing_attempts_total{${nodes}}[2m]) > 0 or ibmedic_healing_running{${nodes}} == 1`)
        .titleFormat('{{remedy}}')
        .textFormat('{{instance}}')
        .step('60s'),
    );
}

export const inPools = 'cluster=~"$cluster", pool=~"$pool"';

export const fleetBoard = (uid: string, title: string, description: string): dashboard.DashboardBuilder =>
  board(uid, title, description, inPools)
    .withVariable(variable('cluster', 'Cluster', 'label_values(pool:ibmedic_nodes:count, cluster)', true))
    .withVariable(variable('pool', 'Pool', 'label_values(pool:ibmedic_nodes:count{cluster=~"$cluster"}, pool)', true));

export const row = (title: string): dashboard.RowBuilder => new dashboard.RowBuilder(title);

export function figure(title: string, description: string, expression: string, colour: string | Words): stat.PanelBuilder {
  const panel = new stat.PanelBuilder()
    .title(title)
    .description(description)
    .datasource(datasource)
    .withTarget(query(expression).instant())
    .reduceOptions(new common.ReduceDataOptionsBuilder().calcs(['lastNotNull']))
    .graphMode(common.BigValueGraphMode.None)
    .decimals(0)
    .noValue('unknown')
    .span(4)
    .height(4);
  return typeof colour === 'string' ? panel.colorScheme(fixed(colour)) : panel.mappings(mapping(colour));
}

export const graph = (title: string, description: string, unit: string, ...series: Series[]): timeseries.PanelBuilder =>
  new timeseries.PanelBuilder()
    .title(title)
    .description(description)
    .datasource(datasource)
    .targets(ranges(series))
    .unit(unit)
    .min(0)
    .fillOpacity(8)
    .showPoints(common.VisibilityMode.Never)
    .tooltip(new common.VizTooltipOptionsBuilder().mode(common.TooltipDisplayMode.Multi).sort(common.SortOrder.Descending))
    .legend(new common.VizLegendOptionsBuilder().showLegend(true).displayMode(common.LegendDisplayMode.List))
    .span(12)
    .height(8);

export const timeline = (title: string, description: string, words: Words, ...series: Series[]): statetimeline.PanelBuilder =>
  new statetimeline.PanelBuilder()
    .title(title)
    .description(description)
    .datasource(datasource)
    .targets(ranges(series))
    .mappings(mapping(words))
    .colorScheme(fixed('gray'))
    .mergeValues(true)
    .span(12)
    .height(8);

const toNode: dashboard.DynamicConfigValue = {
  id: 'links',
  value: [
    {
      title: 'This node',
      url: '/d/ibmedic-node?var-node=${__value.raw:percentencode}&${datasource:queryparam}&${__url_time_range}',
    },
  ],
};

// `columns` gives the heading of each label that is shown, and under "Value" that of the value.
export function list(title: string, description: string, expression: string, columns: Record<string, string>): table.PanelBuilder {
  const names = Object.keys(columns);
  return new table.PanelBuilder()
    .title(title)
    .description(description)
    .datasource(datasource)
    .withTarget(query(expression).instant().format(prometheus.PromQueryFormat.Table))
    .withTransformation({ id: 'filterFieldsByName', options: { include: { names } } })
    .withTransformation({
      id: 'organize',
      options: { indexByName: Object.fromEntries(names.map((name, index) => [name, index])), renameByName: columns },
    })
    .overrideByName('Node', [toNode])
    .filterable(true)
    .span(12)
    .height(8);
}

export const descending = (heading: string): common.TableSortByFieldStateBuilder[] => [
  new common.TableSortByFieldStateBuilder().displayName(heading).desc(true),
];

export const port = { instance: 'Node', device: 'Device', port: 'Port' };
export const farEnd = { peer_name: 'Switch', peer_port: 'Switch port' };
export const finding = { severity: 'Severity', check: 'Check', subject: 'Subject', ...farEnd };
