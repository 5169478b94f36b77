import { aDate, checkOptions } from '../common/check.ts';
import {
  type Backlog,
  COUNTING_STEP_MS,
  type Counts,
  countBacklog,
  countByDay,
  type DayCounts,
} from '../store/admin/stats.ts';
import type { Database } from '../store/db/database.ts';

export interface Stats {
  readonly totals: Counts;
  /** Oldest first. A day with no events is left out. */
  readonly days: DayCounts[];
  /** As of now, whatever `since` is. */
  readonly backlog: Backlog;
}

export interface StatsOptions {
  /** Count only events that were first received at or after this time. Default: all. */
  readonly since?: Date;
}

export async function readStats(db: Database, options: StatsOptions): Promise<Stats> {
  checkOptions('stats', options, { since: aDate });
  const [days, backlog] = await db.withSlot((slot) =>
    slot.transaction(
      async ({ run, commit }) => [await run(countByDay(options.since)), await commit(countBacklog)] as const,
      { stepMs: COUNTING_STEP_MS },
    ),
  );
  const totals = { completed: 0, skipped: 0, failed: 0, pending: 0, duplicates: 0, failedAttempts: 0 };
  for (const name of Object.keys(totals) as (keyof Counts)[]) {
    for (const day of days) totals[name] += day[name];
  }
  return { totals, days, backlog };
}
