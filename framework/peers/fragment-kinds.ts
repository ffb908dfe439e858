/** The first header word of a fragment. Each protocol numbers its kinds from its own base. */
export const FragmentKinds = { messaging: 0, collectives: 15, onesided: 16, end: 32 } as const;
