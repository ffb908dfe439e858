import { closeSync, openSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { asRankwireError, RankwireError } from '../../framework/errors';
import { nameRanks } from '../../framework/rank-list';
import { PartReader } from './part-reader';
import { BYTES, END, FIELDS, fileOf, NO_PEER, PEER, SITE, START, TAG, type Site } from './parts';
import { formatTime, WaitAnalysis, type Slice } from './waits';

/** Calls that overlap on one rank go on further rows, since a row's slices must nest. */
const MOST_ROWS_PER_RANK = 16;

const PID = 1;

const microseconds = (ms: number) => Math.round(ms * 1e6) / 1e3;

/** Joins the parts in `folder` into the file that it is named after, and removes them. Gives a summary. */
export function joinTimeline(folder: string): string {
  const file = fileOf(resolve(folder));
  if (file === undefined) {
    throw new RankwireError(
      'INVALID_ARGUMENT',
      `trace: ${folder} is not a folder of parts, such as trace.json.1a2b3c4d.parts`,
    );
  }
  try {
    const ranks = readdirSync(folder).flatMap((name) => /^\d+(?=\.events$)/.exec(name) ?? []);
    const parts = ranks.map((rank) => new PartReader(folder, Number(rank)));
    const timeline = new Timeline();
    writeTimeline(file, timeline, parts);
    rmSync(folder, { recursive: true });
    const truncated = parts.filter(({ isTruncated }) => isTruncated).map(({ rank }) => rank);
    return [
      `${file} holds ${timeline.calls} calls in ${formatTime(timeline.duration)}`,
      ...timeline.analysis.summary(timeline.duration),
      ...(truncated.length > 0 ? [`it ends early on ${nameRanks(truncated)}; raise trace_max_events`] : []),
    ].join('\n');
  } catch (thrown) {
    throw asRankwireError(thrown, 'COMPONENT_FAILED', `trace: cannot join the parts in ${folder}`);
  }
}

/** The part that is furthest behind goes next, so a message's other end is never far off. */
function writeTimeline(file: string, timeline: Timeline, parts: readonly PartReader[]): void {
  const fd = openSync(file, 'w');
  try {
    writeFileSync(fd, '{"displayTimeUnit":"ns","traceEvents":[');
    for (let rest = parts; rest.length > 0; rest = rest.filter(({ time }) => time < Infinity)) {
      const part = rest.reduce((behind, other) => (other.time < behind.time ? other : behind));
      const events = part.read();
      for (let at = 0; at < events.length; at += FIELDS)
        timeline.add(part.rank, part.sites[events[at + SITE]], events, at);
      writeFileSync(fd, timeline.take());
    }
    writeFileSync(fd, `${timeline.take()}\n]}\n`);
  } finally {
    closeSync(fd);
  }
}

/** Turns events into the Trace Event format, in which a row is a thread and a message is a flow. */
class Timeline {
  readonly analysis = new WaitAnalysis();
  calls = 0;
  duration = 0;
  /** By rank: its last call, and where each of its rows ends. */
  private readonly lastSlices: Slice[] = [];
  private readonly rowEnds: number[][] = [];
  private flows = 0;
  private text = '';
  private separator = '';

  constructor() {
    this.emit({ ph: 'M', name: 'process_name', args: { name: 'job' } });
  }

  add(rank: number, { call, kind, communicator, size }: Site, events: Float64Array, at: number): void {
    const [peer, tag, bytes] = [events[at + PEER], events[at + TAG], events[at + BYTES]];
    const isMessage = peer !== NO_PEER && (kind === 'send' || kind === 'recv');
    if (call !== null) {
      const { tid, start, end } = this.addSlice(rank, events[at + START], events[at + END]);
      const args = {
        rank,
        communicator: `world${communicator}`,
        ...(peer !== NO_PEER && { peer }),
        ...(isMessage && { tag, bytes }),
      };
      const [ts, until] = [microseconds(start), microseconds(end)];
      this.emit({ ph: 'X', name: call, tid, ts, dur: microseconds((until - ts) / 1e3), args });
    }
    const slice = this.lastSlices[rank];
    if (kind === 'collective') this.analysis.addCollective(slice, communicator, size);
    if (!isMessage) return;
    const isSend = kind === 'send';
    const key = `${isSend ? rank : peer} ${isSend ? peer : rank} ${tag} ${communicator}`;
    const other = this.analysis.addMessageEnd(slice, isSend, key);
    if (other) this.addFlow(isSend ? slice : other, isSend ? other : slice);
  }

  /** The text since the last call. */
  take(): string {
    const { text } = this;
    this.text = '';
    return text;
  }

  private addSlice(rank: number, calledAt: number, end: number): Slice {
    const rowEnds = (this.rowEnds[rank] ??= []);
    let row = rowEnds.findIndex((rowEnd) => rowEnd <= calledAt);
    if (row < 0) row = Math.min(rowEnds.length, MOST_ROWS_PER_RANK - 1);
    const tid = PID + 1 + rank * MOST_ROWS_PER_RANK + row;
    if (row === rowEnds.length) {
      // Perfetto shows the thread's number after its name.
      this.emit({ ph: 'M', name: 'thread_name', tid, args: { name: `rank ${rank}, row` } });
      this.emit({ ph: 'M', name: 'thread_sort_index', tid, args: { sort_index: tid } });
    }
    const start = Math.max(calledAt, rowEnds[row] ?? calledAt);
    const explainedUntil = Math.max(start, this.lastSlices[rank]?.end ?? start);
    const slice = { rank, tid, start, end, explainedUntil };
    rowEnds[row] = end;
    this.lastSlices[rank] = slice;
    this.analysis.addCall(slice);
    this.calls++;
    this.duration = Math.max(this.duration, end);
    return slice;
  }

  /** A viewer ties each end to the slice around it, so both lie just inside theirs. */
  private addFlow(send: Slice, receive: Slice): void {
    const inset = ({ start, end }: Slice) => Math.min((end - start) / 2, 1e-5);
    const flow = { name: 'message', cat: 'message', id: ++this.flows };
    this.emit({ ph: 's', ...flow, tid: send.tid, ts: microseconds(send.start + inset(send)) });
    this.emit({
      ph: 'f',
      bp: 'e',
      ...flow,
      tid: receive.tid,
      ts: microseconds(receive.end - inset(receive)),
    });
  }

  private emit(event: object): void {
    this.text += `${this.separator}\n${JSON.stringify({ pid: PID, ...event })}`;
    this.separator = ',';
  }
}
