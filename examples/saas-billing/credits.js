// @ts-check
/** @import { OnceKey } from 'hookonce' */
/** @import Stripe from 'stripe' */
/** @import { Context } from './entries.js' */
import { Skip } from 'hookonce';
import { addEntryWithReceipt } from './entries.js';
import { hooks } from './hooks.js';
import { notePayment } from './services/ledger.js';
import { idOf } from './stripe-api.js';

/**
 * Names the credit for an invoice or a Checkout Session, whoever asks for it. Never change it: under a new key, an old
 * payment counts as new.
 * @param {{ id: string }} paidFor
 * @returns {OnceKey}
 */
export const creditKey = ({ id }) => ['credit', id];

/**
 * @param {Context} context
 * @param {Stripe.Invoice | Stripe.Checkout.Session} paidFor
 * @param {number | null} cents
 */
export async function credit(context, { id, customer, currency }, cents) {
  if (!cents) throw new Skip(`${id} has no amount to credit.`);
  await addEntryWithReceipt(context, { kind: 'credit', reference: id, customer: idOf(customer), cents, currency });
}

// One payment fires both, under two event ids.
hooks.on(
  'stripe',
  ['invoice.paid', 'invoice.payment_succeeded'],
  { once: (event) => creditKey(event.payload.data.object) },
  async (context) => {
    const invoice = context.event.payload.data.object;
    await credit(context, invoice, invoice.amount_paid);
  },
);

// An invoice's own events do not name its PaymentIntent. This one does.
hooks.on('stripe', 'invoice_payment.paid', async ({ event }) => {
  const { payment, invoice } = event.payload.data.object;
  await notePayment(idOf(payment.payment_intent), idOf(invoice));
});

hooks.on(
  'stripe',
  ['checkout.session.completed', 'checkout.session.async_payment_succeeded'],
  { once: (event) => creditKey(event.payload.data.object) },
  async (context) => {
    const session = context.event.payload.data.object;
    if (session.mode !== 'payment') throw new Skip('It is not a one-off purchase.');
    if (session.invoice_creation?.enabled) throw new Skip('Its invoice is credited instead.');
    // A bank debit completes the session days before it pays. Skip leaves the key free for the event that follows.
    if (session.payment_status !== 'paid') throw new Skip('It is not paid.');

    await credit(context, session, session.amount_total);
    await notePayment(idOf(session.payment_intent), session.id);
  },
);
