import { arrayText, type Query, query } from '../db/query.ts';
import { storableName } from '../db/text.ts';
import { messagesText, type NewMessage } from '../messages/queue.ts';
import { changesText, type EarlierEvent, type UnderCutOver } from './cut-overs.ts';
import {
  byEventId,
  type EventKey,
  type EventState,
  PACKED_VALUES,
  packEvents,
  type RawEvent,
  rawValues,
  type StoredState,
} from './event.ts';
import type { Keys, KeysFound } from './keys.ts';

export interface Claim extends UnderCutOver {
  /** The transaction's id, if the claim is won. It is not if the event is finished, or another transaction holds its lock. */
  readonly token?: string | null;
  readonly stored?: StoredState | null;
  /** Set if the claim was won, and the event has keys. */
  readonly keys?: KeysFound | null;
  /** Rows from before the cut-over that may stand for this event. */
  readonly earlier?: readonly EarlierEvent[] | null;
  /** Rows that have one of the event's ids as an alias. */
  readonly aliased?: readonly EarlierEvent[] | null;
}

export interface Wanted {
  readonly event: EventKey;
  readonly keys: Keys;
  /** The ids that earlier rules gave the event. */
  readonly earlierIds: readonly { readonly id: string }[];
}

// These two take only text and bytes, and so need no casts, which PostgreSQL would parse for every event.
const CLAIM_EVENT = 'SELECT {schema}.claim_event($1, $2, $3, $4, $5, $6, $7)';
const FINISH_EVENT =
  'SELECT {schema}.finish_event($1, $2, $3, $4, $5, $6, $7::bytea, $8, $9, $10, $11, $12, $13, $14, $15)';

const keysToClaim = ({ keys }: Wanted) => (keys.locks.length > 0 || keys.once !== undefined ? keys : undefined);

function earlierIdsText({ earlierIds, keys: { contentIds } }: Wanted): string | undefined {
  const ids = earlierIds.map(({ id }) => storableName(id)).concat(contentIds ?? []);
  return ids.length > 0 ? arrayText(ids) : undefined;
}

/**
 * The events must be of one tenant and source, and all different. `changes` are those of the source's cut-overs that this
 * process has. Answers a list only for several: one event, which is the usual case, has plain arguments.
 */
export function claimEvents(wanted: readonly Wanted[], changes: readonly string[]): Query<Claim | Claim[]> {
  const first = wanted[0] as Wanted;
  const { tenant, source, id } = first.event;
  if (wanted.length === 1) {
    const keys = JSON.stringify(keysToClaim(first));
    const claim = (deadlineMs?: number) =>
      query<Claim>(
        CLAIM_EVENT,
        tenant,
        source,
        storableName(id),
        keys,
        arrayText(changes),
        earlierIdsText(first),
        deadlineMs,
      );
    return Object.assign(claim(), { withBeginWork: claim });
  }
  const rows = wanted.map((one) => ({
    id: storableName(one.event.id),
    keys: keysToClaim(one),
    earlierIds: earlierIdsText(one),
  }));
  return query(
    'SELECT {schema}.claim_events($1::text, $2::text, $3::text::jsonb, $4::text)',
    tenant,
    source,
    JSON.stringify(rows),
    arrayText(changes),
  );
}

export interface Finish {
  readonly event: RawEvent;
  /** The event was read from its row, so its body need not be written again. */
  readonly isStored: boolean;
  /** The claim saw a `pending` or `failed` row. Only then may this delivery replace one that differs. */
  readonly wasWaiting: boolean;
  readonly state: EventState;
  readonly messages: readonly NewMessage[];
}

/** Raises unless it runs in the claiming transaction, no statement or deferred constraint in it has failed, and every event is still unfinished. */
export function finishEvents(claim: Claim, finishes: readonly Finish[]): Query<null> {
  const shared = [changesText(claim), claim.token, messagesText(finishes)];
  if (finishes.length > 1) {
    return query(
      `SELECT {schema}.finish_events(${PACKED_VALUES}, $5::text, $6::text, $7::text, $8::text::text[])`,
      ...packEvents(finishes.toSorted(byEventId)),
      ...shared,
      arrayText(finishes.filter(({ wasWaiting }) => wasWaiting).map(({ event }) => storableName(event.id))),
    );
  }
  const { event, isStored, wasWaiting, state } = finishes[0] as Finish;
  const ifStored = wasWaiting ? 'replace' : undefined;
  return query(
    FINISH_EVENT,
    ...rawValues(event, isStored),
    state.status,
    state.reason,
    state.result,
    ...shared,
    ifStored,
  );
}

/** Ends the claiming transaction from outside, unless it is over or committing. Waits a second at most for its locks. */
export function endClaim(token: string): Query<null> {
  return query('SELECT {schema}.end_claim($1::text)', token);
}
