// Planner settings that keep a cached plan on an index: BY_KEY for a lookup of one row, BY_INDEX where there are joins.
import { BY_INDEX, BY_KEY } from './plans.ts';

/*
 * The writes that every event causes. A function's plans are cached, even behind a pooler, and one statement for many
 * rows pays for setting up the table's constraints once. Bodies are concatenated into one bytea, which spares encoding them.
 *
 * For a `pending` event: `due_at` is when the worker may next run it. `backoff_until` keeps the end of its backoff if a
 * redelivery brings `due_at` forward. Other workers leave it until `leased_until`. `waits_for` is a key's lock that blocked it.
 */

const ROWS = `json_to_recordset(p_events) AS r(
    id text, type text, time timestamptz, headers text, start int, length int, status text, reason text, result text)`;
const BODY = 'substr(p_bodies, start + 1, length)';

// A message's kind and key determine its id, so a repeat of them is skipped.
const addMessages = `
CREATE FUNCTION {schema}.add_messages(p_source text, p_messages json) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO {schema}.messages (id, kind, key, payload, due_at, source, event_id)
  SELECT id, kind, key, payload, clock_timestamp() + "delayMs" * interval '1 millisecond', p_source, "eventId"
  FROM json_to_recordset(p_messages) AS m(id uuid, kind text, key text, payload text, "delayMs" float8, "eventId" text)
  ON CONFLICT DO NOTHING;
  RETURN NULL;
END $$`;

// Updates the events that have a row already: `places` are those rows' ctids. An event that brings no body keeps the stored
// one. A row that finish_events has just inserted is finished or `unhandled`, so the WHERE clause does not count it twice.
const finishStoredEvents = `
CREATE FUNCTION {schema}.finish_stored_events(p_source text, p_events json, p_bodies bytea)
RETURNS integer LANGUAGE plpgsql ${BY_INDEX} AS $$
DECLARE
  places tid[] := ARRAY(
    SELECT (SELECT ctid FROM {schema}.events e WHERE e.source = p_source AND e.id = r.id FOR UPDATE) FROM ${ROWS});
  updated integer;
BEGIN
  UPDATE {schema}.events e SET
    type = r.type, occurred_at = r.time, headers = coalesce(r.headers, e.headers), body = coalesce(${BODY}, e.body),
    status = r.status, reason = r.reason, result = r.result, attempts = e.attempts + (r.status = 'completed')::int,
    due_at = NULL, backoff_until = NULL, leased_until = NULL, waits_for = NULL, postponed_since = NULL,
    updated_at = clock_timestamp()
  FROM (SELECT *, places[row_number() OVER ()] AS place FROM ${ROWS}) r
  WHERE e.ctid = r.place AND NOT e.finished AND r.reason IS DISTINCT FROM 'unhandled';
  GET DIAGNOSTICS updated = ROW_COUNT;
  RETURN updated;
END $$`;

// This, not the lock, is what makes an event take effect once: each event must be inserted here, past the primary key, or
// be updated from an unfinished row. Otherwise the transaction fails. The two kinds of key below work in the same way.
const finishEvents = `
CREATE FUNCTION {schema}.finish_events(
  p_token text, p_source text, p_count integer, p_events json, p_bodies bytea, p_messages json
) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  unused text := {schema}.confirm_claim(p_token);
  inserted integer;
BEGIN
  INSERT INTO {schema}.events (source, id, type, occurred_at, headers, body, status, reason, result, attempts)
  SELECT p_source, id, type, time, headers, ${BODY}, status, reason, result, (status = 'completed')::int
  FROM ${ROWS} WHERE length IS NOT NULL
  ON CONFLICT DO NOTHING;
  GET DIAGNOSTICS inserted = ROW_COUNT;
  IF inserted < p_count THEN
    IF inserted + {schema}.finish_stored_events(p_source, p_events, p_bodies) < p_count THEN
      RAISE 'Another attempt settled this event first.' USING ERRCODE = 'serialization_failure';
    END IF;
  END IF;
  IF p_messages IS NOT NULL THEN
    unused := {schema}.add_messages(p_source, p_messages);
  END IF;
  RETURN NULL;
END $$`;

const takeOnceKey = `
CREATE FUNCTION {schema}.take_once_key(p_key text, p_source text, p_id text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO {schema}.once_keys (key, source, event_id) VALUES (p_key, p_source, p_id) ON CONFLICT DO NOTHING;
  IF NOT FOUND THEN
    RAISE 'Another attempt took this once key first.' USING ERRCODE = 'serialization_failure';
  END IF;
  RETURN NULL;
END $$`;

// Of the events with one timestamp, this keeps the first, which has always run, and the 49 newest: `events - 1` drops index 1.
const advanceLatestKey = `
CREATE FUNCTION {schema}.advance_latest_key(
  p_source text, p_key text, p_time numeric, p_version bigint, p_event jsonb
) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO {schema}.latest_keys AS l (source, key, time_ns, version, events)
  VALUES (p_source, p_key, p_time, p_version + 1, jsonb_build_array(p_event))
  ON CONFLICT (source, key) DO UPDATE SET
    time_ns = p_time, version = excluded.version,
    events = CASE WHEN l.time_ns <> p_time THEN '[]' WHEN jsonb_array_length(l.events) < 50 THEN l.events
                  ELSE l.events - 1 END || excluded.events
  WHERE l.version = p_version;
  IF NOT FOUND THEN
    RAISE 'Another attempt moved this latest key first.' USING ERRCODE = 'serialization_failure';
  END IF;
  RETURN NULL;
END $$`;

// `isCopy` means "answer as a duplicate": false if the event is new, or if this revives a `failed` or `unhandled` one.
// A second delivery of an event that is finished or due already writes nothing. The loop repeats if the row changes meanwhile.
const storeEvent = `
CREATE FUNCTION {schema}.store_event(
  p_source text, p_id text, p_type text, p_occurred_at timestamptz, p_headers text, p_body bytea,
  p_reason text, p_leased_until timestamptz
) RETURNS json LANGUAGE plpgsql ${BY_KEY} AS $$
DECLARE
  p_status text := CASE WHEN p_reason IS NULL THEN 'pending' ELSE 'skipped' END;
  stored record;
  is_copy boolean := false;
BEGIN
  LOOP
    INSERT INTO {schema}.events (source, id, type, occurred_at, headers, body, status, reason, due_at, leased_until)
    VALUES (p_source, p_id, p_type, p_occurred_at, p_headers, p_body, p_status, p_reason,
            CASE WHEN p_reason IS NULL THEN now() END, p_leased_until)
    ON CONFLICT DO NOTHING;
    EXIT WHEN FOUND;

    SELECT status, reason, result, finished, due_at <= clock_timestamp() AS due
      INTO stored FROM {schema}.events WHERE source = p_source AND id = p_id;
    CONTINUE WHEN NOT FOUND;
    IF stored.finished OR stored.due OR p_reason IS NOT NULL THEN
      RETURN json_build_object('isCopy', true, 'state', to_json(stored));
    END IF;

    UPDATE {schema}.events SET
      type = p_type, occurred_at = p_occurred_at, headers = p_headers, body = p_body,
      status = 'pending', reason = NULL, backoff_until = greatest(backoff_until, due_at), due_at = now(),
      leased_until = coalesce(leased_until, p_leased_until), updated_at = clock_timestamp()
    WHERE source = p_source AND id = p_id AND NOT finished;
    CONTINUE WHEN NOT FOUND;
    is_copy := stored.status = 'pending';
    EXIT;
  END LOOP;
  RETURN json_build_object(
    'isCopy', is_copy, 'state', json_build_object('status', p_status, 'reason', p_reason, 'result', NULL));
END $$`;

// Answers null if every event was new, and otherwise a list with null for each that was.
const storeEvents = `
CREATE FUNCTION {schema}.store_events(p_source text, p_count integer, p_events json, p_bodies bytea, p_lease_ms float8)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  lease_end timestamptz := clock_timestamp() + p_lease_ms * interval '1 millisecond';
  inserted text[];
  e record;
  answers json[];
BEGIN
  WITH added AS (
    INSERT INTO {schema}.events (source, id, type, occurred_at, headers, body, status, reason, due_at, leased_until)
    SELECT p_source, id, type, time, headers, ${BODY}, status, reason, CASE WHEN reason IS NULL THEN now() END, lease_end
    FROM ${ROWS}
    ON CONFLICT DO NOTHING RETURNING id)
  SELECT ARRAY(SELECT id FROM added) INTO inserted;
  IF cardinality(inserted) = p_count THEN
    RETURN NULL;
  END IF;
  FOR e IN SELECT *, ${BODY} AS body FROM ${ROWS} LOOP
    answers := array_append(answers, CASE WHEN e.id <> ALL (inserted) THEN
      {schema}.store_event(p_source, e.id, e.type, e.time, e.headers, e.body, e.reason, lease_end) END);
    inserted := array_remove(inserted, e.id);
  END LOOP;
  RETURN to_json(answers);
END $$`;

// Answers each event's state if it is finished, and otherwise null.
const findFinished = `
CREATE FUNCTION {schema}.find_finished(p_source text, p_ids json) RETURNS text LANGUAGE plpgsql ${BY_INDEX} AS $$
BEGIN
  RETURN (
    SELECT json_agg((SELECT to_json(ARRAY[status, reason, result]) FROM {schema}.events e
                     WHERE e.source = p_source AND e.id = wanted.id AND finished))
    FROM json_array_elements_text(p_ids) AS wanted(id));
END $$`;

// Keeps the first error, which usually names the cause, and the 24 latest.
const appendError = `
CREATE FUNCTION {schema}.append_error(errors jsonb, error jsonb) RETURNS jsonb LANGUAGE sql AS $$
  SELECT CASE WHEN jsonb_array_length(errors) < 25 THEN errors ELSE errors - 1 END
    || jsonb_build_array(error || jsonb_build_object('at', clock_timestamp()))
$$`;

export const WRITES: readonly string[] = [
  addMessages,
  finishStoredEvents,
  finishEvents,
  takeOnceKey,
  advanceLatestKey,
  storeEvent,
  storeEvents,
  findFinished,
  appendError,
];
