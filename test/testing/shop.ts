import pg from 'pg';
import { createConsumer, RetryLater, Skip } from '../../src/index.ts';
import { stripe } from '../../src/providers/index.ts';
import { invoicePaid, objectId, SECRET } from '../support/stripe.ts';

export const TABLES = `
  CREATE TABLE ledger (id serial, invoice text, cents bigint);
  CREATE TABLE events (id text PRIMARY KEY, status text) -- as one of hookonce's is named`;

export const LEDGER = 'SELECT * FROM ledger';
export const STATUSES = 'SELECT * FROM events';

export const event = (type, fields = {}, created = 100) => ({
  payload: invoicePaid({ type, created, data: { object: { id: 'in_1', ...fields } } }),
});

/** An app with right and wrong handlers. `outside` gets whatever reaches the real world, its database included. */
export function shop() {
  const outside = [];
  const pool = new pg.Pool({ stream: () => outside.push('database') });
  const second = new pg.Pool({ stream: () => outside.push('second database') });
  const hooks = createConsumer({
    db: pool,
    sources: { stripe: stripe({ secret: SECRET, livemode: false, allowedIps: () => outside.push('addresses') }) },
    outbox: { receipt: async () => outside.push('email') },
    onAlert: () => outside.push('alert'),
  });
  const on = (...args) => hooks.on('stripe', ...args);
  const charges = [];

  async function credit({ event, tx, outbox }) {
    const { rows } = await tx.query('INSERT INTO ledger VALUES (DEFAULT, $1, 5000) RETURNING id', [objectId(event)]);
    outbox.add('receipt', { entry: rows[0].id });
  }
  const save = ({ event, tx }) =>
    tx.query('INSERT INTO events VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET status = $2', [
      objectId(event),
      event.payload.data.object.status,
    ]);
  const refund = ({ tx }) => tx.query('UPDATE ledger SET cents = cents - 1000');

  const once = (event) => ['credit', objectId(event)];
  on('paid', { once }, credit);
  on('paid.deferred', { once, mode: 'deferred' }, credit);
  on('paid.pool', (context) => credit({ ...context, tx: pool }));
  on('paid.second', (context) => credit({ ...context, tx: second }).catch(() => {}));
  on('paid.charge', (context) => credit(context).then(() => charges.push('charge')));
  on('paid.key', { lock: () => charges.push('key') }, credit);
  on('paid.attempt', { mode: 'deferred' }, ({ outbox, attempt }) => outbox.add('receipt', { attempt }));
  on('paid.random', ({ outbox }) => outbox.add('receipt', { to: 'a', token: Math.random() }));
  on('status.latest', { latest: objectId, mode: 'deferred' }, save);
  on('status.naive', save);
  on('refund.naive', refund);
  on('refund', async (context) => {
    if (!(await refund(context)).rowCount) throw new RetryLater('not paid yet');
  });
  on('unpaid', () => Promise.reject(new Skip('not paid')));
  on('broken', { retry: { maxAttempts: 1 } }, ({ tx }) => tx.query('SELECT FROM missing'));
  on('stuck', { timeoutMs: 50 }, (context) => credit(context).then(() => new Promise(() => {})));

  async function setup(db) {
    charges.length = 0;
    await db.query(TABLES);
  }
  return { hooks, pool, outside, charges, setup };
}
