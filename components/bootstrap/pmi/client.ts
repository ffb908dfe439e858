import { RankwireError } from '../../../framework/errors';
import type { Logger } from '../../../framework/logger';
import { awaitFence, endedBeforeJoining, missingValue } from '../base/fence';
import { placeFrom } from '../base/place';
import { PmiConnection, type PmiReply } from './connection';
import { formatPmiLine, type PmiFields } from './line';

/** Begins every piece of a value, so that none is empty. */
const [MORE, LAST] = ['+', '.'];

export const PMI_INIT = { cmd: 'init', pmi_version: 1, pmi_subversion: 1 };

/** Slurm takes a request in one read of 1,024 bytes, whatever its `vallen_max`. */
const MAX_REQUEST = 1024;

const succeeded = (reply: PmiReply) => (reply.get('rc') ?? '0') === '0';

/** The rank's half of PMI-1. Launchers cut values at a blank or at their limit, so values go as base64, in pieces. */
export class PmiClient {
  readonly rank: number;
  readonly size: number;
  readonly connection: PmiConnection;
  private readonly kvsname: string;
  private readonly pieceLength: number;

  constructor(
    private readonly timeout: number,
    private readonly log: Logger,
  ) {
    ({ rank: this.rank, size: this.size } = placeFrom('PMI_RANK', 'PMI_SIZE'));
    this.connection = new PmiConnection();
    this.require(PMI_INIT, 'cmd');
    // The limit counts a terminating NUL, and the piece's first character is ours.
    this.pieceLength = Number(this.require({ cmd: 'get_maxes' }, 'vallen_max')) - 2 || 1;
    this.kvsname = this.require({ cmd: 'get_my_kvsname' }, 'kvsname');
  }

  put(key: string, value: string): void {
    let rest = Buffer.from(value).toString('base64url');
    let index = 0;
    do {
      const request = { cmd: 'put', kvsname: this.kvsname, key: pieceKey(this.rank, key, index++), value: MORE };
      const room = Math.min(this.pieceLength, MAX_REQUEST - formatPmiLine(request).length);
      const piece = rest.slice(0, Math.max(1, room));
      rest = rest.slice(piece.length);
      this.require({ ...request, value: (rest ? MORE : LAST) + piece }, 'cmd');
    } while (rest);
  }

  async fence(): Promise<void> {
    const { rank, timeout, log, connection } = this;
    const barrier = awaitFence(connection.barrier(), { name: 'pmi', rank, timeout, log });
    const reply = await barrier.finally(() => connection.stopWaiting());
    if (reply.get('cmd') !== 'barrier_out' || !succeeded(reply)) throw endedBeforeJoining('pmi', 'a rank');
  }

  get(rank: number, key: string): string {
    let encoded = '';
    for (let index = 0; ; index++) {
      const piece = this.lookUp(pieceKey(rank, key, index));
      if (piece === undefined) throw missingValue('pmi', rank, key);
      encoded += piece.slice(1);
      if (!piece.startsWith(MORE)) return Buffer.from(encoded, 'base64url').toString();
    }
  }

  /** A key as the launcher holds it, such as one of its own. */
  lookUp(key: string): string | undefined {
    const reply = this.connection.request({ cmd: 'get', kvsname: this.kvsname, key });
    return succeeded(reply) ? reply.get('value') : undefined;
  }

  private require(request: PmiFields, field: string): string {
    const reply = this.connection.request(request);
    const value = reply.get(field);
    if (succeeded(reply) && value !== undefined) return value;
    const answer = [...reply].map((pair) => pair.join('=')).join(' ');
    throw new RankwireError(
      'UNREACHABLE',
      `the launcher answered "${answer}" to the PMI-1 request ${request.cmd}; ` +
        'use a launcher that speaks PMI-1 or PMIx',
    );
  }
}

const pieceKey = (rank: number, key: string, index: number) => `rw-${rank}-${key}-${index}`;
