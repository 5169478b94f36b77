import { type Listing, listPage, type PageRow, type PageWanted } from '../admin/page.ts';
import { type Query, query } from '../db/query.ts';
import { type StoredError, storableName } from '../db/text.ts';
import { endPauses } from './pauses.ts';

export const MESSAGE_STATUSES = ['pending', 'sent', 'skipped', 'failed'] as const;

export type MessageStatus = (typeof MESSAGE_STATUSES)[number];

/** A row as JSON. Times are ISO text, and `payload` is JSON text, or `null` once pruned. */
export interface MessageRow {
  readonly id: string;
  readonly kind: string;
  readonly key: string | null;
  readonly source: string | null;
  readonly eventId: string | null;
  readonly status: MessageStatus;
  readonly attempts: number;
  readonly errors: readonly StoredError[];
  readonly createdAt: string;
  readonly updatedAt: string;
  readonly dueAt: string | null;
  readonly payload: string | null;
}

export const MESSAGE_FIELDS = `
  'id', id, 'kind', kind, 'key', key, 'source', source, 'eventId', event_id, 'status', status, 'attempts', attempts,
  'errors', errors, 'createdAt', created_at, 'updatedAt', updated_at, 'dueAt', due_at, 'payload', payload`;

const MESSAGES: Listing = { table: 'messages', fields: MESSAGE_FIELDS, time: 'created_at', key: { id: 'uuid' } };

export interface MessageMatch {
  readonly kind?: string;
  readonly status?: MessageStatus;
  /** Of the event that added it. */
  readonly source?: string;
  readonly eventId?: string;
}

export function listMessages(match: MessageMatch, page: PageWanted): Query<PageRow<MessageRow>[]> {
  const [kind, source, eventId] = [match.kind, match.source, match.eventId].map((name) => name && storableName(name));
  return listPage(MESSAGES, { kind, status: match.status, source, event_id: eventId }, page);
}

/** Answers `null` if there is no such message. Its row stays locked until the transaction ends. */
export function lockMessage(id: string): Query<{ status: MessageStatus; isPruned: boolean } | null> {
  return query(
    `SELECT json_build_object('status', status, 'isPruned', payload IS NULL)::text
     FROM {schema}.messages WHERE id = $1::text::uuid FOR UPDATE`,
    id,
  );
}

/** A worker that has the message keeps its lease. */
export const MESSAGE_AFRESH = `
  status = 'pending', attempts = 0, postponements = 0, crashes = 0, first_tried_at = NULL,
  due_at = least(due_at, now()), updated_at = clock_timestamp()`;

/** Also ends the pause of its kind, which would hold the message back. */
export function retryMessageUnlessSent(id: string): Query<null> {
  return query(
    `WITH retried AS (
       UPDATE {schema}.messages SET ${MESSAGE_AFRESH} WHERE id = $1::text::uuid AND status <> 'sent' RETURNING kind)
     ${endPauses('retried')}`,
    id,
  );
}
