import { onTestFinished } from 'vitest';
import { barrier, createApp } from '../support/app.ts';
import { newDatabase, pgBackend } from '../support/backends.ts';
import { countingReads, fill, withTenants } from '../support/queues.ts';
import { objectId } from '../support/stripe.ts';

const BOTH = ['events', 'messages'];
const EACH = `'tenant ' || n`;
const OLDER = { due: `'-2 hours'` };
const ahead = (options) => (app, table, size) => fill(app, table, size, { ...OLDER, ...options });

const paused = (name, options) => async (app, table, size) => {
  await app.sql(`INSERT INTO ${app.schema}.marks VALUES (${name}, now() + interval '1 hour') ON CONFLICT DO NOTHING`);
  await ahead(options)(app, table, size);
};

async function deadRows(app, table, size) {
  const old = await app.db.connect();
  onTestFinished(() => old.release(true));
  await old.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
  await ahead({ tenant: `'zed'` })(app, table, size);
  await app.sql(
    `UPDATE ${app.schema}.${table} SET status = '${table === 'events' ? 'completed' : 'sent'}', due_at = NULL`,
  );
}

/** What can lie ahead of the rows that a worker wants: a name, the tables that can have it, and how to put it there. */
export const OBSTACLES = [
  ['a backlog of the same', BOTH, ahead({ tenant: `'zed'` })],
  ['a hot key', ['events'], ahead({ tenant: `'zed'`, object: `'hot'` })],
  ['a type that the worker lacks', BOTH, ahead({ type: `'other'`, tenant: EACH })],
  ['a narrower handler', ['events'], ahead({ tenant: `'zed'`, handler: `'wanted.now'` })],
  ["another tenant's flood", BOTH, ahead({ tenant: `'flood'` })],
  ['a paused kind', ['messages'], paused(`'paused slow'`, { type: `'slow'`, tenant: EACH })],
  ['a paused tenant', ['messages'], paused(`E'paused wanted.now\\nslow'`, { tenant: `'slow'` })],
  ['tenants with nothing due', BOTH, ahead({ tenant: EACH, due: `'1 day'` })],
  ['dead rows', BOTH, deadRows],
].flatMap(([name, tables, put]) => tables.map((table) => ({ name, table, put })));

/** With the statistics of empty tables. An old snapshot would hold up other tests' migrations, so it gets its own database. */
export async function appFor({ name, table }) {
  const backend = name === 'dead rows' ? pgBackend({}, await newDatabase()) : pgBackend();
  const app = await createApp({ backend, isFresh: true });
  await app.sql(`ALTER TABLE ${app.schema}.${table} SET (autovacuum_enabled = off)`);
  await app.sql(`VACUUM ANALYZE ${app.schema}.${table}`);
  return app;
}

/** Lets a new worker do `count` rows of the tenant "zed". Resolves to what it has read of `table`, call by call, apart from upkeep. */
export async function readsFor(app, table, method, count) {
  const reads = [];
  const finished = barrier();
  let runs = 0;
  const run = (tenant) => {
    if (tenant === 'zed' && ++runs === count) finished.open();
  };
  const { hooks } = app.twin({
    db: countingReads(app.db, [`${app.schema}.${table}`], (read) => reads.push(read)),
    sources: withTenants(),
    outbox: { 'wanted.now': ({ tenant }) => run(tenant), slow: () => {} },
  });
  hooks.on('stripe', 'wanted.*', { mode: 'deferred', lock: objectId }, ({ event }) => run(event.tenant));
  await fill(app, table, count, { tenant: `'zed'` });
  await Promise.all([hooks[method](), finished.wait().then(() => hooks.stop())]);
  return reads.filter(({ transaction }) => !/abilities|count_hour/.test(transaction));
}
