import { migrationSql } from '../../consumer/migration-sql.ts';
import { migrate as applyMigrations } from '../../store/migrations/migrate.ts';
import { renaming, usage } from '../failure.ts';
import type { Terminal } from '../output/terminal.ts';
import { withDatabase } from './connect.ts';
import type { DatabaseFlags } from './target.ts';

interface MigrateFlags extends DatabaseFlags {
  readonly sql?: boolean;
  readonly after?: number;
}

export async function migrate(terminal: Terminal, flags: MigrateFlags): Promise<void> {
  const { schema, after } = flags;
  if (flags.sql) return terminal.print(migrationSql({ schema, after }).trimEnd());
  if (after !== undefined) throw usage('--after goes with --sql. A database knows its own version.');
  await terminal
    .withProgress('Migrating', () => withDatabase(flags, applyMigrations))
    .catch((error: unknown) => {
      throw renaming(error, { schema: '--schema' });
    });
  terminal.print(`The schema "${schema}" is up to date.`);
}
