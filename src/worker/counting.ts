import type { Database } from '../store/db/database.ts';
import { COUNTING_STEP_MS, countNextHour } from '../store/admin/stats.ts';
import type { Chore } from './poller.ts';
import { periodicChore } from './periodic.ts';

const EVERY_MS = 60_000;

/** Counts each hour's events once it is over, which only makes the stats quicker: they are right without it. */
export function countingChore(db: Database): Chore<true> {
  return periodicChore('counting events', EVERY_MS, () =>
    db.withSlot((slot) => slot.transaction(({ commit }) => commit(countNextHour), { stepMs: COUNTING_STEP_MS })),
  );
}
