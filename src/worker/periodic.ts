import { isDueAgain } from '../common/run-context.ts';
import type { Task } from './poller.ts';

/** A task that is due every `everyMs`, and once in each drain. `step` is repeated while it answers true. */
export function periodicTask(name: string, everyMs: number, step: () => Promise<boolean>): Task<true> {
  let doneAt = Number.NEGATIVE_INFINITY;
  return {
    name,
    async *take(running, context) {
      if (running.size === 0 && isDueAgain(doneAt, everyMs, context)) yield true;
    },
    async run() {
      // Set first, so that a step which fails is not repeated at once.
      doneAt = performance.now();
      if (await step()) doneAt = Number.NEGATIVE_INFINITY;
    },
  };
}
