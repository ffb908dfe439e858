import { formatPmiLine, type PmiFields } from '../../../framework/contracts/pmi-line';
import { RankwireError } from '../../../framework/errors';
import type { Logger } from '../../../framework/logger';
import { awaitFence, missingValue } from './fence';
import { PmiConnection, type PmiReply } from './pmi-connection';

/** Begins every piece of a value, so that none is empty. */
const [MORE, LAST] = ['+', '.'];

export const PMI_INIT = { cmd: 'init', pmi_version: 1, pmi_subversion: 1 };

export interface PmiOptions {
  readonly name: string;
  /** The variables that hold the socket's descriptor, the rank, the size, and something particular to this job. */
  readonly variables: { readonly fd: string; readonly rank: string; readonly size: string; readonly job: string };
  /** The longest request that the launcher takes, with its newline, if that is less than it advertises. */
  readonly maxRequest?: number;
  readonly timeout: number;
  readonly log: Logger;
}

const succeeded = (reply: PmiReply) => (reply.get('rc') ?? '0') === '0';

/** The rank's half of PMI-1. Launchers cut values at a blank or at their limit, so values go as base64, in pieces. */
export class PmiClient {
  readonly rank: number;
  readonly size: number;
  readonly connection: PmiConnection;
  private readonly kvsname: string;
  private readonly pieceLength: number;

  constructor(private readonly options: PmiOptions) {
    const { name, variables } = options;
    this.size = this.integerFrom(variables.size, 1, 2 ** 31);
    this.rank = this.integerFrom(variables.rank, 0, this.size);
    this.connection = new PmiConnection(name, this.integerFrom(variables.fd, 0, 2 ** 31), variables.job);
    this.require(PMI_INIT, 'cmd');
    // The limit counts a terminating NUL, and the piece's first character is ours.
    this.pieceLength = Number(this.require({ cmd: 'get_maxes' }, 'vallen_max')) - 2 || 1;
    this.kvsname = this.require({ cmd: 'get_my_kvsname' }, 'kvsname');
  }

  put(key: string, value: string): void {
    const { maxRequest = Infinity } = this.options;
    let rest = Buffer.from(value).toString('base64url');
    let index = 0;
    do {
      const request = { cmd: 'put', kvsname: this.kvsname, key: pieceKey(this.rank, key, index++), value: MORE };
      const room = Math.min(this.pieceLength, maxRequest - formatPmiLine(request).length);
      const piece = rest.slice(0, Math.max(1, room));
      rest = rest.slice(piece.length);
      this.require({ ...request, value: (rest ? MORE : LAST) + piece }, 'cmd');
    } while (rest);
  }

  async fence(): Promise<void> {
    const { name, timeout, log } = this.options;
    const barrier = this.connection.barrier();
    const reply = await awaitFence(barrier, name, timeout, log).finally(() => this.connection.stopWaiting());
    if (reply.get('cmd') === 'barrier_out' && succeeded(reply)) return;
    const who = reply.has('lost') ? `rank ${reply.get('lost')}` : 'a rank';
    throw new RankwireError(
      'PEER_LOST',
      `bootstrap ${name}: ${who} ended before it had joined the job; every rank must call init(), so see that rank's output`,
    );
  }

  get(rank: number, key: string): string {
    let encoded = '';
    for (let index = 0; ; index++) {
      const piece = this.lookUp(pieceKey(rank, key, index));
      if (piece === undefined) throw missingValue(this.options.name, rank, key);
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

  private integerFrom(variable: string, min: number, limit: number): number {
    const text = process.env[variable] ?? '';
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) < limit) return Number(text);
    throw new RankwireError(
      'UNREACHABLE',
      `the launcher's ${variable} is "${text}", not a number from ${min} to ${limit - 1}; ` +
        'see that nothing between the launcher and node changes it',
    );
  }
}

const pieceKey = (rank: number, key: string, index: number) => `rw-${rank}-${key}-${index}`;
