import { Refusal } from '../common/refusal.ts';

const YEAR_10000_MS = Date.UTC(10_000, 0);

/** Events without an id would all share one key, and every one after the first would be lost. */
export function eventIdOf(value: unknown, field: string): string {
  if (typeof value === 'string' && value.trim() !== '') return value;
  if (Number.isSafeInteger(value)) return String(value);
  const problem = `The event has no "${field}", so its copies cannot be told from other events.`;
  throw new Refusal('missing_id', `${problem} Send whole events, as the provider does.`);
}

export function eventTypeOf(value: unknown, field: string): string {
  if (typeof value === 'string' && value !== '') return value;
  throw new Refusal('invalid_body', `The event has no "${field}". Send whole events, as the provider does.`);
}

/** Reads Unix seconds or RFC 3339 text. A time that makes no sense is left out, rather than losing the event. */
export function eventTimeOf(value: unknown): Date | undefined {
  const isText = typeof value === 'string' && /^\d{4}-\d\d-\d\dT/.test(value);
  const ms = typeof value === 'number' ? value * 1000 : isText ? Date.parse(value) : Number.NaN;
  return ms >= 0 && ms < YEAR_10000_MS ? new Date(ms) : undefined;
}
