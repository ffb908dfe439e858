import type Koffi from 'koffi';
import { messageOf, RankwireError } from '../errors';
import { IS_NATIVE } from './support';

/** koffi, loaded on first use, so that importing rankwire works even where koffi has no binary. */
export let koffi = new Proxy({} as typeof Koffi, { get: (_, name: keyof typeof Koffi) => loadKoffi()[name] });

/** What makes each component that needs a native call unavailable on the portable way. */
export function needsLinux(): RankwireError {
  return new RankwireError('UNAVAILABLE', 'it needs a 64-bit Node.js on Linux, without RANKWIRE_PORTABLE');
}

function loadKoffi(): typeof Koffi {
  if (!IS_NATIVE) throw needsLinux();
  try {
    // eslint-disable-next-line @typescript-eslint/no-require-imports
    koffi = require('koffi');
    return koffi;
  } catch (cause) {
    const binary = `@koromix/koffi-${process.platform}-${process.arch}`;
    const advice =
      `install ${binary}, which --omit=optional leaves out, as does node_modules copied from another platform; ` +
      'in a bundle, leave koffi out (esbuild: --external:koffi); or set RANKWIRE_PORTABLE=1 to do without it, slowly';
    throw new RankwireError('UNAVAILABLE', `koffi's native module did not load (${messageOf(cause)}); ${advice}`, {
      cause,
    });
  }
}

/** Throws `UNAVAILABLE`, saying what is missing, where rankwire cannot run. */
export function checkPlatform(): void {
  const refuse = (need: string) => {
    throw new RankwireError('UNAVAILABLE', `rankwire needs ${need}`);
  };
  // Deno cannot watch a foreign descriptor, and on the portable way its sockets stall when both sides write much.
  if (process.versions.deno !== undefined) refuse('Node.js or Bun, and this is Deno');
  if (parseInt(process.versions.node) < 20) refuse(`Node.js 20 or later, and this is ${process.versions.node}`);
  if (IS_NATIVE) loadKoffi();
}
