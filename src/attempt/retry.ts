import { setTimeout as sleep } from 'node:timers/promises';
import { aDelay } from '../common/check.ts';
import { hasCode } from '../common/errors.ts';
import { PermanentFailure, type RetryLater } from '../common/handler-errors.ts';
import { errorFields, type Logger } from '../common/log.ts';
import { isConflict } from '../common/sql-state.ts';
import { NeedsSavepoints } from '../guard/failure.ts';
import type { Isolation } from '../guard/isolation.ts';

export interface RetryPolicy {
  /** How many attempts there are in all, the first included. */
  readonly maxAttempts: number;
  /** The wait after attempt number `attempt`, from 1, has failed. Used as it is: no jitter is added, and 0 is allowed. */
  readonly backoffMs: (attempt: number) => number;
}

/** A policy in force. */
export interface Retries extends RetryPolicy {
  /** No attempt starts this long after the first, as one could after a worker's outage. Only the default has one. */
  readonly windowMs?: number;
}

const HOUR_MS = 3_600_000;

const MAX_RERUNS = 3;

/**
 * Above READ COMMITTED, conflicts are routine: any two events that write one row, and at SERIALIZABLE even two whose
 * ids share an index page. So these get more reruns, each after a random pause that spreads them out.
 */
const STRICT_RERUNS = { count: 15, pauseMs: (reruns: number) => Math.random() * Math.min(5 * 2 ** reruns, 250) };

/** A mail service may forget an idempotency key after 24 hours. */
export const MESSAGE_WINDOW_MS: number = 23 * HOUR_MS;

/** About three days, which is as long as Stripe keeps trying. */
export const EVENT_RETRY: RetryPolicy = { maxAttempts: 25, backoffMs: doubling(5000, 6 * HOUR_MS) };

export const MESSAGE_RETRY: Retries = {
  maxAttempts: 23,
  backoffMs: doubling(2000, 2 * HOUR_MS),
  windowMs: MESSAGE_WINDOW_MS,
};

/** Jitter only shortens a wait, so the totals above are upper bounds. */
function doubling(firstMs: number, maxMs: number): RetryPolicy['backoffMs'] {
  return (attempt) => Math.min(firstMs * 2 ** (attempt - 1), maxMs) * (1 - Math.random() / 5);
}

/**
 * Runs a transaction again after a deadlock or a serialization failure, before that counts as a failure. A run
 * that only showed that its handler needs savepoints is repeated too.
 */
export async function rerunConflicts<T>(
  transaction: () => Promise<T>,
  isolation: Isolation = 'read committed',
): Promise<T> {
  const isStrict = isolation !== 'read committed';
  let hasSavepoints = false;
  for (let reruns = 0; ; ) {
    try {
      return await transaction();
    } catch (error) {
      if (error instanceof NeedsSavepoints && !hasSavepoints) hasSavepoints = true;
      else if (!isConflict(error) || reruns++ === (isStrict ? STRICT_RERUNS.count : MAX_RERUNS)) throw error;
      else if (isStrict) await sleep(STRICT_RERUNS.pauseMs(reruns));
    }
  }
}

/** Whether another attempt would only end in the same way. */
export function isPermanent(error: unknown): boolean {
  return error instanceof PermanentFailure || hasCode(error, 'invalid_key', 'invalid_payload', 'crashed');
}

/** The wait after the `count`th `RetryLater` in a row. */
export function postponementMs({ delayMs }: RetryLater, count: number, retry: RetryPolicy): number {
  return delayMs ?? retry.backoffMs(Math.min(count, retry.maxAttempts));
}

/** `base` with what the user gave in its place. A broken `backoffMs` must not keep a failure from being stored. */
export function overrideRetry(base: Retries, given: Partial<RetryPolicy> | undefined, log: Logger): Retries {
  if (!given) return base;
  const { maxAttempts = base.maxAttempts, backoffMs = base.backoffMs } = given;
  return {
    maxAttempts,
    backoffMs(attempt) {
      try {
        const delayMs = backoffMs(attempt);
        if (aDelay.test(delayMs)) return delayMs;
        throw new RangeError(`It returned ${String(delayMs)}.`);
      } catch (error) {
        const problem = 'retry.backoffMs must return a number of milliseconds, 0 or more. The default is used instead.';
        log.error({ attempt, ...errorFields(error) }, problem);
        return base.backoffMs(attempt);
      }
    },
  };
}
