import { setTimeout as sleep } from 'node:timers/promises';
import { ignore } from '../common/errors.ts';
import type { RunContext } from '../common/run-context.ts';
import { DEFAULT_TENANT } from '../common/tenant.ts';
import { acquireNamedLease } from '../store/admin/marks.ts';
import type { Database } from '../store/db/database.ts';
import { databaseTime } from '../store/db/query.ts';
import { alertLongPause, msUntilPauseEnds } from '../store/messages/pauses.ts';
import type { LeasedMessage, SendResult } from '../store/messages/queue.ts';

/** The minimum keeps a tiny `delayMs` from making a drain spin. A longer wait than the maximum is left to a later drain. */
const DRAIN_WAIT = { minMs: 1000, maxMs: 10_000 };

const ALERT_AFTER_MS = 3_600_000;
const ALERT_EVERY_MS = 3_600_000;

/**
 * Waits for a short pause of one of `kinds`, if it ends before `performance.now()` reaches `deadline`.
 * Resolves to the database's time after the wait, or to `undefined` if the drain has no reason to go on.
 */
export async function waitOutPause(
  db: Database,
  kinds: readonly string[],
  { signal, drainStart, resumedAt }: RunContext,
  deadline: number,
): Promise<string | undefined> {
  if (kinds.length === 0) return undefined;
  const leftMs = await db.run(msUntilPauseEnds(kinds, resumedAt ?? drainStart?.database));
  if (leftMs === null) return undefined;
  const waitMs = Math.max(leftMs, DRAIN_WAIT.minMs);
  if (waitMs > Math.min(DRAIN_WAIT.maxMs, deadline - performance.now())) return undefined;
  await sleep(waitMs, undefined, { signal }).catch(ignore);
  return signal.aborted ? undefined : db.run(databaseTime);
}

/**
 * For a message that has just caused a pause. A pause that keeps renewing, as under a monthly quota, fails no message,
 * so nothing else would tell a person. Resolves to whether it stored an alert.
 */
export async function alertIfLongPaused(
  db: Database,
  { tenant, kind, dueForMs }: LeasedMessage,
  { pausesKind }: SendResult,
): Promise<boolean> {
  if (dueForMs < ALERT_AFTER_MS) return false;
  const whose = pausesKind ? DEFAULT_TENANT : tenant;
  return db.withSlot((slot) =>
    slot.transaction(async ({ run, commit }) => {
      if (!(await run(acquireNamedLease(`long pause ${kind}\n${whose}`, ALERT_EVERY_MS)))) return false;
      await commit(alertLongPause(kind, whose, dueForMs));
      return true;
    }),
  );
}
