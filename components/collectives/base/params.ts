import { param, type ParamValues } from '../../../config';

const switchPoint = (value: string, help: string) => param.size({ default: value, help, level: 'tuner' });

/** Every rank must have the same values. */
export const params = {
  broadcastThreshold: switchPoint(
    '512k',
    'A broadcast of more bytes than this, among three ranks or more, is scattered and passed round a ring.',
  ),
  reduceThreshold: switchPoint('64k', 'A reduce of more bytes than this shares the arithmetic among the ranks.'),
  allreduceThreshold: switchPoint('4k', 'An allreduce of more bytes than this shares the arithmetic among the ranks.'),
  gatherThreshold: switchPoint('4k', 'A gather of more bytes per rank than this goes straight to the root.'),
  scatterThreshold: switchPoint('4k', 'A scatter of more bytes per rank than this comes straight from the root.'),
  allgatherThreshold: switchPoint('64k', 'An allgather of more bytes per rank than this goes round a ring.'),
  alltoallThreshold: switchPoint('256', 'An alltoall of more bytes per pair than this sends each block directly.'),
  deviceMinimum: switchPoint(
    '256k',
    'From this size on, a collective on device buffers stays on the device. `inf`: never.',
  ),
};

export type Thresholds = ParamValues<typeof params>;
