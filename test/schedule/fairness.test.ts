import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { barrier, createApp, fail, times } from '../support/app.ts';
import { databaseUrl } from '../support/backends.ts';
import { invoiceEvent, invoicePaid, objectId } from '../support/stripe.ts';

const deferred = { mode: 'deferred' };

describe.runIf(databaseUrl)('in the worker', () => {
  /** Events of the type "stuck" wait at a barrier, and all others pay. */
  async function withStuckType(patterns, options) {
    const app = await createApp();
    const stuck = barrier();
    let running = 0;
    const handler = (context) => (context.event.type === 'stuck' ? stuck.wait(running++) : app.pay(context));
    app.hooks.on('stripe', patterns, { ...deferred, ...options }, handler);
    const store = (type, fields) => app.deliver(invoicePaid({ type, ...fields }));
    return { ...app, stuck, store, running: () => running };
  }

  test.each([
    ['a handler of its own', ['stuck', 'other'], 4, 3],
    ['a wildcard', '*', 4, 3],
    ['a wildcard', '*', undefined, 4],
    ['a wildcard', '*', 2, 1],
    ['a wildcard', '*', 8, 6],
  ])('a type that hangs under %s leaves room for one that comes later (%#)', async (_, patterns, concurrency, most) => {
    const app = await withStuckType(patterns);
    await times(20, () => app.store('stuck'));
    await app.hooks.start({ concurrency });
    await expect.poll(app.running).toBe(most);
    await times(3, () => app.store('other'));
    await expect.poll(app.balance).toBe(15_000);
    expect(app.running()).toBe(most);
    app.stuck.open();
    await expect.poll(app.running).toBe(20);
  });

  test.each([
    [12, 3],
    [3, 2],
  ])('%i events whose batches break up and hang do not take the room that is kept', async (count, most) => {
    const app = await createApp();
    const stuck = barrier();
    const runs = [];
    // Each run in a batch fails at once, and each run alone hangs.
    app.hooks.on('stripe', 'stuck', { ...deferred, batch: 2 }, async ({ event, tx }) => {
      if ((await tx.query('SHOW lock_timeout')).rows[0].lock_timeout !== '0') fail();
      await stuck.wait(runs.push(event.id));
    });
    app.on(deferred, app.pay);
    await times(count, () => app.deliver(invoicePaid({ type: 'stuck' })));
    await app.hooks.start({ concurrency: 4 });
    await expect.poll(() => runs).toHaveLength(most);
    await app.deliver(invoicePaid());
    await expect.poll(app.balance).toBe(5000);
    expect(runs).toHaveLength(most);
    stuck.open();
  });

  test('the room that is kept is used with no poll, even just after a search or a failure', async () => {
    const app = await createApp();
    const [stuck, third] = [barrier(), barrier()];
    app.hooks.on('stripe', 'stuck', { ...deferred, timeoutMs: 600_000 }, stuck.wait);
    app.on(deferred, ({ event }) => (event.id === 'c' ? third.wait() : fail()));
    await times(4, () => app.deliver(invoicePaid({ type: 'stuck' })));
    // Only the poll's timer is stopped.
    const { setTimeout: real } = globalThis;
    const timers = vi.spyOn(globalThis, 'setTimeout');
    timers.mockImplementation((call, ms, ...rest) => real(call, ms === 1000 ? 600_000 : ms, ...rest).unref());
    onTestFinished(() => timers.mockRestore());
    await app.hooks.start({ concurrency: 4 });
    await stuck.reached;
    for (const id of 'abc') await app.deliver(invoicePaid({ id }));
    await third.reached;
    expect(await app.record({ id: 'b' })).toMatchObject({ attempts: 1 });
    for (const { open } of [stuck, third]) open();
  });

  test('by default on a pool of 5, a key that hangs stops neither its own type nor another', async () => {
    const app = await createApp({ connections: 5 });
    const stuck = barrier();
    const handler = (context) => (objectId(context.event) === 'stuck' ? stuck.wait() : app.pay(context));
    app.hooks.on('stripe', '*', { ...deferred, lock: objectId }, handler);
    await times(3, () => app.deliver(invoiceEvent('stuck')));
    await app.hooks.start();
    await stuck.reached;
    for (const type of ['invoice.paid', 'other']) await app.deliver(invoiceEvent(type, { type }));
    await expect.poll(app.balance).toBe(10_000);
    stuck.open();
  });

  test.each(['is free', 'was in other hands'])('batches on a key that %s run in order', async (how) => {
    const app = await createApp();
    const twin = app.twin();
    const holding = barrier();
    const runs = [];
    app.on({ ...deferred, lock: () => 'hot', batch: 8 }, ({ event }) => void runs.push(event.id));
    twin.hooks.on('stripe', 'hold', { lock: () => 'hot' }, holding.wait);
    const ids = [...'qwertyuiopasdfghjklz'];
    for (const id of ids) await app.deliver(invoicePaid({ id }));
    const held = how === 'is free' ? undefined : twin.deliver(invoicePaid({ type: 'hold' }));
    if (held) await holding.reached;
    const drained = app.hooks.drain();
    if (held)
      await expect.poll(() => app.sql(`SELECT FROM ${app.schema}.events WHERE waits_for > ''`)).toHaveLength(20);
    holding.open();
    await Promise.all([held, drained]);
    expect(runs).toEqual(ids);
  });

  test('an event that was leased just before its drain ended still runs', async () => {
    const app = await createApp();
    const checking = barrier();
    const payload = { '~standard': { validate: (value) => checking.wait().then(() => ({ value })) } };
    app.on({ ...deferred, payload }, app.pay);
    await app.deliver(invoicePaid());
    const drained = app.hooks.drain();
    await checking.reached;
    const stopped = app.hooks.stop();
    checking.open();
    await Promise.all([drained, stopped]);
    expect(await app.balance()).toBe(5000);
  });

  test('a huge event that hangs keeps other huge ones in the table, and no small one', async () => {
    const app = await withStuckType(['stuck', 'other']);
    const huge = { padding: 'x'.repeat(9 * 1024 * 1024) };
    for (const type of ['stuck', 'stuck']) await app.store(type, huge);
    await app.hooks.start();
    await app.stuck.reached;
    await app.store('other');
    await expect.poll(app.balance).toBe(5000);
    expect(await app.sql(`SELECT FROM ${app.schema}.events WHERE leased_until IS NOT NULL`)).toHaveLength(1);
    app.stuck.open();
    await expect.poll(app.running).toBe(2);
  });

  test.each([1, 4])(
    'with a concurrency of %i, an event overtakes a backlog that keeps failing',
    async (concurrency) => {
      const app = await createApp();
      const runs = [];
      app.hooks.on('stripe', '*', deferred, ({ event }) => runs.push(event.type) && event.type === 'broken' && fail());
      await times(40, () => app.deliver(invoicePaid({ type: 'broken' })));
      await app.deliver(invoicePaid({ type: 'good' }));
      await app.hooks.drain({ concurrency });
      expect(runs).toHaveLength(41);
      expect(runs.indexOf('good')).toBeLessThan(10);
    },
  );

  test('events that succeed run oldest first, whatever their types', async () => {
    const app = await createApp();
    const runs = [];
    app.hooks.on('stripe', '*', deferred, ({ event }) => runs.push(event.type));
    for (const type of 'aabacb') await app.deliver(invoicePaid({ type }));
    await app.hooks.drain({ concurrency: 1 });
    expect(runs.join('')).toBe('aabacb');
  });

  test('30 events on one key run in order, in under 90 transactions', async () => {
    const app = await createApp();
    const ids = Array.from({ length: 30 }, (_, index) => `evt_${index}`);
    const runs = [];
    app.on({ ...deferred, lock: objectId }, ({ event, tx }) => app.credit(tx).then(() => void runs.push(event.id)));
    for (const id of ids) await app.deliver(invoiceEvent('hot', { id }));
    let transactions = 0;
    app.db.on('acquire', () => transactions++);
    expect(await app.hooks.drain()).toEqual({ done: true });
    expect(transactions).toSatisfy((count) => count > 30 && count < 90);
    expect(runs).toEqual(ids);
  });

  test('stop() gives back the events that were waiting for a key, with nothing held against them', async () => {
    const app = await createApp();
    const first = barrier();
    app.on({ ...deferred, lock: objectId }, (context) => app.pay(context).then(first.wait));
    await times(4, () => app.deliver(invoiceEvent('hot')));
    await app.hooks.start();
    await first.reached;
    const stopped = app.hooks.stop();
    first.open();
    await stopped;
    const left = `SELECT leased_until, crashes, attempts FROM ${app.schema}.events WHERE status = 'pending'`;
    expect(await app.sql(left)).toEqual(Array(3).fill({ leased_until: null, crashes: 0, attempts: 0 }));
    await app.hooks.drain();
    expect(await app.balance()).toBe(20_000);
  });
});
