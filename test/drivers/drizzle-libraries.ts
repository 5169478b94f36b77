import { sql as drizzleSql } from 'drizzle-orm';
import { drizzle as drizzleOnPg } from 'drizzle-orm/node-postgres';
import { drizzle as drizzleOnPostgresJs } from 'drizzle-orm/postgres-js';
import pg from 'pg';
import { onTestFinished } from 'vitest';
import { drizzleDriver } from '../../src/drivers/index.ts';
import { LOWER_CASE, PG_OPTIONS as options } from './library-suite.ts';
import { postgresJs3, postgresJs4 } from './postgres-js-libraries.ts';

// Drizzle on each client, in the shape that library-suite.ts describes.

const unusualPg = { options, types: { getTypeParser: () => () => 'spoiled by a plugin' } };
const nest = (tx, work) => tx.transaction(work);

function newPool(connectionString, max, config) {
  const pool = new pg.Pool({ connectionString, max, ...config });
  onTestFinished(() => pool.end());
  return pool;
}

export const drizzlePg = {
  open: ({ url, max, unusual, pooled: _, ...config }) =>
    drizzleOnPg(newPool(url, max, unusual && unusualPg), { casing: unusual && 'camelCase', ...config }),
  driver: drizzleDriver,
  build: (tx, text) => tx.execute(drizzleSql.raw(text)),
  nest,
  own: (db, work, isolationLevel) => db.transaction(work, isolationLevel && { isolationLevel }),
  savepoints: true,
  ...LOWER_CASE,
};

const drizzleOn = (base) => ({
  ...drizzlePg,
  open: ({ schema, ...where }) => drizzleOnPostgresJs(base.open(where), { schema }),
  cannotHangUp: true,
});

export const drizzlePostgresJs3 = drizzleOn(postgresJs3);
export const drizzlePostgresJs4 = drizzleOn(postgresJs4);
