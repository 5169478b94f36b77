import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { stripe } from '../../src/providers/index.ts';
import { MAX_GROUPS_OF_TENANT, MAX_GROUPS_OF_TYPE } from '../../src/schedule/due-groups.ts';
import { barrier, createApp } from '../support/app.ts';
import { databaseUrl } from '../support/backends.ts';
import { countMessages } from '../support/outbox.ts';
import { countingReads, fill, withTenants } from '../support/queues.ts';
import { invoicePaid, SECRET } from '../support/stripe.ts';

const EACH = `'tenant ' || n`;
const withSenders = (outbox) => createApp({ sources: withTenants(), outbox, timeoutMs: 600_000, isFresh: true });

describe.runIf(databaseUrl)('no due row is missed', () => {
  test('behind a kind that hangs for more tenants than a worker remembers, nor among those', async () => {
    const [count, other] = [MAX_GROUPS_OF_TYPE + 300, barrier()];
    const tenants = new Set();
    const app = await withSenders({
      a: ({ tenant }) => hanging.wait(tenants.add(tenant)),
      b: () => other.open(),
    });
    const hanging = barrier();
    await fill(app, 'messages', count, { tenant: EACH, type: `'a'` });
    await fill(app, 'messages', 1, { type: `'b'` });
    const last = 'tenant 9999';
    await app.hooks.start();
    await other.wait();
    // Sent by another worker, which leaves only some that this one has not yet listed.
    await app.sql(`DELETE FROM ${app.schema}.messages WHERE kind = 'a' AND tenant <> '${last}' AND lease IS NULL`);
    hanging.open();
    expect(await app.hooks.drain()).toEqual({ done: true });
    expect(tenants).toContain(last);
  });

  test('if it is committed late, or its lease runs out, behind where a busy worker has got to', async () => {
    const sent = [];
    const app = await withSenders({ a: ({ payload }) => sleep(20, sent.push(payload)) });
    await fill(app, 'messages', 1, { type: `'a'`, object: `'leased'`, due: `'-3 hours'` });
    const leaseUntil = (end) =>
      app.sql(`UPDATE ${app.schema}.messages SET lease = id, leased_until = ${end} WHERE payload = '"leased"'`);
    await leaseUntil(`now() + interval '1 hour'`);
    await fill(app, 'messages', 20_000, { type: `'a'` });
    await app.hooks.start();
    await expect.poll(() => sent.length).toBeGreaterThan(20);
    await fill(app, 'messages', 1, { type: `'a'`, object: `'late'`, due: `'-2 hours'` });
    await leaseUntil('now()');
    await expect.poll(() => sent.filter((payload) => /^l/.test(payload)).sort()).toEqual(['late', 'leased']);
    expect(sent.length).toBeLessThan(20_000);
  });

  test('if it is large, and its turn comes together with a flood', async () => {
    let before = 0;
    const app = await withSenders({ a: ({ tenant }) => (tenant === 'flood' ? before++ : void app.hooks.stop()) });
    await fill(app, 'messages', 500, { tenant: `'flood'`, type: `'a'` });
    await fill(app, 'messages', 1, { tenant: `'large'`, type: `'a'`, object: `repeat('x', 300000)` });
    await app.hooks.drain();
    expect(before).toBeLessThan(50);
  });

  test('after a stop in the middle of a listing', async () => {
    const app = await withSenders({ a: vi.fn().mockImplementationOnce(() => void app.hooks.stop()) });
    await fill(app, 'messages', 350, { tenant: EACH, type: `'a'` });
    expect(await app.hooks.drain()).toEqual({ done: false });
    await fill(app, 'messages', 1, { tenant: `'early'`, type: `'a'` });
    expect(await app.hooks.drain()).toEqual({ done: true });
    expect(await countMessages(app, `status = 'sent'`)).toBe(351);
  });

  test('by a drain that has more tenants than fit one page, and a slow database', async () => {
    const app = await withSenders({ a: () => {} });
    await fill(app, 'messages', 150, { tenant: `'tenant ' || n % 120`, type: `'a'` });
    const driver = countingReads(app.db, [], () => {});
    const transaction = (...args) => sleep(120).then(() => driver.transaction(...args));
    expect(await app.twin({ db: { ...driver, transaction } }).hooks.drain()).toEqual({ done: true });
    expect(await countMessages(app, `status = 'sent'`)).toBe(150);
  });
});

test.runIf(databaseUrl)('an idle worker asks once a poll, however many tenants have work for later', async () => {
  const app = await withSenders({ a: () => {} });
  await fill(app, 'messages', 3000, { tenant: EACH, type: `'a'`, due: `'1 day'` });
  const reads = [];
  const note = (read) => /_messages?(_groups)?\(/.test(read.sql) && reads.push(read.rows);
  await app.twin({ db: countingReads(app.db, [`${app.schema}.messages`], note) }).hooks.start();
  const start = performance.now();
  await expect.poll(() => reads.length).toBeGreaterThan(4);
  expect(reads.length).toBeLessThan(4 + (performance.now() - start) / 900);
  expect(Math.max(...reads)).toBe(0);
});

test.runIf(databaseUrl)('a drain ends although it can lease from none of more groups than it remembers', async () => {
  const app = await createApp({ sources: withTenants() });
  app.on(app.pay);
  await app.deliver(invoicePaid());
  await fill(app, 'events', MAX_GROUPS_OF_TENANT + 100, { type: `'type ' || n` });
  const outdated = app.twin({ sources: { stripe: stripe({ secret: SECRET }) } });
  outdated.hooks.on('stripe', '*', app.pay);
  expect(await outdated.hooks.drain({ budgetMs: 60_000 })).toEqual({ done: true });
});
