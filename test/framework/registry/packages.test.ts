import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';

const ROOT = join(__dirname, '../../..');
const home = realpathSync(mkdtempSync(join(tmpdir(), 'rankwire-packages-')));

const definition = (name: string, more = '') => `defineComponent({
  framework: 'mrcache', name: '${name}', ${more}
  params: { depth: param.size({ default: '1k', help: 'How deep.' }) },
  open: () => ({ createCache() {} }),
})`;
const commonJs = (exported: string) => `const { defineComponent, param } = require('rankwire'); ${exported}`;
const esModule = (exported: string) => `import { defineComponent, param } from 'rankwire'; ${exported}`;
const component = (name: string, more?: string) => commonJs(`module.exports = ${definition(name, more)}`);
const manifest = (name: string, fields = {}) => JSON.stringify({ name, ...fields });

const FILES: Record<string, string> = {
  // Tries each argument as the options of init(), and prints the cache in use or the error.
  'app/main.js': `
    (async () => {
      for (const options of process.argv.slice(2)) {
        const outcome = await require('rankwire').init({ job: false, ...JSON.parse(options) }).then(
          async (runtime) => [runtime.world.transportTo(0).mrcache, await runtime.close()][0],
          (error) => error.code + ': ' + error.message,
        );
        console.log(JSON.stringify(outcome));
      }
    })();`,
  'app/main.mjs': `import './main.js';`,
  'app/local.js': component('besideapp'),
  'elsewhere/local.js': component('besideshell'),
  'site/local.js': component('besidefile'),
  'site/node_modules/sitewide/index.js': component('sitewide'),
  'site/params.conf': 'component_packages = ./local.js, sitewide, plain',
  'site/missing.conf': '# A comment\ncomponent_packages = ./main.js',
  'app/node_modules/plain/index.js': component('plain'),
  'app/node_modules/@scope/compiled/index.js': commonJs(`exports.default = ${definition('compiled')}`),
  'app/node_modules/several/index.js': commonJs(`exports.components = [${definition('one')}, ${definition('two')}]`),
  'app/node_modules/awaiting/package.json': manifest('awaiting', { type: 'module', main: 'index.js' }),
  'app/node_modules/awaiting/index.js': esModule(`export default await ${definition('awaiting')}`),
  'app/node_modules/importonly/package.json': manifest('importonly', { exports: { import: './lib.mjs' } }),
  'app/node_modules/importonly/lib.mjs': esModule(`export default [${definition('importonly')}]`),
  'app/folder/package.json': manifest('unpublished', { exports: './lib.mjs' }),
  'app/folder/lib.mjs': esModule(`export default ${definition('folder')}`),
  'app/node_modules/bundled/index.js': component('bundled'),
  'app/node_modules/throwing/index.js': `throw new Error('no licence server')`,
  'app/node_modules/incomplete/index.js': `require('left-out')`,
  'app/node_modules/unbuilt/package.json': manifest('unbuilt', { main: 'dist/index.js' }),
  'app/node_modules/shapeless/index.js': `module.exports = () => {}`,
  'app/node_modules/empty/index.js': `module.exports = []`,
  'app/node_modules/twin/index.js': component('plain'),
  'app/node_modules/impostor/index.js': component('tree'),
  'app/node_modules/future/index.js': component('future', 'contractVersion: 99,'),
};

beforeAll(() => {
  for (const [name, text] of Object.entries(FILES)) {
    mkdirSync(dirname(join(home, name)), { recursive: true });
    writeFileSync(join(home, name), text);
  }
  mkdirSync(join(home, 'node_modules'));
  symlinkSync(ROOT, join(home, 'node_modules/rankwire'));
  const copy = join(home, 'app/node_modules/bundled/node_modules/rankwire');
  for (const part of ['package.json', 'dist']) cpSync(join(ROOT, part), join(copy, part), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'));
});

afterAll(() => rmSync(home, { recursive: true, force: true }));

function node(args: string[], env = {}, cwd = 'elsewhere') {
  const options = { cwd: join(home, cwd), env: { ...process.env, ...env }, encoding: 'utf8', timeout: 60_000 } as const;
  const { stdout, stderr, status } = spawnSync(process.execPath, args, options);
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
  return stdout;
}

function outcomes(paramSets: object[], env = {}, main = 'main.js'): string[] {
  const stdout = node([join(home, 'app', main), ...paramSets.map((params) => JSON.stringify({ params }))], env);
  return JSON.parse(`[${stdout.trim().split('\n')}]`);
}

describe('component_packages', () => {
  it.each(['main.js', 'main.mjs'])('loads each form of package from where the application %s lies', (main) => {
    const forms = {
      plain: 'plain',
      compiled: '@scope/compiled',
      two: 'several',
      awaiting: 'awaiting',
      importonly: 'importonly',
      folder: './folder',
      besideapp: './local.js',
      besideshell: `file://${home}/elsewhere/local.js`,
      besidefile: `${home}/site/local`,
    };
    const paramSets = Object.entries(forms).map(([mrcache, component_packages]) => ({ mrcache, component_packages }));
    expect(outcomes(paramSets, {}, main)).toEqual(Object.keys(forms));
  });

  it('takes a relative path in the environment from the working directory', () => {
    const env = { RANKWIRE_MCA_component_packages: './local.js', RANKWIRE_MCA_mrcache: 'besideshell' };
    expect(outcomes([{}], env)).toEqual(['besideshell']);
  });

  it('resolves from the file that names a package, and then from the application', () => {
    const names = ['besidefile', 'sitewide', 'plain'];
    expect(outcomes(names.map((mrcache) => ({ mrcache, param_files: '../site/params.conf' })))).toEqual(names);
  });

  it('loads a component built against another copy of rankwire, and a package that is named twice', () => {
    const paramSets = [
      { mrcache: 'bundled', component_packages: 'bundled', mrcache_bundled_depth: '2k' },
      { mrcache: 'plain', component_packages: 'plain,./node_modules/plain' },
    ];
    expect(outcomes(paramSets)).toEqual(['bundled', 'plain']);
  });

  it('names the package and the cause of each failure, and loads nothing unasked', () => {
    const failures: [object, RegExp][] = [
      [{ component_packages: 'absent' }, /^INVALID_PARAM: package "absent" .*not found from .*app.*install it/],
      [{ param_files: '../site/missing.conf' }, /^INVALID_PARAM: .*missing\.conf:2.*not found from \S*site;/],
      [{ component_packages: 'throwing' }, /^INVALID_COMPONENT: package "throwing" .*no licence server/],
      [{ component_packages: 'incomplete' }, /^INVALID_COMPONENT: package "incomplete" .*left-out/],
      [{ component_packages: 'unbuilt' }, /^INVALID_COMPONENT: package "unbuilt" .*dist\/index\.js/],
      [{ component_packages: 'shapeless' }, /^INVALID_COMPONENT: .*package "shapeless" .*defineComponent/],
      [{ component_packages: 'empty' }, /^INVALID_COMPONENT: package "empty" .*empty list/],
      [{ component_packages: 'plain,twin' }, /^INVALID_COMPONENT: .*"twin" .*already registered, from package "plain"/],
      [{ component_packages: 'impostor' }, /^INVALID_COMPONENT: .*"impostor" .*already registered, from rankwire/],
      [{ component_packages: 'future' }, /^INVALID_COMPONENT: .*package "future" .*contract version 99/],
      [{ component_packages: 'plain', mrcache_plain_depth: 'deep' }, /^INVALID_PARAM: mrcache_plain_depth = 'deep'/],
      [{ mrcache: 'plain' }, /^INVALID_PARAM: .*plain/],
    ];
    expect(outcomes(failures.map(([params]) => params))).toEqual(
      failures.map(([, message]) => expect.stringMatching(message)),
    );
  });

  it("shows a package's component and parameters in rankwire info", () => {
    const args = [join(ROOT, 'dist/cli/main.js'), 'info', '--json', '--mca', 'component_packages', 'plain'];
    const { components, params } = JSON.parse(node(args, { RANKWIRE_MCA_mrcache_plain_depth: '4k' }, 'app'));
    expect(components).toContainEqual(
      expect.objectContaining({ framework: 'mrcache', name: 'plain', available: true }),
    );
    expect(params).toContainEqual(
      expect.objectContaining({ name: 'mrcache_plain_depth', value: 4096, default: 1024, source: 'environment' }),
    );
  });
});
