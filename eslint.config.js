import js from '@eslint/js';
import typescript from 'typescript-eslint';

const readonly = (names) => Object.fromEntries(names.map((name) => [name, 'readonly']));
const browser = ['document', 'fetch', 'location', 'setTimeout', 'AbortSignal', 'DOMParser', 'getSelection'];

export default [
  { ignores: ['build*/', '.cache/'] },
  js.configs.recommended,
  ...typescript.configs.strict,
  {
    files: ['exporter/page/*.js'],
    languageOptions: { globals: readonly(browser) },
  },
  {
    files: ['tests/grafana/**/*.{cjs,js,jsx}'],
    languageOptions: { globals: readonly(['console', 'document', 'module', 'process', 'require', 'URL', 'window']) },
    rules: { '@typescript-eslint/no-require-imports': 'off' },
  },
];
