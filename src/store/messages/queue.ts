import { type Group, type LeaseAnswer, type Leased, type LeaseTerms, TERMS, termValues } from '../db/leases.ts';
import { arrayText, type Query, query } from '../db/query.ts';
import { storableError, storableName } from '../db/text.ts';
import { changesText } from '../events/cut-overs.ts';
import type { EventKey } from '../events/event.ts';
import type { Writer } from '../events/keys.ts';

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
export function addMessages(messages: readonly NewMessage[], by: Writer): Query<null>[] {
  const text = messagesText([{ messages }]);
  const add = 'SELECT {schema}.add_messages($1::text, NULL, $2::text, $3::text)';
  return text === null ? [] : [query(add, by.tenant, text, changesText(by))];
}

export interface LeasedMessage extends Leased {
  readonly tenant: string;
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

export interface MessageGroup extends Group {
  readonly kind: string;
}

export function leaseMessages(
  { tenant, kind }: MessageGroup,
  exceptIds: readonly string[],
  terms: LeaseTerms,
): Query<LeaseAnswer<LeasedMessage>> {
  return query(
    `SELECT {schema}.lease_messages($7::text, $8::text, $9::text::uuid[], ${TERMS})`,
    ...termValues(terms),
    ...[tenant, kind, arrayText(exceptIds)],
  );
}

const LEASED = '$1::text, $2::text::uuid, $3::text::uuid';

export function renewLeaseIfHeld({ tenant, id, lease }: LeasedMessage, leaseMs: number): Query<null> {
  return query(`SELECT {schema}.renew_message_lease(${LEASED}, $4::text::float8)`, tenant, id, lease, leaseMs);
}

/** From here until its lease is cleared, a worker's death counts against this message. */
export function markMessageAlone({ tenant, id, lease }: LeasedMessage): Query<null> {
  return query(`SELECT {schema}.mark_message_alone(${LEASED})`, tenant, id, lease);
}

export type SendResult = {
  /** For how long no message of this kind and tenant is to be sent. */
  readonly pauseMs?: number;
  /** The pause covers every tenant. */
  readonly pausesKind?: boolean;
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
export function recordSendResult(
  { tenant, id, lease }: LeasedMessage,
  result: SendResult,
): Query<SendResult['status'] | null> {
  return query(
    `SELECT {schema}.record_send(${LEASED}, $4::text, $5::text::float8, $6::text::jsonb, $7::text::boolean, $8::text::boolean)`,
    tenant,
    id,
    lease,
    result.status,
    result.status === 'pending' ? result.delayMs : null,
    result.status === 'sent' ? null : storableError(result.error),
    result.status === 'pending' && result.postponed,
    result.isNeverSent,
  );
}
