import { describe, expect, test } from 'vitest';
import { caller } from '../sql/support.ts';
import { createApp } from '../support/app.ts';
import { databaseUrl } from '../support/backends.ts';
import { invoicePaid } from '../support/stripe.ts';

describe.runIf(databaseUrl)('a stored event is finished, and paid once,', () => {
  test('by a handler that turns synchronous_commit off', async () => {
    const app = await createApp();
    const event = invoicePaid();
    app.on({ mode: 'deferred' }, async (context) => {
      // Only in the first run, or an event that stayed pending could run for ever.
      if ((await app.balance()) === 0) await context.tx.query('SET LOCAL synchronous_commit = off');
      await app.pay(context);
    });
    await app.deliver(event);
    await app.hooks.drain();
    await app.skipAhead();
    await app.hooks.drain();
    expect([await app.balance(), await app.record(event)]).toMatchObject([5000, { status: 'completed' }]);
  });

  test('by a SQL caller whose synchronous_commit is off', async () => {
    const app = await createApp();
    const sql = await caller(app);
    await sql.query('SET synchronous_commit = off');
    await sql.call(`store('stripe', 'a', 'invoice.paid', '{}')`);
    const handle = () => sql.handle('a', () => sql.query(app.creditSql()));
    expect([await handle(), await handle(), await app.balance()]).toEqual(['run', 'duplicate', 5000]);
  });
});

test.runIf(databaseUrl)('a list cannot finish one new event twice', async () => {
  const app = await createApp();
  const sql = await caller(app);
  const finish = (...ids) =>
    sql.transaction(async () => {
      await sql.query(app.creditSql());
      const rows = ids.map((id) => ({ id, type: 't', status: 'completed', headers: '{}', start: 0, length: 2 }));
      await sql.call(
        `finish_events('', 'stripe', $1, '{}', NULL, pg_current_xact_id()::text, NULL, NULL)`,
        JSON.stringify(rows),
      );
    });
  await expect(finish('a', 'a', 'b')).rejects.toMatchObject({ code: '40001' });
  expect(await app.balance()).toBe(0);
  await finish('a', 'b');
  expect([await sql.handle('a'), await sql.handle('b'), await app.balance()]).toEqual(['duplicate', 'duplicate', 5000]);
});
