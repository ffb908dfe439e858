import { createHash, randomBytes } from 'node:crypto';
import type { BootstrapModule } from '../contracts/bootstrap';
import { RankwireError } from '../errors';
import { hasCpuToItself, readCpuLimits, type CpuLimits } from '../platform/cpus';
import { networkRealmId } from '../platform/realm';
import { PROGRESS } from '../progress/progress';
import type { Registry } from '../registry/registry';
import { checkAddressRecord, makeAddressRecord, whyUnreachable, type AddressRecord } from './address';
import { arrayOf, isFiniteNumber, isString, parseJson, recordOf } from './guards';
import { Membership } from './namespace';
import { TRANSPORTS, type Transports } from './transports';

export const MAX_RANKS = 2 ** 20;

const hasCpuLimits = recordOf<{ cpus: CpuLimits }>({
  cpus: recordOf<CpuLimits>({
    affinity: (mask): mask is string => isString(mask) && /^[0-9a-f]+$/.test(mask),
    quotas: arrayOf(recordOf({ group: isFiniteNumber, cpus: isFiniteNumber })),
  }),
});

const hasHost = recordOf<{ host: string }>({ host: isString });
const hostIn = (record: AddressRecord) => (hasHost(record) ? record.host : undefined);

/** Opens the transports that this job needs, and trades records with its other ranks. */
export async function joinJob(registry: Registry, bootstrap: BootstrapModule): Promise<Membership> {
  const { rank, size, singleHost } = bootstrap;
  if (!(Number.isInteger(size) && Number.isInteger(rank) && rank >= 0 && rank < size)) {
    throw new RankwireError('INVALID_COMPONENT', `the bootstrap gave the rank ${rank} in a job of size ${size}`);
  }
  if (size > MAX_RANKS) throw new RankwireError('UNAVAILABLE', `a job has at most ${MAX_RANKS} ranks, not ${size}`);
  const transports = registry.resolve(TRANSPORTS);
  transports.job = { rank, size, singleHost };
  await transports.openRequired();

  const labelOf = (other: number) => `rank ${other}`;
  const cpus = readCpuLimits();
  const { policy } = registry.resolve(PROGRESS);
  policy.setPlace({ isInJob: size > 1, hasCpuToItself: hasCpuToItself(cpus, [cpus]) });
  const publish = async (key: string) => {
    const host = createHash('sha256').update(networkRealmId()).digest('base64url').slice(0, 16);
    const record = { ...makeAddressRecord(transports), cpus, host };
    bootstrap.put(key, JSON.stringify(record));
    await bootstrap.fence();
    return (other: number) =>
      other === rank ? record : checkAddressRecord(parseJson(bootstrap.get(other, key)), labelOf(other));
  };
  const newSecret = () => randomBytes(24).toString('base64url');
  if (size === 1) {
    const addressOf = () => makeAddressRecord(transports);
    return new Membership(registry, transports, { rank, size, secret: newSecret(), addressOf, labelOf });
  }

  if (rank === 0) bootstrap.put('secret', newSecret());
  await (singleHost ? transports.openFirst() : transports.openAll());
  let addressOf = await publish('card');
  // On one host every rank sees every record. Across hosts, the neighbours' are enough to expose any difference.
  const checked = singleHost ? Array.from({ length: size }, (_, other) => other) : [0, (rank + 1) % size];
  const records = checked.map(addressOf);
  if (singleHost) {
    const neighbours = records.map((record) => (hasCpuLimits(record) ? record.cpus : cpus));
    policy.setPlace({ isInJob: true, hasCpuToItself: hasCpuToItself(cpus, neighbours) });
  }
  if (singleHost && !(await holdsOnAll(bootstrap, shareFirstChoice(transports, records)))) {
    await transports.openAll();
    addressOf = await publish('fullcard');
  }
  const membership = new Membership(registry, transports, {
    rank,
    size,
    secret: bootstrap.get(0, 'secret'),
    addressOf,
    labelOf,
    hostOf: (other) => hostIn(addressOf(other)),
  });
  // Nobody may call before everybody can admit callers.
  await bootstrap.fence();
  return membership;
}

/** A transport may reach every rank from here and yet not join two others, so the ranks compare their answers. */
async function holdsOnAll(bootstrap: BootstrapModule, holds: boolean): Promise<boolean> {
  bootstrap.put('reaches', String(holds));
  await bootstrap.fence();
  for (let other = 0; holds && other < bootstrap.size; other++) {
    holds = other === bootstrap.rank || bootstrap.get(other, 'reaches') === 'true';
  }
  return holds;
}

function shareFirstChoice(transports: Transports, records: readonly AddressRecord[]): boolean {
  const transport = transports.open.find(({ name }) => name === records[0].offers[0]?.name);
  return records.every(
    ({ offers: [first] }) => first && first.name === transport?.name && !whyUnreachable(transport, first),
  );
}
