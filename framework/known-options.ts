import { inspect } from 'node:util';
import { suggest } from '../config';
import { printWarning } from './logger';

/** A call's first uses are all checked. After that it is in a loop, and a sample finds what the loop does wrong. */
const ALWAYS_CHECKED = 256;
/** A prime, so that every call of a loop's body gets its turn. */
const SAMPLE_PERIOD = 251;
const MOST_WARNINGS = 8;

/** What MPI, mpi4py and other libraries call our options, in lower case, each with the names that it may stand for. */
const SYNONYMS = new Map<string, string[]>([
  ...['source', 'src', 'sender'].map((name): [string, string[]] => [name, ['from', 'root']]),
  ...['dest', 'dst', 'destination'].map((name): [string, string[]] => [name, ['to', 'root']]),
  ...['rank', 'peer', 'target', 'to', 'from'].map((name): [string, string[]] => [name, ['to', 'from', 'root']]),
  ...['recvbuf', 'out', 'output'].map((name): [string, string[]] => [name, ['into']]),
  ['datatype', ['type']],
  ['sendtag', ['tag']],
  ['recvtag', ['intoTag']],
  ['offset', ['base']],
  ['length', ['count']],
  ['operation', ['op']],
]);

/** The options that a call takes. Others are ignored, since programs may rely on that, but each is warned of once. */
export class KnownOptions {
  /** A caller that cannot afford to call `sample` does its one line itself. */
  callsUntilCheck = 1;
  private checks = 0;
  private readonly warned = new Set<string>();
  private readonly names: readonly string[];

  /** `timeout` and `signal` need not be listed. */
  constructor(
    private readonly call: string,
    names: readonly string[],
  ) {
    this.names = [...names, 'timeout', 'signal'];
  }

  /** For a call that a tight loop may make. */
  sample(options: unknown): void {
    if (--this.callsUntilCheck === 0) this.check(options);
  }

  check(options: unknown): void {
    'no inline';
    if (this.checks < ALWAYS_CHECKED) this.checks++;
    this.callsUntilCheck ||= this.checks < ALWAYS_CHECKED ? 1 : SAMPLE_PERIOD;
    if (typeof options !== 'object') return;
    for (const name in options) if (!this.names.includes(name)) this.warn(name);
  }

  private warn(name: string): void {
    const { warned, names } = this;
    if (warned.has(name) || warned.size === MOST_WARNINGS) return;
    warned.add(name);
    const likely = SYNONYMS.get(name.toLowerCase())?.find((known) => names.includes(known)) ?? suggest(name, names);
    const advice = likely === undefined ? `it takes ${names.join(', ')}` : `did you mean '${likely}'?`;
    printWarning(`${this.call} ignores the unknown option ${inspect(name, { maxStringLength: 40 })}; ${advice}`);
  }
}
