import { PGlite } from '@electric-sql/pglite';
import { drizzle } from 'drizzle-orm/node-postgres';
import knex from 'knex';
import { Kysely, PostgresDialect } from 'kysely';
import pg from 'pg';
import { EntitySchema } from 'typeorm';
import { describe, expect, onTestFinished, test } from 'vitest';
import { drizzleDriver, knexDriver, kyselyDriver, pgliteDriver, typeormDriver } from '../../../src/drivers/index.ts';
import { consumer } from '../../support/app.ts';
import { NOTES, onOwnConnections, openKit, PROBE, realDatabase, redirectSuite } from '../../testing/redirect-suite.ts';
import { event } from '../../testing/shop.ts';
import { drizzle1Pg, drizzlePg } from '../drizzle-libraries.ts';
import { knexPg, kysely, typeorm } from '../libraries.ts';

const ON_PGLITE = { databaseUrl: undefined };
const drizzleOnPool = (pool) => drizzleDriver(drizzle(pool));
const kyselyOnPool = (pool) => kyselyDriver(new Kysely({ dialect: new PostgresDialect({ pool }) }), { pool });
const withDriver = (instance, driver) => ({ instance, db: driver(instance) });

describe('Drizzle on pg', () => redirectSuite(drizzlePg, { driver: drizzleOnPool }));
describe('Drizzle on pg, tested on PGlite', () => redirectSuite(drizzlePg, { driver: drizzleOnPool, ...ON_PGLITE }));
describe('Drizzle 1.0 on pg', () =>
  redirectSuite(drizzle1Pg, { driver: (pool) => drizzleDriver(drizzle1Pg.wrap(pool)) }));
describe('Kysely', () => redirectSuite(kysely, { driver: kyselyOnPool }));
describe('Knex', () => redirectSuite(knexPg, { driver: onOwnConnections(knexPg) }));

describe('Knex on a pg pool', () =>
  redirectSuite(knexPg, { driver: (pool) => knexDriver(knex({ client: 'pg', connectionPool: pool })) }, (url) => {
    const connectionPool = new pg.Pool({ connectionString: url });
    onTestFinished(() => connectionPool.end());
    return withDriver(knex({ client: 'pg', connectionPool, log: { warn() {} } }), knexDriver);
  }));

describe('Knex with no connection', () =>
  redirectSuite({ ...knexPg, cannotConnect: true }, { driver: onOwnConnections(knexPg) }, () =>
    withDriver(knex({ client: 'pg' }), knexDriver),
  ));

describe('TypeORM', () => redirectSuite(typeorm, { driver: onOwnConnections(typeorm) }));

describe('TypeORM, never initialized', () => {
  const driver = onOwnConnections(typeorm);
  redirectSuite({ ...typeorm, cannotConnect: true }, { driver }, (url) =>
    withDriver(typeorm.open({ url }), typeormDriver),
  );

  test('has its entities, and a service may initialize it on first use', async () => {
    const real = await realDatabase();
    const columns = { id: { type: 'int', primary: true, generated: true }, note: { type: 'text' } };
    const Note = new EntitySchema({ name: 'Note', tableName: 'notes', columns });
    const dataSource = typeorm.open({ url: real.url, entities: [Note], dropSchema: true });
    const notes = dataSource.getRepository(Note);
    const { hooks } = consumer({ db: typeormDriver(dataSource) });
    hooks.on('stripe', 'paid', async () => {
      if (!dataSource.isInitialized) await dataSource.initialize();
      const { id } = await notes.save({ note: 'saved' });
      await notes.insert({ note: `found ${(await notes.findOneBy({ id })).note}` });
    });
    const kit = await openKit(hooks, { driver });
    await kit.checkHandler({ event: event('paid'), probe: PROBE });
    expect(await kit.notes()).toEqual(['found saved', 'saved']);
    expect((await real.observer.query('SELECT FROM notes')).rows).toEqual([]);

    await dataSource.initialize();
    onTestFinished(() => dataSource.destroy());
    await kit.reset();
    expect(await kit.deliver(event('paid'))).toMatchObject({ status: 'completed' });
    expect(await real.isUntouched()).toBe(true);
  });
});

test("the app's PGlite needs no driver, and answers in the test as it does itself", async () => {
  const db = await PGlite.create();
  onTestFinished(() => db.close());
  await db.exec(NOTES);
  const { hooks } = consumer({ db: pgliteDriver(db) });
  const read = async (on) => [
    await on.query('SELECT $1::jsonb AS list, $2::int8 AS big, $3::int[] AS ids, $4::text AS none', [
      [1],
      2,
      [3],
      null,
    ]),
    await on.sql`SELECT ${new Date(0)}::timestamptz AS at, ${new Uint8Array([7])}::bytea AS bytes`,
    await on.query('SELECT 1, true', [], { rowMode: 'array' }),
    await on.exec('SELECT 1 AS a; SELECT 2 AS b'),
  ];
  const write = (on, note) => on.query('INSERT INTO notes (note) VALUES ($1)', [note]);
  const seen = {};
  hooks.on('stripe', 'paid', async ({ tx, afterCommit }) => {
    Object.assign(seen, { tx: await read(tx), db: await read(db), written: await write(db, 'instance') });
    await write(db, 'instance').catch(() => write(tx, 'caught'));
    await db.transaction((own) => write(own, 'own'));
    await db.transaction((own) => own.query('SELECT $1 FROM missing', [1])).catch(() => {});
    afterCommit(() => db.transaction((own) => write(own, 'after')));
  });
  hooks.on('stripe', 'described', () => db.describeQuery('SELECT 1'));
  const kit = await openKit(hooks, { databaseUrl: undefined });

  await kit.checkHandler({ event: event('paid'), probe: PROBE });
  expect(await kit.notes()).toEqual(['after', 'caught', 'instance', 'own']);
  await expect(kit.deliver(event('described'))).rejects.toThrow("cannot be sent to the test's database");
  expect((await db.query('SELECT is_called FROM notes_id_seq')).rows).toEqual([{ is_called: false }]);
  expect(seen).toEqual({ tx: await read(db), db: await read(db), written: await write(db, 'real') });
});
