// What happened on the nodes, as far as their series show it. `ibmedic events` on a node has more.
// Each query has a series with the labels `subject` and `event` for the step in which that happened.
import { byEnd, byNode, byPort, labelled, withSubject } from './queries.js';

// Each sample falls into one step and is set against the last before it, so a failed scrape loses no event.
const now = (series: string): string => `last_over_time(${series}[$__interval])`;
const before = (series: string, window = '5m'): string => `last_over_time(${series}[${window}] offset $__interval)`;
const rose = (counter: string): string => `${now(counter)} > ${before(counter)}`;

// A series is news only on a node that was scraped before.
const appeared = (series: string, scope: string): string =>
  `(${now(series)} unless ${before(series)}) and on (${byNode}) ${before(`ibmedic_node_status{${scope}}`)}`;

// An info series is missing while its part is being replaced, so the one before may be an hour old.
function changed(info: string, key: string): string {
  const previous = `(${info} offset $__interval or on (${key}) ${before(info, '1h')})`;
  return `(${now(info)} unless ${previous}) and on (${key}) ${previous}`;
}

const ofPort = (series: string, text: string, from = ''): string => labelled(withSubject(series), 'event', text, from);
const about = (series: string, subject: string, from = ''): string => labelled(series, 'subject', subject, from);

function falls(scope: string): string[] {
  const state = `ib_port_state_id{${scope}}`;
  const wentDown = `min_over_time(${state}[$__interval]) == 1 and ${before(state)} > 1`;
  return [ofPort(`${rose(`ib_port_errors_total{${scope}, counter="link_downed"}`)} or ${wentDown}`, 'link went down')];
}

const findings = (scope: string): string[] => [
  labelled(appeared(`ibmedic_finding{${scope}, severity!="info"}`, scope), 'event', '$1 began', 'check'),
];

function faults(scope: string): string[] {
  const logged = `ib_kernel_events_total{${scope}}`;
  const lines = `${rose(logged)} or ${appeared(logged, scope)}`;
  return [
    ofPort(rose(`ib_port_hw_req_transport_retries_exceeded_total{${scope}}`), 'connections ran out of retries'),
    labelled(about(lines, '$1', 'pci_address'), 'event', 'the kernel logged $1', 'event'),
  ];
}

const changes = (scope: string): string[] => [
  labelled(about(changed(`ib_driver_info{${scope}}`, byNode), 'driver'), 'event', 'changed to $1', 'version'),
  ofPort(changed(`ib_port_peer_info{${scope}}`, byPort), 'leads to $1 now', 'peer_name'),
  ofPort(changed(`ib_cable_info{${scope}}`, byEnd), 'module $1 was plugged in', 'serial_number'),
];

const repairs = (scope: string): string[] => [
  labelled(about(rose(`ibmedic_healing_attempts_total{${scope}}`), '$1', 'remedy'), 'event', 'repair started'),
  labelled(about(rose(`ibmedic_healing_failures_total{${scope}}`), '$1', 'remedy'), 'event', 'repair failed'),
];

// The kinds that are not cheap read the past of every port, so they are not shown for a whole fleet.
export const kinds = [
  { name: 'Link falls', colour: 'red', queries: falls },
  { name: 'Findings', colour: 'orange', queries: findings, isCheap: true },
  { name: 'Card errors', colour: 'yellow', queries: faults },
  { name: 'Changes', colour: 'purple', queries: changes },
  { name: 'Repairs', colour: 'blue', queries: repairs, isCheap: true },
];

export const byEvent = `${byNode}, subject, event`;
export const events = (queries: string[]): string => `group by (${byEvent}) (${queries.join(' or ')})`;
