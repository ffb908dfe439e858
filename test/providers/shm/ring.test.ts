import fc from 'fast-check';
import { BYTE, elementTypeOf } from '../../../framework/memory/elements';
import { Poller } from '../../../providers/shm/poller';
import { MIN_DATA_BYTES, ringBytes, RingReader, RingWriter } from '../../../providers/shm/ring';

const DATA_BYTES = MIN_DATA_BYTES;

function setUp() {
  const mapping = { address: 0, buffer: new ArrayBuffer(ringBytes(DATA_BYTES)) };
  const [received, woken] = [[], { reader: 0, writer: 0 }];
  const writer = new RingWriter(mapping, () => woken.reader++);
  const deliver = (header, data, offset, length) =>
    received.push(`${header} ${Buffer.from(data.subarray(offset, offset + length)).toString('hex')}`);
  const reader = new RingReader(mapping, { deliver }, () => woken.writer++);
  const write = (header = [1, 0, 0, 0], data = new Uint8Array(8)) => writer.write(...header, data, BYTE, data.length);
  const drain = () => {
    while (reader.hasFragment()) reader.deliver();
  };
  return { writer, reader, received, woken, write, drain };
}

it('delivers every fragment whole and in order, across the wrap of its area and of its counters', () => {
  const length = fc.oneof(fc.nat(70), fc.nat(DATA_BYTES / 4));
  const keepsOrder = (lengths) => {
    const { write, drain, received } = setUp();
    const sent = Array.from({ length: 1200 }, (_, i) => {
      const [header, data] = [Int32Array.of(i, -i, 2 ** 31 - 1, 0), Buffer.alloc(lengths[i % lengths.length], `${i},`)];
      if (!write(header, data)) {
        drain();
        expect(write(header, data)).toBe(true);
      }
      return `${header} ${data.toString('hex')}`;
    });
    drain();
    expect(received.join()).toBe(sent.join());
  };
  fc.assert(fc.property(fc.array(length, { minLength: 1 }), keepsOrder), { seed: 1, numRuns: 15 });
});

it('lets a receive take only a whole message that is for it', () => {
  const { writer, reader } = setUp();
  const [data, into] = [Float32Array.of(1, 2, 3), new Float32Array(4)];
  const type = elementTypeOf(data);
  writer.write(0, 5, 7, 0, data, type, 12);
  const doubles = new Float64Array(2);
  expect([
    reader.read(4, 7, into, type, 16),
    reader.read(5, 6, into, type, 16),
    reader.read(5, 7, into, type, 8),
    reader.read(5, 7, doubles, elementTypeOf(doubles), 16),
  ]).toEqual([-1, -1, -1, -1]);
  expect([reader.read(5, -1, into, type, 16), reader.lastB, ...into]).toEqual([12, 7, 1, 2, 3, 0]);
  expect(reader.hasFragment(10)).toBe(false);
});

it('wakes each side once, and only when it has asked', () => {
  const { writer, reader, woken, write, drain } = setUp();
  write();
  expect(woken).toEqual({ reader: 0, writer: 0 });
  drain();
  reader.requestWakeUp();
  while (write());
  writer.requestWakeUp();
  drain();
  expect(woken).toEqual({ reader: 1, writer: 1 });
});

it('looks once more, before a long sleep, for a fragment whose writer missed the request for a wake-up', async () => {
  const { write, reader, received } = setUp();
  const poller = new Poller();
  poller.heat(reader);
  for (let i = 0; i < 200; i++) expect([write(), poller.poll()]).toEqual([true, 1]);
  expect(poller.prepareToSleep()).toBe(1);
  write();
  await new Promise((resolve) => setTimeout(resolve, 2));
  expect([poller.prepareToSleep(), poller.poll(), received.length]).toEqual([0, 1, 201]);
  // Having slept, it is fenced for, and needs no second look.
  expect(poller.prepareToSleep()).toBe(Infinity);
});
