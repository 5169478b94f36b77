import { describeStored } from '../attempt/create-job.ts';
import type { Provider } from '../providers/provider.ts';
import { type EventRow, type EventStatus, rawEventOf, type SkipReason } from '../store/events.ts';

/** What is stored about an event. */
export interface EventRecord<Payload = unknown> {
  readonly source: string;
  readonly id: string;
  readonly type: string;
  readonly status: EventStatus;
  /** Why it was `skipped`. */
  readonly reason: SkipReason | undefined;
  /** `undefined` if the stored body can no longer be read. */
  readonly payload: Payload | undefined;
  readonly headers: Readonly<Record<string, string | undefined>>;
  /** What the handler returned. */
  readonly result: unknown;
  /** Attempts used, the successful one included. */
  readonly attempts: number;
  /** Deliveries that were answered from this record. */
  readonly duplicates: number;
  /** Oldest first: the first error, and up to 24 of the latest. */
  readonly errors: readonly { readonly at: Date; readonly message: string; readonly code?: string }[];
  readonly occurredAt: Date | undefined;
  readonly receivedAt: Date;
  /** When an attempt last changed it. */
  readonly updatedAt: Date;
  /** When the worker runs it next, if it is `pending`. */
  readonly dueAt: Date | undefined;
}

export function recordOf(row: EventRow, provider: Provider): EventRecord {
  const event = rawEventOf(row);
  return {
    source: row.source,
    id: row.id,
    type: row.type,
    status: row.status,
    reason: row.reason ?? undefined,
    payload: describeStored(event, provider)?.payload,
    headers: event.headers,
    result: row.result === null ? undefined : JSON.parse(row.result),
    attempts: row.attempts,
    duplicates: row.duplicates,
    errors: row.errors.map((error) => ({ ...error, at: new Date(error.at) })),
    occurredAt: event.occurredAt,
    receivedAt: new Date(row.receivedAt),
    updatedAt: new Date(row.updatedAt),
    dueAt: row.dueAt === null ? undefined : new Date(row.dueAt),
  };
}
