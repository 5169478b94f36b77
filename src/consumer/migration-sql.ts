import { aWholeNumber, checkOptions } from '../common/check.ts';
import { MIGRATIONS } from '../store/migrations/index.ts';
import { migrationScript } from '../store/migrations/script.ts';
import { aSchema, DEFAULT_SCHEMA } from './options.ts';

export interface MigrationSqlOptions {
  /** As in `createConsumer`. Default: `'hookonce'`. */
  readonly schema?: string;
  /** The version that the database has: the highest in its `hookonce_migrations`. Default: 0, for a new one. */
  readonly after?: number;
}

/** What `migrate()` would do, as SQL for your own migration tool. Run it in one transaction, which blocks deliveries. */
export function migrationSql(options: MigrationSqlOptions = {}): string {
  checkOptions('migrationSql', options, { schema: aSchema, after: aWholeNumber(0, MIGRATIONS.length) });
  return migrationScript(options.schema ?? DEFAULT_SCHEMA, options.after ?? 0);
}
