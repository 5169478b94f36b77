import { describe, expect, test } from 'vitest';
import { createApp, fail, forever } from '../../support/app.ts';
import { databaseUrl } from '../../support/backends.ts';
import { expectFailure } from '../conformance.ts';
import { appOn, expectAllOrNothing, libraryBackend } from '../library-suite.ts';
import * as libraries from '../postgres-js-libraries.ts';

const byName = { ...libraries };

/** On a pool of 1, the failure can be stored only if the connection comes back. */
async function expectCutOff(library, leaveOpen) {
  const app = await createApp({ backend: libraryBackend(library), connections: 1 });
  app.on({ timeoutMs: 300 }, ({ tx }) => app.credit(tx).then(() => leaveOpen(tx)));
  await expectFailure(app, /close each cursor|timed out/);
}

describe.runIf(databaseUrl).each(['postgresJs3', 'postgresJs4'])('%s', (name) => {
  const open = () => appOn(byName[name], () => ({ transform: { column: { from: (text) => text.toUpperCase() } } }));

  test("templates, fragments and cursors run in the transaction, with the user's transforms", async () => {
    const app = await open();
    const result = await expectAllOrNothing(app, async (tx) => {
      await tx.savepoint((inner) => [
        inner`UPDATE ${tx(app.accounts)} SET ${tx({ balance: 5000 })} ${tx`WHERE id = ${1}`}`,
      ]);
      await tx.savepoint`SELECT 1`;
      await tx.notify('paid', 1);
      const rows = [];
      for await (const batch of tx`SELECT balance FROM ${tx(app.accounts)} ORDER BY id`.cursor(1)) rows.push(...batch);
      for await (const _ of tx`SELECT generate_series(1, 9)`.cursor(1)) break;
      return rows;
    });
    expect(result).toEqual([{ BALANCE: 5000 }, { BALANCE: 0 }]);
  });

  test.each([
    ['an iterator', (query) => query.cursor(1)[Symbol.asyncIterator]().next()],
    ['a callback', (query) => query.cursor(1, forever)],
  ])('a cursor that %s leaves open is cut off, and gives its connection back', (_, read) =>
    expectCutOff(byName[name], (tx) => read(tx`SELECT generate_series(1, 9)`)),
  );

  test('a raw ROLLBACK does not excuse an SQL error', async () => {
    const app = await open();
    app.on(async ({ tx }) => {
      for (const text of [app.creditSql(), 'BEGIN', 'SELECT 1 / 0', 'ROLLBACK']) await tx.unsafe(text).catch(() => {});
    });
    await expectFailure(app, /division by zero/);
  });

  test('a raw BEGIN and COMMIT become a savepoint', async () => {
    const app = await open();
    await expectAllOrNothing(app, async (tx) => {
      for (const text of ['BEGIN', app.creditSql(), 'COMMIT']) await tx.unsafe(text);
    });
  });

  test.each([
    ['a template', (tx) => tx`COMMIT`, /without a BEGIN/],
    ['a fragment', (tx) => tx`${tx.unsafe('COMMIT')}`, /without a BEGIN/],
    ['a list of fragments', (tx) => tx`${[tx`COMMIT`, tx`WORK`]}`, /without a BEGIN/],
    ['a cursor', (tx) => tx`COMMIT`.cursor()[Symbol.asyncIterator]().next(), /without a BEGIN/],
    ['tx.prepare()', (tx) => tx.prepare('x'), /not allowed/],
    ['tx.file()', (tx) => tx.file('commit.sql'), /not allowed/],
    ...(name === 'postgresJs3'
      ? []
      : [
          ['tx.rollback()', (tx) => tx.rollback(), /not allowed/],
          ['a batch', (tx) => tx.batch([tx`SELECT 1`, tx`COMMIT`]), /query of its own/],
          ['a throw after tx.begin()', (tx) => tx.begin((inner) => inner`SELECT 1`).then(() => fail()), /broke/],
        ]),
  ])('nothing is committed through %s', async (_, end, message) => {
    const app = await open();
    app.on(({ tx }) => tx.unsafe(app.creditSql()).then(() => end(tx)));
    await expectFailure(app, message);
  });

  test('a failing query with no handler at all fails the attempt, and not the process', async () => {
    const app = await open();
    app.on(({ tx }) => void tx`SELECT 1 / 0`.execute());
    await expectFailure(app, /division by zero/);
  });
});
