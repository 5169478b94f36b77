import { expect, test } from 'vitest';
import { barrier, fail, times } from '../../support/app.ts';
import { invoicePaid } from '../../support/stripe.ts';
import { joinedApp } from './support.ts';

/** Requests that are not webhooks, on the same pool. */
export function otherCallerCases(backend) {
  test('another caller neither waits for a handler nor sees its writes', async () => {
    const app = await joinedApp(backend, { connections: 2 });
    const holding = barrier();
    app.on(() => app.own((own) => app.write(own, 'handler').then(holding.wait)).then(() => fail()));
    const reply = app.deliver(invoicePaid());
    await holding.reached;
    await app.write(app.db, `(SELECT 'request saw ' || count(*) FROM ${app.ledger})`);
    await app.own((own) => app.write(own, 'request in a transaction'));
    holding.open();
    expect((await reply).status).toBe(500);
    expect(await app.names()).toEqual(['request in a transaction', 'request saw 0']);
  });

  test('under load, no request shares a transaction with an event, or is rolled back with one', async () => {
    const app = await joinedApp(backend, { connections: 3 });
    const write = (on, name) => app.write(on, `('${name} ' || txid_current())`);
    app.on(async ({ event }) => {
      await Promise.all([write(app.db, 'event'), app.own((own) => write(own, 'event'))]);
      if (event.payload.breaks) fail();
    });
    const request = async () => {
      for (let round = 0; round < 10; round++) {
        await write(app.db, 'request');
        await app.own((own) => write(own, 'request'));
      }
    };
    await Promise.all([times(40, (index) => app.deliver(invoicePaid({ breaks: index % 2 === 1 }))), times(6, request)]);

    const rows = (await app.names()).map((name) => name.split(' '));
    const transactionsOf = (who) => rows.filter(([name]) => name === who).map(([, id]) => id);
    expect([transactionsOf('request').length, transactionsOf('event').length]).toEqual([120, 40]);
    expect(new Set(rows.map(([, id]) => id)).size).toBe(120 + 20);
  });
}
