import pg from 'pg';
import { describe, expect, onTestFinished, test } from 'vitest';
import { PermanentFailure, Skip } from '../../src/index.ts';
import { stripe } from '../../src/providers/index.ts';
import { lockRows } from '../drivers/concurrency.ts';
import { barrier, createApp, fail } from '../support/app.ts';
import { databaseUrl, pgBackend } from '../support/backends.ts';
import { lettered } from '../support/batches.ts';
import { faultProxy } from '../support/proxy.ts';
import { invoicePaid, SECRET } from '../support/stripe.ts';

const NO_RETRIES = { sources: { stripe: { ...stripe({ secret: SECRET }), retries: false } } };

async function open(options) {
  const proxy = await faultProxy();
  const app = await createApp({ backend: pgBackend({ connectionString: proxy.url }), ...options });
  proxy.requests.length = 0;
  return {
    ...app,
    proxy,
    together: (events) => Promise.all(events.map((event) => app.deliver(event))),
    /** Which of the three ways to the events table were taken since the last call. */
    queries: () =>
      proxy.requests.splice(0).flatMap((sent) => sent.match(/find_finished|claim_event|store_events/) ?? []),
  };
}

const summary = ({ status, body, replayed }) => [status, body.status ?? body.error, replayed];

describe.runIf(databaseUrl)('deferred deliveries that wait together', () => {
  const DEFERRED = { mode: 'deferred' };
  const commitsOf = async (app) =>
    (await app.sql(`SELECT count(*)::int FROM ${app.schema}.events GROUP BY xmin::text`)).map(({ count }) => count);

  test('share a commit, up to 500, and each keeps its own body', async () => {
    const app = await open();
    app.on(DEFERRED, app.pay);
    const events = Array.from({ length: 502 }, (_, index) => invoicePaid({ note: '🧾'.repeat(index % 7) }));
    expect((await app.together(events)).map(summary)).toEqual(Array(502).fill([200, 'pending', false]));
    expect((await commitsOf(app)).sort()).toEqual([2, 500]);
    const rows = await app.sql(`SELECT id, payload AS body FROM ${app.schema}.events`);
    expect(new Map(rows.map(({ id, body }) => [id, JSON.parse(body)]))).toEqual(new Map(events.map((e) => [e.id, e])));
  });

  test('share none across sources, or if their provider does not retry', async () => {
    const sources = { ...NO_RETRIES.sources, one: stripe({ secret: SECRET }), two: stripe({ secret: SECRET }) };
    const app = await open({ sources });
    for (const source of Object.keys(sources)) app.hooks.on(source, '*', DEFERRED, app.pay);
    await Promise.all(Object.keys(sources).flatMap((source) => lettered('ab').map((e) => app.deliver(e, source))));
    expect((await commitsOf(app)).sort()).toEqual([1, 1, 2, 2]);
  });

  test('store an id that comes twice once, with the first body', async () => {
    const app = await open();
    app.on(DEFERRED, app.pay);
    const events = [...lettered('ba'), invoicePaid({ id: 'b', note: 'a copy' })];
    expect(await app.together(events)).toMatchObject(Array(3).fill({ status: 200, body: { status: 'pending' } }));
    expect(app.queries()).toEqual(['store_events']);
    await app.hooks.drain();
    expect(await app.balance()).toBe(10_000);
    const [a, b] = [await app.record({ id: 'a' }), await app.record({ id: 'b' })];
    expect([a.duplicates, b.duplicates, b.payload]).toEqual([0, 1, events[0]]);
  });

  test('each get the answer for their own state', async () => {
    const app = await open();
    let isBroken = true;
    app.on(DEFERRED, (context) => {
      const error = { f: new PermanentFailure('no'), r: new Error('broke'), s: new Skip() }[context.event.id];
      return isBroken && error ? Promise.reject(error) : app.pay(context);
    });
    await app.together(lettered('cfrs'));
    await app.hooks.drain();
    await app.together(lettered('p'));
    isBroken = false;
    app.queries();

    expect((await app.together(lettered('snrcpf'))).map(({ body }) => body.status)).toEqual([
      'skipped',
      'pending',
      'pending',
      'completed',
      'pending',
      'pending',
    ]);
    expect(app.queries()).toEqual(['store_events']);
    await app.hooks.drain();
    const paid = (await app.messages()).map(({ event_id }) => event_id);
    expect([paid.sort().join(''), await app.balance()]).toEqual(['cfnpr', 25_000]);
  });

  test('do not wait for one whose row is locked', async () => {
    const app = await open();
    app.on(DEFERRED, () => fail());
    await app.together(lettered('b'));
    await app.hooks.drain();
    const release = await lockRows(`${app.schema}.events`);
    const [a, b, c] = lettered('abc').map((event) => app.deliver(event));
    expect(await Promise.all([a, c])).toMatchObject([{ status: 200 }, { status: 200 }]);
    await release();
    expect((await b).status).toBe(200);
  });

  test('get no reply before the commit', async () => {
    const app = await open();
    app.on(DEFERRED, app.pay);
    await app.sql(`CREATE FUNCTION ${app.schema}.wait() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN PERFORM FROM ${app.accounts} FOR UPDATE; RETURN NULL; END $$;
      CREATE CONSTRAINT TRIGGER wait AFTER INSERT ON ${app.schema}.events DEFERRABLE INITIALLY DEFERRED
        FOR EACH ROW EXECUTE FUNCTION ${app.schema}.wait()`);
    const holder = new pg.Client(databaseUrl);
    await holder.connect();
    onTestFinished(() => holder.end());
    await holder.query(`BEGIN; SELECT FROM ${app.accounts} FOR UPDATE`);

    let answered = 0;
    const replies = lettered('abc').map((event) => app.deliver(event).finally(() => answered++));
    const waiting = 'SELECT query FROM pg_stat_activity WHERE $1 = ANY (pg_blocking_pids(pid))';
    await expect.poll(() => app.sql(waiting, [holder.processID])).toEqual([{ query: 'COMMIT' }]);
    expect(answered).toBe(0);
    await holder.query('COMMIT');
    expect(await Promise.all(replies)).toMatchObject(Array(3).fill({ status: 200 }));
  });

  test.each([
    ['cut', []],
    ['lose-reply', [3]],
  ])('all get 503 after the fault "%s" at their commit, and their retries pay once', async (fault, commits) => {
    const app = await open();
    app.on(DEFERRED, app.pay);
    app.proxy.at('store_events', fault);
    expect((await app.together(lettered('abc'))).map(summary)).toEqual(
      Array(3).fill([503, 'database_unavailable', false]),
    );
    expect(await commitsOf(app)).toEqual(commits);
    expect(await app.together(lettered('abc'))).toMatchObject(Array(3).fill({ status: 200 }));
    await app.hooks.drain();
    expect(await app.balance()).toBe(15_000);
  });
});

describe.runIf(databaseUrl)('a run of duplicates', () => {
  /** Has the event `z` finished, and found a duplicate of it. */
  async function afterDuplicate(handler, options) {
    const app = await open({ respondWithResult: true, ...options });
    app.on((context) => context.event.id === 'z' || handler?.(context));
    for (const event of lettered('zz')) await app.deliver(event);
    app.queries();
    return app;
  }

  test('is answered by one read, with the bytes and headers that the claim gives, and is counted', async () => {
    const results = { a: { text: '"é\\\0🧾', list: [1, null] }, b: null, c: undefined, d: 'null' };
    const app = await open({ respondWithResult: true });
    app.on(({ event }) => (event.id in results ? results[event.id] : Promise.reject(new Skip())));
    const events = [...lettered('abcd'), invoicePaid({ id: '"\\\0\ud800' })];
    await app.together(events);
    app.queries();
    const exactly = (replies) => replies.map(({ status, text, headers }) => [status, text, [...headers]]);

    const claimed = await app.together(events);
    expect(app.queries()).toEqual(Array(5).fill('claim_event'));
    const read = await app.together(events);
    expect(app.queries()).toEqual(['find_finished']);
    expect(exactly(read)).toEqual(exactly(claimed));
    expect(read).toMatchObject(Array(5).fill({ status: 200, replayed: true }));
    for (const event of events) expect((await app.record(event)).duplicates).toBe(2);
  });

  test('does not go ahead of events that are waiting for a connection', async () => {
    const running = barrier();
    const app = await afterDuplicate(({ event }) => event.id === 'a' && running.wait(), { connections: 1 });
    const replies = lettered('zab').map((event) => app.deliver(event));
    await running.reached;
    replies.push(app.deliver(lettered('z')[0]));
    await app.sql('SELECT');
    app.queries();
    running.open();
    await Promise.all(replies);
    expect(app.queries().filter((name) => name !== 'finish_event')).toEqual(['claim_event', 'find_finished']);
  });

  test('does not hide an event that is new, pending, failed or unhandled', async () => {
    const errors = { p: new Error('broke'), f: new PermanentFailure('no') };
    const app = await afterDuplicate(({ event }) => event.payload.breaks && Promise.reject(errors[event.id]));
    await app.together(lettered('zpfu', { p: { breaks: true }, f: { breaks: true }, u: { type: 'late' } }));
    app.hooks.on('stripe', 'late', () => {});
    app.queries();
    const replies = await app.together(lettered('npzfu', { u: { type: 'late' } }));
    expect(app.queries()).toEqual(['find_finished', ...Array(4).fill('claim_event')]);
    expect(replies.map(summary)).toEqual([...'npzfu'].map((id) => [200, 'completed', id === 'z']));
  });

  test("does not take another source's event of the same id for one", async () => {
    const sources = { stripe: stripe({ secret: SECRET }), other: stripe({ secret: SECRET }) };
    const app = await afterDuplicate(undefined, { sources });
    app.hooks.on('other', '*', app.pay);
    const replies = await Promise.all(['stripe', 'other'].map((name) => app.deliver(invoicePaid({ id: 'z' }), name)));
    expect([replies.map(({ replayed }) => replayed), await app.balance()]).toEqual([[true, false], 5000]);
  });

  test('ends with the first read that finds none', async () => {
    const app = await afterDuplicate();
    for (const event of lettered('abc')) await app.deliver(event);
    expect(app.queries()).toEqual(['find_finished', 'claim_event', 'claim_event', 'claim_event']);
  });

  test('does not come between an event that will not be sent again and its storing', async () => {
    const app = await afterDuplicate(undefined, NO_RETRIES);
    await app.deliver(invoicePaid());
    expect(app.queries()).toEqual(['store_events', 'claim_event']);
  });

  test('gets 503 if the read fails', async () => {
    const app = await afterDuplicate(() => fail());
    app.proxy.at('find_finished', 'cut');
    expect(await app.together(lettered('za'))).toMatchObject([{ status: 503 }, { status: 503 }]);
    expect(summary(await app.deliver(invoicePaid({ id: 'z' })))).toEqual([200, 'completed', true]);
  });
});
