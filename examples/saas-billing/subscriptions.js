// @ts-check
import { hooks } from './hooks.js';
import { saveSubscription } from './services/subscriptions.js';
import { idOf, stripeApi } from './stripe-api.js';

hooks.on(
  'stripe',
  'customer.subscription.*',
  // Deferred, so that Stripe's delivery does not wait for our call to Stripe.
  { latest: (event) => event.payload.data.object.id, mode: 'deferred' },
  async ({ event, tied }) => {
    const sent = event.payload.data.object;
    // Another event of the same second has been saved, and only Stripe knows which is the newer.
    const subscription = tied ? await stripeApi.subscriptions.retrieve(sent.id) : sent;
    // The price and the period belong to an item. This app sells one to a subscription.
    const [item] = subscription.items.data;

    await saveSubscription({
      id: subscription.id,
      customer: idOf(subscription.customer),
      status: subscription.status,
      price: item?.price.id,
      periodEnd: item?.current_period_end,
    });
  },
);
