import { type Query, query } from '../db/query.ts';
import { markForgotten } from '../events/backfill.ts';
import { ROW_FIELDS } from '../events/event.ts';
import { MESSAGE_FIELDS } from '../messages/records.ts';

/** Small enough that no live write waits long for a row. */
const BATCH_ROWS = 500;
const BATCH_BYTES = 4 * 1024 * 1024;

/** A table that is pruned. Its rows age from when they were settled. */
export interface Prunable {
  readonly name: 'events' | 'messages';
  /** The primary key's columns, and the same as a column definition list. */
  readonly key: string;
  readonly keyTypes: string;
  readonly created: string;
  readonly isSettled: string;
  readonly payload: string;
  readonly dropPayload: string;
  readonly mayBeDeleted: string;
  readonly fields: string;
}

export const PRUNABLE_EVENTS: Prunable = {
  name: 'events',
  key: 'source, id',
  keyTypes: 'source text, id text',
  created: 'received_at',
  isSettled: `status IN ('completed', 'skipped')`,
  payload: 'body',
  dropPayload: 'body = NULL, headers = NULL',
  mayBeDeleted: 'true',
  fields: ROW_FIELDS,
};

export const PRUNABLE_MESSAGES: Prunable = {
  name: 'messages',
  key: 'id',
  keyTypes: 'id uuid',
  created: 'created_at',
  isSettled: `status IN ('sent', 'skipped')`,
  payload: 'payload',
  dropPayload: 'payload = NULL',
  // A keyed message's row is what drops its repeats.
  mayBeDeleted: 'key IS NULL',
  fields: MESSAGE_FIELDS,
};

/** Names one version of one row. */
export interface RowVersion {
  readonly source: string | null;
  readonly id: string;
  readonly updatedAt: string;
}

/** `ageMs` before `from`, which is a time by the database's clock. */
export interface Cutoff {
  readonly from: string;
  readonly ageMs: number;
}

const CUTOFF = `$1::text::timestamptz - $2::text::float8 * interval '1 millisecond'`;

/** The oldest settled rows that have a payload: with `whole`, all of each, and otherwise only its version. */
export function findOldPayloads(table: Prunable, { from, ageMs }: Cutoff, whole: boolean): Query<RowVersion[]> {
  const { name, isSettled, payload } = table;
  const fields = whole ? table.fields : `'source', source, 'id', id, 'updatedAt', updated_at`;
  return query(
    `SELECT coalesce(json_agg(json_build_object(${fields}) ORDER BY updated_at), '[]')::text FROM (
       SELECT *, sum(octet_length(${payload})) OVER (
         ORDER BY updated_at ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS bytes_before
       FROM (SELECT * FROM {schema}.${name} WHERE ${isSettled} AND ${payload} IS NOT NULL AND updated_at <= ${CUTOFF}
             ORDER BY updated_at LIMIT ${BATCH_ROWS}) oldest) sized
     WHERE coalesce(bytes_before, 0) < ${BATCH_BYTES}`,
    from,
    ageMs,
  );
}

/** Passes over a row that has changed since it was found. Locks rows in key order, as `addDuplicates` does. */
export function dropPayloadsIfUnchanged(table: Prunable, rows: readonly RowVersion[]): Query<number> {
  const { name, key, keyTypes, isSettled, payload, dropPayload } = table;
  return query(
    `WITH dropped AS (
       UPDATE {schema}.${name} SET ${dropPayload} WHERE (${key}) IN (
         SELECT ${key} FROM {schema}.${name} stored
         JOIN json_to_recordset($1::text::json) AS found(${keyTypes}, "updatedAt" timestamptz) USING (${key})
         WHERE ${isSettled} AND ${payload} IS NOT NULL AND updated_at = "updatedAt"
         ORDER BY ${key} FOR UPDATE OF stored)
       RETURNING 1)
     SELECT count(*)::text FROM dropped`,
    JSON.stringify(rows.map(({ source, id, updatedAt }) => ({ source, id, updatedAt }))),
  );
}

/** Deletes only rows whose payload has gone, so nothing escapes the archive. */
export function deleteOldRows(table: Prunable, { from, ageMs }: Cutoff): Query<number> {
  const { name, key, created, payload, mayBeDeleted } = table;
  return query(
    `WITH old AS MATERIALIZED (
       SELECT ${key} FROM {schema}.${name}
       WHERE ${payload} IS NULL AND ${mayBeDeleted} AND ${created} <= ${CUTOFF} AND updated_at <= ${CUTOFF}
       ORDER BY ${created} LIMIT ${BATCH_ROWS} FOR UPDATE SKIP LOCKED
     ), deleted AS (
       DELETE FROM {schema}.${name} WHERE (${key}) IN (SELECT ${key} FROM old) RETURNING *
     )${name === 'events' ? `, noted AS (${markForgotten('deleted')})` : ''}
     SELECT count(*)::text FROM deleted`,
    from,
    ageMs,
  );
}
