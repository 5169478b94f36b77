import { BY_INDEX } from './plans.ts';

const TERMS = 'p_limit integer, p_lease_ms float8, p_postponed_before timestamptz, p_crashes_to_suspect integer';
const IS_DUE = `status = 'pending' AND due_at <= now()
      AND (postponements = 0 OR updated_at < coalesce(p_postponed_before, now() - interval '1 second'))`;
const LEASE_END = `clock_timestamp() + p_lease_ms * interval '1 millisecond'`;

// False for a suspect whose worker died before its turn.
const MAY_HAVE_RUN = '(crashes < p_crashes_to_suspect OR ran_alone)';
const COUNT_CRASH = `crashes = crashes + (leased_until IS NOT NULL AND ${MAY_HAVE_RUN})::int, ran_alone = false`;

// An event's lease is not renewed: a handler that outlasts it shows that it is alive by holding the event's lock.
const nobodyHasEvent = `
CREATE FUNCTION {schema}.nobody_has_event(p_source text, p_id text, p_leased_until timestamptz)
RETURNS boolean LANGUAGE sql AS $$
  SELECT CASE WHEN p_leased_until IS NULL THEN true WHEN p_leased_until > now() THEN false
    ELSE {schema}.try_lock_event(p_source, p_id) END
$$`;

// Takes no further row once it has p_max_bytes of bodies. In some time zones, a time is not one that JavaScript reads.
const leaseEvents = `
CREATE FUNCTION {schema}.lease_events(${TERMS}, p_patterns text[], p_busy_locks text[], p_max_bytes bigint)
RETURNS text LANGUAGE plpgsql ${BY_INDEX} SET enable_sort = off SET TimeZone = 'UTC' AS $$
DECLARE
  due tid[] := ARRAY(
    SELECT place FROM (SELECT place, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS bytes_before FROM (
      SELECT ctid AS place, octet_length(body) AS size FROM {schema}.events
      WHERE ${IS_DUE} AND {schema}.nobody_has_event(source, id, leased_until)
        AND (waits_for IS NULL OR waits_for <> ALL (p_busy_locks)) AND source || chr(10) || type LIKE ANY (p_patterns)
      ORDER BY due_at LIMIT p_limit FOR UPDATE SKIP LOCKED) oldest) sized
    WHERE p_max_bytes IS NULL OR bytes_before < p_max_bytes);
  answer text;
BEGIN
  WITH leased AS (
    UPDATE {schema}.events SET leased_until = ${LEASE_END}, ${COUNT_CRASH} WHERE ctid = ANY (due) RETURNING *)
  SELECT coalesce(json_agg(json_build_object(
    'source', source, 'id', id, 'type', type, 'occurredAt', occurred_at, 'headers', headers,
    'body', encode(body, 'base64'), 'crashes', crashes, 'waitsFor', waits_for) ORDER BY due_at), '[]')
  INTO answer FROM leased;
  RETURN answer;
END $$`;

const leaseMessages = `
CREATE FUNCTION {schema}.lease_messages(${TERMS}, p_kinds text[])
RETURNS text LANGUAGE plpgsql ${BY_INDEX} SET enable_sort = off AS $$
DECLARE
  due tid[] := ARRAY(
    SELECT ctid FROM {schema}.messages
    WHERE ${IS_DUE} AND (leased_until IS NULL OR leased_until <= now()) AND kind = ANY (p_kinds)
    ORDER BY due_at LIMIT p_limit FOR UPDATE SKIP LOCKED);
  answer text;
BEGIN
  WITH leased AS (
    UPDATE {schema}.messages SET
      lease = gen_random_uuid(), leased_until = ${LEASE_END},
      attempts = attempts + (leased_until IS NULL OR ${MAY_HAVE_RUN})::int,
      first_tried_at = coalesce(first_tried_at, now()), ${COUNT_CRASH}
    WHERE ctid = ANY (due) RETURNING *)
  SELECT coalesce(json_agg(json_build_object(
    'id', id, 'lease', lease, 'kind', kind, 'payload', payload, 'attempts', attempts, 'crashes', crashes,
    'postponements', postponements, 'source', source, 'eventId', event_id,
    'triedForMs', round(extract(epoch FROM clock_timestamp() - first_tried_at) * 1000)) ORDER BY due_at), '[]')
  INTO answer FROM leased;
  RETURN answer;
END $$`;

export const LEASES: readonly string[] = [nobodyHasEvent, leaseEvents, leaseMessages];
