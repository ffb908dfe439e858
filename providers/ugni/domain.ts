import { randomInt } from 'node:crypto';
import { Block, type Cleanup } from '../../framework/platform';
import { GNI } from './abi';
import type { Credentials } from './credentials';
import { check, created, type Gni } from './library';

/** A failed transaction must not kill the process, and a spawned child must not share registered pages. */
const MODES = GNI.CDM_MODE_ERR_NO_KILL | GNI.CDM_MODE_FORK_FULLCOPY | GNI.CDM_MODE_FMA_SHARED;
/** Aries keeps 24 bits of an instance id. */
const INSTANCE_IDS = 2 ** 24;
const ATTEMPTS = 8;

/** A communication domain that is attached to a NIC. */
export interface Domain {
  readonly nic: number;
  readonly nicAddress: number;
  readonly instance: number;
  readonly isAries: boolean;
}

/** An instance id is unique on its NIC. Neither rank nor pid is, with several runtimes in a process, so it is drawn. */
export function attachDomain(gni: Gni, { ptag, cookie, device }: Credentials, cleanup: Cleanup): Domain {
  const isAries = created('GNI_GetDeviceType', gni.getDeviceType) === GNI.DEVICE_ARIES;
  const address = new Uint32Array(1);
  const nic = Block.allocate(8);
  for (let attempt = 1; ; attempt++) {
    const instance = randomInt(INSTANCE_IDS);
    const cdm = created('GNI_CdmCreate', (result) => gni.cdmCreate(instance, ptag, cookie, MODES, result));
    const code = gni.cdmAttach(cdm, device, address, nic.address);
    if (code === GNI.RC_SUCCESS) {
      cleanup.add(cdm, gni.cdmDestroy);
      return { nic: nic.getSize(0), nicAddress: address[0], instance, isAries };
    }
    gni.cdmDestroy(cdm);
    if (code !== GNI.RC_INVALID_STATE || attempt === ATTEMPTS) check(code, `GNI_CdmAttach to device ${device}`);
  }
}

export function createQueue(gni: Gni, nic: number, entries: number, cleanup: Cleanup): number {
  const cq = created('GNI_CqCreate', (result) => gni.cqCreate(nic, entries, 0, GNI.CQ_NOBLOCK, 0, 0, result));
  return cleanup.add(cq, gni.cqDestroy);
}
