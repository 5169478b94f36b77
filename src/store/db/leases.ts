import type { Value } from './query.ts';

/*
 * What the queues of events and of messages share. A worker leases a row before it runs it, and every ending clears
 * the lease, so one that has run out means that a worker died, though not because of which of its rows.
 */

export interface LeaseTerms {
  readonly limit: number;
  readonly leaseMs: number;
  /** No further row is taken once the payloads come to this much. At 0 or less, only small rows are taken. */
  readonly freeBytes: number;
  /** Leaves out rows postponed after this time (by default, in the last second), so that no backoff means no spin. */
  readonly postponedBefore: string | undefined;
}

export interface Leased {
  /** Workers that died holding this row. Once it is a suspect, only those count that were running it alone. */
  readonly crashes: number;
}

/** One death is most likely a deploy, or the machine's. */
export const CRASHES_TO_SUSPECT = 2;

/** The payloads that a worker holds at once, of events and again of messages. Parsed, one can take 20 times its size. */
export const MAX_LEASED_BYTES: number = 8 * 1024 * 1024;

export const TERMS = '$1::text::int, $2::text::float8, $3::text::timestamptz, $4::text::int, $5::text::bigint';

export function termValues({ limit, leaseMs, postponedBefore, freeBytes }: LeaseTerms): Value[] {
  return [limit, leaseMs, postponedBefore, CRASHES_TO_SUSPECT, freeBytes];
}
