import { expect, onTestFinished, test, vi } from 'vitest';
import { postmarkSender, resendSender, sendgridSender } from '../../src/email/index.ts';
import { RetryLater } from '../../src/index.ts';
import { operatedApp } from '../cli/support.ts';
import { answer, EMAIL, overHttp } from '../email/support.ts';
import { createApp } from '../support/app.ts';
import { databaseUrl } from '../support/backends.ts';
import { addMessages, countMessages } from '../support/outbox.ts';
import { invoicePaid } from '../support/stripe.ts';

const HOUR = 3_600_000;

async function pass(app, interval) {
  for (const table of ['messages', 'marks']) await app.age(table, interval);
}

/** Drains as cron does, in a process that remembers nothing. */
const drainAfresh = (app) => app.twin().hooks.drain();

/** An app with `count` receipts, whose sender throws `error` for as long as `limit.isOn`. */
async function limited(error, count) {
  const limit = { isOn: true };
  const receipt = vi.fn(() => limit.isOn && Promise.reject(error));
  const notice = vi.fn();
  const app = await createApp({ outbox: { receipt, notice } });
  await addMessages(app, 'receipt', count);
  expect(await app.hooks.drain()).toEqual({ done: true });
  return { ...app, limit, receipt, notice };
}

test('a 429 pauses 5,000 messages of its kind until the time given, for every process', async () => {
  const { sender, requests } = await overHttp(postmarkSender, answer(429, '', { 'retry-after': '60' }));
  const app = await createApp({ outbox: { receipt: sender } });
  await addMessages(app, 'receipt', 5000, () => EMAIL);
  expect([await app.hooks.drain(), await drainAfresh(app), requests.length]).toEqual([
    { done: true },
    { done: true },
    10,
  ]);
  await app.age('marks', '40 seconds').then(() => drainAfresh(app));
  expect(requests).toHaveLength(10);
  await app.age('marks', '20 seconds').then(() => drainAfresh(app));
  expect(requests).toHaveLength(20);
  expect(await countMessages(app, 'attempts > 0')).toBe(0);
});

test.each([
  ['a date', sendgridSender, answer(429, '', { 'retry-after': 'Fri, 01 Jan 2100 00:00:00 GMT' }), '1 hour'],
  ['a huge number', postmarkSender, answer(429, '', { 'retry-after': '9'.repeat(400) }), '1 hour'],
  ['a negative number', postmarkSender, answer(429, '', { 'retry-after': '-1' }), '5 seconds'],
  ['no number', postmarkSender, answer(429, '', { 'retry-after': 'soon' }), '5 seconds'],
  ['no time', resendSender, answer(429), '5 seconds'],
  ['a quota', resendSender, answer(429, { name: 'daily_quota_exceeded' }), '1 hour'],
])('a 429 with %s gives a bounded pause', async (_, create, respond, interval) => {
  const { sender, requests } = await overHttp(create, respond);
  const app = await createApp({ outbox: { receipt: sender } });
  await addMessages(app, 'receipt', 30, () => EMAIL);
  await app.hooks.drain();
  expect(requests).toHaveLength(10);
  await app.age('marks', interval).then(() => app.hooks.drain());
  expect(requests).toHaveLength(20);
});

test.each([2 * HOUR, 1e300, Number.POSITIVE_INFINITY])(
  'a delayMs of %s pauses the kind for an hour',
  async (delayMs) => {
    const app = await limited(new RetryLater('quota', { delayMs }), 15);
    app.limit.isOn = false;
    await pass(app, '59 minutes').then(() => app.hooks.drain());
    expect(await countMessages(app, `status = 'sent'`)).toBe(0);
    await pass(app, '1 minute').then(() => app.hooks.drain());
    expect(await countMessages(app, `status = 'sent'`)).toBe(6);
  },
);

test('a RetryLater with no delayMs, or a key that Resend is busy with, holds back only its own message', async () => {
  const own = await limited(new RetryLater('the PDF is not ready'), 15);
  const { sender, requests } = await overHttp(resendSender, answer(409, { name: 'concurrent_idempotent_requests' }));
  const app = await createApp({ outbox: { receipt: sender } });
  await addMessages(app, 'receipt', 15, () => EMAIL).then(() => app.hooks.drain());
  expect([own.receipt.mock.calls.length, requests.length]).toEqual([15, 15]);
});

test('a pause holds back no other kind, and costs untried messages no attempt and none of their 23 hours', async () => {
  const app = await limited(new RetryLater('slow down', { delayMs: HOUR }), 1);
  await addMessages(app, 'receipt', 20);
  await addMessages(app, 'notice', 1);
  await app.age('messages', '2 days').then(() => app.hooks.drain());
  expect([app.receipt.mock.calls.length, app.notice.mock.calls.length]).toEqual([1, 1]);
  app.limit.isOn = false;
  await pass(app, '1 hour').then(() => app.hooks.drain());
  expect(await countMessages(app, `kind = 'receipt' AND status = 'sent' AND attempts = 1`)).toBe(20);
});

test('after each pause, the messages that waited go ahead of one that keeps postponing itself', async () => {
  const receipt = ({ payload }) => payload === 'stuck' && Promise.reject(new RetryLater('no', { delayMs: HOUR }));
  const app = await createApp({ outbox: { receipt } });
  await addMessages(app, 'receipt', 1, () => 'stuck').then(() => app.hooks.drain());
  for (const sent of [25, 50]) {
    await addMessages(app, 'receipt', 25);
    await pass(app, '1 hour').then(() => drainAfresh(app));
    expect(await countMessages(app, `status = 'sent'`)).toBe(sent);
  }
});

test('a retry by hand ends the pause', async () => {
  const app = await limited(new RetryLater('quota', { delayMs: HOUR }), 15);
  app.limit.isOn = false;
  const { id } = (await app.messages()).find(({ postponements }) => postponements > 0);
  await app.hooks.messages.retry(id);
  await app.hooks.drain();
  expect(await countMessages(app, `status = 'sent' AND (id = '${id}' OR errors = '[]')`)).toBe(7);
});

test.runIf(databaseUrl)('a retry by filter ends the pause', async () => {
  const receipt = vi.fn().mockRejectedValueOnce(new RetryLater('monthly quota', { delayMs: 24 * HOUR }));
  const app = await operatedApp({ outbox: { receipt } });
  await addMessages(app, 'receipt', 1).then(() => app.hooks.drain());
  expect((await app.cli(['outbox', 'retry', '--kind', 'receipt', '-y', '--json'])).json.retried).toBe(1);
  await app.hooks.drain();
  expect(await app.messages()).toMatchObject([{ status: 'sent' }]);
});

test('paused messages are not stalled until 5 minutes after the pause', async () => {
  const app = await limited(new RetryLater('quota', { delayMs: HOUR }), 15);
  app.on(() => {});
  const timers = vi.spyOn(globalThis, 'setTimeout');
  onTestFinished(() => timers.mockRestore());
  const alertsAfter = async (interval) => {
    await pass(app, interval);
    await app.deliver(invoicePaid());
    const [checkBacklog] = timers.mock.calls.findLast(([, ms]) => ms === 1000);
    await checkBacklog();
    await app.hooks.stop();
    return app.alerts;
  };
  expect(await alertsAfter('30 minutes')).toEqual([]);
  expect(await alertsAfter('34 minutes')).toEqual([]);
  expect(await alertsAfter('2 minutes')).toMatchObject([{ kind: 'worker_stalled' }]);
});

const QUOTA = answer(429, { name: 'monthly_quota_exceeded' });

/** An app with `count` emails, for which Resend gives `service.answer`. */
async function withResend(first, count) {
  const service = { answer: first };
  const { sender } = await overHttp(resendSender, (...args) => service.answer(...args));
  const app = await createApp({ outbox: { receipt: sender } });
  await addMessages(app, 'receipt', count, () => EMAIL).then(() => app.hooks.drain());
  return { ...app, service, drainAfter: (interval) => pass(app, interval).then(() => app.hooks.drain()) };
}

test.each([1, 25])('pauses that keep renewing raise an alert each hour, with %i waiting', async (count) => {
  const app = await withResend(answer(429, '', { 'retry-after': '60' }), count);
  const alerts = [];
  for (let step = 0; step < 5; step++) await app.drainAfter('25 minutes').then(() => alerts.push(app.alerts.length));
  expect(alerts).toEqual([0, 0, 1, 1, 1]);
  await app.drainAfter('25 minutes');
  const alert = { kind: 'worker_stalled', message: expect.stringMatching(/^receipt messages .* quota/) };
  expect(app.alerts).toMatchObject([alert, alert]);
});

test('messages that have only met a quota are sent when it ends, days later', async () => {
  const app = await withResend(QUOTA, 15);
  await app.drainAfter('2 days');
  app.service.answer = answer(200);
  await app.drainAfter('2 days');
  expect(await countMessages(app, `status = 'sent' AND attempts = 1`)).toBe(15);
});

test.each([
  ['a 500', answer(500)],
  ['a 503 with Retry-After', answer(503, '', { 'retry-after': '60' })],
])('after %s, which may hide a success, a quota does not stop the 23 hours', async (_, first) => {
  const app = await withResend(first, 1);
  app.service.answer = QUOTA;
  await app.drainAfter('1 hour');
  app.service.answer = answer(200);
  await app.drainAfter('23 hours');
  expect(await app.messages()).toMatchObject([{ status: 'failed' }]);
});

test.each([
  ['has no budget', 5000, undefined],
  ['would pass its budget', 9000, 8000],
  ['would wait long', 20_000, 60_000],
])('a drain that %s leaves a pause to the next', async (_, delayMs, budgetMs) => {
  const receipt = vi.fn().mockRejectedValueOnce(new RetryLater('429', { delayMs }));
  const app = await createApp({ outbox: { receipt } });
  await addMessages(app, 'receipt', 1);
  expect([await app.hooks.drain({ budgetMs }), receipt.mock.calls.length]).toEqual([{ done: true }, 1]);
});

test('stop ends the wait of a drain for a pause', async () => {
  const app = await limited(new RetryLater('429', { delayMs: 10_000 }), 1);
  const drained = app.hooks.drain({ budgetMs: 60_000 });
  // A whole drain, so that the first has had the time to reach its wait.
  await drainAfresh(app);
  await app.hooks.stop();
  expect(await drained).toEqual({ done: false });
  expect(
    await app.sql(`SELECT FROM ${app.schema}.marks WHERE name LIKE 'paused receipt%' AND at > now()`),
  ).toHaveLength(1);
});
