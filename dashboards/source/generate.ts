// Writes the dashboards into the folder that is named.
import { writeFileSync } from 'node:fs';

import { cables } from './cables.js';
import { fabric } from './fabric.js';
import { fleet } from './fleet.js';
import { healing } from './healing.js';
import { job } from './job.js';
import { node } from './node.js';

for (const [name, builder] of Object.entries({ fleet, fabric, cables, job, node, healing })) {
  const board = builder.build();
  // The SDK leaves these out, and links to a panel need them.
  board.panels?.forEach((panel, index) => (panel.id = index + 1));
  // By default the SDK hides these in a menu.
  for (const control of [...(board.links ?? []), ...(board.annotations?.list ?? [])]) delete control.placement;
  writeFileSync(`${process.argv[2]}/${name}.json`, JSON.stringify(board, null, 1) + '\n');
}
