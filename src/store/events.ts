import { fromNow, type Query, query } from './query.ts';
import { storableError, storableName } from './text.ts';

export type EventStatus = 'pending' | 'completed' | 'skipped' | 'failed';
export type SkipReason = 'unhandled' | 'stale' | 'once' | 'mode' | 'handler' | 'manual';

export interface EventKey {
  readonly source: string;
  readonly id: string;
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

export interface StoredState extends EventState {
  readonly attempts: number;
  /** False while a backoff is running. */
  readonly due: boolean;
}

/** Nothing runs a finished event again. The column `finished` says the same. */
export function isFinished({ status, reason }: EventState): boolean {
  return status === 'completed' || (status === 'skipped' && reason !== 'unhandled');
}

export interface Claim {
  /** Names this transaction. `null` if the event is finished, or another transaction holds its lock. */
  readonly token: string | null;
  readonly stored: StoredState | null;
}

const KEY_MATCHES = 'source = $1::text AND id = $2::text';
const RAW_VALUES = '$1::text, $2::text, $3::text, $4::text::timestamptz, $5::text, $6::bytea';

function keyValues({ source, id }: EventKey): string[] {
  return [source, storableName(id)];
}

function rawValues(event: RawEvent) {
  const { type, occurredAt, headers, body } = event;
  return [...keyValues(event), storableName(type), occurredAt?.toISOString(), JSON.stringify(headers), body];
}

export function claimEvent(key: EventKey): Query<Claim> {
  return query('SELECT {schema}.claim_event($1::text, $2::text)', ...keyValues(key));
}

/** Raises unless it runs in the claiming transaction, that transaction is sound, and the event is still unfinished. */
export function finishEvent(event: RawEvent, token: string, { status, reason, result }: EventState): Query<null> {
  return query(
    `SELECT {schema}.finish_event(${RAW_VALUES}, $7::text, $8::text, $9::text, $10::text, $11::text::int)`,
    ...rawValues(event),
    token,
    status,
    reason,
    result,
    status === 'completed' ? 1 : 0,
  );
}

/** Ends the claiming transaction from outside, unless it is over or committing. Waits a second at most for its locks. */
export function endClaim(token: string): Query<null> {
  return query('SELECT {schema}.end_claim($1::text)', token);
}

export interface FailureHistory extends StoredState {
  readonly postponements: number;
  /** How long the handler has been answering `RetryLater`. */
  readonly postponedMs: number;
}

/** Stores the event as `pending` if it is new. Either way, its row stays locked until the transaction ends. */
export function storeAndLockEvent(event: RawEvent): Query<FailureHistory> {
  return query(
    `INSERT INTO {schema}.events AS e (source, id, type, occurred_at, headers, body, status, due_at)
     VALUES (${RAW_VALUES}, 'pending', now())
     ON CONFLICT (source, id) DO UPDATE SET status = e.status
     RETURNING json_build_object(
       'status', status, 'reason', reason, 'result', result, 'attempts', attempts,
       'due', coalesce(due_at <= clock_timestamp(), true), 'postponements', postponements,
       'postponedMs', coalesce(extract(epoch FROM clock_timestamp() - postponed_since) * 1000, 0))::text`,
    ...rawValues(event),
  );
}

export interface AfterFailure {
  readonly status: 'pending' | 'failed';
  readonly attempts: number;
  /** How many times in a row the handler has answered `RetryLater`. */
  readonly postponements: number;
  /** `undefined` leaves a running backoff as it is. */
  readonly delayMs: number | undefined;
}

export function recordFailureIfUnfinished(event: RawEvent, next: AfterFailure, error: unknown): Query<null> {
  return query(
    `UPDATE {schema}.events SET
       (source, id, type, occurred_at, headers, body) = (${RAW_VALUES}),
       status = $7::text, reason = NULL, attempts = $8::text::int, postponements = $9::text::int,
       postponed_since = CASE WHEN $9::text::int > 0 THEN coalesce(postponed_since, clock_timestamp()) END,
       due_at = CASE WHEN $7::text = 'pending' THEN coalesce(${fromNow('$10')}, due_at, now()) END,
       errors = {schema}.append_error(errors, $11::text::jsonb),
       leased_until = NULL, updated_at = clock_timestamp()
     WHERE ${KEY_MATCHES} AND NOT finished`,
    ...rawValues(event),
    next.status,
    next.attempts,
    next.postponements,
    next.delayMs,
    storableError(error),
  );
}

/** Rows are locked in key order, so two processes that count at once cannot deadlock. */
export function addDuplicates(counts: readonly (EventKey & { count: number })[]): Query<null> {
  return query(
    `UPDATE {schema}.events e SET duplicates = least(e.duplicates::bigint + c.count, 2147483647)
     FROM (SELECT source, id, count
           FROM {schema}.events JOIN json_to_recordset($1::text::json) AS c(source text, id text, count int)
             USING (source, id)
           ORDER BY source, id FOR UPDATE OF events) c
     WHERE e.source = c.source AND e.id = c.id`,
    JSON.stringify(counts.map(({ source, id, count }) => ({ source, id: storableName(id), count }))),
  );
}

/** A row as JSON: times are ISO text, `headers` is JSON text and `body` is base64. */
export interface EventRow extends EventKey, EventState {
  readonly type: string;
  readonly attempts: number;
  readonly duplicates: number;
  readonly errors: readonly { at: string; message: string; code?: string }[];
  readonly occurredAt: string | null;
  readonly receivedAt: string;
  readonly updatedAt: string;
  readonly dueAt: string | null;
  readonly headers: string | null;
  readonly body: string | null;
}

const EVENT_ROW = `json_build_object(
  'source', source, 'id', id, 'type', type, 'status', status, 'reason', reason,
  'attempts', attempts, 'duplicates', duplicates, 'errors', errors, 'result', result,
  'occurredAt', occurred_at, 'receivedAt', received_at, 'updatedAt', updated_at, 'dueAt', due_at,
  'headers', headers, 'body', encode(body, 'base64'))`;

export function getEvent(key: EventKey): Query<EventRow | null> {
  return query(`SELECT ${EVENT_ROW}::text FROM {schema}.events WHERE ${KEY_MATCHES}`, ...keyValues(key));
}

export function rawEventOf({ source, id, type, occurredAt, headers, body }: EventRow): RawEvent {
  return {
    source,
    id,
    type,
    occurredAt: occurredAt === null ? undefined : new Date(occurredAt),
    headers: JSON.parse(headers ?? '{}'),
    body: Buffer.from(body ?? '', 'base64'),
  };
}

/** Event types that a process has a handler for: `type` itself, or with `prefix`, all that start with it. */
export interface TypePattern {
  readonly source: string;
  readonly type: string;
  readonly prefix: boolean;
}

export interface EventsWanted {
  readonly patterns: readonly TypePattern[];
  readonly limit: number;
  readonly leaseMs: number;
  /** Leaves out events postponed after this time (by default, in the last second), so that no backoff means no spin. */
  readonly postponedBefore: string | undefined;
}

/** The lease only keeps other workers from trying the same events; the claim is what excludes them. */
export function leaseDueEvents({ patterns, limit, leaseMs, postponedBefore }: EventsWanted): Query<EventRow[]> {
  return query(
    `WITH due AS MATERIALIZED (
       SELECT source, id FROM {schema}.events e
       WHERE status = 'pending' AND due_at <= now() AND (leased_until IS NULL OR leased_until <= now())
         AND (postponements = 0 OR updated_at < coalesce($4::text::timestamptz, now() - interval '1 second'))
         AND EXISTS (
           SELECT FROM json_to_recordset($1::text::json) AS p(source text, type text, prefix boolean)
           WHERE p.source = e.source AND (p.type = e.type OR (p.prefix AND starts_with(e.type, p.type))))
       ORDER BY due_at LIMIT $2::text::int FOR UPDATE SKIP LOCKED
     ), leased AS (
       UPDATE {schema}.events SET leased_until = ${fromNow('$3')}
       WHERE (source, id) IN (SELECT source, id FROM due) RETURNING *
     )
     SELECT coalesce(json_agg(${EVENT_ROW} ORDER BY due_at), '[]')::text FROM leased`,
    JSON.stringify(patterns.map((pattern) => ({ ...pattern, type: storableName(pattern.type) }))),
    limit,
    leaseMs,
    postponedBefore,
  );
}
