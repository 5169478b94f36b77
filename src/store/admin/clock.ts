import { type Query, query } from '../db/query.ts';

/** Pending rows that were written at a time that is yet to come, and are not due. */
export interface Delayed {
  readonly count: number;
  /** When the first of them was received or created, as ISO text. */
  readonly since: string | null;
}

export interface ClockFacts {
  /** How far in the future the latest row was written, or 0. The clock has gone back by at least this much. */
  readonly aheadMs: number;
  readonly events: Delayed;
  readonly messages: Delayed;
}

/** A smaller step back delays work less than a backoff does. */
const FUTURE = `statement_timestamp() + interval '1 minute'`;

const delayed = (table: string, time: string) => `
  SELECT count(*), min(${time}) AS since, max(updated_at) AS latest FROM {schema}.${table}
  WHERE status = 'pending' AND due_at > statement_timestamp() AND updated_at > ${FUTURE}`;

export const inspectClock: Query<ClockFacts> = query(`
  SELECT json_build_object(
    'aheadMs', CASE WHEN written.latest > ${FUTURE}
      THEN round(extract(epoch FROM written.latest - statement_timestamp()) * 1000) ELSE 0 END,
    'events', json_build_object('count', e.count, 'since', e.since),
    'messages', json_build_object('count', m.count, 'since', m.since))::text
  FROM (${delayed('events', 'received_at')}) e, (${delayed('messages', 'created_at')}) m,
    greatest(e.latest, m.latest,
      (SELECT max(received_at) FROM {schema}.events), (SELECT max(created_at) FROM {schema}.messages)) AS written(latest)`);
