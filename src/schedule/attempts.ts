import { within } from '../common/deadline.ts';
import { HookonceError } from '../common/errors.ts';
import { isLockTimeout } from '../common/sql-state.ts';
import type { Isolation } from '../guard/isolation.ts';
import { EVENT_LEASE_MS, putEventBack } from '../store/events/queue.ts';
import { eventName, isFinished, type StoredState } from '../store/events/event.ts';
import { beginShared } from '../store/db/transaction-settings.ts';
import { Batches } from './scheduler.ts';
import { whileRunning } from '../attempt/claim-run-finish.ts';
import { createJob, type Routed } from '../routing/create-job.ts';
import { FinishedEvents } from './finished-events.ts';
import { Groups } from './coalescer.ts';
import type { Blocked, Job, Outcome, Route, Runtime } from '../attempt/job.ts';
import { onceKeys } from '../attempt/keys.ts';
import { LockQueue } from './queue.ts';
import { observeAttempt } from './observe-attempt.ts';
import { runAttempt } from '../attempt/run-attempt.ts';
import type { Work } from '../attempt/run-handler.ts';
import { type OnceOutcome, runOnce } from '../attempt/run-once.ts';
import { storeArrivals } from './store-arrivals.ts';

/** How long a copy waits for the attempt that is running, and a delivery for its locks. The worker has other work. */
const PATIENCE_MS = { busy: 1000, blocked: 2000 };

/** `hooks.once` outwaits a holder that takes all of its time. */
const ONCE_MARGIN_MS = 2000;

interface Flight {
  /** Resolves when the handler starts, with the event's record if it has one. */
  readonly running: Promise<StoredState | null>;
  readonly outcome: Promise<Outcome | Blocked>;
}

/**
 * The attempts of this process. Copies of one event share an attempt, so however many arrive they use one connection
 * between them. This only saves work: between processes, and in the end, the database decides.
 */
export class Attempts {
  readonly #runtime: Runtime;
  readonly #flights = new Map<string, Flight>();
  readonly #locks = new LockQueue();
  readonly #batches = new Map<Route, Batches>();
  readonly #finished: FinishedEvents;
  readonly #stores: Groups<Outcome>;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.#finished = new FinishedEvents(runtime.db);
    this.#stores = new Groups(runtime.db, (slot, members) =>
      storeArrivals(runtime, slot, members, { settings: beginShared }),
    );
  }

  async run(job: Job): Promise<Outcome | Blocked> {
    const key = eventName(job.event);
    const flight = this.#flights.get(key);
    // The worker's event may have come due because that very attempt has just failed, so it looks for itself.
    if (flight && job.by !== 'worker') return follow(flight);
    const outcome = await (flight ? observeAttempt(this.#runtime, job, this.#runAlone) : this.#lead(key, job));
    if (outcome.kind === 'settled' && outcome.callbacks) await this.#runtime.afterCommit.run(outcome.callbacks);
    return outcome;
  }

  /** Does with an event that has arrived what its handler and its provider call for. */
  async accept(routed: Routed): Promise<Outcome> {
    // Nothing comes before storing an event that will not be sent again, and a copy of a running one needs no slot.
    if (this.#finished.areArriving && routed.provider.retries && !this.#flights.has(eventName(routed.event))) {
      const state = await this.#finished.find(routed);
      if (state) return { kind: 'duplicate', state };
    }
    const outcome = await this.#runOrStore(routed);
    this.#finished.note(outcome);
    return outcome;
  }

  /** Leaves events of one source to the worker, all in one commit. */
  async store(routed: readonly Routed[], leaseMs?: number): Promise<Outcome[]> {
    if (routed.length === 0) return [];
    const priority = routed[0]?.provider.retries ? 'normal' : 'vital';
    return this.#runtime.db.withSlot((slot) => storeArrivals(this.#runtime, slot, routed, { leaseMs }), priority);
  }

  async once(key: unknown, timeoutMs: number, isolation: Isolation | undefined, work: Work): Promise<OnceOutcome> {
    const keys = onceKeys('The key', key);
    const waitMs = timeoutMs + ONCE_MARGIN_MS;
    const attempt = () => runOnce(this.#runtime, keys, timeoutMs, isolation, work);
    const outcome = await this.#locks.run(keys.locks, { blocked: waitMs }, attempt);
    if (outcome.kind === 'blocked') {
      const problem = `Other work with this key was still running after ${waitMs} ms, so this did not run.`;
      throw new HookonceError('timeout', `${problem} It is safe to call once() again.`);
    }
    if (outcome.kind === 'taken') return outcome;
    this.#runtime.wake('messages');
    if (outcome.callbacks) await this.#runtime.afterCommit.run(outcome.callbacks);
    return outcome;
  }

  async #runOrStore(routed: Routed): Promise<Outcome> {
    const { event, route, provider } = routed;
    const { db, quarantine, wake } = this.#runtime;
    if (typeof route !== 'string' && (route.mode === 'deferred' || quarantine.isOccupied)) return this.#store(routed);

    // It will not come again, so it must outlive a crash in its handler. The lease keeps the worker from it until then.
    const stored = typeof route !== 'string' && !provider.retries && (await this.#store(routed, EVENT_LEASE_MS));
    if (stored && 'state' in stored && isFinished(stored.state)) return stored;

    const outcome = await quarantine.watch(createJob('delivery', routed).then((job) => this.run(job)));
    if (outcome.kind !== 'blocked') return outcome;
    if (!stored) return this.#store(routed);
    await db.run(putEventBack(event, outcome.lock));
    wake('events');
    return stored;
  }

  /** An event that will not come again shares its commit, and so its fate, with no other. */
  #store(routed: Routed, leaseMs?: number): Promise<Outcome> {
    const alone = async () => (await this.store([routed], leaseMs))[0] as Outcome;
    if (!routed.provider.retries) return alone();
    return this.#stores
      .join(routed)
      .catch((error: unknown) => (isLockTimeout(error) ? alone() : Promise.reject(error)));
  }

  #lead(key: string, given: Job): Promise<Outcome | Blocked> {
    let onRun: Job['onRun'];
    const running = new Promise<StoredState | null>((resolve) => {
      onRun = resolve;
    });
    const job = { ...given, onRun };
    const batches = this.#batchesOf(job.route);
    const patientUntil = performance.now() + PATIENCE_MS.blocked;
    const run = batches ? (observed: Job) => batches.run(observed, patientUntil) : this.#runAlone;
    // The events of a batch share their locks, so it is the batch that holds them in the queue.
    const outcome = this.#locks
      .run(batches ? [] : job.keys.locks, job.by === 'worker' ? {} : PATIENCE_MS, () =>
        observeAttempt(this.#runtime, job, run),
      )
      .finally(() => this.#flights.delete(key));
    this.#flights.set(key, { running, outcome });
    return outcome;
  }

  readonly #runAlone = (job: Job) => runAttempt(this.#runtime, job);

  #batchesOf(route: Job['route']): Batches | undefined {
    if (typeof route === 'string' || route.batch === 1) return undefined;
    if (!this.#batches.has(route)) this.#batches.set(route, new Batches(this.#runtime, route, this.#locks));
    return this.#batches.get(route);
  }
}

/** Patience counts from the handler's start: until the claim, the event may yet turn out to be finished. */
async function follow({ running, outcome }: Flight): Promise<Outcome | Blocked> {
  const impatient = running.then(async (stored) => {
    const meanwhile = whileRunning(stored);
    return meanwhile.kind === 'busy' ? ((await within(PATIENCE_MS.busy, outcome)) ?? meanwhile) : meanwhile;
  });
  const shared = await Promise.race([outcome, impatient]);
  return shared.kind === 'settled' ? { kind: 'duplicate', state: shared.state } : shared;
}
