import { promisify } from 'node:util';
import { sql } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/node-postgres';
import pg from 'pg';
import Cursor from 'pg-cursor';
import { describe, expect, onTestFinished, test } from 'vitest';
import { callOutside, joinedApp, swallow } from '../drivers/joining/support.ts';
import { barrier, consumer, fail, times } from '../support/app.ts';
import { databaseUrl, pgBackend } from '../support/backends.ts';
import { invoicePaid } from '../support/stripe.ts';

const backend = pgBackend();

/** Runs `work` in a handler that fails once, and expects it to leave `wanted`, once. */
async function expectJoined(app, wanted, work) {
  app.on(async ({ attempt }) => {
    await work(app.db, (name) => `INSERT INTO ${app.ledger} VALUES ('${name}')`);
    if (attempt === 1) fail();
  });
  const event = invoicePaid();
  await app.expectRollback(/the handler broke/, event);
  await app.expectCommit(wanted, event);
}

describe.runIf(databaseUrl)("every form of a pg.Pool's API joins", () => {
  test.each([
    ['a config object', (pool, insert) => pool.query({ name: 'insert', text: insert('a') })],
    [
      'a query from the callback of another',
      (pool, insert) => new Promise((resolve) => pool.query('SELECT 1', () => pool.query(insert('a'), [], resolve))),
    ],
    [
      'a client from a callback',
      (pool, insert) =>
        new Promise((resolve) => pool.connect((_, client, done) => client.query(insert('a'), () => resolve(done())))),
    ],
    [
      "a query from a Query object's event",
      async (pool, insert) => {
        const client = await pool.connect();
        await new Promise((resolve) =>
          client.query(new pg.Query('SELECT 1')).on('row', () => resolve(pool.query(insert('a')))),
        );
        client.release();
      },
    ],
    [
      'a client whose methods the code replaces',
      async (pool, insert) => {
        const client = await pool.connect();
        const { query, release } = client;
        client.query = (...args) => query.apply(client, args);
        client.release = () => release.apply(client);
        await client.query(insert('a'));
        client.release();
      },
    ],
    [
      'a script with its own transaction',
      (pool, insert) => pool.query(`BEGIN; ${insert('a')}; COMMIT; BEGIN; ${insert('b')}; ROLLBACK`),
    ],
    [
      'BEGIN and ROLLBACK through pool.query',
      async (pool, insert) => {
        for (const text of ['BEGIN', insert('b'), 'ROLLBACK', 'BEGIN', insert('a'), 'COMMIT']) await pool.query(text);
      },
    ],
    [
      'a client that sends its transaction without waiting',
      async (pool, insert) => {
        const clients = [await pool.connect(), await pool.connect()];
        const scripts = [
          ['BEGIN', insert('a'), 'COMMIT'],
          ['BEGIN', insert('b'), 'ROLLBACK'],
        ];
        await Promise.all(scripts.flatMap((script, index) => script.map((text) => clients[index].query(text))));
        for (const client of clients) client.release();
      },
    ],
  ])('%s', async (_, work) => expectJoined(await joinedApp(backend, { connections: 1 }), ['a'], work));

  test('methods that were bound before set-up', async () => {
    const pool = pgBackend({ connectionTimeoutMillis: 5000 }).connect(2);
    const [connect, query] = [pool.connect.bind(pool), promisify(pool.query.bind(pool))];
    await expectJoined(await joinedApp(backend, { db: pool }), ['a', 'b'], async (_, insert) => {
      const client = await connect();
      await client.query(insert('a'));
      client.release();
      await query(insert('b'));
    });
  });

  test('a cursor, with queries in the loop that reads it', async () => {
    await expectJoined(
      await joinedApp(backend, { connections: 1 }),
      ['1', '2', '3', '4', '5'],
      async (pool, insert) => {
        const client = await pool.connect();
        const cursor = client.query(new Cursor('SELECT generate_series(1, $1::int) AS n', [5]));
        for (let rows = await cursor.read(2); rows.length > 0; rows = await cursor.read(2)) {
          await times(rows.length, (index) => pool.query(insert(rows[index].n)));
        }
        await cursor.close();
        client.release();
      },
    );
  });

  test('an ORM on the pool that hookonce was not told of, with transactions side by side and nested', async () => {
    const app = await joinedApp(backend, { connections: 1 });
    const db = drizzle(app.db);
    // As a library whose `transaction` has no seam: another test may have set up a driver for Drizzle.
    const transaction = async (work) => {
      const client = await app.db.connect();
      const send = (text) => drizzle(client).execute(sql.raw(text));
      await send('begin');
      await work(send).then(
        () => send('commit'),
        () => send('rollback'),
      );
      client.release();
    };
    await expectJoined(app, ['a', 'inner', 'plain'], async (_, insert) => {
      await db.execute(sql.raw(insert('plain')));
      await Promise.all([
        transaction((send) =>
          send(insert('b'))
            .then(callOutside)
            .then(() => fail()),
        ),
        transaction((send) => send(insert('a'))),
      ]);
      await transaction(() => transaction((send) => send(insert('inner'))));
    });
  });
});

describe.runIf(databaseUrl)('a client that outlives its handler', () => {
  test('takes a real connection after the commit, and gives it back', async () => {
    const app = await joinedApp(backend, { connections: 1 });
    let client;
    app.on(async () => {
      client = await app.db.connect();
      await app.write(client, 'inside');
    });
    await app.expectCommit(['inside']);
    await client.query('BEGIN');
    await app.write(client, 'undone');
    await client.query('ROLLBACK');
    await app.write(client, 'after');
    client.release();
    await app.expectCommit(['after', 'inside', 'inside']);
  });

  test('keeps the attempt open while it holds a session lock', async () => {
    const app = await joinedApp(backend);
    const locked = barrier();
    app.on(async () => {
      const client = await app.db.connect();
      await client.query('SELECT pg_advisory_lock(pg_backend_pid())');
      void locked.wait().then(async () => {
        await app.write(
          client,
          `(SELECT pg_advisory_unlock(pg_backend_pid()) || ' ' || count(*) FROM ${app.schema}.events)`,
        );
        client.release();
      });
    });
    const committed = app.expectCommit(['true 0']);
    await locked.reached.then(callOutside).then(callOutside).then(locked.open);
    await committed;
  });
});

describe.runIf(databaseUrl)("the pool stays the application's", () => {
  test('a caller that waits in line is not drawn in by the handler that frees its client', async () => {
    const app = await joinedApp(backend, { connections: 2 });
    const held = await app.db.connect();
    const running = barrier();
    let request;
    app.on(async () => {
      await running.wait();
      held.release();
      await request;
      fail();
    });
    const reply = app.deliver(invoicePaid());
    await running.reached;
    request = new Promise((resolve) =>
      app.db.connect((_, __, done) => {
        done();
        resolve(app.write(app.db, 'request'));
      }),
    );
    running.open();
    expect([(await reply).status, await app.names()]).toEqual([500, ['request']]);
  });

  test('a second pool does not join', async () => {
    const app = await joinedApp(backend);
    const second = backend.connect(1);
    app.on(() => app.write(second, 'second').then(() => fail()));
    expect([(await app.deliver(invoicePaid())).status, await app.names()]).toEqual([500, ['second']]);
  });

  test('a refused query that nobody awaits does not end the process', async () => {
    const app = await joinedApp(backend);
    const failed = barrier();
    app.on(() => {
      void failed.wait().then(() => void app.write(app.db, 'late'));
      fail();
    });
    await app.expectRollback(/the handler broke/);
    failed.open();
    await expect.poll(app.logged).toContain('outsideTransaction');
    await callOutside();
    expect(await app.names()).toEqual([]);
  });

  test('a client that is closed with its transaction open fails the attempt', async () => {
    const app = await joinedApp(backend);
    app.on(async () => {
      const client = await app.db.connect();
      await client.query('BEGIN');
      const waiting = app.own((own) => app.write(own, 'waiting')).catch(swallow);
      await app.write(client, 'half');
      client.release(true);
      await waiting;
    });
    await app.expectRollback(/Send ROLLBACK first/);
  });

  test.each([
    ['frozen', Object.freeze, /frozen or sealed/],
    ['sealed', Object.seal, /frozen or sealed/],
    ['of an unknown shape', (pool) => Object.assign(pool, { _pulseQueue: undefined }), /_pulseQueue.*knows pg 8/],
  ])('a pool that is %s is refused at set-up', (_, spoil, message) => {
    expect(() => consumer({ db: spoil(new pg.Pool()) })).toThrow(message);
  });

  test('two consumers on one pool each keep their own writes', async () => {
    const app = await joinedApp(backend);
    const other = await joinedApp(backend, { db: app.db });
    const both = barrier();
    onTestFinished(both.open);
    app.on(() => app.write(app.db, 'first').then(both.wait));
    other.on(() => other.write(app.db, 'second').then(() => fail()));
    const committed = app.expectCommit(['first']);
    await both.reached;
    await other.expectRollback(/the handler broke/);
    both.open();
    await committed;
  });
});
