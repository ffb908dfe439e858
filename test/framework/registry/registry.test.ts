import { defineComponent, defineFramework, param, RankwireError, Registry } from '../../../index';

const codec = defineFramework({ name: 'codec', description: 'Compresses', aliases: ['zip'] });
const missing = { query: () => ({ available: false, reason: 'no such library' }) };

function setUp(params, components) {
  const [events, warnings] = [[], []];
  const registry = new Registry({ params, env: {}, warn: (message) => warnings.push(message) });
  registry.addFramework(codec);
  for (const [name, definition] of Object.entries(components)) {
    const open = () => (events.push(`open ${name}`), { close: () => void events.push(`close ${name}`) });
    registry.register(defineComponent({ framework: codec, name, open, ...definition }));
  }
  registry.checkConfiguration();
  return { registry, events, warnings, openAll: () => registry.openAllSync(codec).map(({ name }) => name) };
}

const three = { low: { priority: 1 }, high: { priority: 9, aliases: ['tall'] }, middle: { priority: 5 } };

it('opens by priority, each once, and closes in reverse', async () => {
  const { registry, events, openAll } = setUp({}, three);
  expect((await registry.openBest(codec)).name).toBe('high');
  expect(events).toEqual(['open high']);
  expect(openAll()).toEqual(['high', 'middle', 'low']);
  await registry.close();
  await registry.close();
  expect(events).toEqual(['open high', 'open middle', 'open low', 'close low', 'close middle', 'close high']);
});

it.each([
  [{ codec: 'low, high' }, ['high', 'low']],
  [{ codec: '^high,middle' }, ['low']],
  [{ codec: '^high,^middle' }, ['low']],
  [{ zip: 'TALL' }, ['high']],
  [{ codec_low_priority: 20 }, ['low', 'high', 'middle']],
  [{ zip_tall_priority: -1 }, ['middle', 'low', 'high']],
])('%j selects %j', (params, expected) => {
  expect(setUp(params, three).openAll()).toEqual(expected);
});

it('refuses a selection that is mixed or misspelt, and warns of a misspelt exclusion', () => {
  expect(() => setUp({ codec: 'low,^high' }, three)).toThrow(/codec from init.*mixes including and excluding/);
  expect(() => setUp({ codec: 'hihg' }, three)).toThrow(/no codec component "hihg".*low, high, middle/);
  expect(setUp({ codec: '^midle' }, three).warnings).toEqual([expect.stringContaining('did you mean middle?')]);
});

it('passes over an unavailable component quietly, and a failed one with a warning', () => {
  const throwing = (error) => ({
    open() {
      throw error;
    },
  });
  const { registry, warnings, openAll } = setUp(
    { codec_absent_priority: 3 },
    {
      absent: missing,
      late: throwing(new RankwireError('UNAVAILABLE', 'no device')),
      broken: throwing(new Error('bang')),
      fine: {},
    },
  );
  expect(openAll()).toEqual(['fine']);
  expect(warnings).toEqual(['codec broken failed: bang; carrying on without it']);
  expect(registry.catalogueOf(codec).entries.map((entry) => entry.query())).toEqual([
    { status: 'unavailable', reason: 'no such library' },
    { status: 'unavailable', reason: 'no device' },
    { status: 'failed', reason: 'bang' },
    { status: 'available' },
  ]);
  expect(() => registry.openBestSync(codec)).toThrow('codec broken failed: bang');
});

it.each([
  ['its own', new RankwireError('RESOURCE_EXHAUSTED', 'no room')],
  ["Node's", Object.assign(new Error('full'), { code: 'EMFILE' })],
])('tries a component again after %s report of a shortage', (_, error) => {
  const open = jest.fn(() => ({}));
  open.mockImplementationOnce(() => {
    throw error;
  });
  const { registry } = setUp({}, { hungry: { open } });
  expect(() => registry.openBestSync(codec)).toThrow(expect.objectContaining({ code: 'RESOURCE_EXHAUSTED' }));
  expect(registry.openBestSync(codec).name).toBe('hungry');
});

it('never falls back from a component that was asked for by name', () => {
  const { registry, openAll } = setUp({ codec: 'absent,fine' }, { absent: missing, fine: { priority: 9 } });
  for (const open of [openAll, () => registry.openBestSync(codec)]) {
    expect(open).toThrow(
      expect.objectContaining({ code: 'UNAVAILABLE', message: expect.stringMatching(/absent.*no such library/) }),
    );
  }
});

it('says why each component is out when none can run', async () => {
  const { registry } = setUp({ codec: '^fine' }, { absent: missing, fine: {} });
  await expect(registry.openBest(codec)).rejects.toThrow(
    /absent: no such library; fine: left out by the parameter codec/,
  );
});

it('gives a component its parameters and counters, and keeps registries apart', () => {
  const counting = {
    params: { blockSize: param.size({ default: '1k', help: 'A size.' }) },
    open: ({ params, counters }) => ((counters.counter('bytes').value += params.blockSize), {}),
  };
  const registries = [{}, { codec_counting_block_size: '4k' }].map((params) => setUp(params, { counting }));
  for (const { openAll } of registries) openAll();
  expect(registries.map(({ registry }) => registry.counters.snapshot())).toEqual([
    { codec_counting_bytes: 1024 },
    { codec_counting_bytes: 4096 },
  ]);
});

it.each([
  [{ contractVersion: 99 }, /contract version 99.*version 1/],
  [{ name: 'select' }, /neither "select"/],
  [{ name: 'Bad_name' }, /must match/],
  [{ name: 'tall' }, /codec high is already registered/],
  [{ needs: ['memory'] }, /needs of "extra"/],
  [{ open: undefined }, /no open/],
  [{ framework: 'nothing' }, /unknown framework "nothing"/],
])('refuses to register %j', (change, message) => {
  const { registry } = setUp({}, three);
  const component = defineComponent({ framework: codec, name: 'extra', open: () => ({}), ...change });
  expect(() => registry.register(component, 'some-package')).toThrow(message);
  expect(() => registry.register(component, 'some-package')).toThrow(/some-package/);
});

it('closes the rest when one module fails to close', async () => {
  const stubborn = { open: () => ({ close: () => Promise.reject(new Error('stuck')) }) };
  const { registry, events, warnings, openAll } = setUp({}, { first: { priority: 1 }, stubborn });
  openAll();
  await registry.close();
  expect(events).toContain('close first');
  expect(warnings).toEqual([expect.stringContaining('stuck')]);
});

it('makes what a component needs when it opens, each service once, and closes them after it', async () => {
  const open = ({ store, pool, resolve }) => {
    expect([store.pool, resolve('pool')].map((each) => each === pool)).toEqual([true, true]);
    return { close: () => void events.push('close needy') };
  };
  const { registry, events, openAll } = setUp({}, { needy: { needs: { store: 'store', pool: 'pool' }, open } });
  for (const [token, needs] of Object.entries({ store: { pool: 'pool' }, pool: {}, unused: {} })) {
    const create = ({ pool }) => {
      events.push(`make ${token}`);
      return { pool, close: () => void events.push(`close ${token}`) };
    };
    registry.addService({ token, needs, create });
  }
  expect(events).toEqual([]);
  expect(openAll()).toEqual(['needy']);
  await registry.close();
  expect(events).toEqual(['make pool', 'make store', 'close needy', 'close store', 'close pool']);
});

it('fails a component that needs a service which does not exist', () => {
  const { registry } = setUp({}, { needy: { needs: { store: 'store' } } });
  expect(() => registry.openBestSync(codec)).toThrow('codec needy failed: there is no service "store"');
});
