import { type Query, query } from '../db/query.ts';
import { storableName } from '../db/text.ts';
import { messagesText, type NewMessage } from '../messages/queue.ts';
import { byEventId, type EventKey, type EventState, packEvents, type RawEvent, type StoredState } from './event.ts';
import type { Keys, KeysFound } from './keys.ts';

export interface Claim {
  /** False if the event is finished, or another transaction holds its lock. */
  readonly won: boolean;
  readonly stored: StoredState | null;
  /** `null` if the claim was not won, or the event has no keys. */
  readonly keys: KeysFound | null;
}

export interface Claims {
  /** This transaction's id. It is set only if a claim was won. */
  readonly token: string;
  readonly claims: readonly Claim[];
}

/** The events must be of one source, and all different. */
export function claimEvents(wanted: readonly { event: EventKey; keys: Keys }[]): Query<Claims> {
  const rows = wanted.map(({ event, keys }) => ({
    id: storableName(event.id),
    keys: keys.locks.length > 0 || keys.once !== undefined ? keys : undefined,
  }));
  return query(
    'SELECT {schema}.claim_events($1::text, $2::text::jsonb)',
    wanted[0]?.event.source,
    JSON.stringify(rows),
  );
}

export interface Finish {
  readonly event: RawEvent;
  /** The event was read from its row, so its body need not be written again. */
  readonly isStored: boolean;
  readonly state: EventState;
  readonly messages: readonly NewMessage[];
}

/** Raises unless it runs in the claiming transaction, no statement or deferred constraint in it has failed, and every event is still unfinished. */
export function finishEvents(token: string, finishes: readonly Finish[]): Query<null> {
  return query(
    `SELECT {schema}.finish_events($1::text, $2::text, $3::text::int, $4::text::json, $5::bytea, $6::text::json)`,
    token,
    ...packEvents(finishes.toSorted(byEventId)),
    messagesText(finishes),
  );
}

/** Ends the claiming transaction from outside, unless it is over or committing. Waits a second at most for its locks. */
export function endClaim(token: string): Query<null> {
  return query('SELECT {schema}.end_claim($1::text)', token);
}
