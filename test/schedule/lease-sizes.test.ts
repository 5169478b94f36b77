import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { LeaseSizes } from '../../src/schedule/lease-sizes.ts';
import { barrier, createApp, fail, times } from '../support/app.ts';
import { databaseUrl } from '../support/backends.ts';
import { fill, withTenants } from '../support/queues.ts';
import { invoicePaid } from '../support/stripe.ts';

const deferred = { mode: 'deferred' };

describe('the size of a lease', () => {
  function sizeAfter(timesMs, { concurrency = 4, tenants = 1, bytes = 0, ...options } = {}) {
    const [sizes, route] = [new LeaseSizes(), { batch: 1, ...options }];
    for (const ms of timesMs) sizes.noteEvent(route, ms, bytes);
    return sizes.sizeFor(route, concurrency, tenants);
  }
  const many = (ms, count = 300) => Array(count).fill(ms);

  test.each([
    ['has not run', [], 1],
    ['has been quick only a few times', many(1, 50), 1],
    ['takes 1 ms', many(1), 32],
    ['takes 18 ms', many(18), 5],
    ['takes 200 ms', many(200), 1],
    ['was quick, and has just hung', [...many(1), 2000], 1],
  ])('for a handler that %s', (_, timesMs, size) => {
    expect(sizeAfter(timesMs)).toBe(size);
  });

  test.each([
    [{ lock: String }, 1],
    [{ latest: String }, 1],
    [{ concurrency: 1 }, 1],
    [{ batch: 8 }, 8],
    [{ once: String }, 32],
    [{ bytes: 5000 }, 32],
    [{ bytes: 100_000 }, 2],
    [{ tenants: 40 }, 32],
    [{ tenants: 900 }, 4],
  ])('for a quick handler with %o', (options, size) => {
    expect(sizeAfter(many(1), options)).toBe(size);
  });
});

describe.runIf(databaseUrl)('events that share a lease, with no batch', () => {
  function spyOn(method) {
    const spy = vi.spyOn(LeaseSizes.prototype, method);
    onTestFinished(() => spy.mockRestore());
    return spy;
  }

  async function withBacklog(count, handler, options) {
    const app = await createApp();
    app.on({ ...deferred, ...options }, (context) => handler(context, app));
    for (let id = 0; id < count; id++) await app.deliver(invoicePaid({ id: `evt_${id}` }));
    const rows = (where) => app.sql(`SELECT id, attempts, crashes FROM ${app.schema}.events WHERE ${where}`);
    return { ...app, rows };
  }

  /** Each event counts as 300 that took `ms`, so the first one settles the average whatever the machine does. */
  function timeEachAt(ms) {
    const { noteEvent } = LeaseSizes.prototype;
    spyOn('noteEvent').mockImplementation(function (route, _, bytes) {
      for (let count = 0; count < 300; count++) noteEvent.call(this, route, ms, bytes);
    });
  }

  test('come to be leased together once their handler has proved quick', async () => {
    const { noteEvent } = LeaseSizes.prototype;
    spyOn('noteEvent').mockImplementation(function (route) {
      noteEvent.call(this, route, 0, 0);
    });
    const leased = [];
    const app = await withBacklog(150, async ({ tx }, { schema }) => {
      leased.push((await tx.query(`SELECT FROM ${schema}.events WHERE leased_until IS NOT NULL`)).rowCount);
    });
    await app.hooks.drain({ concurrency: 2 });
    expect(leased).toHaveLength(150);
    expect(Math.max(...leased.slice(0, 40))).toBeLessThanOrEqual(2);
    expect(Math.max(...leased)).toBeGreaterThan(4);
  });

  test('each have a transaction, so one that fails costs the others nothing', async () => {
    spyOn('sizeFor').mockReturnValue(8);
    const transactions = [];
    const handler = async (context, { pay }) => {
      transactions.push((await context.tx.query('SELECT pg_current_xact_id()::text AS id')).rows[0].id);
      await pay(context);
      if (context.event.id === 'evt_3') fail();
    };
    const app = await withBacklog(8, handler, { retry: { backoffMs: () => 3_600_000 } });
    await app.hooks.drain({ concurrency: 2 });
    expect([transactions.length, new Set(transactions).size]).toEqual([8, 8]);
    expect(await app.balance()).toBe(35_000);
    expect(await app.rows(`status = 'pending'`)).toEqual([{ id: 'evt_3', attempts: 1, crashes: 0 }]);
  });

  test('go back to the table if one before them hangs, use no attempt, and make later leases shorter', async () => {
    const { sizeFor } = LeaseSizes.prototype;
    const stuck = barrier();
    const sizes = spyOn('sizeFor').mockImplementationOnce(function (route, ...rest) {
      for (let count = 0; count < 300; count++) this.noteEvent(route, 1, 0);
      return sizeFor.call(this, route, ...rest);
    });
    const app = await withBacklog(16, (context, { pay }) =>
      context.event.id === 'evt_0' ? stuck.wait() : pay(context),
    );
    await app.hooks.start({ concurrency: 2 });
    await expect.poll(app.balance).toBe(75_000);
    stuck.open();
    expect(await app.rows(`id <> 'evt_0' AND attempts = 1 AND failures = 0 AND crashes = 0`)).toHaveLength(15);
    expect(sizes.mock.results[0].value).toBe(32);
    expect(sizes.mock.results.at(-1).value).toBeLessThan(16);
  });

  test.each([
    [8, ['evt_0', 'evt_2', 'evt_4', 'evt_6']],
    [5, ['evt_0', 'evt_2', 'evt_3', 'evt_4']],
  ])('are spread over the capacity when there are only %i', async (count, first) => {
    spyOn('sizeFor').mockReturnValue(8);
    const stuck = barrier();
    const running = [];
    const app = await withBacklog(count, ({ event }) => stuck.wait(running.push(event.id)));
    await app.hooks.start({ concurrency: 4 });
    await expect.poll(() => running.toSorted()).toEqual(first);
    stuck.open();
  });

  test('do not take the room that is kept for other types', async () => {
    spyOn('sizeFor').mockReturnValue(8);
    const stuck = barrier();
    let running = 0;
    const app = await withBacklog(40, () => stuck.wait(running++));
    app.hooks.on('stripe', 'other', deferred, app.pay);
    await app.hooks.start({ concurrency: 4 });
    await expect.poll(() => running).toBe(3);
    await app.deliver(invoicePaid({ type: 'other' }));
    await expect.poll(app.balance).toBe(5000);
    expect(running).toBe(3);
    stuck.open();
  });

  test("do not take the bytes that another type's large event needs", async () => {
    timeEachAt(1);
    const app = await createApp({ timeoutMs: 600_000 });
    const stuck = barrier();
    let runs = 0;
    app.on(deferred, () => ++runs > 3 && stuck.wait());
    app.hooks.on('stripe', 'other', deferred, app.pay);
    await times(50, () => app.deliver(invoicePaid({ padding: 'x'.repeat(200_000) })));
    await app.hooks.start({ concurrency: 4 });
    await expect.poll(() => runs).toBeGreaterThan(3);
    await app.deliver(invoicePaid({ type: 'other', padding: 'x'.repeat(300_000) }));
    await expect.poll(app.balance).toBe(5000);
    stuck.open();
  });

  test('are fewer when many tenants wait, so that the last one soon has its turn', async () => {
    timeEachAt(19);
    const app = await createApp({ sources: withTenants() });
    let before = 0;
    app.hooks.on('stripe', '*', deferred, ({ event }) => (event.tenant === 'zed' ? void app.hooks.stop() : before++));
    await fill(app, 'events', 300, { tenant: `'tenant ' || n % 60` });
    await fill(app, 'events', 1, { tenant: `'zed'` });
    await app.hooks.drain({ concurrency: 2 });
    expect(before).toSatisfy((count) => count > 50 && count < 70);
  });

  test("stay in a bulk retry's backlog if they go back, and so behind new events", async () => {
    spyOn('sizeFor').mockReturnValue(8);
    const first = barrier();
    const runs = [];
    const app = await withBacklog(8, ({ event }) => first.wait(runs.push(event.id)));
    await app.sql(`UPDATE ${app.schema}.events SET status = 'failed', due_at = NULL`);
    const { planBulk, runBulk } = app.hooks.events;
    await runBulk((await planBulk('retry', { status: 'failed' })).token);
    await app.hooks.start({ concurrency: 1 });
    await first.reached;
    const stopped = app.hooks.stop();
    first.open();
    await stopped;
    await app.deliver(invoicePaid({ id: 'new' }));
    await app.hooks.drain({ concurrency: 1 });
    expect([runs.indexOf('new'), runs.length]).toEqual([1, 9]);
  });

  test('are left due, with no lease, when the worker stops', async () => {
    spyOn('sizeFor').mockReturnValue(8);
    const first = barrier();
    const app = await withBacklog(8, first.wait);
    await app.hooks.start({ concurrency: 1 });
    await first.reached;
    const stopped = app.hooks.stop();
    first.open();
    await stopped;
    expect(await app.rows(`status = 'pending' AND leased_until IS NULL AND attempts = 0`)).toHaveLength(7);
  });

  test('get one transaction between them if they were leased just before their drain ended', async () => {
    spyOn('sizeFor').mockReturnValue(8);
    const checking = barrier();
    const payload = { '~standard': { validate: (value) => checking.wait().then(() => ({ value })) } };
    const app = await withBacklog(8, (context, { pay }) => pay(context), { payload });
    const drained = app.hooks.drain({ concurrency: 1 });
    await checking.reached;
    const stopped = app.hooks.stop();
    checking.open();
    await Promise.all([drained, stopped]);
    expect(await app.balance()).toBe(5000);
  });

  test('take a once key once between them', async () => {
    spyOn('sizeFor').mockReturnValue(8);
    const once = (event) => ['credit', String(Number(event.id.slice(4)) % 5)];
    const app = await withBacklog(40, (context, { pay }) => pay(context), { once });
    await app.hooks.drain();
    expect(await app.balance()).toBe(25_000);
    expect(await app.rows(`reason = 'once'`)).toHaveLength(35);
  });
});
