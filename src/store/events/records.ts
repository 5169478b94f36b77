import { type Listing, listPage, type PageRow, type PageWanted } from '../admin/page.ts';
import { type Query, query } from '../db/query.ts';
import { storableName } from '../db/text.ts';
import {
  type EventKey,
  type EventRow,
  type EventStatus,
  type EventSummaryRow,
  KEY_MATCHES,
  keyValues,
  OUT_OF_QUEUE,
  ROW_FIELDS,
  type SkipReason,
  SUMMARY_FIELDS,
} from './event.ts';

export function getEvent(key: EventKey): Query<EventRow | null> {
  return query(
    `SELECT json_build_object(${ROW_FIELDS})::text FROM {schema}.events WHERE ${KEY_MATCHES}`,
    ...keyValues(key),
  );
}

const EVENTS: Listing = {
  table: 'events',
  fields: SUMMARY_FIELDS,
  time: 'received_at',
  key: { source: 'text', id: 'text' },
};

export interface EventMatch {
  readonly source?: string;
  readonly id?: string;
  readonly type?: string;
  readonly status?: EventStatus;
  readonly reason?: SkipReason;
}

/** Skips along the primary key, so that an id can be found without its source. */
const EVERY_SOURCE = `source = ANY (ARRAY(
  WITH RECURSIVE sources(name) AS (
    SELECT min(source) FROM {schema}.events
    UNION ALL SELECT (SELECT min(source) FROM {schema}.events WHERE source > name) FROM sources WHERE name IS NOT NULL)
  SELECT name FROM sources))`;

export function listEvents(match: EventMatch, page: PageWanted): Query<PageRow<EventSummaryRow>[]> {
  const [source, id, type] = [match.source, match.id, match.type].map((name) => name && storableName(name));
  const equal = { source, id, type, status: match.status, reason: match.reason };
  return listPage(EVENTS, equal, page, id !== undefined && source === undefined ? [EVERY_SOURCE] : []);
}

export interface LockedEvent {
  readonly status: EventStatus;
  readonly finished: boolean;
  readonly isPruned: boolean;
}

/** Answers `null` if there is no such event. Its row stays locked until the transaction ends. */
export function lockEvent(key: EventKey): Query<LockedEvent | null> {
  return query(
    `SELECT json_build_object('status', status, 'finished', finished, 'isPruned', body IS NULL)::text
     FROM {schema}.events WHERE ${KEY_MATCHES} FOR UPDATE`,
    ...keyValues(key),
  );
}

/** A worker that has the event keeps its lease. */
export const EVENT_AFRESH = `
  status = 'pending', reason = NULL, attempts = 0, postponements = 0, postponed_since = NULL, crashes = 0,
  due_at = least(due_at, now()), backoff_until = NULL, alerted = false, updated_at = clock_timestamp()`;

export function retryEventUnlessCompleted(key: EventKey): Query<null> {
  return query(
    `UPDATE {schema}.events SET ${EVENT_AFRESH} WHERE ${KEY_MATCHES} AND status <> 'completed'`,
    ...keyValues(key),
  );
}

/** An attempt that is running can then no longer commit. */
export function skipEventIfUnfinished(key: EventKey): Query<null> {
  return query(
    `UPDATE {schema}.events SET
       status = 'skipped', reason = 'manual', due_at = NULL, ${OUT_OF_QUEUE}, updated_at = clock_timestamp()
     WHERE ${KEY_MATCHES} AND NOT finished`,
    ...keyValues(key),
  );
}
