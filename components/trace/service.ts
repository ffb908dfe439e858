/* eslint-disable @typescript-eslint/no-require-imports -- a job that is not traced should not pay to load the rest */
import { randomBytes } from 'node:crypto';
import { param } from '../../config';
import type { Communicator } from '../../framework/api/communicator';
import { defineService } from '../../framework/contracts/component';
import { TRACE } from '../../framework/contracts/trace';
import { RESOLVED } from '../../framework/progress/event-loop';
import { HANG_REPORT } from '../../framework/progress/hang-report';
import type * as Instrument from './instrument';
import type { Recorder } from './recorder';
import type * as Recording from './recording';

export const traceService = defineService({
  token: TRACE,
  params: {
    file: param.string({
      default: '',
      help: "Where to write the job's timeline, in the Trace Event format. It must be set on every rank.",
    }),
    counters: param.boolean({
      default: false,
      help: 'Counts the time spent in calls, and the messages and bytes to and from each rank. trace_file implies it.',
    }),
    maxEvents: param.integer({
      default: 1_000_000,
      min: 1,
      level: 'tuner',
      help: "A rank's part of the timeline ends after this many events. Each takes about 250 bytes of the file.",
    }),
  },
  needs: { report: HANG_REPORT },
  create({ params, counters, log, report }) {
    const { file, maxEvents } = params;
    let recorder: Recorder | null = null;
    let id = '';
    return {
      announce(bootstrap) {
        if (!file) return;
        id = randomBytes(4).toString('hex');
        bootstrap.put('trace', id);
      },
      async attach(world, bootstrap, isAside) {
        if (file && !isAside) {
          const { startRecording } = require('./recording') as typeof Recording;
          recorder = await startRecording(world as Communicator, bootstrap, { file, id, maxEvents, log });
          report.onStall = recorder.flush;
        }
        if (!file && !params.counters) return;
        const { Instruments } = require('./instrument') as typeof Instrument;
        new Instruments(counters, recorder, RESOLVED).adopt('communicator', world);
      },
      close: () => recorder?.close(),
    };
  },
});
