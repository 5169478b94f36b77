import { expect, test } from 'vitest';
import { PermanentFailure, RetryLater, Skip } from '../../src/index.ts';
import { createApp, NO_BACKOFF } from '../support/app.ts';
import { invoicePaid } from '../support/stripe.ts';

const HOUR = 3_600_000;

/** An app whose handler pays and then throws `verdict`. */
async function throwing(verdict, options = {}) {
  const app = await createApp();
  app.on(options, (context) => app.pay(context).then(() => Promise.reject(verdict)));
  return app;
}

/** An app with one message, whose sender throws what `verdictOf` gives. */
async function sending(verdictOf) {
  const calls = [];
  const receipt = (message) => {
    const verdict = verdictOf(calls.push(message));
    if (verdict) throw verdict;
  };
  const app = await createApp({ outbox: { receipt }, retry: { ...NO_BACKOFF, maxAttempts: 2 } });
  await app.hooks.once(['welcome'], ({ outbox }) => outbox.add('receipt', {}));
  await app.hooks.drain();
  return { ...app, calls, message: async () => (await app.hooks.messages.list()).items[0] };
}

test('Skip rolls back and finishes the event, and its reason is kept', async () => {
  const app = await throwing(new Skip('not paid yet'));
  const event = invoicePaid();
  const text = '{"status":"skipped","reason":"handler"}';
  expect(await app.deliver(event)).toMatchObject({ status: 200, text, replayed: false });
  expect(await app.deliver(event)).toMatchObject({ status: 200, text, replayed: true });
  await app.hooks.drain();
  expect([await app.balance(), app.sent, app.alerts]).toEqual([0, [], []]);
  expect((await app.record(event)).errors).toMatchObject([{ message: 'not paid yet' }]);
  expect(app.logs.filter(({ level }) => level === 'error')).toEqual([]);
});

test.each(['inline', 'deferred'])('PermanentFailure fails an %s event at once, with one alert', async (mode) => {
  const app = await throwing(new PermanentFailure('no such plan'), { mode });
  const event = invoicePaid();
  expect((await app.deliver(event)).body).toEqual({ status: mode === 'inline' ? 'failed' : 'pending' });
  await app.hooks.drain();
  expect(await app.record(event)).toMatchObject({
    status: 'failed',
    attempts: 1,
    errors: [{ message: 'no such plan' }],
  });
  expect([await app.balance(), app.sent]).toEqual([0, []]);
  expect(app.alerts).toMatchObject([{ kind: 'event_failed', error: 'no such plan' }]);
});

test.each([
  [1, 1],
  [1000, 72],
])("RetryLater's delayMs of %s hours stands in for the backoff, as %s", async (wanted, hours) => {
  const app = await throwing(new RetryLater('at renewal', { delayMs: wanted * HOUR }));
  const event = invoicePaid();
  await app.deliver(event);
  const { dueAt, updatedAt } = await app.record(event);
  expect(dueAt - updatedAt).toBeCloseTo(hours * HOUR, -3);
});

test.each([
  [new Skip('unsubscribed'), 'skipped', []],
  [new PermanentFailure('no such mailbox'), 'failed', [{ kind: 'message_failed', error: 'no such mailbox' }]],
  [new RetryLater('monthly quota', { delayMs: 24 * HOUR }), 'failed', [{ kind: 'message_failed' }]],
])("a sender's %s makes the message %s at once", async (verdict, status, alerts) => {
  const app = await sending(() => verdict);
  expect(await app.message()).toMatchObject({ status, attempts: 1, errors: [{ message: verdict.message }] });
  expect(app.alerts).toMatchObject(alerts);
});

test("a sender's RetryLater uses no attempt, and does not make drain spin", async () => {
  const app = await sending((call) => call < 4 && new RetryLater('slow down'));
  expect(await app.message()).toMatchObject({ status: 'pending', attempts: 0 });
  for (let round = 0; round < 3; round++) await app.hooks.drain();
  expect(app.calls.map(({ attempt }) => attempt)).toEqual([1, 1, 1, 1]);
  expect((await app.message()).status).toBe('sent');
});

test("a sender's RetryLater waits its delayMs, until that would pass 23 hours from the first attempt", async () => {
  const app = await sending(() => new RetryLater('slow down', { delayMs: HOUR }));
  const { dueAt, updatedAt } = await app.message();
  expect(dueAt - updatedAt).toBeCloseTo(HOUR, -3);
  const wait = (interval) => Promise.all(['messages', 'marks'].map((table) => app.age(table, interval)));
  await wait('21 hours').then(() => app.hooks.drain());
  expect((await app.message()).status).toBe('pending');
  await wait('61 minutes').then(() => app.hooks.drain());
  expect([(await app.message()).status, app.calls.length]).toEqual(['failed', 3]);
});

test.each([
  [undefined, 1, 'failed'],
  [{ maxAttempts: 5 }, 2, 'pending'],
])('with a retry of %j, a message that may have gone out a day ago is tried %s times', async (retry, tries, status) => {
  let calls = 0;
  const app = await createApp({ retry, outbox: { receipt: () => Promise.reject(new Error(`timeout ${++calls}`)) } });
  await app.hooks.once(['welcome'], ({ outbox }) => outbox.add('receipt', {})).then(() => app.hooks.drain());
  await app.age('messages', '23 hours 1 minute').then(app.hooks.drain);
  expect([calls, (await app.messages())[0].status, app.alerts.length]).toEqual([
    tries,
    status,
    Number(status === 'failed'),
  ]);
});
