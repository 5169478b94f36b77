import { BY_KEY } from '../../001-initial/plans.ts';
import { IS_ON_CITUS, UNSAFE_LAYOUT } from '../commit-check.ts';
import { refuse } from './checks.ts';
import { LAST_CLAIM } from './tenants.ts';

export const IS_OWN = 'transaction_id = pg_current_xact_id_if_assigned()';

/** A setting that lasts as long as the transaction: the schema whose `check_commit` will run at COMMIT. */
const CHECKED_SCHEMA = `'hookonce.checked_at_commit'`;

/** The tables that this session has written. Our own is left out in every schema, or two of them would keep each other going. */
const WRITTEN_TABLES = `pg_locks WHERE pid = pg_backend_pid() AND mode = 'RowExclusiveLock'
      AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = relation AND tgname = 'claim_is_completed')`;

/** Grows with each row that this session writes, and so whenever it may have queued a trigger of the caller's. */
const ROWS_WRITTEN = `(
    SELECT coalesce(sum(pg_stat_get_xact_tuples_inserted(relation) + pg_stat_get_xact_tuples_updated(relation)
      + pg_stat_get_xact_tuples_deleted(relation)), 0)::text
    FROM ${WRITTEN_TABLES})`;

/** With `track_counts` off, that number stays 0, so a trigger of the caller's may yet write after the check. */
const REFUSE_UNCOUNTED = `
    IF NOT current_setting('track_counts')::boolean THEN
      IF EXISTS (SELECT FROM ${WRITTEN_TABLES}
                 AND EXISTS (SELECT FROM pg_trigger WHERE tgrelid = relation AND tgdeferrable AND NOT tgisinternal)) THEN
        ${refuse('The work wrote to a table with a deferrable trigger, whose writes cannot be checked.', 'Turn track_counts on.', UNSAFE_LAYOUT)};
      END IF;
    END IF;`;

/** Makes the trigger fire once more, with no claim. It fires for a row even if that has been deleted since. */
const fireAgain = (step: '' | 'check') => `
    INSERT INTO {schema}.open_claims VALUES (pg_current_xact_id(), ${step ? ROWS_WRITTEN : `''`}, '${step}', '', NULL, false) ON CONFLICT DO NOTHING;
    DELETE FROM {schema}.open_claims WHERE ${IS_OWN} AND id = '';`;

const DEFER = 'SET CONSTRAINTS {schema}.claim_is_completed DEFERRED;';

// `hookonce distribute` replaces it.
const makeCommitDurable = `
CREATE FUNCTION {schema}.make_commit_durable() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';
END $$`;

/*
 * On Citus, `check_commit` must follow the last write, but the caller's SET CONSTRAINTS ALL IMMEDIATE fires the trigger early.
 * To tell that from COMMIT, the trigger adds a 'check' row. If it fires for that row before it is deleted, the constraint is
 * immediate, so it is deferred and starts over. Otherwise this is COMMIT. The caller's deferred triggers can queue more of their own,
 * so the row notes how much has been written, in place of a tenant, and is added again until that has stopped growing.
 */
const refuseOpenClaim = `
CREATE FUNCTION {schema}.refuse_open_claim() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp ${BY_KEY} AS $$
BEGIN
  PERFORM FROM {schema}.open_claims WHERE transaction_id = NEW.transaction_id;
  IF NOT (FOUND OR ${IS_ON_CITUS}) THEN
    RETURN NULL;
  ELSIF NOT FOUND AND (NEW.source, NEW.id) = ('check', '') AND NEW.tenant = ${ROWS_WRITTEN} THEN${REFUSE_UNCOUNTED}
    PERFORM set_config(${CHECKED_SCHEMA}, '', true), {schema}.check_commit(), {schema}.make_commit_durable();
    RETURN NULL;
  ELSIF NOT FOUND THEN${fireAgain('check')}
    RETURN NULL;
  ELSIF EXISTS (SELECT FROM {schema}.open_claims WHERE ${IS_OWN} AND id = '') THEN
    DELETE FROM {schema}.open_claims WHERE ${IS_OWN};
    ${DEFER}${fireAgain('')}
    RETURN NULL;
  ELSIF current_setting(${LAST_CLAIM}, true) <> '' THEN
    ${refuse('This transaction has claimed an event, and not completed it.', 'Call claim, your own work and complete in one transaction, with autocommit off.', 'invalid_transaction_termination')};
  END IF;
  -- Still inside claim, whose caller has set all constraints immediate. Deferring this one in every claim would cost more.
  -- The row is added again to bring another check, and with the setting made, that check cannot end here.
  PERFORM set_config(${LAST_CLAIM}, '{}', true);
  ${DEFER}
  WITH own AS (DELETE FROM {schema}.open_claims WHERE transaction_id = NEW.transaction_id RETURNING *)
  INSERT INTO {schema}.open_claims SELECT * FROM own;
  RETURN NULL;
END $$`;

// For a key or a message with no claim.
const checkAtCommit = `
CREATE FUNCTION {schema}.check_at_commit() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF current_setting(${CHECKED_SCHEMA}, true) = '{schema}' THEN
    RETURN;
  END IF;
  PERFORM set_config(${CHECKED_SCHEMA}, '{schema}', true);
  ${DEFER}${fireAgain('')}
END $$`;

/**
 * A row lasts from `claim` to `complete`, and is never committed: the trigger fails a COMMIT that would keep one.
 * A transaction has one at most, so its keys and messages cannot be taken for those of another event or tenant.
 */
export const OPEN_CLAIMS_TABLE: readonly string[] = [
  `
CREATE TABLE {schema}.open_claims (
  transaction_id xid8 PRIMARY KEY,
  tenant         text COLLATE "C" NOT NULL,
  source         text COLLATE "C" NOT NULL,
  id             text COLLATE "C" NOT NULL,
  cut_overs      text[],
  has_row        boolean NOT NULL
)`,
  'ALTER TABLE {schema}.open_claims SET UNLOGGED',
  `
CREATE CONSTRAINT TRIGGER claim_is_completed AFTER INSERT ON {schema}.open_claims DEFERRABLE INITIALLY DEFERRED
FOR EACH ROW EXECUTE FUNCTION {schema}.refuse_open_claim()`,
  // Or session_replication_role would turn it off.
  'ALTER TABLE {schema}.open_claims ENABLE ALWAYS TRIGGER claim_is_completed',
];

export const OPEN_CLAIMS: readonly string[] = [makeCommitDurable, refuseOpenClaim, checkAtCommit, ...OPEN_CLAIMS_TABLE];
