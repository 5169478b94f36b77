import { describe, expect, test } from 'vitest';
import { databaseUrl } from '../../support/backends.ts';
import { keepThenUse } from '../../support/batches.ts';
import { invoicePaid } from '../../support/stripe.ts';
import * as libraries from '../drizzle-libraries.ts';
import { expectFailure } from '../expect-failure.ts';
import { appOn, expectAllOrNothing } from '../library-suite.ts';
import { expectRevoked } from '../revoked.ts';

describe.runIf(databaseUrl).each(Object.entries(libraries))('%s', (_, library) => {
  const { sql: drizzleSql, eq } = library.orm;
  const { integer, pgSchema } = library.core;

  async function open() {
    let accounts;
    const app = await appOn(library, (schema) => {
      accounts = pgSchema(schema).table('accounts', { id: integer().primaryKey(), balance: integer() });
      return { tables: { accounts } };
    });
    const credit = (tx) =>
      tx
        .update(accounts)
        .set({ balance: drizzleSql`${accounts.balance} + 5000` })
        .where(eq(accounts.id, 1));
    return { app, credit, accounts };
  }

  test.each(['tx', 'db'])('builders and relational queries on %s run in the transaction', async (on) => {
    const { app, credit } = await open();
    const result = await expectAllOrNothing(app, async (tx) => {
      const db = on === 'tx' ? tx : app.instance;
      const read = ({ query }) => query.accounts.findMany({ orderBy: ({ id }) => id, limit: 1 });
      return [await db.transaction((inner) => credit(inner).then(() => read(inner))), await read(db)];
    });
    expect(result).toEqual(Array(2).fill([{ id: 1, balance: 5000 }]));
  });

  test('a statement that was prepared on db at start-up joins', async () => {
    const { app, credit } = await open();
    const prepared = credit(app.instance).prepare('credit');
    await expectAllOrNothing(app, () => prepared.execute().then(() => {}));
  });

  test('a second database on the same client joins', async () => {
    const { app, credit } = await open();
    await expectAllOrNothing(app, () => credit(library.wrap(app.instance.$client)).then(() => {}));
  });

  test('code carries on after its own rollback(), and after a unique violation', async () => {
    const { app, credit, accounts } = await open();
    const db = app.instance;
    await expectAllOrNothing(app, async () => {
      await expect(db.transaction((own) => credit(own).then(() => own.rollback()))).rejects.toThrow(/Rollback/);
      await db.transaction(async (own) => {
        await credit(own);
        await expect(
          own.transaction((inner) => inner.insert(accounts).values({ id: 1, balance: 0 })),
        ).rejects.toThrow();
      });
      await db
        .insert(accounts)
        .values({ id: 1, balance: 0 })
        .catch(() => {});
    });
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
