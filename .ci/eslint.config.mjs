import { createRequire } from 'node:module';

// scripts/lint installs the tools under build-lint.
const require = createRequire(new URL('../build-lint/', import.meta.url));

export default [
  require('@eslint/js').configs.recommended,
  { languageOptions: { globals: { ...require('globals').browser } } },
];
