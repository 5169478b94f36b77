import { type Query, query } from '../db/query.ts';
import type { Index } from './migration.ts';

/** 'invalid': it is being built, or its build was cut short. 'taken': something of the user's has its name. */
type IndexState = 'missing' | 'invalid' | 'valid' | 'taken';

export function createIndex({ name, unique, on }: Index, how: 'INDEX' | 'INDEX CONCURRENTLY'): string {
  return `CREATE ${unique ? 'UNIQUE ' : ''}${how} ${name} ON ${on}`;
}

/** The bare name of the index's table. */
export function tableOf({ on }: Index): string {
  return on.replace(/^\s*\{schema\}\.(\w+).*/s, '$1');
}

function stateOf(index: Index): string {
  return `coalesce((
    SELECT CASE WHEN i.indexrelid IS NULL THEN 'taken' WHEN i.indisvalid THEN 'valid' ELSE 'invalid' END
    FROM pg_catalog.pg_class c
    LEFT JOIN pg_catalog.pg_index i ON i.indexrelid = c.oid AND i.indrelid = '{schema}.${tableOf(index)}'::regclass
    WHERE c.relnamespace = '{schema}'::regnamespace AND c.relname = '${index.name}'), 'missing')`;
}

export function readIndexState(index: Index): Query<IndexState> {
  return query(`SELECT to_json(${stateOf(index)})::text`);
}

export function dropIndexIf(index: Index, ...states: IndexState[]): string {
  return `
DO $$ BEGIN
  IF ${stateOf(index)} IN ('${states.join("', '")}') THEN
    DROP INDEX {schema}.${index.name};
  END IF;
END $$`;
}
