import { drizzle as drizzleOnMysql } from 'drizzle-orm/mysql-proxy';
import { drizzle } from 'drizzle-orm/node-postgres';
import { drizzle as drizzleOnProxy } from 'drizzle-orm/pg-proxy';
import knex from 'knex';
import { Kysely, MysqlDialect, PostgresDialect } from 'kysely';
import pg from 'pg';
import postgres from 'postgres';
import { DataSource } from 'typeorm';
import { expect, test } from 'vitest';
import * as exported from '../../src/drivers/index.ts';
import { consumer } from '../support/app.ts';

const drivers = { ...exported };

// Nothing here connects.
const URL_WITH_PASSWORD = 'postgres://user:hunter2@127.0.0.1:1/db';
const pool = new pg.Pool({ connectionString: URL_WITH_PASSWORD, max: 7 });
const dataSource = new DataSource({ type: 'postgres', url: URL_WITH_PASSWORD, poolSize: 7 });

const INSTANCES = {
  drizzleDriver: drizzle(pool),
  knexDriver: knex({ client: 'pg', connectionPool: pool }),
  kyselyDriver: new Kysely({ dialect: new PostgresDialect({ pool }) }),
  postgresJsDriver: postgres(URL_WITH_PASSWORD, { max: 7 }),
  typeormDriver: dataSource,
};

function expectRefusal(run, message) {
  expect(run).toThrow(expect.objectContaining({ code: 'invalid_option', message: expect.stringMatching(message) }));
  expect(run).not.toThrow(/hunter2/);
}

test.each(Object.keys(INSTANCES))('an instance passed without %s, or to another driver, is pointed to it', (name) => {
  const line = `Write \`db: ${name}\\(`;
  expectRefusal(() => consumer({ db: INSTANCES[name] }), line);
  for (const [other, driver] of Object.entries(drivers)) {
    if (other !== name) expectRefusal(() => driver(INSTANCES[name]), `^${other}: .*${line}`);
  }
});

test.each([
  ['a URL', URL_WITH_PASSWORD, /is a URL. Write `db: new pg.Pool/],
  ['a URL object', new URL(URL_WITH_PASSWORD), /is a URL/],
  ['a client', new pg.Client(URL_WITH_PASSWORD), /single pg.Client.*Write `db: new pg.Pool/],
  ['an EntityManager', dataSource.manager, /EntityManager. Write `db: typeormDriver\(dataSource\)`/],
  ['a promise', Promise.resolve(pool), /a promise. Await it/],
  ['a config object', { password: 'hunter2' }, /must be a pool.*an object/],
])('%s passed as db is named', (_, db, message) => {
  expectRefusal(() => consumer({ db }), message);
});

test.each(Object.keys(drivers))('%s names a pool, a driver and nothing at all', (name) => {
  expectRefusal(() => drivers[name](pool), /needs no driver. Write `db: pool`/);
  expectRefusal(() => drivers[name](drivers.drizzleDriver(drizzle(pool))), /a driver already/);
  expectRefusal(() => drivers[name](), /missing/);
});

test.each([
  ['drizzleDriver', () => drizzle(new pg.Client()), /single pg.Client/],
  ['drizzleDriver', () => drizzleOnProxy(async () => ({ rows: [] })), /cannot hold a transaction/],
  ['drizzleDriver', () => drizzleOnMysql(async () => ({ rows: [] })), /only PostgreSQL/],
  ['knexDriver', () => knex({ client: 'mysql' }), /uses mysql/],
  ['kyselyDriver', () => new Kysely({ dialect: new MysqlDialect({ pool: {} }) }), /not for PostgreSQL/],
  ['typeormDriver', () => new DataSource({ type: 'cockroachdb' }), /type "cockroachdb"/],
])('%s refuses a connection that will not do (%#)', (name, make, message) => {
  expectRefusal(() => drivers[name](make()), message);
});

test.each([undefined, {}, { connections: 3 }])('Kysely without its pool is refused (%j)', (options) => {
  expectRefusal(
    () => drivers.kyselyDriver(INSTANCES.kyselyDriver, options),
    /"pool" must be the pg.Pool that you gave/,
  );
});

test.each([
  ['drizzleDriver', () => drizzle(Object.freeze(new pg.Pool())), /frozen or sealed/],
  ['drizzleDriver', () => Object.assign(drizzle(pool), { _: { session: {} } }), /knows Drizzle 0.45 and 1.0/],
  [
    'kyselyDriver',
    () => Object.assign(INSTANCES.kyselyDriver.withoutPlugins(), { getExecutor: () => ({}) }),
    /knows Kysely/,
  ],
  [
    'knexDriver',
    () => Object.assign(knex({ client: 'pg' }), { client: { dialect: 'postgresql', driverName: 'pg' } }),
    /knows Knex/,
  ],
  ['typeormDriver', () => Object.assign(new DataSource({ type: 'postgres' }), { driver: {} }), /knows TypeORM/],
])('%s refuses an instance whose queries it cannot join (%#)', (name, make, message) => {
  expectRefusal(() => drivers[name](make(), { pool }), message);
});

test('a DataSource that is not initialized is named at first use', async () => {
  await expect(consumer({ db: drivers.typeormDriver(dataSource) }).hooks.migrate()).rejects.toThrow(/initialize\(\)/);
});

test('connections comes from the pool, or else from an option', () => {
  const { kyselyDriver: db, ...readable } = INSTANCES;
  expect(Object.entries(readable).map(([name, one]) => drivers[name](one).connections)).toEqual([7, 7, 7, 7]);
  const options = [{ pool }, { pool, connections: 3 }];
  expect(options.map((one) => drivers.kyselyDriver(db, one).connections)).toEqual([7, 3]);
  expectRefusal(() => drivers.kyselyDriver(db, { pool, connections: 0 }), /"connections" must be/);
});
