import type { Migration } from './migration.ts';

// There is no "processing" status: a running attempt is a held lock, which a crash releases.
// JSON that came from outside is kept as bytes or text, since jsonb refuses some valid JSON.
const events = `
CREATE TABLE {schema}.events (
  source          text COLLATE "C" NOT NULL,
  id              text COLLATE "C" NOT NULL,
  type            text COLLATE "C" NOT NULL,
  status          text NOT NULL,
  reason          text,
  finished        boolean NOT NULL GENERATED ALWAYS AS
                    (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) STORED,
  attempts        integer NOT NULL DEFAULT 0,
  duplicates      integer NOT NULL DEFAULT 0,
  postponements   integer NOT NULL DEFAULT 0,
  occurred_at     timestamptz,
  received_at     timestamptz NOT NULL DEFAULT now(),
  updated_at      timestamptz NOT NULL DEFAULT clock_timestamp(),
  due_at          timestamptz,
  leased_until    timestamptz,
  postponed_since timestamptz,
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
  CONSTRAINT only_pending_events_are_leased CHECK (leased_until IS NULL OR status = 'pending'),
  CONSTRAINT events_to_run_keep_their_body CHECK (status IN ('completed', 'skipped') OR (body, headers) IS NOT NULL),
  CONSTRAINT event_counts_are_not_negative CHECK (least(attempts, duplicates, postponements) >= 0)
)`;

// The id is also the idempotency key, and a message's key determines it.
const messages = `
CREATE TABLE {schema}.messages (
  id           uuid PRIMARY KEY,
  kind         text COLLATE "C" NOT NULL,
  key          text,
  source       text COLLATE "C",
  event_id     text COLLATE "C",
  status       text NOT NULL DEFAULT 'pending',
  attempts     integer NOT NULL DEFAULT 0,
  created_at   timestamptz NOT NULL DEFAULT now(),
  updated_at   timestamptz NOT NULL DEFAULT clock_timestamp(),
  due_at       timestamptz,
  lease        uuid,
  leased_until timestamptz,
  errors       jsonb NOT NULL DEFAULT '[]',
  payload      text,
  CONSTRAINT message_status_is_known CHECK (status IN ('pending', 'sent', 'failed')),
  CONSTRAINT only_pending_messages_are_due CHECK ((status = 'pending') = (due_at IS NOT NULL)),
  CONSTRAINT only_pending_messages_are_leased CHECK (lease IS NULL OR status = 'pending'),
  CONSTRAINT message_lease_has_an_end CHECK ((lease IS NULL) = (leased_until IS NULL)),
  CONSTRAINT unsent_messages_keep_their_payload CHECK (status = 'sent' OR payload IS NOT NULL),
  CONSTRAINT message_origin_is_whole CHECK ((source IS NULL) = (event_id IS NULL)),
  CONSTRAINT message_attempts_are_not_negative CHECK (attempts >= 0)
)`;

// Written with the failure that it reports, and deleted once delivered.
const alerts = `
CREATE TABLE {schema}.alerts (
  id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  attempts integer NOT NULL DEFAULT 0 CHECK (attempts >= 0),
  due_at   timestamptz NOT NULL DEFAULT now(),
  alert    text NOT NULL
)`;

// The row is read in a statement after the lock, so it shows whatever the lock's last holder committed.
const claimEvent = `
CREATE FUNCTION {schema}.claim_event(p_source text, p_id text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  won boolean := pg_try_advisory_xact_lock(
    hashtextextended(p_id, hashtextextended(p_source, hashtextextended('{schema}', 0))));
  stored record;
BEGIN
  SELECT status, reason, result, finished, attempts, coalesce(due_at <= clock_timestamp(), true) AS due
    INTO stored FROM {schema}.events WHERE source = p_source AND id = p_id;
  RETURN json_build_object(
    'stored', CASE WHEN FOUND THEN to_json(stored) END,
    'token', CASE WHEN won AND stored.finished IS NOT TRUE THEN pg_current_xact_id()::text END);
END $$`;

// The primary key, not the lock, is what makes an event take effect once.
const finishEvent = `
CREATE FUNCTION {schema}.finish_event(
  p_source text, p_id text, p_type text, p_occurred_at timestamptz, p_headers text, p_body bytea,
  p_token text, p_status text, p_reason text, p_result text, p_attempts integer
) RETURNS text LANGUAGE plpgsql AS $$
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
  INSERT INTO {schema}.events AS e (source, id, type, occurred_at, headers, body, status, reason, result, attempts)
  VALUES (p_source, p_id, p_type, p_occurred_at, p_headers, p_body, p_status, p_reason, p_result, p_attempts)
  ON CONFLICT (source, id) DO UPDATE SET
    type = p_type, occurred_at = p_occurred_at, headers = p_headers, body = p_body,
    status = p_status, reason = p_reason, result = p_result, attempts = e.attempts + p_attempts,
    due_at = NULL, leased_until = NULL, postponed_since = NULL, updated_at = clock_timestamp()
  WHERE NOT e.finished AND p_reason IS DISTINCT FROM 'unhandled';
  IF NOT FOUND THEN
    RAISE 'Another attempt settled this event first.' USING ERRCODE = 'serialization_failure';
  END IF;
  RETURN NULL;
END $$`;

// A server busy with a query does not notice that its client has gone, and keeps the locks until the query ends.
// A running COMMIT is spared: cutting it short could show a commit that a standby does not have yet.
const endClaim = `
CREATE FUNCTION {schema}.end_claim(p_token text) RETURNS text LANGUAGE plpgsql AS $$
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
END $$`;

// Keeps the first error, which usually names the cause, and the 24 latest.
const appendError = `
CREATE FUNCTION {schema}.append_error(errors jsonb, error jsonb) RETURNS jsonb LANGUAGE sql AS $$
  SELECT CASE WHEN jsonb_array_length(errors) < 25 THEN errors ELSE errors - 1 END
    || jsonb_build_array(error || jsonb_build_object('at', clock_timestamp()))
$$`;

export const initial: Migration = {
  name: 'initial',
  breaking: false,
  statements: [
    events,
    `CREATE INDEX events_due ON {schema}.events (due_at) WHERE status = 'pending'`,
    messages,
    `CREATE INDEX messages_due ON {schema}.messages (due_at) WHERE status = 'pending'`,
    alerts,
    claimEvent,
    finishEvent,
    endClaim,
    appendError,
  ],
};
