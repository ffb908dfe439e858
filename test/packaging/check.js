// Installs rankwire as a user would, from its tarball and from git, and runs jobs there: `npm run test:package`.
// It reaches the npm registry, which is why it is not part of `npm test`.
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const { homedir, tmpdir } = require('node:os');
const { delimiter, dirname, join } = require('node:path');
const { after, before, test } = require('node:test');

const ROOT = join(__dirname, '../..');
const NEWEST_NODE = join(homedir(), '.cache/rankwire-test/node/bin/node');
const packagesIn = (folder) =>
  fs.readdirSync(join(ROOT, folder)).filter((name) => fs.existsSync(join(ROOT, folder, name, 'package.json')));
const EXAMPLES = packagesIn('examples');
const RELEASED = packagesIn('test/released');
const INSTALL = ['install', '--prefer-offline', '--no-audit', '--no-fund', '--loglevel=error'];
const choosing = (packages) => ({
  RANKWIRE_MCA_component_packages: packages.map((name) => `rankwire-${name}`).join(),
  RANKWIRE_MCA_transport: 'tcp,self',
  RANKWIRE_MCA_mrcache: 'slru',
});

const home = fs.mkdtempSync(join(tmpdir(), 'rankwire-package-'));
const tarballs = {};
let app, workshop;

// What `npm run` and the test runner put in the environment would steer the npm and node that we start.
const inherited = Object.entries(process.env).filter(
  ([name]) => !/^(npm_(?!config_(registry|cache))|NODE_TEST)/.test(name),
);

function run(cwd, command, args, env = {}) {
  const options = { cwd, env: { ...Object.fromEntries(inherited), ...env }, timeout: 300_000 };
  try {
    return execFileSync(command, args, { ...options, encoding: 'utf8', stdio: 'pipe' });
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout}`, { cause: error });
  }
}

function pack(folder, env) {
  const destination = fs.mkdtempSync(join(home, 'packed-'));
  const name = run(folder, 'npm', ['pack', '--silent', '--pack-destination', destination], env)
    .trim()
    .split('\n')
    .at(-1);
  return join(destination, name);
}

function emptyProject(name) {
  const folder = join(home, name);
  fs.cpSync(join(__dirname, 'app'), folder, { recursive: true });
  fs.writeFileSync(join(folder, 'package.json'), '{ "private": true }');
  return folder;
}

/** Builds a component package against the tarball, as its author would, and packs it. */
function buildPackage(folder) {
  const filter = (path) => !/\/(node_modules|dist)$/.test(path);
  fs.cpSync(join(ROOT, folder), join(workshop, folder), { recursive: true, filter });
  const PATH = join(ROOT, 'node_modules/.bin') + delimiter + process.env.PATH;
  return pack(join(workshop, folder), { PATH });
}

/** A PATH with no compiler, no make and no Python on it. */
function barePath() {
  const folder = join(home, 'bin');
  fs.mkdirSync(folder);
  for (const name of ['node', 'npm', 'sh']) {
    fs.symlinkSync(run(home, 'sh', ['-c', `command -v ${name}`]).trim(), join(folder, name));
  }
  return folder;
}

function checkJob(folder, program, node = process.execPath, env = choosing(EXAMPLES), by = 'tcp with slru') {
  const PATH = dirname(node) + delimiter + process.env.PATH;
  const output = run(folder, 'node_modules/.bin/rankwire', ['run', '-n', '2', program], { ...env, PATH });
  assert.deepEqual(output.trim().split('\n').sort(), [`rank 0 got 2 by ${by}`, `rank 1 got 1 by ${by}`]);
}

function checkEveryProgram(folder) {
  const strict = ['--strict', '--module', 'node20', '--target', 'es2022', '--types', 'node'];
  // The DOM's `Response`, `Blob` and `crypto` are stricter about buffers than Node's.
  for (const lib of ['es2023,esnext.disposable', 'es2023,esnext.disposable,dom'])
    run(folder, join(ROOT, 'node_modules/.bin/tsc'), [...strict, '--lib', lib, 'typed.mts']);
  for (const program of ['required.cjs', 'imported.mjs', 'typed.mjs']) checkJob(folder, program);
}

/** What a newcomer runs first, with no parameter set: the README's samples, and the heat solver. */
function checkMainJobs(folder) {
  const rankwire = (...args) => run(folder, 'node_modules/.bin/rankwire', args);
  const readme = fs.readFileSync(join(folder, 'node_modules/rankwire/README.md'), 'utf8');
  const samples = [...readme.matchAll(/^```js\n([^]*?)^```$/gm)];
  assert(samples.length > 0, 'the README has no sample');
  for (const [, code] of samples) {
    fs.writeFileSync(join(folder, 'job.mjs'), code);
    rankwire('run', '-n', '2', 'job.mjs');
  }
  fs.cpSync(join(ROOT, 'examples/heat'), join(folder, 'heat'), { recursive: true });
  const [alone, together] = ['1', '4'].map(
    (size) => /^sha256 \w+$/m.exec(rankwire('run', '-n', size, 'heat/heat.js', '--size', '48'))[0],
  );
  assert.equal(together, alone);
}

function checkRingAllreduce(folder) {
  const output = run(folder, 'node_modules/.bin/rankwire', ['run', '-n', '3', 'sum.cjs'], choosing(EXAMPLES));
  assert.deepEqual(output.trim().split('\n'), Array(3).fill('6 by ring'));
}

function runOwnTests(parent) {
  // The repository's own tests run the whole suite on tcp.
  const some = '--test-name-pattern=^delivery: sizes';
  run(join(workshop, parent, 'tcp-transport'), process.execPath, [some, 'test/conformance.test.js']);
  run(join(workshop, parent, 'slru-mrcache'), process.execPath, ['test/slru.test.js']);
}

before(() => {
  // Of the repository's development packages, only Node's own types are in reach of what is built here.
  fs.mkdirSync(join(home, 'node_modules/@types'), { recursive: true });
  fs.symlinkSync(join(ROOT, 'node_modules/@types/node'), join(home, 'node_modules/@types/node'));
  tarballs.rankwire = pack(ROOT);

  workshop = emptyProject('workshop');
  run(workshop, 'npm', [...INSTALL, tarballs.rankwire]);
  for (const example of EXAMPLES) tarballs[example] = buildPackage(`examples/${example}`);

  app = emptyProject('app');
  run(app, 'npm', [...INSTALL, ...Object.values(tarballs)], { PATH: barePath() });
});

after(() => fs.rmSync(home, { recursive: true, force: true }));

test('the tarball holds the build, the manual and the conformance suite, and nothing else', () => {
  const files = run(home, 'tar', ['-tzf', tarballs.rankwire]).trim().split('\n');
  const shipped =
    /^dist\/(index|component|library|(cli|components|config|framework|providers|test\/conformance)\/.*)\.(js|d\.ts)$/;
  const others = files.map((file) => file.replace('package/', '')).filter((file) => !shipped.test(file));
  assert.deepEqual(
    others.filter((file) => !/^(package\.json|LICENSE|README\.md|docs\/.*)$/.test(file)),
    [],
  );
  assert(files.includes('package/dist/test/conformance/rank.js'));
});

test('from the tarball, a job runs by require, by import and from strict TypeScript', () => {
  checkMainJobs(app);
  checkEveryProgram(app);
  checkRingAllreduce(app);
  checkJob(app, 'required.cjs', process.execPath, {}, 'shm with tree');
});

test('from a git URL, it does the same', () => {
  const folder = emptyProject('from-git');
  const commit = run(ROOT, 'git', ['rev-parse', 'HEAD']).trim();
  run(folder, 'npm', [...INSTALL, `git+file://${ROOT}#${commit}`, ...EXAMPLES.map((example) => tarballs[example])]);
  checkMainJobs(folder);
  checkEveryProgram(folder);
  checkRingAllreduce(folder);
});

test('the packages of release 0.1.0 compile against it, install beside it, and are the ones used', () => {
  const folder = emptyProject('with-released');
  run(folder, 'npm', [...INSTALL, tarballs.rankwire, ...RELEASED.map((name) => buildPackage(`test/released/${name}`))]);
  checkJob(folder, 'required.cjs', process.execPath, choosing(RELEASED));
  const { components } = JSON.parse(
    run(folder, 'node_modules/.bin/rankwire', ['info', 'transport', 'tcp', '--json'], choosing(RELEASED)),
  );
  assert.match(components[0].source, /^package "rankwire-tcp-transport"/);
  runOwnTests('test/released');
});

const lacksNode = !process.env.CI && !fs.existsSync(NEWEST_NODE);

test('on the newest Node.js, it does the same', { skip: lacksNode && `there is no ${NEWEST_NODE}` }, () => {
  assert(fs.existsSync(NEWEST_NODE), `there is no ${NEWEST_NODE}`);
  for (const program of ['required.cjs', 'imported.mjs', 'typed.mjs']) checkJob(app, program, NEWEST_NODE);
  checkJob(app, 'required.cjs', NEWEST_NODE, {}, 'shm with tree');
});

test("the examples pass their own tests, and the installed command finds a package's components by its name", () => {
  runOwnTests('examples');
  const ring = run(app, 'node_modules/.bin/rankwire', [
    'conform',
    'rankwire-ring-allreduce',
    '--quick',
    '--filter',
    'serves some call',
  ]);
  assert.match(ring, /^collectives ring.*[1-9]\d* passed, 0 failed/s);
  const output = run(app, 'node_modules/.bin/rankwire', ['conform', 'rankwire-slru-mrcache', '--filter', '^mrcache']);
  assert.match(output, /^mrcache slru.*[1-9]\d* passed, 0 failed/s);
});

test("without koffi's binary, importing works and init() says what is missing", () => {
  fs.rmSync(join(app, 'node_modules/@koromix'), { recursive: true });
  const script = "require('rankwire').init().catch((error) => console.log(error.code, error.message))";
  assert.match(run(app, process.execPath, ['-e', script]), /^UNAVAILABLE .*install @koromix\/koffi-linux/s);
});
