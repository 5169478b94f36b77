import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { barrier, times } from '../support/app.ts';
import { databaseUrl, newDatabase, pgBackend } from '../support/backends.ts';
import { node, ROOT, run, scratchFolder } from '../support/processes.ts';
import { refuseReceipts } from '../support/refuse-receipts.ts';
import { post, SECRET } from '../support/stripe.ts';

const EXAMPLE = join(ROOT, 'examples/saas-billing');
const TOKEN = 'token_for_tests_only';
const readManifest = (folder) => JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));

/** A copy outside the repository, which can import only what its package.json lists. */
function copyExample() {
  const folder = scratchFolder();
  cpSync(EXAMPLE, folder, { recursive: true });
  mkdirSync(join(folder, 'node_modules/@types'), { recursive: true });
  const { dependencies, devDependencies } = readManifest(folder);
  for (const name of Object.keys({ ...dependencies, ...devDependencies })) {
    symlinkSync(name === 'hookonce' ? ROOT : join(ROOT, 'node_modules', name), join(folder, 'node_modules', name));
  }
  return folder;
}

/** Stripe's API, Resend and a chat webhook. `objects` gives each of Stripe's paths its object, or a function for it. */
async function mockVendors() {
  const vendors = { objects: {}, fetched: [], emails: [], alerts: [] };
  const answer = async (request) => {
    if (request.url === '/emails') return { id: String(vendors.emails.push(await json(request))) };
    if (request.url === '/alerts') return { count: vendors.alerts.push((await json(request)).text) };
    vendors.fetched.push(request.url);
    const found = vendors.objects[request.url];
    return typeof found === 'function' ? found() : found;
  };
  const server = createServer(async (request, response) => {
    const body = await answer(request);
    response.writeHead(body ? 200 : 404, { 'content-type': 'application/json' });
    response.end(JSON.stringify(body ?? { error: { type: 'invalid_request_error', code: 'resource_missing' } }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return { ...vendors, url: `http://127.0.0.1:${server.address().port}` };
}

async function startApp() {
  const [DATABASE_URL, vendors] = await Promise.all([newDatabase(), mockVendors()]);
  const { sql } = pgBackend({}, DATABASE_URL);
  await sql(readFileSync(join(EXAMPLE, 'schema.sql'), 'utf8'));
  const env = {
    DATABASE_URL,
    HOST: '127.0.0.1',
    PORT: '0',
    ADMIN_TOKEN: TOKEN,
    ALERT_URL: `${vendors.url}/alerts`,
    STRIPE_WEBHOOK_SECRET: SECRET,
    STRIPE_API_KEY: 'sk_test_for_the_mock',
    STRIPE_BASE_URL: vendors.url,
    RESEND_API_KEY: 're_for_the_mock',
    RESEND_BASE_URL: vendors.url,
    EMAIL_FROM: 'billing@example.com',
  };
  const server = node(['server.js'], { cwd: copyExample(), env });
  const [url] = await server.printed(/http:\S+/);
  return {
    server,
    vendors,
    sql,
    url,
    signUp: (customer) => sql("INSERT INTO accounts VALUES ($1, $1 || '@example.com')", [customer]),
    /** Resolves to the reply's gist, such as `completed`, `once` or `retry_later`. */
    async deliver(event) {
      const { body } = await post(`${url}/webhooks/stripe`, event);
      return body.reason ?? body.status ?? body.error;
    },
    async press(id, token = TOKEN) {
      const headers = token ? { authorization: `Bearer ${token}` } : {};
      const response = await fetch(`${url}/admin/invoices/${id}/credit`, { method: 'POST', headers });
      return (await response.json()).status ?? response.status;
    },
    async ledger(customer) {
      const rows = await sql('SELECT * FROM ledger WHERE customer_id = $1', [customer]);
      return rows.map(({ kind, reference, cents }) => `${kind} ${reference} ${cents}`).sort();
    },
    /** Waits until the worker has no event left. */
    settled: () => expect.poll(() => sql("SELECT id FROM hookonce.events WHERE status = 'pending'")).toEqual([]),
  };
}

const event = (type, object, { created = 100, was } = {}) => ({
  id: `evt_${randomUUID()}`,
  type,
  created,
  data: { object, previous_attributes: was },
});

const invoice = (id, customer, fields) => ({
  id,
  customer,
  status: 'paid',
  currency: 'usd',
  amount_due: 5000,
  amount_paid: 5000,
  ...fields,
});

const session = (id, customer, fields) => ({
  id,
  customer,
  mode: 'payment',
  payment_status: 'paid',
  payment_intent: `pi_${id}`,
  currency: 'usd',
  amount_total: 2000,
  ...fields,
});

const refund = (id, paidFor, amount, status = 'succeeded') => ({
  id,
  payment_intent: `pi_${paidFor}`,
  currency: 'usd',
  amount,
  status,
});

const subscription = (id, status, price = 'price_basic') => ({
  id,
  customer: 'cus_subscriber',
  status,
  items: { data: [{ price: { id: price }, current_period_end: 1_800_000_000 }] },
});

/** The same shuffle for the same seed, so that a failure can be repeated. */
function shuffled(items, seed) {
  let state = seed + 1;
  const next = () => {
    state = (state * 48_271) % 2_147_483_647;
    return state;
  };
  return items
    .map((item) => [next(), item])
    .sort(([a], [b]) => a - b)
    .map(([, item]) => item);
}

/** One customer's events, twins included. */
function story(customer) {
  const [bill, order, sub] = [`in_${customer}`, `cs_${customer}`, `sub_${customer}`];
  const twins = (types, object) => types.map((type) => event(type, object));
  const announcements = ['refund.created', 'refund.updated', 'charge.refund.updated'];
  return [
    ...twins(['invoice.paid', 'invoice.payment_succeeded'], invoice(bill, customer)),
    event('invoice_payment.paid', {
      id: `inpay_${customer}`,
      invoice: bill,
      payment: { payment_intent: `pi_${bill}` },
    }),
    event('checkout.session.completed', session(order, customer, { payment_status: 'unpaid' })),
    event('checkout.session.async_payment_succeeded', session(order, customer)),
    // Two honest refunds, equal but for their ids.
    ...twins(announcements, refund(`re_1_${customer}`, bill, 1000)),
    ...twins(announcements, refund(`re_2_${customer}`, bill, 1000)),
    event('charge.refunded', { id: `ch_${customer}`, payment_intent: `pi_${bill}`, amount_refunded: 2000 }),
    event('refund.created', refund(`re_3_${customer}`, order, 500)),
    event('refund.created', refund(`re_4_${customer}`, order, 300, 'pending')),
    ...twins(['refund.updated', 'refund.failed'], refund(`re_4_${customer}`, order, 300, 'failed')),
    event('customer.subscription.created', subscription(sub, 'incomplete')),
    event('customer.subscription.updated', subscription(sub, 'active'), { was: { status: 'incomplete' } }),
    event('customer.subscription.deleted', subscription(sub, 'canceled'), { created: 101 }),
  ];
}

async function everyOrderEndsTheSame({ signUp, deliver, settled, sql }) {
  await times(4, async (seed) => {
    await signUp(`cus_${seed}`);
    const queue = shuffled(story(`cus_${seed}`), seed);
    // Each goes twice at once. As with Stripe, one that was not accepted comes again later.
    for (const one of queue) {
      const replies = await times(2, () => deliver(one));
      if (replies.includes('retry_later')) queue.push(one);
      expect(queue.length).toBeLessThan(100);
    }
  });
  await settled();
  expect(await sql('SELECT cents FROM balances')).toEqual(Array(4).fill({ cents: '4500' }));
  expect(await sql('SELECT status, price_id, period_end FROM subscriptions')).toEqual(
    Array(4).fill({ status: 'canceled', price_id: 'price_basic', period_end: new Date(1_800_000_000_000) }),
  );
}

async function refundsWaitAndMayFail({ signUp, deliver, ledger }) {
  const paid = event('checkout.session.completed', session('cs_early', 'cus_early'));
  const early = event('refund.created', refund('re_a', 'cs_early', 700));
  expect([await deliver(early), await deliver(paid)]).toEqual(['retry_later', 'retry_later']);
  await signUp('cus_early');
  expect([await deliver(paid), await deliver(early)]).toEqual(['completed', 'completed']);

  await deliver(event('refund.failed', refund('re_a', 'cs_early', 700, 'failed')));
  await deliver(event('refund.updated', refund('re_b', 'cs_early', 400, 'canceled')));
  expect(await deliver(event('refund.created', refund('re_b', 'cs_early', 400, 'pending')))).toBe('handler');
  expect(await ledger('cus_early')).toEqual([
    'credit cs_early 2000',
    'refund re_a -700',
    'refund_failed re_a 700',
    'refund_failed re_b 0',
  ]);
}

async function someEventsPayNothing({ signUp, deliver, ledger, vendors }) {
  await signUp('cus_none');
  for (const fields of [
    { payment_status: 'unpaid' },
    { mode: 'subscription' },
    { invoice_creation: { enabled: true } },
  ]) {
    expect(await deliver(event('checkout.session.completed', session('cs_none', 'cus_none', fields)))).toBe('handler');
  }
  expect(await deliver(event('invoice.paid', invoice('in_trial', 'cus_none', { amount_paid: 0 })))).toBe('handler');
  expect(await deliver(event('invoice.paid', invoice('in_euro', 'cus_none', { currency: 'eur' })))).toBe('failed');
  await expect.poll(() => vendors.alerts).toEqual([expect.stringContaining('in_euro is in eur')]);
  expect(await ledger('cus_none')).toEqual([]);
}

async function aTieAsksStripe({ deliver, settled, sql, vendors }) {
  const present = subscription('sub_tied', 'past_due', 'price_pro');
  vendors.objects['/v1/subscriptions/sub_tied'] = present;
  for (const status of ['active', 'unpaid']) {
    await deliver(event('customer.subscription.updated', subscription('sub_tied', status)));
  }
  await settled();
  expect(vendors.fetched).toEqual(['/v1/subscriptions/sub_tied']);
  expect(await sql("SELECT status, price_id FROM subscriptions WHERE id = 'sub_tied'")).toEqual([
    { status: 'past_due', price_id: 'price_pro' },
  ]);
}

async function theButtonSharesTheKey({ signUp, deliver, press, ledger, vendors }) {
  const issue = (id, fields) => {
    vendors.objects[`/v1/invoices/${id}`] = invoice(id, 'cus_admin', fields);
    return vendors.objects[`/v1/invoices/${id}`];
  };
  issue('in_open', { status: 'open', amount_paid: 0 });
  issue('in_void', { status: 'void' });
  expect([await press('in_open', ''), await press('in_open', 'wrong')]).toEqual([401, 401]);
  expect(await press('in_open'), 'there is no account yet').toBe(422);
  await signUp('cus_admin');
  expect([await press('in_void'), await press('in_typo'), await press('in_open')]).toEqual([422, 404, 'credited']);
  expect(await deliver(event('invoice.paid', issue('in_open')))).toBe('once');

  await times(5, async (index) => {
    const raced = issue(`in_raced_${index}`);
    // The webhooks set off as Stripe answers the button's look-up, so that all three want the key together.
    let webhooks;
    vendors.objects[`/v1/invoices/${raced.id}`] = () => {
      webhooks = ['invoice.paid', 'invoice.payment_succeeded'].map((type) => deliver(event(type, raced)));
      return raced;
    };
    const replies = [await press(raced.id), ...(await Promise.all(webhooks))];
    expect(['already_credited,completed,once', 'credited,once,once']).toContain(replies.sort().join());
  });
  expect(await ledger('cus_admin')).toHaveLength(6);
}

async function aFailedAttemptUndoesTheServicesWrites({ signUp, deliver, ledger, sql }) {
  await signUp('cus_undone');
  const paid = event('checkout.session.completed', session('cs_undone', 'cus_undone'));
  const allow = await refuseReceipts(sql);
  expect(await deliver(paid)).toBe('handler_failed');
  expect(await ledger('cus_undone')).toEqual([]);
  expect(await sql("SELECT FROM payments WHERE reference = 'cs_undone'")).toEqual([]);
  await allow();
  expect(await deliver(paid)).toBe('completed');
  expect(await ledger('cus_undone')).toEqual(['credit cs_undone 2000']);
}

async function eachEntryHasOneReceipt({ sql, vendors }) {
  const entries = await sql('SELECT reference, email FROM ledger JOIN accounts USING (customer_id) WHERE cents <> 0');
  await expect
    .poll(() => vendors.emails.map(({ to, text }) => `${to} ${text.split(' ').at(-1)}`).sort())
    .toEqual(entries.map(({ email, reference }) => `${email} ${reference}`).sort());
  expect(vendors.emails).toContainEqual({
    from: 'billing@example.com',
    to: ['cus_early@example.com'],
    subject: '$7.00 was refunded from your balance',
    text: expect.stringContaining('re_a'),
  });
}

async function shutdownFinishesRunningWork({ deliver, server, sql, url, vendors }) {
  const fetching = barrier();
  vendors.objects['/v1/subscriptions/sub_tied'] = () => fetching.wait().then(() => subscription('sub_tied', 'paused'));
  await deliver(event('customer.subscription.updated', subscription('sub_tied', 'active')));
  await fetching.reached;
  const ended = server.kill('SIGTERM');
  await expect
    .poll(() =>
      fetch(url).then(
        ({ body }) => body.cancel(),
        () => 'closed',
      ),
    )
    .toBe('closed');
  fetching.open();
  expect(await ended).toMatchObject({ code: 0 });
  expect(await sql("SELECT status FROM subscriptions WHERE id = 'sub_tied'")).toEqual([{ status: 'paused' }]);
}

test.runIf(databaseUrl)('the billing example keeps a true ledger, end to end', async () => {
  const app = await startApp();
  await everyOrderEndsTheSame(app);
  await aFailedAttemptUndoesTheServicesWrites(app);
  await refundsWaitAndMayFail(app);
  await someEventsPayNothing(app);
  await aTieAsksStripe(app);
  await theButtonSharesTheKey(app);
  await eachEntryHasOneReceipt(app);
  await shutdownFinishesRunningWork(app);
  // The ledger's unique index would hide a wrong key: it would fail the second event rather than pay twice.
  expect(app.server.output()).not.toContain('duplicate key');
});

test("the billing example fits Stripe's types, and asks for this release's tarball", async () => {
  expect(await run(join(ROOT, 'node_modules/.bin/tsc'), ['-p', copyExample()])).toEqual({ code: 0, output: '' });
  expect(readManifest(EXAMPLE).dependencies.hookonce).toBe(`file:hookonce-${readManifest(ROOT).version}.tgz`);
});

test("the billing example's SQL is all in services that know nothing of hookonce, and no file uses tx", () => {
  const files = readdirSync(EXAMPLE, { recursive: true }).filter((file) => file.endsWith('.js'));
  const having = (pattern) => files.filter((file) => pattern.test(readFileSync(join(EXAMPLE, file), 'utf8')));
  const isService = (file) => file.startsWith('services');
  expect(new Set(having(/\.query\(/).map(isService))).toEqual(new Set([true]));
  expect(having(/hookonce|hooks/).filter(isService)).toEqual([]);
  expect(having(/\btx\b/)).toEqual([]);
});
