import { expect, test } from 'vitest';
import { barrier } from '../../support/app.ts';
import { callOutside, joinedApp, swallow } from './support.ts';

/** Savepoints and transactions that a handler writes as SQL, on `tx`. */
export function savepointCases(backend) {
  test('a rollback to a savepoint drops the writes, messages and callbacks since it', async () => {
    const app = await joinedApp(backend);
    const called = [];
    app.on(async ({ tx, outbox, afterCommit }) => {
      const work = async (name) => {
        await app.write(tx, name);
        outbox.add('receipt', name);
        afterCommit(() => called.push(name));
      };
      await work('before');
      await app.query(tx, 'SAVEPOINT s');
      await work('undone');
      await app.query(tx, 'ROLLBACK TO S');
      await work('undone again');
      await app.query(tx, 'ROLLBACK TO SAVEPOINT "s"');
      await work('after');
      await app.query(tx, 'RELEASE s');
    });
    await app.expectCommit(['after', 'before']);
    expect((await app.messages()).map(({ payload }) => payload).sort()).toEqual(['"after"', '"before"']);
    expect(called).toEqual(['before', 'after']);
  });

  test.each([
    ['names of their own', (index) => `s${index}`],
    ['one name', () => 's'],
  ])('of three branches with savepoints under %s, none can roll back the others', async (_, nameOf) => {
    for (const loser of [0, 1, 2]) {
      const app = await joinedApp(backend);
      const branch = async (tx, index) => {
        await app.query(tx, `SAVEPOINT ${nameOf(index)}`);
        await app.write(tx, `branch ${index}`);
        if (index === loser) await app.query(tx, `ROLLBACK TO ${nameOf(index)}`);
      };
      app.on(({ tx }) => Promise.allSettled([0, 1, 2].map((index) => branch(tx, index))).then(swallow));
      await app.expectRollback(/ran alongside/);
    }
  });

  test.each(['before the write', 'before the rollback'])(
    "a ROLLBACK cannot undo another branch's write, with a wait for an outside call %s",
    async (when) => {
      const app = await joinedApp(backend);
      const [begun, written] = [barrier(), barrier()];
      app.on(async ({ tx }) => {
        async function rollsBack() {
          await app.query(tx, 'BEGIN');
          begun.open();
          await written.wait();
          if (when === 'before the rollback') await callOutside();
          await app.query(tx, 'ROLLBACK');
        }
        async function writes() {
          await begun.wait();
          if (when === 'before the write') await callOutside();
          await app.write(tx, 'beside');
          written.open();
        }
        await Promise.allSettled([rollsBack(), writes()]);
      });
      await app.expectRollback(/ran alongside/);
    },
  );

  test('a BEGIN on tx takes in a service that has a transaction of its own', async () => {
    const app = await joinedApp(backend);
    app.on(async ({ tx }) => {
      await app.query(tx, 'BEGIN');
      await app.own((own) => app.write(own, 'service'));
      await app.query(tx, 'COMMIT');
    });
    await app.expectCommit(['service']);
  });
}
