import { describe, expect, test } from 'vitest';
import { PermanentFailure, RetryLater, Skip } from '../../src/index.ts';
import { stripe } from '../../src/providers/index.ts';
import { barrier, createApp, fail, NO_BACKOFF, times } from '../support/app.ts';
import { databaseUrl } from '../support/backends.ts';
import { invoicePaid, SECRET } from '../support/stripe.ts';

const DAY = 86_400_000;
const ids = ({ items }) => items.map(({ id }) => id);
const cursorOf = (...position) => Buffer.from(JSON.stringify(position)).toString('base64url');

/** One event in each state, named after it. The completed one has a message. */
async function everyState() {
  const app = await createApp({ sources: { stripe: stripe({ secret: SECRET }), other: stripe({ secret: SECRET }) } });
  const verdicts = { pending: new Error('broke'), failed: new PermanentFailure('no plan'), skipped: new Skip() };
  app.on((context) => (verdicts[context.event.id] ? Promise.reject(verdicts[context.event.id]) : app.pay(context)));
  for (const id of ['completed', 'pending', 'failed', 'skipped']) await app.deliver(invoicePaid({ id }));
  await app.deliver(invoicePaid({ id: 'unhandled', type: 'charge.failed' }), 'other');
  const fix = () => Object.keys(verdicts).map((id) => delete verdicts[id]);
  return { ...app, fix };
}

test('events.list filters, newest first', async () => {
  const app = await everyState();
  const list = (filter) => app.hooks.events.list(filter).then(ids);
  expect(await list()).toEqual(['unhandled', 'skipped', 'failed', 'pending', 'completed']);
  expect(await list({ status: 'skipped' })).toEqual(['unhandled', 'skipped']);
  expect(await list({ status: 'skipped', source: 'stripe' })).toEqual(['skipped']);
  await app.deliver(invoicePaid({ id: 'failed', type: 'x' }), 'other');
  expect(await list({ id: 'failed' })).toEqual(['failed', 'failed']);
  await app.sql(`DELETE FROM ${app.schema}.events WHERE type = 'x'`);
  expect(await list({ reason: 'unhandled' })).toEqual(['unhandled']);
  expect(await list({ type: 'charge.failed' })).toEqual(['unhandled']);
  expect(await list({ type: "x' OR true --\0", source: '\0' })).toEqual([]);
  await app.sql(`UPDATE ${app.schema}.events SET received_at = '2020-01-01Z' WHERE id = 'failed'`);
  expect(await list({ until: new Date('2020-01-01Z') })).toEqual([]);
  expect(await list({ since: new Date('2020-01-01Z'), until: new Date('2021-01-01Z') })).toEqual(['failed']);
  expect(await list({ since: new Date('2021-01-01Z') })).not.toContain('failed');
  const { payload, body, headers, ...summary } = await app.record({ id: 'failed' });
  expect(await app.hooks.events.list({ status: 'failed' })).toEqual({ items: [summary], nextCursor: undefined });
});

test.each(['events', 'messages'])('%s.list pages through equal times, unmoved by new rows', async (table) => {
  const app = await createApp();
  app.on(app.pay);
  await times(9, () => app.deliver(invoicePaid()));
  const time = table === 'events' ? 'received_at' : 'created_at';
  await app.sql(`UPDATE ${app.schema}.${table}
    SET ${time} = '2020-01-01Z'::timestamptz + ascii(right(id::text, 1)) % 2 * interval '1 microsecond'`);
  const { list } = app.hooks[table];
  const all = ids(await list());
  const pages = [await list({ limit: 3 })];
  while (pages.at(-1).nextCursor) {
    await app.deliver(invoicePaid());
    pages.push(await list({ limit: 3, cursor: pages.at(-1).nextCursor }));
  }
  expect(pages.map(ids)).toEqual([all.slice(0, 3), all.slice(3, 6), all.slice(6, 9)]);
});

test("a cursor that is not the list's own is refused", async () => {
  const { hooks } = await createApp();
  const time = '2026-01-01T00:00:00+00:00';
  const wrong = [
    '',
    'x',
    cursorOf(),
    cursorOf(time),
    cursorOf(time, 'a'),
    cursorOf(time, 1, 2),
    cursorOf(time, 'a', '\0'),
  ];
  for (const cursor of [...wrong, cursorOf('2026-02-30T00:00:00+00:00', 'a', 'b'), cursorOf('now', 'a', 'b')]) {
    for (const { list } of [hooks.events, hooks.messages]) await expect(list({ cursor })).rejects.toThrow(/nextCursor/);
  }
});

test('events.retry runs a failed, a pending and a skipped event, and refuses a completed one', async () => {
  const app = await everyState();
  const { retry } = app.hooks.events;
  await expect(retry('stripe', 'completed')).rejects.toMatchObject({
    code: 'invalid_state',
    message: expect.stringContaining('"completed" is completed'),
  });
  await expect(retry('stripe', 'unhandled')).rejects.toMatchObject({ code: 'not_found' });
  app.fix();
  app.hooks.on('other', '*', app.pay);
  for (const id of ['failed', 'pending', 'skipped']) await retry('stripe', id);
  await retry('other', 'unhandled');
  expect(await app.record({ id: 'failed' })).toMatchObject({ status: 'pending', attempts: 0, errors: { length: 1 } });
  await app.hooks.drain();
  expect(await app.balance()).toBe(25_000);
});

test('a retried event gets a fresh set of attempts, and a new alert', async () => {
  const app = await createApp({ retry: NO_BACKOFF });
  const attempts = [];
  app.on(({ attempt }) => fail(attempts.push(attempt)));
  await app.deliver(invoicePaid({ id: 'evt_1' })).then(() => app.hooks.drain());
  await app.hooks.events.retry('stripe', 'evt_1').then(app.hooks.drain);
  expect(attempts).toEqual([1, 2, 3, 1, 2, 3]);
  expect([app.alerts.length, (await app.hooks.stats()).totals.failedAttempts]).toEqual([2, 6]);
});

test('events.skip finishes an unfinished event, leaves a skipped one, and refuses a completed one', async () => {
  const app = await everyState();
  const { skip, list } = app.hooks.events;
  await expect(skip('stripe', 'completed')).rejects.toMatchObject({ code: 'invalid_state' });
  await expect(skip('stripe', 'missing')).rejects.toMatchObject({ code: 'not_found' });
  for (const id of ['failed', 'pending', 'skipped']) await skip('stripe', id);
  await skip('other', 'unhandled');
  expect(ids(await list({ reason: 'manual' }))).toEqual(['unhandled', 'failed', 'pending']);
  app.fix();
  const reply = await app.deliver(invoicePaid({ id: 'failed' }));
  expect(reply).toMatchObject({ body: { status: 'skipped', reason: 'manual' }, replayed: true });
  await app.skipAhead().then(app.hooks.drain);
  expect(await app.balance()).toBe(5000);
});

test('messages.list filters, and messages.retry sends again under the same key', async () => {
  const keys = [];
  let works = false;
  const receipt = ({ idempotencyKey, attempt }) => keys.push([idempotencyKey, attempt]) && (works || fail('refused'));
  const app = await createApp({ outbox: { receipt, ping() {} }, retry: { maxAttempts: 1 } });
  app.on(({ outbox }) => outbox.add('receipt', { total: 5 }, { key: 'in_1' }));
  await app.deliver(invoicePaid({ id: 'evt_1' }));
  await app.hooks.once(['ping'], ({ outbox }) => outbox.add('ping', null));
  await app.hooks.drain();
  const { list, retry } = app.hooks.messages;
  const failed = await list({ status: 'failed' });
  expect(failed.items).toMatchObject([
    {
      kind: 'receipt',
      key: 'in_1',
      source: 'stripe',
      eventId: 'evt_1',
      payload: { total: 5 },
      errors: [{ message: 'refused' }],
    },
  ]);
  expect(await list({ source: 'stripe', eventId: 'evt_1' })).toEqual(failed);
  expect((await list({ kind: 'ping' })).items).toMatchObject([{ status: 'sent', source: undefined, payload: null }]);

  const [id] = ids(failed);
  works = true;
  await retry(id).then(app.hooks.drain);
  expect(keys).toEqual(Array(2).fill([id, 1]));
  await expect(retry(id)).rejects.toMatchObject({
    code: 'invalid_state',
    message: expect.stringContaining('been sent'),
  });
  for (const missing of ['nonsense', crypto.randomUUID()]) {
    await expect(retry(missing)).rejects.toMatchObject({ code: 'not_found' });
  }
});

test('after 1 success, 9 duplicates and 10 failed attempts, stats shows all three', async () => {
  const app = await createApp();
  app.on((context) => (context.event.id === 'broken' ? fail() : app.pay(context)));
  for (const id of ['good', 'broken']) for (let round = 0; round < 10; round++) await app.deliver(invoicePaid({ id }));
  const counts = { completed: 1, skipped: 0, failed: 0, pending: 1, duplicates: 9, failedAttempts: 10 };
  const { totals, days } = await app.hooks.stats();
  expect(totals).toEqual(counts);
  expect(days.at(-1).day).toMatch(/^\d{4}-\d\d-\d\d$/);
});

test('stats counts by the day in UTC, since a time, and shows the backlog', async () => {
  const app = await everyState();
  app.hooks.on('stripe', 'early', () => Promise.reject(new RetryLater('soon', { delayMs: DAY })));
  await app.deliver(invoicePaid({ type: 'early' }));
  await app.sql(`UPDATE ${app.schema}.events SET received_at =
    CASE id WHEN 'failed' THEN '2026-01-01T23:59:59Z' ELSE '2026-01-03T00:00:00Z' END::timestamptz`);
  await app.sql(`UPDATE ${app.schema}.events SET due_at = now() - interval '1 day' WHERE id = 'pending'`);
  const none = { completed: 0, skipped: 0, failed: 0, pending: 0, duplicates: 0, failedAttempts: 0 };
  const third = { ...none, completed: 1, skipped: 2, pending: 2, failedAttempts: 1 };
  expect(await app.hooks.stats()).toEqual({
    totals: { ...third, failed: 1, failedAttempts: 2 },
    days: [
      { day: '2026-01-01', ...none, failed: 1, failedAttempts: 1 },
      { day: '2026-01-03', ...third },
    ],
    backlog: {
      events: { pending: 2, due: 1, failed: 1, oldestDueMs: expect.closeTo(DAY, -5) },
      messages: { pending: 1, due: 1, failed: 0, oldestDueMs: expect.any(Number) },
    },
  });
  expect((await app.hooks.stats({ since: new Date('2026-01-02Z') })).totals).toEqual(third);
  expect(await app.hooks.stats({ since: new Date('2100-01-01Z') })).toMatchObject({ totals: none, days: [] });
});

test('stats and daily_counts stay exact as hours are counted and their events change', async () => {
  const app = await everyState();
  const { sql, schema, hooks } = app;
  await sql(`INSERT INTO ${schema}.events (source, id, type, status, duplicates, received_at)
    SELECT 'stripe', n, 'x', 'completed', n % 3, now() - n * interval '37 minutes' FROM generate_series(1, 100) n`);
  await app.age('events', '3 hours');
  const since = new Date(Date.now() - DAY);
  const expectExact = async () => {
    const count = (status) => `count(*) FILTER (WHERE status = '${status}')::int AS ${status}`;
    const truth = (from) =>
      sql(
        `SELECT (received_at AT TIME ZONE 'UTC')::date::text AS day, ${['completed', 'skipped', 'failed', 'pending'].map(count)},
           sum(duplicates)::int AS duplicates, sum(failures)::int AS "failedAttempts"
           FROM ${schema}.events WHERE received_at >= $1 GROUP BY 1 ORDER BY 1`,
        [from],
      );
    const { days } = await hooks.stats();
    expect(days).toEqual(await truth(new Date(0)));
    expect((await hooks.stats({ since })).days).toEqual(await truth(since));
    const view = await sql(`SELECT to_json(d)::text AS row FROM ${schema}.daily_counts d ORDER BY day`);
    expect(view.map(({ row }) => Object.values(JSON.parse(row)))).toEqual(days.map(Object.values));
  };
  const changes = [
    () => app.deliver(invoicePaid({ id: '90' })),
    () => app.deliver(invoicePaid({ id: 'failed' })),
    () => hooks.events.skip('stripe', 'failed'),
    () => app.deliver(invoicePaid()),
    () => sql(`SELECT ${schema}.import_events('', 'old', '[{"id": "1", "type": "x", "at": "2020-01-01Z"}]')`),
    () => hooks.prune({ idMs: 0 }),
  ];
  for (const change of changes) {
    await expectExact();
    await hooks.drain().then(expectExact);
    expect(await sql(`SELECT FROM ${schema}.stale_hours WHERE hour < now() - interval '2 hours'`)).toEqual([]);
    await change();
  }
  await expectExact();

  // Counted hours are not read again.
  await hooks.drain();
  await sql(`UPDATE ${schema}.hourly_counts SET completed = 7 WHERE hour = '2020-01-01Z'`);
  expect((await hooks.stats()).totals.completed).toBe(7);
});

describe.runIf(databaseUrl)('while the event is running', () => {
  test.each([
    ['skip', 'skipped', 0],
    ['retry', 'completed', 5000],
  ])('events.%s leaves it %s, with a balance of %s', async (method, status, balance) => {
    const app = await createApp();
    const running = barrier();
    app.on({ mode: 'deferred' }, (context) => app.pay(context).then(running.wait));
    await app.deliver(invoicePaid({ id: 'evt_1' }));
    const drained = app.hooks.drain();
    await running.reached;
    await app.hooks.events[method]('stripe', 'evt_1');
    running.open();
    await drained;
    expect([(await app.record({ id: 'evt_1' })).status, await app.balance()]).toEqual([status, balance]);
  });
});

test("messages.retry during a message's last attempt gives it a fresh set", async () => {
  const sending = barrier();
  let calls = 0;
  const receipt = () => ++calls === 1 && sending.wait().then(fail);
  const app = await createApp({ outbox: { receipt }, retry: { maxAttempts: 1 } });
  const drained = app.hooks.once(['welcome'], ({ outbox }) => outbox.add('receipt', {})).then(() => app.hooks.drain());
  await sending.reached;
  await app.hooks.messages.retry((await app.messages())[0].id);
  sending.open();
  await drained;
  expect([(await app.messages())[0].status, app.alerts]).toEqual(['sent', []]);
});
