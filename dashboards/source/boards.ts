// The frame of a dashboard: its variables, its links to the others, and its annotations.
import * as dashboard from '@grafana/grafana-foundation-sdk/dashboard';

import { events, kinds } from './events.js';
import { datasource } from './panels.js';
import { inCluster, inPools, named } from './queries.js';

export const variable = (name: string, label: string, definition: string): dashboard.QueryVariableBuilder =>
  new dashboard.QueryVariableBuilder(name)
    .label(label)
    .datasource(datasource)
    .query(definition)
    .refresh(dashboard.VariableRefresh.OnTimeRangeChanged)
    .sort(dashboard.VariableSort.NaturalAsc);

const all = (builder: dashboard.QueryVariableBuilder): dashboard.QueryVariableBuilder =>
  builder.multi(true).includeAll(true).current({ text: 'All', value: '$__all' });

// "All" must match where the label is not set at all.
export const filter = (builder: dashboard.QueryVariableBuilder): dashboard.QueryVariableBuilder => all(builder).allValue('.*');

// The addresses of the nodes that a query finds. As a matcher they spare Prometheus reading every node's past.
export const addresses = (name: string, query: string): dashboard.QueryVariableBuilder =>
  all(variable(name, name, `query_result(group by (instance) (${query}))`))
    .regex('/instance="([^"]+)"/')
    .hide(dashboard.VariableHide.HideVariable);

export const board = (uid: string, title: string, description: string): dashboard.DashboardBuilder =>
  new dashboard.DashboardBuilder(`InfiniBand / ${title}`)
    .uid(uid)
    .description(description)
    .tags(['ibmedic'])
    .refresh('1m')
    .time({ from: 'now-6h', to: 'now' })
    .tooltip(dashboard.DashboardCursorSync.Crosshair)
    .withVariable(new dashboard.DatasourceVariableBuilder('datasource').label('Data source').type('prometheus'))
    .withVariable(filter(variable('cluster', 'Cluster', 'label_values(pool:ibmedic_nodes:count, cluster)')))
    .link(
      new dashboard.DashboardLinkBuilder('InfiniBand')
        .type(dashboard.DashboardLinkType.Dashboards)
        .tags(['ibmedic'])
        .includeVars(true)
        .keepTime(true),
    );

// Marks the events of the nodes in `scope` on the graphs.
export const annotations = (scope: string, shown = kinds): dashboard.AnnotationQueryBuilder[] =>
  shown.map(({ name, colour, queries }) =>
    new dashboard.AnnotationQueryBuilder()
      .name(name)
      .datasource(datasource)
      .enable(true)
      .iconColor(colour)
      .expr(named(events(queries(scope)), scope))
      .titleFormat('{{nodename}} {{subject}}')
      .textFormat('{{event}}')
      .step('60s'),
  );

export const fleetBoard = (uid: string, title: string, description: string): dashboard.DashboardBuilder =>
  board(uid, title, description)
    .withVariable(filter(variable('pool', 'Pool', `label_values(pool:ibmedic_nodes:count{${inCluster}}, pool)`)))
    .annotations(annotations(inPools, kinds.filter(({ isCheap }) => isCheap)));
