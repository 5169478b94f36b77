import { inSchema } from '../db/query.ts';
import { CREATE_HISTORY, recordInHistory } from './history.ts';
import { MIGRATIONS } from './index.ts';
import { createIndex, dropIndexIf } from './indexes.ts';
import type { Migration } from './migration.ts';
import { DROP_PROGRESS } from './upgrade.ts';

/** The migrations after version `applied`, for one transaction that may block deliveries. */
export function statementsAfter(applied: number, migrations: readonly Migration[]): string[] {
  return migrations.slice(applied).flatMap((migration, offset) => {
    const { columns = [], indexes = [], statements } = migration;
    // `migrate()` may have died in the first of them.
    const mayBeHalfDone = applied > 0 && offset === 0;
    return [
      ...(mayBeHalfDone ? [DROP_PROGRESS, ...indexes.map((index) => dropIndexIf(index, 'valid', 'invalid'))] : []),
      ...columns,
      ...indexes.map((index) => createIndex(index, 'INDEX')),
      ...statements,
      recordInHistory(applied + offset + 1, migration),
    ];
  });
}

/** The same as text, for the user's own migration tool. */
export function migrationScript(
  schema: string,
  applied: number,
  migrations: readonly Migration[] = MIGRATIONS,
): string {
  const opening = applied === 0 ? ['CREATE SCHEMA IF NOT EXISTS {schema}', CREATE_HISTORY] : [];
  const statements = [...opening, ...statementsAfter(applied, migrations)];
  return statements.map((text) => `${inSchema(text, schema).trim()};\n`).join('\n');
}
