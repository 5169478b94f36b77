import { once } from 'node:events';
import { createServer } from 'node:http';
import * as http2 from 'node:http2';
import { connect } from 'node:net';
import express from 'express';
import { expect, onTestFinished, test } from 'vitest';
import { toNodeHandler } from '../../src/adapters/node.ts';
import { stripe } from '../../src/providers/index.ts';
import { createApp } from '../support/app.ts';
import { invoicePaid, post, read, SECRET, signed } from '../support/stripe.ts';

const behind =
  (...middleware) =>
  (handler) =>
    express().post('/', ...middleware, handler);

async function serve(mount = (handler) => handler, provider = {}) {
  const app = await createApp({ sources: { stripe: stripe({ secret: SECRET, ...provider }) } });
  app.on(app.pay);
  const server = createServer(mount(toNodeHandler(app.hooks, 'stripe'))).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address();
  return { ...app, port, url: `http://127.0.0.1:${port}/` };
}

const keepRawBody = (request, _, bytes) => Object.assign(request, { rawBody: bytes });
const setEmptyBody = (request, _, next) => Object.assign(request, { body: {} }) && next();

test.each([
  ['node:http', undefined],
  ['Express with no parser', behind()],
  ['express.raw', behind(express.raw({ type: 'application/json', limit: '1mb' }))],
  ['express.text', behind(express.text({ type: '*/*', limit: '1mb' }))],
  ['a parser for another content type', behind(express.urlencoded(), setEmptyBody)],
  ['a parser that keeps rawBody', behind(express.json({ limit: '1mb', verify: keepRawBody }))],
])('%s credits a 110 kB event once', async (_, mount) => {
  const app = await serve(mount);
  const event = invoicePaid({ note: '🧾'.repeat(27_500) });
  expect([await post(app.url, event), await post(app.url, event)]).toMatchObject([
    { status: 200, body: { status: 'completed' }, replayed: false },
    { status: 200, body: { status: 'completed' }, replayed: true },
  ]);
  expect(await app.balance()).toBe(5000);
  expect((await app.record(event)).payload).toEqual(event);
});

test('after express.json: 500, and the log names the fix', async () => {
  const app = await serve(behind(express.json()));
  expect(await post(app.url, invoicePaid())).toMatchObject({ status: 500, body: { error: 'body_already_parsed' } });
  expect(app.logs).toMatchObject([
    { level: 'error', message: expect.stringMatching(/raw body.*before express\.json/) },
  ]);
});

test('GET gets 405', async () => {
  const app = await serve();
  expect((await read(fetch(app.url))).status).toBe(405);
});

test.each([
  ['with its length declared', undefined, (body) => ({ body })],
  ['in chunks', undefined, (body) => ({ body: new Blob([body]).stream(), duplex: 'half' })],
  ['through express.raw', behind(express.raw({ type: '*/*', limit: '10mb' })), (body) => ({ body })],
])('a body that is too large, %s, gets its 413', async (_, mount, send) => {
  const app = await serve(mount, { maxBodyBytes: 1000 });
  const reply = await read(fetch(app.url, { ...signed('{}'), ...send(Buffer.alloc(4_000_000)) }));
  expect(reply).toMatchObject({ status: 413, body: { error: 'body_too_large' } });
  expect((await post(app.url, invoicePaid())).status).toBe(200);
});

test('a sender that never finishes a refused body is answered, then cut off', async () => {
  const app = await serve();
  const socket = connect(app.port, '127.0.0.1').on('error', () => {});
  socket.write('POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 99999999999\r\n\r\n');
  const drip = setInterval(() => socket.write('a'), 50);
  onTestFinished(() => clearInterval(drip));
  expect(String(await once(socket, 'data'))).toMatch(/^HTTP\/1.1 413/);
  await expect.poll(() => socket.destroyed).toBe(true);
});

test('a sender that hangs up mid-body is logged, and harms nothing', async () => {
  const app = await serve();
  connect(app.port, '127.0.0.1').end('POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 100\r\n\r\n{"id":');
  await expect.poll(app.logged).toContain('did not arrive whole');
  expect((await post(app.url, invoicePaid())).status).toBe(200);
});

test('when the application has already answered, the event still commits and nothing throws', async () => {
  let handled;
  const app = await serve((handler) =>
    behind(express.raw({ type: '*/*' }))((request, response) => {
      handled = handler(request, response);
      response.status(504).end();
    }),
  );
  expect((await post(app.url, invoicePaid())).status).toBe(504);
  await handled;
  expect(await app.balance()).toBe(5000);
});

test('over HTTP/2, a secret in the URL is not stored', async () => {
  const app = await createApp();
  const server = http2.createServer(toNodeHandler(app.hooks, 'stripe')).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const session = http2.connect(`http://127.0.0.1:${server.address().port}`);
  onTestFinished(() => void session.close(() => server.close()));
  const event = invoicePaid();
  const { headers, body } = signed(event);
  await once(
    session
      .request({ ':method': 'POST', ':path': '/?token=hunter2', ...headers })
      .end(body)
      .resume(),
    'end',
  );
  expect((await app.record(event)).headers).toEqual({ 'content-type': 'application/json' });
});
