import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import {
  ConnectedEndpoint,
  isLifelineAddress,
  Lifelines,
  listeningHosts,
  readSocketAddress,
  socketAddress,
} from '../../../providers/base/lifeline';
import { damaged, SEEDED } from '../../support/damaged-records';

const cleanUps = [];
afterEach(() => cleanUps.splice(0).forEach((cleanUp) => cleanUp()));

/** Members of one job, each with what it has heard from the others. A member's first message is "connected". */
function createMembers(size: number) {
  const members = Array.from({ length: size }, (_, rank) => {
    const links = new Map();
    const link = (other: number, address = members[other].lifelines.address) => {
      if (links.has(other)) return links.get(other);
      const peer = { address, label: `rank ${other}`, greeting: `${rank} to ${other}`, deliver() {}, lose() {} };
      const events = [];
      const lifeline = lifelines.connect(peer, address, {
        onMessage: (message) => events.push(message.toString()),
        onLost: (reason) => events.push(`lost: ${reason}`),
      });
      lifeline.send(Buffer.from('connected'));
      links.set(other, { peer, events, lifeline });
      return links.get(other);
    };
    const admit = (greeting: string) => {
      const match = new RegExp(`^(\\d) to ${rank}$`).exec(greeting);
      return match && link(Number(match[1])).peer;
    };
    const lifelines = new Lifelines(
      { job: { rank, size, singleHost: true }, admit },
      { interfaces: [], lossTimeout: 2000 },
    );
    cleanUps.push(() => lifelines.close());
    return { lifelines, link, heard: (other: number) => links.get(other)?.events ?? [] };
  });
  return members;
}

async function dispatchUntil(members, isDone: () => boolean) {
  for (const deadline = Date.now() + 20_000; !isDone(); await sleep(1)) {
    if (Date.now() > deadline) throw new Error(`never came true: ${isDone}`);
    for (const { lifelines } of members) lifelines.dispatch();
  }
}

async function startStranger(onConnection) {
  const server = createServer((socket) => onConnection(socket.on('error', () => {}).unref()));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanUps.push(() => server.close());
  return { host: '127.0.0.1', port: (server.address() as { port: number }).port };
}

function intrude({ lifelines }) {
  const socket = connect(lifelines.address[0]).on('error', () => {});
  cleanUps.push(() => socket.destroy());
  return socket.resume();
}

describe('a lifeline', () => {
  it.each([
    ['one side calls', false],
    ['both sides call at once', true],
  ])('carries messages in order, then reports the hang-up, when %s', async (_, both) => {
    const [a, b] = createMembers(2);
    if (both) b.link(0);
    a.link(1).lifeline.send(Buffer.from('first'));
    await dispatchUntil([a, b], () => b.heard(0).length === 2);
    b.link(0).lifeline.send(Buffer.from('reply'));
    await dispatchUntil([a, b], () => a.heard(1).length === 2);
    a.link(1).lifeline.send(Buffer.alloc(1024, 'x'));
    a.link(1).lifeline.send(Buffer.alloc(0));
    a.lifelines.close();
    await dispatchUntil([b], () => b.heard(0).length === 5);
    expect(a.heard(1)).toEqual(['connected', 'reply']);
    expect(b.heard(0)).toEqual(['connected', 'first', 'x'.repeat(1024), '', 'lost: it hung up']);
  });

  it('finds the peer among addresses where others answer, echo or stay silent', async () => {
    const [a, b, c] = createMembers(3);
    const wrong = [await startStranger(() => {}), await startStranger((socket) => socket.pipe(socket))];
    a.link(1, [...wrong, ...c.lifelines.address, ...b.lifelines.address, ...b.lifelines.address]);
    await dispatchUntil([a, b, c], () => b.heard(0).length > 0);
    a.link(1).lifeline.send(Buffer.from('hello'));
    await dispatchUntil([a, b, c], () => b.heard(0).length > 1);
    expect([a.heard(1), b.heard(0), c.heard(0)]).toEqual([['connected'], ['connected', 'hello'], []]);
  });

  it('reports each address that failed, and never from within connect', async () => {
    const [a, b, c] = createMembers(3);
    b.lifelines.close();
    a.link(1);
    a.link(2, [{ ...c.lifelines.address[0], host: 'nonsense' }]);
    expect([...a.heard(1), ...a.heard(2)]).toEqual([]);
    await dispatchUntil([a], () => a.heard(1).length > 0 && a.heard(2).length > 0);
    expect(a.heard(1)).toEqual([expect.stringMatching(/cannot connect.*127.0.0.1 port \d+.*ECONNREFUSED/)]);
    expect(a.heard(2)).toEqual(['lost: its lifeline address is malformed']);
  });

  it('outwaits the loss timeout for a peer that has not even accepted', async () => {
    const [a, b] = createMembers(2);
    a.link(1);
    const end = Date.now() + 3500;
    await dispatchUntil([a], () => Date.now() > end);
    await dispatchUntil([a, b], () => a.heard(1).length > 0);
    expect(a.heard(1)).toEqual(['connected']);
  });

  it('drops garbage, and holds few descriptors under a flood of silent connections', async () => {
    const [a, b] = createMembers(2);
    const before = readdirSync('/proc/self/fd').length;
    const noisy = ['GET / HTTP/1.1\r\n\r\n', '\xa1\x02\x00no', '\xa4\x00\x00'].map((text) =>
      intrude(b).setDefaultEncoding('latin1').end(text),
    );
    const silent = Array.from({ length: 200 }, () => intrude(b));
    const stillOpen = () => [...noisy, ...silent].filter((socket) => !socket.closed).length;
    await dispatchUntil([b], () => stillOpen() <= 64);
    expect(readdirSync('/proc/self/fd').length - before).toBeLessThanOrEqual(2 * 64 + 2);
    a.link(1);
    await dispatchUntil([a, b], () => b.heard(0).length > 0);
    expect(b.heard(0)).toEqual(['connected']);
  });

  it('calls again when it was displaced before its greeting was read', async () => {
    const [a, b] = createMembers(2);
    let calls = 0;
    const door = await startStranger((socket) => {
      if (calls++ === 0) socket.end(Uint8Array.of(0xa2, 0, 0));
      else socket.pipe(intrude(b)).pipe(socket);
    });
    a.link(1, [door]);
    await dispatchUntil([a, b], () => a.heard(1).length > 0);
    expect([calls, a.heard(1)]).toEqual([2, ['connected']]);
  });
});

describe('what a peer sends', () => {
  it('is a lifeline address only if every part of it makes a socket address', () => {
    const address = [
      { host: '127.0.0.1', port: 4000 },
      { host: '::1', port: 4001 },
    ];
    expect(isLifelineAddress(address)).toBe(true);
    fc.assert(
      fc.property(damaged(address), (sent) => {
        if (isLifelineAddress(sent)) expect(sent).toMatchObject(sent.map(socketAddress).map(readSocketAddress));
      }),
      SEEDED,
    );
  });

  it('reaches neither inet_pton as null nor inet_ntop cut short', () => {
    expect(() => socketAddress({ host: undefined, port: 1 })).toThrow(/not an IP address/);
    const whole = socketAddress({ host: '::1', port: 1 });
    expect([0, 1, 23].map((length) => readSocketAddress(whole.subarray(0, length)))).toEqual([null, null, null]);
  });

  it('ends its lifeline with one loss, whatever frames follow the greeting', async () => {
    const frame = (kind: number, body: Uint8Array, length = body.length) =>
      Buffer.concat([Uint8Array.of(kind, length, length >> 8), body]);
    const claimed = fc.option(fc.nat(0xffff), { nil: undefined, freq: 2 });
    const frames = fc.array(fc.tuple(fc.integer({ min: 0xa0, max: 0xa6 }), fc.uint8Array(), claimed), { maxLength: 5 });
    const property = fc.asyncProperty(frames, async (sent) => {
      const [, b] = createMembers(2);
      const opening = [frame(0xa1, Buffer.from('0 to 1')), frame(0xa3, Buffer.alloc(0))];
      intrude(b).end(Buffer.concat([...opening, ...sent.map((parts) => frame(...parts))]));
      const losses = () => b.heard(0).filter((event) => event.startsWith('lost: '));
      await dispatchUntil([b], () => losses().length > 0);
      expect(losses()).toEqual(b.heard(0).slice(-1));
      cleanUps.splice(0).forEach((cleanUp) => cleanUp());
    });
    await fc.assert(property, { ...SEEDED, numRuns: 50 });
  });

  it.each([
    [['{}', ''], true, 1],
    [[''], false, 0],
    [['{}', '{}', ''], false, 1],
  ])('makes an endpoint ready only by one offer and then the word: %j', (messages, isReady, offers) => {
    let listener;
    const connect = (_peer, _address, given) => ((listener = given), { send() {} });
    const endpoints = { all: new Set(), ending: new Set(), lifelines: { connect } };
    const takeOffer = jest.fn();
    const endpoint = Reflect.construct(ConnectedEndpoint, [{}, endpoints]);
    Object.assign(endpoint, { makeOffer: () => ({}), takeOffer }).start([]);
    for (const message of messages) listener.onMessage(Buffer.from(message));
    expect([endpoint.isReady, endpoints.ending.has(endpoint)]).toEqual([isReady, !isReady]);
    expect(takeOffer).toHaveBeenCalledTimes(offers);
  });
});

describe('the choice of interfaces', () => {
  it('is loopback for a job on one host', () => expect(listeningHosts(true, ['eth9'])).toEqual(['127.0.0.1']));
  it('takes names and addresses', () => expect(listeningHosts(false, ['lo', '127.0.0.1'])).toEqual(['127.0.0.1']));
  it('names the interfaces that exist when none matches', () =>
    expect(() => listeningHosts(false, ['absent0'])).toThrow(/absent0.*some of: .*lo/));
});
