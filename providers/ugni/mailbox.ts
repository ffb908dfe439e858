import { Access } from '../../framework/contracts/mrcache';
import { HEADER_BYTES, type Registration } from '../../framework/contracts/transport';
import { RankwireError } from '../../framework/errors';
import { Block } from '../../framework/platform';
import { GNI, gni_smsg_attr_t } from './abi';
import { check, type Gni } from './library';
import type { UgniRegistrar } from './registrar';

/** A short message is the header, the fragment's length, which receiving does not tell, and the fragment. */
export const LENGTH_OFFSET = HEADER_BYTES;
export const PREFIX_BYTES = HEADER_BYTES + 8;

export interface MailboxShape {
  readonly credits: number;
  readonly maxFragment: number;
}

/** Where one peer's short messages arrive. It has its own registration, so that a removed peer can write no more. */
export class Mailbox {
  readonly attributes = Block.allocate(gni_smsg_attr_t.sizeof);
  readonly memory: Block;
  private readonly bytesNeeded: number;
  private readonly registration: Registration;

  constructor(
    gni: Gni,
    private readonly registrar: UgniRegistrar,
    eventQueue: number,
    { credits, maxFragment }: MailboxShape,
  ) {
    const { bytes, view } = this.attributes;
    view.setInt32(gni_smsg_attr_t.msg_type, GNI.SMSG_TYPE_MBOX_AUTO_RETRANSMIT, true);
    view.setUint16(gni_smsg_attr_t.mbox_maxcredit, credits, true);
    view.setUint32(gni_smsg_attr_t.msg_maxsize, PREFIX_BYTES + maxFragment, true);
    const needed = new Uint32Array(1);
    check(gni.smsgBufferSizeNeeded(bytes, needed), 'GNI_SmsgBufferSizeNeeded');

    this.bytesNeeded = needed[0];
    this.memory = Block.allocatePages(this.bytesNeeded);
    const { length } = this.memory.bytes;
    this.registration = registrar.register({ address: this.memory.address, length }, Access.RemoteWrite, eventQueue);
    this.attributes.setSize(gni_smsg_attr_t.msg_buffer, this.memory.address);
    view.setUint32(gni_smsg_attr_t.buff_size, length, true);
    bytes.set(this.registration.key, gni_smsg_attr_t.mem_hndl);
  }

  /** Both sides work out the same shape, so a peer's attributes differ only in where its mailbox lies. */
  checkCounterpart(theirs: Block): void {
    const { msg_type, msg_buffer, buff_size, mbox_offset, mbox_maxcredit, msg_maxsize } = gni_smsg_attr_t;
    const isSame = (field: number) => theirs.view.getUint32(field) === this.attributes.view.getUint32(field);
    const address = theirs.getSize(msg_buffer);
    const isPlaced = address > 0 && Number.isSafeInteger(address);
    const isLargeEnough = theirs.view.getUint32(buff_size, true) >= this.bytesNeeded;
    if (isPlaced && isLargeEnough && [msg_type, mbox_offset, mbox_maxcredit, msg_maxsize].every(isSame)) return;
    throw new RankwireError('INVALID_ARGUMENT', "its mailbox's attributes are malformed");
  }

  close(): void {
    this.registrar.deregister(this.registration);
  }
}
