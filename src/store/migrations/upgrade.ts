import { query } from '../db/query.ts';
import type { Transaction } from '../db/transaction.ts';
import { nameClash, recordInHistory } from './history.ts';
import { dropIndexIf, readIndexState, tableOf } from './indexes.ts';
import type { Index, Migration } from './migration.ts';
import { isUnderMaintenance, withTablesLocked } from './table-locks.ts';

/** Lets the deliveries that queued behind a failed try for the tables drain, before any process tries again. */
const PAUSE = `interval '2 s'`;

/** Covers the time from choosing to build an index until the build shows in the catalog. */
const RESERVATION = `interval '10 s'`;

// What migrating processes share, since a pooler lets none of them hold a session lock. It goes with the last step.
const CREATE_PROGRESS = `
CREATE TABLE {schema}.hookonce_upgrade (
  one            boolean PRIMARY KEY DEFAULT true,
  has_columns    boolean NOT NULL DEFAULT false,
  paused_until   timestamptz,
  reserved_index text,
  reserved_until timestamptz
)`;

export const DROP_PROGRESS = 'DROP TABLE IF EXISTS {schema}.hookonce_upgrade';

const hasProgress = query<boolean>(`SELECT EXISTS (SELECT FROM pg_catalog.pg_class
  WHERE relnamespace = '{schema}'::regnamespace AND relname = 'hookonce_upgrade')::text`);

const readProgress = query<{ hasColumns: boolean; isPaused: boolean | null; reservedIndex: string | null }>(`
  SELECT json_build_object('hasColumns', has_columns, 'isPaused', paused_until > clock_timestamp(),
    'reservedIndex', CASE WHEN reserved_until > clock_timestamp() THEN reserved_index END)::text
  FROM {schema}.hookonce_upgrade`);

const note = (changes: string) => `UPDATE {schema}.hookonce_upgrade SET ${changes}`;

/** What a transaction of the migrator did, or could not do yet. */
export interface Step {
  /** Completes "waited to …". The same name twice means that nothing has moved. */
  readonly name: string;
  /** The caller is to build this index, once the transaction has ended. */
  readonly build?: Index;
  readonly mustWait?: boolean;
}

/** Takes the next step of one migration on a schema that is in use. The caller holds the migrators' lock. */
export async function takeUpgradeStep(
  { run, commit }: Transaction<unknown>,
  schema: string,
  version: number,
  migration: Migration,
): Promise<Step> {
  const { columns = [], indexes = [], lockedTables = [] } = migration;
  if (!(await run(hasProgress))) {
    await run(query(CREATE_PROGRESS));
    await run(query('INSERT INTO {schema}.hookonce_upgrade DEFAULT VALUES'));
  }
  const { hasColumns, isPaused, reservedIndex } = await run(readProgress);

  // A build waits for every older snapshot, so a statement that waited for the build would deadlock with it.
  const isBusy = () => run(isUnderMaintenance([...lockedTables, ...indexes.map(tableOf)]));

  async function locked(name: string, tables: readonly string[], statements: readonly string[]): Promise<Step> {
    if (isPaused || (await isBusy())) return { name, mustWait: true };
    await commit(withTablesLocked(tables, statements, note(`paused_until = clock_timestamp() + ${PAUSE}`)));
    return { name };
  }

  if (columns.length > 0 && !hasColumns)
    return locked(`add the columns of migration ${version}`, lockedTables, [...columns, note('has_columns = true')]);

  for (const index of indexes) {
    const state = await run(readIndexState(index));
    if (state === 'valid') continue;
    if (state === 'taken') throw nameClash(schema);
    const name = `build the index ${index.name}`;
    // With the table locked, nobody can be building it. DROP INDEX CONCURRENTLY could not check that it is still invalid.
    if (state === 'invalid')
      return locked(name, [tableOf(index)], [dropIndexIf(index, 'invalid'), note('reserved_index = NULL')]);
    if (reservedIndex === index.name || (await isBusy())) return { name, mustWait: true };
    await commit(
      query(note(`reserved_index = $1::text, reserved_until = clock_timestamp() + ${RESERVATION}`), index.name),
    );
    return { name, build: index };
  }

  const last = [...migration.statements, recordInHistory(version, migration), DROP_PROGRESS];
  return locked(`finish migration ${version}`, lockedTables, last);
}
