import fc from 'fast-check';
import { readSocketAddress, socketAddress } from '../../../providers/base/lifeline';
import { whyUnreachable } from '../../../providers/ofi/address';
import { decodeName, encodeName, readMessage } from '../../../providers/ofi/messages';
import { attachRegion } from '../../../providers/ofi/registrar';
import { damaged, SEEDED, unlessMalformed } from '../../support/damaged-records';

const IP = { host: '127.0.0.1', hasTextNames: false };
const OWN_NAME = socketAddress({ host: '127.0.0.1', port: 4000 });
const read = (message: unknown, isFirst: boolean) =>
  unlessMalformed(() => readMessage(Buffer.from(JSON.stringify(message)), isFirst));

describe("an ofi peer's", () => {
  it('address is reachable only if all of it is whole', () => {
    const ours = { provider: 'tcp', protocol: 7, host: null, lifelines: [{ host: '127.0.0.1', port: 4000 }] };
    expect(whyUnreachable(ours, ours)).toBeNull();
    expect(whyUnreachable(ours, { ...ours, lifelines: [] })).toMatch(/malformed.*lifelines/);
    fc.assert(
      fc.property(damaged(ours), (theirs) => {
        if (whyUnreachable(ours, theirs) !== null) return;
        expect(theirs).toMatchObject({
          ...ours,
          lifelines: theirs.lifelines.map(socketAddress).map(readSocketAddress),
        });
      }),
      SEEDED,
    );
  });

  it('introduction gives two words of a ticket and a name of our own kind, or is refused', () => {
    const introduction = { ticket: [5, -6], name: encodeName(OWN_NAME, IP) };
    expect(read(introduction, true)).toEqual(introduction);
    expect(read(introduction, false)).toBeUndefined();
    fc.assert(
      fc.property(damaged(introduction), (sent) => {
        if (!read(sent, true)) return;
        expect(sent.ticket).toEqual([sent.ticket[0] | 0, sent.ticket[1] | 0]);
        const name = unlessMalformed(() => decodeName(sent.name, OWN_NAME, IP));
        if (name) expect([name.length, name.readUInt16LE()]).toEqual([OWN_NAME.length, OWN_NAME.readUInt16LE()]);
      }),
      SEEDED,
    );
  });

  it.each([
    [{ doubted: 9 }, /^{"doubted":\d{1,5}}$/],
    [{ stall: 'answer', shortage: 'EMFILE' }, /^{"stall":"(probe|answer|verdict)","shortage":"[ -~]*"}$/],
  ])('message %j keeps its form, or is refused', (message, form) => {
    expect([read(message, false), read(message, true)]).toEqual([message, undefined]);
    fc.assert(
      fc.property(damaged<object>(message), (sent) => form.test(JSON.stringify(read(sent, false) ?? message))),
      SEEDED,
    );
  });

  it('name fits the room that the provider reads, or is refused', () => {
    const decode = (name: Buffer, own: Buffer, hasTextNames: boolean) => {
      const format = { host: null, hasTextNames };
      return unlessMalformed(() => decodeName(encodeName(name, format), own, format))?.toString();
    };
    const text = Buffer.from('fi_shm://12:0:0\0');
    expect(decode(text, text, true)).toBe('fi_shm://12:0:0');
    expect(decode(Buffer.from(`fi_shm://${'1'.repeat(300)}`), text, true)).toBeUndefined();
    expect([32, 33].map((length) => decode(Buffer.alloc(length, 1), Buffer.alloc(32), false)?.length)).toEqual([
      32,
      undefined,
    ]);
  });

  it('memory key gives a whole address within the range, or is refused', () => {
    const withOrigin = fc
      .oneof(fc.double(), fc.nat(8192))
      .map((origin) => new Uint8Array(Float64Array.of(1, origin).buffer));
    fc.assert(
      fc.property(fc.oneof(fc.uint8Array({ maxLength: 20 }), withOrigin), (key) => {
        const { remoteAddress = 0 } = unlessMalformed(() => attachRegion(key, 4096)) ?? {};
        return Number.isInteger(remoteAddress) && remoteAddress >= 0 && remoteAddress <= 4096;
      }),
      SEEDED,
    );
  });
});
