import { type Query, query } from '../db/query.ts';
import { storableName } from '../db/text.ts';
import { EVENT_AFRESH, type EventMatch } from '../events/records.ts';
import { endPauses } from '../messages/pauses.ts';
import { MESSAGE_AFRESH, type MessageMatch } from '../messages/records.ts';
import { type Listing, listPage, type PageRow, type PageWanted, type Position } from './page.ts';

/** The rows that a filter picks for a retry. They are found first, so that what is confirmed is what is retried. */
export interface Selection {
  /** All of them at one moment, newest first. */
  find(period: Pick<PageWanted, 'since' | 'until'>): Query<PageRow<unknown>[]>;
  /** Passes over a row that is in use or has left the state that it was found in. Answers how many it retried. */
  retryIfUnchanged(found: readonly Position[]): Query<number>;
}

const EVENT_KEYS: Listing = { table: 'events', fields: '', time: 'received_at', key: { source: 'text', id: 'text' } };
const MESSAGE_KEYS: Listing = { table: 'messages', fields: '', time: 'created_at', key: { id: 'uuid' } };

const ALL = 2 ** 31 - 1;

// Each row is looked up by its key. After a burst of failures, stale statistics would make a join read them all.
const BY_KEY = 'LIMIT 1 FOR UPDATE SKIP LOCKED';

const stored = (name: string | undefined) => name && storableName(name);

export function selectEvents({ source, type, status, reason }: EventMatch): Selection {
  const equal = { source: stored(source), type: stored(type), status, reason };
  return {
    find: ({ since, until }) => listPage(EVENT_KEYS, equal, { since, until, limit: ALL }, ['body IS NOT NULL']),
    retryIfUnchanged: (found) =>
      query(
        `WITH unchanged AS (
           SELECT source, id FROM json_array_elements($1::text::json) AS found(position),
             LATERAL (SELECT * FROM {schema}.events WHERE source = position->>1 AND id = position->>2 ${BY_KEY}) locked
           WHERE status = $2::text AND reason IS NOT DISTINCT FROM $3::text
             AND status <> 'completed' AND body IS NOT NULL
         ), retried AS (
           UPDATE {schema}.events SET ${EVENT_AFRESH} WHERE (source, id) IN (TABLE unchanged) RETURNING 1)
         SELECT count(*)::text FROM retried`,
        JSON.stringify(found),
        status,
        reason,
      ),
  };
}

export function selectMessages({ kind, status, source, eventId }: MessageMatch): Selection {
  const equal = { kind: stored(kind), status, source: stored(source), event_id: stored(eventId) };
  return {
    find: ({ since, until }) => listPage(MESSAGE_KEYS, equal, { since, until, limit: ALL }, ['payload IS NOT NULL']),
    retryIfUnchanged: (found) =>
      query(
        `WITH unchanged AS (
           SELECT id FROM json_array_elements($1::text::json) AS found(position),
             LATERAL (SELECT * FROM {schema}.messages WHERE id = (position->>1)::uuid ${BY_KEY}) locked
           WHERE status = $2::text AND status <> 'sent' AND payload IS NOT NULL
         ), retried AS (
           UPDATE {schema}.messages SET ${MESSAGE_AFRESH} WHERE id IN (TABLE unchanged) RETURNING kind
         ), resumed AS (${endPauses('retried')})
         SELECT count(*)::text FROM retried`,
        JSON.stringify(found),
        status,
      ),
  };
}
