import { backgroundTimer } from '../common/deadline.ts';
import type { RunContext } from '../common/run-context.ts';
import { DEFAULT_TENANT } from '../common/tenant.ts';
import type { Database } from '../store/db/database.ts';
import type { Group, LeaseAnswer } from '../store/db/leases.ts';
import type { Query } from '../store/db/query.ts';
import type { Transaction } from '../store/db/transaction.ts';
import { type DueGroup, DueGroups, firstDueAt, type Share } from './due-groups.ts';
import { FairShare, type Plan, type Usage } from './fair-share.ts';
import { GroupFinder, type ListedQueue, type Look } from './group-finder.ts';

/** What differs between the queue of events and that of messages. */
export interface LeasedQueue<G> extends ListedQueue {
  /** `undefined` for a group that this worker cannot run. */
  readonly identify: (group: G) => { readonly type: string; readonly name: string } | undefined;
  /** Asks for another call of `take`. */
  readonly wake: () => void;
}

/** The worker's state at one moment, for one trip to the database. */
export interface Round<G, Row, Item> extends Usage<G> {
  readonly isReady: (group: G) => boolean;
  /** Only the first lease of a round may take large rows, or together they could take more bytes than are free. */
  readonly lease: (group: G, items: number, from: number, isFirst: boolean) => Query<LeaseAnswer<Row>>;
  readonly itemsOf: (group: G, answer: LeaseAnswer<Row>, items: number) => Item[];
}

/**
 * Leases a worker's next items. It remembers which groups have due rows and where each one's begin, so the cost of a lease
 * does not depend on what else is in the table.
 */
export class Leasing<G extends Group> {
  readonly #db: Database;
  readonly #queue: LeasedQueue<G>;
  readonly #finder: GroupFinder<G>;
  readonly #groups = new DueGroups<G>();
  readonly #fairShare = new FairShare();
  /** Added between rounds, since a lease that is under way may have found their group empty. */
  readonly #expected: G[] = [];
  #expectsNewRows = false;
  /** A process that only works never calls its `secret` function, and so may not know that it has tenants. */
  #hasSeenTenant = false;
  #wakeTimer: NodeJS.Timeout | undefined;

  constructor(db: Database, queue: LeasedQueue<G>) {
    this.#db = db;
    this.#queue = queue;
    this.#finder = new GroupFinder(queue, (type) => this.#groups.isFull(type));
  }

  /** How many tenants are known to have rows that are due. */
  get dueTenants(): number {
    return this.#groups.tenantCount;
  }

  noteFailure(share: Share, tookMs: number): void {
    this.#fairShare.noteFailure(share, tookMs);
  }

  /** For a row that this worker has put back. */
  expect(group: G): void {
    this.#expected.push(group);
  }

  /** For a commit of this process. Rows that are not new, as after a retry, can only be found by a full listing. */
  expectRows(areNew: boolean): void {
    if (areNew) this.#expectsNewRows = true;
    else this.#finder.wantListing();
  }

  /** The caller starts each item before it asks for the next. `nextRound` gives `undefined` if nothing may be leased. */
  async *take<Row, Item extends { readonly dueAt: number }>(
    context: RunContext,
    nextRound: () => Round<G, Row, Item> | undefined,
  ): AsyncIterable<Item> {
    const start = performance.now();
    /** Groups whose rows could not be had just now. */
    const tried = new Set<DueGroup<G>>();
    const planFor = (round: Round<G, Row, Item>) =>
      this.#fairShare.plan(
        this.#groups,
        this.#hasSeenTenant ? { ...round, hasTenants: true } : round,
        (due) => !tried.has(due) && round.isReady(due.group),
      );
    let hasLooked = false;
    clearTimeout(this.#wakeTimer);

    for (let round = nextRound(); round && round.running.length < round.capacity; round = nextRound()) {
      this.#add(this.#expected.splice(0), false);
      let plan = planFor(round);
      const isIdle = plan.counts.size === 0;
      // A drain may end only if a listing that is as new as this call has found nothing.
      const mayEnd = context.drainStart && isIdle && round.running.length === 0;
      const page = this.#finder.nextPage(context, mayEnd ? start : undefined);
      const isUrgent = plan.leavesSharedRoom && !hasLooked && (this.#expectsNewRows || round.running.length === 0);
      const waitMs = this.#finder.waitMs(isUrgent);
      const isLookDue: boolean = waitMs <= 0 && !(hasLooked && isIdle);
      const look: Look<G> | undefined = page ?? (isLookDue ? this.#finder.lookAtNewRows : undefined);
      if (!look && isIdle) {
        if (!hasLooked && waitMs > 0) this.#wakeTimer = backgroundTimer(this.#queue.wake, waitMs + 1);
        return;
      }
      hasLooked ||= look !== undefined;
      if (look && !page) this.#expectsNewRows = false;

      const answers = await this.#inTransaction(async (transaction) => {
        if (look) {
          this.#add(await look(transaction), look === page);
          this.#add(this.#expected.splice(0), false);
          round = nextRound();
          if (round) plan = planFor(round);
        }
        return round && plan.counts.size > 0 ? transaction.runAll(leasesOf(plan, round), true) : [];
      });
      const items: Item[] = [];
      for (const [index, [due, count]] of [...plan.counts].slice(0, answers.length).entries()) {
        const answer = answers[index] as LeaseAnswer<Row>;
        // Its rows may be large, so it keeps its turn, and comes first in a later round.
        if (index > 0 && answer.rows.length === 0 && answer.dueAts.length > 0) continue;
        // Groups that give nothing would only be listed again and again.
        if (this.#groups.update(due, answer) && answer.rows.length > 0) this.#finder.wantListing();
        items.push(...(round?.itemsOf(due.group, answer, count) ?? []));
        if (answer.rows.length === 0) tried.add(due);
      }
      if (items.length > 0) tried.clear();
      yield* items.sort((a, b) => a.dueAt - b.dueAt);
      if (context.signal.aborted) return;
    }
  }

  #inTransaction<T>(work: (transaction: Transaction<unknown>) => Promise<T>): Promise<T> {
    return this.#db.withSlot((slot) => slot.transaction(work));
  }

  /** A full type takes in only a listing's page, since the listing has moved past those groups. */
  #add(groups: readonly G[], isPage: boolean): void {
    for (const group of groups) {
      this.#hasSeenTenant ||= group.tenant !== DEFAULT_TENANT;
      const { type, name = '' } = this.#queue.identify(group) ?? {};
      if (type !== undefined && (isPage || !this.#groups.isFull(type))) this.#groups.add(group, type, name);
    }
  }
}

function leasesOf<G, Row>({ counts }: Plan<G>, { lease }: Round<G, Row, unknown>): Query<LeaseAnswer<Row>>[] {
  return [...counts].map(([due, items], index) => lease(due.group, items, firstDueAt(due), index === 0));
}
