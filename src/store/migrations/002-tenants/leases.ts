import { BY_INDEX } from '../001-initial/plans.ts';
import { after, HANDLER_AND_LOCK, OF_TENANT, SHARD } from './fragments.ts';

/*
 * A group is the pending rows that a worker wants either all of or none of. For events that is one source, type, tenant,
 * handler and awaited lock, and for messages one kind and tenant. A worker lists the groups, and then leases from one
 * at a time, starting where it left off. So it never reads past rows that it does not want, or past dead ones.
 * Times are in microseconds since 1970.
 */

/** The cast is for PostgreSQL 13, where this is otherwise a float, of which `extra_float_digits` can drop the last digit. */
export const micros = (time: string): string => `round(extract(epoch FROM ${time}) * 1000000)::bigint`;
const timeOf = (microseconds: string) => `timestamptz 'epoch' + ${microseconds} * interval '1 microsecond'`;

// In some time zones, a time is not one that JavaScript reads.
const SETTINGS = `${BY_INDEX} SET enable_sort = off SET TimeZone = 'UTC'`;

// A pause is a mark that holds its end: one for a whole kind, and one for a tenant's messages of that kind.
const pauseEnd = (name: string) => `(SELECT at FROM {schema}.marks WHERE name = 'paused ' || ${name})`;
const msUntil = (time: string) => `greatest(0, ceil(extract(epoch FROM ${time} - now()) * 1000))`;
const isPaused = (name: string) => `(${pauseEnd(name)} > now()) IS TRUE`;

export interface Table {
  readonly name: string;
  /** The columns of its index by group, each with its type. */
  readonly order: Readonly<Record<string, string>>;
  /** The columns that tell its groups apart, and the same as arguments of `json_build_object`. */
  readonly columns: string;
  readonly fields: string;
  /** Whether a group is paused, and whether all that share its first column are. */
  readonly isPaused: string;
  readonly isTypePaused: string;
}

const EVENTS: Table = {
  name: 'event',
  order: { source: 'text', type: 'text', tenant: 'text', [HANDLER_AND_LOCK]: 'bigint' },
  columns: 'source, type, tenant, handler, waits_for',
  fields: `'source', source, 'type', type, 'tenant', tenant, 'handler', handler, 'waitsFor', waits_for`,
  isPaused: 'false',
  isTypePaused: 'false',
};

const MESSAGES: Table = {
  name: 'message',
  order: { kind: 'text', tenant: 'text' },
  columns: 'kind, tenant',
  fields: `'kind', kind, 'tenant', tenant`,
  isPaused: `(${isPaused('kind')} OR ${isPaused('kind || chr(10) || tenant')})`,
  isTypePaused: isPaused('kind'),
};

export const TIMES: string = `'now', ${micros('now()')}, 'tookMs', extract(epoch FROM clock_timestamp() - statement_timestamp()) * 1000`;

// Lists the groups of the first `p_limit` rows that have come due since `p_since`.
const listNewGroups = ({ name, columns, fields, isPaused }: Table) => `
CREATE FUNCTION {schema}.list_new_${name}_groups(p_since bigint, p_limit integer) RETURNS text LANGUAGE plpgsql ${SETTINGS} AS $$
BEGIN
  RETURN (
    SELECT json_build_object(
      'groups', coalesce(json_agg(json_build_object(${fields}, 'dueAt', ${micros('due_at')})) FILTER (WHERE NOT ${isPaused}), '[]'),
      'rows', coalesce(sum(rows), 0), 'last', NULL, ${TIMES})
    FROM (SELECT ${columns}, min(due_at) AS due_at, count(*) AS rows FROM (
      SELECT ${columns}, due_at FROM {schema}.${name}s
      WHERE status = 'pending' AND due_at BETWEEN ${timeOf('p_since')} AND now() AND (leased_until > now()) IS NOT TRUE
      ORDER BY due_at LIMIT p_limit) recent GROUP BY ${columns}) grouped);
END $$`;

// Reads one row of each group after the position `p_after`, and lists those that are due. `last` is null at the end.
// With no position it first tries the rows that are due: if they are few, it need not visit the groups that have none.
const listGroups = ({ name, order, fields, isPaused, isTypePaused }: Table) => {
  const columns = Object.keys(order);
  const position = Object.values(order).map((type, index) => `v_last[${index + 1}]::${type}`);
  return `
CREATE FUNCTION {schema}.list_${name}_groups(p_after text[], p_limit integer) RETURNS text LANGUAGE plpgsql ${SETTINGS} AS $$
DECLARE
  v_last text[] := coalesce(p_after, ARRAY['', '', '', '0']);
  v_all json := CASE WHEN p_after IS NULL THEN {schema}.list_new_${name}_groups(0, p_limit) END;
  v_group json;
  v_groups json[] := '{}';
BEGIN
  IF (v_all ->> 'rows')::integer < p_limit THEN
    RETURN v_all;
  END IF;
  FOR count IN 1..p_limit LOOP
    SELECT CASE WHEN ${isTypePaused} THEN ARRAY[${columns[0]} || chr(1), ''] ELSE ARRAY[${columns.map((column) => `${column}::text`)}] END,
      CASE WHEN due_at <= now() AND NOT ${isPaused} THEN json_build_object(${fields}, 'dueAt', ${micros('due_at')}) END
    INTO v_last, v_group FROM {schema}.${name}s
    WHERE due_at IS NOT NULL AND (${columns}) > (${position}) ORDER BY ${columns}, due_at LIMIT 1;
    EXIT WHEN NOT FOUND;
    CONTINUE WHEN v_group IS NULL;
    v_groups := array_append(v_groups, v_group);
  END LOOP;
  RETURN json_build_object('groups', v_groups, 'last', v_last, ${TIMES});
END $$`;
};

const TERMS = `p_from bigint, p_limit integer, p_lease_ms float8, p_postponed_before timestamptz,
  p_crashes_to_suspect integer, p_free_bytes bigint`;

const VARIABLES = `v_now timestamptz := clock_timestamp();
  v_from timestamptz := ${timeOf('p_from')};
  v_bytes bigint := 0;
  v_rows json[] := '{}';
  ${SHARD}
  v_lease uuid;
  r record;
  due record;`;

/** False for a suspect whose worker died before its turn. */
const MAY_HAVE_RUN = '(crashes < p_crashes_to_suspect OR ran_alone)';

const LEASE = `leased_until = ${after('p_lease_ms')},
      crashes = crashes + (leased_until IS NOT NULL AND ${MAY_HAVE_RUN})::int, ran_alone = false`;

/** A worker with no bytes free still gets rows this small, so that one huge row that hangs does not stop the rest. */
const SMALL_BYTES = 256 * 1024;

/** The due times of this many rows that are left tell the worker which group is the oldest, and how much it has. */
const NEXT_ROWS = 10;

/** On Citus, a row's lock stays behind if its shard moves. The outer test keeps the planner from using a partial index for this. */
const IS_STILL_FREE = `(status = 'pending' AND (leased_until > v_now) IS NOT TRUE) IS TRUE`;

/** Runs `update` on each of the oldest rows that match, and stops after the one that uses up `p_free_bytes`. `fields` are of the row `r`. */
function leaseOldest(table: string, matches: string, update: string, fields: string): string {
  const dueRows = `{schema}.${table} WHERE ${matches} AND due_at BETWEEN v_from AND now()
      AND (postponements = 0 OR updated_at < coalesce(p_postponed_before, now() - interval '1 second'))`;
  return `
  FOR due IN
    SELECT id, octet_length(payload) AS size FROM ${dueRows} AND (p_free_bytes > 0 OR octet_length(payload) <= ${SMALL_BYTES})
    ORDER BY due_at LIMIT p_limit FOR UPDATE SKIP LOCKED
  LOOP
    ${update} AND ${IS_STILL_FREE} RETURNING * INTO r;
    CONTINUE WHEN NOT FOUND;
    v_rows := array_append(v_rows, json_build_object(${fields}));
    v_bytes := v_bytes + due.size;
    EXIT WHEN v_bytes >= greatest(p_free_bytes, ${SMALL_BYTES});
  END LOOP;
  RETURN json_build_object('rows', v_rows, 'dueAts', ARRAY(
    SELECT ${micros('due_at')} FROM ${dueRows} ORDER BY due_at LIMIT ${NEXT_ROWS}));`;
}

// A process gets nothing that it could not claim because its source has had a cut-over.
const leaseEvents = `
CREATE FUNCTION {schema}.lease_events(
  p_tenant text, p_source text, p_type text, p_handler text, p_waits_for text, p_changes text[], ${TERMS}
) RETURNS text LANGUAGE plpgsql ${SETTINGS} AS $$
DECLARE
  ${VARIABLES}
BEGIN
  IF EXISTS (SELECT FROM {schema}.cut_overs WHERE source = p_source AND NOT changes <@ p_changes) THEN
    RETURN '{"rows":[],"dueAts":[],"isOutdated":true}';
  END IF;${leaseOldest(
    'events',
    `source = p_source AND type = p_type AND ${OF_TENANT}
      AND ${HANDLER_AND_LOCK} = ${HANDLER_AND_LOCK.replace(/handler|waits_for/g, 'p_$&')}
      AND handler IS NOT DISTINCT FROM p_handler AND {schema}.nobody_has_event(tenant, source, id, leased_until)`,
    `UPDATE {schema}.events SET ${LEASE}
    WHERE source = p_source AND id = due.id AND ${OF_TENANT}`,
    `'tenant', r.tenant, 'source', r.source, 'id', r.id, 'type', r.type, 'occurredAt', r.occurred_at, 'headers', r.headers,
      'body', encode(r.payload, 'base64'), 'crashes', r.crashes, 'dueAt', ${micros('r.due_at')}`,
  )}
END $$`;

const leaseMessages = `
CREATE FUNCTION {schema}.lease_messages(p_tenant text, p_kind text, p_except_ids uuid[], ${TERMS})
RETURNS text LANGUAGE plpgsql ${SETTINGS} AS $$
DECLARE
  ${VARIABLES}
BEGIN
  IF ${isPaused('p_kind')} OR ${isPaused('p_kind || chr(10) || p_tenant')} THEN
    RETURN json_build_object('rows', v_rows, 'dueAts', v_rows, 'typePausedMs', ${msUntil(pauseEnd('p_kind'))});
  END IF;${leaseOldest(
    'messages',
    `kind = p_kind AND ${OF_TENANT} AND (leased_until > now()) IS NOT TRUE AND id <> ALL (p_except_ids)`,
    `v_lease := gen_random_uuid();
    UPDATE {schema}.messages SET
      lease = v_lease, ${LEASE},
      attempts = attempts + (leased_until IS NULL OR ${MAY_HAVE_RUN})::int,
      due_since = CASE WHEN postponements > 0 THEN coalesce(due_since, due_at) ELSE due_at END,
      first_tried_at = coalesce(first_tried_at, v_now)
    WHERE id = due.id AND ${OF_TENANT}`,
    `'tenant', r.tenant, 'id', r.id, 'lease', r.lease, 'kind', r.kind, 'payload', r.payload, 'attempts', r.attempts, 'crashes', r.crashes,
      'postponements', r.postponements, 'source', r.source, 'eventId', r.event_id, 'dueAt', ${micros('r.due_at')},
      'startsWindow', r.first_tried_at = v_now, 'dueForMs', round(extract(epoch FROM v_now - r.due_since) * 1000),
      'triedForMs', round(extract(epoch FROM v_now - r.first_tried_at) * 1000)`,
  )}
END $$`;

export const QUEUES: readonly Table[] = [EVENTS, MESSAGES];

export const LEASES: readonly string[] = [
  ...QUEUES.flatMap((table) => [listNewGroups(table), listGroups(table)]),
  leaseEvents,
  leaseMessages,
];
