/** The parameters that both lease functions begin with. */
export const TERMS = `p_limit integer, p_lease_ms float8, p_postponed_before timestamptz, p_crashes_to_suspect integer,
  p_free_bytes bigint`;

export const IS_DUE = `status = 'pending' AND due_at <= now()
      AND (postponements = 0 OR updated_at < coalesce(p_postponed_before, now() - interval '1 second'))`;

export const LEASE_END = `clock_timestamp() + p_lease_ms * interval '1 millisecond'`;

/** False for a suspect whose worker died before its turn. */
export const MAY_HAVE_RUN = '(crashes < p_crashes_to_suspect OR ran_alone)';

export const COUNT_CRASH: string = `crashes = crashes + (leased_until IS NOT NULL AND ${MAY_HAVE_RUN})::int, ran_alone = false`;

/** A worker with no bytes free still gets rows this small, so that one huge row that hangs does not stop the rest. */
const SMALL_BYTES = 256 * 1024;

/** SQL that locks the oldest rows that match, and lists their `ctid`s. It stops after the row that uses up `p_free_bytes`. */
export const lockOldest = (table: string, payload: string, matches: string): string => `ARRAY(
    SELECT row_id FROM (SELECT row_id, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS bytes_before FROM (
      SELECT ctid AS row_id, octet_length(${payload}) AS size FROM {schema}.${table}
      WHERE ${IS_DUE} AND ${matches} AND (p_free_bytes > 0 OR octet_length(${payload}) <= ${SMALL_BYTES})
      ORDER BY due_at LIMIT p_limit FOR UPDATE SKIP LOCKED) oldest) sized
    WHERE bytes_before < greatest(p_free_bytes, ${SMALL_BYTES}))`;
