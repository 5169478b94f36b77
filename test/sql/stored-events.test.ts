import { describe, expect, test } from 'vitest';
import { createApp } from '../support/app.ts';
import { databaseUrl } from '../support/backends.ts';
import { invoicePaid } from '../support/stripe.ts';
import { caller } from './support.ts';

const rowOf = async ({ sql, schema }) => (await sql(`SELECT status, headers, payload FROM ${schema}.events`))[0];

describe.runIf(databaseUrl)('complete', () => {
  test.each([
    ['no body', () => null],
    ['the same body', (event) => JSON.stringify(event)],
    ['another body', () => '{}'],
  ])('with %s keeps the delivery and the subjects that Node has stored since the claim', async (_, bodyOf) => {
    const app = await createApp();
    const sql = await caller(app);
    const event = invoicePaid();
    app.on({ mode: 'deferred' }, app.pay);
    const stored = await sql.transaction(async () => {
      await sql.call(`claim('stripe', $1)`, event.id);
      await app.deliver(event);
      const row = await rowOf(app);
      await sql.call(`complete('stripe', $1, 'invoice.paid', $2, subjects => '{order_1}')`, event.id, bodyOf(event));
      return row;
    });
    expect(stored).toMatchObject({ status: 'pending', headers: expect.stringContaining('content-type') });
    expect(await rowOf(app)).toEqual({ ...stored, status: 'completed' });
    for (const subject of ['cus_1', 'order_1'])
      expect(JSON.stringify(await app.hooks.events.list({ subject })), subject).toContain(event.id);
  });

  test('stores its body if that of an unhandled event has been pruned', async () => {
    const app = await createApp();
    const sql = await caller(app);
    const event = invoicePaid({ type: 'invoice.voided' });
    app.on(app.pay);
    await app.deliver(event);
    await app.age('events', '60 days');
    await app.hooks.prune();
    expect(await rowOf(app)).toEqual({ status: 'skipped', headers: null, payload: null });
    await sql.transaction(async () => {
      await sql.call(`claim('stripe', $1)`, event.id);
      await sql.call(`complete('stripe', $1, 'invoice.voided', $2)`, event.id, JSON.stringify(event));
    });
    const { status, headers, payload } = await rowOf(app);
    expect([status, JSON.parse(headers), JSON.parse(payload)]).toEqual([
      'completed',
      { ':id': event.id, ':type': event.type },
      event,
    ]);
  });
});
