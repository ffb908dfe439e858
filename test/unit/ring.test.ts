import fc from 'fast-check';
import { Poller } from '../../providers/shm/poller';
import { MIN_DATA_BYTES, ringBytes, RingReader, RingWriter } from '../../providers/shm/ring';

const DATA_BYTES = MIN_DATA_BYTES;

function setUp() {
  const mapping = { address: 0, buffer: new ArrayBuffer(ringBytes(DATA_BYTES)) };
  const [received, woken] = [[], { reader: 0, writer: 0 }];
  const writer = new RingWriter(mapping, () => woken.reader++);
  const deliver = (header, data, offset, length) =>
    received.push(`${header} ${Buffer.from(data.subarray(offset, offset + length)).toString('hex')}`);
  const reader = new RingReader(mapping, { deliver }, () => woken.writer++);
  return { writer, reader, received, woken };
}

it('delivers every fragment whole and in order, across the wrap of its area and of its counters', () => {
  const length = fc.oneof(fc.nat(70), fc.nat(DATA_BYTES / 4));
  const keepsOrder = (lengths) => {
    const { writer, reader, received } = setUp();
    const sent = Array.from({ length: 1200 }, (_, i) => {
      const [header, data] = [Int32Array.of(i, -i, 2 ** 31 - 1, 0), Buffer.alloc(lengths[i % lengths.length], `${i},`)];
      if (!writer.write(header, data, 0, data.length)) {
        while (reader.read() > 0);
        expect(writer.write(header, data, 0, data.length)).toBe(true);
      }
      return `${header} ${data.toString('hex')}`;
    });
    while (reader.read() > 0);
    expect(received.join()).toBe(sent.join());
  };
  fc.assert(fc.property(fc.array(length, { minLength: 1 }), keepsOrder), { seed: 1, numRuns: 15 });
});

it('wakes each side once, and only when it has asked', () => {
  const { writer, reader, woken } = setUp();
  const write = () => writer.write(new Int32Array(4), new Uint8Array(8), 0, 8);
  write();
  expect(woken).toEqual({ reader: 0, writer: 0 });
  reader.read();
  reader.requestWakeUp();
  while (write());
  writer.requestWakeUp();
  while (reader.read() > 0);
  expect(woken).toEqual({ reader: 1, writer: 1 });
});

it('looks once more, before a long sleep, for a fragment whose writer missed the request for a wake-up', async () => {
  const { writer, reader, received } = setUp();
  const poller = new Poller();
  const write = () => writer.write(new Int32Array(4), new Uint8Array(8), 0, 8);
  poller.heat(reader);
  for (let i = 0; i < 200; i++) expect([write(), poller.poll()]).toEqual([true, 1]);
  expect(poller.prepareToSleep()).toBe(1);
  write();
  await new Promise((resolve) => setTimeout(resolve, 2));
  expect([poller.prepareToSleep(), poller.poll(), received.length]).toEqual([0, 1, 201]);
  // Having slept, it is fenced for, and needs no second look.
  expect(poller.prepareToSleep()).toBe(Infinity);
});
