import type { CollectiveGroup, Messenger } from '../../../framework/contracts/algorithms';
import { messageOf } from '../../../framework/errors';
import type { Logger } from '../../../framework/logger';
import { createMemoryFile } from '../../../framework/platform/mapping';
import { locateMemoryFile, openMemoryFileAt } from '../../../framework/platform/memory-file';
import { closeNow, closeWithThread } from '../../../framework/platform/thread-end';
import { layoutOf } from './layout';

const FILE_NAME = 'rankwire-collectives';

/**
 * Rank 0 makes the file, and the others open it through /proc. Returns whether all of them have mapped it. It has no
 * name and soon no descriptor, so it lasts just as long as some rank maps it.
 */
export function* shareSegment(
  { rank, size }: CollectiveGroup,
  messenger: Messenger,
  isWilling: boolean,
  map: (fd: number) => void,
  log: Logger,
): Generator<void, boolean> {
  const location = new Float64Array(3);
  const locationBytes = new Uint8Array(location.buffer);
  const verdicts = new Uint8Array(size);
  const verdictOf = (member: number) => verdicts.subarray(member, member + 1);
  let file = -1;
  const tryToMap = (open: () => number) => {
    try {
      if (!isWilling) return;
      file = open();
      closeWithThread(file);
      map(file);
      verdicts[rank] = 1;
    } catch (thrown) {
      log.info(`a communicator gets no segment: ${messageOf(thrown)}`);
    }
  };
  try {
    if (rank > 0) {
      messenger.receive(0, locationBytes);
      yield;
      const [pid, fd, inode] = location;
      if (pid === 0) return false;
      tryToMap(() => openMemoryFileAt({ pid, fd, inode }, FILE_NAME));
      messenger.send(0, verdictOf(rank));
      messenger.receive(0, verdictOf(0));
      yield;
      return verdicts[0] === 1;
    }
    tryToMap(() => createMemoryFile(FILE_NAME, layoutOf(size).bytes));
    if (verdicts[0] === 1) {
      const { pid, fd, inode } = locateMemoryFile(file);
      location.set([pid, fd, inode]);
    }
    for (let member = 1; member < size; member++) messenger.send(member, locationBytes);
    if (verdicts[0] === 0) return false;
    for (let member = 1; member < size; member++) messenger.receive(member, verdictOf(member));
    yield;
    verdicts[0] = Math.min(...verdicts);
    for (let member = 1; member < size; member++) messenger.send(member, verdictOf(0));
    return verdicts[0] === 1;
  } finally {
    if (file >= 0) closeNow(file);
  }
}
