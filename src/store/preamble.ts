import { type Query, query } from './query.ts';

/** Opens a transaction, and has the server end it if a statement, or a pause, outlasts `deadlineMs`. */
export type Preamble = (deadlineMs: number) => Query<unknown>;

/** Also makes sure that the commit is synchronous. */
export const beginWork: Preamble = (deadlineMs) => query('SELECT {schema}.begin_work($1::text)', deadlineMs);

/** For when our functions may not exist. PGlite is left alone, as `begin_work` leaves it. */
export const beginUnmigrated: Preamble = (deadlineMs) =>
  query(
    `SELECT string_agg(set_config(name, least($1::text::int, nullif(setting::int, 0))::text, true), '') FROM pg_settings
     WHERE name IN ('statement_timeout', 'idle_in_transaction_session_timeout') AND version() NOT LIKE '%wasm%'`,
    deadlineMs,
  );
