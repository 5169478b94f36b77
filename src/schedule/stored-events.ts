import type { Blocked, Outcome } from '../attempt/job.ts';
import { errorFields } from '../common/log.ts';
import { isDueAgain, type RunContext } from '../common/run-context.ts';
import { describeStored } from '../providers/describe-stored.ts';
import type { Provider } from '../providers/provider.ts';
import { createJob, jobThatCannotRun, routeEvent } from '../routing/create-job.ts';
import type { Routes } from '../routing/routes.ts';
import { type Leased, MAX_LEASED_BYTES } from '../store/db/leases.ts';
import { byEventId, type RawEvent, rawEventOf } from '../store/events/event.ts';
import * as queue from '../store/events/queue.ts';
import type { AttemptParts, Attempts } from './attempts.ts';
import { Coalescer } from './coalescer.ts';
import { FairShare, type Share } from './fair-share.ts';
import { crashVerdict, type Quarantine } from './quarantine.ts';
import { MAX_BATCH, MAX_BATCH_BYTES } from './queue.ts';

/** How long events are left in the table after their lock was found in other hands. */
const REFUSED_PAUSE_MS = 500;

export interface StoredEventParts extends Pick<AttemptParts, 'db' | 'log' | 'wake'> {
  readonly sources: ReadonlyMap<string, Provider>;
  readonly routes: Routes;
  readonly attempts: Attempts;
  readonly quarantine: Quarantine;
  readonly leaseMs: number;
  readonly onAlertStored: () => void;
}

interface LeasedEvent extends Leased {
  readonly event: RawEvent;
  /** Known once its key functions have run. */
  locks: readonly string[];
}

/** The events that were leased for one transaction: one, or a batch. Each is deleted when it has its outcome. */
interface Lease {
  readonly events: Set<LeasedEvent>;
  readonly type: string;
  readonly capacity: number;
  /** The query left out older events that wait for these, so a newer one must not go ahead of them. */
  readonly busyLocks: ReadonlySet<string>;
}

/** The worker's side of the queue: leases `pending` events that are due, as far as there is capacity to run them. */
export class StoredEvents {
  readonly name = 'events';
  /** How often a lock has been found in other hands. */
  refusals = 0;
  /** When each such lock was last found so. */
  readonly refusedLocks: Map<string, number> = new Map();
  readonly #parts: StoredEventParts;
  readonly #leaseMs: number;
  readonly #fairShare = new FairShare();
  readonly #putBacks: Coalescer<{ event: RawEvent; lock: string | undefined; toEnd: boolean }, never>;
  #leases: ReadonlySet<Lease> = new Set();

  constructor(parts: StoredEventParts) {
    this.#parts = parts;
    this.#leaseMs = Math.min(parts.leaseMs, queue.EVENT_LEASE_MS);
    this.#putBacks = new Coalescer(
      parts.db,
      async (slot, all) => {
        const [first, ...rest] = all
          .toSorted(byEventId)
          .map((one) => queue.putEventBack(one.event, one.lock, one.toEnd));
        if (first) await slot.transaction(({ commit }) => commit(first, ...rest));
        return [];
      },
      'urgent',
    );
  }

  take(leases: ReadonlySet<Lease>, context: RunContext): AsyncIterable<Lease> {
    this.#leases = leases;
    const patterns = this.#parts.routes.patterns();
    const groups = patterns.some(({ prefix }) => prefix) ? Number.POSITIVE_INFINITY : patterns.length;
    const usage = { capacity: context.concurrency, groups, running: () => this.#active().map(({ type }) => type) };
    return this.#fairShare.take(usage, (share) => this.#lease(patterns, share, context));
  }

  /** Resolves to whether there is now room for more. */
  async run(lease: Lease, context: RunContext): Promise<boolean> {
    const { db, quarantine } = this.#parts;
    let hasMadeRoom = false;
    const runs = [...lease.events].map((leased) => {
      const markAlone = () => db.run(queue.markEventAlone(leased.event, this.#leaseMs), 'urgent');
      return quarantine
        .run(leased, context.signal, markAlone, () => this.#attempt(leased, lease, context))
        .finally(() => {
          const before = lease.events.size === 1 ? this.#active().length : 0;
          lease.events.delete(leased);
          hasMadeRoom = before > 0 && this.#active().length < before;
        });
    });
    await Promise.allSettled(runs);
    await Promise.all(runs);
    return hasMadeRoom;
  }

  /** The leases that use capacity. One that waits for an earlier lease's lock uses none, so other keys go on. */
  #active(): Lease[] {
    const seen = new Set<string>();
    return [...this.#leases].filter(({ events }) => {
      const [first] = events;
      const isActive = first?.locks.every((lock) => !seen.has(lock));
      for (const { locks } of events) for (const lock of locks) seen.add(lock);
      return isActive;
    });
  }

  async #lease(patterns: queue.TypePattern[], share: Share, context: RunContext): Promise<Lease[]> {
    const { db, log, routes, quarantine } = this.#parts;
    if (patterns.length === 0 || quarantine.isOccupied) return [];
    for (const [lock, at] of this.refusedLocks)
      if (isDueAgain(at, REFUSED_PAUSE_MS, context)) this.refusedLocks.delete(lock);
    const held = [...this.#leases].flatMap(({ events }) => [...events]);
    const busyLocks = new Set([...held.flatMap(({ locks }) => locks), ...this.refusedLocks.keys()]);
    const terms = { busyLocks: [...busyLocks], leaseMs: this.#leaseMs, postponedBefore: context.drainStart?.database };
    const leaseRows = async (
      wanted: Pick<queue.EventsWanted, 'patterns' | 'exceptTypes' | 'limit'>,
      maxBytes: number,
    ) => {
      const freeBytes = Math.min(
        maxBytes,
        held.reduce((left, { event }) => left - event.body.length, MAX_LEASED_BYTES),
      );
      const rows = await db.run(queue.leaseDueEvents({ ...terms, ...wanted, freeBytes }));
      const events = rows.map((row): LeasedEvent => ({ event: rawEventOf(row), crashes: row.crashes, locks: [] }));
      held.push(...events);
      return events;
    };

    const firsts = await leaseRows({ patterns, exceptTypes: share.exceptGroups, limit: share.limit }, MAX_LEASED_BYTES);
    const routeOf = ({ event }: LeasedEvent) => routes.find(event.source, event.type);
    const batches = firsts.filter((one) => routeOf(one)?.batch === 1).map((one) => [one]);
    for (const route of new Set(firsts.map(routeOf))) {
      if (route?.batch === 1) continue;
      const events = firsts.filter((one) => routeOf(one) === route);
      const size = Math.min(route?.batch ?? 1, MAX_BATCH);
      // Only these very types, since a wildcard would also match events that a more specific handler runs.
      const sameTypes = events.map(({ event: { source, type } }) => ({ source, type, prefix: false }));
      const wanted = { patterns: sameTypes, exceptTypes: [], limit: events.length * (size - 1) };
      try {
        if (firsts.length === share.limit) events.push(...(await leaseRows(wanted, MAX_BATCH_BYTES)));
      } catch (error) {
        log.warn(errorFields(error), 'The worker could not fill its batches, and runs the events that it has.');
      }
      while (events.length > 0) batches.push(events.splice(0, size));
    }
    const typeOf = ([first]: LeasedEvent[]) => queue.typeName((first as LeasedEvent).event);
    return batches.map((batch) => ({
      events: new Set(batch),
      type: typeOf(batch),
      capacity: share.capacity,
      busyLocks,
    }));
  }

  async #attempt(leased: LeasedEvent, lease: Lease, { signal }: RunContext): Promise<void> {
    const { sources, routes, attempts, wake, onAlertStored } = this.#parts;
    const { event } = leased;
    const start = performance.now();
    const provider = sources.get(event.source) as Provider;
    const verdict = crashVerdict(leased);
    // What kills a worker may be the mere reading of the event.
    const job = verdict
      ? jobThatCannotRun('worker', routeEvent(routes, event, provider), verdict)
      : await createJob('worker', routeEvent(routes, event, provider, describeStored(event, provider)));

    leased.locks = job.keys.locks;
    const [first] = lease.events;
    if (leased === first && leased.locks.length > 0 && !this.#active().includes(lease)) wake('events');
    const busyLock = leased.locks.find((lock) => lease.busyLocks.has(lock));
    if (busyLock !== undefined) return this.#putBacks.add({ event, lock: busyLock, toEnd: false });

    const outcome = await attempts.run(job, { worker: { signal, concurrency: lease.capacity } });
    if (outcome.kind === 'blocked') return this.#putBack(leased, outcome);
    if (hasFailed(outcome)) this.#fairShare.noteFailure(queue.typeName(event), performance.now() - start);
    if (outcome.kind === 'settled' && outcome.state.status === 'failed') onAlertStored();
  }

  #putBack(leased: LeasedEvent, { lock }: Blocked): Promise<void> {
    leased.locks = [];
    const isHeld = ({ events }: Lease) => [...events].some(({ locks }) => locks.includes(lock as string));
    const isRefused = lock !== undefined && ![...this.#leases].some(isHeld);
    if (isRefused) this.refusedLocks.set(lock, performance.now());
    if (isRefused) this.refusals++;
    // To the end, so that however many locks are in other hands, the events behind them get to run.
    return this.#putBacks.add({ event: leased.event, lock, toEnd: isRefused });
  }
}

function hasFailed(outcome: Outcome): boolean {
  return outcome.kind === 'settled' ? outcome.state.status === 'failed' : outcome.kind !== 'duplicate';
}
