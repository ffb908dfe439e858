import type { BootstrapModule } from './bootstrap';
import type { Token } from './component';

/** Counts and records a runtime's calls. It does nothing unless a `trace_` parameter is set. */
export interface Trace {
  /** Before the job's first fence. */
  announce(bootstrap: BootstrapModule): void;
  /** Watches `world`, a `Communicator`, and all that is derived from it. `isAside` says that it is not the job's. */
  attach(world: object, bootstrap: BootstrapModule, isAside: boolean): Promise<void> | void;
}

export const TRACE: Token<Trace> = 'trace';
