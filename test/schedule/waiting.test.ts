import { AsyncLocalStorage } from 'node:async_hooks';
import { describe, expect, test } from 'vitest';
import { barrier, createApp, times } from '../support/app.ts';
import { databaseUrl } from '../support/backends.ts';
import { invoicePaid } from '../support/stripe.ts';

describe.runIf(databaseUrl).each([1, 10])('behind a busy lock key, with batch: %i', (batch) => {
  test.each(['its own process', 'another'])(
    'held in %s, a duplicate and a taken once key are answered while a new event still waits',
    async (where) => {
      const app = await createApp();
      const twin = app.twin();
      const holding = barrier();
      const keys = { batch, lock: () => 'hot', once: ({ payload }) => ['credit', payload.invoice] };
      app.on(keys, app.pay);
      for (const { hooks } of [app, twin]) hooks.on('stripe', 'hold', { lock: () => 'hot' }, holding.wait);
      const done = invoicePaid({ invoice: 1 });
      await app.deliver(done);
      const held = (where === 'another' ? twin : app).deliver(invoicePaid({ type: 'hold' }));
      await holding.reached;

      const waiting = app.deliver(invoicePaid({ invoice: 2 }));
      expect(await Promise.all([app.deliver(done), app.deliver(invoicePaid({ invoice: 1 }))])).toMatchObject([
        { body: { status: 'completed' }, replayed: true },
        { body: { status: 'skipped', reason: 'once' }, replayed: false },
      ]);
      expect(await app.balance()).toBe(5000);
      holding.open();
      // Had the two answers taken its 2 s, it would be `pending` by now.
      expect(await Promise.all([held, waiting])).toMatchObject(Array(2).fill({ body: { status: 'completed' } }));
      expect(await app.balance()).toBe(10_000);
    },
  );
});

test('a handler that had to wait runs in the async context of its own request', async () => {
  const app = await createApp({ connections: 1, respondWithResult: true });
  const request = new AsyncLocalStorage();
  app.on({ lock: () => 'hot' }, () => request.getStore());
  const replies = times(3, (index) => request.run(index, () => app.deliver(invoicePaid())));
  const calls = times(2, (index) => request.run(index, () => app.hooks.once([index], () => request.getStore())));
  expect((await replies).map(({ body }) => body.result)).toEqual([0, 1, 2]);
  expect((await calls).map(({ result }) => result)).toEqual([0, 1]);
  request.disable();
});
