// Stripe's objects, with the fields that Stripe sends. Ids are random, as real ones are, so they do not compress.
import { randomBytes } from 'node:crypto';

export const randomId = (prefix, length = 24) =>
  `${prefix}_${randomBytes(length).toString('base64url').slice(0, length)}`;
export const nulls = (names) => Object.fromEntries(names.split(' ').map((name) => [name, null]));

function line(invoice, amount, now, subscription) {
  return {
    id: randomId('il'),
    object: 'line_item',
    amount,
    currency: 'usd',
    description: '1 × Team plan (billed monthly)',
    discount_amounts: [],
    discountable: true,
    discounts: [],
    invoice,
    livemode: true,
    metadata: {},
    parent: {
      invoice_item_details: null,
      subscription_item_details: {
        invoice_item: null,
        proration: false,
        proration_details: { credited_items: null },
        subscription,
        subscription_item: randomId('si', 14),
      },
      type: 'subscription_item_details',
    },
    period: { end: now + 2_592_000, start: now },
    pretax_credit_amounts: [],
    pricing: {
      price_details: { price: randomId('price'), product: randomId('prod', 14) },
      type: 'price_details',
      unit_amount_decimal: String(amount),
    },
    quantity: 1,
    taxes: [],
  };
}

function invoice(customer, amount, now) {
  const [id, subscription, link] = [randomId('in'), randomId('sub'), randomId('live', 120)];
  return {
    id,
    object: 'invoice',
    account_country: 'US',
    account_name: 'Example, Inc.',
    amount_due: amount,
    amount_overpaid: 0,
    amount_paid: amount,
    amount_remaining: 0,
    amount_shipping: 0,
    attempt_count: 1,
    attempted: true,
    auto_advance: false,
    automatic_tax: { enabled: false, ...nulls('disabled_reason liability provider status') },
    billing_reason: 'subscription_cycle',
    collection_method: 'charge_automatically',
    created: now,
    currency: 'usd',
    customer,
    customer_email: `${customer}@example.com`,
    customer_tax_exempt: 'none',
    customer_tax_ids: [],
    default_tax_rates: [],
    discounts: [],
    effective_at: now,
    ending_balance: 0,
    hosted_invoice_url: `https://invoice.example.com/i/${link}?s=ap`,
    invoice_pdf: `https://pay.example.com/invoice/${link}/pdf?s=ap`,
    issuer: { type: 'self' },
    lines: {
      object: 'list',
      data: [line(id, amount, now, subscription)],
      has_more: false,
      total_count: 1,
      url: `/v1/invoices/${id}/lines`,
    },
    livemode: true,
    metadata: {},
    number: randomId('INV', 12),
    parent: { quote_details: null, subscription_details: { metadata: {}, subscription }, type: 'subscription_details' },
    payment_settings: nulls('default_mandate payment_method_options payment_method_types'),
    period_end: now,
    period_start: now - 2_592_000,
    post_payment_credit_notes_amount: 0,
    pre_payment_credit_notes_amount: 0,
    starting_balance: 0,
    status: 'paid',
    status_transitions: { finalized_at: now, paid_at: now, ...nulls('marked_uncollectible_at voided_at') },
    subtotal: amount,
    subtotal_excluding_tax: amount,
    total: amount,
    total_discount_amounts: [],
    total_excluding_tax: amount,
    total_pretax_credit_amounts: [],
    total_taxes: [],
    webhooks_delivered_at: now,
    ...nulls('account_tax_ids application automatically_finalizes_at custom_fields customer_address customer_name'),
    ...nulls('customer_phone customer_shipping default_payment_method default_source description due_date footer'),
    ...nulls('from_invoice last_finalization_error latest_revision next_payment_attempt on_behalf_of receipt_number'),
    ...nulls('rendering shipping_cost shipping_details statement_descriptor test_clock'),
  };
}

function paymentIntent(customer, amount, now) {
  const id = randomId('pi');
  return {
    id,
    object: 'payment_intent',
    amount,
    amount_capturable: 0,
    amount_details: { tip: {} },
    amount_received: amount,
    capture_method: 'automatic_async',
    client_secret: randomId(`${id}_secret`),
    confirmation_method: 'automatic',
    created: now,
    currency: 'usd',
    customer,
    description: 'Subscription update',
    latest_charge: randomId('ch'),
    livemode: true,
    metadata: { order: randomId('order', 12) },
    payment_method: randomId('pm'),
    payment_method_configuration_details: { id: randomId('pmc'), parent: null },
    payment_method_options: {
      card: { request_three_d_secure: 'automatic', ...nulls('installments mandate_options network') },
      link: nulls('persistent_token'),
    },
    payment_method_types: ['card', 'link'],
    receipt_email: `${customer}@example.com`,
    status: 'succeeded',
    ...nulls('application application_fee_amount automatic_payment_methods canceled_at cancellation_reason'),
    ...nulls('excluded_payment_method_types last_payment_error next_action on_behalf_of processing review'),
    ...nulls('setup_future_usage shipping source statement_descriptor statement_descriptor_suffix'),
    ...nulls('transfer_data transfer_group'),
  };
}

/** By the type of the event that carries each. */
export const OBJECTS = { 'payment_intent.succeeded': paymentIntent, 'invoice.paid': invoice };
