import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { Skip } from '../../src/index.ts';
import { slack } from '../../src/providers/index.ts';
import { signWebhook } from '../../src/testing/index.ts';
import { createApp, fail, NO_BACKOFF, times } from '../support/app.ts';
import { databaseUrl } from '../support/backends.ts';
import { node } from '../support/processes.ts';
import { drainedApp, idsOf, PENDING, slowApp } from '../support/replies.ts';
import { invoicePaid, post, read, SECRET } from '../support/stripe.ts';

const many = (count) => Array.from({ length: count }, () => invoicePaid());
const deliverAll = (app, events) => Promise.all(events.map((event) => app.deliver(event)));

/** Lets the handlers end, and drains until no event is left. No lease or backoff is skipped. */
async function expectEachOnce(app, events) {
  app.gate.open();
  const unfinished = () =>
    app.sql(`SELECT id FROM ${app.schema}.events WHERE status <> 'completed' AND reason IS DISTINCT FROM 'once'`);
  await expect.poll(() => app.hooks.drain().then(unfinished)).toEqual([]);
  expect(await app.effects()).toEqual(idsOf(events));
  expect(await app.sql(`SELECT id FROM ${app.schema}.events WHERE crashes > 0 OR errors <> '[]'`)).toEqual([]);
}

describe.runIf(databaseUrl)('replies that are never late', () => {
  test('a Slack handler of 5 s is acknowledged within 3, and its one run commits', async () => {
    const app = await createApp({ sources: { slack: slack({ secret: SECRET }) } });
    let runs = 0;
    app.hooks.on('slack', 'app_mention', async ({ tx }) => {
      runs++;
      await app.credit(tx);
      await sleep(5000);
    });
    await app.hooks.start();
    const payload = { type: 'event_callback', event_id: 'Ev1', event: { type: 'app_mention' } };
    const reply = read(app.hooks.handle('slack', signWebhook(app.hooks, { payload }).toRequest()));
    expect(await Promise.race([reply, sleep(3000, 'Slack gave up')])).toMatchObject(PENDING);
    await expect.poll(() => app.hooks.events.get('slack', 'Ev1')).toMatchObject({ status: 'completed', attempts: 1 });
    expect([await app.balance(), runs]).toEqual([5000, 1]);
  });

  test.each([1, 2, 10])(
    'a burst of 300 on a pool of %i is stored in a few commits, and each runs once',
    async (max) => {
      const app = await drainedApp({ connections: max });
      const events = many(300);
      expect(await deliverAll(app, events)).toMatchObject(events.map(() => PENDING));
      const [{ commits }] = await app.sql(
        `SELECT count(DISTINCT received_at)::int AS commits FROM ${app.schema}.events`,
      );
      expect(commits).toBeLessThan(100);
      expect((await app.db.query('SELECT 1')).rowCount).toBe(1);
      await expectEachOnce(app, events);
    },
  );

  test('the application holds every other connection', async () => {
    const app = await drainedApp({ connections: 3 });
    const held = await times(2, () => app.db.connect());
    const events = many(3);
    const replies = await deliverAll(app, events).finally(() => held.map((client) => client.release()));
    expect(replies).toMatchObject([PENDING, PENDING, PENDING]);
    await expectEachOnce(app, events);
  });

  test.each([
    ['batch', { handler: { batch: 10 } }],
    ['batch on a pool of 1', { handler: { batch: 10 }, connections: 1 }],
    ['lock', { handler: { lock: () => 'one customer' } }],
    ['serializable', { handler: { isolation: 'serializable' } }],
    ['a provider that does not retry', { provider: { retries: false } }],
    ['a provider that does not retry, on a pool of 1', { provider: { retries: false }, connections: 1 }],
  ])('%s, with early copies and a worker elsewhere', async (_, options) => {
    const app = await slowApp(options);
    await app.other().hooks.start();
    const events = many(3);
    const replies = await deliverAll(app, [...events, ...events]);
    expect(replies).toMatchObject([...events, ...events].map(() => PENDING));
    await expectEachOnce(app, events);
  });

  test('two events with one once key have one effect', async () => {
    const app = await drainedApp({ handler: { once: () => ['credit', 'in_1'] } });
    const events = many(2);
    expect(await deliverAll(app, events)).toMatchObject([PENDING, PENDING]);
    await expectEachOnce(app, [{ id: expect.any(String) }]);
  });

  test('deferred events, and requests with several, do not wait behind slow handlers', async () => {
    const batch = (body) => body.events ?? [body];
    const app = await drainedApp({ connections: 2, provider: { batch } });
    app.hooks.on('stripe', 'invoice.sent', { mode: 'deferred' }, () => {});
    const [slow, ...listed] = many(3);
    const first = app.deliver(slow);
    await Promise.race([app.gate.reached, first]);
    const others = deliverAll(app, [invoicePaid({ type: 'invoice.sent' }), { events: listed }]);
    expect([await first, ...(await others)]).toMatchObject([PENDING, PENDING, PENDING]);
    await expectEachOnce(app, [slow, ...listed]);
  });

  test('handlers that finish, fail or skip just as their replies come due', async () => {
    const endings = [() => {}, () => fail(), () => Promise.reject(new Skip('not ours'))];
    const dueAt = new Map();
    async function after({ event: { payload }, attempt }) {
      await sleep(Math.max(0, dueAt.get(payload.id) - performance.now()));
      if (attempt === 1) await endings[payload.index % 3]();
    }
    const app = await drainedApp({ after, connections: 32, retry: NO_BACKOFF });
    app.gate.open();
    const events = many(30).map((event, index) => ({ ...event, index }));
    for (const { id, index } of events) dueAt.set(id, performance.now() + 485 + 2 * index);
    const replies = await deliverAll(app, events);
    for (const [index, { status }] of replies.entries()) expect(index % 3 === 1 ? [200, 500] : [200]).toContain(status);
    const statuses = () => app.hooks.drain().then(() => Promise.all(events.map(app.statusOf)));
    await expect.poll(statuses).toEqual(events.map(({ index }) => (index % 3 === 2 ? 'skipped' : 'completed')));
    expect(await app.effects()).toEqual(idsOf(events.filter(({ index }) => index % 3 !== 2)));
  });

  test('an event that a worker found running, and that stop() then rolled back, is not taken for a crash', async () => {
    const app = await drainedApp();
    const worker = app.other();
    const event = invoicePaid();
    expect(await app.deliver(event)).toMatchObject(PENDING);
    await worker.hooks.drain();
    await app.hooks.stop();
    app.gate.open();
    await worker.hooks.drain();
    expect([await app.statusOf(event), await app.effects()]).toEqual(['completed', [event.id]]);
  });

  async function acknowledgedByProcess() {
    const app = await drainedApp();
    app.gate.open();
    const env = { DATABASE_URL: databaseUrl, SCHEMA: app.schema, SECRET };
    const child = node(['test/fixtures/slow-receiver.js'], { env });
    const [url] = await child.printed(/http:\S+/);
    const event = invoicePaid();
    expect(await post(url, event)).toMatchObject(PENDING);
    return { app, child, event, url };
  }

  test('the process is killed after its 200', async () => {
    const { app, child, event } = await acknowledgedByProcess();
    await child.kill();
    await expect.poll(app.openWrites).toBe(0);
    await expectEachOnce(app, [event]);
  });

  test('the process is frozen after its 200 by a host that it does not know, and thawed later', async () => {
    const { app, child, event, url } = await acknowledgedByProcess();
    void child.kill('SIGSTOP');
    await app.hooks.drain();
    // The server ends the idle transaction, a second after timeoutMs.
    await expect.poll(app.openWrites).toBe(0);
    await app.skipAhead();
    await app.hooks.drain();
    void child.kill('SIGCONT');
    await expect.poll(() => post(url, event)).toMatchObject({ status: 200, replayed: true });
    expect(await app.record(event)).toMatchObject({ status: 'completed', attempts: 1, errors: [] });
    expect(await app.effects()).toEqual([event.id]);
  });
});
