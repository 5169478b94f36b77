import { type Query, query } from '../db/query.ts';
import { storableName } from '../db/text.ts';
import type { EventKey, RawEvent, StoredDelivery } from './event.ts';

/** An attempt's keys, each in the form in which it is stored. */
export interface Keys {
  /** All that it must hold. `once` and `latest` each bring one. */
  readonly locks: readonly string[];
  readonly once?: string;
  /** `time` is the event's, in nanoseconds. */
  readonly latest?: { readonly key: string; readonly time: string };
}

export const NO_KEYS: Keys = { locks: [] };

/** What the database knows of an attempt's keys. */
export interface KeysFound {
  /** A lock that another transaction holds. */
  readonly busy: string | null;
  readonly onceIsTaken: boolean;
  /** `null` if no event has been committed with the key. */
  readonly latest: LatestFound | null;
}

export interface LatestFound {
  readonly version: number;
  /** An event with a later time has been committed. */
  readonly isNewer: boolean;
  /** The other events of its time: those that `ran` and were committed, and those that were stale. */
  readonly ties: readonly (StoredDelivery & { readonly type: string; readonly ran: boolean })[];
}

/** A claim for work that has no event. */
export function claimKeys(keys: Keys): Query<{ token: string; keys: KeysFound }> {
  return query(
    `SELECT json_build_object(
       'token', pg_current_xact_id()::text, 'keys', {schema}.claim_keys(NULL, $1::text::jsonb))::text`,
    JSON.stringify(keys),
  );
}

/** Raises unless it runs in the claiming transaction, and no statement or deferred constraint in it has failed. */
export function confirmClaim(token: string): Query<null> {
  return query('SELECT {schema}.confirm_claim($1::text)', token);
}

/** Raises if the key is taken. */
export function takeOnceKey(key: string, by?: EventKey): Query<null> {
  return query(
    'SELECT {schema}.take_once_key($1::text, $2::text, $3::text)',
    key,
    by?.source,
    by && storableName(by.id),
  );
}

const LOCK_ID = `hashtextextended(name, hashtextextended('{schema}', 1))`;

/** Tries the locks that `claim_keys` would, but for the session. Answers with those that it got. */
export function trySessionLocks(locks: readonly string[]): Query<string[]> {
  return query(
    `SELECT coalesce(json_agg(name), '[]')::text FROM json_array_elements_text($1::text::json) AS name
     WHERE pg_try_advisory_lock(${LOCK_ID})`,
    JSON.stringify(locks),
  );
}

/** Hands the session's locks over to the transaction, so that they end with it. */
export function moveLocksToTransaction(locks: readonly string[]): Query<null> {
  return query(
    `SELECT count(CASE WHEN pg_try_advisory_xact_lock(${LOCK_ID}) THEN pg_advisory_unlock(${LOCK_ID}) END)::text
     FROM json_array_elements_text($1::text::json) AS name`,
    JSON.stringify(locks),
  );
}

/** Waits for the lock that `claim_keys` only tries to take. */
export function waitForOnceLock(key: string): Query<null> {
  return query(`SELECT NULL::text FROM (SELECT $1::text AS name) AS key, pg_advisory_xact_lock(${LOCK_ID})`, key);
}

/** Answers `true`, or `null` if the key is taken. */
export function takeOnceKeyIfFree(key: string, by?: EventKey): Query<true | null> {
  return query(
    `INSERT INTO {schema}.once_keys (key, source, event_id) VALUES ($1::text, $2::text, $3::text)
     ON CONFLICT DO NOTHING RETURNING 'true'::text`,
    key,
    by?.source,
    by && storableName(by.id),
  );
}

/**
 * What a finishing event writes to its `latest` key, if anything. It raises if the key has changed since `found`. An event
 * that has not `ran` is kept only if it lost a tie, since it may yet link two others.
 */
export function recordLatest(event: RawEvent, { latest }: Keys, found: KeysFound | null, ran: boolean): Query<null>[] {
  if (latest === undefined || !(ran || found?.latest?.ties.length)) return [];
  return [
    query(
      `SELECT {schema}.advance_latest_key($1::text, $2::text, $3::text::numeric, $4::text::bigint, $5::text::jsonb)`,
      event.source,
      latest.key,
      latest.time,
      found?.latest?.version ?? 0,
      JSON.stringify({ id: storableName(event.id), type: storableName(event.type), ran }),
    ),
  ];
}
