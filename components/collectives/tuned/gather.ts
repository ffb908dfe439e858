import {
  INPUT,
  OUTPUT,
  span,
  type CollectiveCall,
  type CollectiveGroup,
  type Schedule,
  type Script,
} from '../../../framework/contracts/algorithms';
import { NO_BYTES } from '../../../framework/memory/bytes';
import { blockOf } from '../base/blocks';
import { mismatch } from '../base/signature';
import { treeNode } from './tree';

export function gatherFlat(schedule: Schedule, { root, bytes, blocks }: CollectiveCall): void {
  const own = span(INPUT, 0, bytes);
  if (schedule.rank !== root) return schedule.send(root, own);
  schedule.copy(blocks.at(OUTPUT, root), own);
  for (let from = 0; from < schedule.size; from++) if (from !== root) schedule.receive(from, blocks.at(OUTPUT, from));
}

export function scatterFlat(schedule: Schedule, { root, bytes, blocks }: CollectiveCall): void {
  const own = span(OUTPUT, 0, bytes);
  if (schedule.rank !== root) return schedule.receive(root, own);
  for (let to = 0; to < schedule.size; to++) if (to !== root) schedule.send(to, blocks.at(INPUT, to));
  schedule.copy(own, blocks.at(INPUT, root));
}

/*
 * Only the root need know the sizes of the blocks, so what travels along the tree describes itself. It is a list of
 * entries: a rank, the length of its block, and the block itself, unless that is above the threshold. Such a block goes
 * straight between the root and its rank.
 */
const HEADER_BYTES = 12;

interface Entry {
  readonly rank: number;
  readonly length: number;
  /** Null for a block that goes straight. */
  readonly block: Uint8Array | null;
}

export function gatherScript(group: CollectiveGroup, call: CollectiveCall, threshold: number): Script {
  const { rank } = group;
  const { parent, children } = treeNode(group, call.root);
  return function* gather(messenger, input, output) {
    const lists = children.map((child) => messenger.receiveAny(child.rank));
    yield;
    if (parent !== null) {
      const own = entryOf(rank, input, threshold);
      messenger.send(parent, Buffer.concat([encode([own]), ...lists.map((list) => list())]));
      if (own.block === null) messenger.send(call.root, input);
      return;
    }
    for (const entry of lists.flatMap((list) => decode(list(), threshold))) {
      const place = blockOf(output, call.blocks, entry.rank);
      if (place.length !== entry.length) throw mismatch(entry.rank, rank);
      if (entry.block === null) messenger.receive(entry.rank, place);
      else place.set(entry.block);
    }
    messenger.copy(blockOf(output, call.blocks, rank), input);
  };
}

export function scatterScript(group: CollectiveGroup, call: CollectiveCall, threshold: number): Script {
  const { rank, size } = group;
  const { parent, first, children } = treeNode(group, call.root);
  return function* scatter(messenger, input, output) {
    const list = parent === null ? null : messenger.receiveAny(parent);
    yield;
    const entries = list
      ? decode(list(), threshold)
      : Array.from({ length: size }, (_, to) => entryOf(to, blockOf(input, call.blocks, to), threshold));
    for (const child of children)
      messenger.send(child.rank, encode(entries.slice(child.first - first, child.end - first)));
    const own = entries[rank - first];
    if (own.length !== output.length) throw mismatch(call.root, rank);
    if (parent === null) {
      for (const { rank: to, block } of entries)
        if (block === null && to !== rank) messenger.send(to, blockOf(input, call.blocks, to));
      messenger.copy(output, blockOf(input, call.blocks, rank));
    } else if (own.block === null) messenger.receive(call.root, output);
    else output.set(own.block);
  };
}

function entryOf(rank: number, block: Uint8Array, threshold: number): Entry {
  return { rank, length: block.length, block: block.length > threshold ? null : block };
}

function encode(entries: readonly Entry[]): Uint8Array {
  const list = Buffer.allocUnsafe(entries.reduce((sum, { block }) => sum + HEADER_BYTES + (block?.length ?? 0), 0));
  let at = 0;
  for (const { rank, length, block } of entries) {
    at = list.writeDoubleLE(length, list.writeUInt32LE(rank, at));
    list.set(block ?? NO_BYTES, at);
    at += block?.length ?? 0;
  }
  return list;
}

function decode(bytes: Uint8Array, threshold: number): Entry[] {
  const list = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const entries: Entry[] = [];
  for (let at = 0; at < list.length;) {
    const [rank, length] = [list.readUInt32LE(at), list.readDoubleLE(at + 4)];
    const start = at + HEADER_BYTES;
    const block = length > threshold ? null : list.subarray(start, start + length);
    entries.push({ rank, length, block });
    at = start + (block?.length ?? 0);
  }
  return entries;
}
