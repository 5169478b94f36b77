import pg from 'pg';
import { describe, expect, onTestFinished, test } from 'vitest';
import { prismaDriver } from '../../src/drivers/index.ts';
import { consumer } from '../support/app.ts';
import { insert, openKit, PROBE, realDatabase, redirectSuite } from '../testing/redirect-suite.ts';
import { event } from '../testing/shop.ts';
import { clientOn, newPool, prisma, prismaOnPool } from './library.ts';

const TABLES = `CREATE TABLE accounts (id int PRIMARY KEY, balance int NOT NULL DEFAULT 0);
  CREATE TABLE lines (id int PRIMARY KEY, account_id int NOT NULL REFERENCES accounts);
  INSERT INTO accounts VALUES (1)`;

const onOwnPool = (pool, schema) =>
  prismaDriver(clientOn({ connectionString: pool.options.connectionString }, { schema }));

/** The adapter knows a pool by its class. An application has one copy of pg, but this folder has its own. */
function onTestPool(pool, schema) {
  const isPool = (value) => typeof Object(value).totalCount === 'number';
  Object.defineProperty(pg.Pool, Symbol.hasInstance, { value: isPool, configurable: true });
  onTestFinished(() => delete pg.Pool[Symbol.hasInstance]);
  return prismaDriver(clientOn(pool, { schema }));
}

describe('Prisma 7', () => redirectSuite(prisma, { driver: onOwnPool }));
describe("Prisma 7, tested on the test's pool", () => redirectSuite(prisma, { driver: onTestPool }));
describe('Prisma 7, tested on PGlite', () => redirectSuite(prisma, { driver: onTestPool, databaseUrl: undefined }));
describe("Prisma 7 on the app's pool", () => redirectSuite(prismaOnPool, { driver: onTestPool }));

test.each([
  ['its own pool', onOwnPool],
  ["the test's pool", onTestPool],
])("models, lists and the app's extensions work, with a test client on %s", async (_, driver) => {
  const real = await realDatabase(TABLES);
  const extension = {
    result: { account: { euros: { needs: { balance: true }, compute: (row) => row.balance / 100 } } },
  };
  const client = clientOn({ connectionString: real.url }, { extension });
  const { hooks } = consumer({ db: prismaDriver(client) });
  const credit = () => client.account.update({ where: { id: 1 }, data: { balance: { increment: 100 } } });
  const seen = [];
  async function service() {
    await client.$connect();
    await client.$transaction([credit(), credit()]);
    await client.$transaction((tx) => tx.account.update({ where: { id: 1 }, data: { balance: { increment: 100 } } }));
    const found = await Promise.all([1, 2].map((id) => client.account.findUnique({ where: { id } })));
    seen.push(found[0].euros);
  }
  hooks.on('stripe', 'paid', ({ afterCommit }) => service().then(() => afterCommit(service)));
  const kit = await openKit(hooks, { driver, setup: TABLES });

  await kit.deliver(event('paid'));
  await expect.poll(() => seen).toEqual([3, 6]);
  expect((await kit.pool.query('SELECT balance FROM accounts')).rows).toEqual([{ balance: 600 }]);
  expect(await client.account.findMany()).toMatchObject([{ id: 1, balance: 0 }]);
});

test("the pool under the app's Prisma joins too", async () => {
  const real = await realDatabase();
  const pool = newPool({ connectionString: real.url });
  const { hooks } = consumer({ db: prismaDriver(clientOn(pool)) });
  hooks.on('stripe', 'paid', () => pool.query(insert('plain')));
  const kit = await openKit(hooks, { driver: onTestPool });
  await kit.checkHandler({ event: event('paid'), probe: PROBE });
  expect(await real.isUntouched()).toBe(true);
});

test("the app's client is refused if the test's driver is not Prisma", async () => {
  const real = await realDatabase();
  const client = clientOn({ connectionString: real.url });
  const { hooks } = consumer({ db: prismaDriver(client) });
  hooks.on('stripe', 'paid', () => client.$executeRawUnsafe(insert('paid')).catch(() => {}));
  const kit = await openKit(hooks, { driver: (pool) => pool });
  await expect(kit.deliver(event('paid'))).rejects.toThrow('with the same library');
  expect(await real.isUntouched()).toBe(true);
});
