import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { describe, expect, test } from 'vitest';
import { fail, forever } from '../../support/app.ts';
import { databaseUrl } from '../../support/backends.ts';
import { scratchFolder } from '../../support/processes.ts';
import { invoicePaid } from '../../support/stripe.ts';
import { joinedApp, swallow } from '../joining/support.ts';
import { libraryBackend } from '../library-suite.ts';
import { postgresJs3, postgresJs4 } from '../postgres-js-libraries.ts';

// Each way in which postgres.js sends a query, on `tx` and on the instance.

const CASES = ['tx', 'the instance'].flatMap((on) => [
  [3, on, postgresJs3],
  [4, on, postgresJs4],
]);

/** More than a socket and a stream hold before they pause. */
const LONG_COPY = `COPY (SELECT repeat('x', 1000) FROM generate_series(1, 5000)) TO STDOUT`;

describe.runIf(databaseUrl).each(CASES)('postgres.js %i, on %s', (version, on, library) => {
  /** On a pool of 1, a query that escaped would never end. `use` gets `sql`, the ledger's name and the app. */
  async function open(use, options = {}) {
    const app = await joinedApp(libraryBackend(library), { connections: 1 });
    app.on(options, async ({ tx, event }) => {
      const sql = on === 'tx' ? tx : app.db;
      await use(sql, sql(app.ledger), app);
      if (event.payload.breaks) fail();
    });
    return app;
  }

  async function expectJoined(names, use) {
    const app = await open(use);
    await app.expectRollback(/the handler broke/, invoicePaid({ breaks: true }));
    await app.expectCommit(names);
  }

  async function expectRefused(message, use, options) {
    const app = await open((sql, ledger, one) => one.write(sql, 'credit').then(() => use(sql, ledger)), options);
    await app.expectRollback(message);
  }

  test('templates, fragments, helpers and unsafe', () =>
    expectJoined(['a', 'b', 'c', 'd', 'e'], async (sql, ledger, app) => {
      await sql`INSERT INTO ${ledger} ${sql([{ name: 'a' }, { name: 'x' }])}`;
      await sql`UPDATE ${ledger} SET ${sql({ name: 'b' })} ${sql`WHERE name IN ${sql(['x'])}`}`;
      await sql.unsafe(`INSERT INTO ${app.ledger} VALUES ($1)`, ['c']);
      await sql`INSERT INTO ${ledger} VALUES ('d'); INSERT INTO ${ledger} VALUES ('e')`.simple();
      expect(await sql`SELECT count(*)::int, ${sql.json({ a: 1 })} FROM ${ledger}`.values()).toEqual([[5, { a: 1 }]]);
      expect((await sql`SELECT name FROM ${ledger}`.describe()).columns).toMatchObject([{ name: 'name' }]);
    }));

  test('file', () =>
    expectJoined(['from a file'], async (sql, _, app) => {
      const path = join(scratchFolder(), 'write.sql');
      await expect(sql.file(path)).rejects.toMatchObject({ code: 'ENOENT' });
      writeFileSync(path, `INSERT INTO ${app.ledger} VALUES ($1)`);
      await sql.file(path, ['from a file']);
    }));

  test('notify reaches a listener only with the commit', async () => {
    const heard = [];
    const app = await open((sql, _, { schema }) => sql.notify(schema, heard.push('sent')));
    await app.db.listen(app.schema, (payload) => heard.push(payload));
    await app.expectRollback(/the handler broke/, invoicePaid({ breaks: true }));
    await app.expectCommit([]);
    await expect.poll(() => heard).toEqual(['sent', 'sent', '2']);
  });

  test('forEach, whose callback can query and throw', () =>
    expectJoined(['1', '2'], async (sql, ledger) => {
      const writes = [];
      const rows = sql`SELECT generate_series(1, 9)::text AS n`.forEach(({ n }) => {
        writes.push(n === '3' ? fail('stopped') : sql`INSERT INTO ${ledger} VALUES (${n})`.execute());
      });
      await expect(rows).rejects.toThrow('stopped');
      await Promise.all(writes);
    }));

  test('a cursor whose loop can query and break', () =>
    expectJoined(['1', '2', '3', '4', '5'], async (sql, ledger) => {
      for await (const rows of sql`SELECT generate_series(1, 5)::text AS name`.cursor(2)) {
        await sql`INSERT INTO ${ledger} ${sql([...rows])}`;
      }
      for await (const _ of sql`SELECT 1 / (3 - n) FROM generate_series(1, 9) n`.cursor(1)) break;
    }));

  test('a cursor whose callback can query, stop and throw', () =>
    expectJoined(['1', '2'], async (sql, ledger, app) => {
      await sql`SELECT generate_series(1, 9)::text AS n`.cursor(async ([{ n }]) => {
        await sql`INSERT INTO ${ledger} VALUES (${n})`;
        return n === '2' && app.db.CLOSE;
      });
      await expect(sql`SELECT generate_series(1, 9)`.cursor(() => fail('stopped'))).rejects.toThrow('stopped');
    }));

  test('COPY in and out, with listeners that query', () =>
    expectJoined(['5005000', 'a', 'b', 'finished'], async (sql, ledger, app) => {
      const input = await sql`COPY ${ledger} FROM STDIN`.writable();
      const finished = new Promise((resolve) => input.on('finish', () => resolve(app.write(sql, 'finished'))));
      await Promise.all([pipeline(Readable.from(['a\n', 'b\n']), input), finished]);
      let length = 0;
      for await (const chunk of await sql.unsafe(LONG_COPY).readable()) {
        if (length === 0) await sql`SELECT 1`;
        length += chunk.length;
      }
      for await (const _ of await sql.unsafe(LONG_COPY).readable()) break;
      await app.write(sql, String(length));
    }));

  test('savepoints, with a list or a template, and SQL errors that they undo', () =>
    expectJoined(['a', 'b', 'c'], (sql, ledger) =>
      (sql.savepoint ?? sql.begin)(async (own) => {
        await own.savepoint('named', (inner) =>
          ['a', 'b'].map((name) => inner`INSERT INTO ${ledger} VALUES (${name})`),
        );
        await own.savepoint`INSERT INTO ${ledger} VALUES ('c')`;
        const swallowing = own.savepoint((inner) => inner`SELECT 1 / 0`.catch(swallow));
        await expect(swallowing).rejects.toMatchObject({ code: '22012' });
        await own`SAVEPOINT ${own('mine')}`;
        await own`DELETE FROM ${ledger}`;
        await own`SELECT 1 / 0`.catch(swallow);
        await own`ROLLBACK TO ${own('mine')}`;
      }),
    ));

  test('a setting that a fragment names in a parameter ends with its transaction', () =>
    expectJoined(['after: ', 'inside: acme'], async (sql, ledger, app) => {
      const record = (to, when) => to`INSERT INTO ${ledger} VALUES (${when} || current_setting('app.tenant'))`;
      await app.db.begin(async (own) => {
        await own`SELECT ${own`set_config(${'app.tenant'}, ${'acme'}, true)`}`;
        await record(own, 'inside: ');
      });
      await record(sql, 'after: ');
    }));

  test.each([
    ['a template', (sql) => sql`COMMIT AND CHAIN`],
    ['a fragment', (sql) => sql`${sql.unsafe('COMMIT AND CHAIN')}`],
    ['a list of fragments', (sql) => sql`${[sql`COMMIT`, sql`AND CHAIN`]}`],
    ['a helper', (sql) => sql`SELECT ${sql({ a: sql.unsafe('1; COMMIT AND CHAIN; SELECT 1') })}`.simple()],
    ['a cursor', (sql) => sql`BEGIN`.cursor(swallow)],
    [
      'a file',
      (sql) => {
        const path = join(scratchFolder(), 'commit.sql');
        writeFileSync(path, 'COMMIT AND CHAIN');
        return sql.file(path);
      },
    ],
  ])('transaction control cannot hide in %s', (_, end) =>
    expectRefused(/ransaction control/, (sql) => end(sql).catch(swallow)),
  );

  test.each([
    ['cannot be built', (sql) => sql`SELECT ${undefined}`.catch(swallow), /UNDEFINED_VALUE/],
    ['fails with nobody waiting', (sql) => void sql`SELECT 1 / 0`.execute(), /division by zero/],
    [
      'fails in a cursor',
      (sql) => sql`SELECT 1 / (3 - generate_series(1, 9))`.cursor(swallow).catch(swallow),
      /by zero/,
    ],
    [
      'fails in COPY',
      async (sql, ledger) => {
        await pipeline(Readable.from(['a\tb\n']), await sql`COPY ${ledger} FROM STDIN`.writable()).catch(swallow);
      },
      /extra data/,
    ],
    [
      'is cancelled before it is sent',
      (sql) => {
        const query = sql`SELECT 1`.execute();
        query.cancel();
        return query.catch(swallow);
      },
      /canceling statement/,
    ],
    ['prepares a transaction', (sql) => (sql.savepoint ?? sql.begin)((own) => own.prepare('x')), /not allowed/],
  ])('a query that %s fails the attempt', (_, use, message) => expectRefused(message, use));

  // The failure can be stored only if the pool's one connection comes back.
  describe.each([
    ['an iterator', (sql) => sql`SELECT generate_series(1, 9)`.cursor(1)[Symbol.asyncIterator]().next()],
    ['a callback', (sql) => void sql`SELECT generate_series(1, 9)`.cursor(1, forever).execute()],
    ['COPY out', (sql) => sql.unsafe(LONG_COPY).readable()],
    ['COPY in', (sql, ledger) => sql`COPY ${ledger} FROM STDIN`.writable()],
  ])('what %s leaves open is closed', (_, leaveOpen) => {
    test('at the timeout', () => expectRefused(/timed out|close each cursor/, leaveOpen, { timeoutMs: 500 }));

    test('at a throw', () =>
      expectRefused(/the handler broke/, async (sql, ledger) => {
        await leaveOpen(sql, ledger);
        fail();
      }));
  });

  if (version === 3) return;

  test('batch', () =>
    expectJoined(['a', 'b'], async (sql, ledger) => {
      const writes = ['a', 'b'].map((name) => sql`INSERT INTO ${ledger} VALUES (${name}) RETURNING name`);
      expect(await sql.batch(writes)).toEqual([[{ name: 'a' }], [{ name: 'b' }]]);
    }));

  test('transaction control cannot hide in a batch', () =>
    expectRefused(/query of its own/, (sql) => sql.batch([sql`BEGIN`, sql`COMMIT`]).catch(swallow)));

  test("rollback() undoes a nested begin, which resolves to its callback's value", () =>
    expectJoined(['kept'], (sql, ledger) =>
      sql.begin(async (own) => {
        await own`INSERT INTO ${ledger} VALUES ('kept')`;
        const value = await own.begin(async (inner) => {
          await inner`INSERT INTO ${ledger} VALUES ('undone')`;
          await inner.rollback();
          return 'dry run';
        });
        expect(value).toBe('dry run');
      }),
    ));

  if (on === 'tx') test('rollback() is refused', () => expectRefused(/not allowed/, (sql) => sql.rollback()));
});
