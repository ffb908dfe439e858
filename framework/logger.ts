import { writeSync } from 'node:fs';

export const VERBOSITY = ['none', 'warn', 'info', 'debug'] as const;
export type Verbosity = (typeof VERBOSITY)[number];

export type Logger = Record<Exclude<Verbosity, 'none'>, (message: string) => void>;

/** Writes at once: a thread that is blocked in a Sync call never flushes a stream. */
export function printDiagnostic(message: string): void {
  try {
    writeSync(2, `[rankwire] ${message}\n`);
  } catch {
    // A closed or full stderr must not fail the transfer that had something to say.
  }
}

export const printWarning = (message: string): void => printDiagnostic(`warning: ${message}`);

export function createLogger(name: string, verbosity: Verbosity): Logger {
  const at = (level: Verbosity) =>
    VERBOSITY.indexOf(level) > VERBOSITY.indexOf(verbosity)
      ? () => {}
      : (message: string) => printDiagnostic(`${name}: ${level === 'warn' ? 'warning: ' : ''}${message}`);
  return { warn: at('warn'), info: at('info'), debug: at('debug') };
}
