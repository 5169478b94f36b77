import type { Outcome } from '../attempt/job.ts';
import { hasCode } from '../common/errors.ts';
import type { RefusalCode } from '../common/refusal.ts';
import { type EventState, isFinished } from '../store/events.ts';
import type { Reply } from './incoming.ts';

type ReplyCode =
  | RefusalCode
  | 'in_progress'
  | 'handler_failed'
  | 'retry_later'
  | 'not_migrated'
  | 'internal_error'
  | 'database_unavailable'
  | 'overloaded';

const JSON_TYPE = { 'content-type': 'application/json' };

const ERRORS: Record<ReplyCode, [status: number, headers?: Record<string, string>]> = {
  missing_signature: [400],
  invalid_signature: [400],
  stale_timestamp: [400],
  invalid_body: [400],
  missing_id: [400],
  unknown_source: [404],
  method_not_allowed: [405, { allow: 'POST' }],
  in_progress: [409, { 'retry-after': '1' }],
  body_too_large: [413],
  handler_failed: [500],
  retry_later: [500],
  body_already_parsed: [500],
  invalid_secret: [500],
  not_migrated: [500],
  internal_error: [500],
  database_unavailable: [503, { 'retry-after': '5' }],
  overloaded: [503, { 'retry-after': '5' }],
};

export function errorReply(code: ReplyCode): Reply {
  const [status, headers] = ERRORS[code];
  return { status, headers: { ...JSON_TYPE, ...headers }, body: JSON.stringify({ error: code }) };
}

/** The reply for an event whose fate could not be stored, or is unknown. */
export function failureReply(error: unknown): Reply {
  if (hasCode(error, 'not_migrated')) return errorReply('not_migrated');
  return errorReply(hasCode(error, 'overloaded') ? 'overloaded' : 'database_unavailable');
}

export function outcomeReply(outcome: Outcome, withResult: boolean): Reply {
  switch (outcome.kind) {
    case 'busy':
      return errorReply('in_progress');
    case 'retrying':
      return errorReply('handler_failed');
    case 'postponed':
      return errorReply('retry_later');
    case 'settled':
    case 'duplicate': {
      const replayed = outcome.kind === 'duplicate' && isFinished(outcome.state);
      const headers = replayed ? { ...JSON_TYPE, 'idempotent-replayed': 'true' } : JSON_TYPE;
      return { status: 200, headers, body: stateBody(outcome.state, withResult) };
    }
  }
}

/** The result goes in as the text that is stored, so a duplicate gets the same bytes as the first delivery. */
function stateBody({ status, reason, result }: EventState, withResult: boolean): string {
  if (withResult && result !== null) return `{"status":"${status}","result":${result}}`;
  return JSON.stringify({ status, reason: reason ?? undefined });
}
