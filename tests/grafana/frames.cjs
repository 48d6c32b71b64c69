// Turns a panel and Prometheus's results into the data frames that Grafana would draw.
// It is CommonJS, since Node cannot load the ES modules of @grafana/data.
const grafana = require('@grafana/data');
const { lastValueFrom } = require('rxjs');

const theme = grafana.createTheme();

// The application fills this registry, and the library skips in silence what it does not find there.
const transformers = new Map(Object.values(grafana.standardTransformers).map((each) => [each.id, each]));
grafana.standardTransformersRegistry.setInit(() => [...transformers].map(([id, each]) => ({ id, name: id, transformation: async () => each })));

// The same holds for a field's options. One that is not listed here is taken for a misspelling.
const standardOptions = ['color', 'decimals', 'links', 'mappings', 'max', 'noValue', 'thresholds', 'unit'];
const customOptions = `align axisSoftMin cellOptions drawStyle fillOpacity filterable hidden hideFrom.viz inspect
  lineInterpolation lineStyle lineWidth minWidth pointSize scaleDistribution showPoints stacking width`.split(/\s+/);
const fieldConfigRegistry = new grafana.FieldConfigOptionsRegistry(() =>
  [...standardOptions, ...customOptions].map((path) => ({
    id: customOptions.includes(path) ? `custom.${path}` : path,
    name: path,
    path,
    isCustom: customOptions.includes(path),
    process: grafana.identityOverrideProcessor,
    shouldApply: (field) => field.type === 'number' || (field.type === 'string' && path !== 'decimals'),
  })),
);

// The panels' plugins are in the application too. These are their defaults.
const thresholds = { mode: 'absolute', steps: [{ value: null, color: 'green' }, { value: 80, color: 'red' }] };
const pluginDefaults = (type) =>
  type === 'timeseries'
    ? { color: { mode: 'palette-classic' }, custom: { drawStyle: 'line', lineWidth: 1 } }
    : { color: { mode: 'thresholds' }, thresholds, custom: {} };

const number = (text) => Number(text.replace('Inf', 'Infinity'));

// This and the next do what Grafana's Prometheus data source does.
function asTable({ refId, result }, _, targets) {
  const labels = [...new Set(result.flatMap(({ metric }) => Object.keys(metric)))].sort();
  const fields = [
    { name: 'Time', type: 'time', values: result.map(({ value }) => value[0] * 1000) },
    ...labels.map((name) => ({ name, type: 'string', values: result.map(({ metric }) => metric[name] ?? '') })),
    { name: targets.length > 1 ? `Value #${refId}` : 'Value', type: 'number', values: result.map(({ value }) => number(value[1])) },
  ];
  return grafana.createDataFrame({ refId, fields });
}

const asSeries = ({ refId, result, legendFormat }) =>
  result.map(({ metric, value, values = [value] }) => {
    const displayNameFromDS = legendFormat?.replace(/{{(\w+)}}/g, (_, label) => metric[label] ?? '');
    const fields = [
      { name: 'Time', type: 'time', config: { interval: 1000 }, values: values.map(([time]) => time * 1000) },
      { name: 'Value', type: 'number', labels: metric, config: { displayNameFromDS }, values: values.map(([, each]) => number(each)) },
    ];
    return grafana.createDataFrame({ refId, fields });
  });

const context = { theme, timeZone: 'utc', replaceVariables: (text) => text };

async function framesOf({ type, targets, transformations = [], fieldConfig: own }) {
  const ids = [
    ...Object.keys(own.defaults).filter((id) => id !== 'custom'),
    ...Object.keys(own.defaults.custom ?? {}).map((id) => `custom.${id}`),
    ...own.overrides.flatMap(({ properties }) => properties.map(({ id }) => id)),
  ];
  // `get` throws where the library would skip.
  ids.forEach((id) => fieldConfigRegistry.get(id));
  transformations.forEach(({ id }) => grafana.standardTransformersRegistry.get(id));

  const base = pluginDefaults(type);
  const defaults = { ...base, ...own.defaults, custom: { ...base.custom, ...own.defaults.custom } };
  // JSON cannot hold the lowest threshold, which is minus infinity.
  const fieldConfig = JSON.parse(JSON.stringify({ defaults, overrides: own.overrides }), (key, value) =>
    key === 'value' && value === null ? -Infinity : value,
  );
  const answers = targets.flatMap(type === 'table' ? asTable : asSeries);
  const data = await lastValueFrom(grafana.transformDataFrame(transformations, answers));
  const frames = grafana.applyFieldOverrides({ ...context, data, fieldConfig, fieldConfigRegistry });
  grafana.cacheFieldDisplayNames(frames);
  const figures = () => grafana.getFieldDisplayValues({ ...context, data: frames, fieldConfig, reduceOptions: { calcs: ['lastNotNull'] } });
  return { frames: frames.filter(({ length }) => length), figure: type === 'stat' && figures()[0].display };
}

module.exports = { framesOf, theme };
