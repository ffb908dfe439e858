import {
  INPUT,
  OUTPUT,
  SCRATCH,
  span,
  type Area,
  type CollectiveCall,
  type Schedule,
  type Span,
} from '../../../framework/contracts/algorithms';
import type { Hierarchy } from './hierarchy';

/** Gives one chunk of the data, as it lies in an area. */
type Chunk = (area: Area) => Span;

/** While a chunk is in one stage, the next chunk is in the stage before. */
function pipeline(schedule: Schedule, call: CollectiveCall, chunkSize: number, stages: ((chunk: Chunk) => void)[]) {
  const { bytes, reducer } = call;
  const length = Math.min(chunkSize - (chunkSize % (reducer?.elementSize ?? 1)) || Infinity, Math.max(bytes, 1));
  const chunks = Math.max(Math.ceil(bytes / length), 1);
  for (let beat = 0; beat < chunks + stages.length - 1; beat++) {
    for (const [depth, stage] of stages.entries()) {
      const offset = (beat - depth) * length;
      if (depth <= beat && beat - depth < chunks) stage((area) => span(area, offset, Math.min(length, bytes - offset)));
    }
    schedule.wait();
  }
}

/** The operands of a broadcast of `data` from `root`. */
function spreading(rank: number, root: number, data: Span) {
  return rank === root ? { root, input: data } : { root, output: data };
}

export function barrier(schedule: Schedule, _call: CollectiveCall, { local, leaders }: Hierarchy): void {
  schedule.collective(local, 'barrier', {});
  schedule.wait();
  if (leaders) schedule.collective(leaders, 'barrier', {});
  schedule.wait();
  schedule.collective(local, 'barrier', {});
}

/** The root's own host gets the data first, and with it that host's leader. */
export function broadcast(schedule: Schedule, call: CollectiveCall, hierarchy: Hierarchy, chunkSize: number): void {
  const { local, leaders, host, hosts } = hierarchy;
  const area = schedule.rank === call.root ? INPUT : OUTPUT;
  const rootHost = hierarchy.hostOf(call.root);
  const localRoot = Math.max(hosts[host].indexOf(call.root), 0);
  const within = (chunk: Chunk) =>
    schedule.collective(local, 'broadcast', spreading(local.rank, localRoot, chunk(area)));
  const between = (chunk: Chunk) => {
    if (leaders) schedule.collective(leaders, 'broadcast', spreading(host, rootHost, chunk(area)));
  };
  pipeline(schedule, call, chunkSize, host === rootHost ? [within, between] : [between, within]);
}

export function reduce(schedule: Schedule, call: CollectiveCall, hierarchy: Hierarchy, chunkSize: number): void {
  const { local, leaders, host, hosts } = hierarchy;
  const { rank } = schedule;
  const { root } = call;
  const work = rank === root ? OUTPUT : SCRATCH;
  const rootHost = hierarchy.hostOf(root);
  const [rootsLeader] = hosts[rootHost];
  pipeline(schedule, call, chunkSize, [
    (chunk) => schedule.collective(local, 'reduce', { input: chunk(INPUT), output: leaders ? chunk(work) : undefined }),
    (chunk) => {
      const output = host === rootHost ? chunk(work) : undefined;
      if (leaders) schedule.collective(leaders, 'reduce', { root: rootHost, input: chunk(work), output });
    },
    (chunk) => {
      if (rank === rootsLeader && rank !== root) schedule.send(root, chunk(work));
      if (rank === root && rank !== rootsLeader) schedule.receive(rootsLeader, chunk(OUTPUT));
    },
  ]);
}

export function allreduce(schedule: Schedule, call: CollectiveCall, hierarchy: Hierarchy, chunkSize: number): void {
  const { local, leaders } = hierarchy;
  pipeline(schedule, call, chunkSize, [
    (chunk) =>
      schedule.collective(local, 'reduce', { input: chunk(INPUT), output: leaders ? chunk(OUTPUT) : undefined }),
    (chunk) => {
      if (leaders) schedule.collective(leaders, 'allreduce', { input: chunk(OUTPUT), output: chunk(OUTPUT) });
    },
    (chunk) => schedule.collective(local, 'broadcast', spreading(local.rank, 0, chunk(OUTPUT))),
  ]);
}

/** The blocks travel in the order of their hosts, and each rank sorts them at the end if that is not their own. */
export function allgather(schedule: Schedule, { blocks }: CollectiveCall, hierarchy: Hierarchy): void {
  const { local, leaders, host, hosts, isInRankOrder } = hierarchy;
  const sum = (lengths: number[]) => lengths.reduce((total, length) => total + length, 0);
  const sizes = hosts.map((ranks) => ranks.map((rank) => blocks.at(OUTPUT, rank).length));
  const hostSizes = sizes.map(sum);
  const all = span(isInRankOrder ? OUTPUT : SCRATCH, 0, sum(hostSizes));
  const ofHost = span(SCRATCH, isInRankOrder ? 0 : all.length, hostSizes[host]);
  const input = span(INPUT, 0, sizes[host][local.rank]);

  schedule.collective(local, 'gather', leaders ? { input, output: ofHost, sizes: sizes[host] } : { input });
  schedule.wait();
  if (leaders) schedule.collective(leaders, 'allgather', { input: ofHost, output: all, sizes: hostSizes });
  schedule.wait();
  schedule.collective(local, 'broadcast', spreading(local.rank, 0, all));
  schedule.wait();
  let offset = 0;
  for (const rank of isInRankOrder ? [] : hosts.flat()) {
    const block = blocks.at(OUTPUT, rank);
    schedule.copy(block, span(SCRATCH, offset, block.length));
    offset += block.length;
  }
}
