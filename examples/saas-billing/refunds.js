// @ts-check
/** @import Stripe from 'stripe' */
import { RetryLater, Skip } from 'hookonce';
import { addEntryWithReceipt } from './entries.js';
import { hooks } from './hooks.js';
import { hasEntry, whoPaid } from './services/ledger.js';
import { idOf } from './stripe-api.js';

/**
 * A refund is debited as soon as it is under way, so that the money cannot also be spent. It may yet fail.
 * @param {Stripe.Refund} refund
 */
const kindOf = ({ status }) => (status === 'failed' || status === 'canceled' ? 'refund_failed' : 'refund');

// Not charge.refunded: it carries the charge and a running total, which cannot tell partial refunds apart.
hooks.on(
  'stripe',
  ['refund.created', 'refund.updated', 'refund.failed', 'charge.refund.updated'],
  {
    once: ({ payload }) => [kindOf(payload.data.object), payload.data.object.id],
    // A refund and its failure each look for the other's entry, so they must not run at the same time.
    lock: ({ payload }) => payload.data.object.id,
  },
  async (context) => {
    const refund = context.event.payload.data.object;
    const kind = kindOf(refund);
    const customer = await whoPaid(idOf(refund.payment_intent));
    // A refund can overtake its payment. If that never comes, the event ends failed after 3 days, with an alert.
    if (!customer) throw new RetryLater(`The payment of ${refund.id} has not been credited yet.`);
    const entry = { reference: refund.id, customer, currency: refund.currency };

    if (kind === 'refund') {
      if (await hasEntry('refund_failed', refund.id)) throw new Skip('The refund has since failed.');
      await addEntryWithReceipt(context, { ...entry, kind, cents: -refund.amount });
    } else {
      // If the failure comes first, there is nothing to give back. An entry of 0 stops the debit that comes late.
      const wasDebited = await hasEntry('refund', refund.id);
      await addEntryWithReceipt(context, { ...entry, kind, cents: wasDebited ? refund.amount : 0 });
    }
  },
);
