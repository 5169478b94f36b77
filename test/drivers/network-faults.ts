import { expect, onTestFinished, test } from 'vitest';
import { createApp } from '../support/app.ts';
import { faultProxy } from '../support/proxy.ts';
import { invoicePaid } from '../support/stripe.ts';

/** For a library's driver, what test/guarantee/outages.test.ts does to the pg driver. */
export function networkFaults(backend) {
  async function behindProxy() {
    const proxy = await faultProxy();
    const app = await createApp({ backend });
    const db = backend.connect(backend.cannotHangUp ? 2 : 1, proxy.url);
    await db.ready;
    const { hooks, deliver } = app.twin({ db, timeoutMs: 2000 });
    // Ahead of closing the pool, which would wait for a frozen connection.
    onTestFinished(proxy.cutAll);
    hooks.on('stripe', '*', async (context) => {
      await app.pay(context);
      if (context.event.payload.throws) throw new Error('the handler broke');
    });
    return { proxy, deliver, balance: app.balance };
  }

  test.each([
    ['cut', backend.begin, 0],
    ['cut', 'balance + 5000', 0],
    ['lose-reply', backend.commit, 5000],
    ['freeze', backend.begin, 0],
    ['freeze', 'finish_event', 0],
  ])('the fault "%s" at %j gives 503, and the next delivery pays once', async (fault, text, paid) => {
    const { proxy, deliver, balance } = await behindProxy();
    proxy.at(text, fault);
    const event = invoicePaid();
    expect(await deliver(event)).toMatchObject({ status: 503, body: { error: 'database_unavailable' } });
    expect(await balance()).toBe(paid);
    expect((await deliver(event)).body).toEqual({ status: 'completed' });
    expect(await balance()).toBe(5000);
  });

  test.each(['cut', 'freeze'])(
    'the fault "%s" at the rollback leaves nothing for the next event to commit',
    async (fault) => {
      const { proxy, deliver, balance } = await behindProxy();
      proxy.at(backend.rollback, fault);
      expect((await deliver(invoicePaid({ throws: true }))).status).toBe(500);
      expect((await deliver(invoicePaid())).status).toBe(200);
      expect(await balance()).toBe(5000);
    },
  );

  test.each(['up', 'silent'])('idle connections die, and new ones are %s', async (state) => {
    const { proxy, deliver, balance } = await behindProxy();
    await deliver(invoicePaid());
    proxy.set(state);
    proxy.cutAll();
    const event = invoicePaid();
    if (state === 'silent') {
      // The first may only find its connection dead.
      for (const _ of [1, 2]) expect((await deliver(event)).status).toBe(503);
      proxy.set('up');
      proxy.cutAll();
    }
    await expect.poll(async () => (await deliver(event)).status).toBe(200);
    expect(await balance()).toBe(10_000);
  });
}
