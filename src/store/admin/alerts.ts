import { describeError } from '../../common/describe-error.ts';
import { type Query, query } from '../db/query.ts';
import { storableText } from '../db/text.ts';
import type { RawEvent } from '../events/event.ts';
import type { UnhandledCount } from '../events/unhandled.ts';
import type { LeasedMessage } from '../messages/queue.ts';

/** Something that a person should look at. Later releases add kinds, so give `onAlert` a default branch. */
export type Alert =
  | {
      readonly kind: 'event_failed';
      readonly message: string;
      readonly source: string;
      readonly eventId: string;
      readonly type: string;
      /** The last error's message. */
      readonly error: string;
    }
  | {
      readonly kind: 'message_failed';
      readonly message: string;
      /** Also the message's idempotency key. */
      readonly messageId: string;
      readonly messageKind: string;
      /** The last error's message. */
      readonly error: string;
    }
  | {
      readonly kind: 'worker_stalled';
      readonly message: string;
      /** How long the oldest event or message has been due. */
      readonly oldestDueMs: number;
    }
  | {
      readonly kind: 'unhandled_events';
      readonly message: string;
      /** The last week's `unhandled` events of types that now have a handler. */
      readonly types: readonly UnhandledCount[];
    };

const GAVE_UP = 'has failed and will not be retried by itself.';

export function alertEventFailed({ source, id, type }: RawEvent, thrown: unknown): Query<null> {
  const message = `The ${source} event ${JSON.stringify(id)} ${GAVE_UP}`;
  const error = storableText(describeError(thrown).message);
  return insertAlert({ kind: 'event_failed', message, source, eventId: id, type, error });
}

export function alertMessageFailed({ id, kind }: LeasedMessage, thrown: unknown): Query<null> {
  const message = `The ${kind} message ${id} ${GAVE_UP}`;
  const error = storableText(describeError(thrown).message);
  return insertAlert({ kind: 'message_failed', message, messageId: id, messageKind: kind, error });
}

export function alertWorkerStalled(oldestDueMs: number): Query<null> {
  const problem = `Events or messages have been due for ${Math.floor(oldestDueMs / 60_000)} minutes.`;
  const fix = 'Check that a process which knows their types and kinds calls start() or drain(), and that it keeps up.';
  return insertAlert({ kind: 'worker_stalled', message: `${problem} ${fix}`, oldestDueMs });
}

export function alertUnhandledEvents(types: readonly UnhandledCount[]): Query<null> {
  const count = types.reduce((sum, one) => sum + one.count, 0);
  const problem = `Events that were skipped as unhandled now have a handler: ${count} from the last week.`;
  const fix = 'They will not run by themselves. Unless other code has dealt with them, retry them.';
  return insertAlert({ kind: 'unhandled_events', message: `${problem} ${fix}`, types });
}

function insertAlert(alert: Alert): Query<null> {
  return query('INSERT INTO {schema}.alerts (alert) VALUES ($1::text)', JSON.stringify(alert));
}

export interface LeasedAlert {
  readonly id: string;
  readonly attempts: number;
  /** An `Alert` as JSON text. */
  readonly alert: string;
}

/** Each alert comes due again after 45 s, doubling up to an hour, unless it has been deleted by then. */
export function leaseDueAlerts(limit: number): Query<LeasedAlert[]> {
  return query(
    `WITH due AS MATERIALIZED (
       SELECT id FROM {schema}.alerts WHERE due_at <= now() ORDER BY id LIMIT $1::text::int FOR UPDATE SKIP LOCKED
     ), leased AS (
       UPDATE {schema}.alerts SET due_at = now() + least(45 * 2 ^ least(attempts, 7), 3600) * interval '1 second',
         attempts = attempts + 1
       WHERE id IN (SELECT id FROM due) RETURNING *
     )
     SELECT coalesce(json_agg(json_build_object('id', id::text, 'attempts', attempts, 'alert', alert) ORDER BY id), '[]')::text
     FROM leased`,
    limit,
  );
}

export function deleteAlert(id: string): Query<null> {
  return query('DELETE FROM {schema}.alerts WHERE id = $1::text::bigint', id);
}
