import * as orm0 from 'drizzle-orm';
import * as onPg0 from 'drizzle-orm/node-postgres';
import * as core0 from 'drizzle-orm/pg-core';
import * as onPostgresJs0 from 'drizzle-orm/postgres-js';
import * as orm1 from 'drizzle1';
import * as onPg1 from 'drizzle1/node-postgres';
import * as core1 from 'drizzle1/pg-core';
import * as onPostgresJs1 from 'drizzle1/postgres-js';
import pg from 'pg';
import { onTestFinished } from 'vitest';
import { drizzleDriver } from '../../src/drivers/index.ts';
import { LOWER_CASE, PG_OPTIONS as options } from './library-suite.ts';
import { postgresJs3, postgresJs4 } from './postgres-js-libraries.ts';

// Each version of Drizzle on each client, in the shape that library-suite.ts describes. `open` also takes `tables`.

const unusualPg = { options, types: { getTypeParser: () => () => 'spoiled by a plugin' } };

const VERSION_0 = {
  orm: orm0,
  core: core0,
  onPg: onPg0.drizzle,
  onPostgresJs: onPostgresJs0.drizzle,
  config: (tables, unusual) => ({ schema: tables, casing: unusual && 'camelCase' }),
};

const VERSION_1 = {
  orm: orm1,
  core: core1,
  onPg: onPg1.drizzle,
  onPostgresJs: onPostgresJs1.drizzle,
  config: (tables) => ({ relations: tables && orm1.defineRelations(tables) }),
};

function newPool({ url, max, unusual }) {
  const pool = new pg.Pool({ connectionString: url, max, ...(unusual && unusualPg) });
  onTestFinished(() => pool.end());
  return pool;
}

/** On pg, unless a version of postgres.js is given. */
function drizzle({ orm, core, onPg, onPostgresJs, config }, postgresJs) {
  const wrap = (client, settings) => (postgresJs ? onPostgresJs : onPg)({ client, ...settings });
  return {
    orm,
    core,
    wrap,
    open: ({ tables, ...where }) => wrap(postgresJs?.open(where) ?? newPool(where), config(tables, where.unusual)),
    driver: drizzleDriver,
    build: (tx, text) => tx.execute(orm.sql.raw(text)),
    nest: (tx, work) => tx.transaction(work),
    own: (db, work, isolationLevel) => db.transaction(work, isolationLevel && { isolationLevel }),
    savepoints: true,
    cannotHangUp: postgresJs?.cannotHangUp,
    ...LOWER_CASE,
  };
}

export const drizzlePg = drizzle(VERSION_0);
export const drizzlePostgresJs3 = drizzle(VERSION_0, postgresJs3);
export const drizzlePostgresJs4 = drizzle(VERSION_0, postgresJs4);
export const drizzle1Pg = drizzle(VERSION_1);
export const drizzle1PostgresJs3 = drizzle(VERSION_1, postgresJs3);
export const drizzle1PostgresJs4 = drizzle(VERSION_1, postgresJs4);
