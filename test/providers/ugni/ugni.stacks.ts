import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { NO_COMPILER } from '../../support/c';
import { describeConformance } from '../../support/conformance';
import { describeIf } from '../../support/requires';
import { onUgniEmulator } from '../../support/ugni';

describeIf(NO_COMPILER)('ugni on the emulator', () => {
  const conforms = (title, params, options = {}, env = {}) =>
    describeConformance({ transport: 'ugni', ...onUgniEmulator(params, env), ...options }, title);

  const registering = { filter: /^(mrcache|delivery|strided|windows|registration|random)(?!.*killed)/, quick: true };
  const cramped = { transport_ugni_local_queue_size: 2, transport_ugni_credits: 2 };
  conforms('conforms with tree', { mrcache: 'tree' }, { quick: true });
  conforms('conforms with none, and the smallest queues', { mrcache: 'none', ...cramped }, registering);

  it('shows in the registration benchmark what the caches and the threshold save', () => {
    const args = [join(__dirname, '../../bench/registration.js'), '--emulator', '--json', '--operations', '100'];
    const rows = JSON.parse(execFileSync(process.execPath, args, { encoding: 'utf8' }));
    expect(rows.map((row) => `${row.put}, ${row.mrcache}: ${row.registrationsPerThousand}`)).toEqual([
      'reused buffer, none: 1000',
      'reused buffer, array: 10',
      'reused buffer, tree: 10',
      'threshold on, none: 0',
      'threshold off, bounced, none: 0',
      'threshold off, none: 1000',
      'threshold off, tree: 10',
    ]);
  });
});
