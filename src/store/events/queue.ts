import { type Group, type LeaseAnswer, type Leased, type LeaseTerms, TERMS, termValues } from '../db/leases.ts';
import { arrayText, type Query, query } from '../db/query.ts';
import { callForEachTenant } from '../db/tenants.ts';
import { byEventId, type EventKey, KEY_VALUES, keyValues, type RawRow, storedKey } from './event.ts';

/** Event types that a process has a handler for: `type` itself, or with `prefix`, all that start with it. */
export interface TypePattern {
  readonly source: string;
  readonly type: string;
  readonly prefix: boolean;
}

/** A lease need only last until the claim, and a dead worker's events wait this long. */
export const EVENT_LEASE_MS = 10_000;

export interface EventGroup extends Group {
  readonly source: string;
  readonly type: string;
  /** The pattern of the handler that its events are meant for, if that is known. */
  readonly handler: string | null;
  /** The lock for which they were put back. */
  readonly waitsFor: string | null;
}

/** The lease only keeps other workers from trying the same events; the claim is what excludes them. */
export function leaseEvents(
  { tenant, source, type, handler, waitsFor }: EventGroup,
  changes: readonly string[],
  terms: LeaseTerms,
): Query<LeaseAnswer<RawRow & Leased>> {
  return query(
    `SELECT {schema}.lease_events($7::text, $8::text, $9::text, $10::text, $11::text, $12::text::text[], ${TERMS})`,
    ...termValues(terms),
    ...[tenant, source, type, handler, waitsFor, arrayText(changes)],
  );
}

/** From here until its lease is cleared, a worker's death counts against this event. */
export function markEventAlone(event: EventKey, leaseMs: number): Query<null> {
  return query(`SELECT {schema}.mark_event_alone(${KEY_VALUES}, $4::text::float8)`, ...keyValues(event), leaseMs);
}

export interface PutBack {
  readonly event: EventKey;
  /** The lock that the event has to wait for, if that is why it did not run. */
  readonly lock: string | undefined;
  /** Puts the event behind all that are due now. Those that go there together keep their order. */
  readonly toEnd?: boolean;
}

/** Ends the leases on events that did not run. They stay due. */
export function putEventsBack(putBacks: readonly PutBack[]): Query<number>[] {
  const rows = putBacks
    .map((putBack, position) => ({ ...putBack, position }))
    .sort(byEventId)
    .map(({ event, lock, toEnd, position }) => ({ ...storedKey(event), lock, position: toEnd ? position : null }));
  return callForEachTenant('put_events_back', rows);
}
