import { defineFramework, type Module, type Token } from './component';
import type { Data, Payload } from './memory';

export interface Layout {
  readonly type?: unknown;
  readonly count?: number;
  /** The byte of the buffer that is displacement 0. */
  readonly base?: number;
}

export interface Typerep {
  /** Checks a caller's buffer and layout, naming the buffer `argument` in errors, and works out its kind of memory. */
  payloadOf(argument: string, data: Data, layout: Layout): Payload;
}

export const TYPEREP: Token<Typerep> = 'typerep';

export const TYPEREP_FRAMEWORK = defineFramework<Module>({
  name: 'typerep',
  description: 'Packs and unpacks datatypes',
});
