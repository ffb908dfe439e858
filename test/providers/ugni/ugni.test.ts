import { inspect } from '../../../index';
import { NO_COMPILER } from '../../support/c';
import { describeConformance } from '../../support/conformance';
import { runJob } from '../../support/job';
import { checksMatching, FAULTY_CACHES, runChecks } from '../../support/rdma-checks';
import { describeIf } from '../../support/requires';
import { onUgniEmulator } from '../../support/ugni';

describe('ugni without a Cray', () => {
  it('is not available, and says that it has only met an emulator', async () => {
    const { components } = await inspect({ params: { transport: '^ofi' } });
    expect(components.find(({ name }) => name === 'ugni')).toMatchObject({
      available: false,
      reason: expect.stringMatching(/no Gemini or Aries device/),
      description: expect.stringMatching(/emulator only/),
    });
  });
});

describeIf(NO_COMPILER)('ugni on the emulator', () => {
  const conforms = (title, params, options = {}, env = {}) =>
    describeConformance({ transport: 'ugni', ...onUgniEmulator(params, env), ...options }, title);
  const passes = (title, job, ...patterns) =>
    it(title, async () => {
      const { failures } = await runChecks({ ...job, checks: checksMatching(...patterns) });
      expect(failures).toEqual([]);
    });

  const registering = { filter: /^(mrcache|delivery|strided|windows|registration|random)(?!.*killed)/, quick: true };
  conforms('conforms with array, on Gemini', { mrcache: 'array' }, registering, { UGNI_EMULATOR_DEVICE: 'gemini' });

  passes(
    'registers only what it must',
    onUgniEmulator(),
    /at the threshold/,
    /shortest get/,
    /repeated large/,
    /spawn/,
  );
  passes('serves connections from outside the job', onUgniEmulator(), /outgrow/);
  passes(
    'copies when the memory descriptors run out',
    onUgniEmulator({}, { UGNI_EMULATOR_MAX_REGISTRATIONS: '2' }),
    /cannot be registered/,
  );
  passes('follows a raised FMA limit', onUgniEmulator({ transport_ugni_fma_put_limit: '64k' }), /at the threshold/);
  passes(
    'survives an overrun while stopped, and does atomics',
    { size: 4, ...onUgniEmulator({ transport_ugni_remote_queue_size: 2 }) },
    /event queue overruns/,
    /atomics/,
  );
  passes(
    'reports a failed transaction as a lost peer',
    onUgniEmulator({ component_packages: FAULTY_CACHES, mrcache: 'revoking' }),
    /device error/,
  );

  it('waits for a slow NIC as it closes, under fake timers too', async () => {
    const job = onUgniEmulator({}, { UGNI_EMULATOR_SLOW_UNBIND: '1' });
    const { results } = await runJob(job, async ({ runtime, world, require }) => {
      await world.barrier();
      const timers = require('@sinonjs/fake-timers').install({ toNotFake: ['nextTick'] });
      await runtime.close();
      timers.uninstall();
      return 'closed';
    });
    expect(results).toEqual(['closed', 'closed']);
  });

  it("publishes the limits of Cray's hardware", async () => {
    const { results } = await runJob(onUgniEmulator(), ({ world, rank }) => world.transportTo(1 - rank).attributes);
    expect(results[0]).toMatchObject({
      putLocalRegistrationThreshold: 4096,
      getLocalRegistrationThreshold: 0,
      getAlignment: 4,
      getLimit: 2 ** 20,
      registrationGranularity: 4096,
      capabilities: ['put', 'get', 'atomic64', 'atomic32'],
    });
  });

  it.each([
    ['without credentials', {}, { PMI_GNI_PTAG: undefined }, /PMI_GNI_PTAG is not set/],
    ['with refused credentials', {}, { PMI_GNI_PTAG: '0' }, /GNI_CdmAttach .* GNI_RC_PERMISSION_ERROR/],
    ['without its library', { transport_ugni_library: '/nowhere/libugni.so' }, {}, /cannot load \/nowhere/],
    ['with udreg', { transport_ugni_mrcache: 'udreg' }, {}, /libudreg's ABI is not public.*tree/],
  ])('says why it cannot open %s', async (_, params, env, message) => {
    const { results } = await runJob({ size: 1, init: false, ...onUgniEmulator(params, env) }, ({ rankwire }) =>
      rankwire.init().then(String, (error) => error.message),
    );
    expect(results[0]).toMatch(message);
  });
});
