import { errorFields } from '../common/log.ts';
import { isDueAgain, type RunContext } from '../common/run-context.ts';
import type { Provider } from '../providers/provider.ts';
import type { Routes } from '../routing/routes.ts';
import { createStoredJob } from '../routing/stored-job.ts';
import { type Leased, MAX_LEASED_BYTES } from '../store/db/leases.ts';
import { type RawEvent, rawEventOf } from '../store/events/event.ts';
import * as sql from '../store/events/queue.ts';
import type { AttemptParts, Attempts } from './attempts.ts';
import { Coalescer } from './coalescer.ts';
import { FairShare } from './fair-share.ts';
import { crashVerdict, type Quarantine } from './quarantine.ts';
import { MAX_BATCH_BYTES } from './queue.ts';

/** How long events are left in the table after their lock was found in other hands. */
const REFUSED_PAUSE_MS = 500;

/** How long a leased event waits for its key before it is put back. Behind the worker's own events, it waits longer. */
const WAIT_MS = { behindOthers: 500, behindOwn: 3000 };

export interface StoredEventParts extends Pick<AttemptParts, 'db' | 'log' | 'wake'> {
  readonly sources: ReadonlyMap<string, Provider>;
  readonly routes: Routes;
  readonly attempts: Attempts;
  readonly quarantine: Quarantine;
  readonly leaseMs: number;
  readonly onAlertStored: () => void;
}

/** `locks` is empty until the event's key functions have run, and again once it has its outcome. */
type LeasedEvent = Leased & { readonly event: RawEvent; locks: readonly string[] };

/** One event, or a batch of one type. If a batch breaks up, its parts run one after another. */
interface Lease {
  readonly type: string;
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
  readonly #parts: StoredEventParts;
  readonly #fairShare = new FairShare();
  readonly #putBacks: Coalescer<sql.PutBack & { event: RawEvent }, void>;
  #leases: ReadonlySet<Lease> = new Set();

  constructor(parts: StoredEventParts) {
    this.#parts = { ...parts, leaseMs: Math.min(parts.leaseMs, sql.EVENT_LEASE_MS) };
    this.#putBacks = new Coalescer(parts.db, (slot, all) => slot.run(sql.putEventsBack(all)).then(() => []), 'spare');
  }

  take(leases: ReadonlySet<Lease>, context: RunContext): AsyncIterable<Lease> {
    this.#leases = leases;
    return this.#fairShare.take({
      capacity: context.concurrency,
      groups: this.#parts.routes.typeCount(),
      running: () => [...new Map([...leases].map((lease) => [lease.sharedLock ?? lease, lease.type])).values()],
      lease: (limit, exceptTypes) => this.#lease(limit, exceptTypes, context),
      wake: () => this.#parts.wake('events'),
    });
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

  #held(): LeasedEvent[] {
    return [...this.#leases].flatMap(({ events }) => events);
  }

  #sharesCapacity(lease: Lease): boolean {
    return !!lease.sharedLock && [...this.#leases].some((one) => one !== lease && one.sharedLock === lease.sharedLock);
  }

  async #lease(limit: number, exceptTypes: readonly string[], context: RunContext): Promise<Lease[]> {
    const { db, log, routes, quarantine, leaseMs } = this.#parts;
    if (routes.typeCount() === 0 || quarantine.isOccupied) return [];
    const refused = this.#refusedAt;
    for (const [lock, at] of refused) if (isDueAgain(at, REFUSED_PAUSE_MS, context)) refused.delete(lock);
    const held = this.#held();
    const busyLocks = [...new Set([...held.flatMap(({ locks }) => locks), ...refused.keys()])];
    const terms = { busyLocks, exceptTypes, leaseMs, postponedBefore: context.drainStart?.database };

    async function leaseEvents(patterns: sql.TypePattern[], limit: number, maxBytes: number): Promise<LeasedEvent[]> {
      const heldBytes = held.reduce((sum, { event }) => sum + event.body.length, 0);
      const freeBytes = Math.min(maxBytes, MAX_LEASED_BYTES - heldBytes);
      const rows = await db.run(sql.leaseDueEvents({ ...terms, patterns, limit, freeBytes }));
      const events = rows.map((row) => ({ event: rawEventOf(row), crashes: row.crashes, locks: [] }));
      held.push(...events);
      return events;
    }

    const firsts = await leaseEvents(routes.patterns(), limit, MAX_LEASED_BYTES);
    const leases: Lease[] = [];
    for (const { event } of firsts) {
      const { source, type } = event;
      const size = routes.find(source, type)?.batch ?? 1;
      const name = sql.typeName(event);
      if (size > 1 && leases.some((lease) => lease.type === name)) continue;
      const events = firsts.filter((one) => (size > 1 ? sql.typeName(one.event) === name : one.event === event));
      const room = firsts.length < limit ? 0 : events.length * (size - 1);
      const filling = room > 0 ? leaseEvents([{ source, type, prefix: false }], room, MAX_BATCH_BYTES) : undefined;
      // What is leased already must run, whatever becomes of the rest.
      const more = await filling?.catch((error) => void log.warn(errorFields(error), 'A batch could not be filled.'));
      events.push(...(more ?? []));
      while (events.length > 0) leases.push({ type: name, events: events.splice(0, size), busyLocks });
    }
    return leases;
  }

  async #attempt(leased: LeasedEvent, lease: Lease, { signal, concurrency }: RunContext): Promise<void> {
    const { sources, routes, attempts, wake, onAlertStored } = this.#parts;
    const { event } = leased;
    const start = performance.now();
    const job = await createStoredJob(routes, event, sources.get(event.source) as Provider, crashVerdict(leased));
    const { locks, once } = job.keys;
    if (leased === lease.events[0]) lease.sharedLock = locks.find((lock) => lock !== once);
    const isBehindOwn = this.#sharesCapacity(lease);
    if (leased === lease.events[0] && isBehindOwn) wake('events');
    const busyLock = locks.find((lock) => lease.busyLocks.includes(lock));
    if (busyLock !== undefined) return this.#putBacks.add({ event, lock: busyLock });

    leased.locks = locks;
    // A lease that took the last of a drain's budget still runs, or drains with a short one would never finish anything.
    const stop = signal.aborted && !isBehindOwn ? undefined : signal;
    const worker = { lease, concurrency, signal: stop, maxWaitMs: WAIT_MS[isBehindOwn ? 'behindOwn' : 'behindOthers'] };
    const outcome = await attempts.run(job, { worker }).finally(() => {
      leased.locks = [];
    });
    if (outcome.kind === 'blocked') return this.#putBack(event, outcome.lock);
    const isFailed = outcome.kind === 'settled' && outcome.state.status === 'failed';
    if (isFailed || !('state' in outcome)) this.#fairShare.noteFailure(sql.typeName(event), performance.now() - start);
    if (isFailed) onAlertStored();
  }

  #putBack(event: RawEvent, lock: string | undefined): Promise<void> {
    const isRefused = lock !== undefined && !this.#held().some(({ locks }) => locks.includes(lock));
    if (isRefused) this.#refusedAt.set(lock, performance.now());
    if (isRefused) this.#refusals++;
    // To the end, so that however many locks are in other hands, the events behind them get to run.
    return this.#putBacks.add({ event, lock, toEnd: isRefused });
  }
}
