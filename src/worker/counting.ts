import { COUNTING_STEP_MS, countHourAfter } from '../store/admin/stats.ts';
import type { Database } from '../store/db/database.ts';
import { periodicTask } from './periodic.ts';
import type { Task } from './poller.ts';

const EVERY_MS = 60_000;

/**
 * Counts each hour's events once it is over, which only makes the stats quicker: they are right without it.
 * A round goes through the hours in order, so an hour that changes again waits for the next round.
 */
export function countingTask(db: Database): Task<true> {
  let lastCounted: string | null = null;
  return periodicTask('counting events', EVERY_MS, async () => {
    const count = countHourAfter(lastCounted);
    // A step that fails ends the round.
    lastCounted = null;
    lastCounted = await db.withSlot((slot) =>
      slot.transaction(({ commit }) => commit(count), { stepMs: COUNTING_STEP_MS }),
    );
    return lastCounted !== null;
  });
}
