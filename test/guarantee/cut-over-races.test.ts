import { describe, expect, onTestFinished, test } from 'vitest';
import { databaseUrl, defaultBackend, isCitus } from '../support/backends.ts';
import { event, platform } from './platform.ts';

const WAITING = isCitus
  ? 'SELECT blocked_statement FROM citus_lock_waits'
  : `SELECT query FROM pg_stat_activity WHERE wait_event_type = 'Lock'`;

/** A transaction that has run `sql`, and stays open until `commit`. */
async function openWith(sql, values) {
  const client = await defaultBackend.connect(1).connect();
  onTestFinished(() => client.release(true));
  await client.query('BEGIN');
  await client.query(sql, values);
  return { commit: () => client.query('COMMIT') };
}

describe.runIf(databaseUrl)('a write that commits late', () => {
  const paid = event('a', 'acme');

  test.each([
    ['completed', (old) => old.play(paid)],
    ['skipped manual', (old) => old.deliver(paid).then(() => old.skip('a'))],
  ])('a copy that is stored while its old row moves does not run, if that is %s', async (state, settle) => {
    const db = await platform();
    await settle(db.deploy({ handler: { mode: 'deferred' } }));
    const app = db.deploy({ tenancy: 'payload' });
    await app.play(event('first', 'beta'));
    await db.paid();

    const body = Buffer.from(JSON.stringify(paid));
    const row = { id: 'a', type: paid.type, headers: '{}', start: 0, length: body.length, status: 'pending' };
    const store = await openWith(
      `SELECT ${db.schema}.store_events('acme', 'shop', $1, $2, 1, '{tenants,payload tenants}', NULL, false)`,
      [JSON.stringify([row]), body],
    );
    const reply = app.deliver(paid);
    const moving = `SELECT FROM (${WAITING}) waiting(query) WHERE query LIKE '%${db.schema}%move_event%'`;
    await expect.poll(() => db.sql(moving)).not.toEqual([]);
    await store.commit();
    await reply;
    await app.play();
    expect([await db.paid(), await db.rows()]).toEqual([[], [`acme a ${state}`, 'beta first completed']]);
  });

  // On Citus, the cut-over waits for the import, since both write to a reference table.
  test.skipIf(isCitus)('an event that is imported while its source gains tenants is not paid again', async () => {
    const db = await platform();
    const rows = JSON.stringify([{ id: 'a', type: paid.type, at: '2025-01-01Z' }]);
    const importing = await openWith(`SELECT ${db.schema}.import_events('', 'shop', $1)`, [rows]);
    await db.sql(`SELECT ${db.schema}.record_cut_over('shop', '{tenants,payload tenants}', true)`);
    await importing.commit();
    await db.deploy({ tenancy: 'payload' }).play(paid);
    expect([await db.paid(), await db.held()]).toEqual([[], ['acme a']]);
  });
});
