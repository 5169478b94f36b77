import Cursor from 'pg-cursor';
import { describe, expect, test } from 'vitest';
import { driverOf } from '../../src/drivers/driver-of.ts';
import { outsideTransaction } from '../../src/index.ts';
import { callOutside, joinedApp, swallow, withClient } from '../drivers/joining/support.ts';
import { barrier, fail, times } from '../support/app.ts';
import { databaseUrl, pgBackend } from '../support/backends.ts';
import { invoicePaid } from '../support/stripe.ts';

// Code that was right when each of its branches had a connection of its own stays right when they share one.

const open = (options, config) => joinedApp(pgBackend(config), options);

/** Adds 5000 in two steps, which is safe only under a lock. */
async function readThenWrite(app, on, lock = '', between = callOutside) {
  const { rows } = await on.query(`SELECT balance FROM ${app.accounts} WHERE id = 1 ${lock}`);
  await between();
  await on.query(`UPDATE ${app.accounts} SET balance = $1 WHERE id = 1`, [rows[0].balance + 5000]);
}

describe.runIf(databaseUrl)('locks between the branches of a handler', () => {
  test('a write waits for a transaction that has read its table FOR UPDATE, and other queries do not', async () => {
    const app = await open();
    const locked = barrier();
    app.on(async () => {
      const own = app.own((client) => readThenWrite(app, client, 'FOR UPDATE', locked.wait));
      await locked.reached;
      const credit = app.credit(app.db);
      await app.write(app.db, 'another table');
      await app.db.query(`INSERT INTO ${app.accounts} VALUES (3)`);
      await app.db.query(`SELECT FROM ${app.accounts}`);
      locked.open();
      await Promise.all([own, credit]);
    });
    await app.expectCommit(['another table']);
    expect(await app.balance()).toBe(10_000);
  });

  test('a transaction that is nested on a guess still waits for the rows of the idle one', async () => {
    const app = await open();
    const [locked, nested] = [barrier(), barrier()];
    // Sent from a helper, these leave no mark on the code that awaits them.
    const unmarked = (client) => ({ query: (...args) => Promise.resolve().then(() => client.query(...args)) });
    const transaction = (work) =>
      withClient(app, async (real) => {
        const client = unmarked(real);
        await client.query('BEGIN');
        await work(client);
        await client.query('COMMIT');
      });
    app.on(async () => {
      const first = transaction((client) => readThenWrite(app, client, 'FOR UPDATE', () => locked.wait()));
      await locked.reached;
      const second = transaction((client) => Promise.all([readThenWrite(app, client, 'FOR UPDATE'), nested.wait()]));
      await nested.reached.then(callOutside);
      for (const point of [locked, nested]) point.open();
      await Promise.all([first, second]);
    });
    await app.expectCommit([]);
    expect(await app.balance()).toBe(10_000);
  });

  test('shared advisory locks keep nobody out', async () => {
    const app = await open();
    const send = (client, name) => client.query(`SELECT pg_${name}(hashtext($1))`, [app.schema]);
    const share = (client) =>
      send(client, 'try_advisory_lock_shared').then(() => send(client, 'advisory_unlock_shared'));
    app.on(() => times(2, () => withClient(app, share)).then(swallow));
    await app.expectCommit([]);
  });

  test('a session advisory lock lets one branch in at a time', async () => {
    const app = await open();
    const guarded = async (client) => {
      await client.query('SELECT pg_advisory_lock(hashtext($1))', [app.schema]);
      await readThenWrite(app, client);
      await client.query('SELECT pg_advisory_unlock(hashtext($1))', [app.schema]);
    };
    app.on(() => times(3, () => withClient(app, guarded)).then(swallow));
    await app.expectCommit([]);
    expect(await app.balance()).toBe(15_000);
  });

  test('an advisory lock is the same lock however its query is worded', async () => {
    const app = await open();
    const guarded = (select) => async (client) => {
      await client.query(`${select} pg_advisory_lock(hashtext($1))`, [app.schema]);
      await readThenWrite(app, client);
      await client.query('SELECT pg_advisory_unlock_all()');
    };
    app.on(() => Promise.all(['SELECT', 'SELECT * FROM'].map((select) => withClient(app, guarded(select)))));
    await app.expectCommit([]);
    expect(await app.balance()).toBe(10_000);
  });

  test('unlocking one advisory lock keeps the others', async () => {
    const app = await open();
    const guarded = async (client) => {
      const send = (verb, name) =>
        client.query(`SELECT pg_${verb.replace(/^(try_)?/, '$1advisory_')}(hashtext($1))`, [app.schema + name]);
      for (const [verb, name] of [
        ['lock', 'a'],
        ['lock', 'b'],
        ['unlock', 'b'],
        ['try_lock', 'a'],
        ['unlock', 'a'],
        ['lock_shared', 'b'],
        ['unlock_shared', 'b'],
      ])
        await send(verb, name);
      await readThenWrite(app, client);
      await send('unlock', 'a');
    };
    app.on(() => times(2, () => withClient(app, guarded)).then(swallow));
    await app.expectCommit([]);
    expect(await app.balance()).toBe(10_000);
  });

  test('two branches that try for one advisory lock fail the attempt, since both would get it', async () => {
    const app = await open();
    const ifFree = async (client) => {
      const { rows } = await client.query('SELECT pg_try_advisory_lock(hashtext($1)) AS ok', [app.schema]);
      if (rows[0].ok) await app.write(client, 'credit');
    };
    app.on(() => Promise.allSettled([1, 2].map(() => withClient(app, ifFree))).then(swallow));
    await app.expectRollback(/tried for one advisory lock/);
  });

  test('a transaction that waits for the lock of a session which waits for its turn lets that session in', async () => {
    const app = await open();
    const [locked, begun] = [barrier(), barrier()];
    const send = (client, verb) => client.query(`SELECT pg_advisory_${verb}(hashtext($1))`, [app.schema]);
    const first = async (client) => {
      await send(client, 'lock').then(locked.open).then(begun.wait);
      await client
        .query('BEGIN')
        .then(() => app.write(client, 'first'))
        .then(() => client.query('COMMIT'));
      await send(client, 'unlock');
    };
    const second = (client) =>
      Promise.all([send(client, 'xact_lock'), begun.open()]).then(() => app.write(client, 'second'));
    app.on(() => Promise.all([withClient(app, first), locked.wait().then(() => app.own(second))]).then(swallow));
    await app.expectCommit(['first', 'second']);
  });

  test('a cursor that meets an error can be closed, and its transaction rolled back', async () => {
    const app = await open();
    const read = (cursor) => cursor.read(1).finally(() => cursor.close());
    app.on(async () => {
      await app
        .own((client) => read(client.query(new Cursor('SELECT 1 / 0'))))
        .catch(({ code }) => app.write(app.db, code));
    });
    await app.expectCommit(['22012']);
  });

  test('an insert waits for LOCK TABLE', async () => {
    const app = await open();
    const locked = barrier();
    const count = (on, name) => app.write(on, `(SELECT '${name} saw ' || count(*) FROM ${app.ledger})`);
    app.on(async () => {
      const own = app.own((client) =>
        client
          .query(`LOCK TABLE ${app.ledger}`)
          .then(locked.wait)
          .then(() => count(client, 'holder')),
      );
      await locked.reached;
      const insert = count(app.db, 'other');
      await callOutside().then(locked.open);
      await Promise.all([own, insert]);
    });
    await app.expectCommit(['holder saw 0', 'other saw 1']);
  });

  test('a write waits for a READ ONLY transaction beside it', async () => {
    const app = await open();
    const reading = barrier();
    app.on(async () => {
      const own = app.own((client) => client.query('SET TRANSACTION READ ONLY').then(reading.wait));
      await reading.reached;
      const write = app.write(app.db, 'credit');
      reading.open();
      await Promise.all([own, write]);
    });
    await app.expectCommit(['credit']);
  });

  test('queries beside a transaction whose only write fails are not failed with it', async () => {
    const app = await open();
    app.on(async () => {
      let write;
      const duplicate = async (client) => {
        const insert = client.query(`INSERT INTO ${app.accounts} VALUES (1)`);
        write = app.write(app.db, 'beside');
        await insert;
      };
      await Promise.all([app.own(duplicate).catch(swallow), app.db.query('SELECT 1').then(() => write)]);
      await write;
    });
    await app.expectCommit(['beside']);
  });
});

describe.runIf(databaseUrl)('isolation that existing code counts on', () => {
  test.each([
    [{}, 'serializable'],
    [{ isolation: 'read committed' }, 'read committed'],
  ])('with %j, a plain BEGIN under a default of SERIALIZABLE runs at %s', async (options, level) => {
    const app = await open({}, { options: '-c default_transaction_isolation=serializable' });
    app.on(options, () =>
      app.own((client) => app.write(client, `(current_setting('transaction_isolation'))`)).then(swallow),
    );
    const event = invoicePaid();
    await app.expectCommit([level], event);
    expect(await app.record(event)).toMatchObject({ attempts: 1, errors: [] });
  });

  test("a serialization failure that the code's own loop retries runs the whole handler again", async () => {
    const app = await open();
    let runs = 0;
    app.on({ isolation: 'repeatable read' }, async () => {
      if (++runs === 1) await outsideTransaction(() => app.credit(app.db));
      for (let tries = 0; tries < 3; tries++) {
        if (await app.own((client) => app.credit(client)).catch(swallow)) return;
      }
    });
    await app.expectCommit([]);
    expect([runs, await app.balance()]).toEqual([2, 10_000]);
  });

  test.each(['repeatable read', 'serializable'])(
    "at %s, a handler sees all of its lock's last holder",
    async (isolation) => {
      const app = await open();
      const begun = barrier();
      const driver = driverOf(pgBackend().connect());
      const pausing = (transaction) => async (statements, last) => {
        const answers = [];
        for (const [index, statement] of statements.entries()) {
          answers.push(...(await transaction.run([statement], last && index === statements.length - 1)));
          await begun.wait();
        }
        return answers;
      };
      const db = {
        ...driver,
        transaction: (work, ...rest) => driver.transaction((one) => work({ ...one, run: pausing(one) }), ...rest),
      };
      const twin = app.twin({ db });
      const count = ({ tx }) => app.write(tx, `(SELECT count(*) FROM ${app.ledger})`).then(swallow);
      app.on({ lock: () => 'k' }, count);
      twin.hooks.on('stripe', '*', { lock: () => 'k', isolation }, count);

      const reply = twin.deliver(invoicePaid());
      await begun.reached;
      await app.expectCommit(['0']);
      begun.open();
      expect([(await reply).status, await app.names()]).toEqual([200, ['0', '1']]);
      const { rows } = await driver
        .instances()[0]
        .query(`SELECT FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()`);
      expect(rows).toEqual([]);
    },
  );
});

describe.runIf(databaseUrl)('refusals', () => {
  test.each([
    ['a query', (app) => app.credit(app.db)],
    ['a query on tx', (app, tx) => app.credit(tx)],
  ])('a loop that retries %s without a pause lets the event loop turn', async (_, send) => {
    const app = await open();
    const failed = barrier();
    let tries = 0;
    let loop;
    app.on(({ tx }) => {
      loop = failed.wait().then(async () => {
        let hasTurned = false;
        void callOutside().then(() => {
          hasTurned = true;
        });
        while (!hasTurned && ++tries < 1000) await send(app, tx).catch(swallow);
      });
      fail();
    });
    await app.expectRollback(/the handler broke/);
    failed.open();
    await loop;
    expect(tries).toBeLessThan(10);
  });

  test('a callback that throws on any error but a unique violation does not end the process', async () => {
    const app = await open();
    app.on(
      () =>
        new Promise((resolve) =>
          app.db.query(`INSERT INTO ${app.accounts} VALUES (1)`, (error) => {
            resolve();
            if (error.code !== '23505') throw error;
          }),
        ),
    );
    await app.expectCommit([]);
  });

  test('afterCommit still works for a chain of queries that nobody awaits', async () => {
    const app = await open();
    const called = [];
    app.on(() => void app.write(app.db, 'a').then(() => app.hooks.current().afterCommit(() => called.push('a'))));
    await app.expectCommit(['a']);
    expect(called).toEqual(['a']);
  });

  test('handlers that hold every slot can each call the consumer in outsideTransaction', async () => {
    const app = await open({ connections: 4 });
    const all = barrier();
    let arrived = 0;
    app.on(async ({ event }) => {
      if (++arrived === 3) all.open();
      await all.wait();
      await outsideTransaction(() => app.hooks.once([event.id], () => app.credit(app.db)));
    });
    expect((await times(3, () => app.deliver(invoicePaid()))).map(({ status }) => status)).toEqual([200, 200, 200]);
    expect(await app.balance()).toBe(15_000);
  });
});
