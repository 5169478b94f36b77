import { BY_KEY } from '../001-initial/plans.ts';

// As store_events, but an event that has become `pending` or `failed` since its delivery arrived is left as it is.
// The insert and the row lock both wait for a failure that is still being committed.
const storeLateEvents = `
CREATE FUNCTION {schema}.store_late_events(
  p_source text, p_count integer, p_events json, p_bodies bytea, p_lease_ms float8, p_ages_ms json
) RETURNS text LANGUAGE plpgsql ${BY_KEY} AS $$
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
    INSERT INTO {schema}.events (source, id, type, occurred_at, headers, body, status, reason, due_at, leased_until)
    VALUES (p_source, e.id, e.type, e.time, e.headers, e.body, e.status, e.reason,
            CASE WHEN e.reason IS NULL THEN now() END, CASE WHEN e.reason IS NULL THEN lease_end END)
    ON CONFLICT DO NOTHING;
    IF FOUND THEN
      answers := array_append(answers, NULL);
      CONTINUE;
    END IF;
    SELECT status, updated_at INTO stored FROM {schema}.events WHERE source = p_source AND id = e.id FOR UPDATE;
    answers := array_append(answers, CASE WHEN stored.status IN ('pending', 'failed') AND stored.updated_at > e.arrived_at
      THEN json_build_object('isCopy', true, 'state', json_build_object('status', stored.status, 'reason', NULL, 'result', NULL))
      ELSE {schema}.store_event(p_source, e.id, e.type, e.time, e.headers, e.body, e.reason, lease_end) END);
  END LOOP;
  RETURN to_json(answers);
END $$`;

export const LATE_STORES: readonly string[] = [storeLateEvents];
