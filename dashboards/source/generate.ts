// Writes the dashboards into the folder that is named.
import { writeFileSync } from 'node:fs';

import { fleet } from './fleet.js';
import { healing } from './healing.js';
import { node } from './node.js';

for (const [name, builder] of Object.entries({ fleet, node, healing })) {
  const board = builder.build();
  // The SDK leaves these out, and links to a panel need them.
  board.panels?.forEach((panel, index) => (panel.id = index + 1));
  writeFileSync(`${process.argv[2]}/${name}.json`, JSON.stringify(board, null, 1) + '\n');
}
