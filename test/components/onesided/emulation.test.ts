import fc from 'fast-check';
import { Accumulators } from '../../../components/onesided/accumulator';
import { LocalPart, PartTable } from '../../../components/onesided/local-part';
import { Requester } from '../../../components/onesided/requester';
import { Responder } from '../../../components/onesided/responder';
import {
  ATOMIC_BYTES,
  REPLY_ERRORS,
  Kind,
  MAX_BODY_BYTES,
  MAX_REQUESTS,
  RECORD_BYTES,
} from '../../../components/onesided/wire';
import { dataViewOf, writeAtomic, writeRecord } from '../../../components/onesided/wire';
import { decodeDescriptor, encodeDescriptor } from '../../../components/rma/descriptor';
import { Memory } from '../../../framework/memory/memory';
import { HostPayload } from '../../../framework/memory/host-payload';

const [MARGIN, SIZE] = [64, 64];
const memory = new Memory({ value: 0 });
const payloadOf = (bytes) => new HostPayload(memory, bytes, 0, bytes.length);
const accumulators = new Accumulators(null);
const REPLACE_DOUBLES = accumulators.of('replace', 'Float64Array').code;

/** A target whose part lies between two margins, and a peer that keeps what it is sent. */
function setUp({ readOnly = false, hasRoom = true, sameNamespace = true } = {}) {
  const around = new Uint8Array(SIZE + 2 * MARGIN);
  const shared = {
    memory,
    parts: new PartTable(),
    typerep: { payloadOf: (_, bytes) => payloadOf(bytes) },
    accumulators,
    rma: { attach: () => null },
  };
  const namespace = {};
  const part = new LocalPart(shared, namespace, { memory: around.subarray(MARGIN, MARGIN + SIZE), readOnly });
  const answers = [];
  const peer = {
    namespace: sameNamespace ? namespace : {},
    maxFragment: 512,
    lost: null,
    trySend: (_kind, _id, status) => hasRoom && answers.push(REPLY_ERRORS[status] ?? 'ok') > 0,
    schedule() {},
  };
  const responder = new Responder(shared, peer, new Uint8Array(MAX_BODY_BYTES));
  const ask = (kind, body, code = REPLACE_DOUBLES) => (
    responder.onRequest(Int32Array.of(kind, 1, part.id, code), body, 0, body.length),
    answers.at(-1)
  );
  return { around, part, ask };
}

function record(offset, length, bytes = 0) {
  const body = new Uint8Array(RECORD_BYTES + bytes).fill(1);
  writeRecord(dataViewOf(body, 0, body.length), 0, offset, length);
  return body;
}

function fetchAdd(offset) {
  const body = new Uint8Array(ATOMIC_BYTES);
  writeAtomic(dataViewOf(body, 0, body.length), { operation: 'fetchAdd', offset, operand: 1n, expected: 0n });
  return body;
}

const askEach = (ask, offset) => [
  ask(Kind.put, record(offset, 8, 8)),
  ask(Kind.get, record(offset, 8)),
  ask(Kind.atomic, fetchAdd(offset)),
  ask(Kind.accumulate, record(offset, 8, 8)),
];

describe('the target of an emulated operation', () => {
  it.each([SIZE - 7, SIZE, -8, 0.5, 2 ** 32, NaN, Infinity])('refuses 8 bytes at %d', (offset) => {
    const { around, ask } = setUp();
    expect(askEach(ask, offset)).toEqual(Array(4).fill('OUT_OF_BOUNDS'));
    expect(around.some(Boolean)).toBe(false);
    expect(askEach(ask, SIZE - 8)).toEqual(Array(4).fill('ok'));
  });

  it("refuses to change a read-only part, and hides a closed part or another connection's", () => {
    expect(askEach(setUp({ readOnly: true }).ask, 0)).toEqual([
      'ACCESS_DENIED',
      'ok',
      'ACCESS_DENIED',
      'ACCESS_DENIED',
    ]);
    expect(askEach(setUp({ sameNamespace: false }).ask, 0)).toEqual(Array(4).fill('CLOSED'));
    const { part, ask } = setUp();
    part.withdraw();
    expect(askEach(ask, 0)).toEqual(Array(4).fill('CLOSED'));
  });

  it('drops a peer that asks for more replies than it reads, or for one that is too long', () => {
    const { ask } = setUp({ hasRoom: false });
    for (let n = 0; n < MAX_REQUESTS; n++) ask(Kind.get, record(0, SIZE));
    expect(() => ask(Kind.get, record(0, SIZE))).toThrow('unanswered');
    expect(() => setUp().ask(Kind.get, Buffer.concat(Array(9).fill(record(0, SIZE))))).toThrow('would not fit');
    expect(() => setUp().ask(Kind.put, record(0, 8, 7))).toThrow('cut short');
  });

  it('accumulates only whole elements, with an operator that exists', () => {
    const { around, ask } = setUp();
    expect(ask(Kind.accumulate, record(4, 8, 8))).toBe('TRANSFER_FAILED');
    expect(ask(Kind.accumulate, record(8, 4, 4))).toBe('TRANSFER_FAILED');
    for (const code of [-1, 1000]) expect(() => ask(Kind.accumulate, record(0, 8, 8), code)).toThrow('no such');
    expect(around.some(Boolean)).toBe(false);
  });

  it('writes nothing outside the part, whatever a request holds', () => {
    const near = fc.integer({ min: -SIZE, max: 2 * SIZE });
    const piece = fc.oneof(
      fc.tuple(near, near, fc.nat(SIZE)).map((fields) => record(...fields)),
      near.map(fetchAdd),
      fc.uint8Array(),
    );
    const kind = fc.constantFrom(Kind.put, Kind.get, Kind.accumulate, Kind.atomic, Kind.relay);
    const property = fc.property(kind, fc.array(piece, { maxLength: 3 }), (which, pieces) => {
      const { around, ask } = setUp();
      try {
        ask(which, Buffer.concat(pieces));
      } catch {
        // The peer is dropped.
      }
      return !around.fill(0, MARGIN, MARGIN + SIZE).some(Boolean);
    });
    fc.assert(property, { seed: 4, numRuns: 500 });
  });
});

describe('the origin of emulated operations', () => {
  function origin(direction, lengths) {
    const sent = [];
    const peer = { maxFragment: 65536, lost: null, send: (_kind, id, _part, _c, body) => sent.push([id, body.length]) };
    const requester = new Requester(peer, new Uint8Array(MAX_BODY_BYTES));
    for (const length of lengths) {
      const payload = payloadOf(new Uint8Array(length));
      requester.addRange(1, { direction, payload, position: 0, offset: 0, length, start: () => true, done() {} });
    }
    requester.pump();
    return { requester, sent };
  }

  it('packs small ranges into one request, and holds back what is beyond its credit', () => {
    expect(origin('put', Array(1000).fill(8)).sent).toEqual([[1, 1000 * (RECORD_BYTES + 8)]]);
    const { requester, sent } = origin('put', [16 << 20]);
    expect(sent).toHaveLength(8);
    requester.onReply(1, -1, new Uint8Array(0), 0, 0);
    expect(sent).toHaveLength(9);
  });

  it('drops a peer whose reply has the wrong length or answers nothing', () => {
    const { requester } = origin('get', [8]);
    expect(() => requester.onReply(1, -1, new Uint8Array(9), 0, 9)).toThrow('answers no request');
    expect(() => requester.onReply(2, -1, new Uint8Array(8), 0, 8)).toThrow('answers no request');
  });
});

it('a damaged descriptor is refused, or is still a range whose edges fit within it', () => {
  const edge = fc.uint8Array({ maxLength: 7 });
  const fields = fc.record({
    address: fc.nat(),
    length: fc.integer({ min: 14 }),
    key: fc.uint8Array(),
    head: edge,
    tail: edge,
  });
  const property = fc.property(fields, fc.nat(19), fc.nat(255), fc.nat(8), (descriptor, at, byte, cut) => {
    const encoded = encodeDescriptor(descriptor);
    expect(encodeDescriptor(decodeDescriptor(encoded))).toEqual(encoded);
    encoded[at] = byte;
    const damaged = decodeDescriptor(encoded.subarray(0, encoded.length - cut));
    if (damaged === null) return true;
    const { address, length, head, tail } = damaged;
    return [address, length].every(Number.isSafeInteger) && address >= 0 && head.length + tail.length <= length;
  });
  fc.assert(property, { seed: 4, numRuns: 300 });
});
