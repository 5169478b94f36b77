import { randomBytes } from 'node:crypto';
import { inject, onTestFinished } from 'vitest';
import { isCitus } from './backends.ts';
import { addRowRules } from './row-rules.ts';

// Migrating a schema costs more than most tests do. So one whose tables and functions a test has left as they were is emptied, and used again.

/** The global set-up removes the schemas that start with this. */
const PREFIX = inject('schemaPrefix');

/** By database. */
const spare = new Map();

export const schemaName = () => PREFIX + randomBytes(6).toString('hex');

const objectsSql = (schema) => `
  SELECT classid, objid FROM pg_depend WHERE refclassid = 'pg_namespace'::regclass AND refobjid = '${schema}'::regnamespace`;

/** Changes with any DDL or grant, and with statistics. A table that has grown counts too, since its dead rows would show. */
const fingerprintSql = (schema) => `
  WITH objects AS (SELECT objid FROM (${objectsSql(schema)}) AS objects),
    ids AS (SELECT ARRAY(TABLE objects) || ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = ANY (ARRAY(TABLE objects))) AS list)
  SELECT md5(string_agg(part, ' ' ORDER BY part)) AS fingerprint FROM ids, LATERAL (
    SELECT unnest(list)::text
    UNION ALL SELECT xmin::text FROM pg_namespace WHERE nspname = '${schema}'
    UNION ALL SELECT concat(xmin, reltuples, pg_relation_size(oid) > 65536) FROM pg_class WHERE oid = ANY (list)
    UNION ALL SELECT xmin::text FROM pg_attribute WHERE attrelid = ANY (list)
    UNION ALL SELECT xmin::text FROM pg_constraint WHERE conrelid = ANY (list)
    UNION ALL SELECT xmin::text FROM pg_trigger WHERE tgrelid = ANY (list)
    UNION ALL SELECT xmin::text FROM pg_proc WHERE oid = ANY (list)
    UNION ALL SELECT concat(version, breaking) FROM ${schema}.hookonce_migrations) parts(part)`;

const fingerprintOf = ({ sql }, schema) => sql(fingerprintSql(schema)).then(([row]) => row.fingerprint);

/** Drops the tables and functions that a test has added, so that they do not cost the next test a migration. */
const dropAddedSql = ({ schema, objects }) => `
  DO $$ DECLARE statement text; BEGIN
    FOR statement IN SELECT format('DROP %s IF EXISTS %s CASCADE', type, identity)
      FROM (${objectsSql(schema)}) AS objects, pg_identify_object(classid, objid, 0)
      WHERE objid <> ALL ('{${objects}}') AND type IN ('table', 'function')
    LOOP EXECUTE statement; END LOOP;
  END $$`;

async function isReusable(backend, found) {
  const isIntact = async () => found.fingerprint === (await fingerprintOf(backend, found.schema));
  return (await isIntact()) || backend.script(dropAddedSql(found)).then(isIntact);
}

/** The lock waits for whatever the test has left running. */
function emptySql({ schema, tables }) {
  const rows = (table) => (table === 'marks' ? `marks WHERE name <> 'cut-over'` : table);
  return `LOCK ${tables.map((table) => `${schema}.${table}`)};
    ${tables.map((table) => `DELETE FROM ${schema}.${rows(table)};`).join('')}
    UPDATE ${schema}.marks SET at = now(); INSERT INTO ${schema}.accounts VALUES (1), (2)`;
}

/** On Citus a drop takes locks on every node, and can lose a deadlock to another session. */
export function dropSchema(backend, schema) {
  return backend
    .sql(`DROP SCHEMA IF EXISTS ${schema} CASCADE`)
    .catch((error) => (isCitus && error.code === '40P01' ? dropSchema(backend, schema) : Promise.reject(error)));
}

/** A schema for one test. Call `prepare` once it is migrated: it adds two accounts at 0, and the rules for rows. On Citus it distributes it all. */
export function takeSchema(backend, isFresh) {
  const { database, sql, script } = backend;
  if (database && !spare.has(database)) spare.set(database, []);
  const found = (!isFresh && spare.get(database)?.shift()) || { schema: schemaName() };
  const { schema } = found;
  onTestFinished(async () => {
    const isIntact = database && found.fingerprint && (await isReusable(backend, found).catch(() => false));
    if (isIntact) await script(emptySql(found)).then(() => spare.get(database).push(found));
    else await dropSchema(backend, schema);
  });

  async function prepare(hooks) {
    if (found.fingerprint) return;
    await script(`${addRowRules(schema)}
      CREATE TABLE ${schema}.accounts (id int PRIMARY KEY, balance int NOT NULL DEFAULT 0);
      INSERT INTO ${schema}.accounts VALUES (1), (2)`);
    if (isCitus && backend.concurrent) {
      await script(`ALTER TABLE ${schema}.accounts ADD tenant text NOT NULL DEFAULT '', DROP CONSTRAINT accounts_pkey, ADD PRIMARY KEY (id, tenant);
        SELECT create_distributed_table('${schema}.accounts', 'tenant', colocate_with => 'none')`);
      await hooks.distribute({ with: `${schema}.accounts` });
    }
    // Deleting an old event marks its hour as stale, so those marks go last.
    const tables = await sql(`SELECT tablename FROM pg_tables
      WHERE schemaname = '${schema}' AND tablename <> 'hookonce_migrations' ORDER BY tablename = 'stale_hours'`);
    found.tables = tables.map(({ tablename }) => tablename);
    found.objects = (await sql(objectsSql(schema))).map(({ objid }) => objid);
    found.fingerprint = await fingerprintOf(backend, schema);
  }
  return { schema, prepare };
}
