import type { Value } from '../db/query.ts';
import type { StoredError } from '../db/text.ts';
import { storableName } from '../db/text.ts';

export const EVENT_STATUSES = ['pending', 'completed', 'skipped', 'failed'] as const;
export const SKIP_REASONS = ['unhandled', 'stale', 'once', 'mode', 'handler', 'manual'] as const;

export type EventStatus = (typeof EVENT_STATUSES)[number];
export type SkipReason = (typeof SKIP_REASONS)[number];

export interface EventKey {
  readonly source: string;
  readonly id: string;
}

/** Names an event within the process. A source's name has no line break. */
export function eventName({ source, id }: EventKey): string {
  return `${source}\n${id}`;
}

/** An event as it arrived. */
export interface RawEvent extends EventKey {
  readonly type: string;
  readonly occurredAt: Date | undefined;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: Uint8Array;
}

export interface EventState {
  readonly status: EventStatus;
  readonly reason: SkipReason | null;
  /** JSON text. */
  readonly result: string | null;
}

export const PENDING: EventState = { status: 'pending', reason: null, result: null };
export const completed = (result: string | null): EventState => ({ status: 'completed', reason: null, result });
export const skipped = (reason: SkipReason): EventState => ({ status: 'skipped', reason, result: null });

export interface StoredState extends EventState {
  readonly attempts: number;
  /** False while the worker should leave it. */
  readonly due: boolean;
}

/** Nothing runs a finished event again. The column `finished` says the same. */
export function isFinished({ status, reason }: EventState): boolean {
  return status === 'completed' || (status === 'skipped' && reason !== 'unhandled');
}

export const KEY_MATCHES = 'source = $1::text AND id = $2::text';
export const RAW_VALUES = '$1::text, $2::text, $3::text, $4::text::timestamptz, $5::text, $6::bytea';

/** Clears all that says when and how the worker runs an event. */
export const OUT_OF_QUEUE = 'backoff_until = NULL, leased_until = NULL, waits_for = NULL, crashes = 0';

export function keyValues({ source, id }: EventKey): string[] {
  return [source, storableName(id)];
}

export function rawValues(event: RawEvent): Value[] {
  const { type, occurredAt, headers, body } = event;
  return [...keyValues(event), storableName(type), occurredAt?.toISOString(), JSON.stringify(headers), body];
}

/** The order in which rows are written, so that transactions which share events wait for each other in one direction. */
export function byEventId(a: { event: EventKey }, b: { event: EventKey }): number {
  return Number(a.event.id > b.event.id) - Number(a.event.id < b.event.id);
}

/** Events of one source as our functions take them: the source, their number, their rows, and their bodies end to end. */
export function packEvents(packed: readonly { event: RawEvent; state: EventState; isStored?: boolean }[]): Value[] {
  const bodies: Uint8Array[] = [];
  let end = 0;
  const rows = packed.map(({ event, state: { status, reason, result }, isStored }) => {
    const [id, type, time] = [storableName(event.id), storableName(event.type), event.occurredAt?.toISOString()];
    if (isStored) return { id, type, time, status, reason, result };
    const [start, length] = [end, event.body.length];
    bodies.push(event.body);
    end += length;
    return { id, type, time, status, reason, result, headers: JSON.stringify(event.headers), start, length };
  });
  const allBodies = bodies.length === 1 ? bodies[0] : Buffer.concat(bodies, end);
  return [packed[0]?.event.source, packed.length, JSON.stringify(rows), allBodies];
}

/** A row as JSON, without what was delivered. Times are ISO text. */
export interface EventSummaryRow extends EventKey, EventState {
  readonly type: string;
  readonly attempts: number;
  readonly duplicates: number;
  readonly errors: readonly StoredError[];
  readonly occurredAt: string | null;
  readonly receivedAt: string;
  readonly updatedAt: string;
  readonly dueAt: string | null;
}

/** `headers` is JSON text and `body` is base64. Both are `null` once pruned. */
export interface StoredDelivery {
  readonly headers: string | null;
  readonly body: string | null;
}

export interface EventRow extends EventSummaryRow, StoredDelivery {}

// A payload can name any time, and in some time zones PostgreSQL writes that in a form that JavaScript cannot read.
const OCCURRED_AT = `to_char(occurred_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')`;

export const SUMMARY_FIELDS: string = `
  'source', source, 'id', id, 'type', type, 'status', status, 'reason', reason,
  'attempts', attempts, 'duplicates', duplicates, 'errors', errors, 'result', result,
  'occurredAt', ${OCCURRED_AT}, 'receivedAt', received_at, 'updatedAt', updated_at, 'dueAt', due_at`;

export const ROW_FIELDS: string = `${SUMMARY_FIELDS}, 'headers', headers, 'body', encode(body, 'base64')`;

export function deliveryOf({ headers, body }: StoredDelivery): Pick<RawEvent, 'headers' | 'body'> {
  return { headers: JSON.parse(headers ?? '{}'), body: Buffer.from(body ?? '', 'base64') };
}

/** As much of a row as it takes to run the event. */
export type RawRow = Pick<EventRow, keyof RawEvent>;

export function rawEventOf(row: RawRow): RawEvent {
  const { source, id, type, occurredAt } = row;
  return { source, id, type, occurredAt: occurredAt === null ? undefined : new Date(occurredAt), ...deliveryOf(row) };
}
