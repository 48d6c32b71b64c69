// Reads one answered panel from each line, and writes the rows that it would show.
// A cell is its text, and then its colour in brackets if it has one. A graph has a row for each line.
const { createInterface } = require('node:readline');
const grafana = require('@grafana/data');
const { framesOf, theme } = require('./frames.cjs');

// The library expects a browser.
globalThis.window = {};
globalThis.navigator ??= { languages: ['en-US'] };

const hues = ['red', 'orange', 'yellow', 'green', 'blue', 'purple'];

function cell(text, colour) {
  const hue = hues.find((name) => [name, theme.visualization.getColorByName(name)].includes(colour));
  return text.trim() + (hue && text.trim() ? ` [${hue}]` : '');
}

const show = (display, isColoured = true) => cell(grafana.formattedValueToString(display), isColoured && display.color);

function tableRows([frame, ...others]) {
  if (others.length) throw new Error('The queries of a table were not merged.');
  const nameOf = (field) => grafana.getFieldDisplayName(field, frame);
  const shown = frame.fields.filter(({ config }) => !config.custom.hideFrom?.viz);
  return Array.from({ length: frame.length }, (_, row) => {
    const valueIn = (name) => encodeURIComponent(frame.fields.find((field) => nameOf(field) === name)?.values[row] ?? '');
    const cells = shown.flatMap((field) => [
      [nameOf(field), show(field.display(field.values[row]), Boolean(field.config.custom.cellOptions))],
      ...(field.config.links ?? []).map(({ url }) => [`${nameOf(field)} link`, url.replace(/\${__data\.fields\.(\w+):percentencode}/g, (_, name) => valueIn(name))]),
    ]);
    return Object.fromEntries(cells);
  });
}

function lineRow(frame, isGraph) {
  const field = frame.fields[1];
  const colour = isGraph && grafana.getFieldSeriesColor(field, theme).color;
  const [first, last] = [0, -1].map((place) => show(field.display(field.values.at(place)), !isGraph));
  return { Line: cell(grafana.getFieldDisplayName(field, frame), field.config.color.mode === 'fixed' && colour), First: first, Last: last };
}

async function rowsOf(panel) {
  const { frames, figure } = await framesOf(panel);
  if (figure) return [{ Figure: show(figure) }];
  if (panel.type === 'table') return frames.length ? tableRows(frames) : [];
  return frames.map((frame) => lineRow(frame, panel.type === 'timeseries'));
}

(async () => {
  for await (const line of createInterface(process.stdin)) console.log(JSON.stringify(await rowsOf(JSON.parse(line))));
})();
