import {
  HEADER_WORDS,
  MIN_FRAGMENT,
  type AtomicRequest,
  type Transfer,
  type TransportPeer,
} from '../../framework/contracts/transport';
import { RankwireError } from '../../framework/errors';
import { copyBytes } from '../../framework/memory/bytes';
import { checkRecord, integerIn, matching, type FieldGuards } from '../../framework/peers/guards';
import { Block } from '../../framework/platform';
import { ConnectedEndpoint, isLifelineAddress, type ConnectedEndpoints, type LifelineAddress } from '../base/lifeline';
import { RetryBudget } from '../base/retry-budget';
import { GNI, gni_mem_handle_t, gni_smsg_attr_t } from './abi';
import type { Device } from './device';
import { check, created, describeFailure, errorOf, type Gni } from './library';
import { LENGTH_OFFSET, Mailbox, PREFIX_BYTES, type MailboxShape } from './mailbox';
import type { Transaction, UgniRegion } from './transactions';

const TAG = 0;
const TAG_OFFSET = 8;

export interface UgniAddress extends MailboxShape {
  readonly nicAddress: number;
  readonly instance: number;
  /** A digest of the credentials. */
  readonly domain: string;
  readonly lifeline: LifelineAddress;
}

const isUint24 = integerIn(0, 2 ** 24 - 1);

export const UGNI_ADDRESS: FieldGuards<UgniAddress> = {
  nicAddress: integerIn(0, 2 ** 32 - 1),
  instance: isUint24,
  domain: matching(/^[\w-]{43}$/),
  credits: integerIn(2, 0xffff),
  maxFragment: integerIn(MIN_FRAGMENT, 0xffff),
  lifeline: isLifelineAddress,
};

/** What an endpoint needs of its module. */
export interface EndpointOwner {
  readonly device: Device;
  readonly endpoints: ConnectedEndpoints;
  /** By the number that their arrivals are announced with. */
  readonly byId: (UgniEndpoint | undefined)[];
}

interface Offer {
  readonly id: number;
  /** A `gni_smsg_attr_t`, in hexadecimal. */
  readonly mailbox: string;
}

const OFFER: FieldGuards<Offer> = {
  id: isUint24,
  mailbox: matching(new RegExp(`^[0-9a-f]{${2 * gni_smsg_attr_t.sizeof}}$`)),
};

export class UgniEndpoint extends ConnectedEndpoint<Offer> {
  private readonly device: Device;
  private readonly gni: Gni;
  private readonly shape: MailboxShape;
  private readonly header = new Int32Array(HEADER_WORDS);
  /** Where the library stores a message's address and tag. */
  private readonly arrival = Block.allocate(16);
  private readonly remoteAttributes = Block.allocate(gni_smsg_attr_t.sizeof);
  private readonly retries: RetryBudget;
  private mailbox: Mailbox | null = null;
  private ep = 0;
  private isReceiving = false;
  private outstanding = 0;

  constructor(
    peer: TransportPeer,
    private readonly remote: UgniAddress,
    private readonly id: number,
    private readonly owner: EndpointOwner,
  ) {
    super(peer, owner.endpoints);
    this.device = owner.device;
    this.gni = owner.device.gni;
    const { credits, maxFragment, lossTimeout } = owner.device.params;
    this.retries = new RetryBudget(lossTimeout);
    this.shape = { credits: Math.min(credits, remote.credits), maxFragment: Math.min(maxFragment, remote.maxFragment) };
  }

  send(header: Int32Array, data: Uint8Array, offset: number, length: number): boolean {
    const transaction = this.begin();
    if (transaction === undefined) return false;
    const { address, bytes, view } = transaction.message(PREFIX_BYTES + this.device.params.maxFragment);
    for (let i = 0; i < HEADER_WORDS; i++) view.setInt32(4 * i, header[i], true);
    view.setUint32(LENGTH_OFFSET, length, true);
    copyBytes(bytes, PREFIX_BYTES, data, offset, length);
    const code = this.gni.smsgSend(this.ep, address, PREFIX_BYTES + length, 0, 0, transaction.id, TAG);
    return this.submitted(transaction, code, 'GNI_SmsgSendWTag');
  }

  isFlushed(): boolean {
    return this.outstanding === 0;
  }

  attach(key: Uint8Array, address: number): UgniRegion {
    if (key.length === gni_mem_handle_t.sizeof) return { address, handle: new Uint8Array(key) };
    throw new RankwireError('INVALID_ARGUMENT', `ugni: a key of ${key.length} bytes is no memory handle`);
  }

  put(transfer: Transfer): boolean {
    const isShort = transfer.length <= this.device.params.fmaPutLimit;
    return this.transfer(isShort ? GNI.POST_FMA_PUT : GNI.POST_RDMA_PUT, isShort, transfer);
  }

  get(transfer: Transfer): boolean {
    const isShort = transfer.length <= this.device.params.fmaGetLimit;
    return this.transfer(isShort ? GNI.POST_FMA_GET : GNI.POST_RDMA_GET, isShort, transfer);
  }

  atomic(request: AtomicRequest): boolean {
    const transaction = this.begin();
    if (transaction === undefined) return false;
    transaction.describeAtomic(request);
    return this.submitted(transaction, this.gni.postFma(this.ep, transaction.address), 'GNI_PostFma');
  }

  /** Delivers all that the mailbox held when it was called, and returns how many fragments that was. */
  receive(): number {
    const { gni, ep, arrival } = this;
    let count = 0;
    for (; this.isReceiving && count < this.shape.credits; count++) {
      arrival.bytes[TAG_OFFSET] = GNI.SMSG_ANY_TAG;
      const code = gni.smsgGetNext(ep, arrival.address, arrival.address + TAG_OFFSET);
      if (code === GNI.RC_NOT_DONE) break;
      if (code !== GNI.RC_SUCCESS) return this.stopReceiving(describeFailure(code, 'GNI_SmsgGetNextWTag'));
      if (!this.deliver(arrival.getSize(0))) return this.stopReceiving('it sent a message that overruns the mailbox');
      // NOT_DONE means that the credit goes back later.
      gni.smsgRelease(ep);
    }
    return count;
  }

  /** The NIC has finished with the transaction, for better or worse. */
  onCompleted(transaction: Transaction, failure: string | null): void {
    const { request } = transaction;
    this.outstanding--;
    this.device.transactions.giveBack(transaction);
    if (failure !== null) this.fail(failure);
    if (request === null) return;
    if (failure === null) request.complete(null);
    else this.abandon(request);
  }

  protected makeOffer(): Offer {
    const { gni, registrar, remoteQueue } = this.device;
    this.mailbox = new Mailbox(gni, registrar, remoteQueue, this.shape);
    return { id: this.id, mailbox: Buffer.from(this.mailbox.attributes.bytes).toString('hex') };
  }

  protected takeOffer(offer: Offer): void {
    const { id, mailbox } = checkRecord(offer, OFFER, 'offer');
    const { gni, nic, localQueue } = this.device;
    this.remoteAttributes.bytes.set(Buffer.from(mailbox, 'hex'));
    this.mailbox!.checkCounterpart(this.remoteAttributes);
    this.ep = created('GNI_EpCreate', (result) => gni.epCreate(nic, localQueue, result));
    check(gni.epBind(this.ep, this.remote.nicAddress, this.remote.instance), 'GNI_EpBind');
    check(gni.epSetEventData(this.ep, this.id, id), 'GNI_EpSetEventData');
    check(gni.smsgInit(this.ep, this.mailbox!.attributes.address, this.remoteAttributes.address), 'GNI_SmsgInit');
    this.isReceiving = true;
  }

  protected drain(): void {
    this.receive();
  }

  /** Nothing can be cancelled: a transaction ends with its event, which is an error if the peer has gone. */
  protected halt(): void {
    this.isReceiving = false;
  }

  protected release(): boolean {
    if (this.ep !== 0) {
      if (this.outstanding > 0 || this.gni.epUnbind(this.ep) === GNI.RC_NOT_DONE) return false;
      this.gni.epDestroy(this.ep);
    }
    this.mailbox?.close();
    this.owner.byId[this.id] = undefined;
    return true;
  }

  private begin(): Transaction | undefined {
    return this.isReady ? this.device.transactions.take() : undefined;
  }

  private transfer(type: number, isShort: boolean, transfer: Transfer): boolean {
    const transaction = this.begin();
    if (transaction === undefined) return false;
    transaction.describeTransfer(type, transfer);
    if (isShort) return this.submitted(transaction, this.gni.postFma(this.ep, transaction.address), 'GNI_PostFma');
    return this.submitted(transaction, this.gni.postRdma(this.ep, transaction.address), 'GNI_PostRdma');
  }

  /**
   * A mailbox without credits says NOT_DONE, for as long as the peer is busy. A NIC without a free descriptor says
   * ERROR_RESOURCE, which need not pass unless one of our own transactions has it.
   */
  private submitted(transaction: Transaction, code: number, call: string): boolean {
    if (code === GNI.RC_SUCCESS) {
      transaction.endpoint = this;
      this.outstanding++;
      this.retries.reset();
      return true;
    }
    const { transactions } = this.device;
    transactions.giveBack(transaction);
    const mayPass = code === GNI.RC_ERROR_RESOURCE && (!transactions.isIdle || this.retries.mayRetry());
    if (code !== GNI.RC_NOT_DONE && !mayPass) this.fail(describeFailure(code, call), errorOf(code, call));
    return false;
  }

  /** Delivers straight from the mailbox. Returns false if the message does not lie within it. */
  private deliver(message: number): boolean {
    const { address, bytes, view } = this.mailbox!.memory;
    const at = message - address;
    if (at < 0 || at + PREFIX_BYTES > bytes.length) return false;
    const length = view.getUint32(at + LENGTH_OFFSET, true);
    if (length > this.shape.maxFragment || at + PREFIX_BYTES + length > bytes.length) return false;
    for (let i = 0; i < HEADER_WORDS; i++) this.header[i] = view.getInt32(at + 4 * i, true);
    this.peer.deliver(this.header, bytes, at + PREFIX_BYTES, length);
    return true;
  }

  private stopReceiving(reason: string): number {
    this.isReceiving = false;
    this.fail(reason);
    return 1;
  }
}
