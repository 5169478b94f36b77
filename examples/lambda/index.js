import { eq, sql } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/node-postgres';
import { bigint, pgTable, text } from 'drizzle-orm/pg-core';
import { createConsumer, RetryLater } from 'hookonce';
import { drizzleDriver } from 'hookonce/drivers';
import { toLambdaHandler } from 'hookonce/lambda';
import { stripe } from 'hookonce/providers';
import pg from 'pg';

const accounts = pgTable('accounts', {
  customerId: text('customer_id').primaryKey(),
  balance: bigint({ mode: 'number' }).notNull(),
});

// An instance serves one request at a time. DATABASE_URL should name a pooler.
const db = drizzle(new pg.Pool({ connectionString: process.env.DATABASE_URL, max: 1 }));

const hooks = createConsumer({
  db: drizzleDriver(db),
  sources: { stripe: stripe({ secret: process.env.STRIPE_WEBHOOK_SECRET }) },
  timeoutMs: 10_000,
  outbox: {
    // Call your mail service here, and give it idempotencyKey so that it can drop a repeat.
    receipt: async ({ payload, idempotencyKey }) => console.log('Receipt:', JSON.stringify(payload), idempotencyKey),
  },
});

hooks.on('stripe', 'invoice.paid', async ({ event, outbox }) => {
  const invoice = event.payload.data.object;
  const { rowCount } = await db
    .update(accounts)
    .set({ balance: sql`${accounts.balance} + ${invoice.amount_paid}` })
    .where(eq(accounts.customerId, invoice.customer));
  if (!rowCount) throw new RetryLater('the account does not exist yet');
  outbox.add('receipt', { invoice: invoice.id });
});

/** Behind a function URL or API Gateway. */
export const webhook = toLambdaHandler(hooks, 'stripe');

/** On a schedule, every minute, with a function timeout of 60 s. It sends the receipts and runs the retries. */
export const drain = () => hooks.drain({ budgetMs: 40_000 });

/** Invoked by each deploy. */
export const migrate = () => hooks.migrate();
