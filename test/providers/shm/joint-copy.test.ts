import { CrossMemory } from '../../../providers/shm/cross-memory';
import { AWAITED, JointCopy } from '../../../providers/shm/joint-copy';
import { MappedGet } from '../../../providers/shm/mapped-get';
import { MIN_DATA_BYTES, ringBytes, RingReader, RingWriter } from '../../../providers/shm/ring';
import { addressOf } from '../../../framework/platform/block';

const [ID, SOURCE, TARGET, LENGTH] = [7, 2 ** 40, 2 ** 41, 100_001];

/** A getter and an owner on real rings. Their copies are recorded, and run `during`, which says if they succeed. */
function setUp(during) {
  const copies = [];
  const record = (who, target, length) => copies.push([who, target - TARGET, length]) > 0 && during[who](scene);
  const rings = [0, 1].map(() => ({ address: 0, buffer: new ArrayBuffer(ringBytes(MIN_DATA_BYTES)) }));
  const writers = rings.map((ring) => new RingWriter(ring, () => {}));
  const joints = writers.map((writer) => new JointCopy(writer, { value: 0 }));
  const process = {
    isOpen: true,
    hasEnded: false,
    hasClosed: false,
    read: (target, _, length) => record('getter', target, length),
    write: (_, target, length) => record('owner', target, length),
  };
  const [getter, owner] = joints.map((joint) => new CrossMemory(0, process, joint, () => process.hasClosed));
  const [atOwner, atGetter] = rings.map(
    (ring) => new RingReader(ring, null, Function.prototype, (note) => owner.help(note, atOwner.claim)),
  );
  owner.lend(ID, SOURCE, LENGTH);
  const read = () => getter.read(ID, SOURCE, new Uint8Array(0), TARGET, LENGTH);
  const pollOwner = () => (atOwner.hasFragment() && atOwner.deliver()) || true;
  const scene = { read, owner, joints, atOwner, atGetter, pollOwner, copies, process };
  return scene;
}

const SPLIT = 53_248;
const FIRST_HALF = ['getter', 0, SPLIT];
const secondHalf = (who) => [who, SPLIT, LENGTH - SPLIT];
const letOwnerHelp = ({ pollOwner }) => pollOwner();

it('leaves the second half to an owner that is polling', () => {
  const { read, copies, atGetter } = setUp({ getter: letOwnerHelp, owner: () => true });
  expect([read(), copies, atGetter.hasFragment()]).toEqual([true, [FIRST_HALF, secondHalf('owner')], false]);
});

it('takes it back from a busy owner, which then leaves it alone', () => {
  const { read, copies, pollOwner } = setUp({ getter: () => true });
  expect([read(), pollOwner(), copies]).toEqual([true, true, [FIRST_HALF, secondHalf('getter')]]);
});

it.each([
  ['has reclaimed', (owner) => owner.reclaim(ID)],
  ['lent only a part of', (owner) => owner.lend(ID, SOURCE, LENGTH - 1)],
])('never has the owner copy memory that it %s', (_, restrict) => {
  const { read, copies, owner } = setUp({ getter: letOwnerHelp });
  restrict(owner);
  read();
  expect(copies).toEqual([FIRST_HALF, secondHalf('getter')]);
});

it("fails, so that the message is streamed, if the owner's half does", () => {
  expect(setUp({ getter: letOwnerHelp, owner: () => false }).read()).toBe(false);
});

it.each(['hasEnded', 'hasClosed'])('fails if by the end the owner %s', (state) => {
  expect(setUp({ getter: ({ process }) => (process[state] = true) }).read()).toBe(false);
});

it.each([true, false])('stays open while the owner copies, and is woken (first half copied: %s)', (succeeds) => {
  const claimOnly = ({ joints, atOwner }) => joints[1].claim(atOwner.claim, 1) && succeeds;
  const { read, joints, atOwner, atGetter, copies } = setUp({ getter: claimOnly });
  expect([read(), read(), atGetter.hasFragment()]).toEqual([null, null, false]);
  joints[1].finish(atOwner.claim, true);
  expect([atGetter.hasFragment(), read(), copies]).toEqual([true, succeeds, [FIRST_HALF]]);
});

describe('a mapped get', () => {
  /** Its owner takes the second half, and is slow. */
  function setUpMapped(ownerWaits) {
    const [source, into] = [new Uint8Array(2 ** 19).fill(1), new Uint8Array(2 ** 19)];
    const joint = { offer: () => 2 ** 18, collect: () => AWAITED };
    const outcomes = [];
    const transfer = {
      remote: { mappedAt: addressOf(source) },
      remoteOffset: 0,
      localAddress: addressOf(into),
      localRegion: { heapOffset: 0 },
      length: into.length,
      ownerWaits,
      complete: (error) => outcomes.push(error?.code ?? 'done'),
    };
    const getter = new MappedGet(joint, null, null);
    getter.get(transfer);
    return { getter, joint, transfer, outcomes, source, into };
  }

  it("asks no help of a window's owner", () => {
    const { outcomes, source, into } = setUpMapped(false);
    expect([outcomes, Buffer.compare(source, into)]).toEqual([['done'], 0]);
  });

  it('stays open until the owner has finished, and no other starts', () => {
    const { getter, joint, transfer, outcomes } = setUpMapped(true);
    getter.onNote(new Float64Array(7));
    expect([outcomes, getter.get(transfer)]).toEqual([[], false]);
    joint.collect = () => -1;
    getter.onNote(new Float64Array(7));
    expect(outcomes).toEqual(['done']);
  });

  it("is failed by the owner's loss", () => {
    const { getter, outcomes } = setUpMapped(true);
    getter.close();
    expect(outcomes).toEqual(['PEER_LOST']);
  });
});
