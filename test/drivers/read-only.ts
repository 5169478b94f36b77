import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { barrier, createApp, times } from '../support/app.ts';
import { pgBackend } from '../support/backends.ts';
import { faultProxy } from '../support/proxy.ts';
import { findPostgres, startPostgres } from '../support/servers.ts';
import { invoicePaid } from '../support/stripe.ts';
import { closingLate } from './late-close.ts';

const POOL = 10;

/** For each backend by name: a pool keeps connections that cannot write, while its address leads to a primary again. */
export function readOnlyConformance(backends) {
  const programs = findPostgres();
  let primary;
  let standby;
  let direct;

  /** Each makes new connections read-only, and resolves to a function that makes them writable again. */
  const CAUSES = {
    async 'a standby'(proxy) {
      const [{ lsn }] = await direct.sql('SELECT pg_current_wal_lsn()::text AS lsn');
      const { sql } = pgBackend({}, standby.url);
      await expect.poll(() => sql('SELECT WHERE pg_last_wal_replay_lsn() >= $1', [lsn])).toHaveLength(1);
      proxy.leadTo(standby.url);
      return () => proxy.leadTo(primary.url);
    },
    async default_transaction_read_only() {
      await direct.sql('ALTER ROLE app SET default_transaction_read_only = on');
      return () => direct.sql('ALTER ROLE app RESET ALL');
    },
  };

  async function onReadOnlyPool(backend, cause, options = {}) {
    await direct.sql('ALTER ROLE app RESET ALL');
    const app = await createApp({ backend: direct });
    app.on(options, () => {});
    const earlier = invoicePaid();
    await app.deliver(earlier);
    await app.hooks.drain();

    // So a lock that is taken on a read-only connection, and left for its closing to end, blocks the next one.
    const proxy = await faultProxy(await closingLate(primary.url.replace('postgres@', 'app@')));
    const makeWritable = await CAUSES[cause](proxy);
    const db = backend.connect(POOL, proxy.url);
    await db.ready;
    const twin = app.twin({ db });
    const runs = [];
    const pay = ({ tx }) => runs.push('run') && backend.query(tx, app.creditSql());
    twin.hooks.on('stripe', 'invoice.paid', options, pay);

    async function fillPool() {
      const full = barrier();
      let open = 0;
      await times(POOL, () =>
        backend.own(backend.instanceOf(db), async (own) => {
          await backend.query(own, 'SELECT 1');
          if (++open === POOL) full.open();
          await full.wait();
        }),
      );
    }
    await fillPool();
    return { ...app, ...twin, first: app, earlier, proxy, runs, pay, makeWritable, fillPool };
  }

  function cases(backend, cause) {
    test.each(['read committed', 'serializable'])('the first delivery succeeds, at %s', async (isolation) => {
      const app = await onReadOnlyPool(backend, cause, { isolation });
      await app.makeWritable();
      const event = invoicePaid();
      expect((await app.deliver(event)).body).toEqual({ status: 'completed' });
      expect([app.runs.length, await app.balance()]).toEqual([1, 5000]);
      expect(await app.first.record(event)).toMatchObject({ attempts: 1, errors: [] });
    });

    test('so does hooks.once', async () => {
      const app = await onReadOnlyPool(backend, cause);
      await app.makeWritable();
      await app.hooks.once(['credit'], app.pay);
      expect([app.runs.length, await app.balance()]).toEqual([1, 5000]);
    });

    test('so does a drain', async () => {
      const app = await onReadOnlyPool(backend, cause, { mode: 'deferred' });
      await times(5, () => app.first.deliver(invoicePaid()));
      await app.makeWritable();
      await app.hooks.drain();
      expect([app.runs.length, await app.balance()]).toEqual([5, 25_000]);
    });

    test('while it lasts, reads work and no handler runs; then duplicates and new events are answered', async () => {
      const app = await onReadOnlyPool(backend, cause);
      const events = await times(20, () => invoicePaid());
      for (const event of events.slice(0, 3)) {
        expect(await app.deliver(event)).toMatchObject({ status: 503, body: { error: 'database_unavailable' } });
      }
      expect(app.logged()).toMatch(/is read-only/);
      expect(await app.record(app.earlier)).toMatchObject({ status: 'completed' });
      expect(app.runs).toEqual([]);

      await app.fillPool();
      await app.makeWritable();
      const deliverAll = () => Promise.all([app.earlier, ...events].map((event) => app.deliver(event)));
      await expect.poll(async () => new Set((await deliverAll()).map(({ status }) => status))).toEqual(new Set([200]));
      expect([app.runs.length, await app.balance()]).toEqual([20, 100_000]);
    });
  }

  describe.runIf(programs)('a pool full of read-only connections', () => {
    beforeAll(async () => {
      primary = await startPostgres(programs);
      direct = pgBackend({}, primary.url);
      await direct.sql('CREATE ROLE app LOGIN SUPERUSER');
      standby = await startPostgres(programs, { standbyOf: primary.url });
    });
    afterAll(() => Promise.all([standby?.remove(), primary?.remove()]));

    for (const [name, backend] of Object.entries(backends)) {
      for (const cause of Object.keys(CAUSES)) describe(`${name}, from ${cause}`, () => cases(backend, cause));
    }
  });
}
