import { Consensus } from '../../../components/agreement/consensus';
import { ANY_SOURCE, ANY_TAG } from '../../../framework/contracts/messaging';
import { RankwireError } from '../../../framework/errors';
import { Latch } from '../../../framework/progress/latch';
import { Procedure } from '../../../framework/progress/procedure';
import { range, seededRandom } from '../../conformance/tools';

const LOST = new RankwireError('PEER_LOST', 'it died');

/** A member whose messages move, and whose peers' deaths show, only when the simulation says so. */
class SimulatedMember {
  isDead = false;
  hasStarted = false;
  decision = null;
  sent = 0;
  /** By sender. */
  readonly inFlight;
  readonly noticed = new Set<number>();
  private readonly arrived = [];
  private readonly receives = new Set<{ from; tag; latch }>();

  constructor(
    readonly rank,
    readonly size,
    private readonly all,
  ) {
    this.inFlight = range(size).map(() => []);
  }

  lost = () => [...this.noticed];
  canReceive = () => this.arrived.length > 0 || this.noticed.size < this.size - 1;

  send(to, tag, data) {
    this.sent++;
    this.all[to].inFlight[this.rank].push({ source: this.rank, tag, data });
  }

  receive(from, tag) {
    const latch = new Latch<never>('receive');
    this.receives.add({ from, tag, latch });
    this.match();
    return latch;
  }

  start() {
    this.hasStarted = true;
    const consensus = new Consensus(this);
    const steps = function* (member) {
      member.decision = [...(yield* consensus.decide())].sort();
      yield* consensus.answerStragglers();
    };
    new Procedure('consensus', steps(this));
  }

  /** What can happen to it next. Noticing a death drops what the dead member still has in flight. */
  events() {
    if (this.isDead) return [];
    const others = this.all.filter(({ rank }) => !this.noticed.has(rank));
    return [
      ...(this.hasStarted ? [] : [() => this.start()]),
      ...others
        .filter(({ isDead }) => isDead)
        .map(
          ({ rank }) =>
            () =>
              this.noticed.add(rank),
        ),
      ...others
        .map(({ rank }) => this.inFlight[rank])
        .filter((queue) => queue.length > 0)
        .map((queue) => () => this.arrived.push(queue.shift())),
    ];
  }

  match() {
    for (const receive of this.receives) {
      const { from, tag, latch } = receive;
      const index = this.arrived.findIndex(
        (message) => [ANY_SOURCE, message.source].includes(from) && [ANY_TAG, message.tag].includes(tag),
      );
      if (index < 0 && !(from === ANY_SOURCE ? !this.canReceive() : this.noticed.has(from))) continue;
      this.receives.delete(receive);
      if (index < 0) latch.fail(LOST);
      else latch.succeed(this.arrived.splice(index, 1)[0]);
    }
  }
}

/** Runs until nothing more can happen. `mayKill` is called before each event. */
function simulate(size, random, mayKill) {
  const members = [];
  for (const rank of range(size)) members.push(new SimulatedMember(rank, size, members));
  for (;;) {
    mayKill(members);
    const events = members.flatMap((member) => member.events().map((happen) => ({ member, happen })));
    if (events.length === 0) return members;
    const { member, happen } = events[random(events.length)];
    happen();
    member.match();
  }
}

it('gives one decision, to every survivor and to those who die later, in 2000 seeded runs', () => {
  let runsSplitByADeath = 0;
  for (const seed of range(2000)) {
    const random = seededRandom(Math.imul(seed, 0x9e3779b1));
    const size = 2 + random(5);
    const eventsPerDeath = 4 + random(8 * size);
    let wasSplit = false;
    const members = simulate(size, random, (all) => {
      const living = all.filter(({ isDead }) => !isDead);
      const [coordinator] = living;
      // The hardest moment for a coordinator to die is while its decision is on the way.
      if (living.length < 2 || random(coordinator.decision ? 3 : eventsPerDeath) > 0) return;
      const victim = coordinator.decision || random(2) ? coordinator : living[random(living.length)];
      victim.isDead = true;
      wasSplit ||= new Set(living.map(({ decision }) => decision === null)).size === 2;
    });
    if (wasSplit) runsSplitByADeath++;
    const { decision } = members.find(({ isDead }) => !isDead);
    const isRight = ({ rank, isDead, hasStarted, decision: own }) =>
      (own === null ? isDead : `${own}` === `${decision}`) && (decision?.includes(rank) ? isDead : hasStarted);
    if (!members.every(isRight)) throw new Error(`seed ${seed}: ${JSON.stringify(members.map((m) => m.decision))}`);
  }
  expect(runsSplitByADeath).toBeGreaterThan(500);
});

it('takes four messages for each follower when nobody dies', () => {
  const members = simulate(9, seededRandom(1), () => {});
  expect(members.map(({ decision }) => decision)).toEqual(range(9).map(() => []));
  expect(members.map(({ sent }) => sent)).toEqual([16, ...range(8).map(() => 2)]);
});
