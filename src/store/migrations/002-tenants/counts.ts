// Counts the first hour after `p_after` that is uncounted or stale, so that a round passes each hour once,
// however fast its events change.
// Answers the hour that it counted, as JSON. Hours that were never counted all come after `p_after`.
const countHourAfter = `
CREATE FUNCTION {schema}.count_hour_after(p_after timestamptz) RETURNS text LANGUAGE plpgsql SET jit = off AS $$
DECLARE
  wanted timestamptz;
BEGIN
  IF NOT pg_try_advisory_xact_lock(hashtextextended('{schema}', 2)) THEN
    RETURN NULL;
  END IF;
  wanted := least(
    (SELECT min(hour) FROM {schema}.stale_hours WHERE hour > p_after),
    (SELECT date_trunc('hour', min(received_at), 'UTC') FROM {schema}.events
     WHERE received_at >= (SELECT coalesce(max(hour) + interval '1 hour', '-infinity') FROM {schema}.hourly_counts)));
  IF wanted IS NULL OR wanted > now() - interval '70 minutes' THEN
    RETURN NULL;
  END IF;
  WITH seen AS (DELETE FROM {schema}.stale_hours WHERE hour = wanted)
  INSERT INTO {schema}.hourly_counts
  SELECT wanted, count(*) FILTER (WHERE status = 'completed'), count(*) FILTER (WHERE status = 'skipped'),
    count(*) FILTER (WHERE status = 'failed'), count(*) FILTER (WHERE status = 'pending'),
    coalesce(sum(e.duplicates), 0), coalesce(sum(e.failures), 0)
  FROM {schema}.events e WHERE received_at >= wanted AND received_at < wanted + interval '1 hour'
  ON CONFLICT (hour) DO UPDATE SET
    completed = excluded.completed, skipped = excluded.skipped, failed = excluded.failed, pending = excluded.pending,
    duplicates = excluded.duplicates, failed_attempts = excluded.failed_attempts;
  RETURN to_json(wanted);
END $$`;

export const COUNTS: readonly string[] = [countHourAfter];
