import { fromNow, type Query, query } from '../db/query.ts';

/*
 * No worker or drain leases a message whose kind is paused. A pause is a row in `marks` that holds its end, so it costs
 * one write however many messages wait. `lease_due_messages` reads the same row.
 */

const markOf = (kind: string) => `'paused ' || ${kind}`;

/** Never shortens a pause. */
export function pauseKind(kind: string, ms: number): Query<null> {
  return query(
    `INSERT INTO {schema}.marks AS m (name, at) VALUES (${markOf('$1::text')}, ${fromNow('$2')})
     ON CONFLICT (name) DO UPDATE SET at = greatest(m.at, excluded.at)`,
    kind,
    ms,
  );
}

/** SQL that ends the pause of each `kind` in the relation `messages`. */
export function endPauses(messages: string): string {
  return `UPDATE {schema}.marks SET at = now() WHERE name = ANY (ARRAY(SELECT ${markOf('kind')} FROM ${messages})) AND at > now()`;
}

/** SQL for whether a message's kind has been free of pauses since `time`. */
export function notPausedSince(time: string): string {
  return `${markOf('kind')} <> ALL (ARRAY(
    SELECT name FROM {schema}.marks WHERE name LIKE ${markOf("'%'")} AND at > ${time}))`;
}
