import type { Alert } from '../admin/alerts.ts';
import { fromNow, type Query, query, textArray } from '../db/query.ts';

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

/**
 * The milliseconds until the first pause of `kinds` ends that has lasted beyond `since` and holds a message back.
 * Negative if that pause has ended already, and `null` if there is none.
 */
export function msUntilPauseEnds(kinds: readonly string[], since: string | undefined): Query<number | null> {
  return query(
    `SELECT ceil(extract(epoch FROM min(at) - clock_timestamp()) * 1000)::text
     FROM unnest(${textArray('$1')}) AS wanted JOIN {schema}.marks ON name = ${markOf('wanted')}
     WHERE at > $2::text::timestamptz
       AND (SELECT true FROM {schema}.messages WHERE status = 'pending' AND kind = wanted AND due_at <= at LIMIT 1)`,
    JSON.stringify(kinds),
    since,
  );
}

export function alertLongPause(kind: string, oldestDueMs: number): Query<null> {
  const problem = `${kind} messages have been due for ${Math.floor(oldestDueMs / 60_000)} minutes, and their sender is still told to wait.`;
  const fix =
    "Check the service's quota and rate limit. `npx hookonce outbox list --status pending` lists the messages.";
  const alert: Alert = { kind: 'worker_stalled', message: `${problem} ${fix}`, oldestDueMs };
  return query('INSERT INTO {schema}.alerts (alert) VALUES ($1::text)', JSON.stringify(alert));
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
