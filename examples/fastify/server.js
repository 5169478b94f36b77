import Fastify from 'fastify';
import { createConsumer, RetryLater } from 'hookonce';
import { kyselyDriver } from 'hookonce/drivers';
import { toFastifyPlugin } from 'hookonce/fastify';
import { stripe } from 'hookonce/providers';
import { Kysely, PostgresDialect } from 'kysely';
import pg from 'pg';

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
const db = new Kysely({ dialect: new PostgresDialect({ pool }) });

const hooks = createConsumer({
  db: kyselyDriver(db, { pool }),
  sources: { stripe: stripe({ secret: process.env.STRIPE_WEBHOOK_SECRET }) },
  outbox: {
    // Call your mail service here, and give it idempotencyKey so that it can drop a repeat.
    receipt: async ({ payload, idempotencyKey }) => console.log('Receipt:', JSON.stringify(payload), idempotencyKey),
  },
});

hooks.on('stripe', 'invoice.paid', async ({ event, outbox }) => {
  const invoice = event.payload.data.object;
  const { numUpdatedRows } = await db
    .updateTable('accounts')
    .set((eb) => ({ balance: eb('balance', '+', invoice.amount_paid) }))
    .where('customer_id', '=', invoice.customer)
    .executeTakeFirst();
  if (!numUpdatedRows) throw new RetryLater('the account does not exist yet');
  outbox.add('receipt', { invoice: invoice.id });
});

await hooks.migrate();
await hooks.start();

const app = Fastify();
app.register(toFastifyPlugin(hooks, 'stripe'), { prefix: '/webhooks/stripe' });
app.addHook('onClose', async () => {
  await hooks.stop();
  await db.destroy();
});

const address = await app.listen({ port: Number(process.env.PORT ?? 3000) });
console.log(`Listening at ${address}/webhooks/stripe`);

process.once('SIGTERM', () => app.close());
