// The pieces of PromQL that the dashboards share. `scope` is always a list of label matchers.

// Two clusters can use one address, so a node is all three labels.
export const byNode = 'cluster, job, instance';
export const byCard = `${byNode}, device`;
export const byPort = `${byCard}, port`;
export const byEnd = `${byPort}, end`;

export const inCluster = 'cluster=~"$cluster"';
export const inPools = `${inCluster}, pool=~"$pool"`;

// Without topk, a node or port that has two values for a moment would fail the whole query.
const lookUp = (key: string, labels: string, info: string): string => `* on (${key}) group_left (${labels}) topk by (${key}) (1, ${info})`;

// Copies labels from an info series, and keeps the series that have none.
export const joined = (series: string, key: string, labels: string, info: string): string =>
  `(${series}) ${lookUp(key, labels, info)} or on (${key}) (${series})`;

export const names = (scope: string): string => `node:ibmedic_name:info{${scope}}`;

// A node that has left the targets still has its name in a table of the past.
export const named = (series: string, scope: string, window = '5m'): string =>
  `(${series}) ${lookUp(byNode, 'nodename', `${names(scope)} or on (${byNode}) last_over_time(${names(scope)}[${window}])`)}`;

export const withSubject = (series: string): string => `label_join(${series}, "subject", ":", "device", "port")`;

export const withFarEnd = (series: string, scope: string): string =>
  joined(series, byPort, 'peer_name, peer_guid, peer_port', `ib_port_peer_info{${scope}}`);

// Gives a series of ports the labels of `linkColumns`.
export const asLinks = (series: string, scope: string): string => withSubject(named(withFarEnd(series, scope), scope));

export const labelled = (series: string, label: string, text: string, from = ''): string =>
  `label_replace(${series}, "${label}", "${text}", "${from}", "(.*)")`;

// A count of nothing is zero only while some node reports. Otherwise it stays unknown.
export const orZero = (count: string): string => `${count} or 0 * sum(pool:ibmedic_nodes:count{${inPools}})`;

export const silentNodes = `1 - up{job=~".*ibmedic.*", ${inPools}}`;

// Each finding with its severity as a number, which `severityColumn` turns back into a word.
export function findings(scope: string, withInfo = false): string {
  const withSeverity = (severity: string): string => `subject:ibmedic_finding:located{${scope}, severity="${severity}"}`;
  return `2 * ${withSeverity('critical')} or 1 * ${withSeverity('warning')}` + (withInfo ? ` or 0 * ${withSeverity('info')}` : '');
}

export const sickLinks = (scope: string): string => `port:ibmedic_finding:rank{${scope}}`;

// Each link with its place in `conditions`. A spare port, and one that is no cable for jobs, is no link.
export const links = (scope: string): string =>
  `${sickLinks(scope)} or on (${byPort}) 0 * (ib_port_state_id{${scope}} >= 4 unless on (${byPort}) ib_port_group_info{${scope}, group="management"})`;

export const trouble = (scope: string): string => `port:ib_port_link_trouble:score{${scope}}`;
export const load = (scope: string): string => `port:ib_port_transmit:utilisation{${scope}}`;
export const waiting = (scope: string): string => `port:ib_port_transmit_wait:per_word{${scope}}`;

// The cut of a long table falls on sound links: condition counts first, and then trouble.
export const worstLinks = (count: number, series: string, scope: string): string =>
  `(${series}) and on (${byPort}) topk(${count}, sum by (${byPort}) (1e6 * (${series}) or ${trouble(scope)}) and on (${byPort}) (${series}))`;

// The `end` of a cable, in the words of a person who stands before the rack.
export const withEndInWords = (series: string): string =>
  `label_replace(label_replace(${series}, "end", "node", "end", "local"), "end", "switch", "end", "peer")`;

export const decibels = (watts: string): string => `10 * log10(clamp_min(${watts}, 1e-7) * 1000)`;
