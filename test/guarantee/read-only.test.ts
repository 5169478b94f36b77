import { describe, expect, test } from 'vitest';
import { outsideTransaction } from '../../src/index.ts';
import { createApp, times } from '../support/app.ts';
import { databaseUrl, pgBackend } from '../support/backends.ts';
import { invoicePaid } from '../support/stripe.ts';

// A standby, and the other drivers, are in test/drivers/read-only.ts.
describe.runIf(databaseUrl)('read-only connections', () => {
  test('are replaced before a handler runs on one, however many the pool has', async () => {
    const app = await createApp();
    const clients = await times(10, () => app.db.connect());
    for (const client of clients) await client.query('SET default_transaction_read_only = on');
    for (const client of clients) client.release();
    app.on(app.pay);
    const event = invoicePaid();
    expect((await app.deliver(event)).status).toBe(200);
    expect(await app.record(event)).toMatchObject({ status: 'completed', attempts: 1, errors: [] });
  });

  test('are not all tried for each delivery, when new ones are no better', async () => {
    const app = await createApp();
    const db = pgBackend({ options: '-c default_transaction_read_only=on' }).connect(10);
    let connects = 0;
    db.on('connect', () => connects++);
    const { hooks, deliver } = app.twin({ db });
    hooks.on('stripe', '*', app.pay);
    for (let count = 0; count < 10; count++) expect((await deliver(invoicePaid())).status).toBe(503);
    expect(connects).toBeLessThan(100);
  });

  test("are no reason to run a handler again, if they are another pool's", async () => {
    const app = await createApp();
    const standby = app.twin({ db: pgBackend({ options: '-c default_transaction_read_only=on' }).connect(2) });
    let runs = 0;
    app.on(() => outsideTransaction(() => standby.hooks.once(['key', ++runs], () => {})));
    expect([(await app.deliver(invoicePaid())).status, runs]).toEqual([503, 1]);
  });

  test('are not blamed for an unsupported feature in a trigger on the legacy table', async () => {
    const { schema, sql, twin } = await createApp();
    const table = `${schema}.old_events`;
    await sql(`CREATE TABLE ${table} (event_id text PRIMARY KEY);
      CREATE FUNCTION ${schema}.no() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE feature_not_supported; END $$;
      CREATE TRIGGER no BEFORE INSERT ON ${table} FOR EACH ROW EXECUTE FUNCTION ${schema}.no()`);
    const absent = ['provider', 'type', 'status', 'response', 'receivedAt', 'completedAt'].map((name) => [name, false]);
    const app = twin({ legacy: { source: 'stripe', table, columns: Object.fromEntries(absent) } });
    app.hooks.on('stripe', '*', { isolation: 'serializable' }, () => {});
    expect(await app.deliver(invoicePaid())).toMatchObject({ status: 500, body: { error: 'handler_failed' } });
  });

  test.each([
    ['writes', (app, tx) => app.credit(tx)],
    ['returns', () => {}],
  ])('do not include that of a handler that asks for READ ONLY and %s', async (_, then) => {
    const app = await createApp({ connections: 1 });
    const pids = [];
    const notePid = async (db) => pids.push((await db.query('SELECT pg_backend_pid() AS pid')).rows[0].pid);
    app.on(async ({ tx }) => {
      await notePid(tx);
      await tx.query(`SELECT set_config('transaction_read_only', 'on', true)`);
      await then(app, tx);
    });
    const event = invoicePaid();
    expect(await app.deliver(event)).toMatchObject({ status: 500, body: { error: 'handler_failed' } });
    expect(await app.record(event)).toMatchObject({ attempts: 1 });
    await notePid(app.db);
    expect(pids).toEqual([pids[0], pids[0]]);
  });
});
