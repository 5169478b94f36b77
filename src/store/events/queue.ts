import { type EventKey, KEY_MATCHES, keyValues, type RawRow } from './event.ts';
import { type Leased, type LeaseTerms, TERMS, termValues } from '../db/leases.ts';
import { fromNow, type Query, query, textArray } from '../db/query.ts';
import { storableName } from '../db/text.ts';

/** Event types that a process has a handler for: `type` itself, or with `prefix`, all that start with it. */
export interface TypePattern {
  readonly source: string;
  readonly type: string;
  readonly prefix: boolean;
}

/** A source's name has no line break. */
function likePattern({ source, type, prefix }: TypePattern): string {
  return `${source}\n${storableName(type)}`.replace(/[\\%_]/g, '\\$&') + (prefix ? '%' : '');
}

/** A lease need only last until the claim, and a dead worker's events wait this long. */
export const EVENT_LEASE_MS = 10_000;

export interface EventsWanted extends LeaseTerms {
  readonly patterns: readonly TypePattern[];
  /** Leaves out events that were put back to wait for one of these. */
  readonly busyLocks: readonly string[];
  /** Takes no further event once it has this many bytes of bodies. */
  readonly maxBytes?: number;
}

export interface LeasedEvent extends RawRow, Leased {
  /** The lock for which it was last put back. */
  readonly waitsFor: string | null;
}

/** The lease only keeps other workers from trying the same events; the claim is what excludes them. */
export function leaseDueEvents(wanted: EventsWanted): Query<LeasedEvent[]> {
  return query(
    `SELECT {schema}.lease_events(${TERMS}, ${textArray('$5')}, ${textArray('$6')}, $7::text::bigint)`,
    ...termValues(wanted),
    JSON.stringify(wanted.patterns.map(likePattern)),
    JSON.stringify(wanted.busyLocks),
    wanted.maxBytes,
  );
}

/** From here until its lease is cleared, a worker's death counts against this event. */
export function markEventAlone(event: EventKey, leaseMs: number): Query<null> {
  return query(
    `UPDATE {schema}.events SET ran_alone = true, leased_until = ${fromNow('$3')}
     WHERE ${KEY_MATCHES} AND leased_until IS NOT NULL`,
    ...keyValues(event),
    leaseMs,
  );
}

/** Ends the lease on an event that has to wait for `lock`. It stays due, in its place or behind all others. */
export function putEventBack(event: EventKey, lock: string, place: 'same' | 'last' = 'same'): Query<null> {
  return query(
    `UPDATE {schema}.events SET leased_until = NULL, waits_for = $3::text,
       due_at = CASE $4::text WHEN 'last' THEN greatest(due_at, now()) ELSE due_at END
     WHERE ${KEY_MATCHES} AND status = 'pending'`,
    ...keyValues(event),
    lock,
    place,
  );
}
