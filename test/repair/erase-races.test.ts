import { expect, onTestFinished, test } from 'vitest';
import { databaseUrl, defaultBackend, isCitus } from '../support/backends.ts';
import { EMAIL, listen, NOTHING, of, shop, sourceWith } from './erasable.ts';

const WAITING = isCitus
  ? 'SELECT blocked_statement FROM citus_lock_waits'
  : `SELECT query FROM pg_stat_activity WHERE wait_event_type = 'Lock'`;

test.runIf(databaseUrl).each([
  ['welcome', { events: 1, messages: 2, keys: 1, alerts: 1 }, []],
  ['deferred', { pending: { events: [{ source: 'stripe', id: 'obj_a' }], messages: [] } }, ['events']],
])('follows a %s event that gets its new id meanwhile', async (type, report, tables) => {
  const before = await shop();
  await before.deliver(of('a', type));
  if (type !== 'deferred') await before.play();
  const app = listen(before.twin(sourceWith({ id: ({ payload }) => payload.data.object.id })));
  await app.deliver(of('b', 'state', { customer: 'cus_2', email: 'bob@example.com' }));

  // What a redelivery, the worker or a replay does with an old row.
  const { schema } = before;
  const [{ at, changes }] = await before.sql(
    `SELECT received_at::text AS at, (SELECT changes FROM ${schema}.cut_overs) FROM ${schema}.events WHERE id = 'a'`,
  );
  const mover = await defaultBackend.connect(1).connect();
  onTestFinished(() => mover.release(true));
  await mover.query('BEGIN');
  await mover.query(`SELECT ${schema}.move_event('', 'stripe', 'obj_a', '', 'a', '{}', $1, $2)`, [at, changes]);

  const erased = app.hooks.erase('cus_1');
  const erasing = `SELECT FROM (${WAITING}) waiting(query) WHERE query LIKE '%${schema}%erase_events%'`;
  await expect.poll(() => before.sql(erasing)).not.toEqual([]);
  await mover.query('COMMIT');
  expect([await erased, await before.tablesWith(EMAIL)]).toEqual([{ ...NOTHING, ...report }, tables]);
});
