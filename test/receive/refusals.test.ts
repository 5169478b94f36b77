import { createHmac } from 'node:crypto';
import { expect, onTestFinished, test, vi } from 'vitest';
import { stripe } from '../../src/providers/index.ts';
import { consumer, forever } from '../support/app.ts';
import { invoicePaid, read, SECRET, signed } from '../support/stripe.ts';

/** A consumer whose every refusal is checked for its reply, its log line, and for leaving the database alone. */
function open(options) {
  const db = { connections: 1, transaction: vi.fn() };
  const app = consumer({ db, sources: { stripe: stripe({ secret: SECRET, ...options }) } });
  const expectRefusal = async (pending, status, code, advice) => {
    const reply = await pending;
    expect(reply).toMatchObject({ status, text: JSON.stringify({ error: code }) });
    expect(db.transaction).not.toHaveBeenCalled();
    const level = status >= 500 ? 'error' : 'warn';
    expect(app.logs).toMatchObject([{ level, code, message: expect.stringMatching(advice) }]);
    expect(app.logged()).not.toMatch(/for_tests_only|abc123/);
    return reply;
  };
  return { ...app, expectRefusal };
}

const withHeader = (header) => signed(invoicePaid(), { headers: { 'Stripe-Signature': header } });
const now = () => Math.floor(Date.now() / 1000);
const nested = (depth) => `{"id":"evt_1","type":"a","b":${'['.repeat(depth - 1)}${']'.repeat(depth - 1)}}`;
const streamed = (source) => ({ ...signed('{}'), body: new ReadableStream(source), duplex: 'half' });

function signedBytes(body) {
  const t = now();
  const v1 = createHmac('sha256', SECRET).update(`${t}.`).update(body).digest('hex');
  return { ...withHeader(`t=${t},v1=${v1}`), body };
}

test.each([
  [
    'another secret',
    signed(invoicePaid(), { secret: 'whsec_forged' }),
    'invalid_signature',
    /does not match.*signing secret/,
  ],
  ['a changed body', { ...signed(invoicePaid()), body: '{}' }, 'invalid_signature', /must arrive unchanged/],
  ['no body', { ...signed(invoicePaid()), body: null }, 'invalid_signature', /does not match/],
  ['a short signature', withHeader(`t=${now()},v1=abcd`), 'invalid_signature', /does not match/],
  ['a signature that is not hex', withHeader(`t=${now()},v1=${'z'.repeat(64)}`), 'invalid_signature', /does not match/],
  ['a signature outside ASCII', withHeader(`t=${now()},v1=${'é'.repeat(64)}`), 'invalid_signature', /does not match/],
  ['a time that is no number', withHeader('t=NaN,v1=abcd'), 'invalid_signature', /not of the form/],
  ['no signature', { method: 'POST', body: '{}' }, 'missing_signature', /no Stripe-Signature/],
  ['an old signature', signed(invoicePaid(), { timestamp: now() - 400 }), 'stale_timestamp', /clock/],
  ['a body that is not JSON', signed('{"id":'), 'invalid_body', /not JSON/],
  ['a big number as a key', signed('{"id":"a","type":"a",12345678901234567890:1}'), 'invalid_body', /not JSON/],
  ['a body that is not UTF-8', signedBytes(Buffer.from('{"id":"\xff","type":"a"}', 'latin1')), 'invalid_body', /UTF-8/],
  ['nesting of 257', signed(nested(257)), 'invalid_body', /nested more than 256/],
  ['nesting of a million', signed(nested(1_000_000)), 'invalid_body', /nested more than 256/],
  ['no type', signed({ id: 'evt_1' }), 'invalid_body', /no "type"/],
  ...[undefined, null, '', ' ', {}, true, 1.5].map((id) => [
    `the id ${id}`,
    signed(invoicePaid({ id })),
    'missing_id',
    /no "id"/,
  ]),
  ...['null', '[]', '"a"'].map((body) => [`the body ${body}`, signed(body), 'missing_id', /no "id"/]),
])('%s gets 400', async (_, request, code, advice) => {
  const app = open();
  await app.expectRefusal(app.send(request), 400, code, advice);
});

test.each([
  [undefined, /missing or empty.*environment variable.*whsec_/],
  [' \n', /missing or empty/],
  [[], /missing or empty/],
  ['sk_test_abc123', /is an API key/],
  ['pk_live_abc123', /is an API key/],
])('the secret %j survives construction, and gets 500 with the fix', async (secret, advice) => {
  const app = open({ secret });
  const request = signed(invoicePaid(), { secret: String(secret).trim() || 'whsec_any' });
  await app.expectRefusal(app.send(request), 500, 'invalid_secret', advice);
});

test.each([
  ['"whsec_abc123"', /stray quotes/],
  [['whsec_abc123', 'rk_live_abc123'], /is an API key/],
])('a mismatch under the secret %j names the likely cause', async (secret, advice) => {
  const app = open({ secret });
  await app.expectRefusal(app.deliver(invoicePaid()), 400, 'invalid_signature', advice);
});

test('a declared length past 10 MiB gets 413 without the body being read', async () => {
  const app = open();
  const request = streamed({ pull: forever });
  request.headers['Content-Length'] = String(10 * 1024 * 1024 + 1);
  await app.expectRefusal(app.send(request), 413, 'body_too_large', /10485760 bytes.*maxBodyBytes/);
});

test('an endless body gets 413 as soon as it passes maxBodyBytes', async () => {
  const app = open({ maxBodyBytes: 10_000 });
  const pull = vi.fn((controller) => controller.enqueue(new Uint8Array(1000)));
  await app.expectRefusal(app.send(streamed({ pull })), 413, 'body_too_large', /maxBodyBytes/);
  expect(pull.mock.calls.length).toBeLessThan(15);
});

test('a body that breaks off gets 400', async () => {
  const app = open();
  const request = streamed({ pull: (controller) => controller.error(new Error('reset')) });
  await app.expectRefusal(app.send(request), 400, 'invalid_body', /did not arrive whole/);
});

test('a body that stalls gets 400 after 30 s', async () => {
  const app = open();
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => vi.useRealTimers());
  const reply = app.send(streamed({ pull: forever }));
  await vi.advanceTimersByTimeAsync(30_000);
  await app.expectRefusal(reply, 400, 'invalid_body', /did not arrive whole/);
});

test('a Request that was already read gets 500 with the fix', async () => {
  const app = open();
  const request = new Request('http://localhost/', signed(invoicePaid()));
  await request.json();
  await app.expectRefusal(read(app.hooks.handle('stripe', request)), 500, 'body_already_parsed', /raw body.*clone/);
});

test('GET gets 405', async () => {
  const app = open();
  const reply = await app.expectRefusal(app.send({ method: 'GET' }), 405, 'method_not_allowed', /POST/);
  expect(reply.headers.get('allow')).toBe('POST');
});

test('an unknown source gets 404', async () => {
  const app = open();
  await app.expectRefusal(app.deliver(invoicePaid(), 'constructor'), 404, 'unknown_source', /"sources"/);
});
