import type { Value } from './query.ts';

/*
 * What the queues of events and of messages share. A worker leases a row before it runs it, and every ending clears
 * the lease, so one that has run out means that a worker died, though not because of which of its rows.
 */

export interface LeaseTerms {
  readonly limit: number;
  readonly leaseMs: number;
  /** Leaves out rows postponed after this time (by default, in the last second), so that no backoff means no spin. */
  readonly postponedBefore: string | undefined;
}

export interface Leased {
  /** Workers that died holding this row. Once it is a suspect, only those count that were running it alone. */
  readonly crashes: number;
}

/** One death is most likely a deploy, or the machine's. */
export const CRASHES_TO_SUSPECT = 2;

export const TERMS = '$1::text::int, $2::text::float8, $3::text::timestamptz, $4::text::int';

export function termValues({ limit, leaseMs, postponedBefore }: LeaseTerms): Value[] {
  return [limit, leaseMs, postponedBefore, CRASHES_TO_SUSPECT];
}
