import { hasCode } from '../common/errors.ts';
import type { Isolation } from '../guard/isolation.ts';
import type { Slot } from '../store/db/database.ts';
import type { Priority } from '../store/db/semaphore.ts';
import type { Limits } from '../store/db/transaction.ts';
import { beginShared } from '../store/db/transaction-settings.ts';
import { claimRunFinish, type Progress } from './claim-run-finish.ts';
import type { Blocked, Job, Outcome, Route, Runtime } from './job.ts';
import { endIfAbandoned, recordFailure } from './record-failure.ts';
import { rerunConflicts } from './rerun.ts';

/** The worker has few attempts at a time, and their leases are running out. */
export const PRIORITY: Record<Job['by'], Priority> = { worker: 'urgent', delivery: 'normal' };

/** How long a handler may keep others waiting. */
const SHARED_HANDLER_MS = 2000;

/** Runs an event in a transaction of its own, once there is a slot. */
export function runAttempt(runtime: Runtime, job: Job): Promise<Outcome | Blocked> {
  return runtime.db.withHandlerSlot((slot) => runAlone(runtime, slot, job), PRIORITY[job.by]);
}

/** A failure here is the event's own, and is stored. Rejects only when its fate could not be stored, or is unknown. */
export async function runAlone(runtime: Runtime, slot: Slot<unknown>, job: Job): Promise<Outcome | Blocked> {
  const route = typeof job.route === 'string' ? undefined : job.route;
  let progress: Progress = {};
  try {
    const run = (isolation: Isolation) => {
      progress = {};
      return commitAttempts(runtime, slot, [job], { handlerMs: route?.timeoutMs ?? 0, isolation }, progress);
    };
    const [outcome] = await rerunConflicts(run, route && { needs: route.needs, strict: runtime.strict });
    return outcome as Outcome | Blocked;
  } catch (error) {
    if (!progress.run) throw error;
    return recordFailure(runtime.log, slot, progress.run, error);
  }
}

/** A shared transaction that was rolled back. `suspect` is the event whose handler was running, if one was. */
export interface Spoilt {
  readonly suspect: Job | undefined;
}

/**
 * Runs events of one handler in one transaction. No failure here is stored or uses an attempt, since a neighbour may be
 * its cause: only a run alone counts. Rejects if the database is at fault.
 */
export async function runTogether(
  runtime: Runtime,
  slot: Slot<unknown>,
  route: Route,
  jobs: readonly Job[],
): Promise<(Outcome | Blocked)[] | Spoilt> {
  const progress: Progress = {};
  try {
    const handlerMs = Math.min(route.timeoutMs, SHARED_HANDLER_MS);
    return await commitAttempts(
      runtime,
      slot,
      jobs,
      { handlerMs, isolation: route.needs.isolation ?? 'read committed', settings: beginShared },
      progress,
    );
  } catch (error) {
    if (progress.run) await endIfAbandoned(runtime.log, slot, progress.run);
    else if (hasCode(error, 'database_unavailable', 'not_migrated')) throw error;
    return { suspect: progress.isCommitting ? undefined : progress.run?.job };
  }
}

async function commitAttempts(
  runtime: Runtime,
  slot: Slot<unknown>,
  jobs: readonly Job[],
  limits: Partial<Limits>,
  progress: Progress,
): Promise<(Outcome | Blocked)[]> {
  const outcomes = await slot.transaction((open) => claimRunFinish(runtime, open, jobs, progress), limits);
  if (progress.addsMessages) runtime.wake('messages');
  return outcomes;
}
