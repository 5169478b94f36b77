import { describe, expect, onTestFinished, test } from 'vitest';
import { barrier, fail, times } from '../support/app.ts';
import { defaultBackend } from '../support/backends.ts';
import { event, failing, ID_RULES, platform } from './platform.ts';

const DEFERRED = { mode: 'deferred' };
const NEW = { tenancy: 'payload' };

describe('an outdated process', () => {
  async function workUntilRefused({ hooks, logged }) {
    await hooks.start();
    await expect.poll(logged).toContain("This worker leaves the source's events to others.");
    await hooks.stop();
  }

  test.each([
    ['tenants from the payload', {}, NEW],
    ['tenants from the route', {}, { tenancy: 'route' }],
    ['tenants from the route, though it rotates secrets', { tenancy: 'rotating' }, { tenancy: 'route' }],
    ['an id rule', {}, { definition: ID_RULES.narrowed }],
    ['tenants from the payload, though it has a secret function', { tenancy: 'route' }, NEW],
  ])('that lacks %s answers 503 and runs nothing', async (_, before, after) => {
    const db = await platform();
    const olds = [db.deploy(before), db.deploy({ ...before, handler: DEFERRED })];
    // After a duplicate, a process looks events up before it claims them.
    await olds[0].play(event('first'), event('first'));
    const app = db.deploy({ ...after, handler: DEFERRED });
    await app.play(event('second', 'acme'), event('done'));
    await app.deliver(event('stored'));
    await db.paid();
    for (const old of olds) {
      for (const id of ['done', 'stored', 'new']) {
        const reply = await old.deliver(event(id, undefined, { part: 1 }));
        expect([id, reply.status, reply.body]).toEqual([id, 503, { error: 'outdated_setup' }]);
      }
    }
    await workUntilRefused(olds[0]);
    expect(await db.paid()).toEqual([]);
    await app.play();
    expect(await db.paid()).toEqual(['stored']);
  });

  test('only stores the events of a provider that never retries', async () => {
    const db = await platform();
    const definition = { retries: false };
    const [old, app] = [db.deploy({ definition }), db.deploy({ definition, ...NEW })];
    await app.play(event('a', 'acme'));
    for (const body of [event('a', 'acme'), event('b', 'acme'), event('c')])
      expect(await old.deliver(body)).toMatchObject({ status: 200, body: { status: 'pending' } });
    await workUntilRefused(old);
    expect(await db.paid()).toEqual(['acme a']);
    await app.play();
    expect(await db.paid()).toEqual(['acme b', 'c']);
    expect(await db.rows()).toEqual(['acme a completed', 'acme b completed', 'c completed']);
  });
});

test('a handler that fails after its row and key have moved loses neither', async () => {
  const db = await platform();
  await db.deploy().play(event('a', 'acme', { nested: 'n' }));
  await db.deploy({ handler: DEFERRED }).deliver(event('b', 'acme', { nested: 'n' }));
  await db.deploy({ ...NEW, ...failing }).play();
  expect(await db.rows()).toEqual(['a completed', 'acme b failed']);
  await db.deploy(NEW).play(event('b', 'acme', { nested: 'n' }));
  expect([await db.paid(), await db.rows()]).toEqual([['a'], ['a completed', 'acme b completed']]);
});

test('a worker whose leased row has made way for another event does not run in its place', async () => {
  const db = await platform();
  await db.deploy({ handler: DEFERRED }).deliver(event('a', 'acme'));
  const gate = barrier();
  const validate = async (value) => gate.wait().then(() => ({ value }));
  const worker = db.deploy({ ...NEW, handler: { payload: { '~standard': { validate } } } });
  const receiver = db.deploy({ ...NEW, handler: DEFERRED });
  const drained = worker.play();
  await gate.reached;
  await receiver.deliver(event('a', undefined, { part: 'of its own' }));
  gate.open();
  await drained;
  expect(await db.paid()).toEqual(['a of its own', 'acme a']);
});

describe.runIf(defaultBackend.concurrent)('with other processes running', () => {
  test.each([
    ['read committed', 'commits', ['a']],
    ['repeatable read', 'commits', ['a']],
    ['read committed', 'fails', ['acme a']],
  ])('the cut-over waits for an old attempt at %s that %s', async (isolation, ending, paid) => {
    const db = await platform();
    const gate = barrier();
    const during = () => gate.wait().then(() => ending === 'fails' && fail());
    const body = event('a', 'acme', { once: 'k' });
    const old = db.deploy({ handler: { isolation }, during }).deliver(body);
    await gate.reached;
    const app = db.deploy({ ...NEW, handler: { isolation } });
    const reply = app.deliver(body);
    await expect.poll(() => db.sql(`SELECT FROM ${db.schema}.cut_overs WHERE NOT is_settled`)).toHaveLength(1);
    gate.open();
    await Promise.all([old, reply]);
    await db.skipAhead();
    await app.play();
    await app.play(event('b', 'acme', { once: 'k' }));
    expect(await db.paid()).toEqual(paid);
    expect(await db.rows()).toEqual(['acme a completed', 'acme b skipped once']);
  });

  /** Runs `sql` in a transaction that stays open. Resolves to a function that ends it. */
  async function holding(sql) {
    const client = await defaultBackend.connect(1).connect();
    onTestFinished(() => client.release(true));
    await client.query(`BEGIN; ${sql}`);
    return () => client.query('COMMIT');
  }

  test("an event is not acknowledged on the strength of another's row whose lock is held", async () => {
    const db = await platform();
    await db.deploy({ handler: DEFERRED }).deliver(event('a', 'acme'));
    const release = await holding(`SELECT pg_advisory_xact_lock(${db.schema}.event_lock('', 'shop', 'a'))`);
    const app = db.deploy(NEW);
    const reply = app.deliver(event('a'));
    await expect.poll(db.rows).toContain('acme a pending');
    await release();
    await app.play(...((await reply).status === 200 ? [] : [event('a')]));
    expect(await db.paid()).toEqual(['a', 'acme a']);
  });

  test('a connection that dies between a move and the end of the run loses nothing', async () => {
    const db = await platform();
    await db.deploy({ handler: DEFERRED }).deliver(event('a', 'acme'));
    const during = ({ tx }) => tx.query('SELECT pg_terminate_backend(pg_backend_pid())');
    expect((await db.deploy({ ...NEW, during }).deliver(event('a', 'acme'))).status).toBeGreaterThanOrEqual(500);
    await db.skipAhead();
    await db.deploy(NEW).play();
    expect([await db.paid(), await db.rows()]).toEqual([['acme a'], ['acme a completed']]);
  });

  test.each(['read committed', 'repeatable read'])('copies that race to move pay once, at %s', async (isolation) => {
    const db = await platform();
    const old = db.deploy({ handler: DEFERRED });
    const ids = await times(6, String);
    const of = (tenant) => (id) => event(id, tenant, { once: id, part: tenant ?? 'own' });
    await old.play(...ids.slice(0, 3).map(of('acme')));
    for (const id of ids.slice(3)) await old.deliver(of('acme')(id));
    await db.paid();
    const apps = await times(2, () => db.deploy({ ...NEW, handler: { isolation }, connections: 4 }));
    const untilAccepted = async (app, body) => {
      for (let tries = 0; tries < 20 && (await app.deliver(body)).status !== 200; tries++);
    };
    const bodies = ids.flatMap((id) => [of('acme')(id), of()(id)]);
    await Promise.all(apps.flatMap((app) => [app.play(), ...bodies.map((body) => untilAccepted(app, body))]));
    await db.skipAhead();
    await apps[0].play();
    expect(await db.paid()).toEqual([...ids.map((id) => `${id} own`), ...ids.slice(3).map((id) => `acme ${id} acme`)]);
  });
});
