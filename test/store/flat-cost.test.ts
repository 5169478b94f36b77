import { describe, expect, test } from 'vitest';
import { barrier, createApp } from '../support/app.ts';
import { databaseUrl } from '../support/backends.ts';
import { countingReads, fill } from '../support/queues.ts';
import { invoiceEvent, objectId } from '../support/stripe.ts';
import { appFor, OBSTACLES, readsFor } from './obstacles.ts';

describe.runIf(databaseUrl)('leasing keeps to one limit of rows read, with 200 rows ahead and with 2,000', () => {
  test.each(OBSTACLES)('$table behind $name', async (obstacle) => {
    const { name, table, put } = obstacle;
    const app = await appFor(obstacle);
    for (const [added, method] of [
      [200, 'drain'],
      [1800, 'drain'],
      [0, 'start'],
    ]) {
      if (added > 0) await put(app, table, added);
      const reads = await readsFor(app, table, method, 6);
      const rowsOf = (pattern) =>
        reads.flatMap(({ sql, rows }) => (pattern.test(sql) ? rows : [])).sort((a, b) => a - b);
      // The first lease after a listing may pass rows that have just died.
      const leases = rowsOf(/lease_/).filter((rows) => rows > 0);
      expect(leases[(leases.length - 1) >> 1]).toBeLessThan(150);
      expect(rowsOf(/claim_|finish_|record_send/).at(-1)).toBeLessThan(20);
      // Events that go back at the same moment share a call, and how many do is a matter of timing.
      for (const { rows, statements } of reads.filter(({ sql }) => sql.includes('put_events_back'))) {
        const events = JSON.stringify(statements).match(/position/g).length;
        expect(rows).toBeLessThan(Math.max(20, 4 * events));
      }
      // A listing reads dead rows, and is therefore repeated less often. Each event that is put back leaves one.
      if (!/dead|hot/.test(name)) expect(rowsOf(/list_(event|message)/).at(-1)).toBeLessThan(600);
      expect(reads.filter(({ sql, rows }) => /list_(event|message)/.test(sql) && rows >= 100).length).toBeLessThan(10);
    }
  });

  test('events behind a key that is held are read once, and then passed over', async () => {
    const app = await createApp();
    const reads = [];
    const { hooks, deliver } = app.twin({
      db: countingReads(app.db, [`${app.schema}.events`], (read) => reads.push(read)),
    });
    const held = barrier();
    const handler = (context) => (objectId(context.event) === 'hot' ? held.wait() : app.pay(context));
    hooks.on('stripe', '*', { mode: 'deferred', lock: objectId }, handler);
    await fill(app, 'events', 60, { object: `'hot'`, type: `'invoice.paid'` });
    await hooks.start();
    const unmarked = `SELECT FROM ${app.schema}.events WHERE waits_for IS NULL AND leased_until IS NULL`;
    await expect.poll(() => app.sql(unmarked)).toEqual([]);
    for (const id of 'abc') await deliver(invoiceEvent(id));
    await expect.poll(app.balance).toBe(15_000);
    const again = await app.sql(
      `SELECT FROM ${app.schema}.events WHERE waits_for IS NOT NULL AND leased_until IS NOT NULL`,
    );
    const leases = reads.filter(({ sql }) => sql.includes('lease_events')).length;
    held.open();
    expect([again, leases < 75]).toEqual([[], true]);
  });

  test('vacuum does not wait for a fifth of a long history to be dead', async () => {
    const { sql, schema } = await createApp();
    const tables = await sql(
      `SELECT reloptions FROM pg_class WHERE oid = ANY ('{${schema}.events,${schema}.messages}'::regclass[])`,
    );
    const reloptions = expect.arrayContaining([
      'autovacuum_vacuum_scale_factor=0.01',
      'autovacuum_vacuum_threshold=5000',
    ]);
    expect(tables).toEqual([{ reloptions }, { reloptions }]);
  });
});
