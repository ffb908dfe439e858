import { MemoryKind } from '../../../framework/contracts/memory';
import { JointCopy } from '../../../providers/shm/joint-copy';
import { Keys } from '../../../providers/shm/keys';
import { MIN_DATA_BYTES, ringBytes, RingReader, RingWriter } from '../../../providers/shm/ring';

const [SOURCE, TARGET, LENGTH] = [2 ** 40, 2 ** 41, 100_001];
const regionAt = (address) => ({
  kind: MemoryKind.UnregisteredHost,
  address,
  length: LENGTH,
  bufferId: 1,
  allocationAddress: address,
  allocationLength: LENGTH,
  heapOffset: -1,
});

/** A getter and an owner on real rings. Their copies are recorded, and run `during`, which says if they succeed. */
function setUp(during) {
  const [copies, outcomes] = [[], []];
  const record = (who, target, length) => copies.push([who, target - TARGET, length]) > 0 && during[who](scene);
  const rings = [0, 1].map(() => ({ address: 0, buffer: new ArrayBuffer(ringBytes(MIN_DATA_BYTES)) }));
  const writers = rings.map((ring) => new RingWriter(ring, () => {}));
  const keys = new Keys(0);
  const registration = keys.register(regionAt(SOURCE));
  const peer = {
    read: (target, _, __, length) => record('getter', target, length),
    process: { isOpen: true, hasEnded: false, write: (_, target, length) => record('owner', target, length) },
  };
  const [getter, owner] = writers.map((writer) => new JointCopy(writer, peer, keys, { value: 0 }));
  const [pollOwner, pollGetter] = [owner, getter].map((side, i) => {
    const reader = new RingReader(rings[i], null, Function.prototype, (numbers) => side.onNote(numbers, reader.claim));
    return () => (reader.hasFragment() ? (reader.deliver(), 1) : 0);
  });
  const transfer = {
    remote: { id: registration.id, address: SOURCE },
    remoteOffset: 0,
    localAddress: TARGET,
    localRegion: regionAt(TARGET),
    length: LENGTH,
    ownerWaits: true,
    complete: (error) => outcomes.push(error?.code ?? 'done'),
  };
  const scene = { getter, transfer, pollOwner, pollGetter, copies, outcomes, peer, keys, registration, writers };
  return scene;
}

const SPLIT = 53_248;
const FIRST_HALF = ['getter', 0, SPLIT];
const secondHalf = (who) => [who, SPLIT, LENGTH - SPLIT];
const letOwnerHelp = ({ pollOwner }) => pollOwner() >= 0;

it('leaves the second half to an owner that is polling', () => {
  const { getter, transfer, copies, outcomes, pollGetter } = setUp({ getter: letOwnerHelp, owner: () => true });
  getter.get(transfer);
  pollGetter();
  expect([copies, outcomes]).toEqual([[FIRST_HALF, secondHalf('owner')], ['done']]);
});

it('takes it back from a busy owner, which then leaves it alone', () => {
  const { getter, transfer, copies, outcomes, pollOwner } = setUp({ getter: () => true });
  getter.get(transfer);
  pollOwner();
  expect([copies, outcomes]).toEqual([[FIRST_HALF, secondHalf('getter')], ['done']]);
});

it('never reads memory that the owner no longer exposes', () => {
  const { getter, transfer, copies, keys, registration } = setUp({ getter: letOwnerHelp });
  keys.deregister(registration);
  getter.get(transfer);
  expect(copies).toEqual([FIRST_HALF, secondHalf('getter')]);
});

it("asks no help of a window's owner", () => {
  const { getter, transfer, copies } = setUp({ getter: letOwnerHelp });
  getter.get({ ...transfer, ownerWaits: false });
  expect(copies).toEqual([['getter', 0, LENGTH]]);
});

it("fails, so that the message is streamed, if the owner's half does", () => {
  const { getter, transfer, outcomes } = setUp({ getter: letOwnerHelp, owner: () => false });
  getter.get(transfer);
  expect(outcomes).toEqual(['UNAVAILABLE']);
});

describe('while the owner is still copying', () => {
  const [COPYING, COPIED] = [-1, -2];
  function getWithSlowOwner(firstHalfSucceeds) {
    const scene = setUp({ getter: ({ writers }) => (writers[0].claim[0] = COPYING) && firstHalfSucceeds });
    scene.getter.get(scene.transfer);
    return scene;
  }

  it.each([
    [true, 'done'],
    [false, 'UNAVAILABLE'],
  ])('the get stays open, and no other starts (first half copied: %s)', (firstHalfSucceeds, outcome) => {
    const { getter, transfer, outcomes, writers, pollGetter } = getWithSlowOwner(firstHalfSucceeds);
    const sayFinished = () => [writers[1].writeNote(new Float64Array(7)), pollGetter()];
    sayFinished();
    expect([outcomes, getter.get(transfer)]).toEqual([[], false]);
    writers[0].claim[0] = COPIED;
    sayFinished();
    expect(outcomes).toEqual([outcome]);
  });

  it("the owner's death fails it", () => {
    const { getter, outcomes, peer } = getWithSlowOwner(true);
    peer.process.hasEnded = true;
    getter.close();
    expect(outcomes).toEqual(['PEER_LOST']);
  });
});
