import { expect, onTestFinished, test, vi } from 'vitest';
import { barrier, fail } from '../../support/app.ts';
import { invoicePaid } from '../../support/stripe.ts';
import { expectRevoked } from '../revoked.ts';
import { callOutside, joinedApp, swallow } from './support.ts';

/** Work that a handler leaves running. */
export function afterReturnCases(backend) {
  const chain = (app, on) => async () => {
    await app.write(on, 'debit');
    await app.write(on, `(SELECT 'credit with ' || count(*) || ' events done' FROM ${app.schema}.events)`);
  };

  test('a chain of queries on the instance that nobody awaits commits with the event', async () => {
    const app = await joinedApp(backend);
    app.on(() => [1].forEach(chain(app, app.db)));
    await app.expectCommit(['credit with 0 events done', 'debit']);
  });

  test('a chain of queries on tx that nobody awaits fails the attempt', async () => {
    const app = await joinedApp(backend);
    app.on(({ tx }) => void chain(app, tx)().catch(swallow));
    await app.expectRollback(/after its handler had ended.*outsideTransaction/);
  });

  test('a message that is added after the return, while a query is in flight, fails the attempt', async () => {
    const app = await joinedApp(backend);
    app.on(
      ({ outbox }) =>
        void app
          .write(app.db, 'credit')
          .then(() => outbox.add('receipt', {}))
          .catch(swallow),
    );
    await app.expectRollback(/outbox was used after its handler had ended/);
  });

  test('the attempt waits for a transaction that nobody awaits', async () => {
    const app = await joinedApp(backend);
    app.on(() => {
      void app.own(async (own) => {
        await app.write(own, 'first');
        for (let call = 0; call < 20; call++) await callOutside();
        await chain(app, own)();
      });
    });
    await app.expectCommit(['credit with 0 events done', 'debit', 'first']);
  });

  test('a later query runs on the pool after a commit, and is refused after a rollback', async () => {
    const app = await joinedApp(backend, { connections: 1 });
    const later = [];
    app.on(({ attempt }) => {
      // By then the attempt is closed, and its outcome may not be known yet.
      const write = () => app.write(app.db, `(SELECT 'run ${attempt} saw ' || status FROM ${app.schema}.events)`);
      later.push(callOutside().then(callOutside).then(write));
      later.at(-1).catch(swallow);
      if (attempt === 1) fail();
    });
    const event = invoicePaid();
    await app.deliver(event);
    await expectRevoked(later[0]);
    await app.deliver(event);
    await later[1];
    expect(await app.names()).toEqual(['run 2 saw completed']);
    const refusal = { level: 'error', eventId: event.id, error: expect.stringContaining('outsideTransaction') };
    expect(app.logs.filter(({ code }) => code === 'transaction_ended')).toMatchObject([refusal]);
  });

  test("a failed run's queries are refused until ten minutes after its handler has settled", async () => {
    const app = await joinedApp(backend);
    const steps = [barrier(), barrier(), barrier()];
    const settle = barrier();
    let writes;
    app.on({ timeoutMs: 200 }, () => {
      writes = steps.map((step, index) => step.wait().then(() => app.write(app.db, `write ${index}`)));
      return settle.wait();
    });
    await app.expectRollback(/timed out/);

    const now = performance.now.bind(performance);
    const clock = vi.spyOn(performance, 'now');
    onTestFinished(() => clock.mockRestore());
    const after = (minutes, index) => {
      clock.mockImplementation(() => now() + minutes * 60_000);
      steps[index].open();
      return writes[index];
    };
    await expectRevoked(after(60, 0));
    settle.open();
    await callOutside();
    await expectRevoked(after(69, 1));
    await after(71, 2);
    clock.mockRestore();
    expect(await app.names()).toEqual(['write 2']);
  });
}
