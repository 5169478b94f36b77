import { describe, expect, test } from 'vitest';
import { driverOf } from '../../src/drivers/driver-of.ts';
import { stripe } from '../../src/providers/index.ts';
import { Database } from '../../src/store/db/database.ts';
import { findTable } from '../../src/store/events/legacy.ts';
import { barrier, consumer, fail } from '../support/app.ts';
import { databaseUrl } from '../support/backends.ts';
import { invoiceEvent, invoicePaid, objectId, SECRET } from '../support/stripe.ts';
import { oldCode, switching, TEXTBOOK } from './old-table.ts';

const NONE = { provider: false, type: false, status: false, response: false, receivedAt: false, completedAt: false };

test("a handler's commit writes the old table too, for that source alone", async () => {
  const app = await switching();
  await app.deliver(invoicePaid({ id: 'evt_1' }));
  await app.deliver(invoicePaid({ id: 'breaks' }));
  await app.deliver(invoicePaid({ id: 'evt_2' }), 'other');
  expect(await app.rows()).toEqual([
    {
      event_id: 'evt_1',
      provider: 'stripe',
      event_type: 'invoice.paid',
      status: 'completed',
      response_body: { status: 'completed' },
      received_at: expect.any(Date),
      completed_at: expect.any(Date),
    },
  ]);
});

test.each(['inline', 'deferred'])(
  '%s, an event that old code completed is not run, and leaves its once key to the one that pays',
  async (mode) => {
    const app = await switching({ handler: { mode, once: (event) => ['credit', objectId(event)] } });
    await app.insert('evt_1', 'completed');
    const reply = await app.deliver(invoiceEvent('in_1', { id: 'evt_1' }));
    expect(reply).toMatchObject({ status: 200, replayed: mode === 'inline' });
    await app.hooks.drain();
    expect([(await app.record({ id: 'evt_1' })).status, await app.balance()]).toEqual(['completed', 0]);
    await app.deliver(invoiceEvent('in_1', { id: 'paid later' })).then(() => app.hooks.drain());
    expect(await app.balance()).toBe(5000);
  },
);

test('an event that old code failed is run, and one that it may be running waits', async () => {
  const app = await switching();
  await Promise.all([app.insert('evt_1', 'failed'), app.insert('evt_2', 'processing')]);
  expect((await app.deliver(invoicePaid({ id: 'evt_1' }))).body).toEqual({ status: 'completed' });
  expect((await app.deliver(invoicePaid({ id: 'evt_2' }))).body).toEqual({ error: 'retry_later' });
  expect((await app.record({ id: 'evt_2' })).errors[0].message).toContain('as "processing"');
  expect((await app.rows()).map(({ status }) => status).sort()).toEqual(['completed', 'processing']);
  expect(await app.balance()).toBe(5000);
});

test.each(['completed', 'failed'])(
  "another provider's %s row with the same id is neither believed nor taken",
  async (status) => {
    const app = await switching();
    await app.insert('1001', status, 'shopify');
    expect((await app.deliver(invoicePaid({ id: '1001' }))).body).toEqual({ status: 'failed' });
    expect(app.alerts).toMatchObject([{ error: expect.stringContaining('under a provider other than "stripe"') }]);
    expect(await app.rows()).toMatchObject([{ provider: 'shopify', status }]);
  },
);

test.each([
  [{ shape: '(id text UNIQUE, at timestamptz NOT NULL DEFAULT now())', columns: { ...NONE, id: 'id' } }],
  [
    {
      name: '"Webhook Event"',
      shape: `(n int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, "eventId" varchar(99), "fr""om" text, "state" $state,
        response_body text, received_at timestamp, UNIQUE ("fr""om", "eventId"))`,
      columns: { id: 'eventId', provider: 'fr"om', status: 'state', type: false, completedAt: false },
      values: { provider: 'Stripe', completed: 'OK', failed: 'ERROR' },
    },
  ],
])('a table of another shape works, and can be imported (%#)', async (options) => {
  const app = await switching(options);
  const event = invoicePaid({ id: "evt'); --" });
  const forget = () => app.sql(`DELETE FROM ${app.schema}.events`);
  await app.deliver(event).then(forget);
  expect((await app.deliver(event)).replayed).toBe(true);
  await forget();
  expect(await app.hooks.importLegacy('stripe')).toEqual({ imported: 1, unfinished: 0, otherProviders: 0 });
  expect([(await app.record(event)).status, await app.balance()]).toEqual(['completed', 5000]);
});

const noKey = TEXTBOOK.replace(' PRIMARY KEY', '');
const byProvider = noKey
  .replace('provider text NOT NULL', 'provider text')
  .replace(/\)$/, ', UNIQUE (provider, event_id))');

test.each([
  [{ shape: null }, /does not exist/],
  [{ shape: noKey }, /no unique key on "event_id"/],
  [{ shape: noKey.replace(/\)$/, ', UNIQUE (event_id, status))') }, /no unique key/],
  [{ shape: noKey.replace(/\)$/, ', UNIQUE (event_id) DEFERRABLE)') }, /no unique key/],
  [{ shape: TEXTBOOK.replace('status', 'state') }, /no column "status".*legacy.columns.status/],
  [{ shape: TEXTBOOK.replace(/\)$/, ', tenant int NOT NULL)') }, /needs a value in "tenant"/],
  [
    { shape: TEXTBOOK.replace('completed_at timestamptz', 'completed_at bigint') },
    /cannot hold what hookonce writes.*bigint/,
  ],
  [{ shape: TEXTBOOK.replace('status text', 'status $state') }, /cannot hold.*"completed"/],
  [{ shape: byProvider, rows: ['STRIPE'] }, /no row with the provider "stripe"/],
  [{ shape: byProvider, rows: ['stripe', null] }, /has NULL in its unique key/],
])(
  'an unfit table is refused with the reason, and its events are kept (%#)',
  async ({ rows = [], ...options }, message) => {
    const app = await switching(options);
    for (const provider of rows) await app.insert('evt_1', 'completed', provider);
    await expect(app.hooks.migrate()).rejects.toThrow(message);
    const event = invoicePaid();
    expect((await app.deliver(event)).status).toBe(500);
    expect(await app.record(event)).toMatchObject({
      status: 'pending',
      errors: [{ message: expect.stringMatching(message) }],
    });
    expect(await app.balance()).toBe(0);
  },
);

test.each([
  [{ source: 'paddle', table: 'a' }, /"legacy.source" must be one of stripe/],
  [{ source: 'stripe', table: 'a; DROP TABLE b' }, /"legacy.table"/],
  [{ source: 'stripe', table: 'a', columns: { id: false } }, /"legacy.columns.id"/],
  [{ source: 'stripe', table: 'a', columns: { eventId: 'id' } }, /no option "legacy.columns.eventId"/],
  [{ source: 'stripe', table: 'a', values: { failed: 'completed' } }, /one status/],
  [Array(2).fill({ source: 'stripe', table: 'a' }), /twice/],
])('a wrong option is named (%#)', (legacy, message) => {
  expect(() => consumer({ legacy })).toThrow(message);
});

test('after importLegacy, the option can be dropped', async () => {
  const app = await switching();
  await app.sql(
    `INSERT INTO ${app.table} SELECT n, 'stripe', 'invoice.paid', 'completed' FROM generate_series(1, 2500) n`,
  );
  await app.deliver(invoicePaid({ id: 'breaks' }));
  await app.deliver(invoicePaid({ id: 'ours' }));
  for (const row of [
    ['breaks', 'completed'],
    ['old', 'completed'],
    ['gave up', 'failed'],
    ['theirs', 'completed', 'paddle'],
  ]) {
    await app.insert(...row);
  }
  expect(await app.hooks.importLegacy('stripe')).toEqual({ imported: 2502, unfinished: 1, otherProviders: 1 });
  expect((await app.hooks.importLegacy('stripe')).imported).toBe(0);
  expect(await app.record({ id: 'old' })).toMatchObject({ type: 'invoice.paid', receivedAt: new Date('2026-01-01Z') });

  app.base.on(app.pay);
  const replayed = [];
  for (const id of ['2500', 'breaks', 'gave up', 'theirs'])
    replayed.push((await app.base.deliver(invoicePaid({ id }))).replayed);
  expect(replayed).toEqual([true, true, false, false]);
  await expect(app.hooks.importLegacy('other')).rejects.toThrow(/no table for the source "other"/);
});

test('an import that recognises no row is refused', async () => {
  const app = await switching();
  await app.insert('evt_1', 'processed', 'Stripe');
  await expect(app.hooks.importLegacy('stripe')).rejects.toThrow(/no row with the provider "stripe".*legacy.values/);
});

describe.runIf(databaseUrl)('beside old code', () => {
  test.each([
    ['commits', () => {}, [0, 5000]],
    ['rolls back', fail, [5000, 0]],
  ])('a copy waits for old code, which %s', async (_, ending, balances) => {
    const app = await switching();
    const running = barrier();
    const event = invoicePaid();
    const old = oldCode(app, event, () => running.wait().then(ending));
    await running.reached;
    const reply = app.deliver(event);
    const blocked = `SELECT FROM pg_stat_activity WHERE wait_event = 'transactionid' AND query LIKE '%${app.schema}%'`;
    await expect.poll(() => app.sql(blocked)).toHaveLength(1);
    running.open();
    expect((await Promise.all([reply, old]))[0].body).toEqual({ status: 'completed' });
    expect([await app.balance(1), await app.balance(2)]).toEqual(balances);
  });
});

test('an import walks a key in the order of its index', async () => {
  const app = await switching({ shape: byProvider });
  const found = await new Database(driverOf(app.db), app.schema, 5000).run(findTable(app.table));
  expect(found.uniqueKeys).toEqual([['provider', 'event_id']]);
});

test('two sources may share a table in which only one has rows', async () => {
  const app = await switching({ shape: byProvider });
  await app.deliver(invoicePaid());
  const sources = { stripe: stripe({ secret: SECRET }), other: stripe({ secret: SECRET }) };
  const { hooks } = app.twin({ sources, legacy: Object.keys(sources).map((source) => ({ source, table: app.table })) });
  await expect(hooks.migrate()).resolves.toBeUndefined();
});
