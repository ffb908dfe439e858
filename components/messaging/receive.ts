import type { Payload, TypedArray } from '../../framework/contracts/memory';
import { ANY_SOURCE, ANY_TAG } from '../../framework/contracts/messaging';
import { RankwireError } from '../../framework/errors';
import { bufferGone, bytesOf, NO_BYTES, reaches } from '../../framework/memory/bytes';
import { finishPayload, HostPayload, writePayload } from '../../framework/memory/host-payload';
import type { Memory } from '../../framework/memory/memory';
import type { Request } from '../../framework/progress/request';
import { Borrow } from './borrow';

/* The general way of a receive that has been matched: whatever needs more than one copy into a typed array. */

/** In place of a capacity. */
export const PROBE = -1;

/** Takes a message that came whole. */
export function fill(memory: Memory, receive: Request, source: number, tag: number, message: Uint8Array): void {
  const refusal = accept(memory, receive, source, tag, message.length);
  const { into, capacity } = receive;
  conclude(receive, (capacity > 0 ? writePayload(into as Payload, 0, message, 0, capacity) : null) ?? refusal);
}

/**
 * Gives the receive its result and a payload, and cuts its capacity down to what it will store. Returns what to report
 * once that has been stored.
 */
export function accept(memory: Memory, receive: Request, source: number, tag: number, size: number) {
  'no inline';
  const { into, capacity } = receive;
  receive.source = source;
  receive.capacity = 0;
  if (into === null || into instanceof Borrow) return allocate(memory, receive, tag, size, capacity);
  receive.result = { source, tag, bytes: size };
  if (receive.element !== null) {
    const bytes = remainingBytesOf(into as TypedArray);
    receive.into = new HostPayload(memory, bytes, 0, capacity);
    receive.element = null;
    if (!reaches(bytes, capacity)) return bufferGone();
  }
  receive.capacity = Math.min(size, capacity);
  return size > capacity ? truncated(source, tag, size, `the receive has room for ${capacity}`) : null;
}

export function conclude(receive: Request, error: RankwireError | null): void {
  const { into, element } = receive;
  const payload = element !== null || into instanceof Borrow ? null : (into as Payload | null);
  if (payload?.device?.deferUntilIdle(() => conclude(receive, error))) return;
  const failure = payload === null ? error : finishPayload(payload, error);
  if (failure === null) receive.succeed(receive.result);
  else receive.fail(failure);
}

export function describeReceive({ source, tag, capacity }: Request): string {
  const from = source === ANY_SOURCE ? 'any rank' : `rank ${source}`;
  return `${capacity === PROBE ? 'probe' : 'recv'} from ${from}, ${tag === ANY_TAG ? 'any tag' : `tag ${tag}`}`;
}

function remainingBytesOf(array: TypedArray): Uint8Array {
  try {
    return bytesOf('into', array)!;
  } catch {
    return NO_BYTES;
  }
}

function allocate(memory: Memory, receive: Request, tag: number, size: number, maxBytes: number) {
  const { source, into } = receive;
  if (size > maxBytes) return truncated(source, tag, size, `\`maxBytes\` is ${maxBytes}`);
  try {
    // Not zeroed: the program sees it only if the message has filled it.
    const data = into instanceof Borrow ? into.allocate(size) : new Uint8Array(Buffer.allocUnsafeSlow(size).buffer);
    receive.into = new HostPayload(memory, data, 0, size);
    receive.capacity = size;
    receive.result = { data, source, tag };
    return null;
  } catch (cause) {
    return new RankwireError('RESOURCE_EXHAUSTED', `cannot allocate ${size} bytes for a message`, { cause });
  }
}

function truncated(source: number, tag: number, size: number, limit: string): RankwireError {
  return new RankwireError(
    'TRUNCATED',
    `the message from rank ${source} with tag ${tag} has ${size} bytes, but ${limit}; probe gives a message's size`,
  );
}
