import { describeError } from '../common/describe-error.ts';
import { hasCode, RetryLater } from '../common/errors.ts';
import { errorFields, type Logger } from '../common/log.ts';
import { type Alert, insertAlert } from '../store/alerts.ts';
import type { Slot } from '../store/database.ts';
import {
  type AfterFailure,
  endClaim,
  type FailureHistory,
  isFinished,
  type RawEvent,
  recordFailureIfUnfinished,
  storeAndLockEvent,
} from '../store/events.ts';
import { storableText } from '../store/text.ts';
import type { Outcome } from './job.ts';
import type { RetryPolicy } from './retry.ts';

const MAX_POSTPONED_MS = 3 * 24 * 3_600_000;

export interface FailedRun {
  readonly event: RawEvent;
  readonly retry: RetryPolicy;
  readonly token: string;
  /** The provider sent it again before its backoff had passed, so the run uses no attempt. */
  readonly early: boolean;
  /** Fires if the connection was given up instead of rolled back. */
  readonly abandoned: AbortSignal;
  /** COMMIT may have been sent. */
  committing: boolean;
}

/**
 * Stores a failure in a transaction of its own, after the handler's has been rolled back. If the process dies in
 * between, nothing has been acknowledged, and the provider or the worker runs the event again.
 */
export async function recordFailure(
  log: Logger,
  slot: Slot<unknown>,
  run: FailedRun,
  error: unknown,
): Promise<Outcome> {
  const { event } = run;
  const about = { source: event.source, eventId: event.id, type: event.type };
  const postponed = error instanceof RetryLater;
  if (postponed) log.info({ ...about, error: error.message }, 'The handler asked to be run later.');
  else log.error({ ...about, ...errorFields(error) }, 'An attempt failed.');

  // A COMMIT is left to end by itself: cutting it short could show a commit that a standby does not have yet.
  if (run.abandoned.aborted && !run.committing) {
    await slot.run(endClaim(run.token)).catch((cause: unknown) => {
      if (hasCode(cause, 'database_unavailable')) throw cause;
      log.warn({ ...about, ...errorFields(cause) }, "An abandoned transaction is left to the server's own timeout.");
    });
  }

  const outcome = await slot.transaction<Outcome>(async (transaction) => {
    const history = await transaction.run(storeAndLockEvent(event));
    if (isFinished(history)) return { kind: 'duplicate', state: history };

    const next = postponed ? afterPostponement(history, run) : afterError(history, run);
    const alerts = next.status === 'failed' && history.status !== 'failed' ? [insertAlert(alertFor(event, error))] : [];
    await transaction.commit(recordFailureIfUnfinished(event, next, error), ...alerts);
    if (next.status === 'failed') return { kind: 'settled', state: { status: 'failed', reason: null, result: null } };
    return { kind: postponed ? 'postponed' : 'retrying' };
  });

  // The fault was not the handler's, so the provider is asked to come back, whatever has been stored.
  if (hasCode(error, 'database_unavailable')) throw error;
  return outcome;
}

function afterError({ status, attempts: used }: FailureHistory, { retry, early }: FailedRun): AfterFailure {
  const attempts = early ? used : used + 1;
  if (status === 'failed' || (!early && attempts >= retry.maxAttempts)) {
    return { status: 'failed', attempts, postponements: 0, delayMs: undefined };
  }
  return { status: 'pending', attempts, postponements: 0, delayMs: early ? undefined : retry.backoffMs(attempts) };
}

function afterPostponement(history: FailureHistory, { retry, early }: FailedRun): AfterFailure {
  const { attempts } = history;
  const postponements = Math.max(1, history.postponements + (early ? 0 : 1));
  if (history.postponedMs >= MAX_POSTPONED_MS) return { status: 'failed', attempts, postponements, delayMs: undefined };
  const delayMs = early ? undefined : retry.backoffMs(Math.min(postponements, retry.maxAttempts));
  return { status: 'pending', attempts, postponements, delayMs };
}

function alertFor({ source, id, type }: RawEvent, error: unknown): Alert {
  const message = `The ${source} event ${JSON.stringify(id)} has failed and will not be retried by itself.`;
  return {
    kind: 'event_failed',
    message,
    source,
    eventId: id,
    type,
    error: storableText(describeError(error).message),
  };
}
