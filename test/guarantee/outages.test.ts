import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { barrier, consumer, createApp, fail, times } from '../support/app.ts';
import { databaseUrl, pgBackend } from '../support/backends.ts';
import { findPostgres, freePort, startPostgres } from '../support/servers.ts';
import { invoicePaid } from '../support/stripe.ts';
import {
  expectErrorKept,
  expectNoTraceInPool,
  expectNothingKept,
  expectOneCreditAfterRedelivery,
  open,
  UNAVAILABLE,
} from './faulty-network.ts';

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

// The faults that take a deadline to notice are in test/chaos/database-deadlines.test.ts.
describe.runIf(databaseUrl)('through a faulty network', () => {
  test.each([
    ['cut', 'BEGIN'],
    ['lose-reply', 'BEGIN'],
    ['cut', 'balance + 5000'],
    ['lose-reply', 'balance + 5000'],
    ['cut', 'finish_event'],
  ])('%s at %s: 503, nothing kept, and the next delivery works', expectNothingKept);

  test('the reply to COMMIT is lost: 503, and the retry is a duplicate', async () => {
    const { app, proxy, event } = await open({ retry: { maxAttempts: 1 } });
    app.on(app.pay);
    proxy.at('finish_event', 'lose-reply');
    expect(await app.deliver(event)).toMatchObject(UNAVAILABLE);
    await expectOneCreditAfterRedelivery(app, event, true);
    expect(app.alerts).toEqual([]);
  });

  test("cut at ROLLBACK: the connection is destroyed and the handler's error is kept", () => expectErrorKept('cut'));

  test('a failure that cannot be stored gets 503, and both errors are logged', async () => {
    const { app, proxy, event } = await open({ retry: { maxAttempts: 1 } });
    app.on(() => fail());
    proxy.at('record_failure', 'cut');
    expect(await app.deliver(event)).toMatchObject(UNAVAILABLE);
    expect(await app.record(event)).toBeUndefined();
    expect(app.logs).toMatchObject([{ error: 'the handler broke' }, { code: 'database_unavailable' }]);
  });

  test('while new connections are dying: 503, and they leave no trace in the pool', () => expectNoTraceInPool('dying'));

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
