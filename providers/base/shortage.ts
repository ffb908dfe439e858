import { isShortage, messageOf, RankwireError } from '../../framework/errors';
import { AF_UNIX, checked, CLOSE_ON_EXEC, libc } from '../../framework/platform';

const SOCK_DGRAM = 2;
const [PROT_NONE, MAP_PRIVATE_ANONYMOUS] = [0, 0x22];
/** A library that fails has given back what it took on the way, so a little may be left at a limit. */
const [DESCRIPTOR_MARGIN, ADDRESS_SPACE_MARGIN] = [4, 64 * 2 ** 20];

/** Native libraries often hide why they fail. This finds out if the process is out of descriptors or address space. */
export function findShortage(): RankwireError | null {
  const sockets: number[] = [];
  try {
    while (sockets.length < DESCRIPTOR_MARGIN) {
      sockets.push(checked(libc.socket(AF_UNIX, SOCK_DGRAM | CLOSE_ON_EXEC, 0), 'socket'));
    }
    const mapped = checked(libc.mmap(0, ADDRESS_SPACE_MARGIN, PROT_NONE, MAP_PRIVATE_ANONYMOUS, -1, 0), 'mmap');
    libc.munmap(mapped, ADDRESS_SPACE_MARGIN);
    return null;
  } catch (thrown) {
    return isShortage(thrown) ? thrown : null;
  } finally {
    for (const fd of sockets) libc.close(fd);
  }
}

/** Gives `RESOURCE_EXHAUSTED` in place of `thrown` if the process is at a limit. Call it before freeing anything. */
export function blameShortage(thrown: unknown): unknown {
  const shortage = isShortage(thrown) ? null : findShortage();
  if (shortage === null) return thrown;
  return new RankwireError('RESOURCE_EXHAUSTED', `${shortage.message} (met as: ${messageOf(thrown)})`, {
    cause: thrown,
  });
}
