import { type Query, query } from './query.ts';

/** Makes a transaction's commit synchronous, and has the server end it if a statement or a pause outlasts `deadlineMs`. */
export type Preamble = (deadlineMs: number) => Query<unknown>;

export const beginWork: Preamble = (deadlineMs) => query('SELECT {schema}.begin_work($1::text)', deadlineMs);

/** For when our functions may not exist. PGlite is left alone, as `begin_work` leaves it. */
export const beginUnmigrated: Preamble = (deadlineMs) =>
  query(
    `SELECT string_agg(set_config(name, CASE name WHEN 'synchronous_commit' THEN replace(setting, 'off', 'on')
       ELSE least($1::text::int, nullif(setting::int, 0))::text END, true), '')
     FROM pg_catalog.pg_settings WHERE version() NOT LIKE '%wasm%'
       AND name IN ('statement_timeout', 'idle_in_transaction_session_timeout', 'synchronous_commit')`,
    deadlineMs,
  );
