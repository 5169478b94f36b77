// Compiled against the built package, never run.
import type { PGlite, Transaction } from '@electric-sql/pglite';
import { type Consumer, createConsumer, keyFromFields, type Message } from 'hookonce';
import { gzipArchive } from 'hookonce/archive';
import { createDashboard } from 'hookonce/dashboard';
import { pgliteDriver } from 'hookonce/drivers';
import { toNodeHandler } from 'hookonce/node';
import { defineProvider, stripe } from 'hookonce/providers';
import type { ClientBase, Pool, PoolClient } from 'pg';
import type Stripe from 'stripe';
import * as v from 'valibot';
import { expectTypeOf } from 'vitest';
import { z } from 'zod';

declare const db: Pool;
declare const pglite: PGlite;
const secret = process.env.SECRET;

const typed = createConsumer({
  db,
  sources: {
    stripe: stripe<Stripe.Event>({ secret }),
    thin: stripe<Stripe.V2.Core.EventNotification>({ secret: [secret, 'whsec_old'] }),
    untyped: stripe({ secret }),
  },
  outbox: {
    receipt: async ({ payload }: Message<{ invoice: string }>) => payload.invoice,
    anything: async ({ payload }) => expectTypeOf(payload).toBeUnknown(),
  },
  logger: console,
  onAlert: (alert) => alert.kind === 'event_failed' && alert.eventId,
});

typed.on('stripe', 'invoice.paid', ({ event, tx, outbox }) => {
  expectTypeOf(event.source).toEqualTypeOf<'stripe'>();
  expectTypeOf(event.type).toEqualTypeOf<'invoice.paid'>();
  expectTypeOf(event.payload).toEqualTypeOf<Stripe.InvoicePaidEvent>();
  expectTypeOf(tx).toEqualTypeOf<PoolClient>();
  tx satisfies ClientBase;
  outbox.add('receipt', { invoice: event.payload.data.object.id }, { key: event.id, delayMs: 1 });
  outbox.add('anything', 7);
  // @ts-expect-error: no such kind
  outbox.add('refund', {});
  // @ts-expect-error: not this kind's payload
  outbox.add('receipt', { invoice: 7 });
});

typed.on('stripe', ['charge.failed', 'customer.created'], { timeoutMs: 1, retry: { maxAttempts: 1 } }, ({ event }) => {
  expectTypeOf(event.type).toEqualTypeOf<'charge.failed' | 'customer.created'>();
  if (event.type === 'charge.failed') expectTypeOf(event.payload).toEqualTypeOf<Stripe.ChargeFailedEvent>();
});

typed.on('stripe', 'customer.subscription.*', ({ event }) => {
  expectTypeOf(event.payload.data.object).toEqualTypeOf<Stripe.Subscription>();
});

typed.on('stripe', '*', ({ event }) => {
  expectTypeOf(event.type).toEqualTypeOf<Stripe.Event['type']>();
});

typed.on('thin', 'v1.billing.meter.error_report_triggered', ({ event }) => {
  expectTypeOf(event.payload.related_object.id).toBeString();
});

typed.on('untyped', ['any.name', 'any.prefix.*'], ({ event }) => {
  expectTypeOf(event.payload.data.object.id).toBeString();
  expectTypeOf(event.payload.data.object.amount_paid).toBeUnknown();
});

expectTypeOf((await typed.events.get('stripe', 'evt_1'))?.payload).toEqualTypeOf<Stripe.Event | undefined>();
toNodeHandler(typed, 'thin');

typed.on(
  'stripe',
  'invoice.paid',
  { mode: 'deferred', once: (e) => ['credit', e.payload.data.object.id, 7] },
  () => {},
);
typed.on(
  'stripe',
  'invoice.voided',
  { once: (e) => e.payload.livemode && keyFromFields('void', { id: e.id }) },
  () => {},
);
typed.on(
  'stripe',
  'customer.subscription.*',
  { latest: (e) => e.payload.data.object.id, lock: () => false },
  (context) => {
    expectTypeOf(context.tied).toBeBoolean();
    expectTypeOf(context.event.payload.data.object).toEqualTypeOf<Stripe.Subscription>();
  },
);
// @ts-expect-error: a part that may be null
typed.on('stripe', 'invoice.paid', { once: (e) => ['credit', e.payload.data.object.number] }, () => {});
// @ts-expect-error: a key that may be null
typed.on('stripe', 'invoice.paid', { lock: (e) => e.payload.data.object.number }, () => {});
// @ts-expect-error: a key function may not be async
typed.on('stripe', 'invoice.paid', { latest: async () => 'key' }, () => {});

typed.on(
  'untyped',
  'zod',
  { once: (e) => ['credit', e.payload.amount], payload: z.object({ amount: z.string().transform(Number) }) },
  ({ event }) => {
    expectTypeOf(event.type).toEqualTypeOf<'zod'>();
    expectTypeOf(event.payload).toEqualTypeOf<{ amount: number }>();
  },
);
typed.on('stripe', 'charge.*', { payload: v.object({ id: v.string() }), lock: (e) => e.payload.id }, ({ event }) => {
  expectTypeOf(event.payload).toEqualTypeOf<{ id: string }>();
});

const credited = await typed.once(['credit', 'in_1'], async ({ tx, outbox }) => {
  expectTypeOf(tx).toEqualTypeOf<PoolClient>();
  outbox.add('receipt', { invoice: 'in_1' });
  return 5000;
});
if (credited.ran) expectTypeOf(credited.result).toBeNumber();
// @ts-expect-error: a key is a list
typed.once('credit:in_1', () => {});
// @ts-expect-error: no such source
typed.events.retry('paddle', 'evt_1');

createConsumer({ db, sources: { stripe: stripe({ secret }) }, retention: { archive: gzipArchive('archive') } });

// @ts-expect-error: no such source
typed.on('paddle', '*', () => {});
// @ts-expect-error: no such type
typed.on('stripe', 'invoice.payed', () => {});
// @ts-expect-error: no such prefix
typed.on('stripe', 'invoices.*', () => {});
// @ts-expect-error: no such source
typed.handle('paddle', new Request('http://localhost/'));
// @ts-expect-error: no such source
toNodeHandler(typed, 'paddle');
// @ts-expect-error: a URL is not a pool
createConsumer({ db: 'postgres://localhost/', sources: {} });

createConsumer({ db: pgliteDriver(pglite), sources: { stripe: stripe({ secret }) } }).on('stripe', '*', (context) => {
  expectTypeOf(context.tx).toEqualTypeOf<Transaction>();
  expectTypeOf(context.event.payload.data.object.id).toBeString();
  // @ts-expect-error: there is no outbox
  context.outbox.add('receipt', {});
});

// Senders with no annotation at all still give their kinds.
createConsumer({
  db,
  sources: { stripe: stripe({ secret }) },
  outbox: { receipt: ({ attempt }) => attempt, ping: () => {} },
}).on('stripe', '*', ({ outbox }) => {
  outbox.add('receipt', {});
  outbox.add('ping', null);
  // @ts-expect-error: no such kind
  outbox.add('refund', {});
});

// Any consumer is a plain `Consumer`, which every function that takes a consumer accepts.
const plain: Consumer[] = [
  typed,
  createConsumer({ db: pgliteDriver(pglite), sources: { stripe: stripe({ secret }) } }),
];
for (const hooks of plain) {
  toNodeHandler(hooks, 'stripe');
  createDashboard(hooks, { token: secret });
  hooks.on('stripe', 'invoice.paid', ({ event, tx }) => {
    expectTypeOf(event.payload).toBeUnknown();
    expectTypeOf(tx).toBeUnknown();
  });
}

// @ts-expect-error: the function has not been called
createConsumer({ db, sources: { stripe } });
// @ts-expect-error: a provider's members are internal
stripe({ secret }).verify;
// @ts-expect-error: only hookonce's own providers have quirks
defineProvider({ name: 'acme', signature: { headers: {} }, id: 'id', type: 'type', quirks: {} });
