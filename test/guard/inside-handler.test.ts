import { cpSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { outsideTransaction } from '../../src/index.ts';
import { callOutside, joinedApp, swallow } from '../drivers/joining/support.ts';
import { barrier, fail, forever, times } from '../support/app.ts';
import { databaseUrl, defaultBackend } from '../support/backends.ts';
import { invoicePaid, read, SECRET, signed } from '../support/stripe.ts';

const open = (options) => joinedApp(defaultBackend, options);

describe('hooks.once inside a handler', () => {
  test('work that throws leaves no write, no message and no key, and the handler can carry on', async () => {
    const app = await open();
    app.on(async () => {
      const work =
        (name) =>
        async ({ outbox }) => {
          await app.write(app.db, name);
          outbox.add('receipt', name);
          return name === 'first' ? fail() : name;
        };
      await app.hooks.once(['k'], work('first')).catch(swallow);
      expect(await times(2, () => app.hooks.once(['k'], work('second')))).toEqual([
        { ran: true, result: 'second' },
        { ran: false, result: undefined },
      ]);
    });
    await app.expectCommit(['second']);
    expect(await app.messages()).toMatchObject([{ payload: '"second"' }]);
    expect((await app.hooks.once(['k'], fail)).ran).toBe(false);
  });

  test("with the event's own once key, the first call runs its work", async () => {
    const app = await open();
    app.on({ once: () => ['credit', 'in_1'] }, async () => {
      for (const name of ['first', 'second']) await app.hooks.once(['credit', 'in_1'], () => app.write(app.db, name));
    });
    await app.expectCommit(['first']);
    expect((await app.deliver(invoicePaid())).body).toEqual({ status: 'skipped', reason: 'once' });
  });

  test('a call that a failed handler left behind is refused', async () => {
    const app = await open();
    const failed = barrier();
    let late;
    app.on(() => {
      late = failed.wait().then(() => app.hooks.once(['k'], () => app.write(app.db, 'late')));
      fail();
    });
    await app.expectRollback(/the handler broke/);
    failed.open();
    await expect(late).rejects.toMatchObject({ code: 'transaction_ended' });
  });

  test('the work of a call outside any handler joins its transaction too', async () => {
    const app = await open();
    const called = [];
    const work =
      (end) =>
      async ({ afterCommit }) => {
        afterCommit(() => called.push(end.name));
        await app.hooks.once(['inner'], () => app.write(app.db, 'credit'));
        end();
      };
    await expect(app.hooks.once(['k'], work(fail))).rejects.toThrow(/broke/);
    await app.hooks.once(['k'], work(swallow));
    expect([await app.names(), called]).toEqual([['credit'], ['swallow']]);
  });

  test.runIf(databaseUrl)(
    'nine handlers on a pool of ten call it at once, with a shared key and their own',
    async () => {
      const app = await open({ connections: 10 });
      const all = barrier();
      let arrived = 0;
      app.on(async ({ event }) => {
        if (++arrived === 9) all.open();
        await all.wait();
        for (const key of [event.id, 'shared']) await app.hooks.once([key], () => app.write(app.db, key));
      });
      const replies = await times(9, (index) => app.deliver(invoicePaid({ id: `e${index}` })));
      expect(replies.map(({ status }) => status)).toEqual(Array(9).fill(200));
      expect([(await app.names()).join(' '), arrived]).toEqual(['e0 e1 e2 e3 e4 e5 e6 e7 e8 shared', 9]);
    },
  );

  test.runIf(databaseUrl)("it waits for another process's call with the key, and then does not run", async () => {
    const app = await open();
    const holding = barrier();
    const other = app.twin().hooks.once(['k'], ({ tx }) => app.write(tx, 'other').then(holding.wait));
    await holding.reached;
    app.on(() => app.hooks.once(['k'], () => app.write(app.db, 'handler')));
    const committed = app.expectCommit(['other']);
    await expect
      .poll(() =>
        app.sql(`SELECT FROM pg_stat_activity WHERE wait_event = 'advisory' AND query LIKE '%${app.schema}%'`),
      )
      .toHaveLength(1);
    holding.open();
    expect((await other).ran).toBe(true);
    await committed;
  });
});

describe("the consumer's other methods inside a handler", () => {
  test('each rejects at once, and says why', async () => {
    const app = await open();
    const { hooks } = app;
    const second = app.twin(databaseUrl && { db: app.db }).hooks;
    const calls = {
      'events.get': () => hooks.events.get('stripe', 'a'),
      'events.retry': () => hooks.events.retry('stripe', 'a'),
      'messages.list': () => hooks.messages.list(),
      handle: () => hooks.handle('stripe', new Request('http://localhost/', signed(invoicePaid()))),
      once: () => second.once(['k'], swallow),
      ...Object.fromEntries(['migrate', 'stats', 'prune', 'drain', 'start'].map((name) => [name, () => hooks[name]()])),
    };
    app.on(async () => {
      for (const [name, call] of Object.entries(calls)) {
        await expect(call()).rejects.toThrow(`${name}() needs a connection of its own`);
      }
    });
    await app.expectCommit([]);
  });

  test('stop() stops the worker, and cannot be awaited', async () => {
    const app = await open();
    app.on({ mode: 'deferred' }, async () => {
      await expect(app.hooks.stop()).rejects.toThrow(/has begun, but a handler cannot await it/);
      await app.write(app.db, 'credit');
    });
    await times(3, () => app.deliver(invoicePaid()));
    expect(await app.hooks.drain({ concurrency: 1 })).toEqual({ done: false });
    expect(await app.names()).toEqual(['credit']);
  });

  test.runIf(databaseUrl).each([
    [2, 'undefined'],
    [1, 'invalid_state'],
  ])('in outsideTransaction, on a pool of %i, one gives %s', async (connections, wanted) => {
    const app = await open({ connections });
    app.on(async () => {
      const found = await outsideTransaction(() => app.hooks.events.get('stripe', 'a')).catch(({ code }) => code);
      await app.write(app.db, String(found));
    });
    await app.expectCommit([wanted]);
  });
});

test("hooks.current() is the handler's context inside, and undefined anywhere else", async () => {
  const app = await open();
  const seen = {};
  const ended = barrier();
  let later;
  app.on(async (context) => {
    await callOutside();
    app.hooks.current().outbox.add('receipt', app.hooks.current().event.id);
    seen.isSame = app.hooks.current() === context;
    seen.otherConsumer = twin.hooks.current();
    seen.outside = await outsideTransaction(() => app.hooks.current());
    context.afterCommit(() => {
      seen.afterCommit = app.hooks.current();
    });
    later = ended.wait().then(() => app.hooks.current());
  });
  const twin = app.twin();
  await app.expectCommit([], invoicePaid({ id: 'a' }));
  ended.open();
  expect(seen).toStrictEqual({ isSame: true, otherConsumer: undefined, outside: undefined, afterCommit: undefined });
  expect([app.hooks.current(), await later]).toEqual([undefined, undefined]);
  expect(await app.messages()).toMatchObject([{ payload: '"a"' }]);
});

describe('afterCommit', () => {
  test.each([{ mode: 'inline' }, { mode: 'deferred' }, { batch: 5 }])(
    'with %j, callbacks run once and in order, and an error is only logged',
    async (options) => {
      const app = await open();
      const called = [];
      app.on(options, ({ event, afterCommit }) => {
        afterCommit(() => callOutside().then(() => called.push(`${event.id} first`)));
        afterCommit(() => fail('the cache is down'));
        afterCommit(async () => called.push(`${event.id} ${(await app.record(event)).status}`));
      });
      const event = invoicePaid({ id: 'a' });
      await times(3, () => app.deliver(event));
      await app.hooks.drain();
      expect(called).toEqual(['a first', 'a completed']);
      expect(app.logs.filter(({ level }) => level === 'error')).toMatchObject([
        { eventId: 'a', error: 'the cache is down' },
      ]);
    },
  );

  test('the reply does not wait for a slow callback, and stop does', async () => {
    const app = await open();
    const slow = barrier();
    const steps = [];
    app.on(({ afterCommit }) => afterCommit(() => slow.wait().then(() => steps.push('callback'))));
    await app.expectCommit([]);
    const stopped = app.hooks.stop().then(() => steps.push('stop'));
    await app.names();
    slow.open();
    await stopped;
    expect(steps).toEqual(['callback', 'stop']);
  });

  test('anything but a function fails the attempt', async () => {
    const app = await open();
    app.on(({ afterCommit }) => afterCommit(forever()));
    await app.expectRollback(/afterCommit: "work" must be a function/);
  });
});

describe('isolation', () => {
  test('an unknown level throws in on', async () => {
    const app = await open();
    expect(() => app.on({ isolation: 'SERIALISABLE' }, swallow)).toThrow(/"isolation" must be one of read committed, /);
  });

  test('hooks.once takes a level too, which inside a handler cannot be stricter than the event', async () => {
    const app = await open();
    const level = () => app.write(app.db, `(current_setting('transaction_isolation'))`);
    app.on(() => app.hooks.once(['inside'], level, { isolation: 'serializable' }));
    await app.expectRollback(/isolation: 'serializable'/);
    await app.hooks.once(['outside'], level, { isolation: 'serializable' });
    expect(await app.names()).toEqual(['serializable']);
    await expect(app.hooks.once(['k'], level, { isolation: 'none' })).rejects.toThrow(/"isolation" must be/);
  });

  test.runIf(databaseUrl).each(['repeatable read', 'serializable'])(
    'at %s, events that read and then write one row lose no update and no attempt',
    async (isolation) => {
      const app = await open();
      const all = barrier();
      let runs = 0;
      app.on({ isolation }, async () => {
        const { rows } = await app.db.query(`SELECT balance FROM ${app.accounts} WHERE id = 1`);
        if (++runs === 3) all.open();
        await all.wait();
        await app.db.query(`UPDATE ${app.accounts} SET balance = $1 WHERE id = 1`, [rows[0].balance + 1]);
      });
      const replies = await times(3, () => app.deliver(invoicePaid()));
      expect([replies.map(({ status }) => status), await app.balance()]).toEqual([[200, 200, 200], 3]);
      expect(runs).toBeGreaterThan(3);
    },
  );

  test.runIf(databaseUrl)('serializable events that share no row do not fail each other', async () => {
    const app = await open();
    app.on({ isolation: 'serializable' }, ({ event }) => app.write(app.db, event.id).then(swallow));
    const replies = await times(200, () => app.deliver(invoicePaid()));
    expect(replies.filter(({ status }) => status !== 200)).toEqual([]);
    expect(await app.names()).toHaveLength(200);
  });
});

test.runIf(databaseUrl)('two copies of the package share a pool, and each sees what the other has joined', async () => {
  const cache = join(import.meta.dirname, '../../node_modules/.cache');
  mkdirSync(cache, { recursive: true });
  const folder = mkdtempSync(join(cache, 'hookonce-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const name of ['dist', 'package.json'])
    cpSync(join(cache, '../..', name), join(folder, name), { recursive: true });
  const copy = await import(join(folder, 'dist/index.js'));
  const providers = await import(join(folder, 'dist/providers/index.js'));

  const app = await open();
  const sources = { stripe: providers.stripe({ secret: SECRET }) };
  const logger = { debug: swallow, info: swallow, warn: swallow, error: swallow };
  const hooks = copy.createConsumer({ db: app.db, schema: app.schema, sources, logger });
  onTestFinished(() => hooks.stop());
  const handler =
    (outside) =>
    async ({ event, attempt }) => {
      await app.own((own) => app.write(own, `credit ${event.id}`));
      if (attempt === 1) await outside(() => app.write(app.db, `audit ${event.id}`)).then(() => fail());
    };
  app.on(handler(copy.outsideTransaction));
  hooks.on('stripe', '*', handler(outsideTransaction));
  for (const _ of [1, 2]) {
    await app.deliver(invoicePaid({ id: 'a' }));
    await read(hooks.handle('stripe', new Request('http://localhost/', signed(invoicePaid({ id: 'b' })))));
  }
  expect(await app.names()).toEqual(['audit a', 'audit b', 'credit a', 'credit b']);
});

describe("a fault of hookonce's own", () => {
  test('timers without unref, as on a Workers runtime, are no fault', async () => {
    const app = await open();
    app.on(() => app.write(app.db, 'credit').then(swallow));
    const real = setTimeout;
    vi.stubGlobal('setTimeout', (...args) => Number(real(...args).unref()));
    onTestFinished(() => vi.unstubAllGlobals());
    await app.expectCommit(['credit']);
  });

  test('is answered with 500, not as an outage', async () => {
    const broken = { connections: 2, instances: () => [], transaction: async () => undefined.begin() };
    const app = await open();
    const twin = app.twin({ db: broken });
    twin.hooks.on('stripe', '*', swallow);
    expect(await twin.deliver(invoicePaid())).toMatchObject({ status: 500, body: { error: 'internal_error' } });
  });
});
