import { defineService, type ComponentContext, type Resolved, type Token } from '../contracts/component';
import { MESSAGING } from '../contracts/messaging';
import { TYPEREP } from '../contracts/typerep';
import { MEMORY } from '../memory/memory';
import { PROGRESS } from '../progress/progress';

const needs = { memory: MEMORY, progress: PROGRESS, typerep: TYPEREP, messaging: MESSAGING };

/** What the objects that users hold delegate to. The services on a message's way are resolved once, beforehand. */
export type Services = Resolved<typeof needs> & Pick<ComponentContext, 'resolve'>;

export const API_SERVICES: Token<Services> = 'api';

export const apiService = defineService({
  token: API_SERVICES,
  needs,
  create: ({ memory, progress, typerep, messaging, resolve }) => ({ memory, progress, typerep, messaging, resolve }),
});
