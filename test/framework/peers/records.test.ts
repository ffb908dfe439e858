import fc from 'fast-check';
import { Revocation } from '../../../components/collectives/base/revocation';
import { readSummary } from '../../../components/onesided/summary';
import { RankwireError } from '../../../framework/errors';
import { checkAddressRecord } from '../../../framework/peers/address';
import { WIRE_VERSION } from '../../../framework/peers/wire-version';
import { whyUnreachable } from '../../../providers/shm/address';
import { readKey } from '../../../providers/shm/keys';
import { damages } from '../../support/damage';

const RUNS = { seed: 1, numRuns: 1000 };
const isWhole = (value, min = 0) => Number.isSafeInteger(value) && value >= min;
const areStrings = (values) => values.every((value) => typeof value === 'string');

/** `read` takes the whole record. It refuses a damaged one with one of `codes`, unless that `isUsable` still. */
function checkReader(record, read, codes, isUsable) {
  expect(read(record)).toEqual(record);
  let refusals = 0;
  const refusesOrIsUsable = (damage) => {
    let accepted;
    try {
      accepted = read(damage(record));
    } catch (error) {
      refusals++;
      return error instanceof RankwireError && codes.includes(error.code);
    }
    return isUsable(accepted);
  };
  fc.assert(fc.property(damages, refusesOrIsUsable), RUNS);
  expect(refusals).toBeGreaterThan(RUNS.numRuns / 2);
}

it('a damaged record is refused', () => {
  const offers = [{ name: 'shm', priority: 80, maxFragment: 16384, address: null }];
  checkReader(
    { wireVersion: WIRE_VERSION, offers, refusals: ['ofi: absent'] },
    (record) => checkAddressRecord(record, 'rank 1'),
    ['REFUSED'],
    ({ wireVersion, offers, refusals }) =>
      wireVersion === WIRE_VERSION &&
      areStrings([...refusals, ...offers.map(({ name }) => name)]) &&
      offers.every(({ priority, maxFragment }) => Number.isFinite(priority) && isWhole(maxFragment, 512)),
  );
});

it('a damaged shm address is out of reach', () => {
  const own = { realm: { user: '0' }, socket: `rankwire-${'0'.repeat(32)}`, heap: { pid: 7, fd: 20, inode: 99 } };
  const read = (address) => {
    const obstacle = whyUnreachable(own, address);
    if (obstacle !== null) throw new RankwireError('UNREACHABLE', obstacle);
    return address;
  };
  checkReader(
    own,
    read,
    ['UNREACHABLE'],
    ({ realm, socket, heap }) =>
      realm.user === '0' && socket === own.socket && isWhole(heap.pid, 1) && isWhole(heap.fd) && isFinite(heap.inode),
  );
});

describe('at the creation of a window', () => {
  const read = (record) => readSummary(Buffer.from(JSON.stringify(record)), 1);

  it('a damaged summary is a mismatch', () => {
    checkReader(
      { id: 1, size: 8, readOnly: false, nicWidths: 12, descriptors: [['shm', 'AAAA']] },
      read,
      ['MISMATCH'],
      ({ id, size, readOnly, nicWidths, descriptors }) =>
        (id | 0) === id &&
        isWhole(size) &&
        typeof readOnly === 'boolean' &&
        (nicWidths & 12) === nicWidths &&
        descriptors.every(([name, text]) => areStrings([name, text])),
    );
    expect(() => readSummary(Buffer.from('{"id'), 1)).toThrow(expect.objectContaining({ code: 'MISMATCH' }));
  });

  it('a damaged refusal gives no code that does not exist', () => {
    const refuses = (damage) =>
      expect(() => read(damage({ code: 'CLOSED', message: 'why' }))).toThrow(
        expect.objectContaining({ code: expect.stringMatching(/^(CLOSED|MISMATCH)$/) }),
      );
    fc.assert(fc.property(damages, refuses), { seed: 1 });
  });
});

it('a damaged notice of a failed collective revokes nothing', () => {
  const word = fc.oneof(fc.nat(4), fc.constantFrom(-1, 2 ** 30, 2 ** 31 - 1), fc.integer());
  const text = fc.oneof(fc.constantFrom('group\nwhy', 'group', ''), fc.string({ unit: 'binary' }));
  const isHeardOnlyIfWhole = (low, high, cause, text) => {
    const [states, data] = [{}, Buffer.from(text)];
    const namespace = { stateOf: (_owner, name, create) => (states[`group ${name}`] ??= create()) };
    const hear = () =>
      Revocation.hear({ namespace, label: 'rank 1' }, Int32Array.of(0, low, high, cause), data, 0, data.length);
    const isIndex = low >= 0 && low < 2 ** 30 && high >= 0 && high < 2 ** 23;
    const isValid = isIndex && cause >= 0 && cause < 4 && text.includes('\n');
    if (isValid) hear();
    else expect(hear).toThrow('not a revocation');
    expect(Revocation.of(namespace, text.split('\n')[0]).index).toBe(isValid ? high * 2 ** 30 + low : Infinity);
  };
  fc.assert(fc.property(word, word, word, text, isHeardOnlyIfWhole), RUNS);
});

it('a damaged shm key opens nothing beyond the allocation that it names', () => {
  const number = fc.constantFrom(0, 64, 4096, 4160, -1, 0.5, NaN, Infinity, 2 ** 53);
  const staysWithin = (fields) => {
    const read = () => readKey(new Uint8Array(Float64Array.from(fields).buffer), 4096, 64);
    const [, heapOffset, start, length] = fields;
    const covers = [heapOffset, start, length].every(Number.isSafeInteger) && start <= 4096 && start + length >= 4160;
    if (fields.length === 4 && heapOffset >= 0 && covers)
      expect(read()).toMatchObject({ heapOffset, allocationLength: length });
    else expect(read).toThrow(expect.objectContaining({ code: 'OUT_OF_BOUNDS' }));
  };
  fc.assert(fc.property(fc.array(number, { minLength: 3, maxLength: 5 }), staysWithin), RUNS);
});
