import { raw, sql } from '@electric-sql/pglite/template';
import { afterAll, describe, expect, test } from 'vitest';
import { pgliteDriver } from '../../../src/drivers/index.ts';
import { createApp } from '../../support/app.ts';
import { pgliteBackend } from '../../support/backends.ts';
import { invoicePaid } from '../../support/stripe.ts';
import { driverConformance } from '../conformance.ts';
import { ownTransactions } from '../own-transactions.ts';

describe('PGlite', () => {
  const spoil = () => 'spoiled';
  const backend = pgliteBackend({ parsers: { 25: spoil }, serializers: { 25: spoil, 17: spoil } });
  afterAll(backend.close);
  driverConformance(backend);
  ownTransactions(backend);

  test('tx.sql runs in the transaction', async () => {
    const app = await createApp({ backend });
    app.on(({ tx }) => tx.sql`UPDATE ${raw`${app.accounts}`} SET balance = ${7} ${sql`WHERE id = ${1}`}`);
    await app.deliver(invoicePaid());
    expect([await app.balance(1), await app.balance(2)]).toEqual([7, 0]);
  });

  test.each([
    ['tx.rollback()', (tx) => tx.rollback()],
    ['a template', (tx) => tx.sql`COMMIT`],
    ["a template's fragments", (tx) => tx.sql`${sql`${raw`COMMIT`}`}`],
  ])('ending the transaction through %s is refused', async (_, end) => {
    const app = await createApp({ backend });
    app.on(({ tx }) => app.credit(tx).then(() => end(tx)));
    const event = invoicePaid();
    expect((await app.deliver(event)).status).toBe(500);
    expect(await app.balance()).toBe(0);
    expect((await app.record(event)).errors).toMatchObject([{ code: 'transaction_control' }]);
  });

  test("a busy worker lets timers fire, a drain's budget among them", async () => {
    const app = await createApp({ backend, retry: { maxAttempts: 300, backoffMs: () => 0 } });
    app.on({ mode: 'deferred' }, () => Promise.reject(new Error('again')));
    await app.deliver(invoicePaid());
    expect(await app.hooks.drain({ budgetMs: 20 })).toEqual({ done: false });
  });

  test('the idle timeout, which would hang PGlite, is not set', async () => {
    const app = await createApp({ backend, respondWithResult: true });
    const idle = `SELECT current_setting('idle_in_transaction_session_timeout') = '0' AS off`;
    app.on(async ({ tx }) => (await tx.query(idle)).rows[0]);
    expect((await app.deliver(invoicePaid())).body.result).toEqual({ off: true });
  });

  test('something that is not PGlite is named', () => {
    expect(() => pgliteDriver(Promise.resolve())).toThrow(/"db" must be a PGlite instance/);
  });
});
