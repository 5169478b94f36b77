import { AsyncResource } from 'node:async_hooks';
import { promisify } from 'node:util';
import { drizzle } from 'drizzle-orm/node-postgres';
import { describe, expect, onTestFinished, test } from 'vitest';
import { drizzleDriver } from '../../src/drivers/index.ts';
import { outsideTransaction } from '../../src/index.ts';
import { guardPool } from '../../src/testing/index.ts';
import { barrier, createApp, fail } from '../support/app.ts';
import { databaseUrl, defaultBackend } from '../support/backends.ts';
import { invoicePaid } from '../support/stripe.ts';

const REFUSED = "on a pool that is not the consumer's";

async function guardedApp(options) {
  const app = await createApp();
  const second = defaultBackend.connect();
  const undo = guardPool(app.hooks, typeof options === 'function' ? options({ ...app, second }) : options);
  onTestFinished(undo);
  return { ...app, second, undo, once: (work) => app.hooks.once(['work', Math.random()], work) };
}

describe.runIf(databaseUrl)('guardPool', () => {
  test('refuses each way into a second pool at that call, and fails the work even if it carries on', async () => {
    const { second: db, once, credit, creditSql, balance } = await guardedApp();
    const ways = [
      () => db.query(creditSql()),
      () => db.query('SELECT 1'),
      () => db.connect(),
      () => promisify(db.query).call(db, { text: creditSql() }, []),
      () => promisify(db.connect).call(db),
      () => drizzle(db).execute(creditSql()),
      () => drizzle(db).transaction((tx) => tx.execute(creditSql())),
    ];
    for (const way of ways) {
      let caught;
      const work = async ({ tx }) => {
        await credit(tx);
        caught = await way().catch((error) => error.cause ?? error);
      };
      await expect(once(work)).rejects.toThrow(REFUSED);
      expect(caught.name).toBe('PoolUsedError');
    }
    expect(await balance()).toBe(0);
  });

  test('fails a handler that does not await its query, until it is undone', async () => {
    const { second: db, on, deliver, record, undo } = await guardedApp();
    on(() => void db.query('SELECT 1'));
    const event = invoicePaid();
    expect((await deliver(event)).status).toBe(500);
    expect((await record(event)).errors[0].message).toContain('pool.query(`SELECT 1`)');
    undo();
    expect((await deliver(event)).status).toBe(200);
  });

  test('leaves alone other requests, senders, and what inherits the context of a finished handler', async () => {
    const second = defaultBackend.connect();
    const app = await createApp({ outbox: { receipt: () => app.credit(second, 2) } });
    onTestFinished(guardPool(app.hooks));
    const inHandler = barrier();
    let later;
    app.on(async (context) => {
      later = AsyncResource.bind(() => app.credit(second, 2));
      await app.pay(context);
      await inHandler.wait();
    });
    await app.hooks.start();
    const reply = app.deliver(invoicePaid());
    await inHandler.reached;
    await app.credit(second, 2);
    inHandler.open();
    expect((await reply).body).toEqual({ status: 'completed' });
    await later();
    await expect.poll(() => app.balance(2)).toBe(15_000);
  });

  test('with allowReads, PostgreSQL says what is a write', async () => {
    const { second: db, once, creditSql, balance } = await guardedApp({ allowReads: true });
    expect((await once(() => db.query('SELECT $1::int AS n', [1]))).result.rows).toEqual([{ n: 1 }]);
    const disguised = `WITH credit AS (${creditSql()}) SELECT 1`;
    await expect(once(() => db.query(disguised).catch(() => {}))).rejects.toThrow(REFUSED);
    await expect(once(() => db.query('SELECT nothing'))).rejects.toThrow('does not exist');
    expect(await balance()).toBe(0);
  });

  test.each([
    ['no options', () => ({})],
    ['allowReads', () => ({ allowReads: true })],
    ["the consumer's own pool", ({ db }) => ({ pool: db })],
    ['the second pool', ({ second }) => ({ pool: second })],
  ])('with %s, joined queries run and roll back, and a second pool is refused', async (_, options) => {
    const { db, second, once, credit, balance } = await guardedApp(options);
    await once(() => credit(db));
    await expect(once(() => credit(db).then(() => fail()))).rejects.toThrow('the handler broke');
    await expect(once(() => credit(second))).rejects.toThrow(REFUSED);
    expect(await balance()).toBe(5000);
  });

  test('a pool that is named is the only one refused, and is left as it was', async () => {
    const { second, once, credit, balance, undo } = await guardedApp((app) => ({ pool: app.second }));
    await once(() => credit(defaultBackend.connect()));
    expect(await balance()).toBe(5000);
    undo();
    expect(Object.hasOwn(second, 'query')).toBe(false);
  });

  test('lets outsideTransaction and afterCommit use any pool', async () => {
    const { db, second, once, credit, balance } = await guardedApp();
    await once(async ({ afterCommit }) => {
      await outsideTransaction(() => Promise.all([credit(db), credit(second)]));
      afterCommit(() => credit(second));
    });
    expect(await balance()).toBe(15_000);
  });

  test('needs no options for a consumer with a driver', async () => {
    const db = drizzle(defaultBackend.connect());
    const { hooks, creditSql, balance } = await createApp({ db: drizzleDriver(db) });
    onTestFinished(guardPool(hooks));
    await hooks.once(['joined'], () => db.execute(creditSql()));
    await expect(hooks.once(['second'], () => defaultBackend.connect().query(creditSql()))).rejects.toThrow(REFUSED);
    expect(await balance()).toBe(5000);
  });
});
