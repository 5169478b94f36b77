import client from 'prom-client';
import { describe, expect, onTestFinished, test } from 'vitest';
import { instrumentPrometheus } from '../../src/metrics/index.ts';
import { defineProvider, stripe } from '../../src/providers/index.ts';
import { barrier, createApp, fail, NO_BACKOFF } from '../support/app.ts';
import { databaseUrl, defaultBackend } from '../support/backends.ts';
import { invoicePaid, objectId, SECRET, signed } from '../support/stripe.ts';

const DEFINITION = {
  name: 'shop',
  signature: { headers: { 'Stripe-Signature': 't={timestamp},v1={signature}' }, signs: '{timestamp}.{body}' },
  id: ({ payload }) => payload.order,
  type: 'type',
  retryFields: ['meta.attempt'],
};

const refund = (amount, fields) => ({ order: 'o1', type: 'refund', amount, meta: { attempt: 1, shop: 1 }, ...fields });

async function shop(definition, options = {}) {
  const app = await createApp({
    sources: { stripe: defineProvider({ ...DEFINITION, ...definition })({ secret: SECRET }) },
  });
  const runs = [];
  const state = { isBroken: false };
  app.hooks.on('stripe', ['refund', 'chargeback'], options, ({ event }) => {
    runs.push(`${event.type} ${event.payload.amount}`);
    if (state.isBroken) fail();
  });
  const warnings = () => app.logs.filter(({ message }) => message.includes('content differs'));
  return { ...app, runs, state, warnings, stored: () => app.hooks.events.get('stripe', 'o1') };
}

test('a duplicate that differs in more than a retry changes is counted and logged, with no values', async () => {
  const app = await shop();
  const registry = new client.Registry();
  instrumentPrometheus(app.hooks, { client, registry });
  const retry = '{ "meta": { "shop": 1, "attempt": 2 }, "amount": 987001, "type": "refund", "order": "o1" }';
  for (const copy of [refund(987001), refund(987001), retry]) await app.deliver(copy);
  expect(await app.stored()).not.toHaveProperty('differingDuplicates');
  expect(app.warnings()).toEqual([]);

  for (const other of [refund(987002), refund(987001, { meta: { shop: 2 } })])
    expect((await app.deliver(other)).replayed).toBe(true);
  expect(await app.stored()).toMatchObject({ duplicates: 4, differingDuplicates: 2, payload: refund(987001) });
  expect(app.warnings()).toMatchObject([0, 1].map(() => ({ level: 'warn', source: 'stripe', eventId: 'o1' })));
  expect(app.logged()).not.toContain('98700');
  expect(await registry.metrics()).toMatch(/^hookonce_differing_duplicates_total\{.*source="stripe".*\} 2$/m);
});

test('duplicates that differ raise one alert an hour for their source, and true retries none', async () => {
  const app = await shop();
  const alertsAfter = async (...events) => {
    for (const event of events) await app.deliver(event);
    await app.hooks.drain();
    return app.alerts;
  };
  expect(await alertsAfter(refund(987001), refund(987001))).toEqual([]);
  const alert = { kind: 'differing_duplicate', source: 'stripe', eventId: 'o1', message: expect.any(String) };
  expect(await alertsAfter(refund(987002))).toEqual([alert]);
  expect(await alertsAfter(refund(987003))).toEqual([alert]);
  await app.age('marks', '1 hour');
  expect(await alertsAfter(refund(987004))).toEqual([alert, alert]);
  expect(JSON.stringify(app.alerts)).not.toContain('98700');
});

describe.each([
  ['inline', {}, {}],
  ['deferred', {}, { mode: 'deferred' }],
  ['from a provider that never retries', { retries: false }, {}],
])('%s', (_, definition, options) => {
  test.each(['failed', 'pending'])('another event with its id does not replace one that is %s', async (status) => {
    const app = await shop(definition, {
      ...options,
      retry: status === 'failed' ? { maxAttempts: 1 } : { backoffMs: () => 1e6 },
    });
    app.state.isBroken = true;
    await app.deliver(refund(1));
    await app.hooks.drain();
    expect(await app.stored()).toMatchObject({ status });
    app.state.isBroken = false;
    for (const other of [refund(2), refund(3, { type: 'chargeback' })])
      expect((await app.deliver(other)).status).toBe(200);
    expect(await app.stored()).toMatchObject({ type: 'refund', payload: refund(1), differingDuplicates: 2 });
    await app.hooks.drain();
    expect(app.runs).toEqual(['refund 1', 'refund 1']);
    expect(await app.stored()).toMatchObject({ status: 'completed', payload: refund(1) });
  });
});

test('a true retry still runs a failed event inline, and one with a handler replaces one that had none', async () => {
  const app = await shop({}, { retry: NO_BACKOFF });
  await app.deliver(refund(1, { type: 'created' }));
  app.state.isBroken = true;
  await app.deliver(refund(1));
  app.state.isBroken = false;
  expect((await app.deliver(refund(1, { meta: { attempt: 2, shop: 1 } }))).body).toEqual({ status: 'completed' });
  expect([(await app.stored()).type, app.warnings()]).toEqual(['refund', []]);
});

test('two members of one batch with one id are compared too', async () => {
  const app = await shop({ batch: (body) => body.events });
  await app.deliver({ events: [refund(1), refund(1), refund(2)] });
  expect(await app.stored()).toMatchObject({ payload: refund(1), duplicates: 2, differingDuplicates: 1 });
});

test('an id in an unsigned header is compared, with the type', async () => {
  const app = await shop({ id: { header: 'X-Id' }, type: { header: 'X-Type' } });
  for (const type of ['refund', 'refund', 'chargeback'])
    await app.send(signed(refund(1), { headers: { 'X-Id': 'o1', 'X-Type': type } }));
  expect(await app.stored()).toMatchObject({ duplicates: 2, differingDuplicates: 1 });
});

test("the option id is compared, and a vendor's own signed id is not", async () => {
  const sources = { stripe: stripe({ secret: SECRET }), chosen: stripe({ secret: SECRET, id: objectId }) };
  const app = await createApp({ sources });
  const event = invoicePaid({ pending_webhooks: 2 });
  for (const source of Object.keys(sources)) {
    app.hooks.on(source, '*', () => {});
    for (const changes of [{}, { pending_webhooks: 1 }, { created: 1 }])
      await app.deliver({ ...event, ...changes }, source);
  }
  expect((await app.record(event)).differingDuplicates).toBeUndefined();
  expect(await app.hooks.events.get('chosen', 'in_1')).toMatchObject({ duplicates: 2, differingDuplicates: 1 });
});

test.runIf(databaseUrl)('an event that is stored while another with its id is running is not overwritten', async () => {
  const app = await shop({}, { mode: 'deferred' });
  const [other, running] = [app.twin(), barrier()];
  other.hooks.on('stripe', 'refund', running.wait);
  const inline = other.deliver(refund(2));
  await running.reached;
  await app.deliver(refund(1));
  running.open();
  await inline;
  await other.hooks.stop();
  await app.hooks.drain();
  expect(await app.stored()).toMatchObject({ payload: refund(1), differingDuplicates: 1 });
  expect(app.runs).toEqual(['refund 1']);
});

test.runIf(databaseUrl)('nor is one whose store began before that attempt, and commits during it', async () => {
  const app = await shop({}, { mode: 'deferred' });
  const [other, running] = [app.twin(), barrier()];
  other.hooks.on('stripe', 'refund', running.wait);
  const store = await defaultBackend.connect(1).connect();
  onTestFinished(() => store.release(true));
  const body = Buffer.from(JSON.stringify(refund(1)));
  const row = { id: 'o1', type: 'refund', headers: '{}', start: 0, length: body.length, status: 'pending' };
  await store.query('BEGIN');
  await store.query(`SELECT ${app.schema}.store_events('', 'stripe', $1, $2, 1, '{}', NULL, false)`, [
    JSON.stringify([row]),
    body,
  ]);
  const inline = other.deliver(refund(2));
  await running.reached;
  await store.query('COMMIT');
  running.open();
  await inline;
  await other.hooks.stop();
  await app.hooks.drain();
  expect(await app.stored()).toMatchObject({ payload: refund(1), differingDuplicates: 1 });
  expect(app.runs).toEqual(['refund 1']);
});

test.each([
  ['alone', {}],
  ['in a batch', { batch: 4 }],
])('a retry of a waiting event runs once %s, and its delivery is the one on record', async (_, options) => {
  const app = await shop({}, { mode: 'deferred' });
  const orders = ['o1', 'o2', 'o3', 'o4'];
  for (const order of orders) await app.deliver(refund(1, { order }));
  const other = app.twin();
  const runs = [];
  other.hooks.on('stripe', 'refund', options, ({ event }) => void runs.push(event.id));
  const meta = { attempt: 2, shop: 1 };
  await Promise.all(orders.map((order) => other.deliver(refund(1, { order, meta }))));
  expect(runs.sort()).toEqual(orders);
  const rows = await app.sql(`SELECT status, left(headers, 1) AS start, payload FROM ${app.schema}.events`);
  expect(rows.map(({ status, start, payload }) => [status, start, JSON.parse(Buffer.from(payload)).meta])).toEqual(
    orders.map(() => ['completed', '{', meta]),
  );
});
