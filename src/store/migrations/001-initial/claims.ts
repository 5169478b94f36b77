// Planner settings that keep a cached plan on an index: BY_KEY for a lookup of one row, BY_INDEX where there are joins.
import { BY_INDEX, BY_KEY } from './plans.ts';

const tryLockEvent = `
CREATE FUNCTION {schema}.try_lock_event(p_source text, p_id text) RETURNS boolean LANGUAGE sql AS $$
  SELECT pg_try_advisory_xact_lock(hashtextextended(p_id, hashtextextended(p_source, hashtextextended('{schema}', 0))))
$$`;

const readKeys = `
CREATE FUNCTION {schema}.read_keys(p_source text, p_keys jsonb, p_busy text)
RETURNS json LANGUAGE plpgsql ${BY_INDEX} AS $$
DECLARE
  taken boolean;
  latest json;
  p_time numeric := p_keys #>> '{latest,time}';
BEGIN
  IF p_keys ? 'once' THEN
    taken := EXISTS (SELECT FROM {schema}.once_keys WHERE key = p_keys ->> 'once');
  END IF;
  IF p_time IS NOT NULL AND p_busy IS NULL THEN
    SELECT json_build_object('version', l.version, 'isNewer', l.time_ns > p_time, 'ties', (
      SELECT coalesce(json_agg(json_build_object(
        'type', t.type, 'ran', t.ran, 'headers', e.headers, 'body', encode(e.body, 'base64'))), '[]')
      FROM jsonb_to_recordset(l.events) AS t(id text, type text, ran boolean)
      LEFT JOIN LATERAL (SELECT * FROM {schema}.events WHERE source = l.source AND id = t.id LIMIT 1) e ON true
      WHERE l.time_ns = p_time))
    INTO latest FROM {schema}.latest_keys l WHERE l.source = p_source AND l.key = p_keys #>> '{latest,key}';
  END IF;
  RETURN json_build_object('busy', p_busy, 'onceIsTaken', taken IS TRUE, 'latest', latest);
END $$`;

// Here and in claim_events, rows are read in a statement after the lock, so at READ COMMITTED they show what its
// last holder committed. At a stricter level they may not, and the finish then raises. `place` is an index into the list.
const claimKeys = `
CREATE FUNCTION {schema}.claim_keys(p_source text, p_keys jsonb) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
  busy text;
BEGIN
  FOR place IN 0..jsonb_array_length(p_keys -> 'locks') - 1 LOOP
    CONTINUE WHEN pg_try_advisory_xact_lock(
      hashtextextended(p_keys -> 'locks' ->> place, hashtextextended('{schema}', 1)));
    busy := p_keys -> 'locks' ->> place;
    EXIT;
  END LOOP;
  IF p_keys ?| '{once,latest}' THEN
    RETURN {schema}.read_keys(p_source, p_keys, busy);
  END IF;
  RETURN json_build_object('busy', busy, 'onceIsTaken', false, 'latest', NULL);
END $$`;

const claimEvents = `
CREATE FUNCTION {schema}.claim_events(p_source text, p_events jsonb) RETURNS text LANGUAGE plpgsql ${BY_KEY} AS $$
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
    won := {schema}.try_lock_event(p_source, p_id);
    SELECT finished, json_build_object('status', status, 'reason', reason, 'result', result, 'attempts', attempts,
                                       'due', coalesce(due_at <= clock_timestamp(), true))
      INTO is_finished, stored FROM {schema}.events WHERE source = p_source AND id = p_id;
    won := won AND is_finished IS NOT TRUE;
    keys := NULL;
    IF won THEN
      token := pg_current_xact_id();
      IF p_events -> place ? 'keys' THEN
        keys := {schema}.claim_keys(p_source, p_events -> place -> 'keys');
      END IF;
    END IF;
    claims[place] := json_build_object('won', won, 'stored', stored, 'keys', keys);
  END LOOP;
  RETURN json_build_object('token', token, 'claims', claims);
END $$`;

const confirmClaim = `
CREATE FUNCTION {schema}.confirm_claim(p_token text) RETURNS text LANGUAGE plpgsql AS $$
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
END $$`;

// A server busy with a query does not notice that its client has gone, and keeps the locks until the query ends.
// A running COMMIT is spared: it may be waiting for a synchronous standby, and ending it would make the commit visible too soon.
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

export const CLAIMS: readonly string[] = [tryLockEvent, readKeys, claimKeys, claimEvents, confirmClaim, endClaim];
