import { fromNow, type Query, query } from '../db/query.ts';

/** Keeps all other callers from `name` for `ms`. Answers the lease's end, or `null` if someone else holds it. */
export function acquireNamedLease(name: string, ms: number): Query<string | null> {
  return query(
    `INSERT INTO {schema}.marks AS m (name, at) VALUES ($1::text, ${fromNow('$2')})
     ON CONFLICT (name) DO UPDATE SET at = excluded.at WHERE m.at <= clock_timestamp()
     RETURNING to_json(at)::text`,
    name,
    ms,
  );
}

export function releaseNamedLease(name: string, end: string): Query<null> {
  return query(`UPDATE {schema}.marks SET at = now() WHERE name = $1::text AND at = $2::text::timestamptz`, name, end);
}
