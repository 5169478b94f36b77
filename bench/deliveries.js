// Events with the layout and the headers that Stripe sends.
import { createHmac, randomInt } from 'node:crypto';
import { nulls, OBJECTS, randomId } from './payloads.js';

export const SECRET = 'whsec_benchmark';
export const CUSTOMERS = 10_000;

/** A payment that no side has seen, from one of the first `customers`. */
export function newPayment(type, customers = CUSTOMERS) {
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
    data: { object: OBJECTS[type](customer, amount, now) },
    livemode: true,
    pending_webhooks: 1,
    request: nulls('id idempotency_key'),
    type,
  };
  return { customer, amount, body: Buffer.from(JSON.stringify(event, null, 2)) };
}

export function signatureOf(body) {
  const time = Math.floor(Date.now() / 1000);
  return `t=${time},v1=${createHmac('sha256', SECRET).update(`${time}.`).update(body).digest('hex')}`;
}

/** The whole HTTP request, signed now. */
export function requestFor({ body }) {
  const head = [
    'POST /webhooks/stripe HTTP/1.1',
    'Host: localhost',
    'User-Agent: Stripe/1.0 (+https://stripe.com/docs/webhooks)',
    'Accept: */*; q=0.5, application/xml',
    'Cache-Control: no-cache',
    'Content-Type: application/json; charset=utf-8',
    `Content-Length: ${body.length}`,
    `Stripe-Signature: ${signatureOf(body)}`,
  ];
  return Buffer.concat([Buffer.from(`${head.join('\r\n')}\r\n\r\n`), body]);
}
