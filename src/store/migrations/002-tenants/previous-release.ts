/*
 * What processes of release 0.1 call while a deploy replaces them. They run the new events that they receive, as the default
 * tenant and until their source has a cut-over, and they store the rest. They run no stored event, since they cannot tell whose
 * it is or which handler it is meant for, and they send no message.
 */

const replace = (signature: string, body: string, returns = 'text') => `
CREATE OR REPLACE FUNCTION {schema}.${signature} RETURNS ${returns} LANGUAGE plpgsql AS $$
BEGIN
  ${body};
END $$`;

const TERMS = 'p_limit integer, p_lease_ms float8, p_postponed_before timestamptz, p_crashes_to_suspect integer';
const REFUSE_WORKER = `RAISE 'A newer hookonce has migrated this schema, and its workers do this work. Upgrade this process.'`;

export const PREVIOUS_RELEASE: readonly string[] = [
  replace(
    'claim_events(p_source text, p_events jsonb)',
    `RETURN (
    SELECT json_build_object('token', max(claim ->> 'token'), 'claims', json_agg(json_build_object(
      'won', claim ->> 'token' IS NOT NULL AND claim ->> 'stored' IS NULL, 'stored', claim -> 'stored', 'keys', claim -> 'keys')))
    FROM json_array_elements({schema}.claim_events('', p_source, p_events, '{}')::json) AS claim)`,
  ),
  replace(
    'claim_keys(p_source text, p_keys jsonb)',
    `RETURN {schema}.claim_once('', p_keys, '{}')::json -> 'keys'`,
    'json',
  ),
  replace(
    'finish_events(p_token text, p_source text, p_count integer, p_events json, p_bodies bytea, p_messages json)',
    `RETURN {schema}.finish_events('', p_source, p_events, p_bodies, NULL, p_token, p_messages::text)`,
  ),
  replace(
    'add_messages(p_source text, p_messages json)',
    `RETURN {schema}.add_messages('', p_source, p_messages::text, NULL)`,
  ),
  replace(
    'take_once_key(p_key text, p_source text, p_id text)',
    `RETURN {schema}.take_once_key('', p_key, p_source, p_id, NULL)`,
  ),
  replace(
    'advance_latest_key(p_source text, p_key text, p_time numeric, p_version bigint, p_event jsonb)',
    `RETURN {schema}.advance_latest_key('', p_source, p_key, p_time, p_version, p_event, NULL)`,
  ),
  replace(
    'store_events(p_source text, p_count integer, p_events json, p_bodies bytea, p_lease_ms float8)',
    `RETURN {schema}.store_events('', p_source, p_events, p_bodies, p_count, '{}', NULL, false)`,
  ),
  replace('find_finished(p_source text, p_ids json)', `RETURN {schema}.find_finished('', p_source, p_ids)`),
  replace(`lease_events(${TERMS}, p_patterns text[], p_busy_locks text[], p_max_bytes bigint)`, REFUSE_WORKER),
  replace(`lease_messages(${TERMS}, p_kinds text[])`, REFUSE_WORKER),
  `DROP FUNCTION {schema}.read_keys, {schema}.store_event, {schema}.finish_stored_events, {schema}.try_lock_event,
  {schema}.nobody_has_event(text, text, timestamptz), {schema}.count_next_hour`,
];
