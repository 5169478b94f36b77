import { randomBytes } from 'node:crypto';
import { PGlite } from '@electric-sql/pglite';
import pg from 'pg';
import { inject, onTestFinished } from 'vitest';
import { pgliteDriver } from '../../src/drivers/index.ts';

/*
 * A backend is a driver under test:
 *   concurrent           whether it has more than one connection
 *   connect(max)         a `db` option with that many connections, closed when the test ends
 *   query(tx, sql, args) runs SQL through a handler's `tx`
 *   nest(tx, work)       runs `work` in a nested transaction
 *   sql(sql, args)       runs SQL outside any handler, and resolves to the rows
 *   script(sql)          runs several statements
 * A library's backend has more: see test/drivers/libraries.ts.
 */

export const databaseUrl = inject('databaseUrl');
export const poolerUrl = inject('poolerUrl');

const query = (tx, sql, values) => tx.query(sql, values);

/** As existing code would do it. */
async function nest(tx, work) {
  await tx.query('BEGIN');
  try {
    await work(tx);
  } catch (error) {
    await tx.query('ROLLBACK');
    throw error;
  }
  await tx.query('COMMIT');
}

/** With `config`, the pool under test differs from the plain one that the test looks through. */
export function pgBackend(config = {}, url = databaseUrl) {
  // It empties itself when idle, so it needs no closing.
  const observer = new pg.Pool({ connectionString: url, max: 3, idleTimeoutMillis: 200 }).on('error', () => {});
  return {
    concurrent: true,
    query,
    nest,
    sql: async (sql, values) => (await observer.query(sql, values)).rows,
    script: (sql) => observer.query(sql),
    connect(max = 10) {
      const pool = new pg.Pool({ connectionString: url, max, ...config });
      onTestFinished(() => pool.end());
      return pool;
    },
  };
}

export function pgliteBackend(options = {}) {
  let started;
  const pglite = () => {
    started ??= new PGlite(options);
    return started;
  };
  return {
    concurrent: false,
    close: () => started?.close(),
    query,
    nest,
    sql: async (sql, values) => (await pglite().query(sql, values, { parsers: { 25: String } })).rows,
    script: (sql) => pglite().exec(sql),
    connect: () => pgliteDriver(pglite()),
  };
}

export const defaultBackend = databaseUrl ? pgBackend() : pgliteBackend();

/** The URL of an empty database, which is dropped when the test ends. */
export async function newDatabase(settings = '') {
  const name = `test_${randomBytes(8).toString('hex')}`;
  await defaultBackend.sql(`CREATE DATABASE ${name} TEMPLATE template0 ${settings}`);
  onTestFinished(() => defaultBackend.sql(`DROP DATABASE ${name} WITH (FORCE)`));
  return Object.assign(new URL(databaseUrl), { pathname: name }).href;
}
