import { defineFramework, type Module } from './component';
import type { LauncherLink } from './launcher';

/** Tells a process its place in the job, and carries the few strings by which ranks find each other. */
export interface BootstrapModule extends Module {
  readonly rank: number;
  readonly size: number;
  /** True only if every rank is known to be on this host. All ranks must give the same answer. */
  readonly singleHost: boolean;
  /** Publishes a string of any length and content, under a short lower-case key. Each key is put once. */
  put(key: string, value: string): void;
  /** Returns when every rank has called it. Fails with `PEER_LOST` if one never will. */
  fence(): void | Promise<void>;
  /** What `rank` put before the last fence. Called on first contact with that rank, possibly inside a Sync call. */
  get(rank: number, key: string): string;
  /** Has every rank ended, and the job exit with `status`. This process exits as soon as it returns. */
  abort?(status: number, message: string): void;
  /** @internal Only under `rankwire run`. */
  readonly launcher?: LauncherLink;
}

/**
 * A launcher tells a process its rank through the environment, which children and worker threads inherit. So the record
 * of whose rank it is lives there too, where they and any other installed copy of rankwire will find it.
 * @internal
 */
export const RANK_OWNER_VARIABLE = 'RANKWIRE_RANK_OWNER';

export const BOOTSTRAP_FRAMEWORK = defineFramework<BootstrapModule>({
  name: 'bootstrap',
  description: 'How a process learns its rank and finds the others',
});
