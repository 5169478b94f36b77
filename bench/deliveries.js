// Stripe's invoice.paid, with the fields, the layout and the headers that Stripe sends.
import { createHmac, randomBytes, randomInt } from 'node:crypto';

export const SECRET = 'whsec_benchmark';
export const CUSTOMERS = 10_000;

const randomId = (prefix, length = 24) => `${prefix}_${randomBytes(length).toString('base64url').slice(0, length)}`;
const nulls = (names) => Object.fromEntries(names.split(' ').map((name) => [name, null]));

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

/** A payment that no side has seen, from one of the first `customers`. */
export function newPayment(customers = CUSTOMERS) {
  const [customer, amount, now] = [
    `cus_${randomInt(customers)}`,
    randomInt(100, 10_000),
    Math.floor(Date.now() / 1000),
  ];
  const event = {
    id: randomId('evt'),
    object: 'event',
    api_version: '2025-09-30.clover',
    created: now,
    data: { object: invoice(customer, amount, now) },
    livemode: true,
    pending_webhooks: 1,
    request: nulls('id idempotency_key'),
    type: 'invoice.paid',
  };
  return { customer, amount, body: Buffer.from(JSON.stringify(event, null, 2)) };
}

/** The whole HTTP request, signed now. */
export function requestFor({ body }) {
  const time = Math.floor(Date.now() / 1000);
  const signature = createHmac('sha256', SECRET).update(`${time}.`).update(body).digest('hex');
  const head = [
    'POST /webhooks/stripe HTTP/1.1',
    'Host: localhost',
    'User-Agent: Stripe/1.0 (+https://stripe.com/docs/webhooks)',
    'Accept: */*; q=0.5, application/xml',
    'Cache-Control: no-cache',
    'Content-Type: application/json; charset=utf-8',
    `Content-Length: ${body.length}`,
    `Stripe-Signature: t=${time},v1=${signature}`,
  ];
  return Buffer.concat([Buffer.from(`${head.join('\r\n')}\r\n\r\n`), body]);
}
