import { param, type ParamValues } from '../../../config';

const switchPoint = (value: string | number, help: string) => param.size({ default: value, help, level: 'tuner' });

export const DEFAULT_BLOCK_THRESHOLD = 4096;
const UNLESS_SET = 'At the default, so does any among up to 16 ranks.';

/** Every rank must have the same values. */
export const params = {
  broadcastThreshold: switchPoint(
    '512k',
    'A broadcast of more bytes than this, among three ranks or more, is scattered and passed round a ring.',
  ),
  reduceThreshold: switchPoint('64k', 'A reduce of more bytes than this shares the arithmetic among the ranks.'),
  allreduceThreshold: switchPoint('4k', 'An allreduce of more bytes than this shares the arithmetic among the ranks.'),
  gatherThreshold: switchPoint(
    DEFAULT_BLOCK_THRESHOLD,
    `A gather of more bytes per rank than this goes straight to the root. ${UNLESS_SET}`,
  ),
  scatterThreshold: switchPoint(
    DEFAULT_BLOCK_THRESHOLD,
    `A scatter of more bytes per rank than this comes straight from the root. ${UNLESS_SET}`,
  ),
  allgatherThreshold: switchPoint('64k', 'An allgather of more bytes per rank than this goes round a ring.'),
  alltoallThreshold: switchPoint('256', 'An alltoall of more bytes per pair than this sends each block directly.'),
  deviceMinimum: switchPoint(
    '256k',
    'From this size on, a collective on device buffers stays on the device. `inf`: never.',
  ),
};

export type Thresholds = ParamValues<typeof params>;
