import { arrayText, type Query, query, type Value } from './query.ts';

/*
 * What the queues of events and of messages share. A worker leases a row before it runs it, and every ending clears
 * the lease, so one that has run out means that a worker died, though not because of which of its rows.
 */

/** Pending rows of one tenant that a worker wants either all of or none of. Times are microseconds by the database's clock. */
export interface Group {
  readonly tenant: string;
  /** That of the oldest row that was seen. */
  readonly dueAt: number;
}

export interface GroupsFound<G> {
  /** Only those that have a row that is due, and are not paused. */
  readonly groups: readonly G[];
  readonly now: number;
}

export interface GroupPage<G> extends GroupsFound<G> {
  /** Where the next page starts, or `null` at the end. */
  readonly last: readonly string[] | null;
  readonly tookMs: number;
}

const GROUPS_PER_PAGE = 100;

export type QueueName = 'event' | 'message';

/** Reads one row of each group, whatever its size, and the dead rows ahead of it. If few rows are due, it reads only those. */
export function listGroups<G>(queue: QueueName, after?: readonly string[]): Query<GroupPage<G>> {
  return query(`SELECT {schema}.list_${queue}_groups($1::text::text[], ${GROUPS_PER_PAGE})`, after && arrayText(after));
}

export function listNewGroups<G>(
  queue: QueueName,
  since: number,
  limit: number,
): Query<GroupsFound<G> & { rows: number }> {
  return query(`SELECT {schema}.list_new_${queue}_groups($1::text::bigint, $2::text::int)`, since, limit);
}

export interface LeaseAnswer<Row> {
  readonly rows: readonly Row[];
  /** Those of the next few rows that could be leased. A group that is paused for its tenant has none. */
  readonly dueAts: readonly number[];
  /** For how long all tenants' groups of this type are paused. */
  readonly typePausedMs?: number;
  /** The source has had a cut-over that this process lacks. */
  readonly isOutdated?: boolean;
}

export interface LeaseTerms {
  /** Rows that came due before this are passed over unread. */
  readonly from: number;
  readonly limit: number;
  readonly leaseMs: number;
  /** No further row is taken once the payloads come to this much. At 0 or less, only small rows are taken. */
  readonly freeBytes: number;
  /** Leaves out rows postponed after this time (by default, in the last second), so that no backoff means no spin. */
  readonly postponedBefore: string | undefined;
}

export interface Leased {
  readonly dueAt: number;
  /** Workers that died holding this row. Once it is a suspect, only those count that were running it alone. */
  readonly crashes: number;
}

/** One death is most likely a deploy, or the machine's. */
export const CRASHES_TO_SUSPECT = 2;

/** The payloads that a worker holds at once, of events and again of messages. Parsed, one can take 20 times its size. */
export const MAX_LEASED_BYTES: number = 8 * 1024 * 1024;

export const TERMS =
  '$1::text::bigint, $2::text::int, $3::text::float8, $4::text::timestamptz, $5::text::int, $6::text::bigint';

export function termValues({ from, limit, leaseMs, postponedBefore, freeBytes }: LeaseTerms): Value[] {
  return [from, limit, leaseMs, postponedBefore, CRASHES_TO_SUSPECT, freeBytes];
}
