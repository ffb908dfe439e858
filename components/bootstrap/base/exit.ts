export function atExit(tellLauncher: (code: number) => void): void {
  process.once('exit', (code) => {
    try {
      tellLauncher(code);
    } catch {
      // The launcher has gone, so there is nobody to tell.
    }
  });
}

/**
 * Cluster launchers fail a job whose rank exits without signing off, and let the others wait for ever for one that
 * signed off. So sign off at exit, whether or not the program closed its runtime, but only if the status is 0 and the
 * last fence was passed. Returns the fence to call.
 */
export function signingOffAtExit(size: number, fence: () => Promise<void>, signOff: () => void): () => Promise<void> {
  // A job of one rank has no fence.
  let joined = size === 1;
  atExit((code) => code === 0 && joined && signOff());
  return async () => {
    joined = false;
    await fence();
    joined = true;
  };
}
