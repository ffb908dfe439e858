import { param } from '../../config';
import { defineService, type Module, type Token } from '../contracts/component';
import type { PendingOperation } from '../contracts/progress';
import { printDiagnostic } from '../logger';
import { PROGRESS } from './progress';

const MOST_SHOWN = 50;

export const HANG_REPORT: Token<Module & { rank: number }> = 'report';

/** Prints what a rank is waiting for when it gets a signal. */
export const hangReportService = defineService({
  token: HANG_REPORT,
  params: {
    signal: param.enum({
      values: ['none', 'SIGUSR2', 'SIGUSR1', 'SIGQUIT'],
      default: 'none',
      help: 'On this signal a rank prints its pending operations, with peer, tag and age, and carries on.',
    }),
  },
  needs: { progress: PROGRESS },
  create({ params: { signal }, progress }) {
    const print = (...blocked: PendingOperation[]) => {
      const pending = [...blocked, ...progress.pendingOperations()];
      const lines = pending
        .slice(0, MOST_SHOWN)
        .map(({ operation, ageMs }) => `\n  ${operation}, for ${(ageMs / 1000).toFixed(1)} s`);
      printDiagnostic(`rank ${report.rank} has ${pending.length} pending${lines.join('')}`);
    };
    const onSignal = () => print();
    const report = { rank: 0, close: () => void process.off(signal, onSignal) };
    if (signal !== 'none') {
      process.on(signal, onSignal);
      progress.onInterrupted = print;
    }
    return report;
  },
});
