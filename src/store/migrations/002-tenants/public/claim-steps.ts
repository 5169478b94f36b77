import { EVENT_KEY, IS_EVENT, keyedFunction, SHARD } from '../fragments.ts';
import { CHECK_EVENT, refuse } from './checks.ts';
import { IS_OWN } from './open-claims.ts';
import { LAST_CLAIM, refuseUnknown } from './tenants.ts';

/*
 * The parts of `claim` and `complete` that the usual event skips. They are functions of their own because a long body makes
 * PostgreSQL compress the defaults of the arguments too, and it unpacks those to parse each call.
 */

// The changes that the caller is ready for, or null if the event is busy.
const prepareClaim = `
CREATE FUNCTION {schema}.prepare_claim(${EVENT_KEY}) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  v_is_same boolean;
BEGIN
  ${CHECK_EVENT}
  IF current_setting(${LAST_CLAIM}, true) <> '' THEN
    SELECT (tenant, source, id) = (coalesce(p_tenant, ''), p_source, {schema}.storable_name(p_id)) INTO v_is_same
    FROM {schema}.open_claims WHERE ${IS_OWN};
    IF v_is_same THEN
      RETURN NULL;
    ELSIF FOUND THEN
      ${refuse('This transaction has an open claim on another event.', 'Call complete for one event before claim for the next.', 'object_not_in_prerequisite_state')};
    END IF;
    PERFORM set_config(${LAST_CLAIM}, '', true);
  END IF;
  RETURN {schema}.prepare_source(p_tenant, p_source, true);
END $$`;

// A row that is in use is not counted, and above READ COMMITTED none is, since the update could fail the transaction.
const countDuplicate = keyedFunction(
  `count_duplicate(${EVENT_KEY})`,
  `
  IF current_setting('transaction_isolation') = 'read committed' THEN
    PERFORM FROM {schema}.events WHERE ${IS_EVENT} FOR UPDATE SKIP LOCKED;
    IF FOUND THEN
      UPDATE {schema}.events SET duplicates = least(duplicates::bigint + 1, 2147483647) WHERE ${IS_EVENT};
    END IF;
  END IF;`,
);

// What the answer of claim_event means: 'busy', 'duplicate', or a claim that is won on a 'new' or a 'stored' event.
const readClaim = `
CREATE FUNCTION {schema}.read_claim(${EVENT_KEY}, p_claim jsonb, p_changes text[], p_confirmed boolean)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  v_unused text;
BEGIN
  -- A cut-over has committed since they were read. claim_event lets that pass if the provider never retries.
  IF p_claim ->> 'cutOver' IS NOT NULL THEN
    IF EXISTS (SELECT FROM {schema}.cut_overs WHERE source = p_source AND NOT changes <@ coalesce(p_changes, '{}')) THEN
      RETURN 'busy';
    END IF;
  END IF;
  IF p_claim -> 'stored' -> 'finished' = 'true' THEN
    v_unused := {schema}.count_duplicate(p_tenant, p_source, p_id);
    RETURN 'duplicate';
  ELSIF p_claim ->> 'token' IS NULL THEN
    RETURN 'busy';
  ELSIF p_tenant <> '' AND p_claim -> 'earlier' @> '[{"tenant":""}]' AND p_confirmed IS NOT TRUE THEN
    ${refuseUnknown('This event')};
  END IF;
  RETURN CASE WHEN p_claim ->> 'stored' IS NULL THEN 'new' ELSE 'stored' END;
END $$`;

const withStoredSubjects = `
CREATE FUNCTION {schema}.with_stored_subjects(${EVENT_KEY}, p_subjects text) RETURNS text LANGUAGE plpgsql STRICT AS $$
DECLARE
  ${SHARD}
  v_stored bigint[];
BEGIN
  SELECT subjects INTO v_stored FROM {schema}.events WHERE ${IS_EVENT};
  RETURN ARRAY(SELECT DISTINCT unnest(p_subjects::bigint[] || v_stored));
END $$`;

// False if the row has gone, as when a cut-over has moved it. It must not be inserted again then.
const lacksPayload = `
CREATE FUNCTION {schema}.lacks_payload(${EVENT_KEY}) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  ${SHARD}
BEGIN
  RETURN EXISTS (SELECT FROM {schema}.events WHERE ${IS_EVENT} AND payload IS NULL);
END $$`;

export const CLAIM_STEPS: readonly string[] = [
  prepareClaim,
  countDuplicate,
  readClaim,
  withStoredSubjects,
  lacksPayload,
];
