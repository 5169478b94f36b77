import postgres from '@prisma/orm-postgres/runtime';
import pg from 'pg';
import { onTestFinished } from 'vitest';
import { prismaDriver } from '../../src/drivers/index.ts';
import { PG_OPTIONS as options, UPPER_CASE } from '../drivers/library-suite.ts';
import { contract } from './contract.ts';

const LEVELS = { 'read committed': 'ReadCommitted', 'repeatable read': 'RepeatableRead', serializable: 'Serializable' };

/** No test database is signed, and Prisma would warn of that. */
const log = { info() {}, warn() {}, error() {} };

export function newClient(settings) {
  const db = postgres({ contract, log, ...settings });
  // It waits for every transaction's callback, and some tests leave one hanging. A pool of ours is closed apart.
  if (!settings.pg) onTestFinished(() => db.close());
  return db;
}

export function newPool(settings) {
  const pool = new pg.Pool(settings);
  onTestFinished(() => pool.end());
  return pool;
}

/** Gives a statement to `db.query`, which sends it when it is awaited. */
const build = (tx, text) =>
  tx.query(
    tx.raw
      .sql(Object.assign([text], { raw: [text] }))
      .returnsRow({})
      .build(),
  );

/** In the shape that test/drivers/library-suite.ts describes. */
export const prisma8 = {
  open({ url, max, unusual, pooled }) {
    // Prisma's own pool sends a startup option, which older PgBouncers turn down.
    if (!unusual && !pooled) return newClient({ url, poolOptions: { max } });
    const pool = newPool({ connectionString: url, max, ...(unusual && { options }) });
    return newClient({ pg: pool, transactionOptions: { isolationLevel: 'Serializable' } });
  },
  driver: (db, connections) => prismaDriver(db, { connections }),
  build,
  nest: (tx, work) => tx.transaction(work),
  own: (db, work, isolation = 'read committed') => db.transaction(work, { isolationLevel: LEVELS[isolation] }),
  savepoints: true,
  refusesEndedOwn: true,
  ...UPPER_CASE,
};
