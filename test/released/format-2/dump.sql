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

CREATE FUNCTION "hookonce_released".lease_due_events(p_limit integer, p_lease_ms float8, p_postponed_before timestamptz, p_crashes_to_suspect integer,
  p_free_bytes bigint, p_patterns text[], p_except_types text[], p_busy_locks text[])
RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off SET TimeZone = 'UTC' AS $$
DECLARE
  due tid[] := ARRAY(
    SELECT row_id FROM (SELECT row_id, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS bytes_before FROM (
      SELECT ctid AS row_id, octet_length(body) AS size FROM "hookonce_released".events
      WHERE status = 'pending' AND due_at <= now()
      AND (postponements = 0 OR updated_at < coalesce(p_postponed_before, now() - interval '1 second')) AND (waits_for IS NULL OR waits_for <> ALL (p_busy_locks))
        AND source || chr(10) || type LIKE ANY (p_patterns) AND source || chr(10) || type <> ALL (p_except_types)
        AND "hookonce_released".nobody_has_event(source, id, leased_until) AND (p_free_bytes > 0 OR octet_length(body) <= 262144)
      ORDER BY due_at LIMIT p_limit FOR UPDATE SKIP LOCKED) oldest) sized
    WHERE bytes_before < greatest(p_free_bytes, 262144));
  answer text;
BEGIN
  WITH leased AS (
    UPDATE "hookonce_released".events SET leased_until = clock_timestamp() + p_lease_ms * interval '1 millisecond', crashes = crashes + (leased_until IS NOT NULL AND (crashes < p_crashes_to_suspect OR ran_alone))::int, ran_alone = false WHERE ctid = ANY (due) RETURNING *)
  SELECT coalesce(json_agg(json_build_object(
    'source', source, 'id', id, 'type', type, 'occurredAt', occurred_at, 'headers', headers,
    'body', encode(body, 'base64'), 'crashes', crashes) ORDER BY due_at), '[]')
  INTO answer FROM leased;
  RETURN answer;
END $$;

CREATE FUNCTION "hookonce_released".put_events_back(p_source text, p_events json) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  e record;
BEGIN
  FOR e IN SELECT * FROM json_to_recordset(p_events) AS r(id text, lock text, "position" integer) LOOP
    UPDATE "hookonce_released".events SET leased_until = NULL, waits_for = e.lock,
      due_at = greatest(due_at, now() + e."position" * interval '1 microsecond')
    WHERE source = p_source AND id = e.id AND leased_until IS NOT NULL;
  END LOOP;
  RETURN NULL;
END $$;

ALTER TABLE "hookonce_released".messages ADD COLUMN due_since timestamptz;

CREATE FUNCTION "hookonce_released".lease_due_messages(p_limit integer, p_lease_ms float8, p_postponed_before timestamptz, p_crashes_to_suspect integer,
  p_free_bytes bigint, p_kinds text[], p_except_ids uuid[])
RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off AS $$
DECLARE
  kinds text[] := ARRAY(SELECT wanted FROM unnest(p_kinds) AS wanted
    WHERE ((SELECT at FROM "hookonce_released".marks WHERE name = 'paused ' || wanted) > now()) IS NOT TRUE);
  due tid[];
  answer text;
BEGIN
  IF cardinality(kinds) = 0 THEN RETURN '[]'; END IF;
  due := ARRAY(
    SELECT row_id FROM (SELECT row_id, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS bytes_before FROM (
      SELECT ctid AS row_id, octet_length(payload) AS size FROM "hookonce_released".messages
      WHERE status = 'pending' AND due_at <= now()
      AND (postponements = 0 OR updated_at < coalesce(p_postponed_before, now() - interval '1 second')) AND (leased_until IS NULL OR leased_until <= now()) AND kind = ANY (kinds) AND id <> ALL (p_except_ids) AND (p_free_bytes > 0 OR octet_length(payload) <= 262144)
      ORDER BY due_at LIMIT p_limit FOR UPDATE SKIP LOCKED) oldest) sized
    WHERE bytes_before < greatest(p_free_bytes, 262144));
  WITH leased AS (
    UPDATE "hookonce_released".messages SET
      lease = gen_random_uuid(), leased_until = clock_timestamp() + p_lease_ms * interval '1 millisecond',
      attempts = attempts + (leased_until IS NULL OR (crashes < p_crashes_to_suspect OR ran_alone))::int,
      due_since = CASE WHEN postponements > 0 THEN coalesce(due_since, due_at) ELSE due_at END,
      first_tried_at = coalesce(first_tried_at, now()), crashes = crashes + (leased_until IS NOT NULL AND (crashes < p_crashes_to_suspect OR ran_alone))::int, ran_alone = false
    WHERE ctid = ANY (due) RETURNING *)
  SELECT coalesce(json_agg(json_build_object(
    'id', id, 'lease', lease, 'kind', kind, 'payload', payload, 'attempts', attempts, 'crashes', crashes,
    'postponements', postponements, 'source', source, 'eventId', event_id,
    'startsWindow', first_tried_at = now(), 'dueForMs', round(extract(epoch FROM now() - due_since) * 1000),
    'triedForMs', round(extract(epoch FROM clock_timestamp() - first_tried_at) * 1000)) ORDER BY due_at), '[]')
  INTO answer FROM leased;
  RETURN answer;
END $$;

CREATE TABLE "hookonce_released".workers (
  id         text COLLATE "C" PRIMARY KEY,
  seen_until timestamptz NOT NULL,
  abilities  text NOT NULL
);

ALTER TABLE "hookonce_released".alerts ADD grouped_as text COLLATE "C", ADD logged_at timestamptz;

CREATE INDEX alerts_to_group ON "hookonce_released".alerts (id) WHERE grouped_as IS NULL;

CREATE INDEX alerts_to_log ON "hookonce_released".alerts (id) WHERE logged_at IS NULL;

CREATE TABLE "hookonce_released".failure_causes (
  id         text COLLATE "C" PRIMARY KEY,
  subject    text COLLATE "C" NOT NULL,
  pattern    text NOT NULL,
  alerted    integer NOT NULL,
  first_seen timestamptz NOT NULL DEFAULT clock_timestamp(),
  last_seen  timestamptz NOT NULL DEFAULT clock_timestamp()
);

CREATE FUNCTION "hookonce_released".list_overdue_events(p_overdue_ms float8, p_rows integer)
RETURNS json LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off AS $$
DECLARE
  mark constant text := 'overdue events read until';
  read_until timestamptz := coalesce((SELECT at FROM "hookonce_released".marks WHERE name = mark), '-infinity');
  due_before constant timestamptz := now() - p_overdue_ms * interval '1 millisecond';
  answer json;
BEGIN
  SELECT coalesce(json_agg(to_jsonb(grouped) - '{rows,latest,is_leased}'::text[]) FILTER (WHERE is_leased IS NOT TRUE), '[]'),
    CASE WHEN sum(rows) >= p_rows THEN max(latest) END
  INTO answer, read_until FROM (
    SELECT source, type, count(*) AS rows, max(due_at) AS latest, bool_or(leased_until > now()) AS is_leased FROM (
      SELECT source, type, due_at, leased_until FROM "hookonce_released".events
      WHERE status = 'pending' AND due_at > read_until AND due_at <= due_before
      ORDER BY due_at FETCH FIRST (p_rows) ROWS WITH TIES) part
    GROUP BY source, type) grouped;
  IF read_until IS NULL THEN
    DELETE FROM "hookonce_released".marks WHERE name = mark;
  ELSE
    INSERT INTO "hookonce_released".marks (name, at) VALUES (mark, read_until) ON CONFLICT (name) DO UPDATE SET at = excluded.at;
  END IF;
  RETURN answer;
END $$;

CREATE FUNCTION "hookonce_released".list_overdue_messages(p_overdue_ms float8, p_rows integer)
RETURNS json LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_sort = off AS $$
DECLARE
  mark constant text := 'overdue messages read until';
  read_until timestamptz := coalesce((SELECT at FROM "hookonce_released".marks WHERE name = mark), '-infinity');
  due_before constant timestamptz := now() - p_overdue_ms * interval '1 millisecond';
  answer json;
BEGIN
  SELECT coalesce(json_agg(to_jsonb(grouped) - '{rows,latest,is_leased}'::text[]) FILTER (WHERE is_leased IS NOT TRUE), '[]'),
    CASE WHEN sum(rows) >= p_rows THEN max(latest) END
  INTO answer, read_until FROM (
    SELECT kind, count(*) AS rows, max(due_at) AS latest, bool_or(leased_until > now()) AS is_leased FROM (
      SELECT kind, due_at, leased_until FROM "hookonce_released".messages
      WHERE status = 'pending' AND due_at > read_until AND due_at <= due_before
      ORDER BY due_at FETCH FIRST (p_rows) ROWS WITH TIES) part
    GROUP BY kind) grouped;
  IF read_until IS NULL THEN
    DELETE FROM "hookonce_released".marks WHERE name = mark;
  ELSE
    INSERT INTO "hookonce_released".marks (name, at) VALUES (mark, read_until) ON CONFLICT (name) DO UPDATE SET at = excluded.at;
  END IF;
  RETURN answer;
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

CREATE FUNCTION "hookonce_released".store_late_events(
  p_source text, p_count integer, p_events json, p_bodies bytea, p_lease_ms float8, p_ages_ms json
) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  lease_end timestamptz := clock_timestamp() + p_lease_ms * interval '1 millisecond';
  e record;
  stored record;
  answers json[];
BEGIN
  FOR e IN
    SELECT *, substr(p_bodies, start + 1, length) AS body, statement_timestamp() - age::float8 * interval '1 millisecond' AS arrived_at
    FROM ROWS FROM (
      json_to_recordset(p_events) AS (
        id text, type text, time timestamptz, headers text, start int, length int, status text, reason text),
      json_array_elements_text(p_ages_ms)) AS r(id, type, time, headers, start, length, status, reason, age)
  LOOP
    INSERT INTO "hookonce_released".events (source, id, type, occurred_at, headers, body, status, reason, due_at, leased_until)
    VALUES (p_source, e.id, e.type, e.time, e.headers, e.body, e.status, e.reason,
            CASE WHEN e.reason IS NULL THEN now() END, CASE WHEN e.reason IS NULL THEN lease_end END)
    ON CONFLICT DO NOTHING;
    IF FOUND THEN
      answers := array_append(answers, NULL);
      CONTINUE;
    END IF;
    SELECT status, updated_at INTO stored FROM "hookonce_released".events WHERE source = p_source AND id = e.id FOR UPDATE;
    answers := array_append(answers, CASE WHEN stored.status IN ('pending', 'failed') AND stored.updated_at > e.arrived_at
      THEN json_build_object('isCopy', true, 'state', json_build_object('status', stored.status, 'reason', NULL, 'result', NULL))
      ELSE "hookonce_released".store_event(p_source, e.id, e.type, e.time, e.headers, e.body, e.reason, lease_end) END);
  END LOOP;
  RETURN to_json(answers);
END $$;

INSERT INTO "hookonce_released".hookonce_migrations (version, name, breaking) VALUES (2, 'scheduling', false);

ALTER TABLE hookonce_released.events DISABLE TRIGGER USER;
INSERT INTO hookonce_released.events (source, id, type, status, reason, alerted, ran_alone, attempts, failures, duplicates, postponements, crashes, occurred_at, received_at, updated_at, due_at, backoff_until, leased_until, postponed_since, waits_for, errors, result, headers, body) OVERRIDING SYSTEM VALUE VALUES
('github', 'due_github', 'issues.opened', 'pending', NULL, 'false', 'false', '0', '0', '0', '0', '0', NULL, '2025-01-13 12:00:26.067285+00', '2025-01-13 12:00:26.067669+00', '2025-01-13 12:00:26.067285+00', NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json","x-github-delivery":"due_github","x-github-event":"issues"}', E'\\x7b22616374696f6e223a226f70656e6564227d'),
('gocardless', 'due_batch_1', 'payments.paid_out', 'pending', NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00.123+00', '2025-01-13 12:00:26.079478+00', '2025-01-13 12:00:26.079924+00', '2025-01-13 12:00:26.079478+00', NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226475655f62617463685f31222c227265736f757263655f74797065223a227061796d656e7473222c22616374696f6e223a22706169645f6f7574222c22637265617465645f6174223a22323032352d30312d31305430303a30303a30302e3132335a227d'),
('gocardless', 'due_batch_2', 'payments.paid_out', 'pending', NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00.123+00', '2025-01-13 12:00:26.079478+00', '2025-01-13 12:00:26.080086+00', '2025-01-13 12:00:26.079478+00', NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226475655f62617463685f32222c227265736f757263655f74797065223a227061796d656e7473222c22616374696f6e223a22706169645f6f7574222c22637265617465645f6174223a22323032352d30312d31305430303a30303a30302e3132335a227d'),
('stripe', 'awkward_bytes', 'inline', 'completed', NULL, 'false', 'false', '1', '0', '0', '0', '0', NULL, '2025-01-12 12:00:00.239638+00', '2025-01-12 12:00:00.242722+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, E'{"content-type":"application/json","x-note":"caf\U000000e9 \\\\ \\"''"}', E'\\x207b226964223a2261776b776172645f6279746573222c0d0a092274797065223a22696e6c696e65222c20226c6976656d6f6465223a66616c73652c2022626967223a31323334353637383930313233343536373839302c202265736361706564223a225c75303030305c75643833645c7530306539222c2022726177223a22c3a9f09f92b8222c20226e223a312e307d0a'),
('stripe', 'backoff', 'inline', 'pending', NULL, 'false', 'false', '1', '1', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.317457+00', '2025-01-12 12:00:00.319404+00', '2113-01-06 03:14:55.924405+00', NULL, NULL, NULL, NULL, '[{"at": "2026-12-29T20:45:04.221405+00:00", "message": "the ledger is down"}]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226261636b6f6666222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', 'completed', 'inline', 'completed', NULL, 'false', 'false', '1', '0', '1', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.005563+00', '2025-01-12 12:00:00.013243+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22636f6d706c65746564222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', 'completed_with_result', 'inline', 'completed', NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.016632+00', '2025-01-12 12:00:00.021538+00', NULL, NULL, NULL, NULL, NULL, '[]', E'{"credited":5000,"list":[null,1.5,"\U000000e9"]}', '{"content-type":"application/json"}', E'\\x7b226964223a22636f6d706c657465645f776974685f726573756c74222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', 'crashing', 'deferred', 'pending', NULL, 'false', 'true', '0', '0', '0', '0', '3', '2025-01-10 00:00:00+00', '2025-01-13 12:00:00.002322+00', '2025-01-13 12:00:00.002798+00', '2025-01-13 12:00:00.002322+00', NULL, '2025-01-13 12:10:21.563975+00', NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226372617368696e67222c2274797065223a226465666572726564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', 'due', 'deferred', 'pending', NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-13 12:00:26.049636+00', '2025-01-13 12:00:26.052235+00', '2025-01-13 12:00:26.049636+00', NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22647565222c2274797065223a226465666572726564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', 'early', 'deferred', 'pending', NULL, 'false', 'false', '1', '1', '1', '0', '0', '2025-01-10 00:00:00+00', '2025-01-13 12:00:21.586494+00', '2025-01-13 12:00:26.046784+00', '2025-01-13 12:00:26.041924+00', '2114-12-23 12:00:21.666344+00', NULL, NULL, NULL, '[{"at": "2026-12-29T20:45:26.061345+00:00", "message": "the ledger is down"}]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226561726c79222c2274797065223a226465666572726564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', 'failed', 'inline', 'failed', NULL, 'true', 'false', '1', '1', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.287899+00', '2025-01-12 12:00:00.289272+00', NULL, NULL, NULL, NULL, NULL, E'[{"at": "2026-12-29T20:45:04.191273+00:00", "code": "its_code", "message": "nul \U0000fffd half \U0000fffd whole \U0001f4b8 \U000000e9 '' \\" \\\\ \\\\x41 $$ $1 {schema} \\r\\n\\t\U00002028 -- ;"}]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226661696c6564222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', 'failed_unreported', 'inline', 'failed', NULL, 'true', 'false', '1', '1', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-13 12:00:21.750609+00', '2025-01-13 12:00:21.758083+00', NULL, NULL, NULL, NULL, NULL, '[{"at": "2026-12-29T20:45:26.153083+00:00", "message": "no such plan"}]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226661696c65645f756e7265706f72746564222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', 'imported', 'unknown', 'completed', NULL, 'false', 'false', '0', '0', '0', '0', '0', NULL, '2025-01-11 12:00:00.323844+00', '2025-01-11 12:00:00.324818+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, NULL, NULL),
('stripe', 'keyed', 'inline', 'completed', NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.030593+00', '2025-01-12 12:00:00.037641+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226b65796564222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', 'latest', 'customer.subscription.updated', 'completed', NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.147908+00', '2025-01-12 12:00:00.151763+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226c6174657374222c2274797065223a22637573746f6d65722e737562736372697074696f6e2e75706461746564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a227375625f31222c22737461747573223a22706173745f647565227d2c2270726576696f75735f61747472696275746573223a7b22737461747573223a22616374697665227d7d7d'),
('stripe', 'leased', 'deferred', 'pending', NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-13 12:00:19.604826+00', '2025-01-13 12:00:19.605212+00', '2025-01-13 12:00:19.604826+00', NULL, '2025-01-13 12:10:21.563975+00', NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226c6561736564222c2274797065223a226465666572726564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', E'long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long\U00002026#ffa229c8370dd4c5965a5e0032d4abca7e578fc9306ec8274f4be460c195e387', 'inline', 'completed', NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.233059+00', '2025-01-12 12:00:00.234057+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e6720222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', E'nul \U0000fffd half \U0000fffd whole \U0001f4b8 \U000000e9 '' " \\ \\x41 $$ $1 {schema} \U0000000d\U0000000a\U00000009\U00002028 -- ;#0f0a9990a1c2f431de440c06d0f4a54a79adcad69a90373797d25cafb4ba677b', 'inline', 'completed', NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.222509+00', '2025-01-12 12:00:00.226552+00', NULL, NULL, NULL, NULL, NULL, '[]', E'{"nul \\u0000 half \\ud83d whole \U0001f4b8 \U000000e9 '' \\" \\\\ \\\\x41 $$ $1 {schema} \\r\\n\\t\U00002028 -- ;":"nul \\u0000 half \\ud83d whole \U0001f4b8 \U000000e9 '' \\" \\\\ \\\\x41 $$ $1 {schema} \\r\\n\\t\U00002028 -- ;"}', '{"content-type":"application/json"}', E'\\x7b226964223a226e756c205c75303030302068616c66205c75643833642077686f6c6520f09f92b820c3a92027205c22205c5c205c5c783431202424202431207b736368656d617d205c725c6e5c74e280a8202d2d203b222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', 'postponed', 'inline', 'pending', NULL, 'false', 'false', '0', '0', '0', '1', '0', '2025-01-10 00:00:00+00', '2025-01-13 12:00:21.575308+00', '2025-01-13 12:00:21.581119+00', '2025-01-13 12:01:21.581119+00', NULL, NULL, '2025-01-13 12:00:21.58112+00', NULL, '[{"at": "2026-12-29T20:45:25.97612+00:00", "message": "no account yet"}]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22706f7374706f6e6564222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', 'pruned', 'inline', 'completed', NULL, 'false', 'false', '1', '0', '1', '0', '0', '2025-01-10 00:00:00+00', '2025-01-11 12:00:00.108809+00', '2025-01-11 12:00:00.113077+00', NULL, NULL, NULL, NULL, NULL, '[]', '{"kept":true}', NULL, NULL),
('stripe', 'skipped_handler', 'inline', 'skipped', 'handler', 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.054154+00', '2025-01-12 12:00:00.063236+00', NULL, NULL, NULL, NULL, NULL, '[{"at": "2026-12-29T20:45:03.965237+00:00", "message": "not paid"}]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736b69707065645f68616e646c6572222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', 'skipped_manual', 'deferred', 'skipped', 'manual', 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.086388+00', '2025-01-12 12:00:00.09477+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736b69707065645f6d616e75616c222c2274797065223a226465666572726564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', 'skipped_mode', 'inline', 'skipped', 'mode', 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.069919+00', '2025-01-12 12:00:00.071332+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736b69707065645f6d6f6465222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a747275652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', 'skipped_once', 'invoice.paid', 'skipped', 'once', 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.123458+00', '2025-01-12 12:00:00.124409+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736b69707065645f6f6e6365222c2274797065223a22696e766f6963652e70616964222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f31227d7d7d'),
('stripe', 'skipped_stale', 'customer.subscription.updated', 'skipped', 'stale', 'false', 'false', '0', '0', '0', '0', '0', '2025-01-09 23:59:59+00', '2025-01-12 12:00:00.160467+00', '2025-01-12 12:00:00.163642+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736b69707065645f7374616c65222c2274797065223a22637573746f6d65722e737562736372697074696f6e2e75706461746564222c2263726561746564223a313733363436373139392c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a227375625f31227d7d7d'),
('stripe', 'skipped_unhandled', 'unknown', 'skipped', 'unhandled', 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.075171+00', '2025-01-12 12:00:00.077527+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736b69707065645f756e68616e646c6564222c2274797065223a22756e6b6e6f776e222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', 'tie_1', 'customer.subscription.updated', 'completed', NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.178109+00', '2025-01-12 12:00:00.19113+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a227469655f31222c2274797065223a22637573746f6d65722e737562736372697074696f6e2e75706461746564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a227375625f32222c227365617473223a317d7d7d'),
('stripe', 'tie_2', 'customer.subscription.updated', 'completed', NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.216476+00', '2025-01-12 12:00:00.220113+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a227469655f32222c2274797065223a22637573746f6d65722e737562736372697074696f6e2e75706461746564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a227375625f32222c227365617473223a327d7d7d'),
('stripe', 'took_once_key', 'invoice.paid', 'completed', NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.096841+00', '2025-01-12 12:00:00.110239+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22746f6f6b5f6f6e63655f6b6579222c2274797065223a22696e766f6963652e70616964222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f31227d7d7d'),
('stripe', 'waiting', 'invoice.paid', 'pending', NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-13 12:00:23.820855+00', '2025-01-13 12:00:23.821638+00', '2025-01-13 12:00:25.993114+00', NULL, NULL, NULL, '["credit","in_held"]', '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a2277616974696e67222c2274797065223a22696e766f6963652e70616964222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f68656c64227d7d7d'),
('twilio', 'due_form', 'message.received', 'pending', NULL, 'false', 'false', '0', '0', '0', '0', '0', NULL, '2025-01-13 12:00:26.086369+00', '2025-01-13 12:00:26.086758+00', '2025-01-13 12:00:26.086369+00', NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/x-www-form-urlencoded","i-twilio-idempotency-token":"due_form"}', E'\\x4d6573736167655369643d534d3126536d735374617475733d726563656976656426426f64793d61253242622b2532362b254333254139');
ALTER TABLE hookonce_released.events ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.messages DISABLE TRIGGER USER;
INSERT INTO hookonce_released.messages (id, kind, key, source, event_id, status, ran_alone, attempts, postponements, crashes, created_at, updated_at, first_tried_at, due_at, lease, leased_until, errors, payload, due_since) OVERRIDING SYSTEM VALUE VALUES
('23f40d2b-de59-499d-bb1e-da19ee484503', 'receipt', NULL, NULL, NULL, 'skipped', 'false', '1', '0', '0', '2025-01-12 12:00:00.2438+00', '2025-01-12 12:00:00.372267+00', '2025-01-12 12:00:00.335715+00', NULL, NULL, NULL, '[{"at": "2026-12-29T20:45:04.274267+00:00", "message": "unsubscribed"}]', '{"name":"skipped"}', '2025-01-12 12:00:00.246152+00'),
('2d111e76-9e92-4fad-8a8b-b3f0fd57fe36', 'receipt', NULL, 'stripe', 'pruned', 'sent', 'false', '1', '0', '0', '2025-01-11 12:00:00.108809+00', '2025-01-11 12:00:00.217512+00', '2025-01-11 12:00:00.203837+00', NULL, NULL, NULL, '[]', NULL, '2025-01-11 12:00:00.113398+00'),
('332365bb-0a83-4972-8e24-440d8f74d143', 'receipt', NULL, NULL, NULL, 'sent', 'false', '1', '0', '0', '2025-01-12 12:00:00.128455+00', '2025-01-12 12:00:00.388694+00', '2025-01-12 12:00:00.335715+00', NULL, NULL, NULL, '[]', '{"name":"from hooks.once"}', '2025-01-12 12:00:00.138419+00'),
('341dc9ce-fabf-83ce-8e3d-8cfaaebe5176', 'receipt', E'nul \U0000fffd half \U0000fffd whole \U0001f4b8 \U000000e9 '' " \\ \\x41 $$ $1 {schema} \U0000000d\U0000000a\U00000009\U00002028 -- ;#0f0a9990a1c2f431de440c06d0f4a54a79adcad69a90373797d25cafb4ba677b', 'stripe', E'nul \U0000fffd half \U0000fffd whole \U0001f4b8 \U000000e9 '' " \\ \\x41 $$ $1 {schema} \U0000000d\U0000000a\U00000009\U00002028 -- ;#0f0a9990a1c2f431de440c06d0f4a54a79adcad69a90373797d25cafb4ba677b', 'sent', 'false', '1', '0', '0', '2025-01-12 12:00:00.222509+00', '2025-01-12 12:00:00.370527+00', '2025-01-12 12:00:00.335715+00', NULL, NULL, NULL, '[]', E'{"name":"awkward","nul \\u0000 half \\ud83d whole \U0001f4b8 \U000000e9 '' \\" \\\\ \\\\x41 $$ $1 {schema} \\r\\n\\t\U00002028 -- ;":"nul \\u0000 half \\ud83d whole \U0001f4b8 \U000000e9 '' \\" \\\\ \\\\x41 $$ $1 {schema} \\r\\n\\t\U00002028 -- ;"}', '2025-01-12 12:00:00.227777+00'),
('3b050b25-59d6-49b6-8048-d62012b5663e', 'receipt', NULL, NULL, NULL, 'pending', 'false', '0', '0', '0', '2025-01-13 12:00:26.059113+00', '2025-01-13 12:00:26.063244+00', NULL, '2025-01-13 12:00:26.063242+00', NULL, NULL, '[]', '{"name":"due"}', NULL),
('40711e8d-16a4-4583-918f-bd10d6e6d709', 'receipt', NULL, NULL, NULL, 'pending', 'false', '1', '0', '0', '2025-01-13 12:00:19.606441+00', '2025-01-13 12:00:19.612146+00', '2025-01-13 12:00:21.489308+00', '2025-01-13 12:00:19.612144+00', '7fc6cbee-2cab-4aa1-9dee-9965f1996a25', '2025-01-13 12:10:21.565349+00', '[]', '{"name":"leased"}', '2025-01-13 12:00:19.612144+00'),
('52741d29-faac-813c-8ce3-fa6059d55454', 'receipt', 'pruned', 'stripe', 'pruned', 'sent', 'false', '1', '0', '0', '2025-01-11 12:00:00.108809+00', '2025-01-11 12:00:00.219865+00', '2025-01-11 12:00:00.203837+00', NULL, NULL, NULL, '[]', NULL, '2025-01-11 12:00:00.113648+00'),
('7ed48dd2-4138-4142-8ce3-35fa709e09c0', 'receipt', NULL, NULL, NULL, 'pending', 'false', '1', '0', '0', '2025-01-12 12:00:00.250408+00', '2025-01-12 12:00:00.374341+00', '2025-01-12 12:00:00.335715+00', '2113-01-06 03:14:55.979341+00', NULL, NULL, '[{"at": "2026-12-29T20:45:04.276341+00:00", "message": "the mail service is down"}]', '{"name":"backoff"}', '2025-01-12 12:00:00.252697+00'),
('935cec14-5549-42ba-9037-8259ed86529e', 'receipt', NULL, NULL, NULL, 'failed', 'false', '1', '0', '0', '2025-01-12 12:00:00.247069+00', '2025-01-12 12:00:00.37317+00', '2025-01-12 12:00:00.335715+00', NULL, NULL, NULL, '[{"at": "2026-12-29T20:45:04.27517+00:00", "message": "no such mailbox"}]', '{"name":"failed"}', '2025-01-12 12:00:00.249279+00'),
('bdf13d2a-4ef8-494e-b449-9fb161c72a6a', 'receipt', NULL, NULL, NULL, 'pending', 'false', '0', '0', '0', '2025-01-12 12:00:00.253692+00', '2025-01-12 12:00:00.264583+00', NULL, '2113-01-06 03:14:55.869582+00', NULL, NULL, '[]', '{"name":"delayed"}', NULL),
('c922305b-2e01-4201-a7f7-d52b2dcce4b0', 'receipt', NULL, NULL, NULL, 'pending', 'false', '0', '1', '0', '2025-01-13 12:00:21.582193+00', '2025-01-13 12:00:21.711792+00', '2025-01-13 12:00:21.681032+00', '2025-01-13 12:01:21.711792+00', NULL, NULL, '[{"at": "2026-12-29T20:45:26.106792+00:00", "message": "rate limited"}]', '{"name":"postponed"}', '2025-01-13 12:00:21.583504+00'),
('d093b7ec-3608-8102-84c3-ee5a65391b8a', 'receipt', 'in_1', 'stripe', 'keyed', 'sent', 'false', '1', '0', '0', '2025-01-12 12:00:00.030593+00', '2025-01-12 12:00:00.37127+00', '2025-01-12 12:00:00.335715+00', NULL, NULL, NULL, '[]', '{"name":"keyed"}', '2025-01-12 12:00:00.037912+00'),
('f3f3eb22-dc73-46f3-867a-baf3945c9fd1', 'receipt', NULL, 'stripe', 'completed', 'sent', 'false', '1', '0', '0', '2025-01-12 12:00:00.005563+00', '2025-01-12 12:00:00.369562+00', '2025-01-12 12:00:00.335715+00', NULL, NULL, NULL, '[]', '{"name":"sent"}', '2025-01-12 12:00:00.013989+00'),
('fd560ab6-e174-4e8f-80dd-2a4e3f34cb94', 'receipt', NULL, NULL, NULL, 'pending', 'true', '4', '0', '3', '2025-01-13 12:00:09.903985+00', '2025-01-13 12:00:09.911232+00', '2025-01-13 12:00:13.115933+00', '2025-01-13 12:00:09.911231+00', '82529699-9156-4897-ab98-c4826578cc3d', '2025-01-13 12:10:21.565349+00', '[]', '{"name":"crashing"}', '2025-01-13 12:00:09.911231+00');
ALTER TABLE hookonce_released.messages ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.once_keys DISABLE TRIGGER USER;
INSERT INTO hookonce_released.once_keys (key, source, event_id, taken_at) OVERRIDING SYSTEM VALUE VALUES
('["backoff"]', NULL, NULL, '2025-01-12 12:00:00.250408+00'),
('["crashing"]', NULL, NULL, '2025-01-13 12:00:09.903985+00'),
('["credit","42"]', NULL, NULL, '2025-01-12 12:00:00.128455+00'),
('["credit","in_1"]', 'stripe', 'took_once_key', '2025-01-12 12:00:00.096841+00'),
('["credit","in_held"]', NULL, NULL, '2025-01-13 12:00:21.761745+00'),
(E'["credit","nul \\u0000 half \\ud83d whole \U0001f4b8 \U000000e9 '' \\" \\\\ \\\\x41 $$ $1 {schema} \\r\\n\\t\U00002028 -- ;","long long long long long long long long long long long long long long long long long long long long long long \U00002026#979c13ea72accc5fb5a3722e29cf847084be27399c65ada5f156e1413880d1af', NULL, NULL, '2025-01-12 12:00:00.139728+00'),
('["delayed"]', NULL, NULL, '2025-01-12 12:00:00.253692+00'),
('["due"]', NULL, NULL, '2025-01-13 12:00:26.059113+00'),
('["failed"]', NULL, NULL, '2025-01-12 12:00:00.247069+00'),
('["leased"]', NULL, NULL, '2025-01-13 12:00:19.606441+00'),
('["postponed"]', NULL, NULL, '2025-01-13 12:00:21.582193+00'),
('["skipped"]', NULL, NULL, '2025-01-12 12:00:00.2438+00');
ALTER TABLE hookonce_released.once_keys ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.latest_keys DISABLE TRIGGER USER;
INSERT INTO hookonce_released.latest_keys (source, key, time_ns, version, events) OVERRIDING SYSTEM VALUE VALUES
('stripe', '"sub_1"', '1736467200000000000', '1', '[{"id": "latest", "ran": true, "type": "customer.subscription.updated"}]'),
('stripe', '"sub_2"', '1736467200000000000', '2', '[{"id": "tie_1", "ran": true, "type": "customer.subscription.updated"}, {"id": "tie_2", "ran": true, "type": "customer.subscription.updated"}]');
ALTER TABLE hookonce_released.latest_keys ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.alerts DISABLE TRIGGER USER;
INSERT INTO hookonce_released.alerts (id, attempts, due_at, alert, grouped_as, logged_at) OVERRIDING SYSTEM VALUE VALUES
('4', '1', '2025-01-13 12:01:08.846602+00', E'{"kind":"event_failed","message":"The stripe event \\"failed_unreported\\" has failed and will not be retried by itself.","source":"stripe","eventId":"failed_unreported","type":"inline","error":"no such plan"}', 'single', '2025-01-13 12:00:23.846602+00');
ALTER TABLE hookonce_released.alerts ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.marks DISABLE TRIGGER USER;
INSERT INTO hookonce_released.marks (name, at) OVERRIDING SYSTEM VALUE VALUES
('archive', '2025-01-11 12:00:00.306029+00'),
('forgotten stripe', '2025-01-10 00:00:00+00'),
('imported stripe', '2025-01-11 12:00:00.32873+00'),
('paused receipt', '2025-01-13 12:01:21.712128+00'),
('unhandled stripe unknown', '2025-01-12 12:00:00.075171+00');
ALTER TABLE hookonce_released.marks ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.hourly_counts DISABLE TRIGGER USER;
INSERT INTO hookonce_released.hourly_counts (hour, completed, skipped, failed, pending, duplicates, failed_attempts) OVERRIDING SYSTEM VALUE VALUES
('2025-01-11 12:00:00+00', '2', '0', '0', '0', '1', '0'),
('2025-01-12 12:00:00+00', '10', '6', '1', '1', '0', '2');
ALTER TABLE hookonce_released.hourly_counts ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.stale_hours DISABLE TRIGGER USER;
INSERT INTO hookonce_released.stale_hours (hour, id) OVERRIDING SYSTEM VALUE VALUES
('2025-01-12 12:00:00+00', '1');
ALTER TABLE hookonce_released.stale_hours ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.workers DISABLE TRIGGER USER;
INSERT INTO hookonce_released.workers (id, seen_until, abilities) OVERRIDING SYSTEM VALUE VALUES
('30306791ba9b200e4ece6ccaf2ce227215539925ddbcb6926e731f8f1c6e73d4', '2025-01-13 12:06:23.852846+00', '{"handlers":[{"source":"stripe","pattern":"invoice.paid"},{"source":"stripe","pattern":"deferred"},{"source":"stripe","pattern":"inline"},{"source":"stripe","pattern":"customer.subscription.*"},{"source":"github","pattern":"*"},{"source":"gocardless","pattern":"*"},{"source":"twilio","pattern":"*"}],"kinds":["receipt"]}');
ALTER TABLE hookonce_released.workers ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.failure_causes DISABLE TRIGGER USER;
INSERT INTO hookonce_released.failure_causes (id, subject, pattern, alerted, first_seen, last_seen) OVERRIDING SYSTEM VALUE VALUES
('dc584299d86377b538fdfaf1ecad80630248d76838067f44fdafb7a15e40d0e5', '["stripe","inline"]', '9390298f a5c935d1 64879f7d', '1', '2025-01-13 12:00:23.864655+00', '2025-01-13 12:00:23.864655+00');
ALTER TABLE hookonce_released.failure_causes ENABLE TRIGGER USER;

SELECT setval('hookonce_released.alerts_id_seq', 4);
SELECT setval('hookonce_released.stale_hours_id_seq', 1);
