import { describe, expect, onTestFinished, test } from 'vitest';
import { barrier, consumer, createApp, fail } from './support/app.ts';
import { databaseUrl, pgBackend } from './support/backends.ts';
import { faultProxy } from './support/proxy.ts';
import { findPostgres, freePort, startPostgres } from './support/servers.ts';
import { invoicePaid } from './support/stripe.ts';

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
    onTestFinished(() => proxy.set('up'));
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
  ])('%s at %s: 503, nothing kept, and the next delivery works', async (fault, text) => {
    const { app, proxy, event } = await open({ timeoutMs: 2000 });
    app.on(app.pay);
    proxy.at(text, fault);
    expect(await app.deliver(event)).toMatchObject(UNAVAILABLE);
    expect(await app.balance()).toBe(0);
    await expect
      .poll(() => app.sql(`SELECT ${app.schema}.claim_event('stripe', '${event.id}')::json->>'token' AS token`))
      .toEqual([{ token: expect.any(String) }]);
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

  test('a connection that goes silent at COMMIT is ended by the server, and the worker finishes the event', async () => {
    const { app, proxy, event } = await open({ timeoutMs: 1000 });
    app.on(app.pay);
    proxy.at('finish_event', 'freeze');
    expect(await app.deliver(event)).toMatchObject(UNAVAILABLE);
    await app.sql(`SELECT FROM ${app.accounts} FOR UPDATE`);
    await expect
      .poll(() =>
        app
          .skipAhead()
          .then(app.hooks.drain)
          .then(() => app.balance()),
      )
      .toBe(5000);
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

  test('a database that accepts connections and never answers gives 503', async () => {
    const { app, proxy, event } = await open({ timeoutMs: 2000 });
    app.on(app.pay);
    proxy.set('silent');
    await expect.poll(() => app.db.totalCount).toBe(0);
    expect(await app.deliver(event)).toMatchObject(UNAVAILABLE);
    proxy.set('up');
    await expect.poll(() => app.db.totalCount).toBe(0);
    await expectOneCreditAfterRedelivery(app, event);
  });

  test('a worker starts during an outage, reports it, and carries on after it', async () => {
    const { app, proxy, event } = await open();
    app.on(app.pay);
    await app.deliver(event);
    proxy.set('down');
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
