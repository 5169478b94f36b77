import { fromNow, millisecondsSince, type Query, query } from '../db/query.ts';
import { storableError } from '../db/text.ts';
import { type EventState, KEY_MATCHES, OUT_OF_QUEUE, RAW_VALUES, type RawEvent, rawValues } from './event.ts';

export interface FailureHistory extends EventState {
  readonly attempts: number;
  /** It is `failed`, or was until a redelivery made it due, and that has been reported. */
  readonly alerted: boolean;
  /** The backoff after the last failure is still running, even if a redelivery has made the event due. */
  readonly isDuringBackoff: boolean;
  /** How many times in a row the handler has answered `RetryLater`, and for how long. */
  readonly postponements: number;
  readonly postponedMs: number;
}

/** Stores the event as `pending` if it is new. Either way, its row stays locked until the transaction ends. */
export function storeAndLockEvent(event: RawEvent): Query<FailureHistory> {
  return query(
    `INSERT INTO {schema}.events AS e (source, id, type, occurred_at, headers, body, status, due_at)
     VALUES (${RAW_VALUES}, 'pending', now())
     ON CONFLICT (source, id) DO UPDATE SET status = e.status
     RETURNING json_build_object(
       'status', status, 'reason', reason, 'result', result, 'attempts', attempts, 'alerted', alerted,
       'isDuringBackoff', coalesce(greatest(backoff_until, due_at) > clock_timestamp(), false),
       'postponements', postponements, 'postponedMs', ${millisecondsSince('postponed_since')})::text`,
    ...rawValues(event),
  );
}

export interface AfterFailure {
  readonly status: 'pending' | 'failed' | 'skipped';
  readonly attempts: number;
  /** The run went wrong, as opposed to ending in `RetryLater` or `Skip`. */
  readonly isFailure: boolean;
  readonly postponements?: number;
  /** Without it, a running backoff stays as it is. */
  readonly delayMs?: number;
}

export function recordFailureIfUnfinished(event: RawEvent, next: AfterFailure, error: unknown): Query<null> {
  return query(
    `UPDATE {schema}.events SET
       (source, id, type, occurred_at, headers, body) = (${RAW_VALUES}),
       status = $7::text, reason = CASE $7::text WHEN 'skipped' THEN 'handler' END,
       attempts = $8::text::int, failures = failures + $9::text::int, postponements = $10::text::int,
       postponed_since = CASE WHEN $10::text::int > 0 THEN coalesce(postponed_since, clock_timestamp()) END,
       due_at = CASE $7::text WHEN 'pending' THEN coalesce(${fromNow('$11')}, backoff_until, due_at, now()) END,
       errors = {schema}.append_error(errors, $12::text::jsonb),
       alerted = ($7::text = 'failed'), ${OUT_OF_QUEUE}, updated_at = clock_timestamp()
     WHERE ${KEY_MATCHES} AND NOT finished`,
    ...rawValues(event),
    next.status,
    next.attempts,
    Number(next.isFailure),
    next.postponements ?? 0,
    next.delayMs,
    storableError(error),
  );
}
