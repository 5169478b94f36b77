import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { stripe } from '../../src/providers/index.ts';
import { barrier, createApp, fail, NO_BACKOFF, times } from '../support/app.ts';
import { databaseUrl } from '../support/backends.ts';
import { invoicePaid, SECRET } from '../support/stripe.ts';

const rowOf = async (app) => (await app.sql(`SELECT * FROM ${app.schema}.events`))[0];

test('a duplicate gets the same bytes and a header, whatever its own bytes, and is logged with its id', async () => {
  const app = await createApp({ respondWithResult: true });
  app.on((context) => app.pay(context).then(() => ({ z: 1, a: [1.5, 'é'], 7: null })));
  const event = invoicePaid({ pending_webhooks: 2 });
  const first = await app.deliver(event);
  const second = await app.deliver({ ...event, pending_webhooks: 1 });
  expect(first).toMatchObject({
    text: '{"status":"completed","result":{"7":null,"z":1,"a":[1.5,"é"]}}',
    replayed: false,
  });
  expect(second).toMatchObject({ status: 200, text: first.text, replayed: true });
  expect(await app.balance()).toBe(5000);
  expect((await app.record(event)).payload).toEqual(event);
  expect(app.logs.filter(({ message }) => /duplicate/.test(message))).toMatchObject([{ eventId: event.id }]);
});

test('duplicates are counted in the database with no worker and no further call', async () => {
  const app = await createApp();
  app.on(app.pay);
  const event = invoicePaid();
  await times(10, () => app.deliver(event));
  await expect.poll(async () => (await rowOf(app)).duplicates).toBe(9);
  expect(app.logs.filter(({ message, eventId }) => /duplicate/.test(message) && eventId === event.id)).toHaveLength(9);
});

test('one id from two sources, or in two schemas, is two events', async () => {
  const app = await createApp({ sources: { stripe: stripe({ secret: SECRET }), connect: stripe({ secret: SECRET }) } });
  const other = await createApp();
  const running = barrier();
  app.on(app.pay);
  app.hooks.on('connect', '*', app.pay);
  other.on(async (context) => {
    await other.pay(context);
    if (databaseUrl) await running.wait();
  });
  const event = invoicePaid();
  const elsewhere = other.deliver(event);
  await Promise.race([running.reached, elsewhere]);
  const replies = await Promise.all([app.deliver(event), app.deliver(event, 'connect')]);
  running.open();
  expect([...replies, await elsewhere]).toMatchObject(Array(3).fill({ status: 200, replayed: false }));
  expect([await app.balance(), await other.balance()]).toEqual([10_000, 5000]);
});

test('copies that wait for an attempt share its failure, and do not run', async () => {
  const app = await createApp();
  let runs = 0;
  app.on(() => fail(`run ${++runs}`));
  const event = invoicePaid();
  expect(await times(5, () => app.deliver(event))).toMatchObject(Array(5).fill({ status: 500 }));
  expect(runs).toBe(1);
});

test('a copy of a slow attempt gets 409 even on a pool of 1', async () => {
  const app = await createApp({ connections: 1 });
  const running = barrier();
  app.on((context) => app.pay(context).then(running.wait));
  const event = invoicePaid();
  const first = app.deliver(event);
  await running.reached;
  const copy = await app.deliver(event);
  expect(copy).toMatchObject({ status: 409, body: { error: 'in_progress' } });
  expect(copy.headers.get('retry-after')).toBe('1');
  expect(app.logs).toMatchObject([{ message: expect.stringContaining('duplicate'), eventId: event.id }]);
  running.open();
  expect((await first).status).toBe(200);
});

test('a copy of a stored event that the worker is running gets 200 pending', async () => {
  const app = await createApp({ connections: 1, retry: NO_BACKOFF });
  const running = barrier();
  app.on((context) => (context.attempt === 1 ? fail() : app.pay(context).then(running.wait)));
  const event = invoicePaid();
  await app.deliver(event);
  const drained = app.hooks.drain();
  await running.reached;
  expect(await app.deliver(event)).toMatchObject({ status: 200, text: '{"status":"pending"}', replayed: false });
  running.open();
  await drained;
  expect(await app.balance()).toBe(5000);
});

test('1,000 requests may wait, and those far past that get 503 without being lost', async () => {
  const app = await createApp({ connections: 1 });
  const running = barrier();
  app.on((context) => app.pay(context).then(running.wait));
  const [slow, queued] = [invoicePaid(), invoicePaid()];
  const first = app.deliver(slow);
  await running.reached;
  const replies = Array.from({ length: 2600 }, () => app.deliver(queued));
  const shed = await replies.at(-1);
  expect(shed).toMatchObject({ status: 503, body: { error: 'overloaded' } });
  expect(shed.headers.get('retry-after')).toBe('5');
  running.open();
  const statuses = (await Promise.all([first, ...replies])).map(({ status }) => status);
  expect(new Set(statuses.slice(0, 1001))).toEqual(new Set([200]));
  expect((await app.deliver(queued)).replayed).toBe(true);
  expect(await app.balance()).toBe(10_000);
});

test('a delivery that has waited 30 s for a connection gets 503', async () => {
  const app = await createApp({ connections: 1, timeoutMs: 600_000 });
  const running = barrier();
  app.on(running.wait);
  const first = app.deliver(invoicePaid());
  await running.reached;
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => vi.useRealTimers());
  const waiting = app.deliver(invoicePaid());
  await nextTurn();
  await vi.advanceTimersByTimeAsync(30_000);
  vi.useRealTimers();
  expect(await waiting).toMatchObject({ status: 503, body: { error: 'overloaded' } });
  running.open();
  await first;
  expect((await app.deliver(invoicePaid())).status).toBe(200);
});

describe.runIf(databaseUrl)('between consumers that share only the database', () => {
  /** An app whose handler stops at `running`, and a twin that just pays. */
  async function pair(options) {
    const app = await createApp(options);
    const twin = app.twin();
    const running = barrier();
    twin.hooks.on('stripe', 'invoice.paid', app.pay);
    return { app, twin, running, event: invoicePaid() };
  }

  test('a copy of a slow attempt gets 409, and leaves its only connection to other events meanwhile', async () => {
    const { app, twin, running, event } = await pair({ connections: 1 });
    app.on(running.wait);
    const first = app.deliver(event);
    await running.reached;
    const order = [];
    await Promise.all([event, invoicePaid()].map(async (one) => order.push((await twin.deliver(one)).status)));
    expect(order).toEqual([200, 409]);
    running.open();
    await first;
  });

  test('a copy that is waiting gets the reply once the attempt commits', async () => {
    const { app, twin, running, event } = await pair();
    app.on((context) => app.pay(context).then(running.wait));
    const first = app.deliver(event);
    await running.reached;
    twin.db.once('release', running.open);
    expect(await twin.deliver(event)).toMatchObject({ status: 200, text: (await first).text, replayed: true });
    expect(await app.balance()).toBe(5000);
  });

  test('a copy of a stored event that is running gets 200 pending', async () => {
    const { app, twin, running, event } = await pair();
    app.on(({ attempt }) => (attempt === 1 ? fail() : running.wait()));
    await app.deliver(event);
    const second = app.deliver(event);
    await running.reached;
    expect(await twin.deliver(event)).toMatchObject({ status: 200, body: { status: 'pending' } });
    running.open();
    await second;
  });

  test('a copy of an unhandled event that is now running is not acknowledged', async () => {
    const { app, twin, running, event } = await pair();
    await app.deliver(event);
    app.on(running.wait);
    const second = app.deliver(event);
    await running.reached;
    expect((await twin.deliver(event)).status).toBe(409);
    running.open();
    await second;
  });

  test('a duplicate of a finished event is answered whoever holds its lock', async () => {
    const { app, twin, event } = await pair();
    await twin.deliver(event);
    const holder = await app.db.connect();
    await holder.query(`BEGIN; SELECT ${app.schema}.claim_event('', 'stripe', '${event.id}', NULL, '{}', NULL, NULL)`);
    const reply = await twin.deliver(event);
    holder.release(true);
    expect(reply).toMatchObject({ status: 200, replayed: true });
  });

  test('the claim sees a commit made after its statement began', async () => {
    const { app, twin, event } = await pair();
    const [blocker, claimer] = await times(2, () => app.db.connect());
    const { pid } = (await claimer.query('SELECT pg_backend_pid() AS pid')).rows[0];
    await blocker.query(`SELECT pg_advisory_lock(${pid})`);
    const claim = claimer.query(
      `SELECT ${app.schema}.claim_event('', 'stripe', $1, NULL, '{}', NULL, NULL) FROM pg_advisory_xact_lock(${pid})`,
      [event.id],
    );
    await expect.poll(() => app.sql(`SELECT FROM pg_locks WHERE pid = ${pid} AND NOT granted`)).toHaveLength(1);
    await twin.deliver(event);
    blocker.release(true);
    const { rows } = await claim;
    claimer.release();
    expect(JSON.parse(rows[0].claim_event)).toMatchObject({ token: null, stored: { status: 'completed' } });
  });

  /** Finishes the event from outside, as an attempt would if the lock had not excluded it. */
  const finishBehindTheLock = (app, event) =>
    app.sql(`INSERT INTO ${app.schema}.events (source, id, type, status) VALUES ('stripe', $1, 'x', 'completed')`, [
      event.id,
    ]);

  test('the unique key decides: a finish that comes second rolls its writes back', async () => {
    const { app, running, event } = await pair();
    app.on((context) => app.pay(context).then(running.wait));
    const reply = app.deliver(event);
    await running.reached;
    await finishBehindTheLock(app, event);
    running.open();
    expect(await reply).toMatchObject({ status: 200, replayed: true });
    expect(await app.balance()).toBe(0);
    expect(await app.messages()).toEqual([]);
  });

  test("an unhandled event's record never replaces a failure that is being stored at the same moment", async () => {
    const { app, event } = await pair();
    const recorder = await app.db.connect();
    await recorder.query(`BEGIN; INSERT INTO ${app.schema}.events (source, id, type, status, due_at, headers, payload)
                          VALUES ('stripe', '${event.id}', 'invoice.paid', 'pending', now(), '{}', '')`);
    const reply = app.deliver(event);
    const blocked = `SELECT FROM pg_stat_activity WHERE wait_event = 'transactionid' AND query LIKE '%${app.schema}%'`;
    await expect
      .poll(() => app.sql(blocked))
      .toHaveLength(1)
      .finally(() => recorder.query('COMMIT').finally(recorder.release));
    expect((await reply).body).toEqual({ status: 'pending' });
    expect((await app.record(event)).status).toBe('pending');
  });

  test('the worker passes over a locked event, and leaves one that failed after it was leased', async () => {
    const app = await createApp({ retry: { maxAttempts: 2, backoffMs: () => 0 }, connections: 2 });
    let runs = 0;
    app.on(() => fail(`run ${++runs}`));
    for (const id of ['locked', 'overtaken']) await app.deliver(invoicePaid({ id }));
    // Stands in for a redelivery that uses up the last attempt between the worker's lease and its claim.
    await app.sql(`
      CREATE FUNCTION ${app.schema}.overtake() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN NEW.status = 'failed'; NEW.due_at = NULL; NEW.leased_until = NULL; RETURN NEW; END $$;
      CREATE TRIGGER overtake BEFORE UPDATE ON ${app.schema}.events FOR EACH ROW EXECUTE FUNCTION ${app.schema}.overtake()`);
    const holder = await app.db.connect();
    await holder.query(`BEGIN; SELECT FROM ${app.schema}.events WHERE id = 'locked' FOR UPDATE`);
    await app.hooks.drain().finally(() => holder.release(true));
    expect([runs, (await app.record({ id: 'overtaken' })).status]).toEqual([2, 'failed']);
  });

  test('a failure is never recorded over a finished event', async () => {
    const { app, running, event } = await pair({ retry: { maxAttempts: 1 } });
    app.on(() => running.wait().then(() => fail()));
    const reply = app.deliver(event);
    await running.reached;
    await finishBehindTheLock(app, event);
    running.open();
    expect(await reply).toMatchObject({ status: 200, body: { status: 'completed' }, replayed: true });
    expect(await app.record(event)).toMatchObject({ status: 'completed', errors: [] });
    await app.hooks.drain();
    expect(app.alerts).toEqual([]);
  });
});
