import { eq, sql as fragment } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/node-postgres';
import { bigint, boolean, jsonb, pgTable, serial, text, timestamp } from 'drizzle-orm/pg-core';
import { describe, expect, test } from 'vitest';
import { drizzleDriver } from '../../../src/drivers/index.ts';
import { consumer } from '../../support/app.ts';
import { insert, onOwnConnections, openKit, PROBE, realDatabase, redirectSuite } from '../../testing/redirect-suite.ts';
import { event } from '../../testing/shop.ts';
import {
  drizzle1Pg,
  drizzle1PostgresJs4,
  drizzlePg,
  drizzlePostgresJs3,
  drizzlePostgresJs4,
} from '../drizzle-libraries.ts';
import { postgresJs3, postgresJs4 } from '../postgres-js-libraries.ts';

const drizzleOnPool = (pool) => drizzleDriver(drizzle(pool));

const ORDERS =
  'CREATE TABLE orders (id serial, note text, cents bigint, paid boolean, at timestamptz, tags text[], details jsonb)';
const orders = pgTable('orders', {
  id: serial(),
  note: text(),
  cents: bigint({ mode: 'bigint' }),
  paid: boolean(),
  at: timestamp({ withTimezone: true }),
  tags: text().array(),
  details: jsonb(),
});

async function setUp(library, tables) {
  const real = await realDatabase(tables);
  const instance = library.open({ url: real.url, max: 5 });
  const { hooks } = consumer({ db: library.driver(instance) });
  return { real, instance, hooks, on: (type, handler) => hooks.on('stripe', type, handler) };
}

describe.each([
  [3, postgresJs3, drizzlePostgresJs3],
  [4, postgresJs4, drizzlePostgresJs4],
])('postgres.js %i', (_, bare, underDrizzle) => {
  describe('bare', () => redirectSuite(bare, { driver: onOwnConnections(bare) }));
  describe('under Drizzle', () => redirectSuite(underDrizzle, { driver: onOwnConnections(underDrizzle) }));
  describe('under Drizzle, tested on pg', () => redirectSuite(underDrizzle, { driver: drizzleOnPool }));

  test('templates, cursors and reserved connections are redirected, and a begin taken off sql is refused', async () => {
    const { real, instance: sql, hooks, on } = await setUp(bare);
    const { begin } = sql;
    async function write(when) {
      await sql`INSERT INTO notes ${sql({ note: `${when} template` })}`;
      const reserved = await sql.reserve();
      await reserved.unsafe(insert(`${when} reserved`)).finally(() => reserved.release());
      for await (const [{ count }] of sql`SELECT count(*) FROM notes`.cursor()) return count;
    }
    const counts = [];
    on('paid', async ({ afterCommit }) => {
      counts.push(await write('in'));
      afterCommit(async () => counts.push(await write('after')));
    });
    on('detached', ({ afterCommit }) => afterCommit(() => begin((own) => own.unsafe(insert('detached')))));
    const kit = await openKit(hooks, { driver: onOwnConnections(bare) });
    await kit.deliver(event('paid'));
    await expect.poll(() => counts).toEqual(['2', '4']);
    await expect(kit.deliver(event('detached'))).rejects.toThrow('as methods of sql');
    expect(await real.isUntouched()).toBe(true);
  });

  test("on PGlite, Drizzle's values are those that the real database gives, and a cursor is refused", async () => {
    const { real, instance: db, hooks, on } = await setUp(underDrizzle, ORDERS);
    const order = {
      note: "it's",
      cents: 2n ** 60n,
      paid: true,
      at: new Date(1e12),
      tags: ['a"', 'b'],
      details: [{ a: 1 }],
    };
    async function service() {
      const inserted = await db.insert(orders).values([order, {}]).returning();
      const { count } = await db.transaction((tx) =>
        tx.transaction((inner) => inner.update(orders).set({ paid: false }).where(eq(orders.id, 2))),
      );
      const raw = await db.execute(fragment`SELECT *, ARRAY[id] AS ids, ${true} AS flag FROM orders ORDER BY id`);
      return { inserted, count, raw: [...raw] };
    }
    let seen;
    on('paid', async () => {
      seen = await service();
    });
    on('cursor', () => db.$client`SELECT 1`.cursor(() => {}).catch(() => {}));
    const kit = await openKit(hooks, { driver: drizzleOnPool, setup: ORDERS, databaseUrl: undefined });

    await kit.checkHandler({ event: event('paid'), probe: 'SELECT * FROM orders' });
    await expect(kit.deliver(event('cursor'))).rejects.toThrow('make "driver" on postgres(');
    expect(await real.isUntouched()).toBe(true);
    expect(seen).toEqual(await service());
  });
});

describe('Drizzle 1.0 on postgres.js, tested on pg', () =>
  redirectSuite(drizzle1PostgresJs4, { driver: (pool) => drizzleDriver(drizzle1Pg.wrap(pool)) }));

test("a pg pool is refused if the test's driver is on postgres.js", async () => {
  const { real, instance: db, hooks, on } = await setUp(drizzlePg);
  on('paid', () => db.execute(insert('paid')).catch(() => {}));
  const kit = await openKit(hooks, { driver: onOwnConnections(drizzlePostgresJs4) });
  await expect(kit.checkHandler({ event: event('paid'), probe: PROBE })).rejects.toThrow('with the same library');
  expect(await real.isUntouched()).toBe(true);
});
