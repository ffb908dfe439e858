import type { Completion } from '../../framework/api/batch';
import type { Communicator } from '../../framework/api/communicator';
import type { Data } from '../../framework/contracts/memory';
import type { Message, Status } from '../../framework/contracts/messaging';
import type { Layout } from '../../framework/datatype';
import { newCallType, type CallType, type Meter } from './meter';
import type { Site } from './parts';

/* The public calls that are traced, and what each one's arguments and result say of its messages. */

export type Family = 'communicator' | 'window' | 'batch';

/** What is kept with a traced object. */
export interface Traced {
  readonly meter: Meter;
  readonly communicator: Communicator;
  readonly batch: TracedBatch | null;
}

export interface TracedBatch {
  readonly sends: readonly { to: number; tag: number; bytes: number }[];
  /** By entry. */
  readonly isReceive: readonly boolean[];
  /** By entry: a receive that no wait has given since `start`. */
  readonly isUnseen: boolean[];
  readonly statuses: readonly Status[];
}

/** Accounts for a call that has succeeded, given its result and its arguments. */
export type Account = (
  traced: Traced,
  type: CallType,
  start: number,
  end: number,
  result: never,
  ...args: never[]
) => void;

export interface Call {
  readonly kind: Site['kind'];
  readonly account: Account;
}

type Options = Layout & { to?: number; from?: number; at?: number; tag?: number };

const [SENT, RECEIVED] = [newCallType(null, 'send'), newCallType(null, 'recv')];

export function sizeOf(communicator: Communicator, data: Data, layout: Layout): number {
  if (layout.type === undefined && layout.count === undefined && layout.base === undefined) return data.byteLength;
  const payload = communicator['payloadOf']('data', data, layout);
  payload.finish();
  return payload.size;
}

const timeOnly: Account = ({ meter }, type, start, end) => meter.addCall(type, start, end);

const sent: Account = ({ meter, communicator }, type, start, end, _result, data: Data, options: Options) =>
  meter.add(type, start, end, options.to!, options.tag ?? 0, sizeOf(communicator, data, options));

const received: Account = ({ meter }, type, start, end, { source, tag, bytes }: Status) =>
  meter.add(type, start, end, source, tag, bytes);

/** Neither side learns the size of a value. */
const sentValue: Account = ({ meter }, type, start, end, _result, _value, options: Options) =>
  meter.add(type, start, end, options.to!, options.tag ?? 0, 0);

const receivedWhole: Account = ({ meter }, type, start, end, { source, tag, data }: Partial<Message>) =>
  meter.add(type, start, end, source!, tag!, data?.length ?? 0);

/** For a step of an iterator. */
export const receivedNext: Account = (traced, type, start, end, step: IteratorResult<never>) =>
  step.done || receivedWhole(traced, type, start, end, step.value);

const exchanged: Account = (traced, type, start, end, status, data, options) => {
  received(traced, type, start, end, status);
  sent(traced, SENT, start, end, status, data, options);
};

const accessed: Account = ({ meter }, type, start, end, _result, _operand, second: Options, third?: Options) => {
  const { to, from, at } = third ?? second;
  meter.add(type, start, end, (to ?? from ?? at)!, 0, 0);
};

const started: Account = ({ meter, batch }, type, start, end) => {
  const { sends, isReceive, isUnseen } = batch!;
  meter.addCall(type, start, end);
  for (const { to, tag, bytes } of sends) meter.add(SENT, start, end, to, tag, bytes);
  for (let index = 0; index < isReceive.length; index++) isUnseen[index] = isReceive[index];
};

const waitedForAll: Account = (traced, type, start, end, result: Status[] | boolean) => {
  traced.meter.addCall(type, start, end);
  if (result === false) return;
  for (let index = 0; index < traced.batch!.isUnseen.length; index++) seeEntry(traced, start, end, index);
};

const waitedForAny: Account = (traced, type, start, end, completion: Completion | null) => {
  traced.meter.addCall(type, start, end);
  if (completion) seeEntry(traced, start, end, completion.index);
};

function seeEntry({ meter, batch }: Traced, start: number, end: number, index: number): void {
  const { isUnseen, statuses } = batch!;
  if (!isUnseen[index]) return;
  isUnseen[index] = false;
  const { source, tag, bytes } = statuses[index];
  meter.add(RECEIVED, start, end, source, tag, bytes);
}

const each = (names: string, kind: Site['kind'], account: Account) =>
  Object.fromEntries(names.split(' ').map((name): [string, Call] => [name, { kind, account }]));

/** By name, and their Sync twins with them. */
export const CALLS: Record<Family, Record<string, Call>> = {
  communicator: {
    ...each('send', 'send', sent),
    ...each('sendValue', 'send', sentValue),
    ...each('recv', 'recv', received),
    ...each('recvMessage recvValue', 'recv', receivedWhole),
    ...each('sendrecv', 'recv', exchanged),
    ...each('probe request shrink', 'other', timeOnly),
    ...each('barrier broadcast reduce allreduce scan exscan reduceScatter', 'collective', timeOnly),
    ...each('gather allgather scatter alltoall broadcastValue gatherValues scatterValues', 'collective', timeOnly),
    ...each('split splitByHost allocateWindow createWindow', 'collective', timeOnly),
  },
  window: {
    ...each('put get accumulate fetchAdd swap compareSwap', 'other', accessed),
    ...each('flush', 'other', timeOnly),
    ...each('fence close', 'collective', timeOnly),
  },
  batch: {
    ...each('start', 'other', started),
    ...each('wait test', 'other', waitedForAll),
    ...each('waitAny', 'other', waitedForAny),
  },
};

export const givesPromise = (name: string): boolean => !/Sync$|^start$|^test$/.test(name);

/** The calls whose results are to be traced too, by what they make. */
export const MAKERS: Record<Family, readonly string[]> = {
  communicator: ['dup', 'strided', 'subgroup', 'cartesian', 'sub', 'split', 'splitByHost', 'shrink'],
  window: ['allocateWindow', 'createWindow'],
  batch: ['batch'],
};

export const ITERATORS = ['messages', 'values'];
