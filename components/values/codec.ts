import { types } from 'node:util';
import { Deserializer, Serializer } from 'node:v8';
import type { Message } from '../../framework/contracts/messaging';
import { messageOf, RankwireError, type ErrorCode } from '../../framework/errors';
import { Packet } from './packet';

/*
 * A value is one message:
 *
 *   marker (4 bytes) | the message's length, modulo 2^32 | what V8 wrote | large arrays, the last one met first
 *
 * V8's part finds a large array by its distance from the end, which is known while that part is still being written.
 */
const HEADER_BYTES = 8;
const VALUE_MARKER = 0x31567772;
const FAILURE_MARKER = 0x31467772;
/** A shorter array is cheaper to copy into V8's part than to gather. */
const LARGE_ARRAY_BYTES = 16 * 1024;
const ALIGNMENT = 64;
const ZEROS = new Uint8Array(ALIGNMENT);

/** A view's type travels as its place in this list, so add only at the end. */
const VIEW_NAMES = (
  'Buffer DataView Int8Array Uint8Array Uint8ClampedArray Int16Array Uint16Array Int32Array Uint32Array ' +
  'Float32Array Float64Array BigInt64Array BigUint64Array Float16Array'
).split(' ');

interface ViewClass {
  new (buffer: ArrayBufferLike, byteOffset: number, length: number): ArrayBufferView;
  readonly BYTES_PER_ELEMENT?: number;
}

/** Bytes that are the sender's own, or a packet that still refers to the program's arrays. */
export type Encoded = Uint8Array | Packet;

class ValueWriter extends Serializer {
  declare _setTreatArrayBufferViewsAsHostObjects: (flag: boolean) => void;
  /** Each large array, behind the padding that follows it. */
  private readonly tail: Uint8Array[] = [];
  private tailBytes = 0;

  encode(marker: number, value: unknown): Encoded {
    this._setTreatArrayBufferViewsAsHostObjects(true);
    // Room for the header.
    this.writeDouble(0);
    this.writeHeader();
    this.writeValue(value);
    const head = this.releaseBuffer();
    const encoded = this.tailBytes === 0 ? head : new Packet([head, paddingAfter(head), ...this.tail.reverse()]);
    head.writeUInt32LE(marker, 0);
    head.writeUInt32LE((encoded instanceof Packet ? encoded.size : head.length) >>> 0, 4);
    return encoded;
  }

  _writeHostObject(view: object): void {
    const name = Buffer.isBuffer(view) ? 'Buffer' : (view as Uint8Array)[Symbol.toStringTag];
    if (!ArrayBuffer.isView(view) || !VIEW_NAMES.includes(name))
      throw new Error(`a ${view.constructor?.name} cannot leave its process`);
    const bytes = new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
    this.writeUint32(VIEW_NAMES.indexOf(name));
    this.writeDouble(bytes.length);
    if (bytes.length < LARGE_ARRAY_BYTES) return this.writeRawBytes(bytes);
    const padding = paddingAfter(bytes);
    this.tail.push(padding, bytes);
    this.tailBytes += padding.length + bytes.length;
    this.writeDouble(this.tailBytes);
  }
}

class ValueReader extends Deserializer {
  constructor(private readonly message: Uint8Array) {
    super(message);
  }

  decode(): unknown {
    // Past the header.
    this.readDouble();
    this.readHeader();
    return this.readValue();
  }

  _readHostObject(): ArrayBufferView {
    const name = VIEW_NAMES[this.readUint32()];
    const length = this.readDouble();
    if (!Number.isInteger(length) || length < 0) throw new Error('an array in it has no valid length');
    const { buffer, byteOffset } =
      length < LARGE_ARRAY_BYTES ? new Uint8Array(this.readRawBytes(length)) : this.readLargeArray(length);
    if (name === 'Buffer') return Buffer.from(buffer, byteOffset, length);
    const View = (globalThis as unknown as Record<string, ViewClass | undefined>)[name];
    if (View === undefined) throw new Error(`this Node.js has no ${name ?? 'such type of array'}`);
    const elements = length / (View.BYTES_PER_ELEMENT ?? 1);
    if (!Number.isInteger(elements)) throw new Error(`a ${name} in it ends in mid-element`);
    return new View(buffer, byteOffset, elements);
  }

  private readLargeArray(length: number): Uint8Array {
    const start = this.message.length - this.readDouble();
    if (start >= HEADER_BYTES && start % ALIGNMENT === 0 && start + length <= this.message.length)
      return this.message.subarray(start, start + length);
    throw new Error('an array in it lies outside the message');
  }
}

/** `name` is what the error calls a value that cannot be cloned. */
export function encode(value: unknown, name = '`value`'): Encoded {
  try {
    return new ValueWriter().encode(VALUE_MARKER, value);
  } catch (cause) {
    throw new RankwireError('INVALID_ARGUMENT', `${name} cannot be sent: ${messageOf(cause)}`, { cause });
  }
}

export function decode(message: Message): unknown {
  return read(VALUE_MARKER, message);
}

/** What was thrown. Structured clone keeps only an error's message, stack, cause and standard class. */
interface Failure {
  readonly thrown: unknown;
  /** Only for an error. */
  readonly properties?: { readonly name: string; readonly message: string; readonly code?: unknown };
}

/** What cannot be read or cloned is left out. */
export function encodeFailure(thrown: unknown): Uint8Array {
  const isError = thrown instanceof Error || types.isNativeError(thrown);
  const whole = isError ? null : tryToWrite(() => ({ thrown }));
  if (whole !== null) return whole;
  const source = Object(thrown) as Record<string, unknown>;
  const properties: Record<string, unknown> = { name: 'Error', message: 'what was thrown cannot be sent' };
  for (const key of new Set(['name', 'message', 'code', 'stack', ...Object.keys(source)])) {
    if (tryToWrite(() => source[key]) !== null && source[key] !== undefined) properties[key] = source[key];
  }
  return tryToWrite(() => ({ thrown, properties })) ?? tryToWrite(() => ({ thrown: null, properties }))!;
}

function tryToWrite(read: () => unknown): Uint8Array | null {
  try {
    const encoded = new ValueWriter().encode(FAILURE_MARKER, read());
    return encoded instanceof Packet ? encoded.copy() : encoded;
  } catch {
    return null;
  }
}

export function isFailure({ data }: Message): boolean {
  return wordAt(data, 0) === FAILURE_MARKER;
}

/** An error comes back with `remote: true`, since its code describes the other side's trouble and not this one's. */
export function decodeFailure(message: Message): unknown {
  const { thrown, properties } = read(FAILURE_MARKER, message) as Failure;
  if (properties === undefined) return thrown;
  const { name, message: text, ...rest } = properties;
  const clone = types.isNativeError(thrown) ? thrown : new Error(text);
  const error = name === 'RankwireError' ? new RankwireError(rest.code as ErrorCode, text) : clone;
  if (error.name !== name) error.name = name;
  return Object.assign(error, rest, { message: text, remote: true });
}

function read(marker: number, message: Message): unknown {
  const { data } = message;
  if (data.length < HEADER_BYTES || wordAt(data, 0) !== marker)
    throw mismatch(message, 'is not a value; what `send` sends needs `recv` or `recvMessage`');
  if (wordAt(data, 4) !== data.length >>> 0)
    throw mismatch(message, `is a damaged value: it has ${data.length} bytes, not ${wordAt(data, 4)}`);
  try {
    return new ValueReader(data).decode();
  } catch (cause) {
    throw mismatch(message, `is a damaged value, or one from a later Node.js: ${messageOf(cause)}`);
  }
}

function mismatch({ source, tag }: Message, problem: string): RankwireError {
  return new RankwireError('MISMATCH', `the message from rank ${source} with tag ${tag} ${problem}`);
}

function wordAt(bytes: Uint8Array, at: number): number {
  return (bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24)) >>> 0;
}

function paddingAfter({ length }: Uint8Array): Uint8Array {
  return ZEROS.subarray(0, -length & (ALIGNMENT - 1));
}
