import { BY_KEY } from '../001-initial/plans.ts';
import { MOVED_BETWEEN } from './commit-check.ts';
import {
  aliasHash,
  EVENT_KEY,
  eitherForm,
  IS_EVENT,
  IS_FINISHED,
  isBeforeTenants,
  keyedFunction,
  OF_DEFAULT_TENANT,
  OF_TENANT,
  SHARD,
  shardOf,
} from './fragments.ts';

/*
 * A cut-over is a change in how a source's events are identified: it gains tenants, or its id rule changes. A process
 * passes the changes that its code has as `p_changes`, and is outdated if one is on record that it lacks.
 */

export const REFUSE_OUTDATED = `RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01'`;

const MARK = `'cut-over'`;

const changesIdRule = (known: string) => `NOT (${known} || '{tenants,payload tenants}') @> p_changes`;
const FIRST_ROW = `'{"",""}'::text[]`;
const IS_SETTLED = '(c.is_settled AND c.changes @> p_changes)';

export const CUT_OVER = 'p_source text, p_changes text[], p_provider_retries boolean';

// `p_is_idle` says that no attempt is running. Until then more history can appear, so each call looks for it again.
// Above READ COMMITTED it could not see all that there is.
const writeCutOver = keyedFunction(
  `write_cut_over(${CUT_OVER}, p_is_idle boolean)`,
  `
  v_is_new := NOT EXISTS (SELECT FROM {schema}.cut_overs WHERE source = p_source AND changes @> p_changes);
  PERFORM FROM {schema}.events WHERE source = p_source AND (cut_overs @> p_changes) IS NOT TRUE LIMIT 1;
  v_had_events := v_had_events OR FOUND;
  PERFORM FROM {schema}.events LIMIT 1;
  v_had_history := v_had_history OR FOUND;
  PERFORM FROM {schema}.messages LIMIT 1;
  v_had_history := v_had_history OR FOUND OR EXISTS (SELECT FROM {schema}.cut_overs WHERE source = '' AND had_history);
  INSERT INTO {schema}.cut_overs AS c (source, changes, provider_retries, is_settled, aliased_to, had_history, had_events)
  VALUES (p_source, p_changes, p_provider_retries, p_is_idle, CASE WHEN ${changesIdRule(`'{}'::text[]`)} THEN ${FIRST_ROW} END,
          v_had_history, v_had_events)
  ON CONFLICT (source) DO UPDATE SET
    changes = {schema}.array_union(c.changes, p_changes),
    is_settled = p_is_idle OR ${IS_SETTLED},
    aliased_to = CASE WHEN ${changesIdRule('c.changes')} THEN ${FIRST_ROW} ELSE c.aliased_to END,
    had_history = c.had_history OR (v_had_history AND NOT ${IS_SETTLED}),
    had_events = c.had_events OR v_had_events
  RETURNING is_settled INTO p_is_idle;
  IF v_is_new THEN
    UPDATE {schema}.marks SET at = v_now WHERE name = ${MARK};
  END IF;
  v_answer := p_is_idle;`,
  `v_is_new boolean;
  v_had_history boolean := current_setting('transaction_isolation') <> 'read committed';
  -- An outdated process goes on storing the events that will not be sent again.
  v_had_events boolean := v_had_history OR NOT p_provider_retries;`,
);

export const RETURN_IF_SETTLED: string = `IF EXISTS (SELECT FROM {schema}.cut_overs c WHERE source = p_source AND ${IS_SETTLED}) THEN
    RETURN true;
  END IF;`;

// Once this has committed, outdated processes are refused. It is called again until it answers true, which means that the
// attempts which they had begun have ended too. Nothing is run under the new identities before that.
const recordCutOver = keyedFunction(
  `record_cut_over(${CUT_OVER})`,
  `
  ${RETURN_IF_SETTLED}
  v_answer := {schema}.write_cut_over(p_source, p_changes, p_provider_retries, pg_try_advisory_xact_lock({schema}.source_lock(p_source)));`,
);

const IS_EARLIER = `${OF_DEFAULT_TENANT} AND ${isBeforeTenants()}`;

// Above READ COMMITTED, a claim's snapshot can be older than a cut-over. Locking a row that has changed since then raises a
// serialization failure. The lock itself is not wanted, and the exception lets go of it.
const checkSnapshot = `
CREATE FUNCTION {schema}.check_snapshot() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  PERFORM FROM {schema}.marks WHERE name = ${MARK} FOR SHARE;
  RAISE SQLSTATE '55H02';
EXCEPTION WHEN SQLSTATE '55H02' THEN
  RETURN true;
END $$`;

// The `cut_overs` of a row that this process writes. Only an event that will not be sent again is taken from an outdated one.
const cutOversToWrite = `
CREATE FUNCTION {schema}.cut_overs_to_write(p_source text, p_changes text[]) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  c record;
BEGIN
  SELECT changes, provider_retries INTO c FROM {schema}.cut_overs WHERE source = p_source;
  IF NOT FOUND OR c.changes <@ p_changes THEN
    RETURN c.changes;
  ELSIF c.provider_retries THEN
    ${REFUSE_OUTDATED};
  END IF;
  RETURN p_changes;
END $$`;

const ALIASES_OF_ROW = `{schema}.event_aliases WHERE ${IS_EVENT}`;

// A row, with all that can tell which event it stands for. Null if there is none.
const readEarlierEvent = `
CREATE FUNCTION {schema}.read_earlier_event(${EVENT_KEY}) RETURNS json LANGUAGE plpgsql STABLE ${BY_KEY} AS $$
DECLARE
  ${SHARD}
BEGIN
  RETURN (SELECT json_build_object(
    'source', source, 'tenant', tenant, 'id', id, 'cutOvers', coalesce(cut_overs, '{}'), 'receivedAt', received_at,
    'type', type, 'occurredAtMs', round(extract(epoch FROM occurred_at) * 1000),
    'aliases', ARRAY(SELECT encode(alias, 'hex') FROM ${ALIASES_OF_ROW}),
    'newIds', ARRAY(SELECT new_id FROM ${ALIASES_OF_ROW} AND new_id IS NOT NULL),
    'headers', headers, 'body', encode(payload, 'base64')) FROM {schema}.events WHERE ${IS_EVENT});
END $$`;

// The event that took a key, or added a message, as the default tenant. It may have been moved to its own since.
// Only a `latest` key can name a later event. For the others, a later row under that id is another event's.
// If rows of two tenants have moved there, it cannot be told which is meant.
const findOrigin = keyedFunction(
  'find_origin(p_source text, p_id text, p_may_be_later boolean)',
  `
  SELECT tenant, headers, payload INTO v_tenant, v_headers, v_body
  FROM {schema}.events WHERE source = p_source AND id = p_id
    AND (is_moved OR (tenant = '' AND (p_may_be_later OR ${isBeforeTenants()})))
  ORDER BY is_moved DESC LIMIT 1;
  PERFORM FROM {schema}.events WHERE source = p_source AND id = p_id AND is_moved AND tenant <> v_tenant;
  IF FOUND THEN
    v_tenant := NULL;
    v_headers := NULL;
    v_body := NULL;
  END IF;
  v_answer := json_build_object(
    'source', p_source, 'tenant', coalesce(v_tenant, ''), 'headers', v_headers, 'body', encode(v_body, 'base64'),
    'hasTenants', EXISTS (SELECT FROM {schema}.cut_overs WHERE source = p_source AND 'tenants' = ANY (changes)));`,
  'v_tenant text; v_headers text; v_body bytea;',
);

// The rows from before a cut-over that have one of the event's identities, earlier or present. Null for none.
const findEarlierEvents = keyedFunction(
  `find_earlier_events(${EVENT_KEY}, p_earlier_ids text[], p_changes text[])`,
  `
  SELECT json_agg(e) INTO v_answer
  FROM (SELECT DISTINCT i, t FROM unnest(p_id || p_earlier_ids) i, unnest(ARRAY['', p_tenant]) t) wanted,
    {schema}.read_earlier_event(t, p_source, i) e
  WHERE NOT (e -> 'cutOvers')::jsonb @> to_jsonb(p_changes);`,
);

const RETURN_ORIGIN = `IF FOUND THEN
    RETURN {schema}.find_origin(r.source, r.event_id, false);
  END IF;`;

const findEarlierOnceKey = keyedFunction(
  'find_earlier_once_key(p_tenant text, p_key text)',
  `
  SELECT source, event_id INTO r FROM {schema}.once_keys WHERE ${eitherForm('p_key')} AND ${IS_EARLIER};
  ${RETURN_ORIGIN}`,
  'r record;',
);

// It matters to another tenant only if it is on the event's scale and not older than it, nor than that tenant's own key.
const findEarlierLatestKey = keyedFunction(
  'find_earlier_latest_key(p_tenant text, p_source text, p_key text, p_time numeric, p_scale text)',
  `
  FOR r IN SELECT * FROM {schema}.latest_keys WHERE source = p_source AND ${eitherForm('p_key')} AND ${IS_EARLIER} LOOP
    IF p_tenant = '' OR (r.scale IS NOT DISTINCT FROM p_scale AND r.time_ns >= greatest(p_time, (
      SELECT max(time_ns) FROM {schema}.latest_keys
      WHERE source = p_source AND ${eitherForm('p_key')} AND ${OF_TENANT} AND scale IS NOT DISTINCT FROM p_scale))) THEN
      RETURN {schema}.find_origin(p_source, r.events -> 0 ->> 'id', true);
    END IF;
  END LOOP;`,
  'r record;',
);

const findEarlierMessage = keyedFunction(
  'find_earlier_message(p_id uuid)',
  `
  SELECT source, event_id INTO r FROM {schema}.messages WHERE id = p_id AND ${IS_EARLIER};
  ${RETURN_ORIGIN}`,
  'r record;',
);

const NOTE_MOVE = `PERFORM set_config(${MOVED_BETWEEN}, concat(current_setting(${MOVED_BETWEEN}, true), chr(10), p_tenant, chr(10)), true);`;

const OF_FROM_TENANT = 'tenant = p_from_tenant AND shard_key = v_from_shard';
const IS_MOVED_FROM = `source = p_source AND id = p_from_id AND ${OF_FROM_TENANT}`;

// Gives a row the key that its event has now, and answers whether it did. If that key has a row too, the one that is further
// along is kept, and two completed ones both stay. Another row may have got the old key since this one was read.
const moveEvent = keyedFunction(
  `move_event(${EVENT_KEY}, p_from_tenant text, p_from_id text, p_from_changes text[], p_received_at timestamptz, p_changes text[])`,
  `
  SELECT * INTO v_row FROM {schema}.events WHERE ${IS_MOVED_FROM}
    AND coalesce(cut_overs, '{}') = p_from_changes AND received_at = p_received_at FOR UPDATE;
  IF NOT FOUND THEN
    RETURN true;
  END IF;
  -- The default tenant's old keys and messages count as those of the moved row with their id. So only an old row is marked,
  -- and not under a new id that another tenant's has already. Its messages then keep the old id, and have no known owner.
  v_row.is_moved := v_row.is_moved OR (p_from_tenant = '' AND ${isBeforeTenants('v_row.')});
  IF v_row.is_moved AND p_from_id <> p_id THEN
    PERFORM FROM {schema}.events WHERE source = p_source AND id = p_id AND is_moved AND tenant <> p_tenant;
    v_is_id_taken := FOUND;
    v_row.is_moved := NOT FOUND;
  END IF;
  v_row.tenant := p_tenant;
  v_row.shard_key := v_shard;
  v_row.id := p_id;
  v_row.cut_overs := p_changes;
  v_row.leased_until := NULL;
  v_row.waits_for := NULL;
  v_row.due_at := CASE WHEN v_row.due_at < v_now THEN v_now ELSE v_row.due_at END;
  -- Only an insert waits for a copy that is being stored under that key. On a conflict it locks the row, and changes nothing.
  INSERT INTO {schema}.events AS e VALUES (v_row.*) ON CONFLICT ON CONSTRAINT events_pkey DO UPDATE SET alerted = e.alerted WHERE false;
  IF NOT FOUND THEN
    SELECT ${IS_FINISHED} INTO v_is_finished FROM (SELECT v_row.status, v_row.reason) moved;
    DELETE FROM {schema}.events WHERE ${IS_EVENT} AND status <> 'completed'
      AND (v_row.status = 'completed' OR (NOT ${IS_FINISHED} AND (v_is_finished OR due_at IS NULL)));
    IF FOUND THEN
      INSERT INTO {schema}.events VALUES (v_row.*);
    ELSIF v_row.status = 'completed' THEN
      RETURN false;
    ELSE
      -- Of two deliveries that both wait, the first is the one to run.
      UPDATE {schema}.events SET
        type = v_row.type, occurred_at = v_row.occurred_at, headers = v_row.headers, payload = v_row.payload,
        subjects = v_row.subjects, handler = v_row.handler
      WHERE ${IS_EVENT} AND status = 'pending' AND v_row.status IN ('pending', 'failed') AND received_at > v_row.received_at
        AND p_from_id <> p_id;
    END IF;
  END IF;
  DELETE FROM {schema}.events WHERE ${IS_MOVED_FROM};
  UPDATE {schema}.messages SET event_id = p_id
  WHERE source = p_source AND event_id = p_from_id AND ${OF_FROM_TENANT} AND p_from_id <> p_id
    AND NOT (v_is_id_taken AND p_from_tenant = '');
  -- An earlier move may have left its messages with the default tenant. If an old row is still there, they are that row's.
  IF v_row.is_moved AND p_from_tenant <> '' AND p_from_id <> p_id THEN
    PERFORM FROM {schema}.events WHERE source = p_source AND id = p_from_id AND ${IS_EARLIER};
    IF NOT FOUND THEN
      UPDATE {schema}.messages SET event_id = p_id WHERE source = p_source AND event_id = p_from_id AND ${IS_EARLIER};
    END IF;
  END IF;
  v_aliases := ARRAY(SELECT alias FROM {schema}.event_aliases WHERE ${IS_MOVED_FROM});
  DELETE FROM {schema}.event_aliases WHERE ${IS_MOVED_FROM} AND alias = ANY (v_aliases);
  FOR v_alias IN SELECT unnest(v_aliases) UNION ALL SELECT ${aliasHash('p_from_id')} WHERE p_from_id <> p_id LOOP
    INSERT INTO {schema}.event_aliases (tenant, shard_key, source, id, alias)
    VALUES (p_tenant, v_shard, p_source, p_id, v_alias) ON CONFLICT DO NOTHING;
  END LOOP;
  v_answer := true;`,
  `${shardOf('v_from_shard', 'p_from_tenant')}
  v_row {schema}.events; v_is_finished boolean; v_is_id_taken boolean := false; v_aliases bytea[]; v_alias bytea;`,
);

const moveOnceKey = keyedFunction(
  'move_once_key(p_tenant text, p_key text)',
  `
  ${NOTE_MOVE}
  DELETE FROM {schema}.once_keys WHERE ${eitherForm('p_key')} AND ${IS_EARLIER} RETURNING * INTO v_row;
  IF FOUND THEN
    INSERT INTO {schema}.once_keys (tenant, shard_key, key, source, event_id, taken_at)
    VALUES (p_tenant, v_shard, v_row.key, v_row.source, v_row.event_id, v_row.taken_at) ON CONFLICT DO NOTHING;
  END IF;
  v_answer := true;`,
  'v_row record;',
);

const moveLatestKey = keyedFunction(
  'move_latest_key(p_tenant text, p_source text, p_key text)',
  `
  ${NOTE_MOVE}
  DELETE FROM {schema}.latest_keys WHERE source = p_source AND ${eitherForm('p_key')} AND ${IS_EARLIER}
  RETURNING * INTO v_row;
  IF FOUND THEN
    v_row.key := coalesce(
      (SELECT min(key) FROM {schema}.latest_keys WHERE source = p_source AND ${eitherForm('p_key')} AND ${OF_TENANT}), v_row.key);
    INSERT INTO {schema}.latest_keys AS l (tenant, shard_key, source, key, time_ns, scale, version, events)
    VALUES (p_tenant, v_shard, p_source, v_row.key, v_row.time_ns, v_row.scale, 1, v_row.events)
    ON CONFLICT ON CONSTRAINT latest_keys_pkey DO UPDATE SET
      time_ns = excluded.time_ns, version = l.version + 1, events = excluded.events
    WHERE l.time_ns < excluded.time_ns AND l.scale IS NOT DISTINCT FROM excluded.scale;
  END IF;
  v_answer := true;`,
  'v_row record;',
);

export const CUT_OVERS: readonly string[] = [
  `INSERT INTO {schema}.marks (name, at) VALUES (${MARK}, now())`,
  writeCutOver,
  recordCutOver,
  checkSnapshot,
  cutOversToWrite,
  readEarlierEvent,
  findOrigin,
  findEarlierEvents,
  findEarlierOnceKey,
  findEarlierLatestKey,
  findEarlierMessage,
  moveEvent,
  moveOnceKey,
  moveLatestKey,
];
