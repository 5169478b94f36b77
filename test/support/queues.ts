import { driverOf } from '../../src/drivers/driver-of.ts';
import { stripe } from '../../src/providers/index.ts';
import { SECRET } from './stripe.ts';

/** A consumer's `sources`, under which an event's `account` is its tenant. */
export const withTenants = () => ({
  stripe: stripe({ secret: SECRET, livemode: 'both', tenant: ({ payload }) => payload.account }),
});

/** A driver that tells `note` how many rows and index entries of `tables` each call of ours has read. */
export function countingReads(pool, tables, note) {
  const driver = driverOf(pool);
  const oids = `'{${tables}}'::regclass[]`;
  const count = {
    text: `SELECT sum(pg_stat_get_xact_tuples_returned(oid))::text
           FROM unnest(${oids} || ARRAY(SELECT indexrelid::regclass FROM pg_index WHERE indrelid = ANY (${oids}))) oid`,
    values: [],
  };
  function counted(open) {
    let transaction = '';
    return async (statements, last) => {
      const [before, ...answers] = await open.run([count, ...statements, count], last);
      const sql = statements.map(({ text }) => text).join();
      transaction += sql;
      note({ rows: answers.pop() - before, sql, transaction, statements });
      return answers;
    };
  }
  return {
    ...driver,
    transaction: (work, ...rest) => driver.transaction((open) => work({ ...open, run: counted(open) }), ...rest),
  };
}

/**
 * Inserts `count` pending rows into `events` or `messages`, as another process might have long ago. The options are SQL,
 * in which `n` counts from 1. A message's kind is its `type`, and `object` is its payload or the id of the event's object.
 */
export function fill({ sql, schema }, table, count, options = {}) {
  const { tenant = `''`, type = `'wanted.now'`, object = 'n', handler = 'NULL', due = `'-1 hour'` } = options;
  const rows = `(SELECT gen_random_uuid() AS id, ${tenant} AS tenant, ${type} AS type, (${object})::text AS object,
    now() + interval ${due} + n * interval '1 microsecond' AS due_at FROM generate_series(1, ${count}) n) given`;
  if (table === 'messages') {
    return sql(`INSERT INTO ${schema}.messages (id, tenant, shard_key, kind, payload, due_at, cut_overs)
                SELECT id, tenant, ${schema}.shard_key(tenant::text), type, to_json(object), due_at, '{tenants,payload tenants}' FROM ${rows}`);
  }
  return sql(`INSERT INTO ${schema}.events (source, id, tenant, shard_key, type, handler, status, due_at, cut_overs, subjects, headers, payload)
    SELECT 'stripe', id, tenant, ${schema}.shard_key(tenant::text), type, ${handler}, 'pending', due_at, '{tenants}', '{}', '{}', convert_to(json_build_object(
      'id', id, 'object', 'event', 'type', type, 'created', 1790000000, 'livemode', true, 'account', nullif(tenant, ''),
      'data', json_build_object('object', json_build_object('id', object)))::text, 'utf8') FROM ${rows}`);
}
