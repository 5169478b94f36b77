import { initial } from '../001-initial/index.ts';
import type { Migration } from '../migration.ts';
import { REFUSE_OUTDATED } from './cut-overs.ts';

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

/** A function of migration 1, whose text never changes. */
function original(name: string): string {
  const text = initial.statements.find((statement) =>
    statement.includes(`CREATE FUNCTION {schema}.${name}(`),
  ) as string;
  return text.replace('CREATE FUNCTION', 'CREATE OR REPLACE FUNCTION');
}

// These are in place from the first step, so that no call of release 0.1 is halfway through at the last.
const UNTIL_THE_SWITCH = [
  // A function that waited for the switch would go on with its old text, and fail. So each transaction waits before it calls one.
  original('begin_work').replace('BEGIN', 'BEGIN\n  LOCK TABLE {schema}.events IN ACCESS SHARE MODE;'),
  // After the switch, release 0.1 cannot record a handler's failure, and gives an error reply. So an event that will not be
  // sent again is already left to the workers: it is stored with no lease, and a stored event with no lease is not claimed.
  original('store_events').replace(`clock_timestamp() + p_lease_ms * interval '1 millisecond'`, 'NULL'),
  original('claim_events').replace(
    'SELECT finished,',
    `SELECT finished OR (status = 'pending' AND leased_until IS NULL),`,
  ),
];

/** Adds what keeps release 0.1 working while the migration runs. */
export function besidePreviousRelease(migration: Migration): Migration {
  const { columns = [], statements } = migration;
  return {
    ...migration,
    columns: [...columns, ...UNTIL_THE_SWITCH],
    statements: [original('begin_work'), ...statements],
  };
}

const HAS_CUT_OVER = 'EXISTS (SELECT FROM {schema}.cut_overs WHERE source = p_source)';

// It waits for a cut-over that is being recorded, since "busy" would be an error reply. After one, the event that this
// process has just stored may have been moved to its tenant, and must not look new.
const claimEvents = replace(
  'claim_events(p_source text, p_events jsonb)',
  `PERFORM pg_advisory_xact_lock_shared({schema}.source_lock(p_source));
  RETURN (
    SELECT json_build_object('token', max(claim ->> 'token'), 'claims', json_agg(json_build_object(
      'won', claim ->> 'token' IS NOT NULL AND stored IS NULL, 'stored', stored, 'keys', claim -> 'keys') ORDER BY position))
    FROM json_array_elements({schema}.claim_events('', p_source, p_events, '{}')::json) WITH ORDINALITY AS c(claim, position),
      LATERAL (SELECT coalesce((claim ->> 'stored')::json, CASE WHEN ${HAS_CUT_OVER} THEN {schema}.moved_state(
        p_source, p_events -> (position::int - 1) ->> 'id') END) AS stored) found)`,
);

// A function, so that its snapshot is newer than the claim's.
const movedState = replace(
  'moved_state(p_source text, p_id text)',
  `RETURN (SELECT json_build_object('status', status, 'reason', reason) FROM {schema}.events
    WHERE source = p_source AND id = p_id AND is_moved LIMIT 1)`,
  'json',
);

// If the move also changed the id, the claim cannot find it. So after a cut-over, no run of a handler commits.
const finishEvents = replace(
  'finish_events(p_token text, p_source text, p_count integer, p_events json, p_bodies bytea, p_messages json)',
  `IF ${HAS_CUT_OVER} AND EXISTS (
    SELECT FROM json_array_elements(p_events) AS event WHERE (event ->> 'reason' IN ('unhandled', 'mode')) IS NOT TRUE) THEN
    ${REFUSE_OUTDATED};
  END IF;
  RETURN {schema}.finish_events('', p_source, p_events, p_bodies, NULL, p_token, p_messages::text, NULL)`,
);

export const PREVIOUS_RELEASE: readonly string[] = [
  movedState,
  claimEvents,
  finishEvents,
  replace('find_finished(p_source text, p_ids json)', `RETURN {schema}.find_finished('', p_source, p_ids, '{}')`),
  replace(
    'claim_keys(p_source text, p_keys jsonb)',
    `RETURN {schema}.claim_once('', p_keys, '{}')::json -> 'keys'`,
    'json',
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
    `RETURN {schema}.advance_latest_key('', p_source, p_key, p_time, NULL, p_version, p_event, NULL)`,
  ),
  replace(
    'store_events(p_source text, p_count integer, p_events json, p_bodies bytea, p_lease_ms float8)',
    `RETURN {schema}.store_events('', p_source, p_events, p_bodies, p_count, '{}', NULL, false)`,
  ),
  replace(`lease_events(${TERMS}, p_patterns text[], p_busy_locks text[], p_max_bytes bigint)`, REFUSE_WORKER),
  replace(`lease_messages(${TERMS}, p_kinds text[])`, REFUSE_WORKER),
  `DROP FUNCTION {schema}.read_keys, {schema}.store_event, {schema}.finish_stored_events, {schema}.try_lock_event(text, text),
  {schema}.nobody_has_event(text, text, timestamptz), {schema}.count_next_hour`,
];
