import { param, type ParamValues } from '../../config';
import { MIN_FRAGMENT } from '../../framework/contracts/transport';
import { LIFELINE_PARAMS } from '../base/lifeline';

/** A field of a queue pair's attributes. */
const attribute = (value: number, max: number, help: string) =>
  param.integer({ default: value, min: 0, max, level: 'tuner', help });

export const VERBS_PARAMS = {
  library: param.string({ default: 'libibverbs.so.1', help: 'The name or path of libibverbs.' }),
  device: param.string({
    default: null,
    help: 'The RDMA device, such as mlx5_0. Auto: the first with an active port.',
  }),
  port: param.integer({ default: null, min: 1, max: 255, help: "The device's port. Auto: the first active one." }),
  gidIndex: param.integer({
    default: null,
    min: 0,
    max: 255,
    help: "The entry of the port's GID table to send from. Auto: on RoCE, version 2 with IPv4 first; on InfiniBand, routing by LID.",
  }),
  pkeyIndex: attribute(0, 0xffff, "The entry of the port's partition key table."),
  serviceLevel: attribute(0, 15, 'The InfiniBand service level, or the RoCE priority.'),
  trafficClass: attribute(0, 255, 'The traffic class of the global route header; on RoCE version 2, DSCP times 4.'),
  ackTimeout: attribute(18, 31, 'The device resends after 4.096 us times 2 to this power, and gives up after 7 tries.'),
  maxFragment: param.size({
    default: '16k',
    min: MIN_FRAGMENT,
    max: '1m',
    level: 'tuner',
    help: 'The size of each send and receive buffer.',
  }),
  eagerLimit: param.size({
    default: '16k',
    level: 'tuner',
    help: 'A message up to this size, and at most max_fragment, is sent without waiting for its receive.',
  }),
  rdmaMinimum: param.size({
    default: '32k',
    level: 'tuner',
    help: "From this size on, the receiver reads a message from the sender's memory.",
  }),
  maxInline: param.size({
    default: 256,
    max: '64k',
    level: 'tuner',
    help: 'How much inline data to ask the device for. What it grants is the put registration threshold.',
  }),
  receiveBuffers: param.integer({
    default: 128,
    min: 4,
    max: '64k',
    level: 'tuner',
    help: 'The buffers of the receive queue that all peers share. When they run out, senders wait and retry.',
  }),
  credits: param.integer({
    default: 32,
    min: 1,
    max: '64k',
    level: 'tuner',
    help: 'How many fragments one peer may have in the receive queue; at most half of receive_buffers.',
  }),
  sendQueueDepth: param.integer({
    default: 64,
    min: 2,
    max: '16k',
    level: 'tuner',
    help: 'How many sends, puts, gets and atomics may be under way to one peer.',
  }),
  ...LIFELINE_PARAMS,
};

export type VerbsParams = ParamValues<typeof VERBS_PARAMS>;
