import { COUNTING_STEP_MS, countNextHour } from '../store/admin/stats.ts';
import type { Database } from '../store/db/database.ts';
import { periodicTask } from './periodic.ts';
import type { Task } from './poller.ts';

const EVERY_MS = 60_000;

/** Counts each hour's events once it is over, which only makes the stats quicker: they are right without it. */
export function countingTask(db: Database): Task<true> {
  return periodicTask('counting events', EVERY_MS, () =>
    db.withSlot((slot) => slot.transaction(({ commit }) => commit(countNextHour), { stepMs: COUNTING_STEP_MS })),
  );
}
