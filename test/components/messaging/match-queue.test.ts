import fc from 'fast-check';
import { MatchQueue } from '../../../components/messaging/match-queue';

const ANY = -1;
const newItem = (source, tag) => ({ source, tag, ticket: -1, previous: null, next: null });
const agree = (a, b) => a === b || a === ANY || b === ANY;
const envelope = (lowest) => fc.tuple(fc.integer({ min: lowest, max: 4 }), fc.integer({ min: lowest, max: 30 }));

it.each(['items', 'searches'])(
  'finds the oldest match, as a plain list would, with wildcards in the %s',
  (wildcardsIn) => {
    const step = fc.oneof(
      { weight: 3, arbitrary: fc.record({ add: envelope(wildcardsIn === 'items' ? ANY : 0) }) },
      { weight: 3, arbitrary: fc.record({ take: envelope(wildcardsIn === 'items' ? 0 : ANY) }) },
      { weight: 1, arbitrary: fc.record({ cancel: fc.nat() }) },
    );
    const matchesModel = (steps) => {
      const [queue, model] = [new MatchQueue(wildcardsIn), []];
      for (const { add, take, cancel } of steps) {
        if (add) {
          model.push(newItem(...add));
          queue.add(model.at(-1));
          continue;
        }
        const item = take
          ? model.find(({ source, tag }) => agree(source, take[0]) && agree(tag, take[1]))
          : model[cancel % 200];
        if (take && queue.find(...take) !== (item ?? null)) return false;
        if (item) queue.remove(model.splice(model.indexOf(item), 1)[0]);
      }
      return true;
    };
    fc.assert(fc.property(fc.array(step, { minLength: 300, maxLength: 600 }), matchesModel), { seed: 1, numRuns: 60 });
  },
);

it.each(['items', 'searches'])(
  'looks at a bounded number of items for each of 100,000 matches in reverse (%s)',
  (wildcardsIn) => {
    const [count, queue] = [100_000, new MatchQueue(wildcardsIn)];
    let looks = 0;
    class Watched {
      ticket = -1;
      previous = null;
      next = null;
      constructor(public tag) {}
      get source() {
        looks++;
        return 0;
      }
    }
    for (let tag = 0; tag < count; tag++) queue.add(new Watched(tag));
    const tags = [];
    for (let tag = count - 1; tag >= 0; tag--) {
      const item = queue.find(0, tag);
      tags.push(item.tag - tag);
      queue.remove(item);
    }
    expect(new Set(tags)).toEqual(new Set([0]));
    expect(looks / count).toBeLessThan(25);
  },
);
