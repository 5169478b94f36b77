import { stripe } from '../../src/providers/index.ts';
import { createApp, fail } from '../support/app.ts';
import { SECRET } from '../support/stripe.ts';

export const TEXTBOOK = `(
  event_id text PRIMARY KEY, provider text NOT NULL, event_type text NOT NULL, status text NOT NULL,
  response_body jsonb, received_at timestamptz NOT NULL DEFAULT now(), completed_at timestamptz)`;

/** An app that has an old table, and a consumer with the option `legacy` that pays. */
export async function switching({ shape = TEXTBOOK, name = 'processed_webhooks', handler = {}, ...legacy } = {}) {
  const base = await createApp();
  const table = `${base.schema}.${name}`;
  await base.sql(`CREATE TYPE ${base.schema}.state AS ENUM ('OK', 'ERROR')`);
  if (shape) await base.sql(`CREATE TABLE ${table} ${shape.replace('$state', `${base.schema}.state`)}`);
  const sources = { stripe: stripe({ secret: SECRET }), other: stripe({ secret: SECRET }) };
  const app = { ...base, ...base.twin({ sources, legacy: { source: 'stripe', table, ...legacy } }) };
  for (const source of Object.keys(sources)) {
    app.hooks.on(source, '*', handler, (context) => (context.event.id === 'breaks' ? fail() : base.pay(context)));
  }
  const insert = (id, status, provider = 'stripe') =>
    base.sql(`INSERT INTO ${table} VALUES ($1, $2, 'invoice.paid', $3, NULL, '2026-01-01Z')`, [id, provider, status]);
  return { ...app, base, table, insert, rows: () => base.sql(`SELECT * FROM ${table}`) };
}

/** The textbook handler. `meanwhile` runs inside its transaction. */
export async function oldCode({ base, table }, { id }, meanwhile) {
  const client = await base.db.connect();
  try {
    await client.query('BEGIN');
    await client.query(`INSERT INTO ${table} VALUES ($1, 'stripe', 'invoice.paid', 'processing')`, [id]);
    await meanwhile?.();
    await base.credit(client, 2);
    await client.query(`UPDATE ${table} SET status = 'completed' WHERE event_id = $1`, [id]);
    await client.query('COMMIT');
  } catch (error) {
    await client.query('ROLLBACK');
    if (error.code !== '23505' && error.message !== 'the handler broke') throw error;
  } finally {
    client.release();
  }
}
