import { IS_ON_CITUS } from '../commit-check.ts';
import { CHECK_TENANT, refuse } from './checks.ts';

/*
 * A caller in SQL is like a route that names its tenant: the first call with one is the source's cut-over, and an older record
 * cannot be told to be that tenant's or not. There is no payload to keep the event with, so such a call raises.
 */

/** A setting that lasts as long as the transaction, and is undone with a savepoint: the event that it claimed last, as a writer. */
export const LAST_CLAIM = `'hookonce.last_claim'`;

/** Whose keys and messages a transaction writes. It is an array of text, since JSON would be parsed again for each member. */
export const writer = (tenant: string, cutOvers: string, source = 'NULL', id = 'NULL', isConfirmed = 'NULL'): string =>
  `ARRAY['{schema}', ${tenant}, ${cutOvers}::text, ${source}, ${id}, ${isConfirmed}::text]`;

/** With `array_nulls` off, a null in the setting is read back as the word NULL. */
export const WRITER = {
  schema: 'v_writer[1]',
  tenant: 'v_writer[2]',
  cutOvers: `nullif(v_writer[3], 'NULL')`,
  source: 'v_writer[4]',
  id: 'v_writer[5]',
  isConfirmed: `(v_writer[6] = 'true')`,
} as const;

export const refuseUnknown = (what: string): string =>
  refuse(
    `${what} is on record from before there were tenants, and whose it is cannot be told.`,
    'Check by hand whether it has had its effect for this tenant. If not, claim its event with confirmed => true.',
    '55H03',
  );

// Above READ COMMITTED, check_snapshot would wait for a cut-over that is part of another caller's transaction.
// As there, the lock itself is not wanted, and the exception lets go of it.
const isCutOverOpen = `
CREATE FUNCTION {schema}.is_cut_over_open() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  PERFORM FROM {schema}.marks WHERE name = 'cut-over' FOR SHARE NOWAIT;
  RAISE SQLSTATE '55H02';
EXCEPTION WHEN SQLSTATE '55H02' OR lock_not_available THEN
  RETURN SQLSTATE <> '55H02';
END $$`;

// The changes that the caller is ready for, after recording those that its tenant brings. Null if that must wait for running attempts.
// The empty source stands for keys that belong to no event. Sources share keys, so each waits for that one too.
const prepareSource = `
CREATE FUNCTION {schema}.prepare_source(p_tenant text, p_source text, p_must_settle boolean) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  c record;
  v_source text;
  v_is_settled boolean := true;
BEGIN
  IF p_must_settle AND current_setting('transaction_isolation') <> 'read committed' AND {schema}.is_cut_over_open() THEN
    RETURN NULL;
  END IF;
  SELECT changes, is_settled AND EXISTS (SELECT FROM {schema}.cut_overs WHERE source = '' AND is_settled) AS is_settled
  INTO c FROM {schema}.cut_overs WHERE source = p_source;
  IF NOT c.changes <@ '{tenants,payload tenants}' THEN
    ${refuse('The ids of this source come from a rule that only the Node package has.', 'Use another name for the source, or hooks.accept.', '55H01')};
  ELSIF c.changes IS NOT NULL AND p_tenant IS NULL THEN
    ${refuse('There are tenants by now, and this call names none.', 'Pass tenant => the name, or empty text for the default tenant.', '55H01')};
  ELSIF c.is_settled OR (c.changes IS NULL AND coalesce(p_tenant, '') = '') THEN
    RETURN coalesce(c.changes, '{}');
  END IF;
  FOREACH v_source IN ARRAY ARRAY['', p_source] LOOP
    CONTINUE WHEN EXISTS (SELECT FROM {schema}.cut_overs WHERE source = v_source AND is_settled);
    -- One caller at a time, or the next would wait for this one's row.
    IF NOT pg_try_advisory_xact_lock(hashtextextended('{schema}.cut_overs', 0)) THEN
      RETURN NULL;
    END IF;
    v_is_settled := {schema}.record_cut_over(v_source, '{tenants}', true)::boolean AND v_is_settled;
  END LOOP;
  RETURN CASE WHEN v_is_settled OR NOT p_must_settle THEN coalesce(c.changes, '{tenants}') END;
END $$`;

export const REFUSE_UNSETTLED: string = refuse(
  'Work from before there were tenants is still running.',
  'Run the transaction again.',
  'serialization_failure',
);

const CLAIMED = `nullif(current_setting(${LAST_CLAIM}, true), '')`;

// The event that this transaction has claimed, or else the tenant that it names.
const findWriter = `
CREATE FUNCTION {schema}.find_writer(p_tenant text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  v_writer text[] := ${CLAIMED};
  v_changes text[];
BEGIN
  ${CHECK_TENANT}
  IF ${WRITER.schema} = '{schema}' THEN
    IF p_tenant <> ${WRITER.tenant} THEN
      ${refuse('This transaction has claimed an event of another tenant.', 'Leave out the tenant: it is that of the event.')};
    END IF;
    RETURN v_writer;
  END IF;
  IF ${IS_ON_CITUS} THEN
    PERFORM {schema}.check_at_commit();
  END IF;
  -- As a claim does, so that a cut-over waits for this transaction.
  IF NOT EXISTS (SELECT FROM {schema}.cut_overs WHERE source = '') THEN
    IF NOT (pg_try_advisory_xact_lock_shared({schema}.source_lock('')) AND {schema}.check_transaction()) THEN
      ${REFUSE_UNSETTLED};
    END IF;
  END IF;
  v_changes := {schema}.prepare_source(p_tenant, '', true);
  IF v_changes IS NULL THEN
    ${REFUSE_UNSETTLED};
  END IF;
  RETURN ${writer(`coalesce(p_tenant, '')`, `nullif(v_changes, '{}')`)};
END $$`;

/** Sets `v_writer`, with no call in the usual case. */
export const FIND_WRITER: string = `v_writer := ${CLAIMED};
  IF (p_tenant IS NULL AND ${WRITER.schema} = '{schema}') IS NOT TRUE THEN
    v_writer := {schema}.find_writer(p_tenant);
  END IF;`;

export const TENANT_FUNCTIONS: readonly string[] = [isCutOverOpen, prepareSource, findWriter];
