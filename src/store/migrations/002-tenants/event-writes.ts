import { ACTION_COLUMNS, BACKLOG, lockIfUnchanged, recordAction } from './actions.ts';
import { REFUSE_OUTDATED } from './cut-overs.ts';
import {
  after,
  DELIVERY,
  EVENT_KEY,
  IS_EVENT,
  IS_FINISHED,
  keyedFunction,
  OF_TENANT,
  OUT_OF_QUEUE,
  TAKE_DELIVERY,
} from './fragments.ts';
import { ERROR, WITH_ERROR } from './lists.ts';

/** Runs `statement` for each of `p_rows`, as `r`, in the order given. Answers how many rows it changed. */
export const forEachRow = (name: string, columns: string, statement: string, variables = ''): string =>
  keyedFunction(
    `${name}(p_tenant text, p_rows json)`,
    `
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(${columns}) LOOP
    ${statement};
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;`,
    `r record; v_count integer := 0; ${variables}`,
  );

const KEY = 'source text, id text';
const IS_ROW = `source = r.source AND id = r.id AND ${OF_TENANT}`;

// Stores the event as `pending` if it is new. Either way, its row stays locked until the transaction ends. A row that was
// stored under a cut-over which the attempt predates may be another event's.
const storeAndLockEvent = keyedFunction(
  `store_and_lock_event(${EVENT_KEY}, ${DELIVERY}, p_cut_overs text[])`,
  `
  -- The attempt's rollback may have let a cut-over settle, after which another event can be running under this key.
  PERFORM pg_advisory_xact_lock_shared({schema}.source_lock(p_source));
  IF EXISTS (SELECT FROM {schema}.cut_overs
             WHERE source = p_source AND is_settled AND provider_retries AND NOT changes <@ coalesce(p_cut_overs, '{}')) THEN
    ${REFUSE_OUTDATED};
  END IF;
  INSERT INTO {schema}.events AS e (
    tenant, shard_key, source, id, type, occurred_at, headers, payload, subjects, status, due_at, cut_overs)
  VALUES (p_tenant, v_shard, p_source, p_id, p_type, p_occurred_at, p_headers, p_body, p_subjects, 'pending', v_now, p_cut_overs)
  ON CONFLICT ON CONSTRAINT events_pkey DO UPDATE SET alerted = e.alerted
  RETURNING status, reason, result, attempts, alerted, postponements, postponed_since, cut_overs,
    greatest(backoff_until, due_at) AS backoff_end INTO v_row;
  IF NOT v_row.cut_overs <@ coalesce(p_cut_overs, '{}') THEN
    ${REFUSE_OUTDATED};
  END IF;
  -- A store takes no lock on its source, so a cut-over may have settled without seeing this row. Claims must look for it.
  IF p_cut_overs IS NOT NULL AND (v_row.cut_overs @> p_cut_overs) IS NOT TRUE THEN
    IF EXISTS (SELECT FROM {schema}.cut_overs WHERE source = p_source AND NOT had_events) THEN
      UPDATE {schema}.cut_overs SET had_events = true WHERE source = p_source;
    END IF;
  END IF;
  v_now := clock_timestamp();
  v_answer := json_build_object(
    'status', v_row.status, 'reason', v_row.reason, 'result', v_row.result, 'attempts', v_row.attempts,
    'alerted', v_row.alerted, 'isDuringBackoff', coalesce(v_row.backoff_end > v_now, false), 'postponements', v_row.postponements,
    'postponedMs', coalesce(round(extract(epoch FROM v_now - v_row.postponed_since) * 1000), 0));`,
  'v_row record;',
);

// With no `p_delay_ms`, a running backoff stays as it is.
const recordFailure = keyedFunction(
  `record_failure(${EVENT_KEY}, ${DELIVERY},
  p_handler text, p_status text, p_attempts integer, p_failures integer, p_postponements integer, p_delay_ms float8, p_error jsonb)`,
  `
  UPDATE {schema}.events SET
    ${TAKE_DELIVERY},
    status = p_status, reason = CASE WHEN p_status = 'skipped' THEN 'handler' END,
    attempts = p_attempts, failures = failures + p_failures, postponements = p_postponements,
    postponed_since = CASE WHEN p_postponements > 0 THEN coalesce(postponed_since, v_now) END,
    due_at = CASE WHEN p_status = 'pending' THEN coalesce(v_due_at, backoff_until, due_at, v_now) END,
    errors = ${WITH_ERROR}, alerted = (p_status = 'failed'), ${OUT_OF_QUEUE}, updated_at = v_now
  WHERE ${IS_EVENT} AND NOT ${IS_FINISHED};`,
  `v_due_at timestamptz := ${after('p_delay_ms')}; ${ERROR}`,
);

const markEventAlone = keyedFunction(
  `mark_event_alone(${EVENT_KEY}, p_lease_ms float8)`,
  `
  UPDATE {schema}.events SET ran_alone = true, leased_until = ${after('p_lease_ms')}
  WHERE ${IS_EVENT} AND leased_until IS NOT NULL;`,
);

// Only an event that has a `position` moves to the end of the queue: `greatest` ignores a null.
const putEventsBack = forEachRow(
  'put_events_back',
  `${KEY}, lock text, "position" integer`,
  `UPDATE {schema}.events SET leased_until = NULL, waits_for = r.lock,
      due_at = greatest(due_at, now() + r."position" * interval '1 microsecond')
    WHERE ${IS_ROW} AND leased_until IS NOT NULL`,
);

const addDuplicates = forEachRow(
  'add_duplicates',
  `${KEY}, count integer, differing integer`,
  `UPDATE {schema}.events SET duplicates = least(duplicates::bigint + r.count, 2147483647),
      differing_duplicates = nullif(least(coalesce(differing_duplicates, 0)::bigint + coalesce(r.differing, 0), 2147483647), 0)
    WHERE ${IS_ROW}`,
);

// A worker that has the event keeps its lease.
const retryEvents = forEachRow(
  'retry_events',
  `${KEY}, ${ACTION_COLUMNS}, handler text, "isBulk" boolean`,
  `${lockIfUnchanged('events', IS_ROW)}
    v_now := clock_timestamp();
    UPDATE {schema}.events SET
      status = 'pending', reason = NULL, attempts = 0, postponements = 0, postponed_since = NULL, crashes = 0,
      due_at = least(due_at, v_now), backoff_until = NULL, alerted = false, handler = r.handler,
      waits_for = CASE WHEN r."isBulk" THEN coalesce(waits_for, '${BACKLOG}') ELSE nullif(waits_for, '${BACKLOG}') END,
      is_confirmed = is_confirmed OR (NOT r."isBulk" AND errors -> -1 ->> 'code' = 'unknown_history') IS TRUE,
      ${recordAction('retry')}
    WHERE ${IS_ROW} AND status <> 'completed' AND payload IS NOT NULL`,
);

// An event that is finished already keeps its reason. The action is still recorded, since its work may now be done by hand.
const skipEvents = forEachRow(
  'skip_events',
  `${KEY}, ${ACTION_COLUMNS}`,
  `${lockIfUnchanged('events', IS_ROW)}
    UPDATE {schema}.events SET
      status = 'skipped', reason = CASE WHEN ${IS_FINISHED} THEN reason ELSE 'manual' END, due_at = NULL, ${OUT_OF_QUEUE},
      ${recordAction('skip')}
    WHERE ${IS_ROW} AND status <> 'completed'`,
);

// Every change of status also changes `updated_at`.
const dropEventPayloads = forEachRow(
  'drop_event_payloads',
  `${KEY}, "updatedAt" timestamptz`,
  `UPDATE {schema}.events SET payload = NULL, headers = NULL
    WHERE ${IS_ROW} AND updated_at = r."updatedAt" AND payload IS NOT NULL`,
);

// A source's mark holds the time of the newest event whose id has been pruned, which a backfill must know.
const deleteEvents = keyedFunction(
  'delete_events(p_tenant text, p_rows json)',
  `
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(${KEY}, "updatedAt" timestamptz) LOOP
    DELETE FROM {schema}.events WHERE ${IS_ROW} AND updated_at = r."updatedAt" AND payload IS NULL
    RETURNING least(coalesce(occurred_at, received_at), v_now) INTO v_time;
    CONTINUE WHEN NOT FOUND;
    DELETE FROM {schema}.event_aliases WHERE ${IS_ROW};
    v_count := v_count + 1;
    v_sources := v_sources || r.source;
    v_times := v_times || v_time;
  END LOOP;
  FOR r IN SELECT source, max(at) AS at FROM unnest(v_sources, v_times) AS deleted(source, at) GROUP BY 1 ORDER BY 1 LOOP
    INSERT INTO {schema}.marks AS m (name, at) VALUES ('forgotten ' || r.source, r.at)
    ON CONFLICT (name) DO UPDATE SET at = excluded.at WHERE m.at < excluded.at;
  END LOOP;
  v_answer := v_count;`,
  'r record; v_time timestamptz; v_sources text[]; v_times timestamptz[]; v_count integer := 0;',
);

// Records events that other code has completed. That also finishes one that we hold as unfinished.
const importEvents = keyedFunction(
  'import_events(p_tenant text, p_source text, p_rows json)',
  `
  -- Otherwise a cut-over could settle without having seen these rows, and no claim would look for them.
  PERFORM pg_advisory_xact_lock_shared({schema}.source_lock(p_source));
  UPDATE {schema}.cut_overs SET had_events = true WHERE source = p_source AND NOT had_events;
  FOR r IN SELECT DISTINCT ON (id) * FROM json_to_recordset(p_rows) AS given(id text, type text, at timestamptz) ORDER BY id LOOP
    INSERT INTO {schema}.events AS e (tenant, shard_key, source, id, type, status, received_at)
    VALUES (p_tenant, v_shard, p_source, r.id, r.type, 'completed', r.at)
    ON CONFLICT ON CONSTRAINT events_pkey DO UPDATE SET
      status = 'completed', reason = NULL, attempts = 0, due_at = NULL, ${OUT_OF_QUEUE}, updated_at = v_now
    WHERE NOT ${IS_FINISHED.replace(/status|reason/g, 'e.$&')} RETURNING received_at INTO v_time;
    CONTINUE WHEN NOT FOUND;
    v_times := v_times || v_time;
  END LOOP;
  FOR v_time IN SELECT DISTINCT date_trunc('hour', unnest(v_times), 'UTC') LOOP
    INSERT INTO {schema}.stale_hours (shard_key, hour) VALUES (v_shard, v_time);
  END LOOP;
  v_answer := cardinality(v_times);`,
  `r record; v_time timestamptz; v_times timestamptz[] := '{}';`,
);

export const EVENT_WRITES: readonly string[] = [
  storeAndLockEvent,
  recordFailure,
  markEventAlone,
  putEventsBack,
  addDuplicates,
  retryEvents,
  skipEvents,
  dropEventPayloads,
  deleteEvents,
  importEvents,
];
