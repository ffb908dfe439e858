import fc from 'fast-check';
import { Inbox } from '../../../providers/ofi/inbox';
import { PACKET_OVERHEAD, PREFIX_BYTES, unitsOf, WINDOW } from '../../../providers/ofi/packet';

function createInbox() {
  const delivered = [];
  const deliver = (header, data, offset, length) => delivered.push({ kind: header[0], end: offset + length, length });
  return { delivered, inbox: new Inbox({ address: null, label: '', greeting: '', deliver, lose() {} }) };
}

function packetOf(kind: number, length: number, claimed = length) {
  const words = new Int32Array(Math.ceil((PACKET_OVERHEAD + length) / 4));
  words.set([claimed, kind], PREFIX_BYTES / 4);
  return [new Uint8Array(words.buffer), words, PACKET_OVERHEAD + length] as const;
}

describe("ofi's inbox", () => {
  it('delivers in the order sent, whatever the order of arrival, also where positions wrap', () => {
    const packets = fc.array(fc.record({ length: fc.nat(20_000), arrival: fc.nat() }), { maxLength: 40 });
    fc.assert(
      fc.property(packets, fc.constantFrom(0, 65_500), (sent, start) => {
        const { inbox, delivered } = createInbox();
        let next = (inbox.position = start);
        const numbered = sent.map(({ length, arrival }, kind) => {
          const position = next;
          next = (next + unitsOf(PACKET_OVERHEAD + length)) % 65_536;
          return { position, arrival, packet: packetOf(kind, length) };
        });
        for (const { position, packet } of numbered.sort((a, b) => a.arrival - b.arrival)) {
          expect(inbox.accept(position, ...packet)).toBe(true);
          packet[0].fill(255);
        }
        expect(delivered).toMatchObject(sent.map(({ length }, kind) => ({ kind, length })));
      }),
      { seed: 1 },
    );
  });

  it('delivers nothing from outside a packet, whatever it holds', () => {
    const words = fc.array(fc.oneof(fc.integer(), fc.integer({ min: -4, max: 40 })), { minLength: 4, maxLength: 40 });
    fc.assert(
      fc.property(words, fc.nat(3), (content, cut) => {
        const { inbox, delivered } = createInbox();
        const slot = Int32Array.from([...content, ...Array(20).fill(0)]);
        const packetBytes = 4 * content.length - cut;
        inbox.accept(0, new Uint8Array(slot.buffer), slot, packetBytes);
        return delivered.every(({ end, length }) => length >= 0 && end <= packetBytes);
      }),
      { seed: 1, numRuns: 1000 },
    );
  });

  it('refuses a packet beyond the window, and a fragment that overruns its packet', () => {
    const { inbox, delivered } = createInbox();
    expect(inbox.accept(WINDOW + 1, ...packetOf(1, 8))).toBe(false);
    for (const claimed of [9, -1, 2 ** 31 - 1]) {
      expect(inbox.accept(inbox.position, ...packetOf(1, 8, claimed))).toBe(false);
    }
    expect(delivered).toEqual([]);
  });
});
