import { RankwireError } from '../../framework/errors';
import { arrayOf, checkRecord, integerIn, matching, oneOf, type FieldGuards } from '../../framework/peers/guards';
import { readSocketAddress } from '../base/lifeline';
import type { ProviderInfo } from './offer';
import { POSITION_MASK } from './packet';

// What two endpoints tell each other on their lifeline, as JSON.

/** The first message: where and how to send. */
export interface Introduction {
  readonly ticket: readonly number[];
  readonly name: string;
}

/** Packets up to this position may have been dropped. */
export interface Doubt {
  readonly doubted: number;
}

/** A step of a `StallWatch`. */
export interface StallNote {
  readonly stall: 'probe' | 'answer' | 'verdict';
  /** The limit that its sender is at; empty if none. */
  readonly shortage: string;
}

export type Message = Introduction | Doubt | StallNote;

const areInt32s = arrayOf(integerIn(-(2 ** 31), 2 ** 31 - 1));

const INTRODUCTION: FieldGuards<Introduction> = {
  ticket: (value): value is number[] => areInt32s(value) && value.length === 2,
  name: matching(/^[A-Za-z\d+/]+={0,2}$/),
};
const DOUBT: FieldGuards<Doubt> = { doubted: integerIn(0, POSITION_MASK) };
const STALL_NOTE: FieldGuards<StallNote> = {
  stall: oneOf(['probe', 'answer', 'verdict']),
  shortage: matching(/^[ -~]*$/),
};

/** Keeps only the fields that it has checked. */
export function readMessage(bytes: Buffer, isFirst: boolean): Message {
  const record: unknown = JSON.parse(bytes.toString());
  if (isFirst) {
    const { ticket, name } = checkRecord(record, INTRODUCTION, 'introduction');
    return { ticket, name };
  }
  if ('doubted' in Object(record)) return { doubted: checkRecord(record, DOUBT, 'lifeline message').doubted };
  const { stall, shortage } = checkRecord(record, STALL_NOTE, 'lifeline message');
  return { stall, shortage };
}

type NameFormat = Pick<ProviderInfo, 'host' | 'hasTextNames'>;

/** Leaves out the zeros at the end of a name that is no socket address: those of ucx would overfill the message. */
export function encodeName(name: Buffer, { host }: NameFormat): string {
  const end = host === null ? Math.max(name.findLastIndex(Boolean), 0) + 1 : name.length;
  return name.toString('base64', 0, end);
}

/** Throws unless the name has the form of our own. A provider trusts the family and the length of what it is given. */
export function decodeName(text: string, own: Buffer, { host, hasTextNames }: NameFormat): Buffer {
  const name = Buffer.from(text, 'base64');
  let isWellFormed = name.length > 0 && name.length <= own.length;
  if (hasTextNames) isWellFormed = /^\w+:\/\/[!-~]{1,200}\0?$/.test(name.toString('latin1'));
  else if (host !== null) {
    const isAlike = name.length === own.length && name.readUInt16LE() === own.readUInt16LE();
    isWellFormed = isAlike && Boolean(readSocketAddress(name)?.port);
  }
  if (!isWellFormed) throw new RankwireError('INVALID_ARGUMENT', "its endpoint's name is malformed");
  return name;
}
