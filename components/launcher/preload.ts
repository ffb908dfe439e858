// A rank that is Node.js loads this before its program, which need not use rankwire at all.
import { makeOutputBlockingOnFirstUse } from '../../framework/blocking-output';

makeOutputBlockingOnFirstUse();

// The processes that the rank forks are not ranks.
process.execArgv = process.execArgv.filter((option) => option !== `--require=${__filename}`);
