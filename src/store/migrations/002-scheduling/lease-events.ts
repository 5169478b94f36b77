import { BY_INDEX, BY_KEY } from '../001-initial/plans.ts';
import { COUNT_CRASH, LEASE_END, lockOldest, TERMS } from './lease-terms.ts';

const IS_WANTED = `(waits_for IS NULL OR waits_for <> ALL (p_busy_locks))
        AND source || chr(10) || type LIKE ANY (p_patterns) AND source || chr(10) || type <> ALL (p_except_types)
        AND {schema}.nobody_has_event(source, id, leased_until)`;

// In some time zones, a time is not one that JavaScript reads.
const leaseDueEvents = `
CREATE FUNCTION {schema}.lease_due_events(${TERMS}, p_patterns text[], p_except_types text[], p_busy_locks text[])
RETURNS text LANGUAGE plpgsql ${BY_INDEX} SET enable_sort = off SET TimeZone = 'UTC' AS $$
DECLARE
  due tid[] := ${lockOldest('events', 'body', IS_WANTED)};
  answer text;
BEGIN
  WITH leased AS (
    UPDATE {schema}.events SET leased_until = ${LEASE_END}, ${COUNT_CRASH} WHERE ctid = ANY (due) RETURNING *)
  SELECT coalesce(json_agg(json_build_object(
    'source', source, 'id', id, 'type', type, 'occurredAt', occurred_at, 'headers', headers,
    'body', encode(body, 'base64'), 'crashes', crashes) ORDER BY due_at), '[]')
  INTO answer FROM leased;
  RETURN answer;
END $$`;

// Only an event that has a `position` moves to the end of the queue: `greatest` ignores a null.
const putEventsBack = `
CREATE FUNCTION {schema}.put_events_back(p_source text, p_events json) RETURNS text LANGUAGE plpgsql ${BY_KEY} AS $$
DECLARE
  e record;
BEGIN
  FOR e IN SELECT * FROM json_to_recordset(p_events) AS r(id text, lock text, "position" integer) LOOP
    UPDATE {schema}.events SET leased_until = NULL, waits_for = e.lock,
      due_at = greatest(due_at, now() + e."position" * interval '1 microsecond')
    WHERE source = p_source AND id = e.id AND leased_until IS NOT NULL;
  END LOOP;
  RETURN NULL;
END $$`;

export const LEASE_EVENTS: readonly string[] = [leaseDueEvents, putEventsBack];
