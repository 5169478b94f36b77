import { type Query, query } from './query.ts';

/** Makes a transaction's commit synchronous, and has the server end it if a statement or a pause outlasts `deadlineMs`. */
export type TransactionSettings = (deadlineMs: number) => Query<unknown>;

export const beginWork: TransactionSettings = (deadlineMs) => query('SELECT {schema}.begin_work($1::text)', deadlineMs);

/**
 * For a transaction that several events share. One event's wait for a row would hold up the rest, and two such
 * transactions can reach their rows in opposite orders, so it soon gives up instead.
 */
export const beginShared: TransactionSettings = (deadlineMs) =>
  query('SELECT {schema}.begin_shared($1::text)', deadlineMs);

/**
 * For when our functions may not exist. PGlite is left alone, as `begin_work` leaves it. RDS Proxy pins a connection
 * on which it sees a setting made, so they are made inside a block.
 */
export const beginUnmigrated: TransactionSettings = (deadlineMs) =>
  query(
    `DO $$ BEGIN
       PERFORM set_config(name, CASE name WHEN 'synchronous_commit' THEN replace(setting, 'off', 'on')
         ELSE least(${Math.ceil(deadlineMs)}, nullif(setting::int, 0))::text END, true)
       FROM pg_catalog.pg_settings WHERE version() NOT LIKE '%wasm%'
         AND name IN ('statement_timeout', 'idle_in_transaction_session_timeout', 'synchronous_commit');
     END $$`,
  );
