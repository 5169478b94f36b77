import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { barrier, createApp, times } from '../support/app.ts';
import { databaseUrl } from '../support/backends.ts';
import { node } from '../support/processes.ts';
import { invoicePaid, SECRET, signed } from '../support/stripe.ts';

const worker = ({ schema }, env) =>
  node(['test/fixtures/worker.js'], { env: { DATABASE_URL: databaseUrl, SCHEMA: schema, SECRET, ...env } });

/** An app with three deferred events and three messages, the second of one of which is the poison. */
async function poisoned(which) {
  const app = await createApp();
  const names = (kind) => ['first', kind === which ? 'poison' : 'second', 'third'];
  app.on({ mode: 'deferred' }, app.pay);
  for (const id of names('event')) await app.deliver(invoicePaid({ id }));
  for (const name of names('message')) await app.hooks.once([name], ({ outbox }) => outbox.add('receipt', name));
  // A receiver that is left running could take the alert before the worker does.
  await app.hooks.stop();
  return app;
}

const states = async (list, name) => Object.fromEntries((await list()).items.map((one) => [one[name], one.status]));

describe.runIf(databaseUrl)('workers that die', () => {
  test.each([
    ['event', { poison: 'failed' }, { second: 'sent' }, 10_000],
    ['message', { second: 'completed' }, { poison: 'failed' }, 15_000],
  ])(
    'one %s that kills its process ends failed, and takes no neighbour along',
    async (which, event, message, balance) => {
      const app = await poisoned(which);
      const runs = [await worker(app, { IN_FLIGHT: '6' }).ended];
      while (runs.at(-1).code !== 0 && runs.length < 10) {
        // The server frees a dead process's locks a moment after it has gone.
        const locked = `SELECT FROM ${app.schema}.events WHERE NOT pg_try_advisory_xact_lock(${app.schema}.event_lock(tenant, source, id))`;
        await expect.poll(() => app.sql(locked)).toEqual([]);
        await app.skipAhead();
        runs.push(await worker(app, runs.length < 2 ? { IN_FLIGHT: '6' } : {}).ended);
      }
      expect(runs.map(({ code }) => code)).toEqual([null, null, null, null, 0]);
      expect(runs[4].output).toMatch(new RegExp(`^${which}_failed 4 workers in a row died[^\\n]*\\n$`));
      expect(await states(app.hooks.events.list, 'id')).toEqual({ first: 'completed', ...event, third: 'completed' });
      expect(await states(app.hooks.messages.list, 'payload')).toEqual({ first: 'sent', ...message, third: 'sent' });
      expect(await app.balance()).toBe(balance);
      const third = (await app.hooks.messages.list()).items.find(({ payload }) => payload === 'third');
      expect(third.attempts).toBe(3);
    },
  );

  test("a killed worker's event is taken over by itself, even from a long query with a long timeout", async ({
    skip,
  }) => {
    const app = await createApp();
    const checksClient = await app.sql(`SELECT WHERE version() LIKE '%linux%'
      AND current_setting('client_connection_check_interval', true) IS NOT NULL`);
    skip(checksClient.length === 0, 'PostgreSQL 13 cannot notice a dead client during a query');
    app.hooks.on('stripe', 'slow', { mode: 'deferred' }, app.pay);
    await app.deliver(invoicePaid({ type: 'slow' }));
    const doomed = worker(app, { TIMEOUT_MS: '900000' });
    const sleeping = `SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND query LIKE '%${app.schema}%'`;
    await expect.poll(() => app.sql(sleeping)).toHaveLength(1);
    await doomed.kill();
    await app.hooks.start();
    await expect.poll(app.balance, { timeout: 55_000, interval: 200 }).toBe(5000);
  });
});

/** Takes `DELIVERIES` at once, then drains. It dies in the handler of `POISON`, and prints that transaction's writes. */
const BATCHING_APP = `
  import { createConsumer } from 'hookonce';
  import { stripe } from 'hookonce/providers';
  import pg from 'pg';

  const { DATABASE_URL, SCHEMA, SECRET, DELIVERIES = '[]', POISON } = process.env;
  const db = new pg.Pool({ connectionString: DATABASE_URL });
  const hooks = createConsumer({
    db,
    schema: SCHEMA,
    sources: { stripe: stripe({ secret: SECRET }) },
    outbox: { receipt() {} },
    onAlert: ({ kind, eventId }) => console.log(kind, eventId),
    logger: { debug() {}, info() {}, warn() {}, error() {} },
    retry: { maxAttempts: 1 },
  });
  hooks.on('stripe', 'invoice.paid', { batch: 5, once: ({ id }) => ['credit', id] }, async ({ event, tx, outbox }) => {
    await tx.query('INSERT INTO ' + SCHEMA + '.effects VALUES ($1)', [event.id]);
    outbox.add('receipt', event.id);
    if (event.id !== POISON) return;
    const { rows } = await tx.query('SELECT id FROM ' + SCHEMA + '.effects WHERE xact = pg_current_xact_id() ORDER BY id');
    console.log('died with', ...rows.map(({ id }) => id));
    process.kill(process.pid, 'SIGKILL');
  });
  await Promise.all(JSON.parse(DELIVERIES).map(async (init) => {
    console.log((await hooks.handle('stripe', new Request('http://localhost/', init))).status);
  }));
  await hooks.drain({ concurrency: 1 });
  await db.end();`;

describe.runIf(databaseUrl)('a process that dies in the middle of a batch', () => {
  const IDS = ['a', 'b', 'c', 'd', 'e'];
  const DIED_IN_BATCH = { code: null, output: 'died with a b c\n' };

  /** Five events, which are either stored already or delivered to each process that `run` starts. */
  async function batching(mode) {
    const app = await createApp();
    const { schema, sql } = app;
    await sql(`CREATE TABLE ${schema}.effects (id text, xact xid8 DEFAULT pg_current_xact_id())`);
    const events = IDS.map((id) => invoicePaid({ id }));
    const env = { DATABASE_URL: databaseUrl, SCHEMA: schema, SECRET };
    if (mode === 'inline') env.DELIVERIES = JSON.stringify(events.map((event) => signed(event)));
    else {
      app.on({ mode }, app.pay);
      for (const event of events) await app.deliver(event);
      await app.hooks.stop();
    }
    const column = async (text) => (await sql(text)).flatMap(Object.values);
    return {
      ...app,
      async run(POISON = '') {
        const ended = await node(['--input-type=module', '-e', BATCHING_APP], { env: { ...env, POISON } }).ended;
        // The server frees a dead process's locks a moment after it has gone.
        const locked = `SELECT FROM unnest('{${IDS}}'::text[]) id WHERE NOT pg_try_advisory_xact_lock(${schema}.event_lock('', 'stripe', id))`;
        await expect.poll(() => sql(locked)).toEqual([]);
        await app.skipAhead();
        return ended;
      },
      /** The events that have left a write, a message and a `once` key. */
      traces: () =>
        Promise.all([
          column(`SELECT id FROM ${schema}.effects ORDER BY 1`),
          column(`SELECT event_id FROM ${schema}.messages ORDER BY 1`),
          column(`SELECT event_id FROM ${schema}.once_keys ORDER BY 1`),
        ]),
    };
  }

  test.each([
    ['inline', '200\n'.repeat(5)],
    ['deferred', ''],
  ])('%s: nothing is acknowledged or kept, and each event then takes effect once', async (mode, output) => {
    const app = await batching(mode);
    expect(await app.run('c')).toEqual(DIED_IN_BATCH);
    expect(await app.traces()).toEqual([[], [], []]);
    expect(await app.run()).toEqual({ code: 0, output });
    // The poison would kill this one, if a finished event ran again.
    expect(await app.run('c')).toEqual({ code: 0, output });
    expect(await app.traces()).toEqual([IDS, IDS, IDS]);
    for (const id of IDS) expect(await app.record({ id })).toMatchObject({ status: 'completed', attempts: 1 });
  });

  test('an event that kills every worker is the only one of its batch to be blamed', async () => {
    const app = await batching('deferred');
    const diedAlone = { code: null, output: 'died with c\n' };
    for (const ending of [
      DIED_IN_BATCH,
      DIED_IN_BATCH,
      diedAlone,
      diedAlone,
      { code: 0, output: 'event_failed c\n' },
    ]) {
      expect(await app.run('c')).toEqual(ending);
    }
    const others = ['a', 'b', 'd', 'e'];
    expect(await app.traces()).toEqual([others, others, others]);
    for (const id of others) {
      expect(await app.record({ id })).toMatchObject({ status: 'completed', attempts: 1, errors: [] });
    }
    expect(await app.record({ id: 'c' })).toMatchObject({
      status: 'failed',
      errors: [{ message: expect.stringContaining('4 workers in a row died') }],
    });
  });
});

test('a suspect runs alone, and a death beside it before its turn is not counted against it', async () => {
  const app = await createApp();
  const timeline = [];
  app.on({ mode: 'deferred' }, async ({ event, tx }) => {
    timeline.push(event.id);
    const { rows } = await tx.query(`SELECT crashes, ran_alone FROM ${app.schema}.events WHERE id = $1`, [event.id]);
    timeline.push(event.id);
    return rows[0];
  });
  for (const id of ['a', 'suspect', 'b']) await app.deliver(invoicePaid({ id }));
  await app.sql(`UPDATE ${app.schema}.events SET crashes = 3, leased_until = now() WHERE id = 'suspect'`);
  await app.hooks.drain();
  expect(timeline).toEqual(['a', 'a', 'suspect', 'suspect', 'b', 'b']);
  expect((await app.record({ id: 'suspect' })).result).toEqual({ crashes: 3, ran_alone: true });
});

describe.runIf(databaseUrl)('beside a suspect', () => {
  /** The event "suspect" has seen `crashes` deaths. It, and the inline event "slow", each stop at a barrier. */
  async function suspecting(crashes = 2) {
    const app = await createApp();
    const stops = { suspect: barrier(), slow: barrier() };
    const handler = async ({ event, tx }) => {
      await stops[event.id]?.wait();
      const { rows } = await tx.query(`SELECT ran_alone FROM ${app.schema}.events WHERE id = $1`, [event.id]);
      return rows[0]?.ran_alone;
    };
    app.on({ mode: 'deferred', timeoutMs: 600_000 }, handler);
    app.hooks.on('stripe', 'inline', { timeoutMs: 600_000 }, handler);
    await app.deliver(invoicePaid({ id: 'suspect' }));
    await app.sql(`UPDATE ${app.schema}.events SET crashes = ${crashes}`);
    return { ...app, ...stops, inline: (id) => app.deliver(invoicePaid({ id, type: 'inline' })) };
  }

  test.each([
    [1, 'completed'],
    [2, 'pending'],
  ])('that has seen %s deaths, an inline delivery is answered %s', async (crashes, status) => {
    const app = await suspecting(crashes);
    const drained = app.hooks.drain();
    await app.suspect.reached;
    expect((await app.inline('other')).body).toEqual({ status });
    app.suspect.open();
    await drained;
    expect((await app.record({ id: 'other' })).status).toBe('completed');
  });

  test('a long handler holds it up for 10 s at most, and it is then not blamed for a death', async () => {
    const app = await suspecting();
    const reply = app.inline('slow');
    await app.slow.reached;
    const timers = vi.spyOn(globalThis, 'setTimeout');
    onTestFinished(() => timers.mockRestore());
    const drained = app.hooks.drain();
    const wait = () => timers.mock.calls.find(([, ms, ...rest]) => ms === 10_000 && rest.length > 0);
    await expect.poll(wait).toBeDefined();
    app.suspect.open();
    wait()[0]();
    await drained;
    expect(await app.record({ id: 'suspect' })).toMatchObject({ status: 'completed', result: false });
    app.slow.open();
    await reply;
  });

  test('those that are waiting their turn do not start after stop', async () => {
    const app = await suspecting();
    await times(3, () => app.deliver(invoicePaid()));
    await app.sql(
      `UPDATE ${app.schema}.events SET crashes = 2 WHERE due_at < (SELECT max(due_at) FROM ${app.schema}.events)`,
    );
    await app.hooks.start();
    await app.suspect.reached;
    const stopped = app.hooks.stop();
    app.suspect.open();
    await stopped;
    expect((await app.hooks.stats()).totals).toMatchObject({ completed: 1, pending: 3 });
  });
});
