import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { barrier, createApp, fail, NO_BACKOFF, times } from '../support/app.ts';
import { databaseUrl, pgBackend } from '../support/backends.ts';
import { fill, withTenants } from '../support/queues.ts';
import { invoiceEvent, invoicePaid, objectId } from '../support/stripe.ts';

const WRITE =
  /\b(INSERT INTO|UPDATE|DELETE FROM|TRUNCATE)\s+\S+\.(events|messages|once_keys|latest_keys|\$\{\w+\})(?!\w)/i;

test('only the migrations and the demo write to events, messages and keys', () => {
  const files = readdirSync('src', { recursive: true }).filter((file) => file.endsWith('.ts'));
  const writers = files.filter((file) => WRITE.test(readFileSync(`src/${file}`, 'utf8')));
  expect(writers).toContain('store/migrations/002-tenants/finishes.ts');
  expect(writers.filter((file) => !/^(store\/migrations|cli\/demo)\//.test(file))).toEqual([]);
});

test('each function that writes takes the tenant first, and none finds a row by its ctid', async () => {
  const { sql, schema } = await createApp();
  const functions = await sql(`SELECT proname AS name, proargnames[1] AS first, prosrc AS body FROM pg_proc
    WHERE pronamespace = '${schema}'::regnamespace`);
  const writers = functions.filter(({ body }) => WRITE.test(body));
  expect(writers.length).toBeGreaterThan(15);
  expect(writers.filter(({ first }) => first !== 'p_tenant').map(({ name }) => name)).toEqual([]);
  expect(functions.filter(({ body }) => /\bctid\b/.test(body)).map(({ name }) => name)).toEqual([]);
});

describe.runIf(databaseUrl)('on PostgreSQL', () => {
  test('with events in partitions, leasing, putting back and finishing one event touch no other', async () => {
    const app = await createApp({ sources: withTenants() });
    const events = `${app.schema}.events`;
    await app.sql(`ALTER TABLE ${events} RENAME TO whole;
      CREATE TABLE ${events} (LIKE ${app.schema}.whole INCLUDING ALL) PARTITION BY HASH (id);
      ${[0, 1, 2, 3].map((n) => `CREATE TABLE ${events}_${n} PARTITION OF ${events} FOR VALUES WITH (MODULUS 4, REMAINDER ${n})`).join(';')}`);
    const [twin, holding] = [app.twin(), barrier()];
    const event = invoicePaid();
    app.on({ mode: 'deferred', lock: () => 'key' }, app.pay);
    twin.hooks.on('stripe', 'hold', { lock: () => 'key' }, holding.wait);
    await app.deliver(event);
    await fill(app, 'events', 100, { type: `'other'` });
    const others = () => app.sql(`SELECT id, xmin::text FROM ${events} WHERE type = 'other' ORDER BY id`);
    const before = await others();

    const held = twin.deliver(invoicePaid({ type: 'hold' }));
    await holding.reached;
    const drained = app.hooks.drain();
    await expect.poll(() => app.sql(`SELECT id FROM ${events} WHERE waits_for > ''`)).toEqual([{ id: event.id }]);
    holding.open();
    await Promise.all([held, drained]);
    await app.hooks.drain();
    expect(await app.record(event)).toMatchObject({ status: 'completed' });
    expect(await others()).toEqual(before);
  });

  // AWS lists these as pinning a connection of RDS Proxy, unless they are inside a function.
  test('no statement of a delivery, a store, a batch or the worker has a setting or a session lock', async () => {
    const db = pgBackend().connect(3);
    const sent = [];
    db.on('connect', ({ connection }) => {
      for (const method of ['query', 'parse']) {
        const original = connection[method].bind(connection);
        connection[method] = (given, ...rest) => sent.push(given.text ?? given) && original(given, ...rest);
      }
    });
    const { hooks, deliver } = (await createApp()).twin({ db, sources: withTenants() });
    const pay = ({ outbox }) => outbox.add('receipt', {});
    hooks.on('stripe', 'inline', { once: (event) => ['credit', objectId(event)] }, pay);
    hooks.on('stripe', 'strict', { lock: objectId, isolation: 'serializable' }, pay);
    hooks.on('stripe', 'batched', { mode: 'deferred', batch: 5 }, pay);
    hooks.on('stripe', 'broken', { retry: NO_BACKOFF }, () => fail());
    for (const type of ['inline', 'strict', 'batched', 'broken', 'unhandled'])
      await times(3, (index) => deliver(invoiceEvent(`in_${index}`, { type, account: 'acme' })));
    await hooks.drain();

    for (const name of ['claim_event(', 'claim_events(', 'store_events', 'try_session_locks', 'record_send'])
      expect(sent.join()).toContain(name);
    // The check that the schema is migrated cannot count on our functions, so it has a block of its own.
    const topLevel = sent.filter((text) => !text.startsWith('DO $$'));
    expect(topLevel.filter((text) => /set_config|(^|;)\s*SET\s|pg_(try_)?advisory_(un)?lock/i.test(text))).toEqual([]);
  });
});
