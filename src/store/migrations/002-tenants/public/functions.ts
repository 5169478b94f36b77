import { BY_KEY } from '../../001-initial/plans.ts';
import { IS_ON_CITUS } from '../commit-check.ts';
import { eitherForm, OF_TENANT } from '../fragments.ts';
import { CHECK_EVENT, checkName, checkText, IS_PLAIN_EVENT, isPlainText, refuse } from './checks.ts';
import { IS_OWN } from './open-claims.ts';
import { FIND_WRITER, LAST_CLAIM, REFUSE_UNSETTLED, refuseUnknown, WRITER, writer } from './tenants.ts';

/*
 * The functions for other languages: docs/sql.md. Their names and arguments are released API. Each checks what it is given, and
 * calls the functions that the Node package calls. They run with their owner's rights, so a caller needs none on any table.
 * PostgreSQL sets up each expression that a transaction reaches, anew in every transaction. So one IF leads past all that the usual
 * call does not need, where a CASE would not.
 */

/** Each argument is also `p_` and its name, and in a query a bare name is a column's. */
function publicFunction(name: string, parameters: string[], returns: string, variables: string, body: string): string {
  const aliases = parameters.map((one) => one.replace(/^(\w+) .*/, 'p_$1 ALIAS FOR $1;'));
  return `
CREATE FUNCTION {schema}.${name}(${parameters.join(', ')}) RETURNS ${returns}
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp ${BY_KEY} AS $$
#variable_conflict use_column
DECLARE
  ${aliases.join(' ')}
  ${variables}
BEGIN${body}
END $$`;
}

const TENANT = 'tenant text DEFAULT NULL';
const SUBJECTS = 'subjects text[] DEFAULT NULL';

/** How `external()` stores an event's facts, so that such a source can read the row. */
const FACTS = `json_build_object(':id', p_id, ':type', p_type)::text`;

const IS_FIRST_CLAIM_AT_READ_COMMITTED = `coalesce(current_setting(${LAST_CLAIM}, true), '') = ''
    AND current_setting('transaction_isolation') = 'read committed'`;

/** What claim_event answers for a new event of a source with no cut-over. */
const ONLY_A_TOKEN = `format('{"token":"%s"}', pg_current_xact_id_if_assigned())`;

const claim = publicFunction(
  'claim',
  ['source text', 'id text', TENANT, 'confirmed boolean DEFAULT false'],
  'text',
  'v_is_usual boolean; v_changes text[]; v_answer text; v_state text;',
  `
  IF ${IS_PLAIN_EVENT} AND ${IS_FIRST_CLAIM_AT_READ_COMMITTED} THEN
    PERFORM FROM {schema}.cut_overs WHERE source = p_source;
    v_is_usual := NOT FOUND;
  END IF;
  IF v_is_usual IS NOT TRUE THEN
    v_changes := {schema}.prepare_claim(p_tenant, p_source, p_id);
    IF v_changes IS NULL THEN
      RETURN 'busy';
    END IF;
    v_changes := nullif(v_changes, '{}');
    p_id := {schema}.storable_name(p_id);
  END IF;
  p_tenant := coalesce(p_tenant, '');
  v_answer := {schema}.claim_event(p_tenant, p_source, p_id, NULL, coalesce(v_changes::text, '{}'), NULL, NULL);
  IF v_answer IS DISTINCT FROM ${ONLY_A_TOKEN} THEN
    v_state := {schema}.read_claim(p_tenant, p_source, p_id, v_answer::jsonb, v_changes, p_confirmed);
    IF v_state IN ('busy', 'duplicate') THEN
      RETURN v_state;
    END IF;
  END IF;
  INSERT INTO {schema}.open_claims VALUES (pg_current_xact_id(), p_tenant, p_source, p_id, v_changes, v_state IS NOT DISTINCT FROM 'stored');
  v_answer := set_config(${LAST_CLAIM}, ${writer('p_tenant', 'v_changes', 'p_source', 'p_id', 'p_confirmed')}::text, true);
  RETURN 'run';`,
);

const IS_CLAIMED = 'c.source = p_source AND c.id = p_id';

// Without a tenant, it is that of the claim. An event that was stored already keeps its subjects, and its delivery unless that is pruned.
// A result that is plain text becomes a JSON string: the work is done, and that is no reason to undo it.
const complete = publicFunction(
  'complete',
  ['source text', 'id text', 'type text', 'body bytea DEFAULT NULL', 'result text DEFAULT NULL', TENANT, SUBJECTS],
  'text',
  `c record; v_facts text := ${FACTS}; v_subjects text := {schema}.subject_hashes(subjects); v_unused text;`,
  `
  DELETE FROM {schema}.open_claims WHERE ${IS_OWN} RETURNING * INTO c;
  IF (${IS_CLAIMED} AND p_tenant IS NULL AND ${isPlainText('type')} AND p_result IS NULL AND NOT c.has_row) IS NOT TRUE THEN
    p_id := {schema}.storable_name(p_id);
    IF (${IS_CLAIMED} AND c.tenant = coalesce(p_tenant, c.tenant)) IS NOT TRUE THEN
      ${refuse('This transaction has no open claim on the event.', 'Call complete once, after claim has answered run, in the same transaction and for the same source, id and tenant.', 'object_not_in_prerequisite_state')};
    END IF;
    ${checkText('type')}
    p_type := {schema}.storable_name(p_type);
    IF p_result IS NOT NULL AND NOT {schema}.is_json(convert_to(p_result, 'UTF8')) THEN
      p_result := to_json(p_result);
    END IF;
    IF c.has_row AND NOT {schema}.lacks_payload(c.tenant, p_source, p_id) THEN
      v_facts := NULL;
      p_body := NULL;
    END IF;
  END IF;
  v_unused := {schema}.finish_event(c.tenant, p_source, p_id, p_type, NULL, v_facts, p_body, v_subjects,
    'completed', NULL, p_result, c.cut_overs::text, '', NULL, 'keep');
  RETURN 'completed';`,
);

// It waits for a transaction that has the key, as `hooks.once` does inside a handler.
const once = publicFunction(
  'once',
  ['key text[]', TENANT],
  'boolean',
  'v_writer text[]; v_key text; v_origin json; v_shard {schema}.events.shard_key%TYPE;',
  `
  IF array_ndims(p_key) IS DISTINCT FROM 1 OR array_position(p_key, NULL) IS NOT NULL OR '' = ANY (p_key) THEN
    ${refuse('The key is empty, or has a part that is null or empty, so it could stand for other events too.', "Give the effect and its ids, as in ARRAY[''credit'', ''in_1''].")};
  END IF;
  ${FIND_WRITER}
  p_tenant := ${WRITER.tenant};
  v_key := {schema}.storable_name(array_to_json(p_key)::text);
  PERFORM {schema}.lock_key(CASE p_tenant WHEN '' THEN '' ELSE p_tenant || chr(10) END || v_key);
  IF ${WRITER.cutOvers} IS NOT NULL THEN
    v_origin := {schema}.find_earlier_once_key(p_tenant, v_key);
  END IF;
  IF v_origin ->> 'tenant' <> '' THEN
    PERFORM {schema}.move_once_key(v_origin ->> 'tenant', v_key) WHERE p_tenant IN ('', v_origin ->> 'tenant');
  ELSIF v_origin IS NOT NULL AND p_tenant <> '' AND ${WRITER.isConfirmed} IS NOT TRUE THEN
    v_shard := {schema}.shard_key(p_tenant);
    PERFORM FROM {schema}.once_keys WHERE ${eitherForm('v_key')} AND ${OF_TENANT};
    IF NOT FOUND THEN
      ${refuseUnknown('This key')};
    END IF;
  END IF;
  RETURN {schema}.take_once_key_if_free(p_tenant, v_key, ${WRITER.source}, ${WRITER.id}, ${WRITER.cutOvers}::text[]);`,
);

const outboxAdd = publicFunction(
  'outbox_add',
  ['kind text', 'payload text', 'key text DEFAULT NULL', TENANT],
  'uuid',
  'v_writer text[]; v_id uuid; v_owner text; v_unused text;',
  `
  ${checkName('kind')}
  IF p_key = '' THEN
    ${refuse('The key of the message is empty.', 'Give text that is not empty, or leave the key out.')};
  ELSIF NOT {schema}.is_json(convert_to(p_payload, 'UTF8')) THEN
    ${refuse('The payload of the message is not JSON, or is over 256 levels deep.', 'Serialize it first. Plain text needs its double quotes.', 'invalid_text_representation')};
  END IF;
  ${FIND_WRITER}
  p_tenant := ${WRITER.tenant};
  IF p_key IS NULL THEN
    v_id := gen_random_uuid();
  ELSE
    v_id := {schema}.message_id(p_kind, p_key);
    -- The default tenant may have had this key since before there were others. Its id cannot change, so its repeat is left out.
    IF ${WRITER.cutOvers} IS NOT NULL THEN
      v_owner := {schema}.find_earlier_message(v_id)::json ->> 'tenant';
    END IF;
    IF v_owner = p_tenant THEN
      RETURN v_id;
    ELSIF v_owner = '' AND ${WRITER.isConfirmed} IS NOT TRUE THEN
      ${refuseUnknown('The key of this message')};
    ELSIF p_tenant <> '' OR v_owner <> '' THEN
      v_id := {schema}.message_id(p_kind, p_key, p_tenant);
    END IF;
    p_key := {schema}.storable_name(p_key);
  END IF;
  v_unused := {schema}.add_messages(p_tenant, ${WRITER.source}, json_build_array(json_build_object('id', v_id, 'kind', p_kind,
    'key', p_key, 'payload', p_payload, 'delayMs', 0, 'eventId', ${WRITER.id}))::text, ${WRITER.cutOvers});
  RETURN v_id;`,
);

const store = publicFunction(
  'store',
  ['source text', 'id text', 'type text', 'body bytea', TENANT, SUBJECTS],
  'text',
  'v_changes text[]; v_answer json;',
  `
  ${CHECK_EVENT}
  ${checkText('type')}
  IF NOT {schema}.is_json(p_body) THEN
    ${refuse('The body of the event is not JSON in UTF-8, or is over 256 levels deep.', 'Give the bytes of the request as they arrived.', 'invalid_text_representation')};
  END IF;
  v_changes := {schema}.prepare_source(p_tenant, p_source, false);
  IF v_changes IS NULL THEN
    ${REFUSE_UNSETTLED};
  END IF;
  -- The caller is about to acknowledge the event, so its commit must outlive a crash.
  IF current_setting('synchronous_commit') = 'off' OR ${IS_ON_CITUS} THEN
    PERFORM {schema}.make_commit_durable();
  END IF;
  p_tenant := coalesce(p_tenant, '');
  v_answer := {schema}.store_events(p_tenant, p_source, json_build_array(json_build_object(
    'id', {schema}.storable_name(p_id), 'type', {schema}.storable_name(p_type), 'headers', ${FACTS}, 'status', 'pending',
    'subjects', {schema}.subject_hashes(p_subjects), 'start', 0, 'length', length(p_body))), p_body, 1, v_changes, NULL, false);
  IF (v_answer -> 0 ->> 'isCopy')::boolean THEN
    PERFORM {schema}.count_duplicate(p_tenant, p_source, {schema}.storable_name(p_id));
    RETURN 'duplicate';
  END IF;
  RETURN 'stored';`,
);

export const PUBLIC_FUNCTIONS: readonly string[] = [claim, complete, once, outboxAdd, store];
