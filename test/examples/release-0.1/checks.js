// For each block that is run: what it needs `before`, and what must hold `after`, given the block's own variables.
import assert from 'node:assert/strict';
import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createConsumer, PermanentFailure, Skip } from 'hookonce';
import { shopify } from 'hookonce/providers';
import { signWebhook } from 'hookonce/testing';

const BILLING = `
  CREATE TABLE ledger (customer_id text, cents bigint);
  CREATE TABLE subscriptions (id text PRIMARY KEY, status text);`;

/** The pages have three names for an account's key. */
export const TABLES = `${BILLING}
  CREATE TABLE accounts (id text, customer text, customer_id text, balance int);
  CREATE TABLE overdue (invoice text, attempts int);
  CREATE TABLE payments (invoice text);
  CREATE TABLE reports (invoice text);
  CREATE TABLE orders (id text, paid int);
  CREATE TABLE processed_webhooks (event_id text PRIMARY KEY, provider text, event_type text, status text,
    response_body jsonb, received_at timestamptz, completed_at timestamptz);
  CREATE SCHEMA billing;
  CREATE TABLE billing."StripeEvent" (id text PRIMARY KEY, state text, received_at timestamptz);`;

const INVOICE = { id: 'in_1', customer: 'cus_1', amount_paid: 5000, attempt_count: 2, customer_email: 'a@example.com' };
const COMPLETED = { status: 'completed' };

const stripeEvent = (type = 'invoice.paid', object = INVOICE, id = 'evt_123') => ({
  payload: { id, type, created: 100, data: { object } },
});
const signed = (event = stripeEvent()) => signWebhook(globalThis.sources.stripe, event);

async function deliver(hooks, event = stripeEvent(), source = 'stripe') {
  return (await hooks.handle(source, signWebhook(hooks, { ...event, source }).toRequest())).json();
}

async function expectRows(sql, ...rows) {
  assert.deepEqual((await globalThis.pool.query({ text: sql, rowMode: 'array' })).rows, rows);
}

/** Delivers an event twice and does the stored work. The query must then give this one row. */
const takesEffect =
  (sql, row, event, source) =>
  async ({ hooks }) => {
    await deliver(hooks, event, source);
    await deliver(hooks, event, source);
    // A drain does not wait for what the block's own worker has begun.
    await hooks.stop();
    await hooks.drain();
    await expectRows(sql, row);
  };

const credits = takesEffect('SELECT balance FROM accounts', [5000]);

function addCredit({ hooks }) {
  hooks.on('stripe', 'invoice.paid', ({ tx }) => tx.query('UPDATE accounts SET balance = balance + 5000'));
}

/** For a block that makes a consumer with no handler. */
async function creditsWithHandler(scope) {
  addCredit(scope);
  await credits(scope);
}

/** For a block that makes an endpoint. `send` takes a signed request, and resolves to the reply's body. */
const endpoint = (send) => ({
  before: addCredit,
  async after(scope) {
    assert.deepEqual([await send(scope, signed()), await send(scope, signed())], [COMPLETED, COMPLETED]);
    await expectRows('SELECT balance FROM accounts', [5000]);
  },
});

const fetchRoute = endpoint(async ({ POST }, request) => (await POST(request.toRequest())).json());

async function ask(listener, path, init) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const response = await fetch(`http://127.0.0.1:${server.address().port}${path}`, init);
  const text = await response.text();
  server.close();
  return { status: response.status, text };
}

const post = async (listener, request) => JSON.parse((await ask(listener, '/webhooks/stripe', request)).text);

/** For a block that makes only sources: each must take an event that is signed for it. */
async function expectAccepted(sources, events) {
  const hooks = createConsumer({ db: globalThis.pool, sources });
  assert.deepEqual(Object.keys(events), Object.keys(sources));
  for (const [source, event] of Object.entries(events)) {
    hooks.on(source, '*', () => {});
    assert.deepEqual([source, await deliver(hooks, event, source)], [source, COMPLETED]);
  }
  await hooks.stop();
}

const PUSH = { type: 'push', payload: { ref: 'refs/heads/main' } };

export const CHECKS = {
  'README-1': {
    async after({ app, hooks, sent }) {
      assert.deepEqual(await post(app, signed()), COMPLETED);
      await credits({ hooks });
      assert.deepEqual(sent, ['in_1']);
    },
  },
  'choosing-1': {
    async after({ hooks }) {
      await deliver(hooks, stripeEvent('invoice.payment_succeeded', INVOICE, 'evt_other'));
      await takesEffect('TABLE ledger', ['cus_1', '5000'])({ hooks });
    },
  },
  'choosing-2': { after: () => expectRows('TABLE ledger', ['cus_1', '5000']) },
  'choosing-3': {
    async after({ hooks, key }) {
      const take = async () => (await hooks.once(key, () => {})).ran;
      assert.deepEqual([await take(), await take()], [true, false]);
    },
  },
  'choosing-4': {
    after: takesEffect(
      'TABLE subscriptions',
      ['sub_1', 'active'],
      stripeEvent('customer.subscription.updated', { id: 'sub_1', status: 'active' }),
    ),
  },
  'choosing-5': { after: takesEffect('TABLE overdue', ['in_1', 2], stripeEvent('invoice.payment_failed')) },
  'cli-1': { after: takesEffect('TABLE payments', ['in_1']) },
  'custom-provider-1': {
    before: ({ pool }) => pool.query("INSERT INTO orders VALUES ('ord_1', 0)"),
    after: takesEffect(
      'TABLE orders',
      ['ord_1', 700],
      {
        payload: {
          id: 'a1',
          type: 'order.paid',
          created_at: '2026-01-31T08:00:00Z',
          order: { id: 'ord_1', cents: 700 },
        },
      },
      'acme',
    ),
  },
  'custom-provider-2': {
    async after({ bank, pool }) {
      const keys = generateKeyPairSync('ec', { namedCurve: 'P-256' });
      const signer = bank({ secret: keys.privateKey.export({ type: 'pkcs8', format: 'pem' }) });
      const sources = { bank: bank({ secret: keys.publicKey.export({ type: 'spki', format: 'pem' }) }) };
      const hooks = createConsumer({ db: pool, sources });
      hooks.on('bank', 'paid', () => {});
      const request = signWebhook(signer, { payload: { event: { id: 'b1', name: 'paid' } } }).toRequest();
      assert.deepEqual(await (await hooks.handle('bank', request)).json(), COMPLETED);
      await hooks.stop();
    },
  },
  'dashboard-1': {
    async after({ app }) {
      const headers = { authorization: `Bearer ${process.env.DASHBOARD_TOKEN}` };
      assert.equal((await ask(app, '/admin/webhooks/events', { headers, redirect: 'manual' })).status, 200);
    },
  },
  'drivers-1': { after: credits },
  'drivers-2': { after: credits },
  'drivers-3': { after: (scope) => credits(scope).finally(() => scope.knex.destroy()) },
  'drivers-5': { after: (scope) => credits(scope).finally(() => scope.dataSource.destroy()) },
  'drivers-6': { after: (scope) => credits(scope).finally(() => scope.sql.end()) },
  'drivers-7': {
    async after({ hooks }) {
      await hooks.migrate();
      hooks.on('stripe', 'invoice.paid', ({ tx }) => tx.query('SELECT 1'));
      assert.deepEqual(await deliver(hooks), COMPLETED);
    },
  },
  'email-1': {
    async after({ hooks }) {
      // The worker would post the message to Resend.
      await hooks.stop();
      await deliver(hooks);
      await expectRows('SELECT kind, key, status FROM hookonce.message_records', ['receipt', 'in_1', 'pending']);
    },
  },
  // Only set up: sending needs the SMTP server.
  'email-2': { after: ({ pool, sources, receipt }) => createConsumer({ db: pool, sources, outbox: { receipt } }) },
  'frameworks-1': endpoint(({ app }, request) => post(app, request)),
  'frameworks-2': endpoint(async (_, request) => {
    const [server] = (await import('./loopback.js')).servers;
    if (!server.listening) await once(server, 'listening');
    return (await fetch(`http://127.0.0.1:${server.address().port}`, request)).json();
  }),
  'frameworks-3': endpoint(async ({ fastify }, { method, headers, body }) =>
    (await fastify.inject({ method, headers, body, url: '/webhooks/stripe' })).json(),
  ),
  'frameworks-4': endpoint(async ({ hono }, request) => (await hono.request('/webhooks/stripe', request)).json()),
  'frameworks-5': fetchRoute,
  'frameworks-6': endpoint(({ exported }, request) => post(exported.default, request)),
  'frameworks-7': endpoint(async ({ handler }, { method, headers, body }) => {
    const requestContext = { http: { method, sourceIp: '127.0.0.1' } };
    return JSON.parse((await handler({ version: '2.0', rawPath: '/', requestContext, headers, body })).body);
  }),
  'frameworks-8': {
    after: async ({ app }) => assert.match((await ask(app, '/hello')).text, /^You asked for http:.*\/hello$/),
  },
  'metrics-1': {
    async after(scope) {
      await creditsWithHandler(scope);
      assert.match((await ask(scope.app, '/metrics')).text, /^hookonce_deliveries_total\{.*\} 1$/m);
    },
  },
  'metrics-2': { after: creditsWithHandler },
  'operations-1': {
    async before({ hooks }) {
      hooks.on('stripe', 'invoice.paid', () => Promise.reject(new PermanentFailure('the ledger is closed')));
      await deliver(hooks);
      await expectRows('SELECT status FROM hookonce.event_records', ['failed']);
    },
    after: () => expectRows('SELECT status FROM hookonce.event_records', ['pending']),
  },
  'operations-2': {
    before: creditsWithHandler,
    async after({ readArchive }) {
      const payloads = [];
      for await (const { payload } of readArchive('archive')) payloads.push(payload);
      assert.deepEqual(payloads, [stripeEvent().payload]);
    },
  },
  'performance-1': { after: credits },
  'performance-2': {
    async after({ shards, shardOf, POST }) {
      for (const hooks of shards) {
        hooks.on('stripe', 'invoice.paid', () => {});
        await hooks.migrate();
      }
      assert.deepEqual(await (await POST(signed().toRequest())).json(), COMPLETED);
      for (const hooks of shards) {
        assert.equal((await hooks.events.list()).items.length, hooks === shardOf('cus_1') ? 1 : 0);
        await hooks.stop();
      }
    },
  },
  'providers-1': {
    after: ({ sources }) =>
      expectAccepted(sources, {
        stripe: stripeEvent(),
        github: PUSH,
        square: { payload: { event_id: 'sq_1', type: 'payment.created' } },
      }),
  },
  // Only set up: a delivery would fetch Stripe's addresses.
  'providers-2': { after: ({ hooks }) => hooks.migrate() },
  'providers-3': {
    after: ({ sources }) =>
      expectAccepted(sources, {
        stripe: { payload: { ...stripeEvent().payload, livemode: true } },
        stripeThin: { payload: { id: 'evt_thin', object: 'v2.core.event', type: 'v2.core.account.created' } },
        paddle: { payload: { event_id: 'evt_paddle', event_type: 'transaction.paid', data: {} } },
        github: PUSH,
      }),
  },
  'providers-1-js': {
    before({ pool }) {
      const hooks = createConsumer({ db: pool, sources: { shopify: shopify({ secret: 'for tests only' }) } });
      const fulfil = (tx, { id }) => tx.query('INSERT INTO orders VALUES ($1)', [id]);
      Object.assign(globalThis, { hooks, fulfil, Skip });
    },
    // Each delivery gets a new id, so only the `once` key stops the second.
    after: takesEffect(
      'SELECT id FROM orders',
      ['7'],
      { type: 'orders/paid', payload: { id: 7, financial_status: 'paid' } },
      'shopify',
    ),
  },
  'reference-1': fetchRoute,
  'reference-2': {
    async after({ hooks, addReminders, countFailed, sent }) {
      addReminders(hooks);
      await deliver(hooks, stripeEvent('invoice.overdue'));
      await hooks.drain();
      assert.deepEqual([sent, await countFailed(hooks)], [['in_1'], 0]);
    },
  },
  'reference-3': {
    before: () => mkdirSync('migrations'),
    async after(scope) {
      await scope.pool.query('DROP SCHEMA hookonce CASCADE');
      await scope.pool.query(readFileSync('migrations/0042_hookonce.sql', 'utf8'));
      await creditsWithHandler(scope);
    },
  },
  'reference-4': {
    before: ({ pool }) => pool.query("UPDATE accounts SET customer_id = 'cus_123'"),
    after: () => expectRows('SELECT balance FROM accounts', [5000]),
  },
  'reference-5': {
    after: takesEffect(
      'SELECT kind, key, status FROM hookonce.message_records',
      ['reminder', 'in_1', 'pending'],
      stripeEvent('invoice.payment_failed'),
    ),
  },
  'runbook-1': { after: ({ sources }) => expectAccepted(sources, { stripe: stripeEvent() }) },
  'serverless-1': {
    async after({ hooks, cron }) {
      hooks.on('stripe', 'invoice.paid', { mode: 'deferred' }, () => {});
      assert.deepEqual(await deliver(hooks), { status: 'pending' });
      await cron();
      await expectRows('SELECT status FROM hookonce.event_records', ['completed']);
    },
  },
  'serverless-3': { after: creditsWithHandler },
  'switching-1': {
    async after(scope) {
      await creditsWithHandler(scope);
      await expectRows('SELECT event_id, status FROM processed_webhooks', ['evt_123', 'completed']);
    },
  },
  'switching-2': {
    async before({ pool, sources }) {
      await pool.query("INSERT INTO processed_webhooks VALUES ('evt_old', 'stripe', 'invoice.paid', 'completed')");
      const legacy = { source: 'stripe', table: 'processed_webhooks' };
      globalThis.hooks = createConsumer({ db: pool, sources, legacy });
    },
    after: ({ imported, unfinished, otherProviders }) =>
      assert.deepEqual([imported, unfinished, otherProviders], [1, 0, 0]),
  },
  'switching-3': {
    async after(scope) {
      await scope.hooks.migrate();
      await creditsWithHandler(scope);
      await expectRows('SELECT id, state FROM billing."StripeEvent"', ['evt_123', 'PROCESSED']);
    },
  },
  // The block has its own assertions. These are the handlers that it expects the application to have.
  'testing-1': {
    before({ hooks }) {
      writeFileSync('schema.sql', BILLING);
      hooks.on('stripe', 'invoice.paid', async ({ event, tx, outbox }) => {
        const { id, customer, amount_paid } = event.payload.data.object;
        await tx.query('INSERT INTO ledger VALUES ($1, $2)', [customer, amount_paid]);
        outbox.add('reminder', { invoice: id });
      });
      const latest = (event) => event.payload.data.object.id;
      hooks.on('stripe', 'customer.subscription.*', { latest }, async ({ event, tx }) => {
        const { id, status } = event.payload.data.object;
        await tx.query('INSERT INTO subscriptions VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET status = $2', [
          id,
          status,
        ]);
      });
    },
  },
  'testing-2': {
    before: ({ hooks }) => hooks.on('stripe', 'invoice.paid', ({ tx }) => tx.execute('SELECT 1')),
    async after({ kit }) {
      assert.equal((await kit.deliver(stripeEvent()).finally(() => kit.close())).status, 'completed');
    },
  },
  'testing-3': {
    // CHANGELOG.md: the consumer's own pool now joins, and the guard refuses a second one.
    async after({ hooks, pool, undo }) {
      const second = new pool.constructor({ connectionString: process.env.DATABASE_URL });
      hooks.on('stripe', 'invoice.paid', () => second.query('UPDATE accounts SET balance = balance + 5000'));
      assert.deepEqual(await deliver(hooks).finally(undo), { error: 'handler_failed' });
      await second.end();
      await expectRows('SELECT balance FROM accounts', [0]);
    },
  },
  'testing-4': { before: addCredit, after: () => expectRows('SELECT balance FROM accounts', [5000]) },
  'troubleshooting-1': { before: creditsWithHandler, after: ({ record }) => assert.equal(record.status, 'completed') },
  'worker-1': { after: takesEffect('TABLE reports', ['in_1']) },
};
