import { WorkQueue } from '../../../components/rma/work-queue';
import { TransferJob } from '../../../components/rma/transfer-job';
import { HostPayload } from '../../../framework/memory/host-payload';
import { Memory } from '../../../framework/memory/memory';

it.each(['put', 'get'])(
  'a %s rejects if its buffer is detached while the transport has the last piece',
  (direction) => {
    const [posted, outcomes] = [[], []];
    const rules = { threshold: Infinity, alignment: 1, limit: 4096, counts: { unregistered: { value: 0 } } };
    const queue = new WorkQueue(
      { lost: null, endpoint: { [direction]: (piece) => posted.push(piece) > 0 } },
      { [direction]: rules, addQueue() {} },
    );
    const bytes = new Uint8Array(1000);
    const request = {
      direction,
      payload: new HostPayload(new Memory({ value: 0 }), bytes, 0, bytes.length),
      position: 0,
      offset: 0,
      length: bytes.length,
      start: () => true,
      done: (error) => outcomes.push(error?.code),
    };
    queue.submit(new TransferJob(queue, { remote: {}, address: 0 }, request));
    structuredClone(bytes.buffer, { transfer: [bytes.buffer] });
    for (const piece of posted) piece.complete(null);
    expect([posted.length, outcomes]).toEqual([1, ['INVALID_ARGUMENT']]);
  },
);
