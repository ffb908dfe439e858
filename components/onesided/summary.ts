import { ERROR_CODES, RankwireError, type ErrorCode } from '../../framework/errors';
import { arrayOf, integerIn, isBoolean, isString, oneOf, parseJson, recordOf } from '../../framework/peers/guards';

type NamedDescriptor = readonly [transport: string, base64: string];

/** What each member tells the others when a window is created. It travels as JSON. */
export interface PartSummary {
  readonly id: number;
  readonly size: number;
  readonly readOnly: boolean;
  /** The sum of the widths at which, as far as this member can tell, all atomics can go through NICs. */
  readonly nicWidths: number;
  readonly descriptors: readonly NamedDescriptor[];
}

/** In place of a summary, from a member that could not make its part. */
export interface Refusal {
  readonly code: ErrorCode;
  readonly message: string;
}

const isStrings = arrayOf(isString);
const isRefusal = recordOf<Refusal>({ code: oneOf(ERROR_CODES), message: isString });
const isSummary = recordOf<PartSummary>({
  id: integerIn(-(2 ** 31), 2 ** 31 - 1),
  size: integerIn(0),
  readOnly: isBoolean,
  nicWidths: oneOf([0, 4, 8, 12]),
  descriptors: arrayOf((value): value is NamedDescriptor => isStrings(value) && value.length === 2),
});

export function readSummary(bytes: Uint8Array, rank: number): PartSummary {
  const record = parseJson(Buffer.from(bytes).toString());
  if (isSummary(record)) return record;
  if (isRefusal(record)) {
    throw new RankwireError(record.code, `rank ${rank} could not create its part of the window: ${record.message}`);
  }
  throw new RankwireError('MISMATCH', `rank ${rank} described its part of the window in a form that is not understood`);
}
