// @ts-check
/** @import Stripe from 'stripe' */
import { createConsumer } from 'hookonce';
import { resendSender } from 'hookonce/email';
import { stripe } from 'hookonce/providers';
import { onAlert } from './alerts.js';
import { config } from './config.js';
import { pool } from './services/db.js';

// In TypeScript, this is just stripe<Stripe.Event>({ secret }).
const typedStripe = /** @type {typeof stripe<Stripe.Event>} */ (stripe);

export const hooks = createConsumer({
  // When a handler calls a service, its queries on this pool run in the event's transaction.
  db: pool,
  sources: { stripe: typedStripe({ secret: config.stripe.webhookSecret }) },
  outbox: { receipt: resendSender(config.resend) },
  onAlert,
});
