export const ERROR_CODES = [
  'INVALID_PARAM',
  'INVALID_ARGUMENT',
  'INVALID_COMPONENT',
  'COMPONENT_FAILED',
  'UNAVAILABLE',
  'UNREACHABLE',
  'TRUNCATED',
  'OUT_OF_BOUNDS',
  'PEER_LOST',
  'TIMEOUT',
  'ABORTED',
  'REFUSED',
  'CLOSED',
  'RESOURCE_EXHAUSTED',
  'ACCESS_DENIED',
  'MISMATCH',
  'WOULD_DEADLOCK',
  'TRANSFER_FAILED',
] as const;

export type ErrorCode = (typeof ERROR_CODES)[number];

const BRAND = Symbol.for('rankwire.error');

/** Every failure that rankwire reports. Branch on `code`; the message is for people. */
export class RankwireError extends Error {
  readonly code: ErrorCode;
  /** True on a `PEER_LOST` whose peer closed the connection, and did not just vanish. */
  declare readonly peerClosed?: boolean;
  /** True if it happened on another rank, as in a request's handler. */
  declare readonly remote?: boolean;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }

  static {
    Object.defineProperty(this.prototype, BRAND, { value: true });
    Object.defineProperty(this.prototype, 'name', { value: 'RankwireError', writable: true, configurable: true });
  }

  /** Also true of an error thrown by another installed copy of rankwire, such as a component package's own. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    if (this !== RankwireError) return super[Symbol.hasInstance](value);
    return typeof value === 'object' && value !== null && BRAND in value;
  }
}
