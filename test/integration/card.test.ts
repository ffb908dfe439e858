import { CARD, cardParams } from '../support/card';
import { describeConformance } from '../support/conformance';

const card = { transport: 'card', packages: [CARD], quick: true };

describeConformance({ ...card, filter: '^(delivery|windows|registration):' }, 'a strict card conforms');

describeConformance(
  {
    ...card,
    params: cardParams(
      { put_alignment: 8, get_alignment: 64, put_limit: 10_000, get_limit: '8k', capabilities: 'put,get,atomic64' },
      { mrcache: 'array', rma_bounce_depth: 1 },
    ),
    filter: '^windows: (?!four)',
  },
  'a card with coarse alignment and small limits conforms',
);
