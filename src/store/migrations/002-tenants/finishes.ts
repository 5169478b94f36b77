import { BY_KEY } from '../001-initial/plans.ts';
import { IS_ON_CITUS } from './commit-check.ts';
import { REFUSE_OUTDATED } from './cut-overs.ts';
import {
  DELIVERY,
  EVENT_KEY,
  eitherForm,
  erasedKey,
  IS_EVENT,
  IS_FINISHED,
  keyedFunction,
  OF_TENANT,
  OUT_OF_QUEUE,
  SHARD,
} from './fragments.ts';

/** The rows of a list of events. Their bodies come end to end in one bytea, which spares encoding them. */
export const PACKED_EVENTS = `(
    SELECT *, substr(p_bodies, start + 1, length) AS body FROM json_to_recordset(p_events) AS r(
      id text, type text, time timestamptz, headers text, subjects text, start int, length int,
      status text, reason text, result text, handler text, "ageMs" float8))`;

/** An insert of `rows`, each as `r`, that skips those that exist. Citus needs its parts, since it takes one row at a time. */
export interface Insert {
  readonly into: string;
  readonly values: string;
  readonly rows: string;
}

// A message's tenant, kind and key determine its id, so a repeat of them is skipped.
export const NEW_MESSAGES: Insert = {
  into: '{schema}.messages (tenant, shard_key, id, kind, key, payload, due_at, source, event_id, cut_overs)',
  values: `p_tenant, v_shard, r.id, r.kind, r.key, r.payload, clock_timestamp() + r."delayMs" * interval '1 millisecond',
    p_source, r."eventId", p_cut_overs::text[]`,
  rows: 'json_to_recordset(p_messages::json) AS r(id uuid, kind text, key text, payload text, "delayMs" float8, "eventId" text)',
};

export const ADD_MESSAGES = 'add_messages(p_tenant text, p_source text, p_messages text, p_cut_overs text)';

const addMessages = `
CREATE FUNCTION {schema}.${ADD_MESSAGES} RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  ${SHARD}
BEGIN
  INSERT INTO ${NEW_MESSAGES.into} SELECT ${NEW_MESSAGES.values} FROM ${NEW_MESSAGES.rows} ON CONFLICT DO NOTHING;
  RETURN NULL;
END $$`;

const ENDING = 'p_status text, p_reason text, p_result text';

// An event that brings no body keeps the stored one. A stored event is never marked as `unhandled`.
// Another body that has been stored since the claim may be another event's, so the attempt starts again and compares them.
// A row's time cannot show that alone: its store may have begun before this transaction, and committed after the claim.
const finishStoredEvent = keyedFunction(
  `finish_stored_event(${EVENT_KEY}, ${DELIVERY}, ${ENDING}, p_must_match boolean)`,
  `
  UPDATE {schema}.events SET
    type = p_type, occurred_at = coalesce(p_occurred_at, occurred_at), headers = coalesce(p_headers, headers), payload = coalesce(p_body, payload),
    subjects = coalesce(p_subjects, subjects), status = p_status, reason = p_reason, result = p_result, attempts = attempts + (p_status = 'completed')::int,
    due_at = NULL, ${OUT_OF_QUEUE}, postponed_since = NULL, updated_at = v_now
  WHERE ${IS_EVENT} AND NOT ${IS_FINISHED} AND p_reason IS DISTINCT FROM 'unhandled'
    AND (status <> 'skipped' AND (received_at > now() OR (p_must_match AND payload IS NOT NULL))
      AND (type <> p_type OR payload <> p_body)) IS NOT TRUE;
  IF NOT FOUND THEN
    RAISE 'Another attempt settled this event first.' USING ERRCODE = 'serialization_failure';
  END IF;`,
);

// This, not the lock, is what makes an event take effect once: it must be inserted here, past the primary key, or be updated
// from an unfinished row. Otherwise the transaction fails. The two kinds of key below work in the same way.
// The token is empty for a caller that checks its own claim and its own commit. Its deferred constraints are left alone.
// `p_if_stored` says what becomes of a delivery that is in the row already. 'replace' is for a claim that saw the row waiting, and
// 'keep' for a caller in SQL, which lacks the provider's headers. With null it is replaced only by a copy of itself.
// Its arguments are text, and it calls other functions only where it must: each cast and each call shows in that event's cost.
const finishEvent = `
CREATE FUNCTION {schema}.finish_event(
  ${EVENT_KEY}, p_type text, p_occurred_at text, p_headers text, p_body bytea, p_subjects text, ${ENDING},
  p_cut_overs text, p_token text, p_messages text, p_if_stored text
) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  ${SHARD}
BEGIN
  -- What confirm_claim does, which is called only if it has more to do than this.
  IF pg_current_xact_id_if_assigned()::text = p_token AND current_setting('synchronous_commit') <> 'off' THEN
    SET CONSTRAINTS ALL IMMEDIATE;
  ELSIF p_token IS DISTINCT FROM '' THEN
    PERFORM {schema}.confirm_claim(coalesce(p_token, ''));
  ELSIF current_setting('synchronous_commit') = 'off' THEN
    PERFORM set_config('synchronous_commit', 'on', true);
  END IF;

  IF p_headers IS NOT NULL THEN
    INSERT INTO {schema}.events (
      tenant, shard_key, source, id, type, occurred_at, headers, payload, subjects, status, reason, result, attempts, cut_overs)
    VALUES (p_tenant, v_shard, p_source, p_id, p_type, p_occurred_at::timestamptz, p_headers, p_body, p_subjects::bigint[],
            p_status, p_reason, p_result, (p_status = 'completed')::int, p_cut_overs::text[])
    ON CONFLICT DO NOTHING;
  END IF;
  -- Without that insert, FOUND may be from a PERFORM above.
  IF p_headers IS NULL OR NOT FOUND THEN
    IF p_if_stored = 'keep' THEN
      p_subjects := {schema}.with_stored_subjects(p_tenant, p_source, p_id, p_subjects);
      IF EXISTS (SELECT FROM {schema}.events WHERE ${IS_EVENT} AND payload IS NOT NULL) THEN
        p_headers := NULL;
        p_body := NULL;
      END IF;
    END IF;
    PERFORM {schema}.finish_stored_event(p_tenant, p_source, p_id, p_type, p_occurred_at::timestamptz, p_headers, p_body,
                                         p_subjects::bigint[], p_status, p_reason, p_result, p_if_stored IS NULL);
    -- A row that was stored under a cut-over which this attempt predates may be another event's.
    IF EXISTS (SELECT FROM {schema}.cut_overs WHERE source = p_source AND NOT is_settled) THEN
      IF EXISTS (SELECT FROM {schema}.events WHERE ${IS_EVENT} AND NOT cut_overs <@ coalesce(p_cut_overs::text[], '{}')) THEN
        ${REFUSE_OUTDATED};
      END IF;
    END IF;
  END IF;
  IF p_messages IS NOT NULL THEN
    p_messages := {schema}.add_messages(p_tenant, p_source, p_messages, p_cut_overs);
  END IF;
  IF p_token <> '' AND ${IS_ON_CITUS} THEN
    RETURN {schema}.check_commit();
  END IF;
  RETURN NULL;
END $$`;

// The new events of a batch are inserted by one statement. Each of the others, and any repeat, must pass finish_event.
// `p_waiting` has the ids of those whose claims saw them waiting. Release 0.1 does not say, so any of its events may be one.
const finishEvents = `
CREATE FUNCTION {schema}.finish_events(
  p_tenant text, p_source text, p_events json, p_bodies bytea, p_cut_overs text, p_token text, p_messages text,
  p_waiting text[]
) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  v_new text[];
  e record;
BEGIN
  PERFORM {schema}.confirm_claim(coalesce(p_token, ''));
  v_new := {schema}.insert_events(p_tenant, p_source, p_events, p_bodies, p_cut_overs::text[], NULL, NULL);
  IF cardinality(v_new) < json_array_length(p_events) THEN
    FOR e IN SELECT * FROM ${PACKED_EVENTS.replace('time timestamptz', 'time text')} packed LOOP
      IF e.id <> ALL (v_new) THEN
        PERFORM {schema}.finish_event(p_tenant, p_source, e.id, e.type, e.time, e.headers, e.body, e.subjects,
          e.status, e.reason, e.result, p_cut_overs, '', NULL,
          CASE WHEN p_waiting IS NULL OR e.id = ANY (p_waiting) THEN 'replace' END);
      END IF;
      v_new := array_remove(v_new, e.id);
    END LOOP;
  END IF;
  PERFORM {schema}.add_messages(p_tenant, p_source, p_messages, p_cut_overs);
  RETURN {schema}.check_commit();
END $$`;

// The key may be there in its erased form. A snapshot above READ COMMITTED may be too old to show that, but an insert finds it.
const takeOnceKeyIfFree = `
CREATE FUNCTION {schema}.take_once_key_if_free(p_tenant text, p_key text, p_source text, p_id text, p_cut_overs text[])
RETURNS text LANGUAGE plpgsql ${BY_KEY} AS $$
DECLARE
  ${SHARD}
  v_erased text := ${erasedKey('p_key')};
  v_is_free boolean;
BEGIN
  INSERT INTO {schema}.once_keys (tenant, shard_key, key, source, event_id, cut_overs)
  VALUES (p_tenant, v_shard, p_key, p_source, p_id, p_cut_overs::text[]) ON CONFLICT DO NOTHING;
  IF NOT FOUND THEN
    RETURN false;
  ELSIF current_setting('transaction_isolation') = 'read committed' THEN
    PERFORM FROM {schema}.once_keys WHERE key = v_erased AND ${OF_TENANT};
    v_is_free := NOT FOUND;
    IF v_is_free THEN
      RETURN true;
    END IF;
  ELSE
    INSERT INTO {schema}.once_keys (tenant, shard_key, key) VALUES (p_tenant, v_shard, v_erased) ON CONFLICT DO NOTHING;
    v_is_free := FOUND;
  END IF;
  DELETE FROM {schema}.once_keys WHERE key = CASE WHEN v_is_free THEN v_erased ELSE p_key END AND ${OF_TENANT};
  RETURN v_is_free;
END $$`;

const takeOnceKey = `
CREATE FUNCTION {schema}.take_once_key(p_tenant text, p_key text, p_source text, p_id text, p_cut_overs text[])
RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  IF NOT {schema}.take_once_key_if_free(p_tenant, p_key, p_source, p_id, p_cut_overs)::boolean THEN
    RAISE 'Another attempt took this once key first.' USING ERRCODE = 'serialization_failure';
  END IF;
  RETURN NULL;
END $$`;

// Of the events with one timestamp, this keeps the first, which has always run, and the 49 newest: `events - 1` drops index 1.
const advanceLatestKey = `
CREATE FUNCTION {schema}.advance_latest_key(
  p_tenant text, p_source text, p_key text, p_time numeric, p_scale text, p_version bigint, p_event jsonb, p_cut_overs text[]
) RETURNS text LANGUAGE plpgsql ${BY_KEY} AS $$
DECLARE
  ${SHARD}
BEGIN
  IF p_version = 0 THEN
    INSERT INTO {schema}.latest_keys (tenant, shard_key, source, key, time_ns, scale, version, events, cut_overs)
    VALUES (p_tenant, v_shard, p_source, p_key, p_time, p_scale, 1, jsonb_build_array(p_event), p_cut_overs) ON CONFLICT DO NOTHING;
    -- As with a \`once\` key, only an insert finds an erased form that is newer than the snapshot. It then raises.
    IF FOUND AND current_setting('transaction_isolation') <> 'read committed' THEN
      INSERT INTO {schema}.latest_keys (tenant, shard_key, source, key, time_ns, version, events)
      VALUES (p_tenant, v_shard, p_source, ${erasedKey('p_key')}, 0, 0, '[]') ON CONFLICT DO NOTHING;
      DELETE FROM {schema}.latest_keys WHERE source = p_source AND key = ${erasedKey('p_key')} AND ${OF_TENANT} AND version = 0;
    END IF;
  ELSE
    UPDATE {schema}.latest_keys SET
      time_ns = p_time, scale = p_scale, version = p_version + 1,
      events = CASE WHEN time_ns <> p_time OR scale IS DISTINCT FROM p_scale THEN '[]'
                    WHEN jsonb_array_length(events) < 50 THEN events ELSE events - 1 END || jsonb_build_array(p_event)
    WHERE source = p_source AND ${eitherForm('p_key')} AND ${OF_TENANT} AND version = p_version;
  END IF;
  IF NOT FOUND THEN
    RAISE 'Another attempt moved this latest key first.' USING ERRCODE = 'serialization_failure';
  END IF;
  RETURN NULL;
END $$`;

export const FINISHES: readonly string[] = [
  addMessages,
  finishStoredEvent,
  finishEvent,
  finishEvents,
  takeOnceKeyIfFree,
  takeOnceKey,
  advanceLatestKey,
];
