import type Koffi from 'koffi';
import { messageOf, RankwireError } from '../errors';

/** koffi, loaded on first use, so that importing rankwire works even where koffi has no binary. */
export let koffi = new Proxy({} as typeof Koffi, { get: (_, name: keyof typeof Koffi) => loadKoffi()[name] });

function loadKoffi(): typeof Koffi {
  try {
    // eslint-disable-next-line @typescript-eslint/no-require-imports
    koffi = require('koffi');
    return koffi;
  } catch (cause) {
    const binary = `@koromix/koffi-${process.platform}-${process.arch}`;
    const advice = `install ${binary}, which --omit=optional leaves out, as does node_modules copied from another platform`;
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
  if (process.platform !== 'linux') refuse(`Linux, and this is ${process.platform}; use a Linux container or WSL 2`);
  if (['arm', 'ia32'].includes(process.arch)) refuse(`a 64-bit Node.js, and this one is ${process.arch}`);
  if (parseInt(process.versions.node) < 20) refuse(`Node.js 20 or later, and this is ${process.versions.node}`);
  loadKoffi();
}
