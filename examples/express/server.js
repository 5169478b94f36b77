import express from 'express';
import { createConsumer, RetryLater } from 'hookonce';
import { toNodeHandler } from 'hookonce/node';
import { stripe } from 'hookonce/providers';
import pg from 'pg';

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });

// Ordinary service code. When a handler calls it, its query runs in the event's transaction.
async function creditAccount(customer, cents) {
  const sql = 'UPDATE accounts SET balance = balance + $1 WHERE customer_id = $2';
  const { rowCount } = await pool.query(sql, [cents, customer]);
  return rowCount === 1;
}

const hooks = createConsumer({
  db: pool,
  sources: { stripe: stripe({ secret: process.env.STRIPE_WEBHOOK_SECRET }) },
  outbox: {
    // Call your mail service here, and give it idempotencyKey so that it can drop a repeat.
    receipt: async ({ payload, idempotencyKey }) => console.log('Receipt:', JSON.stringify(payload), idempotencyKey),
  },
});

hooks.on('stripe', 'invoice.paid', async ({ event, outbox }) => {
  const invoice = event.payload.data.object;
  const isCredited = await creditAccount(invoice.customer, invoice.amount_paid);
  if (!isCredited) throw new RetryLater('the account does not exist yet');
  outbox.add('receipt', { invoice: invoice.id });
});

await hooks.migrate();
await hooks.start();

const app = express();
// Before express.json(), since the signature covers the raw body.
app.post('/webhooks/stripe', toNodeHandler(hooks, 'stripe'));
app.use(express.json());

const server = app.listen(process.env.PORT ?? 3000, 'localhost', (error) => {
  if (error) throw error;
  console.log(`Listening at http://localhost:${server.address().port}/webhooks/stripe`);
});

process.once('SIGTERM', () => {
  // close() leaves a busy keep-alive connection open for as long as its client goes on using it.
  server.prependListener('request', (_, response) => response.setHeader('connection', 'close'));
  server.close(async () => {
    await hooks.stop();
    await pool.end();
  });
});
