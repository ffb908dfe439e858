import type { Communicator, Runtime } from '../../index';

export const KIB = 1024;
export const MIB = 1024 * KIB;
const LARGEST = 16 * MIB;

export interface Trial {
  /** Does the case's step `repeats` times. */
  run(repeats: number): void | Promise<void>;
  /** Whether what was transferred is right. */
  verify(): boolean | Promise<boolean>;
}

export interface BenchCase {
  readonly name: string;
  /** What one operation moves, where bandwidth means something. */
  readonly bytes?: number;
  readonly operationsPerStep?: number;
  /** It makes Sync calls between the ranks, which not every transport allows. */
  readonly blocks?: boolean;
  prepare(bench: Workbench): Trial | Promise<Trial>;
}

/** The two ranks' buffers: ordinary heap memory, with known contents. */
export class Workbench {
  readonly world: Communicator;
  readonly peer: number;
  readonly canBlock: boolean;
  /** Float64 element i is `valueAt(rank, i)`. */
  readonly source = new Uint8Array(LARGEST);
  readonly target = new Uint8Array(LARGEST);

  constructor(readonly runtime: Runtime) {
    this.world = runtime.world;
    this.peer = 1 - this.world.rank;
    this.canBlock = !this.world.transportTo(this.peer).attributes.capabilities.includes('eventLoop');
    fill(this.source, this.world.rank);
  }

  /** Whether `bytes` holds the start of the peer's source. */
  isFromPeer(bytes: Uint8Array): boolean {
    return float64s(bytes).every((value, index) => value === valueAt(this.peer, index));
  }
}

export const valueAt = (rank: number, index: number): number => (index + 1) * (rank + 1.25);

export const float64s = (bytes: Uint8Array): Float64Array =>
  new Float64Array(bytes.buffer, bytes.byteOffset, bytes.length / 8);

function fill(bytes: Uint8Array, rank: number): void {
  const values = float64s(bytes);
  for (let i = 0; i < values.length; i++) values[i] = valueAt(rank, i);
}

export function sizeName(bytes: number): string {
  return bytes < KIB ? `${bytes}B` : bytes < MIB ? `${bytes / KIB}KiB` : `${bytes / MIB}MiB`;
}
