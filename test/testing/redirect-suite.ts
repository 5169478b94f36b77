import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { outsideTransaction } from '../../src/index.ts';
import { createTestConsumer } from '../../src/testing/index.ts';
import { barrier, consumer, fail } from '../support/app.ts';
import { databaseUrl, newDatabase } from '../support/backends.ts';
import { event } from './shop.ts';

export const NOTES = 'CREATE TABLE notes (id serial PRIMARY KEY, note text UNIQUE)';
export const PROBE = 'SELECT count(*), array_agg(note ORDER BY note) FROM notes';
export const insert = (note) => `INSERT INTO notes (note) VALUES ('${note}')`;

/** A second database with the same tables. A sequence shows even a write that was rolled back. */
export async function realDatabase(tables = NOTES) {
  const url = await newDatabase();
  const observer = new pg.Pool({ connectionString: url }).on('error', () => {});
  onTestFinished(() => observer.end());
  await observer.query(tables);
  const isUntouched = async () =>
    (await observer.query('SELECT FROM pg_sequences WHERE last_value IS NOT NULL')).rowCount === 0;
  return { url, observer, isUntouched };
}

export async function openKit(hooks, options) {
  const kit = await createTestConsumer(hooks, { setup: NOTES, databaseUrl, ...options });
  onTestFinished(() => kit.close());
  const notes = async () => (await kit.pool.query('SELECT note FROM notes ORDER BY note')).rows.map(({ note }) => note);
  return { ...kit, notes };
}

/**
 * What must hold for every library's real instance in a test consumer. `library` is as in test/drivers/libraries.ts,
 * and `options` are those of the test consumer. `open` may make the real instance and its driver in another way.
 */
export function redirectSuite(library, options, open = (url) => openLibrary(library, url)) {
  async function setUp() {
    const real = await realDatabase();
    const { instance, db } = await open(real.url);
    const { hooks } = consumer({ db });
    const write = async (note, on = instance) => library.build(on, insert(note));
    const start = () => openKit(hooks, options);
    return { real, instance, write, start, on: (type, handler) => hooks.on('stripe', type, handler) };
  }

  test("a service's queries and transactions join the copy's transaction", async () => {
    const { real, instance, write, on, start } = await setUp();
    on('paid', async ({ tx }) => {
      await write('instance');
      await write('tx', tx);
      await library.own(instance, (own) => write('own', own));
      await library.own(instance, (own) => write('undone', own).then(() => fail())).catch(() => {});
      await write('instance').catch(() => write('caught'));
    });
    on('broken', () => write('broken').then(() => fail()));
    const kit = await start();

    await kit.checkHandler({ event: event('paid'), probe: PROBE });
    expect(await kit.deliver(event('broken'))).toMatchObject({ errors: [{ message: 'the handler broke' }] });
    expect(await kit.notes()).toEqual(['caught', 'instance', 'own', 'tx']);
    expect(await real.isUntouched()).toBe(true);
  });

  test("afterCommit and late queries go to the test's database, and the test's own to the real one", async () => {
    const { real, instance, write, on, start } = await setUp();
    const [afterCommitted, afterFailure, afterClose] = [barrier(), barrier(), barrier()];
    const late = {};
    on('paid', ({ afterCommit }) => {
      afterCommit(() => write('after').then(() => library.own(instance, (own) => write('after own', own))));
      late.committed = afterCommitted.wait().then(() => write('late'));
      late.closed = afterClose.wait().then(() => write('closed').then(fail, () => 'refused'));
    });
    on('broken', () => {
      late.failed = afterFailure.wait().then(() => write('failed').then(fail, (error) => error.cause ?? error));
      fail();
    });
    const kit = await start();

    await kit.deliver(event('paid'));
    await kit.deliver(event('broken'));
    afterCommitted.open();
    afterFailure.open();
    await late.committed;
    expect((await late.failed).message).toContain('its transaction was rolled back');
    expect(await kit.notes()).toEqual(['after', 'after own', 'late']);
    await kit.close();
    afterClose.open();
    expect(await late.closed).toBe('refused');
    expect(await real.isUntouched()).toBe(true);

    if (library.cannotConnect) return;
    await write('from the test');
    expect(await real.isUntouched()).toBe(false);
  });

  test("outsideTransaction stays in the test's database, where a check finds it", async () => {
    const { real, on, instance, start } = await setUp();
    const audit = async () => library.build(instance, 'INSERT INTO notes DEFAULT VALUES');
    on('paid', () => outsideTransaction(audit).catch(() => {}));
    const kit = await start();
    const isPglite = 'databaseUrl' in options && !options.databaseUrl;
    await expect(kit.checkHandler({ event: event('paid'), probe: PROBE })).rejects.toThrow(
      isPglite ? 'Pass "databaseUrl"' : /failure before the commit.*\n.*\n {2}- count: '1'.*\n {2}\+ count: '2'/,
    );
    expect(await real.isUntouched()).toBe(true);
  });
}

export async function openLibrary(library, url) {
  const instance = await library.open({ url, max: 5 });
  const db = library.driver(instance);
  await db.ready;
  return { instance, db };
}

/** The option `driver`, for a library that opens its own connections. */
export const onOwnConnections = (library) => async (pool) =>
  (await openLibrary(library, pool.options.connectionString)).db;
