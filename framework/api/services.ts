import { COLLECTIVES } from '../contracts/collectives';
import { defineService, type ComponentContext, type Resolved, type Token } from '../contracts/component';
import { MESSAGING } from '../contracts/messaging';
import { TYPEREP } from '../contracts/typerep';
import { MEMORY } from '../memory/memory';
import { PROGRESS } from '../progress/progress';

// A peer's notice about a collective may come before this rank has called any, so that service must be listening.
const needs = { memory: MEMORY, progress: PROGRESS, typerep: TYPEREP, messaging: MESSAGING, collectives: COLLECTIVES };

/** What the objects that users hold delegate to. The services on a message's way are resolved once, beforehand. */
export type Services = Resolved<typeof needs> & Pick<ComponentContext, 'resolve'>;

export const API_SERVICES: Token<Services> = 'api';

export const apiService = defineService({
  token: API_SERVICES,
  needs,
  create: ({ memory, progress, typerep, messaging, collectives, resolve }) => ({
    memory,
    progress,
    typerep,
    messaging,
    collectives,
    resolve,
  }),
});
