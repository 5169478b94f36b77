/** From the weakest to the strictest. */
export const ISOLATION_LEVELS = ['read committed', 'repeatable read', 'serializable'] as const;

export type Isolation = (typeof ISOLATION_LEVELS)[number];
