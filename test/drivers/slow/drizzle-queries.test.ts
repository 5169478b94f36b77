import { sql as drizzleSql, eq } from 'drizzle-orm';
import { integer, pgSchema } from 'drizzle-orm/pg-core';
import { describe, expect, test } from 'vitest';
import { databaseUrl } from '../../support/backends.ts';
import { keepThenUse } from '../../support/batches.ts';
import { invoicePaid } from '../../support/stripe.ts';
import { expectFailure } from '../conformance.ts';
import * as libraries from '../drizzle-libraries.ts';
import { appOn, expectAllOrNothing } from '../library-suite.ts';
import { expectRevoked } from '../revoked.ts';

const byName = { ...libraries };

describe.runIf(databaseUrl).each(['drizzlePg', 'drizzlePostgresJs3', 'drizzlePostgresJs4'])('%s', (name) => {
  async function open() {
    let accounts;
    const app = await appOn(byName[name], (schema) => {
      accounts = pgSchema(schema).table('accounts', { id: integer().primaryKey(), balance: integer() });
      return { schema: { accounts } };
    });
    const credit = (tx) =>
      tx
        .update(accounts)
        .set({ balance: drizzleSql`${accounts.balance} + 5000` })
        .where(eq(accounts.id, 1));
    return { app, credit };
  }

  test('builders and relational queries run in the transaction', async () => {
    const { app, credit } = await open();
    const result = await expectAllOrNothing(app, async (tx) => {
      await tx.transaction(credit);
      return tx.query.accounts.findFirst({ orderBy: ({ id }) => id });
    });
    expect(result).toEqual({ id: 1, balance: 5000 });
  });

  test('a statement that was prepared in the handler is refused after it', async () => {
    const { app, credit } = await open();
    let prepared;
    app.on(({ tx }) => {
      prepared = credit(tx).prepare('credit');
    });
    await app.deliver(invoicePaid());
    await expectRevoked(prepared.execute());
  });

  test('in a batch, a statement that an earlier handler prepared is refused', async () => {
    const { app, credit } = await open();
    const keep = (tx) => {
      const prepared = credit(tx).prepare('credit');
      return () => prepared.execute();
    };
    await expectRevoked(Promise.reject(await keepThenUse(app, keep, credit)));
  });

  test('tx.rollback() fails the attempt', async () => {
    const { app, credit } = await open();
    app.on(({ tx }) => credit(tx).then(() => tx.rollback()));
    await expectFailure(app, /Rollback/);
  });
});
