// One process of the application, on the built package. Nothing in its tables would stop a double.
import { createServer } from 'node:http';
import { createConsumer } from 'hookonce';
import { resendSender } from 'hookonce/email';
import { toNodeHandler } from 'hookonce/node';
import { stripe } from 'hookonce/providers';
import pg from 'pg';

const { DATABASE_URL, MAIL_URL, SECRET, ROLE, BATCH, SABOTAGE } = process.env;
const quiet = () => {};

const hooks = createConsumer({
  db: new pg.Pool({ connectionString: DATABASE_URL, max: 6 }),
  sources: { stripe: stripe({ secret: SECRET, toleranceMs: 3_600_000 }) },
  outbox: { receipt: resendSender({ apiKey: 're_chaos', from: 'shop@example.com', baseUrl: MAIL_URL }) },
  timeoutMs: 2000,
  retry: { maxAttempts: 1000, backoffMs: (attempt) => Math.min(100 * attempt, 1000) },
  logger: { debug: quiet, info: quiet, warn: quiet, error: quiet },
  async onAlert(alert) {
    await fetch(`${MAIL_URL}/alerts`, { method: 'POST', body: JSON.stringify(alert) });
  },
});

async function credit({ event, tx, outbox }, { effect }) {
  await tx.query('INSERT INTO effects VALUES ($1, $2)', [effect, event.id]);
  outbox.add('receipt', { to: 'customer@example.com', subject: effect, text: 'Thank you.' });
}

/** Reads, then writes: right only if nothing else with its key runs in between. */
async function count(context, object) {
  const { rows } = await context.tx.query('SELECT value FROM counters WHERE name = $1', [object.counter]);
  await credit(context, object);
  await context.tx.query('UPDATE counters SET value = $2 WHERE name = $1', [object.counter, rows[0].value + 1]);
}

const mirror = ({ event, tx }, { subscription }) =>
  tx.query('INSERT INTO subscriptions VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET event_id = $2', [
    subscription,
    event.id,
  ]);

const objectOf = (event) => event.payload.data.object;

const KINDS = {
  plain: [credit, {}],
  once: [credit, { once: (event) => ['credit', objectOf(event).effect] }],
  lock: [count, { lock: (event) => objectOf(event).counter }],
  latest: [mirror, { latest: (event) => objectOf(event).subscription }],
};

async function run(work, context) {
  const { event, tx, attempt } = context;
  await work(context, objectOf(event));
  const stumbles = objectOf(event).stumbles && attempt === 1;
  // The network reads the comment, to aim faults at shared transactions.
  const note = `/* ${stumbles ? 'failing' : 'sound'} handler in ${ROLE} ${process.pid} */`;
  await tx.query(`INSERT INTO runs VALUES ($1, $2) ${note}`, [event.id, event.type]);
  if (stumbles) throw new Error('It stumbled.');
}

for (const [kind, [work, keys]] of Object.entries(KINDS)) {
  for (const mode of ['inline', 'deferred']) {
    const options = { mode, ...(SABOTAGE === 'keys' ? {} : keys) };
    hooks.on('stripe', `${kind}.${mode}.alone`, options, (context) => run(work, context));
    hooks.on('stripe', `${kind}.${mode}.batch`, { ...options, batch: Number(BATCH) }, (context) => run(work, context));
  }
}

const handler = toNodeHandler(hooks, 'stripe');

/** The mistake of acknowledging an event first, and doing the work afterwards. */
async function replyFirst(request, response) {
  request.rawBody = Buffer.concat(await request.toArray());
  response.end();
  await handler(request, response);
}

process.on('disconnect', () => process.exit());
if (ROLE === 'worker') await hooks.start().then(() => process.send({}));
else {
  const server = createServer(SABOTAGE === 'reply' ? replyFirst : handler);
  server.listen(0, '127.0.0.1', () => process.send({ port: server.address().port }));
}
