import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { barrier, consumer, createApp, fail, times } from '../support/app.ts';
import { databaseUrl, pgBackend } from '../support/backends.ts';
import { faultProxy } from '../support/proxy.ts';
import { findPostgres, freePort, startPostgres } from '../support/servers.ts';
import { invoicePaid } from '../support/stripe.ts';

const UNAVAILABLE = { status: 503, text: '{"error":"database_unavailable"}' };

test('with nothing listening, a valid event gets 503, and the log has the cause but not the password', async () => {
  const backend = pgBackend({}, `postgres://user:hunter2@127.0.0.1:${await freePort()}/none`);
  const app = consumer({ backend });
  const reply = await app.deliver(invoicePaid());
  expect(reply).toMatchObject(UNAVAILABLE);
  expect(reply.headers.get('retry-after')).toBe('5');
  expect(app.logged()).toContain('ECONNREFUSED');
  expect(app.logged()).not.toContain('hunter2');
  await expect(app.hooks.drain()).rejects.toMatchObject({ code: 'database_unavailable' });
});

describe.runIf(databaseUrl)('through a faulty network', () => {
  async function open(options) {
    const proxy = await faultProxy();
    const app = await createApp({ backend: pgBackend({ connectionString: proxy.url }), connections: 1, ...options });
    // Registered last, so that it runs first: the pool cannot end while a connection hangs.
    onTestFinished(proxy.cutAll);
    return { app, proxy, event: invoicePaid() };
  }

  async function expectOneCreditAfterRedelivery(app, event, replayed = false) {
    expect(await app.deliver(event)).toMatchObject({ status: 200, body: { status: 'completed' }, replayed });
    expect(await app.balance()).toBe(5000);
    expect(await app.messages()).toHaveLength(1);
  }

  test.each([
    ['cut', 'BEGIN'],
    ['lose-reply', 'BEGIN'],
    ['cut', 'balance + 5000'],
    ['lose-reply', 'balance + 5000'],
    ['cut', 'finish_event'],
    ['freeze', 'BEGIN'],
    ['freeze', 'finish_event'],
    ['freeze-midway', 'finish_event'],
  ])('%s at %s: 503, nothing kept, and the next delivery works', async (fault, text) => {
    const { app, proxy, event } = await open({ timeoutMs: 2000 });
    app.on(app.pay);
    proxy.at(text, fault);
    expect(await app.deliver(event)).toMatchObject(UNAVAILABLE);
    expect(await app.balance()).toBe(0);
    await expectOneCreditAfterRedelivery(app, event);
  });

  test('the reply to COMMIT is lost: 503, and the retry is a duplicate', async () => {
    const { app, proxy, event } = await open({ retry: { maxAttempts: 1 } });
    app.on(app.pay);
    proxy.at('finish_event', 'lose-reply');
    expect(await app.deliver(event)).toMatchObject(UNAVAILABLE);
    await expectOneCreditAfterRedelivery(app, event, true);
    expect(app.alerts).toEqual([]);
  });

  test('a connection that goes silent in the handler is ended from outside, so the next delivery works', async () => {
    const { app, proxy, event } = await open({ timeoutMs: 1000 });
    app.on((context) => app.pay(context).then(() => context.tx.query('SELECT 42')));
    proxy.at('SELECT 42', 'freeze');
    expect((await app.deliver(event)).status).toBe(500);
    await expectOneCreditAfterRedelivery(app, event);
  });

  test('a client that can no longer reach the database loses its locks to the server timeout', async () => {
    const { app, proxy, event } = await open({ timeoutMs: 1000 });
    app.on((context) => app.pay(context).then(() => context.event.payload.cutOff && proxy.set('down')));
    proxy.at('finish_event', 'freeze');
    expect(await app.deliver({ ...event, cutOff: true })).toMatchObject(UNAVAILABLE);
    await app.sql(`SELECT FROM ${app.accounts} FOR UPDATE`);
    proxy.set('up');
    await expectOneCreditAfterRedelivery(app, event);
  });

  test('a deferred check that waits for a lock is ended at its deadline', async () => {
    const { app, event } = await open({ timeoutMs: 1000 });
    const lines = `${app.schema}.lines`;
    await app.sql(`CREATE TABLE ${lines} (account int REFERENCES ${app.accounts} DEFERRABLE INITIALLY DEFERRED)`);
    const blocker = await pgBackend().connect().connect();
    onTestFinished(() => blocker.release(true));
    await blocker.query(`BEGIN; SELECT FROM ${app.accounts} WHERE id = 2 FOR UPDATE`);
    app.on(({ tx }) => tx.query(`INSERT INTO ${lines} VALUES (2)`));
    expect(await app.deliver(event)).toMatchObject(UNAVAILABLE);
    expect(await app.sql(`SELECT FROM pg_locks WHERE relation = '${lines}'::regclass`)).toEqual([]);
  });

  test('a COMMIT that outlasts its deadline is left to end, and the retry is a duplicate', async () => {
    const { app, event } = await open({ timeoutMs: 1000 });
    const key = `'${app.accounts}'::regclass::bigint`;
    const blocker = await pgBackend().connect().connect();
    await blocker.query(`SELECT pg_advisory_lock(${key})`);
    // Such a cursor's query is run by COMMIT.
    const stall = `DECLARE stall CURSOR WITH HOLD FOR SELECT pg_advisory_xact_lock(${key})`;
    app.on((context) => app.pay(context).then(() => context.tx.query(stall)));
    const reply = app.deliver(event);
    const recording = `SELECT FROM pg_stat_activity WHERE wait_event = 'transactionid' AND query LIKE '%${app.schema}%'`;
    await expect
      .poll(() => app.sql(recording))
      .toHaveLength(1)
      .finally(() => blocker.release(true));
    expect(await reply).toMatchObject(UNAVAILABLE);
    await expectOneCreditAfterRedelivery(app, event, true);
  });

  test.each(['cut', 'freeze'])(
    "%s at ROLLBACK: the connection is destroyed and the handler's error is kept",
    async (fault) => {
      const { app, proxy, event } = await open({ timeoutMs: 2000 });
      app.on((context) => app.pay(context).then(() => context.attempt === 1 && fail()));
      proxy.at('ROLLBACK', fault);
      expect((await app.deliver(event)).status).toBe(500);
      expect((await app.record(event)).errors).toMatchObject([{ message: 'the handler broke' }]);
      await expectOneCreditAfterRedelivery(app, event);
    },
  );

  test('a failure that cannot be stored gets 503, and both errors are logged', async () => {
    const { app, proxy, event } = await open({ retry: { maxAttempts: 1 } });
    app.on(() => fail());
    proxy.at('append_error', 'cut');
    expect(await app.deliver(event)).toMatchObject(UNAVAILABLE);
    expect(await app.record(event)).toBeUndefined();
    expect(app.logs).toMatchObject([{ error: 'the handler broke' }, { code: 'database_unavailable' }]);
  });

  test.each(['silent', 'dying'])(
    'while new connections are %s: 503, and they leave no trace in the pool',
    async (state) => {
      const { app, proxy, event } = await open({ timeoutMs: 2000 });
      app.on(app.pay);
      proxy.set(state);
      proxy.cutAll();
      await expect.poll(() => app.db.totalCount).toBe(0);
      expect(await app.deliver(event)).toMatchObject(UNAVAILABLE);
      proxy.set('up');
      await expectOneCreditAfterRedelivery(app, event);
    },
  );

  test('while the application holds the whole pool: 503, and no request is left in its queue', async () => {
    const { app, event } = await open({ timeoutMs: 2000 });
    app.on(app.pay);
    const held = await app.db.connect();
    const reply = await app.deliver(event);
    const waiting = app.db.waitingCount;
    held.release();
    expect([reply, waiting]).toMatchObject([UNAVAILABLE, 0]);
    await expectOneCreditAfterRedelivery(app, event);
  });

  test("a hung connect that could be the application's is ended only after a grace period", async () => {
    const { app, proxy, event } = await open({ timeoutMs: 2000, connections: 2 });
    const held = await times(2, () => app.db.connect());
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    onTestFinished(() => vi.useRealTimers());
    proxy.set('silent');
    const own = app.db.query('SELECT 1').catch(() => 'ended');
    const reply = app.deliver(event);
    while (app.db.waitingCount < 2) await nextTurn();
    for (const client of held) client.release(true);
    while (app.db.waitingCount > 0) await nextTurn();
    await vi.advanceTimersByTimeAsync(2000);
    expect(await reply).toMatchObject(UNAVAILABLE);
    await vi.advanceTimersByTimeAsync(9000);
    await app.sql('SELECT 1');
    expect(app.db.totalCount).toBe(2);
    await vi.advanceTimersByTimeAsync(1000);
    vi.useRealTimers();
    expect(await own).toBe('ended');
    await expect.poll(() => app.db.totalCount).toBe(0);
  });

  test("a worker that started during an outage still checks the schema's version", async () => {
    const { app, proxy } = await open();
    await app.sql(`INSERT INTO ${app.schema}.hookonce_migrations VALUES (1000, 'reshaped', true)`);
    proxy.set('down');
    proxy.cutAll();
    await app.hooks.start();
    proxy.set('up');
    await expect.poll(app.logged).toContain('Upgrade hookonce');
  });

  test('a worker starts during an outage, reports it, and carries on after it', async () => {
    const { app, proxy, event } = await open();
    app.on(app.pay);
    await app.deliver(event);
    proxy.set('down');
    proxy.cutAll();
    await app.hooks.start();
    await expect.poll(app.logged).toContain('cannot look for messages');
    proxy.set('up');
    await expect.poll(() => app.sent).toHaveLength(1);
  });
});

test.runIf(findPostgres())(
  'PostgreSQL crashes mid-handler: 503 while it is down, one credit each after it is back',
  async () => {
    const server = await startPostgres(findPostgres());
    onTestFinished(server.remove);
    const app = await createApp({ backend: pgBackend({}, server.url) });
    const running = barrier();
    app.on((context) => app.pay(context).then(() => context.event.payload.slow && running.wait()));
    const [before, during] = [invoicePaid(), invoicePaid({ slow: true })];
    await app.deliver(before);
    const interrupted = app.deliver(during);
    await running.reached;
    // Leaves an idle connection in the pool, whose death must not end the process.
    await app.record(before);
    await server.crash();
    expect([await interrupted, await app.deliver(during)]).toMatchObject([UNAVAILABLE, UNAVAILABLE]);
    running.open();
    await server.start();
    expect([await app.deliver(before), await app.deliver(during)]).toMatchObject([{ replayed: true }, { status: 200 }]);
    expect(await app.balance()).toBe(10_000);
  },
);
