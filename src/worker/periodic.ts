import { type Chore, hasRested } from './poller.ts';

/** A chore that is due every `everyMs`, and once in each drain. `step` is repeated while it answers true. */
export function periodicChore(name: string, everyMs: number, step: () => Promise<boolean>): Chore<true> {
  let doneAt = Number.NEGATIVE_INFINITY;
  return {
    name,
    concurrency: 1,
    take: async (_, shift) => (hasRested(doneAt, everyMs, shift) ? [true] : []),
    async run() {
      // Set first, so that a step which fails is not repeated at once.
      doneAt = performance.now();
      if (await step()) doneAt = Number.NEGATIVE_INFINITY;
    },
  };
}
