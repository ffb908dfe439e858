import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { commandLineEnvironment, Configuration, formatValue, param, RankwireError } from '../../config';
import { parseConfFile } from '../../config/conf-file';
import { parseJsonFile } from '../../config/json-file';

const SHM = {
  eagerLimit: param.size({ default: '4k', min: 64, max: '1m', help: 'Largest eager message.' }),
  mode: param.enum({ default: 'auto', values: ['auto', 'copy'], help: '' }),
};
const TRANSPORT = { select: param.list({ default: '', help: '' }) };
const SEEDED = { seed: 2718, numRuns: 300 };

let root;
let warnings;
beforeEach(() => {
  root = mkdtempSync(join(tmpdir(), 'rankwire-config-'));
  warnings = [];
});
afterEach(() => rmSync(root, { recursive: true }));

function save(name, content) {
  const file = join(root, name);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, content);
  return file;
}

function configure({ env = {}, ...options } = {}) {
  const isolated = { HOME: join(root, 'home'), RANKWIRE_SYSCONFDIR: join(root, 'etc'), ...env };
  return new Configuration({ ...options, env: isolated, warn: (message) => warnings.push(message) });
}

const read = (declaration, value) => configure({ params: { x_y: value } }).declare('x', { y: declaration }).y;
const fromFile = (content, name = 'site.conf') => configure({ params: { param_files: save(name, content) } });
const invalid = (pattern) =>
  expect.objectContaining({ code: 'INVALID_PARAM', message: expect.stringMatching(pattern) });

describe('values', () => {
  const kinds = {
    size: param.size({ default: 0, help: '' }),
    integer: param.integer({ default: 0, help: '' }),
    count: param.integer({ default: 'inf', min: 1, help: '' }),
    duration: param.duration({ default: 0, help: '' }),
    boolean: param.boolean({ default: true, help: '' }),
    enum: SHM.mode,
    list: TRANSPORT.select,
    string: param.string({ default: 'a', help: '' }),
    auto: param.size({ default: null, help: '' }),
  };

  test.each([
    ['size', '64k', 65536],
    ['size', ' 64 KB ', 65536],
    ['size', '1.5MiB', 1572864],
    ['size', '0x1b', 27],
    ['size', '010', 10],
    ['size', '1e6', 1e6],
    ['size', '1t', 2 ** 40],
    ['size', 'INF', Infinity],
    ['size', Infinity, Infinity],
    ['size', 12n, 12],
    ['integer', '-3', -3],
    ['count', 'inf', Infinity],
    ['duration', '200us', 0.2],
    ['duration', '1.5s', 1500],
    ['duration', 250, 250],
    ['boolean', 'No', false],
    ['boolean', 'off', false],
    ['boolean', 0, false],
    ['boolean', 'YES', true],
    ['enum', 'Copy', 'copy'],
    ['list', ' shm , self,', ['shm', 'self']],
    ['list', ['shm ', 'self'], ['shm', 'self']],
    ['list', '', []],
    ['string', 'auto', 'auto'],
    ['auto', 'Auto', null],
    ['auto', null, null],
    ['auto', '1k', 1024],
  ])('%s reads %p as %p', (kind, given, value) => expect(read(kinds[kind], given)).toEqual(value));

  test.each([
    ...['12abc', 'abc', '', '-1', '1.9', '1,5k', '1e400', '9e15k', 'k', NaN, true, null, [1], () => 1].map((x) => [
      'size',
      x,
    ]),
    ['integer', 'inf'],
    ['integer', 0.5],
    ['count', 0],
    ['duration', '5 parsecs'],
    ['duration', -1],
    ['boolean', ''],
    ['boolean', 'maybe'],
    ['enum', 'zero'],
    ['list', [1]],
    ['string', 'a\0b'],
    ['string', ['a']],
  ])('%s refuses %p', (kind, given) => expect(() => read(kinds[kind], given)).toThrow(invalid(/^x_y = .* expected /)));

  test('a refusal names the parameter, its origin and what is allowed', () => {
    const config = fromFile('\nbtl_sm_eager_limit = 2m\n');
    expect(() => config.declare('transport_shm', SHM, ['btl_sm'])).toThrow(
      invalid(
        /^transport_shm_eager_limit \(as btl_sm_eager_limit\) = '2m' from .*site.conf:2 .*at least 64 and at most 1MiB/,
      ),
    );
  });

  test("a bad default is the component's fault", () => {
    expect(() => configure().declare('x', { y: param.size({ default: 'big', help: '' }) })).toThrow(
      expect.objectContaining({ code: 'INVALID_COMPONENT' }),
    );
  });

  test('printed sizes and durations read back the same', () => {
    const roundTrips = (kind, value) => expect(read(kinds[kind], formatValue(kind, value))).toBe(value);
    fc.assert(
      fc.property(fc.nat(), fc.nat(20), (number, shift) => {
        roundTrips('size', number * 2 ** shift);
        roundTrips('duration', number);
        roundTrips('duration', (number % 1000) / 1000);
      }),
      { ...SEEDED, numRuns: 50 },
    );
  });
});

describe('sources', () => {
  const ORDER = [
    'override',
    'command-line',
    'environment',
    'program',
    'param-file',
    'user-file',
    'system-file',
    'default',
  ];

  test.each(ORDER)('%s outranks all that follow it', (strongest) => {
    const valueOf = (source) => (source === 'default' ? 4096 : 100 + ORDER.indexOf(source));
    const has = (source) => ORDER.indexOf(source) >= ORDER.indexOf(strongest);
    const text = (source) => (has(source) ? `transport_shm_eager_limit = ${valueOf(source)}` : '');
    save('etc/mca-params-override.conf', text('override'));
    save('etc/mca-params.conf', text('system-file'));
    save('home/.rankwire/mca-params.conf', text('user-file'));
    const config = configure({
      commandLine: has('command-line') ? [['transport_shm_eager_limit', `${valueOf('command-line')}`]] : [],
      env: has('environment') ? { rankwire_mca_Transport_SHM_eager_limit: `${valueOf('environment')}` } : {},
      params: {
        param_files: save('listed.conf', text('param-file')),
        transport: { shm: { eagerLimit: has('program') ? valueOf('program') : undefined } },
      },
    });
    expect(config.declare('transport_shm', SHM).eagerLimit).toBe(valueOf(strongest));
    expect(config.originOf('transport_shm_eager_limit').source).toBe(strongest);
    expect(warnings).toEqual(strongest === 'override' ? [expect.stringMatching(/--mca.*administrator/)] : []);
  });

  test("a launcher's --mca outranks its ranks' environment", () => {
    const env = { ...commandLineEnvironment([['btl', 'a b&c=d,^e']], {}), RANKWIRE_MCA_transport: 'ofi' };
    expect(configure({ env }).declare('transport', TRANSPORT, ['btl']).select).toEqual(['a b&c=d', '^e']);
  });

  test('a synonym in a weak source does not beat the name in a strong one', () => {
    const config = configure({ params: { btl: 'ofi' }, env: { RANKWIRE_MCA_transport: '"shm"' } });
    expect(config.declare('transport', TRANSPORT, ['btl']).select).toEqual(['shm']);
  });

  test('the earlier listed file wins, and a file lists others relative to itself', () => {
    save('home/.rankwire/mca-params.conf', 'param_files = a.conf, ~/b.conf');
    save('home/.rankwire/a.conf', 'transport_shm_eager_limit = 1k');
    save('home/b.conf', 'transport_shm_eager_limit = 2k\ntransport_shm_mode = copy');
    expect(configure().declare('transport_shm', SHM)).toEqual({ eagerLimit: 1024, mode: 'copy' });
  });

  test('an unknown name warns once, with a suggestion', () => {
    const config = configure({
      env: { RANKWIRE_MCA_transport_shm_eagre_limit: '1k' },
      params: { btl_sm_mode: 'copy' },
    });
    config.declare('transport_shm', SHM, ['btl_sm']);
    config.warnAboutUnknown();
    config.warnAboutUnknown();
    expect(warnings).toEqual([
      expect.stringMatching(/eagre_limit.*environment.*did you mean transport_shm_eager_limit\?/),
    ]);
  });

  test('a deprecated parameter works, and warns only when set', () => {
    const table = { old: param.integer({ default: 1, deprecated: 'use x_new', help: '' }) };
    configure().declare('x', table);
    expect(configure({ params: { x_old: 2 } }).declare('x', table).old).toBe(2);
    expect(warnings).toEqual([expect.stringMatching(/x_old .* deprecated: use x_new/)]);
  });

  test('the report gives value, default, file and line', () => {
    const config = fromFile('{\n"transport": {\n"shm": { "eager_limit": "8k" } } }', 'site.json');
    config.declare('transport_shm', SHM);
    expect(config.report()[1]).toMatchObject({
      name: 'transport_shm_eager_limit',
      value: 8192,
      default: 4096,
      source: 'param-file',
      file: join(root, 'site.json'),
      line: 3,
      help: 'Largest eager message.',
    });
  });

  test('params that are not a finite tree of objects are refused', () => {
    const cycle = {};
    cycle.again = cycle;
    for (const params of [cycle, 'transport=shm', [], null])
      expect(() => configure({ params })).toThrow(invalid(/params/));
  });
});

describe('parameter files', () => {
  const CLEAN = 'transport = shm,self\ntransport_shm_eager_limit = 8k\n';
  const utf16 = (text) => Buffer.from(text, 'utf16le');

  test.each(
    Object.entries({
      'a byte-order mark': `\uFEFF${CLEAN}`,
      CRLF: CLEAN.replaceAll('\n', '\r\n'),
      CR: CLEAN.replaceAll('\n', '\r'),
      'UTF-16 LE': utf16(`\uFEFF${CLEAN}`),
      'UTF-16 BE': utf16(`\uFEFF${CLEAN}`).swap16(),
      'UTF-16 without a mark': utf16(CLEAN),
      quotes: `transport = "shm, self" # both\ntransport_shm_eager_limit='8k'`,
      'curly quotes': `transport = “shm,self”\ntransport_shm_eager_limit\u00a0=\u00a08k`,
      comments: `# a\n// b\n/* c\ntransport = ofi */\ntransport = shm,self\t# d\ntransport_shm_eager_limit = 8k // e`,
      'upper case': 'TRANSPORT = shm,self\nTRANSPORT_SHM_EAGER_LIMIT = 8K',
      'shell exports': 'export RANKWIRE_MCA_transport=shm,self\nexport transport_shm_eager_limit=8k',
      options: '--mca transport shm,self\n-mca transport_shm_eager_limit 8k',
      'a repeated name': `transport = ofi\n${CLEAN}`,
      'flat JSON': '\uFEFF{ "transport": ["shm", "self"], /* c */ "transport.shm.eager_limit": 8192, }',
      'nested JSON': '{ "transport": { "shm": { "eagerLimit": "8k" }, "select": "shm,self" } }',
    }),
  )('one with %s reads like a clean one', (_name, content) => {
    const config = fromFile(content);
    expect(config.declare('transport', TRANSPORT).select).toEqual(['shm', 'self']);
    expect(config.declare('transport_shm', SHM).eagerLimit).toBe(8192);
    config.warnAboutUnknown();
    expect(warnings).toEqual([]);
  });

  test.each(
    [
      ['a = 1\n[section]', /:2: expected "name = value"/],
      ['a = "open', /:1: .*closing quote/],
      ['-mca a 1 -mca b 2', /:1: expected one setting a line/],
      ['\n/* open\na = 1', /:2: the comment is never closed/],
      ['{\n"a": 1\n"b": 2}', /:3: not valid JSON/],
      ['{"a":'.repeat(50_000), /nested more than 8 deep/],
      [`{"a":${'['.repeat(50_000)}`, /may hold only strings/],
      ['#'.repeat(2 ** 20 + 1), /limit of 1MiB/],
    ].map(([content, message]) => [message, content]),
  )('a bad one is refused with %p', (message, content) => {
    expect(() => fromFile(content)).toThrow(invalid(message));
  });

  test('a listed file that is missing, a directory or endless is refused by name', () => {
    for (const file of [join(root, 'missing.conf'), root, '/dev/zero']) {
      expect(() => configure({ params: { param_files: file } })).toThrow(invalid(`parameter file ${file}`));
    }
  });

  test('one of the largest size reads, and its unknown names do not flood the output', () => {
    const config = fromFile(`${'a=1\n'.repeat(2 ** 17)}b = 1${' '.repeat(2 ** 19 - 6)}2`);
    expect(config.declare('b', { select: param.string({ default: '', help: '' }) }).select).toHaveLength(2 ** 19 - 4);
    config.warnAboutUnknown();
    expect(warnings).toHaveLength(21);
  });

  test('settings survive any layout, with their line numbers', () => {
    const blank = fc.constantFrom('', ' ', '\t ');
    const entry = fc.record({
      name: fc.stringMatching(/^[a-z][a-z0-9_]{0,12}$/),
      value: fc.stringMatching(/^[\w,^.=:-]{0,12}$/),
      blank,
      quote: fc.constantFrom('', '"', "'"),
      comment: fc.constantFrom('', ' # "x" = y'),
    });
    fc.assert(
      fc.property(fc.array(entry), fc.constantFrom('\n', '\r\n'), (entries, newline) => {
        const lines = entries.map((e) =>
          [e.blank, e.name, e.blank, '=', e.blank, e.quote, e.value, e.quote, e.comment].join(''),
        );
        const expected = entries.map(({ name, value }, index) => ({ name, value, origin: { line: index + 1 } }));
        expect(parseConfFile(lines.join(newline), {})).toEqual(expected);
      }),
      SEEDED,
    );
  });

  test('any text either parses or is refused with its line', () => {
    const unit = fc.constantFrom(
      ...'{}[]":,=#\'\\ \n\r\0a1',
      '/*',
      '*/',
      '"a"',
      'null',
      '"__proto__"',
      'export ',
      '--mca ',
    );
    fc.assert(
      fc.property(fc.string({ unit, maxLength: 30 }), fc.constantFrom(parseConfFile, parseJsonFile), (text, parse) => {
        try {
          return parse(text, { file: 'f' }).every(({ name, origin }) => typeof name === 'string' && origin.line >= 1);
        } catch (error) {
          return error.code === 'INVALID_PARAM' && /^f:\d+: /.test(error.message);
        }
      }),
      { ...SEEDED, numRuns: 2000 },
    );
  });
});

test('an error from a second copy of rankwire is a RankwireError', () => {
  jest.isolateModules(() => {
    const second = require('../../config').RankwireError;
    expect(second).not.toBe(RankwireError);
    expect(new second('CLOSED', '') instanceof RankwireError).toBe(true);
  });
  expect(new Error() instanceof RankwireError).toBe(false);
});

test("says once per job that Open MPI's own parameters do not apply, and still guesses at a misspelt one", () => {
  const file = save('openmpi.conf', 'pml = ^ucx\nmtl = ^ofi\nbtl_base_warn_component_unused = 0\nbtl_sm_mod = copy');
  for (const PMI_RANK of ['0', '1']) {
    const config = configure({ params: { param_files: file }, env: { PMI_RANK } });
    config.declare('transport', TRANSPORT, ['btl']);
    config.declare('transport_shm', SHM, ['btl_sm']);
    config.warnAboutUnknown();
  }
  expect(warnings).toEqual([
    expect.stringMatching(/do not apply.*: pml, mtl, btl_base_warn_component_unused \(from .*openmpi.conf\)$/),
    ...Array(2).fill(expect.stringContaining('did you mean btl_sm_mode?')),
  ]);
});

test('mentions inf where none is refused, if inf is allowed', () => {
  expect(() => read(param.size({ default: 0, help: '' }), 'none')).toThrow(invalid(/for no limit, give inf$/));
  expect(() => read(SHM.eagerLimit, 'none')).toThrow(invalid(/at most 1MiB$/));
});
