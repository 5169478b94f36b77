import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import pg, { type Pool } from 'pg';
import type { Driver } from '../../drivers/driver.ts';
import { pgliteDriver } from '../../drivers/pglite/driver.ts';
import { lockFolder } from './lock-folder.ts';

/** What pg and PGlite have in common. */
export interface Sql {
  query(text: string, values?: unknown[]): Promise<{ rows: Record<string, unknown>[] }>;
}

export interface DemoDatabase {
  readonly db: Pool | Driver<Sql>;
  readonly sql: Sql;
  close(): Promise<void>;
}

// Everything is in a schema of its own, so the demo is harmless in a database that is in use.
export const SCHEMA = 'hookonce_demo';

const FOLDER = '.hookonce-demo';
const CONNECT_MS = 5000;

export async function openPostgres(url: string): Promise<DemoDatabase> {
  if (!/^postgres(?:ql)?:\/\//.test(url) || !isReadable(url)) {
    throw new Error(
      '--db must be a PostgreSQL URL, such as postgres://user:password@localhost:5432/name, percent-encoded.',
    );
  }
  console.log('Connecting to PostgreSQL…');
  const pool = new pg.Pool({ connectionString: url, connectionTimeoutMillis: CONNECT_MS });
  return { db: pool, sql: pool, close: () => pool.end() };
}

function isReadable(url: string): boolean {
  try {
    // A client reads its URL at once, and connects only when told to.
    return Boolean(new pg.Client(url));
  } catch {
    return false;
  }
}

export async function openPglite(): Promise<DemoDatabase> {
  const { PGlite } = await import('@electric-sql/pglite').catch(() => {
    throw new Error(
      'PGlite is not installed. Run `npm install @electric-sql/pglite`, or pass --db with a PostgreSQL URL.',
    );
  });
  const folder = resolve(FOLDER);
  const data = join(folder, 'data');
  const ready = join(folder, 'ready');
  // PGlite has no lock of its own, and two processes in one folder would corrupt it.
  const unlock = lockFolder(folder);
  try {
    writeFileSync(join(folder, '.gitignore'), '*\n');
    const isNew = !existsSync(ready);
    // A first start that was cut short leaves half a database.
    if (isNew) rmSync(data, { recursive: true, force: true });
    console.log(
      `Starting an embedded PostgreSQL (PGlite) in ./${FOLDER}${isNew ? '. The first start takes a few seconds' : ''}…`,
    );
    const pglite = await PGlite.create(data);
    writeFileSync(ready, '');
    return { db: pgliteDriver(pglite), sql: pglite, close: () => pglite.close().finally(unlock) };
  } catch (cause) {
    unlock();
    throw new Error(`PGlite could not start (delete ./${FOLDER} to begin afresh)`, { cause });
  }
}
