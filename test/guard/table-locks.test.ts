import { describe, expect, test } from 'vitest';
import { callOutside, joinedApp, withClient } from '../drivers/joining/support.ts';
import { barrier } from '../support/app.ts';
import { databaseUrl, pgBackend } from '../support/backends.ts';

// In this file's SQL, `@` stands for the schema.

const CREDIT = 'UPDATE @.accounts SET balance = balance + 5000';
const LOCK = 'SELECT FROM @.accounts FOR UPDATE';

/** Runs `beside` while a transaction that began with the `opening` queries is between its read and its write. */
async function balanceAfter(opening, beside) {
  const app = await joinedApp(pgBackend());
  const send = (on, sql) => on.query(sql.replaceAll('@', app.schema));
  const locked = barrier();
  app.on(async () => {
    const holder = withClient(app, async (client) => {
      // Sent from a later tick, the queries leave no mark on the code that awaits them.
      const query = (sql) => Promise.resolve().then(() => send(client, sql));
      for (const sql of opening) await query(sql);
      const { rows } = await query('SELECT balance FROM @.accounts WHERE id = 1');
      await locked.wait();
      await query(`UPDATE @.accounts SET balance = ${rows[0].balance + 5000} WHERE id = 1`);
      await query('COMMIT');
    });
    await locked.reached;
    await Promise.all([holder, beside((sql) => send(app.db, sql), locked.open)]);
  });
  await app.expectCommit([]);
  return app.balance();
}

const sendAndResume = (sql) => (send, resume) => Promise.all([send(sql), callOutside().then(resume)]);

describe.runIf(databaseUrl)('row and table locks between the branches of a handler', () => {
  test.each([
    'SELECT FROM (SELECT 1) x, @.accounts FOR UPDATE',
    'SELECT FROM ONLY @.accounts FOR UPDATE',
    'SELECT FROM @.accounts FOR KEY SHARE',
    'SELECT pg_advisory_unlock_all() FROM @.accounts FOR UPDATE',
    'LOCK TABLE @.ledger, @.accounts',
    '/* tag */ LOCK TABLE ONLY @.accounts',
  ])('a credit waits for %s', async (lock) => {
    expect(await balanceAfter(['BEGIN', lock], sendAndResume(CREDIT))).toBe(10_000);
  });

  test('a credit waits for a lock that was sent in one script with its BEGIN', async () => {
    expect(await balanceAfter([`BEGIN; ${LOCK}`], sendAndResume(CREDIT))).toBe(10_000);
  });

  test.each([
    `${CREDIT} WHERE pg_try_advisory_xact_lock(hashtext('@'))`,
    `SELECT pg_advisory_xact_lock(hashtext('@')); ${CREDIT}`,
  ])('%s waits', async (credit) => {
    expect(await balanceAfter(['BEGIN', LOCK], sendAndResume(credit))).toBe(10_000);
  });

  test('a script with its own transaction is not nested into the idle one whose lock it needs', async () => {
    // The queue's timer for an idle transaction is set first and is shorter, so it fires before this one.
    const beside = (send, resume) =>
      Promise.all([send(`BEGIN; ${CREDIT}; COMMIT`), callOutside().then(() => setTimeout(resume, 300))]);
    expect(await balanceAfter(['BEGIN', LOCK], beside)).toBe(10_000);
  });

  test.each([
    [LOCK, `UPDATE @.ledger SET name = (SELECT max(id) FROM @.accounts)`],
    [LOCK, 'WITH new AS (SELECT 3) INSERT INTO @.accounts TABLE new'],
    ['SELECT FROM @.accounts FOR SHARE', 'SELECT FROM @.accounts FOR SHARE'],
    ['SELECT FROM @.accounts a LEFT JOIN @.ledger ON true FOR UPDATE OF a', 'DELETE FROM @.ledger'],
  ])('a transaction that has sent %s can await %s', async (lock, other) => {
    expect(await balanceAfter(['BEGIN', lock], (send, resume) => send(other).then(resume))).toBe(5000);
  });
});
