import type { AsyncWaitOptions, Operation } from '../contracts/progress';
import { RankwireError } from '../errors';
import type { Progress } from './progress';

/**
 * Yields the results of one operation after another, each started when the loop asks for it. `CLOSED` or `PEER_LOST`
 * ends the iteration, unless `canContinue` says that there may be more.
 *
 * A plain async generator queues `return` and `throw` behind the `next` that is waiting, perhaps for ever. Here they
 * first take that operation back, so they finish, and what it waited for goes to whoever asks next.
 */
export function iterate<T>(
  progress: Progress,
  options: AsyncWaitOptions | undefined,
  start: () => Operation<T>,
  canContinue: () => boolean = () => false,
): AsyncGenerator<T, void> {
  let current: Operation<T> | null = null;
  let interruption: RankwireError | null = null;
  const startNext = () => (current = start());

  async function* results(): AsyncGenerator<T, void> {
    while (interruption === null) {
      let result: T;
      try {
        result = await progress.call(options, startNext);
      } catch (error) {
        if (interruption !== null) return;
        const { code } = error as RankwireError;
        if (code !== 'CLOSED' && code !== 'PEER_LOST') throw error;
        if (canContinue()) continue;
        return;
      } finally {
        current = null;
      }
      yield result;
    }
  }

  const generator = results();
  const interruptBefore =
    <Value, Result>(method: (value: Value) => Result) =>
    (value: Value) => {
      interruption ??= new RankwireError('ABORTED', 'the iteration was ended');
      if (current?.settled === false) current.cancel(interruption);
      return method.call(generator, value);
    };
  return Object.assign(generator, {
    return: interruptBefore(generator.return),
    throw: interruptBefore(generator.throw),
  });
}
