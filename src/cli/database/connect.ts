import pg from 'pg';
import { pgDriver } from '../../drivers/pg/driver.ts';
import { Database } from '../../store/db/database.ts';
import { checkMigrated } from '../../store/migrations/migrate.ts';
import { usage } from '../failure.ts';
import { type DatabaseFlags, requireMigrated } from './target.ts';

const CONNECT_MS = 5000;
const STEP_MS = 10_000;

/** Has one connection for as long as `work` runs. */
export async function withDatabase<T>(flags: DatabaseFlags, work: (db: Database) => Promise<T>): Promise<T> {
  const pool = new pg.Pool({ ...connectionOf(flags), max: 1 });
  try {
    return await work(new Database(pgDriver(pool), flags.schema, STEP_MS));
  } finally {
    await pool.end();
  }
}

export function withMigrated<T>(flags: DatabaseFlags, work: (db: Database) => Promise<T>): Promise<T> {
  return withDatabase(flags, async (db) => {
    await requireMigrated(flags, checkMigrated(db));
    return work(db);
  });
}

export function connectionOf(flags: Pick<DatabaseFlags, 'db'>): pg.ClientConfig {
  return { connectionString: urlOf(flags), connectionTimeoutMillis: CONNECT_MS, fallback_application_name: 'hookonce' };
}

/** Left to itself, pg would take a missing or malformed URL for some database on this machine. */
function urlOf({ db }: Pick<DatabaseFlags, 'db'>): string {
  const url = (db ?? process.env.DATABASE_URL)?.trim();
  if (db === undefined && !url) throw usage('Name the database: set DATABASE_URL, or pass --db.');
  if (url && /^postgres(?:ql)?:\/\//.test(url) && isReadable(url)) return url;
  const example = 'postgres://user@host:5432/name, with any password percent-encoded';
  throw usage(`${db === undefined ? 'DATABASE_URL' : '--db'} must be a PostgreSQL URL, such as ${example}.`);
}

function isReadable(url: string): boolean {
  try {
    // A client reads its URL at once, and connects only when told to.
    return Boolean(new pg.Client(url));
  } catch (error) {
    // Such as a certificate that the URL names.
    if (Object(error).code === 'ENOENT') throw error;
    return false;
  }
}
