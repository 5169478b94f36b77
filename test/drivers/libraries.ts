import knex from 'knex';
import { CamelCasePlugin, Kysely, sql as kyselySql, ParseJSONResultsPlugin, PostgresDialect } from 'kysely';
import pg from 'pg';
import Cursor from 'pg-cursor';
import { DataSource } from 'typeorm';
import { onTestFinished } from 'vitest';
import { knexDriver, kyselyDriver, typeormDriver } from '../../src/drivers/index.ts';
import { LOWER_CASE, PG_OPTIONS as options, UPPER_CASE } from './library-suite.ts';

// Each library, in the shape that library-suite.ts describes.

const TEXT = 25;
const spoil = () => 'spoiled by a plugin';
const unusualPg = { options, types: { getTypeParser: () => spoil } };
const nest = (tx, work) => tx.transaction(work);

function newPool(connectionString, max, config) {
  const pool = new pg.Pool({ connectionString, max, ...config });
  onTestFinished(() => pool.end());
  return pool;
}

export const kysely = {
  open({ url, max, unusual, plugins = unusual && [new CamelCasePlugin(), new ParseJSONResultsPlugin()] }) {
    const types = { getTypeParser: (type) => (type === TEXT ? String : spoil) };
    const pool = newPool(url, max, unusual && { options, types });
    return Object.assign(new Kysely({ dialect: new PostgresDialect({ pool, cursor: Cursor }), plugins }), { pool });
  },
  driver: (db) => kyselyDriver(db, { pool: db.pool }),
  build(tx, text) {
    const compiled = kyselySql.raw(text).compile(tx);
    // biome-ignore lint/suspicious/noThenProperty: as lazy as the other libraries' builders
    return { then: (resolve, reject) => tx.executeQuery(compiled).then(resolve, reject) };
  },
  // Kysely has no nested transactions.
  async nest(tx, work) {
    const send = (text) => kyselySql.raw(text).execute(tx);
    await send('BEGIN');
    await work(tx).then(
      () => send('COMMIT'),
      (error) => send('ROLLBACK').then(() => Promise.reject(error)),
    );
  },
  own: (db, work, level) => (level ? db.transaction().setIsolationLevel(level) : db.transaction()).execute(work),
  ...LOWER_CASE,
};

export const knexPg = {
  open({ url, max, unusual, pooled: _, ...config }) {
    const db = knex({
      client: 'pg',
      // Knex reads the server's version through the parsers.
      version: '15',
      connection: { connectionString: url, ...(unusual && unusualPg) },
      pool: { min: 0, max },
      log: { warn() {} },
      ...(unusual && { postProcessResponse: spoil, wrapIdentifier: spoil }),
      ...config,
    });
    onTestFinished(() => db.destroy());
    return db;
  },
  driver: knexDriver,
  build: (tx, text) => tx.raw(text),
  nest,
  own: (db, work, isolationLevel) => db.transaction(work, { isolationLevel }),
  savepoints: true,
  ...UPPER_CASE,
  refusesEndedNested: true,
  begin: 'read committed',
  commit: 'COMMIT;',
};

export const typeorm = {
  open({ url, max, unusual, pooled: _, ...config }) {
    // TypeORM reads the server's version as text.
    const types = { getTypeParser: (type) => (type === TEXT ? String : spoil) };
    const extra = unusual && { options, types };
    return new DataSource({ type: 'postgres', url, poolSize: max, extra, ...config });
  },
  /** `connect` cannot wait, so the first transaction does. */
  driver(dataSource) {
    const driver = typeormDriver(dataSource);
    const ready = dataSource.isInitialized || dataSource.initialize();
    onTestFinished(() => dataSource.destroy());
    return {
      ready,
      connections: driver.connections,
      instances: driver.instances,
      transaction: (...args) => Promise.resolve(ready).then(() => driver.transaction(...args)),
    };
  },
  // biome-ignore lint/suspicious/noThenProperty: as lazy as the other libraries' builders
  build: (tx, text) => ({ then: (resolve, reject) => tx.query(text).then(resolve, reject) }),
  nest,
  own: (db, work, level) => (level ? db.transaction(level.toUpperCase(), work) : db.transaction(work)),
  savepoints: true,
  refusesEndedOwn: true,
  ...UPPER_CASE,
};
