CREATE SCHEMA IF NOT EXISTS "hookonce_released";

CREATE TABLE "hookonce_released".hookonce_migrations (
  version    integer PRIMARY KEY CHECK (version > 0),
  name       text NOT NULL,
  breaking   boolean NOT NULL,
  applied_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE "hookonce_released".events (
  source          text COLLATE "C" NOT NULL,
  id              text COLLATE "C" NOT NULL,
  type            text COLLATE "C" NOT NULL,
  status          text NOT NULL,
  reason          text,
  finished        boolean NOT NULL GENERATED ALWAYS AS
                    (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) STORED,
  alerted         boolean NOT NULL DEFAULT false,
  ran_alone       boolean NOT NULL DEFAULT false,
  attempts        integer NOT NULL DEFAULT 0,
  failures        integer NOT NULL DEFAULT 0,
  duplicates      integer NOT NULL DEFAULT 0,
  postponements   integer NOT NULL DEFAULT 0,
  crashes         integer NOT NULL DEFAULT 0,
  occurred_at     timestamptz,
  received_at     timestamptz NOT NULL DEFAULT now(),
  updated_at      timestamptz NOT NULL DEFAULT clock_timestamp(),
  due_at          timestamptz,
  backoff_until   timestamptz,
  leased_until    timestamptz,
  postponed_since timestamptz,
  waits_for       text COLLATE "C",
  errors          jsonb NOT NULL DEFAULT '[]',
  result          text,
  headers         text,
  body            bytea,
  PRIMARY KEY (source, id),
  CONSTRAINT event_has_identity CHECK (source <> '' AND id <> ''),
  CONSTRAINT event_status_is_known CHECK (status IN ('pending', 'completed', 'skipped', 'failed')),
  CONSTRAINT event_reason_is_known CHECK (reason IN ('unhandled', 'stale', 'once', 'mode', 'handler', 'manual')),
  CONSTRAINT only_skipped_events_have_a_reason CHECK ((status = 'skipped') = (reason IS NOT NULL)),
  CONSTRAINT only_completed_events_have_a_result CHECK (result IS NULL OR status = 'completed'),
  CONSTRAINT only_pending_events_are_due CHECK ((status = 'pending') = (due_at IS NOT NULL)),
  CONSTRAINT only_pending_events_wait CHECK (status = 'pending' OR (backoff_until, leased_until, waits_for) IS NULL),
  CONSTRAINT events_to_run_keep_their_body CHECK (status IN ('completed', 'skipped') OR (body, headers) IS NOT NULL),
  CONSTRAINT event_counts_are_not_negative CHECK (least(attempts, failures, duplicates, postponements, crashes) >= 0)
);

DO $$ BEGIN
  EXECUTE 'ALTER TABLE "hookonce_released".events ALTER body SET COMPRESSION lz4';
EXCEPTION WHEN syntax_error OR feature_not_supported THEN
END $$;

CREATE INDEX events_received ON "hookonce_released".events (received_at);

CREATE INDEX events_due ON "hookonce_released".events (due_at) WHERE status = 'pending';

CREATE INDEX events_failed ON "hookonce_released".events (received_at) WHERE status = 'failed';

CREATE INDEX events_unhandled ON "hookonce_released".events (source, type, received_at) WHERE reason = 'unhandled';

CREATE INDEX events_to_prune ON "hookonce_released".events (updated_at)
   WHERE status IN ('completed', 'skipped') AND body IS NOT NULL;

CREATE TABLE "hookonce_released".messages (
  id             uuid PRIMARY KEY,
  kind           text COLLATE "C" NOT NULL,
  key            text,
  source         text COLLATE "C",
  event_id       text COLLATE "C",
  status         text NOT NULL DEFAULT 'pending',
  ran_alone      boolean NOT NULL DEFAULT false,
  attempts       integer NOT NULL DEFAULT 0,
  postponements  integer NOT NULL DEFAULT 0,
  crashes        integer NOT NULL DEFAULT 0,
  created_at     timestamptz NOT NULL DEFAULT now(),
  updated_at     timestamptz NOT NULL DEFAULT clock_timestamp(),
  first_tried_at timestamptz,
  due_at         timestamptz,
  lease          uuid,
  leased_until   timestamptz,
  errors         jsonb NOT NULL DEFAULT '[]',
  payload        text,
  CONSTRAINT message_status_is_known CHECK (status IN ('pending', 'sent', 'skipped', 'failed')),
  CONSTRAINT only_pending_messages_are_due CHECK ((status = 'pending') = (due_at IS NOT NULL)),
  CONSTRAINT only_pending_messages_are_leased CHECK (lease IS NULL OR status = 'pending'),
  CONSTRAINT message_lease_has_an_end CHECK ((lease IS NULL) = (leased_until IS NULL)),
  CONSTRAINT messages_to_send_keep_their_payload CHECK (status IN ('sent', 'skipped') OR payload IS NOT NULL),
  CONSTRAINT message_origin_is_whole CHECK ((source IS NULL) = (event_id IS NULL)),
  CONSTRAINT message_counts_are_not_negative CHECK (least(attempts, postponements, crashes) >= 0)
);

CREATE INDEX messages_created ON "hookonce_released".messages (created_at);

CREATE INDEX messages_due ON "hookonce_released".messages (due_at) WHERE status = 'pending';

CREATE INDEX messages_failed ON "hookonce_released".messages (created_at) WHERE status = 'failed';

CREATE INDEX messages_to_prune ON "hookonce_released".messages (updated_at)
   WHERE status IN ('sent', 'skipped') AND payload IS NOT NULL;

CREATE INDEX messages_to_delete ON "hookonce_released".messages (created_at) WHERE payload IS NULL AND key IS NULL;

CREATE TABLE "hookonce_released".once_keys (
  key      text COLLATE "C" PRIMARY KEY,
  source   text COLLATE "C",
  event_id text COLLATE "C",
  taken_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE "hookonce_released".latest_keys (
  source  text COLLATE "C" NOT NULL,
  key     text COLLATE "C" NOT NULL,
  time_ns numeric NOT NULL,
  version bigint NOT NULL,
  events  jsonb NOT NULL,
  PRIMARY KEY (source, key)
);

CREATE TABLE "hookonce_released".alerts (
  id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  attempts integer NOT NULL DEFAULT 0 CHECK (attempts >= 0),
  due_at   timestamptz NOT NULL DEFAULT now(),
  alert    text NOT NULL
);

CREATE TABLE "hookonce_released".marks (
  name text COLLATE "C" PRIMARY KEY,
  at   timestamptz NOT NULL
);

CREATE FUNCTION "hookonce_released".begin_work(p_deadline_ms text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  unused text;
BEGIN
  -- PGlite hangs for good once its idle timeout has fired.
  IF strpos(version(), 'wasm') > 0 THEN
    RETURN NULL;
  END IF;
  IF current_setting('statement_timeout') = '0' THEN
    unused := set_config('statement_timeout', p_deadline_ms, true);
  ELSIF current_setting('statement_timeout')::interval > p_deadline_ms::int * interval '1 millisecond' THEN
    unused := set_config('statement_timeout', p_deadline_ms, true);
  END IF;
  IF current_setting('idle_in_transaction_session_timeout') = '0' THEN
    unused := set_config('idle_in_transaction_session_timeout', p_deadline_ms, true);
  ELSIF current_setting('idle_in_transaction_session_timeout')::interval > p_deadline_ms::int * interval '1 millisecond' THEN
    unused := set_config('idle_in_transaction_session_timeout', p_deadline_ms, true);
  END IF;
  -- Neither timeout covers a host that vanishes halfway through sending a statement. These notice it in 45 s.
  unused := set_config('tcp_keepalives_idle', '15', true) || set_config('tcp_keepalives_interval', '10', true)
    || set_config('tcp_keepalives_count', '3', true);
  -- With this off, a crash would lose commits that were acknowledged.
  IF current_setting('synchronous_commit') = 'off' THEN
    unused := set_config('synchronous_commit', 'on', true);
  END IF;
  -- Past 30 s, statement_timeout frees a dead client's locks too late. From version 14, on Linux, the server can look.
  IF p_deadline_ms::int > 30000 THEN
    IF current_setting('client_connection_check_interval', true) = '0' AND strpos(version(), 'linux') > 0 THEN
      unused := set_config('client_connection_check_interval', '5000', true);
    END IF;
  END IF;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released".try_lock_event(p_source text, p_id text) RETURNS boolean LANGUAGE sql AS $$
  SELECT pg_try_advisory_xact_lock(hashtextextended(p_id, hashtextextended(p_source, hashtextextended('"hookonce_released"', 0))))
$$;

CREATE FUNCTION "hookonce_released".read_keys(p_source text, p_keys jsonb, p_busy text)
RETURNS json LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  taken boolean;
  latest json;
  p_time numeric := p_keys #>> '{latest,time}';
BEGIN
  IF p_keys ? 'once' THEN
    taken := EXISTS (SELECT FROM "hookonce_released".once_keys WHERE key = p_keys ->> 'once');
  END IF;
  IF p_time IS NOT NULL AND p_busy IS NULL THEN
    SELECT json_build_object('version', l.version, 'isNewer', l.time_ns > p_time, 'ties', (
      SELECT coalesce(json_agg(json_build_object(
        'type', t.type, 'ran', t.ran, 'headers', e.headers, 'body', encode(e.body, 'base64'))), '[]')
      FROM jsonb_to_recordset(l.events) AS t(id text, type text, ran boolean)
      LEFT JOIN LATERAL (SELECT * FROM "hookonce_released".events WHERE source = l.source AND id = t.id LIMIT 1) e ON true
      WHERE l.time_ns = p_time))
    INTO latest FROM "hookonce_released".latest_keys l WHERE l.source = p_source AND l.key = p_keys #>> '{latest,key}';
  END IF;
  RETURN json_build_object('busy', p_busy, 'onceIsTaken', taken IS TRUE, 'latest', latest);
END $$;

CREATE FUNCTION "hookonce_released".claim_keys(p_source text, p_keys jsonb) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
  busy text;
BEGIN
  FOR place IN 0..jsonb_array_length(p_keys -> 'locks') - 1 LOOP
    CONTINUE WHEN pg_try_advisory_xact_lock(
      hashtextextended(p_keys -> 'locks' ->> place, hashtextextended('"hookonce_released"', 1)));
    busy := p_keys -> 'locks' ->> place;
    EXIT;
  END LOOP;
  IF p_keys ?| '{once,latest}' THEN
    RETURN "hookonce_released".read_keys(p_source, p_keys, busy);
  END IF;
  RETURN json_build_object('busy', busy, 'onceIsTaken', false, 'latest', NULL);
END $$;

CREATE FUNCTION "hookonce_released".claim_events(p_source text, p_events jsonb) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  p_id text;
  won boolean;
  stored json;
  is_finished boolean;
  keys json;
  token text;
  claims json[];
BEGIN
  FOR place IN 0..jsonb_array_length(p_events) - 1 LOOP
    p_id := p_events -> place ->> 'id';
    won := "hookonce_released".try_lock_event(p_source, p_id);
    SELECT finished, json_build_object('status', status, 'reason', reason, 'result', result, 'attempts', attempts,
                                       'due', coalesce(due_at <= clock_timestamp(), true))
      INTO is_finished, stored FROM "hookonce_released".events WHERE source = p_source AND id = p_id;
    won := won AND is_finished IS NOT TRUE;
    keys := NULL;
    IF won THEN
      token := pg_current_xact_id();
      IF p_events -> place ? 'keys' THEN
        keys := "hookonce_released".claim_keys(p_source, p_events -> place -> 'keys');
      END IF;
    END IF;
    claims[place] := json_build_object('won', won, 'stored', stored, 'keys', keys);
  END LOOP;
  RETURN json_build_object('token', token, 'claims', claims);
END $$;

CREATE FUNCTION "hookonce_released".confirm_claim(p_token text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  IF pg_current_xact_id_if_assigned()::text IS DISTINCT FROM p_token THEN
    RAISE 'The handler ended the transaction that claimed its event. Remove its COMMIT or ROLLBACK.'
      USING ERRCODE = 'invalid_transaction_termination';
  END IF;
  -- No timeout covers COMMIT, so the handler's deferred checks, which can wait for locks, are run here.
  SET CONSTRAINTS ALL IMMEDIATE;
  -- The handler may have turned this off for a write of its own.
  IF current_setting('synchronous_commit') = 'off' THEN
    PERFORM set_config('synchronous_commit', 'on', true);
  END IF;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released".end_claim(p_token text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  holder integer;
BEGIN
  SELECT pid INTO holder FROM pg_stat_activity
  WHERE backend_xid = p_token::xid8::xid AND (query NOT ILIKE 'commit%' OR wait_event = 'ClientRead');
  IF pg_terminate_backend(holder) THEN
    FOR pause IN 1..100 LOOP
      EXIT WHEN NOT EXISTS (SELECT FROM pg_locks WHERE pid = holder);
      PERFORM pg_sleep(0.01);
    END LOOP;
  END IF;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released".add_messages(p_source text, p_messages json) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO "hookonce_released".messages (id, kind, key, payload, due_at, source, event_id)
  SELECT id, kind, key, payload, clock_timestamp() + "delayMs" * interval '1 millisecond', p_source, "eventId"
  FROM json_to_recordset(p_messages) AS m(id uuid, kind text, key text, payload text, "delayMs" float8, "eventId" text)
  ON CONFLICT DO NOTHING;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released".finish_stored_events(p_source text, p_events json, p_bodies bytea)
RETURNS integer LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  places tid[] := ARRAY(
    SELECT (SELECT ctid FROM "hookonce_released".events e WHERE e.source = p_source AND e.id = r.id FOR UPDATE) FROM json_to_recordset(p_events) AS r(
    id text, type text, time timestamptz, headers text, start int, length int, status text, reason text, result text));
  updated integer;
BEGIN
  UPDATE "hookonce_released".events e SET
    type = r.type, occurred_at = r.time, headers = coalesce(r.headers, e.headers), body = coalesce(substr(p_bodies, start + 1, length), e.body),
    status = r.status, reason = r.reason, result = r.result, attempts = e.attempts + (r.status = 'completed')::int,
    due_at = NULL, backoff_until = NULL, leased_until = NULL, waits_for = NULL, postponed_since = NULL,
    updated_at = clock_timestamp()
  FROM (SELECT *, places[row_number() OVER ()] AS place FROM json_to_recordset(p_events) AS r(
    id text, type text, time timestamptz, headers text, start int, length int, status text, reason text, result text)) r
  WHERE e.ctid = r.place AND NOT e.finished AND r.reason IS DISTINCT FROM 'unhandled';
  GET DIAGNOSTICS updated = ROW_COUNT;
  RETURN updated;
END $$;

CREATE FUNCTION "hookonce_released".finish_events(
  p_token text, p_source text, p_count integer, p_events json, p_bodies bytea, p_messages json
) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  unused text := "hookonce_released".confirm_claim(p_token);
  inserted integer;
BEGIN
  INSERT INTO "hookonce_released".events (source, id, type, occurred_at, headers, body, status, reason, result, attempts)
  SELECT p_source, id, type, time, headers, substr(p_bodies, start + 1, length), status, reason, result, (status = 'completed')::int
  FROM json_to_recordset(p_events) AS r(
    id text, type text, time timestamptz, headers text, start int, length int, status text, reason text, result text) WHERE length IS NOT NULL
  ON CONFLICT DO NOTHING;
  GET DIAGNOSTICS inserted = ROW_COUNT;
  IF inserted < p_count THEN
    IF inserted + "hookonce_released".finish_stored_events(p_source, p_events, p_bodies) < p_count THEN
      RAISE 'Another attempt settled this event first.' USING ERRCODE = 'serialization_failure';
    END IF;
  END IF;
  IF p_messages IS NOT NULL THEN
    unused := "hookonce_released".add_messages(p_source, p_messages);
  END IF;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released".take_once_key(p_key text, p_source text, p_id text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO "hookonce_released".once_keys (key, source, event_id) VALUES (p_key, p_source, p_id) ON CONFLICT DO NOTHING;
  IF NOT FOUND THEN
    RAISE 'Another attempt took this once key first.' USING ERRCODE = 'serialization_failure';
  END IF;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released".advance_latest_key(
  p_source text, p_key text, p_time numeric, p_version bigint, p_event jsonb
) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO "hookonce_released".latest_keys AS l (source, key, time_ns, version, events)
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
END $$;

CREATE FUNCTION "hookonce_released".store_event(
  p_source text, p_id text, p_type text, p_occurred_at timestamptz, p_headers text, p_body bytea,
  p_reason text, p_leased_until timestamptz
) RETURNS json LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  p_status text := CASE WHEN p_reason IS NULL THEN 'pending' ELSE 'skipped' END;
  stored record;
  is_copy boolean := false;
BEGIN
  LOOP
    INSERT INTO "hookonce_released".events (source, id, type, occurred_at, headers, body, status, reason, due_at, leased_until)
    VALUES (p_source, p_id, p_type, p_occurred_at, p_headers, p_body, p_status, p_reason,
            CASE WHEN p_reason IS NULL THEN now() END, p_leased_until)
    ON CONFLICT DO NOTHING;
    EXIT WHEN FOUND;

    SELECT status, reason, result, finished, due_at <= clock_timestamp() AS due
      INTO stored FROM "hookonce_released".events WHERE source = p_source AND id = p_id;
    CONTINUE WHEN NOT FOUND;
    IF stored.finished OR stored.due OR p_reason IS NOT NULL THEN
      RETURN json_build_object('isCopy', true, 'state', to_json(stored));
    END IF;

    UPDATE "hookonce_released".events SET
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
END $$;

CREATE FUNCTION "hookonce_released".store_events(p_source text, p_count integer, p_events json, p_bodies bytea, p_lease_ms float8)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  lease_end timestamptz := clock_timestamp() + p_lease_ms * interval '1 millisecond';
  inserted text[];
  e record;
  answers json[];
BEGIN
  WITH added AS (
    INSERT INTO "hookonce_released".events (source, id, type, occurred_at, headers, body, status, reason, due_at, leased_until)
    SELECT p_source, id, type, time, headers, substr(p_bodies, start + 1, length), status, reason, CASE WHEN reason IS NULL THEN now() END, lease_end
    FROM json_to_recordset(p_events) AS r(
    id text, type text, time timestamptz, headers text, start int, length int, status text, reason text, result text)
    ON CONFLICT DO NOTHING RETURNING id)
  SELECT ARRAY(SELECT id FROM added) INTO inserted;
  IF cardinality(inserted) = p_count THEN
    RETURN NULL;
  END IF;
  FOR e IN SELECT *, substr(p_bodies, start + 1, length) AS body FROM json_to_recordset(p_events) AS r(
    id text, type text, time timestamptz, headers text, start int, length int, status text, reason text, result text) LOOP
    answers := array_append(answers, CASE WHEN e.id <> ALL (inserted) THEN
      "hookonce_released".store_event(p_source, e.id, e.type, e.time, e.headers, e.body, e.reason, lease_end) END);
    inserted := array_remove(inserted, e.id);
  END LOOP;
  RETURN to_json(answers);
END $$;

CREATE FUNCTION "hookonce_released".find_finished(p_source text, p_ids json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  RETURN (
    SELECT json_agg((SELECT to_json(ARRAY[status, reason, result]) FROM "hookonce_released".events e
                     WHERE e.source = p_source AND e.id = wanted.id AND finished))
    FROM json_array_elements_text(p_ids) AS wanted(id));
END $$;

CREATE FUNCTION "hookonce_released".append_error(errors jsonb, error jsonb) RETURNS jsonb LANGUAGE sql AS $$
  SELECT CASE WHEN jsonb_array_length(errors) < 25 THEN errors ELSE errors - 1 END
    || jsonb_build_array(error || jsonb_build_object('at', clock_timestamp()))
$$;

CREATE FUNCTION "hookonce_released".nobody_has_event(p_source text, p_id text, p_leased_until timestamptz)
RETURNS boolean LANGUAGE sql AS $$
  SELECT CASE WHEN p_leased_until IS NULL THEN true WHEN p_leased_until > now() THEN false
    ELSE "hookonce_released".try_lock_event(p_source, p_id) END
$$;

CREATE FUNCTION "hookonce_released".lease_events(p_limit integer, p_lease_ms float8, p_postponed_before timestamptz, p_crashes_to_suspect integer, p_patterns text[], p_busy_locks text[], p_max_bytes bigint)
RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off SET TimeZone = 'UTC' AS $$
DECLARE
  due tid[] := ARRAY(
    SELECT place FROM (SELECT place, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS bytes_before FROM (
      SELECT ctid AS place, octet_length(body) AS size FROM "hookonce_released".events
      WHERE status = 'pending' AND due_at <= now()
      AND (postponements = 0 OR updated_at < coalesce(p_postponed_before, now() - interval '1 second')) AND "hookonce_released".nobody_has_event(source, id, leased_until)
        AND (waits_for IS NULL OR waits_for <> ALL (p_busy_locks)) AND source || chr(10) || type LIKE ANY (p_patterns)
      ORDER BY due_at LIMIT p_limit FOR UPDATE SKIP LOCKED) oldest) sized
    WHERE p_max_bytes IS NULL OR bytes_before < p_max_bytes);
  answer text;
BEGIN
  WITH leased AS (
    UPDATE "hookonce_released".events SET leased_until = clock_timestamp() + p_lease_ms * interval '1 millisecond', crashes = crashes + (leased_until IS NOT NULL AND (crashes < p_crashes_to_suspect OR ran_alone))::int, ran_alone = false WHERE ctid = ANY (due) RETURNING *)
  SELECT coalesce(json_agg(json_build_object(
    'source', source, 'id', id, 'type', type, 'occurredAt', occurred_at, 'headers', headers,
    'body', encode(body, 'base64'), 'crashes', crashes, 'waitsFor', waits_for) ORDER BY due_at), '[]')
  INTO answer FROM leased;
  RETURN answer;
END $$;

CREATE FUNCTION "hookonce_released".lease_messages(p_limit integer, p_lease_ms float8, p_postponed_before timestamptz, p_crashes_to_suspect integer, p_kinds text[])
RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off AS $$
DECLARE
  due tid[] := ARRAY(
    SELECT ctid FROM "hookonce_released".messages
    WHERE status = 'pending' AND due_at <= now()
      AND (postponements = 0 OR updated_at < coalesce(p_postponed_before, now() - interval '1 second')) AND (leased_until IS NULL OR leased_until <= now()) AND kind = ANY (p_kinds)
    ORDER BY due_at LIMIT p_limit FOR UPDATE SKIP LOCKED);
  answer text;
BEGIN
  WITH leased AS (
    UPDATE "hookonce_released".messages SET
      lease = gen_random_uuid(), leased_until = clock_timestamp() + p_lease_ms * interval '1 millisecond',
      attempts = attempts + (leased_until IS NULL OR (crashes < p_crashes_to_suspect OR ran_alone))::int,
      first_tried_at = coalesce(first_tried_at, now()), crashes = crashes + (leased_until IS NOT NULL AND (crashes < p_crashes_to_suspect OR ran_alone))::int, ran_alone = false
    WHERE ctid = ANY (due) RETURNING *)
  SELECT coalesce(json_agg(json_build_object(
    'id', id, 'lease', lease, 'kind', kind, 'payload', payload, 'attempts', attempts, 'crashes', crashes,
    'postponements', postponements, 'source', source, 'eventId', event_id,
    'triedForMs', round(extract(epoch FROM clock_timestamp() - first_tried_at) * 1000)) ORDER BY due_at), '[]')
  INTO answer FROM leased;
  RETURN answer;
END $$;

CREATE TABLE "hookonce_released".hourly_counts (
  hour            timestamptz PRIMARY KEY,
  completed       bigint NOT NULL,
  skipped         bigint NOT NULL,
  failed          bigint NOT NULL,
  pending         bigint NOT NULL,
  duplicates      bigint NOT NULL,
  failed_attempts bigint NOT NULL
);

CREATE TABLE "hookonce_released".stale_hours (
  hour timestamptz,
  id   bigint GENERATED ALWAYS AS IDENTITY,
  PRIMARY KEY (hour, id)
);

CREATE FUNCTION "hookonce_released".mark_hour_stale() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO "hookonce_released".stale_hours (hour)
  SELECT DISTINCT date_trunc('hour', at, 'UTC') FROM (VALUES (OLD.received_at), (NEW.received_at)) AS changed(at)
  WHERE at IS NOT NULL;
  RETURN NULL;
END $$;

CREATE TRIGGER count_insert AFTER INSERT ON "hookonce_released".events FOR EACH ROW
WHEN (NEW.received_at < date_trunc('hour', clock_timestamp() - interval '5 minutes', 'UTC'))
EXECUTE FUNCTION "hookonce_released".mark_hour_stale();

CREATE TRIGGER count_update AFTER UPDATE OF status, duplicates, failures, received_at ON "hookonce_released".events FOR EACH ROW
WHEN (least(OLD.received_at, NEW.received_at) < date_trunc('hour', clock_timestamp() - interval '5 minutes', 'UTC'))
EXECUTE FUNCTION "hookonce_released".mark_hour_stale();

CREATE TRIGGER count_delete AFTER DELETE ON "hookonce_released".events FOR EACH ROW
WHEN (OLD.received_at < date_trunc('hour', clock_timestamp() - interval '5 minutes', 'UTC'))
EXECUTE FUNCTION "hookonce_released".mark_hour_stale();

CREATE FUNCTION "hookonce_released".count_next_hour() RETURNS boolean LANGUAGE plpgsql SET jit = off AS $$
DECLARE
  wanted timestamptz;
BEGIN
  IF NOT pg_try_advisory_xact_lock(hashtextextended('"hookonce_released"', 2)) THEN
    RETURN false;
  END IF;
  wanted := least(
    (SELECT min(hour) FROM "hookonce_released".stale_hours),
    (SELECT date_trunc('hour', min(received_at), 'UTC') FROM "hookonce_released".events
     WHERE received_at >= (SELECT coalesce(max(hour) + interval '1 hour', '-infinity') FROM "hookonce_released".hourly_counts)));
  IF wanted IS NULL OR wanted > now() - interval '70 minutes' THEN
    RETURN false;
  END IF;
  WITH seen AS (DELETE FROM "hookonce_released".stale_hours WHERE hour = wanted)
  INSERT INTO "hookonce_released".hourly_counts
  SELECT wanted, count(*) FILTER (WHERE status = 'completed'), count(*) FILTER (WHERE status = 'skipped'),
        count(*) FILTER (WHERE status = 'failed'), count(*) FILTER (WHERE status = 'pending'),
        coalesce(sum(e.duplicates), 0), coalesce(sum(e.failures), 0)
  FROM "hookonce_released".events e WHERE received_at >= wanted AND received_at < wanted + interval '1 hour'
  ON CONFLICT (hour) DO UPDATE SET
    completed = excluded.completed, skipped = excluded.skipped, failed = excluded.failed, pending = excluded.pending,
    duplicates = excluded.duplicates, failed_attempts = excluded.failed_attempts;
  RETURN true;
END $$;

CREATE FUNCTION "hookonce_released".counts_since(p_since timestamptz) RETURNS TABLE (
  day date, completed bigint, skipped bigint, failed bigint, pending bigint, duplicates bigint, failed_attempts bigint
) LANGUAGE sql STABLE SET jit = off AS $$
  WITH unusable AS (
    SELECT hour FROM "hookonce_released".stale_hours
    UNION SELECT date_trunc('hour', p_since, 'UTC') WHERE date_trunc('hour', p_since, 'UTC') < p_since
  ), live(since, until) AS (
    SELECT greatest(hour, p_since), hour + interval '1 hour' FROM unusable WHERE hour < (SELECT coalesce(max(hour) + interval '1 hour', '-infinity') FROM "hookonce_released".hourly_counts)
    UNION ALL SELECT greatest((SELECT coalesce(max(hour) + interval '1 hour', '-infinity') FROM "hookonce_released".hourly_counts), p_since), 'infinity'
  ), parts AS (
    SELECT (hour AT TIME ZONE 'UTC')::date AS day, completed, skipped, failed, pending, duplicates, failed_attempts
    FROM "hookonce_released".hourly_counts WHERE hour >= p_since AND hour NOT IN (SELECT hour FROM unusable)
    UNION ALL SELECT counted.* FROM live, LATERAL (
      SELECT (received_at AT TIME ZONE 'UTC')::date, count(*) FILTER (WHERE status = 'completed'), count(*) FILTER (WHERE status = 'skipped'),
        count(*) FILTER (WHERE status = 'failed'), count(*) FILTER (WHERE status = 'pending'),
        coalesce(sum(e.duplicates), 0), coalesce(sum(e.failures), 0)
      FROM "hookonce_released".events e WHERE received_at >= since AND received_at < until GROUP BY 1) counted
  )
  SELECT day, sum(completed)::bigint, sum(skipped)::bigint, sum(failed)::bigint, sum(pending)::bigint,
    sum(duplicates)::bigint, sum(failed_attempts)::bigint
  FROM parts GROUP BY day HAVING sum(completed + skipped + failed + pending) > 0
$$;

CREATE VIEW "hookonce_released".daily_counts AS SELECT * FROM "hookonce_released".counts_since('-infinity');

INSERT INTO "hookonce_released".hookonce_migrations (version, name, breaking) VALUES (1, 'initial', false);

ALTER TABLE "hookonce_released".events ADD COLUMN IF NOT EXISTS tenant text COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN IF NOT EXISTS handler text COLLATE "C", ADD COLUMN IF NOT EXISTS cut_overs text[], ADD COLUMN IF NOT EXISTS is_moved boolean NOT NULL DEFAULT false, ADD COLUMN IF NOT EXISTS is_confirmed boolean NOT NULL DEFAULT false;

ALTER TABLE "hookonce_released".once_keys ADD COLUMN IF NOT EXISTS tenant text COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN IF NOT EXISTS cut_overs text[];

ALTER TABLE "hookonce_released".latest_keys ADD COLUMN IF NOT EXISTS tenant text COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN IF NOT EXISTS cut_overs text[];

ALTER TABLE "hookonce_released".messages ADD COLUMN IF NOT EXISTS tenant text COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN IF NOT EXISTS cut_overs text[], ADD COLUMN IF NOT EXISTS due_since timestamptz;

ALTER TABLE "hookonce_released".alerts ADD COLUMN IF NOT EXISTS grouped_as text COLLATE "C", ADD COLUMN IF NOT EXISTS logged_at timestamptz;

CREATE OR REPLACE FUNCTION "hookonce_released".begin_work(p_deadline_ms text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  unused text;
BEGIN
  LOCK TABLE "hookonce_released".events IN ACCESS SHARE MODE;
  -- PGlite hangs for good once its idle timeout has fired.
  IF strpos(version(), 'wasm') > 0 THEN
    RETURN NULL;
  END IF;
  IF current_setting('statement_timeout') = '0' THEN
    unused := set_config('statement_timeout', p_deadline_ms, true);
  ELSIF current_setting('statement_timeout')::interval > p_deadline_ms::int * interval '1 millisecond' THEN
    unused := set_config('statement_timeout', p_deadline_ms, true);
  END IF;
  IF current_setting('idle_in_transaction_session_timeout') = '0' THEN
    unused := set_config('idle_in_transaction_session_timeout', p_deadline_ms, true);
  ELSIF current_setting('idle_in_transaction_session_timeout')::interval > p_deadline_ms::int * interval '1 millisecond' THEN
    unused := set_config('idle_in_transaction_session_timeout', p_deadline_ms, true);
  END IF;
  -- Neither timeout covers a host that vanishes halfway through sending a statement. These notice it in 45 s.
  unused := set_config('tcp_keepalives_idle', '15', true) || set_config('tcp_keepalives_interval', '10', true)
    || set_config('tcp_keepalives_count', '3', true);
  -- With this off, a crash would lose commits that were acknowledged.
  IF current_setting('synchronous_commit') = 'off' THEN
    unused := set_config('synchronous_commit', 'on', true);
  END IF;
  -- Past 30 s, statement_timeout frees a dead client's locks too late. From version 14, on Linux, the server can look.
  IF p_deadline_ms::int > 30000 THEN
    IF current_setting('client_connection_check_interval', true) = '0' AND strpos(version(), 'linux') > 0 THEN
      unused := set_config('client_connection_check_interval', '5000', true);
    END IF;
  END IF;
  RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released".store_events(p_source text, p_count integer, p_events json, p_bodies bytea, p_lease_ms float8)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  lease_end timestamptz := NULL;
  inserted text[];
  e record;
  answers json[];
BEGIN
  WITH added AS (
    INSERT INTO "hookonce_released".events (source, id, type, occurred_at, headers, body, status, reason, due_at, leased_until)
    SELECT p_source, id, type, time, headers, substr(p_bodies, start + 1, length), status, reason, CASE WHEN reason IS NULL THEN now() END, lease_end
    FROM json_to_recordset(p_events) AS r(
    id text, type text, time timestamptz, headers text, start int, length int, status text, reason text, result text)
    ON CONFLICT DO NOTHING RETURNING id)
  SELECT ARRAY(SELECT id FROM added) INTO inserted;
  IF cardinality(inserted) = p_count THEN
    RETURN NULL;
  END IF;
  FOR e IN SELECT *, substr(p_bodies, start + 1, length) AS body FROM json_to_recordset(p_events) AS r(
    id text, type text, time timestamptz, headers text, start int, length int, status text, reason text, result text) LOOP
    answers := array_append(answers, CASE WHEN e.id <> ALL (inserted) THEN
      "hookonce_released".store_event(p_source, e.id, e.type, e.time, e.headers, e.body, e.reason, lease_end) END);
    inserted := array_remove(inserted, e.id);
  END LOOP;
  RETURN to_json(answers);
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released".claim_events(p_source text, p_events jsonb) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  p_id text;
  won boolean;
  stored json;
  is_finished boolean;
  keys json;
  token text;
  claims json[];
BEGIN
  FOR place IN 0..jsonb_array_length(p_events) - 1 LOOP
    p_id := p_events -> place ->> 'id';
    won := "hookonce_released".try_lock_event(p_source, p_id);
    SELECT finished OR (status = 'pending' AND leased_until IS NULL), json_build_object('status', status, 'reason', reason, 'result', result, 'attempts', attempts,
                                       'due', coalesce(due_at <= clock_timestamp(), true))
      INTO is_finished, stored FROM "hookonce_released".events WHERE source = p_source AND id = p_id;
    won := won AND is_finished IS NOT TRUE;
    keys := NULL;
    IF won THEN
      token := pg_current_xact_id();
      IF p_events -> place ? 'keys' THEN
        keys := "hookonce_released".claim_keys(p_source, p_events -> place -> 'keys');
      END IF;
    END IF;
    claims[place] := json_build_object('won', won, 'stored', stored, 'keys', keys);
  END LOOP;
  RETURN json_build_object('token', token, 'claims', claims);
END $$;

CREATE UNIQUE INDEX events_key ON "hookonce_released".events (source, id, tenant);

CREATE UNIQUE INDEX once_keys_key ON "hookonce_released".once_keys (key, tenant);

CREATE UNIQUE INDEX latest_keys_key ON "hookonce_released".latest_keys (source, key, tenant);

CREATE INDEX events_by_group ON "hookonce_released".events (source, type, tenant, hashtextextended(coalesce(handler, '') || chr(10) || coalesce(waits_for, ''), 0), due_at) WHERE due_at IS NOT NULL;

CREATE INDEX messages_by_group ON "hookonce_released".messages (kind, tenant, due_at) WHERE due_at IS NOT NULL;

CREATE INDEX events_by_tenant ON "hookonce_released".events (nullif(tenant, ''), received_at) WHERE nullif(tenant, '') IS NOT NULL;

CREATE INDEX messages_by_tenant ON "hookonce_released".messages (nullif(tenant, ''), created_at) WHERE nullif(tenant, '') IS NOT NULL;

CREATE INDEX alerts_to_group ON "hookonce_released".alerts (id) WHERE grouped_as IS NULL;

CREATE INDEX alerts_to_log ON "hookonce_released".alerts (id) WHERE logged_at IS NULL;

CREATE OR REPLACE FUNCTION "hookonce_released".begin_work(p_deadline_ms text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  unused text;
BEGIN
  -- PGlite hangs for good once its idle timeout has fired.
  IF strpos(version(), 'wasm') > 0 THEN
    RETURN NULL;
  END IF;
  IF current_setting('statement_timeout') = '0' THEN
    unused := set_config('statement_timeout', p_deadline_ms, true);
  ELSIF current_setting('statement_timeout')::interval > p_deadline_ms::int * interval '1 millisecond' THEN
    unused := set_config('statement_timeout', p_deadline_ms, true);
  END IF;
  IF current_setting('idle_in_transaction_session_timeout') = '0' THEN
    unused := set_config('idle_in_transaction_session_timeout', p_deadline_ms, true);
  ELSIF current_setting('idle_in_transaction_session_timeout')::interval > p_deadline_ms::int * interval '1 millisecond' THEN
    unused := set_config('idle_in_transaction_session_timeout', p_deadline_ms, true);
  END IF;
  -- Neither timeout covers a host that vanishes halfway through sending a statement. These notice it in 45 s.
  unused := set_config('tcp_keepalives_idle', '15', true) || set_config('tcp_keepalives_interval', '10', true)
    || set_config('tcp_keepalives_count', '3', true);
  -- With this off, a crash would lose commits that were acknowledged.
  IF current_setting('synchronous_commit') = 'off' THEN
    unused := set_config('synchronous_commit', 'on', true);
  END IF;
  -- Past 30 s, statement_timeout frees a dead client's locks too late. From version 14, on Linux, the server can look.
  IF p_deadline_ms::int > 30000 THEN
    IF current_setting('client_connection_check_interval', true) = '0' AND strpos(version(), 'linux') > 0 THEN
      unused := set_config('client_connection_check_interval', '5000', true);
    END IF;
  END IF;
  RETURN NULL;
END $$;

ALTER TABLE "hookonce_released".events DROP CONSTRAINT events_pkey, ADD CONSTRAINT events_pkey PRIMARY KEY USING INDEX events_key;

ALTER TABLE "hookonce_released".once_keys DROP CONSTRAINT once_keys_pkey, ADD CONSTRAINT once_keys_pkey PRIMARY KEY USING INDEX once_keys_key;

ALTER TABLE "hookonce_released".latest_keys DROP CONSTRAINT latest_keys_pkey, ADD CONSTRAINT latest_keys_pkey PRIMARY KEY USING INDEX latest_keys_key;

ALTER TABLE "hookonce_released".events RENAME body TO payload;

ALTER TABLE "hookonce_released".events ALTER finished DROP EXPRESSION, ALTER finished DROP NOT NULL;

ALTER TABLE "hookonce_released".events RENAME finished TO unused;

ALTER TABLE "hookonce_released".events DROP CONSTRAINT event_has_identity, DROP CONSTRAINT event_status_is_known, DROP CONSTRAINT event_reason_is_known, DROP CONSTRAINT only_skipped_events_have_a_reason, DROP CONSTRAINT only_completed_events_have_a_result, DROP CONSTRAINT only_pending_events_are_due, DROP CONSTRAINT only_pending_events_wait, DROP CONSTRAINT events_to_run_keep_their_body, DROP CONSTRAINT event_counts_are_not_negative;

ALTER TABLE "hookonce_released".messages DROP CONSTRAINT message_status_is_known, DROP CONSTRAINT only_pending_messages_are_due, DROP CONSTRAINT only_pending_messages_are_leased, DROP CONSTRAINT messages_to_send_keep_their_payload, DROP CONSTRAINT message_lease_has_an_end, DROP CONSTRAINT message_origin_is_whole, DROP CONSTRAINT message_counts_are_not_negative;

ALTER TABLE "hookonce_released".events
  ADD CONSTRAINT pending_events_keep_their_payload CHECK (payload IS NOT NULL OR due_at IS NULL) NOT VALID;

ALTER TABLE "hookonce_released".messages
  ADD CONSTRAINT pending_messages_keep_their_payload CHECK (payload IS NOT NULL OR due_at IS NULL) NOT VALID;

DROP TRIGGER count_insert ON "hookonce_released".events;

ALTER TABLE "hookonce_released".events SET (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 5000);

ALTER TABLE "hookonce_released".messages SET (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 5000);

CREATE TABLE "hookonce_released".cut_overs (
  source           text COLLATE "C" PRIMARY KEY,
  changes          text[] NOT NULL,
  provider_retries boolean NOT NULL,
  had_history      boolean NOT NULL,
  is_settled       boolean NOT NULL
);

CREATE TABLE "hookonce_released".workers (
  id         text COLLATE "C" PRIMARY KEY,
  seen_until timestamptz NOT NULL,
  abilities  text NOT NULL
);

CREATE TABLE "hookonce_released".failure_causes (
  id         text COLLATE "C" PRIMARY KEY,
  subject    text COLLATE "C" NOT NULL,
  pattern    text NOT NULL,
  alerted    integer NOT NULL,
  first_seen timestamptz NOT NULL DEFAULT clock_timestamp(),
  last_seen  timestamptz NOT NULL DEFAULT clock_timestamp()
);

CREATE FUNCTION "hookonce_released".event_lock(p_tenant text, p_source text, p_id text) RETURNS bigint LANGUAGE sql STABLE AS $$
  SELECT CASE p_tenant WHEN '' THEN hashtextextended(p_id, hashtextextended(p_source, hashtextextended('"hookonce_released"', 0)))
    ELSE ('x' || encode(sha256(convert_to('"hookonce_released"' || chr(10) || p_tenant || chr(10) || p_source || chr(10) || p_id, 'UTF8')), 'hex'))::bit(64)::bigint END
$$;

CREATE FUNCTION "hookonce_released".key_lock(p_name text) RETURNS bigint LANGUAGE sql STABLE AS $$
  SELECT CASE strpos(p_name, chr(10)) WHEN 0 THEN hashtextextended(p_name, hashtextextended('"hookonce_released"', 1))
    ELSE ('x' || encode(sha256(convert_to('"hookonce_released"' || p_name, 'UTF8')), 'hex'))::bit(64)::bigint END
$$;

CREATE FUNCTION "hookonce_released".source_lock(p_source text) RETURNS bigint LANGUAGE sql IMMUTABLE AS $$
  SELECT hashtextextended(p_source, hashtextextended('"hookonce_released"', 3))
$$;

CREATE FUNCTION "hookonce_released".nobody_has_event(p_tenant text, p_source text, p_id text, p_leased_until timestamptz) RETURNS boolean LANGUAGE sql AS $$
  SELECT CASE WHEN p_leased_until IS NULL THEN true WHEN p_leased_until > now() THEN false
    ELSE pg_try_advisory_xact_lock("hookonce_released".event_lock(p_tenant, p_source, p_id)) END
$$;

CREATE FUNCTION "hookonce_released".try_session_locks(p_names json) RETURNS text LANGUAGE sql AS $$
  SELECT coalesce(json_agg(name), '[]')::text FROM json_array_elements_text(p_names) AS name
  WHERE pg_try_advisory_lock("hookonce_released".key_lock(name))
$$;

CREATE FUNCTION "hookonce_released".move_locks_to_transaction(p_names json) RETURNS text LANGUAGE sql AS $$
  SELECT count(CASE WHEN pg_try_advisory_xact_lock(lock) THEN pg_advisory_unlock(lock) END)::text
  FROM json_array_elements_text(p_names) AS name, "hookonce_released".key_lock(name) AS lock
$$;

CREATE FUNCTION "hookonce_released".begin_shared(p_deadline_ms text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN "hookonce_released".begin_work(p_deadline_ms) || set_config('lock_timeout', '50', true);
END $$;

INSERT INTO "hookonce_released".marks (name, at) VALUES ('cut-over', now());

CREATE FUNCTION "hookonce_released".record_cut_over(p_source text, p_changes text[], p_provider_retries boolean) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_was_settled boolean; v_is_idle boolean;
BEGIN
  SELECT is_settled INTO v_was_settled FROM "hookonce_released".cut_overs WHERE source = p_source AND changes @> p_changes;
  IF v_was_settled THEN
    RETURN true;
  END IF;
  v_is_idle := pg_try_advisory_xact_lock("hookonce_released".source_lock(p_source));
  INSERT INTO "hookonce_released".cut_overs AS c (source, changes, provider_retries, is_settled, had_history)
  VALUES (p_source, p_changes, p_provider_retries, v_is_idle,
          NOT v_is_idle OR EXISTS (TABLE "hookonce_released".events) OR EXISTS (TABLE "hookonce_released".messages)
            OR EXISTS (SELECT FROM "hookonce_released".cut_overs WHERE source = '' AND had_history))
  ON CONFLICT (source) DO UPDATE SET
    changes = ARRAY(SELECT unnest(c.changes) UNION SELECT unnest(p_changes)),
    is_settled = v_is_idle OR (c.is_settled AND c.changes @> p_changes),
    had_history = c.had_history OR (excluded.had_history AND NOT c.changes @> p_changes)
  RETURNING is_settled INTO v_is_idle;
  IF v_was_settled IS NULL THEN
    UPDATE "hookonce_released".marks SET at = v_now WHERE name = 'cut-over';
  END IF;
  v_answer := v_is_idle;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".is_before_tenants(p_source text, p_cut_overs text[]) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
BEGIN
  v_answer := ('tenants' = ANY (p_cut_overs)) IS NOT TRUE OR (NOT 'payload tenants' = ANY (p_cut_overs)
    AND EXISTS (SELECT FROM "hookonce_released".cut_overs WHERE source = p_source AND 'payload tenants' = ANY (changes)));
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".check_snapshot() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  PERFORM FROM "hookonce_released".marks WHERE name = 'cut-over' FOR SHARE;
  RAISE SQLSTATE '55H02';
EXCEPTION WHEN SQLSTATE '55H02' THEN
  RETURN true;
END $$;

CREATE FUNCTION "hookonce_released".cut_overs_to_write(p_source text, p_changes text[]) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  c record;
BEGIN
  SELECT changes, provider_retries INTO c FROM "hookonce_released".cut_overs WHERE source = p_source;
  IF NOT FOUND OR c.changes <@ p_changes THEN
    RETURN c.changes;
  ELSIF c.provider_retries THEN
    RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
  END IF;
  RETURN p_changes;
END $$;

CREATE FUNCTION "hookonce_released".find_origin(p_source text, p_id text, p_may_be_later boolean) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  e record;
BEGIN
  SELECT tenant, headers, payload INTO e
  FROM "hookonce_released".events WHERE source = p_source AND id = p_id
    AND (is_moved OR (tenant = '' AND (p_may_be_later OR "hookonce_released".is_before_tenants(source, cut_overs)::boolean)))
  ORDER BY is_moved DESC LIMIT 1;
  v_answer := json_build_object(
    'source', p_source, 'tenant', coalesce(e.tenant, ''), 'headers', e.headers, 'body', encode(e.payload, 'base64'),
    'hasTenants', EXISTS (SELECT FROM "hookonce_released".cut_overs WHERE source = p_source AND 'tenants' = ANY (changes)));
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".find_earlier_events(p_tenant text, p_source text, p_id text, p_earlier_ids text[], p_changes text[]) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
BEGIN
  SELECT json_agg(json_build_object(
    'source', source, 'tenant', tenant, 'id', id, 'cutOvers', coalesce(cut_overs, '{}'), 'headers', headers, 'body', encode(payload, 'base64'))) INTO v_answer
  FROM (SELECT DISTINCT i, t FROM unnest(p_id || p_earlier_ids) i, unnest(ARRAY['', p_tenant]) t) wanted,
    LATERAL (SELECT * FROM "hookonce_released".events WHERE source = p_source AND id = i AND tenant = t LIMIT 1) e
  WHERE (cut_overs @> p_changes) IS NOT TRUE;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".find_earlier_once_key(p_tenant text, p_key text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
BEGIN
  SELECT "hookonce_released".find_origin(source, event_id, false) INTO v_answer
  FROM "hookonce_released".once_keys WHERE key = p_key AND tenant = '' AND "hookonce_released".is_before_tenants(source, cut_overs)::boolean;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".find_earlier_latest_key(p_tenant text, p_source text, p_key text, p_time numeric) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
BEGIN
  SELECT "hookonce_released".find_origin(source, events -> 0 ->> 'id', true) INTO v_answer
  FROM "hookonce_released".latest_keys WHERE source = p_source AND key = p_key AND tenant = '' AND "hookonce_released".is_before_tenants(source, cut_overs)::boolean
    AND (p_tenant = '' OR time_ns >= greatest(p_time, (
      SELECT time_ns FROM "hookonce_released".latest_keys WHERE source = p_source AND key = p_key AND tenant = p_tenant)));
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".find_earlier_message(p_id uuid) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
BEGIN
  SELECT "hookonce_released".find_origin(source, event_id, false) INTO v_answer
  FROM "hookonce_released".messages WHERE id = p_id AND tenant = '' AND "hookonce_released".is_before_tenants(source, cut_overs)::boolean;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".move_event(p_tenant text, p_source text, p_id text, p_from_tenant text, p_from_id text, p_changes text[]) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_row "hookonce_released".events; v_is_finished boolean;
BEGIN
  SELECT * INTO v_row FROM "hookonce_released".events
  WHERE source = p_source AND id = p_from_id AND tenant = p_from_tenant AND (cut_overs @> p_changes) IS NOT TRUE FOR UPDATE;
  IF NOT FOUND THEN
    RETURN true;
  END IF;
  SELECT (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) INTO v_is_finished FROM (SELECT v_row.status, v_row.reason) moved;
  DELETE FROM "hookonce_released".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND status <> 'completed'
    AND (v_row.status = 'completed' OR (NOT (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) AND (v_is_finished OR due_at IS NULL)));
  v_row.tenant := p_tenant;
  v_row.id := p_id;
  v_row.cut_overs := p_changes;
  v_row.is_moved := true;
  v_row.leased_until := NULL;
  v_row.waits_for := NULL;
  v_row.due_at := CASE WHEN v_row.due_at < v_now THEN v_now ELSE v_row.due_at END;
  INSERT INTO "hookonce_released".events SELECT v_row.* ON CONFLICT DO NOTHING;
  IF NOT FOUND AND v_row.status = 'completed' THEN
    RETURN false;
  END IF;
  DELETE FROM "hookonce_released".events WHERE source = p_source AND id = p_from_id AND tenant = p_from_tenant;
  v_answer := true;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".move_once_key(p_tenant text, p_key text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_row record;
BEGIN
  DELETE FROM "hookonce_released".once_keys WHERE key = p_key AND tenant = '' AND "hookonce_released".is_before_tenants(source, cut_overs)::boolean RETURNING * INTO v_row;
  IF FOUND THEN
    INSERT INTO "hookonce_released".once_keys (tenant, key, source, event_id, taken_at)
    VALUES (p_tenant, p_key, v_row.source, v_row.event_id, v_row.taken_at) ON CONFLICT DO NOTHING;
  END IF;
  v_answer := true;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".move_latest_key(p_tenant text, p_source text, p_key text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_row record;
BEGIN
  DELETE FROM "hookonce_released".latest_keys WHERE source = p_source AND key = p_key AND tenant = '' AND "hookonce_released".is_before_tenants(source, cut_overs)::boolean
  RETURNING * INTO v_row;
  IF FOUND THEN
    INSERT INTO "hookonce_released".latest_keys AS l (tenant, source, key, time_ns, version, events)
    VALUES (p_tenant, p_source, p_key, v_row.time_ns, 1, v_row.events)
    ON CONFLICT ON CONSTRAINT latest_keys_pkey DO UPDATE SET
      time_ns = excluded.time_ns, version = l.version + 1, events = excluded.events WHERE l.time_ns < excluded.time_ns;
  END IF;
  v_answer := true;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".check_transaction() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  IF current_setting('transaction_read_only') = 'on' THEN
    RAISE 'The transaction is read-only.' USING ERRCODE = 'read_only_sql_transaction';
  END IF;
  RETURN "hookonce_released".check_snapshot();
END $$;

CREATE FUNCTION "hookonce_released".read_latest_key(p_tenant text, p_source text, p_key text, p_time numeric)
RETURNS json LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  RETURN (
    SELECT json_build_object('version', l.version, 'isNewer', l.time_ns > p_time, 'ties', (
      SELECT coalesce(json_agg(json_build_object(
        'type', t.type, 'ran', t.ran, 'headers', e.headers, 'body', encode(e.payload, 'base64'))), '[]')
      FROM jsonb_to_recordset(l.events) AS t(id text, type text, ran boolean)
      LEFT JOIN LATERAL (SELECT * FROM "hookonce_released".events WHERE source = l.source AND id = t.id
                           AND tenant = ANY (ARRAY[p_tenant, '']) ORDER BY tenant DESC LIMIT 1) e ON true
      WHERE l.time_ns = p_time))
    FROM "hookonce_released".latest_keys l WHERE l.source = p_source AND l.key = p_key AND l.tenant = p_tenant);
END $$;

CREATE FUNCTION "hookonce_released".claim_keys(p_tenant text, p_source text, p_keys jsonb, p_has_tenants boolean)
RETURNS json LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_once text := p_keys ->> 'once';
  v_latest jsonb := p_keys -> 'latest';
  v_busy text;
  v_is_taken boolean := false;
  v_found json;
  v_earlier json;
BEGIN
  FOR index IN 0..jsonb_array_length(p_keys -> 'locks') - 1 LOOP
    CONTINUE WHEN pg_try_advisory_xact_lock("hookonce_released".key_lock(p_keys -> 'locks' ->> index));
    v_busy := p_keys -> 'locks' ->> index;
    EXIT;
  END LOOP;
  IF v_once IS NOT NULL THEN
    IF p_has_tenants THEN
      v_earlier := "hookonce_released".find_earlier_once_key(p_tenant, v_once);
    END IF;
    v_is_taken := EXISTS (SELECT FROM "hookonce_released".once_keys WHERE key = v_once AND tenant = p_tenant);
  ELSIF v_latest IS NOT NULL AND v_busy IS NULL THEN
    IF p_has_tenants THEN
      v_earlier := "hookonce_released".find_earlier_latest_key(p_tenant, p_source, v_latest ->> 'key', (v_latest ->> 'time')::numeric);
    END IF;
    v_found := "hookonce_released".read_latest_key(p_tenant, p_source, v_latest ->> 'key', (v_latest ->> 'time')::numeric);
  END IF;
  RETURN json_build_object('busy', v_busy, 'onceIsTaken', v_is_taken, 'latest', v_found, 'earlier', v_earlier);
END $$;

CREATE FUNCTION "hookonce_released".claim_event(p_tenant text, p_source text, p_id text, p_keys text, p_changes text, p_earlier_ids text, p_deadline_ms text)
RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET lock_timeout = '11s' AS $$
DECLARE
  v_won boolean := (p_deadline_ms IS NULL OR "hookonce_released".begin_work(p_deadline_ms) IS NULL) AND pg_try_advisory_xact_lock_shared("hookonce_released".source_lock(p_source)) AND (current_setting('transaction_isolation') || current_setting('transaction_read_only') = 'read committedoff'
    OR "hookonce_released".check_transaction())
    AND pg_try_advisory_xact_lock("hookonce_released".event_lock(p_tenant, p_source, p_id));
  e record;
  c record;
  v_keys json;
  v_earlier json;
BEGIN
  -- The usual case, in one read: a new event with no keys, from a source with no cut-over.
  IF v_won AND p_keys IS NULL AND p_changes = '{}' THEN
    PERFORM FROM "hookonce_released".events WHERE source = p_source AND id = p_id AND tenant = p_tenant UNION ALL SELECT FROM "hookonce_released".cut_overs WHERE source = p_source;
    IF NOT FOUND THEN
      RETURN '{"token":"' || pg_current_xact_id()::text || '"}';
    END IF;
  END IF;

  SELECT changes, had_history AS "hadHistory", p_earlier_ids IS NOT NULL OR EXISTS (SELECT FROM "hookonce_released".events
    WHERE source = p_source AND id = p_id AND tenant = '' AND (cut_overs @> cut_over.changes) IS NOT TRUE) OR EXISTS (SELECT FROM "hookonce_released".events
    WHERE source = p_source AND id = p_id AND tenant = p_tenant AND (cut_overs @> cut_over.changes) IS NOT TRUE)
    AS may_have_earlier INTO c FROM "hookonce_released".cut_overs cut_over WHERE source = p_source;
  IF c.may_have_earlier AND c.changes <@ p_changes::text[] THEN
    v_earlier := "hookonce_released".find_earlier_events(p_tenant, p_source, p_id, p_earlier_ids::text[], c.changes);
  END IF;
  SELECT status, reason, result, attempts, handler, coalesce(due_at <= clock_timestamp(), true) AS due,
    is_confirmed AS "isConfirmed", (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) AS finished INTO e FROM "hookonce_released".events WHERE source = p_source AND id = p_id AND tenant = p_tenant;
  IF NOT c.changes <@ p_changes::text[] THEN
    c.changes := "hookonce_released".cut_overs_to_write(p_source, p_changes::text[]);
    v_won := v_won AND e.status IS NULL;
  END IF;
  v_won := v_won AND e.finished IS NOT TRUE;
  IF v_won AND p_keys IS NOT NULL THEN
    v_keys := "hookonce_released".claim_keys(p_tenant, p_source, p_keys::jsonb, 'tenants' = ANY (c.changes));
  END IF;
  RETURN json_build_object(
    'token', CASE WHEN v_won THEN pg_current_xact_id()::text END, 'stored', CASE WHEN e.status IS NOT NULL THEN e END,
    'keys', v_keys, 'cutOver', CASE WHEN c.changes IS NOT NULL THEN c END, 'earlier', v_earlier);
END $$;

CREATE FUNCTION "hookonce_released".claim_events(p_tenant text, p_source text, p_events jsonb, p_changes text)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  v_claims text[];
BEGIN
  FOR index IN 0..jsonb_array_length(p_events) - 1 LOOP
    v_claims[index] := "hookonce_released".claim_event(p_tenant, p_source, p_events -> index ->> 'id', p_events -> index ->> 'keys',
      p_changes, p_events -> index ->> 'earlierIds', NULL);
  END LOOP;
  RETURN '[' || array_to_string(v_claims, ',') || ']';
END $$;

CREATE FUNCTION "hookonce_released".claim_once(p_tenant text, p_keys jsonb, p_changes text[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  p_source constant text := '';
  v_keys json;
  c record;
BEGIN
  IF NOT ((EXISTS (SELECT FROM "hookonce_released".cut_overs WHERE source = p_source) OR pg_try_advisory_xact_lock_shared("hookonce_released".source_lock(p_source))) AND (current_setting('transaction_isolation') || current_setting('transaction_read_only') = 'read committedoff'
    OR "hookonce_released".check_transaction())) THEN
    RETURN json_build_object('keys', json_build_object('busy', p_keys -> 'locks' ->> 0));
  END IF;
  SELECT changes, true AS "hadHistory" INTO c FROM "hookonce_released".cut_overs WHERE source = p_source;
  IF NOT c.changes <@ p_changes THEN
    RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
  END IF;
  v_keys := "hookonce_released".claim_keys(p_tenant, NULL, p_keys, c.changes IS NOT NULL);
  RETURN json_build_object(
    'token', pg_current_xact_id()::text, 'keys', v_keys, 'cutOver', CASE WHEN c.changes IS NOT NULL THEN c END);
END $$;

CREATE FUNCTION "hookonce_released".add_messages(p_tenant text, p_source text, p_messages text, p_cut_overs text)
RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO "hookonce_released".messages (tenant, id, kind, key, payload, due_at, source, event_id, cut_overs)
    SELECT p_tenant, id, kind, key, payload, clock_timestamp() + "delayMs" * interval '1 millisecond', p_source, "eventId", p_cut_overs::text[]
    FROM json_to_recordset(p_messages::json) AS m(id uuid, kind text, key text, payload text, "delayMs" float8, "eventId" text)
    ON CONFLICT DO NOTHING;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released".finish_stored_event(p_tenant text, p_source text, p_id text, p_type text, p_occurred_at timestamptz, p_headers text, p_body bytea, p_status text, p_reason text, p_result text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
BEGIN
  UPDATE "hookonce_released".events SET
    type = p_type, occurred_at = p_occurred_at, headers = coalesce(p_headers, headers), payload = coalesce(p_body, payload),
    status = p_status, reason = p_reason, result = p_result, attempts = attempts + (p_status = 'completed')::int,
    due_at = NULL, backoff_until = NULL, leased_until = NULL, waits_for = NULL, crashes = 0, postponed_since = NULL, updated_at = v_now
  WHERE source = p_source AND id = p_id AND tenant = p_tenant AND NOT (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) AND p_reason IS DISTINCT FROM 'unhandled';
  IF NOT FOUND THEN
    RAISE 'Another attempt settled this event first.' USING ERRCODE = 'serialization_failure';
  END IF;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".finish_event(
  p_tenant text, p_source text, p_id text, p_type text, p_occurred_at text, p_headers text, p_body bytea, p_status text, p_reason text, p_result text,
  p_cut_overs text, p_token text, p_messages text
) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  -- What confirm_claim does, which is called only if it has more to do than this.
  IF pg_current_xact_id_if_assigned()::text IS DISTINCT FROM p_token OR current_setting('synchronous_commit') = 'off' THEN
    p_token := "hookonce_released".confirm_claim(p_token);
  END IF;
  SET CONSTRAINTS ALL IMMEDIATE;

  IF p_body IS NOT NULL THEN
    INSERT INTO "hookonce_released".events (tenant, source, id, type, occurred_at, headers, payload, status, reason, result, attempts, cut_overs)
    VALUES (p_tenant, p_source, p_id, p_type, p_occurred_at::timestamptz, p_headers, p_body, p_status, p_reason, p_result,
            (p_status = 'completed')::int, p_cut_overs::text[])
    ON CONFLICT DO NOTHING;
  END IF;
  IF NOT FOUND THEN
    PERFORM "hookonce_released".finish_stored_event(p_tenant, p_source, p_id, p_type, p_occurred_at::timestamptz, p_headers, p_body,
                                         p_status, p_reason, p_result);
    -- A row that was stored under a cut-over which this attempt predates may be another event's.
    IF EXISTS (SELECT FROM "hookonce_released".cut_overs WHERE source = p_source AND NOT is_settled) THEN
      IF EXISTS (SELECT FROM "hookonce_released".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND NOT cut_overs <@ coalesce(p_cut_overs::text[], '{}')) THEN
        RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
      END IF;
    END IF;
  END IF;
  IF p_messages IS NOT NULL THEN
    INSERT INTO "hookonce_released".messages (tenant, id, kind, key, payload, due_at, source, event_id, cut_overs)
    SELECT p_tenant, id, kind, key, payload, clock_timestamp() + "delayMs" * interval '1 millisecond', p_source, "eventId", p_cut_overs::text[]
    FROM json_to_recordset(p_messages::json) AS m(id uuid, kind text, key text, payload text, "delayMs" float8, "eventId" text)
    ON CONFLICT DO NOTHING;
  END IF;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released".finish_events(
  p_tenant text, p_source text, p_events json, p_bodies bytea, p_cut_overs text, p_token text, p_messages text
) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  PERFORM "hookonce_released".finish_event(p_tenant, p_source, id, type, time, headers, body, status, reason, result, p_cut_overs, p_token, NULL)
  FROM (
    SELECT *, substr(p_bodies, start + 1, length) AS body FROM json_to_recordset(p_events) AS r(
      id text, type text, time text, headers text, start int, length int,
      status text, reason text, result text, handler text, "ageMs" float8)) e;
  RETURN "hookonce_released".add_messages(p_tenant, p_source, p_messages, p_cut_overs);
END $$;

CREATE FUNCTION "hookonce_released".take_once_key_if_free(p_tenant text, p_key text, p_source text, p_id text, p_cut_overs text[])
RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO "hookonce_released".once_keys (tenant, key, source, event_id, cut_overs)
  VALUES (p_tenant, p_key, p_source, p_id, p_cut_overs::text[]) ON CONFLICT DO NOTHING;
  RETURN FOUND;
END $$;

CREATE FUNCTION "hookonce_released".take_once_key(p_tenant text, p_key text, p_source text, p_id text, p_cut_overs text[])
RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  IF NOT "hookonce_released".take_once_key_if_free(p_tenant, p_key, p_source, p_id, p_cut_overs)::boolean THEN
    RAISE 'Another attempt took this once key first.' USING ERRCODE = 'serialization_failure';
  END IF;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released".advance_latest_key(
  p_tenant text, p_source text, p_key text, p_time numeric, p_version bigint, p_event jsonb, p_cut_overs text[]
) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO "hookonce_released".latest_keys AS l (tenant, source, key, time_ns, version, events, cut_overs)
  VALUES (p_tenant, p_source, p_key, p_time, p_version + 1, jsonb_build_array(p_event), p_cut_overs::text[])
  ON CONFLICT ON CONSTRAINT latest_keys_pkey DO UPDATE SET
    time_ns = p_time, version = excluded.version,
    events = CASE WHEN l.time_ns <> p_time THEN '[]' WHEN jsonb_array_length(l.events) < 50 THEN l.events
                  ELSE l.events - 1 END || excluded.events
  WHERE l.version = p_version;
  IF NOT FOUND THEN
    RAISE 'Another attempt moved this latest key first.' USING ERRCODE = 'serialization_failure';
  END IF;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released".narrower_handler(a text, b text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
  SELECT CASE WHEN a IS NULL OR (a LIKE '%*' AND (b NOT LIKE '%*' OR length(b) > length(a))) THEN b ELSE a END
$$;

CREATE FUNCTION "hookonce_released".store_again(p_tenant text, p_source text, p_id text, p_type text, p_occurred_at timestamptz, p_headers text, p_body bytea, p_handler text, p_is_skipped boolean, p_leased_until timestamptz, p_arrived_at timestamptz) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  e record;
BEGIN
  SELECT status, reason, result, (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) OR p_is_skipped
    OR (due_at <= v_now AND handler IS NOT DISTINCT FROM "hookonce_released".narrower_handler(handler, p_handler)) AS stays
  INTO e FROM "hookonce_released".events WHERE source = p_source AND id = p_id AND tenant = p_tenant;
  IF e.stays IS NOT TRUE THEN
    SELECT status, reason, result, (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) OR (status <> 'skipped' AND updated_at > p_arrived_at) AS stays
    INTO e FROM "hookonce_released".events WHERE source = p_source AND id = p_id AND tenant = p_tenant FOR UPDATE;
  END IF;
  IF e.status IS NULL THEN
    RETURN NULL;
  ELSIF e.stays THEN
    RETURN json_build_object('isCopy', true, 'state', e);
  END IF;
  UPDATE "hookonce_released".events SET
    type = p_type, occurred_at = p_occurred_at, headers = p_headers, payload = p_body, status = 'pending', reason = NULL,
    handler = CASE type WHEN p_type THEN "hookonce_released".narrower_handler(handler, p_handler) ELSE p_handler END,
    backoff_until = greatest(backoff_until, due_at), due_at = v_now,
    leased_until = coalesce(
      leased_until, CASE p_handler WHEN "hookonce_released".narrower_handler(handler, p_handler) THEN p_leased_until END),
    updated_at = v_now
  WHERE source = p_source AND id = p_id AND tenant = p_tenant;
  v_answer := json_build_object(
    'isCopy', e.status = 'pending', 'state', json_build_object('status', 'pending', 'reason', NULL, 'result', NULL));
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".store_events(
  p_tenant text, p_source text, p_events json, p_bodies bytea, p_count integer, p_changes text[], p_lease_ms float8,
  p_finds_earlier boolean) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_cut_overs text[] := "hookonce_released".cut_overs_to_write(p_source, p_changes);
  v_lease_end timestamptz;
  v_new text[];
  e record;
  v_one text;
  v_answers json[];
BEGIN
  -- An outdated process will not run what it stores, so it takes no lease.
  IF p_lease_ms IS NOT NULL THEN
    IF NOT EXISTS (SELECT FROM "hookonce_released".cut_overs WHERE source = p_source AND NOT changes <@ p_changes) THEN
      v_lease_end := v_now + p_lease_ms * interval '1 millisecond';
    END IF;
  END IF;
  WITH added AS (
    INSERT INTO "hookonce_released".events (
      tenant, source, id, type, occurred_at, headers, payload, status, reason, handler, cut_overs, due_at, leased_until)
    SELECT p_tenant, p_source, id, type, time, headers, body, status, reason, handler, v_cut_overs,
      CASE WHEN reason IS NULL THEN v_now END, CASE WHEN reason IS NULL THEN v_lease_end END
    FROM (
    SELECT *, substr(p_bodies, start + 1, length) AS body FROM json_to_recordset(p_events) AS r(
      id text, type text, time timestamptz, headers text, start int, length int,
      status text, reason text, result text, handler text, "ageMs" float8)) packed
    ON CONFLICT DO NOTHING RETURNING id)
  SELECT ARRAY(SELECT id FROM added) INTO v_new;
  IF cardinality(v_new) = p_count THEN
    RETURN NULL;
  END IF;

  FOR e IN SELECT * FROM (
    SELECT *, substr(p_bodies, start + 1, length) AS body FROM json_to_recordset(p_events) AS r(
      id text, type text, time timestamptz, headers text, start int, length int,
      status text, reason text, result text, handler text, "ageMs" float8)) packed LOOP
    v_one := NULL;
    IF e.id <> ALL (v_new) THEN
      -- An outdated process cannot store an event under a key that another has got since the cut-over.
      IF v_cut_overs IS NOT NULL AND EXISTS (
        SELECT FROM "hookonce_released".events WHERE source = p_source AND id = e.id AND tenant = p_tenant
          AND NOT cut_overs <@ v_cut_overs AND payload <> e.body) THEN
        RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
      END IF;
      IF p_finds_earlier AND v_cut_overs <> '{}' THEN
        v_one := '{"earlier":' || "hookonce_released".find_earlier_events(p_tenant, p_source, e.id, NULL, v_cut_overs)
          || ',"changes":' || to_json(v_cut_overs) || '}';
      END IF;
      v_one := coalesce(v_one, "hookonce_released".store_again(p_tenant, p_source, e.id, e.type, e.time, e.headers, e.body, e.handler,
        e.reason IS NOT NULL, v_lease_end, statement_timestamp() - e."ageMs" * interval '1 millisecond'));
      IF v_one IS NULL THEN
        RAISE 'The event was deleted while it was being stored.' USING ERRCODE = 'serialization_failure';
      END IF;
    END IF;
    v_answers := array_append(v_answers, v_one::json);
    v_new := array_remove(v_new, e.id);
  END LOOP;
  v_answer := to_json(v_answers);
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".find_finished(p_tenant text, p_source text, p_ids json, p_changes text[] DEFAULT '{}')
RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  v_changes text[] := (SELECT changes FROM "hookonce_released".cut_overs WHERE source = p_source);
BEGIN
  RETURN (
    SELECT json_agg((SELECT to_json(ARRAY[status, reason, result]) FROM "hookonce_released".events
                     WHERE source = p_source AND id = p_id AND tenant = p_tenant AND (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled'))
                       AND (v_changes IS NULL OR (cut_overs @> v_changes AND p_changes @> v_changes))))
    FROM json_array_elements_text(p_ids) AS p_id);
END $$;

CREATE FUNCTION "hookonce_released".list_new_event_groups(p_since bigint, p_limit integer) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off SET TimeZone = 'UTC' AS $$
BEGIN
  RETURN (
    SELECT json_build_object(
      'groups', coalesce(json_agg(json_build_object('source', source, 'type', type, 'tenant', tenant, 'handler', handler, 'waitsFor', waits_for, 'dueAt', round(extract(epoch FROM due_at) * 1000000))) FILTER (WHERE NOT false), '[]'),
      'rows', coalesce(sum(rows), 0), 'last', NULL, 'now', round(extract(epoch FROM now()) * 1000000), 'tookMs', extract(epoch FROM clock_timestamp() - statement_timestamp()) * 1000)
    FROM (SELECT source, type, tenant, handler, waits_for, min(due_at) AS due_at, count(*) AS rows FROM (
      SELECT source, type, tenant, handler, waits_for, due_at FROM "hookonce_released".events
      WHERE status = 'pending' AND due_at BETWEEN timestamptz 'epoch' + p_since * interval '1 microsecond' AND now() AND (leased_until > now()) IS NOT TRUE
      ORDER BY due_at LIMIT p_limit) recent GROUP BY source, type, tenant, handler, waits_for) grouped);
END $$;

CREATE FUNCTION "hookonce_released".list_event_groups(p_after text[], p_limit integer) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off SET TimeZone = 'UTC' AS $$
DECLARE
  v_last text[] := coalesce(p_after, ARRAY['', '', '', '0']);
  v_all json := CASE WHEN p_after IS NULL THEN "hookonce_released".list_new_event_groups(0, p_limit) END;
  v_group json;
  v_groups json[] := '{}';
BEGIN
  IF (v_all ->> 'rows')::integer < p_limit THEN
    RETURN v_all;
  END IF;
  FOR count IN 1..p_limit LOOP
    SELECT CASE WHEN false THEN ARRAY[source || chr(1), ''] ELSE ARRAY[source::text,type::text,tenant::text,hashtextextended(coalesce(handler, '') || chr(10) || coalesce(waits_for, ''), 0)::text] END,
      CASE WHEN due_at <= now() AND NOT false THEN json_build_object('source', source, 'type', type, 'tenant', tenant, 'handler', handler, 'waitsFor', waits_for, 'dueAt', round(extract(epoch FROM due_at) * 1000000)) END
    INTO v_last, v_group FROM "hookonce_released".events
    WHERE due_at IS NOT NULL AND (source,type,tenant,hashtextextended(coalesce(handler, '') || chr(10) || coalesce(waits_for, ''), 0)) > (v_last[1]::text,v_last[2]::text,v_last[3]::text,v_last[4]::bigint) ORDER BY source,type,tenant,hashtextextended(coalesce(handler, '') || chr(10) || coalesce(waits_for, ''), 0), due_at LIMIT 1;
    EXIT WHEN NOT FOUND;
    CONTINUE WHEN v_group IS NULL;
    v_groups := array_append(v_groups, v_group);
  END LOOP;
  RETURN json_build_object('groups', v_groups, 'last', v_last, 'now', round(extract(epoch FROM now()) * 1000000), 'tookMs', extract(epoch FROM clock_timestamp() - statement_timestamp()) * 1000);
END $$;

CREATE FUNCTION "hookonce_released".list_new_message_groups(p_since bigint, p_limit integer) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off SET TimeZone = 'UTC' AS $$
BEGIN
  RETURN (
    SELECT json_build_object(
      'groups', coalesce(json_agg(json_build_object('kind', kind, 'tenant', tenant, 'dueAt', round(extract(epoch FROM due_at) * 1000000))) FILTER (WHERE NOT (((SELECT at FROM "hookonce_released".marks WHERE name = 'paused ' || kind) > now()) IS TRUE OR ((SELECT at FROM "hookonce_released".marks WHERE name = 'paused ' || kind || chr(10) || tenant) > now()) IS TRUE)), '[]'),
      'rows', coalesce(sum(rows), 0), 'last', NULL, 'now', round(extract(epoch FROM now()) * 1000000), 'tookMs', extract(epoch FROM clock_timestamp() - statement_timestamp()) * 1000)
    FROM (SELECT kind, tenant, min(due_at) AS due_at, count(*) AS rows FROM (
      SELECT kind, tenant, due_at FROM "hookonce_released".messages
      WHERE status = 'pending' AND due_at BETWEEN timestamptz 'epoch' + p_since * interval '1 microsecond' AND now() AND (leased_until > now()) IS NOT TRUE
      ORDER BY due_at LIMIT p_limit) recent GROUP BY kind, tenant) grouped);
END $$;

CREATE FUNCTION "hookonce_released".list_message_groups(p_after text[], p_limit integer) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off SET TimeZone = 'UTC' AS $$
DECLARE
  v_last text[] := coalesce(p_after, ARRAY['', '', '', '0']);
  v_all json := CASE WHEN p_after IS NULL THEN "hookonce_released".list_new_message_groups(0, p_limit) END;
  v_group json;
  v_groups json[] := '{}';
BEGIN
  IF (v_all ->> 'rows')::integer < p_limit THEN
    RETURN v_all;
  END IF;
  FOR count IN 1..p_limit LOOP
    SELECT CASE WHEN ((SELECT at FROM "hookonce_released".marks WHERE name = 'paused ' || kind) > now()) IS TRUE THEN ARRAY[kind || chr(1), ''] ELSE ARRAY[kind::text,tenant::text] END,
      CASE WHEN due_at <= now() AND NOT (((SELECT at FROM "hookonce_released".marks WHERE name = 'paused ' || kind) > now()) IS TRUE OR ((SELECT at FROM "hookonce_released".marks WHERE name = 'paused ' || kind || chr(10) || tenant) > now()) IS TRUE) THEN json_build_object('kind', kind, 'tenant', tenant, 'dueAt', round(extract(epoch FROM due_at) * 1000000)) END
    INTO v_last, v_group FROM "hookonce_released".messages
    WHERE due_at IS NOT NULL AND (kind,tenant) > (v_last[1]::text,v_last[2]::text) ORDER BY kind,tenant, due_at LIMIT 1;
    EXIT WHEN NOT FOUND;
    CONTINUE WHEN v_group IS NULL;
    v_groups := array_append(v_groups, v_group);
  END LOOP;
  RETURN json_build_object('groups', v_groups, 'last', v_last, 'now', round(extract(epoch FROM now()) * 1000000), 'tookMs', extract(epoch FROM clock_timestamp() - statement_timestamp()) * 1000);
END $$;

CREATE FUNCTION "hookonce_released".lease_events(
  p_tenant text, p_source text, p_type text, p_handler text, p_waits_for text, p_changes text[], p_from bigint, p_limit integer, p_lease_ms float8, p_postponed_before timestamptz,
  p_crashes_to_suspect integer, p_free_bytes bigint
) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off SET TimeZone = 'UTC' AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_from timestamptz := timestamptz 'epoch' + p_from * interval '1 microsecond';
  v_bytes bigint := 0;
  v_rows json[] := '{}';
  v_row json;
  due record;
BEGIN
  IF EXISTS (SELECT FROM "hookonce_released".cut_overs WHERE source = p_source AND NOT changes <@ p_changes) THEN
    RETURN '{"rows":[],"dueAts":[],"isOutdated":true}';
  END IF;
  FOR due IN
    SELECT id, octet_length(payload) AS size FROM "hookonce_released".events WHERE source = p_source AND type = p_type AND tenant = p_tenant
      AND hashtextextended(coalesce(handler, '') || chr(10) || coalesce(waits_for, ''), 0) = hashtextextended(coalesce(p_handler, '') || chr(10) || coalesce(p_waits_for, ''), 0)
      AND handler IS NOT DISTINCT FROM p_handler AND "hookonce_released".nobody_has_event(tenant, source, id, leased_until) AND due_at BETWEEN v_from AND now()
      AND (postponements = 0 OR updated_at < coalesce(p_postponed_before, now() - interval '1 second')) AND (p_free_bytes > 0 OR octet_length(payload) <= 262144)
    ORDER BY due_at LIMIT p_limit FOR UPDATE SKIP LOCKED
  LOOP
    UPDATE "hookonce_released".events SET leased_until = v_now + p_lease_ms * interval '1 millisecond',
      crashes = crashes + (leased_until IS NOT NULL AND (crashes < p_crashes_to_suspect OR ran_alone))::int, ran_alone = false
    WHERE source = p_source AND id = due.id AND tenant = p_tenant
    RETURNING json_build_object(
      'tenant', tenant, 'source', source, 'id', id, 'type', type, 'occurredAt', occurred_at, 'headers', headers,
      'body', encode(payload, 'base64'), 'crashes', crashes, 'dueAt', round(extract(epoch FROM due_at) * 1000000)) INTO v_row;
    v_rows := array_append(v_rows, v_row);
    v_bytes := v_bytes + due.size;
    EXIT WHEN v_bytes >= greatest(p_free_bytes, 262144);
  END LOOP;
  RETURN json_build_object('rows', v_rows, 'dueAts', ARRAY(
    SELECT round(extract(epoch FROM due_at) * 1000000) FROM "hookonce_released".events WHERE source = p_source AND type = p_type AND tenant = p_tenant
      AND hashtextextended(coalesce(handler, '') || chr(10) || coalesce(waits_for, ''), 0) = hashtextextended(coalesce(p_handler, '') || chr(10) || coalesce(p_waits_for, ''), 0)
      AND handler IS NOT DISTINCT FROM p_handler AND "hookonce_released".nobody_has_event(tenant, source, id, leased_until) AND due_at BETWEEN v_from AND now()
      AND (postponements = 0 OR updated_at < coalesce(p_postponed_before, now() - interval '1 second')) ORDER BY due_at LIMIT 10));
END $$;

CREATE FUNCTION "hookonce_released".lease_messages(p_tenant text, p_kind text, p_except_ids uuid[], p_from bigint, p_limit integer, p_lease_ms float8, p_postponed_before timestamptz,
  p_crashes_to_suspect integer, p_free_bytes bigint)
RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off SET TimeZone = 'UTC' AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_from timestamptz := timestamptz 'epoch' + p_from * interval '1 microsecond';
  v_bytes bigint := 0;
  v_rows json[] := '{}';
  v_row json;
  due record;
BEGIN
  IF ((SELECT at FROM "hookonce_released".marks WHERE name = 'paused ' || p_kind) > now()) IS TRUE OR ((SELECT at FROM "hookonce_released".marks WHERE name = 'paused ' || p_kind || chr(10) || p_tenant) > now()) IS TRUE THEN
    RETURN json_build_object('rows', v_rows, 'dueAts', v_rows, 'typePausedMs', greatest(0, ceil(extract(epoch FROM (SELECT at FROM "hookonce_released".marks WHERE name = 'paused ' || p_kind) - now()) * 1000)));
  END IF;
  FOR due IN
    SELECT id, octet_length(payload) AS size FROM "hookonce_released".messages WHERE kind = p_kind AND tenant = p_tenant AND (leased_until > now()) IS NOT TRUE AND id <> ALL (p_except_ids) AND due_at BETWEEN v_from AND now()
      AND (postponements = 0 OR updated_at < coalesce(p_postponed_before, now() - interval '1 second')) AND (p_free_bytes > 0 OR octet_length(payload) <= 262144)
    ORDER BY due_at LIMIT p_limit FOR UPDATE SKIP LOCKED
  LOOP
    UPDATE "hookonce_released".messages SET
      lease = gen_random_uuid(), leased_until = v_now + p_lease_ms * interval '1 millisecond',
      crashes = crashes + (leased_until IS NOT NULL AND (crashes < p_crashes_to_suspect OR ran_alone))::int, ran_alone = false,
      attempts = attempts + (leased_until IS NULL OR (crashes < p_crashes_to_suspect OR ran_alone))::int,
      due_since = CASE WHEN postponements > 0 THEN coalesce(due_since, due_at) ELSE due_at END,
      first_tried_at = coalesce(first_tried_at, v_now)
    WHERE id = due.id AND tenant = p_tenant
    RETURNING json_build_object(
      'tenant', tenant, 'id', id, 'lease', lease, 'kind', kind, 'payload', payload, 'attempts', attempts, 'crashes', crashes,
      'postponements', postponements, 'source', source, 'eventId', event_id, 'dueAt', round(extract(epoch FROM due_at) * 1000000),
      'startsWindow', first_tried_at = v_now, 'dueForMs', round(extract(epoch FROM v_now - due_since) * 1000),
      'triedForMs', round(extract(epoch FROM v_now - first_tried_at) * 1000)) INTO v_row;
    v_rows := array_append(v_rows, v_row);
    v_bytes := v_bytes + due.size;
    EXIT WHEN v_bytes >= greatest(p_free_bytes, 262144);
  END LOOP;
  RETURN json_build_object('rows', v_rows, 'dueAts', ARRAY(
    SELECT round(extract(epoch FROM due_at) * 1000000) FROM "hookonce_released".messages WHERE kind = p_kind AND tenant = p_tenant AND (leased_until > now()) IS NOT TRUE AND id <> ALL (p_except_ids) AND due_at BETWEEN v_from AND now()
      AND (postponements = 0 OR updated_at < coalesce(p_postponed_before, now() - interval '1 second')) ORDER BY due_at LIMIT 10));
END $$;

CREATE FUNCTION "hookonce_released".store_and_lock_event(p_tenant text, p_source text, p_id text, p_type text, p_occurred_at timestamptz, p_headers text, p_body bytea, p_cut_overs text[]) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_row record;
BEGIN
  -- The attempt's rollback may have let a cut-over settle, after which another event can be running under this key.
  PERFORM pg_advisory_xact_lock_shared("hookonce_released".source_lock(p_source));
  IF EXISTS (SELECT FROM "hookonce_released".cut_overs
             WHERE source = p_source AND is_settled AND provider_retries AND NOT changes <@ coalesce(p_cut_overs, '{}')) THEN
    RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
  END IF;
  INSERT INTO "hookonce_released".events AS e (tenant, source, id, type, occurred_at, headers, payload, status, due_at, cut_overs)
  VALUES (p_tenant, p_source, p_id, p_type, p_occurred_at, p_headers, p_body, 'pending', v_now, p_cut_overs)
  ON CONFLICT (source, id, tenant) DO UPDATE SET alerted = e.alerted
  RETURNING status, reason, result, attempts, alerted, postponements, postponed_since, cut_overs,
    greatest(backoff_until, due_at) AS backoff_end INTO v_row;
  IF NOT v_row.cut_overs <@ coalesce(p_cut_overs, '{}') THEN
    RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
  END IF;
  v_now := clock_timestamp();
  v_answer := json_build_object(
    'status', v_row.status, 'reason', v_row.reason, 'result', v_row.result, 'attempts', v_row.attempts,
    'alerted', v_row.alerted, 'isDuringBackoff', coalesce(v_row.backoff_end > v_now, false), 'postponements', v_row.postponements,
    'postponedMs', coalesce(round(extract(epoch FROM v_now - v_row.postponed_since) * 1000), 0));
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".record_failure(p_tenant text, p_source text, p_id text, p_type text, p_occurred_at timestamptz, p_headers text, p_body bytea,
  p_handler text, p_status text, p_attempts integer, p_failures integer, p_postponements integer, p_delay_ms float8, p_error jsonb) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
BEGIN
  UPDATE "hookonce_released".events SET
    type = p_type, occurred_at = p_occurred_at, headers = p_headers, payload = p_body,
    handler = CASE type WHEN p_type THEN "hookonce_released".narrower_handler(handler, p_handler) ELSE p_handler END,
    status = p_status, reason = CASE p_status WHEN 'skipped' THEN 'handler' END,
    attempts = p_attempts, failures = failures + p_failures, postponements = p_postponements,
    postponed_since = CASE WHEN p_postponements > 0 THEN coalesce(postponed_since, v_now) END,
    due_at = CASE p_status WHEN 'pending' THEN coalesce(v_now + p_delay_ms * interval '1 millisecond', backoff_until, due_at, v_now) END,
    errors = "hookonce_released".append_error(errors, p_error), alerted = (p_status = 'failed'), backoff_until = NULL, leased_until = NULL, waits_for = NULL, crashes = 0, updated_at = v_now
  WHERE source = p_source AND id = p_id AND tenant = p_tenant AND NOT (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled'));
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".mark_event_alone(p_tenant text, p_source text, p_id text, p_lease_ms float8) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
BEGIN
  UPDATE "hookonce_released".events SET ran_alone = true, leased_until = v_now + p_lease_ms * interval '1 millisecond'
  WHERE source = p_source AND id = p_id AND tenant = p_tenant AND leased_until IS NOT NULL;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".put_events_back(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  r record; v_count integer := 0;
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, lock text, "position" integer) LOOP
    UPDATE "hookonce_released".events SET leased_until = NULL, waits_for = r.lock,
      due_at = greatest(due_at, now() + r."position" * interval '1 microsecond')
    WHERE source = r.source AND id = r.id AND tenant = p_tenant AND leased_until IS NOT NULL;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".add_duplicates(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  r record; v_count integer := 0;
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, count integer) LOOP
    UPDATE "hookonce_released".events SET duplicates = least(duplicates::bigint + r.count, 2147483647) WHERE source = r.source AND id = r.id AND tenant = p_tenant;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".retry_events(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  r record; v_count integer := 0;
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, status text, reason text, handler text, confirms boolean) LOOP
    PERFORM FROM "hookonce_released".events WHERE source = r.source AND id = r.id AND tenant = p_tenant FOR UPDATE SKIP LOCKED;
    CONTINUE WHEN NOT FOUND;
    UPDATE "hookonce_released".events SET
      status = 'pending', reason = NULL, attempts = 0, postponements = 0, postponed_since = NULL, crashes = 0,
      due_at = least(due_at, v_now), backoff_until = NULL, alerted = false, updated_at = v_now, handler = r.handler,
      is_confirmed = is_confirmed OR (r.confirms AND errors -> -1 ->> 'code' = 'unknown_history') IS TRUE
    WHERE source = r.source AND id = r.id AND tenant = p_tenant AND status <> 'completed' AND payload IS NOT NULL
      AND (status, reason) IS NOT DISTINCT FROM (r.status, r.reason);
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".skip_event(p_tenant text, p_source text, p_id text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
BEGIN
  UPDATE "hookonce_released".events SET status = 'skipped', reason = 'manual', due_at = NULL, backoff_until = NULL, leased_until = NULL, waits_for = NULL, crashes = 0, updated_at = v_now
  WHERE source = p_source AND id = p_id AND tenant = p_tenant AND NOT (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled'));
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".drop_event_payloads(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  r record; v_count integer := 0;
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, "updatedAt" timestamptz) LOOP
    UPDATE "hookonce_released".events SET payload = NULL, headers = NULL
    WHERE source = r.source AND id = r.id AND tenant = p_tenant AND updated_at = r."updatedAt" AND payload IS NOT NULL;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".delete_events(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  r record; v_time timestamptz; v_count integer := 0;
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, "updatedAt" timestamptz) LOOP
    DELETE FROM "hookonce_released".events WHERE source = r.source AND id = r.id AND tenant = p_tenant AND updated_at = r."updatedAt" AND payload IS NULL
    RETURNING least(coalesce(occurred_at, received_at), v_now) INTO v_time;
    CONTINUE WHEN NOT FOUND;
    v_count := v_count + 1;
    INSERT INTO "hookonce_released".marks AS m (name, at) VALUES ('forgotten ' || r.source, v_time)
    ON CONFLICT (name) DO UPDATE SET at = excluded.at WHERE m.at < excluded.at;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".import_events(p_tenant text, p_source text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
BEGIN
  WITH imported AS (
    INSERT INTO "hookonce_released".events AS e (tenant, source, id, type, status, received_at)
    SELECT DISTINCT ON (id) p_tenant, p_source, id, type, 'completed', at
    FROM json_to_recordset(p_rows) AS r(id text, type text, at timestamptz) ORDER BY id
    ON CONFLICT (source, id, tenant) DO UPDATE SET
      status = 'completed', reason = NULL, due_at = NULL, backoff_until = NULL, leased_until = NULL, waits_for = NULL, crashes = 0, updated_at = v_now
    WHERE NOT (e.status = 'completed' OR (e.status = 'skipped' AND e.reason <> 'unhandled')) RETURNING received_at
  ), stale AS (
    INSERT INTO "hookonce_released".stale_hours (hour) SELECT DISTINCT date_trunc('hour', received_at, 'UTC') FROM imported
  )
  SELECT count(*) INTO v_answer FROM imported;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".renew_message_lease(p_tenant text, p_id uuid, p_lease uuid, p_lease_ms float8) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
BEGIN
  UPDATE "hookonce_released".messages SET leased_until = v_now + p_lease_ms * interval '1 millisecond' WHERE id = p_id AND tenant = p_tenant AND lease = p_lease;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".mark_message_alone(p_tenant text, p_id uuid, p_lease uuid) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
BEGIN
  UPDATE "hookonce_released".messages SET ran_alone = true WHERE id = p_id AND tenant = p_tenant AND lease = p_lease;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".record_send(p_tenant text, p_id uuid, p_lease uuid, p_status text, p_delay_ms float8, p_error jsonb, p_is_postponed boolean, p_is_never_sent boolean) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
BEGIN
  UPDATE "hookonce_released".messages SET
    status = CASE WHEN p_status = 'failed' AND attempts = 0 THEN 'pending' ELSE p_status END,
    due_at = CASE WHEN p_status = 'failed' AND attempts = 0 THEN due_at ELSE v_now + p_delay_ms * interval '1 millisecond' END,
    errors = CASE WHEN p_error IS NULL THEN errors ELSE "hookonce_released".append_error(errors, p_error) END,
    attempts = greatest(attempts - p_is_postponed::int, 0),
    postponements = CASE WHEN p_is_postponed THEN postponements + 1 ELSE 0 END,
    first_tried_at = CASE WHEN p_is_never_sent THEN NULL ELSE first_tried_at END,
    lease = NULL, leased_until = NULL, crashes = 0, updated_at = v_now
  WHERE id = p_id AND tenant = p_tenant AND (lease = p_lease OR (p_status = 'sent' AND status = 'pending'))
  RETURNING to_json(status) INTO v_answer;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".retry_messages(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  r record; v_count integer := 0;
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(id uuid, status text) LOOP
    UPDATE "hookonce_released".marks SET at = now() WHERE at > now() AND name = ANY ((
      SELECT ARRAY['paused ' || kind, 'paused ' || kind || chr(10) || tenant] FROM "hookonce_released".messages
      WHERE id = r.id AND tenant = p_tenant AND status IS NOT DISTINCT FROM r.status)::text[]);
    PERFORM FROM "hookonce_released".messages WHERE id = r.id AND tenant = p_tenant FOR UPDATE SKIP LOCKED;
    CONTINUE WHEN NOT FOUND;
    UPDATE "hookonce_released".messages SET
      status = 'pending', attempts = 0, postponements = 0, crashes = 0, first_tried_at = NULL,
      due_at = least(due_at, v_now), updated_at = v_now
    WHERE id = r.id AND tenant = p_tenant AND status <> 'sent' AND payload IS NOT NULL AND status IS NOT DISTINCT FROM r.status;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".drop_message_payloads(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  r record; v_count integer := 0;
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(id uuid, "updatedAt" timestamptz) LOOP
    UPDATE "hookonce_released".messages SET payload = NULL WHERE id = r.id AND tenant = p_tenant AND updated_at = r."updatedAt" AND payload IS NOT NULL;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".delete_messages(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  r record; v_count integer := 0;
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(id uuid, "updatedAt" timestamptz) LOOP
    DELETE FROM "hookonce_released".messages WHERE id = r.id AND tenant = p_tenant AND updated_at = r."updatedAt" AND payload IS NULL;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".count_hour_after(p_after timestamptz) RETURNS text LANGUAGE plpgsql SET jit = off AS $$
DECLARE
  wanted timestamptz;
BEGIN
  IF NOT pg_try_advisory_xact_lock(hashtextextended('"hookonce_released"', 2)) THEN
    RETURN NULL;
  END IF;
  wanted := least(
    (SELECT min(hour) FROM "hookonce_released".stale_hours WHERE hour > p_after),
    (SELECT date_trunc('hour', min(received_at), 'UTC') FROM "hookonce_released".events
     WHERE received_at >= (SELECT coalesce(max(hour) + interval '1 hour', '-infinity') FROM "hookonce_released".hourly_counts)));
  IF wanted IS NULL OR wanted > now() - interval '70 minutes' THEN
    RETURN NULL;
  END IF;
  WITH seen AS (DELETE FROM "hookonce_released".stale_hours WHERE hour = wanted)
  INSERT INTO "hookonce_released".hourly_counts
  SELECT wanted, count(*) FILTER (WHERE status = 'completed'), count(*) FILTER (WHERE status = 'skipped'),
    count(*) FILTER (WHERE status = 'failed'), count(*) FILTER (WHERE status = 'pending'),
    coalesce(sum(e.duplicates), 0), coalesce(sum(e.failures), 0)
  FROM "hookonce_released".events e WHERE received_at >= wanted AND received_at < wanted + interval '1 hour'
  ON CONFLICT (hour) DO UPDATE SET
    completed = excluded.completed, skipped = excluded.skipped, failed = excluded.failed, pending = excluded.pending,
    duplicates = excluded.duplicates, failed_attempts = excluded.failed_attempts;
  RETURN to_json(wanted);
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released".moved_state(p_source text, p_id text) RETURNS json LANGUAGE plpgsql AS $$
BEGIN
  RETURN (SELECT json_build_object('status', status, 'reason', reason) FROM "hookonce_released".events
    WHERE source = p_source AND id = p_id AND is_moved LIMIT 1);
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released".claim_events(p_source text, p_events jsonb) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  PERFORM pg_advisory_xact_lock_shared("hookonce_released".source_lock(p_source));
  RETURN (
    SELECT json_build_object('token', max(claim ->> 'token'), 'claims', json_agg(json_build_object(
      'won', claim ->> 'token' IS NOT NULL AND stored IS NULL, 'stored', stored, 'keys', claim -> 'keys') ORDER BY position))
    FROM json_array_elements("hookonce_released".claim_events('', p_source, p_events, '{}')::json) WITH ORDINALITY AS c(claim, position),
      LATERAL (SELECT coalesce((claim ->> 'stored')::json, CASE WHEN EXISTS (SELECT FROM "hookonce_released".cut_overs WHERE source = p_source) THEN "hookonce_released".moved_state(
        p_source, p_events -> (position::int - 1) ->> 'id') END) AS stored) found);
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released".finish_events(p_token text, p_source text, p_count integer, p_events json, p_bodies bytea, p_messages json) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  IF EXISTS (SELECT FROM "hookonce_released".cut_overs WHERE source = p_source) AND EXISTS (
    SELECT FROM json_array_elements(p_events) AS event WHERE (event ->> 'reason' IN ('unhandled', 'mode')) IS NOT TRUE) THEN
    RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
  END IF;
  RETURN "hookonce_released".finish_events('', p_source, p_events, p_bodies, NULL, p_token, p_messages::text);
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released".find_finished(p_source text, p_ids json) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN "hookonce_released".find_finished('', p_source, p_ids, '{}');
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released".claim_keys(p_source text, p_keys jsonb) RETURNS json LANGUAGE plpgsql AS $$
BEGIN
  RETURN "hookonce_released".claim_once('', p_keys, '{}')::json -> 'keys';
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released".add_messages(p_source text, p_messages json) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN "hookonce_released".add_messages('', p_source, p_messages::text, NULL);
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released".take_once_key(p_key text, p_source text, p_id text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN "hookonce_released".take_once_key('', p_key, p_source, p_id, NULL);
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released".advance_latest_key(p_source text, p_key text, p_time numeric, p_version bigint, p_event jsonb) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN "hookonce_released".advance_latest_key('', p_source, p_key, p_time, p_version, p_event, NULL);
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released".store_events(p_source text, p_count integer, p_events json, p_bodies bytea, p_lease_ms float8) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN "hookonce_released".store_events('', p_source, p_events, p_bodies, p_count, '{}', NULL, false);
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released".lease_events(p_limit integer, p_lease_ms float8, p_postponed_before timestamptz, p_crashes_to_suspect integer, p_patterns text[], p_busy_locks text[], p_max_bytes bigint) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RAISE 'A newer hookonce has migrated this schema, and its workers do this work. Upgrade this process.';
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released".lease_messages(p_limit integer, p_lease_ms float8, p_postponed_before timestamptz, p_crashes_to_suspect integer, p_kinds text[]) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RAISE 'A newer hookonce has migrated this schema, and its workers do this work. Upgrade this process.';
END $$;

DROP FUNCTION "hookonce_released".read_keys, "hookonce_released".store_event, "hookonce_released".finish_stored_events, "hookonce_released".try_lock_event,
  "hookonce_released".nobody_has_event(text, text, timestamptz), "hookonce_released".count_next_hour;

DO $$
DECLARE
  statement text;
BEGIN
  FOR statement IN
    SELECT format('GRANT %s ON %s TO %s', privilege_type, target, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
    FROM (
      SELECT 'TABLE ' || new.oid::regclass, coalesce(old.relacl, acldefault('r', old.relowner))
      FROM pg_class old JOIN pg_class new USING (relnamespace)
      WHERE old.oid = '"hookonce_released".events'::regclass AND new.relname = ANY ('{cut_overs,workers,failure_causes}')
      UNION ALL SELECT 'FUNCTION ' || new.oid::regprocedure, old.proacl
      FROM pg_proc old JOIN pg_proc new USING (pronamespace)
      WHERE old.oid = '"hookonce_released".begin_work(text)'::regprocedure AND new.proname = ANY ('{event_lock,key_lock,source_lock,nobody_has_event,try_session_locks,move_locks_to_transaction,begin_shared,record_cut_over,is_before_tenants,check_snapshot,cut_overs_to_write,find_origin,find_earlier_events,find_earlier_once_key,find_earlier_latest_key,find_earlier_message,move_event,move_once_key,move_latest_key,check_transaction,read_latest_key,claim_keys,claim_event,claim_events,claim_once,add_messages,finish_stored_event,finish_event,finish_events,take_once_key_if_free,take_once_key,advance_latest_key,narrower_handler,store_again,store_events,find_finished,list_new_event_groups,list_event_groups,list_new_message_groups,list_message_groups,lease_events,lease_messages,store_and_lock_event,record_failure,mark_event_alone,put_events_back,add_duplicates,retry_events,skip_event,drop_event_payloads,delete_events,import_events,renew_message_lease,mark_message_alone,record_send,retry_messages,drop_message_payloads,delete_messages,count_hour_after,moved_state,claim_events,finish_events,find_finished,claim_keys,add_messages,take_once_key,advance_latest_key,store_events,lease_events,lease_messages}')
    ) AS wanted(target, acl), aclexplode(acl)
    WHERE grantee <> (SELECT oid FROM pg_roles WHERE rolname = current_user)
  LOOP
    EXECUTE statement;
  END LOOP;
END $$;

INSERT INTO "hookonce_released".hookonce_migrations (version, name, breaking) VALUES (2, 'tenants', true);

ALTER TABLE hookonce_released.events DISABLE TRIGGER USER;
DELETE FROM hookonce_released.events;
INSERT INTO hookonce_released.events (source, id, type, status, reason, unused, alerted, ran_alone, attempts, failures, duplicates, postponements, crashes, occurred_at, received_at, updated_at, due_at, backoff_until, leased_until, postponed_since, waits_for, errors, result, headers, payload, tenant, handler, cut_overs, is_moved, is_confirmed) OVERRIDING SYSTEM VALUE VALUES
('github', 'due_github', 'issues.opened', 'pending', NULL, NULL, 'false', 'false', '0', '0', '0', '0', '0', NULL, '2025-01-13 12:00:10.448502+00', '2025-01-13 12:00:10.449376+00', '2025-01-13 12:00:10.448912+00', NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json","x-github-delivery":"due_github","x-github-event":"issues"}', E'\\x7b22616374696f6e223a226f70656e6564227d', '', '*', NULL, 'false', 'false'),
('gocardless', 'due_batch_1', 'payments.paid_out', 'pending', NULL, NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00.123+00', '2025-01-13 12:00:10.453058+00', '2025-01-13 12:00:10.453979+00', '2025-01-13 12:00:10.45355+00', NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226475655f62617463685f31222c227265736f757263655f74797065223a227061796d656e7473222c22616374696f6e223a22706169645f6f7574222c22637265617465645f6174223a22323032352d30312d31305430303a30303a30302e3132335a227d', '', '*', NULL, 'false', 'false'),
('gocardless', 'due_batch_2', 'payments.paid_out', 'pending', NULL, NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00.123+00', '2025-01-13 12:00:10.453058+00', '2025-01-13 12:00:10.454092+00', '2025-01-13 12:00:10.45355+00', NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226475655f62617463685f32222c227265736f757263655f74797065223a227061796d656e7473222c22616374696f6e223a22706169645f6f7574222c22637265617465645f6174223a22323032352d30312d31305430303a30303a30302e3132335a227d', '', '*', NULL, 'false', 'false'),
('stripe', 'awkward_bytes', 'inline', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', NULL, '2025-01-12 12:00:00.079761+00', '2025-01-12 12:00:00.080938+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, E'{"content-type":"application/json","x-note":"caf\U000000e9 \\\\ \\"''"}', E'\\x207b226964223a2261776b776172645f6279746573222c0d0a092274797065223a22696e6c696e65222c20226c6976656d6f6465223a66616c73652c2022626967223a31323334353637383930313233343536373839302c202265736361706564223a225c75303030305c75643833645c7530306539222c2022726177223a22c3a9f09f92b8222c20226e223a312e307d0a', '', NULL, NULL, 'false', 'false'),
('stripe', 'backoff', 'inline', 'pending', NULL, NULL, 'false', 'false', '1', '1', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.099666+00', '2025-01-12 12:00:00.100728+00', '2113-01-04 22:11:19.175728+00', NULL, NULL, NULL, NULL, '[{"at": "2026-12-31T01:48:40.854989+00:00", "message": "the ledger is down"}]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226261636b6f6666222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', 'inline', NULL, 'false', 'false'),
('stripe', 'completed', 'inline', 'completed', NULL, NULL, 'false', 'false', '1', '0', '1', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.0049+00', '2025-01-12 12:00:00.006159+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22636f6d706c65746564222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', NULL, NULL, 'false', 'false'),
('stripe', 'completed_with_result', 'inline', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.009407+00', '2025-01-12 12:00:00.010741+00', NULL, NULL, NULL, NULL, NULL, '[]', E'{"credited":5000,"list":[null,1.5,"\U000000e9"]}', '{"content-type":"application/json"}', E'\\x7b226964223a22636f6d706c657465645f776974685f726573756c74222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', NULL, NULL, 'false', 'false'),
('stripe', 'crashing', 'deferred', 'pending', NULL, NULL, 'false', 'true', '0', '0', '0', '0', '3', '2025-01-10 00:00:00+00', '2025-01-13 12:00:00.002557+00', '2025-01-13 12:00:00.004257+00', '2025-01-13 12:00:00.003168+00', NULL, '2025-01-13 12:10:06.269141+00', NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226372617368696e67222c2274797065223a226465666572726564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', 'deferred', NULL, 'false', 'false'),
('stripe', 'due', 'deferred', 'pending', NULL, NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-13 12:00:10.439853+00', '2025-01-13 12:00:10.440648+00', '2025-01-13 12:00:10.440228+00', NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22647565222c2274797065223a226465666572726564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', 'deferred', NULL, 'false', 'false'),
('stripe', 'early', 'deferred', 'pending', NULL, NULL, 'false', 'false', '1', '1', '1', '0', '0', '2025-01-10 00:00:00+00', '2025-01-13 12:00:06.292914+00', '2025-01-13 12:00:10.43564+00', '2025-01-13 12:00:10.43564+00', '2114-12-23 12:00:06.319322+00', NULL, NULL, NULL, '[{"at": "2026-12-31T01:48:47.244692+00:00", "message": "the ledger is down"}]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226561726c79222c2274797065223a226465666572726564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', 'deferred', NULL, 'false', 'false'),
('stripe', 'failed', 'inline', 'failed', NULL, NULL, 'true', 'false', '1', '1', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.09452+00', '2025-01-12 12:00:00.095671+00', NULL, NULL, NULL, NULL, NULL, E'[{"at": "2026-12-31T01:48:40.849896+00:00", "code": "its_code", "message": "nul \U0000fffd half \U0000fffd whole \U0001f4b8 \U000000e9 '' \\" \\\\ \\\\x41 $$ $1 {schema} \\r\\n\\t\U00002028 -- ;"}]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226661696c6564222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', 'inline', NULL, 'false', 'false'),
('stripe', 'failed_unreported', 'inline', 'failed', NULL, NULL, 'true', 'false', '1', '1', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-13 12:00:06.335454+00', '2025-01-13 12:00:06.338238+00', NULL, NULL, NULL, NULL, NULL, '[{"at": "2026-12-31T01:48:47.263859+00:00", "message": "no such plan"}]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226661696c65645f756e7265706f72746564222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', 'inline', NULL, 'false', 'false'),
('stripe', 'imported', 'unknown', 'completed', NULL, NULL, 'false', 'false', '0', '0', '0', '0', '0', NULL, '2025-01-11 12:00:00.159824+00', '2025-01-11 12:00:00.161308+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, NULL, NULL, '', NULL, NULL, 'false', 'false'),
('stripe', 'keyed', 'inline', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.013801+00', '2025-01-12 12:00:00.01517+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226b65796564222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', NULL, NULL, 'false', 'false'),
('stripe', 'latest', 'customer.subscription.updated', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.058803+00', '2025-01-12 12:00:00.061564+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226c6174657374222c2274797065223a22637573746f6d65722e737562736372697074696f6e2e75706461746564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a227375625f31222c22737461747573223a22706173745f647565227d2c2270726576696f75735f61747472696275746573223a7b22737461747573223a22616374697665227d7d7d', '', NULL, NULL, 'false', 'false'),
('stripe', 'leased', 'deferred', 'pending', NULL, NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-13 12:00:05.606263+00', '2025-01-13 12:00:05.606924+00', '2025-01-13 12:00:05.60658+00', NULL, '2025-01-13 12:10:06.269141+00', NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226c6561736564222c2274797065223a226465666572726564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', 'deferred', NULL, 'false', 'false'),
('stripe', E'long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long\U00002026#ffa229c8370dd4c5965a5e0032d4abca7e578fc9306ec8274f4be460c195e387', 'inline', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.07668+00', '2025-01-12 12:00:00.077611+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e6720222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', NULL, NULL, 'false', 'false'),
('stripe', E'nul \U0000fffd half \U0000fffd whole \U0001f4b8 \U000000e9 '' " \\ \\x41 $$ $1 {schema} \U0000000d\U0000000a\U00000009\U00002028 -- ;#0f0a9990a1c2f431de440c06d0f4a54a79adcad69a90373797d25cafb4ba677b', 'inline', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.073622+00', '2025-01-12 12:00:00.074654+00', NULL, NULL, NULL, NULL, NULL, '[]', E'{"nul \\u0000 half \\ud83d whole \U0001f4b8 \U000000e9 '' \\" \\\\ \\\\x41 $$ $1 {schema} \\r\\n\\t\U00002028 -- ;":"nul \\u0000 half \\ud83d whole \U0001f4b8 \U000000e9 '' \\" \\\\ \\\\x41 $$ $1 {schema} \\r\\n\\t\U00002028 -- ;"}', '{"content-type":"application/json"}', E'\\x7b226964223a226e756c205c75303030302068616c66205c75643833642077686f6c6520f09f92b820c3a92027205c22205c5c205c5c783431202424202431207b736368656d617d205c725c6e5c74e280a8202d2d203b222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', NULL, NULL, 'false', 'false'),
('stripe', 'postponed', 'inline', 'pending', NULL, NULL, 'false', 'false', '0', '0', '0', '1', '0', '2025-01-10 00:00:00+00', '2025-01-13 12:00:06.281696+00', '2025-01-13 12:00:06.28455+00', '2025-01-13 12:01:06.28455+00', NULL, NULL, '2025-01-13 12:00:06.28455+00', NULL, '[{"at": "2026-12-31T01:48:47.210737+00:00", "message": "no account yet"}]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22706f7374706f6e6564222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', 'inline', NULL, 'false', 'false'),
('stripe', 'pruned', 'inline', 'completed', NULL, NULL, 'false', 'false', '1', '0', '1', '0', '0', '2025-01-10 00:00:00+00', '2025-01-11 12:00:00.04561+00', '2025-01-11 12:00:00.047424+00', NULL, NULL, NULL, NULL, NULL, '[]', '{"kept":true}', NULL, NULL, '', NULL, NULL, 'false', 'false'),
('stripe', 'skipped_handler', 'inline', 'skipped', 'handler', NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.020251+00', '2025-01-12 12:00:00.022214+00', NULL, NULL, NULL, NULL, NULL, '[{"at": "2026-12-31T01:48:40.776587+00:00", "message": "not paid"}]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736b69707065645f68616e646c6572222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', 'inline', NULL, 'false', 'false'),
('stripe', 'skipped_manual', 'deferred', 'skipped', 'manual', NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.034353+00', '2025-01-12 12:00:00.038166+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736b69707065645f6d616e75616c222c2274797065223a226465666572726564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', 'deferred', NULL, 'false', 'false'),
('stripe', 'skipped_mode', 'inline', 'skipped', 'mode', NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.025992+00', '2025-01-12 12:00:00.02671+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736b69707065645f6d6f6465222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a747275652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', NULL, NULL, 'false', 'false'),
('stripe', 'skipped_once', 'invoice.paid', 'skipped', 'once', NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.046432+00', '2025-01-12 12:00:00.047541+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736b69707065645f6f6e6365222c2274797065223a22696e766f6963652e70616964222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f31227d7d7d', '', NULL, NULL, 'false', 'false'),
('stripe', 'skipped_stale', 'customer.subscription.updated', 'skipped', 'stale', NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-09 23:59:59+00', '2025-01-12 12:00:00.064209+00', '2025-01-12 12:00:00.065432+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736b69707065645f7374616c65222c2274797065223a22637573746f6d65722e737562736372697074696f6e2e75706461746564222c2263726561746564223a313733363436373139392c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a227375625f31227d7d7d', '', NULL, NULL, 'false', 'false'),
('stripe', 'skipped_unhandled', 'unknown', 'skipped', 'unhandled', NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.029608+00', '2025-01-12 12:00:00.030311+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736b69707065645f756e68616e646c6564222c2274797065223a22756e6b6e6f776e222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', NULL, NULL, 'false', 'false'),
('stripe', 'tie_1', 'customer.subscription.updated', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.067254+00', '2025-01-12 12:00:00.068516+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a227469655f31222c2274797065223a22637573746f6d65722e737562736372697074696f6e2e75706461746564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a227375625f32222c227365617473223a317d7d7d', '', NULL, NULL, 'false', 'false'),
('stripe', 'tie_2', 'customer.subscription.updated', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.070269+00', '2025-01-12 12:00:00.071791+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a227469655f32222c2274797065223a22637573746f6d65722e737562736372697074696f6e2e75706461746564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a227375625f32222c227365617473223a327d7d7d', '', NULL, NULL, 'false', 'false'),
('stripe', 'took_once_key', 'invoice.paid', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.041193+00', '2025-01-12 12:00:00.043268+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22746f6f6b5f6f6e63655f6b6579222c2274797065223a22696e766f6963652e70616964222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f31227d7d7d', '', NULL, NULL, 'false', 'false'),
('stripe', 'waiting', 'invoice.paid', 'pending', NULL, NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-13 12:00:08.35002+00', '2025-01-13 12:00:08.351698+00', '2025-01-13 12:00:10.422176+00', NULL, NULL, NULL, '["credit","in_held"]', '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a2277616974696e67222c2274797065223a22696e766f6963652e70616964222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f68656c64227d7d7d', '', 'invoice.paid', NULL, 'false', 'false'),
('twilio', 'due_form', 'message.received', 'pending', NULL, NULL, 'false', 'false', '0', '0', '0', '0', '0', NULL, '2025-01-13 12:00:10.459373+00', '2025-01-13 12:00:10.460125+00', '2025-01-13 12:00:10.459769+00', NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/x-www-form-urlencoded","i-twilio-idempotency-token":"due_form"}', E'\\x4d6573736167655369643d534d3126536d735374617475733d726563656976656426426f64793d61253242622b2532362b254333254139', '', '*', NULL, 'false', 'false');
ALTER TABLE hookonce_released.events ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.messages DISABLE TRIGGER USER;
DELETE FROM hookonce_released.messages;
INSERT INTO hookonce_released.messages (id, kind, key, source, event_id, status, ran_alone, attempts, postponements, crashes, created_at, updated_at, first_tried_at, due_at, lease, leased_until, errors, payload, tenant, cut_overs, due_since) OVERRIDING SYSTEM VALUE VALUES
('0428d54b-70f8-4dce-a8aa-c8df14ddb6ec', 'receipt', NULL, 'stripe', 'pruned', 'sent', 'false', '1', '0', '0', '2025-01-11 12:00:00.04561+00', '2025-01-11 12:00:00.1026+00', '2025-01-11 12:00:00.088844+00', NULL, NULL, NULL, '[]', NULL, '', NULL, '2025-01-11 12:00:00.047709+00'),
('2d79cc6a-885e-4f99-b07a-b327ca3933c2', 'receipt', NULL, NULL, NULL, 'pending', 'false', '0', '0', '0', '2025-01-13 12:00:10.442639+00', '2025-01-13 12:00:10.445067+00', NULL, '2025-01-13 12:00:10.445065+00', NULL, NULL, '[]', '{"name":"due"}', '', NULL, NULL),
('326adc4e-34d2-431e-a9f4-89ed29fd0433', 'receipt', NULL, NULL, NULL, 'pending', 'false', '0', '0', '0', '2025-01-12 12:00:00.089049+00', '2025-01-12 12:00:00.091034+00', NULL, '2113-01-04 22:11:19.166033+00', NULL, NULL, '[]', '{"name":"delayed"}', '', NULL, NULL),
('341dc9ce-fabf-83ce-8e3d-8cfaaebe5176', 'receipt', E'nul \U0000fffd half \U0000fffd whole \U0001f4b8 \U000000e9 '' " \\ \\x41 $$ $1 {schema} \U0000000d\U0000000a\U00000009\U00002028 -- ;#0f0a9990a1c2f431de440c06d0f4a54a79adcad69a90373797d25cafb4ba677b', 'stripe', E'nul \U0000fffd half \U0000fffd whole \U0001f4b8 \U000000e9 '' " \\ \\x41 $$ $1 {schema} \U0000000d\U0000000a\U00000009\U00002028 -- ;#0f0a9990a1c2f431de440c06d0f4a54a79adcad69a90373797d25cafb4ba677b', 'sent', 'false', '1', '0', '0', '2025-01-12 12:00:00.073622+00', '2025-01-12 12:00:00.121657+00', '2025-01-12 12:00:00.113222+00', NULL, NULL, NULL, '[]', E'{"name":"awkward","nul \\u0000 half \\ud83d whole \U0001f4b8 \U000000e9 '' \\" \\\\ \\\\x41 $$ $1 {schema} \\r\\n\\t\U00002028 -- ;":"nul \\u0000 half \\ud83d whole \U0001f4b8 \U000000e9 '' \\" \\\\ \\\\x41 $$ $1 {schema} \\r\\n\\t\U00002028 -- ;"}', '', NULL, '2025-01-12 12:00:00.074907+00'),
('358b2978-9385-42ba-8086-ec52cd4dbf89', 'receipt', NULL, NULL, NULL, 'failed', 'false', '1', '0', '0', '2025-01-12 12:00:00.084359+00', '2025-01-12 12:00:00.124883+00', '2025-01-12 12:00:00.113222+00', NULL, NULL, NULL, '[{"at": "2026-12-31T01:48:40.87989+00:00", "message": "no such mailbox"}]', '{"name":"failed"}', '', NULL, '2025-01-12 12:00:00.085899+00'),
('3b29bd25-189f-4ff4-b8e8-14ed6a1ecb9d', 'receipt', NULL, NULL, NULL, 'pending', 'false', '1', '0', '0', '2025-01-13 12:00:05.608482+00', '2025-01-13 12:00:05.609938+00', '2025-01-13 12:00:06.243628+00', '2025-01-13 12:00:05.609936+00', 'de0a4234-4115-40f2-8e3c-14bfec4336e7', '2025-01-13 12:10:06.274236+00', '[]', '{"name":"leased"}', '', NULL, '2025-01-13 12:00:05.609936+00'),
('4e45e8ae-c03a-4421-89b4-6a78398c3e60', 'receipt', NULL, NULL, NULL, 'sent', 'false', '1', '0', '0', '2025-01-12 12:00:00.050668+00', '2025-01-12 12:00:00.119887+00', '2025-01-12 12:00:00.113222+00', NULL, NULL, NULL, '[]', '{"name":"from hooks.once"}', '', NULL, '2025-01-12 12:00:00.054008+00'),
('52741d29-faac-813c-8ce3-fa6059d55454', 'receipt', 'pruned', 'stripe', 'pruned', 'sent', 'false', '1', '0', '0', '2025-01-11 12:00:00.04561+00', '2025-01-11 12:00:00.104396+00', '2025-01-11 12:00:00.088844+00', NULL, NULL, NULL, '[]', NULL, '', NULL, '2025-01-11 12:00:00.048037+00'),
('74276fa1-018d-40ae-831a-ea7e3102aed6', 'receipt', NULL, NULL, NULL, 'pending', 'false', '1', '0', '0', '2025-01-12 12:00:00.086582+00', '2025-01-12 12:00:00.123002+00', '2025-01-12 12:00:00.113222+00', '2113-01-04 22:11:19.198002+00', NULL, NULL, '[{"at": "2026-12-31T01:48:40.877388+00:00", "message": "the mail service is down"}]', '{"name":"backoff"}', '', NULL, '2025-01-12 12:00:00.088237+00'),
('bd4d0077-7961-4419-a6b0-5aa092d5b924', 'receipt', NULL, NULL, NULL, 'pending', 'true', '4', '0', '3', '2025-01-13 12:00:02.9608+00', '2025-01-13 12:00:02.964454+00', '2025-01-13 12:00:03.62954+00', '2025-01-13 12:00:02.964451+00', 'cc09d150-66ef-4fde-bc09-058bd658f880', '2025-01-13 12:10:06.274236+00', '[]', '{"name":"crashing"}', '', NULL, '2025-01-13 12:00:02.964451+00'),
('cb5ce571-156f-4853-9918-5d8be1f4eefb', 'receipt', NULL, NULL, NULL, 'skipped', 'false', '1', '0', '0', '2025-01-12 12:00:00.082062+00', '2025-01-12 12:00:00.119934+00', '2025-01-12 12:00:00.113222+00', NULL, NULL, NULL, '[{"at": "2026-12-31T01:48:40.874868+00:00", "message": "unsubscribed"}]', '{"name":"skipped"}', '', NULL, '2025-01-12 12:00:00.083573+00'),
('d093b7ec-3608-8102-84c3-ee5a65391b8a', 'receipt', 'in_1', 'stripe', 'keyed', 'sent', 'false', '1', '0', '0', '2025-01-12 12:00:00.013801+00', '2025-01-12 12:00:00.120846+00', '2025-01-12 12:00:00.113222+00', NULL, NULL, NULL, '[]', '{"name":"keyed"}', '', NULL, '2025-01-12 12:00:00.015279+00'),
('e97edb5b-a0c6-4818-8d77-01753ef8ec48', 'receipt', NULL, 'stripe', 'completed', 'sent', 'false', '1', '0', '0', '2025-01-12 12:00:00.0049+00', '2025-01-12 12:00:00.118542+00', '2025-01-12 12:00:00.113222+00', NULL, NULL, NULL, '[]', '{"name":"sent"}', '', NULL, '2025-01-12 12:00:00.006328+00'),
('f93a38da-e2bc-4bdc-af0f-fccda64b6e3e', 'receipt', NULL, NULL, NULL, 'pending', 'false', '0', '1', '0', '2025-01-13 12:00:06.288111+00', '2025-01-13 12:00:06.307691+00', '2025-01-13 12:00:06.304685+00', '2025-01-13 12:01:06.307691+00', NULL, NULL, '[{"at": "2026-12-31T01:48:47.232964+00:00", "message": "rate limited"}]', '{"name":"postponed"}', '', NULL, '2025-01-13 12:00:06.290544+00');
ALTER TABLE hookonce_released.messages ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.once_keys DISABLE TRIGGER USER;
DELETE FROM hookonce_released.once_keys;
INSERT INTO hookonce_released.once_keys (key, source, event_id, taken_at, tenant, cut_overs) OVERRIDING SYSTEM VALUE VALUES
('["backoff"]', NULL, NULL, '2025-01-12 12:00:00.086582+00', '', NULL),
('["crashing"]', NULL, NULL, '2025-01-13 12:00:02.9608+00', '', NULL),
('["credit","42"]', NULL, NULL, '2025-01-12 12:00:00.050668+00', '', NULL),
('["credit","in_1"]', 'stripe', 'took_once_key', '2025-01-12 12:00:00.041193+00', '', NULL),
('["credit","in_held"]', NULL, NULL, '2025-01-13 12:00:06.34221+00', '', NULL),
(E'["credit","nul \\u0000 half \\ud83d whole \U0001f4b8 \U000000e9 '' \\" \\\\ \\\\x41 $$ $1 {schema} \\r\\n\\t\U00002028 -- ;","long long long long long long long long long long long long long long long long long long long long long long \U00002026#979c13ea72accc5fb5a3722e29cf847084be27399c65ada5f156e1413880d1af', NULL, NULL, '2025-01-12 12:00:00.055491+00', '', NULL),
('["delayed"]', NULL, NULL, '2025-01-12 12:00:00.089049+00', '', NULL),
('["due"]', NULL, NULL, '2025-01-13 12:00:10.442639+00', '', NULL),
('["failed"]', NULL, NULL, '2025-01-12 12:00:00.084359+00', '', NULL),
('["leased"]', NULL, NULL, '2025-01-13 12:00:05.608482+00', '', NULL),
('["postponed"]', NULL, NULL, '2025-01-13 12:00:06.288111+00', '', NULL),
('["skipped"]', NULL, NULL, '2025-01-12 12:00:00.082062+00', '', NULL);
ALTER TABLE hookonce_released.once_keys ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.latest_keys DISABLE TRIGGER USER;
DELETE FROM hookonce_released.latest_keys;
INSERT INTO hookonce_released.latest_keys (source, key, time_ns, version, events, tenant, cut_overs) OVERRIDING SYSTEM VALUE VALUES
('stripe', '"sub_1"', '1736467200000000000', '1', '[{"id": "latest", "ran": true, "type": "customer.subscription.updated"}]', '', NULL),
('stripe', '"sub_2"', '1736467200000000000', '2', '[{"id": "tie_1", "ran": true, "type": "customer.subscription.updated"}, {"id": "tie_2", "ran": true, "type": "customer.subscription.updated"}]', '', NULL);
ALTER TABLE hookonce_released.latest_keys ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.alerts DISABLE TRIGGER USER;
DELETE FROM hookonce_released.alerts;
INSERT INTO hookonce_released.alerts (id, attempts, due_at, alert, grouped_as, logged_at) OVERRIDING SYSTEM VALUE VALUES
('4', '1', '2025-01-13 12:00:53.362432+00', E'{"kind":"event_failed","message":"The stripe event \\"failed_unreported\\" has failed and will not be retried by itself.","source":"stripe","eventId":"failed_unreported","type":"inline","error":"no such plan"}', 'single', '2025-01-13 12:00:08.362432+00');
ALTER TABLE hookonce_released.alerts ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.marks DISABLE TRIGGER USER;
DELETE FROM hookonce_released.marks;
INSERT INTO hookonce_released.marks (name, at) OVERRIDING SYSTEM VALUE VALUES
('archive', '1970-01-01 00:00:00+00'),
('cut-over', '2026-12-31 01:48:40.449832+00'),
('forgotten stripe', '2025-01-10 00:00:00+00'),
('imported stripe', '2025-01-11 12:00:00.163858+00'),
(E'paused receipt\U0000000a', '2025-01-13 12:01:06.308155+00'),
('unhandled stripe unknown', '2025-01-12 12:00:00.029608+00');
ALTER TABLE hookonce_released.marks ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.hourly_counts DISABLE TRIGGER USER;
DELETE FROM hookonce_released.hourly_counts;
INSERT INTO hookonce_released.hourly_counts (hour, completed, skipped, failed, pending, duplicates, failed_attempts) OVERRIDING SYSTEM VALUE VALUES
('2025-01-11 12:00:00+00', '2', '0', '0', '0', '1', '0'),
('2025-01-12 12:00:00+00', '10', '6', '1', '1', '0', '2');
ALTER TABLE hookonce_released.hourly_counts ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.stale_hours DISABLE TRIGGER USER;
DELETE FROM hookonce_released.stale_hours;
INSERT INTO hookonce_released.stale_hours (hour, id) OVERRIDING SYSTEM VALUE VALUES
('2025-01-12 12:00:00+00', '2'),
('2026-12-31 01:00:00+00', '1');
ALTER TABLE hookonce_released.stale_hours ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.workers DISABLE TRIGGER USER;
DELETE FROM hookonce_released.workers;
INSERT INTO hookonce_released.workers (id, seen_until, abilities) OVERRIDING SYSTEM VALUE VALUES
('30306791ba9b200e4ece6ccaf2ce227215539925ddbcb6926e731f8f1c6e73d4', '2025-01-13 12:06:08.3641+00', '{"handlers":[{"source":"stripe","pattern":"invoice.paid"},{"source":"stripe","pattern":"deferred"},{"source":"stripe","pattern":"inline"},{"source":"stripe","pattern":"customer.subscription.*"},{"source":"github","pattern":"*"},{"source":"gocardless","pattern":"*"},{"source":"twilio","pattern":"*"}],"kinds":["receipt"]}');
ALTER TABLE hookonce_released.workers ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.failure_causes DISABLE TRIGGER USER;
DELETE FROM hookonce_released.failure_causes;
INSERT INTO hookonce_released.failure_causes (id, subject, pattern, alerted, first_seen, last_seen) OVERRIDING SYSTEM VALUE VALUES
('dc584299d86377b538fdfaf1ecad80630248d76838067f44fdafb7a15e40d0e5', '["stripe","inline"]', '9390298f a5c935d1 64879f7d', '1', '2025-01-13 12:00:08.375815+00', '2025-01-13 12:00:08.375815+00');
ALTER TABLE hookonce_released.failure_causes ENABLE TRIGGER USER;

SELECT setval('hookonce_released.alerts_id_seq', 4);
SELECT setval('hookonce_released.stale_hours_id_seq', 2);

-- A platform with tenants
CREATE SCHEMA IF NOT EXISTS "hookonce_released_platform";

CREATE TABLE "hookonce_released_platform".hookonce_migrations (
  version    integer PRIMARY KEY CHECK (version > 0),
  name       text NOT NULL,
  breaking   boolean NOT NULL,
  applied_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE "hookonce_released_platform".events (
  source          text COLLATE "C" NOT NULL,
  id              text COLLATE "C" NOT NULL,
  type            text COLLATE "C" NOT NULL,
  status          text NOT NULL,
  reason          text,
  finished        boolean NOT NULL GENERATED ALWAYS AS
                    (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) STORED,
  alerted         boolean NOT NULL DEFAULT false,
  ran_alone       boolean NOT NULL DEFAULT false,
  attempts        integer NOT NULL DEFAULT 0,
  failures        integer NOT NULL DEFAULT 0,
  duplicates      integer NOT NULL DEFAULT 0,
  postponements   integer NOT NULL DEFAULT 0,
  crashes         integer NOT NULL DEFAULT 0,
  occurred_at     timestamptz,
  received_at     timestamptz NOT NULL DEFAULT now(),
  updated_at      timestamptz NOT NULL DEFAULT clock_timestamp(),
  due_at          timestamptz,
  backoff_until   timestamptz,
  leased_until    timestamptz,
  postponed_since timestamptz,
  waits_for       text COLLATE "C",
  errors          jsonb NOT NULL DEFAULT '[]',
  result          text,
  headers         text,
  body            bytea,
  PRIMARY KEY (source, id),
  CONSTRAINT event_has_identity CHECK (source <> '' AND id <> ''),
  CONSTRAINT event_status_is_known CHECK (status IN ('pending', 'completed', 'skipped', 'failed')),
  CONSTRAINT event_reason_is_known CHECK (reason IN ('unhandled', 'stale', 'once', 'mode', 'handler', 'manual')),
  CONSTRAINT only_skipped_events_have_a_reason CHECK ((status = 'skipped') = (reason IS NOT NULL)),
  CONSTRAINT only_completed_events_have_a_result CHECK (result IS NULL OR status = 'completed'),
  CONSTRAINT only_pending_events_are_due CHECK ((status = 'pending') = (due_at IS NOT NULL)),
  CONSTRAINT only_pending_events_wait CHECK (status = 'pending' OR (backoff_until, leased_until, waits_for) IS NULL),
  CONSTRAINT events_to_run_keep_their_body CHECK (status IN ('completed', 'skipped') OR (body, headers) IS NOT NULL),
  CONSTRAINT event_counts_are_not_negative CHECK (least(attempts, failures, duplicates, postponements, crashes) >= 0)
);

DO $$ BEGIN
  EXECUTE 'ALTER TABLE "hookonce_released_platform".events ALTER body SET COMPRESSION lz4';
EXCEPTION WHEN syntax_error OR feature_not_supported THEN
END $$;

CREATE INDEX events_received ON "hookonce_released_platform".events (received_at);

CREATE INDEX events_due ON "hookonce_released_platform".events (due_at) WHERE status = 'pending';

CREATE INDEX events_failed ON "hookonce_released_platform".events (received_at) WHERE status = 'failed';

CREATE INDEX events_unhandled ON "hookonce_released_platform".events (source, type, received_at) WHERE reason = 'unhandled';

CREATE INDEX events_to_prune ON "hookonce_released_platform".events (updated_at)
   WHERE status IN ('completed', 'skipped') AND body IS NOT NULL;

CREATE TABLE "hookonce_released_platform".messages (
  id             uuid PRIMARY KEY,
  kind           text COLLATE "C" NOT NULL,
  key            text,
  source         text COLLATE "C",
  event_id       text COLLATE "C",
  status         text NOT NULL DEFAULT 'pending',
  ran_alone      boolean NOT NULL DEFAULT false,
  attempts       integer NOT NULL DEFAULT 0,
  postponements  integer NOT NULL DEFAULT 0,
  crashes        integer NOT NULL DEFAULT 0,
  created_at     timestamptz NOT NULL DEFAULT now(),
  updated_at     timestamptz NOT NULL DEFAULT clock_timestamp(),
  first_tried_at timestamptz,
  due_at         timestamptz,
  lease          uuid,
  leased_until   timestamptz,
  errors         jsonb NOT NULL DEFAULT '[]',
  payload        text,
  CONSTRAINT message_status_is_known CHECK (status IN ('pending', 'sent', 'skipped', 'failed')),
  CONSTRAINT only_pending_messages_are_due CHECK ((status = 'pending') = (due_at IS NOT NULL)),
  CONSTRAINT only_pending_messages_are_leased CHECK (lease IS NULL OR status = 'pending'),
  CONSTRAINT message_lease_has_an_end CHECK ((lease IS NULL) = (leased_until IS NULL)),
  CONSTRAINT messages_to_send_keep_their_payload CHECK (status IN ('sent', 'skipped') OR payload IS NOT NULL),
  CONSTRAINT message_origin_is_whole CHECK ((source IS NULL) = (event_id IS NULL)),
  CONSTRAINT message_counts_are_not_negative CHECK (least(attempts, postponements, crashes) >= 0)
);

CREATE INDEX messages_created ON "hookonce_released_platform".messages (created_at);

CREATE INDEX messages_due ON "hookonce_released_platform".messages (due_at) WHERE status = 'pending';

CREATE INDEX messages_failed ON "hookonce_released_platform".messages (created_at) WHERE status = 'failed';

CREATE INDEX messages_to_prune ON "hookonce_released_platform".messages (updated_at)
   WHERE status IN ('sent', 'skipped') AND payload IS NOT NULL;

CREATE INDEX messages_to_delete ON "hookonce_released_platform".messages (created_at) WHERE payload IS NULL AND key IS NULL;

CREATE TABLE "hookonce_released_platform".once_keys (
  key      text COLLATE "C" PRIMARY KEY,
  source   text COLLATE "C",
  event_id text COLLATE "C",
  taken_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE "hookonce_released_platform".latest_keys (
  source  text COLLATE "C" NOT NULL,
  key     text COLLATE "C" NOT NULL,
  time_ns numeric NOT NULL,
  version bigint NOT NULL,
  events  jsonb NOT NULL,
  PRIMARY KEY (source, key)
);

CREATE TABLE "hookonce_released_platform".alerts (
  id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  attempts integer NOT NULL DEFAULT 0 CHECK (attempts >= 0),
  due_at   timestamptz NOT NULL DEFAULT now(),
  alert    text NOT NULL
);

CREATE TABLE "hookonce_released_platform".marks (
  name text COLLATE "C" PRIMARY KEY,
  at   timestamptz NOT NULL
);

CREATE FUNCTION "hookonce_released_platform".begin_work(p_deadline_ms text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  unused text;
BEGIN
  -- PGlite hangs for good once its idle timeout has fired.
  IF strpos(version(), 'wasm') > 0 THEN
    RETURN NULL;
  END IF;
  IF current_setting('statement_timeout') = '0' THEN
    unused := set_config('statement_timeout', p_deadline_ms, true);
  ELSIF current_setting('statement_timeout')::interval > p_deadline_ms::int * interval '1 millisecond' THEN
    unused := set_config('statement_timeout', p_deadline_ms, true);
  END IF;
  IF current_setting('idle_in_transaction_session_timeout') = '0' THEN
    unused := set_config('idle_in_transaction_session_timeout', p_deadline_ms, true);
  ELSIF current_setting('idle_in_transaction_session_timeout')::interval > p_deadline_ms::int * interval '1 millisecond' THEN
    unused := set_config('idle_in_transaction_session_timeout', p_deadline_ms, true);
  END IF;
  -- Neither timeout covers a host that vanishes halfway through sending a statement. These notice it in 45 s.
  unused := set_config('tcp_keepalives_idle', '15', true) || set_config('tcp_keepalives_interval', '10', true)
    || set_config('tcp_keepalives_count', '3', true);
  -- With this off, a crash would lose commits that were acknowledged.
  IF current_setting('synchronous_commit') = 'off' THEN
    unused := set_config('synchronous_commit', 'on', true);
  END IF;
  -- Past 30 s, statement_timeout frees a dead client's locks too late. From version 14, on Linux, the server can look.
  IF p_deadline_ms::int > 30000 THEN
    IF current_setting('client_connection_check_interval', true) = '0' AND strpos(version(), 'linux') > 0 THEN
      unused := set_config('client_connection_check_interval', '5000', true);
    END IF;
  END IF;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released_platform".try_lock_event(p_source text, p_id text) RETURNS boolean LANGUAGE sql AS $$
  SELECT pg_try_advisory_xact_lock(hashtextextended(p_id, hashtextextended(p_source, hashtextextended('"hookonce_released_platform"', 0))))
$$;

CREATE FUNCTION "hookonce_released_platform".read_keys(p_source text, p_keys jsonb, p_busy text)
RETURNS json LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  taken boolean;
  latest json;
  p_time numeric := p_keys #>> '{latest,time}';
BEGIN
  IF p_keys ? 'once' THEN
    taken := EXISTS (SELECT FROM "hookonce_released_platform".once_keys WHERE key = p_keys ->> 'once');
  END IF;
  IF p_time IS NOT NULL AND p_busy IS NULL THEN
    SELECT json_build_object('version', l.version, 'isNewer', l.time_ns > p_time, 'ties', (
      SELECT coalesce(json_agg(json_build_object(
        'type', t.type, 'ran', t.ran, 'headers', e.headers, 'body', encode(e.body, 'base64'))), '[]')
      FROM jsonb_to_recordset(l.events) AS t(id text, type text, ran boolean)
      LEFT JOIN LATERAL (SELECT * FROM "hookonce_released_platform".events WHERE source = l.source AND id = t.id LIMIT 1) e ON true
      WHERE l.time_ns = p_time))
    INTO latest FROM "hookonce_released_platform".latest_keys l WHERE l.source = p_source AND l.key = p_keys #>> '{latest,key}';
  END IF;
  RETURN json_build_object('busy', p_busy, 'onceIsTaken', taken IS TRUE, 'latest', latest);
END $$;

CREATE FUNCTION "hookonce_released_platform".claim_keys(p_source text, p_keys jsonb) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
  busy text;
BEGIN
  FOR place IN 0..jsonb_array_length(p_keys -> 'locks') - 1 LOOP
    CONTINUE WHEN pg_try_advisory_xact_lock(
      hashtextextended(p_keys -> 'locks' ->> place, hashtextextended('"hookonce_released_platform"', 1)));
    busy := p_keys -> 'locks' ->> place;
    EXIT;
  END LOOP;
  IF p_keys ?| '{once,latest}' THEN
    RETURN "hookonce_released_platform".read_keys(p_source, p_keys, busy);
  END IF;
  RETURN json_build_object('busy', busy, 'onceIsTaken', false, 'latest', NULL);
END $$;

CREATE FUNCTION "hookonce_released_platform".claim_events(p_source text, p_events jsonb) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  p_id text;
  won boolean;
  stored json;
  is_finished boolean;
  keys json;
  token text;
  claims json[];
BEGIN
  FOR place IN 0..jsonb_array_length(p_events) - 1 LOOP
    p_id := p_events -> place ->> 'id';
    won := "hookonce_released_platform".try_lock_event(p_source, p_id);
    SELECT finished, json_build_object('status', status, 'reason', reason, 'result', result, 'attempts', attempts,
                                       'due', coalesce(due_at <= clock_timestamp(), true))
      INTO is_finished, stored FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_id;
    won := won AND is_finished IS NOT TRUE;
    keys := NULL;
    IF won THEN
      token := pg_current_xact_id();
      IF p_events -> place ? 'keys' THEN
        keys := "hookonce_released_platform".claim_keys(p_source, p_events -> place -> 'keys');
      END IF;
    END IF;
    claims[place] := json_build_object('won', won, 'stored', stored, 'keys', keys);
  END LOOP;
  RETURN json_build_object('token', token, 'claims', claims);
END $$;

CREATE FUNCTION "hookonce_released_platform".confirm_claim(p_token text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  IF pg_current_xact_id_if_assigned()::text IS DISTINCT FROM p_token THEN
    RAISE 'The handler ended the transaction that claimed its event. Remove its COMMIT or ROLLBACK.'
      USING ERRCODE = 'invalid_transaction_termination';
  END IF;
  -- No timeout covers COMMIT, so the handler's deferred checks, which can wait for locks, are run here.
  SET CONSTRAINTS ALL IMMEDIATE;
  -- The handler may have turned this off for a write of its own.
  IF current_setting('synchronous_commit') = 'off' THEN
    PERFORM set_config('synchronous_commit', 'on', true);
  END IF;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released_platform".end_claim(p_token text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  holder integer;
BEGIN
  SELECT pid INTO holder FROM pg_stat_activity
  WHERE backend_xid = p_token::xid8::xid AND (query NOT ILIKE 'commit%' OR wait_event = 'ClientRead');
  IF pg_terminate_backend(holder) THEN
    FOR pause IN 1..100 LOOP
      EXIT WHEN NOT EXISTS (SELECT FROM pg_locks WHERE pid = holder);
      PERFORM pg_sleep(0.01);
    END LOOP;
  END IF;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released_platform".add_messages(p_source text, p_messages json) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO "hookonce_released_platform".messages (id, kind, key, payload, due_at, source, event_id)
  SELECT id, kind, key, payload, clock_timestamp() + "delayMs" * interval '1 millisecond', p_source, "eventId"
  FROM json_to_recordset(p_messages) AS m(id uuid, kind text, key text, payload text, "delayMs" float8, "eventId" text)
  ON CONFLICT DO NOTHING;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released_platform".finish_stored_events(p_source text, p_events json, p_bodies bytea)
RETURNS integer LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  places tid[] := ARRAY(
    SELECT (SELECT ctid FROM "hookonce_released_platform".events e WHERE e.source = p_source AND e.id = r.id FOR UPDATE) FROM json_to_recordset(p_events) AS r(
    id text, type text, time timestamptz, headers text, start int, length int, status text, reason text, result text));
  updated integer;
BEGIN
  UPDATE "hookonce_released_platform".events e SET
    type = r.type, occurred_at = r.time, headers = coalesce(r.headers, e.headers), body = coalesce(substr(p_bodies, start + 1, length), e.body),
    status = r.status, reason = r.reason, result = r.result, attempts = e.attempts + (r.status = 'completed')::int,
    due_at = NULL, backoff_until = NULL, leased_until = NULL, waits_for = NULL, postponed_since = NULL,
    updated_at = clock_timestamp()
  FROM (SELECT *, places[row_number() OVER ()] AS place FROM json_to_recordset(p_events) AS r(
    id text, type text, time timestamptz, headers text, start int, length int, status text, reason text, result text)) r
  WHERE e.ctid = r.place AND NOT e.finished AND r.reason IS DISTINCT FROM 'unhandled';
  GET DIAGNOSTICS updated = ROW_COUNT;
  RETURN updated;
END $$;

CREATE FUNCTION "hookonce_released_platform".finish_events(
  p_token text, p_source text, p_count integer, p_events json, p_bodies bytea, p_messages json
) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  unused text := "hookonce_released_platform".confirm_claim(p_token);
  inserted integer;
BEGIN
  INSERT INTO "hookonce_released_platform".events (source, id, type, occurred_at, headers, body, status, reason, result, attempts)
  SELECT p_source, id, type, time, headers, substr(p_bodies, start + 1, length), status, reason, result, (status = 'completed')::int
  FROM json_to_recordset(p_events) AS r(
    id text, type text, time timestamptz, headers text, start int, length int, status text, reason text, result text) WHERE length IS NOT NULL
  ON CONFLICT DO NOTHING;
  GET DIAGNOSTICS inserted = ROW_COUNT;
  IF inserted < p_count THEN
    IF inserted + "hookonce_released_platform".finish_stored_events(p_source, p_events, p_bodies) < p_count THEN
      RAISE 'Another attempt settled this event first.' USING ERRCODE = 'serialization_failure';
    END IF;
  END IF;
  IF p_messages IS NOT NULL THEN
    unused := "hookonce_released_platform".add_messages(p_source, p_messages);
  END IF;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released_platform".take_once_key(p_key text, p_source text, p_id text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO "hookonce_released_platform".once_keys (key, source, event_id) VALUES (p_key, p_source, p_id) ON CONFLICT DO NOTHING;
  IF NOT FOUND THEN
    RAISE 'Another attempt took this once key first.' USING ERRCODE = 'serialization_failure';
  END IF;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released_platform".advance_latest_key(
  p_source text, p_key text, p_time numeric, p_version bigint, p_event jsonb
) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO "hookonce_released_platform".latest_keys AS l (source, key, time_ns, version, events)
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
END $$;

CREATE FUNCTION "hookonce_released_platform".store_event(
  p_source text, p_id text, p_type text, p_occurred_at timestamptz, p_headers text, p_body bytea,
  p_reason text, p_leased_until timestamptz
) RETURNS json LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  p_status text := CASE WHEN p_reason IS NULL THEN 'pending' ELSE 'skipped' END;
  stored record;
  is_copy boolean := false;
BEGIN
  LOOP
    INSERT INTO "hookonce_released_platform".events (source, id, type, occurred_at, headers, body, status, reason, due_at, leased_until)
    VALUES (p_source, p_id, p_type, p_occurred_at, p_headers, p_body, p_status, p_reason,
            CASE WHEN p_reason IS NULL THEN now() END, p_leased_until)
    ON CONFLICT DO NOTHING;
    EXIT WHEN FOUND;

    SELECT status, reason, result, finished, due_at <= clock_timestamp() AS due
      INTO stored FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_id;
    CONTINUE WHEN NOT FOUND;
    IF stored.finished OR stored.due OR p_reason IS NOT NULL THEN
      RETURN json_build_object('isCopy', true, 'state', to_json(stored));
    END IF;

    UPDATE "hookonce_released_platform".events SET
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
END $$;

CREATE FUNCTION "hookonce_released_platform".store_events(p_source text, p_count integer, p_events json, p_bodies bytea, p_lease_ms float8)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  lease_end timestamptz := clock_timestamp() + p_lease_ms * interval '1 millisecond';
  inserted text[];
  e record;
  answers json[];
BEGIN
  WITH added AS (
    INSERT INTO "hookonce_released_platform".events (source, id, type, occurred_at, headers, body, status, reason, due_at, leased_until)
    SELECT p_source, id, type, time, headers, substr(p_bodies, start + 1, length), status, reason, CASE WHEN reason IS NULL THEN now() END, lease_end
    FROM json_to_recordset(p_events) AS r(
    id text, type text, time timestamptz, headers text, start int, length int, status text, reason text, result text)
    ON CONFLICT DO NOTHING RETURNING id)
  SELECT ARRAY(SELECT id FROM added) INTO inserted;
  IF cardinality(inserted) = p_count THEN
    RETURN NULL;
  END IF;
  FOR e IN SELECT *, substr(p_bodies, start + 1, length) AS body FROM json_to_recordset(p_events) AS r(
    id text, type text, time timestamptz, headers text, start int, length int, status text, reason text, result text) LOOP
    answers := array_append(answers, CASE WHEN e.id <> ALL (inserted) THEN
      "hookonce_released_platform".store_event(p_source, e.id, e.type, e.time, e.headers, e.body, e.reason, lease_end) END);
    inserted := array_remove(inserted, e.id);
  END LOOP;
  RETURN to_json(answers);
END $$;

CREATE FUNCTION "hookonce_released_platform".find_finished(p_source text, p_ids json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  RETURN (
    SELECT json_agg((SELECT to_json(ARRAY[status, reason, result]) FROM "hookonce_released_platform".events e
                     WHERE e.source = p_source AND e.id = wanted.id AND finished))
    FROM json_array_elements_text(p_ids) AS wanted(id));
END $$;

CREATE FUNCTION "hookonce_released_platform".append_error(errors jsonb, error jsonb) RETURNS jsonb LANGUAGE sql AS $$
  SELECT CASE WHEN jsonb_array_length(errors) < 25 THEN errors ELSE errors - 1 END
    || jsonb_build_array(error || jsonb_build_object('at', clock_timestamp()))
$$;

CREATE FUNCTION "hookonce_released_platform".nobody_has_event(p_source text, p_id text, p_leased_until timestamptz)
RETURNS boolean LANGUAGE sql AS $$
  SELECT CASE WHEN p_leased_until IS NULL THEN true WHEN p_leased_until > now() THEN false
    ELSE "hookonce_released_platform".try_lock_event(p_source, p_id) END
$$;

CREATE FUNCTION "hookonce_released_platform".lease_events(p_limit integer, p_lease_ms float8, p_postponed_before timestamptz, p_crashes_to_suspect integer, p_patterns text[], p_busy_locks text[], p_max_bytes bigint)
RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off SET TimeZone = 'UTC' AS $$
DECLARE
  due tid[] := ARRAY(
    SELECT place FROM (SELECT place, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS bytes_before FROM (
      SELECT ctid AS place, octet_length(body) AS size FROM "hookonce_released_platform".events
      WHERE status = 'pending' AND due_at <= now()
      AND (postponements = 0 OR updated_at < coalesce(p_postponed_before, now() - interval '1 second')) AND "hookonce_released_platform".nobody_has_event(source, id, leased_until)
        AND (waits_for IS NULL OR waits_for <> ALL (p_busy_locks)) AND source || chr(10) || type LIKE ANY (p_patterns)
      ORDER BY due_at LIMIT p_limit FOR UPDATE SKIP LOCKED) oldest) sized
    WHERE p_max_bytes IS NULL OR bytes_before < p_max_bytes);
  answer text;
BEGIN
  WITH leased AS (
    UPDATE "hookonce_released_platform".events SET leased_until = clock_timestamp() + p_lease_ms * interval '1 millisecond', crashes = crashes + (leased_until IS NOT NULL AND (crashes < p_crashes_to_suspect OR ran_alone))::int, ran_alone = false WHERE ctid = ANY (due) RETURNING *)
  SELECT coalesce(json_agg(json_build_object(
    'source', source, 'id', id, 'type', type, 'occurredAt', occurred_at, 'headers', headers,
    'body', encode(body, 'base64'), 'crashes', crashes, 'waitsFor', waits_for) ORDER BY due_at), '[]')
  INTO answer FROM leased;
  RETURN answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".lease_messages(p_limit integer, p_lease_ms float8, p_postponed_before timestamptz, p_crashes_to_suspect integer, p_kinds text[])
RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off AS $$
DECLARE
  due tid[] := ARRAY(
    SELECT ctid FROM "hookonce_released_platform".messages
    WHERE status = 'pending' AND due_at <= now()
      AND (postponements = 0 OR updated_at < coalesce(p_postponed_before, now() - interval '1 second')) AND (leased_until IS NULL OR leased_until <= now()) AND kind = ANY (p_kinds)
    ORDER BY due_at LIMIT p_limit FOR UPDATE SKIP LOCKED);
  answer text;
BEGIN
  WITH leased AS (
    UPDATE "hookonce_released_platform".messages SET
      lease = gen_random_uuid(), leased_until = clock_timestamp() + p_lease_ms * interval '1 millisecond',
      attempts = attempts + (leased_until IS NULL OR (crashes < p_crashes_to_suspect OR ran_alone))::int,
      first_tried_at = coalesce(first_tried_at, now()), crashes = crashes + (leased_until IS NOT NULL AND (crashes < p_crashes_to_suspect OR ran_alone))::int, ran_alone = false
    WHERE ctid = ANY (due) RETURNING *)
  SELECT coalesce(json_agg(json_build_object(
    'id', id, 'lease', lease, 'kind', kind, 'payload', payload, 'attempts', attempts, 'crashes', crashes,
    'postponements', postponements, 'source', source, 'eventId', event_id,
    'triedForMs', round(extract(epoch FROM clock_timestamp() - first_tried_at) * 1000)) ORDER BY due_at), '[]')
  INTO answer FROM leased;
  RETURN answer;
END $$;

CREATE TABLE "hookonce_released_platform".hourly_counts (
  hour            timestamptz PRIMARY KEY,
  completed       bigint NOT NULL,
  skipped         bigint NOT NULL,
  failed          bigint NOT NULL,
  pending         bigint NOT NULL,
  duplicates      bigint NOT NULL,
  failed_attempts bigint NOT NULL
);

CREATE TABLE "hookonce_released_platform".stale_hours (
  hour timestamptz,
  id   bigint GENERATED ALWAYS AS IDENTITY,
  PRIMARY KEY (hour, id)
);

CREATE FUNCTION "hookonce_released_platform".mark_hour_stale() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO "hookonce_released_platform".stale_hours (hour)
  SELECT DISTINCT date_trunc('hour', at, 'UTC') FROM (VALUES (OLD.received_at), (NEW.received_at)) AS changed(at)
  WHERE at IS NOT NULL;
  RETURN NULL;
END $$;

CREATE TRIGGER count_insert AFTER INSERT ON "hookonce_released_platform".events FOR EACH ROW
WHEN (NEW.received_at < date_trunc('hour', clock_timestamp() - interval '5 minutes', 'UTC'))
EXECUTE FUNCTION "hookonce_released_platform".mark_hour_stale();

CREATE TRIGGER count_update AFTER UPDATE OF status, duplicates, failures, received_at ON "hookonce_released_platform".events FOR EACH ROW
WHEN (least(OLD.received_at, NEW.received_at) < date_trunc('hour', clock_timestamp() - interval '5 minutes', 'UTC'))
EXECUTE FUNCTION "hookonce_released_platform".mark_hour_stale();

CREATE TRIGGER count_delete AFTER DELETE ON "hookonce_released_platform".events FOR EACH ROW
WHEN (OLD.received_at < date_trunc('hour', clock_timestamp() - interval '5 minutes', 'UTC'))
EXECUTE FUNCTION "hookonce_released_platform".mark_hour_stale();

CREATE FUNCTION "hookonce_released_platform".count_next_hour() RETURNS boolean LANGUAGE plpgsql SET jit = off AS $$
DECLARE
  wanted timestamptz;
BEGIN
  IF NOT pg_try_advisory_xact_lock(hashtextextended('"hookonce_released_platform"', 2)) THEN
    RETURN false;
  END IF;
  wanted := least(
    (SELECT min(hour) FROM "hookonce_released_platform".stale_hours),
    (SELECT date_trunc('hour', min(received_at), 'UTC') FROM "hookonce_released_platform".events
     WHERE received_at >= (SELECT coalesce(max(hour) + interval '1 hour', '-infinity') FROM "hookonce_released_platform".hourly_counts)));
  IF wanted IS NULL OR wanted > now() - interval '70 minutes' THEN
    RETURN false;
  END IF;
  WITH seen AS (DELETE FROM "hookonce_released_platform".stale_hours WHERE hour = wanted)
  INSERT INTO "hookonce_released_platform".hourly_counts
  SELECT wanted, count(*) FILTER (WHERE status = 'completed'), count(*) FILTER (WHERE status = 'skipped'),
        count(*) FILTER (WHERE status = 'failed'), count(*) FILTER (WHERE status = 'pending'),
        coalesce(sum(e.duplicates), 0), coalesce(sum(e.failures), 0)
  FROM "hookonce_released_platform".events e WHERE received_at >= wanted AND received_at < wanted + interval '1 hour'
  ON CONFLICT (hour) DO UPDATE SET
    completed = excluded.completed, skipped = excluded.skipped, failed = excluded.failed, pending = excluded.pending,
    duplicates = excluded.duplicates, failed_attempts = excluded.failed_attempts;
  RETURN true;
END $$;

CREATE FUNCTION "hookonce_released_platform".counts_since(p_since timestamptz) RETURNS TABLE (
  day date, completed bigint, skipped bigint, failed bigint, pending bigint, duplicates bigint, failed_attempts bigint
) LANGUAGE sql STABLE SET jit = off AS $$
  WITH unusable AS (
    SELECT hour FROM "hookonce_released_platform".stale_hours
    UNION SELECT date_trunc('hour', p_since, 'UTC') WHERE date_trunc('hour', p_since, 'UTC') < p_since
  ), live(since, until) AS (
    SELECT greatest(hour, p_since), hour + interval '1 hour' FROM unusable WHERE hour < (SELECT coalesce(max(hour) + interval '1 hour', '-infinity') FROM "hookonce_released_platform".hourly_counts)
    UNION ALL SELECT greatest((SELECT coalesce(max(hour) + interval '1 hour', '-infinity') FROM "hookonce_released_platform".hourly_counts), p_since), 'infinity'
  ), parts AS (
    SELECT (hour AT TIME ZONE 'UTC')::date AS day, completed, skipped, failed, pending, duplicates, failed_attempts
    FROM "hookonce_released_platform".hourly_counts WHERE hour >= p_since AND hour NOT IN (SELECT hour FROM unusable)
    UNION ALL SELECT counted.* FROM live, LATERAL (
      SELECT (received_at AT TIME ZONE 'UTC')::date, count(*) FILTER (WHERE status = 'completed'), count(*) FILTER (WHERE status = 'skipped'),
        count(*) FILTER (WHERE status = 'failed'), count(*) FILTER (WHERE status = 'pending'),
        coalesce(sum(e.duplicates), 0), coalesce(sum(e.failures), 0)
      FROM "hookonce_released_platform".events e WHERE received_at >= since AND received_at < until GROUP BY 1) counted
  )
  SELECT day, sum(completed)::bigint, sum(skipped)::bigint, sum(failed)::bigint, sum(pending)::bigint,
    sum(duplicates)::bigint, sum(failed_attempts)::bigint
  FROM parts GROUP BY day HAVING sum(completed + skipped + failed + pending) > 0
$$;

CREATE VIEW "hookonce_released_platform".daily_counts AS SELECT * FROM "hookonce_released_platform".counts_since('-infinity');

INSERT INTO "hookonce_released_platform".hookonce_migrations (version, name, breaking) VALUES (1, 'initial', false);

ALTER TABLE "hookonce_released_platform".events ADD COLUMN IF NOT EXISTS tenant text COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN IF NOT EXISTS handler text COLLATE "C", ADD COLUMN IF NOT EXISTS cut_overs text[], ADD COLUMN IF NOT EXISTS is_moved boolean NOT NULL DEFAULT false, ADD COLUMN IF NOT EXISTS is_confirmed boolean NOT NULL DEFAULT false;

ALTER TABLE "hookonce_released_platform".once_keys ADD COLUMN IF NOT EXISTS tenant text COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN IF NOT EXISTS cut_overs text[];

ALTER TABLE "hookonce_released_platform".latest_keys ADD COLUMN IF NOT EXISTS tenant text COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN IF NOT EXISTS cut_overs text[];

ALTER TABLE "hookonce_released_platform".messages ADD COLUMN IF NOT EXISTS tenant text COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN IF NOT EXISTS cut_overs text[], ADD COLUMN IF NOT EXISTS due_since timestamptz;

ALTER TABLE "hookonce_released_platform".alerts ADD COLUMN IF NOT EXISTS grouped_as text COLLATE "C", ADD COLUMN IF NOT EXISTS logged_at timestamptz;

CREATE OR REPLACE FUNCTION "hookonce_released_platform".begin_work(p_deadline_ms text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  unused text;
BEGIN
  LOCK TABLE "hookonce_released_platform".events IN ACCESS SHARE MODE;
  -- PGlite hangs for good once its idle timeout has fired.
  IF strpos(version(), 'wasm') > 0 THEN
    RETURN NULL;
  END IF;
  IF current_setting('statement_timeout') = '0' THEN
    unused := set_config('statement_timeout', p_deadline_ms, true);
  ELSIF current_setting('statement_timeout')::interval > p_deadline_ms::int * interval '1 millisecond' THEN
    unused := set_config('statement_timeout', p_deadline_ms, true);
  END IF;
  IF current_setting('idle_in_transaction_session_timeout') = '0' THEN
    unused := set_config('idle_in_transaction_session_timeout', p_deadline_ms, true);
  ELSIF current_setting('idle_in_transaction_session_timeout')::interval > p_deadline_ms::int * interval '1 millisecond' THEN
    unused := set_config('idle_in_transaction_session_timeout', p_deadline_ms, true);
  END IF;
  -- Neither timeout covers a host that vanishes halfway through sending a statement. These notice it in 45 s.
  unused := set_config('tcp_keepalives_idle', '15', true) || set_config('tcp_keepalives_interval', '10', true)
    || set_config('tcp_keepalives_count', '3', true);
  -- With this off, a crash would lose commits that were acknowledged.
  IF current_setting('synchronous_commit') = 'off' THEN
    unused := set_config('synchronous_commit', 'on', true);
  END IF;
  -- Past 30 s, statement_timeout frees a dead client's locks too late. From version 14, on Linux, the server can look.
  IF p_deadline_ms::int > 30000 THEN
    IF current_setting('client_connection_check_interval', true) = '0' AND strpos(version(), 'linux') > 0 THEN
      unused := set_config('client_connection_check_interval', '5000', true);
    END IF;
  END IF;
  RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released_platform".store_events(p_source text, p_count integer, p_events json, p_bodies bytea, p_lease_ms float8)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  lease_end timestamptz := NULL;
  inserted text[];
  e record;
  answers json[];
BEGIN
  WITH added AS (
    INSERT INTO "hookonce_released_platform".events (source, id, type, occurred_at, headers, body, status, reason, due_at, leased_until)
    SELECT p_source, id, type, time, headers, substr(p_bodies, start + 1, length), status, reason, CASE WHEN reason IS NULL THEN now() END, lease_end
    FROM json_to_recordset(p_events) AS r(
    id text, type text, time timestamptz, headers text, start int, length int, status text, reason text, result text)
    ON CONFLICT DO NOTHING RETURNING id)
  SELECT ARRAY(SELECT id FROM added) INTO inserted;
  IF cardinality(inserted) = p_count THEN
    RETURN NULL;
  END IF;
  FOR e IN SELECT *, substr(p_bodies, start + 1, length) AS body FROM json_to_recordset(p_events) AS r(
    id text, type text, time timestamptz, headers text, start int, length int, status text, reason text, result text) LOOP
    answers := array_append(answers, CASE WHEN e.id <> ALL (inserted) THEN
      "hookonce_released_platform".store_event(p_source, e.id, e.type, e.time, e.headers, e.body, e.reason, lease_end) END);
    inserted := array_remove(inserted, e.id);
  END LOOP;
  RETURN to_json(answers);
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released_platform".claim_events(p_source text, p_events jsonb) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  p_id text;
  won boolean;
  stored json;
  is_finished boolean;
  keys json;
  token text;
  claims json[];
BEGIN
  FOR place IN 0..jsonb_array_length(p_events) - 1 LOOP
    p_id := p_events -> place ->> 'id';
    won := "hookonce_released_platform".try_lock_event(p_source, p_id);
    SELECT finished OR (status = 'pending' AND leased_until IS NULL), json_build_object('status', status, 'reason', reason, 'result', result, 'attempts', attempts,
                                       'due', coalesce(due_at <= clock_timestamp(), true))
      INTO is_finished, stored FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_id;
    won := won AND is_finished IS NOT TRUE;
    keys := NULL;
    IF won THEN
      token := pg_current_xact_id();
      IF p_events -> place ? 'keys' THEN
        keys := "hookonce_released_platform".claim_keys(p_source, p_events -> place -> 'keys');
      END IF;
    END IF;
    claims[place] := json_build_object('won', won, 'stored', stored, 'keys', keys);
  END LOOP;
  RETURN json_build_object('token', token, 'claims', claims);
END $$;

CREATE UNIQUE INDEX events_key ON "hookonce_released_platform".events (source, id, tenant);

CREATE UNIQUE INDEX once_keys_key ON "hookonce_released_platform".once_keys (key, tenant);

CREATE UNIQUE INDEX latest_keys_key ON "hookonce_released_platform".latest_keys (source, key, tenant);

CREATE INDEX events_by_group ON "hookonce_released_platform".events (source, type, tenant, hashtextextended(coalesce(handler, '') || chr(10) || coalesce(waits_for, ''), 0), due_at) WHERE due_at IS NOT NULL;

CREATE INDEX messages_by_group ON "hookonce_released_platform".messages (kind, tenant, due_at) WHERE due_at IS NOT NULL;

CREATE INDEX events_by_tenant ON "hookonce_released_platform".events (nullif(tenant, ''), received_at) WHERE nullif(tenant, '') IS NOT NULL;

CREATE INDEX messages_by_tenant ON "hookonce_released_platform".messages (nullif(tenant, ''), created_at) WHERE nullif(tenant, '') IS NOT NULL;

CREATE INDEX alerts_to_group ON "hookonce_released_platform".alerts (id) WHERE grouped_as IS NULL;

CREATE INDEX alerts_to_log ON "hookonce_released_platform".alerts (id) WHERE logged_at IS NULL;

CREATE OR REPLACE FUNCTION "hookonce_released_platform".begin_work(p_deadline_ms text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  unused text;
BEGIN
  -- PGlite hangs for good once its idle timeout has fired.
  IF strpos(version(), 'wasm') > 0 THEN
    RETURN NULL;
  END IF;
  IF current_setting('statement_timeout') = '0' THEN
    unused := set_config('statement_timeout', p_deadline_ms, true);
  ELSIF current_setting('statement_timeout')::interval > p_deadline_ms::int * interval '1 millisecond' THEN
    unused := set_config('statement_timeout', p_deadline_ms, true);
  END IF;
  IF current_setting('idle_in_transaction_session_timeout') = '0' THEN
    unused := set_config('idle_in_transaction_session_timeout', p_deadline_ms, true);
  ELSIF current_setting('idle_in_transaction_session_timeout')::interval > p_deadline_ms::int * interval '1 millisecond' THEN
    unused := set_config('idle_in_transaction_session_timeout', p_deadline_ms, true);
  END IF;
  -- Neither timeout covers a host that vanishes halfway through sending a statement. These notice it in 45 s.
  unused := set_config('tcp_keepalives_idle', '15', true) || set_config('tcp_keepalives_interval', '10', true)
    || set_config('tcp_keepalives_count', '3', true);
  -- With this off, a crash would lose commits that were acknowledged.
  IF current_setting('synchronous_commit') = 'off' THEN
    unused := set_config('synchronous_commit', 'on', true);
  END IF;
  -- Past 30 s, statement_timeout frees a dead client's locks too late. From version 14, on Linux, the server can look.
  IF p_deadline_ms::int > 30000 THEN
    IF current_setting('client_connection_check_interval', true) = '0' AND strpos(version(), 'linux') > 0 THEN
      unused := set_config('client_connection_check_interval', '5000', true);
    END IF;
  END IF;
  RETURN NULL;
END $$;

ALTER TABLE "hookonce_released_platform".events DROP CONSTRAINT events_pkey, ADD CONSTRAINT events_pkey PRIMARY KEY USING INDEX events_key;

ALTER TABLE "hookonce_released_platform".once_keys DROP CONSTRAINT once_keys_pkey, ADD CONSTRAINT once_keys_pkey PRIMARY KEY USING INDEX once_keys_key;

ALTER TABLE "hookonce_released_platform".latest_keys DROP CONSTRAINT latest_keys_pkey, ADD CONSTRAINT latest_keys_pkey PRIMARY KEY USING INDEX latest_keys_key;

ALTER TABLE "hookonce_released_platform".events RENAME body TO payload;

ALTER TABLE "hookonce_released_platform".events ALTER finished DROP EXPRESSION, ALTER finished DROP NOT NULL;

ALTER TABLE "hookonce_released_platform".events RENAME finished TO unused;

ALTER TABLE "hookonce_released_platform".events DROP CONSTRAINT event_has_identity, DROP CONSTRAINT event_status_is_known, DROP CONSTRAINT event_reason_is_known, DROP CONSTRAINT only_skipped_events_have_a_reason, DROP CONSTRAINT only_completed_events_have_a_result, DROP CONSTRAINT only_pending_events_are_due, DROP CONSTRAINT only_pending_events_wait, DROP CONSTRAINT events_to_run_keep_their_body, DROP CONSTRAINT event_counts_are_not_negative;

ALTER TABLE "hookonce_released_platform".messages DROP CONSTRAINT message_status_is_known, DROP CONSTRAINT only_pending_messages_are_due, DROP CONSTRAINT only_pending_messages_are_leased, DROP CONSTRAINT messages_to_send_keep_their_payload, DROP CONSTRAINT message_lease_has_an_end, DROP CONSTRAINT message_origin_is_whole, DROP CONSTRAINT message_counts_are_not_negative;

ALTER TABLE "hookonce_released_platform".events
  ADD CONSTRAINT pending_events_keep_their_payload CHECK (payload IS NOT NULL OR due_at IS NULL) NOT VALID;

ALTER TABLE "hookonce_released_platform".messages
  ADD CONSTRAINT pending_messages_keep_their_payload CHECK (payload IS NOT NULL OR due_at IS NULL) NOT VALID;

DROP TRIGGER count_insert ON "hookonce_released_platform".events;

ALTER TABLE "hookonce_released_platform".events SET (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 5000);

ALTER TABLE "hookonce_released_platform".messages SET (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 5000);

CREATE TABLE "hookonce_released_platform".cut_overs (
  source           text COLLATE "C" PRIMARY KEY,
  changes          text[] NOT NULL,
  provider_retries boolean NOT NULL,
  had_history      boolean NOT NULL,
  is_settled       boolean NOT NULL
);

CREATE TABLE "hookonce_released_platform".workers (
  id         text COLLATE "C" PRIMARY KEY,
  seen_until timestamptz NOT NULL,
  abilities  text NOT NULL
);

CREATE TABLE "hookonce_released_platform".failure_causes (
  id         text COLLATE "C" PRIMARY KEY,
  subject    text COLLATE "C" NOT NULL,
  pattern    text NOT NULL,
  alerted    integer NOT NULL,
  first_seen timestamptz NOT NULL DEFAULT clock_timestamp(),
  last_seen  timestamptz NOT NULL DEFAULT clock_timestamp()
);

CREATE FUNCTION "hookonce_released_platform".event_lock(p_tenant text, p_source text, p_id text) RETURNS bigint LANGUAGE sql STABLE AS $$
  SELECT CASE p_tenant WHEN '' THEN hashtextextended(p_id, hashtextextended(p_source, hashtextextended('"hookonce_released_platform"', 0)))
    ELSE ('x' || encode(sha256(convert_to('"hookonce_released_platform"' || chr(10) || p_tenant || chr(10) || p_source || chr(10) || p_id, 'UTF8')), 'hex'))::bit(64)::bigint END
$$;

CREATE FUNCTION "hookonce_released_platform".key_lock(p_name text) RETURNS bigint LANGUAGE sql STABLE AS $$
  SELECT CASE strpos(p_name, chr(10)) WHEN 0 THEN hashtextextended(p_name, hashtextextended('"hookonce_released_platform"', 1))
    ELSE ('x' || encode(sha256(convert_to('"hookonce_released_platform"' || p_name, 'UTF8')), 'hex'))::bit(64)::bigint END
$$;

CREATE FUNCTION "hookonce_released_platform".source_lock(p_source text) RETURNS bigint LANGUAGE sql IMMUTABLE AS $$
  SELECT hashtextextended(p_source, hashtextextended('"hookonce_released_platform"', 3))
$$;

CREATE FUNCTION "hookonce_released_platform".nobody_has_event(p_tenant text, p_source text, p_id text, p_leased_until timestamptz) RETURNS boolean LANGUAGE sql AS $$
  SELECT CASE WHEN p_leased_until IS NULL THEN true WHEN p_leased_until > now() THEN false
    ELSE pg_try_advisory_xact_lock("hookonce_released_platform".event_lock(p_tenant, p_source, p_id)) END
$$;

CREATE FUNCTION "hookonce_released_platform".try_session_locks(p_names json) RETURNS text LANGUAGE sql AS $$
  SELECT coalesce(json_agg(name), '[]')::text FROM json_array_elements_text(p_names) AS name
  WHERE pg_try_advisory_lock("hookonce_released_platform".key_lock(name))
$$;

CREATE FUNCTION "hookonce_released_platform".move_locks_to_transaction(p_names json) RETURNS text LANGUAGE sql AS $$
  SELECT count(CASE WHEN pg_try_advisory_xact_lock(lock) THEN pg_advisory_unlock(lock) END)::text
  FROM json_array_elements_text(p_names) AS name, "hookonce_released_platform".key_lock(name) AS lock
$$;

CREATE FUNCTION "hookonce_released_platform".begin_shared(p_deadline_ms text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN "hookonce_released_platform".begin_work(p_deadline_ms) || set_config('lock_timeout', '50', true);
END $$;

INSERT INTO "hookonce_released_platform".marks (name, at) VALUES ('cut-over', now());

CREATE FUNCTION "hookonce_released_platform".record_cut_over(p_source text, p_changes text[], p_provider_retries boolean) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_was_settled boolean; v_is_idle boolean;
BEGIN
  SELECT is_settled INTO v_was_settled FROM "hookonce_released_platform".cut_overs WHERE source = p_source AND changes @> p_changes;
  IF v_was_settled THEN
    RETURN true;
  END IF;
  v_is_idle := pg_try_advisory_xact_lock("hookonce_released_platform".source_lock(p_source));
  INSERT INTO "hookonce_released_platform".cut_overs AS c (source, changes, provider_retries, is_settled, had_history)
  VALUES (p_source, p_changes, p_provider_retries, v_is_idle,
          NOT v_is_idle OR EXISTS (TABLE "hookonce_released_platform".events) OR EXISTS (TABLE "hookonce_released_platform".messages)
            OR EXISTS (SELECT FROM "hookonce_released_platform".cut_overs WHERE source = '' AND had_history))
  ON CONFLICT (source) DO UPDATE SET
    changes = ARRAY(SELECT unnest(c.changes) UNION SELECT unnest(p_changes)),
    is_settled = v_is_idle OR (c.is_settled AND c.changes @> p_changes),
    had_history = c.had_history OR (excluded.had_history AND NOT c.changes @> p_changes)
  RETURNING is_settled INTO v_is_idle;
  IF v_was_settled IS NULL THEN
    UPDATE "hookonce_released_platform".marks SET at = v_now WHERE name = 'cut-over';
  END IF;
  v_answer := v_is_idle;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".is_before_tenants(p_source text, p_cut_overs text[]) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
BEGIN
  v_answer := ('tenants' = ANY (p_cut_overs)) IS NOT TRUE OR (NOT 'payload tenants' = ANY (p_cut_overs)
    AND EXISTS (SELECT FROM "hookonce_released_platform".cut_overs WHERE source = p_source AND 'payload tenants' = ANY (changes)));
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".check_snapshot() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  PERFORM FROM "hookonce_released_platform".marks WHERE name = 'cut-over' FOR SHARE;
  RAISE SQLSTATE '55H02';
EXCEPTION WHEN SQLSTATE '55H02' THEN
  RETURN true;
END $$;

CREATE FUNCTION "hookonce_released_platform".cut_overs_to_write(p_source text, p_changes text[]) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  c record;
BEGIN
  SELECT changes, provider_retries INTO c FROM "hookonce_released_platform".cut_overs WHERE source = p_source;
  IF NOT FOUND OR c.changes <@ p_changes THEN
    RETURN c.changes;
  ELSIF c.provider_retries THEN
    RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
  END IF;
  RETURN p_changes;
END $$;

CREATE FUNCTION "hookonce_released_platform".find_origin(p_source text, p_id text, p_may_be_later boolean) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  e record;
BEGIN
  SELECT tenant, headers, payload INTO e
  FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_id
    AND (is_moved OR (tenant = '' AND (p_may_be_later OR "hookonce_released_platform".is_before_tenants(source, cut_overs)::boolean)))
  ORDER BY is_moved DESC LIMIT 1;
  v_answer := json_build_object(
    'source', p_source, 'tenant', coalesce(e.tenant, ''), 'headers', e.headers, 'body', encode(e.payload, 'base64'),
    'hasTenants', EXISTS (SELECT FROM "hookonce_released_platform".cut_overs WHERE source = p_source AND 'tenants' = ANY (changes)));
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".find_earlier_events(p_tenant text, p_source text, p_id text, p_earlier_ids text[], p_changes text[]) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
BEGIN
  SELECT json_agg(json_build_object(
    'source', source, 'tenant', tenant, 'id', id, 'cutOvers', coalesce(cut_overs, '{}'), 'headers', headers, 'body', encode(payload, 'base64'))) INTO v_answer
  FROM (SELECT DISTINCT i, t FROM unnest(p_id || p_earlier_ids) i, unnest(ARRAY['', p_tenant]) t) wanted,
    LATERAL (SELECT * FROM "hookonce_released_platform".events WHERE source = p_source AND id = i AND tenant = t LIMIT 1) e
  WHERE (cut_overs @> p_changes) IS NOT TRUE;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".find_earlier_once_key(p_tenant text, p_key text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
BEGIN
  SELECT "hookonce_released_platform".find_origin(source, event_id, false) INTO v_answer
  FROM "hookonce_released_platform".once_keys WHERE key = p_key AND tenant = '' AND "hookonce_released_platform".is_before_tenants(source, cut_overs)::boolean;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".find_earlier_latest_key(p_tenant text, p_source text, p_key text, p_time numeric) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
BEGIN
  SELECT "hookonce_released_platform".find_origin(source, events -> 0 ->> 'id', true) INTO v_answer
  FROM "hookonce_released_platform".latest_keys WHERE source = p_source AND key = p_key AND tenant = '' AND "hookonce_released_platform".is_before_tenants(source, cut_overs)::boolean
    AND (p_tenant = '' OR time_ns >= greatest(p_time, (
      SELECT time_ns FROM "hookonce_released_platform".latest_keys WHERE source = p_source AND key = p_key AND tenant = p_tenant)));
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".find_earlier_message(p_id uuid) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
BEGIN
  SELECT "hookonce_released_platform".find_origin(source, event_id, false) INTO v_answer
  FROM "hookonce_released_platform".messages WHERE id = p_id AND tenant = '' AND "hookonce_released_platform".is_before_tenants(source, cut_overs)::boolean;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".move_event(p_tenant text, p_source text, p_id text, p_from_tenant text, p_from_id text, p_changes text[]) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_row "hookonce_released_platform".events; v_is_finished boolean;
BEGIN
  SELECT * INTO v_row FROM "hookonce_released_platform".events
  WHERE source = p_source AND id = p_from_id AND tenant = p_from_tenant AND (cut_overs @> p_changes) IS NOT TRUE FOR UPDATE;
  IF NOT FOUND THEN
    RETURN true;
  END IF;
  SELECT (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) INTO v_is_finished FROM (SELECT v_row.status, v_row.reason) moved;
  DELETE FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND status <> 'completed'
    AND (v_row.status = 'completed' OR (NOT (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) AND (v_is_finished OR due_at IS NULL)));
  v_row.tenant := p_tenant;
  v_row.id := p_id;
  v_row.cut_overs := p_changes;
  v_row.is_moved := true;
  v_row.leased_until := NULL;
  v_row.waits_for := NULL;
  v_row.due_at := CASE WHEN v_row.due_at < v_now THEN v_now ELSE v_row.due_at END;
  INSERT INTO "hookonce_released_platform".events SELECT v_row.* ON CONFLICT DO NOTHING;
  IF NOT FOUND AND v_row.status = 'completed' THEN
    RETURN false;
  END IF;
  DELETE FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_from_id AND tenant = p_from_tenant;
  v_answer := true;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".move_once_key(p_tenant text, p_key text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_row record;
BEGIN
  DELETE FROM "hookonce_released_platform".once_keys WHERE key = p_key AND tenant = '' AND "hookonce_released_platform".is_before_tenants(source, cut_overs)::boolean RETURNING * INTO v_row;
  IF FOUND THEN
    INSERT INTO "hookonce_released_platform".once_keys (tenant, key, source, event_id, taken_at)
    VALUES (p_tenant, p_key, v_row.source, v_row.event_id, v_row.taken_at) ON CONFLICT DO NOTHING;
  END IF;
  v_answer := true;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".move_latest_key(p_tenant text, p_source text, p_key text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_row record;
BEGIN
  DELETE FROM "hookonce_released_platform".latest_keys WHERE source = p_source AND key = p_key AND tenant = '' AND "hookonce_released_platform".is_before_tenants(source, cut_overs)::boolean
  RETURNING * INTO v_row;
  IF FOUND THEN
    INSERT INTO "hookonce_released_platform".latest_keys AS l (tenant, source, key, time_ns, version, events)
    VALUES (p_tenant, p_source, p_key, v_row.time_ns, 1, v_row.events)
    ON CONFLICT ON CONSTRAINT latest_keys_pkey DO UPDATE SET
      time_ns = excluded.time_ns, version = l.version + 1, events = excluded.events WHERE l.time_ns < excluded.time_ns;
  END IF;
  v_answer := true;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".check_transaction() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  IF current_setting('transaction_read_only') = 'on' THEN
    RAISE 'The transaction is read-only.' USING ERRCODE = 'read_only_sql_transaction';
  END IF;
  RETURN "hookonce_released_platform".check_snapshot();
END $$;

CREATE FUNCTION "hookonce_released_platform".read_latest_key(p_tenant text, p_source text, p_key text, p_time numeric)
RETURNS json LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  RETURN (
    SELECT json_build_object('version', l.version, 'isNewer', l.time_ns > p_time, 'ties', (
      SELECT coalesce(json_agg(json_build_object(
        'type', t.type, 'ran', t.ran, 'headers', e.headers, 'body', encode(e.payload, 'base64'))), '[]')
      FROM jsonb_to_recordset(l.events) AS t(id text, type text, ran boolean)
      LEFT JOIN LATERAL (SELECT * FROM "hookonce_released_platform".events WHERE source = l.source AND id = t.id
                           AND tenant = ANY (ARRAY[p_tenant, '']) ORDER BY tenant DESC LIMIT 1) e ON true
      WHERE l.time_ns = p_time))
    FROM "hookonce_released_platform".latest_keys l WHERE l.source = p_source AND l.key = p_key AND l.tenant = p_tenant);
END $$;

CREATE FUNCTION "hookonce_released_platform".claim_keys(p_tenant text, p_source text, p_keys jsonb, p_has_tenants boolean)
RETURNS json LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_once text := p_keys ->> 'once';
  v_latest jsonb := p_keys -> 'latest';
  v_busy text;
  v_is_taken boolean := false;
  v_found json;
  v_earlier json;
BEGIN
  FOR index IN 0..jsonb_array_length(p_keys -> 'locks') - 1 LOOP
    CONTINUE WHEN pg_try_advisory_xact_lock("hookonce_released_platform".key_lock(p_keys -> 'locks' ->> index));
    v_busy := p_keys -> 'locks' ->> index;
    EXIT;
  END LOOP;
  IF v_once IS NOT NULL THEN
    IF p_has_tenants THEN
      v_earlier := "hookonce_released_platform".find_earlier_once_key(p_tenant, v_once);
    END IF;
    v_is_taken := EXISTS (SELECT FROM "hookonce_released_platform".once_keys WHERE key = v_once AND tenant = p_tenant);
  ELSIF v_latest IS NOT NULL AND v_busy IS NULL THEN
    IF p_has_tenants THEN
      v_earlier := "hookonce_released_platform".find_earlier_latest_key(p_tenant, p_source, v_latest ->> 'key', (v_latest ->> 'time')::numeric);
    END IF;
    v_found := "hookonce_released_platform".read_latest_key(p_tenant, p_source, v_latest ->> 'key', (v_latest ->> 'time')::numeric);
  END IF;
  RETURN json_build_object('busy', v_busy, 'onceIsTaken', v_is_taken, 'latest', v_found, 'earlier', v_earlier);
END $$;

CREATE FUNCTION "hookonce_released_platform".claim_event(p_tenant text, p_source text, p_id text, p_keys text, p_changes text, p_earlier_ids text, p_deadline_ms text)
RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET lock_timeout = '11s' AS $$
DECLARE
  v_won boolean := (p_deadline_ms IS NULL OR "hookonce_released_platform".begin_work(p_deadline_ms) IS NULL) AND pg_try_advisory_xact_lock_shared("hookonce_released_platform".source_lock(p_source)) AND (current_setting('transaction_isolation') || current_setting('transaction_read_only') = 'read committedoff'
    OR "hookonce_released_platform".check_transaction())
    AND pg_try_advisory_xact_lock("hookonce_released_platform".event_lock(p_tenant, p_source, p_id));
  e record;
  c record;
  v_keys json;
  v_earlier json;
BEGIN
  -- The usual case, in one read: a new event with no keys, from a source with no cut-over.
  IF v_won AND p_keys IS NULL AND p_changes = '{}' THEN
    PERFORM FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_id AND tenant = p_tenant UNION ALL SELECT FROM "hookonce_released_platform".cut_overs WHERE source = p_source;
    IF NOT FOUND THEN
      RETURN '{"token":"' || pg_current_xact_id()::text || '"}';
    END IF;
  END IF;

  SELECT changes, had_history AS "hadHistory", p_earlier_ids IS NOT NULL OR EXISTS (SELECT FROM "hookonce_released_platform".events
    WHERE source = p_source AND id = p_id AND tenant = '' AND (cut_overs @> cut_over.changes) IS NOT TRUE) OR EXISTS (SELECT FROM "hookonce_released_platform".events
    WHERE source = p_source AND id = p_id AND tenant = p_tenant AND (cut_overs @> cut_over.changes) IS NOT TRUE)
    AS may_have_earlier INTO c FROM "hookonce_released_platform".cut_overs cut_over WHERE source = p_source;
  IF c.may_have_earlier AND c.changes <@ p_changes::text[] THEN
    v_earlier := "hookonce_released_platform".find_earlier_events(p_tenant, p_source, p_id, p_earlier_ids::text[], c.changes);
  END IF;
  SELECT status, reason, result, attempts, handler, coalesce(due_at <= clock_timestamp(), true) AS due,
    is_confirmed AS "isConfirmed", (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) AS finished INTO e FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_id AND tenant = p_tenant;
  IF NOT c.changes <@ p_changes::text[] THEN
    c.changes := "hookonce_released_platform".cut_overs_to_write(p_source, p_changes::text[]);
    v_won := v_won AND e.status IS NULL;
  END IF;
  v_won := v_won AND e.finished IS NOT TRUE;
  IF v_won AND p_keys IS NOT NULL THEN
    v_keys := "hookonce_released_platform".claim_keys(p_tenant, p_source, p_keys::jsonb, 'tenants' = ANY (c.changes));
  END IF;
  RETURN json_build_object(
    'token', CASE WHEN v_won THEN pg_current_xact_id()::text END, 'stored', CASE WHEN e.status IS NOT NULL THEN e END,
    'keys', v_keys, 'cutOver', CASE WHEN c.changes IS NOT NULL THEN c END, 'earlier', v_earlier);
END $$;

CREATE FUNCTION "hookonce_released_platform".claim_events(p_tenant text, p_source text, p_events jsonb, p_changes text)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  v_claims text[];
BEGIN
  FOR index IN 0..jsonb_array_length(p_events) - 1 LOOP
    v_claims[index] := "hookonce_released_platform".claim_event(p_tenant, p_source, p_events -> index ->> 'id', p_events -> index ->> 'keys',
      p_changes, p_events -> index ->> 'earlierIds', NULL);
  END LOOP;
  RETURN '[' || array_to_string(v_claims, ',') || ']';
END $$;

CREATE FUNCTION "hookonce_released_platform".claim_once(p_tenant text, p_keys jsonb, p_changes text[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  p_source constant text := '';
  v_keys json;
  c record;
BEGIN
  IF NOT ((EXISTS (SELECT FROM "hookonce_released_platform".cut_overs WHERE source = p_source) OR pg_try_advisory_xact_lock_shared("hookonce_released_platform".source_lock(p_source))) AND (current_setting('transaction_isolation') || current_setting('transaction_read_only') = 'read committedoff'
    OR "hookonce_released_platform".check_transaction())) THEN
    RETURN json_build_object('keys', json_build_object('busy', p_keys -> 'locks' ->> 0));
  END IF;
  SELECT changes, true AS "hadHistory" INTO c FROM "hookonce_released_platform".cut_overs WHERE source = p_source;
  IF NOT c.changes <@ p_changes THEN
    RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
  END IF;
  v_keys := "hookonce_released_platform".claim_keys(p_tenant, NULL, p_keys, c.changes IS NOT NULL);
  RETURN json_build_object(
    'token', pg_current_xact_id()::text, 'keys', v_keys, 'cutOver', CASE WHEN c.changes IS NOT NULL THEN c END);
END $$;

CREATE FUNCTION "hookonce_released_platform".add_messages(p_tenant text, p_source text, p_messages text, p_cut_overs text)
RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO "hookonce_released_platform".messages (tenant, id, kind, key, payload, due_at, source, event_id, cut_overs)
    SELECT p_tenant, id, kind, key, payload, clock_timestamp() + "delayMs" * interval '1 millisecond', p_source, "eventId", p_cut_overs::text[]
    FROM json_to_recordset(p_messages::json) AS m(id uuid, kind text, key text, payload text, "delayMs" float8, "eventId" text)
    ON CONFLICT DO NOTHING;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released_platform".finish_stored_event(p_tenant text, p_source text, p_id text, p_type text, p_occurred_at timestamptz, p_headers text, p_body bytea, p_status text, p_reason text, p_result text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
BEGIN
  UPDATE "hookonce_released_platform".events SET
    type = p_type, occurred_at = p_occurred_at, headers = coalesce(p_headers, headers), payload = coalesce(p_body, payload),
    status = p_status, reason = p_reason, result = p_result, attempts = attempts + (p_status = 'completed')::int,
    due_at = NULL, backoff_until = NULL, leased_until = NULL, waits_for = NULL, crashes = 0, postponed_since = NULL, updated_at = v_now
  WHERE source = p_source AND id = p_id AND tenant = p_tenant AND NOT (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) AND p_reason IS DISTINCT FROM 'unhandled';
  IF NOT FOUND THEN
    RAISE 'Another attempt settled this event first.' USING ERRCODE = 'serialization_failure';
  END IF;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".finish_event(
  p_tenant text, p_source text, p_id text, p_type text, p_occurred_at text, p_headers text, p_body bytea, p_status text, p_reason text, p_result text,
  p_cut_overs text, p_token text, p_messages text
) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  -- What confirm_claim does, which is called only if it has more to do than this.
  IF pg_current_xact_id_if_assigned()::text IS DISTINCT FROM p_token OR current_setting('synchronous_commit') = 'off' THEN
    p_token := "hookonce_released_platform".confirm_claim(p_token);
  END IF;
  SET CONSTRAINTS ALL IMMEDIATE;

  IF p_body IS NOT NULL THEN
    INSERT INTO "hookonce_released_platform".events (tenant, source, id, type, occurred_at, headers, payload, status, reason, result, attempts, cut_overs)
    VALUES (p_tenant, p_source, p_id, p_type, p_occurred_at::timestamptz, p_headers, p_body, p_status, p_reason, p_result,
            (p_status = 'completed')::int, p_cut_overs::text[])
    ON CONFLICT DO NOTHING;
  END IF;
  IF NOT FOUND THEN
    PERFORM "hookonce_released_platform".finish_stored_event(p_tenant, p_source, p_id, p_type, p_occurred_at::timestamptz, p_headers, p_body,
                                         p_status, p_reason, p_result);
    -- A row that was stored under a cut-over which this attempt predates may be another event's.
    IF EXISTS (SELECT FROM "hookonce_released_platform".cut_overs WHERE source = p_source AND NOT is_settled) THEN
      IF EXISTS (SELECT FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND NOT cut_overs <@ coalesce(p_cut_overs::text[], '{}')) THEN
        RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
      END IF;
    END IF;
  END IF;
  IF p_messages IS NOT NULL THEN
    INSERT INTO "hookonce_released_platform".messages (tenant, id, kind, key, payload, due_at, source, event_id, cut_overs)
    SELECT p_tenant, id, kind, key, payload, clock_timestamp() + "delayMs" * interval '1 millisecond', p_source, "eventId", p_cut_overs::text[]
    FROM json_to_recordset(p_messages::json) AS m(id uuid, kind text, key text, payload text, "delayMs" float8, "eventId" text)
    ON CONFLICT DO NOTHING;
  END IF;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released_platform".finish_events(
  p_tenant text, p_source text, p_events json, p_bodies bytea, p_cut_overs text, p_token text, p_messages text
) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  PERFORM "hookonce_released_platform".finish_event(p_tenant, p_source, id, type, time, headers, body, status, reason, result, p_cut_overs, p_token, NULL)
  FROM (
    SELECT *, substr(p_bodies, start + 1, length) AS body FROM json_to_recordset(p_events) AS r(
      id text, type text, time text, headers text, start int, length int,
      status text, reason text, result text, handler text, "ageMs" float8)) e;
  RETURN "hookonce_released_platform".add_messages(p_tenant, p_source, p_messages, p_cut_overs);
END $$;

CREATE FUNCTION "hookonce_released_platform".take_once_key_if_free(p_tenant text, p_key text, p_source text, p_id text, p_cut_overs text[])
RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO "hookonce_released_platform".once_keys (tenant, key, source, event_id, cut_overs)
  VALUES (p_tenant, p_key, p_source, p_id, p_cut_overs::text[]) ON CONFLICT DO NOTHING;
  RETURN FOUND;
END $$;

CREATE FUNCTION "hookonce_released_platform".take_once_key(p_tenant text, p_key text, p_source text, p_id text, p_cut_overs text[])
RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  IF NOT "hookonce_released_platform".take_once_key_if_free(p_tenant, p_key, p_source, p_id, p_cut_overs)::boolean THEN
    RAISE 'Another attempt took this once key first.' USING ERRCODE = 'serialization_failure';
  END IF;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released_platform".advance_latest_key(
  p_tenant text, p_source text, p_key text, p_time numeric, p_version bigint, p_event jsonb, p_cut_overs text[]
) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO "hookonce_released_platform".latest_keys AS l (tenant, source, key, time_ns, version, events, cut_overs)
  VALUES (p_tenant, p_source, p_key, p_time, p_version + 1, jsonb_build_array(p_event), p_cut_overs::text[])
  ON CONFLICT ON CONSTRAINT latest_keys_pkey DO UPDATE SET
    time_ns = p_time, version = excluded.version,
    events = CASE WHEN l.time_ns <> p_time THEN '[]' WHEN jsonb_array_length(l.events) < 50 THEN l.events
                  ELSE l.events - 1 END || excluded.events
  WHERE l.version = p_version;
  IF NOT FOUND THEN
    RAISE 'Another attempt moved this latest key first.' USING ERRCODE = 'serialization_failure';
  END IF;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released_platform".narrower_handler(a text, b text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
  SELECT CASE WHEN a IS NULL OR (a LIKE '%*' AND (b NOT LIKE '%*' OR length(b) > length(a))) THEN b ELSE a END
$$;

CREATE FUNCTION "hookonce_released_platform".store_again(p_tenant text, p_source text, p_id text, p_type text, p_occurred_at timestamptz, p_headers text, p_body bytea, p_handler text, p_is_skipped boolean, p_leased_until timestamptz, p_arrived_at timestamptz) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  e record;
BEGIN
  SELECT status, reason, result, (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) OR p_is_skipped
    OR (due_at <= v_now AND handler IS NOT DISTINCT FROM "hookonce_released_platform".narrower_handler(handler, p_handler)) AS stays
  INTO e FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_id AND tenant = p_tenant;
  IF e.stays IS NOT TRUE THEN
    SELECT status, reason, result, (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) OR (status <> 'skipped' AND updated_at > p_arrived_at) AS stays
    INTO e FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_id AND tenant = p_tenant FOR UPDATE;
  END IF;
  IF e.status IS NULL THEN
    RETURN NULL;
  ELSIF e.stays THEN
    RETURN json_build_object('isCopy', true, 'state', e);
  END IF;
  UPDATE "hookonce_released_platform".events SET
    type = p_type, occurred_at = p_occurred_at, headers = p_headers, payload = p_body, status = 'pending', reason = NULL,
    handler = CASE type WHEN p_type THEN "hookonce_released_platform".narrower_handler(handler, p_handler) ELSE p_handler END,
    backoff_until = greatest(backoff_until, due_at), due_at = v_now,
    leased_until = coalesce(
      leased_until, CASE p_handler WHEN "hookonce_released_platform".narrower_handler(handler, p_handler) THEN p_leased_until END),
    updated_at = v_now
  WHERE source = p_source AND id = p_id AND tenant = p_tenant;
  v_answer := json_build_object(
    'isCopy', e.status = 'pending', 'state', json_build_object('status', 'pending', 'reason', NULL, 'result', NULL));
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".store_events(
  p_tenant text, p_source text, p_events json, p_bodies bytea, p_count integer, p_changes text[], p_lease_ms float8,
  p_finds_earlier boolean) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_cut_overs text[] := "hookonce_released_platform".cut_overs_to_write(p_source, p_changes);
  v_lease_end timestamptz;
  v_new text[];
  e record;
  v_one text;
  v_answers json[];
BEGIN
  -- An outdated process will not run what it stores, so it takes no lease.
  IF p_lease_ms IS NOT NULL THEN
    IF NOT EXISTS (SELECT FROM "hookonce_released_platform".cut_overs WHERE source = p_source AND NOT changes <@ p_changes) THEN
      v_lease_end := v_now + p_lease_ms * interval '1 millisecond';
    END IF;
  END IF;
  WITH added AS (
    INSERT INTO "hookonce_released_platform".events (
      tenant, source, id, type, occurred_at, headers, payload, status, reason, handler, cut_overs, due_at, leased_until)
    SELECT p_tenant, p_source, id, type, time, headers, body, status, reason, handler, v_cut_overs,
      CASE WHEN reason IS NULL THEN v_now END, CASE WHEN reason IS NULL THEN v_lease_end END
    FROM (
    SELECT *, substr(p_bodies, start + 1, length) AS body FROM json_to_recordset(p_events) AS r(
      id text, type text, time timestamptz, headers text, start int, length int,
      status text, reason text, result text, handler text, "ageMs" float8)) packed
    ON CONFLICT DO NOTHING RETURNING id)
  SELECT ARRAY(SELECT id FROM added) INTO v_new;
  IF cardinality(v_new) = p_count THEN
    RETURN NULL;
  END IF;

  FOR e IN SELECT * FROM (
    SELECT *, substr(p_bodies, start + 1, length) AS body FROM json_to_recordset(p_events) AS r(
      id text, type text, time timestamptz, headers text, start int, length int,
      status text, reason text, result text, handler text, "ageMs" float8)) packed LOOP
    v_one := NULL;
    IF e.id <> ALL (v_new) THEN
      -- An outdated process cannot store an event under a key that another has got since the cut-over.
      IF v_cut_overs IS NOT NULL AND EXISTS (
        SELECT FROM "hookonce_released_platform".events WHERE source = p_source AND id = e.id AND tenant = p_tenant
          AND NOT cut_overs <@ v_cut_overs AND payload <> e.body) THEN
        RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
      END IF;
      IF p_finds_earlier AND v_cut_overs <> '{}' THEN
        v_one := '{"earlier":' || "hookonce_released_platform".find_earlier_events(p_tenant, p_source, e.id, NULL, v_cut_overs)
          || ',"changes":' || to_json(v_cut_overs) || '}';
      END IF;
      v_one := coalesce(v_one, "hookonce_released_platform".store_again(p_tenant, p_source, e.id, e.type, e.time, e.headers, e.body, e.handler,
        e.reason IS NOT NULL, v_lease_end, statement_timestamp() - e."ageMs" * interval '1 millisecond'));
      IF v_one IS NULL THEN
        RAISE 'The event was deleted while it was being stored.' USING ERRCODE = 'serialization_failure';
      END IF;
    END IF;
    v_answers := array_append(v_answers, v_one::json);
    v_new := array_remove(v_new, e.id);
  END LOOP;
  v_answer := to_json(v_answers);
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".find_finished(p_tenant text, p_source text, p_ids json, p_changes text[] DEFAULT '{}')
RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  v_changes text[] := (SELECT changes FROM "hookonce_released_platform".cut_overs WHERE source = p_source);
BEGIN
  RETURN (
    SELECT json_agg((SELECT to_json(ARRAY[status, reason, result]) FROM "hookonce_released_platform".events
                     WHERE source = p_source AND id = p_id AND tenant = p_tenant AND (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled'))
                       AND (v_changes IS NULL OR (cut_overs @> v_changes AND p_changes @> v_changes))))
    FROM json_array_elements_text(p_ids) AS p_id);
END $$;

CREATE FUNCTION "hookonce_released_platform".list_new_event_groups(p_since bigint, p_limit integer) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off SET TimeZone = 'UTC' AS $$
BEGIN
  RETURN (
    SELECT json_build_object(
      'groups', coalesce(json_agg(json_build_object('source', source, 'type', type, 'tenant', tenant, 'handler', handler, 'waitsFor', waits_for, 'dueAt', round(extract(epoch FROM due_at) * 1000000))) FILTER (WHERE NOT false), '[]'),
      'rows', coalesce(sum(rows), 0), 'last', NULL, 'now', round(extract(epoch FROM now()) * 1000000), 'tookMs', extract(epoch FROM clock_timestamp() - statement_timestamp()) * 1000)
    FROM (SELECT source, type, tenant, handler, waits_for, min(due_at) AS due_at, count(*) AS rows FROM (
      SELECT source, type, tenant, handler, waits_for, due_at FROM "hookonce_released_platform".events
      WHERE status = 'pending' AND due_at BETWEEN timestamptz 'epoch' + p_since * interval '1 microsecond' AND now() AND (leased_until > now()) IS NOT TRUE
      ORDER BY due_at LIMIT p_limit) recent GROUP BY source, type, tenant, handler, waits_for) grouped);
END $$;

CREATE FUNCTION "hookonce_released_platform".list_event_groups(p_after text[], p_limit integer) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off SET TimeZone = 'UTC' AS $$
DECLARE
  v_last text[] := coalesce(p_after, ARRAY['', '', '', '0']);
  v_all json := CASE WHEN p_after IS NULL THEN "hookonce_released_platform".list_new_event_groups(0, p_limit) END;
  v_group json;
  v_groups json[] := '{}';
BEGIN
  IF (v_all ->> 'rows')::integer < p_limit THEN
    RETURN v_all;
  END IF;
  FOR count IN 1..p_limit LOOP
    SELECT CASE WHEN false THEN ARRAY[source || chr(1), ''] ELSE ARRAY[source::text,type::text,tenant::text,hashtextextended(coalesce(handler, '') || chr(10) || coalesce(waits_for, ''), 0)::text] END,
      CASE WHEN due_at <= now() AND NOT false THEN json_build_object('source', source, 'type', type, 'tenant', tenant, 'handler', handler, 'waitsFor', waits_for, 'dueAt', round(extract(epoch FROM due_at) * 1000000)) END
    INTO v_last, v_group FROM "hookonce_released_platform".events
    WHERE due_at IS NOT NULL AND (source,type,tenant,hashtextextended(coalesce(handler, '') || chr(10) || coalesce(waits_for, ''), 0)) > (v_last[1]::text,v_last[2]::text,v_last[3]::text,v_last[4]::bigint) ORDER BY source,type,tenant,hashtextextended(coalesce(handler, '') || chr(10) || coalesce(waits_for, ''), 0), due_at LIMIT 1;
    EXIT WHEN NOT FOUND;
    CONTINUE WHEN v_group IS NULL;
    v_groups := array_append(v_groups, v_group);
  END LOOP;
  RETURN json_build_object('groups', v_groups, 'last', v_last, 'now', round(extract(epoch FROM now()) * 1000000), 'tookMs', extract(epoch FROM clock_timestamp() - statement_timestamp()) * 1000);
END $$;

CREATE FUNCTION "hookonce_released_platform".list_new_message_groups(p_since bigint, p_limit integer) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off SET TimeZone = 'UTC' AS $$
BEGIN
  RETURN (
    SELECT json_build_object(
      'groups', coalesce(json_agg(json_build_object('kind', kind, 'tenant', tenant, 'dueAt', round(extract(epoch FROM due_at) * 1000000))) FILTER (WHERE NOT (((SELECT at FROM "hookonce_released_platform".marks WHERE name = 'paused ' || kind) > now()) IS TRUE OR ((SELECT at FROM "hookonce_released_platform".marks WHERE name = 'paused ' || kind || chr(10) || tenant) > now()) IS TRUE)), '[]'),
      'rows', coalesce(sum(rows), 0), 'last', NULL, 'now', round(extract(epoch FROM now()) * 1000000), 'tookMs', extract(epoch FROM clock_timestamp() - statement_timestamp()) * 1000)
    FROM (SELECT kind, tenant, min(due_at) AS due_at, count(*) AS rows FROM (
      SELECT kind, tenant, due_at FROM "hookonce_released_platform".messages
      WHERE status = 'pending' AND due_at BETWEEN timestamptz 'epoch' + p_since * interval '1 microsecond' AND now() AND (leased_until > now()) IS NOT TRUE
      ORDER BY due_at LIMIT p_limit) recent GROUP BY kind, tenant) grouped);
END $$;

CREATE FUNCTION "hookonce_released_platform".list_message_groups(p_after text[], p_limit integer) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off SET TimeZone = 'UTC' AS $$
DECLARE
  v_last text[] := coalesce(p_after, ARRAY['', '', '', '0']);
  v_all json := CASE WHEN p_after IS NULL THEN "hookonce_released_platform".list_new_message_groups(0, p_limit) END;
  v_group json;
  v_groups json[] := '{}';
BEGIN
  IF (v_all ->> 'rows')::integer < p_limit THEN
    RETURN v_all;
  END IF;
  FOR count IN 1..p_limit LOOP
    SELECT CASE WHEN ((SELECT at FROM "hookonce_released_platform".marks WHERE name = 'paused ' || kind) > now()) IS TRUE THEN ARRAY[kind || chr(1), ''] ELSE ARRAY[kind::text,tenant::text] END,
      CASE WHEN due_at <= now() AND NOT (((SELECT at FROM "hookonce_released_platform".marks WHERE name = 'paused ' || kind) > now()) IS TRUE OR ((SELECT at FROM "hookonce_released_platform".marks WHERE name = 'paused ' || kind || chr(10) || tenant) > now()) IS TRUE) THEN json_build_object('kind', kind, 'tenant', tenant, 'dueAt', round(extract(epoch FROM due_at) * 1000000)) END
    INTO v_last, v_group FROM "hookonce_released_platform".messages
    WHERE due_at IS NOT NULL AND (kind,tenant) > (v_last[1]::text,v_last[2]::text) ORDER BY kind,tenant, due_at LIMIT 1;
    EXIT WHEN NOT FOUND;
    CONTINUE WHEN v_group IS NULL;
    v_groups := array_append(v_groups, v_group);
  END LOOP;
  RETURN json_build_object('groups', v_groups, 'last', v_last, 'now', round(extract(epoch FROM now()) * 1000000), 'tookMs', extract(epoch FROM clock_timestamp() - statement_timestamp()) * 1000);
END $$;

CREATE FUNCTION "hookonce_released_platform".lease_events(
  p_tenant text, p_source text, p_type text, p_handler text, p_waits_for text, p_changes text[], p_from bigint, p_limit integer, p_lease_ms float8, p_postponed_before timestamptz,
  p_crashes_to_suspect integer, p_free_bytes bigint
) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off SET TimeZone = 'UTC' AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_from timestamptz := timestamptz 'epoch' + p_from * interval '1 microsecond';
  v_bytes bigint := 0;
  v_rows json[] := '{}';
  v_row json;
  due record;
BEGIN
  IF EXISTS (SELECT FROM "hookonce_released_platform".cut_overs WHERE source = p_source AND NOT changes <@ p_changes) THEN
    RETURN '{"rows":[],"dueAts":[],"isOutdated":true}';
  END IF;
  FOR due IN
    SELECT id, octet_length(payload) AS size FROM "hookonce_released_platform".events WHERE source = p_source AND type = p_type AND tenant = p_tenant
      AND hashtextextended(coalesce(handler, '') || chr(10) || coalesce(waits_for, ''), 0) = hashtextextended(coalesce(p_handler, '') || chr(10) || coalesce(p_waits_for, ''), 0)
      AND handler IS NOT DISTINCT FROM p_handler AND "hookonce_released_platform".nobody_has_event(tenant, source, id, leased_until) AND due_at BETWEEN v_from AND now()
      AND (postponements = 0 OR updated_at < coalesce(p_postponed_before, now() - interval '1 second')) AND (p_free_bytes > 0 OR octet_length(payload) <= 262144)
    ORDER BY due_at LIMIT p_limit FOR UPDATE SKIP LOCKED
  LOOP
    UPDATE "hookonce_released_platform".events SET leased_until = v_now + p_lease_ms * interval '1 millisecond',
      crashes = crashes + (leased_until IS NOT NULL AND (crashes < p_crashes_to_suspect OR ran_alone))::int, ran_alone = false
    WHERE source = p_source AND id = due.id AND tenant = p_tenant
    RETURNING json_build_object(
      'tenant', tenant, 'source', source, 'id', id, 'type', type, 'occurredAt', occurred_at, 'headers', headers,
      'body', encode(payload, 'base64'), 'crashes', crashes, 'dueAt', round(extract(epoch FROM due_at) * 1000000)) INTO v_row;
    v_rows := array_append(v_rows, v_row);
    v_bytes := v_bytes + due.size;
    EXIT WHEN v_bytes >= greatest(p_free_bytes, 262144);
  END LOOP;
  RETURN json_build_object('rows', v_rows, 'dueAts', ARRAY(
    SELECT round(extract(epoch FROM due_at) * 1000000) FROM "hookonce_released_platform".events WHERE source = p_source AND type = p_type AND tenant = p_tenant
      AND hashtextextended(coalesce(handler, '') || chr(10) || coalesce(waits_for, ''), 0) = hashtextextended(coalesce(p_handler, '') || chr(10) || coalesce(p_waits_for, ''), 0)
      AND handler IS NOT DISTINCT FROM p_handler AND "hookonce_released_platform".nobody_has_event(tenant, source, id, leased_until) AND due_at BETWEEN v_from AND now()
      AND (postponements = 0 OR updated_at < coalesce(p_postponed_before, now() - interval '1 second')) ORDER BY due_at LIMIT 10));
END $$;

CREATE FUNCTION "hookonce_released_platform".lease_messages(p_tenant text, p_kind text, p_except_ids uuid[], p_from bigint, p_limit integer, p_lease_ms float8, p_postponed_before timestamptz,
  p_crashes_to_suspect integer, p_free_bytes bigint)
RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off SET TimeZone = 'UTC' AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_from timestamptz := timestamptz 'epoch' + p_from * interval '1 microsecond';
  v_bytes bigint := 0;
  v_rows json[] := '{}';
  v_row json;
  due record;
BEGIN
  IF ((SELECT at FROM "hookonce_released_platform".marks WHERE name = 'paused ' || p_kind) > now()) IS TRUE OR ((SELECT at FROM "hookonce_released_platform".marks WHERE name = 'paused ' || p_kind || chr(10) || p_tenant) > now()) IS TRUE THEN
    RETURN json_build_object('rows', v_rows, 'dueAts', v_rows, 'typePausedMs', greatest(0, ceil(extract(epoch FROM (SELECT at FROM "hookonce_released_platform".marks WHERE name = 'paused ' || p_kind) - now()) * 1000)));
  END IF;
  FOR due IN
    SELECT id, octet_length(payload) AS size FROM "hookonce_released_platform".messages WHERE kind = p_kind AND tenant = p_tenant AND (leased_until > now()) IS NOT TRUE AND id <> ALL (p_except_ids) AND due_at BETWEEN v_from AND now()
      AND (postponements = 0 OR updated_at < coalesce(p_postponed_before, now() - interval '1 second')) AND (p_free_bytes > 0 OR octet_length(payload) <= 262144)
    ORDER BY due_at LIMIT p_limit FOR UPDATE SKIP LOCKED
  LOOP
    UPDATE "hookonce_released_platform".messages SET
      lease = gen_random_uuid(), leased_until = v_now + p_lease_ms * interval '1 millisecond',
      crashes = crashes + (leased_until IS NOT NULL AND (crashes < p_crashes_to_suspect OR ran_alone))::int, ran_alone = false,
      attempts = attempts + (leased_until IS NULL OR (crashes < p_crashes_to_suspect OR ran_alone))::int,
      due_since = CASE WHEN postponements > 0 THEN coalesce(due_since, due_at) ELSE due_at END,
      first_tried_at = coalesce(first_tried_at, v_now)
    WHERE id = due.id AND tenant = p_tenant
    RETURNING json_build_object(
      'tenant', tenant, 'id', id, 'lease', lease, 'kind', kind, 'payload', payload, 'attempts', attempts, 'crashes', crashes,
      'postponements', postponements, 'source', source, 'eventId', event_id, 'dueAt', round(extract(epoch FROM due_at) * 1000000),
      'startsWindow', first_tried_at = v_now, 'dueForMs', round(extract(epoch FROM v_now - due_since) * 1000),
      'triedForMs', round(extract(epoch FROM v_now - first_tried_at) * 1000)) INTO v_row;
    v_rows := array_append(v_rows, v_row);
    v_bytes := v_bytes + due.size;
    EXIT WHEN v_bytes >= greatest(p_free_bytes, 262144);
  END LOOP;
  RETURN json_build_object('rows', v_rows, 'dueAts', ARRAY(
    SELECT round(extract(epoch FROM due_at) * 1000000) FROM "hookonce_released_platform".messages WHERE kind = p_kind AND tenant = p_tenant AND (leased_until > now()) IS NOT TRUE AND id <> ALL (p_except_ids) AND due_at BETWEEN v_from AND now()
      AND (postponements = 0 OR updated_at < coalesce(p_postponed_before, now() - interval '1 second')) ORDER BY due_at LIMIT 10));
END $$;

CREATE FUNCTION "hookonce_released_platform".store_and_lock_event(p_tenant text, p_source text, p_id text, p_type text, p_occurred_at timestamptz, p_headers text, p_body bytea, p_cut_overs text[]) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_row record;
BEGIN
  -- The attempt's rollback may have let a cut-over settle, after which another event can be running under this key.
  PERFORM pg_advisory_xact_lock_shared("hookonce_released_platform".source_lock(p_source));
  IF EXISTS (SELECT FROM "hookonce_released_platform".cut_overs
             WHERE source = p_source AND is_settled AND provider_retries AND NOT changes <@ coalesce(p_cut_overs, '{}')) THEN
    RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
  END IF;
  INSERT INTO "hookonce_released_platform".events AS e (tenant, source, id, type, occurred_at, headers, payload, status, due_at, cut_overs)
  VALUES (p_tenant, p_source, p_id, p_type, p_occurred_at, p_headers, p_body, 'pending', v_now, p_cut_overs)
  ON CONFLICT (source, id, tenant) DO UPDATE SET alerted = e.alerted
  RETURNING status, reason, result, attempts, alerted, postponements, postponed_since, cut_overs,
    greatest(backoff_until, due_at) AS backoff_end INTO v_row;
  IF NOT v_row.cut_overs <@ coalesce(p_cut_overs, '{}') THEN
    RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
  END IF;
  v_now := clock_timestamp();
  v_answer := json_build_object(
    'status', v_row.status, 'reason', v_row.reason, 'result', v_row.result, 'attempts', v_row.attempts,
    'alerted', v_row.alerted, 'isDuringBackoff', coalesce(v_row.backoff_end > v_now, false), 'postponements', v_row.postponements,
    'postponedMs', coalesce(round(extract(epoch FROM v_now - v_row.postponed_since) * 1000), 0));
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".record_failure(p_tenant text, p_source text, p_id text, p_type text, p_occurred_at timestamptz, p_headers text, p_body bytea,
  p_handler text, p_status text, p_attempts integer, p_failures integer, p_postponements integer, p_delay_ms float8, p_error jsonb) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
BEGIN
  UPDATE "hookonce_released_platform".events SET
    type = p_type, occurred_at = p_occurred_at, headers = p_headers, payload = p_body,
    handler = CASE type WHEN p_type THEN "hookonce_released_platform".narrower_handler(handler, p_handler) ELSE p_handler END,
    status = p_status, reason = CASE p_status WHEN 'skipped' THEN 'handler' END,
    attempts = p_attempts, failures = failures + p_failures, postponements = p_postponements,
    postponed_since = CASE WHEN p_postponements > 0 THEN coalesce(postponed_since, v_now) END,
    due_at = CASE p_status WHEN 'pending' THEN coalesce(v_now + p_delay_ms * interval '1 millisecond', backoff_until, due_at, v_now) END,
    errors = "hookonce_released_platform".append_error(errors, p_error), alerted = (p_status = 'failed'), backoff_until = NULL, leased_until = NULL, waits_for = NULL, crashes = 0, updated_at = v_now
  WHERE source = p_source AND id = p_id AND tenant = p_tenant AND NOT (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled'));
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".mark_event_alone(p_tenant text, p_source text, p_id text, p_lease_ms float8) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
BEGIN
  UPDATE "hookonce_released_platform".events SET ran_alone = true, leased_until = v_now + p_lease_ms * interval '1 millisecond'
  WHERE source = p_source AND id = p_id AND tenant = p_tenant AND leased_until IS NOT NULL;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".put_events_back(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  r record; v_count integer := 0;
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, lock text, "position" integer) LOOP
    UPDATE "hookonce_released_platform".events SET leased_until = NULL, waits_for = r.lock,
      due_at = greatest(due_at, now() + r."position" * interval '1 microsecond')
    WHERE source = r.source AND id = r.id AND tenant = p_tenant AND leased_until IS NOT NULL;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".add_duplicates(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  r record; v_count integer := 0;
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, count integer) LOOP
    UPDATE "hookonce_released_platform".events SET duplicates = least(duplicates::bigint + r.count, 2147483647) WHERE source = r.source AND id = r.id AND tenant = p_tenant;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".retry_events(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  r record; v_count integer := 0;
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, status text, reason text, handler text, confirms boolean) LOOP
    PERFORM FROM "hookonce_released_platform".events WHERE source = r.source AND id = r.id AND tenant = p_tenant FOR UPDATE SKIP LOCKED;
    CONTINUE WHEN NOT FOUND;
    UPDATE "hookonce_released_platform".events SET
      status = 'pending', reason = NULL, attempts = 0, postponements = 0, postponed_since = NULL, crashes = 0,
      due_at = least(due_at, v_now), backoff_until = NULL, alerted = false, updated_at = v_now, handler = r.handler,
      is_confirmed = is_confirmed OR (r.confirms AND errors -> -1 ->> 'code' = 'unknown_history') IS TRUE
    WHERE source = r.source AND id = r.id AND tenant = p_tenant AND status <> 'completed' AND payload IS NOT NULL
      AND (status, reason) IS NOT DISTINCT FROM (r.status, r.reason);
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".skip_event(p_tenant text, p_source text, p_id text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
BEGIN
  UPDATE "hookonce_released_platform".events SET status = 'skipped', reason = 'manual', due_at = NULL, backoff_until = NULL, leased_until = NULL, waits_for = NULL, crashes = 0, updated_at = v_now
  WHERE source = p_source AND id = p_id AND tenant = p_tenant AND NOT (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled'));
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".drop_event_payloads(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  r record; v_count integer := 0;
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, "updatedAt" timestamptz) LOOP
    UPDATE "hookonce_released_platform".events SET payload = NULL, headers = NULL
    WHERE source = r.source AND id = r.id AND tenant = p_tenant AND updated_at = r."updatedAt" AND payload IS NOT NULL;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".delete_events(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  r record; v_time timestamptz; v_count integer := 0;
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, "updatedAt" timestamptz) LOOP
    DELETE FROM "hookonce_released_platform".events WHERE source = r.source AND id = r.id AND tenant = p_tenant AND updated_at = r."updatedAt" AND payload IS NULL
    RETURNING least(coalesce(occurred_at, received_at), v_now) INTO v_time;
    CONTINUE WHEN NOT FOUND;
    v_count := v_count + 1;
    INSERT INTO "hookonce_released_platform".marks AS m (name, at) VALUES ('forgotten ' || r.source, v_time)
    ON CONFLICT (name) DO UPDATE SET at = excluded.at WHERE m.at < excluded.at;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".import_events(p_tenant text, p_source text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
BEGIN
  WITH imported AS (
    INSERT INTO "hookonce_released_platform".events AS e (tenant, source, id, type, status, received_at)
    SELECT DISTINCT ON (id) p_tenant, p_source, id, type, 'completed', at
    FROM json_to_recordset(p_rows) AS r(id text, type text, at timestamptz) ORDER BY id
    ON CONFLICT (source, id, tenant) DO UPDATE SET
      status = 'completed', reason = NULL, due_at = NULL, backoff_until = NULL, leased_until = NULL, waits_for = NULL, crashes = 0, updated_at = v_now
    WHERE NOT (e.status = 'completed' OR (e.status = 'skipped' AND e.reason <> 'unhandled')) RETURNING received_at
  ), stale AS (
    INSERT INTO "hookonce_released_platform".stale_hours (hour) SELECT DISTINCT date_trunc('hour', received_at, 'UTC') FROM imported
  )
  SELECT count(*) INTO v_answer FROM imported;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".renew_message_lease(p_tenant text, p_id uuid, p_lease uuid, p_lease_ms float8) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
BEGIN
  UPDATE "hookonce_released_platform".messages SET leased_until = v_now + p_lease_ms * interval '1 millisecond' WHERE id = p_id AND tenant = p_tenant AND lease = p_lease;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".mark_message_alone(p_tenant text, p_id uuid, p_lease uuid) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
BEGIN
  UPDATE "hookonce_released_platform".messages SET ran_alone = true WHERE id = p_id AND tenant = p_tenant AND lease = p_lease;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".record_send(p_tenant text, p_id uuid, p_lease uuid, p_status text, p_delay_ms float8, p_error jsonb, p_is_postponed boolean, p_is_never_sent boolean) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
BEGIN
  UPDATE "hookonce_released_platform".messages SET
    status = CASE WHEN p_status = 'failed' AND attempts = 0 THEN 'pending' ELSE p_status END,
    due_at = CASE WHEN p_status = 'failed' AND attempts = 0 THEN due_at ELSE v_now + p_delay_ms * interval '1 millisecond' END,
    errors = CASE WHEN p_error IS NULL THEN errors ELSE "hookonce_released_platform".append_error(errors, p_error) END,
    attempts = greatest(attempts - p_is_postponed::int, 0),
    postponements = CASE WHEN p_is_postponed THEN postponements + 1 ELSE 0 END,
    first_tried_at = CASE WHEN p_is_never_sent THEN NULL ELSE first_tried_at END,
    lease = NULL, leased_until = NULL, crashes = 0, updated_at = v_now
  WHERE id = p_id AND tenant = p_tenant AND (lease = p_lease OR (p_status = 'sent' AND status = 'pending'))
  RETURNING to_json(status) INTO v_answer;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".retry_messages(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  r record; v_count integer := 0;
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(id uuid, status text) LOOP
    UPDATE "hookonce_released_platform".marks SET at = now() WHERE at > now() AND name = ANY ((
      SELECT ARRAY['paused ' || kind, 'paused ' || kind || chr(10) || tenant] FROM "hookonce_released_platform".messages
      WHERE id = r.id AND tenant = p_tenant AND status IS NOT DISTINCT FROM r.status)::text[]);
    PERFORM FROM "hookonce_released_platform".messages WHERE id = r.id AND tenant = p_tenant FOR UPDATE SKIP LOCKED;
    CONTINUE WHEN NOT FOUND;
    UPDATE "hookonce_released_platform".messages SET
      status = 'pending', attempts = 0, postponements = 0, crashes = 0, first_tried_at = NULL,
      due_at = least(due_at, v_now), updated_at = v_now
    WHERE id = r.id AND tenant = p_tenant AND status <> 'sent' AND payload IS NOT NULL AND status IS NOT DISTINCT FROM r.status;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".drop_message_payloads(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  r record; v_count integer := 0;
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(id uuid, "updatedAt" timestamptz) LOOP
    UPDATE "hookonce_released_platform".messages SET payload = NULL WHERE id = r.id AND tenant = p_tenant AND updated_at = r."updatedAt" AND payload IS NOT NULL;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".delete_messages(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  r record; v_count integer := 0;
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(id uuid, "updatedAt" timestamptz) LOOP
    DELETE FROM "hookonce_released_platform".messages WHERE id = r.id AND tenant = p_tenant AND updated_at = r."updatedAt" AND payload IS NULL;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".count_hour_after(p_after timestamptz) RETURNS text LANGUAGE plpgsql SET jit = off AS $$
DECLARE
  wanted timestamptz;
BEGIN
  IF NOT pg_try_advisory_xact_lock(hashtextextended('"hookonce_released_platform"', 2)) THEN
    RETURN NULL;
  END IF;
  wanted := least(
    (SELECT min(hour) FROM "hookonce_released_platform".stale_hours WHERE hour > p_after),
    (SELECT date_trunc('hour', min(received_at), 'UTC') FROM "hookonce_released_platform".events
     WHERE received_at >= (SELECT coalesce(max(hour) + interval '1 hour', '-infinity') FROM "hookonce_released_platform".hourly_counts)));
  IF wanted IS NULL OR wanted > now() - interval '70 minutes' THEN
    RETURN NULL;
  END IF;
  WITH seen AS (DELETE FROM "hookonce_released_platform".stale_hours WHERE hour = wanted)
  INSERT INTO "hookonce_released_platform".hourly_counts
  SELECT wanted, count(*) FILTER (WHERE status = 'completed'), count(*) FILTER (WHERE status = 'skipped'),
    count(*) FILTER (WHERE status = 'failed'), count(*) FILTER (WHERE status = 'pending'),
    coalesce(sum(e.duplicates), 0), coalesce(sum(e.failures), 0)
  FROM "hookonce_released_platform".events e WHERE received_at >= wanted AND received_at < wanted + interval '1 hour'
  ON CONFLICT (hour) DO UPDATE SET
    completed = excluded.completed, skipped = excluded.skipped, failed = excluded.failed, pending = excluded.pending,
    duplicates = excluded.duplicates, failed_attempts = excluded.failed_attempts;
  RETURN to_json(wanted);
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released_platform".moved_state(p_source text, p_id text) RETURNS json LANGUAGE plpgsql AS $$
BEGIN
  RETURN (SELECT json_build_object('status', status, 'reason', reason) FROM "hookonce_released_platform".events
    WHERE source = p_source AND id = p_id AND is_moved LIMIT 1);
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released_platform".claim_events(p_source text, p_events jsonb) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  PERFORM pg_advisory_xact_lock_shared("hookonce_released_platform".source_lock(p_source));
  RETURN (
    SELECT json_build_object('token', max(claim ->> 'token'), 'claims', json_agg(json_build_object(
      'won', claim ->> 'token' IS NOT NULL AND stored IS NULL, 'stored', stored, 'keys', claim -> 'keys') ORDER BY position))
    FROM json_array_elements("hookonce_released_platform".claim_events('', p_source, p_events, '{}')::json) WITH ORDINALITY AS c(claim, position),
      LATERAL (SELECT coalesce((claim ->> 'stored')::json, CASE WHEN EXISTS (SELECT FROM "hookonce_released_platform".cut_overs WHERE source = p_source) THEN "hookonce_released_platform".moved_state(
        p_source, p_events -> (position::int - 1) ->> 'id') END) AS stored) found);
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released_platform".finish_events(p_token text, p_source text, p_count integer, p_events json, p_bodies bytea, p_messages json) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  IF EXISTS (SELECT FROM "hookonce_released_platform".cut_overs WHERE source = p_source) AND EXISTS (
    SELECT FROM json_array_elements(p_events) AS event WHERE (event ->> 'reason' IN ('unhandled', 'mode')) IS NOT TRUE) THEN
    RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
  END IF;
  RETURN "hookonce_released_platform".finish_events('', p_source, p_events, p_bodies, NULL, p_token, p_messages::text);
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released_platform".find_finished(p_source text, p_ids json) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN "hookonce_released_platform".find_finished('', p_source, p_ids, '{}');
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released_platform".claim_keys(p_source text, p_keys jsonb) RETURNS json LANGUAGE plpgsql AS $$
BEGIN
  RETURN "hookonce_released_platform".claim_once('', p_keys, '{}')::json -> 'keys';
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released_platform".add_messages(p_source text, p_messages json) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN "hookonce_released_platform".add_messages('', p_source, p_messages::text, NULL);
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released_platform".take_once_key(p_key text, p_source text, p_id text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN "hookonce_released_platform".take_once_key('', p_key, p_source, p_id, NULL);
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released_platform".advance_latest_key(p_source text, p_key text, p_time numeric, p_version bigint, p_event jsonb) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN "hookonce_released_platform".advance_latest_key('', p_source, p_key, p_time, p_version, p_event, NULL);
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released_platform".store_events(p_source text, p_count integer, p_events json, p_bodies bytea, p_lease_ms float8) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN "hookonce_released_platform".store_events('', p_source, p_events, p_bodies, p_count, '{}', NULL, false);
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released_platform".lease_events(p_limit integer, p_lease_ms float8, p_postponed_before timestamptz, p_crashes_to_suspect integer, p_patterns text[], p_busy_locks text[], p_max_bytes bigint) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RAISE 'A newer hookonce has migrated this schema, and its workers do this work. Upgrade this process.';
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released_platform".lease_messages(p_limit integer, p_lease_ms float8, p_postponed_before timestamptz, p_crashes_to_suspect integer, p_kinds text[]) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RAISE 'A newer hookonce has migrated this schema, and its workers do this work. Upgrade this process.';
END $$;

DROP FUNCTION "hookonce_released_platform".read_keys, "hookonce_released_platform".store_event, "hookonce_released_platform".finish_stored_events, "hookonce_released_platform".try_lock_event,
  "hookonce_released_platform".nobody_has_event(text, text, timestamptz), "hookonce_released_platform".count_next_hour;

DO $$
DECLARE
  statement text;
BEGIN
  FOR statement IN
    SELECT format('GRANT %s ON %s TO %s', privilege_type, target, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
    FROM (
      SELECT 'TABLE ' || new.oid::regclass, coalesce(old.relacl, acldefault('r', old.relowner))
      FROM pg_class old JOIN pg_class new USING (relnamespace)
      WHERE old.oid = '"hookonce_released_platform".events'::regclass AND new.relname = ANY ('{cut_overs,workers,failure_causes}')
      UNION ALL SELECT 'FUNCTION ' || new.oid::regprocedure, old.proacl
      FROM pg_proc old JOIN pg_proc new USING (pronamespace)
      WHERE old.oid = '"hookonce_released_platform".begin_work(text)'::regprocedure AND new.proname = ANY ('{event_lock,key_lock,source_lock,nobody_has_event,try_session_locks,move_locks_to_transaction,begin_shared,record_cut_over,is_before_tenants,check_snapshot,cut_overs_to_write,find_origin,find_earlier_events,find_earlier_once_key,find_earlier_latest_key,find_earlier_message,move_event,move_once_key,move_latest_key,check_transaction,read_latest_key,claim_keys,claim_event,claim_events,claim_once,add_messages,finish_stored_event,finish_event,finish_events,take_once_key_if_free,take_once_key,advance_latest_key,narrower_handler,store_again,store_events,find_finished,list_new_event_groups,list_event_groups,list_new_message_groups,list_message_groups,lease_events,lease_messages,store_and_lock_event,record_failure,mark_event_alone,put_events_back,add_duplicates,retry_events,skip_event,drop_event_payloads,delete_events,import_events,renew_message_lease,mark_message_alone,record_send,retry_messages,drop_message_payloads,delete_messages,count_hour_after,moved_state,claim_events,finish_events,find_finished,claim_keys,add_messages,take_once_key,advance_latest_key,store_events,lease_events,lease_messages}')
    ) AS wanted(target, acl), aclexplode(acl)
    WHERE grantee <> (SELECT oid FROM pg_roles WHERE rolname = current_user)
  LOOP
    EXECUTE statement;
  END LOOP;
END $$;

INSERT INTO "hookonce_released_platform".hookonce_migrations (version, name, breaking) VALUES (2, 'tenants', true);

ALTER TABLE hookonce_released_platform.events DISABLE TRIGGER USER;
DELETE FROM hookonce_released_platform.events;
INSERT INTO hookonce_released_platform.events (source, id, type, status, reason, unused, alerted, ran_alone, attempts, failures, duplicates, postponements, crashes, occurred_at, received_at, updated_at, due_at, backoff_until, leased_until, postponed_since, waits_for, errors, result, headers, payload, tenant, handler, cut_overs, is_moved, is_confirmed) OVERRIDING SYSTEM VALUE VALUES
('connect', 'due', 'deferred', 'pending', NULL, NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-14 12:00:00.193621+00', '2025-01-14 12:00:00.194379+00', '2025-01-14 12:00:00.194011+00', NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22647565222c2274797065223a226465666572726564222c226163636f756e74223a224f274e65696c2026203c53c3b6686e653e205c5c202431207b736368656d617d20f09f92b8222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', E'O''Neil & <S\U000000f6hne> \\ $1 {schema} \U0001f4b8', 'deferred', '{tenants,"payload tenants"}', 'false', 'false'),
('connect', 'due', 'deferred', 'pending', NULL, NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-14 12:00:00.16268+00', '2025-01-14 12:00:00.16431+00', '2025-01-14 12:00:00.163437+00', NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22647565222c2274797065223a226465666572726564222c226163636f756e74223a2261636d65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', 'acme', 'deferred', '{tenants,"payload tenants"}', 'false', 'false'),
('connect', 'latest', 'customer.subscription.updated', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-14 12:00:00.155899+00', '2025-01-14 12:00:00.159272+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226c6174657374222c2274797065223a22637573746f6d65722e737562736372697074696f6e2e75706461746564222c226163636f756e74223a2261636d65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a227375625f31227d7d7d', 'acme', NULL, '{tenants,"payload tenants"}', 'false', 'false'),
('connect', 'latest', 'customer.subscription.updated', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:10+00', '2025-01-14 12:00:00.188337+00', '2025-01-14 12:00:00.190848+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226c6174657374222c2274797065223a22637573746f6d65722e737562736372697074696f6e2e75706461746564222c226163636f756e74223a224f274e65696c2026203c53c3b6686e653e205c5c202431207b736368656d617d20f09f92b8222c2263726561746564223a313733363436373231302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a227375625f31227d7d7d', E'O''Neil & <S\U000000f6hne> \\ $1 {schema} \U0001f4b8', NULL, '{tenants,"payload tenants"}', 'false', 'false'),
('connect', 'moved', 'invoice.paid', 'completed', NULL, NULL, 'false', 'false', '1', '0', '1', '0', '0', '2025-01-10 00:00:00+00', '2025-01-14 12:00:00.09003+00', '2025-01-14 12:00:00.096622+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226d6f766564222c2274797065223a22696e766f6963652e70616964222c226163636f756e74223a2261636d65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f6d6f766564227d7d7d', 'acme', NULL, '{tenants,"payload tenants"}', 'true', 'false'),
('connect', 'shared', 'invoice.paid', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-14 12:00:00.177346+00', '2025-01-14 12:00:00.180064+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736861726564222c2274797065223a22696e766f6963652e70616964222c226163636f756e74223a224f274e65696c2026203c53c3b6686e653e205c5c202431207b736368656d617d20f09f92b8222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f31227d7d7d', E'O''Neil & <S\U000000f6hne> \\ $1 {schema} \U0001f4b8', NULL, '{tenants,"payload tenants"}', 'false', 'false'),
('connect', 'shared', 'invoice.paid', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-14 12:00:00.138538+00', '2025-01-14 12:00:00.142489+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736861726564222c2274797065223a22696e766f6963652e70616964222c226163636f756e74223a2261636d65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f31227d7d7d', 'acme', NULL, '{tenants,"payload tenants"}', 'false', 'false'),
('connect', 'unknown', 'invoice.paid', 'pending', NULL, NULL, 'false', 'false', '0', '1', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-14 12:00:00.17039+00', '2025-01-14 12:00:00.204513+00', '2025-01-14 12:00:00.204513+00', NULL, NULL, NULL, NULL, '[{"at": "2026-12-31T01:48:51.587679+00:00", "code": "unknown_history", "message": "This event, or its key, is on record from before there were tenants or the id rule changed, and whose it is cannot be told. Check by hand whether this has had its effect. If so, skip the event; if not, retry it by its id, and it runs."}]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22756e6b6e6f776e222c2274797065223a22696e766f6963652e70616964222c226163636f756e74223a2261636d65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f756e6b6e6f776e227d7d7d', 'acme', 'invoice.paid', '{tenants,"payload tenants"}', 'false', 'true'),
('connect', 'unknown', 'invoice.paid', 'failed', NULL, NULL, 'true', 'false', '1', '1', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-14 12:00:00.199493+00', '2025-01-14 12:00:00.200917+00', NULL, NULL, NULL, NULL, NULL, '[{"at": "2026-12-31T01:48:51.615259+00:00", "code": "unknown_history", "message": "This event, or its key, is on record from before there were tenants or the id rule changed, and whose it is cannot be told. Check by hand whether this has had its effect. If so, skip the event; if not, retry it by its id, and it runs."}]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22756e6b6e6f776e222c2274797065223a22696e766f6963652e70616964222c226163636f756e74223a224f274e65696c2026203c53c3b6686e653e205c5c202431207b736368656d617d20f09f92b8222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f756e6b6e6f776e227d7d7d', E'O''Neil & <S\U000000f6hne> \\ $1 {schema} \U0001f4b8', 'invoice.paid', '{tenants,"payload tenants"}', 'false', 'false'),
('connect', 'unmoved', 'invoice.paid', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-14 12:00:00.101857+00', '2025-01-14 12:00:00.1043+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22756e6d6f766564222c2274797065223a22696e766f6963652e70616964222c226163636f756e74223a2261636d65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f756e6d6f766564227d7d7d', '', NULL, NULL, 'false', 'false'),
('own', 'shared', 'invoice.paid', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-14 12:00:00.183149+00', '2025-01-14 12:00:00.185656+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736861726564222c2274797065223a22696e766f6963652e70616964222c226163636f756e74223a224f274e65696c2026203c53c3b6686e653e205c5c202431207b736368656d617d20f09f92b8222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f32227d7d7d', E'O''Neil & <S\U000000f6hne> \\ $1 {schema} \U0001f4b8', NULL, '{tenants}', 'false', 'false'),
('own', 'shared', 'invoice.paid', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-14 12:00:00.151595+00', '2025-01-14 12:00:00.153693+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736861726564222c2274797065223a22696e766f6963652e70616964222c226163636f756e74223a2261636d65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f32227d7d7d', 'acme', NULL, '{tenants}', 'false', 'false');
ALTER TABLE hookonce_released_platform.events ENABLE TRIGGER USER;

ALTER TABLE hookonce_released_platform.messages DISABLE TRIGGER USER;
DELETE FROM hookonce_released_platform.messages;
INSERT INTO hookonce_released_platform.messages (id, kind, key, source, event_id, status, ran_alone, attempts, postponements, crashes, created_at, updated_at, first_tried_at, due_at, lease, leased_until, errors, payload, tenant, cut_overs, due_since) OVERRIDING SYSTEM VALUE VALUES
('1b68fe2b-4123-8490-8f26-87ad3a333e65', 'receipt', 'in_moved', 'connect', 'moved', 'pending', 'false', '0', '0', '0', '2025-01-14 12:00:00.09003+00', '2025-01-14 12:00:00.097529+00', NULL, '2025-01-14 12:00:00.097526+00', NULL, NULL, '[]', '{}', '', NULL, NULL),
('344fe9b1-14ed-84ea-88ee-1ab18dbca48a', 'receipt', 'sub_1', 'connect', 'latest', 'pending', 'false', '0', '0', '0', '2025-01-14 12:00:00.188337+00', '2025-01-14 12:00:00.191012+00', NULL, '2025-01-14 12:00:00.191009+00', NULL, NULL, '[]', '{}', E'O''Neil & <S\U000000f6hne> \\ $1 {schema} \U0001f4b8', '{tenants,"payload tenants"}', NULL),
('549276da-b467-8288-8804-e32a27d0cc71', 'receipt', 'in_1', 'connect', 'shared', 'pending', 'false', '0', '0', '0', '2025-01-14 12:00:00.138538+00', '2025-01-14 12:00:00.14278+00', NULL, '2025-01-14 12:00:00.142776+00', NULL, NULL, '[]', '{}', 'acme', '{tenants,"payload tenants"}', NULL),
('67782db3-e54d-884f-880b-fb270d2a008d', 'receipt', 'in_2', 'own', 'shared', 'pending', 'false', '0', '0', '0', '2025-01-14 12:00:00.151595+00', '2025-01-14 12:00:00.153876+00', NULL, '2025-01-14 12:00:00.153873+00', NULL, NULL, '[]', '{}', 'acme', '{tenants}', NULL),
('710a4861-e929-8b2d-8f8e-82a794297a28', 'receipt', 'in_unmoved', 'connect', 'unmoved', 'pending', 'false', '0', '0', '0', '2025-01-14 12:00:00.101857+00', '2025-01-14 12:00:00.10452+00', NULL, '2025-01-14 12:00:00.104518+00', NULL, NULL, '[]', '{}', '', NULL, NULL),
('84fc9b6f-e9c3-86f0-8ee1-46cb027ec38a', 'receipt', 'sub_1', 'connect', 'latest', 'pending', 'false', '0', '0', '0', '2025-01-14 12:00:00.155899+00', '2025-01-14 12:00:00.159473+00', NULL, '2025-01-14 12:00:00.15947+00', NULL, NULL, '[]', '{}', 'acme', '{tenants,"payload tenants"}', NULL),
('d94ff739-dc23-8619-8556-dfabb9ac60bd', 'receipt', 'in_1', 'connect', 'shared', 'pending', 'false', '0', '0', '0', '2025-01-14 12:00:00.177346+00', '2025-01-14 12:00:00.180392+00', NULL, '2025-01-14 12:00:00.180389+00', NULL, NULL, '[]', '{}', E'O''Neil & <S\U000000f6hne> \\ $1 {schema} \U0001f4b8', '{tenants,"payload tenants"}', NULL),
('f6dcf8c7-27d8-86ed-8d63-a1f3ff6e2d2c', 'receipt', 'in_2', 'own', 'shared', 'pending', 'false', '0', '0', '0', '2025-01-14 12:00:00.183149+00', '2025-01-14 12:00:00.185831+00', NULL, '2025-01-14 12:00:00.185827+00', NULL, NULL, '[]', '{}', E'O''Neil & <S\U000000f6hne> \\ $1 {schema} \U0001f4b8', '{tenants}', NULL);
ALTER TABLE hookonce_released_platform.messages ENABLE TRIGGER USER;

ALTER TABLE hookonce_released_platform.once_keys DISABLE TRIGGER USER;
DELETE FROM hookonce_released_platform.once_keys;
INSERT INTO hookonce_released_platform.once_keys (key, source, event_id, taken_at, tenant, cut_overs) OVERRIDING SYSTEM VALUE VALUES
('["credit","in_1"]', 'connect', 'shared', '2025-01-14 12:00:00.177346+00', E'O''Neil & <S\U000000f6hne> \\ $1 {schema} \U0001f4b8', '{tenants,"payload tenants"}'),
('["credit","in_1"]', 'connect', 'shared', '2025-01-14 12:00:00.138538+00', 'acme', '{tenants,"payload tenants"}'),
('["credit","in_2"]', 'own', 'shared', '2025-01-14 12:00:00.151595+00', 'acme', '{tenants}'),
('["credit","in_2"]', 'own', 'shared', '2025-01-14 12:00:00.183149+00', E'O''Neil & <S\U000000f6hne> \\ $1 {schema} \U0001f4b8', '{tenants}'),
('["credit","in_3"]', NULL, NULL, '2025-01-14 12:00:00.208596+00', 'acme', '{tenants}'),
('["credit","in_moved"]', 'connect', 'moved', '2025-01-14 12:00:00.09003+00', 'acme', NULL),
('["credit","in_unknown"]', NULL, NULL, '2025-01-14 12:00:00.106807+00', '', NULL),
('["credit","in_unmoved"]', 'connect', 'unmoved', '2025-01-14 12:00:00.101857+00', '', NULL);
ALTER TABLE hookonce_released_platform.once_keys ENABLE TRIGGER USER;

ALTER TABLE hookonce_released_platform.latest_keys DISABLE TRIGGER USER;
DELETE FROM hookonce_released_platform.latest_keys;
INSERT INTO hookonce_released_platform.latest_keys (source, key, time_ns, version, events, tenant, cut_overs) OVERRIDING SYSTEM VALUE VALUES
('connect', '"sub_1"', '1736467200000000000', '1', '[{"id": "latest", "ran": true, "type": "customer.subscription.updated"}]', 'acme', '{tenants,"payload tenants"}'),
('connect', '"sub_1"', '1736467210000000000', '1', '[{"id": "latest", "ran": true, "type": "customer.subscription.updated"}]', E'O''Neil & <S\U000000f6hne> \\ $1 {schema} \U0001f4b8', '{tenants,"payload tenants"}');
ALTER TABLE hookonce_released_platform.latest_keys ENABLE TRIGGER USER;

ALTER TABLE hookonce_released_platform.alerts DISABLE TRIGGER USER;
DELETE FROM hookonce_released_platform.alerts;
INSERT INTO hookonce_released_platform.alerts (id, attempts, due_at, alert, grouped_as, logged_at) OVERRIDING SYSTEM VALUE VALUES
('1', '0', '2025-01-14 12:00:00.17039+00', E'{"kind":"event_failed","message":"The connect event \\"unknown\\" of the tenant \\"acme\\" has failed and will not be retried by itself.","source":"connect","eventId":"unknown","type":"invoice.paid","error":"This event, or its key, is on record from before there were tenants or the id rule changed, and whose it is cannot be told. Check by hand whether this has had its effect. If so, skip the event; if not, retry it by its id, and it runs.","tenant":"acme"}', NULL, NULL),
('2', '0', '2025-01-14 12:00:00.199493+00', E'{"kind":"event_failed","message":"The connect event \\"unknown\\" of the tenant \\"O''Neil & <S\U000000f6hne> \\\\\\\\ $1 {schema} \U0001f4b8\\" has failed and will not be retried by itself.","source":"connect","eventId":"unknown","type":"invoice.paid","error":"This event, or its key, is on record from before there were tenants or the id rule changed, and whose it is cannot be told. Check by hand whether this has had its effect. If so, skip the event; if not, retry it by its id, and it runs.","tenant":"O''Neil & <S\U000000f6hne> \\\\ $1 {schema} \U0001f4b8"}', NULL, NULL);
ALTER TABLE hookonce_released_platform.alerts ENABLE TRIGGER USER;

ALTER TABLE hookonce_released_platform.marks DISABLE TRIGGER USER;
DELETE FROM hookonce_released_platform.marks;
INSERT INTO hookonce_released_platform.marks (name, at) OVERRIDING SYSTEM VALUE VALUES
('cut-over', '2025-01-14 12:00:00.120283+00');
ALTER TABLE hookonce_released_platform.marks ENABLE TRIGGER USER;

ALTER TABLE hookonce_released_platform.cut_overs DISABLE TRIGGER USER;
DELETE FROM hookonce_released_platform.cut_overs;
INSERT INTO hookonce_released_platform.cut_overs (source, changes, provider_retries, had_history, is_settled) OVERRIDING SYSTEM VALUE VALUES
('', '{tenants}', 'true', 'true', 'true'),
('connect', '{tenants,"payload tenants"}', 'true', 'true', 'true'),
('own', '{tenants}', 'true', 'true', 'true');
ALTER TABLE hookonce_released_platform.cut_overs ENABLE TRIGGER USER;

SELECT setval('hookonce_released_platform.alerts_id_seq', 2);
