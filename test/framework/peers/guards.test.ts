import { checkRecord, integerIn, matching, optional, recordOf, whyMalformed } from '../../../framework/peers/guards';

const FIELDS = { host: matching(/^\w+$/), port: optional(integerIn(1, 0xffff)) };

it.each([[{ host: 'a' }], [{ host: 'a', port: 1, addedLater: true }]])('%j passes', (record) => {
  expect(recordOf(FIELDS)(record)).toBe(true);
  expect(whyMalformed(record, FIELDS, 'address')).toBeNull();
  expect(checkRecord(record, FIELDS, 'address')).toBe(record);
});

it.each([
  [null, 'host'],
  [{ host: ['a'] }, 'host'],
  [{ host: 'a b' }, 'host'],
  [{ host: 'a', port: null }, 'port'],
  [{ host: 'a', port: 0x10000 }, 'port'],
])('%j is refused for its %s', (record, field) => {
  const message = `its address is malformed (no valid "${field}")`;
  expect(recordOf(FIELDS)(record)).toBe(false);
  expect(whyMalformed(record, FIELDS, 'address')).toBe(message);
  expect(() => checkRecord(record, FIELDS, 'address')).toThrow(
    expect.objectContaining({ code: 'INVALID_ARGUMENT', message }),
  );
});
