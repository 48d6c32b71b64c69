// Figures, graphs and timelines, and the colours that all panels share.
import * as common from '@grafana/grafana-foundation-sdk/common';
import * as dashboard from '@grafana/grafana-foundation-sdk/dashboard';
import * as prometheus from '@grafana/grafana-foundation-sdk/prometheus';
import * as stat from '@grafana/grafana-foundation-sdk/stat';
import * as statetimeline from '@grafana/grafana-foundation-sdk/statetimeline';
import * as timeseries from '@grafana/grafana-foundation-sdk/timeseries';

export type Series = [expression: string, legend: string, colour?: string];
export type Words = Record<string, [text: string, colour: string]>;
// The colour of the lowest values, and then each limit with the colour from there on.
export type Scale = [string, ...[from: number, colour: string][]];

export const datasource = { type: 'prometheus', uid: '${datasource}' };

export const statuses: Words = {
  0: ['ok', 'green'],
  1: ['warning', 'orange'],
  2: ['critical', 'red'],
  3: ['unknown', 'purple'],
};

export const refId = (index: number): string => String.fromCharCode(65 + index);

export const query = (expression: string, index = 0): prometheus.DataqueryBuilder =>
  new prometheus.DataqueryBuilder().expr(expression).refId(refId(index));

const ranges = (series: Series[]): prometheus.DataqueryBuilder[] =>
  series.map(([expression, legend], index) => query(expression, index).range().legendFormat(legend));

export const mapping = (words: Words): dashboard.ValueMapping[] => [
  {
    type: dashboard.MappingType.ValueToText,
    options: Object.fromEntries(Object.entries(words).map(([value, [text, color]]) => [value, { text, color }])),
  },
];

export const thresholds = ([lowest, ...limits]: Scale): dashboard.ThresholdsConfigBuilder =>
  new dashboard.ThresholdsConfigBuilder()
    .mode(dashboard.ThresholdsMode.Absolute)
    .steps([{ value: null, color: lowest }, ...limits.map(([value, color]) => ({ value, color }))]);

const fixed = (colour: string): dashboard.FieldColorBuilder =>
  new dashboard.FieldColorBuilder().mode(dashboard.FieldColorModeId.Fixed).fixedColor(colour);

// A panel's text for no data is also that of each missing value, unless this takes it away from them.
export const blankGaps: dashboard.DynamicConfigValue[] = [{ id: 'noValue', value: '' }];

// Grafana's own unit of that name reads "dbm".
export const dBm = 'suffix:dBm';

export const row = (title: string): dashboard.RowBuilder => new dashboard.RowBuilder(title);

// A count has its colour only above zero, and an unknown one has none.
export const figure = (title: string, description: string, expression: string, colour = 'text'): stat.PanelBuilder =>
  new stat.PanelBuilder()
    .title(title)
    .description(description)
    .datasource(datasource)
    .withTarget(query(expression).instant())
    .reduceOptions(new common.ReduceDataOptionsBuilder().calcs(['lastNotNull']))
    .graphMode(common.BigValueGraphMode.None)
    .thresholds(thresholds(['text', [1, colour]]))
    .decimals(0)
    .noValue('unknown')
    .span(4)
    .height(4);

export function graph(title: string, description: string, unit: string, ...series: Series[]): timeseries.PanelBuilder {
  const panel = new timeseries.PanelBuilder()
    .title(title)
    .description(description)
    .datasource(datasource)
    .targets(ranges(series))
    .unit(unit)
    .axisSoftMin(0)
    .fillOpacity(8)
    .showPoints(common.VisibilityMode.Auto)
    .pointSize(3)
    .overrideByFieldType('number', blankGaps)
    .tooltip(new common.VizTooltipOptionsBuilder().mode(common.TooltipDisplayMode.Multi).sort(common.SortOrder.Descending))
    .legend(new common.VizLegendOptionsBuilder().showLegend(true).displayMode(common.LegendDisplayMode.List))
    .span(12)
    .height(8);
  for (const [, legend, colour] of series) {
    if (colour) panel.overrideByName(legend, [{ id: 'color', value: fixed(colour).build() }]);
  }
  return panel;
}

// A graph of whole numbers, which move in steps.
export const counts = (title: string, description: string, ...series: Series[]): timeseries.PanelBuilder =>
  graph(title, description, 'none', ...series).decimals(0).lineInterpolation(common.LineInterpolation.StepAfter);

export const timeline = (title: string, description: string, words: Words, ...series: Series[]): statetimeline.PanelBuilder =>
  new statetimeline.PanelBuilder()
    .title(title)
    .description(description)
    .datasource(datasource)
    .targets(ranges(series))
    .mappings(mapping(words))
    .colorScheme(fixed('gray'))
    .mergeValues(true)
    .overrideByFieldType('number', blankGaps)
    .span(12)
    .height(8);
