// Makes `npm start` and `npm test` work as the first command in a fresh clone.
const { execFileSync } = require('node:child_process');
const { existsSync } = require('node:fs');
const path = require('node:path');

const root = path.join(__dirname, '..');
const isInstalled = (name) => existsSync(path.join(root, 'node_modules', name));
const run = (command, ...args) => execFileSync(command, args, { cwd: root, stdio: ['ignore', 2, 2] });

try {
  if (!Object.keys(require('../package.json').devDependencies).every(isInstalled))
    run('npm', 'ci', '--include=dev', '--ignore-scripts');
  run(process.execPath, 'scripts/build.js');
} catch (error) {
  console.error(`Set-up failed: ${error.message}`);
  process.exit(1);
}
