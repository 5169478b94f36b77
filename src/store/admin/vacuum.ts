import { millisecondsSince, type Query, query, textArray } from '../db/query.ts';
import { namesOfOurs } from './inspection.ts';

/** Something that may still read old row versions, so that vacuum must keep them. */
export interface VacuumHolder {
  readonly kind: 'session' | 'prepared' | 'slot';
  /** As SQL takes it: a process id, or a quoted name. */
  readonly name: string;
  /** A session's role and application. Its query is left out, since that may hold a secret. */
  readonly owner: string | null;
  /** How many transactions have begun since. */
  readonly transactions: number;
  /** 0 for a slot, and for a session whose times this role may not see. */
  readonly openMs: number;
}

export interface VacuumFacts {
  /** Oldest first. */
  readonly holders: readonly VacuumHolder[];
  /** Those of the settings that autovacuum needs which are off. */
  readonly settingsOff: readonly string[];
  /** Our tables that have autovacuum turned off, by their full names. */
  readonly tablesOff: readonly string[];
}

/**
 * Reads only the catalog. A writer in any database holds back every snapshot taken meanwhile, so it is blamed and they are
 * not. Other snapshots count if they are in this database, or a standby's, which has none. A running vacuum does not
 * count, and nor does a slot's `catalog_xmin`, which keeps only the catalog's rows.
 */
export function inspectVacuum(schema: string): Query<VacuumFacts> {
  return query(
    `WITH writers(xid) AS (
       SELECT backend_xid FROM pg_stat_activity UNION ALL SELECT transaction FROM pg_prepared_xacts
     ), holders(kind, name, owner, transactions, since) AS (
       SELECT 'session', pid::text, concat_ws(', ', usename, nullif(application_name, '')),
         greatest(age(backend_xid), CASE WHEN (datname = current_database() OR datname IS NULL)
           AND NOT EXISTS (SELECT FROM writers WHERE xid = backend_xmin) THEN age(backend_xmin) END), xact_start
       FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
       UNION ALL SELECT 'prepared', quote_literal(gid), NULL, age(transaction), prepared FROM pg_prepared_xacts
       UNION ALL SELECT 'slot', quote_literal(slot_name), NULL, age(xmin), NULL FROM pg_replication_slots)
     SELECT json_build_object(
       'holders', ARRAY(
         SELECT json_build_object('kind', kind, 'name', name, 'owner', owner, 'transactions', transactions,
           'openMs', ${millisecondsSince('since')})
         FROM holders WHERE transactions IS NOT NULL ORDER BY transactions DESC, since),
       'settingsOff', ARRAY(
         SELECT name FROM pg_settings WHERE name IN ('autovacuum', 'track_counts') AND reset_val = 'off' ORDER BY name),
       'tablesOff', ARRAY(
         SELECT format('%I.%I', nspname, relname)
         FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace, pg_options_to_table(reloptions)
         WHERE nspname = $1::text AND relname = ANY (${textArray('$2')})
           AND CASE option_name WHEN 'autovacuum_enabled' THEN NOT option_value::boolean END ORDER BY relname)
     )::text`,
    schema,
    JSON.stringify(namesOfOurs('TABLE')),
  );
}
