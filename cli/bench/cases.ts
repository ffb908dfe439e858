import { MESSAGE_CASES } from './message-cases';
import { PACK_CASES } from './pack-cases';
import { WINDOW_CASES } from './window-cases';
import type { BenchCase } from './workbench';

export const CASES: readonly BenchCase[] = [...MESSAGE_CASES, ...WINDOW_CASES, ...PACK_CASES];
