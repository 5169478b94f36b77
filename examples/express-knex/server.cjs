const express = require('express');
const { createConsumer, RetryLater } = require('hookonce');
const { knexDriver } = require('hookonce/drivers');
const { toNodeHandler } = require('hookonce/node');
const { stripe } = require('hookonce/providers');
const knex = require('knex')({ client: 'pg', connection: process.env.DATABASE_URL });

const hooks = createConsumer({
  db: knexDriver(knex),
  sources: { stripe: stripe({ secret: process.env.STRIPE_WEBHOOK_SECRET }) },
  outbox: {
    // Call your mail service here, and give it idempotencyKey so that it can drop a repeat.
    receipt: async ({ payload, idempotencyKey }) => console.log('Receipt:', JSON.stringify(payload), idempotencyKey),
  },
});

hooks.on('stripe', 'invoice.paid', async ({ event, outbox }) => {
  const { id, customer, amount_paid } = event.payload.data.object;
  const updated = await knex('accounts').where({ customer_id: customer }).increment('balance', amount_paid);
  if (!updated) throw new RetryLater('the account does not exist yet');
  outbox.add('receipt', { invoice: id });
});

const app = express();
// For an app whose parser must come first: it keeps the signed bytes. Its limit then applies to webhooks too.
app.use(express.json({ limit: '1mb', verify: (request, _, rawBody) => Object.assign(request, { rawBody }) }));
app.post('/webhooks/stripe', toNodeHandler(hooks, 'stripe'));

async function main() {
  await hooks.migrate();
  await hooks.start();
  const server = app.listen(process.env.PORT ?? 3000, 'localhost').on('listening', () => {
    console.log(`Listening at http://localhost:${server.address().port}/webhooks/stripe`);
  });
  process.once('SIGTERM', () => {
    // close() leaves a busy keep-alive connection open for as long as its client goes on using it.
    server.prependListener('request', (_, response) => response.setHeader('connection', 'close'));
    server.close(() => hooks.stop().then(() => knex.destroy()));
  });
}

main();
