import { changesOf } from '../attempt/earlier-records.ts';
import { mayRunFor } from '../attempt/job.ts';
import { errorFields } from '../common/log.ts';
import { isDueAgain, type RunContext } from '../common/run-context.ts';
import type { Provider } from '../providers/provider.ts';
import type { Route } from '../routing/route.ts';
import type { Routes } from '../routing/routes.ts';
import { createStoredJob } from '../routing/stored-job.ts';
import { type LeaseAnswer, type Leased, MAX_LEASED_BYTES } from '../store/db/leases.ts';
import { outdatedSetup } from '../store/events/cut-overs.ts';
import { type RawEvent, type RawRow, rawEventOf } from '../store/events/event.ts';
import { lockName } from '../store/events/keys.ts';
import * as sql from '../store/events/queue.ts';
import { BACKLOG } from '../store/migrations/002-tenants/actions.ts';
import type { AttemptParts, Attempts } from './attempts.ts';
import { Coalescer } from './coalescer.ts';
import type { Share } from './due-groups.ts';
import { LeaseSizes } from './lease-sizes.ts';
import { Leasing, type Round } from './leasing.ts';
import { crashVerdict, type Quarantine } from './quarantine.ts';

/** How long events are left in the table after their lock was found in other hands. */
const REFUSED_PAUSE_MS = 500;

/** How long a leased event waits for its key before it is put back. Behind the worker's own events, it waits longer. */
const WAIT_MS = { behindOthers: 500, behindOwn: 3000 };

export interface StoredEventParts extends Pick<AttemptParts, 'db' | 'log' | 'wake' | 'sources' | 'cutOvers'> {
  readonly routes: Routes;
  readonly attempts: Attempts;
  readonly quarantine: Quarantine;
  readonly leaseMs: number;
  readonly onAlertStored: () => void;
}

/** `locks` is empty until the event's key functions have run, and again once it has its outcome. */
type LeasedEvent = Leased & { readonly event: RawEvent; locks: readonly string[] };

/** Events of one group that use one unit of capacity. They run as a batch, or else one after another. */
interface Lease extends Share {
  readonly group: sql.EventGroup;
  readonly dueAt: number;
  readonly events: readonly LeasedEvent[];
  /** The query left out older events that wait for these, so a newer one must not go ahead of them. */
  readonly busyLocks: readonly string[];
  /** The first event's `lock` or `latest` key. Leases with the same one run one by one, so they use one unit of capacity. */
  sharedLock?: string | undefined;
}

/** The worker's side of the queue: leases `pending` events that are due, as far as there is capacity to run them. */
export class StoredEvents {
  readonly name = 'events';
  /** When each lock was last found in other hands, and how often that has happened. */
  readonly #refusedAt = new Map<string, number>();
  #refusals = 0;
  /** The lock of each event that is being put back. */
  readonly #returning: (string | undefined)[] = [];
  readonly #parts: StoredEventParts;
  readonly #leasing: Leasing<sql.EventGroup>;
  readonly #sizes = new LeaseSizes();
  readonly #outdatedSources = new Set<string>();
  readonly #putBacks: Coalescer<sql.PutBack & { event: RawEvent }, void>;
  #leases: ReadonlySet<Lease> = new Set();

  constructor(parts: StoredEventParts) {
    this.#parts = { ...parts, leaseMs: Math.min(parts.leaseMs, sql.EVENT_LEASE_MS) };
    this.#putBacks = new Coalescer(
      parts.db,
      (slot, all) => slot.transaction(({ runAll }) => runAll(sql.putEventsBack(all), true)).then(() => []),
      'spare',
    );
    this.#leasing = new Leasing(parts.db, {
      name: 'event',
      identify(group) {
        const route = parts.routes.find(group.source, group.type);
        if (!route || !mayRunFor(route, group.handler)) return undefined;
        return { type: typeOf(group), name: JSON.stringify([group.handler, group.waitsFor]) };
      },
      typeParts: 2,
      hasType: ([source, type]) => !!parts.routes.find(source as string, type as string),
      wake: () => parts.wake('events'),
    });
  }

  take(leases: ReadonlySet<Lease>, context: RunContext): AsyncIterable<Lease> {
    this.#leases = leases;
    return this.#leasing.take(context, () => this.#nextRound(context));
  }

  expectRows(areNew: boolean): void {
    this.#leasing.expectRows(areNew);
  }

  /** Lets `round` try every lock afresh. Resolves to whether it found one in other hands. */
  async isRefusedDuring(round: () => Promise<void>): Promise<boolean> {
    const before = this.#refusals;
    this.#refusedAt.clear();
    await round();
    return this.#refusals > before;
  }

  /** Resolves to whether there is now room for more. */
  async run(lease: Lease, context: RunContext): Promise<boolean> {
    const { db, quarantine, leaseMs } = this.#parts;
    const runs = lease.events.map((leased) => {
      const markAlone = () => db.run(sql.markEventAlone(leased.event, leaseMs), 'urgent');
      return quarantine.run(leased, context.signal, markAlone, () => this.#attempt(leased, lease, context));
    });
    await Promise.allSettled(runs);
    const hasMadeRoom = !this.#sharesCapacity(lease);
    lease.sharedLock = undefined;
    await Promise.all(runs);
    return hasMadeRoom;
  }

  /** A group is leased from only if it has one. */
  #routeOf({ source, type }: sql.EventGroup): Route {
    return this.#parts.routes.find(source, type) as Route;
  }

  #held(): LeasedEvent[] {
    return [...this.#leases].flatMap(({ events }) => events);
  }

  #sharesCapacity(lease: Lease): boolean {
    return !!lease.sharedLock && [...this.#leases].some((one) => one !== lease && one.sharedLock === lease.sharedLock);
  }

  #nextRound(context: RunContext): Round<sql.EventGroup, RawRow & Leased, Lease> | undefined {
    const { routes, sources, quarantine, cutOvers, leaseMs } = this.#parts;
    if (routes.typeCount() === 0 || quarantine.isOccupied) return undefined;
    const refused = this.#refusedAt;
    for (const [lock, at] of refused) if (isDueAgain(at, REFUSED_PAUSE_MS, context)) refused.delete(lock);
    const held = this.#held();
    const busyLocks = [...new Set([...held.flatMap(({ locks }) => locks), ...refused.keys()])];
    // An event that is on its way back must not be overtaken now that its lock is free. Its return asks for another round.
    if (this.#returning.some((lock) => lock !== undefined && !busyLocks.includes(lock))) return undefined;
    const freeBytes = held.reduce((left, { event }) => left - event.body.length, MAX_LEASED_BYTES);
    return {
      capacity: context.concurrency,
      types: routes.typeCount(),
      hasTenants: cutOvers.hasTenants,
      running: [...new Map([...this.#leases].map((lease) => [lease.sharedLock ?? lease, lease])).values()],
      isBacklog: ({ waitsFor }) => waitsFor === BACKLOG,
      isReady: ({ waitsFor }) => waitsFor === null || !busyLocks.includes(waitsFor),
      lease: (group, leases, from, isFirst) =>
        sql.leaseEvents(group, changesOf(sources.get(group.source) as Provider), {
          from,
          limit: leases * this.#sizes.sizeFor(this.#routeOf(group), context.concurrency, this.#leasing.dueTenants),
          leaseMs,
          freeBytes: isFirst ? freeBytes : 0,
          postponedBefore: context.drainStart?.database,
        }),
      itemsOf: (group, answer, count) => this.#leasesOf(group, answer, count, busyLocks),
    };
  }

  #leasesOf(group: sql.EventGroup, answer: LeaseAnswer<RawRow & Leased>, count: number, busyLocks: string[]): Lease[] {
    const { tenant, source } = group;
    if (answer.isOutdated && !this.#outdatedSources.has(source)) {
      this.#outdatedSources.add(source);
      this.#parts.log.error(
        { source, ...errorFields(outdatedSetup()) },
        "This worker leaves the source's events to others.",
      );
    }
    const left = answer.rows.map((row) => ({
      event: rawEventOf(row),
      crashes: row.crashes,
      dueAt: row.dueAt,
      locks: [],
    }));
    const { batch } = this.#routeOf(group);
    const leases: Lease[] = [];
    for (let first = left[0]; first; first = left[0]) {
      // Batches are filled. Other events are spread over all `count` leases, so that as many as possible run at once.
      const size = batch > 1 ? batch : Math.ceil(left.length / (count - leases.length));
      leases.push({ tenant, type: typeOf(group), group, dueAt: first.dueAt, events: left.splice(0, size), busyLocks });
    }
    return leases;
  }

  async #attempt(leased: LeasedEvent, lease: Lease, { signal, concurrency }: RunContext): Promise<void> {
    const { sources, routes, attempts, wake, onAlertStored } = this.#parts;
    const { event } = leased;
    const start = performance.now();
    const job = await createStoredJob(routes, event, sources.get(event.source) as Provider, crashVerdict(leased));
    const { locks, once } = job.keys;
    const route = this.#routeOf(lease.group);
    const position = lease.events.indexOf(leased);
    if (position === 0)
      lease.sharedLock = locks.find((lock) => once === undefined || lock !== lockName(event.tenant, once));
    const isBehindOwn = this.#sharesCapacity(lease);
    if (position === 0 && isBehindOwn) wake('events');
    const busyLock = locks.find((lock) => lease.busyLocks.includes(lock));
    if (busyLock !== undefined) return this.#putBack(leased, lease, busyLock, false);

    leased.locks = locks;
    // A lease that took the last of a drain's budget still gets one transaction, or a short budget would finish nothing.
    const stop = signal.aborted && !isBehindOwn && position < route.batch ? undefined : signal;
    const worker = { lease, concurrency, signal: stop, maxWaitMs: WAIT_MS[isBehindOwn ? 'behindOwn' : 'behindOthers'] };
    const outcome = await attempts.run(job, { worker }).finally(() => {
      leased.locks = [];
    });
    this.#sizes.noteEvent(route, (performance.now() - start) / (position + 1), event.body.length);
    if (outcome.kind === 'blocked') return this.#putBack(leased, lease, outcome.lock, this.#noteRefusal(outcome.lock));
    // A cut-over has moved the row to another key, where it is due afresh and has no lease.
    if (outcome.kind === 'busy') return this.#leasing.expectRows(true);
    const isFailed = outcome.kind === 'settled' && outcome.state.status === 'failed';
    if (isFailed || !('state' in outcome)) this.#leasing.noteFailure(lease, performance.now() - start);
    if (isFailed) onAlertStored();
  }

  /** Returns whether the lock is in other hands than this worker's. */
  #noteRefusal(lock: string | undefined): boolean {
    if (lock === undefined || this.#held().some(({ locks }) => locks.includes(lock))) return false;
    this.#refusedAt.set(lock, performance.now());
    this.#refusals++;
    return true;
  }

  /** An event whose lock is in other hands goes `toEnd`, so that however many such locks there are, those behind get to run. */
  async #putBack(
    { event, dueAt }: LeasedEvent,
    { group }: Lease,
    lock: string | undefined,
    toEnd: boolean,
  ): Promise<void> {
    // An event of a bulk retry would otherwise count as live work, and be older than all of that.
    const waitsFor = lock ?? (group.waitsFor === BACKLOG ? BACKLOG : undefined);
    this.#returning.push(lock);
    try {
      await this.#putBacks.add({ event, lock: waitsFor, toEnd });
      this.#leasing.expect({ ...group, waitsFor: waitsFor ?? null, dueAt });
    } finally {
      this.#returning.splice(this.#returning.indexOf(lock), 1);
      if (this.#returning.length === 0) this.#parts.wake('events');
    }
  }
}

const typeOf = ({ source, type }: sql.EventGroup) => `${source}\n${type}`;
