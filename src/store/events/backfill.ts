import { type Query, query } from '../db/query.ts';
import { storableName } from '../db/text.ts';
import type { StoredDelivery } from './event.ts';

/** Starts the name of a source's mark, which holds the time of the newest event whose id has been pruned. */
const FORGOTTEN = `'forgotten '`;

const FORGOTTEN_UNTIL = `(SELECT at FROM {schema}.marks WHERE name = ${FORGOTTEN} || $1::text)`;

/** SQL that notes the events in `deleted`. The oldest row that remains cannot tell: a `failed` one is never pruned. */
export function markForgotten(deleted: string): string {
  return `INSERT INTO {schema}.marks AS m (name, at)
    SELECT ${FORGOTTEN} || source, least(max(coalesce(occurred_at, received_at)), now()) FROM ${deleted}
    GROUP BY source ORDER BY source
    ON CONFLICT (name) DO UPDATE SET at = excluded.at WHERE m.at < excluded.at`;
}

/** Notes that old code, which took no keys, may have handled a source's events until now. */
export function markImported(source: string): Query<null> {
  return query(
    `INSERT INTO {schema}.marks (name, at) VALUES ('imported ' || $1::text, now())
     ON CONFLICT (name) DO UPDATE SET at = excluded.at`,
    source,
  );
}

/** What a source's records cover. Times are ISO text. */
export interface Coverage {
  readonly now: string;
  /** The record that was received first. Its `occurredAt` is never the later of the two. */
  readonly first: { readonly receivedAt: string; readonly occurredAt: string } | null;
  readonly forgottenUntil: string | null;
  readonly importedAt: string | null;
  /** The last delivery that was meant for a handler. A backfilled event has no headers, and so is left out. */
  readonly lastDelivery: StoredDelivery | null;
}

export function readCoverage(source: string): Query<Coverage> {
  return query(
    `SELECT json_build_object(
       'now', clock_timestamp(),
       'first', (
         SELECT json_build_object('receivedAt', received_at, 'occurredAt', least(occurred_at, received_at))
         FROM {schema}.events WHERE source = $1::text ORDER BY received_at LIMIT 1),
       'forgottenUntil', ${FORGOTTEN_UNTIL},
       'importedAt', (SELECT at FROM {schema}.marks WHERE name = 'imported ' || $1::text),
       'lastDelivery', (
         SELECT json_build_object('headers', headers, 'body', encode(body, 'base64')) FROM (
           SELECT headers, body FROM {schema}.events
           WHERE source = $1::text AND headers <> '{}' AND coalesce(reason, '') NOT IN ('unhandled', 'mode')
           ORDER BY received_at DESC LIMIT 1) last))::text`,
    source,
  );
}

export interface Records {
  /** For each id in turn, whether its event is finished, or `null` if it has no record. */
  readonly finished: readonly (boolean | null)[];
  /** From the same snapshot, so it accounts for every record that pruning has taken meanwhile. */
  readonly forgottenUntil: string | null;
}

export function findRecords(source: string, ids: readonly string[]): Query<Records> {
  return query(
    `SELECT json_build_object(
       'finished', coalesce(json_agg(
         (SELECT finished FROM {schema}.events e WHERE e.source = $1::text AND e.id = wanted.id) ORDER BY index), '[]'),
       'forgottenUntil', ${FORGOTTEN_UNTIL})::text
     FROM json_array_elements_text($2::text::json) WITH ORDINALITY AS wanted(id, index)`,
    source,
    JSON.stringify(ids.map(storableName)),
  );
}
