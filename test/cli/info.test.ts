import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CLI, execute, ROOT } from '../support/launchers';

const WITHOUT_LIBFABRIC = { RANKWIRE_MCA_transport_ofi_library: 'libabsent.so' };
const info = (args) => execute([process.execPath, CLI, 'info', ...args.split(' ')], WITHOUT_LIBFABRIC);

describe('rankwire info', () => {
  test('gives every component and parameter as JSON', async () => {
    const { components, params } = JSON.parse(
      (await info('--json --mca btl_sm_priority 5 --mca bootstrap_tcp_token sesame')).stdout,
    );
    const named = (list, name) => list.find((item) => item.name === name);
    expect(named(components, 'shm')).toMatchObject({ framework: 'transport', available: true, priority: 5 });
    expect(named(components, 'shm').attributes.eagerLimit).toBeGreaterThan(0);
    expect(named(components, 'ofi')).toMatchObject({
      available: false,
      reason: expect.stringContaining('libabsent.so'),
    });
    expect(named(params, 'transport_shm_priority')).toMatchObject({
      value: 5,
      source: 'command-line',
      help: expect.any(String),
    });
    expect(named(params, 'bootstrap_tcp_token').value).toBe('<hidden>');
    expect(named(params, 'bootstrap_local_timeout')).toMatchObject({ value: 'inf', default: 'inf', source: 'default' });
  });

  test('says when hosts are joined by tcp for want of a library', async () => {
    const { stdout } = await info('transport');
    expect(stdout).toContain('messages go by tcp.\n  ofi would be chosen, but libabsent.so is missing.');
  });

  test('narrows to one component, saying why it cannot run and where values came from', async () => {
    const { stdout } = await info('btl ofi');
    expect(stdout).toMatch(/transport ofi: unavailable[^]*Why: .*libabsent.so/);
    expect(stdout).toContain(
      '= libabsent.so (from the environment (RANKWIRE_MCA_transport_ofi_library); default libfabric.so.1)',
    );
    expect(stdout).not.toMatch(/transport[ _]shm/);
  });

  test('hides deeper levels unless they have been set', async () => {
    const { stdout } = await info('--mca transport_shm_priority 5');
    expect(stdout).toContain('transport_shm_priority = 5');
    expect(stdout).not.toContain('transport_self_priority');
    expect(stdout).toMatch(/\d+ more parameters/);
  });

  test.each([
    ['trasnport', /did you mean transport\?/],
    ['--mca transport_shm_priority high', /transport_shm_priority = 'high' from the command line/],
  ])('refuses %s', async (args, message) => {
    expect(await info(args)).toMatchObject({ status: 1, stdout: '', stderr: expect.stringMatching(message) });
  });
});

test('docs/parameters.md is current (npm run docs rewrites it)', async () => {
  const { stdout } = await execute([process.execPath, join(ROOT, 'scripts/parameters-page.js')]);
  expect(stdout).toContain('`transport_shm_priority`');
  expect(readFileSync(join(ROOT, 'docs/parameters.md'), 'utf8')).toBe(stdout);
});
