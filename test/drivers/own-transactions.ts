import { expect, test } from 'vitest';
import { createApp, fail } from '../support/app.ts';
import { invoicePaid } from '../support/stripe.ts';

/** For drivers whose `tx` takes plain SQL: a handler's own transaction control cannot split the event's. */
export function ownTransactions(backend) {
  /** Runs `steps`, swallowing every error. 'credit' adds 5000, and 'throw' throws. */
  async function play(steps) {
    const app = await createApp({ backend });
    app.on(async ({ tx }) => {
      for (const step of steps) {
        if (step === 'throw') fail();
        const sql = step.replace('credit', app.creditSql());
        await (tx.exec ? tx.exec(sql) : tx.query(sql)).catch(() => {});
      }
    });
    const event = invoicePaid();
    const { status } = await app.deliver(event);
    return { status, balance: await app.balance(), error: (await app.record(event)).errors[0]?.message };
  }

  test.each([
    [['BEGIN', 'credit', 'COMMIT'], 5000],
    [['start transaction;', 'credit', 'END WORK', 'begin', 'credit', '/* done */ commit ;'], 10_000],
    [['credit', 'BEGIN', 'credit', 'ROLLBACK', 'credit'], 10_000],
    [['credit', 'BEGIN', 'SELECT 1 / 0', 'ABORT'], 5000],
    [['credit', 'SAVEPOINT mine', 'SELECT 1 / 0', 'ROLLBACK TO SAVEPOINT mine'], 5000],
    [["SELECT 'commit; rollback' -- ; commit", 'credit'], 5000],
  ])('%j commits %i', async (steps, balance) => {
    expect(await play(steps)).toEqual({ status: 200, balance });
  });

  test.each([
    [['BEGIN', 'credit', 'COMMIT', 'credit', 'throw'], /the handler broke/],
    [['BEGIN', 'ROLLBACK', 'credit', 'throw'], /the handler broke/],
    [['credit', 'COMMIT', 'credit'], /COMMIT without a BEGIN/],
    [['credit', 'ROLLBACK', 'credit'], /ROLLBACK without a BEGIN/],
    [['credit; COMMIT', 'credit'], /COMMIT without a BEGIN/],
    [['BEGIN', 'credit', 'COMMIT AND CHAIN'], /cannot stand in/],
    [['credit', "PREPARE TRANSACTION 'x'"], /cannot stand in/],
    [['BEGIN ISOLATION LEVEL SERIALIZABLE', 'credit', 'COMMIT'], /READ COMMITTED/],
    [['credit', 'DO $$ BEGIN COMMIT; END $$'], /invalid transaction termination/],
    [['BEGIN', 'credit'], /without a COMMIT/],
    [['BEGIN', 'BEGIN', 'credit', 'COMMIT', 'ROLLBACK'], /one at a time/],
    [['credit', 'BEGIN', 'SELECT 1 / 0', 'COMMIT', 'ROLLBACK'], /division by zero/],
    [['BEGIN', 'ROLLBACK', 'credit', 'SELECT 1 / 0', 'BEGIN', 'ROLLBACK'], /division by zero/],
  ])('%j commits nothing', async (steps, error) => {
    expect(await play(steps)).toEqual({ status: 500, balance: 0, error: expect.stringMatching(error) });
  });

  /** Existing code that fails, cleans up after itself and carries on. */
  async function tryAndRollBack(tx, meanwhile = () => {}) {
    await tx.query('BEGIN');
    await meanwhile();
    await tx.query('ROLLBACK');
  }

  test("a ROLLBACK cannot silently undo another branch's write or message", async () => {
    const app = await createApp({ backend });
    app.on(({ tx, outbox, event }) => {
      const other = () => (event.payload.message ? outbox.add('receipt', {}) : app.credit(tx));
      return Promise.allSettled([tryAndRollBack(tx), other()]);
    });
    for (const event of [invoicePaid(), invoicePaid({ message: true })]) {
      expect((await app.deliver(event)).status).toBe(500);
      expect((await app.record(event)).errors[0].message).toMatch(/ran alongside/);
    }
  });

  test('a ROLLBACK drops the messages added since its BEGIN', async () => {
    const app = await createApp({ backend });
    app.on(async ({ tx, outbox }) => {
      outbox.add('receipt', 'kept');
      await tryAndRollBack(tx, () => outbox.add('receipt', 'dropped'));
    });
    await app.deliver(invoicePaid());
    expect(await app.messages()).toMatchObject([{ payload: '"kept"' }]);
  });

  test('a ROLLBACK does not excuse an earlier query that never reached the server', async () => {
    const app = await createApp({ backend });
    app.on(async ({ tx }) => {
      await tx.query('SELECT $1::json', [{ toJSON: () => fail('cannot be encoded') }]).catch(() => {});
      await tryAndRollBack(tx);
    });
    expect((await app.deliver(invoicePaid())).status).toBe(500);
  });
}
