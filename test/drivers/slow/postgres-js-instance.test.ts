import { randomInt } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { describe, expect, test } from 'vitest';
import { postgresJsDriver } from '../../../src/drivers/index.ts';
import { outsideTransaction } from '../../../src/index.ts';
import { barrier, fail } from '../../support/app.ts';
import { databaseUrl } from '../../support/backends.ts';
import { scratchFolder } from '../../support/processes.ts';
import { invoicePaid } from '../../support/stripe.ts';
import { callOutside, joinedApp, swallow } from '../joining/support.ts';
import { libraryBackend } from '../library-suite.ts';
import { postgresJs3, postgresJs4 } from '../postgres-js-libraries.ts';
import { expectRevoked } from '../revoked.ts';

// What only the instance has: reserved connections, large objects, listeners, and members taken off it early.

describe.runIf(databaseUrl).each([
  [3, postgresJs3],
  [4, postgresJs4],
])('the instance of postgres.js %i', (version, library) => {
  /** `early` has the members as they were before the driver was made. */
  async function open(connections = 1, config = {}) {
    let early;
    const openInstance = (where) => {
      const sql = library.open({ ...where, ...config });
      early = { ...sql };
      return sql;
    };
    const app = await joinedApp(libraryBackend({ ...library, open: openInstance }), { connections });
    return { ...app, early };
  }

  async function expectJoined(app, names, use) {
    app.on(async ({ event }) => {
      await use(app.db);
      if (event.payload.breaks) fail();
    });
    await app.expectRollback(/the handler broke/, invoicePaid({ breaks: true }));
    await app.expectCommit(names);
  }

  test("results have the user's transforms", async () => {
    const app = await open(1, { transform: { column: { from: (name) => name.toUpperCase() } } });
    await expectJoined(app, [], async (sql) => {
      expect([await sql`SELECT 1 AS n`, await sql.begin((own) => own`SELECT 2 AS n`)]).toEqual([
        [{ N: 1 }],
        [{ N: 2 }],
      ]);
    });
  });

  test('a reserved connection joins, with transactions in plain SQL', async () => {
    const app = await open();
    await expectJoined(app, ['kept', 'plain'], async (sql) => {
      const reserved = await sql.reserve();
      await app.write(reserved, 'plain');
      for (const [name, end] of Object.entries({ kept: 'COMMIT', undone: 'ROLLBACK' })) {
        await reserved`BEGIN`;
        await app.write(reserved, name);
        await reserved.unsafe(end);
      }
      reserved.release();
    });
  });

  test('a reserved connection that is kept is refused after a rollback, and is real after a commit', async () => {
    const app = await open();
    const kept = [];
    app.on(async () => {
      if (kept.push(await app.db.reserve()) === 1) fail();
    });
    const event = invoicePaid();
    await app.expectRollback(/the handler broke/, event);
    await expectRevoked(app.write(kept[0], 'refused'));
    await app.expectCommit([], event);
    await kept[1]`BEGIN`;
    await app.write(kept[1], 'later');
    expect(await app.names()).toEqual([]);
    await kept[1]`COMMIT`;
    kept[1].release();
    await app.expectCommit(['later']);
  });

  test('begin keeps its modes', async () => {
    const app = await open();
    await expectJoined(app, ['after'], async (sql) => {
      await expect(sql.begin('read only', (own) => app.write(own, 'refused'))).rejects.toMatchObject({ code: '25006' });
      await app.write(sql, 'after');
    });
  });

  test('a begin that comes after the commit runs on the pool', async () => {
    const app = await open();
    const committed = barrier();
    let late;
    app.on(() => {
      late = committed.wait().then(() => app.db.begin((own) => app.write(own, 'late')));
    });
    await app.expectCommit([]);
    committed.open();
    await late;
    expect(await app.names()).toEqual(['late']);
  });

  test('the attempt waits for the loop of a cursor that nobody awaits', async () => {
    const app = await open();
    app.on(() => {
      const rows = app.db`SELECT generate_series(1, 3)::text AS n`.cursor(async ([{ n }]) => {
        await app.write(
          app.db,
          `(SELECT '${n} with ' || count(*) || ' done' FROM ${app.schema}.events WHERE status = 'completed')`,
        );
        for (let call = 0; call < 5; call++) await callOutside();
      });
      rows.execute();
    });
    await app.expectCommit(['1 with 0 done', '2 with 0 done', '3 with 0 done']);
  });

  test('a large object joins', async () => {
    const app = await open();
    const content = `invoice ${app.schema}`;
    await expectJoined(app, [], async (sql) => {
      const object = await sql.largeObject();
      await pipeline(Readable.from([Buffer.from(content)]), await object.writable());
      await object.close();
    });
    expect(await app.sql(`SELECT lo_unlink(loid) FROM pg_largeobject WHERE data = '${content}'`)).toHaveLength(1);
  });

  test('a unique violation in COPY can be caught', async () => {
    const app = await open();
    await expectJoined(app, ['23505'], async (sql) => {
      const input = await sql`COPY ${sql(app.accounts)} (id) FROM STDIN`.writable();
      await pipeline(Readable.from(['3\n1\n']), input).catch(({ code }) => app.write(sql, code));
    });
  });

  test('unsafe and notify join even if they were taken off it before set-up', async () => {
    const app = await open();
    await expectJoined(app, ['credit'], async () => {
      await app.write(app.early, 'credit');
      await app.early.notify('paid', 1);
    });
  });

  test.each([
    ['begin', ({ early, write }) => early.begin((own) => write(own, 'escaped'))],
    [
      'reserve',
      async ({ early, write }) => {
        const reserved = await early.reserve();
        await write(reserved, 'escaped').finally(reserved.release);
      },
    ],
    [
      'file',
      ({ early, ledger }) => {
        const path = join(scratchFolder(), 'write.sql');
        writeFileSync(path, `INSERT INTO ${ledger} VALUES ('escaped')`);
        return early.file(path);
      },
    ],
  ])('a %s that was taken off it before set-up fails the attempt', async (_, use) => {
    const app = await open(3);
    app.on(() => use(app).catch(swallow));
    await app.expectRollback(/taken off sql before the driver was made/);
  });

  test('a connection that was reserved elsewhere fails the attempt, unless outsideTransaction reserved it', async () => {
    const app = await open(3);
    const elsewhere = await app.db.reserve();
    app.on(async () => {
      const outside = await outsideTransaction(() => app.db.reserve());
      await app.write(outside, 'audit').finally(outside.release);
      await app.write(elsewhere, 'escaped').catch(swallow);
    });
    const event = invoicePaid();
    expect((await app.deliver(event)).status).toBe(500);
    expect((await app.record(event)).errors[0].message).toMatch(/opened outside the handler/);
    expect(await app.names()).toEqual(['audit']);
  });

  test.each(['db', 'early'])('a listener that a failed handler set up on %s works on the pool', async (on) => {
    const app = await open();
    app.on(async () => {
      await app[on].listen(app.schema, (payload) => app.write(app.db, payload));
      fail();
    });
    await app.expectRollback(/the handler broke/);
    await app.db.notify(app.schema, 'heard');
    await expect.poll(app.names).toEqual(['heard']);
  });

  test("another caller's callback is not drawn in through a connection that a handler opened", async () => {
    const app = await open(2);
    const connected = barrier();
    app.on(async () => {
      // This skips the seam that would have connected in an empty context.
      (await app.early.reserve()).release();
      await connected.wait();
      fail();
    });
    const reply = app.deliver(invoicePaid());
    await connected.reached;
    let write;
    await app.db`SELECT 1`.forEach(() => {
      write = app.write(app.db, 'other caller');
    });
    await write;
    connected.open();
    expect([(await reply).status, await app.names()]).toEqual([500, ['other caller']]);
  });

  test('a second instance does not join', async () => {
    const app = await open();
    const second = library.open({ url: databaseUrl, max: 1 });
    postgresJsDriver(second);
    app.on(() => app.write(second, 'second').then(() => fail()));
    expect([(await app.deliver(invoicePaid())).status, await app.names()]).toEqual([500, ['second']]);
  });

  test('the attempt waits for a session lock on a reserved connection that nobody awaits', async () => {
    const app = await open();
    const key = randomInt(2 ** 31);
    app.on(async () => {
      const reserved = await app.db.reserve();
      await reserved`SELECT pg_advisory_lock(${key})`;
      void (async () => {
        for (let call = 0; call < 5; call++) await callOutside();
        await app.write(reserved, 'locked');
        await reserved`SELECT pg_advisory_unlock(${key})`;
        reserved.release();
      })();
    });
    await app.expectCommit(['locked']);
  });

  test('set-up gives one identity, and refuses an instance that is frozen or of an unknown shape', () => {
    const make = () => library.open({ url: databaseUrl, max: 1 });
    const sql = make();
    expect(postgresJsDriver(sql).instances()).toEqual([sql]);
    expect(postgresJsDriver(sql)).toBe(postgresJsDriver(sql));
    expect(() => postgresJsDriver(Object.freeze(make()))).toThrow(/frozen or sealed/);
    expect(() => postgresJsDriver(Object.assign(async () => [], make()))).toThrow(/knows postgres.js 3.4 and 4/);
  });

  if (version === 3) return;

  test('a batch that meets a unique violation is undone as a whole', async () => {
    const app = await open();
    await expectJoined(app, ['after'], async (sql) => {
      const writes = [
        library.build(sql, `INSERT INTO ${app.ledger} VALUES ('undone')`),
        sql`INSERT INTO ${sql(app.accounts)} VALUES (1)`,
      ];
      await sql.batch(writes).catch(swallow);
      await app.write(sql, 'after');
    });
  });

  test('a begin whose signal has fired does not run', async () => {
    const app = await open();
    await expectJoined(app, [], async (sql) => {
      const cancelled = sql.begin((own) => app.write(own, 'cancelled')).signal(AbortSignal.abort());
      await expect(cancelled).rejects.toMatchObject({ code: '57014' });
    });
  });
});
