import { withAction } from './actions.ts';
import { erasedKey, isBeforeTenants, keyedFunction, OF_TENANT, OUT_OF_QUEUE, SHARD } from './fragments.ts';
import { messagesOf } from './records.ts';

/*
 * Each of these can be run again, and finds its rows by ids that stay, so an erasure that is cut short is finished by repeating it.
 * A `pending` row is left, since its payload is still needed. With `p_is_dry_run` they only count.
 */

const EVENTS = 'json_to_recordset(p_events) AS given(tenant text, source text, id text)';
const ERASURE = withAction('erase', 'p_origin', 'NULL');
const WAS_ERASED = `(actions @> '[{"action":"erase"}]') IS TRUE`;

/** As in a subject's hash, letter case is ignored only in an id with an `@`. */
const folded = (text: string) =>
  `CASE WHEN strpos(p_subject, '@') > 0 THEN lower(${text} COLLATE "default") ELSE ${text} END COLLATE "C"`;
const holdsSubject = (json: string) => `strpos(${folded(json)}, to_json(${folded('p_subject')})::text) > 0`;

// An attempt that is running can no longer commit, since its event is now finished.
// A completed event's `updated_at` stays: a replay reads it as the time of completion.
const eraseEvents = keyedFunction(
  'erase_events(p_tenant text, p_events json, p_origin text, p_is_dry_run boolean)',
  `
  FOR r IN SELECT * FROM ${EVENTS} LOOP
    SELECT status, ${WAS_ERASED} AS was_erased, ${erasedKey('skipped_for')} AS erased_key INTO e
    FROM {schema}.events WHERE source = r.source AND id = r.id AND ${OF_TENANT} FOR UPDATE;
    CONTINUE WHEN NOT FOUND OR e.was_erased;
    IF e.status = 'pending' THEN
      v_pending := v_pending || json_build_object('source', r.source, 'id', r.id);
      CONTINUE;
    END IF;
    v_count := v_count + 1;
    CONTINUE WHEN p_is_dry_run;
    UPDATE {schema}.events SET
      payload = NULL, headers = NULL, result = NULL, errors = '[]', actions = ${ERASURE},
      skipped_for = CASE WHEN reason = 'stale' THEN skipped_for WHEN reason = 'once' THEN e.erased_key END,
      status = CASE WHEN status = 'failed' THEN 'skipped' ELSE status END,
      reason = CASE WHEN status = 'failed' OR reason = 'unhandled' THEN 'erased' ELSE reason END,
      ${OUT_OF_QUEUE}, updated_at = CASE WHEN status = 'completed' THEN updated_at ELSE v_now END
    WHERE source = r.source AND id = r.id AND ${OF_TENANT};
  END LOOP;
  v_answer := json_build_object('count', v_count, 'pending', v_pending);`,
  `r record; e record; v_count integer := 0; v_pending json[] := '{}';`,
);

/** Retention has deleted the event of the message `m`. One from before its source had tenants may only have moved. */
const HAS_LOST_EVENT = `NOT EXISTS (SELECT FROM {schema}.events e WHERE e.source = m.source AND e.id = m.event_id AND ${OF_TENANT})
        AND NOT (tenant = '' AND ${isBeforeTenants('m.')}
          AND source = ANY (ARRAY(SELECT c.source FROM {schema}.cut_overs c WHERE 'tenants' = ANY (c.changes))))`;

// A message with no event, such as one of `hooks.once`, is the subject's if its key or a string in its payload is that id.
// The id of a keyed message is a hash, by which a repeat is still dropped.
const eraseMessages = `
CREATE FUNCTION {schema}.erase_messages(p_tenant text, p_events json, p_subject text, p_origin text, p_is_dry_run boolean)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
  ${SHARD}
  v_row record;
  v_ids uuid[];
  v_id uuid;
  v_erased json[] := '{}';
  v_pending uuid[] := '{}';
BEGIN
  v_ids := ARRAY(SELECT id FROM (${messagesOf(EVENTS)}) m WHERE tenant = p_tenant);
  IF p_subject IS NOT NULL THEN
    v_ids := v_ids || ARRAY(SELECT id FROM {schema}.messages m WHERE ${OF_TENANT}
      AND (${folded('key')} = ${folded('p_subject')} OR ${holdsSubject('payload')})
      AND (source IS NULL OR (${HAS_LOST_EVENT})));
  END IF;
  FOR v_id IN SELECT unnest(v_ids) ORDER BY 1 LOOP
    SELECT kind, status, ${WAS_ERASED} AS was_erased, ${erasedKey('key')} AS erased_key INTO v_row
    FROM {schema}.messages WHERE id = v_id AND ${OF_TENANT} FOR UPDATE;
    CONTINUE WHEN NOT FOUND;
    IF v_row.status = 'pending' THEN
      v_pending := v_pending || v_id;
      CONTINUE;
    END IF;
    v_erased := v_erased || json_build_object('id', v_id, 'kind', v_row.kind, 'isNew', NOT v_row.was_erased);
    CONTINUE WHEN p_is_dry_run OR v_row.was_erased;
    v_now := clock_timestamp();
    UPDATE {schema}.messages SET
      payload = NULL, errors = '[]', key = v_row.erased_key, actions = ${ERASURE},
      status = CASE WHEN status = 'failed' THEN 'skipped' ELSE status END, updated_at = v_now
    WHERE id = v_id AND ${OF_TENANT};
  END LOOP;
  RETURN json_build_object('erased', v_erased, 'pending', v_pending);
END $$`;

const HOLDS_SUBJECT = holdsSubject('key');

const isOneOfEvents = (id: string) =>
  `source || ' ' || encode(sha256(convert_to(${id}, 'UTF8')), 'hex') IN (SELECT json_array_elements_text(p_ids))`;

// The keys that these events took or were skipped for, and any that has the subject as a part. No index leads from an event to
// its keys, since every claim would pay for it, so this reads both tables. `p_ids` has hashes, as aliases do, since a key names its
// event by the id that it had then. `p_once_keys` are in their erased form, which is all that an erased event still has.
// A key that is hashed without need still works. Only a `latest` key is given with a source.
const findKeysToErase = `
CREATE FUNCTION {schema}.find_keys_to_erase(p_tenant text, p_ids json, p_once_keys json, p_subject text)
RETURNS text LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
  ${SHARD}
BEGIN
  RETURN (SELECT coalesce(json_agg(k), '[]') FROM (
    SELECT NULL AS source, key FROM {schema}.once_keys WHERE ${OF_TENANT} AND left(key, 1) <> '#' AND (${HOLDS_SUBJECT}
      OR ${erasedKey('key')} IN (SELECT json_array_elements_text(p_once_keys)) OR ${isOneOfEvents('event_id')})
    UNION ALL SELECT source, key FROM {schema}.latest_keys WHERE ${OF_TENANT} AND left(key, 1) <> '#'
      AND (${HOLDS_SUBJECT} OR ${isOneOfEvents("events -> 0 ->> 'id'")})) k);
END $$`;

const hashKey = (
  table: string,
  isRow: string,
) => `IF EXISTS (SELECT FROM {schema}.${table} WHERE ${isRow} AND key = v_erased) THEN
      DELETE FROM {schema}.${table} WHERE ${isRow} AND key = p_key;
    END IF;
    UPDATE {schema}.${table} SET key = v_erased WHERE ${isRow} AND key = p_key;`;

// One key in a transaction, since handlers lock theirs in any order.
const eraseKey = keyedFunction(
  'erase_key(p_tenant text, p_source text, p_key text)',
  `
  IF p_source IS NULL THEN
    ${hashKey('once_keys', OF_TENANT)}
  ELSE
    ${hashKey('latest_keys', `source = p_source AND ${OF_TENANT}`)}
  END IF;`,
  `v_erased text := ${erasedKey('p_key')};`,
);

export const ERASURE_FUNCTIONS: readonly string[] = [eraseEvents, eraseMessages, findKeysToErase, eraseKey];
