import type { Scenario } from '../scenario';
import { ACCUMULATE } from './accumulate';
import { BORROWING } from './borrowing';
import { ALGORITHMS } from './algorithms';
import { CACHING } from './caching';
import { CANCELLATION } from './cancellation';
import { COLLECTIVES } from './collectives';
import { COMMUNICATORS } from './communicators';
import { DELIVERY } from './delivery';
import { DEVICES } from './devices';
import { ENDINGS } from './endings';
import { EXCHANGES } from './exchanges';
import { FLOW_CONTROL } from './flow-control';
import { FREEING } from './freeing';
import { MATCHING } from './matching';
import { MISUSE } from './misuse';
import { RANDOM } from './random';
import { REGISTRATION } from './registration';
import { REQUESTS } from './requests';
import { STREAMS } from './streams';
import { STRIDED } from './strided';
import { VALUES } from './values';
import { WAITING } from './waiting';
import { WINDOWS } from './windows';

export const SCENARIOS: readonly Scenario[] = [
  // A file of scenarios joins the suite with one line here.
  CACHING,
  DELIVERY,
  MATCHING,
  STRIDED,
  EXCHANGES,
  FREEING,
  BORROWING,
  CANCELLATION,
  WAITING,
  MISUSE,
  FLOW_CONTROL,
  DEVICES,
  COLLECTIVES,
  COMMUNICATORS,
  VALUES,
  REQUESTS,
  STREAMS,
  WINDOWS,
  ACCUMULATE,
  REGISTRATION,
  RANDOM,
  ENDINGS,
].flat();

/** What a collectives component must pass. */
export const COLLECTIVES_SCENARIOS: readonly Scenario[] = [...ALGORITHMS, ...COLLECTIVES];

export const isIsolated = ({ isolated, departing, verify }: Scenario): boolean =>
  Boolean(isolated || departing || verify);
