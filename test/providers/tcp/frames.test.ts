import fc from 'fast-check';
import { BYTE } from '../../../framework/memory/elements';
import { BufferPool, frameBytes, FrameType } from '../../../providers/tcp/frames';
import { FrameReader } from '../../../providers/tcp/reader';
import { FrameWriter } from '../../../providers/tcp/writer';
import { scriptedStream } from '../../support/scripted-stream';

const MAX_FRAGMENT = 100_000;
const pool = new BufferPool(MAX_FRAGMENT);

const lengths = fc.oneof(fc.nat(40), fc.nat(MAX_FRAGMENT), fc.constant(MAX_FRAGMENT));
const fragments = fc
  .array(fc.tuple(fc.nat(), lengths), { minLength: 1, maxLength: 8 })
  .map((all) => all.map(([tag, length]) => ({ tag, data: Buffer.alloc(length, `${tag} and `) })));
const steps = fc
  .array(fc.oneof(fc.integer({ min: 1, max: 30 }), fc.nat(200_000)), { maxLength: 4 })
  .map((some) => [...some, 5000]);

/** By the short way and the general one in turn, into a stream that takes only `room` at a time. */
function encode(all, room) {
  const stream = scriptedStream([], room);
  const writer = new FrameWriter(stream, pool, { looks: 0 }, { mayBatch: () => true });
  for (const { tag, data } of all) {
    if (tag % 2 && writer.write(0, 1, tag, 0, data, BYTE, data.length)) continue;
    while (!writer.send(Int32Array.of(0, 1, tag, 0), data, 0, data.length));
  }
  while (!writer.flush());
  return Buffer.concat(stream.written);
}

function decode(bytes, cuts) {
  const chunks = [];
  for (let at = 0, turn = 0; at < bytes.length; at += chunks.at(-1).length) {
    chunks.push(bytes.subarray(at, at + cuts[turn++ % cuts.length]));
  }
  const unread = chunks[0].length < 100 ? chunks.shift() : Buffer.alloc(0);
  const got = [];
  const into = Buffer.alloc(MAX_FRAGMENT);
  const onFrame = (type, header, data, offset, length) => {
    if (type === FrameType.Fragment)
      got.push({ tag: header[2], data: Buffer.from(data.slice(offset, offset + length)) });
  };
  const destinationOf = (header, length) => (header[2] % 2 ? null : new Uint8Array(length));
  const reader = new FrameReader(scriptedStream(chunks), pool, { onFrame, destinationOf }, unread);
  for (let turn = 0; reader.deliver() || reader.ending === null; turn++) {
    const length = turn % 2 && reader.hasFragment(0) ? reader.read(1, -1, into, BYTE, into.length) : -1;
    if (length >= 0) got.push({ tag: reader.lastB, data: Buffer.from(into.subarray(0, length)) });
  }
  return { got, ending: reader.ending };
}

const areEqual = (got, sent) =>
  got.length === sent.length && got.every(({ tag, data }, i) => tag === sent[i].tag && data.equals(sent[i].data));

it('carries fragments whole and in order, however the stream cuts them, and pads them with zeros', () => {
  const arrives = (sent, room, cuts) => {
    const bytes = encode(sent, room);
    const last = sent.at(-1).data.length;
    expect(bytes.subarray(bytes.length - (-last & 7)).some(Boolean)).toBe(false);
    const { got, ending } = decode(bytes, cuts);
    expect([areEqual(got, sent), ending]).toEqual([true, 'closed']);
  };
  fc.assert(fc.property(fragments, steps, steps, arrives), { seed: 1 });
});

it('delivers what came before a damaged prefix, and never more than a fragment may hold', () => {
  const word = fc.oneof(fc.integer(), fc.constantFrom(-1, MAX_FRAGMENT + 1, 2 ** 31 - 1, FrameType.Ack));
  const survives = (sent, cuts, choice, index, value) => {
    const bytes = encode(sent, [Infinity]);
    const intact = sent.slice(0, choice % sent.length);
    bytes.writeInt32LE(
      value,
      intact.reduce((sum, { data }) => sum + frameBytes(data.length), 4 * index),
    );
    const { got, ending } = decode(bytes, cuts);
    expect(areEqual(got.slice(0, intact.length), intact)).toBe(true);
    expect(got.every(({ data }) => data.length <= MAX_FRAGMENT)).toBe(true);
    const isImpossible = index === 0 ? value !== FrameType.Ack : value < 0 || value > MAX_FRAGMENT;
    if (isImpossible) expect([got.length, ending]).toEqual([intact.length, 'damaged']);
  };
  fc.assert(fc.property(fragments, steps, fc.nat(), fc.nat(1), word, survives), { seed: 1 });
});
