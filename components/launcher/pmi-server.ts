import type { Duplex } from 'node:stream';
import { formatPmiLine, parsePmiLine, type PmiFields } from '../../framework/contracts/pmi-line';
import { LineBuffer } from './line-buffer';

const MAXES = { kvsname_max: 256, keylen_max: 256, vallen_max: 65536 };

/**
 * The launcher's half of PMI-1: a key-value store and a barrier. It adds one field to the protocol: a barrier that can
 * never complete is answered with `lost=RANK`.
 */
export class PmiServer {
  private readonly values = new Map<string, string>();
  private readonly waiting = new Set<Duplex>();
  private lost: number | null = null;

  constructor(
    private readonly jobId: string,
    private readonly size: number,
  ) {}

  serve(rank: number, socket: Duplex): void {
    const lines = new LineBuffer((bytes) => {
      for (const line of bytes.toString('latin1').split('\n')) if (line) this.answer(socket, parsePmiLine(line));
    });
    socket.on('data', (bytes: Buffer) => lines.push(bytes));
    socket.on('error', () => socket.destroy());
    socket.on('close', () => {
      this.lost ??= rank;
      this.settleBarrier();
    });
  }

  private answer(socket: Duplex, request: ReadonlyMap<string, string>): void {
    if (request.get('cmd') !== 'barrier_in') {
      socket.write(formatPmiLine(this.replyTo(request)));
      return;
    }
    this.waiting.add(socket);
    this.settleBarrier();
  }

  private replyTo(request: ReadonlyMap<string, string>): PmiFields {
    const key = request.get('key') ?? '';
    switch (request.get('cmd')) {
      case 'init':
        return { cmd: 'response_to_init', pmi_version: 1, pmi_subversion: 1, rc: 0 };
      case 'get_maxes':
        return { cmd: 'maxes', rc: 0, ...MAXES };
      case 'get_my_kvsname':
        return { cmd: 'my_kvsname', rc: 0, kvsname: this.jobId };
      case 'put':
        this.values.set(key, request.get('value') ?? '');
        return { cmd: 'put_result', rc: 0 };
      case 'get': {
        const value = this.values.get(key);
        return value === undefined
          ? { cmd: 'get_result', rc: -1, msg: 'no_such_key' }
          : { cmd: 'get_result', rc: 0, value };
      }
      case 'finalize':
        return { cmd: 'finalize_ack', rc: 0 };
      default:
        return { cmd: 'error', rc: -1, msg: 'unsupported_command' };
    }
  }

  private settleBarrier(): void {
    if (this.lost === null && this.waiting.size < this.size) return;
    const reply = formatPmiLine({
      cmd: 'barrier_out',
      ...(this.lost === null ? { rc: 0 } : { rc: -1, lost: this.lost }),
    });
    for (const socket of this.waiting) socket.write(reply);
    this.waiting.clear();
  }
}
