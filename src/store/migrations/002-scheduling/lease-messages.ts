import { BY_INDEX } from '../001-initial/plans.ts';
import { COUNT_CRASH, LEASE_END, lockOldest, MAY_HAVE_RUN, TERMS } from './lease-terms.ts';

const IS_WANTED = '(leased_until IS NULL OR leased_until <= now()) AND kind = ANY (kinds) AND id <> ALL (p_except_ids)';

// The `due_at` that a message had before its present series of postponements.
const addDueSince = 'ALTER TABLE {schema}.messages ADD COLUMN due_since timestamptz';

// A kind is paused until the time of its mark.
const leaseDueMessages = `
CREATE FUNCTION {schema}.lease_due_messages(${TERMS}, p_kinds text[], p_except_ids uuid[])
RETURNS text LANGUAGE plpgsql ${BY_INDEX} SET enable_sort = off AS $$
DECLARE
  kinds text[] := ARRAY(SELECT wanted FROM unnest(p_kinds) AS wanted
    WHERE ((SELECT at FROM {schema}.marks WHERE name = 'paused ' || wanted) > now()) IS NOT TRUE);
  due tid[];
  answer text;
BEGIN
  IF cardinality(kinds) = 0 THEN RETURN '[]'; END IF;
  due := ${lockOldest('messages', 'payload', IS_WANTED)};
  WITH leased AS (
    UPDATE {schema}.messages SET
      lease = gen_random_uuid(), leased_until = ${LEASE_END},
      attempts = attempts + (leased_until IS NULL OR ${MAY_HAVE_RUN})::int,
      due_since = CASE WHEN postponements > 0 THEN coalesce(due_since, due_at) ELSE due_at END,
      first_tried_at = coalesce(first_tried_at, now()), ${COUNT_CRASH}
    WHERE ctid = ANY (due) RETURNING *)
  SELECT coalesce(json_agg(json_build_object(
    'id', id, 'lease', lease, 'kind', kind, 'payload', payload, 'attempts', attempts, 'crashes', crashes,
    'postponements', postponements, 'source', source, 'eventId', event_id,
    'startsWindow', first_tried_at = now(), 'dueForMs', round(extract(epoch FROM now() - due_since) * 1000),
    'triedForMs', round(extract(epoch FROM clock_timestamp() - first_tried_at) * 1000)) ORDER BY due_at), '[]')
  INTO answer FROM leased;
  RETURN answer;
END $$`;

export const LEASE_MESSAGES: readonly string[] = [addDueSince, leaseDueMessages];
