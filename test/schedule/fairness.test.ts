import { describe, expect, test } from 'vitest';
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

  test('a type whose batches break up does not take the room that is kept either', async () => {
    const app = await createApp();
    const stuck = barrier();
    const runs = [];
    // Each run in a batch fails at once, and each run alone hangs.
    app.hooks.on('stripe', 'stuck', { ...deferred, batch: 2 }, async ({ event, tx }) => {
      if ((await tx.query('SHOW lock_timeout')).rows[0].lock_timeout !== '0') fail();
      await stuck.wait(runs.push(event.id));
    });
    app.on(deferred, app.pay);
    await times(12, () => app.deliver(invoicePaid({ type: 'stuck' })));
    await app.hooks.start();
    await expect.poll(() => runs).toHaveLength(3);
    await app.deliver(invoicePaid());
    await expect.poll(app.balance).toBe(5000);
    expect(runs).toHaveLength(3);
    stuck.open();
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
