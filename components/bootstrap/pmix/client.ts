import { RankwireError, type ErrorCode } from '../../../framework/errors';
import { addressOf, Block } from '../../../framework/platform/block';
import { koffi } from '../../../framework/platform/koffi';
import { bindLibrary } from '../../../framework/platform/library';
import { StatusPipe } from './status-pipe';

/** Sizes, offsets and constants from pmix_common.h, the same in PMIx 3 to 5. */
export const PMIX = {
  procBytes: 260,
  procRank: 256,
  valueBytes: 32,
  valueData: 8,
  valueByteCount: 16,
  infoBytes: 552,
  infoValue: 520,
  typeBool: 1,
  typeInt: 6,
  typeUint32: 14,
  typeByteObject: 27,
  scopeGlobal: 3,
  rankWildcard: 0xfffffffe,
  notFound: -46,
  operationSucceeded: -157,
} as const;

const GET_TIMEOUT_SECONDS = 60;

interface Functions {
  init(proc: Uint8Array, info: null, infoCount: number): number;
  finalize(info: null, infoCount: number): number;
  abort(status: number, message: string, procs: null, procCount: number): number;
  put(scope: number, key: string, value: Uint8Array): number;
  commit(): number;
  fence(procs: null, procCount: number, info: number, infoCount: number, callback: number, data: number): number;
  get(proc: Uint8Array, key: string, info: number, infoCount: number, value: Uint8Array): number;
  errorString(status: number): string;
}

/** A pmix_info_t that sets one attribute, of at most 32 bits. */
function attribute(key: string, type: number, value: number): Block {
  const info = Block.allocate(PMIX.infoBytes);
  info.bytes.set(Buffer.from(key));
  info.view.setUint16(PMIX.infoValue, type, true);
  info.view.setUint32(PMIX.infoValue + PMIX.valueData, value, true);
  return info;
}

/** The few calls of libpmix that a rank needs. */
export class PmixClient {
  readonly rank: number;
  private readonly pmix: Functions;
  private readonly proc = Block.allocate(PMIX.procBytes);
  private readonly collectData = attribute('pmix.collect', PMIX.typeBool, 1);
  // Not pmix.optional or pmix.immediate: with either, a version 4 client misses values that a version 5 server has.
  private readonly getTimeout = attribute('pmix.timeout', PMIX.typeInt, GET_TIMEOUT_SECONDS);
  /** A peer that has left a fence may call while we are still in it, and admitting it takes a `get`. */
  private readonly fenceEnds = new StatusPipe();

  constructor(path: string) {
    const remedy = 'install PMIx (libpmix2 on Debian), or set bootstrap_pmix_library to its path';
    this.pmix = bindLibrary<Functions>(path, remedy, {
      init: 'int PMIx_Init(void *, void *, size_t)',
      finalize: 'int PMIx_Finalize(void *, size_t)',
      abort: 'int PMIx_Abort(int, const char *, void *, size_t)',
      put: 'int PMIx_Put(uint8_t, const char *, void *)',
      commit: 'int PMIx_Commit()',
      fence: 'int PMIx_Fence_nb(void *, size_t, uintptr_t, size_t, uintptr_t, uintptr_t)',
      get: 'int PMIx_Get(void *, const char *, uintptr_t, size_t, void *)',
      errorString: 'const char *PMIx_Error_string(int)',
    });
    const advice =
      "see that bootstrap_pmix_library matches the launcher's PMIx; for a world of one, call init({ job: false })";
    this.check('PMIx_Init', this.pmix.init(this.proc.bytes, null, 0), 'UNREACHABLE', advice);
    this.rank = this.proc.view.getUint32(PMIX.procRank, true);
  }

  put(key: string, bytes: Uint8Array): void {
    const value = Block.allocate(PMIX.valueBytes + bytes.length);
    value.bytes.set(bytes, PMIX.valueBytes);
    value.view.setUint16(0, PMIX.typeByteObject, true);
    value.setSize(PMIX.valueData, addressOf(value.bytes) + PMIX.valueBytes);
    value.setSize(PMIX.valueByteCount, bytes.length);
    this.check('PMIx_Put', this.pmix.put(PMIX.scopeGlobal, key, value.bytes));
  }

  /** Collects every rank's values, so that `getBytes` never waits on a rank that may have ended. */
  async fence(): Promise<void> {
    this.check('PMIx_Commit', this.pmix.commit());
    const { fenceEnds } = this;
    const started = this.pmix.fence(null, 0, this.collectData.address, 1, fenceEnds.callback, fenceEnds.data);
    if (started === PMIX.operationSucceeded) return;
    const status = started === 0 ? await fenceEnds.next() : started;
    this.check('PMIx_Fence', status, 'PEER_LOST', "every rank must call init(), so see the other ranks' output");
  }

  getBytes(rank: number, key: string): Buffer | undefined {
    return this.get(rank, key, PMIX.typeByteObject, (value) => {
      const [address, length] = [value.getSize(PMIX.valueData), value.getSize(PMIX.valueByteCount)];
      const bytes = length === 0 ? Buffer.alloc(0) : Buffer.from(Block.at(address, length).bytes);
      if (address !== 0) koffi.free(BigInt(address));
      return bytes;
    });
  }

  getJobCount(key: string): number | undefined {
    return this.get(PMIX.rankWildcard, key, PMIX.typeUint32, (value) => value.view.getUint32(PMIX.valueData, true));
  }

  /** With no list of processes, it ends the caller's whole namespace. */
  abort(status: number, message: string): void {
    this.pmix.abort(status, message, null, 0);
  }

  finalize(): void {
    this.pmix.finalize(null, 0);
  }

  private get<T>(rank: number, key: string, type: number, read: (value: Block) => T): T | undefined {
    const result = Block.allocate(8);
    this.proc.view.setUint32(PMIX.procRank, rank, true);
    const status = this.pmix.get(this.proc.bytes, key, this.getTimeout.address, 1, result.bytes);
    if (status === PMIX.notFound) return undefined;
    this.check('PMIx_Get', status);
    const value = Block.at(result.getSize(0), PMIX.valueBytes);
    const content = value.view.getUint16(0, true) === type ? read(value) : undefined;
    koffi.free(BigInt(value.address));
    return content;
  }

  private check(
    call: string,
    status: number,
    code: ErrorCode = 'COMPONENT_FAILED',
    advice = "see the launcher's output",
  ): void {
    if (status === 0) return;
    throw new RankwireError(code, `${call} failed with ${this.pmix.errorString(status)} (${status}); ${advice}`);
  }
}
