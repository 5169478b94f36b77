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

ALTER TABLE "hookonce_released".events ADD COLUMN IF NOT EXISTS tenant text COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN IF NOT EXISTS handler text COLLATE "C", ADD COLUMN IF NOT EXISTS cut_overs text[], ADD COLUMN IF NOT EXISTS is_moved boolean NOT NULL DEFAULT false, ADD COLUMN IF NOT EXISTS is_confirmed boolean NOT NULL DEFAULT false, ADD COLUMN IF NOT EXISTS differing_duplicates integer, ADD COLUMN IF NOT EXISTS subjects bigint[], ADD COLUMN IF NOT EXISTS skipped_for text, ADD COLUMN IF NOT EXISTS replays text[], ADD COLUMN IF NOT EXISTS actions jsonb, ADD COLUMN IF NOT EXISTS shard_key text NOT NULL DEFAULT '';

ALTER TABLE "hookonce_released".once_keys ADD COLUMN IF NOT EXISTS tenant text COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN IF NOT EXISTS cut_overs text[], ADD COLUMN IF NOT EXISTS shard_key text NOT NULL DEFAULT '';

ALTER TABLE "hookonce_released".latest_keys ADD COLUMN IF NOT EXISTS tenant text COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN IF NOT EXISTS cut_overs text[], ADD COLUMN IF NOT EXISTS scale text, ADD COLUMN IF NOT EXISTS shard_key text NOT NULL DEFAULT '';

ALTER TABLE "hookonce_released".messages ADD COLUMN IF NOT EXISTS tenant text COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN IF NOT EXISTS cut_overs text[], ADD COLUMN IF NOT EXISTS due_since timestamptz, ADD COLUMN IF NOT EXISTS actions jsonb, ADD COLUMN IF NOT EXISTS shard_key text NOT NULL DEFAULT '';

ALTER TABLE "hookonce_released".alerts ADD COLUMN IF NOT EXISTS grouped_as text COLLATE "C", ADD COLUMN IF NOT EXISTS logged_at timestamptz;

ALTER TABLE "hookonce_released".stale_hours ADD COLUMN IF NOT EXISTS shard_key text NOT NULL DEFAULT '';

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

CREATE UNIQUE INDEX latest_keys_key ON "hookonce_released".latest_keys (key, source, tenant);

CREATE INDEX events_by_group ON "hookonce_released".events (source, type, tenant, hashtextextended(coalesce(handler, '') || chr(10) || coalesce(waits_for, ''), 0), due_at) WHERE due_at IS NOT NULL;

CREATE INDEX messages_by_group ON "hookonce_released".messages (kind, tenant, due_at) WHERE due_at IS NOT NULL;

CREATE INDEX events_by_subject ON "hookonce_released".events USING gin (subjects) WITH (gin_pending_list_limit = 256) WHERE subjects IS NOT NULL;

CREATE INDEX events_without_subjects ON "hookonce_released".events (source, received_at) WHERE subjects IS NULL AND body IS NOT NULL;

CREATE INDEX messages_by_event ON "hookonce_released".messages (source, event_id);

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

CREATE FUNCTION "hookonce_released".shard_key(p_tenant text) RETURNS text LANGUAGE sql IMMUTABLE AS $$ SELECT ''::text $$;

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
  is_settled       boolean NOT NULL,
  aliased_to       text[],
  had_events       boolean NOT NULL DEFAULT true
);

CREATE TABLE "hookonce_released".event_aliases (
  tenant text COLLATE "C" NOT NULL,
  source text COLLATE "C" NOT NULL,
  id     text COLLATE "C" NOT NULL,
  alias  bytea NOT NULL,
  new_id text,
  shard_key text NOT NULL DEFAULT '',
  PRIMARY KEY (source, alias, tenant, id)
);

CREATE INDEX event_aliases_by_event ON "hookonce_released".event_aliases (source, id, tenant);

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

CREATE FUNCTION "hookonce_released".append_entry(list jsonb, entry jsonb, max_length integer) RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$
  SELECT CASE WHEN jsonb_array_length(list) >= max_length THEN list - 1 ELSE coalesce(list, '[]') END || entry
$$;

CREATE FUNCTION "hookonce_released".array_union(a anyarray, b anyarray) RETURNS anyarray LANGUAGE sql IMMUTABLE AS $$
  SELECT ARRAY(SELECT unnest(a) UNION SELECT unnest(b))
$$;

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

CREATE FUNCTION "hookonce_released".try_lock_event(p_tenant text, p_source text, p_id text) RETURNS boolean LANGUAGE sql AS $$
  SELECT pg_try_advisory_xact_lock("hookonce_released".event_lock(p_tenant, p_source, p_id))
$$;

CREATE FUNCTION "hookonce_released".try_lock_key(p_name text) RETURNS boolean LANGUAGE sql AS $$
  SELECT pg_try_advisory_xact_lock("hookonce_released".key_lock(p_name))
$$;

CREATE FUNCTION "hookonce_released".lock_key(p_name text) RETURNS text LANGUAGE sql AS $$
  SELECT nullif(pg_advisory_xact_lock("hookonce_released".key_lock(p_name))::text, '')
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
  SELECT coalesce(json_agg(name), '[]')::text FROM json_array_elements_text(p_names) AS name
  WHERE CASE WHEN pg_try_advisory_xact_lock("hookonce_released".key_lock(name)) THEN pg_advisory_unlock("hookonce_released".key_lock(name)) END
$$;

CREATE FUNCTION "hookonce_released".begin_shared(p_deadline_ms text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN "hookonce_released".begin_work(p_deadline_ms) || set_config('lock_timeout', '50', true);
END $$;

CREATE FUNCTION "hookonce_released".confirm_locks() RETURNS integer LANGUAGE sql AS $$ SELECT NULL::integer $$;

CREATE FUNCTION "hookonce_released".refuse_stray_write() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF (
    SELECT NOT bool_or(relnamespace IS NOT DISTINCT FROM to_regnamespace('"hookonce_released"') AND relname ~ '^(events|once_keys|latest_keys|messages)_[0-9]+$')
    FROM pg_class WHERE oid = ANY (ARRAY(SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation' AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock')))) THEN
    RAISE 'This session has written, and holds no record of hookonce.';
  END IF;
END $$;

CREATE FUNCTION "hookonce_released".count_stray_writers() RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
  r record;
BEGIN
  SELECT sum(result::integer) FILTER (WHERE success) AS writers, min(result) FILTER (WHERE NOT success) AS error
  INTO r FROM pg_catalog.run_command_on_all_nodes(format(
    $count$ SELECT count(*) FROM pg_stat_activity a WHERE backend_xid IS NOT NULL AND application_name ~ %L AND (
    SELECT NOT bool_or(relnamespace IS NOT DISTINCT FROM to_regnamespace('"hookonce_released"') AND relname ~ '^(events|once_keys|latest_keys|messages)_[0-9]+$')
    FROM pg_class WHERE oid = ANY (ARRAY(SELECT relation FROM pg_locks WHERE pid = a.pid AND locktype = 'relation' AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock')))) $count$,
    '^citus_internal gpid=' || pg_catalog.citus_backend_gpid() || '([^0-9]|$)'));
  IF r.error IS NOT NULL THEN
    RAISE 'A node could not say whether this transaction has written there: %', r.error USING ERRCODE = 'connection_failure';
  END IF;
  RETURN r.writers;
END $$;

CREATE FUNCTION "hookonce_released".check_commit() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  v_own_groups integer;
  v_groups integer;
  v_local_groups integer;
  v_tables oid[];
  v_must_stay boolean;
  v_may_have_strayed boolean := false;
  w record;
BEGIN
  IF NOT current_setting('citus.version', true) IS NOT NULL OR to_regclass('pg_catalog.pg_dist_partition') IS NULL THEN
    RETURN NULL;
  END IF;
  v_own_groups := "hookonce_released".confirm_locks();
  SELECT count(*) FILTER (WHERE locktype = 'advisory' AND objsubid IN (4, 8) AND NOT (objsubid = 4 AND objid::bigint IN (
    SELECT shardid FROM pg_catalog.pg_dist_shard WHERE logicalrelid = '"hookonce_released".alerts'::regclass))),
    array_agg(relation) FILTER (WHERE locktype = 'relation' AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock'))
  INTO v_groups, v_tables FROM pg_locks WHERE pid = pg_backend_pid();

  -- The shards that this very session has written. Citus hides them from a query of pg_class, unless it is told not to.
  SELECT count(DISTINCT concat(colocationid, ' ', coalesce(shardminvalue, CASE WHEN colocationid = 0 THEN shardid::text END)))
  INTO v_local_groups FROM pg_catalog.pg_dist_shard JOIN pg_catalog.pg_dist_partition USING (logicalrelid)
  WHERE shardid = ANY (ARRAY(SELECT substring(id::regclass::text FROM '([0-9]+)"?$')::bigint
                             FROM unnest(v_tables) AS id WHERE pg_catalog.relation_is_a_known_shard(id)));

  -- Each other table that was written is one of Citus's, or a plain one.
  SELECT string_agg(name, ', ') FILTER (WHERE is_citus AND NOT is_ours) AS theirs, bool_or(is_citus) AS has_citus,
    bool_or(is_citus AND repmodel = 't') AS has_copies,
    min(name) FILTER (WHERE NOT is_citus) AS plain,
    bool_or(is_ours AND NOT is_citus) IS TRUE AS is_ours_plain
  INTO w FROM (
    SELECT c.oid::regclass::text AS name, p.logicalrelid IS NOT NULL AS is_citus, p.repmodel,
      c.oid = ANY (ARRAY['"hookonce_released".events','"hookonce_released".once_keys','"hookonce_released".latest_keys','"hookonce_released".messages']::regclass[]) AS is_ours
    FROM pg_class c LEFT JOIN pg_catalog.pg_dist_partition p ON p.logicalrelid = c.oid
    WHERE c.oid = ANY (v_tables) AND relkind IN ('r', 'p') AND relpersistence <> 't' AND relnamespace <> 'pg_catalog'::regnamespace
      AND (relnamespace, relname) <> ('"hookonce_released"'::regnamespace, 'open_claims') AND NOT pg_catalog.relation_is_a_known_shard(c.oid)) written;

  IF w.has_copies OR v_groups > v_local_groups OR (w.has_citus AND v_groups = 0) THEN
    IF w.is_ours_plain THEN
      RAISE 'The work wrote to %, but the tables of hookonce are not distributed. Run npx hookonce distribute --with that table.',w.theirs USING ERRCODE = '55H04';
    ELSIF w.plain IS NOT NULL THEN
      RAISE 'The work wrote to %, a plain table of one node. Distribute it by tenant, or pass it to citus_add_local_table_to_metadata.',w.plain USING ERRCODE = '55H04';
    ELSIF v_own_groups IS NOT NULL AND v_groups NOT BETWEEN 1 AND v_own_groups THEN
      RAISE 'The work holds a lock or latest key, and wrote to % outside the shard of its tenant. Name the tenant in each write, and leave other rows to the outbox.',w.theirs USING ERRCODE = '55H04';
    END IF;
  END IF;

  -- A MERGE into one shard, or a function with force_delegation, leaves no lock here. Only the session that has written knows.
  v_must_stay := w.plain IS NOT NULL OR v_own_groups IS NOT NULL;
  IF v_must_stay OR v_groups <= 1 THEN
  BEGIN
    PERFORM set_config('citus.propagate_set_commands', 'local', true), set_config('hookonce.is_asking', 'on', true);
    EXECUTE $ask$ SET LOCAL hookonce.is_asked = on; DO $answer$ BEGIN
      IF current_setting('hookonce.is_asking', true) IS DISTINCT FROM 'on' THEN
        IF pg_current_xact_id_if_assigned() IS NOT NULL THEN PERFORM "hookonce_released".refuse_stray_write(); END IF;
      END IF;
    END $answer$ $ask$;
    RAISE SQLSTATE '55H02';
  EXCEPTION WHEN OTHERS THEN
    v_may_have_strayed := SQLSTATE <> '55H02';
  END;
  END IF;
  IF v_must_stay AND v_may_have_strayed THEN
    IF "hookonce_released".count_stray_writers() > 0 THEN
      RAISE 'The work wrote on another node, as by a MERGE or a function with force_delegation, while it held a lock or latest key or wrote a plain table. Distribute the tables of hookonce and any plain one, and write only for the tenant of the event.' USING ERRCODE = '55H04';
    END IF;
  END IF;
  -- Citus overlooks a second node's writes if it first read another shard there, and then commits each node in one phase.
  -- An insert of a query makes it use two, even with no rows.
  IF NOT w.is_ours_plain AND (v_groups > 1 OR v_may_have_strayed) THEN
    INSERT INTO "hookonce_released".alerts (alert) SELECT n::text FROM generate_series(1, 0) AS n;
  END IF;
  RETURN NULL;
END $$;

INSERT INTO "hookonce_released".marks (name, at) VALUES ('cut-over', now());

CREATE FUNCTION "hookonce_released".write_cut_over(p_source text, p_changes text[], p_provider_retries boolean, p_is_idle boolean) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_is_new boolean;
  v_had_history boolean := current_setting('transaction_isolation') <> 'read committed';
  -- An outdated process goes on storing the events that will not be sent again.
  v_had_events boolean := v_had_history OR NOT p_provider_retries;
BEGIN
  v_is_new := NOT EXISTS (SELECT FROM "hookonce_released".cut_overs WHERE source = p_source AND changes @> p_changes);
  PERFORM FROM "hookonce_released".events WHERE source = p_source AND (cut_overs @> p_changes) IS NOT TRUE LIMIT 1;
  v_had_events := v_had_events OR FOUND;
  PERFORM FROM "hookonce_released".events LIMIT 1;
  v_had_history := v_had_history OR FOUND;
  PERFORM FROM "hookonce_released".messages LIMIT 1;
  v_had_history := v_had_history OR FOUND OR EXISTS (SELECT FROM "hookonce_released".cut_overs WHERE source = '' AND had_history);
  INSERT INTO "hookonce_released".cut_overs AS c (source, changes, provider_retries, is_settled, aliased_to, had_history, had_events)
  VALUES (p_source, p_changes, p_provider_retries, p_is_idle, CASE WHEN NOT ('{}'::text[] || '{tenants,payload tenants}') @> p_changes THEN '{"",""}'::text[] END,
          v_had_history, v_had_events)
  ON CONFLICT (source) DO UPDATE SET
    changes = "hookonce_released".array_union(c.changes, p_changes),
    is_settled = p_is_idle OR (c.is_settled AND c.changes @> p_changes),
    aliased_to = CASE WHEN NOT (c.changes || '{tenants,payload tenants}') @> p_changes THEN '{"",""}'::text[] ELSE c.aliased_to END,
    had_history = c.had_history OR (v_had_history AND NOT (c.is_settled AND c.changes @> p_changes)),
    had_events = c.had_events OR v_had_events
  RETURNING is_settled INTO p_is_idle;
  IF v_is_new THEN
    UPDATE "hookonce_released".marks SET at = v_now WHERE name = 'cut-over';
  END IF;
  v_answer := p_is_idle;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".record_cut_over(p_source text, p_changes text[], p_provider_retries boolean) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
BEGIN
  IF EXISTS (SELECT FROM "hookonce_released".cut_overs c WHERE source = p_source AND (c.is_settled AND c.changes @> p_changes)) THEN
    RETURN true;
  END IF;
  v_answer := "hookonce_released".write_cut_over(p_source, p_changes, p_provider_retries, pg_try_advisory_xact_lock("hookonce_released".source_lock(p_source)));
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

CREATE FUNCTION "hookonce_released".read_earlier_event(p_tenant text, p_source text, p_id text) RETURNS json LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
DECLARE
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
BEGIN
  RETURN (SELECT json_build_object(
    'source', source, 'tenant', tenant, 'id', id, 'cutOvers', coalesce(cut_overs, '{}'), 'receivedAt', received_at,
    'type', type, 'occurredAtMs', round(extract(epoch FROM occurred_at) * 1000),
    'aliases', ARRAY(SELECT encode(alias, 'hex') FROM "hookonce_released".event_aliases WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard),
    'newIds', ARRAY(SELECT new_id FROM "hookonce_released".event_aliases WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND new_id IS NOT NULL),
    'headers', headers, 'body', encode(payload, 'base64')) FROM "hookonce_released".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard);
END $$;

CREATE FUNCTION "hookonce_released".find_origin(p_source text, p_id text, p_may_be_later boolean) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_tenant text; v_headers text; v_body bytea;
BEGIN
  SELECT tenant, headers, payload INTO v_tenant, v_headers, v_body
  FROM "hookonce_released".events WHERE source = p_source AND id = p_id
    AND (is_moved OR (tenant = '' AND (p_may_be_later OR (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE))))
  ORDER BY is_moved DESC LIMIT 1;
  PERFORM FROM "hookonce_released".events WHERE source = p_source AND id = p_id AND is_moved AND tenant <> v_tenant;
  IF FOUND THEN
    v_tenant := NULL;
    v_headers := NULL;
    v_body := NULL;
  END IF;
  v_answer := json_build_object(
    'source', p_source, 'tenant', coalesce(v_tenant, ''), 'headers', v_headers, 'body', encode(v_body, 'base64'),
    'hasTenants', EXISTS (SELECT FROM "hookonce_released".cut_overs WHERE source = p_source AND 'tenants' = ANY (changes)));
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".find_earlier_events(p_tenant text, p_source text, p_id text, p_earlier_ids text[], p_changes text[]) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
BEGIN
  SELECT json_agg(e) INTO v_answer
  FROM (SELECT DISTINCT i, t FROM unnest(p_id || p_earlier_ids) i, unnest(ARRAY['', p_tenant]) t) wanted,
    "hookonce_released".read_earlier_event(t, p_source, i) e
  WHERE NOT (e -> 'cutOvers')::jsonb @> to_jsonb(p_changes);
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".find_earlier_once_key(p_tenant text, p_key text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  r record;
BEGIN
  SELECT source, event_id INTO r FROM "hookonce_released".once_keys WHERE key = ANY (ARRAY[p_key, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex')]) AND tenant = '' AND shard_key = "hookonce_released".shard_key('') AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE);
  IF FOUND THEN
    RETURN "hookonce_released".find_origin(r.source, r.event_id, false);
  END IF;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".find_earlier_latest_key(p_tenant text, p_source text, p_key text, p_time numeric, p_scale text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  r record;
BEGIN
  FOR r IN SELECT * FROM "hookonce_released".latest_keys WHERE source = p_source AND key = ANY (ARRAY[p_key, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex')]) AND tenant = '' AND shard_key = "hookonce_released".shard_key('') AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE) LOOP
    IF p_tenant = '' OR (r.scale IS NOT DISTINCT FROM p_scale AND r.time_ns >= greatest(p_time, (
      SELECT max(time_ns) FROM "hookonce_released".latest_keys
      WHERE source = p_source AND key = ANY (ARRAY[p_key, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex')]) AND tenant = p_tenant AND shard_key = v_shard AND scale IS NOT DISTINCT FROM p_scale))) THEN
      RETURN "hookonce_released".find_origin(p_source, r.events -> 0 ->> 'id', true);
    END IF;
  END LOOP;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".find_earlier_message(p_id uuid) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  r record;
BEGIN
  SELECT source, event_id INTO r FROM "hookonce_released".messages WHERE id = p_id AND tenant = '' AND shard_key = "hookonce_released".shard_key('') AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE);
  IF FOUND THEN
    RETURN "hookonce_released".find_origin(r.source, r.event_id, false);
  END IF;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".move_event(p_tenant text, p_source text, p_id text, p_from_tenant text, p_from_id text, p_from_changes text[], p_received_at timestamptz, p_changes text[]) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  v_from_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_from_tenant);
  v_row "hookonce_released".events; v_is_finished boolean; v_is_id_taken boolean := false; v_aliases bytea[]; v_alias bytea;
BEGIN
  SELECT * INTO v_row FROM "hookonce_released".events WHERE source = p_source AND id = p_from_id AND tenant = p_from_tenant AND shard_key = v_from_shard
    AND coalesce(cut_overs, '{}') = p_from_changes AND received_at = p_received_at FOR UPDATE;
  IF NOT FOUND THEN
    RETURN true;
  END IF;
  -- The default tenant's old keys and messages count as those of the moved row with their id. So only an old row is marked,
  -- and not under a new id that another tenant's has already. Its messages then keep the old id, and have no known owner.
  v_row.is_moved := v_row.is_moved OR (p_from_tenant = '' AND (('tenants' = ANY (v_row.cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (v_row.cut_overs) AND v_row.source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE));
  IF v_row.is_moved AND p_from_id <> p_id THEN
    PERFORM FROM "hookonce_released".events WHERE source = p_source AND id = p_id AND is_moved AND tenant <> p_tenant;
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
  INSERT INTO "hookonce_released".events AS e VALUES (v_row.*) ON CONFLICT ON CONSTRAINT events_pkey DO UPDATE SET alerted = e.alerted WHERE false;
  IF NOT FOUND THEN
    SELECT (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) INTO v_is_finished FROM (SELECT v_row.status, v_row.reason) moved;
    DELETE FROM "hookonce_released".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND status <> 'completed'
      AND (v_row.status = 'completed' OR (NOT (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) AND (v_is_finished OR due_at IS NULL)));
    IF FOUND THEN
      INSERT INTO "hookonce_released".events VALUES (v_row.*);
    ELSIF v_row.status = 'completed' THEN
      RETURN false;
    ELSE
      -- Of two deliveries that both wait, the first is the one to run.
      UPDATE "hookonce_released".events SET
        type = v_row.type, occurred_at = v_row.occurred_at, headers = v_row.headers, payload = v_row.payload,
        subjects = v_row.subjects, handler = v_row.handler
      WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND status = 'pending' AND v_row.status IN ('pending', 'failed') AND received_at > v_row.received_at
        AND p_from_id <> p_id;
    END IF;
  END IF;
  DELETE FROM "hookonce_released".events WHERE source = p_source AND id = p_from_id AND tenant = p_from_tenant AND shard_key = v_from_shard;
  UPDATE "hookonce_released".messages SET event_id = p_id
  WHERE source = p_source AND event_id = p_from_id AND tenant = p_from_tenant AND shard_key = v_from_shard AND p_from_id <> p_id
    AND NOT (v_is_id_taken AND p_from_tenant = '');
  -- An earlier move may have left its messages with the default tenant. If an old row is still there, they are that row's.
  IF v_row.is_moved AND p_from_tenant <> '' AND p_from_id <> p_id THEN
    PERFORM FROM "hookonce_released".events WHERE source = p_source AND id = p_from_id AND tenant = '' AND shard_key = "hookonce_released".shard_key('') AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE);
    IF NOT FOUND THEN
      UPDATE "hookonce_released".messages SET event_id = p_id WHERE source = p_source AND event_id = p_from_id AND tenant = '' AND shard_key = "hookonce_released".shard_key('') AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE);
    END IF;
  END IF;
  v_aliases := ARRAY(SELECT alias FROM "hookonce_released".event_aliases WHERE source = p_source AND id = p_from_id AND tenant = p_from_tenant AND shard_key = v_from_shard);
  DELETE FROM "hookonce_released".event_aliases WHERE source = p_source AND id = p_from_id AND tenant = p_from_tenant AND shard_key = v_from_shard AND alias = ANY (v_aliases);
  FOR v_alias IN SELECT unnest(v_aliases) UNION ALL SELECT sha256(convert_to(p_from_id, 'UTF8')) WHERE p_from_id <> p_id LOOP
    INSERT INTO "hookonce_released".event_aliases (tenant, shard_key, source, id, alias)
    VALUES (p_tenant, v_shard, p_source, p_id, v_alias) ON CONFLICT DO NOTHING;
  END LOOP;
  v_answer := true;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".move_once_key(p_tenant text, p_key text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  v_row record;
BEGIN
  PERFORM set_config('hookonce.moved_between', concat(current_setting('hookonce.moved_between', true), chr(10), p_tenant, chr(10)), true);
  DELETE FROM "hookonce_released".once_keys WHERE key = ANY (ARRAY[p_key, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex')]) AND tenant = '' AND shard_key = "hookonce_released".shard_key('') AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE) RETURNING * INTO v_row;
  IF FOUND THEN
    INSERT INTO "hookonce_released".once_keys (tenant, shard_key, key, source, event_id, taken_at)
    VALUES (p_tenant, v_shard, v_row.key, v_row.source, v_row.event_id, v_row.taken_at) ON CONFLICT DO NOTHING;
  END IF;
  v_answer := true;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".move_latest_key(p_tenant text, p_source text, p_key text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  v_row record;
BEGIN
  PERFORM set_config('hookonce.moved_between', concat(current_setting('hookonce.moved_between', true), chr(10), p_tenant, chr(10)), true);
  DELETE FROM "hookonce_released".latest_keys WHERE source = p_source AND key = ANY (ARRAY[p_key, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex')]) AND tenant = '' AND shard_key = "hookonce_released".shard_key('') AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE)
  RETURNING * INTO v_row;
  IF FOUND THEN
    v_row.key := coalesce(
      (SELECT min(key) FROM "hookonce_released".latest_keys WHERE source = p_source AND key = ANY (ARRAY[p_key, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex')]) AND tenant = p_tenant AND shard_key = v_shard), v_row.key);
    INSERT INTO "hookonce_released".latest_keys AS l (tenant, shard_key, source, key, time_ns, scale, version, events)
    VALUES (p_tenant, v_shard, p_source, v_row.key, v_row.time_ns, v_row.scale, 1, v_row.events)
    ON CONFLICT ON CONSTRAINT latest_keys_pkey DO UPDATE SET
      time_ns = excluded.time_ns, version = l.version + 1, events = excluded.events
    WHERE l.time_ns < excluded.time_ns AND l.scale IS NOT DISTINCT FROM excluded.scale;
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

CREATE FUNCTION "hookonce_released".read_latest_key(p_tenant text, p_source text, p_key text, p_time numeric, p_scale text)
RETURNS json LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
DECLARE
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  l record;
  e record;
  tie record;
  v_ties json[] := '{}';
BEGIN
  SELECT * INTO l FROM "hookonce_released".latest_keys WHERE source = p_source AND key = ANY (ARRAY[p_key, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex')]) AND tenant = p_tenant AND shard_key = v_shard
  ORDER BY time_ns DESC LIMIT 1;
  IF NOT FOUND THEN
    RETURN NULL;
  ELSIF l.time_ns = p_time AND l.scale IS NOT DISTINCT FROM p_scale THEN
    FOR tie IN SELECT * FROM jsonb_to_recordset(l.events) AS t(id text, type text, ran boolean) LOOP
      SELECT headers, payload INTO e FROM "hookonce_released".events WHERE source = p_source AND id = tie.id AND tenant = p_tenant AND shard_key = v_shard;
      IF NOT FOUND THEN
        SELECT headers, payload INTO e FROM "hookonce_released".events WHERE source = p_source AND id = tie.id AND tenant = '' AND shard_key = "hookonce_released".shard_key('');
      END IF;
      v_ties := v_ties || json_build_object(
        'id', tie.id, 'type', tie.type, 'ran', tie.ran, 'headers', e.headers, 'body', encode(e.payload, 'base64'));
    END LOOP;
  END IF;
  RETURN json_build_object('version', l.version, 'isOtherScale', l.scale IS DISTINCT FROM p_scale,
    'lastId', jsonb_path_query_array(l.events, '$[*] ? (@.ran == true).id') ->> -1,
    'isNewer', l.time_ns > p_time AND l.scale IS NOT DISTINCT FROM p_scale, 'ties', v_ties);
END $$;

CREATE FUNCTION "hookonce_released".claim_keys(p_tenant text, p_source text, p_keys jsonb, p_has_tenants boolean)
RETURNS json LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  v_once text := p_keys ->> 'once';
  v_latest jsonb := p_keys -> 'latest';
  v_busy text;
  v_is_taken boolean := false;
  v_found json;
  v_earlier json;
BEGIN
  FOR index IN 0..jsonb_array_length(p_keys -> 'locks') - 1 LOOP
    CONTINUE WHEN "hookonce_released".try_lock_key(p_keys -> 'locks' ->> index);
    v_busy := p_keys -> 'locks' ->> index;
    EXIT;
  END LOOP;
  IF v_once IS NOT NULL THEN
    IF p_has_tenants THEN
      v_earlier := "hookonce_released".find_earlier_once_key(p_tenant, v_once);
    END IF;
    PERFORM FROM "hookonce_released".once_keys WHERE key = ANY (ARRAY[v_once, '#' || encode(sha256(convert_to(v_once, 'UTF8')), 'hex')]) AND tenant = p_tenant AND shard_key = v_shard;
    v_is_taken := FOUND;
  ELSIF v_latest IS NOT NULL AND v_busy IS NULL THEN
    IF p_has_tenants THEN
      v_earlier := "hookonce_released".find_earlier_latest_key(p_tenant, p_source, v_latest ->> 'key', (v_latest ->> 'time')::numeric, v_latest ->> 'scale');
    END IF;
    v_found := "hookonce_released".read_latest_key(p_tenant, p_source, v_latest ->> 'key', (v_latest ->> 'time')::numeric, v_latest ->> 'scale');
  END IF;
  RETURN json_build_object('busy', v_busy, 'onceIsTaken', v_is_taken, 'latest', v_found, 'earlier', v_earlier);
END $$;

CREATE FUNCTION "hookonce_released".claim_event(p_tenant text, p_source text, p_id text, p_keys text, p_changes text, p_earlier_ids text, p_deadline_ms text)
RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET lock_timeout = '11s' AS $$
DECLARE
  v_won boolean := (p_deadline_ms IS NULL OR "hookonce_released".begin_work(p_deadline_ms) IS NULL) AND pg_try_advisory_xact_lock_shared("hookonce_released".source_lock(p_source)) AND (current_setting('transaction_isolation') || current_setting('transaction_read_only') = 'read committedoff'
    OR "hookonce_released".check_transaction())
    AND "hookonce_released".try_lock_event(p_tenant, p_source, p_id);
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  e record;
  c record;
  v_keys json;
  v_earlier json;
  v_aliased json;
BEGIN
  -- The usual case, in one read: a new event from a source with no cut-over.
  IF v_won AND p_changes = '{}' THEN
    PERFORM FROM "hookonce_released".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard UNION ALL SELECT FROM "hookonce_released".cut_overs WHERE source = p_source;
    IF NOT FOUND AND p_keys IS NULL THEN
      RETURN '{"token":"' || pg_current_xact_id()::text || '"}';
    ELSIF NOT FOUND THEN
      v_keys := "hookonce_released".claim_keys(p_tenant, p_source, p_keys::jsonb, false);
      RETURN '{"token":"' || pg_current_xact_id()::text || '","keys":' || v_keys || '}';
    END IF;
  END IF;

  SELECT changes, had_history AS "hadHistory", had_events INTO c FROM "hookonce_released".cut_overs WHERE source = p_source;
  IF c.changes <@ p_changes::text[] THEN
    IF p_earlier_ids IS NOT NULL THEN
      v_earlier := "hookonce_released".find_earlier_events(p_tenant, p_source, p_id, p_earlier_ids::text[], c.changes);
    ELSIF c.had_events AND p_tenant <> '' THEN
      PERFORM FROM "hookonce_released".events WHERE source = p_source AND id = p_id AND tenant = '' AND shard_key = "hookonce_released".shard_key('') AND (cut_overs @> c.changes) IS NOT TRUE;
      IF FOUND THEN
        v_earlier := "hookonce_released".find_earlier_events(p_tenant, p_source, p_id, p_earlier_ids::text[], c.changes);
      END IF;
    END IF;
  END IF;
  SELECT status, reason, result, attempts, handler, coalesce(due_at <= clock_timestamp(), true) AS due,
    is_confirmed AS "isConfirmed", (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) AS finished, (cut_overs @> c.changes) IS NOT TRUE AS is_earlier INTO e FROM "hookonce_released".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard;
  IF e.is_earlier AND v_earlier IS NULL AND c.changes <@ p_changes::text[] THEN
    v_earlier := "hookonce_released".find_earlier_events(p_tenant, p_source, p_id, p_earlier_ids::text[], c.changes);
    SELECT status, reason, result, attempts, handler, coalesce(due_at <= clock_timestamp(), true) AS due,
    is_confirmed AS "isConfirmed", (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) AS finished, (cut_overs @> c.changes) IS NOT TRUE AS is_earlier INTO e FROM "hookonce_released".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard;
  END IF;
  IF NOT c.changes <@ p_changes::text[] THEN
    c.changes := "hookonce_released".cut_overs_to_write(p_source, p_changes::text[]);
    v_won := v_won AND e.status IS NULL;
  END IF;
  v_won := v_won AND e.finished IS NOT TRUE;
  IF v_won AND p_keys IS NOT NULL THEN
    v_keys := "hookonce_released".claim_keys(p_tenant, p_source, p_keys::jsonb, 'tenants' = ANY (c.changes));
  END IF;
  -- After the keys, since one of them is the lock on the event's content.
  IF v_won AND p_earlier_ids IS NOT NULL AND c.changes <@ p_changes::text[] AND v_keys ->> 'busy' IS NULL THEN
    v_aliased := "hookonce_released".find_aliased_events(p_tenant, p_source, p_id, p_earlier_ids::text[]);
  END IF;
  RETURN json_build_object(
    'token', CASE WHEN v_won THEN pg_current_xact_id()::text END, 'stored', CASE WHEN e.status IS NOT NULL THEN e END,
    'keys', v_keys, 'cutOver', CASE WHEN c.changes IS NOT NULL THEN c END, 'earlier', v_earlier, 'aliased', v_aliased);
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
  PERFORM FROM "hookonce_released".cut_overs WHERE source = p_source;
  IF NOT ((FOUND OR pg_try_advisory_xact_lock_shared("hookonce_released".source_lock(p_source))) AND (current_setting('transaction_isolation') || current_setting('transaction_read_only') = 'read committedoff'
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

CREATE FUNCTION "hookonce_released".add_messages(p_tenant text, p_source text, p_messages text, p_cut_overs text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
BEGIN
  INSERT INTO "hookonce_released".messages (tenant, shard_key, id, kind, key, payload, due_at, source, event_id, cut_overs) SELECT p_tenant, v_shard, r.id, r.kind, r.key, r.payload, clock_timestamp() + r."delayMs" * interval '1 millisecond',
    p_source, r."eventId", p_cut_overs::text[] FROM json_to_recordset(p_messages::json) AS r(id uuid, kind text, key text, payload text, "delayMs" float8, "eventId" text) ON CONFLICT DO NOTHING;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released".finish_stored_event(p_tenant text, p_source text, p_id text, p_type text, p_occurred_at timestamptz, p_headers text, p_body bytea, p_subjects bigint[], p_status text, p_reason text, p_result text, p_must_match boolean) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
BEGIN
  UPDATE "hookonce_released".events SET
    type = p_type, occurred_at = coalesce(p_occurred_at, occurred_at), headers = coalesce(p_headers, headers), payload = coalesce(p_body, payload),
    subjects = coalesce(p_subjects, subjects), status = p_status, reason = p_reason, result = p_result, attempts = attempts + (p_status = 'completed')::int,
    due_at = NULL, backoff_until = NULL, leased_until = NULL, waits_for = NULL, crashes = 0, postponed_since = NULL, updated_at = v_now
  WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND NOT (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) AND p_reason IS DISTINCT FROM 'unhandled'
    AND (status <> 'skipped' AND (received_at > now() OR (p_must_match AND payload IS NOT NULL))
      AND (type <> p_type OR payload <> p_body)) IS NOT TRUE;
  IF NOT FOUND THEN
    RAISE 'Another attempt settled this event first.' USING ERRCODE = 'serialization_failure';
  END IF;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".finish_event(
  p_tenant text, p_source text, p_id text, p_type text, p_occurred_at text, p_headers text, p_body bytea, p_subjects text, p_status text, p_reason text, p_result text,
  p_cut_overs text, p_token text, p_messages text, p_if_stored text
) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
BEGIN
  -- What confirm_claim does, which is called only if it has more to do than this.
  IF pg_current_xact_id_if_assigned()::text = p_token AND current_setting('synchronous_commit') <> 'off' THEN
    SET CONSTRAINTS ALL IMMEDIATE;
  ELSIF p_token IS DISTINCT FROM '' THEN
    PERFORM "hookonce_released".confirm_claim(coalesce(p_token, ''));
  ELSIF current_setting('synchronous_commit') = 'off' THEN
    PERFORM set_config('synchronous_commit', 'on', true);
  END IF;

  IF p_headers IS NOT NULL THEN
    INSERT INTO "hookonce_released".events (
      tenant, shard_key, source, id, type, occurred_at, headers, payload, subjects, status, reason, result, attempts, cut_overs)
    VALUES (p_tenant, v_shard, p_source, p_id, p_type, p_occurred_at::timestamptz, p_headers, p_body, p_subjects::bigint[],
            p_status, p_reason, p_result, (p_status = 'completed')::int, p_cut_overs::text[])
    ON CONFLICT DO NOTHING;
  END IF;
  -- Without that insert, FOUND may be from a PERFORM above.
  IF p_headers IS NULL OR NOT FOUND THEN
    IF p_if_stored = 'keep' THEN
      p_subjects := "hookonce_released".with_stored_subjects(p_tenant, p_source, p_id, p_subjects);
      IF EXISTS (SELECT FROM "hookonce_released".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND payload IS NOT NULL) THEN
        p_headers := NULL;
        p_body := NULL;
      END IF;
    END IF;
    PERFORM "hookonce_released".finish_stored_event(p_tenant, p_source, p_id, p_type, p_occurred_at::timestamptz, p_headers, p_body,
                                         p_subjects::bigint[], p_status, p_reason, p_result, p_if_stored IS NULL);
    -- A row that was stored under a cut-over which this attempt predates may be another event's.
    IF EXISTS (SELECT FROM "hookonce_released".cut_overs WHERE source = p_source AND NOT is_settled) THEN
      IF EXISTS (SELECT FROM "hookonce_released".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND NOT cut_overs <@ coalesce(p_cut_overs::text[], '{}')) THEN
        RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
      END IF;
    END IF;
  END IF;
  IF p_messages IS NOT NULL THEN
    p_messages := "hookonce_released".add_messages(p_tenant, p_source, p_messages, p_cut_overs);
  END IF;
  IF p_token <> '' AND current_setting('citus.version', true) IS NOT NULL THEN
    RETURN "hookonce_released".check_commit();
  END IF;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released".finish_events(
  p_tenant text, p_source text, p_events json, p_bodies bytea, p_cut_overs text, p_token text, p_messages text,
  p_waiting text[]
) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  v_new text[];
  e record;
BEGIN
  PERFORM "hookonce_released".confirm_claim(coalesce(p_token, ''));
  v_new := "hookonce_released".insert_events(p_tenant, p_source, p_events, p_bodies, p_cut_overs::text[], NULL, NULL);
  IF cardinality(v_new) < json_array_length(p_events) THEN
    FOR e IN SELECT * FROM (
    SELECT *, substr(p_bodies, start + 1, length) AS body FROM json_to_recordset(p_events) AS r(
      id text, type text, time text, headers text, subjects text, start int, length int,
      status text, reason text, result text, handler text, "ageMs" float8)) packed LOOP
      IF e.id <> ALL (v_new) THEN
        PERFORM "hookonce_released".finish_event(p_tenant, p_source, e.id, e.type, e.time, e.headers, e.body, e.subjects,
          e.status, e.reason, e.result, p_cut_overs, '', NULL,
          CASE WHEN p_waiting IS NULL OR e.id = ANY (p_waiting) THEN 'replace' END);
      END IF;
      v_new := array_remove(v_new, e.id);
    END LOOP;
  END IF;
  PERFORM "hookonce_released".add_messages(p_tenant, p_source, p_messages, p_cut_overs);
  RETURN "hookonce_released".check_commit();
END $$;

CREATE FUNCTION "hookonce_released".take_once_key_if_free(p_tenant text, p_key text, p_source text, p_id text, p_cut_overs text[])
RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  v_erased text := '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex');
  v_is_free boolean;
BEGIN
  INSERT INTO "hookonce_released".once_keys (tenant, shard_key, key, source, event_id, cut_overs)
  VALUES (p_tenant, v_shard, p_key, p_source, p_id, p_cut_overs::text[]) ON CONFLICT DO NOTHING;
  IF NOT FOUND THEN
    RETURN false;
  ELSIF current_setting('transaction_isolation') = 'read committed' THEN
    PERFORM FROM "hookonce_released".once_keys WHERE key = v_erased AND tenant = p_tenant AND shard_key = v_shard;
    v_is_free := NOT FOUND;
    IF v_is_free THEN
      RETURN true;
    END IF;
  ELSE
    INSERT INTO "hookonce_released".once_keys (tenant, shard_key, key) VALUES (p_tenant, v_shard, v_erased) ON CONFLICT DO NOTHING;
    v_is_free := FOUND;
  END IF;
  DELETE FROM "hookonce_released".once_keys WHERE key = CASE WHEN v_is_free THEN v_erased ELSE p_key END AND tenant = p_tenant AND shard_key = v_shard;
  RETURN v_is_free;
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
  p_tenant text, p_source text, p_key text, p_time numeric, p_scale text, p_version bigint, p_event jsonb, p_cut_overs text[]
) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
BEGIN
  IF p_version = 0 THEN
    INSERT INTO "hookonce_released".latest_keys (tenant, shard_key, source, key, time_ns, scale, version, events, cut_overs)
    VALUES (p_tenant, v_shard, p_source, p_key, p_time, p_scale, 1, jsonb_build_array(p_event), p_cut_overs) ON CONFLICT DO NOTHING;
    -- As with a `once` key, only an insert finds an erased form that is newer than the snapshot. It then raises.
    IF FOUND AND current_setting('transaction_isolation') <> 'read committed' THEN
      INSERT INTO "hookonce_released".latest_keys (tenant, shard_key, source, key, time_ns, version, events)
      VALUES (p_tenant, v_shard, p_source, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex'), 0, 0, '[]') ON CONFLICT DO NOTHING;
      DELETE FROM "hookonce_released".latest_keys WHERE source = p_source AND key = '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex') AND tenant = p_tenant AND shard_key = v_shard AND version = 0;
    END IF;
  ELSE
    UPDATE "hookonce_released".latest_keys SET
      time_ns = p_time, scale = p_scale, version = p_version + 1,
      events = CASE WHEN time_ns <> p_time OR scale IS DISTINCT FROM p_scale THEN '[]'
                    WHEN jsonb_array_length(events) < 50 THEN events ELSE events - 1 END || jsonb_build_array(p_event)
    WHERE source = p_source AND key = ANY (ARRAY[p_key, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex')]) AND tenant = p_tenant AND shard_key = v_shard AND version = p_version;
  END IF;
  IF NOT FOUND THEN
    RAISE 'Another attempt moved this latest key first.' USING ERRCODE = 'serialization_failure';
  END IF;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released".narrower_handler(a text, b text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
  SELECT CASE WHEN a IS NULL OR (a LIKE '%*' AND (b NOT LIKE '%*' OR length(b) > length(a))) THEN b ELSE a END
$$;

CREATE FUNCTION "hookonce_released".store_again(p_tenant text, p_source text, p_id text, p_type text, p_occurred_at timestamptz, p_headers text, p_body bytea, p_subjects bigint[], p_handler text, p_is_skipped boolean, p_leased_until timestamptz, p_arrived_at timestamptz) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  e record;
BEGIN
  SELECT status, reason, result, (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) OR p_is_skipped
    OR (due_at <= v_now AND handler IS NOT DISTINCT FROM "hookonce_released".narrower_handler(handler, p_handler)) AS stays
  INTO e FROM "hookonce_released".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard;
  IF e.stays IS NOT TRUE THEN
    SELECT status, reason, result, (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) OR (status <> 'skipped' AND updated_at > p_arrived_at) AS stays
    INTO e FROM "hookonce_released".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard FOR UPDATE;
  END IF;
  IF e.status IS NULL THEN
    RETURN NULL;
  ELSIF e.stays THEN
    RETURN json_build_object('isCopy', true, 'state', e);
  END IF;
  UPDATE "hookonce_released".events SET
    type = CASE WHEN status = 'skipped' THEN p_type ELSE type END, occurred_at = CASE WHEN status = 'skipped' THEN p_occurred_at ELSE occurred_at END,
    headers = CASE WHEN status = 'skipped' THEN p_headers ELSE headers END, payload = CASE WHEN status = 'skipped' THEN p_body ELSE payload END, subjects = CASE WHEN status = 'skipped' THEN p_subjects ELSE subjects END,
    handler = CASE WHEN type = p_type THEN "hookonce_released".narrower_handler(handler, p_handler) WHEN status = 'skipped' THEN p_handler ELSE handler END,
    status = 'pending', reason = NULL, backoff_until = greatest(backoff_until, due_at), due_at = v_now,
    leased_until = coalesce(
      leased_until, CASE WHEN p_handler = "hookonce_released".narrower_handler(handler, p_handler) THEN p_leased_until END),
    updated_at = v_now
  WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard;
  v_answer := json_build_object(
    'isCopy', e.status = 'pending', 'state', json_build_object('status', 'pending', 'reason', NULL, 'result', NULL));
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".insert_events(
  p_tenant text, p_source text, p_events json, p_bodies bytea, p_cut_overs text[], p_due_at timestamptz, p_leased_until timestamptz) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  v_new text[];
BEGIN
  WITH added AS (INSERT INTO "hookonce_released".events (tenant, shard_key, source, id, type, occurred_at, headers, payload, subjects,
    status, reason, result, attempts, handler, cut_overs, due_at, leased_until) SELECT p_tenant, v_shard, p_source, r.id, r.type, r.time, r.headers, r.body, r.subjects::bigint[],
    r.status, r.reason, r.result, (r.status = 'completed')::int, r.handler, p_cut_overs,
    CASE WHEN r.status = 'pending' THEN p_due_at END, CASE WHEN r.status = 'pending' THEN p_leased_until END FROM (
    SELECT *, substr(p_bodies, start + 1, length) AS body FROM json_to_recordset(p_events) AS r(
      id text, type text, time timestamptz, headers text, subjects text, start int, length int,
      status text, reason text, result text, handler text, "ageMs" float8)) r WHERE headers IS NOT NULL ON CONFLICT DO NOTHING RETURNING id)
  SELECT ARRAY(SELECT id FROM added) INTO v_new;
  RETURN v_new;
END $$;

CREATE FUNCTION "hookonce_released".store_events(
  p_tenant text, p_source text, p_events json, p_bodies bytea, p_count integer, p_changes text[], p_lease_ms float8,
  p_finds_earlier boolean) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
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
  v_new := "hookonce_released".insert_events(p_tenant, p_source, p_events, p_bodies, v_cut_overs, v_now, v_lease_end);
  IF cardinality(v_new) = p_count THEN
    RETURN NULL;
  END IF;

  FOR e IN SELECT * FROM (
    SELECT *, substr(p_bodies, start + 1, length) AS body FROM json_to_recordset(p_events) AS r(
      id text, type text, time timestamptz, headers text, subjects text, start int, length int,
      status text, reason text, result text, handler text, "ageMs" float8)) packed LOOP
    v_one := NULL;
    IF e.id <> ALL (v_new) THEN
      -- An outdated process cannot store an event under a key that another has got since the cut-over.
      IF v_cut_overs IS NOT NULL AND EXISTS (
        SELECT FROM "hookonce_released".events WHERE source = p_source AND id = e.id AND tenant = p_tenant AND shard_key = v_shard
          AND NOT cut_overs <@ v_cut_overs AND payload <> e.body) THEN
        RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
      END IF;
      IF p_finds_earlier AND v_cut_overs <> '{}' THEN
        v_one := '{"earlier":' || "hookonce_released".find_earlier_events(p_tenant, p_source, e.id, NULL, v_cut_overs)
          || ',"changes":' || to_json(v_cut_overs) || '}';
      END IF;
      v_one := coalesce(v_one, "hookonce_released".store_again(p_tenant, p_source, e.id, e.type, e.time, e.headers, e.body, e.subjects::bigint[],
        e.handler, e.reason IS NOT NULL, v_lease_end, statement_timestamp() - e."ageMs" * interval '1 millisecond'));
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
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  v_changes text[];
BEGIN
  SELECT changes INTO v_changes FROM "hookonce_released".cut_overs WHERE source = p_source;
  RETURN (
    SELECT json_agg((SELECT to_json(ARRAY[status, reason, result]) FROM "hookonce_released".events
                     WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled'))
                       AND (v_changes IS NULL OR (cut_overs @> v_changes AND p_changes @> v_changes))))
    FROM json_array_elements_text(p_ids) AS p_id);
END $$;

CREATE FUNCTION "hookonce_released".list_new_event_groups(p_since bigint, p_limit integer) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off SET TimeZone = 'UTC' AS $$
BEGIN
  RETURN (
    SELECT json_build_object(
      'groups', coalesce(json_agg(json_build_object('source', source, 'type', type, 'tenant', tenant, 'handler', handler, 'waitsFor', waits_for, 'dueAt', round(extract(epoch FROM due_at) * 1000000)::bigint)) FILTER (WHERE NOT false), '[]'),
      'rows', coalesce(sum(rows), 0), 'last', NULL, 'now', round(extract(epoch FROM now()) * 1000000)::bigint, 'tookMs', extract(epoch FROM clock_timestamp() - statement_timestamp()) * 1000)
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
      CASE WHEN due_at <= now() AND NOT false THEN json_build_object('source', source, 'type', type, 'tenant', tenant, 'handler', handler, 'waitsFor', waits_for, 'dueAt', round(extract(epoch FROM due_at) * 1000000)::bigint) END
    INTO v_last, v_group FROM "hookonce_released".events
    WHERE due_at IS NOT NULL AND (source,type,tenant,hashtextextended(coalesce(handler, '') || chr(10) || coalesce(waits_for, ''), 0)) > (v_last[1]::text,v_last[2]::text,v_last[3]::text,v_last[4]::bigint) ORDER BY source,type,tenant,hashtextextended(coalesce(handler, '') || chr(10) || coalesce(waits_for, ''), 0), due_at LIMIT 1;
    EXIT WHEN NOT FOUND;
    CONTINUE WHEN v_group IS NULL;
    v_groups := array_append(v_groups, v_group);
  END LOOP;
  RETURN json_build_object('groups', v_groups, 'last', v_last, 'now', round(extract(epoch FROM now()) * 1000000)::bigint, 'tookMs', extract(epoch FROM clock_timestamp() - statement_timestamp()) * 1000);
END $$;

CREATE FUNCTION "hookonce_released".list_new_message_groups(p_since bigint, p_limit integer) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off SET TimeZone = 'UTC' AS $$
BEGIN
  RETURN (
    SELECT json_build_object(
      'groups', coalesce(json_agg(json_build_object('kind', kind, 'tenant', tenant, 'dueAt', round(extract(epoch FROM due_at) * 1000000)::bigint)) FILTER (WHERE NOT (((SELECT at FROM "hookonce_released".marks WHERE name = 'paused ' || kind) > now()) IS TRUE OR ((SELECT at FROM "hookonce_released".marks WHERE name = 'paused ' || kind || chr(10) || tenant) > now()) IS TRUE)), '[]'),
      'rows', coalesce(sum(rows), 0), 'last', NULL, 'now', round(extract(epoch FROM now()) * 1000000)::bigint, 'tookMs', extract(epoch FROM clock_timestamp() - statement_timestamp()) * 1000)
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
      CASE WHEN due_at <= now() AND NOT (((SELECT at FROM "hookonce_released".marks WHERE name = 'paused ' || kind) > now()) IS TRUE OR ((SELECT at FROM "hookonce_released".marks WHERE name = 'paused ' || kind || chr(10) || tenant) > now()) IS TRUE) THEN json_build_object('kind', kind, 'tenant', tenant, 'dueAt', round(extract(epoch FROM due_at) * 1000000)::bigint) END
    INTO v_last, v_group FROM "hookonce_released".messages
    WHERE due_at IS NOT NULL AND (kind,tenant) > (v_last[1]::text,v_last[2]::text) ORDER BY kind,tenant, due_at LIMIT 1;
    EXIT WHEN NOT FOUND;
    CONTINUE WHEN v_group IS NULL;
    v_groups := array_append(v_groups, v_group);
  END LOOP;
  RETURN json_build_object('groups', v_groups, 'last', v_last, 'now', round(extract(epoch FROM now()) * 1000000)::bigint, 'tookMs', extract(epoch FROM clock_timestamp() - statement_timestamp()) * 1000);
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
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  v_lease uuid;
  r record;
  due record;
BEGIN
  IF EXISTS (SELECT FROM "hookonce_released".cut_overs WHERE source = p_source AND NOT changes <@ p_changes) THEN
    RETURN '{"rows":[],"dueAts":[],"isOutdated":true}';
  END IF;
  FOR due IN
    SELECT id, octet_length(payload) AS size FROM "hookonce_released".events WHERE source = p_source AND type = p_type AND tenant = p_tenant AND shard_key = v_shard
      AND hashtextextended(coalesce(handler, '') || chr(10) || coalesce(waits_for, ''), 0) = hashtextextended(coalesce(p_handler, '') || chr(10) || coalesce(p_waits_for, ''), 0)
      AND handler IS NOT DISTINCT FROM p_handler AND "hookonce_released".nobody_has_event(tenant, source, id, leased_until) AND due_at BETWEEN v_from AND now()
      AND (postponements = 0 OR updated_at < coalesce(p_postponed_before, now() - interval '1 second')) AND (p_free_bytes > 0 OR octet_length(payload) <= 262144)
    ORDER BY due_at LIMIT p_limit FOR UPDATE SKIP LOCKED
  LOOP
    UPDATE "hookonce_released".events SET leased_until = v_now + p_lease_ms * interval '1 millisecond',
      crashes = crashes + (leased_until IS NOT NULL AND (crashes < p_crashes_to_suspect OR ran_alone))::int, ran_alone = false
    WHERE source = p_source AND id = due.id AND tenant = p_tenant AND shard_key = v_shard AND (status = 'pending' AND (leased_until > v_now) IS NOT TRUE) IS TRUE RETURNING * INTO r;
    CONTINUE WHEN NOT FOUND;
    v_rows := array_append(v_rows, json_build_object('tenant', r.tenant, 'source', r.source, 'id', r.id, 'type', r.type, 'occurredAt', r.occurred_at, 'headers', r.headers,
      'body', encode(r.payload, 'base64'), 'crashes', r.crashes, 'dueAt', round(extract(epoch FROM r.due_at) * 1000000)::bigint));
    v_bytes := v_bytes + due.size;
    EXIT WHEN v_bytes >= greatest(p_free_bytes, 262144);
  END LOOP;
  RETURN json_build_object('rows', v_rows, 'dueAts', ARRAY(
    SELECT round(extract(epoch FROM due_at) * 1000000)::bigint FROM "hookonce_released".events WHERE source = p_source AND type = p_type AND tenant = p_tenant AND shard_key = v_shard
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
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  v_lease uuid;
  r record;
  due record;
BEGIN
  IF ((SELECT at FROM "hookonce_released".marks WHERE name = 'paused ' || p_kind) > now()) IS TRUE OR ((SELECT at FROM "hookonce_released".marks WHERE name = 'paused ' || p_kind || chr(10) || p_tenant) > now()) IS TRUE THEN
    RETURN json_build_object('rows', v_rows, 'dueAts', v_rows, 'typePausedMs', greatest(0, ceil(extract(epoch FROM (SELECT at FROM "hookonce_released".marks WHERE name = 'paused ' || p_kind) - now()) * 1000)));
  END IF;
  FOR due IN
    SELECT id, octet_length(payload) AS size FROM "hookonce_released".messages WHERE kind = p_kind AND tenant = p_tenant AND shard_key = v_shard AND (leased_until > now()) IS NOT TRUE AND id <> ALL (p_except_ids) AND due_at BETWEEN v_from AND now()
      AND (postponements = 0 OR updated_at < coalesce(p_postponed_before, now() - interval '1 second')) AND (p_free_bytes > 0 OR octet_length(payload) <= 262144)
    ORDER BY due_at LIMIT p_limit FOR UPDATE SKIP LOCKED
  LOOP
    v_lease := gen_random_uuid();
    UPDATE "hookonce_released".messages SET
      lease = v_lease, leased_until = v_now + p_lease_ms * interval '1 millisecond',
      crashes = crashes + (leased_until IS NOT NULL AND (crashes < p_crashes_to_suspect OR ran_alone))::int, ran_alone = false,
      attempts = attempts + (leased_until IS NULL OR (crashes < p_crashes_to_suspect OR ran_alone))::int,
      due_since = CASE WHEN postponements > 0 THEN coalesce(due_since, due_at) ELSE due_at END,
      first_tried_at = coalesce(first_tried_at, v_now)
    WHERE id = due.id AND tenant = p_tenant AND shard_key = v_shard AND (status = 'pending' AND (leased_until > v_now) IS NOT TRUE) IS TRUE RETURNING * INTO r;
    CONTINUE WHEN NOT FOUND;
    v_rows := array_append(v_rows, json_build_object('tenant', r.tenant, 'id', r.id, 'lease', r.lease, 'kind', r.kind, 'payload', r.payload, 'attempts', r.attempts, 'crashes', r.crashes,
      'postponements', r.postponements, 'source', r.source, 'eventId', r.event_id, 'dueAt', round(extract(epoch FROM r.due_at) * 1000000)::bigint,
      'startsWindow', r.first_tried_at = v_now, 'dueForMs', round(extract(epoch FROM v_now - r.due_since) * 1000),
      'triedForMs', round(extract(epoch FROM v_now - r.first_tried_at) * 1000)));
    v_bytes := v_bytes + due.size;
    EXIT WHEN v_bytes >= greatest(p_free_bytes, 262144);
  END LOOP;
  RETURN json_build_object('rows', v_rows, 'dueAts', ARRAY(
    SELECT round(extract(epoch FROM due_at) * 1000000)::bigint FROM "hookonce_released".messages WHERE kind = p_kind AND tenant = p_tenant AND shard_key = v_shard AND (leased_until > now()) IS NOT TRUE AND id <> ALL (p_except_ids) AND due_at BETWEEN v_from AND now()
      AND (postponements = 0 OR updated_at < coalesce(p_postponed_before, now() - interval '1 second')) ORDER BY due_at LIMIT 10));
END $$;

CREATE FUNCTION "hookonce_released".action_entry(action text, origin text, id text, at timestamptz) RETURNS jsonb LANGUAGE sql STABLE AS $$
  SELECT jsonb_strip_nulls(jsonb_build_object('action', action, 'origin', origin, 'at', at, 'id', id))
$$;

CREATE FUNCTION "hookonce_released".store_and_lock_event(p_tenant text, p_source text, p_id text, p_type text, p_occurred_at timestamptz, p_headers text, p_body bytea, p_subjects bigint[], p_cut_overs text[]) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  v_row record;
BEGIN
  -- The attempt's rollback may have let a cut-over settle, after which another event can be running under this key.
  PERFORM pg_advisory_xact_lock_shared("hookonce_released".source_lock(p_source));
  IF EXISTS (SELECT FROM "hookonce_released".cut_overs
             WHERE source = p_source AND is_settled AND provider_retries AND NOT changes <@ coalesce(p_cut_overs, '{}')) THEN
    RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
  END IF;
  INSERT INTO "hookonce_released".events AS e (
    tenant, shard_key, source, id, type, occurred_at, headers, payload, subjects, status, due_at, cut_overs)
  VALUES (p_tenant, v_shard, p_source, p_id, p_type, p_occurred_at, p_headers, p_body, p_subjects, 'pending', v_now, p_cut_overs)
  ON CONFLICT ON CONSTRAINT events_pkey DO UPDATE SET alerted = e.alerted
  RETURNING status, reason, result, attempts, alerted, postponements, postponed_since, cut_overs,
    greatest(backoff_until, due_at) AS backoff_end INTO v_row;
  IF NOT v_row.cut_overs <@ coalesce(p_cut_overs, '{}') THEN
    RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
  END IF;
  -- A store takes no lock on its source, so a cut-over may have settled without seeing this row. Claims must look for it.
  IF p_cut_overs IS NOT NULL AND (v_row.cut_overs @> p_cut_overs) IS NOT TRUE THEN
    IF EXISTS (SELECT FROM "hookonce_released".cut_overs WHERE source = p_source AND NOT had_events) THEN
      UPDATE "hookonce_released".cut_overs SET had_events = true WHERE source = p_source;
    END IF;
  END IF;
  v_now := clock_timestamp();
  v_answer := json_build_object(
    'status', v_row.status, 'reason', v_row.reason, 'result', v_row.result, 'attempts', v_row.attempts,
    'alerted', v_row.alerted, 'isDuringBackoff', coalesce(v_row.backoff_end > v_now, false), 'postponements', v_row.postponements,
    'postponedMs', coalesce(round(extract(epoch FROM v_now - v_row.postponed_since) * 1000), 0));
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".record_failure(p_tenant text, p_source text, p_id text, p_type text, p_occurred_at timestamptz, p_headers text, p_body bytea, p_subjects bigint[],
  p_handler text, p_status text, p_attempts integer, p_failures integer, p_postponements integer, p_delay_ms float8, p_error jsonb) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  v_due_at timestamptz := v_now + p_delay_ms * interval '1 millisecond'; v_error jsonb := p_error || jsonb_build_object('at', v_now);
BEGIN
  UPDATE "hookonce_released".events SET
    type = CASE WHEN status = 'skipped' THEN p_type ELSE type END, occurred_at = CASE WHEN status = 'skipped' THEN p_occurred_at ELSE occurred_at END,
    headers = CASE WHEN status = 'skipped' THEN p_headers ELSE headers END, payload = CASE WHEN status = 'skipped' THEN p_body ELSE payload END, subjects = CASE WHEN status = 'skipped' THEN p_subjects ELSE subjects END,
    handler = CASE WHEN type = p_type THEN "hookonce_released".narrower_handler(handler, p_handler) WHEN status = 'skipped' THEN p_handler ELSE handler END,
    status = p_status, reason = CASE WHEN p_status = 'skipped' THEN 'handler' END,
    attempts = p_attempts, failures = failures + p_failures, postponements = p_postponements,
    postponed_since = CASE WHEN p_postponements > 0 THEN coalesce(postponed_since, v_now) END,
    due_at = CASE WHEN p_status = 'pending' THEN coalesce(v_due_at, backoff_until, due_at, v_now) END,
    errors = "hookonce_released".append_entry(errors, v_error, 25), alerted = (p_status = 'failed'), backoff_until = NULL, leased_until = NULL, waits_for = NULL, crashes = 0, updated_at = v_now
  WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND NOT (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled'));
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".mark_event_alone(p_tenant text, p_source text, p_id text, p_lease_ms float8) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
BEGIN
  UPDATE "hookonce_released".events SET ran_alone = true, leased_until = v_now + p_lease_ms * interval '1 millisecond'
  WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND leased_until IS NOT NULL;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".put_events_back(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  r record; v_count integer := 0; 
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, lock text, "position" integer) LOOP
    UPDATE "hookonce_released".events SET leased_until = NULL, waits_for = r.lock,
      due_at = greatest(due_at, now() + r."position" * interval '1 microsecond')
    WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard AND leased_until IS NOT NULL;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".add_duplicates(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  r record; v_count integer := 0; 
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, count integer, differing integer) LOOP
    UPDATE "hookonce_released".events SET duplicates = least(duplicates::bigint + r.count, 2147483647),
      differing_duplicates = nullif(least(coalesce(differing_duplicates, 0)::bigint + coalesce(r.differing, 0), 2147483647), 0)
    WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".retry_events(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  r record; v_count integer := 0; 
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, "updatedAt" timestamptz, origin text, "actionId" text, handler text, "isBulk" boolean) LOOP
    PERFORM FROM "hookonce_released".events WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard AND updated_at = r."updatedAt" FOR UPDATE SKIP LOCKED;
    CONTINUE WHEN NOT FOUND;
    v_now := clock_timestamp();
    UPDATE "hookonce_released".events SET
      status = 'pending', reason = NULL, attempts = 0, postponements = 0, postponed_since = NULL, crashes = 0,
      due_at = least(due_at, v_now), backoff_until = NULL, alerted = false, handler = r.handler,
      waits_for = CASE WHEN r."isBulk" THEN coalesce(waits_for, 'backlog') ELSE nullif(waits_for, 'backlog') END,
      is_confirmed = is_confirmed OR (NOT r."isBulk" AND errors -> -1 ->> 'code' = 'unknown_history') IS TRUE,
      actions = "hookonce_released".append_entry(actions, "hookonce_released".action_entry('retry', r.origin, r."actionId", v_now), 100), updated_at = v_now
    WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard AND status <> 'completed' AND payload IS NOT NULL;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".skip_events(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  r record; v_count integer := 0; 
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, "updatedAt" timestamptz, origin text, "actionId" text) LOOP
    PERFORM FROM "hookonce_released".events WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard AND updated_at = r."updatedAt" FOR UPDATE SKIP LOCKED;
    CONTINUE WHEN NOT FOUND;
    UPDATE "hookonce_released".events SET
      status = 'skipped', reason = CASE WHEN (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) THEN reason ELSE 'manual' END, due_at = NULL, backoff_until = NULL, leased_until = NULL, waits_for = NULL, crashes = 0,
      actions = "hookonce_released".append_entry(actions, "hookonce_released".action_entry('skip', r.origin, r."actionId", v_now), 100), updated_at = v_now
    WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard AND status <> 'completed';
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".drop_event_payloads(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  r record; v_count integer := 0; 
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, "updatedAt" timestamptz) LOOP
    UPDATE "hookonce_released".events SET payload = NULL, headers = NULL
    WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard AND updated_at = r."updatedAt" AND payload IS NOT NULL;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".delete_events(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  r record; v_time timestamptz; v_sources text[]; v_times timestamptz[]; v_count integer := 0;
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, "updatedAt" timestamptz) LOOP
    DELETE FROM "hookonce_released".events WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard AND updated_at = r."updatedAt" AND payload IS NULL
    RETURNING least(coalesce(occurred_at, received_at), v_now) INTO v_time;
    CONTINUE WHEN NOT FOUND;
    DELETE FROM "hookonce_released".event_aliases WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard;
    v_count := v_count + 1;
    v_sources := v_sources || r.source;
    v_times := v_times || v_time;
  END LOOP;
  FOR r IN SELECT source, max(at) AS at FROM unnest(v_sources, v_times) AS deleted(source, at) GROUP BY 1 ORDER BY 1 LOOP
    INSERT INTO "hookonce_released".marks AS m (name, at) VALUES ('forgotten ' || r.source, r.at)
    ON CONFLICT (name) DO UPDATE SET at = excluded.at WHERE m.at < excluded.at;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".import_events(p_tenant text, p_source text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  r record; v_time timestamptz; v_times timestamptz[] := '{}';
BEGIN
  -- Otherwise a cut-over could settle without having seen these rows, and no claim would look for them.
  PERFORM pg_advisory_xact_lock_shared("hookonce_released".source_lock(p_source));
  UPDATE "hookonce_released".cut_overs SET had_events = true WHERE source = p_source AND NOT had_events;
  FOR r IN SELECT DISTINCT ON (id) * FROM json_to_recordset(p_rows) AS given(id text, type text, at timestamptz) ORDER BY id LOOP
    INSERT INTO "hookonce_released".events AS e (tenant, shard_key, source, id, type, status, received_at)
    VALUES (p_tenant, v_shard, p_source, r.id, r.type, 'completed', r.at)
    ON CONFLICT ON CONSTRAINT events_pkey DO UPDATE SET
      status = 'completed', reason = NULL, attempts = 0, due_at = NULL, backoff_until = NULL, leased_until = NULL, waits_for = NULL, crashes = 0, updated_at = v_now
    WHERE NOT (e.status = 'completed' OR (e.status = 'skipped' AND e.reason <> 'unhandled')) RETURNING received_at INTO v_time;
    CONTINUE WHEN NOT FOUND;
    v_times := v_times || v_time;
  END LOOP;
  FOR v_time IN SELECT DISTINCT date_trunc('hour', unnest(v_times), 'UTC') LOOP
    INSERT INTO "hookonce_released".stale_hours (shard_key, hour) VALUES (v_shard, v_time);
  END LOOP;
  v_answer := cardinality(v_times);
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".add_aliases(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  r record; v_count integer := 0; 
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, alias text, "isNewId" boolean) LOOP
    PERFORM FROM "hookonce_released".events WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard;
    CONTINUE WHEN NOT FOUND;
    INSERT INTO "hookonce_released".event_aliases (tenant, shard_key, source, id, alias, new_id)
    VALUES (p_tenant, v_shard, r.source, r.id, sha256(convert_to(r.alias, 'UTF8')), CASE WHEN r."isNewId" THEN r.alias END) ON CONFLICT DO NOTHING;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".find_aliased_ids(p_tenant text, p_source text, p_alias text) RETURNS SETOF text
LANGUAGE plpgsql STABLE ROWS 1 SET enable_seqscan = off AS $$
DECLARE
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  v_alias bytea := sha256(convert_to(p_alias, 'UTF8'));
BEGIN
  RETURN QUERY SELECT id FROM "hookonce_released".event_aliases
  WHERE source = p_source AND alias = v_alias AND tenant = p_tenant AND shard_key = v_shard LIMIT 5;
END $$;

CREATE FUNCTION "hookonce_released".find_aliased_events(p_tenant text, p_source text, p_id text, p_earlier_ids text[]) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
BEGIN
  SELECT json_agg(e) INTO v_answer
  FROM (SELECT DISTINCT i, t
        FROM unnest(p_id || p_earlier_ids) one, unnest(ARRAY['', p_tenant]) t, "hookonce_released".find_aliased_ids(t, p_source, one) i
        WHERE (i, t) <> (p_id, p_tenant)) wanted,
    "hookonce_released".read_earlier_event(t, p_source, i) e
  WHERE e IS NOT NULL;
  IF v_answer IS NOT NULL THEN
    v_answer := v_answer::jsonb || coalesce("hookonce_released".read_earlier_event(p_tenant, p_source, p_id)::jsonb, '[]');
  END IF;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".resolve_event_id(p_tenant text, p_source text, p_id text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
BEGIN
  IF NOT EXISTS (SELECT FROM "hookonce_released".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard) THEN
    SELECT min(id) INTO v_answer FROM "hookonce_released".event_aliases
    WHERE source = p_source AND alias = sha256(convert_to(p_id, 'UTF8')) AND tenant = p_tenant AND shard_key = v_shard HAVING count(*) = 1;
  END IF;
  v_answer := coalesce(v_answer, p_id);
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".read_rows_to_alias(p_source text, p_changes text[], p_id_changes text[], p_limit integer, p_max_bytes integer) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  e record; v_from text[]; v_to text[]; v_rows json[] := '{}'; v_bytes bigint := 0;
BEGIN
  SELECT aliased_to INTO v_from FROM "hookonce_released".cut_overs WHERE source = p_source AND changes <@ p_changes;
  IF v_from IS NULL THEN
    RETURN NULL;
  END IF;
  FOR e IN SELECT * FROM "hookonce_released".events WHERE source = p_source AND (id, tenant) > (v_from[1], v_from[2])
           ORDER BY id, tenant LIMIT p_limit LOOP
    v_to := ARRAY[e.id, e.tenant];
    CONTINUE WHEN e.payload IS NULL OR e.cut_overs @> p_id_changes;
    v_rows := v_rows || json_build_object('tenant', e.tenant, 'id', e.id, 'headers', e.headers, 'body', encode(e.payload, 'base64'));
    v_bytes := v_bytes + octet_length(e.payload);
    EXIT WHEN v_bytes > p_max_bytes;
  END LOOP;
  v_answer := json_build_object('from', v_from, 'to', v_to, 'rows', v_rows);
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".renew_message_lease(p_tenant text, p_id uuid, p_lease uuid, p_lease_ms float8) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
BEGIN
  UPDATE "hookonce_released".messages SET leased_until = v_now + p_lease_ms * interval '1 millisecond' WHERE id = p_id AND tenant = p_tenant AND shard_key = v_shard AND lease = p_lease;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".mark_message_alone(p_tenant text, p_id uuid, p_lease uuid) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
BEGIN
  UPDATE "hookonce_released".messages SET ran_alone = true WHERE id = p_id AND tenant = p_tenant AND shard_key = v_shard AND lease = p_lease;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".record_send(p_tenant text, p_id uuid, p_lease uuid, p_status text, p_delay_ms float8, p_error jsonb, p_is_postponed boolean, p_is_never_sent boolean) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  v_due_at timestamptz := v_now + p_delay_ms * interval '1 millisecond'; v_error jsonb := p_error || jsonb_build_object('at', v_now);
BEGIN
  UPDATE "hookonce_released".messages SET
    status = CASE WHEN p_status = 'failed' AND attempts = 0 THEN 'pending' ELSE p_status END,
    due_at = CASE WHEN p_status = 'failed' AND attempts = 0 THEN due_at ELSE v_due_at END,
    errors = CASE WHEN p_error IS NULL THEN errors ELSE "hookonce_released".append_entry(errors, v_error, 25) END,
    attempts = greatest(attempts - p_is_postponed::int, 0),
    postponements = CASE WHEN p_is_postponed THEN postponements + 1 ELSE 0 END,
    first_tried_at = CASE WHEN p_is_never_sent THEN NULL ELSE first_tried_at END,
    lease = NULL, leased_until = NULL, crashes = 0, updated_at = v_now
  WHERE id = p_id AND tenant = p_tenant AND shard_key = v_shard AND (lease = p_lease OR (p_status = 'sent' AND (status = 'pending' OR (status = 'skipped' AND actions -> -1 ->> 'action' = 'skip') IS TRUE)))
  RETURNING status INTO v_answer;
  v_answer := to_json(v_answer);
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".retry_messages(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  r record; v_count integer := 0; v_pauses text[];
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(id uuid, "updatedAt" timestamptz, origin text, "actionId" text) LOOP
    SELECT ARRAY['paused ' || kind, 'paused ' || kind || chr(10) || tenant] INTO v_pauses FROM "hookonce_released".messages
    WHERE id = r.id AND tenant = p_tenant AND shard_key = v_shard AND updated_at = r."updatedAt";
    IF EXISTS (SELECT FROM "hookonce_released".marks WHERE at > now() AND name = ANY (v_pauses)) THEN
      UPDATE "hookonce_released".marks SET at = now() WHERE at > now() AND name = ANY (v_pauses);
    END IF;
    PERFORM FROM "hookonce_released".messages WHERE id = r.id AND tenant = p_tenant AND shard_key = v_shard AND updated_at = r."updatedAt" FOR UPDATE SKIP LOCKED;
    CONTINUE WHEN NOT FOUND;
    v_now := clock_timestamp();
    UPDATE "hookonce_released".messages SET
      status = 'pending', attempts = 0, postponements = 0, crashes = 0, first_tried_at = NULL,
      due_at = least(due_at, v_now), actions = "hookonce_released".append_entry(actions, "hookonce_released".action_entry('retry', r.origin, r."actionId", v_now), 100), updated_at = v_now
    WHERE id = r.id AND tenant = p_tenant AND shard_key = v_shard AND status <> 'sent' AND payload IS NOT NULL;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".skip_messages(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  r record; v_count integer := 0; 
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(id uuid, "updatedAt" timestamptz, origin text, "actionId" text) LOOP
    PERFORM FROM "hookonce_released".messages WHERE id = r.id AND tenant = p_tenant AND shard_key = v_shard AND updated_at = r."updatedAt" FOR UPDATE SKIP LOCKED;
    CONTINUE WHEN NOT FOUND;
    UPDATE "hookonce_released".messages SET
      status = 'skipped', due_at = NULL, lease = NULL, leased_until = NULL, crashes = 0, actions = "hookonce_released".append_entry(actions, "hookonce_released".action_entry('skip', r.origin, r."actionId", v_now), 100), updated_at = v_now
    WHERE id = r.id AND tenant = p_tenant AND shard_key = v_shard AND status <> 'sent' AND (leased_until > v_now) IS NOT TRUE;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".drop_message_payloads(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  r record; v_count integer := 0; 
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(id uuid, "updatedAt" timestamptz) LOOP
    UPDATE "hookonce_released".messages SET payload = NULL WHERE id = r.id AND tenant = p_tenant AND shard_key = v_shard AND updated_at = r."updatedAt" AND payload IS NOT NULL;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".delete_messages(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  r record; v_count integer := 0; 
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(id uuid, "updatedAt" timestamptz) LOOP
    DELETE FROM "hookonce_released".messages WHERE id = r.id AND tenant = p_tenant AND shard_key = v_shard AND updated_at = r."updatedAt" AND payload IS NULL;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".find_event(p_tenant text, p_source text, p_id text) RETURNS SETOF "hookonce_released".events LANGUAGE plpgsql ROWS 10 SET enable_seqscan = off AS $$
DECLARE
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
BEGIN
  p_id := "hookonce_released".resolve_event_id(p_tenant, p_source, p_id);
  RETURN QUERY SELECT * FROM "hookonce_released".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard ;
END $$;

CREATE FUNCTION "hookonce_released".lock_event_row(p_tenant text, p_source text, p_id text) RETURNS SETOF "hookonce_released".events LANGUAGE plpgsql ROWS 10 SET enable_seqscan = off AS $$
DECLARE
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
BEGIN
  p_id := "hookonce_released".resolve_event_id(p_tenant, p_source, p_id);
  RETURN QUERY SELECT * FROM "hookonce_released".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard FOR UPDATE;
END $$;

CREATE FUNCTION "hookonce_released".lock_message_row(p_id uuid) RETURNS SETOF "hookonce_released".messages LANGUAGE plpgsql ROWS 10 SET enable_seqscan = off AS $$
DECLARE
  m record;
BEGIN
  FOR m IN SELECT shard_key FROM "hookonce_released".messages WHERE id = p_id LOOP
    RETURN QUERY SELECT * FROM "hookonce_released".messages WHERE id = p_id AND shard_key = m.shard_key FOR UPDATE;
  END LOOP;
END $$;

CREATE FUNCTION "hookonce_released".list_sources() RETURNS SETOF text LANGUAGE plpgsql ROWS 10 SET enable_seqscan = off AS $$
DECLARE
  v_source text;
BEGIN
  SELECT min(source) INTO v_source FROM "hookonce_released".events;
  WHILE v_source IS NOT NULL LOOP
    RETURN NEXT v_source;
    SELECT min(source) INTO v_source FROM "hookonce_released".events WHERE source > v_source;
  END LOOP;
END $$;

CREATE FUNCTION "hookonce_released".find_events_by_id(p_sources text[], p_ids text[]) RETURNS SETOF "hookonce_released".events LANGUAGE plpgsql ROWS 10 SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_custom_plan AS $$
DECLARE
  
BEGIN
  RETURN QUERY SELECT e.* FROM unnest(p_sources) AS s(source) CROSS JOIN unnest(p_ids) AS i(id) JOIN "hookonce_released".events e ON e.source = s.source AND e.id = i.id;
END $$;

CREATE FUNCTION "hookonce_released".find_events_by_alias(p_sources text[], p_ids text[]) RETURNS SETOF "hookonce_released".events LANGUAGE plpgsql ROWS 10 SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_custom_plan AS $$
DECLARE
  
BEGIN
  RETURN QUERY SELECT e.* FROM unnest(p_sources) AS s(source) CROSS JOIN unnest(p_ids) AS i(id)
    JOIN "hookonce_released".event_aliases a ON a.source = s.source AND a.alias = sha256(convert_to(i.id, 'UTF8'))
    JOIN "hookonce_released".events e ON e.source = a.source AND e.id = a.id AND e.tenant = a.tenant AND e.shard_key = a.shard_key;
END $$;

CREATE FUNCTION "hookonce_released".find_aliases(p_tenant text, p_source text, p_id text) RETURNS SETOF bytea LANGUAGE plpgsql ROWS 10 SET enable_seqscan = off AS $$
DECLARE
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
BEGIN
  RETURN QUERY SELECT alias FROM "hookonce_released".event_aliases WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard;
END $$;

CREATE FUNCTION "hookonce_released".find_messages_of(p_tenants text[], p_sources text[], p_ids text[]) RETURNS TABLE (event_tenant text, tenant text,id uuid,kind text,key text,source text,event_id text,status text,attempts integer,errors jsonb,actions jsonb,created_at timestamptz,updated_at timestamptz,due_at timestamptz,payload text) LANGUAGE plpgsql ROWS 10 SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_custom_plan AS $$
DECLARE
  v_moved jsonb;
BEGIN
  SELECT jsonb_object_agg(e.source || chr(10) || e.id, e.tenant) INTO v_moved
  FROM unnest(p_tenants, p_sources, p_ids) AS given(tenant, source, id) JOIN "hookonce_released".events e ON e.source = given.source AND e.id = given.id WHERE e.is_moved;
  RETURN QUERY SELECT given.tenant, m.tenant,m.id,m.kind,m.key,m.source,m.event_id,m.status,m.attempts,m.errors,m.actions,m.created_at,m.updated_at,m.due_at,m.payload
  FROM unnest(p_tenants, p_sources, p_ids) AS given(tenant, source, id) JOIN "hookonce_released".messages m ON m.source = given.source AND m.event_id = given.id
  WHERE given.tenant = CASE WHEN m.tenant = '' AND (('tenants' = ANY (m.cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (m.cut_overs) AND m.source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE)
    THEN coalesce(v_moved ->> (m.source || chr(10) || m.event_id), '') ELSE m.tenant END;
END $$;

CREATE FUNCTION "hookonce_released".find_writers(p_table text) RETURNS text[] LANGUAGE plpgsql AS $$
BEGIN
  RETURN ARRAY(SELECT virtualtransaction FROM pg_locks
    WHERE relation = format('%s.%I', '"hookonce_released"', p_table)::regclass AND mode = 'RowExclusiveLock' AND pid <> pg_backend_pid()
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database()));
END $$;

CREATE FUNCTION "hookonce_released".find_pause_end(p_kinds text[], p_since timestamptz) RETURNS timestamptz LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  r record;
BEGIN
  FOR r IN
    SELECT at, kind, CASE WHEN strpos(name, chr(10)) > 0 THEN split_part(name, chr(10), 2) END AS tenant
    FROM (SELECT *, split_part(substr(name, length('paused ') + 1), chr(10), 1) AS kind FROM "hookonce_released".marks WHERE name LIKE 'paused %') pauses
    WHERE at > p_since AND kind = ANY (p_kinds) ORDER BY at
  LOOP
    IF r.tenant IS NULL THEN
      PERFORM FROM "hookonce_released".messages WHERE kind = r.kind AND true AND due_at <= r.at LIMIT 1;
    ELSE
      PERFORM FROM "hookonce_released".messages WHERE kind = r.kind AND tenant = r.tenant AND shard_key = "hookonce_released".shard_key(r.tenant) AND due_at <= r.at LIMIT 1;
    END IF;
    IF FOUND THEN
      RETURN r.at;
    END IF;
  END LOOP;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released".add_subjects(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  r record; v_count integer := 0; 
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, subjects bigint[]) LOOP
    UPDATE "hookonce_released".events SET subjects = "hookonce_released".array_union(subjects, r.subjects)
    WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard AND (subjects @> r.subjects) IS NOT TRUE;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".note_skip(p_tenant text, p_source text, p_id text, p_skipped_for text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
BEGIN
  UPDATE "hookonce_released".events SET skipped_for = p_skipped_for WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".find_events_about(p_tenant text, p_subject bigint[]) RETURNS SETOF "hookonce_released".events
LANGUAGE plpgsql STABLE ROWS 10 SET enable_seqscan = off SET jit = off AS $$
DECLARE
  v_source text;
  v_wanted bigint[];
  v_count integer;
BEGIN
  FOR v_source IN SELECT DISTINCT source FROM (SELECT tenant, source, cut_overs, subjects FROM "hookonce_released".events WHERE subjects && p_subject OFFSET 0) e
      WHERE (p_tenant IS NULL OR (tenant = p_tenant OR (tenant = '' AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE)))) LOOP
    v_wanted := p_subject;
    LOOP
      v_count := cardinality(v_wanted);
      v_wanted := ARRAY(SELECT unnest(v_wanted) UNION SELECT unnest(subjects) | 1 FROM (SELECT tenant, source, cut_overs, subjects FROM "hookonce_released".events WHERE subjects && v_wanted OFFSET 0) e
      WHERE (p_tenant IS NULL OR (tenant = p_tenant OR (tenant = '' AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE)))) AND source = v_source);
      EXIT WHEN cardinality(v_wanted) = v_count;
    END LOOP;
    RETURN QUERY SELECT * FROM (SELECT * FROM "hookonce_released".events WHERE subjects && v_wanted OFFSET 0) e
      WHERE (p_tenant IS NULL OR (tenant = p_tenant OR (tenant = '' AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE)))) AND source = v_source;
  END LOOP;
END $$;

CREATE FUNCTION "hookonce_released".find_key_taker(p_tenant text, p_key text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  k record;
BEGIN
  SELECT source, event_id INTO k FROM "hookonce_released".once_keys WHERE key = ANY (ARRAY[p_key, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex')]) AND tenant = p_tenant AND shard_key = v_shard;
  IF NOT FOUND THEN
    SELECT source, event_id INTO k FROM "hookonce_released".once_keys WHERE key = ANY (ARRAY[p_key, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex')])
      AND ((tenant = p_tenant OR (tenant = '' AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE))) OR (p_tenant = '' AND cut_overs IS NULL));
  END IF;
  IF k.source IS NOT NULL THEN
    v_answer := json_build_object('source', k.source, 'id', k.event_id);
  END IF;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".erase_events(p_tenant text, p_events json, p_origin text, p_is_dry_run boolean) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  r record; e record; v_count integer := 0; v_pending json[] := '{}';
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_events) AS given(tenant text, source text, id text) LOOP
    SELECT status, (actions @> '[{"action":"erase"}]') IS TRUE AS was_erased, '#' || encode(sha256(convert_to(skipped_for, 'UTF8')), 'hex') AS erased_key INTO e
    FROM "hookonce_released".events WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard FOR UPDATE;
    CONTINUE WHEN NOT FOUND OR e.was_erased;
    IF e.status = 'pending' THEN
      v_pending := v_pending || json_build_object('source', r.source, 'id', r.id);
      CONTINUE;
    END IF;
    v_count := v_count + 1;
    CONTINUE WHEN p_is_dry_run;
    UPDATE "hookonce_released".events SET
      payload = NULL, headers = NULL, result = NULL, errors = '[]', actions = "hookonce_released".append_entry(actions, "hookonce_released".action_entry('erase', p_origin, NULL, v_now), 100),
      skipped_for = CASE WHEN reason = 'stale' THEN skipped_for WHEN reason = 'once' THEN e.erased_key END,
      status = CASE WHEN status = 'failed' THEN 'skipped' ELSE status END,
      reason = CASE WHEN status = 'failed' OR reason = 'unhandled' THEN 'erased' ELSE reason END,
      backoff_until = NULL, leased_until = NULL, waits_for = NULL, crashes = 0, updated_at = CASE WHEN status = 'completed' THEN updated_at ELSE v_now END
    WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard;
  END LOOP;
  v_answer := json_build_object('count', v_count, 'pending', v_pending);
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".erase_messages(p_tenant text, p_events json, p_subject text, p_origin text, p_is_dry_run boolean)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  v_row record;
  v_ids uuid[];
  v_id uuid;
  v_erased json[] := '{}';
  v_pending uuid[] := '{}';
BEGIN
  v_ids := ARRAY(SELECT id FROM (SELECT m.* FROM (SELECT array_agg(tenant) AS tenants, array_agg(source) AS sources, array_agg(id) AS ids FROM json_to_recordset(p_events) AS given(tenant text, source text, id text)) keys,
    "hookonce_released".find_messages_of(tenants, sources, ids) m) m WHERE tenant = p_tenant);
  IF p_subject IS NOT NULL THEN
    v_ids := v_ids || ARRAY(SELECT id FROM "hookonce_released".messages m WHERE tenant = p_tenant AND shard_key = v_shard
      AND (CASE WHEN strpos(p_subject, '@') > 0 THEN lower(key COLLATE "default") ELSE key END COLLATE "C" = CASE WHEN strpos(p_subject, '@') > 0 THEN lower(p_subject COLLATE "default") ELSE p_subject END COLLATE "C" OR strpos(CASE WHEN strpos(p_subject, '@') > 0 THEN lower(payload COLLATE "default") ELSE payload END COLLATE "C", to_json(CASE WHEN strpos(p_subject, '@') > 0 THEN lower(p_subject COLLATE "default") ELSE p_subject END COLLATE "C")::text) > 0)
      AND (source IS NULL OR (NOT EXISTS (SELECT FROM "hookonce_released".events e WHERE e.source = m.source AND e.id = m.event_id AND tenant = p_tenant AND shard_key = v_shard)
        AND NOT (tenant = '' AND (('tenants' = ANY (m.cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (m.cut_overs) AND m.source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE)
          AND source = ANY (ARRAY(SELECT c.source FROM "hookonce_released".cut_overs c WHERE 'tenants' = ANY (c.changes)))))));
  END IF;
  FOR v_id IN SELECT unnest(v_ids) ORDER BY 1 LOOP
    SELECT kind, status, (actions @> '[{"action":"erase"}]') IS TRUE AS was_erased, '#' || encode(sha256(convert_to(key, 'UTF8')), 'hex') AS erased_key INTO v_row
    FROM "hookonce_released".messages WHERE id = v_id AND tenant = p_tenant AND shard_key = v_shard FOR UPDATE;
    CONTINUE WHEN NOT FOUND;
    IF v_row.status = 'pending' THEN
      v_pending := v_pending || v_id;
      CONTINUE;
    END IF;
    v_erased := v_erased || json_build_object('id', v_id, 'kind', v_row.kind, 'isNew', NOT v_row.was_erased);
    CONTINUE WHEN p_is_dry_run OR v_row.was_erased;
    v_now := clock_timestamp();
    UPDATE "hookonce_released".messages SET
      payload = NULL, errors = '[]', key = v_row.erased_key, actions = "hookonce_released".append_entry(actions, "hookonce_released".action_entry('erase', p_origin, NULL, v_now), 100),
      status = CASE WHEN status = 'failed' THEN 'skipped' ELSE status END, updated_at = v_now
    WHERE id = v_id AND tenant = p_tenant AND shard_key = v_shard;
  END LOOP;
  RETURN json_build_object('erased', v_erased, 'pending', v_pending);
END $$;

CREATE FUNCTION "hookonce_released".find_keys_to_erase(p_tenant text, p_ids json, p_once_keys json, p_subject text)
RETURNS text LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
BEGIN
  RETURN (SELECT coalesce(json_agg(k), '[]') FROM (
    SELECT NULL AS source, key FROM "hookonce_released".once_keys WHERE tenant = p_tenant AND shard_key = v_shard AND left(key, 1) <> '#' AND (strpos(CASE WHEN strpos(p_subject, '@') > 0 THEN lower(key COLLATE "default") ELSE key END COLLATE "C", to_json(CASE WHEN strpos(p_subject, '@') > 0 THEN lower(p_subject COLLATE "default") ELSE p_subject END COLLATE "C")::text) > 0
      OR '#' || encode(sha256(convert_to(key, 'UTF8')), 'hex') IN (SELECT json_array_elements_text(p_once_keys)) OR source || ' ' || encode(sha256(convert_to(event_id, 'UTF8')), 'hex') IN (SELECT json_array_elements_text(p_ids)))
    UNION ALL SELECT source, key FROM "hookonce_released".latest_keys WHERE tenant = p_tenant AND shard_key = v_shard AND left(key, 1) <> '#'
      AND (strpos(CASE WHEN strpos(p_subject, '@') > 0 THEN lower(key COLLATE "default") ELSE key END COLLATE "C", to_json(CASE WHEN strpos(p_subject, '@') > 0 THEN lower(p_subject COLLATE "default") ELSE p_subject END COLLATE "C")::text) > 0 OR source || ' ' || encode(sha256(convert_to(events -> 0 ->> 'id', 'UTF8')), 'hex') IN (SELECT json_array_elements_text(p_ids)))) k);
END $$;

CREATE FUNCTION "hookonce_released".erase_key(p_tenant text, p_source text, p_key text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  v_erased text := '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex');
BEGIN
  IF p_source IS NULL THEN
    IF EXISTS (SELECT FROM "hookonce_released".once_keys WHERE tenant = p_tenant AND shard_key = v_shard AND key = v_erased) THEN
      DELETE FROM "hookonce_released".once_keys WHERE tenant = p_tenant AND shard_key = v_shard AND key = p_key;
    END IF;
    UPDATE "hookonce_released".once_keys SET key = v_erased WHERE tenant = p_tenant AND shard_key = v_shard AND key = p_key;
  ELSE
    IF EXISTS (SELECT FROM "hookonce_released".latest_keys WHERE source = p_source AND tenant = p_tenant AND shard_key = v_shard AND key = v_erased) THEN
      DELETE FROM "hookonce_released".latest_keys WHERE source = p_source AND tenant = p_tenant AND shard_key = v_shard AND key = p_key;
    END IF;
    UPDATE "hookonce_released".latest_keys SET key = v_erased WHERE source = p_source AND tenant = p_tenant AND shard_key = v_shard AND key = p_key;
  END IF;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".has_replay_key(p_tenant text, p_source text, p_id text, p_name text) RETURNS boolean LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
DECLARE
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  v_key text := 'replay ' || encode(sha256(convert_to(json_build_array(p_name, p_source, p_id)::text, 'UTF8')), 'hex');
BEGIN
  RETURN EXISTS (SELECT FROM "hookonce_released".once_keys WHERE key = ANY (ARRAY[v_key, '#' || encode(sha256(convert_to(v_key, 'UTF8')), 'hex')]) AND tenant = p_tenant AND shard_key = v_shard);
END $$;

CREATE FUNCTION "hookonce_released".claim_replay(p_tenant text, p_source text, p_id text, p_received_at timestamptz, p_name text, p_keys jsonb, p_changes text[]) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  c record; e record; v_keys json;
BEGIN
  PERFORM pg_advisory_xact_lock_shared("hookonce_released".source_lock(p_source));
  IF current_setting('transaction_isolation') <> 'read committed' OR current_setting('transaction_read_only') = 'on' THEN
    PERFORM "hookonce_released".check_transaction();
  END IF;
  SELECT changes, had_history AS "hadHistory" INTO c FROM "hookonce_released".cut_overs WHERE source = p_source;
  IF NOT c.changes <@ p_changes THEN
    RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
  END IF;
  v_keys := "hookonce_released".claim_keys(p_tenant, p_source, p_keys, 'tenants' = ANY (c.changes));
  SELECT tenant, source, id, replays, payload IS NOT NULL AS has_payload INTO e FROM "hookonce_released".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND received_at = p_received_at AND status = 'completed';
  v_answer := json_build_object(
    'token', pg_current_xact_id()::text, 'keys', v_keys, 'cutOver', CASE WHEN c.changes IS NOT NULL THEN c END,
    'row', CASE WHEN FOUND THEN json_build_object('hasPayload', e.has_payload, 'wasReplayed', ((p_name = ANY (e.replays)) IS TRUE OR "hookonce_released".has_replay_key(e.tenant, e.source, e.id, p_name))) END);
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".finish_replay(p_tenant text, p_source text, p_id text, p_received_at timestamptz, p_name text, p_cut_overs text, p_token text, p_messages text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
BEGIN
  PERFORM "hookonce_released".confirm_claim(p_token);
  UPDATE "hookonce_released".events SET replays = replays || p_name
  WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND received_at = p_received_at AND status = 'completed' AND (p_name = ANY (replays)) IS NOT TRUE AND (actions @> '[{"action":"erase"}]') IS NOT TRUE;
  IF NOT FOUND THEN
    RAISE 'The event was replayed, erased, moved or deleted meanwhile.' USING ERRCODE = 'serialization_failure';
  END IF;
  PERFORM "hookonce_released".take_once_key(p_tenant, 'replay ' || encode(sha256(convert_to(json_build_array(p_name, p_source, p_id)::text, 'UTF8')), 'hex'), p_source, p_id, p_cut_overs::text[]);
  PERFORM "hookonce_released".add_messages(p_tenant, p_source, p_messages, p_cut_overs);
  v_answer := "hookonce_released".check_commit();
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".note_legacy_completion(p_tenant text, p_source text, p_id text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
BEGIN
  UPDATE "hookonce_released".events SET attempts = 0 WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".count_hour_after(p_after timestamptz) RETURNS text LANGUAGE plpgsql SET jit = off AS $$
DECLARE
  v_is_locked boolean;
  v_counted_until timestamptz;
  v_hour timestamptz;
  v_end timestamptz;
  v "hookonce_released".hourly_counts;
BEGIN
  -- Citus takes the lock on the node that has this table, whichever node the client has reached.
  SELECT pg_try_advisory_xact_lock(hashtextextended('"hookonce_released"', 2)), coalesce(max(hour) + interval '1 hour', '-infinity')
  INTO v_is_locked, v_counted_until FROM "hookonce_released".hourly_counts;
  IF NOT v_is_locked THEN
    RETURN NULL;
  END IF;
  v_hour := least(
    (SELECT min(hour) FROM "hookonce_released".stale_hours WHERE hour > p_after),
    date_trunc('hour', (SELECT min(received_at) FROM "hookonce_released".events WHERE received_at >= v_counted_until), 'UTC'));
  IF v_hour IS NULL OR v_hour > now() - interval '70 minutes' THEN
    RETURN NULL;
  END IF;
  v_end := v_hour + interval '1 hour';
  DELETE FROM "hookonce_released".stale_hours WHERE hour = v_hour;
  SELECT v_hour, count(*) FILTER (WHERE e.status = 'completed'), count(*) FILTER (WHERE e.status = 'skipped'),
    count(*) FILTER (WHERE e.status = 'failed'), count(*) FILTER (WHERE e.status = 'pending'),
    coalesce(sum(e.duplicates), 0), coalesce(sum(e.failures), 0)
  INTO v FROM "hookonce_released".events e WHERE received_at >= v_hour AND received_at < v_end;
  INSERT INTO "hookonce_released".hourly_counts VALUES (v_hour, v.completed, v.skipped, v.failed, v.pending, v.duplicates, v.failed_attempts)
  ON CONFLICT (hour) DO UPDATE SET
    completed = excluded.completed, skipped = excluded.skipped, failed = excluded.failed, pending = excluded.pending,
    duplicates = excluded.duplicates, failed_attempts = excluded.failed_attempts;
  RETURN to_json(v_hour);
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released".counts_since(p_since timestamptz) RETURNS TABLE (
  day date, completed bigint, skipped bigint, failed bigint, pending bigint, duplicates bigint, failed_attempts bigint
) LANGUAGE plpgsql STABLE SET jit = off AS $$
DECLARE
  v_first timestamptz := date_trunc('hour', p_since, 'UTC');
  v_unusable timestamptz[] := ARRAY(SELECT DISTINCT hour FROM "hookonce_released".stale_hours WHERE hour >= p_since);
  v_counted_until timestamptz := (SELECT coalesce(max(hour) + interval '1 hour', '-infinity') FROM "hookonce_released".hourly_counts);
  v_parts "hookonce_released".hourly_counts[];
  v_part "hookonce_released".hourly_counts;
  v_since timestamptz;
  v_until timestamptz;
BEGIN
  IF v_first < p_since THEN
    v_unusable := v_unusable || v_first;
  END IF;
  FOR v_since, v_until IN
    SELECT greatest(min(hour), p_since), max(hour) + interval '1 hour'
    FROM (SELECT hour, row_number() OVER (ORDER BY hour) FROM unnest(v_unusable) AS hour WHERE hour < v_counted_until) numbered
    GROUP BY hour - row_number * interval '1 hour'
    UNION ALL SELECT greatest(v_counted_until, p_since), 'infinity'
  LOOP
    FOR v_part IN
      SELECT min(received_at), count(*) FILTER (WHERE e.status = 'completed'), count(*) FILTER (WHERE e.status = 'skipped'),
    count(*) FILTER (WHERE e.status = 'failed'), count(*) FILTER (WHERE e.status = 'pending'),
    coalesce(sum(e.duplicates), 0), coalesce(sum(e.failures), 0)
      FROM "hookonce_released".events e WHERE received_at >= v_since AND received_at < v_until GROUP BY (received_at AT TIME ZONE 'UTC')::date
    LOOP
      v_parts := v_parts || v_part;
    END LOOP;
  END LOOP;
  FOR v_part IN
    SELECT min(hour), sum(p.completed)::bigint,sum(p.skipped)::bigint,sum(p.failed)::bigint,sum(p.pending)::bigint,sum(p.duplicates)::bigint,sum(p.failed_attempts)::bigint FROM "hookonce_released".hourly_counts p
    WHERE hour >= p_since AND hour < v_counted_until AND hour NOT IN (SELECT unnest(v_unusable)) GROUP BY (hour AT TIME ZONE 'UTC')::date
  LOOP
    v_parts := v_parts || v_part;
  END LOOP;
  RETURN QUERY SELECT (hour AT TIME ZONE 'UTC')::date, sum(p.completed)::bigint,sum(p.skipped)::bigint,sum(p.failed)::bigint,sum(p.pending)::bigint,sum(p.duplicates)::bigint,sum(p.failed_attempts)::bigint
  FROM unnest(v_parts) p GROUP BY 1 HAVING sum(p.completed + p.skipped + p.failed + p.pending) > 0;
END $$;

CREATE TABLE "hookonce_released".dashboard_sessions (
  id      text COLLATE "C" PRIMARY KEY,
  ends_at timestamptz NOT NULL
);

CREATE FUNCTION "hookonce_released".storable_name(p_name text) RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE
  v_units integer[];
  v_start text;
BEGIN
  IF NOT octet_length(p_name) > 500 THEN
    RETURN p_name;
  END IF;
  v_units := ARRAY(
    SELECT unit FROM unnest(string_to_array(p_name, NULL)) WITH ORDINALITY AS c(letter, place), ascii(letter) AS code,
      unnest(CASE WHEN code < 65536 THEN ARRAY[code] ELSE ARRAY[55232 + code / 1024, 56320 + code % 1024] END)
        WITH ORDINALITY AS u(unit, half)
    ORDER BY place, half);
  IF cardinality(v_units) <= 500 THEN
    RETURN p_name;
  END IF;
  v_start := left(p_name, (SELECT count(*) FROM unnest(v_units[1:199]) unit WHERE unit NOT BETWEEN 55296 AND 56319)::int);
  RETURN v_start || CASE WHEN v_units[199] BETWEEN 55296 AND 56319 THEN chr(65533) ELSE '' END || chr(8230) || '#' || (
    SELECT encode(sha256(string_agg(int2send(((unit % 256 * 256 + unit / 256 + 32768) % 65536 - 32768)::int2), '' ORDER BY place)), 'hex')
    FROM unnest(v_units) WITH ORDINALITY AS u(unit, place));
END $$;

CREATE FUNCTION "hookonce_released".message_id(VARIADIC p_parts text[]) RETURNS uuid LANGUAGE sql STABLE AS $$
  SELECT (left(hex, 12) || '8' || substr(hex, 13, 3) || '8' || substr(hex, 16, 15))::uuid
  FROM encode(sha256(convert_to(array_to_json(p_parts)::text, 'UTF8')), 'hex') AS hex
$$;

CREATE FUNCTION "hookonce_released".subject_hashes(p_subjects text[]) RETURNS text LANGUAGE plpgsql STABLE STRICT AS $$
DECLARE
  v_around text;
  v_id text;
  v_hashes bigint[] := '{}';
BEGIN
  FOREACH v_id IN ARRAY p_subjects LOOP
    IF v_id COLLATE "C" ~ '^[A-Za-z][0-9A-Za-z_]*$' THEN
      v_hashes := v_hashes || (('x' || encode(sha256(convert_to(v_id, 'UTF8')), 'hex'))::bit(64)::bigint & -2);
    ELSE
      v_around := convert_from(decode('090a0b0c0d20222760c2a0c2abc2bbe19a80e28080e28081e28082e28083e28084e28085e28086e28087e28088e28089e2808ae2808be28098e28099e2809ce2809de2809ee280a8e280a9e280afe2819fe38080efbbbf', 'hex'), 'UTF8');
      v_id := rtrim(ltrim(v_id, v_around), v_around || ',;');
      v_id := CASE WHEN strpos(v_id, '@') > 0 THEN lower(lower(v_id COLLATE "C") COLLATE "default") ELSE v_id END;
      CONTINUE WHEN coalesce(v_id, '') = '';
      v_hashes := v_hashes || (('x' || encode(sha256(convert_to(v_id, 'UTF8')), 'hex'))::bit(64)::bigint & -2);
      IF ltrim(v_id, '0123456789') = '' THEN
        v_hashes := v_hashes || (('x' || encode(sha256(convert_to('own:' || v_id, 'UTF8')), 'hex'))::bit(64)::bigint & -2);
      END IF;
    END IF;
    EXIT WHEN cardinality(v_hashes) >= 200;
  END LOOP;
  RETURN v_hashes;
END $$;

CREATE FUNCTION "hookonce_released".is_json(p_bytes bytea) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
  v_text text;
BEGIN
  v_text := convert_from(p_bytes, 'UTF8');
  IF v_text::json IS NOT NULL AND length(p_bytes) <= 512 THEN
    RETURN true;
  ELSIF v_text IS NULL OR length(p_bytes) - octet_length(replace(replace(v_text, '[', ''), '{', '')) <= 256 THEN
    RETURN v_text IS NOT NULL;
  END IF;
  -- Only the brackets that are outside strings.
  v_text := (SELECT string_agg(part, '' ORDER BY place) FROM unnest(string_to_array(replace(replace(v_text, E'\\\\', ''), E'\\"', ''), '"'))
             WITH ORDINALITY AS parts(part, place) WHERE place % 2 = 1);
  RETURN NOT EXISTS (
    SELECT FROM (SELECT sum(CASE WHEN sign IN ('[', '{') THEN 1 ELSE -1 END) OVER (ORDER BY place) AS depth
                 FROM unnest(string_to_array(v_text, NULL)) WITH ORDINALITY AS signs(sign, place)
                 WHERE sign IN ('[', '{', ']', '}')) depths
    WHERE depth > 256);
EXCEPTION WHEN data_exception OR statement_too_complex THEN
  RETURN false;
END $$;

CREATE FUNCTION "hookonce_released".is_cut_over_open() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  PERFORM FROM "hookonce_released".marks WHERE name = 'cut-over' FOR SHARE NOWAIT;
  RAISE SQLSTATE '55H02';
EXCEPTION WHEN SQLSTATE '55H02' OR lock_not_available THEN
  RETURN SQLSTATE <> '55H02';
END $$;

CREATE FUNCTION "hookonce_released".prepare_source(p_tenant text, p_source text, p_must_settle boolean) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  c record;
  v_source text;
  v_is_settled boolean := true;
BEGIN
  IF p_must_settle AND current_setting('transaction_isolation') <> 'read committed' AND "hookonce_released".is_cut_over_open() THEN
    RETURN NULL;
  END IF;
  SELECT changes, is_settled AND EXISTS (SELECT FROM "hookonce_released".cut_overs WHERE source = '' AND is_settled) AS is_settled
  INTO c FROM "hookonce_released".cut_overs WHERE source = p_source;
  IF NOT c.changes <@ '{tenants,payload tenants}' THEN
    RAISE 'The ids of this source come from a rule that only the Node package has.' USING ERRCODE = '55H01', HINT = 'Use another name for the source, or hooks.accept.';
  ELSIF c.changes IS NOT NULL AND p_tenant IS NULL THEN
    RAISE 'There are tenants by now, and this call names none.' USING ERRCODE = '55H01', HINT = 'Pass tenant => the name, or empty text for the default tenant.';
  ELSIF c.is_settled OR (c.changes IS NULL AND coalesce(p_tenant, '') = '') THEN
    RETURN coalesce(c.changes, '{}');
  END IF;
  FOREACH v_source IN ARRAY ARRAY['', p_source] LOOP
    CONTINUE WHEN EXISTS (SELECT FROM "hookonce_released".cut_overs WHERE source = v_source AND is_settled);
    -- One caller at a time, or the next would wait for this one's row.
    IF NOT pg_try_advisory_xact_lock(hashtextextended('"hookonce_released".cut_overs', 0)) THEN
      RETURN NULL;
    END IF;
    v_is_settled := "hookonce_released".record_cut_over(v_source, '{tenants}', true)::boolean AND v_is_settled;
  END LOOP;
  RETURN CASE WHEN v_is_settled OR NOT p_must_settle THEN coalesce(c.changes, '{tenants}') END;
END $$;

CREATE FUNCTION "hookonce_released".find_writer(p_tenant text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  v_writer text[] := nullif(current_setting('hookonce.last_claim', true), '');
  v_changes text[];
BEGIN
  IF p_tenant <> '' AND (length(p_tenant) > 200 OR p_tenant !~ E'\\S' OR p_tenant ~ E'[\\x01-\\x1f\\x7f-\\x9f]') THEN
    RAISE 'The tenant is blank, too long or has a control character.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give 1 to 200 printable characters, or empty text for the default tenant.';
  END IF;
  IF v_writer[1] = '"hookonce_released"' THEN
    IF p_tenant <> v_writer[2] THEN
      RAISE 'This transaction has claimed an event of another tenant.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Leave out the tenant: it is that of the event.';
    END IF;
    RETURN v_writer;
  END IF;
  IF current_setting('citus.version', true) IS NOT NULL THEN
    PERFORM "hookonce_released".check_at_commit();
  END IF;
  -- As a claim does, so that a cut-over waits for this transaction.
  IF NOT EXISTS (SELECT FROM "hookonce_released".cut_overs WHERE source = '') THEN
    IF NOT (pg_try_advisory_xact_lock_shared("hookonce_released".source_lock('')) AND "hookonce_released".check_transaction()) THEN
      RAISE 'Work from before there were tenants is still running.' USING ERRCODE = 'serialization_failure', HINT = 'Run the transaction again.';
    END IF;
  END IF;
  v_changes := "hookonce_released".prepare_source(p_tenant, '', true);
  IF v_changes IS NULL THEN
    RAISE 'Work from before there were tenants is still running.' USING ERRCODE = 'serialization_failure', HINT = 'Run the transaction again.';
  END IF;
  RETURN ARRAY['"hookonce_released"', coalesce(p_tenant, ''), nullif(v_changes, '{}')::text, NULL, NULL, NULL::text];
END $$;

CREATE FUNCTION "hookonce_released".make_commit_durable() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';
END $$;

CREATE FUNCTION "hookonce_released".refuse_open_claim() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
BEGIN
  PERFORM FROM "hookonce_released".open_claims WHERE transaction_id = NEW.transaction_id;
  IF NOT (FOUND OR current_setting('citus.version', true) IS NOT NULL) THEN
    RETURN NULL;
  ELSIF NOT FOUND AND (NEW.source, NEW.id) = ('check', '') AND NEW.tenant = (
    SELECT coalesce(sum(pg_stat_get_xact_tuples_inserted(relation) + pg_stat_get_xact_tuples_updated(relation)
      + pg_stat_get_xact_tuples_deleted(relation)), 0)::text
    FROM pg_locks WHERE pid = pg_backend_pid() AND mode = 'RowExclusiveLock'
      AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = relation AND tgname = 'claim_is_completed')) THEN
    IF NOT current_setting('track_counts')::boolean THEN
      IF EXISTS (SELECT FROM pg_locks WHERE pid = pg_backend_pid() AND mode = 'RowExclusiveLock'
      AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = relation AND tgname = 'claim_is_completed')
                 AND EXISTS (SELECT FROM pg_trigger WHERE tgrelid = relation AND tgdeferrable AND NOT tgisinternal)) THEN
        RAISE 'The work wrote to a table with a deferrable trigger, whose writes cannot be checked.' USING ERRCODE = '55H04', HINT = 'Turn track_counts on.';
      END IF;
    END IF;
    PERFORM set_config('hookonce.checked_at_commit', '', true), "hookonce_released".check_commit(), "hookonce_released".make_commit_durable();
    RETURN NULL;
  ELSIF NOT FOUND THEN
    INSERT INTO "hookonce_released".open_claims VALUES (pg_current_xact_id(), (
    SELECT coalesce(sum(pg_stat_get_xact_tuples_inserted(relation) + pg_stat_get_xact_tuples_updated(relation)
      + pg_stat_get_xact_tuples_deleted(relation)), 0)::text
    FROM pg_locks WHERE pid = pg_backend_pid() AND mode = 'RowExclusiveLock'
      AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = relation AND tgname = 'claim_is_completed')), 'check', '', NULL, false) ON CONFLICT DO NOTHING;
    DELETE FROM "hookonce_released".open_claims WHERE transaction_id = pg_current_xact_id_if_assigned() AND id = '';
    RETURN NULL;
  ELSIF EXISTS (SELECT FROM "hookonce_released".open_claims WHERE transaction_id = pg_current_xact_id_if_assigned() AND id = '') THEN
    DELETE FROM "hookonce_released".open_claims WHERE transaction_id = pg_current_xact_id_if_assigned();
    SET CONSTRAINTS "hookonce_released".claim_is_completed DEFERRED;
    INSERT INTO "hookonce_released".open_claims VALUES (pg_current_xact_id(), '', '', '', NULL, false) ON CONFLICT DO NOTHING;
    DELETE FROM "hookonce_released".open_claims WHERE transaction_id = pg_current_xact_id_if_assigned() AND id = '';
    RETURN NULL;
  ELSIF current_setting('hookonce.last_claim', true) <> '' THEN
    RAISE 'This transaction has claimed an event, and not completed it.' USING ERRCODE = 'invalid_transaction_termination', HINT = 'Call claim, your own work and complete in one transaction, with autocommit off.';
  END IF;
  -- Still inside claim, whose caller has set all constraints immediate. Deferring this one in every claim would cost more.
  -- The row is added again to bring another check, and with the setting made, that check cannot end here.
  PERFORM set_config('hookonce.last_claim', '{}', true);
  SET CONSTRAINTS "hookonce_released".claim_is_completed DEFERRED;
  WITH own AS (DELETE FROM "hookonce_released".open_claims WHERE transaction_id = NEW.transaction_id RETURNING *)
  INSERT INTO "hookonce_released".open_claims SELECT * FROM own;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released".check_at_commit() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF current_setting('hookonce.checked_at_commit', true) = '"hookonce_released"' THEN
    RETURN;
  END IF;
  PERFORM set_config('hookonce.checked_at_commit', '"hookonce_released"', true);
  SET CONSTRAINTS "hookonce_released".claim_is_completed DEFERRED;
    INSERT INTO "hookonce_released".open_claims VALUES (pg_current_xact_id(), '', '', '', NULL, false) ON CONFLICT DO NOTHING;
    DELETE FROM "hookonce_released".open_claims WHERE transaction_id = pg_current_xact_id_if_assigned() AND id = '';
END $$;

CREATE TABLE "hookonce_released".open_claims (
  transaction_id xid8 PRIMARY KEY,
  tenant         text COLLATE "C" NOT NULL,
  source         text COLLATE "C" NOT NULL,
  id             text COLLATE "C" NOT NULL,
  cut_overs      text[],
  has_row        boolean NOT NULL
);

ALTER TABLE "hookonce_released".open_claims SET UNLOGGED;

CREATE CONSTRAINT TRIGGER claim_is_completed AFTER INSERT ON "hookonce_released".open_claims DEFERRABLE INITIALLY DEFERRED
FOR EACH ROW EXECUTE FUNCTION "hookonce_released".refuse_open_claim();

ALTER TABLE "hookonce_released".open_claims ENABLE ALWAYS TRIGGER claim_is_completed;

CREATE FUNCTION "hookonce_released".prepare_claim(p_tenant text, p_source text, p_id text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  v_is_same boolean;
BEGIN
  IF (length(p_source) BETWEEN 1 AND 100 AND NOT p_source ~ E'[\\x01-\\x1f\\x7f-\\x9f]') IS NOT TRUE THEN
    RAISE 'The source is null, empty, too long or has a control character.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give 1 to 100 printable characters.';
  END IF;
  IF p_id IS NULL OR p_id !~ E'\\S' THEN
    RAISE 'The id of the event is null or blank.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give the id that the verified event has.';
  END IF;
  IF p_id IN ('null', 'undefined', 'NaN', 'None', '<nil>') THEN
    RAISE 'The id of the event is a word for nothing, such as None.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give the id that the verified event has.';
  END IF;
  IF p_tenant <> '' AND (length(p_tenant) > 200 OR p_tenant !~ E'\\S' OR p_tenant ~ E'[\\x01-\\x1f\\x7f-\\x9f]') THEN
    RAISE 'The tenant is blank, too long or has a control character.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give 1 to 200 printable characters, or empty text for the default tenant.';
  END IF;
  IF current_setting('hookonce.last_claim', true) <> '' THEN
    SELECT (tenant, source, id) = (coalesce(p_tenant, ''), p_source, "hookonce_released".storable_name(p_id)) INTO v_is_same
    FROM "hookonce_released".open_claims WHERE transaction_id = pg_current_xact_id_if_assigned();
    IF v_is_same THEN
      RETURN NULL;
    ELSIF FOUND THEN
      RAISE 'This transaction has an open claim on another event.' USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Call complete for one event before claim for the next.';
    END IF;
    PERFORM set_config('hookonce.last_claim', '', true);
  END IF;
  RETURN "hookonce_released".prepare_source(p_tenant, p_source, true);
END $$;

CREATE FUNCTION "hookonce_released".count_duplicate(p_tenant text, p_source text, p_id text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
BEGIN
  IF current_setting('transaction_isolation') = 'read committed' THEN
    PERFORM FROM "hookonce_released".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard FOR UPDATE SKIP LOCKED;
    IF FOUND THEN
      UPDATE "hookonce_released".events SET duplicates = least(duplicates::bigint + 1, 2147483647) WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard;
    END IF;
  END IF;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released".read_claim(p_tenant text, p_source text, p_id text, p_claim jsonb, p_changes text[], p_confirmed boolean)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  v_unused text;
BEGIN
  -- A cut-over has committed since they were read. claim_event lets that pass if the provider never retries.
  IF p_claim ->> 'cutOver' IS NOT NULL THEN
    IF EXISTS (SELECT FROM "hookonce_released".cut_overs WHERE source = p_source AND NOT changes <@ coalesce(p_changes, '{}')) THEN
      RETURN 'busy';
    END IF;
  END IF;
  IF p_claim -> 'stored' -> 'finished' = 'true' THEN
    v_unused := "hookonce_released".count_duplicate(p_tenant, p_source, p_id);
    RETURN 'duplicate';
  ELSIF p_claim ->> 'token' IS NULL THEN
    RETURN 'busy';
  ELSIF p_tenant <> '' AND p_claim -> 'earlier' @> '[{"tenant":""}]' AND p_confirmed IS NOT TRUE THEN
    RAISE 'This event is on record from before there were tenants, and whose it is cannot be told.' USING ERRCODE = '55H03', HINT = 'Check by hand whether it has had its effect for this tenant. If not, claim its event with confirmed => true.';
  END IF;
  RETURN CASE WHEN p_claim ->> 'stored' IS NULL THEN 'new' ELSE 'stored' END;
END $$;

CREATE FUNCTION "hookonce_released".with_stored_subjects(p_tenant text, p_source text, p_id text, p_subjects text) RETURNS text LANGUAGE plpgsql STRICT AS $$
DECLARE
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
  v_stored bigint[];
BEGIN
  SELECT subjects INTO v_stored FROM "hookonce_released".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard;
  RETURN ARRAY(SELECT DISTINCT unnest(p_subjects::bigint[] || v_stored));
END $$;

CREATE FUNCTION "hookonce_released".lacks_payload(p_tenant text, p_source text, p_id text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  v_shard "hookonce_released".events.shard_key%TYPE := "hookonce_released".shard_key(p_tenant);
BEGIN
  RETURN EXISTS (SELECT FROM "hookonce_released".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND payload IS NULL);
END $$;

CREATE FUNCTION "hookonce_released".claim(source text, id text, tenant text DEFAULT NULL, confirmed boolean DEFAULT false) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
#variable_conflict use_column
DECLARE
  p_source ALIAS FOR source; p_id ALIAS FOR id; p_tenant ALIAS FOR tenant; p_confirmed ALIAS FOR confirmed;
  v_is_usual boolean; v_changes text[]; v_answer text; v_state text;
BEGIN
  IF p_tenant IS NULL AND length(p_source) BETWEEN 1 AND 100 AND NOT p_source ~ E'[\\x01-\\x1f\\x7f-\\x9f]' AND NOT p_id !~ E'\\S' AND NOT octet_length(p_id) > 500 AND NOT p_id IN ('null', 'undefined', 'NaN', 'None', '<nil>') AND coalesce(current_setting('hookonce.last_claim', true), '') = ''
    AND current_setting('transaction_isolation') = 'read committed' THEN
    PERFORM FROM "hookonce_released".cut_overs WHERE source = p_source;
    v_is_usual := NOT FOUND;
  END IF;
  IF v_is_usual IS NOT TRUE THEN
    v_changes := "hookonce_released".prepare_claim(p_tenant, p_source, p_id);
    IF v_changes IS NULL THEN
      RETURN 'busy';
    END IF;
    v_changes := nullif(v_changes, '{}');
    p_id := "hookonce_released".storable_name(p_id);
  END IF;
  p_tenant := coalesce(p_tenant, '');
  v_answer := "hookonce_released".claim_event(p_tenant, p_source, p_id, NULL, coalesce(v_changes::text, '{}'), NULL, NULL);
  IF v_answer IS DISTINCT FROM format('{"token":"%s"}', pg_current_xact_id_if_assigned()) THEN
    v_state := "hookonce_released".read_claim(p_tenant, p_source, p_id, v_answer::jsonb, v_changes, p_confirmed);
    IF v_state IN ('busy', 'duplicate') THEN
      RETURN v_state;
    END IF;
  END IF;
  INSERT INTO "hookonce_released".open_claims VALUES (pg_current_xact_id(), p_tenant, p_source, p_id, v_changes, v_state IS NOT DISTINCT FROM 'stored');
  v_answer := set_config('hookonce.last_claim', ARRAY['"hookonce_released"', p_tenant, v_changes::text, p_source, p_id, p_confirmed::text]::text, true);
  RETURN 'run';
END $$;

CREATE FUNCTION "hookonce_released".complete(source text, id text, type text, body bytea DEFAULT NULL, result text DEFAULT NULL, tenant text DEFAULT NULL, subjects text[] DEFAULT NULL) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
#variable_conflict use_column
DECLARE
  p_source ALIAS FOR source; p_id ALIAS FOR id; p_type ALIAS FOR type; p_body ALIAS FOR body; p_result ALIAS FOR result; p_tenant ALIAS FOR tenant; p_subjects ALIAS FOR subjects;
  c record; v_facts text := json_build_object(':id', p_id, ':type', p_type)::text; v_subjects text := "hookonce_released".subject_hashes(subjects); v_unused text;
BEGIN
  DELETE FROM "hookonce_released".open_claims WHERE transaction_id = pg_current_xact_id_if_assigned() RETURNING * INTO c;
  IF (c.source = p_source AND c.id = p_id AND p_tenant IS NULL AND NOT p_type !~ E'\\S' AND NOT octet_length(p_type) > 500 AND p_result IS NULL AND NOT c.has_row) IS NOT TRUE THEN
    p_id := "hookonce_released".storable_name(p_id);
    IF (c.source = p_source AND c.id = p_id AND c.tenant = coalesce(p_tenant, c.tenant)) IS NOT TRUE THEN
      RAISE 'This transaction has no open claim on the event.' USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Call complete once, after claim has answered run, in the same transaction and for the same source, id and tenant.';
    END IF;
    IF p_type IS NULL OR p_type !~ E'\\S' THEN
    RAISE 'The type of the event is null or blank.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give the type that the verified event has.';
  END IF;
    p_type := "hookonce_released".storable_name(p_type);
    IF p_result IS NOT NULL AND NOT "hookonce_released".is_json(convert_to(p_result, 'UTF8')) THEN
      p_result := to_json(p_result);
    END IF;
    IF c.has_row AND NOT "hookonce_released".lacks_payload(c.tenant, p_source, p_id) THEN
      v_facts := NULL;
      p_body := NULL;
    END IF;
  END IF;
  v_unused := "hookonce_released".finish_event(c.tenant, p_source, p_id, p_type, NULL, v_facts, p_body, v_subjects,
    'completed', NULL, p_result, c.cut_overs::text, '', NULL, 'keep');
  RETURN 'completed';
END $$;

CREATE FUNCTION "hookonce_released".once(key text[], tenant text DEFAULT NULL) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
#variable_conflict use_column
DECLARE
  p_key ALIAS FOR key; p_tenant ALIAS FOR tenant;
  v_writer text[]; v_key text; v_origin json; v_shard "hookonce_released".events.shard_key%TYPE;
BEGIN
  IF array_ndims(p_key) IS DISTINCT FROM 1 OR array_position(p_key, NULL) IS NOT NULL OR '' = ANY (p_key) THEN
    RAISE 'The key is empty, or has a part that is null or empty, so it could stand for other events too.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give the effect and its ids, as in ARRAY[''credit'', ''in_1''].';
  END IF;
  v_writer := nullif(current_setting('hookonce.last_claim', true), '');
  IF (p_tenant IS NULL AND v_writer[1] = '"hookonce_released"') IS NOT TRUE THEN
    v_writer := "hookonce_released".find_writer(p_tenant);
  END IF;
  p_tenant := v_writer[2];
  v_key := "hookonce_released".storable_name(array_to_json(p_key)::text);
  PERFORM "hookonce_released".lock_key(CASE p_tenant WHEN '' THEN '' ELSE p_tenant || chr(10) END || v_key);
  IF nullif(v_writer[3], 'NULL') IS NOT NULL THEN
    v_origin := "hookonce_released".find_earlier_once_key(p_tenant, v_key);
  END IF;
  IF v_origin ->> 'tenant' <> '' THEN
    PERFORM "hookonce_released".move_once_key(v_origin ->> 'tenant', v_key) WHERE p_tenant IN ('', v_origin ->> 'tenant');
  ELSIF v_origin IS NOT NULL AND p_tenant <> '' AND (v_writer[6] = 'true') IS NOT TRUE THEN
    v_shard := "hookonce_released".shard_key(p_tenant);
    PERFORM FROM "hookonce_released".once_keys WHERE key = ANY (ARRAY[v_key, '#' || encode(sha256(convert_to(v_key, 'UTF8')), 'hex')]) AND tenant = p_tenant AND shard_key = v_shard;
    IF NOT FOUND THEN
      RAISE 'This key is on record from before there were tenants, and whose it is cannot be told.' USING ERRCODE = '55H03', HINT = 'Check by hand whether it has had its effect for this tenant. If not, claim its event with confirmed => true.';
    END IF;
  END IF;
  RETURN "hookonce_released".take_once_key_if_free(p_tenant, v_key, v_writer[4], v_writer[5], nullif(v_writer[3], 'NULL')::text[]);
END $$;

CREATE FUNCTION "hookonce_released".outbox_add(kind text, payload text, key text DEFAULT NULL, tenant text DEFAULT NULL) RETURNS uuid
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
#variable_conflict use_column
DECLARE
  p_kind ALIAS FOR kind; p_payload ALIAS FOR payload; p_key ALIAS FOR key; p_tenant ALIAS FOR tenant;
  v_writer text[]; v_id uuid; v_owner text; v_unused text;
BEGIN
  IF (length(p_kind) BETWEEN 1 AND 100 AND NOT p_kind ~ E'[\\x01-\\x1f\\x7f-\\x9f]') IS NOT TRUE THEN
    RAISE 'The kind is null, empty, too long or has a control character.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give 1 to 100 printable characters.';
  END IF;
  IF p_key = '' THEN
    RAISE 'The key of the message is empty.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give text that is not empty, or leave the key out.';
  ELSIF NOT "hookonce_released".is_json(convert_to(p_payload, 'UTF8')) THEN
    RAISE 'The payload of the message is not JSON, or is over 256 levels deep.' USING ERRCODE = 'invalid_text_representation', HINT = 'Serialize it first. Plain text needs its double quotes.';
  END IF;
  v_writer := nullif(current_setting('hookonce.last_claim', true), '');
  IF (p_tenant IS NULL AND v_writer[1] = '"hookonce_released"') IS NOT TRUE THEN
    v_writer := "hookonce_released".find_writer(p_tenant);
  END IF;
  p_tenant := v_writer[2];
  IF p_key IS NULL THEN
    v_id := gen_random_uuid();
  ELSE
    v_id := "hookonce_released".message_id(p_kind, p_key);
    -- The default tenant may have had this key since before there were others. Its id cannot change, so its repeat is left out.
    IF nullif(v_writer[3], 'NULL') IS NOT NULL THEN
      v_owner := "hookonce_released".find_earlier_message(v_id)::json ->> 'tenant';
    END IF;
    IF v_owner = p_tenant THEN
      RETURN v_id;
    ELSIF v_owner = '' AND (v_writer[6] = 'true') IS NOT TRUE THEN
      RAISE 'The key of this message is on record from before there were tenants, and whose it is cannot be told.' USING ERRCODE = '55H03', HINT = 'Check by hand whether it has had its effect for this tenant. If not, claim its event with confirmed => true.';
    ELSIF p_tenant <> '' OR v_owner <> '' THEN
      v_id := "hookonce_released".message_id(p_kind, p_key, p_tenant);
    END IF;
    p_key := "hookonce_released".storable_name(p_key);
  END IF;
  v_unused := "hookonce_released".add_messages(p_tenant, v_writer[4], json_build_array(json_build_object('id', v_id, 'kind', p_kind,
    'key', p_key, 'payload', p_payload, 'delayMs', 0, 'eventId', v_writer[5]))::text, nullif(v_writer[3], 'NULL'));
  RETURN v_id;
END $$;

CREATE FUNCTION "hookonce_released".store(source text, id text, type text, body bytea, tenant text DEFAULT NULL, subjects text[] DEFAULT NULL) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
#variable_conflict use_column
DECLARE
  p_source ALIAS FOR source; p_id ALIAS FOR id; p_type ALIAS FOR type; p_body ALIAS FOR body; p_tenant ALIAS FOR tenant; p_subjects ALIAS FOR subjects;
  v_changes text[]; v_answer json;
BEGIN
  IF (length(p_source) BETWEEN 1 AND 100 AND NOT p_source ~ E'[\\x01-\\x1f\\x7f-\\x9f]') IS NOT TRUE THEN
    RAISE 'The source is null, empty, too long or has a control character.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give 1 to 100 printable characters.';
  END IF;
  IF p_id IS NULL OR p_id !~ E'\\S' THEN
    RAISE 'The id of the event is null or blank.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give the id that the verified event has.';
  END IF;
  IF p_id IN ('null', 'undefined', 'NaN', 'None', '<nil>') THEN
    RAISE 'The id of the event is a word for nothing, such as None.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give the id that the verified event has.';
  END IF;
  IF p_tenant <> '' AND (length(p_tenant) > 200 OR p_tenant !~ E'\\S' OR p_tenant ~ E'[\\x01-\\x1f\\x7f-\\x9f]') THEN
    RAISE 'The tenant is blank, too long or has a control character.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give 1 to 200 printable characters, or empty text for the default tenant.';
  END IF;
  IF p_type IS NULL OR p_type !~ E'\\S' THEN
    RAISE 'The type of the event is null or blank.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give the type that the verified event has.';
  END IF;
  IF NOT "hookonce_released".is_json(p_body) THEN
    RAISE 'The body of the event is not JSON in UTF-8, or is over 256 levels deep.' USING ERRCODE = 'invalid_text_representation', HINT = 'Give the bytes of the request as they arrived.';
  END IF;
  v_changes := "hookonce_released".prepare_source(p_tenant, p_source, false);
  IF v_changes IS NULL THEN
    RAISE 'Work from before there were tenants is still running.' USING ERRCODE = 'serialization_failure', HINT = 'Run the transaction again.';
  END IF;
  -- The caller is about to acknowledge the event, so its commit must outlive a crash.
  IF current_setting('synchronous_commit') = 'off' OR current_setting('citus.version', true) IS NOT NULL THEN
    PERFORM "hookonce_released".make_commit_durable();
  END IF;
  p_tenant := coalesce(p_tenant, '');
  v_answer := "hookonce_released".store_events(p_tenant, p_source, json_build_array(json_build_object(
    'id', "hookonce_released".storable_name(p_id), 'type', "hookonce_released".storable_name(p_type), 'headers', json_build_object(':id', p_id, ':type', p_type)::text, 'status', 'pending',
    'subjects', "hookonce_released".subject_hashes(p_subjects), 'start', 0, 'length', length(p_body))), p_body, 1, v_changes, NULL, false);
  IF (v_answer -> 0 ->> 'isCopy')::boolean THEN
    PERFORM "hookonce_released".count_duplicate(p_tenant, p_source, "hookonce_released".storable_name(p_id));
    RETURN 'duplicate';
  END IF;
  RETURN 'stored';
END $$;

CREATE VIEW "hookonce_released".event_records AS SELECT nullif(tenant, '') AS tenant, source, id, type, status, reason, attempts, duplicates, result, errors -> -1 ->> 'message' AS last_error, occurred_at, received_at, updated_at, due_at, payload AS body FROM "hookonce_released".events, (SELECT) AS read_only;

CREATE VIEW "hookonce_released".message_records AS SELECT nullif(tenant, '') AS tenant, id, kind, key, source, event_id, status, attempts, errors -> -1 ->> 'message' AS last_error, created_at, updated_at, due_at, payload FROM "hookonce_released".messages, (SELECT) AS read_only;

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
  RETURN "hookonce_released".finish_events('', p_source, p_events, p_bodies, NULL, p_token, p_messages::text, NULL);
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
  RETURN "hookonce_released".advance_latest_key('', p_source, p_key, p_time, NULL, p_version, p_event, NULL);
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

DROP FUNCTION "hookonce_released".read_keys, "hookonce_released".store_event, "hookonce_released".finish_stored_events, "hookonce_released".try_lock_event(text, text),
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
      WHERE old.oid = '"hookonce_released".events'::regclass AND new.relname = ANY ('{cut_overs,event_aliases,workers,failure_causes,dashboard_sessions,open_claims}')
      UNION ALL SELECT 'FUNCTION ' || new.oid::regprocedure,
        coalesce(old.proacl, CASE WHEN new.proacl IS NOT NULL THEN acldefault('f', old.proowner) END)
      FROM pg_proc old JOIN pg_proc new USING (pronamespace)
      WHERE old.oid = '"hookonce_released".begin_work(text)'::regprocedure AND new.proname = ANY ('{shard_key,append_entry,array_union,event_lock,key_lock,source_lock,try_lock_event,try_lock_key,lock_key,nobody_has_event,try_session_locks,move_locks_to_transaction,begin_shared,confirm_locks,refuse_stray_write,count_stray_writers,check_commit,write_cut_over,record_cut_over,check_snapshot,cut_overs_to_write,read_earlier_event,find_origin,find_earlier_events,find_earlier_once_key,find_earlier_latest_key,find_earlier_message,move_event,move_once_key,move_latest_key,check_transaction,read_latest_key,claim_keys,claim_event,claim_events,claim_once,add_messages,finish_stored_event,finish_event,finish_events,take_once_key_if_free,take_once_key,advance_latest_key,narrower_handler,store_again,insert_events,store_events,find_finished,list_new_event_groups,list_event_groups,list_new_message_groups,list_message_groups,lease_events,lease_messages,action_entry,store_and_lock_event,record_failure,mark_event_alone,put_events_back,add_duplicates,retry_events,skip_events,drop_event_payloads,delete_events,import_events,add_aliases,find_aliased_ids,find_aliased_events,resolve_event_id,read_rows_to_alias,renew_message_lease,mark_message_alone,record_send,retry_messages,skip_messages,drop_message_payloads,delete_messages,find_event,lock_event_row,lock_message_row,list_sources,find_events_by_id,find_events_by_alias,find_aliases,find_messages_of,find_writers,find_pause_end,add_subjects,note_skip,find_events_about,find_key_taker,erase_events,erase_messages,find_keys_to_erase,erase_key,has_replay_key,claim_replay,finish_replay,note_legacy_completion,count_hour_after,counts_since,storable_name,message_id,subject_hashes,is_json,is_cut_over_open,prepare_source,find_writer,make_commit_durable,refuse_open_claim,check_at_commit,prepare_claim,count_duplicate,read_claim,with_stored_subjects,lacks_payload,claim,complete,once,outbox_add,store,moved_state,claim_events,finish_events,find_finished,claim_keys,add_messages,take_once_key,advance_latest_key,store_events,lease_events,lease_messages}')
    ) AS wanted(target, acl), aclexplode(acl)
    WHERE grantee <> (SELECT oid FROM pg_roles WHERE rolname = current_user)
  LOOP
    EXECUTE statement;
  END LOOP;
END $$;

DO $$
DECLARE
  statement text;
BEGIN
  FOR statement IN
    SELECT format('REVOKE EXECUTE ON FUNCTION %s FROM %s', oid::regprocedure, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
    FROM pg_proc, aclexplode(coalesce(proacl, acldefault('f', proowner)))
    WHERE pronamespace = '"hookonce_released"'::regnamespace AND prosecdef AND grantee <> proowner
      AND (proname::text, oidvectortypes(proargtypes)) IN (
  ('claim', 'text, text, text, boolean'), ('complete', 'text, text, text, bytea, text, text, text[]'), ('once', 'text[], text'),
  ('outbox_add', 'text, text, text, text'), ('store', 'text, text, text, bytea, text, text[]'), ('refuse_open_claim', ''))
  LOOP
    EXECUTE statement;
  END LOOP;
END $$;

INSERT INTO "hookonce_released".hookonce_migrations (version, name, breaking) VALUES (2, 'tenants', true);

ALTER TABLE hookonce_released.events DISABLE TRIGGER USER;
DELETE FROM hookonce_released.events;
INSERT INTO hookonce_released.events (source, id, type, status, reason, unused, alerted, ran_alone, attempts, failures, duplicates, postponements, crashes, occurred_at, received_at, updated_at, due_at, backoff_until, leased_until, postponed_since, waits_for, errors, result, headers, payload, tenant, handler, cut_overs, is_moved, is_confirmed, differing_duplicates, subjects, skipped_for, replays, actions, shard_key) OVERRIDING SYSTEM VALUE VALUES
('github', 'due_github', 'issues.opened', 'pending', NULL, NULL, 'false', 'false', '0', '0', '0', '0', '0', NULL, '2025-01-13 12:00:12.703605+00', '2025-01-13 12:00:12.704102+00', '2025-01-13 12:00:12.703816+00', NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json","x-github-delivery":"due_github","x-github-event":"issues"}', E'\\x7b22616374696f6e223a226f70656e6564227d', '', '*', NULL, 'false', 'false', NULL, '{}', NULL, NULL, NULL, ''),
('gocardless', 'due_batch_1', 'payments.paid_out', 'pending', NULL, NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00.123+00', '2025-01-13 12:00:12.706171+00', '2025-01-13 12:00:12.70663+00', '2025-01-13 12:00:12.706365+00', NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226475655f62617463685f31222c227265736f757263655f74797065223a227061796d656e7473222c22616374696f6e223a22706169645f6f7574222c22637265617465645f6174223a22323032352d30312d31305430303a30303a30302e3132335a227d', '', '*', NULL, 'false', 'false', NULL, '{}', NULL, NULL, NULL, ''),
('gocardless', 'due_batch_2', 'payments.paid_out', 'pending', NULL, NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00.123+00', '2025-01-13 12:00:12.706171+00', '2025-01-13 12:00:12.706769+00', '2025-01-13 12:00:12.706365+00', NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226475655f62617463685f32222c227265736f757263655f74797065223a227061796d656e7473222c22616374696f6e223a22706169645f6f7574222c22637265617465645f6174223a22323032352d30312d31305430303a30303a30302e3132335a227d', '', '*', NULL, 'false', 'false', NULL, '{}', NULL, NULL, NULL, ''),
('stripe', 'awkward_bytes', 'inline', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', NULL, '2025-01-12 12:00:00.077523+00', '2025-01-12 12:00:00.078308+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, E'{"content-type":"application/json","x-note":"caf\U000000e9 \\\\ \\"''"}', E'\\x207b226964223a2261776b776172645f6279746573222c0d0a092274797065223a22696e6c696e65222c20226c6976656d6f6465223a66616c73652c2022626967223a31323334353637383930313233343536373839302c202265736361706564223a225c75303030305c75643833645c7530306539222c2022726177223a22c3a9f09f92b8222c20226e223a312e307d0a', '', NULL, NULL, 'false', 'false', NULL, '{}', NULL, NULL, NULL, ''),
('stripe', 'backoff', 'inline', 'pending', NULL, NULL, 'false', 'false', '1', '1', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.094818+00', '2025-01-12 12:00:00.095658+00', '2113-01-04 10:59:26.911658+00', NULL, NULL, NULL, NULL, '[{"at": "2026-12-31T13:00:33.104658+00:00", "message": "the ledger is down"}]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226261636b6f6666222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', 'inline', NULL, 'false', 'false', NULL, '{-5798854076198732102}', NULL, NULL, NULL, ''),
('stripe', 'completed', 'inline', 'completed', NULL, NULL, 'false', 'false', '1', '0', '1', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.004356+00', '2025-01-12 12:00:00.006755+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22636f6d706c65746564222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', NULL, NULL, 'false', 'false', NULL, '{-5798854076198732102}', NULL, NULL, NULL, ''),
('stripe', 'completed_with_result', 'inline', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.011784+00', '2025-01-12 12:00:00.012997+00', NULL, NULL, NULL, NULL, NULL, '[]', E'{"credited":5000,"list":[null,1.5,"\U000000e9"]}', '{"content-type":"application/json"}', E'\\x7b226964223a22636f6d706c657465645f776974685f726573756c74222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', NULL, NULL, 'false', 'false', NULL, '{-5798854076198732102}', NULL, NULL, NULL, ''),
('stripe', 'crashing', 'deferred', 'pending', NULL, NULL, 'false', 'true', '0', '0', '0', '0', '3', '2025-01-10 00:00:00+00', '2025-01-13 12:00:00.002516+00', '2025-01-13 12:00:00.003893+00', '2025-01-13 12:00:00.002914+00', NULL, '2025-01-13 12:10:08.53689+00', NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226372617368696e67222c2274797065223a226465666572726564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', 'deferred', NULL, 'false', 'false', NULL, '{-5798854076198732102}', NULL, NULL, NULL, ''),
('stripe', 'due', 'deferred', 'pending', NULL, NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-13 12:00:12.698501+00', '2025-01-13 12:00:12.699193+00', '2025-01-13 12:00:12.698756+00', NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22647565222c2274797065223a226465666572726564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', 'deferred', NULL, 'false', 'false', NULL, '{-5798854076198732102}', NULL, NULL, NULL, ''),
('stripe', 'early', 'deferred', 'pending', NULL, NULL, 'false', 'false', '1', '1', '1', '0', '0', '2025-01-10 00:00:00+00', '2025-01-13 12:00:08.554796+00', '2025-01-13 12:00:12.694776+00', '2025-01-13 12:00:12.694776+00', '2114-12-23 12:00:08.577027+00', NULL, NULL, NULL, '[{"at": "2026-12-31T13:00:41.761027+00:00", "message": "the ledger is down"}]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226561726c79222c2274797065223a226465666572726564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', 'deferred', NULL, 'false', 'false', NULL, '{-5798854076198732102}', NULL, NULL, NULL, ''),
('stripe', 'failed', 'inline', 'failed', NULL, NULL, 'true', 'false', '1', '1', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.087834+00', '2025-01-12 12:00:00.089881+00', NULL, NULL, NULL, NULL, NULL, E'[{"at": "2026-12-31T13:00:33.098881+00:00", "code": "its_code", "message": "nul \U0000fffd half \U0000fffd whole \U0001f4b8 \U000000e9 '' \\" \\\\ \\\\x41 $$ $1 {schema} \\r\\n\\t\U00002028 -- ;"}]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226661696c6564222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', 'inline', NULL, 'false', 'false', NULL, '{-5798854076198732102}', NULL, NULL, NULL, ''),
('stripe', 'failed_unreported', 'inline', 'failed', NULL, NULL, 'true', 'false', '1', '1', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-13 12:00:08.587056+00', '2025-01-13 12:00:08.589171+00', NULL, NULL, NULL, NULL, NULL, '[{"at": "2026-12-31T13:00:41.773171+00:00", "message": "no such plan"}]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226661696c65645f756e7265706f72746564222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', 'inline', NULL, 'false', 'false', NULL, '{-5798854076198732102}', NULL, NULL, NULL, ''),
('stripe', 'imported', 'unknown', 'completed', NULL, NULL, 'false', 'false', '0', '0', '0', '0', '0', NULL, '2025-01-11 12:00:00.190453+00', '2025-01-11 12:00:00.191998+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, NULL, NULL, '', NULL, NULL, 'false', 'false', NULL, NULL, NULL, NULL, NULL, ''),
('stripe', 'keyed', 'inline', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.015346+00', '2025-01-12 12:00:00.016393+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226b65796564222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', NULL, NULL, 'false', 'false', NULL, '{-5798854076198732102}', NULL, NULL, NULL, ''),
('stripe', 'latest', 'customer.subscription.updated', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.056468+00', '2025-01-12 12:00:00.058441+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226c6174657374222c2274797065223a22637573746f6d65722e737562736372697074696f6e2e75706461746564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a227375625f31222c22737461747573223a22706173745f647565227d2c2270726576696f75735f61747472696275746573223a7b22737461747573223a22616374697665227d7d7d', '', NULL, NULL, 'false', 'false', NULL, '{1414261111587435840,1414261111587435841}', NULL, NULL, NULL, ''),
('stripe', 'leased', 'deferred', 'pending', NULL, NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-13 12:00:07.64707+00', '2025-01-13 12:00:07.647713+00', '2025-01-13 12:00:07.647314+00', NULL, '2025-01-13 12:10:08.53689+00', NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226c6561736564222c2274797065223a226465666572726564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', 'deferred', NULL, 'false', 'false', NULL, '{-5798854076198732102}', NULL, NULL, NULL, ''),
('stripe', E'long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long\U00002026#ffa229c8370dd4c5965a5e0032d4abca7e578fc9306ec8274f4be460c195e387', 'inline', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.074962+00', '2025-01-12 12:00:00.075631+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e6720222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', NULL, NULL, 'false', 'false', NULL, '{-5798854076198732102}', NULL, NULL, NULL, ''),
('stripe', E'nul \U0000fffd half \U0000fffd whole \U0001f4b8 \U000000e9 '' " \\ \\x41 $$ $1 {schema} \U0000000d\U0000000a\U00000009\U00002028 -- ;#0f0a9990a1c2f431de440c06d0f4a54a79adcad69a90373797d25cafb4ba677b', 'inline', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.072183+00', '2025-01-12 12:00:00.073124+00', NULL, NULL, NULL, NULL, NULL, '[]', E'{"nul \\u0000 half \\ud83d whole \U0001f4b8 \U000000e9 '' \\" \\\\ \\\\x41 $$ $1 {schema} \\r\\n\\t\U00002028 -- ;":"nul \\u0000 half \\ud83d whole \U0001f4b8 \U000000e9 '' \\" \\\\ \\\\x41 $$ $1 {schema} \\r\\n\\t\U00002028 -- ;"}', '{"content-type":"application/json"}', E'\\x7b226964223a226e756c205c75303030302068616c66205c75643833642077686f6c6520f09f92b820c3a92027205c22205c5c205c5c783431202424202431207b736368656d617d205c725c6e5c74e280a8202d2d203b222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', NULL, NULL, 'false', 'false', NULL, '{-5798854076198732102}', NULL, NULL, NULL, ''),
('stripe', 'postponed', 'inline', 'pending', NULL, NULL, 'false', 'false', '0', '0', '0', '1', '0', '2025-01-10 00:00:00+00', '2025-01-13 12:00:08.544603+00', '2025-01-13 12:00:08.547578+00', '2025-01-13 12:01:08.547578+00', NULL, NULL, '2025-01-13 12:00:08.547578+00', NULL, '[{"at": "2026-12-31T13:00:41.731578+00:00", "message": "no account yet"}]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22706f7374706f6e6564222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', 'inline', NULL, 'false', 'false', NULL, '{-5798854076198732102}', NULL, NULL, NULL, ''),
('stripe', 'pruned', 'inline', 'completed', NULL, NULL, 'false', 'false', '1', '0', '1', '0', '0', '2025-01-10 00:00:00+00', '2025-01-11 12:00:00.057453+00', '2025-01-11 12:00:00.059936+00', NULL, NULL, NULL, NULL, NULL, '[]', '{"kept":true}', NULL, NULL, '', NULL, NULL, 'false', 'false', NULL, '{-5798854076198732102}', NULL, NULL, NULL, ''),
('stripe', 'skipped_handler', 'inline', 'skipped', 'handler', NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.020496+00', '2025-01-12 12:00:00.022825+00', NULL, NULL, NULL, NULL, NULL, '[{"at": "2026-12-31T13:00:33.031825+00:00", "message": "not paid"}]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736b69707065645f68616e646c6572222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', 'inline', NULL, 'false', 'false', NULL, '{-5798854076198732102}', NULL, NULL, NULL, ''),
('stripe', 'skipped_manual', 'deferred', 'skipped', 'manual', NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.033664+00', '2025-01-12 12:00:00.039827+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736b69707065645f6d616e75616c222c2274797065223a226465666572726564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', 'deferred', NULL, 'false', 'false', NULL, '{-5798854076198732102}', NULL, NULL, '[{"at": "2026-12-31T13:00:33.048827+00:00", "action": "skip", "origin": "api"}]', ''),
('stripe', 'skipped_mode', 'inline', 'skipped', 'mode', NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.025759+00', '2025-01-12 12:00:00.026488+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736b69707065645f6d6f6465222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a747275652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', NULL, NULL, 'false', 'false', NULL, '{-5798854076198732102}', NULL, NULL, NULL, ''),
('stripe', 'skipped_once', 'invoice.paid', 'skipped', 'once', NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.047413+00', '2025-01-12 12:00:00.048287+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736b69707065645f6f6e6365222c2274797065223a22696e766f6963652e70616964222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f31227d7d7d', '', NULL, NULL, 'false', 'false', NULL, '{9015561710329183642,9015561710329183643}', '["credit","in_1"]', NULL, NULL, ''),
('stripe', 'skipped_stale', 'customer.subscription.updated', 'skipped', 'stale', NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-09 23:59:59+00', '2025-01-12 12:00:00.06075+00', '2025-01-12 12:00:00.061766+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736b69707065645f7374616c65222c2274797065223a22637573746f6d65722e737562736372697074696f6e2e75706461746564222c2263726561746564223a313733363436373139392c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a227375625f31227d7d7d', '', NULL, NULL, 'false', 'false', NULL, '{1414261111587435840,1414261111587435841}', 'latest', NULL, NULL, ''),
('stripe', 'skipped_unhandled', 'unknown', 'skipped', 'unhandled', NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.029759+00', '2025-01-12 12:00:00.030534+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736b69707065645f756e68616e646c6564222c2274797065223a22756e6b6e6f776e222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', NULL, NULL, 'false', 'false', NULL, '{-5798854076198732102}', NULL, NULL, NULL, ''),
('stripe', 'tie_1', 'customer.subscription.updated', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.063858+00', '2025-01-12 12:00:00.065864+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a227469655f31222c2274797065223a22637573746f6d65722e737562736372697074696f6e2e75706461746564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a227375625f32222c227365617473223a317d7d7d', '', NULL, NULL, 'false', 'false', NULL, '{-6423597501884579244,-6423597501884579243}', NULL, NULL, NULL, ''),
('stripe', 'tie_2', 'customer.subscription.updated', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.067912+00', '2025-01-12 12:00:00.069926+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a227469655f32222c2274797065223a22637573746f6d65722e737562736372697074696f6e2e75706461746564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a227375625f32222c227365617473223a327d7d7d', '', NULL, NULL, 'false', 'false', NULL, '{-6423597501884579244,-6423597501884579243}', NULL, NULL, NULL, ''),
('stripe', 'took_once_key', 'invoice.paid', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.042509+00', '2025-01-12 12:00:00.044836+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22746f6f6b5f6f6e63655f6b6579222c2274797065223a22696e766f6963652e70616964222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f31227d7d7d', '', NULL, NULL, 'false', 'false', NULL, '{9015561710329183642,9015561710329183643}', NULL, NULL, NULL, ''),
('stripe', 'waiting', 'invoice.paid', 'pending', NULL, NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-13 12:00:10.599822+00', '2025-01-13 12:00:10.60249+00', '2025-01-13 12:00:12.679293+00', NULL, NULL, NULL, '["credit","in_held"]', '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a2277616974696e67222c2274797065223a22696e766f6963652e70616964222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f68656c64227d7d7d', '', 'invoice.paid', NULL, 'false', 'false', NULL, '{-2026992745227001726,-2026992745227001725}', NULL, NULL, NULL, ''),
('twilio', 'due_form', 'message.received', 'pending', NULL, NULL, 'false', 'false', '0', '0', '0', '0', '0', NULL, '2025-01-13 12:00:12.710093+00', '2025-01-13 12:00:12.71054+00', '2025-01-13 12:00:12.7103+00', NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/x-www-form-urlencoded","i-twilio-idempotency-token":"due_form"}', E'\\x4d6573736167655369643d534d3126536d735374617475733d726563656976656426426f64793d61253242622b2532362b254333254139', '', '*', NULL, 'false', 'false', NULL, '{-2268511029861090148}', NULL, NULL, NULL, '');
ALTER TABLE hookonce_released.events ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.messages DISABLE TRIGGER USER;
DELETE FROM hookonce_released.messages;
INSERT INTO hookonce_released.messages (id, kind, key, source, event_id, status, ran_alone, attempts, postponements, crashes, created_at, updated_at, first_tried_at, due_at, lease, leased_until, errors, payload, tenant, cut_overs, due_since, actions, shard_key) OVERRIDING SYSTEM VALUE VALUES
('1129675a-de51-437a-a968-56bbac022b00', 'receipt', NULL, NULL, NULL, 'pending', 'false', '0', '1', '0', '2025-01-13 12:00:08.550352+00', '2025-01-13 12:00:08.574361+00', '2025-01-13 12:00:08.567214+00', '2025-01-13 12:01:08.574361+00', NULL, NULL, '[{"at": "2026-12-31T13:00:41.758361+00:00", "message": "rate limited"}]', '{"name":"postponed"}', '', NULL, '2025-01-13 12:00:08.552194+00', NULL, ''),
('314be990-f9e3-42fe-80ec-743d4d229f29', 'receipt', NULL, NULL, NULL, 'pending', 'true', '4', '0', '3', '2025-01-13 12:00:03.95679+00', '2025-01-13 12:00:03.959897+00', '2025-01-13 12:00:04.869997+00', '2025-01-13 12:00:03.959896+00', 'edb5bb0d-692e-41c9-b4d1-34abd7530441', '2025-01-13 12:10:08.538768+00', '[]', '{"name":"crashing"}', '', NULL, '2025-01-13 12:00:03.959896+00', NULL, ''),
('341dc9ce-fabf-83ce-8e3d-8cfaaebe5176', 'receipt', E'nul \U0000fffd half \U0000fffd whole \U0001f4b8 \U000000e9 '' " \\ \\x41 $$ $1 {schema} \U0000000d\U0000000a\U00000009\U00002028 -- ;#0f0a9990a1c2f431de440c06d0f4a54a79adcad69a90373797d25cafb4ba677b', 'stripe', E'nul \U0000fffd half \U0000fffd whole \U0001f4b8 \U000000e9 '' " \\ \\x41 $$ $1 {schema} \U0000000d\U0000000a\U00000009\U00002028 -- ;#0f0a9990a1c2f431de440c06d0f4a54a79adcad69a90373797d25cafb4ba677b', 'sent', 'false', '1', '0', '0', '2025-01-12 12:00:00.072183+00', '2025-01-12 12:00:00.117399+00', '2025-01-12 12:00:00.108204+00', NULL, NULL, NULL, '[]', E'{"name":"awkward","nul \\u0000 half \\ud83d whole \U0001f4b8 \U000000e9 '' \\" \\\\ \\\\x41 $$ $1 {schema} \\r\\n\\t\U00002028 -- ;":"nul \\u0000 half \\ud83d whole \U0001f4b8 \U000000e9 '' \\" \\\\ \\\\x41 $$ $1 {schema} \\r\\n\\t\U00002028 -- ;"}', '', NULL, '2025-01-12 12:00:00.073285+00', NULL, ''),
('3daf062f-1b5c-4530-b6d5-62b3a215effb', 'receipt', NULL, NULL, NULL, 'pending', 'false', '1', '0', '0', '2025-01-13 12:00:07.648801+00', '2025-01-13 12:00:07.650078+00', '2025-01-13 12:00:08.510178+00', '2025-01-13 12:00:07.650076+00', '4f4dfcf8-f46f-41cc-9a1e-a66ffed2b02c', '2025-01-13 12:10:08.538768+00', '[]', '{"name":"leased"}', '', NULL, '2025-01-13 12:00:07.650076+00', NULL, ''),
('3f791939-b9fc-41df-b404-32cac79b7822', 'receipt', NULL, NULL, NULL, 'pending', 'false', '1', '0', '0', '2025-01-12 12:00:00.082642+00', '2025-01-12 12:00:00.120487+00', '2025-01-12 12:00:00.108204+00', '2113-01-04 10:59:26.936487+00', NULL, NULL, '[{"at": "2026-12-31T13:00:33.129487+00:00", "message": "the mail service is down"}]', '{"name":"backoff"}', '', NULL, '2025-01-12 12:00:00.08358+00', NULL, ''),
('52741d29-faac-813c-8ce3-fa6059d55454', 'receipt', 'pruned', 'stripe', 'pruned', 'sent', 'false', '1', '0', '0', '2025-01-11 12:00:00.057453+00', '2025-01-11 12:00:00.133536+00', '2025-01-11 12:00:00.12474+00', NULL, NULL, NULL, '[]', NULL, '', NULL, '2025-01-11 12:00:00.060712+00', NULL, ''),
('690b90ad-a52e-4d13-8e9d-e1b3fdd4e892', 'receipt', NULL, NULL, NULL, 'failed', 'false', '1', '0', '0', '2025-01-12 12:00:00.080969+00', '2025-01-12 12:00:00.119831+00', '2025-01-12 12:00:00.108204+00', NULL, NULL, NULL, '[{"at": "2026-12-31T13:00:33.128831+00:00", "message": "no such mailbox"}]', '{"name":"failed"}', '', NULL, '2025-01-12 12:00:00.082011+00', NULL, ''),
('7041ec63-b278-4f1b-aaf4-fe7e472a2351', 'receipt', NULL, NULL, NULL, 'skipped', 'false', '1', '0', '0', '2025-01-12 12:00:00.079201+00', '2025-01-12 12:00:00.116555+00', '2025-01-12 12:00:00.108204+00', NULL, NULL, NULL, '[{"at": "2026-12-31T13:00:33.125555+00:00", "message": "unsubscribed"}]', '{"name":"skipped"}', '', NULL, '2025-01-12 12:00:00.08028+00', NULL, ''),
('95d4de7e-0a98-4094-a32f-54bbc41d5023', 'receipt', NULL, NULL, NULL, 'pending', 'false', '0', '0', '0', '2025-01-13 12:00:12.700239+00', '2025-01-13 12:00:12.701854+00', NULL, '2025-01-13 12:00:12.701853+00', NULL, NULL, '[]', '{"name":"due"}', '', NULL, NULL, NULL, ''),
('b8601f62-33aa-456c-9e8a-42f1b51cc2af', 'receipt', NULL, 'stripe', 'pruned', 'sent', 'false', '1', '0', '0', '2025-01-11 12:00:00.057453+00', '2025-01-11 12:00:00.133394+00', '2025-01-11 12:00:00.12474+00', NULL, NULL, NULL, '[]', NULL, '', NULL, '2025-01-11 12:00:00.06037+00', NULL, ''),
('c4ca2e0f-c4b4-4b9d-8b91-8d2768bed751', 'receipt', NULL, 'stripe', 'completed', 'sent', 'false', '1', '0', '0', '2025-01-12 12:00:00.004356+00', '2025-01-12 12:00:00.12009+00', '2025-01-12 12:00:00.108204+00', NULL, NULL, NULL, '[]', '{"name":"sent"}', '', NULL, '2025-01-12 12:00:00.007273+00', NULL, ''),
('ca113017-1988-43f5-a25d-35e3d3ee36b1', 'receipt', NULL, NULL, NULL, 'pending', 'false', '0', '0', '0', '2025-01-12 12:00:00.084199+00', '2025-01-12 12:00:00.085073+00', NULL, '2113-01-04 10:59:26.901071+00', NULL, NULL, '[]', '{"name":"delayed"}', '', NULL, NULL, NULL, ''),
('d093b7ec-3608-8102-84c3-ee5a65391b8a', 'receipt', 'in_1', 'stripe', 'keyed', 'sent', 'false', '1', '0', '0', '2025-01-12 12:00:00.015346+00', '2025-01-12 12:00:00.118265+00', '2025-01-12 12:00:00.108204+00', NULL, NULL, NULL, '[]', '{"name":"keyed"}', '', NULL, '2025-01-12 12:00:00.016532+00', NULL, ''),
('ee319d98-8a0f-4f2d-aefb-5a218f908f23', 'receipt', NULL, NULL, NULL, 'sent', 'false', '1', '0', '0', '2025-01-12 12:00:00.05061+00', '2025-01-12 12:00:00.116322+00', '2025-01-12 12:00:00.108204+00', NULL, NULL, NULL, '[]', '{"name":"from hooks.once"}', '', NULL, '2025-01-12 12:00:00.052404+00', NULL, '');
ALTER TABLE hookonce_released.messages ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.once_keys DISABLE TRIGGER USER;
DELETE FROM hookonce_released.once_keys;
INSERT INTO hookonce_released.once_keys (key, source, event_id, taken_at, tenant, cut_overs, shard_key) OVERRIDING SYSTEM VALUE VALUES
('["backoff"]', NULL, NULL, '2025-01-12 12:00:00.082642+00', '', NULL, ''),
('["crashing"]', NULL, NULL, '2025-01-13 12:00:03.95679+00', '', NULL, ''),
('["credit","42"]', NULL, NULL, '2025-01-12 12:00:00.05061+00', '', NULL, ''),
('["credit","in_1"]', 'stripe', 'took_once_key', '2025-01-12 12:00:00.042509+00', '', NULL, ''),
('["credit","in_held"]', NULL, NULL, '2025-01-13 12:00:08.593345+00', '', NULL, ''),
(E'["credit","nul \\u0000 half \\ud83d whole \U0001f4b8 \U000000e9 '' \\" \\\\ \\\\x41 $$ $1 {schema} \\r\\n\\t\U00002028 -- ;","long long long long long long long long long long long long long long long long long long long long long long \U00002026#979c13ea72accc5fb5a3722e29cf847084be27399c65ada5f156e1413880d1af', NULL, NULL, '2025-01-12 12:00:00.053751+00', '', NULL, ''),
('["delayed"]', NULL, NULL, '2025-01-12 12:00:00.084199+00', '', NULL, ''),
('["due"]', NULL, NULL, '2025-01-13 12:00:12.700239+00', '', NULL, ''),
('["failed"]', NULL, NULL, '2025-01-12 12:00:00.080969+00', '', NULL, ''),
('["leased"]', NULL, NULL, '2025-01-13 12:00:07.648801+00', '', NULL, ''),
('["postponed"]', NULL, NULL, '2025-01-13 12:00:08.550352+00', '', NULL, ''),
('["skipped"]', NULL, NULL, '2025-01-12 12:00:00.079201+00', '', NULL, '');
ALTER TABLE hookonce_released.once_keys ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.latest_keys DISABLE TRIGGER USER;
DELETE FROM hookonce_released.latest_keys;
INSERT INTO hookonce_released.latest_keys (source, key, time_ns, version, events, tenant, cut_overs, scale, shard_key) OVERRIDING SYSTEM VALUE VALUES
('stripe', '"sub_1"', '1736467200000000000', '1', '[{"id": "latest", "ran": true, "type": "customer.subscription.updated"}]', '', NULL, NULL, ''),
('stripe', '"sub_2"', '1736467200000000000', '2', '[{"id": "tie_1", "ran": true, "type": "customer.subscription.updated"}, {"id": "tie_2", "ran": true, "type": "customer.subscription.updated"}]', '', NULL, NULL, '');
ALTER TABLE hookonce_released.latest_keys ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.alerts DISABLE TRIGGER USER;
DELETE FROM hookonce_released.alerts;
INSERT INTO hookonce_released.alerts (id, attempts, due_at, alert, grouped_as, logged_at) OVERRIDING SYSTEM VALUE VALUES
('4', '1', '2025-01-13 12:00:55.613173+00', E'{"kind":"event_failed","message":"The stripe event \\"failed_unreported\\" has failed and will not be retried by itself.","source":"stripe","eventId":"failed_unreported","type":"inline","error":"no such plan"}', 'single', '2025-01-13 12:00:10.613173+00');
ALTER TABLE hookonce_released.alerts ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.marks DISABLE TRIGGER USER;
DELETE FROM hookonce_released.marks;
INSERT INTO hookonce_released.marks (name, at) OVERRIDING SYSTEM VALUE VALUES
('archive', '1970-01-01 00:00:00+00'),
('cut-over', '2026-12-31 13:00:32.644365+00'),
('forgotten stripe', '2025-01-10 00:00:00+00'),
('imported stripe', '2025-01-11 12:00:00.193906+00'),
(E'paused receipt\U0000000a', '2025-01-13 12:01:08.574874+00'),
('unhandled stripe unknown', '2025-01-12 12:00:00.029759+00');
ALTER TABLE hookonce_released.marks ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.hourly_counts DISABLE TRIGGER USER;
DELETE FROM hookonce_released.hourly_counts;
INSERT INTO hookonce_released.hourly_counts (hour, completed, skipped, failed, pending, duplicates, failed_attempts) OVERRIDING SYSTEM VALUE VALUES
('2025-01-11 12:00:00+00', '2', '0', '0', '0', '1', '0'),
('2025-01-12 12:00:00+00', '10', '6', '1', '1', '0', '2');
ALTER TABLE hookonce_released.hourly_counts ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.stale_hours DISABLE TRIGGER USER;
DELETE FROM hookonce_released.stale_hours;
INSERT INTO hookonce_released.stale_hours (hour, id, shard_key) OVERRIDING SYSTEM VALUE VALUES
('2025-01-12 12:00:00+00', '2', ''),
('2026-12-31 13:00:00+00', '1', '');
ALTER TABLE hookonce_released.stale_hours ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.workers DISABLE TRIGGER USER;
DELETE FROM hookonce_released.workers;
INSERT INTO hookonce_released.workers (id, seen_until, abilities) OVERRIDING SYSTEM VALUE VALUES
('30306791ba9b200e4ece6ccaf2ce227215539925ddbcb6926e731f8f1c6e73d4', '2025-01-13 12:06:10.614043+00', '{"handlers":[{"source":"stripe","pattern":"invoice.paid"},{"source":"stripe","pattern":"deferred"},{"source":"stripe","pattern":"inline"},{"source":"stripe","pattern":"customer.subscription.*"},{"source":"github","pattern":"*"},{"source":"gocardless","pattern":"*"},{"source":"twilio","pattern":"*"}],"kinds":["receipt"]}');
ALTER TABLE hookonce_released.workers ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.failure_causes DISABLE TRIGGER USER;
DELETE FROM hookonce_released.failure_causes;
INSERT INTO hookonce_released.failure_causes (id, subject, pattern, alerted, first_seen, last_seen) OVERRIDING SYSTEM VALUE VALUES
('dc584299d86377b538fdfaf1ecad80630248d76838067f44fdafb7a15e40d0e5', '["stripe","inline"]', '9390298f a5c935d1 64879f7d', '1', '2025-01-13 12:00:10.624037+00', '2025-01-13 12:00:10.624037+00');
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

ALTER TABLE "hookonce_released_platform".events ADD COLUMN IF NOT EXISTS tenant text COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN IF NOT EXISTS handler text COLLATE "C", ADD COLUMN IF NOT EXISTS cut_overs text[], ADD COLUMN IF NOT EXISTS is_moved boolean NOT NULL DEFAULT false, ADD COLUMN IF NOT EXISTS is_confirmed boolean NOT NULL DEFAULT false, ADD COLUMN IF NOT EXISTS differing_duplicates integer, ADD COLUMN IF NOT EXISTS subjects bigint[], ADD COLUMN IF NOT EXISTS skipped_for text, ADD COLUMN IF NOT EXISTS replays text[], ADD COLUMN IF NOT EXISTS actions jsonb, ADD COLUMN IF NOT EXISTS shard_key text NOT NULL DEFAULT '';

ALTER TABLE "hookonce_released_platform".once_keys ADD COLUMN IF NOT EXISTS tenant text COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN IF NOT EXISTS cut_overs text[], ADD COLUMN IF NOT EXISTS shard_key text NOT NULL DEFAULT '';

ALTER TABLE "hookonce_released_platform".latest_keys ADD COLUMN IF NOT EXISTS tenant text COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN IF NOT EXISTS cut_overs text[], ADD COLUMN IF NOT EXISTS scale text, ADD COLUMN IF NOT EXISTS shard_key text NOT NULL DEFAULT '';

ALTER TABLE "hookonce_released_platform".messages ADD COLUMN IF NOT EXISTS tenant text COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN IF NOT EXISTS cut_overs text[], ADD COLUMN IF NOT EXISTS due_since timestamptz, ADD COLUMN IF NOT EXISTS actions jsonb, ADD COLUMN IF NOT EXISTS shard_key text NOT NULL DEFAULT '';

ALTER TABLE "hookonce_released_platform".alerts ADD COLUMN IF NOT EXISTS grouped_as text COLLATE "C", ADD COLUMN IF NOT EXISTS logged_at timestamptz;

ALTER TABLE "hookonce_released_platform".stale_hours ADD COLUMN IF NOT EXISTS shard_key text NOT NULL DEFAULT '';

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

CREATE UNIQUE INDEX latest_keys_key ON "hookonce_released_platform".latest_keys (key, source, tenant);

CREATE INDEX events_by_group ON "hookonce_released_platform".events (source, type, tenant, hashtextextended(coalesce(handler, '') || chr(10) || coalesce(waits_for, ''), 0), due_at) WHERE due_at IS NOT NULL;

CREATE INDEX messages_by_group ON "hookonce_released_platform".messages (kind, tenant, due_at) WHERE due_at IS NOT NULL;

CREATE INDEX events_by_subject ON "hookonce_released_platform".events USING gin (subjects) WITH (gin_pending_list_limit = 256) WHERE subjects IS NOT NULL;

CREATE INDEX events_without_subjects ON "hookonce_released_platform".events (source, received_at) WHERE subjects IS NULL AND body IS NOT NULL;

CREATE INDEX messages_by_event ON "hookonce_released_platform".messages (source, event_id);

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

CREATE FUNCTION "hookonce_released_platform".shard_key(p_tenant text) RETURNS text LANGUAGE sql IMMUTABLE AS $$ SELECT ''::text $$;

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
  is_settled       boolean NOT NULL,
  aliased_to       text[],
  had_events       boolean NOT NULL DEFAULT true
);

CREATE TABLE "hookonce_released_platform".event_aliases (
  tenant text COLLATE "C" NOT NULL,
  source text COLLATE "C" NOT NULL,
  id     text COLLATE "C" NOT NULL,
  alias  bytea NOT NULL,
  new_id text,
  shard_key text NOT NULL DEFAULT '',
  PRIMARY KEY (source, alias, tenant, id)
);

CREATE INDEX event_aliases_by_event ON "hookonce_released_platform".event_aliases (source, id, tenant);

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

CREATE FUNCTION "hookonce_released_platform".append_entry(list jsonb, entry jsonb, max_length integer) RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$
  SELECT CASE WHEN jsonb_array_length(list) >= max_length THEN list - 1 ELSE coalesce(list, '[]') END || entry
$$;

CREATE FUNCTION "hookonce_released_platform".array_union(a anyarray, b anyarray) RETURNS anyarray LANGUAGE sql IMMUTABLE AS $$
  SELECT ARRAY(SELECT unnest(a) UNION SELECT unnest(b))
$$;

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

CREATE FUNCTION "hookonce_released_platform".try_lock_event(p_tenant text, p_source text, p_id text) RETURNS boolean LANGUAGE sql AS $$
  SELECT pg_try_advisory_xact_lock("hookonce_released_platform".event_lock(p_tenant, p_source, p_id))
$$;

CREATE FUNCTION "hookonce_released_platform".try_lock_key(p_name text) RETURNS boolean LANGUAGE sql AS $$
  SELECT pg_try_advisory_xact_lock("hookonce_released_platform".key_lock(p_name))
$$;

CREATE FUNCTION "hookonce_released_platform".lock_key(p_name text) RETURNS text LANGUAGE sql AS $$
  SELECT nullif(pg_advisory_xact_lock("hookonce_released_platform".key_lock(p_name))::text, '')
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
  SELECT coalesce(json_agg(name), '[]')::text FROM json_array_elements_text(p_names) AS name
  WHERE CASE WHEN pg_try_advisory_xact_lock("hookonce_released_platform".key_lock(name)) THEN pg_advisory_unlock("hookonce_released_platform".key_lock(name)) END
$$;

CREATE FUNCTION "hookonce_released_platform".begin_shared(p_deadline_ms text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN "hookonce_released_platform".begin_work(p_deadline_ms) || set_config('lock_timeout', '50', true);
END $$;

CREATE FUNCTION "hookonce_released_platform".confirm_locks() RETURNS integer LANGUAGE sql AS $$ SELECT NULL::integer $$;

CREATE FUNCTION "hookonce_released_platform".refuse_stray_write() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF (
    SELECT NOT bool_or(relnamespace IS NOT DISTINCT FROM to_regnamespace('"hookonce_released_platform"') AND relname ~ '^(events|once_keys|latest_keys|messages)_[0-9]+$')
    FROM pg_class WHERE oid = ANY (ARRAY(SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation' AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock')))) THEN
    RAISE 'This session has written, and holds no record of hookonce.';
  END IF;
END $$;

CREATE FUNCTION "hookonce_released_platform".count_stray_writers() RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
  r record;
BEGIN
  SELECT sum(result::integer) FILTER (WHERE success) AS writers, min(result) FILTER (WHERE NOT success) AS error
  INTO r FROM pg_catalog.run_command_on_all_nodes(format(
    $count$ SELECT count(*) FROM pg_stat_activity a WHERE backend_xid IS NOT NULL AND application_name ~ %L AND (
    SELECT NOT bool_or(relnamespace IS NOT DISTINCT FROM to_regnamespace('"hookonce_released_platform"') AND relname ~ '^(events|once_keys|latest_keys|messages)_[0-9]+$')
    FROM pg_class WHERE oid = ANY (ARRAY(SELECT relation FROM pg_locks WHERE pid = a.pid AND locktype = 'relation' AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock')))) $count$,
    '^citus_internal gpid=' || pg_catalog.citus_backend_gpid() || '([^0-9]|$)'));
  IF r.error IS NOT NULL THEN
    RAISE 'A node could not say whether this transaction has written there: %', r.error USING ERRCODE = 'connection_failure';
  END IF;
  RETURN r.writers;
END $$;

CREATE FUNCTION "hookonce_released_platform".check_commit() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  v_own_groups integer;
  v_groups integer;
  v_local_groups integer;
  v_tables oid[];
  v_must_stay boolean;
  v_may_have_strayed boolean := false;
  w record;
BEGIN
  IF NOT current_setting('citus.version', true) IS NOT NULL OR to_regclass('pg_catalog.pg_dist_partition') IS NULL THEN
    RETURN NULL;
  END IF;
  v_own_groups := "hookonce_released_platform".confirm_locks();
  SELECT count(*) FILTER (WHERE locktype = 'advisory' AND objsubid IN (4, 8) AND NOT (objsubid = 4 AND objid::bigint IN (
    SELECT shardid FROM pg_catalog.pg_dist_shard WHERE logicalrelid = '"hookonce_released_platform".alerts'::regclass))),
    array_agg(relation) FILTER (WHERE locktype = 'relation' AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock'))
  INTO v_groups, v_tables FROM pg_locks WHERE pid = pg_backend_pid();

  -- The shards that this very session has written. Citus hides them from a query of pg_class, unless it is told not to.
  SELECT count(DISTINCT concat(colocationid, ' ', coalesce(shardminvalue, CASE WHEN colocationid = 0 THEN shardid::text END)))
  INTO v_local_groups FROM pg_catalog.pg_dist_shard JOIN pg_catalog.pg_dist_partition USING (logicalrelid)
  WHERE shardid = ANY (ARRAY(SELECT substring(id::regclass::text FROM '([0-9]+)"?$')::bigint
                             FROM unnest(v_tables) AS id WHERE pg_catalog.relation_is_a_known_shard(id)));

  -- Each other table that was written is one of Citus's, or a plain one.
  SELECT string_agg(name, ', ') FILTER (WHERE is_citus AND NOT is_ours) AS theirs, bool_or(is_citus) AS has_citus,
    bool_or(is_citus AND repmodel = 't') AS has_copies,
    min(name) FILTER (WHERE NOT is_citus) AS plain,
    bool_or(is_ours AND NOT is_citus) IS TRUE AS is_ours_plain
  INTO w FROM (
    SELECT c.oid::regclass::text AS name, p.logicalrelid IS NOT NULL AS is_citus, p.repmodel,
      c.oid = ANY (ARRAY['"hookonce_released_platform".events','"hookonce_released_platform".once_keys','"hookonce_released_platform".latest_keys','"hookonce_released_platform".messages']::regclass[]) AS is_ours
    FROM pg_class c LEFT JOIN pg_catalog.pg_dist_partition p ON p.logicalrelid = c.oid
    WHERE c.oid = ANY (v_tables) AND relkind IN ('r', 'p') AND relpersistence <> 't' AND relnamespace <> 'pg_catalog'::regnamespace
      AND (relnamespace, relname) <> ('"hookonce_released_platform"'::regnamespace, 'open_claims') AND NOT pg_catalog.relation_is_a_known_shard(c.oid)) written;

  IF w.has_copies OR v_groups > v_local_groups OR (w.has_citus AND v_groups = 0) THEN
    IF w.is_ours_plain THEN
      RAISE 'The work wrote to %, but the tables of hookonce are not distributed. Run npx hookonce distribute --with that table.',w.theirs USING ERRCODE = '55H04';
    ELSIF w.plain IS NOT NULL THEN
      RAISE 'The work wrote to %, a plain table of one node. Distribute it by tenant, or pass it to citus_add_local_table_to_metadata.',w.plain USING ERRCODE = '55H04';
    ELSIF v_own_groups IS NOT NULL AND v_groups NOT BETWEEN 1 AND v_own_groups THEN
      RAISE 'The work holds a lock or latest key, and wrote to % outside the shard of its tenant. Name the tenant in each write, and leave other rows to the outbox.',w.theirs USING ERRCODE = '55H04';
    END IF;
  END IF;

  -- A MERGE into one shard, or a function with force_delegation, leaves no lock here. Only the session that has written knows.
  v_must_stay := w.plain IS NOT NULL OR v_own_groups IS NOT NULL;
  IF v_must_stay OR v_groups <= 1 THEN
  BEGIN
    PERFORM set_config('citus.propagate_set_commands', 'local', true), set_config('hookonce.is_asking', 'on', true);
    EXECUTE $ask$ SET LOCAL hookonce.is_asked = on; DO $answer$ BEGIN
      IF current_setting('hookonce.is_asking', true) IS DISTINCT FROM 'on' THEN
        IF pg_current_xact_id_if_assigned() IS NOT NULL THEN PERFORM "hookonce_released_platform".refuse_stray_write(); END IF;
      END IF;
    END $answer$ $ask$;
    RAISE SQLSTATE '55H02';
  EXCEPTION WHEN OTHERS THEN
    v_may_have_strayed := SQLSTATE <> '55H02';
  END;
  END IF;
  IF v_must_stay AND v_may_have_strayed THEN
    IF "hookonce_released_platform".count_stray_writers() > 0 THEN
      RAISE 'The work wrote on another node, as by a MERGE or a function with force_delegation, while it held a lock or latest key or wrote a plain table. Distribute the tables of hookonce and any plain one, and write only for the tenant of the event.' USING ERRCODE = '55H04';
    END IF;
  END IF;
  -- Citus overlooks a second node's writes if it first read another shard there, and then commits each node in one phase.
  -- An insert of a query makes it use two, even with no rows.
  IF NOT w.is_ours_plain AND (v_groups > 1 OR v_may_have_strayed) THEN
    INSERT INTO "hookonce_released_platform".alerts (alert) SELECT n::text FROM generate_series(1, 0) AS n;
  END IF;
  RETURN NULL;
END $$;

INSERT INTO "hookonce_released_platform".marks (name, at) VALUES ('cut-over', now());

CREATE FUNCTION "hookonce_released_platform".write_cut_over(p_source text, p_changes text[], p_provider_retries boolean, p_is_idle boolean) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_is_new boolean;
  v_had_history boolean := current_setting('transaction_isolation') <> 'read committed';
  -- An outdated process goes on storing the events that will not be sent again.
  v_had_events boolean := v_had_history OR NOT p_provider_retries;
BEGIN
  v_is_new := NOT EXISTS (SELECT FROM "hookonce_released_platform".cut_overs WHERE source = p_source AND changes @> p_changes);
  PERFORM FROM "hookonce_released_platform".events WHERE source = p_source AND (cut_overs @> p_changes) IS NOT TRUE LIMIT 1;
  v_had_events := v_had_events OR FOUND;
  PERFORM FROM "hookonce_released_platform".events LIMIT 1;
  v_had_history := v_had_history OR FOUND;
  PERFORM FROM "hookonce_released_platform".messages LIMIT 1;
  v_had_history := v_had_history OR FOUND OR EXISTS (SELECT FROM "hookonce_released_platform".cut_overs WHERE source = '' AND had_history);
  INSERT INTO "hookonce_released_platform".cut_overs AS c (source, changes, provider_retries, is_settled, aliased_to, had_history, had_events)
  VALUES (p_source, p_changes, p_provider_retries, p_is_idle, CASE WHEN NOT ('{}'::text[] || '{tenants,payload tenants}') @> p_changes THEN '{"",""}'::text[] END,
          v_had_history, v_had_events)
  ON CONFLICT (source) DO UPDATE SET
    changes = "hookonce_released_platform".array_union(c.changes, p_changes),
    is_settled = p_is_idle OR (c.is_settled AND c.changes @> p_changes),
    aliased_to = CASE WHEN NOT (c.changes || '{tenants,payload tenants}') @> p_changes THEN '{"",""}'::text[] ELSE c.aliased_to END,
    had_history = c.had_history OR (v_had_history AND NOT (c.is_settled AND c.changes @> p_changes)),
    had_events = c.had_events OR v_had_events
  RETURNING is_settled INTO p_is_idle;
  IF v_is_new THEN
    UPDATE "hookonce_released_platform".marks SET at = v_now WHERE name = 'cut-over';
  END IF;
  v_answer := p_is_idle;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".record_cut_over(p_source text, p_changes text[], p_provider_retries boolean) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
BEGIN
  IF EXISTS (SELECT FROM "hookonce_released_platform".cut_overs c WHERE source = p_source AND (c.is_settled AND c.changes @> p_changes)) THEN
    RETURN true;
  END IF;
  v_answer := "hookonce_released_platform".write_cut_over(p_source, p_changes, p_provider_retries, pg_try_advisory_xact_lock("hookonce_released_platform".source_lock(p_source)));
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

CREATE FUNCTION "hookonce_released_platform".read_earlier_event(p_tenant text, p_source text, p_id text) RETURNS json LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
DECLARE
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
BEGIN
  RETURN (SELECT json_build_object(
    'source', source, 'tenant', tenant, 'id', id, 'cutOvers', coalesce(cut_overs, '{}'), 'receivedAt', received_at,
    'type', type, 'occurredAtMs', round(extract(epoch FROM occurred_at) * 1000),
    'aliases', ARRAY(SELECT encode(alias, 'hex') FROM "hookonce_released_platform".event_aliases WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard),
    'newIds', ARRAY(SELECT new_id FROM "hookonce_released_platform".event_aliases WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND new_id IS NOT NULL),
    'headers', headers, 'body', encode(payload, 'base64')) FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard);
END $$;

CREATE FUNCTION "hookonce_released_platform".find_origin(p_source text, p_id text, p_may_be_later boolean) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_tenant text; v_headers text; v_body bytea;
BEGIN
  SELECT tenant, headers, payload INTO v_tenant, v_headers, v_body
  FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_id
    AND (is_moved OR (tenant = '' AND (p_may_be_later OR (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released_platform".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE))))
  ORDER BY is_moved DESC LIMIT 1;
  PERFORM FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_id AND is_moved AND tenant <> v_tenant;
  IF FOUND THEN
    v_tenant := NULL;
    v_headers := NULL;
    v_body := NULL;
  END IF;
  v_answer := json_build_object(
    'source', p_source, 'tenant', coalesce(v_tenant, ''), 'headers', v_headers, 'body', encode(v_body, 'base64'),
    'hasTenants', EXISTS (SELECT FROM "hookonce_released_platform".cut_overs WHERE source = p_source AND 'tenants' = ANY (changes)));
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".find_earlier_events(p_tenant text, p_source text, p_id text, p_earlier_ids text[], p_changes text[]) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
BEGIN
  SELECT json_agg(e) INTO v_answer
  FROM (SELECT DISTINCT i, t FROM unnest(p_id || p_earlier_ids) i, unnest(ARRAY['', p_tenant]) t) wanted,
    "hookonce_released_platform".read_earlier_event(t, p_source, i) e
  WHERE NOT (e -> 'cutOvers')::jsonb @> to_jsonb(p_changes);
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".find_earlier_once_key(p_tenant text, p_key text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  r record;
BEGIN
  SELECT source, event_id INTO r FROM "hookonce_released_platform".once_keys WHERE key = ANY (ARRAY[p_key, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex')]) AND tenant = '' AND shard_key = "hookonce_released_platform".shard_key('') AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released_platform".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE);
  IF FOUND THEN
    RETURN "hookonce_released_platform".find_origin(r.source, r.event_id, false);
  END IF;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".find_earlier_latest_key(p_tenant text, p_source text, p_key text, p_time numeric, p_scale text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  r record;
BEGIN
  FOR r IN SELECT * FROM "hookonce_released_platform".latest_keys WHERE source = p_source AND key = ANY (ARRAY[p_key, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex')]) AND tenant = '' AND shard_key = "hookonce_released_platform".shard_key('') AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released_platform".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE) LOOP
    IF p_tenant = '' OR (r.scale IS NOT DISTINCT FROM p_scale AND r.time_ns >= greatest(p_time, (
      SELECT max(time_ns) FROM "hookonce_released_platform".latest_keys
      WHERE source = p_source AND key = ANY (ARRAY[p_key, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex')]) AND tenant = p_tenant AND shard_key = v_shard AND scale IS NOT DISTINCT FROM p_scale))) THEN
      RETURN "hookonce_released_platform".find_origin(p_source, r.events -> 0 ->> 'id', true);
    END IF;
  END LOOP;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".find_earlier_message(p_id uuid) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  r record;
BEGIN
  SELECT source, event_id INTO r FROM "hookonce_released_platform".messages WHERE id = p_id AND tenant = '' AND shard_key = "hookonce_released_platform".shard_key('') AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released_platform".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE);
  IF FOUND THEN
    RETURN "hookonce_released_platform".find_origin(r.source, r.event_id, false);
  END IF;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".move_event(p_tenant text, p_source text, p_id text, p_from_tenant text, p_from_id text, p_from_changes text[], p_received_at timestamptz, p_changes text[]) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  v_from_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_from_tenant);
  v_row "hookonce_released_platform".events; v_is_finished boolean; v_is_id_taken boolean := false; v_aliases bytea[]; v_alias bytea;
BEGIN
  SELECT * INTO v_row FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_from_id AND tenant = p_from_tenant AND shard_key = v_from_shard
    AND coalesce(cut_overs, '{}') = p_from_changes AND received_at = p_received_at FOR UPDATE;
  IF NOT FOUND THEN
    RETURN true;
  END IF;
  -- The default tenant's old keys and messages count as those of the moved row with their id. So only an old row is marked,
  -- and not under a new id that another tenant's has already. Its messages then keep the old id, and have no known owner.
  v_row.is_moved := v_row.is_moved OR (p_from_tenant = '' AND (('tenants' = ANY (v_row.cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (v_row.cut_overs) AND v_row.source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released_platform".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE));
  IF v_row.is_moved AND p_from_id <> p_id THEN
    PERFORM FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_id AND is_moved AND tenant <> p_tenant;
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
  INSERT INTO "hookonce_released_platform".events AS e VALUES (v_row.*) ON CONFLICT ON CONSTRAINT events_pkey DO UPDATE SET alerted = e.alerted WHERE false;
  IF NOT FOUND THEN
    SELECT (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) INTO v_is_finished FROM (SELECT v_row.status, v_row.reason) moved;
    DELETE FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND status <> 'completed'
      AND (v_row.status = 'completed' OR (NOT (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) AND (v_is_finished OR due_at IS NULL)));
    IF FOUND THEN
      INSERT INTO "hookonce_released_platform".events VALUES (v_row.*);
    ELSIF v_row.status = 'completed' THEN
      RETURN false;
    ELSE
      -- Of two deliveries that both wait, the first is the one to run.
      UPDATE "hookonce_released_platform".events SET
        type = v_row.type, occurred_at = v_row.occurred_at, headers = v_row.headers, payload = v_row.payload,
        subjects = v_row.subjects, handler = v_row.handler
      WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND status = 'pending' AND v_row.status IN ('pending', 'failed') AND received_at > v_row.received_at
        AND p_from_id <> p_id;
    END IF;
  END IF;
  DELETE FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_from_id AND tenant = p_from_tenant AND shard_key = v_from_shard;
  UPDATE "hookonce_released_platform".messages SET event_id = p_id
  WHERE source = p_source AND event_id = p_from_id AND tenant = p_from_tenant AND shard_key = v_from_shard AND p_from_id <> p_id
    AND NOT (v_is_id_taken AND p_from_tenant = '');
  -- An earlier move may have left its messages with the default tenant. If an old row is still there, they are that row's.
  IF v_row.is_moved AND p_from_tenant <> '' AND p_from_id <> p_id THEN
    PERFORM FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_from_id AND tenant = '' AND shard_key = "hookonce_released_platform".shard_key('') AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released_platform".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE);
    IF NOT FOUND THEN
      UPDATE "hookonce_released_platform".messages SET event_id = p_id WHERE source = p_source AND event_id = p_from_id AND tenant = '' AND shard_key = "hookonce_released_platform".shard_key('') AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released_platform".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE);
    END IF;
  END IF;
  v_aliases := ARRAY(SELECT alias FROM "hookonce_released_platform".event_aliases WHERE source = p_source AND id = p_from_id AND tenant = p_from_tenant AND shard_key = v_from_shard);
  DELETE FROM "hookonce_released_platform".event_aliases WHERE source = p_source AND id = p_from_id AND tenant = p_from_tenant AND shard_key = v_from_shard AND alias = ANY (v_aliases);
  FOR v_alias IN SELECT unnest(v_aliases) UNION ALL SELECT sha256(convert_to(p_from_id, 'UTF8')) WHERE p_from_id <> p_id LOOP
    INSERT INTO "hookonce_released_platform".event_aliases (tenant, shard_key, source, id, alias)
    VALUES (p_tenant, v_shard, p_source, p_id, v_alias) ON CONFLICT DO NOTHING;
  END LOOP;
  v_answer := true;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".move_once_key(p_tenant text, p_key text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  v_row record;
BEGIN
  PERFORM set_config('hookonce.moved_between', concat(current_setting('hookonce.moved_between', true), chr(10), p_tenant, chr(10)), true);
  DELETE FROM "hookonce_released_platform".once_keys WHERE key = ANY (ARRAY[p_key, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex')]) AND tenant = '' AND shard_key = "hookonce_released_platform".shard_key('') AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released_platform".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE) RETURNING * INTO v_row;
  IF FOUND THEN
    INSERT INTO "hookonce_released_platform".once_keys (tenant, shard_key, key, source, event_id, taken_at)
    VALUES (p_tenant, v_shard, v_row.key, v_row.source, v_row.event_id, v_row.taken_at) ON CONFLICT DO NOTHING;
  END IF;
  v_answer := true;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".move_latest_key(p_tenant text, p_source text, p_key text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  v_row record;
BEGIN
  PERFORM set_config('hookonce.moved_between', concat(current_setting('hookonce.moved_between', true), chr(10), p_tenant, chr(10)), true);
  DELETE FROM "hookonce_released_platform".latest_keys WHERE source = p_source AND key = ANY (ARRAY[p_key, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex')]) AND tenant = '' AND shard_key = "hookonce_released_platform".shard_key('') AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released_platform".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE)
  RETURNING * INTO v_row;
  IF FOUND THEN
    v_row.key := coalesce(
      (SELECT min(key) FROM "hookonce_released_platform".latest_keys WHERE source = p_source AND key = ANY (ARRAY[p_key, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex')]) AND tenant = p_tenant AND shard_key = v_shard), v_row.key);
    INSERT INTO "hookonce_released_platform".latest_keys AS l (tenant, shard_key, source, key, time_ns, scale, version, events)
    VALUES (p_tenant, v_shard, p_source, v_row.key, v_row.time_ns, v_row.scale, 1, v_row.events)
    ON CONFLICT ON CONSTRAINT latest_keys_pkey DO UPDATE SET
      time_ns = excluded.time_ns, version = l.version + 1, events = excluded.events
    WHERE l.time_ns < excluded.time_ns AND l.scale IS NOT DISTINCT FROM excluded.scale;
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

CREATE FUNCTION "hookonce_released_platform".read_latest_key(p_tenant text, p_source text, p_key text, p_time numeric, p_scale text)
RETURNS json LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
DECLARE
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  l record;
  e record;
  tie record;
  v_ties json[] := '{}';
BEGIN
  SELECT * INTO l FROM "hookonce_released_platform".latest_keys WHERE source = p_source AND key = ANY (ARRAY[p_key, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex')]) AND tenant = p_tenant AND shard_key = v_shard
  ORDER BY time_ns DESC LIMIT 1;
  IF NOT FOUND THEN
    RETURN NULL;
  ELSIF l.time_ns = p_time AND l.scale IS NOT DISTINCT FROM p_scale THEN
    FOR tie IN SELECT * FROM jsonb_to_recordset(l.events) AS t(id text, type text, ran boolean) LOOP
      SELECT headers, payload INTO e FROM "hookonce_released_platform".events WHERE source = p_source AND id = tie.id AND tenant = p_tenant AND shard_key = v_shard;
      IF NOT FOUND THEN
        SELECT headers, payload INTO e FROM "hookonce_released_platform".events WHERE source = p_source AND id = tie.id AND tenant = '' AND shard_key = "hookonce_released_platform".shard_key('');
      END IF;
      v_ties := v_ties || json_build_object(
        'id', tie.id, 'type', tie.type, 'ran', tie.ran, 'headers', e.headers, 'body', encode(e.payload, 'base64'));
    END LOOP;
  END IF;
  RETURN json_build_object('version', l.version, 'isOtherScale', l.scale IS DISTINCT FROM p_scale,
    'lastId', jsonb_path_query_array(l.events, '$[*] ? (@.ran == true).id') ->> -1,
    'isNewer', l.time_ns > p_time AND l.scale IS NOT DISTINCT FROM p_scale, 'ties', v_ties);
END $$;

CREATE FUNCTION "hookonce_released_platform".claim_keys(p_tenant text, p_source text, p_keys jsonb, p_has_tenants boolean)
RETURNS json LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  v_once text := p_keys ->> 'once';
  v_latest jsonb := p_keys -> 'latest';
  v_busy text;
  v_is_taken boolean := false;
  v_found json;
  v_earlier json;
BEGIN
  FOR index IN 0..jsonb_array_length(p_keys -> 'locks') - 1 LOOP
    CONTINUE WHEN "hookonce_released_platform".try_lock_key(p_keys -> 'locks' ->> index);
    v_busy := p_keys -> 'locks' ->> index;
    EXIT;
  END LOOP;
  IF v_once IS NOT NULL THEN
    IF p_has_tenants THEN
      v_earlier := "hookonce_released_platform".find_earlier_once_key(p_tenant, v_once);
    END IF;
    PERFORM FROM "hookonce_released_platform".once_keys WHERE key = ANY (ARRAY[v_once, '#' || encode(sha256(convert_to(v_once, 'UTF8')), 'hex')]) AND tenant = p_tenant AND shard_key = v_shard;
    v_is_taken := FOUND;
  ELSIF v_latest IS NOT NULL AND v_busy IS NULL THEN
    IF p_has_tenants THEN
      v_earlier := "hookonce_released_platform".find_earlier_latest_key(p_tenant, p_source, v_latest ->> 'key', (v_latest ->> 'time')::numeric, v_latest ->> 'scale');
    END IF;
    v_found := "hookonce_released_platform".read_latest_key(p_tenant, p_source, v_latest ->> 'key', (v_latest ->> 'time')::numeric, v_latest ->> 'scale');
  END IF;
  RETURN json_build_object('busy', v_busy, 'onceIsTaken', v_is_taken, 'latest', v_found, 'earlier', v_earlier);
END $$;

CREATE FUNCTION "hookonce_released_platform".claim_event(p_tenant text, p_source text, p_id text, p_keys text, p_changes text, p_earlier_ids text, p_deadline_ms text)
RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET lock_timeout = '11s' AS $$
DECLARE
  v_won boolean := (p_deadline_ms IS NULL OR "hookonce_released_platform".begin_work(p_deadline_ms) IS NULL) AND pg_try_advisory_xact_lock_shared("hookonce_released_platform".source_lock(p_source)) AND (current_setting('transaction_isolation') || current_setting('transaction_read_only') = 'read committedoff'
    OR "hookonce_released_platform".check_transaction())
    AND "hookonce_released_platform".try_lock_event(p_tenant, p_source, p_id);
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  e record;
  c record;
  v_keys json;
  v_earlier json;
  v_aliased json;
BEGIN
  -- The usual case, in one read: a new event from a source with no cut-over.
  IF v_won AND p_changes = '{}' THEN
    PERFORM FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard UNION ALL SELECT FROM "hookonce_released_platform".cut_overs WHERE source = p_source;
    IF NOT FOUND AND p_keys IS NULL THEN
      RETURN '{"token":"' || pg_current_xact_id()::text || '"}';
    ELSIF NOT FOUND THEN
      v_keys := "hookonce_released_platform".claim_keys(p_tenant, p_source, p_keys::jsonb, false);
      RETURN '{"token":"' || pg_current_xact_id()::text || '","keys":' || v_keys || '}';
    END IF;
  END IF;

  SELECT changes, had_history AS "hadHistory", had_events INTO c FROM "hookonce_released_platform".cut_overs WHERE source = p_source;
  IF c.changes <@ p_changes::text[] THEN
    IF p_earlier_ids IS NOT NULL THEN
      v_earlier := "hookonce_released_platform".find_earlier_events(p_tenant, p_source, p_id, p_earlier_ids::text[], c.changes);
    ELSIF c.had_events AND p_tenant <> '' THEN
      PERFORM FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_id AND tenant = '' AND shard_key = "hookonce_released_platform".shard_key('') AND (cut_overs @> c.changes) IS NOT TRUE;
      IF FOUND THEN
        v_earlier := "hookonce_released_platform".find_earlier_events(p_tenant, p_source, p_id, p_earlier_ids::text[], c.changes);
      END IF;
    END IF;
  END IF;
  SELECT status, reason, result, attempts, handler, coalesce(due_at <= clock_timestamp(), true) AS due,
    is_confirmed AS "isConfirmed", (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) AS finished, (cut_overs @> c.changes) IS NOT TRUE AS is_earlier INTO e FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard;
  IF e.is_earlier AND v_earlier IS NULL AND c.changes <@ p_changes::text[] THEN
    v_earlier := "hookonce_released_platform".find_earlier_events(p_tenant, p_source, p_id, p_earlier_ids::text[], c.changes);
    SELECT status, reason, result, attempts, handler, coalesce(due_at <= clock_timestamp(), true) AS due,
    is_confirmed AS "isConfirmed", (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) AS finished, (cut_overs @> c.changes) IS NOT TRUE AS is_earlier INTO e FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard;
  END IF;
  IF NOT c.changes <@ p_changes::text[] THEN
    c.changes := "hookonce_released_platform".cut_overs_to_write(p_source, p_changes::text[]);
    v_won := v_won AND e.status IS NULL;
  END IF;
  v_won := v_won AND e.finished IS NOT TRUE;
  IF v_won AND p_keys IS NOT NULL THEN
    v_keys := "hookonce_released_platform".claim_keys(p_tenant, p_source, p_keys::jsonb, 'tenants' = ANY (c.changes));
  END IF;
  -- After the keys, since one of them is the lock on the event's content.
  IF v_won AND p_earlier_ids IS NOT NULL AND c.changes <@ p_changes::text[] AND v_keys ->> 'busy' IS NULL THEN
    v_aliased := "hookonce_released_platform".find_aliased_events(p_tenant, p_source, p_id, p_earlier_ids::text[]);
  END IF;
  RETURN json_build_object(
    'token', CASE WHEN v_won THEN pg_current_xact_id()::text END, 'stored', CASE WHEN e.status IS NOT NULL THEN e END,
    'keys', v_keys, 'cutOver', CASE WHEN c.changes IS NOT NULL THEN c END, 'earlier', v_earlier, 'aliased', v_aliased);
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
  PERFORM FROM "hookonce_released_platform".cut_overs WHERE source = p_source;
  IF NOT ((FOUND OR pg_try_advisory_xact_lock_shared("hookonce_released_platform".source_lock(p_source))) AND (current_setting('transaction_isolation') || current_setting('transaction_read_only') = 'read committedoff'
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

CREATE FUNCTION "hookonce_released_platform".add_messages(p_tenant text, p_source text, p_messages text, p_cut_overs text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
BEGIN
  INSERT INTO "hookonce_released_platform".messages (tenant, shard_key, id, kind, key, payload, due_at, source, event_id, cut_overs) SELECT p_tenant, v_shard, r.id, r.kind, r.key, r.payload, clock_timestamp() + r."delayMs" * interval '1 millisecond',
    p_source, r."eventId", p_cut_overs::text[] FROM json_to_recordset(p_messages::json) AS r(id uuid, kind text, key text, payload text, "delayMs" float8, "eventId" text) ON CONFLICT DO NOTHING;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released_platform".finish_stored_event(p_tenant text, p_source text, p_id text, p_type text, p_occurred_at timestamptz, p_headers text, p_body bytea, p_subjects bigint[], p_status text, p_reason text, p_result text, p_must_match boolean) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
BEGIN
  UPDATE "hookonce_released_platform".events SET
    type = p_type, occurred_at = coalesce(p_occurred_at, occurred_at), headers = coalesce(p_headers, headers), payload = coalesce(p_body, payload),
    subjects = coalesce(p_subjects, subjects), status = p_status, reason = p_reason, result = p_result, attempts = attempts + (p_status = 'completed')::int,
    due_at = NULL, backoff_until = NULL, leased_until = NULL, waits_for = NULL, crashes = 0, postponed_since = NULL, updated_at = v_now
  WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND NOT (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) AND p_reason IS DISTINCT FROM 'unhandled'
    AND (status <> 'skipped' AND (received_at > now() OR (p_must_match AND payload IS NOT NULL))
      AND (type <> p_type OR payload <> p_body)) IS NOT TRUE;
  IF NOT FOUND THEN
    RAISE 'Another attempt settled this event first.' USING ERRCODE = 'serialization_failure';
  END IF;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".finish_event(
  p_tenant text, p_source text, p_id text, p_type text, p_occurred_at text, p_headers text, p_body bytea, p_subjects text, p_status text, p_reason text, p_result text,
  p_cut_overs text, p_token text, p_messages text, p_if_stored text
) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
BEGIN
  -- What confirm_claim does, which is called only if it has more to do than this.
  IF pg_current_xact_id_if_assigned()::text = p_token AND current_setting('synchronous_commit') <> 'off' THEN
    SET CONSTRAINTS ALL IMMEDIATE;
  ELSIF p_token IS DISTINCT FROM '' THEN
    PERFORM "hookonce_released_platform".confirm_claim(coalesce(p_token, ''));
  ELSIF current_setting('synchronous_commit') = 'off' THEN
    PERFORM set_config('synchronous_commit', 'on', true);
  END IF;

  IF p_headers IS NOT NULL THEN
    INSERT INTO "hookonce_released_platform".events (
      tenant, shard_key, source, id, type, occurred_at, headers, payload, subjects, status, reason, result, attempts, cut_overs)
    VALUES (p_tenant, v_shard, p_source, p_id, p_type, p_occurred_at::timestamptz, p_headers, p_body, p_subjects::bigint[],
            p_status, p_reason, p_result, (p_status = 'completed')::int, p_cut_overs::text[])
    ON CONFLICT DO NOTHING;
  END IF;
  -- Without that insert, FOUND may be from a PERFORM above.
  IF p_headers IS NULL OR NOT FOUND THEN
    IF p_if_stored = 'keep' THEN
      p_subjects := "hookonce_released_platform".with_stored_subjects(p_tenant, p_source, p_id, p_subjects);
      IF EXISTS (SELECT FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND payload IS NOT NULL) THEN
        p_headers := NULL;
        p_body := NULL;
      END IF;
    END IF;
    PERFORM "hookonce_released_platform".finish_stored_event(p_tenant, p_source, p_id, p_type, p_occurred_at::timestamptz, p_headers, p_body,
                                         p_subjects::bigint[], p_status, p_reason, p_result, p_if_stored IS NULL);
    -- A row that was stored under a cut-over which this attempt predates may be another event's.
    IF EXISTS (SELECT FROM "hookonce_released_platform".cut_overs WHERE source = p_source AND NOT is_settled) THEN
      IF EXISTS (SELECT FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND NOT cut_overs <@ coalesce(p_cut_overs::text[], '{}')) THEN
        RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
      END IF;
    END IF;
  END IF;
  IF p_messages IS NOT NULL THEN
    p_messages := "hookonce_released_platform".add_messages(p_tenant, p_source, p_messages, p_cut_overs);
  END IF;
  IF p_token <> '' AND current_setting('citus.version', true) IS NOT NULL THEN
    RETURN "hookonce_released_platform".check_commit();
  END IF;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released_platform".finish_events(
  p_tenant text, p_source text, p_events json, p_bodies bytea, p_cut_overs text, p_token text, p_messages text,
  p_waiting text[]
) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  v_new text[];
  e record;
BEGIN
  PERFORM "hookonce_released_platform".confirm_claim(coalesce(p_token, ''));
  v_new := "hookonce_released_platform".insert_events(p_tenant, p_source, p_events, p_bodies, p_cut_overs::text[], NULL, NULL);
  IF cardinality(v_new) < json_array_length(p_events) THEN
    FOR e IN SELECT * FROM (
    SELECT *, substr(p_bodies, start + 1, length) AS body FROM json_to_recordset(p_events) AS r(
      id text, type text, time text, headers text, subjects text, start int, length int,
      status text, reason text, result text, handler text, "ageMs" float8)) packed LOOP
      IF e.id <> ALL (v_new) THEN
        PERFORM "hookonce_released_platform".finish_event(p_tenant, p_source, e.id, e.type, e.time, e.headers, e.body, e.subjects,
          e.status, e.reason, e.result, p_cut_overs, '', NULL,
          CASE WHEN p_waiting IS NULL OR e.id = ANY (p_waiting) THEN 'replace' END);
      END IF;
      v_new := array_remove(v_new, e.id);
    END LOOP;
  END IF;
  PERFORM "hookonce_released_platform".add_messages(p_tenant, p_source, p_messages, p_cut_overs);
  RETURN "hookonce_released_platform".check_commit();
END $$;

CREATE FUNCTION "hookonce_released_platform".take_once_key_if_free(p_tenant text, p_key text, p_source text, p_id text, p_cut_overs text[])
RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  v_erased text := '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex');
  v_is_free boolean;
BEGIN
  INSERT INTO "hookonce_released_platform".once_keys (tenant, shard_key, key, source, event_id, cut_overs)
  VALUES (p_tenant, v_shard, p_key, p_source, p_id, p_cut_overs::text[]) ON CONFLICT DO NOTHING;
  IF NOT FOUND THEN
    RETURN false;
  ELSIF current_setting('transaction_isolation') = 'read committed' THEN
    PERFORM FROM "hookonce_released_platform".once_keys WHERE key = v_erased AND tenant = p_tenant AND shard_key = v_shard;
    v_is_free := NOT FOUND;
    IF v_is_free THEN
      RETURN true;
    END IF;
  ELSE
    INSERT INTO "hookonce_released_platform".once_keys (tenant, shard_key, key) VALUES (p_tenant, v_shard, v_erased) ON CONFLICT DO NOTHING;
    v_is_free := FOUND;
  END IF;
  DELETE FROM "hookonce_released_platform".once_keys WHERE key = CASE WHEN v_is_free THEN v_erased ELSE p_key END AND tenant = p_tenant AND shard_key = v_shard;
  RETURN v_is_free;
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
  p_tenant text, p_source text, p_key text, p_time numeric, p_scale text, p_version bigint, p_event jsonb, p_cut_overs text[]
) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
BEGIN
  IF p_version = 0 THEN
    INSERT INTO "hookonce_released_platform".latest_keys (tenant, shard_key, source, key, time_ns, scale, version, events, cut_overs)
    VALUES (p_tenant, v_shard, p_source, p_key, p_time, p_scale, 1, jsonb_build_array(p_event), p_cut_overs) ON CONFLICT DO NOTHING;
    -- As with a `once` key, only an insert finds an erased form that is newer than the snapshot. It then raises.
    IF FOUND AND current_setting('transaction_isolation') <> 'read committed' THEN
      INSERT INTO "hookonce_released_platform".latest_keys (tenant, shard_key, source, key, time_ns, version, events)
      VALUES (p_tenant, v_shard, p_source, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex'), 0, 0, '[]') ON CONFLICT DO NOTHING;
      DELETE FROM "hookonce_released_platform".latest_keys WHERE source = p_source AND key = '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex') AND tenant = p_tenant AND shard_key = v_shard AND version = 0;
    END IF;
  ELSE
    UPDATE "hookonce_released_platform".latest_keys SET
      time_ns = p_time, scale = p_scale, version = p_version + 1,
      events = CASE WHEN time_ns <> p_time OR scale IS DISTINCT FROM p_scale THEN '[]'
                    WHEN jsonb_array_length(events) < 50 THEN events ELSE events - 1 END || jsonb_build_array(p_event)
    WHERE source = p_source AND key = ANY (ARRAY[p_key, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex')]) AND tenant = p_tenant AND shard_key = v_shard AND version = p_version;
  END IF;
  IF NOT FOUND THEN
    RAISE 'Another attempt moved this latest key first.' USING ERRCODE = 'serialization_failure';
  END IF;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released_platform".narrower_handler(a text, b text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
  SELECT CASE WHEN a IS NULL OR (a LIKE '%*' AND (b NOT LIKE '%*' OR length(b) > length(a))) THEN b ELSE a END
$$;

CREATE FUNCTION "hookonce_released_platform".store_again(p_tenant text, p_source text, p_id text, p_type text, p_occurred_at timestamptz, p_headers text, p_body bytea, p_subjects bigint[], p_handler text, p_is_skipped boolean, p_leased_until timestamptz, p_arrived_at timestamptz) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  e record;
BEGIN
  SELECT status, reason, result, (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) OR p_is_skipped
    OR (due_at <= v_now AND handler IS NOT DISTINCT FROM "hookonce_released_platform".narrower_handler(handler, p_handler)) AS stays
  INTO e FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard;
  IF e.stays IS NOT TRUE THEN
    SELECT status, reason, result, (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) OR (status <> 'skipped' AND updated_at > p_arrived_at) AS stays
    INTO e FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard FOR UPDATE;
  END IF;
  IF e.status IS NULL THEN
    RETURN NULL;
  ELSIF e.stays THEN
    RETURN json_build_object('isCopy', true, 'state', e);
  END IF;
  UPDATE "hookonce_released_platform".events SET
    type = CASE WHEN status = 'skipped' THEN p_type ELSE type END, occurred_at = CASE WHEN status = 'skipped' THEN p_occurred_at ELSE occurred_at END,
    headers = CASE WHEN status = 'skipped' THEN p_headers ELSE headers END, payload = CASE WHEN status = 'skipped' THEN p_body ELSE payload END, subjects = CASE WHEN status = 'skipped' THEN p_subjects ELSE subjects END,
    handler = CASE WHEN type = p_type THEN "hookonce_released_platform".narrower_handler(handler, p_handler) WHEN status = 'skipped' THEN p_handler ELSE handler END,
    status = 'pending', reason = NULL, backoff_until = greatest(backoff_until, due_at), due_at = v_now,
    leased_until = coalesce(
      leased_until, CASE WHEN p_handler = "hookonce_released_platform".narrower_handler(handler, p_handler) THEN p_leased_until END),
    updated_at = v_now
  WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard;
  v_answer := json_build_object(
    'isCopy', e.status = 'pending', 'state', json_build_object('status', 'pending', 'reason', NULL, 'result', NULL));
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".insert_events(
  p_tenant text, p_source text, p_events json, p_bodies bytea, p_cut_overs text[], p_due_at timestamptz, p_leased_until timestamptz) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  v_new text[];
BEGIN
  WITH added AS (INSERT INTO "hookonce_released_platform".events (tenant, shard_key, source, id, type, occurred_at, headers, payload, subjects,
    status, reason, result, attempts, handler, cut_overs, due_at, leased_until) SELECT p_tenant, v_shard, p_source, r.id, r.type, r.time, r.headers, r.body, r.subjects::bigint[],
    r.status, r.reason, r.result, (r.status = 'completed')::int, r.handler, p_cut_overs,
    CASE WHEN r.status = 'pending' THEN p_due_at END, CASE WHEN r.status = 'pending' THEN p_leased_until END FROM (
    SELECT *, substr(p_bodies, start + 1, length) AS body FROM json_to_recordset(p_events) AS r(
      id text, type text, time timestamptz, headers text, subjects text, start int, length int,
      status text, reason text, result text, handler text, "ageMs" float8)) r WHERE headers IS NOT NULL ON CONFLICT DO NOTHING RETURNING id)
  SELECT ARRAY(SELECT id FROM added) INTO v_new;
  RETURN v_new;
END $$;

CREATE FUNCTION "hookonce_released_platform".store_events(
  p_tenant text, p_source text, p_events json, p_bodies bytea, p_count integer, p_changes text[], p_lease_ms float8,
  p_finds_earlier boolean) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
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
  v_new := "hookonce_released_platform".insert_events(p_tenant, p_source, p_events, p_bodies, v_cut_overs, v_now, v_lease_end);
  IF cardinality(v_new) = p_count THEN
    RETURN NULL;
  END IF;

  FOR e IN SELECT * FROM (
    SELECT *, substr(p_bodies, start + 1, length) AS body FROM json_to_recordset(p_events) AS r(
      id text, type text, time timestamptz, headers text, subjects text, start int, length int,
      status text, reason text, result text, handler text, "ageMs" float8)) packed LOOP
    v_one := NULL;
    IF e.id <> ALL (v_new) THEN
      -- An outdated process cannot store an event under a key that another has got since the cut-over.
      IF v_cut_overs IS NOT NULL AND EXISTS (
        SELECT FROM "hookonce_released_platform".events WHERE source = p_source AND id = e.id AND tenant = p_tenant AND shard_key = v_shard
          AND NOT cut_overs <@ v_cut_overs AND payload <> e.body) THEN
        RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
      END IF;
      IF p_finds_earlier AND v_cut_overs <> '{}' THEN
        v_one := '{"earlier":' || "hookonce_released_platform".find_earlier_events(p_tenant, p_source, e.id, NULL, v_cut_overs)
          || ',"changes":' || to_json(v_cut_overs) || '}';
      END IF;
      v_one := coalesce(v_one, "hookonce_released_platform".store_again(p_tenant, p_source, e.id, e.type, e.time, e.headers, e.body, e.subjects::bigint[],
        e.handler, e.reason IS NOT NULL, v_lease_end, statement_timestamp() - e."ageMs" * interval '1 millisecond'));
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
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  v_changes text[];
BEGIN
  SELECT changes INTO v_changes FROM "hookonce_released_platform".cut_overs WHERE source = p_source;
  RETURN (
    SELECT json_agg((SELECT to_json(ARRAY[status, reason, result]) FROM "hookonce_released_platform".events
                     WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled'))
                       AND (v_changes IS NULL OR (cut_overs @> v_changes AND p_changes @> v_changes))))
    FROM json_array_elements_text(p_ids) AS p_id);
END $$;

CREATE FUNCTION "hookonce_released_platform".list_new_event_groups(p_since bigint, p_limit integer) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off SET TimeZone = 'UTC' AS $$
BEGIN
  RETURN (
    SELECT json_build_object(
      'groups', coalesce(json_agg(json_build_object('source', source, 'type', type, 'tenant', tenant, 'handler', handler, 'waitsFor', waits_for, 'dueAt', round(extract(epoch FROM due_at) * 1000000)::bigint)) FILTER (WHERE NOT false), '[]'),
      'rows', coalesce(sum(rows), 0), 'last', NULL, 'now', round(extract(epoch FROM now()) * 1000000)::bigint, 'tookMs', extract(epoch FROM clock_timestamp() - statement_timestamp()) * 1000)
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
      CASE WHEN due_at <= now() AND NOT false THEN json_build_object('source', source, 'type', type, 'tenant', tenant, 'handler', handler, 'waitsFor', waits_for, 'dueAt', round(extract(epoch FROM due_at) * 1000000)::bigint) END
    INTO v_last, v_group FROM "hookonce_released_platform".events
    WHERE due_at IS NOT NULL AND (source,type,tenant,hashtextextended(coalesce(handler, '') || chr(10) || coalesce(waits_for, ''), 0)) > (v_last[1]::text,v_last[2]::text,v_last[3]::text,v_last[4]::bigint) ORDER BY source,type,tenant,hashtextextended(coalesce(handler, '') || chr(10) || coalesce(waits_for, ''), 0), due_at LIMIT 1;
    EXIT WHEN NOT FOUND;
    CONTINUE WHEN v_group IS NULL;
    v_groups := array_append(v_groups, v_group);
  END LOOP;
  RETURN json_build_object('groups', v_groups, 'last', v_last, 'now', round(extract(epoch FROM now()) * 1000000)::bigint, 'tookMs', extract(epoch FROM clock_timestamp() - statement_timestamp()) * 1000);
END $$;

CREATE FUNCTION "hookonce_released_platform".list_new_message_groups(p_since bigint, p_limit integer) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off SET TimeZone = 'UTC' AS $$
BEGIN
  RETURN (
    SELECT json_build_object(
      'groups', coalesce(json_agg(json_build_object('kind', kind, 'tenant', tenant, 'dueAt', round(extract(epoch FROM due_at) * 1000000)::bigint)) FILTER (WHERE NOT (((SELECT at FROM "hookonce_released_platform".marks WHERE name = 'paused ' || kind) > now()) IS TRUE OR ((SELECT at FROM "hookonce_released_platform".marks WHERE name = 'paused ' || kind || chr(10) || tenant) > now()) IS TRUE)), '[]'),
      'rows', coalesce(sum(rows), 0), 'last', NULL, 'now', round(extract(epoch FROM now()) * 1000000)::bigint, 'tookMs', extract(epoch FROM clock_timestamp() - statement_timestamp()) * 1000)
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
      CASE WHEN due_at <= now() AND NOT (((SELECT at FROM "hookonce_released_platform".marks WHERE name = 'paused ' || kind) > now()) IS TRUE OR ((SELECT at FROM "hookonce_released_platform".marks WHERE name = 'paused ' || kind || chr(10) || tenant) > now()) IS TRUE) THEN json_build_object('kind', kind, 'tenant', tenant, 'dueAt', round(extract(epoch FROM due_at) * 1000000)::bigint) END
    INTO v_last, v_group FROM "hookonce_released_platform".messages
    WHERE due_at IS NOT NULL AND (kind,tenant) > (v_last[1]::text,v_last[2]::text) ORDER BY kind,tenant, due_at LIMIT 1;
    EXIT WHEN NOT FOUND;
    CONTINUE WHEN v_group IS NULL;
    v_groups := array_append(v_groups, v_group);
  END LOOP;
  RETURN json_build_object('groups', v_groups, 'last', v_last, 'now', round(extract(epoch FROM now()) * 1000000)::bigint, 'tookMs', extract(epoch FROM clock_timestamp() - statement_timestamp()) * 1000);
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
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  v_lease uuid;
  r record;
  due record;
BEGIN
  IF EXISTS (SELECT FROM "hookonce_released_platform".cut_overs WHERE source = p_source AND NOT changes <@ p_changes) THEN
    RETURN '{"rows":[],"dueAts":[],"isOutdated":true}';
  END IF;
  FOR due IN
    SELECT id, octet_length(payload) AS size FROM "hookonce_released_platform".events WHERE source = p_source AND type = p_type AND tenant = p_tenant AND shard_key = v_shard
      AND hashtextextended(coalesce(handler, '') || chr(10) || coalesce(waits_for, ''), 0) = hashtextextended(coalesce(p_handler, '') || chr(10) || coalesce(p_waits_for, ''), 0)
      AND handler IS NOT DISTINCT FROM p_handler AND "hookonce_released_platform".nobody_has_event(tenant, source, id, leased_until) AND due_at BETWEEN v_from AND now()
      AND (postponements = 0 OR updated_at < coalesce(p_postponed_before, now() - interval '1 second')) AND (p_free_bytes > 0 OR octet_length(payload) <= 262144)
    ORDER BY due_at LIMIT p_limit FOR UPDATE SKIP LOCKED
  LOOP
    UPDATE "hookonce_released_platform".events SET leased_until = v_now + p_lease_ms * interval '1 millisecond',
      crashes = crashes + (leased_until IS NOT NULL AND (crashes < p_crashes_to_suspect OR ran_alone))::int, ran_alone = false
    WHERE source = p_source AND id = due.id AND tenant = p_tenant AND shard_key = v_shard AND (status = 'pending' AND (leased_until > v_now) IS NOT TRUE) IS TRUE RETURNING * INTO r;
    CONTINUE WHEN NOT FOUND;
    v_rows := array_append(v_rows, json_build_object('tenant', r.tenant, 'source', r.source, 'id', r.id, 'type', r.type, 'occurredAt', r.occurred_at, 'headers', r.headers,
      'body', encode(r.payload, 'base64'), 'crashes', r.crashes, 'dueAt', round(extract(epoch FROM r.due_at) * 1000000)::bigint));
    v_bytes := v_bytes + due.size;
    EXIT WHEN v_bytes >= greatest(p_free_bytes, 262144);
  END LOOP;
  RETURN json_build_object('rows', v_rows, 'dueAts', ARRAY(
    SELECT round(extract(epoch FROM due_at) * 1000000)::bigint FROM "hookonce_released_platform".events WHERE source = p_source AND type = p_type AND tenant = p_tenant AND shard_key = v_shard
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
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  v_lease uuid;
  r record;
  due record;
BEGIN
  IF ((SELECT at FROM "hookonce_released_platform".marks WHERE name = 'paused ' || p_kind) > now()) IS TRUE OR ((SELECT at FROM "hookonce_released_platform".marks WHERE name = 'paused ' || p_kind || chr(10) || p_tenant) > now()) IS TRUE THEN
    RETURN json_build_object('rows', v_rows, 'dueAts', v_rows, 'typePausedMs', greatest(0, ceil(extract(epoch FROM (SELECT at FROM "hookonce_released_platform".marks WHERE name = 'paused ' || p_kind) - now()) * 1000)));
  END IF;
  FOR due IN
    SELECT id, octet_length(payload) AS size FROM "hookonce_released_platform".messages WHERE kind = p_kind AND tenant = p_tenant AND shard_key = v_shard AND (leased_until > now()) IS NOT TRUE AND id <> ALL (p_except_ids) AND due_at BETWEEN v_from AND now()
      AND (postponements = 0 OR updated_at < coalesce(p_postponed_before, now() - interval '1 second')) AND (p_free_bytes > 0 OR octet_length(payload) <= 262144)
    ORDER BY due_at LIMIT p_limit FOR UPDATE SKIP LOCKED
  LOOP
    v_lease := gen_random_uuid();
    UPDATE "hookonce_released_platform".messages SET
      lease = v_lease, leased_until = v_now + p_lease_ms * interval '1 millisecond',
      crashes = crashes + (leased_until IS NOT NULL AND (crashes < p_crashes_to_suspect OR ran_alone))::int, ran_alone = false,
      attempts = attempts + (leased_until IS NULL OR (crashes < p_crashes_to_suspect OR ran_alone))::int,
      due_since = CASE WHEN postponements > 0 THEN coalesce(due_since, due_at) ELSE due_at END,
      first_tried_at = coalesce(first_tried_at, v_now)
    WHERE id = due.id AND tenant = p_tenant AND shard_key = v_shard AND (status = 'pending' AND (leased_until > v_now) IS NOT TRUE) IS TRUE RETURNING * INTO r;
    CONTINUE WHEN NOT FOUND;
    v_rows := array_append(v_rows, json_build_object('tenant', r.tenant, 'id', r.id, 'lease', r.lease, 'kind', r.kind, 'payload', r.payload, 'attempts', r.attempts, 'crashes', r.crashes,
      'postponements', r.postponements, 'source', r.source, 'eventId', r.event_id, 'dueAt', round(extract(epoch FROM r.due_at) * 1000000)::bigint,
      'startsWindow', r.first_tried_at = v_now, 'dueForMs', round(extract(epoch FROM v_now - r.due_since) * 1000),
      'triedForMs', round(extract(epoch FROM v_now - r.first_tried_at) * 1000)));
    v_bytes := v_bytes + due.size;
    EXIT WHEN v_bytes >= greatest(p_free_bytes, 262144);
  END LOOP;
  RETURN json_build_object('rows', v_rows, 'dueAts', ARRAY(
    SELECT round(extract(epoch FROM due_at) * 1000000)::bigint FROM "hookonce_released_platform".messages WHERE kind = p_kind AND tenant = p_tenant AND shard_key = v_shard AND (leased_until > now()) IS NOT TRUE AND id <> ALL (p_except_ids) AND due_at BETWEEN v_from AND now()
      AND (postponements = 0 OR updated_at < coalesce(p_postponed_before, now() - interval '1 second')) ORDER BY due_at LIMIT 10));
END $$;

CREATE FUNCTION "hookonce_released_platform".action_entry(action text, origin text, id text, at timestamptz) RETURNS jsonb LANGUAGE sql STABLE AS $$
  SELECT jsonb_strip_nulls(jsonb_build_object('action', action, 'origin', origin, 'at', at, 'id', id))
$$;

CREATE FUNCTION "hookonce_released_platform".store_and_lock_event(p_tenant text, p_source text, p_id text, p_type text, p_occurred_at timestamptz, p_headers text, p_body bytea, p_subjects bigint[], p_cut_overs text[]) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  v_row record;
BEGIN
  -- The attempt's rollback may have let a cut-over settle, after which another event can be running under this key.
  PERFORM pg_advisory_xact_lock_shared("hookonce_released_platform".source_lock(p_source));
  IF EXISTS (SELECT FROM "hookonce_released_platform".cut_overs
             WHERE source = p_source AND is_settled AND provider_retries AND NOT changes <@ coalesce(p_cut_overs, '{}')) THEN
    RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
  END IF;
  INSERT INTO "hookonce_released_platform".events AS e (
    tenant, shard_key, source, id, type, occurred_at, headers, payload, subjects, status, due_at, cut_overs)
  VALUES (p_tenant, v_shard, p_source, p_id, p_type, p_occurred_at, p_headers, p_body, p_subjects, 'pending', v_now, p_cut_overs)
  ON CONFLICT ON CONSTRAINT events_pkey DO UPDATE SET alerted = e.alerted
  RETURNING status, reason, result, attempts, alerted, postponements, postponed_since, cut_overs,
    greatest(backoff_until, due_at) AS backoff_end INTO v_row;
  IF NOT v_row.cut_overs <@ coalesce(p_cut_overs, '{}') THEN
    RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
  END IF;
  -- A store takes no lock on its source, so a cut-over may have settled without seeing this row. Claims must look for it.
  IF p_cut_overs IS NOT NULL AND (v_row.cut_overs @> p_cut_overs) IS NOT TRUE THEN
    IF EXISTS (SELECT FROM "hookonce_released_platform".cut_overs WHERE source = p_source AND NOT had_events) THEN
      UPDATE "hookonce_released_platform".cut_overs SET had_events = true WHERE source = p_source;
    END IF;
  END IF;
  v_now := clock_timestamp();
  v_answer := json_build_object(
    'status', v_row.status, 'reason', v_row.reason, 'result', v_row.result, 'attempts', v_row.attempts,
    'alerted', v_row.alerted, 'isDuringBackoff', coalesce(v_row.backoff_end > v_now, false), 'postponements', v_row.postponements,
    'postponedMs', coalesce(round(extract(epoch FROM v_now - v_row.postponed_since) * 1000), 0));
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".record_failure(p_tenant text, p_source text, p_id text, p_type text, p_occurred_at timestamptz, p_headers text, p_body bytea, p_subjects bigint[],
  p_handler text, p_status text, p_attempts integer, p_failures integer, p_postponements integer, p_delay_ms float8, p_error jsonb) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  v_due_at timestamptz := v_now + p_delay_ms * interval '1 millisecond'; v_error jsonb := p_error || jsonb_build_object('at', v_now);
BEGIN
  UPDATE "hookonce_released_platform".events SET
    type = CASE WHEN status = 'skipped' THEN p_type ELSE type END, occurred_at = CASE WHEN status = 'skipped' THEN p_occurred_at ELSE occurred_at END,
    headers = CASE WHEN status = 'skipped' THEN p_headers ELSE headers END, payload = CASE WHEN status = 'skipped' THEN p_body ELSE payload END, subjects = CASE WHEN status = 'skipped' THEN p_subjects ELSE subjects END,
    handler = CASE WHEN type = p_type THEN "hookonce_released_platform".narrower_handler(handler, p_handler) WHEN status = 'skipped' THEN p_handler ELSE handler END,
    status = p_status, reason = CASE WHEN p_status = 'skipped' THEN 'handler' END,
    attempts = p_attempts, failures = failures + p_failures, postponements = p_postponements,
    postponed_since = CASE WHEN p_postponements > 0 THEN coalesce(postponed_since, v_now) END,
    due_at = CASE WHEN p_status = 'pending' THEN coalesce(v_due_at, backoff_until, due_at, v_now) END,
    errors = "hookonce_released_platform".append_entry(errors, v_error, 25), alerted = (p_status = 'failed'), backoff_until = NULL, leased_until = NULL, waits_for = NULL, crashes = 0, updated_at = v_now
  WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND NOT (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled'));
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".mark_event_alone(p_tenant text, p_source text, p_id text, p_lease_ms float8) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
BEGIN
  UPDATE "hookonce_released_platform".events SET ran_alone = true, leased_until = v_now + p_lease_ms * interval '1 millisecond'
  WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND leased_until IS NOT NULL;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".put_events_back(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  r record; v_count integer := 0; 
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, lock text, "position" integer) LOOP
    UPDATE "hookonce_released_platform".events SET leased_until = NULL, waits_for = r.lock,
      due_at = greatest(due_at, now() + r."position" * interval '1 microsecond')
    WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard AND leased_until IS NOT NULL;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".add_duplicates(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  r record; v_count integer := 0; 
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, count integer, differing integer) LOOP
    UPDATE "hookonce_released_platform".events SET duplicates = least(duplicates::bigint + r.count, 2147483647),
      differing_duplicates = nullif(least(coalesce(differing_duplicates, 0)::bigint + coalesce(r.differing, 0), 2147483647), 0)
    WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".retry_events(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  r record; v_count integer := 0; 
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, "updatedAt" timestamptz, origin text, "actionId" text, handler text, "isBulk" boolean) LOOP
    PERFORM FROM "hookonce_released_platform".events WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard AND updated_at = r."updatedAt" FOR UPDATE SKIP LOCKED;
    CONTINUE WHEN NOT FOUND;
    v_now := clock_timestamp();
    UPDATE "hookonce_released_platform".events SET
      status = 'pending', reason = NULL, attempts = 0, postponements = 0, postponed_since = NULL, crashes = 0,
      due_at = least(due_at, v_now), backoff_until = NULL, alerted = false, handler = r.handler,
      waits_for = CASE WHEN r."isBulk" THEN coalesce(waits_for, 'backlog') ELSE nullif(waits_for, 'backlog') END,
      is_confirmed = is_confirmed OR (NOT r."isBulk" AND errors -> -1 ->> 'code' = 'unknown_history') IS TRUE,
      actions = "hookonce_released_platform".append_entry(actions, "hookonce_released_platform".action_entry('retry', r.origin, r."actionId", v_now), 100), updated_at = v_now
    WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard AND status <> 'completed' AND payload IS NOT NULL;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".skip_events(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  r record; v_count integer := 0; 
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, "updatedAt" timestamptz, origin text, "actionId" text) LOOP
    PERFORM FROM "hookonce_released_platform".events WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard AND updated_at = r."updatedAt" FOR UPDATE SKIP LOCKED;
    CONTINUE WHEN NOT FOUND;
    UPDATE "hookonce_released_platform".events SET
      status = 'skipped', reason = CASE WHEN (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) THEN reason ELSE 'manual' END, due_at = NULL, backoff_until = NULL, leased_until = NULL, waits_for = NULL, crashes = 0,
      actions = "hookonce_released_platform".append_entry(actions, "hookonce_released_platform".action_entry('skip', r.origin, r."actionId", v_now), 100), updated_at = v_now
    WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard AND status <> 'completed';
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".drop_event_payloads(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  r record; v_count integer := 0; 
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, "updatedAt" timestamptz) LOOP
    UPDATE "hookonce_released_platform".events SET payload = NULL, headers = NULL
    WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard AND updated_at = r."updatedAt" AND payload IS NOT NULL;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".delete_events(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  r record; v_time timestamptz; v_sources text[]; v_times timestamptz[]; v_count integer := 0;
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, "updatedAt" timestamptz) LOOP
    DELETE FROM "hookonce_released_platform".events WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard AND updated_at = r."updatedAt" AND payload IS NULL
    RETURNING least(coalesce(occurred_at, received_at), v_now) INTO v_time;
    CONTINUE WHEN NOT FOUND;
    DELETE FROM "hookonce_released_platform".event_aliases WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard;
    v_count := v_count + 1;
    v_sources := v_sources || r.source;
    v_times := v_times || v_time;
  END LOOP;
  FOR r IN SELECT source, max(at) AS at FROM unnest(v_sources, v_times) AS deleted(source, at) GROUP BY 1 ORDER BY 1 LOOP
    INSERT INTO "hookonce_released_platform".marks AS m (name, at) VALUES ('forgotten ' || r.source, r.at)
    ON CONFLICT (name) DO UPDATE SET at = excluded.at WHERE m.at < excluded.at;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".import_events(p_tenant text, p_source text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  r record; v_time timestamptz; v_times timestamptz[] := '{}';
BEGIN
  -- Otherwise a cut-over could settle without having seen these rows, and no claim would look for them.
  PERFORM pg_advisory_xact_lock_shared("hookonce_released_platform".source_lock(p_source));
  UPDATE "hookonce_released_platform".cut_overs SET had_events = true WHERE source = p_source AND NOT had_events;
  FOR r IN SELECT DISTINCT ON (id) * FROM json_to_recordset(p_rows) AS given(id text, type text, at timestamptz) ORDER BY id LOOP
    INSERT INTO "hookonce_released_platform".events AS e (tenant, shard_key, source, id, type, status, received_at)
    VALUES (p_tenant, v_shard, p_source, r.id, r.type, 'completed', r.at)
    ON CONFLICT ON CONSTRAINT events_pkey DO UPDATE SET
      status = 'completed', reason = NULL, attempts = 0, due_at = NULL, backoff_until = NULL, leased_until = NULL, waits_for = NULL, crashes = 0, updated_at = v_now
    WHERE NOT (e.status = 'completed' OR (e.status = 'skipped' AND e.reason <> 'unhandled')) RETURNING received_at INTO v_time;
    CONTINUE WHEN NOT FOUND;
    v_times := v_times || v_time;
  END LOOP;
  FOR v_time IN SELECT DISTINCT date_trunc('hour', unnest(v_times), 'UTC') LOOP
    INSERT INTO "hookonce_released_platform".stale_hours (shard_key, hour) VALUES (v_shard, v_time);
  END LOOP;
  v_answer := cardinality(v_times);
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".add_aliases(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  r record; v_count integer := 0; 
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, alias text, "isNewId" boolean) LOOP
    PERFORM FROM "hookonce_released_platform".events WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard;
    CONTINUE WHEN NOT FOUND;
    INSERT INTO "hookonce_released_platform".event_aliases (tenant, shard_key, source, id, alias, new_id)
    VALUES (p_tenant, v_shard, r.source, r.id, sha256(convert_to(r.alias, 'UTF8')), CASE WHEN r."isNewId" THEN r.alias END) ON CONFLICT DO NOTHING;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".find_aliased_ids(p_tenant text, p_source text, p_alias text) RETURNS SETOF text
LANGUAGE plpgsql STABLE ROWS 1 SET enable_seqscan = off AS $$
DECLARE
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  v_alias bytea := sha256(convert_to(p_alias, 'UTF8'));
BEGIN
  RETURN QUERY SELECT id FROM "hookonce_released_platform".event_aliases
  WHERE source = p_source AND alias = v_alias AND tenant = p_tenant AND shard_key = v_shard LIMIT 5;
END $$;

CREATE FUNCTION "hookonce_released_platform".find_aliased_events(p_tenant text, p_source text, p_id text, p_earlier_ids text[]) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
BEGIN
  SELECT json_agg(e) INTO v_answer
  FROM (SELECT DISTINCT i, t
        FROM unnest(p_id || p_earlier_ids) one, unnest(ARRAY['', p_tenant]) t, "hookonce_released_platform".find_aliased_ids(t, p_source, one) i
        WHERE (i, t) <> (p_id, p_tenant)) wanted,
    "hookonce_released_platform".read_earlier_event(t, p_source, i) e
  WHERE e IS NOT NULL;
  IF v_answer IS NOT NULL THEN
    v_answer := v_answer::jsonb || coalesce("hookonce_released_platform".read_earlier_event(p_tenant, p_source, p_id)::jsonb, '[]');
  END IF;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".resolve_event_id(p_tenant text, p_source text, p_id text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
BEGIN
  IF NOT EXISTS (SELECT FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard) THEN
    SELECT min(id) INTO v_answer FROM "hookonce_released_platform".event_aliases
    WHERE source = p_source AND alias = sha256(convert_to(p_id, 'UTF8')) AND tenant = p_tenant AND shard_key = v_shard HAVING count(*) = 1;
  END IF;
  v_answer := coalesce(v_answer, p_id);
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".read_rows_to_alias(p_source text, p_changes text[], p_id_changes text[], p_limit integer, p_max_bytes integer) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  e record; v_from text[]; v_to text[]; v_rows json[] := '{}'; v_bytes bigint := 0;
BEGIN
  SELECT aliased_to INTO v_from FROM "hookonce_released_platform".cut_overs WHERE source = p_source AND changes <@ p_changes;
  IF v_from IS NULL THEN
    RETURN NULL;
  END IF;
  FOR e IN SELECT * FROM "hookonce_released_platform".events WHERE source = p_source AND (id, tenant) > (v_from[1], v_from[2])
           ORDER BY id, tenant LIMIT p_limit LOOP
    v_to := ARRAY[e.id, e.tenant];
    CONTINUE WHEN e.payload IS NULL OR e.cut_overs @> p_id_changes;
    v_rows := v_rows || json_build_object('tenant', e.tenant, 'id', e.id, 'headers', e.headers, 'body', encode(e.payload, 'base64'));
    v_bytes := v_bytes + octet_length(e.payload);
    EXIT WHEN v_bytes > p_max_bytes;
  END LOOP;
  v_answer := json_build_object('from', v_from, 'to', v_to, 'rows', v_rows);
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".renew_message_lease(p_tenant text, p_id uuid, p_lease uuid, p_lease_ms float8) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
BEGIN
  UPDATE "hookonce_released_platform".messages SET leased_until = v_now + p_lease_ms * interval '1 millisecond' WHERE id = p_id AND tenant = p_tenant AND shard_key = v_shard AND lease = p_lease;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".mark_message_alone(p_tenant text, p_id uuid, p_lease uuid) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
BEGIN
  UPDATE "hookonce_released_platform".messages SET ran_alone = true WHERE id = p_id AND tenant = p_tenant AND shard_key = v_shard AND lease = p_lease;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".record_send(p_tenant text, p_id uuid, p_lease uuid, p_status text, p_delay_ms float8, p_error jsonb, p_is_postponed boolean, p_is_never_sent boolean) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  v_due_at timestamptz := v_now + p_delay_ms * interval '1 millisecond'; v_error jsonb := p_error || jsonb_build_object('at', v_now);
BEGIN
  UPDATE "hookonce_released_platform".messages SET
    status = CASE WHEN p_status = 'failed' AND attempts = 0 THEN 'pending' ELSE p_status END,
    due_at = CASE WHEN p_status = 'failed' AND attempts = 0 THEN due_at ELSE v_due_at END,
    errors = CASE WHEN p_error IS NULL THEN errors ELSE "hookonce_released_platform".append_entry(errors, v_error, 25) END,
    attempts = greatest(attempts - p_is_postponed::int, 0),
    postponements = CASE WHEN p_is_postponed THEN postponements + 1 ELSE 0 END,
    first_tried_at = CASE WHEN p_is_never_sent THEN NULL ELSE first_tried_at END,
    lease = NULL, leased_until = NULL, crashes = 0, updated_at = v_now
  WHERE id = p_id AND tenant = p_tenant AND shard_key = v_shard AND (lease = p_lease OR (p_status = 'sent' AND (status = 'pending' OR (status = 'skipped' AND actions -> -1 ->> 'action' = 'skip') IS TRUE)))
  RETURNING status INTO v_answer;
  v_answer := to_json(v_answer);
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".retry_messages(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  r record; v_count integer := 0; v_pauses text[];
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(id uuid, "updatedAt" timestamptz, origin text, "actionId" text) LOOP
    SELECT ARRAY['paused ' || kind, 'paused ' || kind || chr(10) || tenant] INTO v_pauses FROM "hookonce_released_platform".messages
    WHERE id = r.id AND tenant = p_tenant AND shard_key = v_shard AND updated_at = r."updatedAt";
    IF EXISTS (SELECT FROM "hookonce_released_platform".marks WHERE at > now() AND name = ANY (v_pauses)) THEN
      UPDATE "hookonce_released_platform".marks SET at = now() WHERE at > now() AND name = ANY (v_pauses);
    END IF;
    PERFORM FROM "hookonce_released_platform".messages WHERE id = r.id AND tenant = p_tenant AND shard_key = v_shard AND updated_at = r."updatedAt" FOR UPDATE SKIP LOCKED;
    CONTINUE WHEN NOT FOUND;
    v_now := clock_timestamp();
    UPDATE "hookonce_released_platform".messages SET
      status = 'pending', attempts = 0, postponements = 0, crashes = 0, first_tried_at = NULL,
      due_at = least(due_at, v_now), actions = "hookonce_released_platform".append_entry(actions, "hookonce_released_platform".action_entry('retry', r.origin, r."actionId", v_now), 100), updated_at = v_now
    WHERE id = r.id AND tenant = p_tenant AND shard_key = v_shard AND status <> 'sent' AND payload IS NOT NULL;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".skip_messages(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  r record; v_count integer := 0; 
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(id uuid, "updatedAt" timestamptz, origin text, "actionId" text) LOOP
    PERFORM FROM "hookonce_released_platform".messages WHERE id = r.id AND tenant = p_tenant AND shard_key = v_shard AND updated_at = r."updatedAt" FOR UPDATE SKIP LOCKED;
    CONTINUE WHEN NOT FOUND;
    UPDATE "hookonce_released_platform".messages SET
      status = 'skipped', due_at = NULL, lease = NULL, leased_until = NULL, crashes = 0, actions = "hookonce_released_platform".append_entry(actions, "hookonce_released_platform".action_entry('skip', r.origin, r."actionId", v_now), 100), updated_at = v_now
    WHERE id = r.id AND tenant = p_tenant AND shard_key = v_shard AND status <> 'sent' AND (leased_until > v_now) IS NOT TRUE;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".drop_message_payloads(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  r record; v_count integer := 0; 
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(id uuid, "updatedAt" timestamptz) LOOP
    UPDATE "hookonce_released_platform".messages SET payload = NULL WHERE id = r.id AND tenant = p_tenant AND shard_key = v_shard AND updated_at = r."updatedAt" AND payload IS NOT NULL;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".delete_messages(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  r record; v_count integer := 0; 
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(id uuid, "updatedAt" timestamptz) LOOP
    DELETE FROM "hookonce_released_platform".messages WHERE id = r.id AND tenant = p_tenant AND shard_key = v_shard AND updated_at = r."updatedAt" AND payload IS NULL;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".find_event(p_tenant text, p_source text, p_id text) RETURNS SETOF "hookonce_released_platform".events LANGUAGE plpgsql ROWS 10 SET enable_seqscan = off AS $$
DECLARE
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
BEGIN
  p_id := "hookonce_released_platform".resolve_event_id(p_tenant, p_source, p_id);
  RETURN QUERY SELECT * FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard ;
END $$;

CREATE FUNCTION "hookonce_released_platform".lock_event_row(p_tenant text, p_source text, p_id text) RETURNS SETOF "hookonce_released_platform".events LANGUAGE plpgsql ROWS 10 SET enable_seqscan = off AS $$
DECLARE
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
BEGIN
  p_id := "hookonce_released_platform".resolve_event_id(p_tenant, p_source, p_id);
  RETURN QUERY SELECT * FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard FOR UPDATE;
END $$;

CREATE FUNCTION "hookonce_released_platform".lock_message_row(p_id uuid) RETURNS SETOF "hookonce_released_platform".messages LANGUAGE plpgsql ROWS 10 SET enable_seqscan = off AS $$
DECLARE
  m record;
BEGIN
  FOR m IN SELECT shard_key FROM "hookonce_released_platform".messages WHERE id = p_id LOOP
    RETURN QUERY SELECT * FROM "hookonce_released_platform".messages WHERE id = p_id AND shard_key = m.shard_key FOR UPDATE;
  END LOOP;
END $$;

CREATE FUNCTION "hookonce_released_platform".list_sources() RETURNS SETOF text LANGUAGE plpgsql ROWS 10 SET enable_seqscan = off AS $$
DECLARE
  v_source text;
BEGIN
  SELECT min(source) INTO v_source FROM "hookonce_released_platform".events;
  WHILE v_source IS NOT NULL LOOP
    RETURN NEXT v_source;
    SELECT min(source) INTO v_source FROM "hookonce_released_platform".events WHERE source > v_source;
  END LOOP;
END $$;

CREATE FUNCTION "hookonce_released_platform".find_events_by_id(p_sources text[], p_ids text[]) RETURNS SETOF "hookonce_released_platform".events LANGUAGE plpgsql ROWS 10 SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_custom_plan AS $$
DECLARE
  
BEGIN
  RETURN QUERY SELECT e.* FROM unnest(p_sources) AS s(source) CROSS JOIN unnest(p_ids) AS i(id) JOIN "hookonce_released_platform".events e ON e.source = s.source AND e.id = i.id;
END $$;

CREATE FUNCTION "hookonce_released_platform".find_events_by_alias(p_sources text[], p_ids text[]) RETURNS SETOF "hookonce_released_platform".events LANGUAGE plpgsql ROWS 10 SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_custom_plan AS $$
DECLARE
  
BEGIN
  RETURN QUERY SELECT e.* FROM unnest(p_sources) AS s(source) CROSS JOIN unnest(p_ids) AS i(id)
    JOIN "hookonce_released_platform".event_aliases a ON a.source = s.source AND a.alias = sha256(convert_to(i.id, 'UTF8'))
    JOIN "hookonce_released_platform".events e ON e.source = a.source AND e.id = a.id AND e.tenant = a.tenant AND e.shard_key = a.shard_key;
END $$;

CREATE FUNCTION "hookonce_released_platform".find_aliases(p_tenant text, p_source text, p_id text) RETURNS SETOF bytea LANGUAGE plpgsql ROWS 10 SET enable_seqscan = off AS $$
DECLARE
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
BEGIN
  RETURN QUERY SELECT alias FROM "hookonce_released_platform".event_aliases WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard;
END $$;

CREATE FUNCTION "hookonce_released_platform".find_messages_of(p_tenants text[], p_sources text[], p_ids text[]) RETURNS TABLE (event_tenant text, tenant text,id uuid,kind text,key text,source text,event_id text,status text,attempts integer,errors jsonb,actions jsonb,created_at timestamptz,updated_at timestamptz,due_at timestamptz,payload text) LANGUAGE plpgsql ROWS 10 SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_custom_plan AS $$
DECLARE
  v_moved jsonb;
BEGIN
  SELECT jsonb_object_agg(e.source || chr(10) || e.id, e.tenant) INTO v_moved
  FROM unnest(p_tenants, p_sources, p_ids) AS given(tenant, source, id) JOIN "hookonce_released_platform".events e ON e.source = given.source AND e.id = given.id WHERE e.is_moved;
  RETURN QUERY SELECT given.tenant, m.tenant,m.id,m.kind,m.key,m.source,m.event_id,m.status,m.attempts,m.errors,m.actions,m.created_at,m.updated_at,m.due_at,m.payload
  FROM unnest(p_tenants, p_sources, p_ids) AS given(tenant, source, id) JOIN "hookonce_released_platform".messages m ON m.source = given.source AND m.event_id = given.id
  WHERE given.tenant = CASE WHEN m.tenant = '' AND (('tenants' = ANY (m.cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (m.cut_overs) AND m.source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released_platform".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE)
    THEN coalesce(v_moved ->> (m.source || chr(10) || m.event_id), '') ELSE m.tenant END;
END $$;

CREATE FUNCTION "hookonce_released_platform".find_writers(p_table text) RETURNS text[] LANGUAGE plpgsql AS $$
BEGIN
  RETURN ARRAY(SELECT virtualtransaction FROM pg_locks
    WHERE relation = format('%s.%I', '"hookonce_released_platform"', p_table)::regclass AND mode = 'RowExclusiveLock' AND pid <> pg_backend_pid()
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database()));
END $$;

CREATE FUNCTION "hookonce_released_platform".find_pause_end(p_kinds text[], p_since timestamptz) RETURNS timestamptz LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  r record;
BEGIN
  FOR r IN
    SELECT at, kind, CASE WHEN strpos(name, chr(10)) > 0 THEN split_part(name, chr(10), 2) END AS tenant
    FROM (SELECT *, split_part(substr(name, length('paused ') + 1), chr(10), 1) AS kind FROM "hookonce_released_platform".marks WHERE name LIKE 'paused %') pauses
    WHERE at > p_since AND kind = ANY (p_kinds) ORDER BY at
  LOOP
    IF r.tenant IS NULL THEN
      PERFORM FROM "hookonce_released_platform".messages WHERE kind = r.kind AND true AND due_at <= r.at LIMIT 1;
    ELSE
      PERFORM FROM "hookonce_released_platform".messages WHERE kind = r.kind AND tenant = r.tenant AND shard_key = "hookonce_released_platform".shard_key(r.tenant) AND due_at <= r.at LIMIT 1;
    END IF;
    IF FOUND THEN
      RETURN r.at;
    END IF;
  END LOOP;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released_platform".add_subjects(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  r record; v_count integer := 0; 
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, subjects bigint[]) LOOP
    UPDATE "hookonce_released_platform".events SET subjects = "hookonce_released_platform".array_union(subjects, r.subjects)
    WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard AND (subjects @> r.subjects) IS NOT TRUE;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".note_skip(p_tenant text, p_source text, p_id text, p_skipped_for text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
BEGIN
  UPDATE "hookonce_released_platform".events SET skipped_for = p_skipped_for WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".find_events_about(p_tenant text, p_subject bigint[]) RETURNS SETOF "hookonce_released_platform".events
LANGUAGE plpgsql STABLE ROWS 10 SET enable_seqscan = off SET jit = off AS $$
DECLARE
  v_source text;
  v_wanted bigint[];
  v_count integer;
BEGIN
  FOR v_source IN SELECT DISTINCT source FROM (SELECT tenant, source, cut_overs, subjects FROM "hookonce_released_platform".events WHERE subjects && p_subject OFFSET 0) e
      WHERE (p_tenant IS NULL OR (tenant = p_tenant OR (tenant = '' AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released_platform".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE)))) LOOP
    v_wanted := p_subject;
    LOOP
      v_count := cardinality(v_wanted);
      v_wanted := ARRAY(SELECT unnest(v_wanted) UNION SELECT unnest(subjects) | 1 FROM (SELECT tenant, source, cut_overs, subjects FROM "hookonce_released_platform".events WHERE subjects && v_wanted OFFSET 0) e
      WHERE (p_tenant IS NULL OR (tenant = p_tenant OR (tenant = '' AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released_platform".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE)))) AND source = v_source);
      EXIT WHEN cardinality(v_wanted) = v_count;
    END LOOP;
    RETURN QUERY SELECT * FROM (SELECT * FROM "hookonce_released_platform".events WHERE subjects && v_wanted OFFSET 0) e
      WHERE (p_tenant IS NULL OR (tenant = p_tenant OR (tenant = '' AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released_platform".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE)))) AND source = v_source;
  END LOOP;
END $$;

CREATE FUNCTION "hookonce_released_platform".find_key_taker(p_tenant text, p_key text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  k record;
BEGIN
  SELECT source, event_id INTO k FROM "hookonce_released_platform".once_keys WHERE key = ANY (ARRAY[p_key, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex')]) AND tenant = p_tenant AND shard_key = v_shard;
  IF NOT FOUND THEN
    SELECT source, event_id INTO k FROM "hookonce_released_platform".once_keys WHERE key = ANY (ARRAY[p_key, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex')])
      AND ((tenant = p_tenant OR (tenant = '' AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released_platform".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE))) OR (p_tenant = '' AND cut_overs IS NULL));
  END IF;
  IF k.source IS NOT NULL THEN
    v_answer := json_build_object('source', k.source, 'id', k.event_id);
  END IF;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".erase_events(p_tenant text, p_events json, p_origin text, p_is_dry_run boolean) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  r record; e record; v_count integer := 0; v_pending json[] := '{}';
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_events) AS given(tenant text, source text, id text) LOOP
    SELECT status, (actions @> '[{"action":"erase"}]') IS TRUE AS was_erased, '#' || encode(sha256(convert_to(skipped_for, 'UTF8')), 'hex') AS erased_key INTO e
    FROM "hookonce_released_platform".events WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard FOR UPDATE;
    CONTINUE WHEN NOT FOUND OR e.was_erased;
    IF e.status = 'pending' THEN
      v_pending := v_pending || json_build_object('source', r.source, 'id', r.id);
      CONTINUE;
    END IF;
    v_count := v_count + 1;
    CONTINUE WHEN p_is_dry_run;
    UPDATE "hookonce_released_platform".events SET
      payload = NULL, headers = NULL, result = NULL, errors = '[]', actions = "hookonce_released_platform".append_entry(actions, "hookonce_released_platform".action_entry('erase', p_origin, NULL, v_now), 100),
      skipped_for = CASE WHEN reason = 'stale' THEN skipped_for WHEN reason = 'once' THEN e.erased_key END,
      status = CASE WHEN status = 'failed' THEN 'skipped' ELSE status END,
      reason = CASE WHEN status = 'failed' OR reason = 'unhandled' THEN 'erased' ELSE reason END,
      backoff_until = NULL, leased_until = NULL, waits_for = NULL, crashes = 0, updated_at = CASE WHEN status = 'completed' THEN updated_at ELSE v_now END
    WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard;
  END LOOP;
  v_answer := json_build_object('count', v_count, 'pending', v_pending);
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".erase_messages(p_tenant text, p_events json, p_subject text, p_origin text, p_is_dry_run boolean)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  v_row record;
  v_ids uuid[];
  v_id uuid;
  v_erased json[] := '{}';
  v_pending uuid[] := '{}';
BEGIN
  v_ids := ARRAY(SELECT id FROM (SELECT m.* FROM (SELECT array_agg(tenant) AS tenants, array_agg(source) AS sources, array_agg(id) AS ids FROM json_to_recordset(p_events) AS given(tenant text, source text, id text)) keys,
    "hookonce_released_platform".find_messages_of(tenants, sources, ids) m) m WHERE tenant = p_tenant);
  IF p_subject IS NOT NULL THEN
    v_ids := v_ids || ARRAY(SELECT id FROM "hookonce_released_platform".messages m WHERE tenant = p_tenant AND shard_key = v_shard
      AND (CASE WHEN strpos(p_subject, '@') > 0 THEN lower(key COLLATE "default") ELSE key END COLLATE "C" = CASE WHEN strpos(p_subject, '@') > 0 THEN lower(p_subject COLLATE "default") ELSE p_subject END COLLATE "C" OR strpos(CASE WHEN strpos(p_subject, '@') > 0 THEN lower(payload COLLATE "default") ELSE payload END COLLATE "C", to_json(CASE WHEN strpos(p_subject, '@') > 0 THEN lower(p_subject COLLATE "default") ELSE p_subject END COLLATE "C")::text) > 0)
      AND (source IS NULL OR (NOT EXISTS (SELECT FROM "hookonce_released_platform".events e WHERE e.source = m.source AND e.id = m.event_id AND tenant = p_tenant AND shard_key = v_shard)
        AND NOT (tenant = '' AND (('tenants' = ANY (m.cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (m.cut_overs) AND m.source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released_platform".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE)
          AND source = ANY (ARRAY(SELECT c.source FROM "hookonce_released_platform".cut_overs c WHERE 'tenants' = ANY (c.changes)))))));
  END IF;
  FOR v_id IN SELECT unnest(v_ids) ORDER BY 1 LOOP
    SELECT kind, status, (actions @> '[{"action":"erase"}]') IS TRUE AS was_erased, '#' || encode(sha256(convert_to(key, 'UTF8')), 'hex') AS erased_key INTO v_row
    FROM "hookonce_released_platform".messages WHERE id = v_id AND tenant = p_tenant AND shard_key = v_shard FOR UPDATE;
    CONTINUE WHEN NOT FOUND;
    IF v_row.status = 'pending' THEN
      v_pending := v_pending || v_id;
      CONTINUE;
    END IF;
    v_erased := v_erased || json_build_object('id', v_id, 'kind', v_row.kind, 'isNew', NOT v_row.was_erased);
    CONTINUE WHEN p_is_dry_run OR v_row.was_erased;
    v_now := clock_timestamp();
    UPDATE "hookonce_released_platform".messages SET
      payload = NULL, errors = '[]', key = v_row.erased_key, actions = "hookonce_released_platform".append_entry(actions, "hookonce_released_platform".action_entry('erase', p_origin, NULL, v_now), 100),
      status = CASE WHEN status = 'failed' THEN 'skipped' ELSE status END, updated_at = v_now
    WHERE id = v_id AND tenant = p_tenant AND shard_key = v_shard;
  END LOOP;
  RETURN json_build_object('erased', v_erased, 'pending', v_pending);
END $$;

CREATE FUNCTION "hookonce_released_platform".find_keys_to_erase(p_tenant text, p_ids json, p_once_keys json, p_subject text)
RETURNS text LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
BEGIN
  RETURN (SELECT coalesce(json_agg(k), '[]') FROM (
    SELECT NULL AS source, key FROM "hookonce_released_platform".once_keys WHERE tenant = p_tenant AND shard_key = v_shard AND left(key, 1) <> '#' AND (strpos(CASE WHEN strpos(p_subject, '@') > 0 THEN lower(key COLLATE "default") ELSE key END COLLATE "C", to_json(CASE WHEN strpos(p_subject, '@') > 0 THEN lower(p_subject COLLATE "default") ELSE p_subject END COLLATE "C")::text) > 0
      OR '#' || encode(sha256(convert_to(key, 'UTF8')), 'hex') IN (SELECT json_array_elements_text(p_once_keys)) OR source || ' ' || encode(sha256(convert_to(event_id, 'UTF8')), 'hex') IN (SELECT json_array_elements_text(p_ids)))
    UNION ALL SELECT source, key FROM "hookonce_released_platform".latest_keys WHERE tenant = p_tenant AND shard_key = v_shard AND left(key, 1) <> '#'
      AND (strpos(CASE WHEN strpos(p_subject, '@') > 0 THEN lower(key COLLATE "default") ELSE key END COLLATE "C", to_json(CASE WHEN strpos(p_subject, '@') > 0 THEN lower(p_subject COLLATE "default") ELSE p_subject END COLLATE "C")::text) > 0 OR source || ' ' || encode(sha256(convert_to(events -> 0 ->> 'id', 'UTF8')), 'hex') IN (SELECT json_array_elements_text(p_ids)))) k);
END $$;

CREATE FUNCTION "hookonce_released_platform".erase_key(p_tenant text, p_source text, p_key text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  v_erased text := '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex');
BEGIN
  IF p_source IS NULL THEN
    IF EXISTS (SELECT FROM "hookonce_released_platform".once_keys WHERE tenant = p_tenant AND shard_key = v_shard AND key = v_erased) THEN
      DELETE FROM "hookonce_released_platform".once_keys WHERE tenant = p_tenant AND shard_key = v_shard AND key = p_key;
    END IF;
    UPDATE "hookonce_released_platform".once_keys SET key = v_erased WHERE tenant = p_tenant AND shard_key = v_shard AND key = p_key;
  ELSE
    IF EXISTS (SELECT FROM "hookonce_released_platform".latest_keys WHERE source = p_source AND tenant = p_tenant AND shard_key = v_shard AND key = v_erased) THEN
      DELETE FROM "hookonce_released_platform".latest_keys WHERE source = p_source AND tenant = p_tenant AND shard_key = v_shard AND key = p_key;
    END IF;
    UPDATE "hookonce_released_platform".latest_keys SET key = v_erased WHERE source = p_source AND tenant = p_tenant AND shard_key = v_shard AND key = p_key;
  END IF;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".has_replay_key(p_tenant text, p_source text, p_id text, p_name text) RETURNS boolean LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
DECLARE
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  v_key text := 'replay ' || encode(sha256(convert_to(json_build_array(p_name, p_source, p_id)::text, 'UTF8')), 'hex');
BEGIN
  RETURN EXISTS (SELECT FROM "hookonce_released_platform".once_keys WHERE key = ANY (ARRAY[v_key, '#' || encode(sha256(convert_to(v_key, 'UTF8')), 'hex')]) AND tenant = p_tenant AND shard_key = v_shard);
END $$;

CREATE FUNCTION "hookonce_released_platform".claim_replay(p_tenant text, p_source text, p_id text, p_received_at timestamptz, p_name text, p_keys jsonb, p_changes text[]) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  c record; e record; v_keys json;
BEGIN
  PERFORM pg_advisory_xact_lock_shared("hookonce_released_platform".source_lock(p_source));
  IF current_setting('transaction_isolation') <> 'read committed' OR current_setting('transaction_read_only') = 'on' THEN
    PERFORM "hookonce_released_platform".check_transaction();
  END IF;
  SELECT changes, had_history AS "hadHistory" INTO c FROM "hookonce_released_platform".cut_overs WHERE source = p_source;
  IF NOT c.changes <@ p_changes THEN
    RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
  END IF;
  v_keys := "hookonce_released_platform".claim_keys(p_tenant, p_source, p_keys, 'tenants' = ANY (c.changes));
  SELECT tenant, source, id, replays, payload IS NOT NULL AS has_payload INTO e FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND received_at = p_received_at AND status = 'completed';
  v_answer := json_build_object(
    'token', pg_current_xact_id()::text, 'keys', v_keys, 'cutOver', CASE WHEN c.changes IS NOT NULL THEN c END,
    'row', CASE WHEN FOUND THEN json_build_object('hasPayload', e.has_payload, 'wasReplayed', ((p_name = ANY (e.replays)) IS TRUE OR "hookonce_released_platform".has_replay_key(e.tenant, e.source, e.id, p_name))) END);
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".finish_replay(p_tenant text, p_source text, p_id text, p_received_at timestamptz, p_name text, p_cut_overs text, p_token text, p_messages text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
BEGIN
  PERFORM "hookonce_released_platform".confirm_claim(p_token);
  UPDATE "hookonce_released_platform".events SET replays = replays || p_name
  WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND received_at = p_received_at AND status = 'completed' AND (p_name = ANY (replays)) IS NOT TRUE AND (actions @> '[{"action":"erase"}]') IS NOT TRUE;
  IF NOT FOUND THEN
    RAISE 'The event was replayed, erased, moved or deleted meanwhile.' USING ERRCODE = 'serialization_failure';
  END IF;
  PERFORM "hookonce_released_platform".take_once_key(p_tenant, 'replay ' || encode(sha256(convert_to(json_build_array(p_name, p_source, p_id)::text, 'UTF8')), 'hex'), p_source, p_id, p_cut_overs::text[]);
  PERFORM "hookonce_released_platform".add_messages(p_tenant, p_source, p_messages, p_cut_overs);
  v_answer := "hookonce_released_platform".check_commit();
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".note_legacy_completion(p_tenant text, p_source text, p_id text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
BEGIN
  UPDATE "hookonce_released_platform".events SET attempts = 0 WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".count_hour_after(p_after timestamptz) RETURNS text LANGUAGE plpgsql SET jit = off AS $$
DECLARE
  v_is_locked boolean;
  v_counted_until timestamptz;
  v_hour timestamptz;
  v_end timestamptz;
  v "hookonce_released_platform".hourly_counts;
BEGIN
  -- Citus takes the lock on the node that has this table, whichever node the client has reached.
  SELECT pg_try_advisory_xact_lock(hashtextextended('"hookonce_released_platform"', 2)), coalesce(max(hour) + interval '1 hour', '-infinity')
  INTO v_is_locked, v_counted_until FROM "hookonce_released_platform".hourly_counts;
  IF NOT v_is_locked THEN
    RETURN NULL;
  END IF;
  v_hour := least(
    (SELECT min(hour) FROM "hookonce_released_platform".stale_hours WHERE hour > p_after),
    date_trunc('hour', (SELECT min(received_at) FROM "hookonce_released_platform".events WHERE received_at >= v_counted_until), 'UTC'));
  IF v_hour IS NULL OR v_hour > now() - interval '70 minutes' THEN
    RETURN NULL;
  END IF;
  v_end := v_hour + interval '1 hour';
  DELETE FROM "hookonce_released_platform".stale_hours WHERE hour = v_hour;
  SELECT v_hour, count(*) FILTER (WHERE e.status = 'completed'), count(*) FILTER (WHERE e.status = 'skipped'),
    count(*) FILTER (WHERE e.status = 'failed'), count(*) FILTER (WHERE e.status = 'pending'),
    coalesce(sum(e.duplicates), 0), coalesce(sum(e.failures), 0)
  INTO v FROM "hookonce_released_platform".events e WHERE received_at >= v_hour AND received_at < v_end;
  INSERT INTO "hookonce_released_platform".hourly_counts VALUES (v_hour, v.completed, v.skipped, v.failed, v.pending, v.duplicates, v.failed_attempts)
  ON CONFLICT (hour) DO UPDATE SET
    completed = excluded.completed, skipped = excluded.skipped, failed = excluded.failed, pending = excluded.pending,
    duplicates = excluded.duplicates, failed_attempts = excluded.failed_attempts;
  RETURN to_json(v_hour);
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released_platform".counts_since(p_since timestamptz) RETURNS TABLE (
  day date, completed bigint, skipped bigint, failed bigint, pending bigint, duplicates bigint, failed_attempts bigint
) LANGUAGE plpgsql STABLE SET jit = off AS $$
DECLARE
  v_first timestamptz := date_trunc('hour', p_since, 'UTC');
  v_unusable timestamptz[] := ARRAY(SELECT DISTINCT hour FROM "hookonce_released_platform".stale_hours WHERE hour >= p_since);
  v_counted_until timestamptz := (SELECT coalesce(max(hour) + interval '1 hour', '-infinity') FROM "hookonce_released_platform".hourly_counts);
  v_parts "hookonce_released_platform".hourly_counts[];
  v_part "hookonce_released_platform".hourly_counts;
  v_since timestamptz;
  v_until timestamptz;
BEGIN
  IF v_first < p_since THEN
    v_unusable := v_unusable || v_first;
  END IF;
  FOR v_since, v_until IN
    SELECT greatest(min(hour), p_since), max(hour) + interval '1 hour'
    FROM (SELECT hour, row_number() OVER (ORDER BY hour) FROM unnest(v_unusable) AS hour WHERE hour < v_counted_until) numbered
    GROUP BY hour - row_number * interval '1 hour'
    UNION ALL SELECT greatest(v_counted_until, p_since), 'infinity'
  LOOP
    FOR v_part IN
      SELECT min(received_at), count(*) FILTER (WHERE e.status = 'completed'), count(*) FILTER (WHERE e.status = 'skipped'),
    count(*) FILTER (WHERE e.status = 'failed'), count(*) FILTER (WHERE e.status = 'pending'),
    coalesce(sum(e.duplicates), 0), coalesce(sum(e.failures), 0)
      FROM "hookonce_released_platform".events e WHERE received_at >= v_since AND received_at < v_until GROUP BY (received_at AT TIME ZONE 'UTC')::date
    LOOP
      v_parts := v_parts || v_part;
    END LOOP;
  END LOOP;
  FOR v_part IN
    SELECT min(hour), sum(p.completed)::bigint,sum(p.skipped)::bigint,sum(p.failed)::bigint,sum(p.pending)::bigint,sum(p.duplicates)::bigint,sum(p.failed_attempts)::bigint FROM "hookonce_released_platform".hourly_counts p
    WHERE hour >= p_since AND hour < v_counted_until AND hour NOT IN (SELECT unnest(v_unusable)) GROUP BY (hour AT TIME ZONE 'UTC')::date
  LOOP
    v_parts := v_parts || v_part;
  END LOOP;
  RETURN QUERY SELECT (hour AT TIME ZONE 'UTC')::date, sum(p.completed)::bigint,sum(p.skipped)::bigint,sum(p.failed)::bigint,sum(p.pending)::bigint,sum(p.duplicates)::bigint,sum(p.failed_attempts)::bigint
  FROM unnest(v_parts) p GROUP BY 1 HAVING sum(p.completed + p.skipped + p.failed + p.pending) > 0;
END $$;

CREATE TABLE "hookonce_released_platform".dashboard_sessions (
  id      text COLLATE "C" PRIMARY KEY,
  ends_at timestamptz NOT NULL
);

CREATE FUNCTION "hookonce_released_platform".storable_name(p_name text) RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE
  v_units integer[];
  v_start text;
BEGIN
  IF NOT octet_length(p_name) > 500 THEN
    RETURN p_name;
  END IF;
  v_units := ARRAY(
    SELECT unit FROM unnest(string_to_array(p_name, NULL)) WITH ORDINALITY AS c(letter, place), ascii(letter) AS code,
      unnest(CASE WHEN code < 65536 THEN ARRAY[code] ELSE ARRAY[55232 + code / 1024, 56320 + code % 1024] END)
        WITH ORDINALITY AS u(unit, half)
    ORDER BY place, half);
  IF cardinality(v_units) <= 500 THEN
    RETURN p_name;
  END IF;
  v_start := left(p_name, (SELECT count(*) FROM unnest(v_units[1:199]) unit WHERE unit NOT BETWEEN 55296 AND 56319)::int);
  RETURN v_start || CASE WHEN v_units[199] BETWEEN 55296 AND 56319 THEN chr(65533) ELSE '' END || chr(8230) || '#' || (
    SELECT encode(sha256(string_agg(int2send(((unit % 256 * 256 + unit / 256 + 32768) % 65536 - 32768)::int2), '' ORDER BY place)), 'hex')
    FROM unnest(v_units) WITH ORDINALITY AS u(unit, place));
END $$;

CREATE FUNCTION "hookonce_released_platform".message_id(VARIADIC p_parts text[]) RETURNS uuid LANGUAGE sql STABLE AS $$
  SELECT (left(hex, 12) || '8' || substr(hex, 13, 3) || '8' || substr(hex, 16, 15))::uuid
  FROM encode(sha256(convert_to(array_to_json(p_parts)::text, 'UTF8')), 'hex') AS hex
$$;

CREATE FUNCTION "hookonce_released_platform".subject_hashes(p_subjects text[]) RETURNS text LANGUAGE plpgsql STABLE STRICT AS $$
DECLARE
  v_around text;
  v_id text;
  v_hashes bigint[] := '{}';
BEGIN
  FOREACH v_id IN ARRAY p_subjects LOOP
    IF v_id COLLATE "C" ~ '^[A-Za-z][0-9A-Za-z_]*$' THEN
      v_hashes := v_hashes || (('x' || encode(sha256(convert_to(v_id, 'UTF8')), 'hex'))::bit(64)::bigint & -2);
    ELSE
      v_around := convert_from(decode('090a0b0c0d20222760c2a0c2abc2bbe19a80e28080e28081e28082e28083e28084e28085e28086e28087e28088e28089e2808ae2808be28098e28099e2809ce2809de2809ee280a8e280a9e280afe2819fe38080efbbbf', 'hex'), 'UTF8');
      v_id := rtrim(ltrim(v_id, v_around), v_around || ',;');
      v_id := CASE WHEN strpos(v_id, '@') > 0 THEN lower(lower(v_id COLLATE "C") COLLATE "default") ELSE v_id END;
      CONTINUE WHEN coalesce(v_id, '') = '';
      v_hashes := v_hashes || (('x' || encode(sha256(convert_to(v_id, 'UTF8')), 'hex'))::bit(64)::bigint & -2);
      IF ltrim(v_id, '0123456789') = '' THEN
        v_hashes := v_hashes || (('x' || encode(sha256(convert_to('own:' || v_id, 'UTF8')), 'hex'))::bit(64)::bigint & -2);
      END IF;
    END IF;
    EXIT WHEN cardinality(v_hashes) >= 200;
  END LOOP;
  RETURN v_hashes;
END $$;

CREATE FUNCTION "hookonce_released_platform".is_json(p_bytes bytea) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
  v_text text;
BEGIN
  v_text := convert_from(p_bytes, 'UTF8');
  IF v_text::json IS NOT NULL AND length(p_bytes) <= 512 THEN
    RETURN true;
  ELSIF v_text IS NULL OR length(p_bytes) - octet_length(replace(replace(v_text, '[', ''), '{', '')) <= 256 THEN
    RETURN v_text IS NOT NULL;
  END IF;
  -- Only the brackets that are outside strings.
  v_text := (SELECT string_agg(part, '' ORDER BY place) FROM unnest(string_to_array(replace(replace(v_text, E'\\\\', ''), E'\\"', ''), '"'))
             WITH ORDINALITY AS parts(part, place) WHERE place % 2 = 1);
  RETURN NOT EXISTS (
    SELECT FROM (SELECT sum(CASE WHEN sign IN ('[', '{') THEN 1 ELSE -1 END) OVER (ORDER BY place) AS depth
                 FROM unnest(string_to_array(v_text, NULL)) WITH ORDINALITY AS signs(sign, place)
                 WHERE sign IN ('[', '{', ']', '}')) depths
    WHERE depth > 256);
EXCEPTION WHEN data_exception OR statement_too_complex THEN
  RETURN false;
END $$;

CREATE FUNCTION "hookonce_released_platform".is_cut_over_open() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  PERFORM FROM "hookonce_released_platform".marks WHERE name = 'cut-over' FOR SHARE NOWAIT;
  RAISE SQLSTATE '55H02';
EXCEPTION WHEN SQLSTATE '55H02' OR lock_not_available THEN
  RETURN SQLSTATE <> '55H02';
END $$;

CREATE FUNCTION "hookonce_released_platform".prepare_source(p_tenant text, p_source text, p_must_settle boolean) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  c record;
  v_source text;
  v_is_settled boolean := true;
BEGIN
  IF p_must_settle AND current_setting('transaction_isolation') <> 'read committed' AND "hookonce_released_platform".is_cut_over_open() THEN
    RETURN NULL;
  END IF;
  SELECT changes, is_settled AND EXISTS (SELECT FROM "hookonce_released_platform".cut_overs WHERE source = '' AND is_settled) AS is_settled
  INTO c FROM "hookonce_released_platform".cut_overs WHERE source = p_source;
  IF NOT c.changes <@ '{tenants,payload tenants}' THEN
    RAISE 'The ids of this source come from a rule that only the Node package has.' USING ERRCODE = '55H01', HINT = 'Use another name for the source, or hooks.accept.';
  ELSIF c.changes IS NOT NULL AND p_tenant IS NULL THEN
    RAISE 'There are tenants by now, and this call names none.' USING ERRCODE = '55H01', HINT = 'Pass tenant => the name, or empty text for the default tenant.';
  ELSIF c.is_settled OR (c.changes IS NULL AND coalesce(p_tenant, '') = '') THEN
    RETURN coalesce(c.changes, '{}');
  END IF;
  FOREACH v_source IN ARRAY ARRAY['', p_source] LOOP
    CONTINUE WHEN EXISTS (SELECT FROM "hookonce_released_platform".cut_overs WHERE source = v_source AND is_settled);
    -- One caller at a time, or the next would wait for this one's row.
    IF NOT pg_try_advisory_xact_lock(hashtextextended('"hookonce_released_platform".cut_overs', 0)) THEN
      RETURN NULL;
    END IF;
    v_is_settled := "hookonce_released_platform".record_cut_over(v_source, '{tenants}', true)::boolean AND v_is_settled;
  END LOOP;
  RETURN CASE WHEN v_is_settled OR NOT p_must_settle THEN coalesce(c.changes, '{tenants}') END;
END $$;

CREATE FUNCTION "hookonce_released_platform".find_writer(p_tenant text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  v_writer text[] := nullif(current_setting('hookonce.last_claim', true), '');
  v_changes text[];
BEGIN
  IF p_tenant <> '' AND (length(p_tenant) > 200 OR p_tenant !~ E'\\S' OR p_tenant ~ E'[\\x01-\\x1f\\x7f-\\x9f]') THEN
    RAISE 'The tenant is blank, too long or has a control character.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give 1 to 200 printable characters, or empty text for the default tenant.';
  END IF;
  IF v_writer[1] = '"hookonce_released_platform"' THEN
    IF p_tenant <> v_writer[2] THEN
      RAISE 'This transaction has claimed an event of another tenant.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Leave out the tenant: it is that of the event.';
    END IF;
    RETURN v_writer;
  END IF;
  IF current_setting('citus.version', true) IS NOT NULL THEN
    PERFORM "hookonce_released_platform".check_at_commit();
  END IF;
  -- As a claim does, so that a cut-over waits for this transaction.
  IF NOT EXISTS (SELECT FROM "hookonce_released_platform".cut_overs WHERE source = '') THEN
    IF NOT (pg_try_advisory_xact_lock_shared("hookonce_released_platform".source_lock('')) AND "hookonce_released_platform".check_transaction()) THEN
      RAISE 'Work from before there were tenants is still running.' USING ERRCODE = 'serialization_failure', HINT = 'Run the transaction again.';
    END IF;
  END IF;
  v_changes := "hookonce_released_platform".prepare_source(p_tenant, '', true);
  IF v_changes IS NULL THEN
    RAISE 'Work from before there were tenants is still running.' USING ERRCODE = 'serialization_failure', HINT = 'Run the transaction again.';
  END IF;
  RETURN ARRAY['"hookonce_released_platform"', coalesce(p_tenant, ''), nullif(v_changes, '{}')::text, NULL, NULL, NULL::text];
END $$;

CREATE FUNCTION "hookonce_released_platform".make_commit_durable() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';
END $$;

CREATE FUNCTION "hookonce_released_platform".refuse_open_claim() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
BEGIN
  PERFORM FROM "hookonce_released_platform".open_claims WHERE transaction_id = NEW.transaction_id;
  IF NOT (FOUND OR current_setting('citus.version', true) IS NOT NULL) THEN
    RETURN NULL;
  ELSIF NOT FOUND AND (NEW.source, NEW.id) = ('check', '') AND NEW.tenant = (
    SELECT coalesce(sum(pg_stat_get_xact_tuples_inserted(relation) + pg_stat_get_xact_tuples_updated(relation)
      + pg_stat_get_xact_tuples_deleted(relation)), 0)::text
    FROM pg_locks WHERE pid = pg_backend_pid() AND mode = 'RowExclusiveLock'
      AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = relation AND tgname = 'claim_is_completed')) THEN
    IF NOT current_setting('track_counts')::boolean THEN
      IF EXISTS (SELECT FROM pg_locks WHERE pid = pg_backend_pid() AND mode = 'RowExclusiveLock'
      AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = relation AND tgname = 'claim_is_completed')
                 AND EXISTS (SELECT FROM pg_trigger WHERE tgrelid = relation AND tgdeferrable AND NOT tgisinternal)) THEN
        RAISE 'The work wrote to a table with a deferrable trigger, whose writes cannot be checked.' USING ERRCODE = '55H04', HINT = 'Turn track_counts on.';
      END IF;
    END IF;
    PERFORM set_config('hookonce.checked_at_commit', '', true), "hookonce_released_platform".check_commit(), "hookonce_released_platform".make_commit_durable();
    RETURN NULL;
  ELSIF NOT FOUND THEN
    INSERT INTO "hookonce_released_platform".open_claims VALUES (pg_current_xact_id(), (
    SELECT coalesce(sum(pg_stat_get_xact_tuples_inserted(relation) + pg_stat_get_xact_tuples_updated(relation)
      + pg_stat_get_xact_tuples_deleted(relation)), 0)::text
    FROM pg_locks WHERE pid = pg_backend_pid() AND mode = 'RowExclusiveLock'
      AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = relation AND tgname = 'claim_is_completed')), 'check', '', NULL, false) ON CONFLICT DO NOTHING;
    DELETE FROM "hookonce_released_platform".open_claims WHERE transaction_id = pg_current_xact_id_if_assigned() AND id = '';
    RETURN NULL;
  ELSIF EXISTS (SELECT FROM "hookonce_released_platform".open_claims WHERE transaction_id = pg_current_xact_id_if_assigned() AND id = '') THEN
    DELETE FROM "hookonce_released_platform".open_claims WHERE transaction_id = pg_current_xact_id_if_assigned();
    SET CONSTRAINTS "hookonce_released_platform".claim_is_completed DEFERRED;
    INSERT INTO "hookonce_released_platform".open_claims VALUES (pg_current_xact_id(), '', '', '', NULL, false) ON CONFLICT DO NOTHING;
    DELETE FROM "hookonce_released_platform".open_claims WHERE transaction_id = pg_current_xact_id_if_assigned() AND id = '';
    RETURN NULL;
  ELSIF current_setting('hookonce.last_claim', true) <> '' THEN
    RAISE 'This transaction has claimed an event, and not completed it.' USING ERRCODE = 'invalid_transaction_termination', HINT = 'Call claim, your own work and complete in one transaction, with autocommit off.';
  END IF;
  -- Still inside claim, whose caller has set all constraints immediate. Deferring this one in every claim would cost more.
  -- The row is added again to bring another check, and with the setting made, that check cannot end here.
  PERFORM set_config('hookonce.last_claim', '{}', true);
  SET CONSTRAINTS "hookonce_released_platform".claim_is_completed DEFERRED;
  WITH own AS (DELETE FROM "hookonce_released_platform".open_claims WHERE transaction_id = NEW.transaction_id RETURNING *)
  INSERT INTO "hookonce_released_platform".open_claims SELECT * FROM own;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released_platform".check_at_commit() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF current_setting('hookonce.checked_at_commit', true) = '"hookonce_released_platform"' THEN
    RETURN;
  END IF;
  PERFORM set_config('hookonce.checked_at_commit', '"hookonce_released_platform"', true);
  SET CONSTRAINTS "hookonce_released_platform".claim_is_completed DEFERRED;
    INSERT INTO "hookonce_released_platform".open_claims VALUES (pg_current_xact_id(), '', '', '', NULL, false) ON CONFLICT DO NOTHING;
    DELETE FROM "hookonce_released_platform".open_claims WHERE transaction_id = pg_current_xact_id_if_assigned() AND id = '';
END $$;

CREATE TABLE "hookonce_released_platform".open_claims (
  transaction_id xid8 PRIMARY KEY,
  tenant         text COLLATE "C" NOT NULL,
  source         text COLLATE "C" NOT NULL,
  id             text COLLATE "C" NOT NULL,
  cut_overs      text[],
  has_row        boolean NOT NULL
);

ALTER TABLE "hookonce_released_platform".open_claims SET UNLOGGED;

CREATE CONSTRAINT TRIGGER claim_is_completed AFTER INSERT ON "hookonce_released_platform".open_claims DEFERRABLE INITIALLY DEFERRED
FOR EACH ROW EXECUTE FUNCTION "hookonce_released_platform".refuse_open_claim();

ALTER TABLE "hookonce_released_platform".open_claims ENABLE ALWAYS TRIGGER claim_is_completed;

CREATE FUNCTION "hookonce_released_platform".prepare_claim(p_tenant text, p_source text, p_id text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  v_is_same boolean;
BEGIN
  IF (length(p_source) BETWEEN 1 AND 100 AND NOT p_source ~ E'[\\x01-\\x1f\\x7f-\\x9f]') IS NOT TRUE THEN
    RAISE 'The source is null, empty, too long or has a control character.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give 1 to 100 printable characters.';
  END IF;
  IF p_id IS NULL OR p_id !~ E'\\S' THEN
    RAISE 'The id of the event is null or blank.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give the id that the verified event has.';
  END IF;
  IF p_id IN ('null', 'undefined', 'NaN', 'None', '<nil>') THEN
    RAISE 'The id of the event is a word for nothing, such as None.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give the id that the verified event has.';
  END IF;
  IF p_tenant <> '' AND (length(p_tenant) > 200 OR p_tenant !~ E'\\S' OR p_tenant ~ E'[\\x01-\\x1f\\x7f-\\x9f]') THEN
    RAISE 'The tenant is blank, too long or has a control character.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give 1 to 200 printable characters, or empty text for the default tenant.';
  END IF;
  IF current_setting('hookonce.last_claim', true) <> '' THEN
    SELECT (tenant, source, id) = (coalesce(p_tenant, ''), p_source, "hookonce_released_platform".storable_name(p_id)) INTO v_is_same
    FROM "hookonce_released_platform".open_claims WHERE transaction_id = pg_current_xact_id_if_assigned();
    IF v_is_same THEN
      RETURN NULL;
    ELSIF FOUND THEN
      RAISE 'This transaction has an open claim on another event.' USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Call complete for one event before claim for the next.';
    END IF;
    PERFORM set_config('hookonce.last_claim', '', true);
  END IF;
  RETURN "hookonce_released_platform".prepare_source(p_tenant, p_source, true);
END $$;

CREATE FUNCTION "hookonce_released_platform".count_duplicate(p_tenant text, p_source text, p_id text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
BEGIN
  IF current_setting('transaction_isolation') = 'read committed' THEN
    PERFORM FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard FOR UPDATE SKIP LOCKED;
    IF FOUND THEN
      UPDATE "hookonce_released_platform".events SET duplicates = least(duplicates::bigint + 1, 2147483647) WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard;
    END IF;
  END IF;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_platform".read_claim(p_tenant text, p_source text, p_id text, p_claim jsonb, p_changes text[], p_confirmed boolean)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  v_unused text;
BEGIN
  -- A cut-over has committed since they were read. claim_event lets that pass if the provider never retries.
  IF p_claim ->> 'cutOver' IS NOT NULL THEN
    IF EXISTS (SELECT FROM "hookonce_released_platform".cut_overs WHERE source = p_source AND NOT changes <@ coalesce(p_changes, '{}')) THEN
      RETURN 'busy';
    END IF;
  END IF;
  IF p_claim -> 'stored' -> 'finished' = 'true' THEN
    v_unused := "hookonce_released_platform".count_duplicate(p_tenant, p_source, p_id);
    RETURN 'duplicate';
  ELSIF p_claim ->> 'token' IS NULL THEN
    RETURN 'busy';
  ELSIF p_tenant <> '' AND p_claim -> 'earlier' @> '[{"tenant":""}]' AND p_confirmed IS NOT TRUE THEN
    RAISE 'This event is on record from before there were tenants, and whose it is cannot be told.' USING ERRCODE = '55H03', HINT = 'Check by hand whether it has had its effect for this tenant. If not, claim its event with confirmed => true.';
  END IF;
  RETURN CASE WHEN p_claim ->> 'stored' IS NULL THEN 'new' ELSE 'stored' END;
END $$;

CREATE FUNCTION "hookonce_released_platform".with_stored_subjects(p_tenant text, p_source text, p_id text, p_subjects text) RETURNS text LANGUAGE plpgsql STRICT AS $$
DECLARE
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
  v_stored bigint[];
BEGIN
  SELECT subjects INTO v_stored FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard;
  RETURN ARRAY(SELECT DISTINCT unnest(p_subjects::bigint[] || v_stored));
END $$;

CREATE FUNCTION "hookonce_released_platform".lacks_payload(p_tenant text, p_source text, p_id text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  v_shard "hookonce_released_platform".events.shard_key%TYPE := "hookonce_released_platform".shard_key(p_tenant);
BEGIN
  RETURN EXISTS (SELECT FROM "hookonce_released_platform".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND payload IS NULL);
END $$;

CREATE FUNCTION "hookonce_released_platform".claim(source text, id text, tenant text DEFAULT NULL, confirmed boolean DEFAULT false) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
#variable_conflict use_column
DECLARE
  p_source ALIAS FOR source; p_id ALIAS FOR id; p_tenant ALIAS FOR tenant; p_confirmed ALIAS FOR confirmed;
  v_is_usual boolean; v_changes text[]; v_answer text; v_state text;
BEGIN
  IF p_tenant IS NULL AND length(p_source) BETWEEN 1 AND 100 AND NOT p_source ~ E'[\\x01-\\x1f\\x7f-\\x9f]' AND NOT p_id !~ E'\\S' AND NOT octet_length(p_id) > 500 AND NOT p_id IN ('null', 'undefined', 'NaN', 'None', '<nil>') AND coalesce(current_setting('hookonce.last_claim', true), '') = ''
    AND current_setting('transaction_isolation') = 'read committed' THEN
    PERFORM FROM "hookonce_released_platform".cut_overs WHERE source = p_source;
    v_is_usual := NOT FOUND;
  END IF;
  IF v_is_usual IS NOT TRUE THEN
    v_changes := "hookonce_released_platform".prepare_claim(p_tenant, p_source, p_id);
    IF v_changes IS NULL THEN
      RETURN 'busy';
    END IF;
    v_changes := nullif(v_changes, '{}');
    p_id := "hookonce_released_platform".storable_name(p_id);
  END IF;
  p_tenant := coalesce(p_tenant, '');
  v_answer := "hookonce_released_platform".claim_event(p_tenant, p_source, p_id, NULL, coalesce(v_changes::text, '{}'), NULL, NULL);
  IF v_answer IS DISTINCT FROM format('{"token":"%s"}', pg_current_xact_id_if_assigned()) THEN
    v_state := "hookonce_released_platform".read_claim(p_tenant, p_source, p_id, v_answer::jsonb, v_changes, p_confirmed);
    IF v_state IN ('busy', 'duplicate') THEN
      RETURN v_state;
    END IF;
  END IF;
  INSERT INTO "hookonce_released_platform".open_claims VALUES (pg_current_xact_id(), p_tenant, p_source, p_id, v_changes, v_state IS NOT DISTINCT FROM 'stored');
  v_answer := set_config('hookonce.last_claim', ARRAY['"hookonce_released_platform"', p_tenant, v_changes::text, p_source, p_id, p_confirmed::text]::text, true);
  RETURN 'run';
END $$;

CREATE FUNCTION "hookonce_released_platform".complete(source text, id text, type text, body bytea DEFAULT NULL, result text DEFAULT NULL, tenant text DEFAULT NULL, subjects text[] DEFAULT NULL) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
#variable_conflict use_column
DECLARE
  p_source ALIAS FOR source; p_id ALIAS FOR id; p_type ALIAS FOR type; p_body ALIAS FOR body; p_result ALIAS FOR result; p_tenant ALIAS FOR tenant; p_subjects ALIAS FOR subjects;
  c record; v_facts text := json_build_object(':id', p_id, ':type', p_type)::text; v_subjects text := "hookonce_released_platform".subject_hashes(subjects); v_unused text;
BEGIN
  DELETE FROM "hookonce_released_platform".open_claims WHERE transaction_id = pg_current_xact_id_if_assigned() RETURNING * INTO c;
  IF (c.source = p_source AND c.id = p_id AND p_tenant IS NULL AND NOT p_type !~ E'\\S' AND NOT octet_length(p_type) > 500 AND p_result IS NULL AND NOT c.has_row) IS NOT TRUE THEN
    p_id := "hookonce_released_platform".storable_name(p_id);
    IF (c.source = p_source AND c.id = p_id AND c.tenant = coalesce(p_tenant, c.tenant)) IS NOT TRUE THEN
      RAISE 'This transaction has no open claim on the event.' USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Call complete once, after claim has answered run, in the same transaction and for the same source, id and tenant.';
    END IF;
    IF p_type IS NULL OR p_type !~ E'\\S' THEN
    RAISE 'The type of the event is null or blank.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give the type that the verified event has.';
  END IF;
    p_type := "hookonce_released_platform".storable_name(p_type);
    IF p_result IS NOT NULL AND NOT "hookonce_released_platform".is_json(convert_to(p_result, 'UTF8')) THEN
      p_result := to_json(p_result);
    END IF;
    IF c.has_row AND NOT "hookonce_released_platform".lacks_payload(c.tenant, p_source, p_id) THEN
      v_facts := NULL;
      p_body := NULL;
    END IF;
  END IF;
  v_unused := "hookonce_released_platform".finish_event(c.tenant, p_source, p_id, p_type, NULL, v_facts, p_body, v_subjects,
    'completed', NULL, p_result, c.cut_overs::text, '', NULL, 'keep');
  RETURN 'completed';
END $$;

CREATE FUNCTION "hookonce_released_platform".once(key text[], tenant text DEFAULT NULL) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
#variable_conflict use_column
DECLARE
  p_key ALIAS FOR key; p_tenant ALIAS FOR tenant;
  v_writer text[]; v_key text; v_origin json; v_shard "hookonce_released_platform".events.shard_key%TYPE;
BEGIN
  IF array_ndims(p_key) IS DISTINCT FROM 1 OR array_position(p_key, NULL) IS NOT NULL OR '' = ANY (p_key) THEN
    RAISE 'The key is empty, or has a part that is null or empty, so it could stand for other events too.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give the effect and its ids, as in ARRAY[''credit'', ''in_1''].';
  END IF;
  v_writer := nullif(current_setting('hookonce.last_claim', true), '');
  IF (p_tenant IS NULL AND v_writer[1] = '"hookonce_released_platform"') IS NOT TRUE THEN
    v_writer := "hookonce_released_platform".find_writer(p_tenant);
  END IF;
  p_tenant := v_writer[2];
  v_key := "hookonce_released_platform".storable_name(array_to_json(p_key)::text);
  PERFORM "hookonce_released_platform".lock_key(CASE p_tenant WHEN '' THEN '' ELSE p_tenant || chr(10) END || v_key);
  IF nullif(v_writer[3], 'NULL') IS NOT NULL THEN
    v_origin := "hookonce_released_platform".find_earlier_once_key(p_tenant, v_key);
  END IF;
  IF v_origin ->> 'tenant' <> '' THEN
    PERFORM "hookonce_released_platform".move_once_key(v_origin ->> 'tenant', v_key) WHERE p_tenant IN ('', v_origin ->> 'tenant');
  ELSIF v_origin IS NOT NULL AND p_tenant <> '' AND (v_writer[6] = 'true') IS NOT TRUE THEN
    v_shard := "hookonce_released_platform".shard_key(p_tenant);
    PERFORM FROM "hookonce_released_platform".once_keys WHERE key = ANY (ARRAY[v_key, '#' || encode(sha256(convert_to(v_key, 'UTF8')), 'hex')]) AND tenant = p_tenant AND shard_key = v_shard;
    IF NOT FOUND THEN
      RAISE 'This key is on record from before there were tenants, and whose it is cannot be told.' USING ERRCODE = '55H03', HINT = 'Check by hand whether it has had its effect for this tenant. If not, claim its event with confirmed => true.';
    END IF;
  END IF;
  RETURN "hookonce_released_platform".take_once_key_if_free(p_tenant, v_key, v_writer[4], v_writer[5], nullif(v_writer[3], 'NULL')::text[]);
END $$;

CREATE FUNCTION "hookonce_released_platform".outbox_add(kind text, payload text, key text DEFAULT NULL, tenant text DEFAULT NULL) RETURNS uuid
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
#variable_conflict use_column
DECLARE
  p_kind ALIAS FOR kind; p_payload ALIAS FOR payload; p_key ALIAS FOR key; p_tenant ALIAS FOR tenant;
  v_writer text[]; v_id uuid; v_owner text; v_unused text;
BEGIN
  IF (length(p_kind) BETWEEN 1 AND 100 AND NOT p_kind ~ E'[\\x01-\\x1f\\x7f-\\x9f]') IS NOT TRUE THEN
    RAISE 'The kind is null, empty, too long or has a control character.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give 1 to 100 printable characters.';
  END IF;
  IF p_key = '' THEN
    RAISE 'The key of the message is empty.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give text that is not empty, or leave the key out.';
  ELSIF NOT "hookonce_released_platform".is_json(convert_to(p_payload, 'UTF8')) THEN
    RAISE 'The payload of the message is not JSON, or is over 256 levels deep.' USING ERRCODE = 'invalid_text_representation', HINT = 'Serialize it first. Plain text needs its double quotes.';
  END IF;
  v_writer := nullif(current_setting('hookonce.last_claim', true), '');
  IF (p_tenant IS NULL AND v_writer[1] = '"hookonce_released_platform"') IS NOT TRUE THEN
    v_writer := "hookonce_released_platform".find_writer(p_tenant);
  END IF;
  p_tenant := v_writer[2];
  IF p_key IS NULL THEN
    v_id := gen_random_uuid();
  ELSE
    v_id := "hookonce_released_platform".message_id(p_kind, p_key);
    -- The default tenant may have had this key since before there were others. Its id cannot change, so its repeat is left out.
    IF nullif(v_writer[3], 'NULL') IS NOT NULL THEN
      v_owner := "hookonce_released_platform".find_earlier_message(v_id)::json ->> 'tenant';
    END IF;
    IF v_owner = p_tenant THEN
      RETURN v_id;
    ELSIF v_owner = '' AND (v_writer[6] = 'true') IS NOT TRUE THEN
      RAISE 'The key of this message is on record from before there were tenants, and whose it is cannot be told.' USING ERRCODE = '55H03', HINT = 'Check by hand whether it has had its effect for this tenant. If not, claim its event with confirmed => true.';
    ELSIF p_tenant <> '' OR v_owner <> '' THEN
      v_id := "hookonce_released_platform".message_id(p_kind, p_key, p_tenant);
    END IF;
    p_key := "hookonce_released_platform".storable_name(p_key);
  END IF;
  v_unused := "hookonce_released_platform".add_messages(p_tenant, v_writer[4], json_build_array(json_build_object('id', v_id, 'kind', p_kind,
    'key', p_key, 'payload', p_payload, 'delayMs', 0, 'eventId', v_writer[5]))::text, nullif(v_writer[3], 'NULL'));
  RETURN v_id;
END $$;

CREATE FUNCTION "hookonce_released_platform".store(source text, id text, type text, body bytea, tenant text DEFAULT NULL, subjects text[] DEFAULT NULL) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
#variable_conflict use_column
DECLARE
  p_source ALIAS FOR source; p_id ALIAS FOR id; p_type ALIAS FOR type; p_body ALIAS FOR body; p_tenant ALIAS FOR tenant; p_subjects ALIAS FOR subjects;
  v_changes text[]; v_answer json;
BEGIN
  IF (length(p_source) BETWEEN 1 AND 100 AND NOT p_source ~ E'[\\x01-\\x1f\\x7f-\\x9f]') IS NOT TRUE THEN
    RAISE 'The source is null, empty, too long or has a control character.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give 1 to 100 printable characters.';
  END IF;
  IF p_id IS NULL OR p_id !~ E'\\S' THEN
    RAISE 'The id of the event is null or blank.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give the id that the verified event has.';
  END IF;
  IF p_id IN ('null', 'undefined', 'NaN', 'None', '<nil>') THEN
    RAISE 'The id of the event is a word for nothing, such as None.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give the id that the verified event has.';
  END IF;
  IF p_tenant <> '' AND (length(p_tenant) > 200 OR p_tenant !~ E'\\S' OR p_tenant ~ E'[\\x01-\\x1f\\x7f-\\x9f]') THEN
    RAISE 'The tenant is blank, too long or has a control character.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give 1 to 200 printable characters, or empty text for the default tenant.';
  END IF;
  IF p_type IS NULL OR p_type !~ E'\\S' THEN
    RAISE 'The type of the event is null or blank.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give the type that the verified event has.';
  END IF;
  IF NOT "hookonce_released_platform".is_json(p_body) THEN
    RAISE 'The body of the event is not JSON in UTF-8, or is over 256 levels deep.' USING ERRCODE = 'invalid_text_representation', HINT = 'Give the bytes of the request as they arrived.';
  END IF;
  v_changes := "hookonce_released_platform".prepare_source(p_tenant, p_source, false);
  IF v_changes IS NULL THEN
    RAISE 'Work from before there were tenants is still running.' USING ERRCODE = 'serialization_failure', HINT = 'Run the transaction again.';
  END IF;
  -- The caller is about to acknowledge the event, so its commit must outlive a crash.
  IF current_setting('synchronous_commit') = 'off' OR current_setting('citus.version', true) IS NOT NULL THEN
    PERFORM "hookonce_released_platform".make_commit_durable();
  END IF;
  p_tenant := coalesce(p_tenant, '');
  v_answer := "hookonce_released_platform".store_events(p_tenant, p_source, json_build_array(json_build_object(
    'id', "hookonce_released_platform".storable_name(p_id), 'type', "hookonce_released_platform".storable_name(p_type), 'headers', json_build_object(':id', p_id, ':type', p_type)::text, 'status', 'pending',
    'subjects', "hookonce_released_platform".subject_hashes(p_subjects), 'start', 0, 'length', length(p_body))), p_body, 1, v_changes, NULL, false);
  IF (v_answer -> 0 ->> 'isCopy')::boolean THEN
    PERFORM "hookonce_released_platform".count_duplicate(p_tenant, p_source, "hookonce_released_platform".storable_name(p_id));
    RETURN 'duplicate';
  END IF;
  RETURN 'stored';
END $$;

CREATE VIEW "hookonce_released_platform".event_records AS SELECT nullif(tenant, '') AS tenant, source, id, type, status, reason, attempts, duplicates, result, errors -> -1 ->> 'message' AS last_error, occurred_at, received_at, updated_at, due_at, payload AS body FROM "hookonce_released_platform".events, (SELECT) AS read_only;

CREATE VIEW "hookonce_released_platform".message_records AS SELECT nullif(tenant, '') AS tenant, id, kind, key, source, event_id, status, attempts, errors -> -1 ->> 'message' AS last_error, created_at, updated_at, due_at, payload FROM "hookonce_released_platform".messages, (SELECT) AS read_only;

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
  RETURN "hookonce_released_platform".finish_events('', p_source, p_events, p_bodies, NULL, p_token, p_messages::text, NULL);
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
  RETURN "hookonce_released_platform".advance_latest_key('', p_source, p_key, p_time, NULL, p_version, p_event, NULL);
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

DROP FUNCTION "hookonce_released_platform".read_keys, "hookonce_released_platform".store_event, "hookonce_released_platform".finish_stored_events, "hookonce_released_platform".try_lock_event(text, text),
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
      WHERE old.oid = '"hookonce_released_platform".events'::regclass AND new.relname = ANY ('{cut_overs,event_aliases,workers,failure_causes,dashboard_sessions,open_claims}')
      UNION ALL SELECT 'FUNCTION ' || new.oid::regprocedure,
        coalesce(old.proacl, CASE WHEN new.proacl IS NOT NULL THEN acldefault('f', old.proowner) END)
      FROM pg_proc old JOIN pg_proc new USING (pronamespace)
      WHERE old.oid = '"hookonce_released_platform".begin_work(text)'::regprocedure AND new.proname = ANY ('{shard_key,append_entry,array_union,event_lock,key_lock,source_lock,try_lock_event,try_lock_key,lock_key,nobody_has_event,try_session_locks,move_locks_to_transaction,begin_shared,confirm_locks,refuse_stray_write,count_stray_writers,check_commit,write_cut_over,record_cut_over,check_snapshot,cut_overs_to_write,read_earlier_event,find_origin,find_earlier_events,find_earlier_once_key,find_earlier_latest_key,find_earlier_message,move_event,move_once_key,move_latest_key,check_transaction,read_latest_key,claim_keys,claim_event,claim_events,claim_once,add_messages,finish_stored_event,finish_event,finish_events,take_once_key_if_free,take_once_key,advance_latest_key,narrower_handler,store_again,insert_events,store_events,find_finished,list_new_event_groups,list_event_groups,list_new_message_groups,list_message_groups,lease_events,lease_messages,action_entry,store_and_lock_event,record_failure,mark_event_alone,put_events_back,add_duplicates,retry_events,skip_events,drop_event_payloads,delete_events,import_events,add_aliases,find_aliased_ids,find_aliased_events,resolve_event_id,read_rows_to_alias,renew_message_lease,mark_message_alone,record_send,retry_messages,skip_messages,drop_message_payloads,delete_messages,find_event,lock_event_row,lock_message_row,list_sources,find_events_by_id,find_events_by_alias,find_aliases,find_messages_of,find_writers,find_pause_end,add_subjects,note_skip,find_events_about,find_key_taker,erase_events,erase_messages,find_keys_to_erase,erase_key,has_replay_key,claim_replay,finish_replay,note_legacy_completion,count_hour_after,counts_since,storable_name,message_id,subject_hashes,is_json,is_cut_over_open,prepare_source,find_writer,make_commit_durable,refuse_open_claim,check_at_commit,prepare_claim,count_duplicate,read_claim,with_stored_subjects,lacks_payload,claim,complete,once,outbox_add,store,moved_state,claim_events,finish_events,find_finished,claim_keys,add_messages,take_once_key,advance_latest_key,store_events,lease_events,lease_messages}')
    ) AS wanted(target, acl), aclexplode(acl)
    WHERE grantee <> (SELECT oid FROM pg_roles WHERE rolname = current_user)
  LOOP
    EXECUTE statement;
  END LOOP;
END $$;

DO $$
DECLARE
  statement text;
BEGIN
  FOR statement IN
    SELECT format('REVOKE EXECUTE ON FUNCTION %s FROM %s', oid::regprocedure, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
    FROM pg_proc, aclexplode(coalesce(proacl, acldefault('f', proowner)))
    WHERE pronamespace = '"hookonce_released_platform"'::regnamespace AND prosecdef AND grantee <> proowner
      AND (proname::text, oidvectortypes(proargtypes)) IN (
  ('claim', 'text, text, text, boolean'), ('complete', 'text, text, text, bytea, text, text, text[]'), ('once', 'text[], text'),
  ('outbox_add', 'text, text, text, text'), ('store', 'text, text, text, bytea, text, text[]'), ('refuse_open_claim', ''))
  LOOP
    EXECUTE statement;
  END LOOP;
END $$;

INSERT INTO "hookonce_released_platform".hookonce_migrations (version, name, breaking) VALUES (2, 'tenants', true);

ALTER TABLE hookonce_released_platform.events DISABLE TRIGGER USER;
DELETE FROM hookonce_released_platform.events;
INSERT INTO hookonce_released_platform.events (source, id, type, status, reason, unused, alerted, ran_alone, attempts, failures, duplicates, postponements, crashes, occurred_at, received_at, updated_at, due_at, backoff_until, leased_until, postponed_since, waits_for, errors, result, headers, payload, tenant, handler, cut_overs, is_moved, is_confirmed, differing_duplicates, subjects, skipped_for, replays, actions, shard_key) OVERRIDING SYSTEM VALUE VALUES
('connect', 'due', 'deferred', 'pending', NULL, NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-14 12:00:00.249225+00', '2025-01-14 12:00:00.249671+00', '2025-01-14 12:00:00.249383+00', NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22647565222c2274797065223a226465666572726564222c226163636f756e74223a224f274e65696c2026203c53c3b6686e653e205c5c202431207b736368656d617d20f09f92b8222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', E'O''Neil & <S\U000000f6hne> \\ $1 {schema} \U0001f4b8', 'deferred', '{tenants,"payload tenants"}', 'false', 'false', NULL, '{-5798854076198732102}', NULL, NULL, NULL, ''),
('connect', 'due', 'deferred', 'pending', NULL, NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-14 12:00:00.227738+00', '2025-01-14 12:00:00.228888+00', '2025-01-14 12:00:00.228059+00', NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22647565222c2274797065223a226465666572726564222c226163636f756e74223a2261636d65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', 'acme', 'deferred', '{tenants,"payload tenants"}', 'false', 'false', NULL, '{-5798854076198732102}', NULL, NULL, NULL, ''),
('connect', 'latest', 'customer.subscription.updated', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-14 12:00:00.222931+00', '2025-01-14 12:00:00.2256+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226c6174657374222c2274797065223a22637573746f6d65722e737562736372697074696f6e2e75706461746564222c226163636f756e74223a2261636d65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a227375625f31227d7d7d', 'acme', NULL, '{tenants,"payload tenants"}', 'false', 'false', NULL, '{1414261111587435840,1414261111587435841}', NULL, NULL, NULL, ''),
('connect', 'latest', 'customer.subscription.updated', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:10+00', '2025-01-14 12:00:00.245889+00', '2025-01-14 12:00:00.247541+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226c6174657374222c2274797065223a22637573746f6d65722e737562736372697074696f6e2e75706461746564222c226163636f756e74223a224f274e65696c2026203c53c3b6686e653e205c5c202431207b736368656d617d20f09f92b8222c2263726561746564223a313733363436373231302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a227375625f31227d7d7d', E'O''Neil & <S\U000000f6hne> \\ $1 {schema} \U0001f4b8', NULL, '{tenants,"payload tenants"}', 'false', 'false', NULL, '{1414261111587435840,1414261111587435841}', NULL, NULL, NULL, ''),
('connect', 'moved', 'invoice.paid', 'completed', NULL, NULL, 'false', 'false', '1', '0', '1', '0', '0', '2025-01-10 00:00:00+00', '2025-01-14 12:00:00.172195+00', '2025-01-14 12:00:00.177605+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226d6f766564222c2274797065223a22696e766f6963652e70616964222c226163636f756e74223a2261636d65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f6d6f766564227d7d7d', 'acme', NULL, '{tenants,"payload tenants"}', 'true', 'false', NULL, '{7335693209590278224,7335693209590278225}', NULL, NULL, NULL, ''),
('connect', 'shared', 'invoice.paid', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-14 12:00:00.239195+00', '2025-01-14 12:00:00.240824+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736861726564222c2274797065223a22696e766f6963652e70616964222c226163636f756e74223a224f274e65696c2026203c53c3b6686e653e205c5c202431207b736368656d617d20f09f92b8222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f31227d7d7d', E'O''Neil & <S\U000000f6hne> \\ $1 {schema} \U0001f4b8', NULL, '{tenants,"payload tenants"}', 'false', 'false', NULL, '{9015561710329183642,9015561710329183643}', NULL, NULL, NULL, ''),
('connect', 'shared', 'invoice.paid', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-14 12:00:00.212162+00', '2025-01-14 12:00:00.214523+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736861726564222c2274797065223a22696e766f6963652e70616964222c226163636f756e74223a2261636d65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f31227d7d7d', 'acme', NULL, '{tenants,"payload tenants"}', 'false', 'false', NULL, '{9015561710329183642,9015561710329183643}', NULL, NULL, NULL, ''),
('connect', 'unknown', 'invoice.paid', 'pending', NULL, NULL, 'false', 'false', '0', '1', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-14 12:00:00.23471+00', '2025-01-14 12:00:00.264916+00', '2025-01-14 12:00:00.264916+00', NULL, NULL, NULL, NULL, '[{"at": "2026-12-31T13:00:46.166116+00:00", "code": "unknown_history", "message": "This event, or its key, is on record from before there were tenants or the id rule changed, and whose it is cannot be told. Check by hand whether this has had its effect. If so, skip the event; if not, retry it by its id, and it runs."}]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22756e6b6e6f776e222c2274797065223a22696e766f6963652e70616964222c226163636f756e74223a2261636d65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f756e6b6e6f776e227d7d7d', 'acme', 'invoice.paid', '{tenants,"payload tenants"}', 'false', 'true', NULL, '{8748052044564453874,8748052044564453875}', NULL, NULL, '[{"at": "2026-12-31T13:00:46.194916+00:00", "action": "retry", "origin": "api"}]', ''),
('connect', 'unknown', 'invoice.paid', 'failed', NULL, NULL, 'true', 'false', '1', '1', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-14 12:00:00.252337+00', '2025-01-14 12:00:00.253192+00', NULL, NULL, NULL, NULL, NULL, '[{"at": "2026-12-31T13:00:46.183192+00:00", "code": "unknown_history", "message": "This event, or its key, is on record from before there were tenants or the id rule changed, and whose it is cannot be told. Check by hand whether this has had its effect. If so, skip the event; if not, retry it by its id, and it runs."}]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22756e6b6e6f776e222c2274797065223a22696e766f6963652e70616964222c226163636f756e74223a224f274e65696c2026203c53c3b6686e653e205c5c202431207b736368656d617d20f09f92b8222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f756e6b6e6f776e227d7d7d', E'O''Neil & <S\U000000f6hne> \\ $1 {schema} \U0001f4b8', 'invoice.paid', '{tenants,"payload tenants"}', 'false', 'false', NULL, '{8748052044564453874,8748052044564453875}', NULL, NULL, NULL, ''),
('connect', 'unmoved', 'invoice.paid', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-14 12:00:00.182546+00', '2025-01-14 12:00:00.184156+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22756e6d6f766564222c2274797065223a22696e766f6963652e70616964222c226163636f756e74223a2261636d65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f756e6d6f766564227d7d7d', '', NULL, NULL, 'false', 'false', NULL, '{-7556727139931416580,-7556727139931416579}', NULL, NULL, NULL, ''),
('own', 'shared', 'invoice.paid', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-14 12:00:00.242885+00', '2025-01-14 12:00:00.244188+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736861726564222c2274797065223a22696e766f6963652e70616964222c226163636f756e74223a224f274e65696c2026203c53c3b6686e653e205c5c202431207b736368656d617d20f09f92b8222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f32227d7d7d', E'O''Neil & <S\U000000f6hne> \\ $1 {schema} \U0001f4b8', NULL, '{tenants}', 'false', 'false', NULL, '{-582688714381077596,-582688714381077595}', NULL, NULL, NULL, ''),
('own', 'shared', 'invoice.paid', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-14 12:00:00.219521+00', '2025-01-14 12:00:00.221093+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736861726564222c2274797065223a22696e766f6963652e70616964222c226163636f756e74223a2261636d65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f32227d7d7d', 'acme', NULL, '{tenants}', 'false', 'false', NULL, '{-582688714381077596,-582688714381077595}', NULL, NULL, NULL, ''),
('ruled', 'aliased!', 'invoice.paid', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-14 12:00:00.258423+00', '2025-01-14 12:00:00.26157+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22616c6961736564222c2274797065223a22696e766f6963652e70616964222c226163636f756e74223a2261636d65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f31227d7d7d', 'acme', NULL, '{tenants,"payload tenants","id option"}', 'false', 'false', NULL, '{9015561710329183642,9015561710329183643}', NULL, NULL, NULL, '');
ALTER TABLE hookonce_released_platform.events ENABLE TRIGGER USER;

ALTER TABLE hookonce_released_platform.messages DISABLE TRIGGER USER;
DELETE FROM hookonce_released_platform.messages;
INSERT INTO hookonce_released_platform.messages (id, kind, key, source, event_id, status, ran_alone, attempts, postponements, crashes, created_at, updated_at, first_tried_at, due_at, lease, leased_until, errors, payload, tenant, cut_overs, due_since, actions, shard_key) OVERRIDING SYSTEM VALUE VALUES
('1b68fe2b-4123-8490-8f26-87ad3a333e65', 'receipt', 'in_moved', 'connect', 'moved', 'pending', 'false', '0', '0', '0', '2025-01-14 12:00:00.172195+00', '2025-01-14 12:00:00.178556+00', NULL, '2025-01-14 12:00:00.178554+00', NULL, NULL, '[]', '{}', '', NULL, NULL, NULL, ''),
('344fe9b1-14ed-84ea-88ee-1ab18dbca48a', 'receipt', 'sub_1', 'connect', 'latest', 'pending', 'false', '0', '0', '0', '2025-01-14 12:00:00.245889+00', '2025-01-14 12:00:00.247684+00', NULL, '2025-01-14 12:00:00.247681+00', NULL, NULL, '[]', '{}', E'O''Neil & <S\U000000f6hne> \\ $1 {schema} \U0001f4b8', '{tenants,"payload tenants"}', NULL, NULL, ''),
('549276da-b467-8288-8804-e32a27d0cc71', 'receipt', 'in_1', 'connect', 'shared', 'pending', 'false', '0', '0', '0', '2025-01-14 12:00:00.212162+00', '2025-01-14 12:00:00.214723+00', NULL, '2025-01-14 12:00:00.214721+00', NULL, NULL, '[]', '{}', 'acme', '{tenants,"payload tenants"}', NULL, NULL, ''),
('67782db3-e54d-884f-880b-fb270d2a008d', 'receipt', 'in_2', 'own', 'shared', 'pending', 'false', '0', '0', '0', '2025-01-14 12:00:00.219521+00', '2025-01-14 12:00:00.22125+00', NULL, '2025-01-14 12:00:00.221248+00', NULL, NULL, '[]', '{}', 'acme', '{tenants}', NULL, NULL, ''),
('710a4861-e929-8b2d-8f8e-82a794297a28', 'receipt', 'in_unmoved', 'connect', 'unmoved', 'pending', 'false', '0', '0', '0', '2025-01-14 12:00:00.182546+00', '2025-01-14 12:00:00.184357+00', NULL, '2025-01-14 12:00:00.184354+00', NULL, NULL, '[]', '{}', '', NULL, NULL, NULL, ''),
('84fc9b6f-e9c3-86f0-8ee1-46cb027ec38a', 'receipt', 'sub_1', 'connect', 'latest', 'pending', 'false', '0', '0', '0', '2025-01-14 12:00:00.222931+00', '2025-01-14 12:00:00.225816+00', NULL, '2025-01-14 12:00:00.225813+00', NULL, NULL, '[]', '{}', 'acme', '{tenants,"payload tenants"}', NULL, NULL, ''),
('d94ff739-dc23-8619-8556-dfabb9ac60bd', 'receipt', 'in_1', 'connect', 'shared', 'pending', 'false', '0', '0', '0', '2025-01-14 12:00:00.239195+00', '2025-01-14 12:00:00.240983+00', NULL, '2025-01-14 12:00:00.24098+00', NULL, NULL, '[]', '{}', E'O''Neil & <S\U000000f6hne> \\ $1 {schema} \U0001f4b8', '{tenants,"payload tenants"}', NULL, NULL, ''),
('f6dcf8c7-27d8-86ed-8d63-a1f3ff6e2d2c', 'receipt', 'in_2', 'own', 'shared', 'pending', 'false', '0', '0', '0', '2025-01-14 12:00:00.242885+00', '2025-01-14 12:00:00.244293+00', NULL, '2025-01-14 12:00:00.244291+00', NULL, NULL, '[]', '{}', E'O''Neil & <S\U000000f6hne> \\ $1 {schema} \U0001f4b8', '{tenants}', NULL, NULL, '');
ALTER TABLE hookonce_released_platform.messages ENABLE TRIGGER USER;

ALTER TABLE hookonce_released_platform.once_keys DISABLE TRIGGER USER;
DELETE FROM hookonce_released_platform.once_keys;
INSERT INTO hookonce_released_platform.once_keys (key, source, event_id, taken_at, tenant, cut_overs, shard_key) OVERRIDING SYSTEM VALUE VALUES
('["credit","in_1"]', 'connect', 'shared', '2025-01-14 12:00:00.239195+00', E'O''Neil & <S\U000000f6hne> \\ $1 {schema} \U0001f4b8', '{tenants,"payload tenants"}', ''),
('["credit","in_1"]', 'connect', 'shared', '2025-01-14 12:00:00.212162+00', 'acme', '{tenants,"payload tenants"}', ''),
('["credit","in_2"]', 'own', 'shared', '2025-01-14 12:00:00.219521+00', 'acme', '{tenants}', ''),
('["credit","in_2"]', 'own', 'shared', '2025-01-14 12:00:00.242885+00', E'O''Neil & <S\U000000f6hne> \\ $1 {schema} \U0001f4b8', '{tenants}', ''),
('["credit","in_3"]', NULL, NULL, '2025-01-14 12:00:00.268145+00', 'acme', '{tenants}', ''),
('["credit","in_moved"]', 'connect', 'moved', '2025-01-14 12:00:00.172195+00', 'acme', NULL, ''),
('["credit","in_unknown"]', NULL, NULL, '2025-01-14 12:00:00.185894+00', '', NULL, ''),
('["credit","in_unmoved"]', 'connect', 'unmoved', '2025-01-14 12:00:00.182546+00', '', NULL, '');
ALTER TABLE hookonce_released_platform.once_keys ENABLE TRIGGER USER;

ALTER TABLE hookonce_released_platform.latest_keys DISABLE TRIGGER USER;
DELETE FROM hookonce_released_platform.latest_keys;
INSERT INTO hookonce_released_platform.latest_keys (source, key, time_ns, version, events, tenant, cut_overs, scale, shard_key) OVERRIDING SYSTEM VALUE VALUES
('connect', '"sub_1"', '1736467200000000000', '1', '[{"id": "latest", "ran": true, "type": "customer.subscription.updated"}]', 'acme', '{tenants,"payload tenants"}', NULL, ''),
('connect', '"sub_1"', '1736467210000000000', '1', '[{"id": "latest", "ran": true, "type": "customer.subscription.updated"}]', E'O''Neil & <S\U000000f6hne> \\ $1 {schema} \U0001f4b8', '{tenants,"payload tenants"}', NULL, '');
ALTER TABLE hookonce_released_platform.latest_keys ENABLE TRIGGER USER;

ALTER TABLE hookonce_released_platform.alerts DISABLE TRIGGER USER;
DELETE FROM hookonce_released_platform.alerts;
INSERT INTO hookonce_released_platform.alerts (id, attempts, due_at, alert, grouped_as, logged_at) OVERRIDING SYSTEM VALUE VALUES
('1', '0', '2025-01-14 12:00:00.23471+00', E'{"kind":"event_failed","message":"The connect event \\"unknown\\" of the tenant \\"acme\\" has failed and will not be retried by itself.","source":"connect","eventId":"unknown","type":"invoice.paid","error":"This event, or its key, is on record from before there were tenants or the id rule changed, and whose it is cannot be told. Check by hand whether this has had its effect. If so, skip the event; if not, retry it by its id, and it runs.","tenant":"acme"}', NULL, NULL),
('2', '0', '2025-01-14 12:00:00.252337+00', E'{"kind":"event_failed","message":"The connect event \\"unknown\\" of the tenant \\"O''Neil & <S\U000000f6hne> \\\\\\\\ $1 {schema} \U0001f4b8\\" has failed and will not be retried by itself.","source":"connect","eventId":"unknown","type":"invoice.paid","error":"This event, or its key, is on record from before there were tenants or the id rule changed, and whose it is cannot be told. Check by hand whether this has had its effect. If so, skip the event; if not, retry it by its id, and it runs.","tenant":"O''Neil & <S\U000000f6hne> \\\\ $1 {schema} \U0001f4b8"}', NULL, NULL);
ALTER TABLE hookonce_released_platform.alerts ENABLE TRIGGER USER;

ALTER TABLE hookonce_released_platform.marks DISABLE TRIGGER USER;
DELETE FROM hookonce_released_platform.marks;
INSERT INTO hookonce_released_platform.marks (name, at) OVERRIDING SYSTEM VALUE VALUES
('cut-over', '2025-01-14 12:00:00.195994+00');
ALTER TABLE hookonce_released_platform.marks ENABLE TRIGGER USER;

ALTER TABLE hookonce_released_platform.cut_overs DISABLE TRIGGER USER;
DELETE FROM hookonce_released_platform.cut_overs;
INSERT INTO hookonce_released_platform.cut_overs (source, changes, provider_retries, had_history, is_settled, aliased_to, had_events) OVERRIDING SYSTEM VALUE VALUES
('', '{tenants}', 'true', 'true', 'true', NULL, 'false'),
('connect', '{tenants,"payload tenants"}', 'true', 'true', 'true', NULL, 'true'),
('own', '{tenants}', 'true', 'true', 'true', NULL, 'false'),
('ruled', '{tenants,"payload tenants","id option"}', 'true', 'true', 'true', NULL, 'false');
ALTER TABLE hookonce_released_platform.cut_overs ENABLE TRIGGER USER;

ALTER TABLE hookonce_released_platform.event_aliases DISABLE TRIGGER USER;
DELETE FROM hookonce_released_platform.event_aliases;
INSERT INTO hookonce_released_platform.event_aliases (tenant, source, id, alias, new_id, shard_key) OVERRIDING SYSTEM VALUE VALUES
('acme', 'ruled', 'aliased!', E'\\xed50c709a44dba9dc59032806b344b893a297987810a15e2b44bbdaa86ed67b4', NULL, '');
ALTER TABLE hookonce_released_platform.event_aliases ENABLE TRIGGER USER;

SELECT setval('hookonce_released_platform.alerts_id_seq', 2);

-- A support desk
CREATE SCHEMA IF NOT EXISTS "hookonce_released_desk";

CREATE TABLE "hookonce_released_desk".hookonce_migrations (
  version    integer PRIMARY KEY CHECK (version > 0),
  name       text NOT NULL,
  breaking   boolean NOT NULL,
  applied_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE "hookonce_released_desk".events (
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
  EXECUTE 'ALTER TABLE "hookonce_released_desk".events ALTER body SET COMPRESSION lz4';
EXCEPTION WHEN syntax_error OR feature_not_supported THEN
END $$;

CREATE INDEX events_received ON "hookonce_released_desk".events (received_at);

CREATE INDEX events_due ON "hookonce_released_desk".events (due_at) WHERE status = 'pending';

CREATE INDEX events_failed ON "hookonce_released_desk".events (received_at) WHERE status = 'failed';

CREATE INDEX events_unhandled ON "hookonce_released_desk".events (source, type, received_at) WHERE reason = 'unhandled';

CREATE INDEX events_to_prune ON "hookonce_released_desk".events (updated_at)
   WHERE status IN ('completed', 'skipped') AND body IS NOT NULL;

CREATE TABLE "hookonce_released_desk".messages (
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

CREATE INDEX messages_created ON "hookonce_released_desk".messages (created_at);

CREATE INDEX messages_due ON "hookonce_released_desk".messages (due_at) WHERE status = 'pending';

CREATE INDEX messages_failed ON "hookonce_released_desk".messages (created_at) WHERE status = 'failed';

CREATE INDEX messages_to_prune ON "hookonce_released_desk".messages (updated_at)
   WHERE status IN ('sent', 'skipped') AND payload IS NOT NULL;

CREATE INDEX messages_to_delete ON "hookonce_released_desk".messages (created_at) WHERE payload IS NULL AND key IS NULL;

CREATE TABLE "hookonce_released_desk".once_keys (
  key      text COLLATE "C" PRIMARY KEY,
  source   text COLLATE "C",
  event_id text COLLATE "C",
  taken_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE "hookonce_released_desk".latest_keys (
  source  text COLLATE "C" NOT NULL,
  key     text COLLATE "C" NOT NULL,
  time_ns numeric NOT NULL,
  version bigint NOT NULL,
  events  jsonb NOT NULL,
  PRIMARY KEY (source, key)
);

CREATE TABLE "hookonce_released_desk".alerts (
  id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  attempts integer NOT NULL DEFAULT 0 CHECK (attempts >= 0),
  due_at   timestamptz NOT NULL DEFAULT now(),
  alert    text NOT NULL
);

CREATE TABLE "hookonce_released_desk".marks (
  name text COLLATE "C" PRIMARY KEY,
  at   timestamptz NOT NULL
);

CREATE FUNCTION "hookonce_released_desk".begin_work(p_deadline_ms text) RETURNS text LANGUAGE plpgsql AS $$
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

CREATE FUNCTION "hookonce_released_desk".try_lock_event(p_source text, p_id text) RETURNS boolean LANGUAGE sql AS $$
  SELECT pg_try_advisory_xact_lock(hashtextextended(p_id, hashtextextended(p_source, hashtextextended('"hookonce_released_desk"', 0))))
$$;

CREATE FUNCTION "hookonce_released_desk".read_keys(p_source text, p_keys jsonb, p_busy text)
RETURNS json LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  taken boolean;
  latest json;
  p_time numeric := p_keys #>> '{latest,time}';
BEGIN
  IF p_keys ? 'once' THEN
    taken := EXISTS (SELECT FROM "hookonce_released_desk".once_keys WHERE key = p_keys ->> 'once');
  END IF;
  IF p_time IS NOT NULL AND p_busy IS NULL THEN
    SELECT json_build_object('version', l.version, 'isNewer', l.time_ns > p_time, 'ties', (
      SELECT coalesce(json_agg(json_build_object(
        'type', t.type, 'ran', t.ran, 'headers', e.headers, 'body', encode(e.body, 'base64'))), '[]')
      FROM jsonb_to_recordset(l.events) AS t(id text, type text, ran boolean)
      LEFT JOIN LATERAL (SELECT * FROM "hookonce_released_desk".events WHERE source = l.source AND id = t.id LIMIT 1) e ON true
      WHERE l.time_ns = p_time))
    INTO latest FROM "hookonce_released_desk".latest_keys l WHERE l.source = p_source AND l.key = p_keys #>> '{latest,key}';
  END IF;
  RETURN json_build_object('busy', p_busy, 'onceIsTaken', taken IS TRUE, 'latest', latest);
END $$;

CREATE FUNCTION "hookonce_released_desk".claim_keys(p_source text, p_keys jsonb) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
  busy text;
BEGIN
  FOR place IN 0..jsonb_array_length(p_keys -> 'locks') - 1 LOOP
    CONTINUE WHEN pg_try_advisory_xact_lock(
      hashtextextended(p_keys -> 'locks' ->> place, hashtextextended('"hookonce_released_desk"', 1)));
    busy := p_keys -> 'locks' ->> place;
    EXIT;
  END LOOP;
  IF p_keys ?| '{once,latest}' THEN
    RETURN "hookonce_released_desk".read_keys(p_source, p_keys, busy);
  END IF;
  RETURN json_build_object('busy', busy, 'onceIsTaken', false, 'latest', NULL);
END $$;

CREATE FUNCTION "hookonce_released_desk".claim_events(p_source text, p_events jsonb) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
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
    won := "hookonce_released_desk".try_lock_event(p_source, p_id);
    SELECT finished, json_build_object('status', status, 'reason', reason, 'result', result, 'attempts', attempts,
                                       'due', coalesce(due_at <= clock_timestamp(), true))
      INTO is_finished, stored FROM "hookonce_released_desk".events WHERE source = p_source AND id = p_id;
    won := won AND is_finished IS NOT TRUE;
    keys := NULL;
    IF won THEN
      token := pg_current_xact_id();
      IF p_events -> place ? 'keys' THEN
        keys := "hookonce_released_desk".claim_keys(p_source, p_events -> place -> 'keys');
      END IF;
    END IF;
    claims[place] := json_build_object('won', won, 'stored', stored, 'keys', keys);
  END LOOP;
  RETURN json_build_object('token', token, 'claims', claims);
END $$;

CREATE FUNCTION "hookonce_released_desk".confirm_claim(p_token text) RETURNS text LANGUAGE plpgsql AS $$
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

CREATE FUNCTION "hookonce_released_desk".end_claim(p_token text) RETURNS text LANGUAGE plpgsql AS $$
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

CREATE FUNCTION "hookonce_released_desk".add_messages(p_source text, p_messages json) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO "hookonce_released_desk".messages (id, kind, key, payload, due_at, source, event_id)
  SELECT id, kind, key, payload, clock_timestamp() + "delayMs" * interval '1 millisecond', p_source, "eventId"
  FROM json_to_recordset(p_messages) AS m(id uuid, kind text, key text, payload text, "delayMs" float8, "eventId" text)
  ON CONFLICT DO NOTHING;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released_desk".finish_stored_events(p_source text, p_events json, p_bodies bytea)
RETURNS integer LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  places tid[] := ARRAY(
    SELECT (SELECT ctid FROM "hookonce_released_desk".events e WHERE e.source = p_source AND e.id = r.id FOR UPDATE) FROM json_to_recordset(p_events) AS r(
    id text, type text, time timestamptz, headers text, start int, length int, status text, reason text, result text));
  updated integer;
BEGIN
  UPDATE "hookonce_released_desk".events e SET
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

CREATE FUNCTION "hookonce_released_desk".finish_events(
  p_token text, p_source text, p_count integer, p_events json, p_bodies bytea, p_messages json
) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  unused text := "hookonce_released_desk".confirm_claim(p_token);
  inserted integer;
BEGIN
  INSERT INTO "hookonce_released_desk".events (source, id, type, occurred_at, headers, body, status, reason, result, attempts)
  SELECT p_source, id, type, time, headers, substr(p_bodies, start + 1, length), status, reason, result, (status = 'completed')::int
  FROM json_to_recordset(p_events) AS r(
    id text, type text, time timestamptz, headers text, start int, length int, status text, reason text, result text) WHERE length IS NOT NULL
  ON CONFLICT DO NOTHING;
  GET DIAGNOSTICS inserted = ROW_COUNT;
  IF inserted < p_count THEN
    IF inserted + "hookonce_released_desk".finish_stored_events(p_source, p_events, p_bodies) < p_count THEN
      RAISE 'Another attempt settled this event first.' USING ERRCODE = 'serialization_failure';
    END IF;
  END IF;
  IF p_messages IS NOT NULL THEN
    unused := "hookonce_released_desk".add_messages(p_source, p_messages);
  END IF;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released_desk".take_once_key(p_key text, p_source text, p_id text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO "hookonce_released_desk".once_keys (key, source, event_id) VALUES (p_key, p_source, p_id) ON CONFLICT DO NOTHING;
  IF NOT FOUND THEN
    RAISE 'Another attempt took this once key first.' USING ERRCODE = 'serialization_failure';
  END IF;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released_desk".advance_latest_key(
  p_source text, p_key text, p_time numeric, p_version bigint, p_event jsonb
) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO "hookonce_released_desk".latest_keys AS l (source, key, time_ns, version, events)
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

CREATE FUNCTION "hookonce_released_desk".store_event(
  p_source text, p_id text, p_type text, p_occurred_at timestamptz, p_headers text, p_body bytea,
  p_reason text, p_leased_until timestamptz
) RETURNS json LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  p_status text := CASE WHEN p_reason IS NULL THEN 'pending' ELSE 'skipped' END;
  stored record;
  is_copy boolean := false;
BEGIN
  LOOP
    INSERT INTO "hookonce_released_desk".events (source, id, type, occurred_at, headers, body, status, reason, due_at, leased_until)
    VALUES (p_source, p_id, p_type, p_occurred_at, p_headers, p_body, p_status, p_reason,
            CASE WHEN p_reason IS NULL THEN now() END, p_leased_until)
    ON CONFLICT DO NOTHING;
    EXIT WHEN FOUND;

    SELECT status, reason, result, finished, due_at <= clock_timestamp() AS due
      INTO stored FROM "hookonce_released_desk".events WHERE source = p_source AND id = p_id;
    CONTINUE WHEN NOT FOUND;
    IF stored.finished OR stored.due OR p_reason IS NOT NULL THEN
      RETURN json_build_object('isCopy', true, 'state', to_json(stored));
    END IF;

    UPDATE "hookonce_released_desk".events SET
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

CREATE FUNCTION "hookonce_released_desk".store_events(p_source text, p_count integer, p_events json, p_bodies bytea, p_lease_ms float8)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  lease_end timestamptz := clock_timestamp() + p_lease_ms * interval '1 millisecond';
  inserted text[];
  e record;
  answers json[];
BEGIN
  WITH added AS (
    INSERT INTO "hookonce_released_desk".events (source, id, type, occurred_at, headers, body, status, reason, due_at, leased_until)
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
      "hookonce_released_desk".store_event(p_source, e.id, e.type, e.time, e.headers, e.body, e.reason, lease_end) END);
    inserted := array_remove(inserted, e.id);
  END LOOP;
  RETURN to_json(answers);
END $$;

CREATE FUNCTION "hookonce_released_desk".find_finished(p_source text, p_ids json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  RETURN (
    SELECT json_agg((SELECT to_json(ARRAY[status, reason, result]) FROM "hookonce_released_desk".events e
                     WHERE e.source = p_source AND e.id = wanted.id AND finished))
    FROM json_array_elements_text(p_ids) AS wanted(id));
END $$;

CREATE FUNCTION "hookonce_released_desk".append_error(errors jsonb, error jsonb) RETURNS jsonb LANGUAGE sql AS $$
  SELECT CASE WHEN jsonb_array_length(errors) < 25 THEN errors ELSE errors - 1 END
    || jsonb_build_array(error || jsonb_build_object('at', clock_timestamp()))
$$;

CREATE FUNCTION "hookonce_released_desk".nobody_has_event(p_source text, p_id text, p_leased_until timestamptz)
RETURNS boolean LANGUAGE sql AS $$
  SELECT CASE WHEN p_leased_until IS NULL THEN true WHEN p_leased_until > now() THEN false
    ELSE "hookonce_released_desk".try_lock_event(p_source, p_id) END
$$;

CREATE FUNCTION "hookonce_released_desk".lease_events(p_limit integer, p_lease_ms float8, p_postponed_before timestamptz, p_crashes_to_suspect integer, p_patterns text[], p_busy_locks text[], p_max_bytes bigint)
RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off SET TimeZone = 'UTC' AS $$
DECLARE
  due tid[] := ARRAY(
    SELECT place FROM (SELECT place, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS bytes_before FROM (
      SELECT ctid AS place, octet_length(body) AS size FROM "hookonce_released_desk".events
      WHERE status = 'pending' AND due_at <= now()
      AND (postponements = 0 OR updated_at < coalesce(p_postponed_before, now() - interval '1 second')) AND "hookonce_released_desk".nobody_has_event(source, id, leased_until)
        AND (waits_for IS NULL OR waits_for <> ALL (p_busy_locks)) AND source || chr(10) || type LIKE ANY (p_patterns)
      ORDER BY due_at LIMIT p_limit FOR UPDATE SKIP LOCKED) oldest) sized
    WHERE p_max_bytes IS NULL OR bytes_before < p_max_bytes);
  answer text;
BEGIN
  WITH leased AS (
    UPDATE "hookonce_released_desk".events SET leased_until = clock_timestamp() + p_lease_ms * interval '1 millisecond', crashes = crashes + (leased_until IS NOT NULL AND (crashes < p_crashes_to_suspect OR ran_alone))::int, ran_alone = false WHERE ctid = ANY (due) RETURNING *)
  SELECT coalesce(json_agg(json_build_object(
    'source', source, 'id', id, 'type', type, 'occurredAt', occurred_at, 'headers', headers,
    'body', encode(body, 'base64'), 'crashes', crashes, 'waitsFor', waits_for) ORDER BY due_at), '[]')
  INTO answer FROM leased;
  RETURN answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".lease_messages(p_limit integer, p_lease_ms float8, p_postponed_before timestamptz, p_crashes_to_suspect integer, p_kinds text[])
RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off AS $$
DECLARE
  due tid[] := ARRAY(
    SELECT ctid FROM "hookonce_released_desk".messages
    WHERE status = 'pending' AND due_at <= now()
      AND (postponements = 0 OR updated_at < coalesce(p_postponed_before, now() - interval '1 second')) AND (leased_until IS NULL OR leased_until <= now()) AND kind = ANY (p_kinds)
    ORDER BY due_at LIMIT p_limit FOR UPDATE SKIP LOCKED);
  answer text;
BEGIN
  WITH leased AS (
    UPDATE "hookonce_released_desk".messages SET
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

CREATE TABLE "hookonce_released_desk".hourly_counts (
  hour            timestamptz PRIMARY KEY,
  completed       bigint NOT NULL,
  skipped         bigint NOT NULL,
  failed          bigint NOT NULL,
  pending         bigint NOT NULL,
  duplicates      bigint NOT NULL,
  failed_attempts bigint NOT NULL
);

CREATE TABLE "hookonce_released_desk".stale_hours (
  hour timestamptz,
  id   bigint GENERATED ALWAYS AS IDENTITY,
  PRIMARY KEY (hour, id)
);

CREATE FUNCTION "hookonce_released_desk".mark_hour_stale() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO "hookonce_released_desk".stale_hours (hour)
  SELECT DISTINCT date_trunc('hour', at, 'UTC') FROM (VALUES (OLD.received_at), (NEW.received_at)) AS changed(at)
  WHERE at IS NOT NULL;
  RETURN NULL;
END $$;

CREATE TRIGGER count_insert AFTER INSERT ON "hookonce_released_desk".events FOR EACH ROW
WHEN (NEW.received_at < date_trunc('hour', clock_timestamp() - interval '5 minutes', 'UTC'))
EXECUTE FUNCTION "hookonce_released_desk".mark_hour_stale();

CREATE TRIGGER count_update AFTER UPDATE OF status, duplicates, failures, received_at ON "hookonce_released_desk".events FOR EACH ROW
WHEN (least(OLD.received_at, NEW.received_at) < date_trunc('hour', clock_timestamp() - interval '5 minutes', 'UTC'))
EXECUTE FUNCTION "hookonce_released_desk".mark_hour_stale();

CREATE TRIGGER count_delete AFTER DELETE ON "hookonce_released_desk".events FOR EACH ROW
WHEN (OLD.received_at < date_trunc('hour', clock_timestamp() - interval '5 minutes', 'UTC'))
EXECUTE FUNCTION "hookonce_released_desk".mark_hour_stale();

CREATE FUNCTION "hookonce_released_desk".count_next_hour() RETURNS boolean LANGUAGE plpgsql SET jit = off AS $$
DECLARE
  wanted timestamptz;
BEGIN
  IF NOT pg_try_advisory_xact_lock(hashtextextended('"hookonce_released_desk"', 2)) THEN
    RETURN false;
  END IF;
  wanted := least(
    (SELECT min(hour) FROM "hookonce_released_desk".stale_hours),
    (SELECT date_trunc('hour', min(received_at), 'UTC') FROM "hookonce_released_desk".events
     WHERE received_at >= (SELECT coalesce(max(hour) + interval '1 hour', '-infinity') FROM "hookonce_released_desk".hourly_counts)));
  IF wanted IS NULL OR wanted > now() - interval '70 minutes' THEN
    RETURN false;
  END IF;
  WITH seen AS (DELETE FROM "hookonce_released_desk".stale_hours WHERE hour = wanted)
  INSERT INTO "hookonce_released_desk".hourly_counts
  SELECT wanted, count(*) FILTER (WHERE status = 'completed'), count(*) FILTER (WHERE status = 'skipped'),
        count(*) FILTER (WHERE status = 'failed'), count(*) FILTER (WHERE status = 'pending'),
        coalesce(sum(e.duplicates), 0), coalesce(sum(e.failures), 0)
  FROM "hookonce_released_desk".events e WHERE received_at >= wanted AND received_at < wanted + interval '1 hour'
  ON CONFLICT (hour) DO UPDATE SET
    completed = excluded.completed, skipped = excluded.skipped, failed = excluded.failed, pending = excluded.pending,
    duplicates = excluded.duplicates, failed_attempts = excluded.failed_attempts;
  RETURN true;
END $$;

CREATE FUNCTION "hookonce_released_desk".counts_since(p_since timestamptz) RETURNS TABLE (
  day date, completed bigint, skipped bigint, failed bigint, pending bigint, duplicates bigint, failed_attempts bigint
) LANGUAGE sql STABLE SET jit = off AS $$
  WITH unusable AS (
    SELECT hour FROM "hookonce_released_desk".stale_hours
    UNION SELECT date_trunc('hour', p_since, 'UTC') WHERE date_trunc('hour', p_since, 'UTC') < p_since
  ), live(since, until) AS (
    SELECT greatest(hour, p_since), hour + interval '1 hour' FROM unusable WHERE hour < (SELECT coalesce(max(hour) + interval '1 hour', '-infinity') FROM "hookonce_released_desk".hourly_counts)
    UNION ALL SELECT greatest((SELECT coalesce(max(hour) + interval '1 hour', '-infinity') FROM "hookonce_released_desk".hourly_counts), p_since), 'infinity'
  ), parts AS (
    SELECT (hour AT TIME ZONE 'UTC')::date AS day, completed, skipped, failed, pending, duplicates, failed_attempts
    FROM "hookonce_released_desk".hourly_counts WHERE hour >= p_since AND hour NOT IN (SELECT hour FROM unusable)
    UNION ALL SELECT counted.* FROM live, LATERAL (
      SELECT (received_at AT TIME ZONE 'UTC')::date, count(*) FILTER (WHERE status = 'completed'), count(*) FILTER (WHERE status = 'skipped'),
        count(*) FILTER (WHERE status = 'failed'), count(*) FILTER (WHERE status = 'pending'),
        coalesce(sum(e.duplicates), 0), coalesce(sum(e.failures), 0)
      FROM "hookonce_released_desk".events e WHERE received_at >= since AND received_at < until GROUP BY 1) counted
  )
  SELECT day, sum(completed)::bigint, sum(skipped)::bigint, sum(failed)::bigint, sum(pending)::bigint,
    sum(duplicates)::bigint, sum(failed_attempts)::bigint
  FROM parts GROUP BY day HAVING sum(completed + skipped + failed + pending) > 0
$$;

CREATE VIEW "hookonce_released_desk".daily_counts AS SELECT * FROM "hookonce_released_desk".counts_since('-infinity');

INSERT INTO "hookonce_released_desk".hookonce_migrations (version, name, breaking) VALUES (1, 'initial', false);

ALTER TABLE "hookonce_released_desk".events ADD COLUMN IF NOT EXISTS tenant text COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN IF NOT EXISTS handler text COLLATE "C", ADD COLUMN IF NOT EXISTS cut_overs text[], ADD COLUMN IF NOT EXISTS is_moved boolean NOT NULL DEFAULT false, ADD COLUMN IF NOT EXISTS is_confirmed boolean NOT NULL DEFAULT false, ADD COLUMN IF NOT EXISTS differing_duplicates integer, ADD COLUMN IF NOT EXISTS subjects bigint[], ADD COLUMN IF NOT EXISTS skipped_for text, ADD COLUMN IF NOT EXISTS replays text[], ADD COLUMN IF NOT EXISTS actions jsonb, ADD COLUMN IF NOT EXISTS shard_key text NOT NULL DEFAULT '';

ALTER TABLE "hookonce_released_desk".once_keys ADD COLUMN IF NOT EXISTS tenant text COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN IF NOT EXISTS cut_overs text[], ADD COLUMN IF NOT EXISTS shard_key text NOT NULL DEFAULT '';

ALTER TABLE "hookonce_released_desk".latest_keys ADD COLUMN IF NOT EXISTS tenant text COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN IF NOT EXISTS cut_overs text[], ADD COLUMN IF NOT EXISTS scale text, ADD COLUMN IF NOT EXISTS shard_key text NOT NULL DEFAULT '';

ALTER TABLE "hookonce_released_desk".messages ADD COLUMN IF NOT EXISTS tenant text COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN IF NOT EXISTS cut_overs text[], ADD COLUMN IF NOT EXISTS due_since timestamptz, ADD COLUMN IF NOT EXISTS actions jsonb, ADD COLUMN IF NOT EXISTS shard_key text NOT NULL DEFAULT '';

ALTER TABLE "hookonce_released_desk".alerts ADD COLUMN IF NOT EXISTS grouped_as text COLLATE "C", ADD COLUMN IF NOT EXISTS logged_at timestamptz;

ALTER TABLE "hookonce_released_desk".stale_hours ADD COLUMN IF NOT EXISTS shard_key text NOT NULL DEFAULT '';

CREATE OR REPLACE FUNCTION "hookonce_released_desk".begin_work(p_deadline_ms text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  unused text;
BEGIN
  LOCK TABLE "hookonce_released_desk".events IN ACCESS SHARE MODE;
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

CREATE OR REPLACE FUNCTION "hookonce_released_desk".store_events(p_source text, p_count integer, p_events json, p_bodies bytea, p_lease_ms float8)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  lease_end timestamptz := NULL;
  inserted text[];
  e record;
  answers json[];
BEGIN
  WITH added AS (
    INSERT INTO "hookonce_released_desk".events (source, id, type, occurred_at, headers, body, status, reason, due_at, leased_until)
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
      "hookonce_released_desk".store_event(p_source, e.id, e.type, e.time, e.headers, e.body, e.reason, lease_end) END);
    inserted := array_remove(inserted, e.id);
  END LOOP;
  RETURN to_json(answers);
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released_desk".claim_events(p_source text, p_events jsonb) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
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
    won := "hookonce_released_desk".try_lock_event(p_source, p_id);
    SELECT finished OR (status = 'pending' AND leased_until IS NULL), json_build_object('status', status, 'reason', reason, 'result', result, 'attempts', attempts,
                                       'due', coalesce(due_at <= clock_timestamp(), true))
      INTO is_finished, stored FROM "hookonce_released_desk".events WHERE source = p_source AND id = p_id;
    won := won AND is_finished IS NOT TRUE;
    keys := NULL;
    IF won THEN
      token := pg_current_xact_id();
      IF p_events -> place ? 'keys' THEN
        keys := "hookonce_released_desk".claim_keys(p_source, p_events -> place -> 'keys');
      END IF;
    END IF;
    claims[place] := json_build_object('won', won, 'stored', stored, 'keys', keys);
  END LOOP;
  RETURN json_build_object('token', token, 'claims', claims);
END $$;

CREATE UNIQUE INDEX events_key ON "hookonce_released_desk".events (source, id, tenant);

CREATE UNIQUE INDEX once_keys_key ON "hookonce_released_desk".once_keys (key, tenant);

CREATE UNIQUE INDEX latest_keys_key ON "hookonce_released_desk".latest_keys (key, source, tenant);

CREATE INDEX events_by_group ON "hookonce_released_desk".events (source, type, tenant, hashtextextended(coalesce(handler, '') || chr(10) || coalesce(waits_for, ''), 0), due_at) WHERE due_at IS NOT NULL;

CREATE INDEX messages_by_group ON "hookonce_released_desk".messages (kind, tenant, due_at) WHERE due_at IS NOT NULL;

CREATE INDEX events_by_subject ON "hookonce_released_desk".events USING gin (subjects) WITH (gin_pending_list_limit = 256) WHERE subjects IS NOT NULL;

CREATE INDEX events_without_subjects ON "hookonce_released_desk".events (source, received_at) WHERE subjects IS NULL AND body IS NOT NULL;

CREATE INDEX messages_by_event ON "hookonce_released_desk".messages (source, event_id);

CREATE INDEX events_by_tenant ON "hookonce_released_desk".events (nullif(tenant, ''), received_at) WHERE nullif(tenant, '') IS NOT NULL;

CREATE INDEX messages_by_tenant ON "hookonce_released_desk".messages (nullif(tenant, ''), created_at) WHERE nullif(tenant, '') IS NOT NULL;

CREATE INDEX alerts_to_group ON "hookonce_released_desk".alerts (id) WHERE grouped_as IS NULL;

CREATE INDEX alerts_to_log ON "hookonce_released_desk".alerts (id) WHERE logged_at IS NULL;

CREATE OR REPLACE FUNCTION "hookonce_released_desk".begin_work(p_deadline_ms text) RETURNS text LANGUAGE plpgsql AS $$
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

CREATE FUNCTION "hookonce_released_desk".shard_key(p_tenant text) RETURNS text LANGUAGE sql IMMUTABLE AS $$ SELECT ''::text $$;

ALTER TABLE "hookonce_released_desk".events DROP CONSTRAINT events_pkey, ADD CONSTRAINT events_pkey PRIMARY KEY USING INDEX events_key;

ALTER TABLE "hookonce_released_desk".once_keys DROP CONSTRAINT once_keys_pkey, ADD CONSTRAINT once_keys_pkey PRIMARY KEY USING INDEX once_keys_key;

ALTER TABLE "hookonce_released_desk".latest_keys DROP CONSTRAINT latest_keys_pkey, ADD CONSTRAINT latest_keys_pkey PRIMARY KEY USING INDEX latest_keys_key;

ALTER TABLE "hookonce_released_desk".events RENAME body TO payload;

ALTER TABLE "hookonce_released_desk".events ALTER finished DROP EXPRESSION, ALTER finished DROP NOT NULL;

ALTER TABLE "hookonce_released_desk".events RENAME finished TO unused;

ALTER TABLE "hookonce_released_desk".events DROP CONSTRAINT event_has_identity, DROP CONSTRAINT event_status_is_known, DROP CONSTRAINT event_reason_is_known, DROP CONSTRAINT only_skipped_events_have_a_reason, DROP CONSTRAINT only_completed_events_have_a_result, DROP CONSTRAINT only_pending_events_are_due, DROP CONSTRAINT only_pending_events_wait, DROP CONSTRAINT events_to_run_keep_their_body, DROP CONSTRAINT event_counts_are_not_negative;

ALTER TABLE "hookonce_released_desk".messages DROP CONSTRAINT message_status_is_known, DROP CONSTRAINT only_pending_messages_are_due, DROP CONSTRAINT only_pending_messages_are_leased, DROP CONSTRAINT messages_to_send_keep_their_payload, DROP CONSTRAINT message_lease_has_an_end, DROP CONSTRAINT message_origin_is_whole, DROP CONSTRAINT message_counts_are_not_negative;

ALTER TABLE "hookonce_released_desk".events
  ADD CONSTRAINT pending_events_keep_their_payload CHECK (payload IS NOT NULL OR due_at IS NULL) NOT VALID;

ALTER TABLE "hookonce_released_desk".messages
  ADD CONSTRAINT pending_messages_keep_their_payload CHECK (payload IS NOT NULL OR due_at IS NULL) NOT VALID;

DROP TRIGGER count_insert ON "hookonce_released_desk".events;

ALTER TABLE "hookonce_released_desk".events SET (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 5000);

ALTER TABLE "hookonce_released_desk".messages SET (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 5000);

CREATE TABLE "hookonce_released_desk".cut_overs (
  source           text COLLATE "C" PRIMARY KEY,
  changes          text[] NOT NULL,
  provider_retries boolean NOT NULL,
  had_history      boolean NOT NULL,
  is_settled       boolean NOT NULL,
  aliased_to       text[],
  had_events       boolean NOT NULL DEFAULT true
);

CREATE TABLE "hookonce_released_desk".event_aliases (
  tenant text COLLATE "C" NOT NULL,
  source text COLLATE "C" NOT NULL,
  id     text COLLATE "C" NOT NULL,
  alias  bytea NOT NULL,
  new_id text,
  shard_key text NOT NULL DEFAULT '',
  PRIMARY KEY (source, alias, tenant, id)
);

CREATE INDEX event_aliases_by_event ON "hookonce_released_desk".event_aliases (source, id, tenant);

CREATE TABLE "hookonce_released_desk".workers (
  id         text COLLATE "C" PRIMARY KEY,
  seen_until timestamptz NOT NULL,
  abilities  text NOT NULL
);

CREATE TABLE "hookonce_released_desk".failure_causes (
  id         text COLLATE "C" PRIMARY KEY,
  subject    text COLLATE "C" NOT NULL,
  pattern    text NOT NULL,
  alerted    integer NOT NULL,
  first_seen timestamptz NOT NULL DEFAULT clock_timestamp(),
  last_seen  timestamptz NOT NULL DEFAULT clock_timestamp()
);

CREATE FUNCTION "hookonce_released_desk".append_entry(list jsonb, entry jsonb, max_length integer) RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$
  SELECT CASE WHEN jsonb_array_length(list) >= max_length THEN list - 1 ELSE coalesce(list, '[]') END || entry
$$;

CREATE FUNCTION "hookonce_released_desk".array_union(a anyarray, b anyarray) RETURNS anyarray LANGUAGE sql IMMUTABLE AS $$
  SELECT ARRAY(SELECT unnest(a) UNION SELECT unnest(b))
$$;

CREATE FUNCTION "hookonce_released_desk".event_lock(p_tenant text, p_source text, p_id text) RETURNS bigint LANGUAGE sql STABLE AS $$
  SELECT CASE p_tenant WHEN '' THEN hashtextextended(p_id, hashtextextended(p_source, hashtextextended('"hookonce_released_desk"', 0)))
    ELSE ('x' || encode(sha256(convert_to('"hookonce_released_desk"' || chr(10) || p_tenant || chr(10) || p_source || chr(10) || p_id, 'UTF8')), 'hex'))::bit(64)::bigint END
$$;

CREATE FUNCTION "hookonce_released_desk".key_lock(p_name text) RETURNS bigint LANGUAGE sql STABLE AS $$
  SELECT CASE strpos(p_name, chr(10)) WHEN 0 THEN hashtextextended(p_name, hashtextextended('"hookonce_released_desk"', 1))
    ELSE ('x' || encode(sha256(convert_to('"hookonce_released_desk"' || p_name, 'UTF8')), 'hex'))::bit(64)::bigint END
$$;

CREATE FUNCTION "hookonce_released_desk".source_lock(p_source text) RETURNS bigint LANGUAGE sql IMMUTABLE AS $$
  SELECT hashtextextended(p_source, hashtextextended('"hookonce_released_desk"', 3))
$$;

CREATE FUNCTION "hookonce_released_desk".try_lock_event(p_tenant text, p_source text, p_id text) RETURNS boolean LANGUAGE sql AS $$
  SELECT pg_try_advisory_xact_lock("hookonce_released_desk".event_lock(p_tenant, p_source, p_id))
$$;

CREATE FUNCTION "hookonce_released_desk".try_lock_key(p_name text) RETURNS boolean LANGUAGE sql AS $$
  SELECT pg_try_advisory_xact_lock("hookonce_released_desk".key_lock(p_name))
$$;

CREATE FUNCTION "hookonce_released_desk".lock_key(p_name text) RETURNS text LANGUAGE sql AS $$
  SELECT nullif(pg_advisory_xact_lock("hookonce_released_desk".key_lock(p_name))::text, '')
$$;

CREATE FUNCTION "hookonce_released_desk".nobody_has_event(p_tenant text, p_source text, p_id text, p_leased_until timestamptz) RETURNS boolean LANGUAGE sql AS $$
  SELECT CASE WHEN p_leased_until IS NULL THEN true WHEN p_leased_until > now() THEN false
    ELSE pg_try_advisory_xact_lock("hookonce_released_desk".event_lock(p_tenant, p_source, p_id)) END
$$;

CREATE FUNCTION "hookonce_released_desk".try_session_locks(p_names json) RETURNS text LANGUAGE sql AS $$
  SELECT coalesce(json_agg(name), '[]')::text FROM json_array_elements_text(p_names) AS name
  WHERE pg_try_advisory_lock("hookonce_released_desk".key_lock(name))
$$;

CREATE FUNCTION "hookonce_released_desk".move_locks_to_transaction(p_names json) RETURNS text LANGUAGE sql AS $$
  SELECT coalesce(json_agg(name), '[]')::text FROM json_array_elements_text(p_names) AS name
  WHERE CASE WHEN pg_try_advisory_xact_lock("hookonce_released_desk".key_lock(name)) THEN pg_advisory_unlock("hookonce_released_desk".key_lock(name)) END
$$;

CREATE FUNCTION "hookonce_released_desk".begin_shared(p_deadline_ms text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN "hookonce_released_desk".begin_work(p_deadline_ms) || set_config('lock_timeout', '50', true);
END $$;

CREATE FUNCTION "hookonce_released_desk".confirm_locks() RETURNS integer LANGUAGE sql AS $$ SELECT NULL::integer $$;

CREATE FUNCTION "hookonce_released_desk".refuse_stray_write() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF (
    SELECT NOT bool_or(relnamespace IS NOT DISTINCT FROM to_regnamespace('"hookonce_released_desk"') AND relname ~ '^(events|once_keys|latest_keys|messages)_[0-9]+$')
    FROM pg_class WHERE oid = ANY (ARRAY(SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation' AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock')))) THEN
    RAISE 'This session has written, and holds no record of hookonce.';
  END IF;
END $$;

CREATE FUNCTION "hookonce_released_desk".count_stray_writers() RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
  r record;
BEGIN
  SELECT sum(result::integer) FILTER (WHERE success) AS writers, min(result) FILTER (WHERE NOT success) AS error
  INTO r FROM pg_catalog.run_command_on_all_nodes(format(
    $count$ SELECT count(*) FROM pg_stat_activity a WHERE backend_xid IS NOT NULL AND application_name ~ %L AND (
    SELECT NOT bool_or(relnamespace IS NOT DISTINCT FROM to_regnamespace('"hookonce_released_desk"') AND relname ~ '^(events|once_keys|latest_keys|messages)_[0-9]+$')
    FROM pg_class WHERE oid = ANY (ARRAY(SELECT relation FROM pg_locks WHERE pid = a.pid AND locktype = 'relation' AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock')))) $count$,
    '^citus_internal gpid=' || pg_catalog.citus_backend_gpid() || '([^0-9]|$)'));
  IF r.error IS NOT NULL THEN
    RAISE 'A node could not say whether this transaction has written there: %', r.error USING ERRCODE = 'connection_failure';
  END IF;
  RETURN r.writers;
END $$;

CREATE FUNCTION "hookonce_released_desk".check_commit() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  v_own_groups integer;
  v_groups integer;
  v_local_groups integer;
  v_tables oid[];
  v_must_stay boolean;
  v_may_have_strayed boolean := false;
  w record;
BEGIN
  IF NOT current_setting('citus.version', true) IS NOT NULL OR to_regclass('pg_catalog.pg_dist_partition') IS NULL THEN
    RETURN NULL;
  END IF;
  v_own_groups := "hookonce_released_desk".confirm_locks();
  SELECT count(*) FILTER (WHERE locktype = 'advisory' AND objsubid IN (4, 8) AND NOT (objsubid = 4 AND objid::bigint IN (
    SELECT shardid FROM pg_catalog.pg_dist_shard WHERE logicalrelid = '"hookonce_released_desk".alerts'::regclass))),
    array_agg(relation) FILTER (WHERE locktype = 'relation' AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock'))
  INTO v_groups, v_tables FROM pg_locks WHERE pid = pg_backend_pid();

  -- The shards that this very session has written. Citus hides them from a query of pg_class, unless it is told not to.
  SELECT count(DISTINCT concat(colocationid, ' ', coalesce(shardminvalue, CASE WHEN colocationid = 0 THEN shardid::text END)))
  INTO v_local_groups FROM pg_catalog.pg_dist_shard JOIN pg_catalog.pg_dist_partition USING (logicalrelid)
  WHERE shardid = ANY (ARRAY(SELECT substring(id::regclass::text FROM '([0-9]+)"?$')::bigint
                             FROM unnest(v_tables) AS id WHERE pg_catalog.relation_is_a_known_shard(id)));

  -- Each other table that was written is one of Citus's, or a plain one.
  SELECT string_agg(name, ', ') FILTER (WHERE is_citus AND NOT is_ours) AS theirs, bool_or(is_citus) AS has_citus,
    bool_or(is_citus AND repmodel = 't') AS has_copies,
    min(name) FILTER (WHERE NOT is_citus) AS plain,
    bool_or(is_ours AND NOT is_citus) IS TRUE AS is_ours_plain
  INTO w FROM (
    SELECT c.oid::regclass::text AS name, p.logicalrelid IS NOT NULL AS is_citus, p.repmodel,
      c.oid = ANY (ARRAY['"hookonce_released_desk".events','"hookonce_released_desk".once_keys','"hookonce_released_desk".latest_keys','"hookonce_released_desk".messages']::regclass[]) AS is_ours
    FROM pg_class c LEFT JOIN pg_catalog.pg_dist_partition p ON p.logicalrelid = c.oid
    WHERE c.oid = ANY (v_tables) AND relkind IN ('r', 'p') AND relpersistence <> 't' AND relnamespace <> 'pg_catalog'::regnamespace
      AND (relnamespace, relname) <> ('"hookonce_released_desk"'::regnamespace, 'open_claims') AND NOT pg_catalog.relation_is_a_known_shard(c.oid)) written;

  IF w.has_copies OR v_groups > v_local_groups OR (w.has_citus AND v_groups = 0) THEN
    IF w.is_ours_plain THEN
      RAISE 'The work wrote to %, but the tables of hookonce are not distributed. Run npx hookonce distribute --with that table.',w.theirs USING ERRCODE = '55H04';
    ELSIF w.plain IS NOT NULL THEN
      RAISE 'The work wrote to %, a plain table of one node. Distribute it by tenant, or pass it to citus_add_local_table_to_metadata.',w.plain USING ERRCODE = '55H04';
    ELSIF v_own_groups IS NOT NULL AND v_groups NOT BETWEEN 1 AND v_own_groups THEN
      RAISE 'The work holds a lock or latest key, and wrote to % outside the shard of its tenant. Name the tenant in each write, and leave other rows to the outbox.',w.theirs USING ERRCODE = '55H04';
    END IF;
  END IF;

  -- A MERGE into one shard, or a function with force_delegation, leaves no lock here. Only the session that has written knows.
  v_must_stay := w.plain IS NOT NULL OR v_own_groups IS NOT NULL;
  IF v_must_stay OR v_groups <= 1 THEN
  BEGIN
    PERFORM set_config('citus.propagate_set_commands', 'local', true), set_config('hookonce.is_asking', 'on', true);
    EXECUTE $ask$ SET LOCAL hookonce.is_asked = on; DO $answer$ BEGIN
      IF current_setting('hookonce.is_asking', true) IS DISTINCT FROM 'on' THEN
        IF pg_current_xact_id_if_assigned() IS NOT NULL THEN PERFORM "hookonce_released_desk".refuse_stray_write(); END IF;
      END IF;
    END $answer$ $ask$;
    RAISE SQLSTATE '55H02';
  EXCEPTION WHEN OTHERS THEN
    v_may_have_strayed := SQLSTATE <> '55H02';
  END;
  END IF;
  IF v_must_stay AND v_may_have_strayed THEN
    IF "hookonce_released_desk".count_stray_writers() > 0 THEN
      RAISE 'The work wrote on another node, as by a MERGE or a function with force_delegation, while it held a lock or latest key or wrote a plain table. Distribute the tables of hookonce and any plain one, and write only for the tenant of the event.' USING ERRCODE = '55H04';
    END IF;
  END IF;
  -- Citus overlooks a second node's writes if it first read another shard there, and then commits each node in one phase.
  -- An insert of a query makes it use two, even with no rows.
  IF NOT w.is_ours_plain AND (v_groups > 1 OR v_may_have_strayed) THEN
    INSERT INTO "hookonce_released_desk".alerts (alert) SELECT n::text FROM generate_series(1, 0) AS n;
  END IF;
  RETURN NULL;
END $$;

INSERT INTO "hookonce_released_desk".marks (name, at) VALUES ('cut-over', now());

CREATE FUNCTION "hookonce_released_desk".write_cut_over(p_source text, p_changes text[], p_provider_retries boolean, p_is_idle boolean) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_is_new boolean;
  v_had_history boolean := current_setting('transaction_isolation') <> 'read committed';
  -- An outdated process goes on storing the events that will not be sent again.
  v_had_events boolean := v_had_history OR NOT p_provider_retries;
BEGIN
  v_is_new := NOT EXISTS (SELECT FROM "hookonce_released_desk".cut_overs WHERE source = p_source AND changes @> p_changes);
  PERFORM FROM "hookonce_released_desk".events WHERE source = p_source AND (cut_overs @> p_changes) IS NOT TRUE LIMIT 1;
  v_had_events := v_had_events OR FOUND;
  PERFORM FROM "hookonce_released_desk".events LIMIT 1;
  v_had_history := v_had_history OR FOUND;
  PERFORM FROM "hookonce_released_desk".messages LIMIT 1;
  v_had_history := v_had_history OR FOUND OR EXISTS (SELECT FROM "hookonce_released_desk".cut_overs WHERE source = '' AND had_history);
  INSERT INTO "hookonce_released_desk".cut_overs AS c (source, changes, provider_retries, is_settled, aliased_to, had_history, had_events)
  VALUES (p_source, p_changes, p_provider_retries, p_is_idle, CASE WHEN NOT ('{}'::text[] || '{tenants,payload tenants}') @> p_changes THEN '{"",""}'::text[] END,
          v_had_history, v_had_events)
  ON CONFLICT (source) DO UPDATE SET
    changes = "hookonce_released_desk".array_union(c.changes, p_changes),
    is_settled = p_is_idle OR (c.is_settled AND c.changes @> p_changes),
    aliased_to = CASE WHEN NOT (c.changes || '{tenants,payload tenants}') @> p_changes THEN '{"",""}'::text[] ELSE c.aliased_to END,
    had_history = c.had_history OR (v_had_history AND NOT (c.is_settled AND c.changes @> p_changes)),
    had_events = c.had_events OR v_had_events
  RETURNING is_settled INTO p_is_idle;
  IF v_is_new THEN
    UPDATE "hookonce_released_desk".marks SET at = v_now WHERE name = 'cut-over';
  END IF;
  v_answer := p_is_idle;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".record_cut_over(p_source text, p_changes text[], p_provider_retries boolean) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
BEGIN
  IF EXISTS (SELECT FROM "hookonce_released_desk".cut_overs c WHERE source = p_source AND (c.is_settled AND c.changes @> p_changes)) THEN
    RETURN true;
  END IF;
  v_answer := "hookonce_released_desk".write_cut_over(p_source, p_changes, p_provider_retries, pg_try_advisory_xact_lock("hookonce_released_desk".source_lock(p_source)));
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".check_snapshot() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  PERFORM FROM "hookonce_released_desk".marks WHERE name = 'cut-over' FOR SHARE;
  RAISE SQLSTATE '55H02';
EXCEPTION WHEN SQLSTATE '55H02' THEN
  RETURN true;
END $$;

CREATE FUNCTION "hookonce_released_desk".cut_overs_to_write(p_source text, p_changes text[]) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  c record;
BEGIN
  SELECT changes, provider_retries INTO c FROM "hookonce_released_desk".cut_overs WHERE source = p_source;
  IF NOT FOUND OR c.changes <@ p_changes THEN
    RETURN c.changes;
  ELSIF c.provider_retries THEN
    RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
  END IF;
  RETURN p_changes;
END $$;

CREATE FUNCTION "hookonce_released_desk".read_earlier_event(p_tenant text, p_source text, p_id text) RETURNS json LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
DECLARE
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
BEGIN
  RETURN (SELECT json_build_object(
    'source', source, 'tenant', tenant, 'id', id, 'cutOvers', coalesce(cut_overs, '{}'), 'receivedAt', received_at,
    'type', type, 'occurredAtMs', round(extract(epoch FROM occurred_at) * 1000),
    'aliases', ARRAY(SELECT encode(alias, 'hex') FROM "hookonce_released_desk".event_aliases WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard),
    'newIds', ARRAY(SELECT new_id FROM "hookonce_released_desk".event_aliases WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND new_id IS NOT NULL),
    'headers', headers, 'body', encode(payload, 'base64')) FROM "hookonce_released_desk".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard);
END $$;

CREATE FUNCTION "hookonce_released_desk".find_origin(p_source text, p_id text, p_may_be_later boolean) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_tenant text; v_headers text; v_body bytea;
BEGIN
  SELECT tenant, headers, payload INTO v_tenant, v_headers, v_body
  FROM "hookonce_released_desk".events WHERE source = p_source AND id = p_id
    AND (is_moved OR (tenant = '' AND (p_may_be_later OR (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released_desk".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE))))
  ORDER BY is_moved DESC LIMIT 1;
  PERFORM FROM "hookonce_released_desk".events WHERE source = p_source AND id = p_id AND is_moved AND tenant <> v_tenant;
  IF FOUND THEN
    v_tenant := NULL;
    v_headers := NULL;
    v_body := NULL;
  END IF;
  v_answer := json_build_object(
    'source', p_source, 'tenant', coalesce(v_tenant, ''), 'headers', v_headers, 'body', encode(v_body, 'base64'),
    'hasTenants', EXISTS (SELECT FROM "hookonce_released_desk".cut_overs WHERE source = p_source AND 'tenants' = ANY (changes)));
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".find_earlier_events(p_tenant text, p_source text, p_id text, p_earlier_ids text[], p_changes text[]) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
BEGIN
  SELECT json_agg(e) INTO v_answer
  FROM (SELECT DISTINCT i, t FROM unnest(p_id || p_earlier_ids) i, unnest(ARRAY['', p_tenant]) t) wanted,
    "hookonce_released_desk".read_earlier_event(t, p_source, i) e
  WHERE NOT (e -> 'cutOvers')::jsonb @> to_jsonb(p_changes);
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".find_earlier_once_key(p_tenant text, p_key text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  r record;
BEGIN
  SELECT source, event_id INTO r FROM "hookonce_released_desk".once_keys WHERE key = ANY (ARRAY[p_key, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex')]) AND tenant = '' AND shard_key = "hookonce_released_desk".shard_key('') AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released_desk".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE);
  IF FOUND THEN
    RETURN "hookonce_released_desk".find_origin(r.source, r.event_id, false);
  END IF;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".find_earlier_latest_key(p_tenant text, p_source text, p_key text, p_time numeric, p_scale text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  r record;
BEGIN
  FOR r IN SELECT * FROM "hookonce_released_desk".latest_keys WHERE source = p_source AND key = ANY (ARRAY[p_key, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex')]) AND tenant = '' AND shard_key = "hookonce_released_desk".shard_key('') AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released_desk".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE) LOOP
    IF p_tenant = '' OR (r.scale IS NOT DISTINCT FROM p_scale AND r.time_ns >= greatest(p_time, (
      SELECT max(time_ns) FROM "hookonce_released_desk".latest_keys
      WHERE source = p_source AND key = ANY (ARRAY[p_key, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex')]) AND tenant = p_tenant AND shard_key = v_shard AND scale IS NOT DISTINCT FROM p_scale))) THEN
      RETURN "hookonce_released_desk".find_origin(p_source, r.events -> 0 ->> 'id', true);
    END IF;
  END LOOP;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".find_earlier_message(p_id uuid) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  r record;
BEGIN
  SELECT source, event_id INTO r FROM "hookonce_released_desk".messages WHERE id = p_id AND tenant = '' AND shard_key = "hookonce_released_desk".shard_key('') AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released_desk".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE);
  IF FOUND THEN
    RETURN "hookonce_released_desk".find_origin(r.source, r.event_id, false);
  END IF;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".move_event(p_tenant text, p_source text, p_id text, p_from_tenant text, p_from_id text, p_from_changes text[], p_received_at timestamptz, p_changes text[]) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  v_from_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_from_tenant);
  v_row "hookonce_released_desk".events; v_is_finished boolean; v_is_id_taken boolean := false; v_aliases bytea[]; v_alias bytea;
BEGIN
  SELECT * INTO v_row FROM "hookonce_released_desk".events WHERE source = p_source AND id = p_from_id AND tenant = p_from_tenant AND shard_key = v_from_shard
    AND coalesce(cut_overs, '{}') = p_from_changes AND received_at = p_received_at FOR UPDATE;
  IF NOT FOUND THEN
    RETURN true;
  END IF;
  -- The default tenant's old keys and messages count as those of the moved row with their id. So only an old row is marked,
  -- and not under a new id that another tenant's has already. Its messages then keep the old id, and have no known owner.
  v_row.is_moved := v_row.is_moved OR (p_from_tenant = '' AND (('tenants' = ANY (v_row.cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (v_row.cut_overs) AND v_row.source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released_desk".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE));
  IF v_row.is_moved AND p_from_id <> p_id THEN
    PERFORM FROM "hookonce_released_desk".events WHERE source = p_source AND id = p_id AND is_moved AND tenant <> p_tenant;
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
  INSERT INTO "hookonce_released_desk".events AS e VALUES (v_row.*) ON CONFLICT ON CONSTRAINT events_pkey DO UPDATE SET alerted = e.alerted WHERE false;
  IF NOT FOUND THEN
    SELECT (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) INTO v_is_finished FROM (SELECT v_row.status, v_row.reason) moved;
    DELETE FROM "hookonce_released_desk".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND status <> 'completed'
      AND (v_row.status = 'completed' OR (NOT (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) AND (v_is_finished OR due_at IS NULL)));
    IF FOUND THEN
      INSERT INTO "hookonce_released_desk".events VALUES (v_row.*);
    ELSIF v_row.status = 'completed' THEN
      RETURN false;
    ELSE
      -- Of two deliveries that both wait, the first is the one to run.
      UPDATE "hookonce_released_desk".events SET
        type = v_row.type, occurred_at = v_row.occurred_at, headers = v_row.headers, payload = v_row.payload,
        subjects = v_row.subjects, handler = v_row.handler
      WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND status = 'pending' AND v_row.status IN ('pending', 'failed') AND received_at > v_row.received_at
        AND p_from_id <> p_id;
    END IF;
  END IF;
  DELETE FROM "hookonce_released_desk".events WHERE source = p_source AND id = p_from_id AND tenant = p_from_tenant AND shard_key = v_from_shard;
  UPDATE "hookonce_released_desk".messages SET event_id = p_id
  WHERE source = p_source AND event_id = p_from_id AND tenant = p_from_tenant AND shard_key = v_from_shard AND p_from_id <> p_id
    AND NOT (v_is_id_taken AND p_from_tenant = '');
  -- An earlier move may have left its messages with the default tenant. If an old row is still there, they are that row's.
  IF v_row.is_moved AND p_from_tenant <> '' AND p_from_id <> p_id THEN
    PERFORM FROM "hookonce_released_desk".events WHERE source = p_source AND id = p_from_id AND tenant = '' AND shard_key = "hookonce_released_desk".shard_key('') AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released_desk".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE);
    IF NOT FOUND THEN
      UPDATE "hookonce_released_desk".messages SET event_id = p_id WHERE source = p_source AND event_id = p_from_id AND tenant = '' AND shard_key = "hookonce_released_desk".shard_key('') AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released_desk".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE);
    END IF;
  END IF;
  v_aliases := ARRAY(SELECT alias FROM "hookonce_released_desk".event_aliases WHERE source = p_source AND id = p_from_id AND tenant = p_from_tenant AND shard_key = v_from_shard);
  DELETE FROM "hookonce_released_desk".event_aliases WHERE source = p_source AND id = p_from_id AND tenant = p_from_tenant AND shard_key = v_from_shard AND alias = ANY (v_aliases);
  FOR v_alias IN SELECT unnest(v_aliases) UNION ALL SELECT sha256(convert_to(p_from_id, 'UTF8')) WHERE p_from_id <> p_id LOOP
    INSERT INTO "hookonce_released_desk".event_aliases (tenant, shard_key, source, id, alias)
    VALUES (p_tenant, v_shard, p_source, p_id, v_alias) ON CONFLICT DO NOTHING;
  END LOOP;
  v_answer := true;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".move_once_key(p_tenant text, p_key text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  v_row record;
BEGIN
  PERFORM set_config('hookonce.moved_between', concat(current_setting('hookonce.moved_between', true), chr(10), p_tenant, chr(10)), true);
  DELETE FROM "hookonce_released_desk".once_keys WHERE key = ANY (ARRAY[p_key, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex')]) AND tenant = '' AND shard_key = "hookonce_released_desk".shard_key('') AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released_desk".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE) RETURNING * INTO v_row;
  IF FOUND THEN
    INSERT INTO "hookonce_released_desk".once_keys (tenant, shard_key, key, source, event_id, taken_at)
    VALUES (p_tenant, v_shard, v_row.key, v_row.source, v_row.event_id, v_row.taken_at) ON CONFLICT DO NOTHING;
  END IF;
  v_answer := true;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".move_latest_key(p_tenant text, p_source text, p_key text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  v_row record;
BEGIN
  PERFORM set_config('hookonce.moved_between', concat(current_setting('hookonce.moved_between', true), chr(10), p_tenant, chr(10)), true);
  DELETE FROM "hookonce_released_desk".latest_keys WHERE source = p_source AND key = ANY (ARRAY[p_key, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex')]) AND tenant = '' AND shard_key = "hookonce_released_desk".shard_key('') AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released_desk".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE)
  RETURNING * INTO v_row;
  IF FOUND THEN
    v_row.key := coalesce(
      (SELECT min(key) FROM "hookonce_released_desk".latest_keys WHERE source = p_source AND key = ANY (ARRAY[p_key, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex')]) AND tenant = p_tenant AND shard_key = v_shard), v_row.key);
    INSERT INTO "hookonce_released_desk".latest_keys AS l (tenant, shard_key, source, key, time_ns, scale, version, events)
    VALUES (p_tenant, v_shard, p_source, v_row.key, v_row.time_ns, v_row.scale, 1, v_row.events)
    ON CONFLICT ON CONSTRAINT latest_keys_pkey DO UPDATE SET
      time_ns = excluded.time_ns, version = l.version + 1, events = excluded.events
    WHERE l.time_ns < excluded.time_ns AND l.scale IS NOT DISTINCT FROM excluded.scale;
  END IF;
  v_answer := true;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".check_transaction() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  IF current_setting('transaction_read_only') = 'on' THEN
    RAISE 'The transaction is read-only.' USING ERRCODE = 'read_only_sql_transaction';
  END IF;
  RETURN "hookonce_released_desk".check_snapshot();
END $$;

CREATE FUNCTION "hookonce_released_desk".read_latest_key(p_tenant text, p_source text, p_key text, p_time numeric, p_scale text)
RETURNS json LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
DECLARE
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  l record;
  e record;
  tie record;
  v_ties json[] := '{}';
BEGIN
  SELECT * INTO l FROM "hookonce_released_desk".latest_keys WHERE source = p_source AND key = ANY (ARRAY[p_key, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex')]) AND tenant = p_tenant AND shard_key = v_shard
  ORDER BY time_ns DESC LIMIT 1;
  IF NOT FOUND THEN
    RETURN NULL;
  ELSIF l.time_ns = p_time AND l.scale IS NOT DISTINCT FROM p_scale THEN
    FOR tie IN SELECT * FROM jsonb_to_recordset(l.events) AS t(id text, type text, ran boolean) LOOP
      SELECT headers, payload INTO e FROM "hookonce_released_desk".events WHERE source = p_source AND id = tie.id AND tenant = p_tenant AND shard_key = v_shard;
      IF NOT FOUND THEN
        SELECT headers, payload INTO e FROM "hookonce_released_desk".events WHERE source = p_source AND id = tie.id AND tenant = '' AND shard_key = "hookonce_released_desk".shard_key('');
      END IF;
      v_ties := v_ties || json_build_object(
        'id', tie.id, 'type', tie.type, 'ran', tie.ran, 'headers', e.headers, 'body', encode(e.payload, 'base64'));
    END LOOP;
  END IF;
  RETURN json_build_object('version', l.version, 'isOtherScale', l.scale IS DISTINCT FROM p_scale,
    'lastId', jsonb_path_query_array(l.events, '$[*] ? (@.ran == true).id') ->> -1,
    'isNewer', l.time_ns > p_time AND l.scale IS NOT DISTINCT FROM p_scale, 'ties', v_ties);
END $$;

CREATE FUNCTION "hookonce_released_desk".claim_keys(p_tenant text, p_source text, p_keys jsonb, p_has_tenants boolean)
RETURNS json LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  v_once text := p_keys ->> 'once';
  v_latest jsonb := p_keys -> 'latest';
  v_busy text;
  v_is_taken boolean := false;
  v_found json;
  v_earlier json;
BEGIN
  FOR index IN 0..jsonb_array_length(p_keys -> 'locks') - 1 LOOP
    CONTINUE WHEN "hookonce_released_desk".try_lock_key(p_keys -> 'locks' ->> index);
    v_busy := p_keys -> 'locks' ->> index;
    EXIT;
  END LOOP;
  IF v_once IS NOT NULL THEN
    IF p_has_tenants THEN
      v_earlier := "hookonce_released_desk".find_earlier_once_key(p_tenant, v_once);
    END IF;
    PERFORM FROM "hookonce_released_desk".once_keys WHERE key = ANY (ARRAY[v_once, '#' || encode(sha256(convert_to(v_once, 'UTF8')), 'hex')]) AND tenant = p_tenant AND shard_key = v_shard;
    v_is_taken := FOUND;
  ELSIF v_latest IS NOT NULL AND v_busy IS NULL THEN
    IF p_has_tenants THEN
      v_earlier := "hookonce_released_desk".find_earlier_latest_key(p_tenant, p_source, v_latest ->> 'key', (v_latest ->> 'time')::numeric, v_latest ->> 'scale');
    END IF;
    v_found := "hookonce_released_desk".read_latest_key(p_tenant, p_source, v_latest ->> 'key', (v_latest ->> 'time')::numeric, v_latest ->> 'scale');
  END IF;
  RETURN json_build_object('busy', v_busy, 'onceIsTaken', v_is_taken, 'latest', v_found, 'earlier', v_earlier);
END $$;

CREATE FUNCTION "hookonce_released_desk".claim_event(p_tenant text, p_source text, p_id text, p_keys text, p_changes text, p_earlier_ids text, p_deadline_ms text)
RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET lock_timeout = '11s' AS $$
DECLARE
  v_won boolean := (p_deadline_ms IS NULL OR "hookonce_released_desk".begin_work(p_deadline_ms) IS NULL) AND pg_try_advisory_xact_lock_shared("hookonce_released_desk".source_lock(p_source)) AND (current_setting('transaction_isolation') || current_setting('transaction_read_only') = 'read committedoff'
    OR "hookonce_released_desk".check_transaction())
    AND "hookonce_released_desk".try_lock_event(p_tenant, p_source, p_id);
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  e record;
  c record;
  v_keys json;
  v_earlier json;
  v_aliased json;
BEGIN
  -- The usual case, in one read: a new event from a source with no cut-over.
  IF v_won AND p_changes = '{}' THEN
    PERFORM FROM "hookonce_released_desk".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard UNION ALL SELECT FROM "hookonce_released_desk".cut_overs WHERE source = p_source;
    IF NOT FOUND AND p_keys IS NULL THEN
      RETURN '{"token":"' || pg_current_xact_id()::text || '"}';
    ELSIF NOT FOUND THEN
      v_keys := "hookonce_released_desk".claim_keys(p_tenant, p_source, p_keys::jsonb, false);
      RETURN '{"token":"' || pg_current_xact_id()::text || '","keys":' || v_keys || '}';
    END IF;
  END IF;

  SELECT changes, had_history AS "hadHistory", had_events INTO c FROM "hookonce_released_desk".cut_overs WHERE source = p_source;
  IF c.changes <@ p_changes::text[] THEN
    IF p_earlier_ids IS NOT NULL THEN
      v_earlier := "hookonce_released_desk".find_earlier_events(p_tenant, p_source, p_id, p_earlier_ids::text[], c.changes);
    ELSIF c.had_events AND p_tenant <> '' THEN
      PERFORM FROM "hookonce_released_desk".events WHERE source = p_source AND id = p_id AND tenant = '' AND shard_key = "hookonce_released_desk".shard_key('') AND (cut_overs @> c.changes) IS NOT TRUE;
      IF FOUND THEN
        v_earlier := "hookonce_released_desk".find_earlier_events(p_tenant, p_source, p_id, p_earlier_ids::text[], c.changes);
      END IF;
    END IF;
  END IF;
  SELECT status, reason, result, attempts, handler, coalesce(due_at <= clock_timestamp(), true) AS due,
    is_confirmed AS "isConfirmed", (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) AS finished, (cut_overs @> c.changes) IS NOT TRUE AS is_earlier INTO e FROM "hookonce_released_desk".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard;
  IF e.is_earlier AND v_earlier IS NULL AND c.changes <@ p_changes::text[] THEN
    v_earlier := "hookonce_released_desk".find_earlier_events(p_tenant, p_source, p_id, p_earlier_ids::text[], c.changes);
    SELECT status, reason, result, attempts, handler, coalesce(due_at <= clock_timestamp(), true) AS due,
    is_confirmed AS "isConfirmed", (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) AS finished, (cut_overs @> c.changes) IS NOT TRUE AS is_earlier INTO e FROM "hookonce_released_desk".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard;
  END IF;
  IF NOT c.changes <@ p_changes::text[] THEN
    c.changes := "hookonce_released_desk".cut_overs_to_write(p_source, p_changes::text[]);
    v_won := v_won AND e.status IS NULL;
  END IF;
  v_won := v_won AND e.finished IS NOT TRUE;
  IF v_won AND p_keys IS NOT NULL THEN
    v_keys := "hookonce_released_desk".claim_keys(p_tenant, p_source, p_keys::jsonb, 'tenants' = ANY (c.changes));
  END IF;
  -- After the keys, since one of them is the lock on the event's content.
  IF v_won AND p_earlier_ids IS NOT NULL AND c.changes <@ p_changes::text[] AND v_keys ->> 'busy' IS NULL THEN
    v_aliased := "hookonce_released_desk".find_aliased_events(p_tenant, p_source, p_id, p_earlier_ids::text[]);
  END IF;
  RETURN json_build_object(
    'token', CASE WHEN v_won THEN pg_current_xact_id()::text END, 'stored', CASE WHEN e.status IS NOT NULL THEN e END,
    'keys', v_keys, 'cutOver', CASE WHEN c.changes IS NOT NULL THEN c END, 'earlier', v_earlier, 'aliased', v_aliased);
END $$;

CREATE FUNCTION "hookonce_released_desk".claim_events(p_tenant text, p_source text, p_events jsonb, p_changes text)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  v_claims text[];
BEGIN
  FOR index IN 0..jsonb_array_length(p_events) - 1 LOOP
    v_claims[index] := "hookonce_released_desk".claim_event(p_tenant, p_source, p_events -> index ->> 'id', p_events -> index ->> 'keys',
      p_changes, p_events -> index ->> 'earlierIds', NULL);
  END LOOP;
  RETURN '[' || array_to_string(v_claims, ',') || ']';
END $$;

CREATE FUNCTION "hookonce_released_desk".claim_once(p_tenant text, p_keys jsonb, p_changes text[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  p_source constant text := '';
  v_keys json;
  c record;
BEGIN
  PERFORM FROM "hookonce_released_desk".cut_overs WHERE source = p_source;
  IF NOT ((FOUND OR pg_try_advisory_xact_lock_shared("hookonce_released_desk".source_lock(p_source))) AND (current_setting('transaction_isolation') || current_setting('transaction_read_only') = 'read committedoff'
    OR "hookonce_released_desk".check_transaction())) THEN
    RETURN json_build_object('keys', json_build_object('busy', p_keys -> 'locks' ->> 0));
  END IF;
  SELECT changes, true AS "hadHistory" INTO c FROM "hookonce_released_desk".cut_overs WHERE source = p_source;
  IF NOT c.changes <@ p_changes THEN
    RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
  END IF;
  v_keys := "hookonce_released_desk".claim_keys(p_tenant, NULL, p_keys, c.changes IS NOT NULL);
  RETURN json_build_object(
    'token', pg_current_xact_id()::text, 'keys', v_keys, 'cutOver', CASE WHEN c.changes IS NOT NULL THEN c END);
END $$;

CREATE FUNCTION "hookonce_released_desk".add_messages(p_tenant text, p_source text, p_messages text, p_cut_overs text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
BEGIN
  INSERT INTO "hookonce_released_desk".messages (tenant, shard_key, id, kind, key, payload, due_at, source, event_id, cut_overs) SELECT p_tenant, v_shard, r.id, r.kind, r.key, r.payload, clock_timestamp() + r."delayMs" * interval '1 millisecond',
    p_source, r."eventId", p_cut_overs::text[] FROM json_to_recordset(p_messages::json) AS r(id uuid, kind text, key text, payload text, "delayMs" float8, "eventId" text) ON CONFLICT DO NOTHING;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released_desk".finish_stored_event(p_tenant text, p_source text, p_id text, p_type text, p_occurred_at timestamptz, p_headers text, p_body bytea, p_subjects bigint[], p_status text, p_reason text, p_result text, p_must_match boolean) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
BEGIN
  UPDATE "hookonce_released_desk".events SET
    type = p_type, occurred_at = coalesce(p_occurred_at, occurred_at), headers = coalesce(p_headers, headers), payload = coalesce(p_body, payload),
    subjects = coalesce(p_subjects, subjects), status = p_status, reason = p_reason, result = p_result, attempts = attempts + (p_status = 'completed')::int,
    due_at = NULL, backoff_until = NULL, leased_until = NULL, waits_for = NULL, crashes = 0, postponed_since = NULL, updated_at = v_now
  WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND NOT (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) AND p_reason IS DISTINCT FROM 'unhandled'
    AND (status <> 'skipped' AND (received_at > now() OR (p_must_match AND payload IS NOT NULL))
      AND (type <> p_type OR payload <> p_body)) IS NOT TRUE;
  IF NOT FOUND THEN
    RAISE 'Another attempt settled this event first.' USING ERRCODE = 'serialization_failure';
  END IF;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".finish_event(
  p_tenant text, p_source text, p_id text, p_type text, p_occurred_at text, p_headers text, p_body bytea, p_subjects text, p_status text, p_reason text, p_result text,
  p_cut_overs text, p_token text, p_messages text, p_if_stored text
) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
BEGIN
  -- What confirm_claim does, which is called only if it has more to do than this.
  IF pg_current_xact_id_if_assigned()::text = p_token AND current_setting('synchronous_commit') <> 'off' THEN
    SET CONSTRAINTS ALL IMMEDIATE;
  ELSIF p_token IS DISTINCT FROM '' THEN
    PERFORM "hookonce_released_desk".confirm_claim(coalesce(p_token, ''));
  ELSIF current_setting('synchronous_commit') = 'off' THEN
    PERFORM set_config('synchronous_commit', 'on', true);
  END IF;

  IF p_headers IS NOT NULL THEN
    INSERT INTO "hookonce_released_desk".events (
      tenant, shard_key, source, id, type, occurred_at, headers, payload, subjects, status, reason, result, attempts, cut_overs)
    VALUES (p_tenant, v_shard, p_source, p_id, p_type, p_occurred_at::timestamptz, p_headers, p_body, p_subjects::bigint[],
            p_status, p_reason, p_result, (p_status = 'completed')::int, p_cut_overs::text[])
    ON CONFLICT DO NOTHING;
  END IF;
  -- Without that insert, FOUND may be from a PERFORM above.
  IF p_headers IS NULL OR NOT FOUND THEN
    IF p_if_stored = 'keep' THEN
      p_subjects := "hookonce_released_desk".with_stored_subjects(p_tenant, p_source, p_id, p_subjects);
      IF EXISTS (SELECT FROM "hookonce_released_desk".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND payload IS NOT NULL) THEN
        p_headers := NULL;
        p_body := NULL;
      END IF;
    END IF;
    PERFORM "hookonce_released_desk".finish_stored_event(p_tenant, p_source, p_id, p_type, p_occurred_at::timestamptz, p_headers, p_body,
                                         p_subjects::bigint[], p_status, p_reason, p_result, p_if_stored IS NULL);
    -- A row that was stored under a cut-over which this attempt predates may be another event's.
    IF EXISTS (SELECT FROM "hookonce_released_desk".cut_overs WHERE source = p_source AND NOT is_settled) THEN
      IF EXISTS (SELECT FROM "hookonce_released_desk".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND NOT cut_overs <@ coalesce(p_cut_overs::text[], '{}')) THEN
        RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
      END IF;
    END IF;
  END IF;
  IF p_messages IS NOT NULL THEN
    p_messages := "hookonce_released_desk".add_messages(p_tenant, p_source, p_messages, p_cut_overs);
  END IF;
  IF p_token <> '' AND current_setting('citus.version', true) IS NOT NULL THEN
    RETURN "hookonce_released_desk".check_commit();
  END IF;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released_desk".finish_events(
  p_tenant text, p_source text, p_events json, p_bodies bytea, p_cut_overs text, p_token text, p_messages text,
  p_waiting text[]
) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  v_new text[];
  e record;
BEGIN
  PERFORM "hookonce_released_desk".confirm_claim(coalesce(p_token, ''));
  v_new := "hookonce_released_desk".insert_events(p_tenant, p_source, p_events, p_bodies, p_cut_overs::text[], NULL, NULL);
  IF cardinality(v_new) < json_array_length(p_events) THEN
    FOR e IN SELECT * FROM (
    SELECT *, substr(p_bodies, start + 1, length) AS body FROM json_to_recordset(p_events) AS r(
      id text, type text, time text, headers text, subjects text, start int, length int,
      status text, reason text, result text, handler text, "ageMs" float8)) packed LOOP
      IF e.id <> ALL (v_new) THEN
        PERFORM "hookonce_released_desk".finish_event(p_tenant, p_source, e.id, e.type, e.time, e.headers, e.body, e.subjects,
          e.status, e.reason, e.result, p_cut_overs, '', NULL,
          CASE WHEN p_waiting IS NULL OR e.id = ANY (p_waiting) THEN 'replace' END);
      END IF;
      v_new := array_remove(v_new, e.id);
    END LOOP;
  END IF;
  PERFORM "hookonce_released_desk".add_messages(p_tenant, p_source, p_messages, p_cut_overs);
  RETURN "hookonce_released_desk".check_commit();
END $$;

CREATE FUNCTION "hookonce_released_desk".take_once_key_if_free(p_tenant text, p_key text, p_source text, p_id text, p_cut_overs text[])
RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  v_erased text := '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex');
  v_is_free boolean;
BEGIN
  INSERT INTO "hookonce_released_desk".once_keys (tenant, shard_key, key, source, event_id, cut_overs)
  VALUES (p_tenant, v_shard, p_key, p_source, p_id, p_cut_overs::text[]) ON CONFLICT DO NOTHING;
  IF NOT FOUND THEN
    RETURN false;
  ELSIF current_setting('transaction_isolation') = 'read committed' THEN
    PERFORM FROM "hookonce_released_desk".once_keys WHERE key = v_erased AND tenant = p_tenant AND shard_key = v_shard;
    v_is_free := NOT FOUND;
    IF v_is_free THEN
      RETURN true;
    END IF;
  ELSE
    INSERT INTO "hookonce_released_desk".once_keys (tenant, shard_key, key) VALUES (p_tenant, v_shard, v_erased) ON CONFLICT DO NOTHING;
    v_is_free := FOUND;
  END IF;
  DELETE FROM "hookonce_released_desk".once_keys WHERE key = CASE WHEN v_is_free THEN v_erased ELSE p_key END AND tenant = p_tenant AND shard_key = v_shard;
  RETURN v_is_free;
END $$;

CREATE FUNCTION "hookonce_released_desk".take_once_key(p_tenant text, p_key text, p_source text, p_id text, p_cut_overs text[])
RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  IF NOT "hookonce_released_desk".take_once_key_if_free(p_tenant, p_key, p_source, p_id, p_cut_overs)::boolean THEN
    RAISE 'Another attempt took this once key first.' USING ERRCODE = 'serialization_failure';
  END IF;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released_desk".advance_latest_key(
  p_tenant text, p_source text, p_key text, p_time numeric, p_scale text, p_version bigint, p_event jsonb, p_cut_overs text[]
) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
BEGIN
  IF p_version = 0 THEN
    INSERT INTO "hookonce_released_desk".latest_keys (tenant, shard_key, source, key, time_ns, scale, version, events, cut_overs)
    VALUES (p_tenant, v_shard, p_source, p_key, p_time, p_scale, 1, jsonb_build_array(p_event), p_cut_overs) ON CONFLICT DO NOTHING;
    -- As with a `once` key, only an insert finds an erased form that is newer than the snapshot. It then raises.
    IF FOUND AND current_setting('transaction_isolation') <> 'read committed' THEN
      INSERT INTO "hookonce_released_desk".latest_keys (tenant, shard_key, source, key, time_ns, version, events)
      VALUES (p_tenant, v_shard, p_source, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex'), 0, 0, '[]') ON CONFLICT DO NOTHING;
      DELETE FROM "hookonce_released_desk".latest_keys WHERE source = p_source AND key = '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex') AND tenant = p_tenant AND shard_key = v_shard AND version = 0;
    END IF;
  ELSE
    UPDATE "hookonce_released_desk".latest_keys SET
      time_ns = p_time, scale = p_scale, version = p_version + 1,
      events = CASE WHEN time_ns <> p_time OR scale IS DISTINCT FROM p_scale THEN '[]'
                    WHEN jsonb_array_length(events) < 50 THEN events ELSE events - 1 END || jsonb_build_array(p_event)
    WHERE source = p_source AND key = ANY (ARRAY[p_key, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex')]) AND tenant = p_tenant AND shard_key = v_shard AND version = p_version;
  END IF;
  IF NOT FOUND THEN
    RAISE 'Another attempt moved this latest key first.' USING ERRCODE = 'serialization_failure';
  END IF;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released_desk".narrower_handler(a text, b text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
  SELECT CASE WHEN a IS NULL OR (a LIKE '%*' AND (b NOT LIKE '%*' OR length(b) > length(a))) THEN b ELSE a END
$$;

CREATE FUNCTION "hookonce_released_desk".store_again(p_tenant text, p_source text, p_id text, p_type text, p_occurred_at timestamptz, p_headers text, p_body bytea, p_subjects bigint[], p_handler text, p_is_skipped boolean, p_leased_until timestamptz, p_arrived_at timestamptz) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  e record;
BEGIN
  SELECT status, reason, result, (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) OR p_is_skipped
    OR (due_at <= v_now AND handler IS NOT DISTINCT FROM "hookonce_released_desk".narrower_handler(handler, p_handler)) AS stays
  INTO e FROM "hookonce_released_desk".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard;
  IF e.stays IS NOT TRUE THEN
    SELECT status, reason, result, (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) OR (status <> 'skipped' AND updated_at > p_arrived_at) AS stays
    INTO e FROM "hookonce_released_desk".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard FOR UPDATE;
  END IF;
  IF e.status IS NULL THEN
    RETURN NULL;
  ELSIF e.stays THEN
    RETURN json_build_object('isCopy', true, 'state', e);
  END IF;
  UPDATE "hookonce_released_desk".events SET
    type = CASE WHEN status = 'skipped' THEN p_type ELSE type END, occurred_at = CASE WHEN status = 'skipped' THEN p_occurred_at ELSE occurred_at END,
    headers = CASE WHEN status = 'skipped' THEN p_headers ELSE headers END, payload = CASE WHEN status = 'skipped' THEN p_body ELSE payload END, subjects = CASE WHEN status = 'skipped' THEN p_subjects ELSE subjects END,
    handler = CASE WHEN type = p_type THEN "hookonce_released_desk".narrower_handler(handler, p_handler) WHEN status = 'skipped' THEN p_handler ELSE handler END,
    status = 'pending', reason = NULL, backoff_until = greatest(backoff_until, due_at), due_at = v_now,
    leased_until = coalesce(
      leased_until, CASE WHEN p_handler = "hookonce_released_desk".narrower_handler(handler, p_handler) THEN p_leased_until END),
    updated_at = v_now
  WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard;
  v_answer := json_build_object(
    'isCopy', e.status = 'pending', 'state', json_build_object('status', 'pending', 'reason', NULL, 'result', NULL));
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".insert_events(
  p_tenant text, p_source text, p_events json, p_bodies bytea, p_cut_overs text[], p_due_at timestamptz, p_leased_until timestamptz) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  v_new text[];
BEGIN
  WITH added AS (INSERT INTO "hookonce_released_desk".events (tenant, shard_key, source, id, type, occurred_at, headers, payload, subjects,
    status, reason, result, attempts, handler, cut_overs, due_at, leased_until) SELECT p_tenant, v_shard, p_source, r.id, r.type, r.time, r.headers, r.body, r.subjects::bigint[],
    r.status, r.reason, r.result, (r.status = 'completed')::int, r.handler, p_cut_overs,
    CASE WHEN r.status = 'pending' THEN p_due_at END, CASE WHEN r.status = 'pending' THEN p_leased_until END FROM (
    SELECT *, substr(p_bodies, start + 1, length) AS body FROM json_to_recordset(p_events) AS r(
      id text, type text, time timestamptz, headers text, subjects text, start int, length int,
      status text, reason text, result text, handler text, "ageMs" float8)) r WHERE headers IS NOT NULL ON CONFLICT DO NOTHING RETURNING id)
  SELECT ARRAY(SELECT id FROM added) INTO v_new;
  RETURN v_new;
END $$;

CREATE FUNCTION "hookonce_released_desk".store_events(
  p_tenant text, p_source text, p_events json, p_bodies bytea, p_count integer, p_changes text[], p_lease_ms float8,
  p_finds_earlier boolean) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  v_cut_overs text[] := "hookonce_released_desk".cut_overs_to_write(p_source, p_changes);
  v_lease_end timestamptz;
  v_new text[];
  e record;
  v_one text;
  v_answers json[];
BEGIN
  -- An outdated process will not run what it stores, so it takes no lease.
  IF p_lease_ms IS NOT NULL THEN
    IF NOT EXISTS (SELECT FROM "hookonce_released_desk".cut_overs WHERE source = p_source AND NOT changes <@ p_changes) THEN
      v_lease_end := v_now + p_lease_ms * interval '1 millisecond';
    END IF;
  END IF;
  v_new := "hookonce_released_desk".insert_events(p_tenant, p_source, p_events, p_bodies, v_cut_overs, v_now, v_lease_end);
  IF cardinality(v_new) = p_count THEN
    RETURN NULL;
  END IF;

  FOR e IN SELECT * FROM (
    SELECT *, substr(p_bodies, start + 1, length) AS body FROM json_to_recordset(p_events) AS r(
      id text, type text, time timestamptz, headers text, subjects text, start int, length int,
      status text, reason text, result text, handler text, "ageMs" float8)) packed LOOP
    v_one := NULL;
    IF e.id <> ALL (v_new) THEN
      -- An outdated process cannot store an event under a key that another has got since the cut-over.
      IF v_cut_overs IS NOT NULL AND EXISTS (
        SELECT FROM "hookonce_released_desk".events WHERE source = p_source AND id = e.id AND tenant = p_tenant AND shard_key = v_shard
          AND NOT cut_overs <@ v_cut_overs AND payload <> e.body) THEN
        RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
      END IF;
      IF p_finds_earlier AND v_cut_overs <> '{}' THEN
        v_one := '{"earlier":' || "hookonce_released_desk".find_earlier_events(p_tenant, p_source, e.id, NULL, v_cut_overs)
          || ',"changes":' || to_json(v_cut_overs) || '}';
      END IF;
      v_one := coalesce(v_one, "hookonce_released_desk".store_again(p_tenant, p_source, e.id, e.type, e.time, e.headers, e.body, e.subjects::bigint[],
        e.handler, e.reason IS NOT NULL, v_lease_end, statement_timestamp() - e."ageMs" * interval '1 millisecond'));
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

CREATE FUNCTION "hookonce_released_desk".find_finished(p_tenant text, p_source text, p_ids json, p_changes text[] DEFAULT '{}')
RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  v_changes text[];
BEGIN
  SELECT changes INTO v_changes FROM "hookonce_released_desk".cut_overs WHERE source = p_source;
  RETURN (
    SELECT json_agg((SELECT to_json(ARRAY[status, reason, result]) FROM "hookonce_released_desk".events
                     WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled'))
                       AND (v_changes IS NULL OR (cut_overs @> v_changes AND p_changes @> v_changes))))
    FROM json_array_elements_text(p_ids) AS p_id);
END $$;

CREATE FUNCTION "hookonce_released_desk".list_new_event_groups(p_since bigint, p_limit integer) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off SET TimeZone = 'UTC' AS $$
BEGIN
  RETURN (
    SELECT json_build_object(
      'groups', coalesce(json_agg(json_build_object('source', source, 'type', type, 'tenant', tenant, 'handler', handler, 'waitsFor', waits_for, 'dueAt', round(extract(epoch FROM due_at) * 1000000)::bigint)) FILTER (WHERE NOT false), '[]'),
      'rows', coalesce(sum(rows), 0), 'last', NULL, 'now', round(extract(epoch FROM now()) * 1000000)::bigint, 'tookMs', extract(epoch FROM clock_timestamp() - statement_timestamp()) * 1000)
    FROM (SELECT source, type, tenant, handler, waits_for, min(due_at) AS due_at, count(*) AS rows FROM (
      SELECT source, type, tenant, handler, waits_for, due_at FROM "hookonce_released_desk".events
      WHERE status = 'pending' AND due_at BETWEEN timestamptz 'epoch' + p_since * interval '1 microsecond' AND now() AND (leased_until > now()) IS NOT TRUE
      ORDER BY due_at LIMIT p_limit) recent GROUP BY source, type, tenant, handler, waits_for) grouped);
END $$;

CREATE FUNCTION "hookonce_released_desk".list_event_groups(p_after text[], p_limit integer) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off SET TimeZone = 'UTC' AS $$
DECLARE
  v_last text[] := coalesce(p_after, ARRAY['', '', '', '0']);
  v_all json := CASE WHEN p_after IS NULL THEN "hookonce_released_desk".list_new_event_groups(0, p_limit) END;
  v_group json;
  v_groups json[] := '{}';
BEGIN
  IF (v_all ->> 'rows')::integer < p_limit THEN
    RETURN v_all;
  END IF;
  FOR count IN 1..p_limit LOOP
    SELECT CASE WHEN false THEN ARRAY[source || chr(1), ''] ELSE ARRAY[source::text,type::text,tenant::text,hashtextextended(coalesce(handler, '') || chr(10) || coalesce(waits_for, ''), 0)::text] END,
      CASE WHEN due_at <= now() AND NOT false THEN json_build_object('source', source, 'type', type, 'tenant', tenant, 'handler', handler, 'waitsFor', waits_for, 'dueAt', round(extract(epoch FROM due_at) * 1000000)::bigint) END
    INTO v_last, v_group FROM "hookonce_released_desk".events
    WHERE due_at IS NOT NULL AND (source,type,tenant,hashtextextended(coalesce(handler, '') || chr(10) || coalesce(waits_for, ''), 0)) > (v_last[1]::text,v_last[2]::text,v_last[3]::text,v_last[4]::bigint) ORDER BY source,type,tenant,hashtextextended(coalesce(handler, '') || chr(10) || coalesce(waits_for, ''), 0), due_at LIMIT 1;
    EXIT WHEN NOT FOUND;
    CONTINUE WHEN v_group IS NULL;
    v_groups := array_append(v_groups, v_group);
  END LOOP;
  RETURN json_build_object('groups', v_groups, 'last', v_last, 'now', round(extract(epoch FROM now()) * 1000000)::bigint, 'tookMs', extract(epoch FROM clock_timestamp() - statement_timestamp()) * 1000);
END $$;

CREATE FUNCTION "hookonce_released_desk".list_new_message_groups(p_since bigint, p_limit integer) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off SET TimeZone = 'UTC' AS $$
BEGIN
  RETURN (
    SELECT json_build_object(
      'groups', coalesce(json_agg(json_build_object('kind', kind, 'tenant', tenant, 'dueAt', round(extract(epoch FROM due_at) * 1000000)::bigint)) FILTER (WHERE NOT (((SELECT at FROM "hookonce_released_desk".marks WHERE name = 'paused ' || kind) > now()) IS TRUE OR ((SELECT at FROM "hookonce_released_desk".marks WHERE name = 'paused ' || kind || chr(10) || tenant) > now()) IS TRUE)), '[]'),
      'rows', coalesce(sum(rows), 0), 'last', NULL, 'now', round(extract(epoch FROM now()) * 1000000)::bigint, 'tookMs', extract(epoch FROM clock_timestamp() - statement_timestamp()) * 1000)
    FROM (SELECT kind, tenant, min(due_at) AS due_at, count(*) AS rows FROM (
      SELECT kind, tenant, due_at FROM "hookonce_released_desk".messages
      WHERE status = 'pending' AND due_at BETWEEN timestamptz 'epoch' + p_since * interval '1 microsecond' AND now() AND (leased_until > now()) IS NOT TRUE
      ORDER BY due_at LIMIT p_limit) recent GROUP BY kind, tenant) grouped);
END $$;

CREATE FUNCTION "hookonce_released_desk".list_message_groups(p_after text[], p_limit integer) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off SET TimeZone = 'UTC' AS $$
DECLARE
  v_last text[] := coalesce(p_after, ARRAY['', '', '', '0']);
  v_all json := CASE WHEN p_after IS NULL THEN "hookonce_released_desk".list_new_message_groups(0, p_limit) END;
  v_group json;
  v_groups json[] := '{}';
BEGIN
  IF (v_all ->> 'rows')::integer < p_limit THEN
    RETURN v_all;
  END IF;
  FOR count IN 1..p_limit LOOP
    SELECT CASE WHEN ((SELECT at FROM "hookonce_released_desk".marks WHERE name = 'paused ' || kind) > now()) IS TRUE THEN ARRAY[kind || chr(1), ''] ELSE ARRAY[kind::text,tenant::text] END,
      CASE WHEN due_at <= now() AND NOT (((SELECT at FROM "hookonce_released_desk".marks WHERE name = 'paused ' || kind) > now()) IS TRUE OR ((SELECT at FROM "hookonce_released_desk".marks WHERE name = 'paused ' || kind || chr(10) || tenant) > now()) IS TRUE) THEN json_build_object('kind', kind, 'tenant', tenant, 'dueAt', round(extract(epoch FROM due_at) * 1000000)::bigint) END
    INTO v_last, v_group FROM "hookonce_released_desk".messages
    WHERE due_at IS NOT NULL AND (kind,tenant) > (v_last[1]::text,v_last[2]::text) ORDER BY kind,tenant, due_at LIMIT 1;
    EXIT WHEN NOT FOUND;
    CONTINUE WHEN v_group IS NULL;
    v_groups := array_append(v_groups, v_group);
  END LOOP;
  RETURN json_build_object('groups', v_groups, 'last', v_last, 'now', round(extract(epoch FROM now()) * 1000000)::bigint, 'tookMs', extract(epoch FROM clock_timestamp() - statement_timestamp()) * 1000);
END $$;

CREATE FUNCTION "hookonce_released_desk".lease_events(
  p_tenant text, p_source text, p_type text, p_handler text, p_waits_for text, p_changes text[], p_from bigint, p_limit integer, p_lease_ms float8, p_postponed_before timestamptz,
  p_crashes_to_suspect integer, p_free_bytes bigint
) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off SET TimeZone = 'UTC' AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_from timestamptz := timestamptz 'epoch' + p_from * interval '1 microsecond';
  v_bytes bigint := 0;
  v_rows json[] := '{}';
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  v_lease uuid;
  r record;
  due record;
BEGIN
  IF EXISTS (SELECT FROM "hookonce_released_desk".cut_overs WHERE source = p_source AND NOT changes <@ p_changes) THEN
    RETURN '{"rows":[],"dueAts":[],"isOutdated":true}';
  END IF;
  FOR due IN
    SELECT id, octet_length(payload) AS size FROM "hookonce_released_desk".events WHERE source = p_source AND type = p_type AND tenant = p_tenant AND shard_key = v_shard
      AND hashtextextended(coalesce(handler, '') || chr(10) || coalesce(waits_for, ''), 0) = hashtextextended(coalesce(p_handler, '') || chr(10) || coalesce(p_waits_for, ''), 0)
      AND handler IS NOT DISTINCT FROM p_handler AND "hookonce_released_desk".nobody_has_event(tenant, source, id, leased_until) AND due_at BETWEEN v_from AND now()
      AND (postponements = 0 OR updated_at < coalesce(p_postponed_before, now() - interval '1 second')) AND (p_free_bytes > 0 OR octet_length(payload) <= 262144)
    ORDER BY due_at LIMIT p_limit FOR UPDATE SKIP LOCKED
  LOOP
    UPDATE "hookonce_released_desk".events SET leased_until = v_now + p_lease_ms * interval '1 millisecond',
      crashes = crashes + (leased_until IS NOT NULL AND (crashes < p_crashes_to_suspect OR ran_alone))::int, ran_alone = false
    WHERE source = p_source AND id = due.id AND tenant = p_tenant AND shard_key = v_shard AND (status = 'pending' AND (leased_until > v_now) IS NOT TRUE) IS TRUE RETURNING * INTO r;
    CONTINUE WHEN NOT FOUND;
    v_rows := array_append(v_rows, json_build_object('tenant', r.tenant, 'source', r.source, 'id', r.id, 'type', r.type, 'occurredAt', r.occurred_at, 'headers', r.headers,
      'body', encode(r.payload, 'base64'), 'crashes', r.crashes, 'dueAt', round(extract(epoch FROM r.due_at) * 1000000)::bigint));
    v_bytes := v_bytes + due.size;
    EXIT WHEN v_bytes >= greatest(p_free_bytes, 262144);
  END LOOP;
  RETURN json_build_object('rows', v_rows, 'dueAts', ARRAY(
    SELECT round(extract(epoch FROM due_at) * 1000000)::bigint FROM "hookonce_released_desk".events WHERE source = p_source AND type = p_type AND tenant = p_tenant AND shard_key = v_shard
      AND hashtextextended(coalesce(handler, '') || chr(10) || coalesce(waits_for, ''), 0) = hashtextextended(coalesce(p_handler, '') || chr(10) || coalesce(p_waits_for, ''), 0)
      AND handler IS NOT DISTINCT FROM p_handler AND "hookonce_released_desk".nobody_has_event(tenant, source, id, leased_until) AND due_at BETWEEN v_from AND now()
      AND (postponements = 0 OR updated_at < coalesce(p_postponed_before, now() - interval '1 second')) ORDER BY due_at LIMIT 10));
END $$;

CREATE FUNCTION "hookonce_released_desk".lease_messages(p_tenant text, p_kind text, p_except_ids uuid[], p_from bigint, p_limit integer, p_lease_ms float8, p_postponed_before timestamptz,
  p_crashes_to_suspect integer, p_free_bytes bigint)
RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off SET TimeZone = 'UTC' AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_from timestamptz := timestamptz 'epoch' + p_from * interval '1 microsecond';
  v_bytes bigint := 0;
  v_rows json[] := '{}';
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  v_lease uuid;
  r record;
  due record;
BEGIN
  IF ((SELECT at FROM "hookonce_released_desk".marks WHERE name = 'paused ' || p_kind) > now()) IS TRUE OR ((SELECT at FROM "hookonce_released_desk".marks WHERE name = 'paused ' || p_kind || chr(10) || p_tenant) > now()) IS TRUE THEN
    RETURN json_build_object('rows', v_rows, 'dueAts', v_rows, 'typePausedMs', greatest(0, ceil(extract(epoch FROM (SELECT at FROM "hookonce_released_desk".marks WHERE name = 'paused ' || p_kind) - now()) * 1000)));
  END IF;
  FOR due IN
    SELECT id, octet_length(payload) AS size FROM "hookonce_released_desk".messages WHERE kind = p_kind AND tenant = p_tenant AND shard_key = v_shard AND (leased_until > now()) IS NOT TRUE AND id <> ALL (p_except_ids) AND due_at BETWEEN v_from AND now()
      AND (postponements = 0 OR updated_at < coalesce(p_postponed_before, now() - interval '1 second')) AND (p_free_bytes > 0 OR octet_length(payload) <= 262144)
    ORDER BY due_at LIMIT p_limit FOR UPDATE SKIP LOCKED
  LOOP
    v_lease := gen_random_uuid();
    UPDATE "hookonce_released_desk".messages SET
      lease = v_lease, leased_until = v_now + p_lease_ms * interval '1 millisecond',
      crashes = crashes + (leased_until IS NOT NULL AND (crashes < p_crashes_to_suspect OR ran_alone))::int, ran_alone = false,
      attempts = attempts + (leased_until IS NULL OR (crashes < p_crashes_to_suspect OR ran_alone))::int,
      due_since = CASE WHEN postponements > 0 THEN coalesce(due_since, due_at) ELSE due_at END,
      first_tried_at = coalesce(first_tried_at, v_now)
    WHERE id = due.id AND tenant = p_tenant AND shard_key = v_shard AND (status = 'pending' AND (leased_until > v_now) IS NOT TRUE) IS TRUE RETURNING * INTO r;
    CONTINUE WHEN NOT FOUND;
    v_rows := array_append(v_rows, json_build_object('tenant', r.tenant, 'id', r.id, 'lease', r.lease, 'kind', r.kind, 'payload', r.payload, 'attempts', r.attempts, 'crashes', r.crashes,
      'postponements', r.postponements, 'source', r.source, 'eventId', r.event_id, 'dueAt', round(extract(epoch FROM r.due_at) * 1000000)::bigint,
      'startsWindow', r.first_tried_at = v_now, 'dueForMs', round(extract(epoch FROM v_now - r.due_since) * 1000),
      'triedForMs', round(extract(epoch FROM v_now - r.first_tried_at) * 1000)));
    v_bytes := v_bytes + due.size;
    EXIT WHEN v_bytes >= greatest(p_free_bytes, 262144);
  END LOOP;
  RETURN json_build_object('rows', v_rows, 'dueAts', ARRAY(
    SELECT round(extract(epoch FROM due_at) * 1000000)::bigint FROM "hookonce_released_desk".messages WHERE kind = p_kind AND tenant = p_tenant AND shard_key = v_shard AND (leased_until > now()) IS NOT TRUE AND id <> ALL (p_except_ids) AND due_at BETWEEN v_from AND now()
      AND (postponements = 0 OR updated_at < coalesce(p_postponed_before, now() - interval '1 second')) ORDER BY due_at LIMIT 10));
END $$;

CREATE FUNCTION "hookonce_released_desk".action_entry(action text, origin text, id text, at timestamptz) RETURNS jsonb LANGUAGE sql STABLE AS $$
  SELECT jsonb_strip_nulls(jsonb_build_object('action', action, 'origin', origin, 'at', at, 'id', id))
$$;

CREATE FUNCTION "hookonce_released_desk".store_and_lock_event(p_tenant text, p_source text, p_id text, p_type text, p_occurred_at timestamptz, p_headers text, p_body bytea, p_subjects bigint[], p_cut_overs text[]) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  v_row record;
BEGIN
  -- The attempt's rollback may have let a cut-over settle, after which another event can be running under this key.
  PERFORM pg_advisory_xact_lock_shared("hookonce_released_desk".source_lock(p_source));
  IF EXISTS (SELECT FROM "hookonce_released_desk".cut_overs
             WHERE source = p_source AND is_settled AND provider_retries AND NOT changes <@ coalesce(p_cut_overs, '{}')) THEN
    RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
  END IF;
  INSERT INTO "hookonce_released_desk".events AS e (
    tenant, shard_key, source, id, type, occurred_at, headers, payload, subjects, status, due_at, cut_overs)
  VALUES (p_tenant, v_shard, p_source, p_id, p_type, p_occurred_at, p_headers, p_body, p_subjects, 'pending', v_now, p_cut_overs)
  ON CONFLICT ON CONSTRAINT events_pkey DO UPDATE SET alerted = e.alerted
  RETURNING status, reason, result, attempts, alerted, postponements, postponed_since, cut_overs,
    greatest(backoff_until, due_at) AS backoff_end INTO v_row;
  IF NOT v_row.cut_overs <@ coalesce(p_cut_overs, '{}') THEN
    RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
  END IF;
  -- A store takes no lock on its source, so a cut-over may have settled without seeing this row. Claims must look for it.
  IF p_cut_overs IS NOT NULL AND (v_row.cut_overs @> p_cut_overs) IS NOT TRUE THEN
    IF EXISTS (SELECT FROM "hookonce_released_desk".cut_overs WHERE source = p_source AND NOT had_events) THEN
      UPDATE "hookonce_released_desk".cut_overs SET had_events = true WHERE source = p_source;
    END IF;
  END IF;
  v_now := clock_timestamp();
  v_answer := json_build_object(
    'status', v_row.status, 'reason', v_row.reason, 'result', v_row.result, 'attempts', v_row.attempts,
    'alerted', v_row.alerted, 'isDuringBackoff', coalesce(v_row.backoff_end > v_now, false), 'postponements', v_row.postponements,
    'postponedMs', coalesce(round(extract(epoch FROM v_now - v_row.postponed_since) * 1000), 0));
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".record_failure(p_tenant text, p_source text, p_id text, p_type text, p_occurred_at timestamptz, p_headers text, p_body bytea, p_subjects bigint[],
  p_handler text, p_status text, p_attempts integer, p_failures integer, p_postponements integer, p_delay_ms float8, p_error jsonb) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  v_due_at timestamptz := v_now + p_delay_ms * interval '1 millisecond'; v_error jsonb := p_error || jsonb_build_object('at', v_now);
BEGIN
  UPDATE "hookonce_released_desk".events SET
    type = CASE WHEN status = 'skipped' THEN p_type ELSE type END, occurred_at = CASE WHEN status = 'skipped' THEN p_occurred_at ELSE occurred_at END,
    headers = CASE WHEN status = 'skipped' THEN p_headers ELSE headers END, payload = CASE WHEN status = 'skipped' THEN p_body ELSE payload END, subjects = CASE WHEN status = 'skipped' THEN p_subjects ELSE subjects END,
    handler = CASE WHEN type = p_type THEN "hookonce_released_desk".narrower_handler(handler, p_handler) WHEN status = 'skipped' THEN p_handler ELSE handler END,
    status = p_status, reason = CASE WHEN p_status = 'skipped' THEN 'handler' END,
    attempts = p_attempts, failures = failures + p_failures, postponements = p_postponements,
    postponed_since = CASE WHEN p_postponements > 0 THEN coalesce(postponed_since, v_now) END,
    due_at = CASE WHEN p_status = 'pending' THEN coalesce(v_due_at, backoff_until, due_at, v_now) END,
    errors = "hookonce_released_desk".append_entry(errors, v_error, 25), alerted = (p_status = 'failed'), backoff_until = NULL, leased_until = NULL, waits_for = NULL, crashes = 0, updated_at = v_now
  WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND NOT (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled'));
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".mark_event_alone(p_tenant text, p_source text, p_id text, p_lease_ms float8) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
BEGIN
  UPDATE "hookonce_released_desk".events SET ran_alone = true, leased_until = v_now + p_lease_ms * interval '1 millisecond'
  WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND leased_until IS NOT NULL;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".put_events_back(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  r record; v_count integer := 0; 
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, lock text, "position" integer) LOOP
    UPDATE "hookonce_released_desk".events SET leased_until = NULL, waits_for = r.lock,
      due_at = greatest(due_at, now() + r."position" * interval '1 microsecond')
    WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard AND leased_until IS NOT NULL;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".add_duplicates(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  r record; v_count integer := 0; 
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, count integer, differing integer) LOOP
    UPDATE "hookonce_released_desk".events SET duplicates = least(duplicates::bigint + r.count, 2147483647),
      differing_duplicates = nullif(least(coalesce(differing_duplicates, 0)::bigint + coalesce(r.differing, 0), 2147483647), 0)
    WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".retry_events(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  r record; v_count integer := 0; 
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, "updatedAt" timestamptz, origin text, "actionId" text, handler text, "isBulk" boolean) LOOP
    PERFORM FROM "hookonce_released_desk".events WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard AND updated_at = r."updatedAt" FOR UPDATE SKIP LOCKED;
    CONTINUE WHEN NOT FOUND;
    v_now := clock_timestamp();
    UPDATE "hookonce_released_desk".events SET
      status = 'pending', reason = NULL, attempts = 0, postponements = 0, postponed_since = NULL, crashes = 0,
      due_at = least(due_at, v_now), backoff_until = NULL, alerted = false, handler = r.handler,
      waits_for = CASE WHEN r."isBulk" THEN coalesce(waits_for, 'backlog') ELSE nullif(waits_for, 'backlog') END,
      is_confirmed = is_confirmed OR (NOT r."isBulk" AND errors -> -1 ->> 'code' = 'unknown_history') IS TRUE,
      actions = "hookonce_released_desk".append_entry(actions, "hookonce_released_desk".action_entry('retry', r.origin, r."actionId", v_now), 100), updated_at = v_now
    WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard AND status <> 'completed' AND payload IS NOT NULL;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".skip_events(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  r record; v_count integer := 0; 
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, "updatedAt" timestamptz, origin text, "actionId" text) LOOP
    PERFORM FROM "hookonce_released_desk".events WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard AND updated_at = r."updatedAt" FOR UPDATE SKIP LOCKED;
    CONTINUE WHEN NOT FOUND;
    UPDATE "hookonce_released_desk".events SET
      status = 'skipped', reason = CASE WHEN (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) THEN reason ELSE 'manual' END, due_at = NULL, backoff_until = NULL, leased_until = NULL, waits_for = NULL, crashes = 0,
      actions = "hookonce_released_desk".append_entry(actions, "hookonce_released_desk".action_entry('skip', r.origin, r."actionId", v_now), 100), updated_at = v_now
    WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard AND status <> 'completed';
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".drop_event_payloads(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  r record; v_count integer := 0; 
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, "updatedAt" timestamptz) LOOP
    UPDATE "hookonce_released_desk".events SET payload = NULL, headers = NULL
    WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard AND updated_at = r."updatedAt" AND payload IS NOT NULL;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".delete_events(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  r record; v_time timestamptz; v_sources text[]; v_times timestamptz[]; v_count integer := 0;
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, "updatedAt" timestamptz) LOOP
    DELETE FROM "hookonce_released_desk".events WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard AND updated_at = r."updatedAt" AND payload IS NULL
    RETURNING least(coalesce(occurred_at, received_at), v_now) INTO v_time;
    CONTINUE WHEN NOT FOUND;
    DELETE FROM "hookonce_released_desk".event_aliases WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard;
    v_count := v_count + 1;
    v_sources := v_sources || r.source;
    v_times := v_times || v_time;
  END LOOP;
  FOR r IN SELECT source, max(at) AS at FROM unnest(v_sources, v_times) AS deleted(source, at) GROUP BY 1 ORDER BY 1 LOOP
    INSERT INTO "hookonce_released_desk".marks AS m (name, at) VALUES ('forgotten ' || r.source, r.at)
    ON CONFLICT (name) DO UPDATE SET at = excluded.at WHERE m.at < excluded.at;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".import_events(p_tenant text, p_source text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  r record; v_time timestamptz; v_times timestamptz[] := '{}';
BEGIN
  -- Otherwise a cut-over could settle without having seen these rows, and no claim would look for them.
  PERFORM pg_advisory_xact_lock_shared("hookonce_released_desk".source_lock(p_source));
  UPDATE "hookonce_released_desk".cut_overs SET had_events = true WHERE source = p_source AND NOT had_events;
  FOR r IN SELECT DISTINCT ON (id) * FROM json_to_recordset(p_rows) AS given(id text, type text, at timestamptz) ORDER BY id LOOP
    INSERT INTO "hookonce_released_desk".events AS e (tenant, shard_key, source, id, type, status, received_at)
    VALUES (p_tenant, v_shard, p_source, r.id, r.type, 'completed', r.at)
    ON CONFLICT ON CONSTRAINT events_pkey DO UPDATE SET
      status = 'completed', reason = NULL, attempts = 0, due_at = NULL, backoff_until = NULL, leased_until = NULL, waits_for = NULL, crashes = 0, updated_at = v_now
    WHERE NOT (e.status = 'completed' OR (e.status = 'skipped' AND e.reason <> 'unhandled')) RETURNING received_at INTO v_time;
    CONTINUE WHEN NOT FOUND;
    v_times := v_times || v_time;
  END LOOP;
  FOR v_time IN SELECT DISTINCT date_trunc('hour', unnest(v_times), 'UTC') LOOP
    INSERT INTO "hookonce_released_desk".stale_hours (shard_key, hour) VALUES (v_shard, v_time);
  END LOOP;
  v_answer := cardinality(v_times);
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".add_aliases(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  r record; v_count integer := 0; 
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, alias text, "isNewId" boolean) LOOP
    PERFORM FROM "hookonce_released_desk".events WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard;
    CONTINUE WHEN NOT FOUND;
    INSERT INTO "hookonce_released_desk".event_aliases (tenant, shard_key, source, id, alias, new_id)
    VALUES (p_tenant, v_shard, r.source, r.id, sha256(convert_to(r.alias, 'UTF8')), CASE WHEN r."isNewId" THEN r.alias END) ON CONFLICT DO NOTHING;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".find_aliased_ids(p_tenant text, p_source text, p_alias text) RETURNS SETOF text
LANGUAGE plpgsql STABLE ROWS 1 SET enable_seqscan = off AS $$
DECLARE
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  v_alias bytea := sha256(convert_to(p_alias, 'UTF8'));
BEGIN
  RETURN QUERY SELECT id FROM "hookonce_released_desk".event_aliases
  WHERE source = p_source AND alias = v_alias AND tenant = p_tenant AND shard_key = v_shard LIMIT 5;
END $$;

CREATE FUNCTION "hookonce_released_desk".find_aliased_events(p_tenant text, p_source text, p_id text, p_earlier_ids text[]) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
BEGIN
  SELECT json_agg(e) INTO v_answer
  FROM (SELECT DISTINCT i, t
        FROM unnest(p_id || p_earlier_ids) one, unnest(ARRAY['', p_tenant]) t, "hookonce_released_desk".find_aliased_ids(t, p_source, one) i
        WHERE (i, t) <> (p_id, p_tenant)) wanted,
    "hookonce_released_desk".read_earlier_event(t, p_source, i) e
  WHERE e IS NOT NULL;
  IF v_answer IS NOT NULL THEN
    v_answer := v_answer::jsonb || coalesce("hookonce_released_desk".read_earlier_event(p_tenant, p_source, p_id)::jsonb, '[]');
  END IF;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".resolve_event_id(p_tenant text, p_source text, p_id text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
BEGIN
  IF NOT EXISTS (SELECT FROM "hookonce_released_desk".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard) THEN
    SELECT min(id) INTO v_answer FROM "hookonce_released_desk".event_aliases
    WHERE source = p_source AND alias = sha256(convert_to(p_id, 'UTF8')) AND tenant = p_tenant AND shard_key = v_shard HAVING count(*) = 1;
  END IF;
  v_answer := coalesce(v_answer, p_id);
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".read_rows_to_alias(p_source text, p_changes text[], p_id_changes text[], p_limit integer, p_max_bytes integer) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  e record; v_from text[]; v_to text[]; v_rows json[] := '{}'; v_bytes bigint := 0;
BEGIN
  SELECT aliased_to INTO v_from FROM "hookonce_released_desk".cut_overs WHERE source = p_source AND changes <@ p_changes;
  IF v_from IS NULL THEN
    RETURN NULL;
  END IF;
  FOR e IN SELECT * FROM "hookonce_released_desk".events WHERE source = p_source AND (id, tenant) > (v_from[1], v_from[2])
           ORDER BY id, tenant LIMIT p_limit LOOP
    v_to := ARRAY[e.id, e.tenant];
    CONTINUE WHEN e.payload IS NULL OR e.cut_overs @> p_id_changes;
    v_rows := v_rows || json_build_object('tenant', e.tenant, 'id', e.id, 'headers', e.headers, 'body', encode(e.payload, 'base64'));
    v_bytes := v_bytes + octet_length(e.payload);
    EXIT WHEN v_bytes > p_max_bytes;
  END LOOP;
  v_answer := json_build_object('from', v_from, 'to', v_to, 'rows', v_rows);
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".renew_message_lease(p_tenant text, p_id uuid, p_lease uuid, p_lease_ms float8) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
BEGIN
  UPDATE "hookonce_released_desk".messages SET leased_until = v_now + p_lease_ms * interval '1 millisecond' WHERE id = p_id AND tenant = p_tenant AND shard_key = v_shard AND lease = p_lease;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".mark_message_alone(p_tenant text, p_id uuid, p_lease uuid) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
BEGIN
  UPDATE "hookonce_released_desk".messages SET ran_alone = true WHERE id = p_id AND tenant = p_tenant AND shard_key = v_shard AND lease = p_lease;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".record_send(p_tenant text, p_id uuid, p_lease uuid, p_status text, p_delay_ms float8, p_error jsonb, p_is_postponed boolean, p_is_never_sent boolean) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  v_due_at timestamptz := v_now + p_delay_ms * interval '1 millisecond'; v_error jsonb := p_error || jsonb_build_object('at', v_now);
BEGIN
  UPDATE "hookonce_released_desk".messages SET
    status = CASE WHEN p_status = 'failed' AND attempts = 0 THEN 'pending' ELSE p_status END,
    due_at = CASE WHEN p_status = 'failed' AND attempts = 0 THEN due_at ELSE v_due_at END,
    errors = CASE WHEN p_error IS NULL THEN errors ELSE "hookonce_released_desk".append_entry(errors, v_error, 25) END,
    attempts = greatest(attempts - p_is_postponed::int, 0),
    postponements = CASE WHEN p_is_postponed THEN postponements + 1 ELSE 0 END,
    first_tried_at = CASE WHEN p_is_never_sent THEN NULL ELSE first_tried_at END,
    lease = NULL, leased_until = NULL, crashes = 0, updated_at = v_now
  WHERE id = p_id AND tenant = p_tenant AND shard_key = v_shard AND (lease = p_lease OR (p_status = 'sent' AND (status = 'pending' OR (status = 'skipped' AND actions -> -1 ->> 'action' = 'skip') IS TRUE)))
  RETURNING status INTO v_answer;
  v_answer := to_json(v_answer);
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".retry_messages(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  r record; v_count integer := 0; v_pauses text[];
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(id uuid, "updatedAt" timestamptz, origin text, "actionId" text) LOOP
    SELECT ARRAY['paused ' || kind, 'paused ' || kind || chr(10) || tenant] INTO v_pauses FROM "hookonce_released_desk".messages
    WHERE id = r.id AND tenant = p_tenant AND shard_key = v_shard AND updated_at = r."updatedAt";
    IF EXISTS (SELECT FROM "hookonce_released_desk".marks WHERE at > now() AND name = ANY (v_pauses)) THEN
      UPDATE "hookonce_released_desk".marks SET at = now() WHERE at > now() AND name = ANY (v_pauses);
    END IF;
    PERFORM FROM "hookonce_released_desk".messages WHERE id = r.id AND tenant = p_tenant AND shard_key = v_shard AND updated_at = r."updatedAt" FOR UPDATE SKIP LOCKED;
    CONTINUE WHEN NOT FOUND;
    v_now := clock_timestamp();
    UPDATE "hookonce_released_desk".messages SET
      status = 'pending', attempts = 0, postponements = 0, crashes = 0, first_tried_at = NULL,
      due_at = least(due_at, v_now), actions = "hookonce_released_desk".append_entry(actions, "hookonce_released_desk".action_entry('retry', r.origin, r."actionId", v_now), 100), updated_at = v_now
    WHERE id = r.id AND tenant = p_tenant AND shard_key = v_shard AND status <> 'sent' AND payload IS NOT NULL;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".skip_messages(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  r record; v_count integer := 0; 
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(id uuid, "updatedAt" timestamptz, origin text, "actionId" text) LOOP
    PERFORM FROM "hookonce_released_desk".messages WHERE id = r.id AND tenant = p_tenant AND shard_key = v_shard AND updated_at = r."updatedAt" FOR UPDATE SKIP LOCKED;
    CONTINUE WHEN NOT FOUND;
    UPDATE "hookonce_released_desk".messages SET
      status = 'skipped', due_at = NULL, lease = NULL, leased_until = NULL, crashes = 0, actions = "hookonce_released_desk".append_entry(actions, "hookonce_released_desk".action_entry('skip', r.origin, r."actionId", v_now), 100), updated_at = v_now
    WHERE id = r.id AND tenant = p_tenant AND shard_key = v_shard AND status <> 'sent' AND (leased_until > v_now) IS NOT TRUE;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".drop_message_payloads(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  r record; v_count integer := 0; 
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(id uuid, "updatedAt" timestamptz) LOOP
    UPDATE "hookonce_released_desk".messages SET payload = NULL WHERE id = r.id AND tenant = p_tenant AND shard_key = v_shard AND updated_at = r."updatedAt" AND payload IS NOT NULL;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".delete_messages(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  r record; v_count integer := 0; 
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(id uuid, "updatedAt" timestamptz) LOOP
    DELETE FROM "hookonce_released_desk".messages WHERE id = r.id AND tenant = p_tenant AND shard_key = v_shard AND updated_at = r."updatedAt" AND payload IS NULL;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".find_event(p_tenant text, p_source text, p_id text) RETURNS SETOF "hookonce_released_desk".events LANGUAGE plpgsql ROWS 10 SET enable_seqscan = off AS $$
DECLARE
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
BEGIN
  p_id := "hookonce_released_desk".resolve_event_id(p_tenant, p_source, p_id);
  RETURN QUERY SELECT * FROM "hookonce_released_desk".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard ;
END $$;

CREATE FUNCTION "hookonce_released_desk".lock_event_row(p_tenant text, p_source text, p_id text) RETURNS SETOF "hookonce_released_desk".events LANGUAGE plpgsql ROWS 10 SET enable_seqscan = off AS $$
DECLARE
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
BEGIN
  p_id := "hookonce_released_desk".resolve_event_id(p_tenant, p_source, p_id);
  RETURN QUERY SELECT * FROM "hookonce_released_desk".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard FOR UPDATE;
END $$;

CREATE FUNCTION "hookonce_released_desk".lock_message_row(p_id uuid) RETURNS SETOF "hookonce_released_desk".messages LANGUAGE plpgsql ROWS 10 SET enable_seqscan = off AS $$
DECLARE
  m record;
BEGIN
  FOR m IN SELECT shard_key FROM "hookonce_released_desk".messages WHERE id = p_id LOOP
    RETURN QUERY SELECT * FROM "hookonce_released_desk".messages WHERE id = p_id AND shard_key = m.shard_key FOR UPDATE;
  END LOOP;
END $$;

CREATE FUNCTION "hookonce_released_desk".list_sources() RETURNS SETOF text LANGUAGE plpgsql ROWS 10 SET enable_seqscan = off AS $$
DECLARE
  v_source text;
BEGIN
  SELECT min(source) INTO v_source FROM "hookonce_released_desk".events;
  WHILE v_source IS NOT NULL LOOP
    RETURN NEXT v_source;
    SELECT min(source) INTO v_source FROM "hookonce_released_desk".events WHERE source > v_source;
  END LOOP;
END $$;

CREATE FUNCTION "hookonce_released_desk".find_events_by_id(p_sources text[], p_ids text[]) RETURNS SETOF "hookonce_released_desk".events LANGUAGE plpgsql ROWS 10 SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_custom_plan AS $$
DECLARE
  
BEGIN
  RETURN QUERY SELECT e.* FROM unnest(p_sources) AS s(source) CROSS JOIN unnest(p_ids) AS i(id) JOIN "hookonce_released_desk".events e ON e.source = s.source AND e.id = i.id;
END $$;

CREATE FUNCTION "hookonce_released_desk".find_events_by_alias(p_sources text[], p_ids text[]) RETURNS SETOF "hookonce_released_desk".events LANGUAGE plpgsql ROWS 10 SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_custom_plan AS $$
DECLARE
  
BEGIN
  RETURN QUERY SELECT e.* FROM unnest(p_sources) AS s(source) CROSS JOIN unnest(p_ids) AS i(id)
    JOIN "hookonce_released_desk".event_aliases a ON a.source = s.source AND a.alias = sha256(convert_to(i.id, 'UTF8'))
    JOIN "hookonce_released_desk".events e ON e.source = a.source AND e.id = a.id AND e.tenant = a.tenant AND e.shard_key = a.shard_key;
END $$;

CREATE FUNCTION "hookonce_released_desk".find_aliases(p_tenant text, p_source text, p_id text) RETURNS SETOF bytea LANGUAGE plpgsql ROWS 10 SET enable_seqscan = off AS $$
DECLARE
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
BEGIN
  RETURN QUERY SELECT alias FROM "hookonce_released_desk".event_aliases WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard;
END $$;

CREATE FUNCTION "hookonce_released_desk".find_messages_of(p_tenants text[], p_sources text[], p_ids text[]) RETURNS TABLE (event_tenant text, tenant text,id uuid,kind text,key text,source text,event_id text,status text,attempts integer,errors jsonb,actions jsonb,created_at timestamptz,updated_at timestamptz,due_at timestamptz,payload text) LANGUAGE plpgsql ROWS 10 SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_custom_plan AS $$
DECLARE
  v_moved jsonb;
BEGIN
  SELECT jsonb_object_agg(e.source || chr(10) || e.id, e.tenant) INTO v_moved
  FROM unnest(p_tenants, p_sources, p_ids) AS given(tenant, source, id) JOIN "hookonce_released_desk".events e ON e.source = given.source AND e.id = given.id WHERE e.is_moved;
  RETURN QUERY SELECT given.tenant, m.tenant,m.id,m.kind,m.key,m.source,m.event_id,m.status,m.attempts,m.errors,m.actions,m.created_at,m.updated_at,m.due_at,m.payload
  FROM unnest(p_tenants, p_sources, p_ids) AS given(tenant, source, id) JOIN "hookonce_released_desk".messages m ON m.source = given.source AND m.event_id = given.id
  WHERE given.tenant = CASE WHEN m.tenant = '' AND (('tenants' = ANY (m.cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (m.cut_overs) AND m.source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released_desk".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE)
    THEN coalesce(v_moved ->> (m.source || chr(10) || m.event_id), '') ELSE m.tenant END;
END $$;

CREATE FUNCTION "hookonce_released_desk".find_writers(p_table text) RETURNS text[] LANGUAGE plpgsql AS $$
BEGIN
  RETURN ARRAY(SELECT virtualtransaction FROM pg_locks
    WHERE relation = format('%s.%I', '"hookonce_released_desk"', p_table)::regclass AND mode = 'RowExclusiveLock' AND pid <> pg_backend_pid()
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database()));
END $$;

CREATE FUNCTION "hookonce_released_desk".find_pause_end(p_kinds text[], p_since timestamptz) RETURNS timestamptz LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  r record;
BEGIN
  FOR r IN
    SELECT at, kind, CASE WHEN strpos(name, chr(10)) > 0 THEN split_part(name, chr(10), 2) END AS tenant
    FROM (SELECT *, split_part(substr(name, length('paused ') + 1), chr(10), 1) AS kind FROM "hookonce_released_desk".marks WHERE name LIKE 'paused %') pauses
    WHERE at > p_since AND kind = ANY (p_kinds) ORDER BY at
  LOOP
    IF r.tenant IS NULL THEN
      PERFORM FROM "hookonce_released_desk".messages WHERE kind = r.kind AND true AND due_at <= r.at LIMIT 1;
    ELSE
      PERFORM FROM "hookonce_released_desk".messages WHERE kind = r.kind AND tenant = r.tenant AND shard_key = "hookonce_released_desk".shard_key(r.tenant) AND due_at <= r.at LIMIT 1;
    END IF;
    IF FOUND THEN
      RETURN r.at;
    END IF;
  END LOOP;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released_desk".add_subjects(p_tenant text, p_rows json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  r record; v_count integer := 0; 
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_rows) AS given(source text, id text, subjects bigint[]) LOOP
    UPDATE "hookonce_released_desk".events SET subjects = "hookonce_released_desk".array_union(subjects, r.subjects)
    WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard AND (subjects @> r.subjects) IS NOT TRUE;
    v_count := v_count + FOUND::int;
  END LOOP;
  v_answer := v_count;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".note_skip(p_tenant text, p_source text, p_id text, p_skipped_for text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
BEGIN
  UPDATE "hookonce_released_desk".events SET skipped_for = p_skipped_for WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".find_events_about(p_tenant text, p_subject bigint[]) RETURNS SETOF "hookonce_released_desk".events
LANGUAGE plpgsql STABLE ROWS 10 SET enable_seqscan = off SET jit = off AS $$
DECLARE
  v_source text;
  v_wanted bigint[];
  v_count integer;
BEGIN
  FOR v_source IN SELECT DISTINCT source FROM (SELECT tenant, source, cut_overs, subjects FROM "hookonce_released_desk".events WHERE subjects && p_subject OFFSET 0) e
      WHERE (p_tenant IS NULL OR (tenant = p_tenant OR (tenant = '' AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released_desk".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE)))) LOOP
    v_wanted := p_subject;
    LOOP
      v_count := cardinality(v_wanted);
      v_wanted := ARRAY(SELECT unnest(v_wanted) UNION SELECT unnest(subjects) | 1 FROM (SELECT tenant, source, cut_overs, subjects FROM "hookonce_released_desk".events WHERE subjects && v_wanted OFFSET 0) e
      WHERE (p_tenant IS NULL OR (tenant = p_tenant OR (tenant = '' AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released_desk".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE)))) AND source = v_source);
      EXIT WHEN cardinality(v_wanted) = v_count;
    END LOOP;
    RETURN QUERY SELECT * FROM (SELECT * FROM "hookonce_released_desk".events WHERE subjects && v_wanted OFFSET 0) e
      WHERE (p_tenant IS NULL OR (tenant = p_tenant OR (tenant = '' AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released_desk".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE)))) AND source = v_source;
  END LOOP;
END $$;

CREATE FUNCTION "hookonce_released_desk".find_key_taker(p_tenant text, p_key text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  k record;
BEGIN
  SELECT source, event_id INTO k FROM "hookonce_released_desk".once_keys WHERE key = ANY (ARRAY[p_key, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex')]) AND tenant = p_tenant AND shard_key = v_shard;
  IF NOT FOUND THEN
    SELECT source, event_id INTO k FROM "hookonce_released_desk".once_keys WHERE key = ANY (ARRAY[p_key, '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex')])
      AND ((tenant = p_tenant OR (tenant = '' AND (('tenants' = ANY (cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (cut_overs) AND source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released_desk".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE))) OR (p_tenant = '' AND cut_overs IS NULL));
  END IF;
  IF k.source IS NOT NULL THEN
    v_answer := json_build_object('source', k.source, 'id', k.event_id);
  END IF;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".erase_events(p_tenant text, p_events json, p_origin text, p_is_dry_run boolean) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  r record; e record; v_count integer := 0; v_pending json[] := '{}';
BEGIN
  FOR r IN SELECT * FROM json_to_recordset(p_events) AS given(tenant text, source text, id text) LOOP
    SELECT status, (actions @> '[{"action":"erase"}]') IS TRUE AS was_erased, '#' || encode(sha256(convert_to(skipped_for, 'UTF8')), 'hex') AS erased_key INTO e
    FROM "hookonce_released_desk".events WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard FOR UPDATE;
    CONTINUE WHEN NOT FOUND OR e.was_erased;
    IF e.status = 'pending' THEN
      v_pending := v_pending || json_build_object('source', r.source, 'id', r.id);
      CONTINUE;
    END IF;
    v_count := v_count + 1;
    CONTINUE WHEN p_is_dry_run;
    UPDATE "hookonce_released_desk".events SET
      payload = NULL, headers = NULL, result = NULL, errors = '[]', actions = "hookonce_released_desk".append_entry(actions, "hookonce_released_desk".action_entry('erase', p_origin, NULL, v_now), 100),
      skipped_for = CASE WHEN reason = 'stale' THEN skipped_for WHEN reason = 'once' THEN e.erased_key END,
      status = CASE WHEN status = 'failed' THEN 'skipped' ELSE status END,
      reason = CASE WHEN status = 'failed' OR reason = 'unhandled' THEN 'erased' ELSE reason END,
      backoff_until = NULL, leased_until = NULL, waits_for = NULL, crashes = 0, updated_at = CASE WHEN status = 'completed' THEN updated_at ELSE v_now END
    WHERE source = r.source AND id = r.id AND tenant = p_tenant AND shard_key = v_shard;
  END LOOP;
  v_answer := json_build_object('count', v_count, 'pending', v_pending);
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".erase_messages(p_tenant text, p_events json, p_subject text, p_origin text, p_is_dry_run boolean)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  v_row record;
  v_ids uuid[];
  v_id uuid;
  v_erased json[] := '{}';
  v_pending uuid[] := '{}';
BEGIN
  v_ids := ARRAY(SELECT id FROM (SELECT m.* FROM (SELECT array_agg(tenant) AS tenants, array_agg(source) AS sources, array_agg(id) AS ids FROM json_to_recordset(p_events) AS given(tenant text, source text, id text)) keys,
    "hookonce_released_desk".find_messages_of(tenants, sources, ids) m) m WHERE tenant = p_tenant);
  IF p_subject IS NOT NULL THEN
    v_ids := v_ids || ARRAY(SELECT id FROM "hookonce_released_desk".messages m WHERE tenant = p_tenant AND shard_key = v_shard
      AND (CASE WHEN strpos(p_subject, '@') > 0 THEN lower(key COLLATE "default") ELSE key END COLLATE "C" = CASE WHEN strpos(p_subject, '@') > 0 THEN lower(p_subject COLLATE "default") ELSE p_subject END COLLATE "C" OR strpos(CASE WHEN strpos(p_subject, '@') > 0 THEN lower(payload COLLATE "default") ELSE payload END COLLATE "C", to_json(CASE WHEN strpos(p_subject, '@') > 0 THEN lower(p_subject COLLATE "default") ELSE p_subject END COLLATE "C")::text) > 0)
      AND (source IS NULL OR (NOT EXISTS (SELECT FROM "hookonce_released_desk".events e WHERE e.source = m.source AND e.id = m.event_id AND tenant = p_tenant AND shard_key = v_shard)
        AND NOT (tenant = '' AND (('tenants' = ANY (m.cut_overs)) IS NOT TRUE
    OR (NOT 'payload tenants' = ANY (m.cut_overs) AND m.source = ANY (ARRAY(
      SELECT c.source FROM "hookonce_released_desk".cut_overs c WHERE 'payload tenants' = ANY (c.changes) ORDER BY c.source))) IS TRUE)
          AND source = ANY (ARRAY(SELECT c.source FROM "hookonce_released_desk".cut_overs c WHERE 'tenants' = ANY (c.changes)))))));
  END IF;
  FOR v_id IN SELECT unnest(v_ids) ORDER BY 1 LOOP
    SELECT kind, status, (actions @> '[{"action":"erase"}]') IS TRUE AS was_erased, '#' || encode(sha256(convert_to(key, 'UTF8')), 'hex') AS erased_key INTO v_row
    FROM "hookonce_released_desk".messages WHERE id = v_id AND tenant = p_tenant AND shard_key = v_shard FOR UPDATE;
    CONTINUE WHEN NOT FOUND;
    IF v_row.status = 'pending' THEN
      v_pending := v_pending || v_id;
      CONTINUE;
    END IF;
    v_erased := v_erased || json_build_object('id', v_id, 'kind', v_row.kind, 'isNew', NOT v_row.was_erased);
    CONTINUE WHEN p_is_dry_run OR v_row.was_erased;
    v_now := clock_timestamp();
    UPDATE "hookonce_released_desk".messages SET
      payload = NULL, errors = '[]', key = v_row.erased_key, actions = "hookonce_released_desk".append_entry(actions, "hookonce_released_desk".action_entry('erase', p_origin, NULL, v_now), 100),
      status = CASE WHEN status = 'failed' THEN 'skipped' ELSE status END, updated_at = v_now
    WHERE id = v_id AND tenant = p_tenant AND shard_key = v_shard;
  END LOOP;
  RETURN json_build_object('erased', v_erased, 'pending', v_pending);
END $$;

CREATE FUNCTION "hookonce_released_desk".find_keys_to_erase(p_tenant text, p_ids json, p_once_keys json, p_subject text)
RETURNS text LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
BEGIN
  RETURN (SELECT coalesce(json_agg(k), '[]') FROM (
    SELECT NULL AS source, key FROM "hookonce_released_desk".once_keys WHERE tenant = p_tenant AND shard_key = v_shard AND left(key, 1) <> '#' AND (strpos(CASE WHEN strpos(p_subject, '@') > 0 THEN lower(key COLLATE "default") ELSE key END COLLATE "C", to_json(CASE WHEN strpos(p_subject, '@') > 0 THEN lower(p_subject COLLATE "default") ELSE p_subject END COLLATE "C")::text) > 0
      OR '#' || encode(sha256(convert_to(key, 'UTF8')), 'hex') IN (SELECT json_array_elements_text(p_once_keys)) OR source || ' ' || encode(sha256(convert_to(event_id, 'UTF8')), 'hex') IN (SELECT json_array_elements_text(p_ids)))
    UNION ALL SELECT source, key FROM "hookonce_released_desk".latest_keys WHERE tenant = p_tenant AND shard_key = v_shard AND left(key, 1) <> '#'
      AND (strpos(CASE WHEN strpos(p_subject, '@') > 0 THEN lower(key COLLATE "default") ELSE key END COLLATE "C", to_json(CASE WHEN strpos(p_subject, '@') > 0 THEN lower(p_subject COLLATE "default") ELSE p_subject END COLLATE "C")::text) > 0 OR source || ' ' || encode(sha256(convert_to(events -> 0 ->> 'id', 'UTF8')), 'hex') IN (SELECT json_array_elements_text(p_ids)))) k);
END $$;

CREATE FUNCTION "hookonce_released_desk".erase_key(p_tenant text, p_source text, p_key text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  v_erased text := '#' || encode(sha256(convert_to(p_key, 'UTF8')), 'hex');
BEGIN
  IF p_source IS NULL THEN
    IF EXISTS (SELECT FROM "hookonce_released_desk".once_keys WHERE tenant = p_tenant AND shard_key = v_shard AND key = v_erased) THEN
      DELETE FROM "hookonce_released_desk".once_keys WHERE tenant = p_tenant AND shard_key = v_shard AND key = p_key;
    END IF;
    UPDATE "hookonce_released_desk".once_keys SET key = v_erased WHERE tenant = p_tenant AND shard_key = v_shard AND key = p_key;
  ELSE
    IF EXISTS (SELECT FROM "hookonce_released_desk".latest_keys WHERE source = p_source AND tenant = p_tenant AND shard_key = v_shard AND key = v_erased) THEN
      DELETE FROM "hookonce_released_desk".latest_keys WHERE source = p_source AND tenant = p_tenant AND shard_key = v_shard AND key = p_key;
    END IF;
    UPDATE "hookonce_released_desk".latest_keys SET key = v_erased WHERE source = p_source AND tenant = p_tenant AND shard_key = v_shard AND key = p_key;
  END IF;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".has_replay_key(p_tenant text, p_source text, p_id text, p_name text) RETURNS boolean LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
DECLARE
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  v_key text := 'replay ' || encode(sha256(convert_to(json_build_array(p_name, p_source, p_id)::text, 'UTF8')), 'hex');
BEGIN
  RETURN EXISTS (SELECT FROM "hookonce_released_desk".once_keys WHERE key = ANY (ARRAY[v_key, '#' || encode(sha256(convert_to(v_key, 'UTF8')), 'hex')]) AND tenant = p_tenant AND shard_key = v_shard);
END $$;

CREATE FUNCTION "hookonce_released_desk".claim_replay(p_tenant text, p_source text, p_id text, p_received_at timestamptz, p_name text, p_keys jsonb, p_changes text[]) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  c record; e record; v_keys json;
BEGIN
  PERFORM pg_advisory_xact_lock_shared("hookonce_released_desk".source_lock(p_source));
  IF current_setting('transaction_isolation') <> 'read committed' OR current_setting('transaction_read_only') = 'on' THEN
    PERFORM "hookonce_released_desk".check_transaction();
  END IF;
  SELECT changes, had_history AS "hadHistory" INTO c FROM "hookonce_released_desk".cut_overs WHERE source = p_source;
  IF NOT c.changes <@ p_changes THEN
    RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
  END IF;
  v_keys := "hookonce_released_desk".claim_keys(p_tenant, p_source, p_keys, 'tenants' = ANY (c.changes));
  SELECT tenant, source, id, replays, payload IS NOT NULL AS has_payload INTO e FROM "hookonce_released_desk".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND received_at = p_received_at AND status = 'completed';
  v_answer := json_build_object(
    'token', pg_current_xact_id()::text, 'keys', v_keys, 'cutOver', CASE WHEN c.changes IS NOT NULL THEN c END,
    'row', CASE WHEN FOUND THEN json_build_object('hasPayload', e.has_payload, 'wasReplayed', ((p_name = ANY (e.replays)) IS TRUE OR "hookonce_released_desk".has_replay_key(e.tenant, e.source, e.id, p_name))) END);
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".finish_replay(p_tenant text, p_source text, p_id text, p_received_at timestamptz, p_name text, p_cut_overs text, p_token text, p_messages text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
BEGIN
  PERFORM "hookonce_released_desk".confirm_claim(p_token);
  UPDATE "hookonce_released_desk".events SET replays = replays || p_name
  WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND received_at = p_received_at AND status = 'completed' AND (p_name = ANY (replays)) IS NOT TRUE AND (actions @> '[{"action":"erase"}]') IS NOT TRUE;
  IF NOT FOUND THEN
    RAISE 'The event was replayed, erased, moved or deleted meanwhile.' USING ERRCODE = 'serialization_failure';
  END IF;
  PERFORM "hookonce_released_desk".take_once_key(p_tenant, 'replay ' || encode(sha256(convert_to(json_build_array(p_name, p_source, p_id)::text, 'UTF8')), 'hex'), p_source, p_id, p_cut_overs::text[]);
  PERFORM "hookonce_released_desk".add_messages(p_tenant, p_source, p_messages, p_cut_overs);
  v_answer := "hookonce_released_desk".check_commit();
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".note_legacy_completion(p_tenant text, p_source text, p_id text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
BEGIN
  UPDATE "hookonce_released_desk".events SET attempts = 0 WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".count_hour_after(p_after timestamptz) RETURNS text LANGUAGE plpgsql SET jit = off AS $$
DECLARE
  v_is_locked boolean;
  v_counted_until timestamptz;
  v_hour timestamptz;
  v_end timestamptz;
  v "hookonce_released_desk".hourly_counts;
BEGIN
  -- Citus takes the lock on the node that has this table, whichever node the client has reached.
  SELECT pg_try_advisory_xact_lock(hashtextextended('"hookonce_released_desk"', 2)), coalesce(max(hour) + interval '1 hour', '-infinity')
  INTO v_is_locked, v_counted_until FROM "hookonce_released_desk".hourly_counts;
  IF NOT v_is_locked THEN
    RETURN NULL;
  END IF;
  v_hour := least(
    (SELECT min(hour) FROM "hookonce_released_desk".stale_hours WHERE hour > p_after),
    date_trunc('hour', (SELECT min(received_at) FROM "hookonce_released_desk".events WHERE received_at >= v_counted_until), 'UTC'));
  IF v_hour IS NULL OR v_hour > now() - interval '70 minutes' THEN
    RETURN NULL;
  END IF;
  v_end := v_hour + interval '1 hour';
  DELETE FROM "hookonce_released_desk".stale_hours WHERE hour = v_hour;
  SELECT v_hour, count(*) FILTER (WHERE e.status = 'completed'), count(*) FILTER (WHERE e.status = 'skipped'),
    count(*) FILTER (WHERE e.status = 'failed'), count(*) FILTER (WHERE e.status = 'pending'),
    coalesce(sum(e.duplicates), 0), coalesce(sum(e.failures), 0)
  INTO v FROM "hookonce_released_desk".events e WHERE received_at >= v_hour AND received_at < v_end;
  INSERT INTO "hookonce_released_desk".hourly_counts VALUES (v_hour, v.completed, v.skipped, v.failed, v.pending, v.duplicates, v.failed_attempts)
  ON CONFLICT (hour) DO UPDATE SET
    completed = excluded.completed, skipped = excluded.skipped, failed = excluded.failed, pending = excluded.pending,
    duplicates = excluded.duplicates, failed_attempts = excluded.failed_attempts;
  RETURN to_json(v_hour);
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released_desk".counts_since(p_since timestamptz) RETURNS TABLE (
  day date, completed bigint, skipped bigint, failed bigint, pending bigint, duplicates bigint, failed_attempts bigint
) LANGUAGE plpgsql STABLE SET jit = off AS $$
DECLARE
  v_first timestamptz := date_trunc('hour', p_since, 'UTC');
  v_unusable timestamptz[] := ARRAY(SELECT DISTINCT hour FROM "hookonce_released_desk".stale_hours WHERE hour >= p_since);
  v_counted_until timestamptz := (SELECT coalesce(max(hour) + interval '1 hour', '-infinity') FROM "hookonce_released_desk".hourly_counts);
  v_parts "hookonce_released_desk".hourly_counts[];
  v_part "hookonce_released_desk".hourly_counts;
  v_since timestamptz;
  v_until timestamptz;
BEGIN
  IF v_first < p_since THEN
    v_unusable := v_unusable || v_first;
  END IF;
  FOR v_since, v_until IN
    SELECT greatest(min(hour), p_since), max(hour) + interval '1 hour'
    FROM (SELECT hour, row_number() OVER (ORDER BY hour) FROM unnest(v_unusable) AS hour WHERE hour < v_counted_until) numbered
    GROUP BY hour - row_number * interval '1 hour'
    UNION ALL SELECT greatest(v_counted_until, p_since), 'infinity'
  LOOP
    FOR v_part IN
      SELECT min(received_at), count(*) FILTER (WHERE e.status = 'completed'), count(*) FILTER (WHERE e.status = 'skipped'),
    count(*) FILTER (WHERE e.status = 'failed'), count(*) FILTER (WHERE e.status = 'pending'),
    coalesce(sum(e.duplicates), 0), coalesce(sum(e.failures), 0)
      FROM "hookonce_released_desk".events e WHERE received_at >= v_since AND received_at < v_until GROUP BY (received_at AT TIME ZONE 'UTC')::date
    LOOP
      v_parts := v_parts || v_part;
    END LOOP;
  END LOOP;
  FOR v_part IN
    SELECT min(hour), sum(p.completed)::bigint,sum(p.skipped)::bigint,sum(p.failed)::bigint,sum(p.pending)::bigint,sum(p.duplicates)::bigint,sum(p.failed_attempts)::bigint FROM "hookonce_released_desk".hourly_counts p
    WHERE hour >= p_since AND hour < v_counted_until AND hour NOT IN (SELECT unnest(v_unusable)) GROUP BY (hour AT TIME ZONE 'UTC')::date
  LOOP
    v_parts := v_parts || v_part;
  END LOOP;
  RETURN QUERY SELECT (hour AT TIME ZONE 'UTC')::date, sum(p.completed)::bigint,sum(p.skipped)::bigint,sum(p.failed)::bigint,sum(p.pending)::bigint,sum(p.duplicates)::bigint,sum(p.failed_attempts)::bigint
  FROM unnest(v_parts) p GROUP BY 1 HAVING sum(p.completed + p.skipped + p.failed + p.pending) > 0;
END $$;

CREATE TABLE "hookonce_released_desk".dashboard_sessions (
  id      text COLLATE "C" PRIMARY KEY,
  ends_at timestamptz NOT NULL
);

CREATE FUNCTION "hookonce_released_desk".storable_name(p_name text) RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE
  v_units integer[];
  v_start text;
BEGIN
  IF NOT octet_length(p_name) > 500 THEN
    RETURN p_name;
  END IF;
  v_units := ARRAY(
    SELECT unit FROM unnest(string_to_array(p_name, NULL)) WITH ORDINALITY AS c(letter, place), ascii(letter) AS code,
      unnest(CASE WHEN code < 65536 THEN ARRAY[code] ELSE ARRAY[55232 + code / 1024, 56320 + code % 1024] END)
        WITH ORDINALITY AS u(unit, half)
    ORDER BY place, half);
  IF cardinality(v_units) <= 500 THEN
    RETURN p_name;
  END IF;
  v_start := left(p_name, (SELECT count(*) FROM unnest(v_units[1:199]) unit WHERE unit NOT BETWEEN 55296 AND 56319)::int);
  RETURN v_start || CASE WHEN v_units[199] BETWEEN 55296 AND 56319 THEN chr(65533) ELSE '' END || chr(8230) || '#' || (
    SELECT encode(sha256(string_agg(int2send(((unit % 256 * 256 + unit / 256 + 32768) % 65536 - 32768)::int2), '' ORDER BY place)), 'hex')
    FROM unnest(v_units) WITH ORDINALITY AS u(unit, place));
END $$;

CREATE FUNCTION "hookonce_released_desk".message_id(VARIADIC p_parts text[]) RETURNS uuid LANGUAGE sql STABLE AS $$
  SELECT (left(hex, 12) || '8' || substr(hex, 13, 3) || '8' || substr(hex, 16, 15))::uuid
  FROM encode(sha256(convert_to(array_to_json(p_parts)::text, 'UTF8')), 'hex') AS hex
$$;

CREATE FUNCTION "hookonce_released_desk".subject_hashes(p_subjects text[]) RETURNS text LANGUAGE plpgsql STABLE STRICT AS $$
DECLARE
  v_around text;
  v_id text;
  v_hashes bigint[] := '{}';
BEGIN
  FOREACH v_id IN ARRAY p_subjects LOOP
    IF v_id COLLATE "C" ~ '^[A-Za-z][0-9A-Za-z_]*$' THEN
      v_hashes := v_hashes || (('x' || encode(sha256(convert_to(v_id, 'UTF8')), 'hex'))::bit(64)::bigint & -2);
    ELSE
      v_around := convert_from(decode('090a0b0c0d20222760c2a0c2abc2bbe19a80e28080e28081e28082e28083e28084e28085e28086e28087e28088e28089e2808ae2808be28098e28099e2809ce2809de2809ee280a8e280a9e280afe2819fe38080efbbbf', 'hex'), 'UTF8');
      v_id := rtrim(ltrim(v_id, v_around), v_around || ',;');
      v_id := CASE WHEN strpos(v_id, '@') > 0 THEN lower(lower(v_id COLLATE "C") COLLATE "default") ELSE v_id END;
      CONTINUE WHEN coalesce(v_id, '') = '';
      v_hashes := v_hashes || (('x' || encode(sha256(convert_to(v_id, 'UTF8')), 'hex'))::bit(64)::bigint & -2);
      IF ltrim(v_id, '0123456789') = '' THEN
        v_hashes := v_hashes || (('x' || encode(sha256(convert_to('own:' || v_id, 'UTF8')), 'hex'))::bit(64)::bigint & -2);
      END IF;
    END IF;
    EXIT WHEN cardinality(v_hashes) >= 200;
  END LOOP;
  RETURN v_hashes;
END $$;

CREATE FUNCTION "hookonce_released_desk".is_json(p_bytes bytea) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
  v_text text;
BEGIN
  v_text := convert_from(p_bytes, 'UTF8');
  IF v_text::json IS NOT NULL AND length(p_bytes) <= 512 THEN
    RETURN true;
  ELSIF v_text IS NULL OR length(p_bytes) - octet_length(replace(replace(v_text, '[', ''), '{', '')) <= 256 THEN
    RETURN v_text IS NOT NULL;
  END IF;
  -- Only the brackets that are outside strings.
  v_text := (SELECT string_agg(part, '' ORDER BY place) FROM unnest(string_to_array(replace(replace(v_text, E'\\\\', ''), E'\\"', ''), '"'))
             WITH ORDINALITY AS parts(part, place) WHERE place % 2 = 1);
  RETURN NOT EXISTS (
    SELECT FROM (SELECT sum(CASE WHEN sign IN ('[', '{') THEN 1 ELSE -1 END) OVER (ORDER BY place) AS depth
                 FROM unnest(string_to_array(v_text, NULL)) WITH ORDINALITY AS signs(sign, place)
                 WHERE sign IN ('[', '{', ']', '}')) depths
    WHERE depth > 256);
EXCEPTION WHEN data_exception OR statement_too_complex THEN
  RETURN false;
END $$;

CREATE FUNCTION "hookonce_released_desk".is_cut_over_open() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  PERFORM FROM "hookonce_released_desk".marks WHERE name = 'cut-over' FOR SHARE NOWAIT;
  RAISE SQLSTATE '55H02';
EXCEPTION WHEN SQLSTATE '55H02' OR lock_not_available THEN
  RETURN SQLSTATE <> '55H02';
END $$;

CREATE FUNCTION "hookonce_released_desk".prepare_source(p_tenant text, p_source text, p_must_settle boolean) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  c record;
  v_source text;
  v_is_settled boolean := true;
BEGIN
  IF p_must_settle AND current_setting('transaction_isolation') <> 'read committed' AND "hookonce_released_desk".is_cut_over_open() THEN
    RETURN NULL;
  END IF;
  SELECT changes, is_settled AND EXISTS (SELECT FROM "hookonce_released_desk".cut_overs WHERE source = '' AND is_settled) AS is_settled
  INTO c FROM "hookonce_released_desk".cut_overs WHERE source = p_source;
  IF NOT c.changes <@ '{tenants,payload tenants}' THEN
    RAISE 'The ids of this source come from a rule that only the Node package has.' USING ERRCODE = '55H01', HINT = 'Use another name for the source, or hooks.accept.';
  ELSIF c.changes IS NOT NULL AND p_tenant IS NULL THEN
    RAISE 'There are tenants by now, and this call names none.' USING ERRCODE = '55H01', HINT = 'Pass tenant => the name, or empty text for the default tenant.';
  ELSIF c.is_settled OR (c.changes IS NULL AND coalesce(p_tenant, '') = '') THEN
    RETURN coalesce(c.changes, '{}');
  END IF;
  FOREACH v_source IN ARRAY ARRAY['', p_source] LOOP
    CONTINUE WHEN EXISTS (SELECT FROM "hookonce_released_desk".cut_overs WHERE source = v_source AND is_settled);
    -- One caller at a time, or the next would wait for this one's row.
    IF NOT pg_try_advisory_xact_lock(hashtextextended('"hookonce_released_desk".cut_overs', 0)) THEN
      RETURN NULL;
    END IF;
    v_is_settled := "hookonce_released_desk".record_cut_over(v_source, '{tenants}', true)::boolean AND v_is_settled;
  END LOOP;
  RETURN CASE WHEN v_is_settled OR NOT p_must_settle THEN coalesce(c.changes, '{tenants}') END;
END $$;

CREATE FUNCTION "hookonce_released_desk".find_writer(p_tenant text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  v_writer text[] := nullif(current_setting('hookonce.last_claim', true), '');
  v_changes text[];
BEGIN
  IF p_tenant <> '' AND (length(p_tenant) > 200 OR p_tenant !~ E'\\S' OR p_tenant ~ E'[\\x01-\\x1f\\x7f-\\x9f]') THEN
    RAISE 'The tenant is blank, too long or has a control character.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give 1 to 200 printable characters, or empty text for the default tenant.';
  END IF;
  IF v_writer[1] = '"hookonce_released_desk"' THEN
    IF p_tenant <> v_writer[2] THEN
      RAISE 'This transaction has claimed an event of another tenant.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Leave out the tenant: it is that of the event.';
    END IF;
    RETURN v_writer;
  END IF;
  IF current_setting('citus.version', true) IS NOT NULL THEN
    PERFORM "hookonce_released_desk".check_at_commit();
  END IF;
  -- As a claim does, so that a cut-over waits for this transaction.
  IF NOT EXISTS (SELECT FROM "hookonce_released_desk".cut_overs WHERE source = '') THEN
    IF NOT (pg_try_advisory_xact_lock_shared("hookonce_released_desk".source_lock('')) AND "hookonce_released_desk".check_transaction()) THEN
      RAISE 'Work from before there were tenants is still running.' USING ERRCODE = 'serialization_failure', HINT = 'Run the transaction again.';
    END IF;
  END IF;
  v_changes := "hookonce_released_desk".prepare_source(p_tenant, '', true);
  IF v_changes IS NULL THEN
    RAISE 'Work from before there were tenants is still running.' USING ERRCODE = 'serialization_failure', HINT = 'Run the transaction again.';
  END IF;
  RETURN ARRAY['"hookonce_released_desk"', coalesce(p_tenant, ''), nullif(v_changes, '{}')::text, NULL, NULL, NULL::text];
END $$;

CREATE FUNCTION "hookonce_released_desk".make_commit_durable() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';
END $$;

CREATE FUNCTION "hookonce_released_desk".refuse_open_claim() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
BEGIN
  PERFORM FROM "hookonce_released_desk".open_claims WHERE transaction_id = NEW.transaction_id;
  IF NOT (FOUND OR current_setting('citus.version', true) IS NOT NULL) THEN
    RETURN NULL;
  ELSIF NOT FOUND AND (NEW.source, NEW.id) = ('check', '') AND NEW.tenant = (
    SELECT coalesce(sum(pg_stat_get_xact_tuples_inserted(relation) + pg_stat_get_xact_tuples_updated(relation)
      + pg_stat_get_xact_tuples_deleted(relation)), 0)::text
    FROM pg_locks WHERE pid = pg_backend_pid() AND mode = 'RowExclusiveLock'
      AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = relation AND tgname = 'claim_is_completed')) THEN
    IF NOT current_setting('track_counts')::boolean THEN
      IF EXISTS (SELECT FROM pg_locks WHERE pid = pg_backend_pid() AND mode = 'RowExclusiveLock'
      AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = relation AND tgname = 'claim_is_completed')
                 AND EXISTS (SELECT FROM pg_trigger WHERE tgrelid = relation AND tgdeferrable AND NOT tgisinternal)) THEN
        RAISE 'The work wrote to a table with a deferrable trigger, whose writes cannot be checked.' USING ERRCODE = '55H04', HINT = 'Turn track_counts on.';
      END IF;
    END IF;
    PERFORM set_config('hookonce.checked_at_commit', '', true), "hookonce_released_desk".check_commit(), "hookonce_released_desk".make_commit_durable();
    RETURN NULL;
  ELSIF NOT FOUND THEN
    INSERT INTO "hookonce_released_desk".open_claims VALUES (pg_current_xact_id(), (
    SELECT coalesce(sum(pg_stat_get_xact_tuples_inserted(relation) + pg_stat_get_xact_tuples_updated(relation)
      + pg_stat_get_xact_tuples_deleted(relation)), 0)::text
    FROM pg_locks WHERE pid = pg_backend_pid() AND mode = 'RowExclusiveLock'
      AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = relation AND tgname = 'claim_is_completed')), 'check', '', NULL, false) ON CONFLICT DO NOTHING;
    DELETE FROM "hookonce_released_desk".open_claims WHERE transaction_id = pg_current_xact_id_if_assigned() AND id = '';
    RETURN NULL;
  ELSIF EXISTS (SELECT FROM "hookonce_released_desk".open_claims WHERE transaction_id = pg_current_xact_id_if_assigned() AND id = '') THEN
    DELETE FROM "hookonce_released_desk".open_claims WHERE transaction_id = pg_current_xact_id_if_assigned();
    SET CONSTRAINTS "hookonce_released_desk".claim_is_completed DEFERRED;
    INSERT INTO "hookonce_released_desk".open_claims VALUES (pg_current_xact_id(), '', '', '', NULL, false) ON CONFLICT DO NOTHING;
    DELETE FROM "hookonce_released_desk".open_claims WHERE transaction_id = pg_current_xact_id_if_assigned() AND id = '';
    RETURN NULL;
  ELSIF current_setting('hookonce.last_claim', true) <> '' THEN
    RAISE 'This transaction has claimed an event, and not completed it.' USING ERRCODE = 'invalid_transaction_termination', HINT = 'Call claim, your own work and complete in one transaction, with autocommit off.';
  END IF;
  -- Still inside claim, whose caller has set all constraints immediate. Deferring this one in every claim would cost more.
  -- The row is added again to bring another check, and with the setting made, that check cannot end here.
  PERFORM set_config('hookonce.last_claim', '{}', true);
  SET CONSTRAINTS "hookonce_released_desk".claim_is_completed DEFERRED;
  WITH own AS (DELETE FROM "hookonce_released_desk".open_claims WHERE transaction_id = NEW.transaction_id RETURNING *)
  INSERT INTO "hookonce_released_desk".open_claims SELECT * FROM own;
  RETURN NULL;
END $$;

CREATE FUNCTION "hookonce_released_desk".check_at_commit() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF current_setting('hookonce.checked_at_commit', true) = '"hookonce_released_desk"' THEN
    RETURN;
  END IF;
  PERFORM set_config('hookonce.checked_at_commit', '"hookonce_released_desk"', true);
  SET CONSTRAINTS "hookonce_released_desk".claim_is_completed DEFERRED;
    INSERT INTO "hookonce_released_desk".open_claims VALUES (pg_current_xact_id(), '', '', '', NULL, false) ON CONFLICT DO NOTHING;
    DELETE FROM "hookonce_released_desk".open_claims WHERE transaction_id = pg_current_xact_id_if_assigned() AND id = '';
END $$;

CREATE TABLE "hookonce_released_desk".open_claims (
  transaction_id xid8 PRIMARY KEY,
  tenant         text COLLATE "C" NOT NULL,
  source         text COLLATE "C" NOT NULL,
  id             text COLLATE "C" NOT NULL,
  cut_overs      text[],
  has_row        boolean NOT NULL
);

ALTER TABLE "hookonce_released_desk".open_claims SET UNLOGGED;

CREATE CONSTRAINT TRIGGER claim_is_completed AFTER INSERT ON "hookonce_released_desk".open_claims DEFERRABLE INITIALLY DEFERRED
FOR EACH ROW EXECUTE FUNCTION "hookonce_released_desk".refuse_open_claim();

ALTER TABLE "hookonce_released_desk".open_claims ENABLE ALWAYS TRIGGER claim_is_completed;

CREATE FUNCTION "hookonce_released_desk".prepare_claim(p_tenant text, p_source text, p_id text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  v_is_same boolean;
BEGIN
  IF (length(p_source) BETWEEN 1 AND 100 AND NOT p_source ~ E'[\\x01-\\x1f\\x7f-\\x9f]') IS NOT TRUE THEN
    RAISE 'The source is null, empty, too long or has a control character.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give 1 to 100 printable characters.';
  END IF;
  IF p_id IS NULL OR p_id !~ E'\\S' THEN
    RAISE 'The id of the event is null or blank.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give the id that the verified event has.';
  END IF;
  IF p_id IN ('null', 'undefined', 'NaN', 'None', '<nil>') THEN
    RAISE 'The id of the event is a word for nothing, such as None.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give the id that the verified event has.';
  END IF;
  IF p_tenant <> '' AND (length(p_tenant) > 200 OR p_tenant !~ E'\\S' OR p_tenant ~ E'[\\x01-\\x1f\\x7f-\\x9f]') THEN
    RAISE 'The tenant is blank, too long or has a control character.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give 1 to 200 printable characters, or empty text for the default tenant.';
  END IF;
  IF current_setting('hookonce.last_claim', true) <> '' THEN
    SELECT (tenant, source, id) = (coalesce(p_tenant, ''), p_source, "hookonce_released_desk".storable_name(p_id)) INTO v_is_same
    FROM "hookonce_released_desk".open_claims WHERE transaction_id = pg_current_xact_id_if_assigned();
    IF v_is_same THEN
      RETURN NULL;
    ELSIF FOUND THEN
      RAISE 'This transaction has an open claim on another event.' USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Call complete for one event before claim for the next.';
    END IF;
    PERFORM set_config('hookonce.last_claim', '', true);
  END IF;
  RETURN "hookonce_released_desk".prepare_source(p_tenant, p_source, true);
END $$;

CREATE FUNCTION "hookonce_released_desk".count_duplicate(p_tenant text, p_source text, p_id text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  v_answer text;
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
BEGIN
  IF current_setting('transaction_isolation') = 'read committed' THEN
    PERFORM FROM "hookonce_released_desk".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard FOR UPDATE SKIP LOCKED;
    IF FOUND THEN
      UPDATE "hookonce_released_desk".events SET duplicates = least(duplicates::bigint + 1, 2147483647) WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard;
    END IF;
  END IF;
  RETURN v_answer;
END $$;

CREATE FUNCTION "hookonce_released_desk".read_claim(p_tenant text, p_source text, p_id text, p_claim jsonb, p_changes text[], p_confirmed boolean)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  v_unused text;
BEGIN
  -- A cut-over has committed since they were read. claim_event lets that pass if the provider never retries.
  IF p_claim ->> 'cutOver' IS NOT NULL THEN
    IF EXISTS (SELECT FROM "hookonce_released_desk".cut_overs WHERE source = p_source AND NOT changes <@ coalesce(p_changes, '{}')) THEN
      RETURN 'busy';
    END IF;
  END IF;
  IF p_claim -> 'stored' -> 'finished' = 'true' THEN
    v_unused := "hookonce_released_desk".count_duplicate(p_tenant, p_source, p_id);
    RETURN 'duplicate';
  ELSIF p_claim ->> 'token' IS NULL THEN
    RETURN 'busy';
  ELSIF p_tenant <> '' AND p_claim -> 'earlier' @> '[{"tenant":""}]' AND p_confirmed IS NOT TRUE THEN
    RAISE 'This event is on record from before there were tenants, and whose it is cannot be told.' USING ERRCODE = '55H03', HINT = 'Check by hand whether it has had its effect for this tenant. If not, claim its event with confirmed => true.';
  END IF;
  RETURN CASE WHEN p_claim ->> 'stored' IS NULL THEN 'new' ELSE 'stored' END;
END $$;

CREATE FUNCTION "hookonce_released_desk".with_stored_subjects(p_tenant text, p_source text, p_id text, p_subjects text) RETURNS text LANGUAGE plpgsql STRICT AS $$
DECLARE
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
  v_stored bigint[];
BEGIN
  SELECT subjects INTO v_stored FROM "hookonce_released_desk".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard;
  RETURN ARRAY(SELECT DISTINCT unnest(p_subjects::bigint[] || v_stored));
END $$;

CREATE FUNCTION "hookonce_released_desk".lacks_payload(p_tenant text, p_source text, p_id text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  v_shard "hookonce_released_desk".events.shard_key%TYPE := "hookonce_released_desk".shard_key(p_tenant);
BEGIN
  RETURN EXISTS (SELECT FROM "hookonce_released_desk".events WHERE source = p_source AND id = p_id AND tenant = p_tenant AND shard_key = v_shard AND payload IS NULL);
END $$;

CREATE FUNCTION "hookonce_released_desk".claim(source text, id text, tenant text DEFAULT NULL, confirmed boolean DEFAULT false) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
#variable_conflict use_column
DECLARE
  p_source ALIAS FOR source; p_id ALIAS FOR id; p_tenant ALIAS FOR tenant; p_confirmed ALIAS FOR confirmed;
  v_is_usual boolean; v_changes text[]; v_answer text; v_state text;
BEGIN
  IF p_tenant IS NULL AND length(p_source) BETWEEN 1 AND 100 AND NOT p_source ~ E'[\\x01-\\x1f\\x7f-\\x9f]' AND NOT p_id !~ E'\\S' AND NOT octet_length(p_id) > 500 AND NOT p_id IN ('null', 'undefined', 'NaN', 'None', '<nil>') AND coalesce(current_setting('hookonce.last_claim', true), '') = ''
    AND current_setting('transaction_isolation') = 'read committed' THEN
    PERFORM FROM "hookonce_released_desk".cut_overs WHERE source = p_source;
    v_is_usual := NOT FOUND;
  END IF;
  IF v_is_usual IS NOT TRUE THEN
    v_changes := "hookonce_released_desk".prepare_claim(p_tenant, p_source, p_id);
    IF v_changes IS NULL THEN
      RETURN 'busy';
    END IF;
    v_changes := nullif(v_changes, '{}');
    p_id := "hookonce_released_desk".storable_name(p_id);
  END IF;
  p_tenant := coalesce(p_tenant, '');
  v_answer := "hookonce_released_desk".claim_event(p_tenant, p_source, p_id, NULL, coalesce(v_changes::text, '{}'), NULL, NULL);
  IF v_answer IS DISTINCT FROM format('{"token":"%s"}', pg_current_xact_id_if_assigned()) THEN
    v_state := "hookonce_released_desk".read_claim(p_tenant, p_source, p_id, v_answer::jsonb, v_changes, p_confirmed);
    IF v_state IN ('busy', 'duplicate') THEN
      RETURN v_state;
    END IF;
  END IF;
  INSERT INTO "hookonce_released_desk".open_claims VALUES (pg_current_xact_id(), p_tenant, p_source, p_id, v_changes, v_state IS NOT DISTINCT FROM 'stored');
  v_answer := set_config('hookonce.last_claim', ARRAY['"hookonce_released_desk"', p_tenant, v_changes::text, p_source, p_id, p_confirmed::text]::text, true);
  RETURN 'run';
END $$;

CREATE FUNCTION "hookonce_released_desk".complete(source text, id text, type text, body bytea DEFAULT NULL, result text DEFAULT NULL, tenant text DEFAULT NULL, subjects text[] DEFAULT NULL) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
#variable_conflict use_column
DECLARE
  p_source ALIAS FOR source; p_id ALIAS FOR id; p_type ALIAS FOR type; p_body ALIAS FOR body; p_result ALIAS FOR result; p_tenant ALIAS FOR tenant; p_subjects ALIAS FOR subjects;
  c record; v_facts text := json_build_object(':id', p_id, ':type', p_type)::text; v_subjects text := "hookonce_released_desk".subject_hashes(subjects); v_unused text;
BEGIN
  DELETE FROM "hookonce_released_desk".open_claims WHERE transaction_id = pg_current_xact_id_if_assigned() RETURNING * INTO c;
  IF (c.source = p_source AND c.id = p_id AND p_tenant IS NULL AND NOT p_type !~ E'\\S' AND NOT octet_length(p_type) > 500 AND p_result IS NULL AND NOT c.has_row) IS NOT TRUE THEN
    p_id := "hookonce_released_desk".storable_name(p_id);
    IF (c.source = p_source AND c.id = p_id AND c.tenant = coalesce(p_tenant, c.tenant)) IS NOT TRUE THEN
      RAISE 'This transaction has no open claim on the event.' USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Call complete once, after claim has answered run, in the same transaction and for the same source, id and tenant.';
    END IF;
    IF p_type IS NULL OR p_type !~ E'\\S' THEN
    RAISE 'The type of the event is null or blank.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give the type that the verified event has.';
  END IF;
    p_type := "hookonce_released_desk".storable_name(p_type);
    IF p_result IS NOT NULL AND NOT "hookonce_released_desk".is_json(convert_to(p_result, 'UTF8')) THEN
      p_result := to_json(p_result);
    END IF;
    IF c.has_row AND NOT "hookonce_released_desk".lacks_payload(c.tenant, p_source, p_id) THEN
      v_facts := NULL;
      p_body := NULL;
    END IF;
  END IF;
  v_unused := "hookonce_released_desk".finish_event(c.tenant, p_source, p_id, p_type, NULL, v_facts, p_body, v_subjects,
    'completed', NULL, p_result, c.cut_overs::text, '', NULL, 'keep');
  RETURN 'completed';
END $$;

CREATE FUNCTION "hookonce_released_desk".once(key text[], tenant text DEFAULT NULL) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
#variable_conflict use_column
DECLARE
  p_key ALIAS FOR key; p_tenant ALIAS FOR tenant;
  v_writer text[]; v_key text; v_origin json; v_shard "hookonce_released_desk".events.shard_key%TYPE;
BEGIN
  IF array_ndims(p_key) IS DISTINCT FROM 1 OR array_position(p_key, NULL) IS NOT NULL OR '' = ANY (p_key) THEN
    RAISE 'The key is empty, or has a part that is null or empty, so it could stand for other events too.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give the effect and its ids, as in ARRAY[''credit'', ''in_1''].';
  END IF;
  v_writer := nullif(current_setting('hookonce.last_claim', true), '');
  IF (p_tenant IS NULL AND v_writer[1] = '"hookonce_released_desk"') IS NOT TRUE THEN
    v_writer := "hookonce_released_desk".find_writer(p_tenant);
  END IF;
  p_tenant := v_writer[2];
  v_key := "hookonce_released_desk".storable_name(array_to_json(p_key)::text);
  PERFORM "hookonce_released_desk".lock_key(CASE p_tenant WHEN '' THEN '' ELSE p_tenant || chr(10) END || v_key);
  IF nullif(v_writer[3], 'NULL') IS NOT NULL THEN
    v_origin := "hookonce_released_desk".find_earlier_once_key(p_tenant, v_key);
  END IF;
  IF v_origin ->> 'tenant' <> '' THEN
    PERFORM "hookonce_released_desk".move_once_key(v_origin ->> 'tenant', v_key) WHERE p_tenant IN ('', v_origin ->> 'tenant');
  ELSIF v_origin IS NOT NULL AND p_tenant <> '' AND (v_writer[6] = 'true') IS NOT TRUE THEN
    v_shard := "hookonce_released_desk".shard_key(p_tenant);
    PERFORM FROM "hookonce_released_desk".once_keys WHERE key = ANY (ARRAY[v_key, '#' || encode(sha256(convert_to(v_key, 'UTF8')), 'hex')]) AND tenant = p_tenant AND shard_key = v_shard;
    IF NOT FOUND THEN
      RAISE 'This key is on record from before there were tenants, and whose it is cannot be told.' USING ERRCODE = '55H03', HINT = 'Check by hand whether it has had its effect for this tenant. If not, claim its event with confirmed => true.';
    END IF;
  END IF;
  RETURN "hookonce_released_desk".take_once_key_if_free(p_tenant, v_key, v_writer[4], v_writer[5], nullif(v_writer[3], 'NULL')::text[]);
END $$;

CREATE FUNCTION "hookonce_released_desk".outbox_add(kind text, payload text, key text DEFAULT NULL, tenant text DEFAULT NULL) RETURNS uuid
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
#variable_conflict use_column
DECLARE
  p_kind ALIAS FOR kind; p_payload ALIAS FOR payload; p_key ALIAS FOR key; p_tenant ALIAS FOR tenant;
  v_writer text[]; v_id uuid; v_owner text; v_unused text;
BEGIN
  IF (length(p_kind) BETWEEN 1 AND 100 AND NOT p_kind ~ E'[\\x01-\\x1f\\x7f-\\x9f]') IS NOT TRUE THEN
    RAISE 'The kind is null, empty, too long or has a control character.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give 1 to 100 printable characters.';
  END IF;
  IF p_key = '' THEN
    RAISE 'The key of the message is empty.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give text that is not empty, or leave the key out.';
  ELSIF NOT "hookonce_released_desk".is_json(convert_to(p_payload, 'UTF8')) THEN
    RAISE 'The payload of the message is not JSON, or is over 256 levels deep.' USING ERRCODE = 'invalid_text_representation', HINT = 'Serialize it first. Plain text needs its double quotes.';
  END IF;
  v_writer := nullif(current_setting('hookonce.last_claim', true), '');
  IF (p_tenant IS NULL AND v_writer[1] = '"hookonce_released_desk"') IS NOT TRUE THEN
    v_writer := "hookonce_released_desk".find_writer(p_tenant);
  END IF;
  p_tenant := v_writer[2];
  IF p_key IS NULL THEN
    v_id := gen_random_uuid();
  ELSE
    v_id := "hookonce_released_desk".message_id(p_kind, p_key);
    -- The default tenant may have had this key since before there were others. Its id cannot change, so its repeat is left out.
    IF nullif(v_writer[3], 'NULL') IS NOT NULL THEN
      v_owner := "hookonce_released_desk".find_earlier_message(v_id)::json ->> 'tenant';
    END IF;
    IF v_owner = p_tenant THEN
      RETURN v_id;
    ELSIF v_owner = '' AND (v_writer[6] = 'true') IS NOT TRUE THEN
      RAISE 'The key of this message is on record from before there were tenants, and whose it is cannot be told.' USING ERRCODE = '55H03', HINT = 'Check by hand whether it has had its effect for this tenant. If not, claim its event with confirmed => true.';
    ELSIF p_tenant <> '' OR v_owner <> '' THEN
      v_id := "hookonce_released_desk".message_id(p_kind, p_key, p_tenant);
    END IF;
    p_key := "hookonce_released_desk".storable_name(p_key);
  END IF;
  v_unused := "hookonce_released_desk".add_messages(p_tenant, v_writer[4], json_build_array(json_build_object('id', v_id, 'kind', p_kind,
    'key', p_key, 'payload', p_payload, 'delayMs', 0, 'eventId', v_writer[5]))::text, nullif(v_writer[3], 'NULL'));
  RETURN v_id;
END $$;

CREATE FUNCTION "hookonce_released_desk".store(source text, id text, type text, body bytea, tenant text DEFAULT NULL, subjects text[] DEFAULT NULL) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
#variable_conflict use_column
DECLARE
  p_source ALIAS FOR source; p_id ALIAS FOR id; p_type ALIAS FOR type; p_body ALIAS FOR body; p_tenant ALIAS FOR tenant; p_subjects ALIAS FOR subjects;
  v_changes text[]; v_answer json;
BEGIN
  IF (length(p_source) BETWEEN 1 AND 100 AND NOT p_source ~ E'[\\x01-\\x1f\\x7f-\\x9f]') IS NOT TRUE THEN
    RAISE 'The source is null, empty, too long or has a control character.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give 1 to 100 printable characters.';
  END IF;
  IF p_id IS NULL OR p_id !~ E'\\S' THEN
    RAISE 'The id of the event is null or blank.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give the id that the verified event has.';
  END IF;
  IF p_id IN ('null', 'undefined', 'NaN', 'None', '<nil>') THEN
    RAISE 'The id of the event is a word for nothing, such as None.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give the id that the verified event has.';
  END IF;
  IF p_tenant <> '' AND (length(p_tenant) > 200 OR p_tenant !~ E'\\S' OR p_tenant ~ E'[\\x01-\\x1f\\x7f-\\x9f]') THEN
    RAISE 'The tenant is blank, too long or has a control character.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give 1 to 200 printable characters, or empty text for the default tenant.';
  END IF;
  IF p_type IS NULL OR p_type !~ E'\\S' THEN
    RAISE 'The type of the event is null or blank.' USING ERRCODE = 'invalid_parameter_value', HINT = 'Give the type that the verified event has.';
  END IF;
  IF NOT "hookonce_released_desk".is_json(p_body) THEN
    RAISE 'The body of the event is not JSON in UTF-8, or is over 256 levels deep.' USING ERRCODE = 'invalid_text_representation', HINT = 'Give the bytes of the request as they arrived.';
  END IF;
  v_changes := "hookonce_released_desk".prepare_source(p_tenant, p_source, false);
  IF v_changes IS NULL THEN
    RAISE 'Work from before there were tenants is still running.' USING ERRCODE = 'serialization_failure', HINT = 'Run the transaction again.';
  END IF;
  -- The caller is about to acknowledge the event, so its commit must outlive a crash.
  IF current_setting('synchronous_commit') = 'off' OR current_setting('citus.version', true) IS NOT NULL THEN
    PERFORM "hookonce_released_desk".make_commit_durable();
  END IF;
  p_tenant := coalesce(p_tenant, '');
  v_answer := "hookonce_released_desk".store_events(p_tenant, p_source, json_build_array(json_build_object(
    'id', "hookonce_released_desk".storable_name(p_id), 'type', "hookonce_released_desk".storable_name(p_type), 'headers', json_build_object(':id', p_id, ':type', p_type)::text, 'status', 'pending',
    'subjects', "hookonce_released_desk".subject_hashes(p_subjects), 'start', 0, 'length', length(p_body))), p_body, 1, v_changes, NULL, false);
  IF (v_answer -> 0 ->> 'isCopy')::boolean THEN
    PERFORM "hookonce_released_desk".count_duplicate(p_tenant, p_source, "hookonce_released_desk".storable_name(p_id));
    RETURN 'duplicate';
  END IF;
  RETURN 'stored';
END $$;

CREATE VIEW "hookonce_released_desk".event_records AS SELECT nullif(tenant, '') AS tenant, source, id, type, status, reason, attempts, duplicates, result, errors -> -1 ->> 'message' AS last_error, occurred_at, received_at, updated_at, due_at, payload AS body FROM "hookonce_released_desk".events, (SELECT) AS read_only;

CREATE VIEW "hookonce_released_desk".message_records AS SELECT nullif(tenant, '') AS tenant, id, kind, key, source, event_id, status, attempts, errors -> -1 ->> 'message' AS last_error, created_at, updated_at, due_at, payload FROM "hookonce_released_desk".messages, (SELECT) AS read_only;

CREATE OR REPLACE FUNCTION "hookonce_released_desk".moved_state(p_source text, p_id text) RETURNS json LANGUAGE plpgsql AS $$
BEGIN
  RETURN (SELECT json_build_object('status', status, 'reason', reason) FROM "hookonce_released_desk".events
    WHERE source = p_source AND id = p_id AND is_moved LIMIT 1);
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released_desk".claim_events(p_source text, p_events jsonb) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  PERFORM pg_advisory_xact_lock_shared("hookonce_released_desk".source_lock(p_source));
  RETURN (
    SELECT json_build_object('token', max(claim ->> 'token'), 'claims', json_agg(json_build_object(
      'won', claim ->> 'token' IS NOT NULL AND stored IS NULL, 'stored', stored, 'keys', claim -> 'keys') ORDER BY position))
    FROM json_array_elements("hookonce_released_desk".claim_events('', p_source, p_events, '{}')::json) WITH ORDINALITY AS c(claim, position),
      LATERAL (SELECT coalesce((claim ->> 'stored')::json, CASE WHEN EXISTS (SELECT FROM "hookonce_released_desk".cut_overs WHERE source = p_source) THEN "hookonce_released_desk".moved_state(
        p_source, p_events -> (position::int - 1) ->> 'id') END) AS stored) found);
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released_desk".finish_events(p_token text, p_source text, p_count integer, p_events json, p_bodies bytea, p_messages json) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  IF EXISTS (SELECT FROM "hookonce_released_desk".cut_overs WHERE source = p_source) AND EXISTS (
    SELECT FROM json_array_elements(p_events) AS event WHERE (event ->> 'reason' IN ('unhandled', 'mode')) IS NOT TRUE) THEN
    RAISE 'This process lacks the tenants or the id rule that its source has by now.' USING ERRCODE = '55H01';
  END IF;
  RETURN "hookonce_released_desk".finish_events('', p_source, p_events, p_bodies, NULL, p_token, p_messages::text, NULL);
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released_desk".find_finished(p_source text, p_ids json) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN "hookonce_released_desk".find_finished('', p_source, p_ids, '{}');
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released_desk".claim_keys(p_source text, p_keys jsonb) RETURNS json LANGUAGE plpgsql AS $$
BEGIN
  RETURN "hookonce_released_desk".claim_once('', p_keys, '{}')::json -> 'keys';
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released_desk".add_messages(p_source text, p_messages json) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN "hookonce_released_desk".add_messages('', p_source, p_messages::text, NULL);
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released_desk".take_once_key(p_key text, p_source text, p_id text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN "hookonce_released_desk".take_once_key('', p_key, p_source, p_id, NULL);
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released_desk".advance_latest_key(p_source text, p_key text, p_time numeric, p_version bigint, p_event jsonb) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN "hookonce_released_desk".advance_latest_key('', p_source, p_key, p_time, NULL, p_version, p_event, NULL);
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released_desk".store_events(p_source text, p_count integer, p_events json, p_bodies bytea, p_lease_ms float8) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN "hookonce_released_desk".store_events('', p_source, p_events, p_bodies, p_count, '{}', NULL, false);
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released_desk".lease_events(p_limit integer, p_lease_ms float8, p_postponed_before timestamptz, p_crashes_to_suspect integer, p_patterns text[], p_busy_locks text[], p_max_bytes bigint) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RAISE 'A newer hookonce has migrated this schema, and its workers do this work. Upgrade this process.';
END $$;

CREATE OR REPLACE FUNCTION "hookonce_released_desk".lease_messages(p_limit integer, p_lease_ms float8, p_postponed_before timestamptz, p_crashes_to_suspect integer, p_kinds text[]) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RAISE 'A newer hookonce has migrated this schema, and its workers do this work. Upgrade this process.';
END $$;

DROP FUNCTION "hookonce_released_desk".read_keys, "hookonce_released_desk".store_event, "hookonce_released_desk".finish_stored_events, "hookonce_released_desk".try_lock_event(text, text),
  "hookonce_released_desk".nobody_has_event(text, text, timestamptz), "hookonce_released_desk".count_next_hour;

DO $$
DECLARE
  statement text;
BEGIN
  FOR statement IN
    SELECT format('GRANT %s ON %s TO %s', privilege_type, target, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
    FROM (
      SELECT 'TABLE ' || new.oid::regclass, coalesce(old.relacl, acldefault('r', old.relowner))
      FROM pg_class old JOIN pg_class new USING (relnamespace)
      WHERE old.oid = '"hookonce_released_desk".events'::regclass AND new.relname = ANY ('{cut_overs,event_aliases,workers,failure_causes,dashboard_sessions,open_claims}')
      UNION ALL SELECT 'FUNCTION ' || new.oid::regprocedure,
        coalesce(old.proacl, CASE WHEN new.proacl IS NOT NULL THEN acldefault('f', old.proowner) END)
      FROM pg_proc old JOIN pg_proc new USING (pronamespace)
      WHERE old.oid = '"hookonce_released_desk".begin_work(text)'::regprocedure AND new.proname = ANY ('{shard_key,append_entry,array_union,event_lock,key_lock,source_lock,try_lock_event,try_lock_key,lock_key,nobody_has_event,try_session_locks,move_locks_to_transaction,begin_shared,confirm_locks,refuse_stray_write,count_stray_writers,check_commit,write_cut_over,record_cut_over,check_snapshot,cut_overs_to_write,read_earlier_event,find_origin,find_earlier_events,find_earlier_once_key,find_earlier_latest_key,find_earlier_message,move_event,move_once_key,move_latest_key,check_transaction,read_latest_key,claim_keys,claim_event,claim_events,claim_once,add_messages,finish_stored_event,finish_event,finish_events,take_once_key_if_free,take_once_key,advance_latest_key,narrower_handler,store_again,insert_events,store_events,find_finished,list_new_event_groups,list_event_groups,list_new_message_groups,list_message_groups,lease_events,lease_messages,action_entry,store_and_lock_event,record_failure,mark_event_alone,put_events_back,add_duplicates,retry_events,skip_events,drop_event_payloads,delete_events,import_events,add_aliases,find_aliased_ids,find_aliased_events,resolve_event_id,read_rows_to_alias,renew_message_lease,mark_message_alone,record_send,retry_messages,skip_messages,drop_message_payloads,delete_messages,find_event,lock_event_row,lock_message_row,list_sources,find_events_by_id,find_events_by_alias,find_aliases,find_messages_of,find_writers,find_pause_end,add_subjects,note_skip,find_events_about,find_key_taker,erase_events,erase_messages,find_keys_to_erase,erase_key,has_replay_key,claim_replay,finish_replay,note_legacy_completion,count_hour_after,counts_since,storable_name,message_id,subject_hashes,is_json,is_cut_over_open,prepare_source,find_writer,make_commit_durable,refuse_open_claim,check_at_commit,prepare_claim,count_duplicate,read_claim,with_stored_subjects,lacks_payload,claim,complete,once,outbox_add,store,moved_state,claim_events,finish_events,find_finished,claim_keys,add_messages,take_once_key,advance_latest_key,store_events,lease_events,lease_messages}')
    ) AS wanted(target, acl), aclexplode(acl)
    WHERE grantee <> (SELECT oid FROM pg_roles WHERE rolname = current_user)
  LOOP
    EXECUTE statement;
  END LOOP;
END $$;

DO $$
DECLARE
  statement text;
BEGIN
  FOR statement IN
    SELECT format('REVOKE EXECUTE ON FUNCTION %s FROM %s', oid::regprocedure, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
    FROM pg_proc, aclexplode(coalesce(proacl, acldefault('f', proowner)))
    WHERE pronamespace = '"hookonce_released_desk"'::regnamespace AND prosecdef AND grantee <> proowner
      AND (proname::text, oidvectortypes(proargtypes)) IN (
  ('claim', 'text, text, text, boolean'), ('complete', 'text, text, text, bytea, text, text, text[]'), ('once', 'text[], text'),
  ('outbox_add', 'text, text, text, text'), ('store', 'text, text, text, bytea, text, text[]'), ('refuse_open_claim', ''))
  LOOP
    EXECUTE statement;
  END LOOP;
END $$;

INSERT INTO "hookonce_released_desk".hookonce_migrations (version, name, breaking) VALUES (2, 'tenants', true);

ALTER TABLE hookonce_released_desk.events DISABLE TRIGGER USER;
DELETE FROM hookonce_released_desk.events;
INSERT INTO hookonce_released_desk.events (source, id, type, status, reason, unused, alerted, ran_alone, attempts, failures, duplicates, postponements, crashes, occurred_at, received_at, updated_at, due_at, backoff_until, leased_until, postponed_since, waits_for, errors, result, headers, payload, tenant, handler, cut_overs, is_moved, is_confirmed, differing_duplicates, subjects, skipped_for, replays, actions, shard_key) OVERRIDING SYSTEM VALUE VALUES
('aliased', 'after_the_cut_over', 'push', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', NULL, '2025-01-15 12:00:00.346484+00', '2025-01-15 12:00:00.356704+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json","x-github-delivery":"after","x-github-event":"push"}', E'\\x7b22726566223a2261667465725f7468655f6375745f6f766572227d', '', '*', '{"id option"}', 'false', 'false', NULL, '{}', NULL, NULL, NULL, ''),
('aliased', 'old_id', 'push', 'completed', NULL, NULL, 'false', 'false', '1', '0', '1', '0', '0', NULL, '2025-01-15 12:00:00.32268+00', '2025-01-15 12:00:00.325889+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json","x-github-delivery":"old_id","x-github-event":"push"}', E'\\x7b22726566223a226e65775f6964227d', '', '*', NULL, 'false', 'false', '1', '{}', NULL, NULL, NULL, ''),
('stripe', 'failed', 'deferred', 'skipped', 'manual', NULL, 'false', 'false', '0', '1', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-15 12:00:00.167129+00', '2025-01-15 12:00:00.214624+00', NULL, NULL, NULL, NULL, NULL, '[{"at": "2026-12-31T13:00:46.419339+00:00", "message": "no such plan"}]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226661696c6564222c2274797065223a226465666572726564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d', '', 'deferred', NULL, 'false', 'false', NULL, '{-5798854076198732102}', NULL, NULL, '[{"at": "2026-12-31T13:00:46.430949+00:00", "id": "first click", "action": "retry", "origin": "api"}, {"at": "2026-12-31T13:00:46.432624+00:00", "action": "skip", "origin": "support"}]', ''),
('stripe', 'failed_and_erased', 'deferred', 'skipped', 'erased', NULL, 'true', 'false', '1', '1', '0', '0', '0', '2025-01-10 00:00:01+00', '2025-01-15 12:00:00.230083+00', '2025-01-15 12:00:00.279113+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, NULL, NULL, '', 'deferred', NULL, 'false', 'false', NULL, '{-8386450956660498536,-5333240638654252576}', NULL, NULL, '[{"at": "2026-12-31T13:00:46.497113+00:00", "action": "erase", "origin": "api"}]', ''),
('stripe', 'from_sql', 'deferred', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', NULL, '2025-01-15 12:00:00.313289+00', '2025-01-15 12:00:00.318521+00', NULL, NULL, NULL, NULL, NULL, '[]', '{"credited":1}', '{":id" : "from_sql", ":type" : "deferred"}', E'\\x7b226964223a2266726f6d5f73716c222c2274797065223a226465666572726564222c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f73716c227d7d7d', '', NULL, NULL, 'false', 'false', NULL, '{1297109756377912966}', NULL, NULL, NULL, ''),
('stripe', 'paid', 'invoice.paid', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-15 12:00:00.150154+00', '2025-01-15 12:00:00.153871+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a2270616964222c2274797065223a22696e766f6963652e70616964222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f31222c22637573746f6d6572223a226375735f31227d7d7d', '', NULL, NULL, 'false', 'false', NULL, '{2956771892496059560,9015561710329183642}', NULL, '{missing-tax}', NULL, ''),
('stripe', 'paid_again', 'invoice.paid', 'skipped', 'once', NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-15 12:00:00.156767+00', '2025-01-15 12:00:00.157891+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22706169645f616761696e222c2274797065223a22696e766f6963652e70616964222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f31222c22637573746f6d6572223a226375735f31227d7d7d', '', NULL, NULL, 'false', 'false', NULL, '{2956771892496059560,9015561710329183642}', '["credit","in_1"]', NULL, NULL, ''),
('stripe', 'profile', 'profile', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-15 12:00:00.226719+00', '2025-01-15 12:00:00.228213+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, NULL, NULL, '', NULL, NULL, 'false', 'false', NULL, '{-8386450956660498536,-5333240638654252576}', NULL, NULL, '[{"at": "2026-12-31T13:00:46.497113+00:00", "action": "erase", "origin": "api"}]', ''),
('stripe', 'stored_from_sql', 'deferred', 'pending', NULL, NULL, 'false', 'false', '0', '0', '0', '0', '0', NULL, '2025-01-15 12:00:00.313289+00', '2025-01-15 12:00:00.320828+00', '2025-01-15 12:00:00.319953+00', NULL, NULL, NULL, NULL, '[]', NULL, '{":id" : "stored_from_sql", ":type" : "deferred"}', E'\\x7b226964223a2273746f7265645f66726f6d5f73716c222c2274797065223a226465666572726564222c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f73716c227d7d7d', '', NULL, NULL, 'false', 'false', NULL, '{1297109756377912966}', NULL, NULL, NULL, ''),
('stripe', 'version_4', 'versioned', 'skipped', 'stale', NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-15 12:00:00.164075+00', '2025-01-15 12:00:00.165199+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a2276657273696f6e5f34222c2274797065223a2276657273696f6e6564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a227375625f31222c2276657273696f6e223a347d7d7d', '', NULL, NULL, 'false', 'false', NULL, '{1414261111587435840,1414261111587435841}', 'version_5', NULL, NULL, ''),
('stripe', 'version_5', 'versioned', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-15 12:00:00.160585+00', '2025-01-15 12:00:00.162168+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a2276657273696f6e5f35222c2274797065223a2276657273696f6e6564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a227375625f31222c2276657273696f6e223a357d7d7d', '', NULL, NULL, 'false', 'false', NULL, '{1414261111587435840,1414261111587435841}', NULL, NULL, NULL, ''),
('stripe', 'welcome', 'welcome', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-15 12:00:00.218848+00', '2025-01-15 12:00:00.221686+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, NULL, NULL, '', NULL, NULL, 'false', 'false', NULL, '{-8386450956660498536,-5333240638654252576}', NULL, NULL, '[{"at": "2026-12-31T13:00:46.497113+00:00", "action": "erase", "origin": "api"}]', ''),
('stripe', 'welcome_again', 'welcome', 'skipped', 'once', NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-15 12:00:00.224182+00', '2025-01-15 12:00:00.279113+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, NULL, NULL, '', NULL, NULL, 'false', 'false', NULL, '{-8386450956660498536,-5333240638654252576}', '#dd85e21ff19399854a85b168fe8f6ba51b96a70f021018308668360f30357cd7', NULL, '[{"at": "2026-12-31T13:00:46.497113+00:00", "action": "erase", "origin": "api"}]', ''),
('unaliased', 'old_id', 'push', 'completed', NULL, NULL, 'false', 'false', '1', '0', '0', '0', '0', NULL, '2025-01-15 12:00:00.327739+00', '2025-01-15 12:00:00.32982+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json","x-github-delivery":"old_id","x-github-event":"push"}', E'\\x7b22726566223a226e65775f6964227d', '', '*', NULL, 'false', 'false', NULL, '{}', NULL, NULL, NULL, '');
ALTER TABLE hookonce_released_desk.events ENABLE TRIGGER USER;

ALTER TABLE hookonce_released_desk.messages DISABLE TRIGGER USER;
DELETE FROM hookonce_released_desk.messages;
INSERT INTO hookonce_released_desk.messages (id, kind, key, source, event_id, status, ran_alone, attempts, postponements, crashes, created_at, updated_at, first_tried_at, due_at, lease, leased_until, errors, payload, tenant, cut_overs, due_since, actions, shard_key) OVERRIDING SYSTEM VALUE VALUES
('1f2b3f8a-e002-8e1f-8070-4d85bd6b3d66', 'receipt', '#b5fc85e55755f9e0d030a10ab4429b6b2944855f9a0d60077fe832becbc41d72', 'stripe', 'welcome', 'sent', 'false', '1', '0', '0', '2025-01-15 12:00:00.218848+00', '2025-01-15 12:00:00.284503+00', '2025-01-15 12:00:00.246594+00', NULL, NULL, NULL, '[]', NULL, '', NULL, '2025-01-15 12:00:00.222083+00', '[{"at": "2026-12-31T13:00:46.502503+00:00", "action": "erase", "origin": "api"}]', ''),
('2eae1838-bedc-8834-8082-f606cabeeb4d', 'receipt', 'in_sql', 'stripe', 'from_sql', 'pending', 'false', '0', '0', '0', '2025-01-15 12:00:00.313289+00', '2025-01-15 12:00:00.317113+00', NULL, '2025-01-15 12:00:00.317112+00', NULL, NULL, '[]', '{"invoice":"in_sql"}', '', NULL, NULL, NULL, ''),
('f0dd9d5e-b979-4f6a-8f1c-307d5b67b4c1', 'receipt', NULL, NULL, NULL, 'skipped', 'false', '1', '0', '0', '2025-01-15 12:00:00.169523+00', '2025-01-15 12:00:00.216813+00', '2025-01-15 12:00:00.192627+00', NULL, NULL, NULL, '[{"at": "2026-12-31T13:00:46.414976+00:00", "message": "no such mailbox"}]', '{"bounces":true}', '', NULL, '2025-01-15 12:00:00.171589+00', '[{"at": "2026-12-31T13:00:46.434813+00:00", "action": "skip", "origin": "support"}]', '');
ALTER TABLE hookonce_released_desk.messages ENABLE TRIGGER USER;

ALTER TABLE hookonce_released_desk.once_keys DISABLE TRIGGER USER;
DELETE FROM hookonce_released_desk.once_keys;
INSERT INTO hookonce_released_desk.once_keys (key, source, event_id, taken_at, tenant, cut_overs, shard_key) OVERRIDING SYSTEM VALUE VALUES
('#dd85e21ff19399854a85b168fe8f6ba51b96a70f021018308668360f30357cd7', 'stripe', 'welcome', '2025-01-15 12:00:00.218848+00', '', NULL, ''),
('["bounces"]', NULL, NULL, '2025-01-15 12:00:00.169523+00', '', NULL, ''),
('["credit","in_1"]', 'stripe', 'paid', '2025-01-15 12:00:00.150154+00', '', NULL, ''),
('["credit","in_sql"]', 'stripe', 'from_sql', '2025-01-15 12:00:00.313289+00', '', NULL, ''),
('replay 6b6da32267be017f77e38fd3f9c71d30c50ad25d3a931fb021a0982472c2bbf3', 'stripe', 'paid', '2025-01-15 12:00:00.297684+00', '', NULL, '');
ALTER TABLE hookonce_released_desk.once_keys ENABLE TRIGGER USER;

ALTER TABLE hookonce_released_desk.latest_keys DISABLE TRIGGER USER;
DELETE FROM hookonce_released_desk.latest_keys;
INSERT INTO hookonce_released_desk.latest_keys (source, key, time_ns, version, events, tenant, cut_overs, scale, shard_key) OVERRIDING SYSTEM VALUE VALUES
('stripe', '"sub_1"', '5', '1', '[{"id": "version_5", "ran": true, "type": "versioned"}]', '', NULL, 'number', ''),
('stripe', '#c525d356ee379bcf0bc280eab6d3a94fb85f7905b5b8e6419f7549379eb64413', '1736467200000000000', '1', '[{"id": "profile", "ran": true, "type": "profile"}]', '', NULL, NULL, '');
ALTER TABLE hookonce_released_desk.latest_keys ENABLE TRIGGER USER;

ALTER TABLE hookonce_released_desk.alerts DISABLE TRIGGER USER;
DELETE FROM hookonce_released_desk.alerts;
INSERT INTO hookonce_released_desk.alerts (id, attempts, due_at, alert, grouped_as, logged_at) OVERRIDING SYSTEM VALUE VALUES
('1', '0', '2025-01-15 12:00:00.196567+00', '{"kind":"message_failed","message":"The receipt message f0dd9d5e-b979-4f6a-8f1c-307d5b67b4c1 has failed and will not be retried by itself.","messageId":"f0dd9d5e-b979-4f6a-8f1c-307d5b67b4c1","messageKind":"receipt","error":"no such mailbox"}', 'single', '2025-01-15 12:00:00.203987+00'),
('2', '0', '2025-01-15 12:00:00.199548+00', E'{"kind":"event_failed","message":"The stripe event \\"failed\\" has failed and will not be retried by itself.","source":"stripe","eventId":"failed","type":"deferred","error":"no such plan"}', 'single', '2025-01-15 12:00:00.203987+00'),
('3', '0', '2025-01-15 12:00:00.257031+00', E'{"kind":"event_failed","message":"The stripe event \\"failed_and_erased\\" has failed and will not be retried by itself.","source":"stripe","eventId":"failed_and_erased","type":"deferred","error":"(erased)"}', 'single', '2025-01-15 12:00:00.26141+00'),
('4', '0', '2025-01-15 12:00:00.337415+00', E'{"kind":"differing_duplicate","message":"A delivery has the id of the aliased event \\"old_id\\", but other content, and was not run. If it is another event, tell the two apart with the option \\"id\\", and have it sent again. For the next hour, this source''s others are only logged and counted.","source":"aliased","eventId":"old_id"}', NULL, NULL);
ALTER TABLE hookonce_released_desk.alerts ENABLE TRIGGER USER;

ALTER TABLE hookonce_released_desk.marks DISABLE TRIGGER USER;
DELETE FROM hookonce_released_desk.marks;
INSERT INTO hookonce_released_desk.marks (name, at) OVERRIDING SYSTEM VALUE VALUES
('cut-over', '2025-01-15 12:00:00.345834+00'),
('differing aliased', '2025-01-15 13:00:00.337623+00'),
('subjects stripe 5d7f5425beccb8ced10e34f08b8eb089f347a19f6f1b5898b4a8fa1cf647d06e', '2025-01-15 12:00:00.230083+00');
ALTER TABLE hookonce_released_desk.marks ENABLE TRIGGER USER;

ALTER TABLE hookonce_released_desk.cut_overs DISABLE TRIGGER USER;
DELETE FROM hookonce_released_desk.cut_overs;
INSERT INTO hookonce_released_desk.cut_overs (source, changes, provider_retries, had_history, is_settled, aliased_to, had_events) OVERRIDING SYSTEM VALUE VALUES
('aliased', '{"id option"}', 'false', 'true', 'true', NULL, 'true'),
('unaliased', '{"id option"}', 'false', 'true', 'true', '{"",""}', 'true');
ALTER TABLE hookonce_released_desk.cut_overs ENABLE TRIGGER USER;

ALTER TABLE hookonce_released_desk.event_aliases DISABLE TRIGGER USER;
DELETE FROM hookonce_released_desk.event_aliases;
INSERT INTO hookonce_released_desk.event_aliases (tenant, source, id, alias, new_id, shard_key) OVERRIDING SYSTEM VALUE VALUES
('', 'aliased', 'after_the_cut_over', E'\\xe5643385ab2db6aeedbbb027877e43488a9fcfb2d0b26ddc2e36cbf4d122b9f2', NULL, ''),
('', 'aliased', 'old_id', E'\\xf30c3b4be0b145403dc348264d91e71df73e4868cd78c2fe3ca12852c86159f4', NULL, ''),
('', 'aliased', 'old_id', E'\\x99db94c9969c55540250fe1de2cb5af2c1e911a7719c9c6fe33de60273511eea', 'new_id', '');
ALTER TABLE hookonce_released_desk.event_aliases ENABLE TRIGGER USER;

ALTER TABLE hookonce_released_desk.workers DISABLE TRIGGER USER;
DELETE FROM hookonce_released_desk.workers;
INSERT INTO hookonce_released_desk.workers (id, seen_until, abilities) OVERRIDING SYSTEM VALUE VALUES
('0a0c44e3d59bcad7b41ae5becd02894bf2e11ecd0976ac79e26b416858a3cf3b', '2025-01-15 12:06:00.235526+00', '{"handlers":[{"source":"stripe","pattern":"invoice.paid"},{"source":"stripe","pattern":"versioned"},{"source":"stripe","pattern":"deferred"},{"source":"stripe","pattern":"welcome"},{"source":"stripe","pattern":"profile"},{"source":"aliased","pattern":"*"},{"source":"unaliased","pattern":"*"}],"kinds":["receipt"]}');
ALTER TABLE hookonce_released_desk.workers ENABLE TRIGGER USER;

ALTER TABLE hookonce_released_desk.dashboard_sessions DISABLE TRIGGER USER;
DELETE FROM hookonce_released_desk.dashboard_sessions;
INSERT INTO hookonce_released_desk.dashboard_sessions (id, ends_at) OVERRIDING SYSTEM VALUE VALUES
('Yu8tb2HVHC96yhkBc5CWALLX0UaKkXiUI0DN3S_LuRA', '2025-01-16 00:00:00.312091+00');
ALTER TABLE hookonce_released_desk.dashboard_sessions ENABLE TRIGGER USER;

SELECT setval('hookonce_released_desk.alerts_id_seq', 4);
