import { describe, expect, test } from 'vitest';
import { prismaDriver } from '../../src/drivers/index.ts';
import { consumer } from '../support/app.ts';
import { defaultBackend } from '../support/backends.ts';
import { openKit, realDatabase, redirectSuite } from '../testing/redirect-suite.ts';
import { event } from '../testing/shop.ts';
import { newClient, prisma8 } from './library.ts';

const TABLES = 'CREATE TABLE prisma8_accounts (id int PRIMARY KEY, balance int NOT NULL)';

const driver = (pool) => prismaDriver(newClient({ pg: pool }));

describe('Prisma 8', () => redirectSuite(prisma8, { driver }));

test.each([
  ['PGlite', () => undefined],
  ['the server of the real database', (real) => real.url],
])('on %s, models use the tables of the test, though they name the schema public', async (_, urlOf) => {
  const real = await realDatabase(TABLES);
  const client = newClient({ url: real.url });
  const { hooks } = consumer({ db: prismaDriver(client) });
  const create = (on, id) => on.orm.public.Account.create({ id, balance: 5000 });
  hooks.on('stripe', 'paid', async ({ tx, afterCommit }) => {
    await create(client, 1);
    await create(tx, 2);
    await client.transaction((own) => create(own, 3));
    afterCommit(() => create(client, 4));
  });
  const kit = await openKit(hooks, { driver, setup: TABLES, databaseUrl: urlOf(real) });

  const probe = 'SELECT * FROM prisma8_accounts';
  await kit.checkHandler({ event: event('paid'), probe });
  expect((await kit.pool.query(probe)).rows).toHaveLength(4);
  expect((await real.observer.query(probe)).rows).toEqual([]);
});

test('the database that was made for the test is gone after close', async () => {
  const { hooks } = consumer({ db: prismaDriver(newClient({ url: (await realDatabase()).url })) });
  const kit = await openKit(hooks, { driver });
  const [{ name }] = (await kit.pool.query('SELECT current_database() AS name')).rows;
  expect(name).toMatch(/^hookonce_test_/);
  await kit.close();
  expect(await defaultBackend.sql('SELECT FROM pg_database WHERE datname = $1', [name])).toEqual([]);
});
