// Bundles page.jsx into the folder that is named.
import { fileURLToPath } from 'node:url';

import { build } from 'esbuild';

const resolveDir = fileURLToPath(new URL('.', import.meta.url));

// There must be one copy of each Grafana library, and it must be CommonJS: with their ES modules, React fails.
const oneCopy = ({ onResolve, resolve }) =>
  onResolve({ filter: /^(@grafana\/|rxjs$)/ }, ({ path, pluginData }) =>
    pluginData ? undefined : resolve(path, { kind: 'require-call', resolveDir, pluginData: true }),
  );

await build({
  entryPoints: [`${resolveDir}page.jsx`],
  outdir: process.argv[2],
  bundle: true,
  jsx: 'automatic',
  loader: { '.ttf': 'empty' },
  define: { 'process.env.NODE_ENV': '"production"', global: 'window' },
  plugins: [{ name: 'one-copy', setup: oneCopy }],
  logLevel: 'error',
});
