import { libc } from './libc';

const SIGACTION_BYTES = 152;
const LAST_STANDARD_SIGNAL = 31;

/** Runs `action`, then puts back the signal handlers that it replaced: some libraries take over Node's as they start. */
export function preservingSignalHandlers<T>(action: () => T): T {
  const saved = Array.from({ length: LAST_STANDARD_SIGNAL }, (_, index) => {
    const handler = new Uint8Array(SIGACTION_BYTES);
    libc.sigaction(index + 1, null, handler);
    return handler;
  });
  try {
    return action();
  } finally {
    saved.forEach((handler, index) => libc.sigaction(index + 1, handler, null));
  }
}
