import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Communicator } from '../../framework/api/communicator';
import type { BootstrapModule } from '../../framework/contracts/bootstrap';
import { messageOf, RankwireError } from '../../framework/errors';
import { printDiagnostic, type Logger } from '../../framework/logger';
import { findOrigin, neighboursOf } from './clocks';
import { folderOf, pathOf } from './parts';
import { Recorder } from './recorder';
import { joinTimeline } from './timeline';

interface RecordingOptions {
  readonly file: string;
  /** What this rank has put under `trace`. Rank 0's names the folder. */
  readonly id: string;
  readonly maxEvents: number;
  readonly log: Logger;
}

/** A collective. `rankwire run` joins the parts when the job has ended; under other launchers the last rank does. */
export async function startRecording(
  world: Communicator,
  bootstrap: BootstrapModule,
  { file, id, maxEvents, log }: RecordingOptions,
): Promise<Recorder> {
  const { rank, size } = world;
  const idOf = (other: number) => {
    try {
      return other === rank ? id : bootstrap.get(other, 'trace');
    } catch (cause) {
      const problem = `trace_file is set on rank ${rank} but not on rank ${other}; set it on every rank`;
      throw new RankwireError('INVALID_PARAM', problem, { cause });
    }
  };
  // A rank that does not trace would never answer.
  neighboursOf(rank, size).forEach(idOf);
  const folder = folderOf(resolve(file), idOf(0));
  const origin = await findOrigin(world);
  try {
    mkdirSync(folder, { recursive: true });
    bootstrap.launcher?.send({ type: 'trace', folder });
    const onClosed = () => bootstrap.launcher || joinIfLast(folder, rank, size);
    return new Recorder({ folder, rank, origin, maxEvents, log, onClosed });
  } catch (cause) {
    throw new RankwireError('INVALID_PARAM', `trace_file cannot be written: ${messageOf(cause)}`, { cause });
  }
}

function joinIfLast(folder: string, rank: number, size: number): void {
  writeFileSync(pathOf(folder, rank, 'done'), '');
  try {
    if (readdirSync(folder).filter((name) => name.endsWith('.done')).length < size) return;
    // Two ranks may both see that all are done.
    writeFileSync(join(folder, 'joining'), '', { flag: 'wx' });
  } catch (thrown) {
    if (['EEXIST', 'ENOENT'].includes((thrown as NodeJS.ErrnoException).code ?? '')) return;
    throw thrown;
  }
  printDiagnostic(joinTimeline(folder));
}
