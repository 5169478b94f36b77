import { expect, test, vi } from 'vitest';
import { EVENT_RETRY, MESSAGE_RETRY } from '../../src/common/retry.ts';
import { RetryLater } from '../../src/index.ts';
import { createApp, fail, forever, NO_BACKOFF } from '../support/app.ts';
import { invoicePaid, signed } from '../support/stripe.ts';

const HOUR = 3_600_000;

test('the worker retries an inline failure once its backoff has passed, with the same event', async () => {
  const app = await createApp();
  const seen = [];
  app.on((context) => {
    seen.push({ ...context.event, attempt: context.attempt });
    return context.attempt === 1 ? fail() : app.pay(context);
  });
  const event = invoicePaid();
  await app.send(signed(event, { headers: { 'User-Agent': 'Stripe/1.0' } }));
  await app.hooks.drain();
  expect(seen).toHaveLength(1);
  await app.skipAhead();
  await app.hooks.drain();
  const headers = { 'content-type': 'application/json', 'user-agent': 'Stripe/1.0' };
  const occurredAt = new Date(event.created * 1000);
  const expected = { source: 'stripe', id: event.id, type: 'invoice.paid', occurredAt, payload: event, headers };
  expect(seen).toEqual([1, 2].map((attempt) => ({ ...expected, attempt })));
  expect(await app.record(event)).toMatchObject({ ...expected, status: 'completed', attempts: 2, dueAt: undefined });
  expect(app.sent).toHaveLength(1);
});

test('a started worker finds a retry by itself', async () => {
  const app = await createApp({ retry: NO_BACKOFF });
  app.on((context) => (context.attempt === 1 ? fail() : app.pay(context)));
  await app.hooks.start();
  await app.deliver(invoicePaid());
  await expect.poll(() => app.sent).toHaveLength(1);
  expect(await app.balance()).toBe(5000);
});

test('out of attempts: 200 failed and one alert, and a later resend can still complete it', async () => {
  const app = await createApp({ retry: NO_BACKOFF });
  let fixed = false;
  app.on((context) => (fixed ? app.pay(context) : fail(`broke ${context.attempt}`)));
  const event = invoicePaid();
  const replies = [];
  for (let delivery = 0; delivery < 4; delivery++) replies.push((await app.deliver(event)).text);
  expect(replies).toEqual([...Array(2).fill('{"error":"handler_failed"}'), ...Array(2).fill('{"status":"failed"}')]);
  expect(app.alerts).toMatchObject([{ kind: 'event_failed', source: 'stripe', eventId: event.id, error: 'broke 3' }]);
  await app.hooks.drain();
  expect(app.alerts).toHaveLength(1);
  expect((await app.record(event)).errors.map(({ message }) => message)).toEqual([1, 2, 3, 4].map((n) => `broke ${n}`));
  fixed = true;
  expect((await app.deliver(event)).body).toEqual({ status: 'completed' });
  expect(await app.balance()).toBe(5000);
});

test("the worker's last attempt raises the alert, and the first error outlasts the later ones", async () => {
  const app = await createApp({ retry: NO_BACKOFF });
  app.on({ retry: { maxAttempts: 30 } }, ({ attempt }) => fail(`broke ${attempt}`));
  const event = invoicePaid();
  await app.deliver(event);
  await app.hooks.drain();
  const { status, attempts, errors } = await app.record(event);
  expect([status, attempts, errors.length]).toEqual(['failed', 30, 25]);
  expect([errors[0].message, errors[1].message, errors[24].message]).toEqual(['broke 1', 'broke 7', 'broke 30']);
  expect(app.alerts).toMatchObject([{ kind: 'event_failed', eventId: event.id }]);
});

test('a redelivery before the backoff has passed runs, but uses no attempt and moves no time', async () => {
  const app = await createApp({ retry: { maxAttempts: 2, backoffMs: () => HOUR } });
  app.on(() => fail());
  const event = invoicePaid();
  await app.deliver(event);
  const { dueAt, updatedAt } = await app.record(event);
  expect(dueAt - updatedAt).toBeCloseTo(HOUR, -3);
  for (let delivery = 0; delivery < 3; delivery++) expect((await app.deliver(event)).status).toBe(500);
  expect(await app.record(event)).toMatchObject({ status: 'pending', attempts: 1, dueAt, errors: { length: 4 } });
});

test('RetryLater rolls back, uses no attempt, and does not make drain spin', async () => {
  const app = await createApp({ retry: { maxAttempts: 1, backoffMs: () => 0 } });
  const attempts = [];
  let ready = false;
  app.on(async (context) => {
    attempts.push(context.attempt);
    await app.pay(context);
    if (!ready) throw new RetryLater('no account yet');
  });
  const event = invoicePaid();
  expect(await app.deliver(event)).toMatchObject({ status: 500, body: { error: 'retry_later' } });
  await app.hooks.drain();
  expect(await app.record(event)).toMatchObject({ status: 'pending', attempts: 0 });
  expect([await app.balance(), app.sent.length]).toEqual([0, 0]);
  ready = true;
  await app.hooks.drain();
  expect(attempts).toEqual([1, 1, 1]);
  expect([await app.balance(), app.sent.length]).toEqual([5000, 1]);
});

test('RetryLater backs off, and ends failed after three days', async () => {
  const backoffMs = vi.fn(() => HOUR);
  const app = await createApp({ retry: { backoffMs } });
  app.on(() => Promise.reject(new RetryLater('no account yet')));
  const event = invoicePaid();
  const ageBy = async (interval) => {
    await app.sql(`UPDATE ${app.schema}.events SET postponed_since = postponed_since - interval '${interval}'`);
    await app.skipAhead();
    await app.hooks.drain();
    return (await app.record(event)).status;
  };
  await app.deliver(event);
  expect(await ageBy('71 hours')).toBe('pending');
  expect(backoffMs.mock.calls).toEqual([[1], [2]]);
  expect(await ageBy('1 hour')).toBe('failed');
  expect(app.alerts).toMatchObject([{ kind: 'event_failed', error: 'no account yet' }]);
});

test('an event that keeps failing holds up no other', async () => {
  const app = await createApp({ retry: { maxAttempts: 10, backoffMs: () => 0 }, connections: 1 });
  const order = [];
  app.on(({ event, attempt }) => {
    order.push(event.id);
    if (event.id === 'poison' || attempt === 1) fail();
  });
  for (const id of ['poison', 'other']) await app.deliver(invoicePaid({ id }));
  await app.hooks.drain();
  expect(order.slice(2, 5)).toEqual(['poison', 'other', 'poison']);
});

test.each([() => Number.NaN, () => -1, () => Number.POSITIVE_INFINITY, () => undefined, () => fail()])(
  'with a backoffMs of %s the failure is still stored, and the log names the option',
  async (backoffMs) => {
    const app = await createApp({ retry: { backoffMs } });
    app.on(() => fail());
    const event = invoicePaid();
    expect((await app.deliver(event)).status).toBe(500);
    expect((await app.record(event)).status).toBe('pending');
    expect(app.logged()).toContain('retry.backoffMs must return');
  },
);

test('by default, events are retried for about three days and messages within 23 hours', () => {
  const totalHours = ({ maxAttempts, backoffMs }, random) => {
    const spy = vi.spyOn(Math, 'random').mockReturnValue(random);
    const waits = Array.from({ length: maxAttempts - 1 }, (_, index) => backoffMs(index + 1));
    spy.mockRestore();
    return waits.reduce((sum, wait) => sum + wait) / HOUR;
  };
  expect([1, 0].map((random) => Math.round(totalHours(EVENT_RETRY, random)))).toEqual([62, 77]);
  expect([1, 0].map((random) => Math.round(totalHours(MESSAGE_RETRY, random)))).toEqual([18, 22]);
});

test('an onAlert that throws changes no reply, and is tried for about three days', async () => {
  const onAlert = vi.fn(() => fail('the pager is down'));
  const app = await createApp({ retry: { maxAttempts: 1 }, onAlert });
  app.on(() => fail());
  expect((await app.deliver(invoicePaid())).body).toEqual({ status: 'failed' });
  const waits = [];
  for (const attempts of [1, 78, 79]) {
    await app.sql(`UPDATE ${app.schema}.alerts SET attempts = ${attempts}`);
    await app.skipAhead().then(app.hooks.drain);
    waits.push(...(await app.sql(`SELECT extract(epoch FROM due_at - now())::float8 AS s FROM ${app.schema}.alerts`)));
  }
  expect(waits).toEqual([{ s: expect.closeTo(90, -1.5) }, { s: expect.closeTo(3600, -1.5) }]);
  expect(onAlert).toHaveBeenCalledTimes(4);
  expect(app.logged()).toContain('the pager is down');
});

test("the consumer's timeoutMs is each handler's, unless it has its own", async () => {
  const app = await createApp({ timeoutMs: 50 });
  app.on(forever);
  app.hooks.on('stripe', 'slow', { timeoutMs: 80 }, forever);
  for (const [type, ms] of [
    ['invoice.paid', 50],
    ['slow', 80],
  ]) {
    const event = invoicePaid({ type });
    await app.deliver(event);
    expect((await app.record(event)).errors).toMatchObject([
      { code: 'timeout', message: expect.stringContaining(`${ms} ms`) },
    ]);
  }
});

test('a receiver with no onAlert logs the failure, and leaves the alert to a worker', async () => {
  const app = await createApp({ retry: { maxAttempts: 1 } });
  const receiver = app.twin({ onAlert: undefined });
  receiver.hooks.on('stripe', '*', () => fail());
  await receiver.deliver(invoicePaid());
  expect(receiver.logs.at(-1)).toMatchObject({ level: 'error', status: 'failed' });
  await app.hooks.drain();
  expect(app.alerts).toHaveLength(1);
});
