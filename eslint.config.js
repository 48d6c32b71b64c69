import js from '@eslint/js';
import typescript from 'typescript-eslint';

const browser = ['document', 'fetch', 'location', 'setTimeout', 'AbortSignal', 'DOMParser', 'getSelection'];

export default [
  { ignores: ['build*/', '.cache/'] },
  js.configs.recommended,
  ...typescript.configs.strict,
  {
    files: ['exporter/page/*.js'],
    languageOptions: { globals: Object.fromEntries(browser.map((name) => [name, 'readonly'])) },
  },
];
