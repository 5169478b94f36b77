import { type Leased, type LeaseTerms, TERMS, termValues } from '../db/leases.ts';
import { fromNow, type Query, query, textArray } from '../db/query.ts';
import { storableError, storableName } from '../db/text.ts';
import type { EventKey } from '../events/event.ts';

export interface NewMessage {
  /** A UUID, which is also the idempotency key. */
  readonly id: string;
  readonly kind: string;
  readonly key: string | undefined;
  /** JSON text. */
  readonly payload: string;
  readonly delayMs: number;
}

/** The messages that events, or work without one, have added, as `add_messages` takes them. `null` for none. */
export function messagesText(origins: readonly { event?: EventKey; messages: readonly NewMessage[] }[]): string | null {
  const rows = origins.flatMap(({ event, messages }) =>
    messages.map(({ id, kind, key, payload, delayMs }) => ({
      id,
      kind,
      key: key && storableName(key),
      payload,
      delayMs,
      eventId: event && storableName(event.id),
    })),
  );
  return rows.length > 0 ? JSON.stringify(rows) : null;
}

/** For work that has no event. No statement for no messages. */
export function addMessages(messages: readonly NewMessage[]): Query<null>[] {
  const text = messagesText([{ messages }]);
  return text === null ? [] : [query('SELECT {schema}.add_messages(NULL, $1::text::json)', text)];
}

export interface LeasedMessage extends Leased {
  readonly id: string;
  /** Changes with each taker, so that a worker which outlived its lease can no longer write. */
  readonly lease: string;
  readonly kind: string;
  readonly payload: string;
  /** Includes this one. It is counted beforehand, since a worker that died may have sent the message. */
  readonly attempts: number;
  /** How many times in a row the sender has answered `RetryLater`. */
  readonly postponements: number;
  /** The time since the first attempt that may have gone out. */
  readonly triedForMs: number;
  /** No earlier attempt may have gone out, so `triedForMs` counts from this one. */
  readonly startsWindow: boolean;
  /** How long the message has been due. A postponement does not reset this. */
  readonly dueForMs: number;
  readonly source: string | null;
  readonly eventId: string | null;
}

export function leaseDueMessages(
  kinds: readonly string[],
  exceptIds: readonly string[],
  terms: LeaseTerms,
): Query<LeasedMessage[]> {
  return query(
    `SELECT {schema}.lease_due_messages(${TERMS}, ${textArray('$6')}, ${textArray('$7')}::uuid[])`,
    ...termValues(terms),
    JSON.stringify(kinds),
    JSON.stringify(exceptIds),
  );
}

const LEASE_IS_HELD = 'id = $1::text::uuid AND lease = $2::text::uuid';

export function renewLeaseIfHeld({ id, lease }: LeasedMessage, leaseMs: number): Query<null> {
  return query(
    `UPDATE {schema}.messages SET leased_until = ${fromNow('$3')} WHERE ${LEASE_IS_HELD}`,
    id,
    lease,
    leaseMs,
  );
}

/** From here until its lease is cleared, a worker's death counts against this message. */
export function markMessageAlone({ id, lease }: LeasedMessage): Query<null> {
  return query(`UPDATE {schema}.messages SET ran_alone = true WHERE ${LEASE_IS_HELD}`, id, lease);
}

export type SendResult = {
  /** For how long no message of this kind is to be sent. */
  readonly pauseMs?: number;
  /** Neither this attempt nor an earlier one can have gone out, so the message's 23 hours have not started. */
  readonly isNeverSent?: boolean;
} & (
  | { readonly status: 'sent' }
  /** A send that was `postponed` gets its attempt back. */
  | { readonly status: 'pending'; readonly error: unknown; readonly delayMs: number; readonly postponed: boolean }
  | { readonly status: 'skipped' | 'failed'; readonly error: unknown }
);

/**
 * Answers the new status, or `null` if another worker has taken the message over. A lease that has run out is still held
 * until then. A success counts even afterwards, while the message is pending, so that it is not sent yet again.
 * A message with no attempts was retried while it was being sent, and so does not fail.
 */
export function recordSendResult({ id, lease }: LeasedMessage, result: SendResult): Query<SendResult['status'] | null> {
  const isRetried = `$3::text = 'failed' AND attempts = 0`;
  return query(
    `UPDATE {schema}.messages SET
       status = CASE WHEN ${isRetried} THEN 'pending' ELSE $3::text END,
       due_at = CASE WHEN ${isRetried} THEN due_at ELSE ${fromNow('$4')} END,
       errors = CASE WHEN $5::text IS NULL THEN errors ELSE {schema}.append_error(errors, $5::text::jsonb) END,
       attempts = greatest(attempts - $6::text::boolean::int, 0),
       postponements = CASE WHEN $6::text::boolean THEN postponements + 1 ELSE 0 END,
       first_tried_at = CASE WHEN $7::text::boolean THEN NULL ELSE first_tried_at END,
       lease = NULL, leased_until = NULL, crashes = 0, updated_at = clock_timestamp()
     WHERE id = $1::text::uuid AND (lease = $2::text::uuid OR ($3::text = 'sent' AND status = 'pending'))
     RETURNING to_json(status)::text`,
    id,
    lease,
    result.status,
    result.status === 'pending' ? result.delayMs : null,
    result.status === 'sent' ? null : storableError(result.error),
    result.status === 'pending' && result.postponed,
    result.isNeverSent,
  );
}
