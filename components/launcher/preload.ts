// A rank that is Node.js loads this before its program, which need not use rankwire at all.
import { makeBlocking } from '../../framework/blocking-output';

// Node opens each stream on first use. Opening them this early would cost the rank 2 MB.
for (const name of ['stdout', 'stderr'] as const) {
  const original = Object.getOwnPropertyDescriptor(process, name)!;
  // Bun's are plain values.
  if (original.get === undefined) continue;
  const get = () => {
    Object.defineProperty(process, name, original);
    makeBlocking(process[name]);
    return process[name];
  };
  Object.defineProperty(process, name, { ...original, get });
}

// The processes that the rank forks are not ranks.
process.execArgv = process.execArgv.filter((option) => option !== `--require=${__filename}`);
