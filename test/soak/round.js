const assert = require('node:assert/strict');
const { assertBytes, KiB, MiB, range, seededRandom } = require('../../dist/test/conformance/tools');

const CEILINGS = [64, 64, 64, 2 * KiB, 2 * KiB, 40 * KiB, 160 * KiB, 2 * MiB];

const noise = seededRandom(1);
/** All data is cut from this, since making it anew would take longer than moving it. */
const NOISE = new Uint8Array(3 * MiB).map(() => 1 + noise(255));

const mix = (hash, key) => Math.imul(hash ^ (hash >>> 15) ^ key, 0x85ebca6b) + 1;

/**
 * One act of one round, as one rank plays it. What is sent follows from the seed, so the receiver knows every byte.
 * A rank plays its whole part even after a death, or the living would wait for it.
 */
class Round {
  constructor({ runtime, team, keys, totals, losses }) {
    Object.assign(this, { runtime, team, keys, totals, losses });
    this.ranks = range(team.size);
    this.others = this.ranks.filter((rank) => rank !== team.rank);
    /** Gives the same numbers on every rank, so all must draw alike. */
    this.shared = this.randomFor();
    this.own = this.randomFor(-1, team.rank);
    this.ceiling = CEILINGS[this.shared(CEILINGS.length)];
    /** How often to repeat a call: short ones often enough to take the paths kept for loops. */
    this.repeats = 1 + this.shared(Math.min(200, Math.ceil((256 * KiB) / this.ceiling)));
    this.allocated = [];
  }

  randomFor(...keys) {
    return seededRandom([...this.keys, ...keys, keys.length].reduce(mix, 0));
  }

  sizeOf(...keys) {
    const random = this.randomFor(...keys);
    return random(1 + (this.ceiling >> random(4)));
  }

  bytesOf(size, ...keys) {
    const start = this.randomFor(...keys, -2)(NOISE.length - size);
    return NOISE.slice(start, start + size);
  }

  messageOf(...keys) {
    return this.bytesOf(this.sizeOf(...keys), ...keys);
  }

  /** Ordinary memory, or now and then memory that peers can map. It lasts until `end`. */
  buffer(size) {
    if (this.own(3) > 0) return new Uint8Array(size);
    this.allocated.push(this.runtime.alloc(size));
    return this.allocated.at(-1);
  }

  /** Calls a method or its Sync twin, by this rank's own choice. */
  call(object, method, ...args) {
    this.blocks ??= this.own(2) === 0;
    return object[this.blocks ? `${method}Sync` : method](...args);
  }

  check(actual, expected) {
    const bytesOf = ({ buffer, byteOffset, byteLength }) => new Uint8Array(buffer, byteOffset, byteLength);
    assertBytes(bytesOf(actual), bytesOf(expected));
    this.totals.checks++;
    this.totals.bytes += expected.byteLength;
  }

  /** Runs `work`, which may fail only if one of the team's `ranks` has died. The next shrinks have to bear that out. */
  async unlessLost(ranks, work, codes = ['PEER_LOST']) {
    try {
      await work();
    } catch (error) {
      assert(error.name === 'RankwireError' && codes.includes(error.code), error);
      this.losses.push({ ranks, error });
    }
  }

  /** The same for collectives, where a rank may hear only that another has given up. */
  unlessBroken(work) {
    return this.unlessLost(this.ranks, work, ['PEER_LOST', 'ABORTED']);
  }

  /** Runs all of `parts` with every other rank at once. */
  withEachPeer(...parts) {
    return Promise.all(this.others.flatMap((peer) => parts.map((part) => this.unlessLost([peer], () => part(peer)))));
  }

  end() {
    for (const buffer of this.allocated) this.runtime.free(buffer);
  }
}

module.exports = { Round };
