import { expect, onTestFinished, test } from 'vitest';
import { databaseUrl, defaultBackend } from '../support/backends.ts';
import { event, platform } from './platform.ts';

const paid = event('a', 'acme');

/** An outdated process stores its source's first event, and commits once the cut-over has settled. */
async function storeDuringCutOver(changes) {
  const db = await platform();
  const body = Buffer.from(JSON.stringify(paid));
  const rows = JSON.stringify([
    { id: 'a', type: paid.type, headers: '{}', start: 0, length: body.length, status: 'pending' },
  ]);
  const client = await defaultBackend.connect(1).connect();
  onTestFinished(() => client.release(true));
  await client.query('BEGIN');
  await client.query(`SELECT ${db.schema}.store_events('', 'shop', $1, $2, 1, '{}', NULL, false)`, [rows, body]);
  await db.sql(`SELECT ${db.schema}.record_cut_over('shop', $1, true)`, [changes]);
  await client.query('COMMIT');
  return db;
}

test.runIf(databaseUrl)(
  'a first event that the cut-over did not see is paid once, if its payload names the tenant',
  async () => {
    const db = await storeDuringCutOver('{tenants,payload tenants}');
    await db.deploy({ tenancy: 'payload' }).play(paid);
    expect([await db.paid(), await db.rows()]).toEqual([['acme a'], ['acme a completed']]);
  },
);

test.runIf(databaseUrl)(
  'a first event that the cut-over did not see is not paid again after a person has run it',
  async () => {
    const db = await storeDuringCutOver('{tenants}');
    const app = db.deploy({ tenancy: 'route' });
    await app.play();
    expect(await db.held()).toEqual(['a']);
    await app.retry('a');
    await app.play();
    await app.play(paid);
    expect([await db.paid(), await db.held()]).toEqual([['a'], ['acme a']]);
  },
);
