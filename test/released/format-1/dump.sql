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

CREATE FUNCTION "hookonce_released".try_lock_event(p_source text, p_id text) RETURNS boolean LANGUAGE sql AS $$
  SELECT pg_try_advisory_xact_lock(hashtextextended(p_id, hashtextextended(p_source, hashtextextended('"hookonce_released"', 0))))
$$;

CREATE FUNCTION "hookonce_released".claim_keys(p_source text, p_keys json) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
  lock_name text;
  busy text;
  taken boolean;
  latest json;
  p_time numeric := p_keys #>> '{latest,time}';
BEGIN
  FOR lock_name IN SELECT json_array_elements_text(p_keys -> 'locks') LOOP
    CONTINUE WHEN pg_try_advisory_xact_lock(hashtextextended(lock_name, hashtextextended('"hookonce_released"', 1)));
    busy := lock_name;
    EXIT;
  END LOOP;
  IF p_keys ->> 'once' IS NOT NULL THEN
    taken := EXISTS (SELECT FROM "hookonce_released".once_keys WHERE key = p_keys ->> 'once');
  END IF;
  IF p_time IS NOT NULL AND busy IS NULL THEN
    SELECT json_build_object('version', l.version, 'isNewer', l.time_ns > p_time, 'ties', (
      SELECT coalesce(json_agg(json_build_object(
        'type', t.type, 'ran', t.ran, 'headers', e.headers, 'body', encode(e.body, 'base64'))), '[]')
      FROM jsonb_to_recordset(l.events) AS t(id text, type text, ran boolean)
      LEFT JOIN "hookonce_released".events e ON e.source = l.source AND e.id = t.id
      WHERE l.time_ns = p_time))
    INTO latest FROM "hookonce_released".latest_keys l WHERE l.source = p_source AND l.key = p_keys #>> '{latest,key}';
  END IF;
  RETURN json_build_object('busy', busy, 'onceIsTaken', taken IS TRUE, 'latest', latest);
END $$;

CREATE FUNCTION "hookonce_released".claim_event(p_source text, p_id text, p_keys json DEFAULT NULL)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  won boolean := "hookonce_released".try_lock_event(p_source, p_id);
  stored record;
BEGIN
  SELECT status, reason, result, finished, attempts, coalesce(due_at <= clock_timestamp(), true) AS due
    INTO stored FROM "hookonce_released".events WHERE source = p_source AND id = p_id;
  won := won AND stored.finished IS NOT TRUE;
  RETURN json_build_object(
    'stored', CASE WHEN FOUND THEN to_json(stored) END,
    'token', CASE WHEN won THEN pg_current_xact_id()::text END,
    'keys', CASE WHEN won AND p_keys IS NOT NULL THEN "hookonce_released".claim_keys(p_source, p_keys) END);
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

CREATE FUNCTION "hookonce_released".finish_event(
  p_source text, p_id text, p_type text, p_occurred_at timestamptz, p_headers text, p_body bytea,
  p_token text, p_status text, p_reason text, p_result text, p_attempts integer
) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  PERFORM "hookonce_released".confirm_claim(p_token);
  INSERT INTO "hookonce_released".events AS e (source, id, type, occurred_at, headers, body, status, reason, result, attempts)
  VALUES (p_source, p_id, p_type, p_occurred_at, p_headers, p_body, p_status, p_reason, p_result, p_attempts)
  ON CONFLICT (source, id) DO UPDATE SET
    type = p_type, occurred_at = p_occurred_at, headers = p_headers, body = p_body,
    status = p_status, reason = p_reason, result = p_result, attempts = e.attempts + p_attempts,
    due_at = NULL, backoff_until = NULL, leased_until = NULL, waits_for = NULL, postponed_since = NULL,
    updated_at = clock_timestamp()
  WHERE NOT e.finished AND p_reason IS DISTINCT FROM 'unhandled';
  IF NOT FOUND THEN
    RAISE 'Another attempt settled this event first.' USING ERRCODE = 'serialization_failure';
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
) RETURNS json LANGUAGE plpgsql AS $$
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

CREATE FUNCTION "hookonce_released".append_error(errors jsonb, error jsonb) RETURNS jsonb LANGUAGE sql AS $$
  SELECT CASE WHEN jsonb_array_length(errors) < 25 THEN errors ELSE errors - 1 END
    || jsonb_build_array(error || jsonb_build_object('at', clock_timestamp()))
$$;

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

ALTER TABLE hookonce_released.events DISABLE TRIGGER USER;
INSERT INTO hookonce_released.events (source, id, type, status, reason, alerted, ran_alone, attempts, failures, duplicates, postponements, crashes, occurred_at, received_at, updated_at, due_at, backoff_until, leased_until, postponed_since, waits_for, errors, result, headers, body) OVERRIDING SYSTEM VALUE VALUES
('github', 'due_github', 'issues.opened', 'pending', NULL, 'false', 'false', '0', '0', '0', '0', '0', NULL, '2025-01-13 12:00:00.940068+00', '2025-01-13 12:00:00.94046+00', '2025-01-13 12:00:00.940068+00', NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json","x-github-delivery":"due_github","x-github-event":"issues"}', E'\\x7b22616374696f6e223a226f70656e6564227d'),
('gocardless', 'due_batch_1', 'payments.paid_out', 'pending', NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00.123+00', '2025-01-13 12:00:00.943114+00', '2025-01-13 12:00:00.943585+00', '2025-01-13 12:00:00.943114+00', NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226475655f62617463685f31222c227265736f757263655f74797065223a227061796d656e7473222c22616374696f6e223a22706169645f6f7574222c22637265617465645f6174223a22323032352d30312d31305430303a30303a30302e3132335a227d'),
('gocardless', 'due_batch_2', 'payments.paid_out', 'pending', NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00.123+00', '2025-01-13 12:00:00.943114+00', '2025-01-13 12:00:00.943798+00', '2025-01-13 12:00:00.943114+00', NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226475655f62617463685f32222c227265736f757263655f74797065223a227061796d656e7473222c22616374696f6e223a22706169645f6f7574222c22637265617465645f6174223a22323032352d30312d31305430303a30303a30302e3132335a227d'),
('stripe', 'awkward_bytes', 'inline', 'completed', NULL, 'false', 'false', '1', '0', '0', '0', '0', NULL, '2025-01-12 12:00:00.074764+00', '2025-01-12 12:00:00.07564+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, E'{"content-type":"application/json","x-note":"caf\U000000e9 \\\\ \\"''"}', E'\\x207b226964223a2261776b776172645f6279746573222c0d0a092274797065223a22696e6c696e65222c20226c6976656d6f6465223a66616c73652c2022626967223a31323334353637383930313233343536373839302c202265736361706564223a225c75303030305c75643833645c7530306539222c2022726177223a22c3a9f09f92b8222c20226e223a312e307d0a'),
('stripe', 'backoff', 'inline', 'pending', NULL, 'false', 'false', '1', '1', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.093164+00', '2025-01-12 12:00:00.094783+00', '2113-01-10 08:16:13.172783+00', NULL, NULL, NULL, NULL, '[{"at": "2026-12-25T15:43:46.815784+00:00", "message": "the ledger is down"}]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226261636b6f6666222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', 'completed', 'inline', 'completed', NULL, 'false', 'false', '1', '0', '1', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.002611+00', '2025-01-12 12:00:00.007611+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22636f6d706c65746564222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', 'completed_with_result', 'inline', 'completed', NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.011865+00', '2025-01-12 12:00:00.013315+00', NULL, NULL, NULL, NULL, NULL, '[]', E'{"credited":5000,"list":[null,1.5,"\U000000e9"]}', '{"content-type":"application/json"}', E'\\x7b226964223a22636f6d706c657465645f776974685f726573756c74222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', 'due', 'deferred', 'pending', NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-13 12:00:00.935487+00', '2025-01-13 12:00:00.936073+00', '2025-01-13 12:00:00.935487+00', NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22647565222c2274797065223a226465666572726564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', 'failed', 'inline', 'failed', NULL, 'true', 'false', '1', '1', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.087463+00', '2025-01-12 12:00:00.089185+00', NULL, NULL, NULL, NULL, NULL, E'[{"at": "2026-12-25T15:43:46.810186+00:00", "code": "its_code", "message": "nul \U0000fffd half \U0000fffd whole \U0001f4b8 \U000000e9 '' \\" \\\\ \\\\x41 $$ $1 {schema} \\r\\n\\t\U00002028 -- ;"}]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226661696c6564222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', 'failed_unreported', 'inline', 'failed', NULL, 'true', 'false', '1', '1', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-13 12:00:00.953692+00', '2025-01-13 12:00:00.955222+00', NULL, NULL, NULL, NULL, NULL, '[{"at": "2026-12-25T15:43:47.877223+00:00", "message": "no such plan"}]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226661696c65645f756e7265706f72746564222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', 'imported', 'unknown', 'completed', NULL, 'false', 'false', '0', '0', '0', '0', '0', NULL, '2025-01-11 12:00:00.166492+00', '2025-01-11 12:00:00.167383+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, NULL, NULL),
('stripe', 'keyed', 'inline', 'completed', NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.016274+00', '2025-01-12 12:00:00.017753+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226b65796564222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', 'latest', 'customer.subscription.updated', 'completed', NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.05342+00', '2025-01-12 12:00:00.055344+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226c6174657374222c2274797065223a22637573746f6d65722e737562736372697074696f6e2e75706461746564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a227375625f31222c22737461747573223a22706173745f647565227d2c2270726576696f75735f61747472696275746573223a7b22737461747573223a22616374697665227d7d7d'),
('stripe', 'leased', 'deferred', 'pending', NULL, 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-13 12:00:00.035894+00', '2025-01-13 12:00:00.037197+00', '2025-01-13 12:00:00.035894+00', NULL, '2025-01-13 12:00:10.906708+00', NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226c6561736564222c2274797065223a226465666572726564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', E'long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long\U00002026#ffa229c8370dd4c5965a5e0032d4abca7e578fc9306ec8274f4be460c195e387', 'inline', 'completed', NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.071614+00', '2025-01-12 12:00:00.072444+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a226c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e67206c6f6e6720222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', E'nul \U0000fffd half \U0000fffd whole \U0001f4b8 \U000000e9 '' " \\ \\x41 $$ $1 {schema} \U0000000d\U0000000a\U00000009\U00002028 -- ;#0f0a9990a1c2f431de440c06d0f4a54a79adcad69a90373797d25cafb4ba677b', 'inline', 'completed', NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.068289+00', '2025-01-12 12:00:00.069461+00', NULL, NULL, NULL, NULL, NULL, '[]', E'{"nul \\u0000 half \\ud83d whole \U0001f4b8 \U000000e9 '' \\" \\\\ \\\\x41 $$ $1 {schema} \\r\\n\\t\U00002028 -- ;":"nul \\u0000 half \\ud83d whole \U0001f4b8 \U000000e9 '' \\" \\\\ \\\\x41 $$ $1 {schema} \\r\\n\\t\U00002028 -- ;"}', '{"content-type":"application/json"}', E'\\x7b226964223a226e756c205c75303030302068616c66205c75643833642077686f6c6520f09f92b820c3a92027205c22205c5c205c5c783431202424202431207b736368656d617d205c725c6e5c74e280a8202d2d203b222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', 'postponed', 'inline', 'pending', NULL, 'false', 'false', '0', '0', '0', '1', '0', '2025-01-10 00:00:00+00', '2025-01-13 12:00:00.008033+00', '2025-01-13 12:00:00.010325+00', '2025-01-13 12:01:00.010325+00', NULL, NULL, '2025-01-13 12:00:00.010325+00', NULL, '[{"at": "2026-12-25T15:43:46.932325+00:00", "message": "no account yet"}]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22706f7374706f6e6564222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', 'pruned', 'inline', 'completed', NULL, 'false', 'false', '1', '0', '1', '0', '0', '2025-01-10 00:00:00+00', '2025-01-11 12:00:00.065295+00', '2025-01-11 12:00:00.067706+00', NULL, NULL, NULL, NULL, NULL, '[]', '{"kept":true}', NULL, NULL),
('stripe', 'skipped_handler', 'inline', 'skipped', 'handler', 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.022791+00', '2025-01-12 12:00:00.025096+00', NULL, NULL, NULL, NULL, NULL, '[{"at": "2026-12-25T15:43:46.746096+00:00", "message": "not paid"}]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736b69707065645f68616e646c6572222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', 'skipped_manual', 'deferred', 'skipped', 'manual', 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.035763+00', '2025-01-12 12:00:00.038812+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736b69707065645f6d616e75616c222c2274797065223a226465666572726564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', 'skipped_mode', 'inline', 'skipped', 'mode', 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.027845+00', '2025-01-12 12:00:00.028907+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736b69707065645f6d6f6465222c2274797065223a22696e6c696e65222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a747275652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', 'skipped_once', 'invoice.paid', 'skipped', 'once', 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.045167+00', '2025-01-12 12:00:00.0461+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736b69707065645f6f6e6365222c2274797065223a22696e766f6963652e70616964222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f31227d7d7d'),
('stripe', 'skipped_stale', 'customer.subscription.updated', 'skipped', 'stale', 'false', 'false', '0', '0', '0', '0', '0', '2025-01-09 23:59:59+00', '2025-01-12 12:00:00.058112+00', '2025-01-12 12:00:00.059182+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736b69707065645f7374616c65222c2274797065223a22637573746f6d65722e737562736372697074696f6e2e75706461746564222c2263726561746564223a313733363436373139392c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a227375625f31227d7d7d'),
('stripe', 'skipped_unhandled', 'unknown', 'skipped', 'unhandled', 'false', 'false', '0', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.031529+00', '2025-01-12 12:00:00.032425+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22736b69707065645f756e68616e646c6564222c2274797065223a22756e6b6e6f776e222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a226f626a5f31227d7d7d'),
('stripe', 'tie_1', 'customer.subscription.updated', 'completed', NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.061048+00', '2025-01-12 12:00:00.062282+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a227469655f31222c2274797065223a22637573746f6d65722e737562736372697074696f6e2e75706461746564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a227375625f32222c227365617473223a317d7d7d'),
('stripe', 'tie_2', 'customer.subscription.updated', 'completed', NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.064216+00', '2025-01-12 12:00:00.066131+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a227469655f32222c2274797065223a22637573746f6d65722e737562736372697074696f6e2e75706461746564222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a227375625f32222c227365617473223a327d7d7d'),
('stripe', 'took_once_key', 'invoice.paid', 'completed', NULL, 'false', 'false', '1', '0', '0', '0', '0', '2025-01-10 00:00:00+00', '2025-01-12 12:00:00.040853+00', '2025-01-12 12:00:00.042582+00', NULL, NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/json"}', E'\\x7b226964223a22746f6f6b5f6f6e63655f6b6579222c2274797065223a22696e766f6963652e70616964222c2263726561746564223a313733363436373230302c226c6976656d6f6465223a66616c73652c2264617461223a7b226f626a656374223a7b226964223a22696e5f31227d7d7d'),
('twilio', 'due_form', 'message.received', 'pending', NULL, 'false', 'false', '0', '0', '0', '0', '0', NULL, '2025-01-13 12:00:00.94791+00', '2025-01-13 12:00:00.948342+00', '2025-01-13 12:00:00.94791+00', NULL, NULL, NULL, NULL, '[]', NULL, '{"content-type":"application/x-www-form-urlencoded","i-twilio-idempotency-token":"due_form"}', E'\\x4d6573736167655369643d534d3126536d735374617475733d726563656976656426426f64793d61253242622b2532362b254333254139');
ALTER TABLE hookonce_released.events ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.messages DISABLE TRIGGER USER;
INSERT INTO hookonce_released.messages (id, kind, key, source, event_id, status, ran_alone, attempts, postponements, crashes, created_at, updated_at, first_tried_at, due_at, lease, leased_until, errors, payload) OVERRIDING SYSTEM VALUE VALUES
('10953c1b-6d39-4707-a92a-abd95e27e34f', 'receipt', NULL, NULL, NULL, 'pending', 'false', '1', '0', '0', '2025-01-13 12:00:00.038849+00', '2025-01-13 12:00:00.04114+00', '2025-01-13 12:00:00.911346+00', '2025-01-13 12:00:00.041137+00', 'ad618eb5-3225-4232-82c5-618e7de7173e', '2025-01-13 12:00:30.914908+00', '[]', '{"name":"leased"}'),
('341dc9ce-fabf-83ce-8e3d-8cfaaebe5176', 'receipt', E'nul \U0000fffd half \U0000fffd whole \U0001f4b8 \U000000e9 '' " \\ \\x41 $$ $1 {schema} \U0000000d\U0000000a\U00000009\U00002028 -- ;#0f0a9990a1c2f431de440c06d0f4a54a79adcad69a90373797d25cafb4ba677b', 'stripe', E'nul \U0000fffd half \U0000fffd whole \U0001f4b8 \U000000e9 '' " \\ \\x41 $$ $1 {schema} \U0000000d\U0000000a\U00000009\U00002028 -- ;#0f0a9990a1c2f431de440c06d0f4a54a79adcad69a90373797d25cafb4ba677b', 'sent', 'false', '1', '0', '0', '2025-01-12 12:00:00.068289+00', '2025-01-12 12:00:00.14512+00', '2025-01-12 12:00:00.101491+00', NULL, NULL, NULL, '[]', E'{"name":"awkward","nul \\u0000 half \\ud83d whole \U0001f4b8 \U000000e9 '' \\" \\\\ \\\\x41 $$ $1 {schema} \\r\\n\\t\U00002028 -- ;":"nul \\u0000 half \\ud83d whole \U0001f4b8 \U000000e9 '' \\" \\\\ \\\\x41 $$ $1 {schema} \\r\\n\\t\U00002028 -- ;"}'),
('45717ede-9c36-4105-83cf-c75727eefc01', 'receipt', NULL, NULL, NULL, 'sent', 'false', '1', '0', '0', '2025-01-12 12:00:00.047726+00', '2025-01-12 12:00:00.136433+00', '2025-01-12 12:00:00.101491+00', NULL, NULL, NULL, '[]', '{"name":"from hooks.once"}'),
('4fd48c49-ac3d-4ac5-88f7-476d7dd64d5b', 'receipt', NULL, NULL, NULL, 'pending', 'false', '0', '0', '0', '2025-01-13 12:00:00.93721+00', '2025-01-13 12:00:00.938321+00', NULL, '2025-01-13 12:00:00.938319+00', NULL, NULL, '[]', '{"name":"due"}'),
('52741d29-faac-813c-8ce3-fa6059d55454', 'receipt', 'pruned', 'stripe', 'pruned', 'sent', 'false', '1', '0', '0', '2025-01-11 12:00:00.065295+00', '2025-01-11 12:00:00.113267+00', '2025-01-11 12:00:00.099281+00', NULL, NULL, NULL, '[]', NULL),
('6ccbe42e-6e11-4665-9464-ec072987ef86', 'receipt', NULL, 'stripe', 'pruned', 'sent', 'false', '1', '0', '0', '2025-01-11 12:00:00.065295+00', '2025-01-11 12:00:00.112514+00', '2025-01-11 12:00:00.099281+00', NULL, NULL, NULL, '[]', NULL),
('8079e636-cb53-425b-85ca-e30180a236ce', 'receipt', NULL, NULL, NULL, 'failed', 'false', '1', '0', '0', '2025-01-12 12:00:00.078739+00', '2025-01-12 12:00:00.116473+00', '2025-01-12 12:00:00.101491+00', NULL, NULL, NULL, '[{"at": "2026-12-25T15:43:46.837474+00:00", "message": "no such mailbox"}]', '{"name":"failed"}'),
('c8e2f0da-d9a1-4c3a-9a19-9ccbd04dd993', 'receipt', NULL, NULL, NULL, 'pending', 'false', '0', '0', '0', '2025-01-12 12:00:00.08267+00', '2025-01-12 12:00:00.083988+00', NULL, '2113-01-10 08:16:13.161985+00', NULL, NULL, '[]', '{"name":"delayed"}'),
('d091690e-230b-49c1-ba8a-b35c6fe338b5', 'receipt', NULL, NULL, NULL, 'skipped', 'false', '1', '0', '0', '2025-01-12 12:00:00.076625+00', '2025-01-12 12:00:00.149147+00', '2025-01-12 12:00:00.101491+00', NULL, NULL, NULL, '[{"at": "2026-12-25T15:43:46.870147+00:00", "message": "unsubscribed"}]', '{"name":"skipped"}'),
('d093b7ec-3608-8102-84c3-ee5a65391b8a', 'receipt', 'in_1', 'stripe', 'keyed', 'sent', 'false', '1', '0', '0', '2025-01-12 12:00:00.016274+00', '2025-01-12 12:00:00.137639+00', '2025-01-12 12:00:00.101491+00', NULL, NULL, NULL, '[]', '{"name":"keyed"}'),
('ddd5217e-ff37-49df-821d-ca57815be8ad', 'receipt', NULL, 'stripe', 'completed', 'sent', 'false', '1', '0', '0', '2025-01-12 12:00:00.002611+00', '2025-01-12 12:00:00.112331+00', '2025-01-12 12:00:00.101491+00', NULL, NULL, NULL, '[]', '{"name":"sent"}'),
('de773bbb-dc33-44aa-8d3a-132316d7709c', 'receipt', NULL, NULL, NULL, 'pending', 'false', '1', '0', '0', '2025-01-12 12:00:00.080753+00', '2025-01-12 12:00:00.119263+00', '2025-01-12 12:00:00.101491+00', '2113-01-10 08:16:13.197263+00', NULL, NULL, '[{"at": "2026-12-25T15:43:46.840263+00:00", "message": "the mail service is down"}]', '{"name":"backoff"}'),
('ec964bc3-6808-4581-ac1d-01b171c5ba2b', 'receipt', NULL, NULL, NULL, 'pending', 'false', '0', '1', '0', '2025-01-13 12:00:00.011603+00', '2025-01-13 12:00:00.027489+00', '2025-01-13 12:00:00.023359+00', '2025-01-13 12:01:00.027489+00', NULL, NULL, '[{"at": "2026-12-25T15:43:46.94949+00:00", "message": "rate limited"}]', '{"name":"postponed"}');
ALTER TABLE hookonce_released.messages ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.once_keys DISABLE TRIGGER USER;
INSERT INTO hookonce_released.once_keys (key, source, event_id, taken_at) OVERRIDING SYSTEM VALUE VALUES
('["backoff"]', NULL, NULL, '2025-01-12 12:00:00.080753+00'),
('["credit","42"]', NULL, NULL, '2025-01-12 12:00:00.047726+00'),
('["credit","in_1"]', 'stripe', 'took_once_key', '2025-01-12 12:00:00.040853+00'),
(E'["credit","nul \\u0000 half \\ud83d whole \U0001f4b8 \U000000e9 '' \\" \\\\ \\\\x41 $$ $1 {schema} \\r\\n\\t\U00002028 -- ;","long long long long long long long long long long long long long long long long long long long long long long \U00002026#979c13ea72accc5fb5a3722e29cf847084be27399c65ada5f156e1413880d1af', NULL, NULL, '2025-01-12 12:00:00.050447+00'),
('["delayed"]', NULL, NULL, '2025-01-12 12:00:00.08267+00'),
('["due"]', NULL, NULL, '2025-01-13 12:00:00.93721+00'),
('["failed"]', NULL, NULL, '2025-01-12 12:00:00.078739+00'),
('["leased"]', NULL, NULL, '2025-01-13 12:00:00.038849+00'),
('["postponed"]', NULL, NULL, '2025-01-13 12:00:00.011603+00'),
('["skipped"]', NULL, NULL, '2025-01-12 12:00:00.076625+00');
ALTER TABLE hookonce_released.once_keys ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.latest_keys DISABLE TRIGGER USER;
INSERT INTO hookonce_released.latest_keys (source, key, time_ns, version, events) OVERRIDING SYSTEM VALUE VALUES
('stripe', '"sub_1"', '1736467200000000000', '1', '[{"id": "latest", "ran": true, "type": "customer.subscription.updated"}]'),
('stripe', '"sub_2"', '1736467200000000000', '2', '[{"id": "tie_1", "ran": true, "type": "customer.subscription.updated"}, {"id": "tie_2", "ran": true, "type": "customer.subscription.updated"}]');
ALTER TABLE hookonce_released.latest_keys ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.alerts DISABLE TRIGGER USER;
INSERT INTO hookonce_released.alerts (id, attempts, due_at, alert) OVERRIDING SYSTEM VALUE VALUES
('4', '0', '2025-01-13 12:00:00.953692+00', E'{"kind":"event_failed","message":"The stripe event \\"failed_unreported\\" has failed and will not be retried by itself.","source":"stripe","eventId":"failed_unreported","type":"inline","error":"no such plan"}');
ALTER TABLE hookonce_released.alerts ENABLE TRIGGER USER;

ALTER TABLE hookonce_released.marks DISABLE TRIGGER USER;
INSERT INTO hookonce_released.marks (name, at) OVERRIDING SYSTEM VALUE VALUES
('archive', '2025-01-11 12:00:00.150099+00'),
('forgotten stripe', '2025-01-10 00:00:00+00'),
('imported stripe', '2025-01-11 12:00:00.170307+00'),
('unhandled stripe unknown', '2025-01-12 12:00:00.031529+00');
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

SELECT setval('hookonce_released.alerts_id_seq', 4);
SELECT setval('hookonce_released.stale_hours_id_seq', 1);
