import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { stripe } from '../../src/providers/index.ts';
import { parseExactJson } from '../../src/providers/json.ts';
import { createApp, fail, NO_BACKOFF } from '../support/app.ts';
import { invoicePaid, SECRET, signed } from '../support/stripe.ts';

const LONG = randomBytes(6000).toString('hex');
const WIDE = Array.from(randomBytes(500), (byte, index) => String.fromCharCode(0x4e00 + byte * 64 + (index % 64))).join(
  '',
);

test.each([
  ['NUL', 'a\0b', 'a\ufffdb'],
  ['half a surrogate pair', 'a\ud83d', 'a\ud83e'],
  ['SQL', `'); DROP TABLE accounts; -- $1 $$ {schema} \\`, String.raw`\u0000`],
  ['12,000 characters', `${LONG}a`, `${LONG}b`],
  ['500 wide characters', WIDE, `${WIDE}a`],
])('%s works as an id, type, field, error, result, key and message', async (_, text, lookalike) => {
  const app = await createApp({ retry: NO_BACKOFF, respondWithResult: true });
  app.hooks.on('stripe', '*', async ({ event, tx, outbox, attempt }) => {
    if (attempt === 1) throw Object.assign(new Error(event.id), { code: event.id });
    await app.credit(tx);
    outbox.add('receipt', { [event.id]: event.type }, { key: event.id });
    return event.payload.note;
  });
  for (const value of [text, lookalike]) {
    const event = invoicePaid({ id: value, type: value, note: value });
    expect((await app.deliver(event)).status).toBe(500);
    await app.hooks.drain();
    expect(await app.deliver(event)).toMatchObject({ status: 200, body: { result: value }, replayed: true });
    expect(await app.record(event)).toMatchObject({ payload: event, result: value, duplicates: 1 });
    expect(app.sent.at(-1).payload).toEqual({ [value]: value });
  }
  expect([await app.balance(), app.sent.length]).toEqual([10_000, 2]);
});

test("awkward text in a sender's error and in alerts is stored", async () => {
  const app = await createApp({ retry: { maxAttempts: 1 }, outbox: { receipt: () => fail('a\0\ud83d') } });
  app.on((context) => (context.event.id === 'sound' ? app.pay(context) : fail('a\0\ud83d')));
  for (const id of ['sound', 'a\0\ud83d']) await app.deliver(invoicePaid({ id }));
  await app.hooks.drain();
  expect(app.alerts).toMatchObject(
    ['event_failed', 'message_failed'].map((kind) => ({ kind, error: 'a\ufffd\ufffd' })),
  );
});

test('numeric ids on either side of 2^53 are different events', async () => {
  const app = await createApp();
  app.on(app.pay);
  const ids = ['9007199254740991', '9007199254740992', '9007199254740993'];
  for (const id of ids) await app.deliver(`{"id":${id},"type":"invoice.paid"}`);
  expect(await app.balance()).toBe(15_000);
  for (const id of ids) expect((await app.record({ id })).status).toBe('completed');
});

test.each([
  [
    '[9007199254740991,9007199254740993,-9007199254740993]',
    [9007199254740991, '9007199254740993', '-9007199254740993'],
  ],
  [
    '[0.12345678901234567890,1e400,10000000000000000.5]',
    [Number('0.12345678901234567890'), Number.POSITIVE_INFINITY, 1e16],
  ],
  [
    String.raw`{"a\\":12345678901234567890,"b\" 12345678901234567890":1}`,
    { 'a\\': '12345678901234567890', 'b" 12345678901234567890': 1 },
  ],
  [`["${'['.repeat(300)}"]`, ['['.repeat(300)]],
  [`[${'[],'.repeat(300)}1]`, [...Array(300).fill([]), 1]],
  ['\ufeff{"a":1}', { a: 1 }],
])('JSON is read exactly (%#)', (text, value) => {
  expect(parseExactJson(Buffer.from(text))).toEqual(value);
});

test.each([
  '{12345678901234567890:1}',
  '{12345678901234567890 \n:1}',
  '[012345678901234567890]',
  '[1234567890-1234567890]',
])('quoting a big integer does not make %j valid', (text) => expect(() => parseExactJson(text)).toThrow(/not JSON/));

test('nesting of 256, and a body of exactly maxBodyBytes, are accepted', async () => {
  const body = `{"id":"evt_1","type":"invoice.paid","a":${'['.repeat(255)}${']'.repeat(255)}}`;
  const app = await createApp({ sources: { stripe: stripe({ secret: SECRET, maxBodyBytes: body.length }) } });
  app.on(app.pay);
  expect([(await app.deliver(body)).status, (await app.deliver(`${body} `)).status]).toEqual([200, 413]);
});

const circular = {};
circular.self = circular;

test.each([
  ['a list', [1, 2], [1, 2]],
  ['a string', 'done', 'done'],
  ['null', null, null],
  ['false', false, false],
  ['nothing', undefined, undefined],
  ['a status', { status: 'processing' }, { status: 'processing' }],
  ['a bigint', { id: 2n ** 60n }, { id: '1152921504606846976' }],
  ['a cycle', circular, undefined],
  ['a function', () => {}, undefined],
])('a handler that returns %s completes', async (_, returned, result) => {
  const app = await createApp({ respondWithResult: true });
  app.on((context) => app.pay(context).then(() => returned));
  const event = invoicePaid();
  const text = JSON.stringify({ status: 'completed', result });
  expect([await app.deliver(event), await app.deliver(event)]).toMatchObject(Array(2).fill({ status: 200, text }));
  expect((await app.record(event)).result).toEqual(result);
  expect(await app.balance()).toBe(5000);
});

test('by default the result is stored, and kept out of the reply', async () => {
  const app = await createApp();
  app.on(() => ({ email: 'private' }));
  const event = invoicePaid();
  expect([await app.deliver(event), await app.deliver(event)]).toMatchObject(
    Array(2).fill({ text: '{"status":"completed"}' }),
  );
  expect((await app.record(event)).result).toEqual({ email: 'private' });
});

test.each([
  [undefined, 'undefined'],
  ['text', 'text'],
  [Symbol('odd'), 'Symbol(odd)'],
  [Object.assign(Object.create(null), { password: 'hunter2' }), "A thrown object with the keys [ 'password' ]."],
  [new Error('outer', { cause: new AggregateError([new Error('inner')]) }), 'outer: inner'],
  [Object.defineProperty(new Error(), 'message', { get: fail }), 'A thrown value that cannot be read.'],
  [Object.defineProperty(new Error('a'), 'code', { get: fail }), 'A thrown value that cannot be read.'],
])('whatever a handler throws is recorded (%#)', async (thrown, message) => {
  const app = await createApp();
  app.on(() => Promise.reject(thrown));
  const event = invoicePaid();
  expect((await app.deliver(event)).status).toBe(500);
  expect((await app.record(event)).errors).toMatchObject([{ message }]);
});

test('credentials and signatures reach neither the handler, the database nor the log', async () => {
  const app = await createApp();
  const seen = [];
  app.on(({ event }) => {
    seen.push(event.headers);
    throw Object.assign(new Error('the API said no'), { config: { authorization: 'hunter2' } });
  });
  const secret = ['Authorization', 'Proxy-Authorization', 'Cookie', 'X-Api-Key', 'X-Amzn-Oidc-Data', 'X-Original-Url'];
  const headers = { ...Object.fromEntries(secret.map((name) => [name, 'hunter2'])), 'X-Request-Id': 'req_1' };
  await app.send(signed(invoicePaid(), { headers }));
  expect(seen).toEqual([{ 'content-type': 'application/json', 'x-request-id': 'req_1' }]);
  const stored = await app.sql(`SELECT e::text FROM ${app.schema}.events e`);
  expect(JSON.stringify(stored) + app.logged()).not.toMatch(/hunter2|v1=|whsec_/);
});

test('a result that throws for any name it lacks undoes no work', async () => {
  const app = await createApp();
  const strict = new Proxy({}, { get: (_, name) => fail(`no ${String(name)}`) });
  app.on((context) => app.pay(context).then(() => ({ strict })));
  expect([(await app.deliver(invoicePaid())).status, await app.balance()]).toEqual([200, 5000]);
});
