import express from 'express';
import { createConsumer } from 'hookonce';
import { toNodeHandler } from 'hookonce/node';
import { stripe } from 'hookonce/providers';
import pg from 'pg';
import { findSecret } from './secrets.js';

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });

const hooks = createConsumer({
  db: pool,
  sources: {
    // Customers who bring their own Stripe account. The route names the tenant, and its secret vouches for that.
    stripe: stripe({ secret: ({ tenant }) => findSecret(pool, tenant), livemode: true }),
    // Connected accounts share one secret, and the signed payload names the tenant. Their test events come here too.
    connect: stripe({
      secret: process.env.STRIPE_CONNECT_SECRET,
      tenant: (event) => event.payload.account,
      livemode: true,
    }),
  },
  outbox: {
    // Call the tenant's mail service here, and give it idempotencyKey so that it can drop a repeat.
    receipt: async ({ tenant, payload, idempotencyKey }) =>
      console.log('Receipt:', JSON.stringify({ tenant, ...payload, idempotencyKey })),
  },
});

// Keys hold within a tenant, so they need not name it. Your own rows must.
const once = (event) => ['credit', event.payload.data.object.id];

async function credit({ event, outbox }) {
  const invoice = event.payload.data.object;
  await pool.query('INSERT INTO ledger VALUES ($1, $2, $3)', [event.tenant, invoice.id, invoice.amount_paid]);
  outbox.add('receipt', { invoice: invoice.id }, { key: invoice.id });
}

hooks.on('stripe', 'invoice.paid', { once }, credit);
hooks.on('connect', 'invoice.paid', { once }, credit);

await hooks.migrate();
await hooks.start();

const app = express();
app.post('/webhooks/stripe/:tenant', toNodeHandler(hooks, 'stripe', { tenant: (request) => request.params.tenant }));
app.post('/webhooks/connect', toNodeHandler(hooks, 'connect'));

const server = app.listen(process.env.PORT ?? 3000, 'localhost', (error) => {
  if (error) throw error;
  console.log(`Listening at http://localhost:${server.address().port}/webhooks`);
});

process.once('SIGTERM', () => {
  // close() leaves a busy keep-alive connection open for as long as its client goes on using it.
  server.prependListener('request', (_, response) => response.setHeader('connection', 'close'));
  server.close(async () => {
    await hooks.stop();
    await pool.end();
  });
});
