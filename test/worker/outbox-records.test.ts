import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { PermanentFailure } from '../../src/index.ts';
import { barrier, createApp, fail } from '../support/app.ts';
import { databaseUrl, pgBackend } from '../support/backends.ts';
import { addMessages, countMessages, refuseRecords } from '../support/outbox.ts';
import { faultProxy } from '../support/proxy.ts';

const NOT_YET = 'could not be recorded yet';

test('a worker does not send a message again while it cannot record it, even after the lease has run out', async () => {
  const app = await createApp();
  const allowRecords = await refuseRecords(app);
  await addMessages(app, 'receipt', 1, () => 'first');
  await app.hooks.start();
  await expect.poll(app.logged).toContain(NOT_YET);
  await app.skipAhead();
  await addMessages(app, 'receipt', 1, () => 'second');
  await expect.poll(() => app.sent.map(({ payload }) => payload)).toContain('second');
  await allowRecords();
  await expect.poll(app.messages).toMatchObject(Array(2).fill({ status: 'sent', attempts: 1 }));
  expect(app.sent).toHaveLength(2);
});

test('the lease is renewed while the record is being tried', async () => {
  const app = await createApp();
  const allowRecords = await refuseRecords(app);
  await addMessages(app, 'receipt', 1);
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => vi.useRealTimers());
  const drained = app.hooks.drain();
  await expect.poll(app.logged).toContain(NOT_YET);
  await app.skipAhead();
  vi.advanceTimersByTime(10_000);
  await expect.poll(() => countMessages(app, 'leased_until > now()')).toBe(1);
  await allowRecords();
  expect([await drained, app.sent.length]).toEqual([{ done: true }, 1]);
});

test('a late success ends the retries of the worker that took the message over', async () => {
  const sending = barrier();
  const app = await createApp({ outbox: { receipt: sending.wait } });
  await addMessages(app, 'receipt', 1);
  const slow = app.hooks.drain();
  await sending.reached;
  await app.skipAhead().then(app.twin({ outbox: { receipt: () => fail() } }).hooks.drain);
  sending.open();
  await slow;
  expect(await app.messages()).toMatchObject([{ status: 'sent', attempts: 2 }]);
});

describe.runIf(databaseUrl)('on a server', () => {
  /** A worker behind a proxy, with one message. `send` is given the proxy. */
  async function behindProxy(send) {
    const [app, proxy] = await Promise.all([createApp(), faultProxy()]);
    await addMessages(app, 'receipt', 1);
    const receipt = vi.fn(() => send(proxy));
    return { app, proxy, receipt, worker: app.twin({ backend: pgBackend({}, proxy.url), outbox: { receipt } }) };
  }

  describe.each(['cut', 'lose-reply'])('after a record meets the fault "%s"', (fault) => {
    test.each([
      ['sent', undefined, 0],
      ['pending', new Error('the mail service is down'), 0],
      ['failed', new PermanentFailure('no such mailbox'), 1],
    ])('a message that is %s is recorded once', async (status, error, alerts) => {
      const { app, worker, receipt } = await behindProxy((proxy) => {
        proxy.at(status === 'failed' ? 'message_failed' : 'record_send', fault);
        if (error) throw error;
      });
      await worker.hooks.drain();
      const errors = error ? [{ message: error.message }] : [];
      expect(await app.messages()).toMatchObject([{ status, attempts: 1, lease: null, errors }]);
      expect([receipt.mock.calls.length, worker.alerts.length]).toEqual([1, alerts]);
      expect(worker.logged()).toContain(NOT_YET);
      expect(worker.logged()).not.toContain('taken this message over');
    });
  });

  test('a send is recorded after an outage that outlasts its lease, while the worker is stopping', async () => {
    const { app, proxy, worker, receipt } = await behindProxy(({ set, cutAll }) => {
      set('down');
      cutAll();
    });
    await worker.hooks.start();
    await expect.poll(worker.logged).toContain(NOT_YET);
    await app.skipAhead();
    const stopped = worker.hooks.stop();
    proxy.set('up');
    await stopped;
    expect(await app.messages()).toMatchObject([{ status: 'sent', attempts: 1 }]);
    expect(receipt).toHaveBeenCalledTimes(1);
  });
});
