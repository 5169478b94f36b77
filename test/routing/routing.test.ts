import { expect, test } from 'vitest';
import { stripe } from '../../src/providers/index.ts';
import { createApp, fail, NO_BACKOFF } from '../support/app.ts';
import { invoicePaid, SECRET } from '../support/stripe.ts';

test('the most specific handler runs, inline and in the worker', async () => {
  const app = await createApp({ retry: NO_BACKOFF });
  for (const pattern of ['*', 'a.*', ['a.b.c', 'z'], 'a.b.*']) {
    app.hooks.on('stripe', pattern, ({ attempt, event }) => (event.payload.late && attempt === 1 ? fail() : pattern));
  }
  const expected = {
    'a.b.c': ['a.b.c', 'z'],
    z: ['a.b.c', 'z'],
    'a.b.c.d': 'a.b.*',
    'a.b': 'a.*',
    a: '*',
    'ab.c': '*',
  };
  for (const [type, pattern] of Object.entries(expected)) {
    const events = [invoicePaid({ type }), invoicePaid({ type, late: true })];
    for (const event of events) await app.deliver(event);
    await app.hooks.drain();
    for (const event of events) expect((await app.record(event)).result, type).toEqual(pattern);
  }
});

test('an event with no handler is skipped, and runs on redelivery once it has one, but not by the worker', async () => {
  const app = await createApp();
  const event = invoicePaid();
  const skipped = { status: 200, text: '{"status":"skipped","reason":"unhandled"}', replayed: false };
  expect(await app.deliver(event)).toMatchObject(skipped);
  expect(await app.deliver(event)).toMatchObject(skipped);
  app.on(app.pay);
  await app.hooks.drain();
  expect(await app.record(event)).toMatchObject({
    status: 'skipped',
    reason: 'unhandled',
    payload: event,
    attempts: 0,
  });
  expect((await app.deliver(event)).body).toEqual({ status: 'completed' });
  expect(await app.balance()).toBe(5000);
});

test("in a rolling deploy, old code leaves new code's events and messages alone", async () => {
  const app = await createApp({ retry: NO_BACKOFF });
  const old = app.twin({ outbox: { other: fail } });
  old.hooks.on('stripe', 'invoice.paid.*', fail);
  app.on((context) => (context.event.payload.breaks && context.attempt === 1 ? fail() : app.pay(context)));
  const event = invoicePaid({ breaks: true });
  await app.deliver(event);
  await app.deliver(invoicePaid());

  expect((await old.deliver(event)).body).toEqual({ status: 'pending' });
  await old.hooks.drain();
  expect(await app.messages()).toMatchObject([{ status: 'pending', attempts: 0 }]);
  await app.hooks.drain();
  expect(await app.record(event)).toMatchObject({ status: 'completed', attempts: 2 });
  expect(app.sent).toHaveLength(2);
});

test.each([true, false])('livemode: %s skips the other mode for good', async (livemode) => {
  const app = await createApp({ sources: { stripe: stripe({ secret: SECRET, livemode }) } });
  app.on(app.pay);
  const other = invoicePaid({ livemode: !livemode });
  const skipped = { status: 200, text: '{"status":"skipped","reason":"mode"}' };
  expect(await app.deliver(other)).toMatchObject({ ...skipped, replayed: false });
  expect(await app.deliver(other)).toMatchObject({ ...skipped, replayed: true });
  expect((await app.deliver(invoicePaid({ livemode }))).body).toEqual({ status: 'completed' });
  expect(await app.balance()).toBe(5000);
});

test('the worker heeds livemode too', async () => {
  const app = await createApp({ retry: NO_BACKOFF });
  const live = app.twin({ sources: { stripe: stripe({ secret: SECRET, livemode: true }) } });
  app.on(() => fail());
  live.hooks.on('stripe', 'invoice.paid', app.pay);
  const event = invoicePaid({ livemode: false });
  await app.deliver(event);
  await live.hooks.drain();
  expect(await app.record(event)).toMatchObject({ status: 'skipped', reason: 'mode' });
});

test('a stored event that can no longer be read ends failed, with the reason', async () => {
  const app = await createApp({ retry: NO_BACKOFF });
  app.on(() => fail());
  const event = invoicePaid();
  await app.deliver(event);
  await app.sql(`UPDATE ${app.schema}.events SET payload = 'damaged'`);
  await app.hooks.drain();
  expect(await app.record(event)).toMatchObject({ status: 'failed', payload: undefined });
  expect(app.alerts).toMatchObject([{ error: expect.stringContaining('not JSON') }]);
});
