import { expect, test } from 'vitest';
import { event } from '../guarantee/platform.ts';
import { caller } from '../sql/support.ts';
import { newSchema, times } from '../support/app.ts';
import { databaseUrl } from '../support/backends.ts';
import { cluster, NODE_URLS, poolOn } from './nodes.ts';
import { undistributed } from './support.ts';

/** Each way to record that work is done, around that work. */
const RECORDS = {
  'a claim': (sql, tenant, work) => sql.handle('a', work, { more: `, tenant => '${tenant}'` }),
  'a key alone': (sql, tenant, work) => sql.transaction(() => sql.call(`once('{k}', $1)`, tenant).then(work)),
  'a message alone': (sql, tenant, work) =>
    sql.transaction(() => sql.call(`outbox_add('receipt', '1', tenant => $1)`, tenant).then(work)),
};

test('callers on every node and a handler credit each event once', async () => {
  const db = await cluster();
  const app = db.on(databaseUrl, { source: 'stripe', during: ({ tx }) => db.add(tx, db.near) });
  await app.play(event('first', db.near));
  const callers = await Promise.all(NODE_URLS.map((url) => caller(db, url)));
  const ids = Array.from({ length: 20 }, (_, index) => `e${index}`);
  const handleAll = async (sql) => {
    const credit = () => db.add({ query: (text, values) => sql.query(text, ...values) }, db.near);
    for (const id of ids) await sql.handle(id, credit, { more: `, tenant => '${db.near}'` });
  };
  await Promise.all([...callers.map(handleAll), times(20, (index) => app.deliver(event(ids[index], db.near)))]);
  expect(await db.balanceOf(db.near)).toBe(21);
});

test.each([0, 1, 2])('an open claim cannot commit through node %i, and the views open there', async (index) => {
  const db = await cluster();
  const sql = await caller(db, NODE_URLS[index]);
  const claim = () => sql.call(`claim('shop', 'a', $1)`, db.near);
  await expect(sql.transaction(claim)).rejects.toMatchObject({ code: '2D000' });
  expect((await sql.query(`SELECT id, tenant FROM ${db.schema}.event_records`)).rows).toEqual([
    { id: 'first', tenant: db.near },
  ]);
});

test('an open claim that follows a key cannot commit after RESET ALL', async () => {
  const db = await cluster();
  const sql = await caller(db);
  const script = `BEGIN; SELECT #.once('{k}', '@'); SELECT #.claim('shop', 'a', '@'); RESET ALL; COMMIT`;
  await expect(sql.query(script.replaceAll('#', db.schema).replaceAll('@', db.near))).rejects.toMatchObject({
    code: '2D000',
  });
});

test('of two callers that are each one statement in autocommit, only one pays', async () => {
  const db = await cluster();
  await db.sql(`CREATE FUNCTION ${db.schema}.handle() RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    IF ${db.schema}.claim('shop', 'a', '${db.near}') = 'run' THEN
      PERFORM pg_advisory_xact_lock_shared(hashtext('${db.schema}'));
      UPDATE ${db.accounts} SET balance = balance + 1 WHERE id = 1 AND tenant = '${db.near}';
      PERFORM ${db.schema}.complete('shop', 'a', 't');
    END IF;
  END $$`);
  const [gate, ...callers] = await times(3, () => caller(db));
  await gate.query('SELECT pg_advisory_lock(hashtext($1))', db.schema);
  const ended = Promise.allSettled(callers.map((sql) => sql.call('handle()')));
  const waiting = `SELECT FROM pg_locks WHERE NOT granted AND pid IN (${callers.map(({ pid }) => pid)})`;
  await expect.poll(() => db.sql(waiting), { timeout: 20_000 }).toHaveLength(2);
  await gate.query('SELECT pg_advisory_unlock_all()');
  expect((await ended).flatMap(({ reason }) => reason?.code ?? [])).toEqual(['40001']);
  expect(await db.balanceOf(db.near)).toBe(1);
});

test.each(Object.keys(RECORDS))('%s cannot commit apart from a write that follows it', async (name) => {
  const db = await cluster();
  await db.sql(`CREATE TABLE ${db.schema}.notes (id int)`);
  const sql = await caller(db);
  const writePlain = () => sql.query(`INSERT INTO ${db.schema}.notes VALUES (1)`);
  await expect(RECORDS[name](sql, db.near, writePlain)).rejects.toMatchObject({ code: '55H04' });

  const local = await undistributed();
  const other = await caller(local);
  const writeDistributed = () => other.query(`INSERT INTO ${local.ledger} VALUES ('a', 'a')`);
  await expect(RECORDS[name](other, '', writeDistributed)).rejects.toMatchObject({ code: '55H04' });
  expect([await db.sql(`TABLE ${db.schema}.notes`), await db.sql(`TABLE ${local.ledger}`)]).toEqual([[], []]);
});

const IMMEDIATE = 'SET CONSTRAINTS ALL IMMEDIATE';

/** Statements before a transaction's last write. `#` is the schema, and `@` the tenant. */
const CLAIM = `SELECT #.claim('shop', 'a', '@'); SELECT #.complete('shop', 'a', 't')`;
const EARLY_CHECKS = [
  `${CLAIM}; ${IMMEDIATE}`,
  `${CLAIM}; ${IMMEDIATE}; SET CONSTRAINTS ALL DEFERRED`,
  `${IMMEDIATE}; ${CLAIM}; ${IMMEDIATE}; ${IMMEDIATE}; ${IMMEDIATE}`,
  `${CLAIM}; ${CLAIM.replaceAll(`'a'`, `'b'`)}; ${IMMEDIATE}; ${IMMEDIATE}`,
  `${CLAIM}; SAVEPOINT s; ${IMMEDIATE}; ROLLBACK TO s; SAVEPOINT t; ${IMMEDIATE}; RELEASE t; RESET ALL`,
  `SELECT #.once('{k}', '@'); ${IMMEDIATE}`,
  `SELECT #.outbox_add('receipt', '1', tenant => '@'); ${IMMEDIATE}`,
];

test.each(['the coordinator', 'its own node'])(
  'a write after SET CONSTRAINTS ALL IMMEDIATE is checked at COMMIT, through %s',
  async (node) => {
    const db = await cluster();
    const sql = await caller(db, await db.urlOf(node));
    await db.addNotes(await db.urlOf(node));
    const credit = (tenant) => `UPDATE ${db.accounts} SET balance = balance + 1 WHERE id = 1 AND tenant = '${tenant}'`;
    const inOneMessage = (script) => sql.query(script);
    async function oneByOne(script) {
      for (const statement of script.split('; ')) await sql.query(statement);
    }
    let runs = 0;
    for (const before of EARLY_CHECKS) {
      for (const send of [inOneMessage, oneByOne]) {
        const start = before
          .replaceAll('#', db.schema)
          .replaceAll('@', db.near)
          .replace(/'([ab])'/g, `'$1${runs++}'`);
        const unsafe = `BEGIN; ${start}; INSERT INTO ${db.schema}.notes VALUES (1); ${credit(db.far)}; COMMIT`;
        await expect(send(unsafe), unsafe).rejects.toMatchObject({ code: '55H04' });
        await send(`BEGIN; ${start}; ${credit(db.near)}; COMMIT`);
      }
    }
    expect([await db.balanceOf(db.far), await db.balanceOf(db.near)]).toEqual([0, runs]);
  },
);

test.each([
  [1, 'notes', 'on'],
  [4, 'notes', 'on'],
  [4, 'open_claims', 'on'],
  [4, 'notes', 'off'],
])(
  "a write by the last of %i deferred triggers on the caller's %s is checked too, with track_counts %s",
  async (depth, name, counts) => {
    const { schema, ledger } = await undistributed();
    const own = newSchema();
    const sql = await caller({ schema });
    await sql.query(`SET track_counts = ${counts}; CREATE SCHEMA ${own}; CREATE TABLE ${own}.${name} (id int);
      CREATE FUNCTION ${own}.pay() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF NEW.id < ${depth} THEN INSERT INTO ${own}.${name} VALUES (NEW.id + 1); ELSE INSERT INTO ${ledger} VALUES ('a', 'a'); END IF;
        RETURN NULL;
      END $$;
      CREATE CONSTRAINT TRIGGER pay AFTER INSERT ON ${own}.${name} INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION ${own}.pay()`);
    const write = () => sql.query(`INSERT INTO ${own}.${name} VALUES (1)`);
    await expect(sql.handle('a', write)).rejects.toMatchObject({ code: '55H04' });
    expect(await sql.handle('a')).toBe('run');
  },
);

test('the checks of two schemas in one transaction come to an end', async () => {
  const [one, other] = [await undistributed(), await undistributed()];
  const sql = await caller(one);
  const takeKeys = () => sql.query(`SELECT ${one.schema}.once('{k}') AS one, ${other.schema}.once('{k}') AS other`);
  await sql.transaction(takeKeys);
  expect((await sql.transaction(takeKeys)).rows).toEqual([{ one: false, other: false }]);
});

test('each function makes the commit durable on the node that has the shard', async () => {
  const db = await cluster();
  const pool = poolOn(databaseUrl);
  await pool.query('SET synchronous_commit = off');
  for (const script of [
    `BEGIN; ${CLAIM}; COMMIT`,
    `SELECT #.once('{k}', '@')`,
    `SELECT #.outbox_add('receipt', '1', tenant => '@')`,
    `SELECT #.store('shop', 'b', 't', '{}', '@')`,
  ]) {
    pool.sent.length = 0;
    await pool.query(script.replaceAll('#', db.schema).replaceAll('@', db.near));
    expect(pool.sent.join('\n'), script).toMatch(/SET LOCAL synchronous_commit = 'on'.*issuing COMMIT/s);
  }
});
