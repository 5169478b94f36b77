import type { RunContext } from '../common/run-context.ts';
import { type GroupPage, listGroups, listNewGroups, type QueueName } from '../store/db/leases.ts';
import type { Transaction } from '../store/db/transaction.ts';

/** A full listing may read every group and every dead row, so the next waits 200 times as long as it took. */
const LISTING_PAUSE = { factor: 200, minMs: 900, maxMs: 10_000 };

/** A row is committed a little after its due time is set. One that takes longer is left to the next full listing. */
const COMMIT_MICROS = 1_000_000;

/** How often a worker that has enough to do looks for new groups. So does one whose last look read many rows. */
const BUSY_PAUSE_MS = 100;
const MANY_ROWS = 50;
const MAX_ROWS = 500;

export type Look<G> = (transaction: Transaction<unknown>) => Promise<readonly G[]>;

export interface ListedQueue {
  readonly name: QueueName;
  /** How many parts of a listing's position name the type. Joined by line breaks, they are a `Share`'s type. */
  readonly typeParts: number;
  readonly hasType: (position: readonly string[]) => boolean;
}

/** Finds the groups that have due rows: often among the rows that have just come due, and now and then among all. */
export class GroupFinder<G> {
  readonly #queue: ListedQueue;
  readonly #isFull: (type: string) => boolean;
  /** Where a listing left each type that was full. The rest is listed as room is made, and no other type waits for that. */
  readonly #leftAt = new Map<string, readonly string[]>();
  /** Set during a full listing, which is read a page at a time. */
  #listing: { after?: readonly string[]; tookMs: number } | undefined;
  #listedAt = Number.NEGATIVE_INFINITY;
  #nextListingAt = 0;
  #isListingWanted = false;
  /** The last one was a single page, and quick. */
  #isListingCheap = true;
  /** By the database's clock. */
  #seenUntil = 0;
  #lookedAt = 0;
  #lastRows = 0;

  constructor(queue: ListedQueue, isFull: (type: string) => boolean) {
    this.#queue = queue;
    this.#isFull = isFull;
  }

  wantListing(): void {
    this.#isListingWanted = true;
  }

  /** The next page of a full listing, if one is under way or due. A drain gives `since`, to have one that began after that. */
  nextPage(
    { drainStart }: RunContext,
    since: number = drainStart?.local ?? Number.NEGATIVE_INFINITY,
  ): Look<G> | undefined {
    for (const [type, after] of this.#leftAt) if (!this.#isFull(type)) return this.#restOf(type, after);
    const now = performance.now();
    // A drain lists all before it ends, so meanwhile it need only make up for new rows that it could not read.
    const isDue = now >= this.#nextListingAt && (!drainStart || this.#lastRows >= MAX_ROWS);
    if (this.#listedAt < since || (!this.#listing && (isDue || this.#isListingWanted))) {
      this.#listing = { tookMs: 0 };
      this.#listedAt = now;
      this.#isListingWanted = false;
    }
    return (
      this.#listing &&
      (async ({ run }) => this.#takePage(await run(listGroups(this.#queue.name, this.#listing?.after))))
    );
  }

  /** How long a look at the new rows should wait. */
  waitMs(isUrgent: boolean): number {
    return isUrgent && this.#lastRows <= MANY_ROWS ? 0 : this.#lookedAt + BUSY_PAUSE_MS - performance.now();
  }

  readonly lookAtNewRows: Look<G> = async ({ run }) => {
    const { groups, rows, now } = await run(
      listNewGroups<G>(this.#queue.name, this.#seenUntil - COMMIT_MICROS, MAX_ROWS),
    );
    [this.#seenUntil, this.#lookedAt, this.#lastRows] = [now, performance.now(), rows];
    // The newest rows were not reached.
    if (rows >= MAX_ROWS && this.#isListingCheap) this.wantListing();
    return groups;
  };

  #takePage({ groups, last, now, tookMs }: GroupPage<G>): readonly G[] {
    const listing = this.#listing;
    if (!listing) return groups;
    if (!listing.after) [this.#seenUntil, this.#lookedAt] = [now, performance.now()];
    listing.tookMs += tookMs;
    if (last) listing.after = this.#nextPosition(last);
    else {
      const { factor, minMs, maxMs } = LISTING_PAUSE;
      this.#nextListingAt = performance.now() + Math.min(Math.max(minMs, factor * listing.tookMs), maxMs);
      this.#isListingCheap = factor * listing.tookMs <= maxMs / 2 && !listing.after;
      this.#listing = undefined;
    }
    return groups;
  }

  #nextPosition(last: readonly string[]): readonly string[] {
    const type = this.#typeAt(last);
    if (this.#isFull(type) && !this.#leftAt.has(type)) this.#leftAt.set(type, last);
    return this.#queue.hasType(last) && !this.#leftAt.has(type) ? last : positionPast(last, this.#queue.typeParts);
  }

  #restOf(type: string, after: readonly string[]): Look<G> {
    return async ({ run }) => {
      const { groups, last } = await run(listGroups<G>(this.#queue.name, after));
      if (last && this.#typeAt(last) === type) this.#leftAt.set(type, last);
      else this.#leftAt.delete(type);
      return groups;
    };
  }

  #typeAt(position: readonly string[]): string {
    return position.slice(0, this.#queue.typeParts).join('\n');
  }
}

/** The position just past all groups whose first `length` parts are those of `last`. */
export function positionPast(last: readonly string[], length: number): string[] {
  return [...last.slice(0, length - 1), `${last[length - 1]}\x01`, '', '-9223372036854775808'];
}
