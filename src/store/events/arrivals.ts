import { type Query, query } from '../db/query.ts';
import { storableName } from '../db/text.ts';
import {
  type EventKey,
  type EventState,
  type EventStatus,
  packEvents,
  type RawEvent,
  type SkipReason,
} from './event.ts';

export interface Arrival {
  readonly event: RawEvent;
  /** `pending`, or `skipped`, which leaves an event that is on record already as it is. */
  readonly state: EventState;
  /** When its delivery arrived, by `performance.now()`. */
  readonly arrivedAt: number;
}

export interface Stored {
  /** The event was on record already, and is no further along for this delivery. */
  readonly isCopy: boolean;
  readonly state: EventState;
}

/**
 * A store that has waited this long may come after its event has been stored for a reply that was due, or has run and
 * failed. It must not then count as a redelivery, which would cut a backoff short or revive a failed event.
 */
const LATE_MS = 400;

/**
 * Makes each unfinished event of one source `pending` and due, in the order given. With `leaseMs`, the worker leaves them
 * alone for that long. Answers `null` for an event that was new, and in place of the list if all were.
 */
export function storeEvents(arrivals: readonly Arrival[], leaseMs?: number): Query<(Stored | null)[] | null> {
  const now = performance.now();
  if (arrivals.some(({ arrivedAt }) => now - arrivedAt > LATE_MS)) {
    return query(
      `SELECT {schema}.store_late_events($1::text, $2::text::int, $3::text::json, $4::bytea, $5::text::float8, $6::text::json)`,
      ...packEvents(arrivals),
      leaseMs,
      JSON.stringify(arrivals.map(({ arrivedAt }) => now - arrivedAt)),
    );
  }
  return query(
    'SELECT {schema}.store_events($1::text, $2::text::int, $3::text::json, $4::bytea, $5::text::float8)',
    ...packEvents(arrivals),
    leaseMs,
  );
}

type FinishedRow = [status: EventStatus, reason: SkipReason | null, result: string | null];

/** For events of one source. It takes no lock, so `null` says only that an event was not finished a moment ago. */
export function findFinished(events: readonly EventKey[]): Query<(FinishedRow | null)[]> {
  const ids = events.map(({ id }) => storableName(id));
  return query('SELECT {schema}.find_finished($1::text, $2::text::json)', events[0]?.source, JSON.stringify(ids));
}

/** Rows are locked in key order, so two processes that count at once cannot deadlock. */
export function addDuplicates(counts: readonly (EventKey & { count: number })[]): Query<null> {
  return query(
    `UPDATE {schema}.events e SET duplicates = least(e.duplicates::bigint + c.count, 2147483647)
     FROM (SELECT source, id, count
           FROM {schema}.events JOIN json_to_recordset($1::text::json) AS c(source text, id text, count int)
             USING (source, id)
           ORDER BY source, id FOR UPDATE OF events) c
     WHERE e.source = c.source AND e.id = c.id`,
    JSON.stringify(counts.map(({ source, id, count }) => ({ source, id: storableName(id), count }))),
  );
}
