import { whileRunning } from '../attempt/claim-run-finish.ts';
import type { Blocked, Job, Outcome, Runtime } from '../attempt/job.ts';
import { onceKeys } from '../attempt/keys.ts';
import { runAttempt } from '../attempt/run-attempt.ts';
import { type OnceCall, type OnceOutcome, runOnce } from '../attempt/run-once.ts';
import { type ReplayCall, type ReplayResult, runReplay } from '../attempt/run-replay.ts';
import type { AfterCommit, Callbacks } from '../common/after-commit.ts';
import { within } from '../common/deadline.ts';
import { HookonceError } from '../common/errors.ts';
import { DEFAULT_TENANT } from '../common/tenant.ts';
import type { RoutedJob } from '../routing/create-job.ts';
import { observeJob } from '../routing/observe-job.ts';
import type { Database, Slot } from '../store/db/database.ts';
import type { ExtraRead } from '../store/db/transaction.ts';
import { type EventKey, eventName, type StoredState } from '../store/events/event.ts';
import { type CutOvers, ONCE_CALLS } from './cut-overs.ts';
import type { Handover } from './handover.ts';
import { type Request, Scheduler } from './scheduler.ts';

/** How long a delivery waits for a copy of its event that is running, and for its locks. */
const DELIVERY_WAIT_MS = { busy: 1000, blocked: 2000 };

/** `hooks.once` and a replay outwait a holder that takes all of its time. */
const ONCE_MARGIN_MS = 2000;

const NEVER_BATCHED = { maxBatch: 1, batchKey: undefined, uniqueKeys: [], bytes: 0 };

export interface AttemptParts extends Runtime {
  readonly afterCommit: AfterCommit;
  readonly cutOvers: CutOvers;
  readonly prefetchWorkers: () => ExtraRead<unknown> | undefined;
}

/** Who asks for an attempt: the worker, or a delivery, whose reply may come due. */
export interface Caller {
  readonly worker?:
    | { lease: object; concurrency: number; maxWaitMs: number; signal: AbortSignal | undefined }
    | undefined;
  readonly handover?: Handover | undefined;
}

interface InFlight extends Caller {
  /** Resolves when the handler starts, with the event's record if it has one. */
  readonly started: Promise<StoredState | null>;
  readonly outcome: Promise<Outcome | Blocked>;
}

interface InFlightEntry {
  attempt: InFlight | undefined;
}

type EventRequest = Request<Slot<unknown>, Caller & { job: Job }, Outcome | Blocked>;

/** Puts attempts in the scheduler's queue. Copies of one event share an attempt, and so one connection. */
export class Attempts {
  readonly #parts: AttemptParts;
  readonly #scheduler: Scheduler<Slot<unknown>>;
  /** An entry is emptied as it is deleted, since a Map's discarded tables keep it from the young-generation collector. */
  readonly #inFlight = new Map<string, InFlightEntry>();

  constructor(parts: AttemptParts) {
    this.#parts = parts;
    this.#scheduler = new Scheduler(
      (use) => parts.db.withHandlerSlot(use),
      () => (parts.cutOvers.hasTenants ? slotsForOneTenant(parts.db) : undefined),
    );
  }

  isInFlight(event: EventKey): boolean {
    return this.#inFlight.has(eventName(event));
  }

  async run(job: RoutedJob, caller: Caller): Promise<Outcome | Blocked> {
    const settling = this.#parts.cutOvers.settle(job.event.source, job.event.tenant, DELIVERY_WAIT_MS.busy);
    if (settling && !(await settling)) return { kind: 'blocked' };
    const name = eventName(job.event);
    const other = this.#inFlight.get(name)?.attempt;
    // The worker's event may have come due because that very attempt has just failed, so it gets an attempt of its own.
    if (other && !caller.worker) return outcomeForCopy(other);

    let onRun: Job['onRun'];
    const started = new Promise<StoredState | null>((resolve) => {
      onRun = resolve;
    });
    const pending = observeJob(this.#parts.observers, Object.assign(job, { onRun }), (observed) =>
      this.#scheduler.run(
        this.#requestFor(name, job, { worker: caller.worker, handover: caller.handover, job: observed }),
      ),
    );
    const entry: InFlightEntry = { attempt: { handover: caller.handover, started, outcome: pending } };
    if (!other) this.#inFlight.set(name, entry);
    let outcome: Outcome | Blocked;
    try {
      outcome = await pending;
    } finally {
      entry.attempt = undefined;
      if (!other) this.#inFlight.delete(name);
    }
    const callbacks = outcome.kind === 'settled' && outcome.callbacks;
    if (callbacks) await this.#parts.afterCommit.run(callbacks, caller.handover?.msLeft);
    return outcome;
  }

  async once(key: unknown, call: Omit<OnceCall, 'keys'>): Promise<OnceOutcome> {
    const { cutOvers } = this.#parts;
    const tenant = call.tenant ?? DEFAULT_TENANT;
    const keys = onceKeys('The key', tenant, key);
    const maxWaitMs = call.timeoutMs + ONCE_MARGIN_MS;
    if ((await cutOvers.settle(ONCE_CALLS, tenant, maxWaitMs)) === false) {
      const problem = `Work from before a source gained tenants was still running after ${maxWaitMs} ms, so this did not run.`;
      throw new HookonceError('timeout', `${problem} It is safe to call once() again.`);
    }
    const outcome = await this.#runAlone({ tenant, locks: keys.locks, maxWaitMs }, (slot) =>
      runOnce(this.#parts, slot, { ...call, keys }),
    );
    if (outcome.kind !== 'blocked') return outcome;
    const problem = `Other work with this key was still running after ${maxWaitMs} ms, so this did not run.`;
    throw new HookonceError('timeout', `${problem} It is safe to call once() again.`);
  }

  /** Ends `blocked` if `signal` fires before it starts, or if its locks stay held for longer than a handler may hold them. */
  replay(call: ReplayCall, signal: AbortSignal): Promise<ReplayResult | Blocked> {
    const { event, keys } = call.job;
    const maxWaitMs = call.route.timeoutMs + ONCE_MARGIN_MS;
    return this.#runAlone({ tenant: event.tenant, locks: keys.locks, maxWaitMs, signal }, (slot) =>
      runReplay(this.#parts, slot, call),
    );
  }

  /** Queues work that has a transaction to itself, and waits for its locks. */
  async #runAlone<Result extends { readonly kind: string; readonly callbacks?: Callbacks | undefined }>(
    request: Pick<EventRequest, 'tenant' | 'locks' | 'maxWaitMs' | 'signal'>,
    run: (slot: Slot<unknown>) => Promise<Result>,
  ): Promise<Result | Blocked> {
    const { db, wake, afterCommit } = this.#parts;
    // A handler may be awaiting this call, so it must not queue for the connections that handlers hold.
    const scheduler = db.isCalledByHandler() ? new Scheduler<Slot<unknown>>(db.withSpareSlot) : this.#scheduler;
    const outcome = await scheduler.run({
      ...NEVER_BATCHED,
      ...request,
      job: undefined,
      retryMs: { blocked: request.maxWaitMs },
      run: async (slot) => [await run(slot)],
    });
    if (outcome.kind === 'ran') wake('messages');
    if ('callbacks' in outcome && outcome.callbacks) await afterCommit.run(outcome.callbacks);
    return outcome;
  }

  #requestFor(name: string, { event, route, keys }: RoutedJob, job: EventRequest['job']): EventRequest {
    const { worker, handover } = job;
    return {
      job,
      tenant: event.tenant,
      locks: keys.locks,
      batchKey: worker?.lease ?? route,
      // All claims of a batch are read before any handler runs, so two events with one key would both find it free.
      uniqueKeys: [name, keys.once ?? keys.latest?.key, keys.contentIds?.[0]].filter((key) => key !== undefined),
      bytes: event.body.length,
      maxBatch: typeof route === 'string' ? 1 : route.batch,
      workerCapacity: worker?.concurrency,
      maxWaitMs: worker?.maxWaitMs ?? DELIVERY_WAIT_MS.blocked,
      retryMs: worker ? {} : DELIVERY_WAIT_MS,
      mayProbe: !worker,
      signal: worker?.signal ?? handover,
      run: this.#runBatch,
    };
  }

  readonly #runBatch: EventRequest['run'] = (slot, batch) => {
    const cancel = batch.some(({ job }) => job.handover) ? new AbortController() : undefined;
    if (cancel) for (const { job } of batch) job.handover?.runsUnder(cancel);
    const jobs = batch.map(({ job: { job }, probeFor }) =>
      probeFor ? { ...job, heldLock: probeFor, keys: { locks: [], once: job.keys.once } } : job,
    );
    const extraRead = cancel && this.#parts.prefetchWorkers();
    return runAttempt(this.#parts, slot, jobs, { cancel: cancel?.signal, extraRead });
  };
}

/** About a quarter is kept from any one tenant, whose handlers may hang. */
function slotsForOneTenant({ handlerSlots }: Database): number {
  return Math.max(1, handlerSlots - Math.max(1, Math.round(handlerSlots / 4)));
}

/** The wait counts from the handler's start: until the claim, the event may yet turn out to be finished. */
async function outcomeForCopy({ started, outcome, handover }: InFlight): Promise<Outcome | Blocked> {
  const afterWait = async (stored: StoredState | null) => {
    const meanwhile = whileRunning(stored);
    if (meanwhile.kind !== 'busy') return meanwhile;
    return (await within(DELIVERY_WAIT_MS.busy, outcome)) ?? handover?.stored ?? meanwhile;
  };
  const shared = await (handover?.stored ?? Promise.race([outcome, started.then(afterWait)]));
  return shared.kind === 'settled' ? { kind: 'duplicate', state: shared.state } : shared;
}
