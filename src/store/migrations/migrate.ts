import { HookonceError } from '../../common/errors.ts';
import { sqlState } from '../../common/sql-state.ts';
import type { Database } from '../db/database.ts';
import { inSchema, query } from '../db/query.ts';
import { notMigrated } from '../db/transaction.ts';
import { beginUnmigrated } from '../db/transaction-settings.ts';
import { MIGRATIONS } from './index.ts';

/** Each statement's deadline, which includes waiting for another process that is migrating. */
const STEP_MS = 10 * 60_000;

const DUPLICATE_TABLE = '42P07';

// Named after us, so that a user's own `migrations` table in the same schema is never taken for it.
const createHistory = query(`
CREATE TABLE {schema}.hookonce_migrations (
  version    integer PRIMARY KEY CHECK (version > 0),
  name       text NOT NULL,
  breaking   boolean NOT NULL,
  applied_at timestamptz NOT NULL DEFAULT now()
)`);

interface Versions {
  readonly applied: number;
  /** The newest breaking migration: code that does not know it must not run. */
  readonly required: number;
}

const readVersions = query<Versions>(`
  SELECT json_build_object(
    'applied', coalesce(max(version), 0),
    'required', coalesce(max(version) FILTER (WHERE breaking), 0))::text
  FROM {schema}.hookonce_migrations`);

/** Applies what is missing, all or nothing. An up-to-date database gets no DDL, so any role may call this. */
export async function migrate(db: Database): Promise<void> {
  // Only a database known to be there is given the long deadline.
  await checkEncoding(db);
  try {
    await db.withSlot((slot) =>
      slot.transaction(
        async ({ run }) => {
          await run(query(`SELECT NULL::text FROM pg_advisory_xact_lock(hashtextextended('migrate {schema}', 0))`));
          const found = await run(findHistory(db.schema));
          if (!found) await run(query('CREATE SCHEMA {schema}'));
          if (!found?.hasHistory) await run(createHistory);

          const versions = await run(readVersions);
          refuseNewerSchema(db.schema, versions);
          for (const statement of statementsAfter(versions.applied)) await run(query(statement));
        },
        { stepMs: STEP_MS, settings: beginUnmigrated },
      ),
    );
  } catch (cause) {
    if (sqlState(cause) !== DUPLICATE_TABLE) throw cause;
    const problem = `The schema "${db.schema}" has a table of yours with a name that hookonce needs.`;
    throw new HookonceError('incompatible_database', `${problem} Set the option "schema" to an unused one`, { cause });
  }
}

/** What `migrate` runs on a database of version `applied`, as text. */
export function migrationScript(schema: string, applied: number): string {
  const opening = applied === 0 ? ['CREATE SCHEMA IF NOT EXISTS {schema}', createHistory.text] : [];
  return [...opening, ...statementsAfter(applied)].map((text) => `${inSchema(text, schema).trim()};\n`).join('\n');
}

/** Throws unless this release can work with the schema as it stands. */
export async function checkMigrated(db: Database): Promise<void> {
  const versions = await db.inspect(readVersions);
  refuseNewerSchema(db.schema, versions);
  if (versions.applied < MIGRATIONS.length) throw notMigrated(db.schema);
}

function refuseNewerSchema(schema: string, { required }: Versions): void {
  if (required <= MIGRATIONS.length) return;
  const problem = `The schema "${schema}" was migrated by a newer hookonce, to a form that this one cannot use.`;
  throw new HookonceError('incompatible_database', `${problem} Upgrade hookonce.`);
}

/** In any other encoding, one emoji in a result or an error would fail our write on every delivery. */
async function checkEncoding(db: Database): Promise<void> {
  const encoding = await db.inspect(query<string>(`SELECT to_json(current_setting('server_encoding'))::text`));
  if (encoding === 'UTF8' || encoding === 'SQL_ASCII') return;
  const problem = `The database's encoding is ${encoding}, which cannot hold all text.`;
  throw new HookonceError('incompatible_database', `${problem} Use a database created with ENCODING 'UTF8'.`);
}

function findHistory(schema: string) {
  return query<{ hasHistory: boolean } | null>(
    `SELECT json_build_object('hasHistory', EXISTS (
       SELECT FROM pg_class WHERE relnamespace = n.oid AND relname = 'hookonce_migrations'))::text
     FROM pg_namespace n WHERE nspname = $1::text`,
    schema,
  );
}

function statementsAfter(applied: number): string[] {
  return MIGRATIONS.slice(applied).flatMap(({ name, breaking, columns = [], indexes = [], statements }, index) => [
    ...columns,
    ...indexes.map(({ name, unique, on }) => `CREATE ${unique ? 'UNIQUE ' : ''}INDEX ${name} ON ${on}`),
    ...statements,
    `INSERT INTO {schema}.hookonce_migrations (version, name, breaking) VALUES (${applied + index + 1}, '${name}', ${breaking})`,
  ]);
}
