// Lays one dashboard out in Grafana's grid, with the components of @grafana/ui.
import { ThemeContext, dateTime, getFieldDisplayName } from '@grafana/data';
import { BigValue, GlobalStyles, PanelChrome, TimeSeries } from '@grafana/ui';
import { TableNG } from '@grafana/ui/unstable';
import { createRoot } from 'react-dom/client';
import 'uplot/dist/uPlot.min.css';

import { framesOf, theme } from '../frames.cjs';

const rowHeight = 38;
const centred = { height: '100%', display: 'grid', placeItems: 'center', color: theme.colors.text.secondary };

// The state timeline is in the application and not in the library, so these bars stand in for it.
const Bars = ({ frames }) =>
  frames.map((frame, line) => (
    <div key={line} style={{ display: 'flex', height: `${90 / frames.length}%`, marginBottom: 4 }}>
      <span style={{ width: 80, alignSelf: 'center' }}>{getFieldDisplayName(frame.fields[1], frame)}</span>
      {frame.fields[1].values.map((value, step) => (
        <div key={step} style={{ flex: 1, background: frame.fields[1].display(value).color }} />
      ))}
    </div>
  ));

function Contents({ panel, frames, figure, timeRange, ...size }) {
  if (figure) return <BigValue {...size} theme={theme} value={figure} colorMode="value" textMode="value" justifyMode="center" />;
  if (!frames.length) return <div style={centred}>{panel.fieldConfig.defaults.noValue ?? 'No data'}</div>;
  if (panel.type === 'table') return <TableNG {...size} data={frames[0]} cellHeight="sm" />;
  if (panel.type === 'state-timeline') return <Bars frames={frames} />;
  return <TimeSeries {...size} frames={frames} timeRange={timeRange} timeZone="utc" legend={panel.options.legend} />;
}

function Panel({ panel, ...rest }) {
  const { x, y, w, h } = panel.gridPos;
  const column = document.body.clientWidth / 24;
  return (
    <div style={{ position: 'absolute', left: x * column + 4, top: y * rowHeight + 4 }}>
      {panel.type === 'row' ? (
        <h4>{panel.title}</h4>
      ) : (
        <PanelChrome title={panel.title} width={w * column - 8} height={h * rowHeight - 8} padding={panel.type === 'table' ? 'none' : 'md'}>
          {(width, height) => <Contents {...{ panel, width, height }} {...rest} />}
        </PanelChrome>
      )}
    </div>
  );
}

window.draw = async (panels, start, end) => {
  const raw = { from: dateTime(start * 1000), to: dateTime(end * 1000) };
  const computed = await Promise.all(panels.map((panel) => panel.targets && framesOf(panel)));
  createRoot(document.querySelector('main')).render(
    <ThemeContext.Provider value={theme}>
      <GlobalStyles />
      {panels.map((panel, index) => (
        <Panel key={panel.id} panel={panel} timeRange={{ ...raw, raw }} {...computed[index]} />
      ))}
    </ThemeContext.Provider>,
  );
};
