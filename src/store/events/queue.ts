import { type Leased, type LeaseTerms, TERMS, termValues } from '../db/leases.ts';
import { fromNow, type Query, query, textArray } from '../db/query.ts';
import { storableName } from '../db/text.ts';
import { byEventId, type EventKey, KEY_MATCHES, keyValues, type RawRow } from './event.ts';

/** Event types that a process has a handler for: `type` itself, or with `prefix`, all that start with it. */
export interface TypePattern {
  readonly source: string;
  readonly type: string;
  readonly prefix: boolean;
}

/** Names a type together with its source, whose name has no line break. */
export function typeName({ source, type }: Pick<TypePattern, 'source' | 'type'>): string {
  return `${source}\n${storableName(type)}`;
}

function likePattern(pattern: TypePattern): string {
  return typeName(pattern).replace(/[\\%_]/g, '\\$&') + (pattern.prefix ? '%' : '');
}

/** A lease need only last until the claim, and a dead worker's events wait this long. */
export const EVENT_LEASE_MS = 10_000;

export interface EventsWanted extends LeaseTerms {
  readonly patterns: readonly TypePattern[];
  /** Leaves out events that were put back to wait for one of these. */
  readonly busyLocks: readonly string[];
  /** Leaves out these types, each by its `typeName`. */
  readonly exceptTypes: readonly string[];
}

/** The lease only keeps other workers from trying the same events; the claim is what excludes them. */
export function leaseDueEvents(wanted: EventsWanted): Query<(RawRow & Leased)[]> {
  return query(
    `SELECT {schema}.lease_due_events(${TERMS}, ${textArray('$6')}, ${textArray('$7')}, ${textArray('$8')})`,
    ...termValues(wanted),
    JSON.stringify(wanted.patterns.map(likePattern)),
    JSON.stringify(wanted.exceptTypes),
    JSON.stringify(wanted.busyLocks),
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

export interface PutBack {
  readonly event: EventKey;
  /** The lock that the event has to wait for, if that is why it did not run. */
  readonly lock: string | undefined;
  /** Puts the event behind all that are due now. Those that go there together keep their order. */
  readonly toEnd?: boolean;
}

/** Ends the leases on events of one source that did not run. They stay due. */
export function putEventsBack(putBacks: readonly PutBack[]): Query<null> {
  const rows = putBacks
    .map((putBack, position) => ({ ...putBack, position }))
    .sort(byEventId)
    .map(({ event, lock, toEnd, position }) => ({
      id: storableName(event.id),
      lock,
      position: toEnd ? position : null,
    }));
  return query(
    'SELECT {schema}.put_events_back($1::text, $2::text::json)',
    putBacks[0]?.event.source,
    JSON.stringify(rows),
  );
}
