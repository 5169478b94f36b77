import { describe, expect, test, vi } from 'vitest';
import { RateLimited } from '../../src/common/handler-errors.ts';
import { RetryLater } from '../../src/index.ts';
import { barrier, createApp, fail, times } from '../support/app.ts';
import { databaseUrl } from '../support/backends.ts';
import { countMessages } from '../support/outbox.ts';
import { fill, withTenants } from '../support/queues.ts';
import { invoicePaid } from '../support/stripe.ts';

const KINDS = ['a', 'b', 'c', 'd'];

/** A consumer whose handler and senders all call `work(tenant, type)`. */
async function appWith(work, mode = 'deferred') {
  const outbox = Object.fromEntries(KINDS.map((kind) => [kind, ({ tenant }) => work(tenant, kind)]));
  const app = await createApp({ sources: withTenants(), outbox, timeoutMs: 600_000 });
  app.hooks.on('stripe', '*', { mode }, ({ event }) => work(event.tenant, event.type));
  return app;
}

describe.runIf(databaseUrl).each([
  ['events', 5],
  ['messages', 9],
])('among %s', (table, most) => {
  test.each([
    ['a tenant with many types', { tenant: `'stuck'`, type: `(ARRAY['a', 'b', 'c'])[1 + n / 12]` }, 'other', 'a'],
    ['a type with many tenants', { tenant: `'tenant ' || n`, type: `'a'` }, 'tenant 1', 'b'],
  ])('%s that hangs leaves room for what comes later', async (_, stuck, tenant, type) => {
    const started = [];
    const app = await appWith((...share) => started.push(share) && hanging.wait());
    const hanging = barrier();
    await fill(app, table, 30, stuck);
    await app.hooks.start();
    await expect.poll(() => started.length).toBe(most);
    await fill(app, table, 1, { tenant: `'${tenant}'`, type: `'${type}'`, due: `'0'` });
    await app.hooks[table].retry(...(table === 'events' ? ['stripe'] : []), ...(await newest(app, table, tenant)));
    await expect.poll(() => started.slice(most)).toEqual([[tenant, type]]);
  });

  test.each([
    ['succeeds', () => {}],
    ['keeps failing', fail],
  ])('a tenant overtakes a flood that %s', async (_, flood) => {
    let before = 0;
    const app = await appWith((tenant) => (tenant === 'flood' ? flood(`${before++}`) : void app.hooks.stop()));
    await fill(app, table, 500, { tenant: `'flood'`, type: `(ARRAY['a', 'b', 'c'])[1 + n % 3]` });
    await fill(app, table, 1, { tenant: `'small'`, type: `'a'`, due: `'-1 second'` });
    await app.hooks.drain();
    expect(before).toBeLessThan(30);
  });
});

/** The arguments with which to retry the newest row, which wakes the worker. */
async function newest({ sql, schema }, table, tenant) {
  const [{ id }] = await sql(`SELECT id FROM ${schema}.${table} ORDER BY due_at DESC LIMIT 1`);
  return table === 'events' ? [id, { tenant }] : [id];
}

test.runIf(databaseUrl)("inline, a tenant whose handlers hang leaves connections for another's", async () => {
  const hanging = barrier();
  const work = vi.fn((tenant) => tenant === 'stuck' && hanging.wait());
  const app = await appWith(work, 'inline');
  const stuck = times(12, (index) => app.deliver(invoicePaid({ account: 'stuck', type: KINDS[index % 4] })));
  await expect.poll(() => work.mock.calls.length).toBe(7);
  expect((await app.deliver(invoicePaid({ account: 'other' }))).body).toMatchObject({ status: 'completed' });
  hanging.open();
  await stuck;
});

describe.runIf(databaseUrl)('a pause', () => {
  /** The first send for the tenant "slow" throws `error`, in a drain that has nothing else. */
  async function paused(error) {
    const work = vi.fn().mockRejectedValueOnce(error);
    const app = await appWith(work);
    await fill(app, 'messages', 1, { tenant: `'slow'`, type: `'a'` });
    await app.hooks.drain();
    await fill(app, 'messages', 4, {
      tenant: `(ARRAY['slow', 'other'])[1 + n % 2]`,
      type: `(ARRAY['a', 'b'])[(n + 1) / 2]`,
    });
    const waiting = async () =>
      (
        await app.sql(
          `SELECT DISTINCT tenant || ' ' || kind AS share FROM ${app.schema}.messages WHERE status = 'pending' ORDER BY 1`,
        )
      ).map(({ share }) => share);
    return { ...app, waiting };
  }

  test.each([
    ["the user's sender covers only that tenant", RetryLater, ['slow a']],
    ['a built-in sender covers its kind', RateLimited, ['other a', 'slow a']],
  ])('from %s, until a retry', async (_, Pause, waiting) => {
    const app = await paused(new Pause('wait', { delayMs: 60_000 }));
    expect(await app.hooks.drain()).toEqual({ done: true });
    expect(await app.waiting()).toEqual(waiting);
    const [{ id }] = await app.sql(`SELECT id FROM ${app.schema}.messages WHERE postponements > 0`);
    await app.twin().hooks.messages.retry(id);
    await app.hooks.drain();
    expect(await app.waiting()).toEqual([]);
  });

  test('of one tenant is waited for by a drain with a budget, if it is short', async () => {
    const app = await paused(new RetryLater('wait', { delayMs: 900 }));
    expect(await app.hooks.drain({ budgetMs: 60_000 })).toEqual({ done: true });
    expect(await countMessages(app, `status = 'sent'`)).toBe(5);
  });
});
