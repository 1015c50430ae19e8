import { createRequire } from 'node:module';

// scripts/lint installs the tools under build-lint.
const require = createRequire(new URL('../build-lint/', import.meta.url));

export default [
  require('@eslint/js').configs.recommended,
  { languageOptions: { globals: { ...require('globals').browser } } },
  {
    files: ['loadtest/apps/sites/nextjs/**'],
    languageOptions: { globals: { process: 'readonly' }, parserOptions: { ecmaFeatures: { jsx: true } } },
    // ESLint does not count a component's tag as a use.
    rules: { 'no-unused-vars': ['error', { varsIgnorePattern: '^[A-Z][a-z]' }] },
  },
  { files: ['loadtest/apps/sites/{nuxt,yoga}/**/*.js'], languageOptions: { globals: { process: 'readonly' } } },
  {
    // Nuxt imports these by itself.
    files: ['loadtest/apps/sites/nuxt/**/*.js'],
    languageOptions: {
      globals: Object.fromEntries([
        'callerOf', 'createError', 'defineEventHandler', 'defineNuxtConfig', 'getCookie', 'getHeader', 'getRouterParam',
        'readBody', 'readCheckedForm', 'sendRedirect', 'setCookie', 'signed',
      ].map((name) => [name, 'readonly'])),
    },
  },
];
